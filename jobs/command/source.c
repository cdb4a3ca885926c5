#include "source.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "outcome.h"

/* Past the language's own limit, so that it is the parser that states it. This one only stops an endless file. */
enum { MOST_BYTES = 256 << 20 };

/* Gives errno's value, or 0. */
static int read_whole(const char *file, char **text, size_t *length)
{
    FILE *stream = fopen(file, "rb");
    if (!stream) return errno;
    int error = 0;
    for (size_t room = 1 << 16; !error && !feof(stream); room *= 2) {
        char *larger = room <= MOST_BYTES ? realloc(*text, room) : NULL;
        if (!larger) {
            error = room <= MOST_BYTES ? ENOMEM : EFBIG;
            break;
        }
        *text = larger;
        *length += fread(*text + *length, 1, room - *length, stream);
        if (ferror(stream)) error = errno;
    }
    fclose(stream);
    return error;
}

bool source_read(MPI_Comm comm, const char *file, char **text, size_t *length)
{
    int rank;
    MPI_Comm_rank(comm, &rank);
    *text = NULL;
    *length = 0;
    int error = rank == 0 ? read_whole(file, text, length) : 0;
    MPI_Bcast(length, sizeof *length, MPI_BYTE, 0, comm);
    if (rank > 0) {
        *text = malloc(*length + 1);
        if (!*text) error = ENOMEM;
    }
    if (!all_ok(comm, !error, "cannot read the program '%s': %s", file, strerror(error))) return false;
    MPI_Bcast(*text, (int)*length, MPI_BYTE, 0, comm);
    return true;
}

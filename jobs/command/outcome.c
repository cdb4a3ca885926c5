#include "outcome.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

bool all_ok(MPI_Comm comm, bool ok, const char *format, ...)
{
    int rank;
    MPI_Comm_rank(comm, &rank);
    int first = ok ? INT_MAX : rank;
    MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, comm);
    if (first == rank) {
        char message[4096];
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(message, sizeof message, format, arguments);
        va_end(arguments);
        fflush(stdout);
        fprintf(stderr, "tessera: %s\n", message);
    }
    return first == INT_MAX;
}

bool call_ok(MPI_Comm comm, tsr_status status)
{
    return all_ok(comm, status == TSR_OK, "%s", tsr_error_message());
}

bool printed_ok(MPI_Comm comm)
{
    return all_ok(comm, fflush(stdout) == 0 && !ferror(stdout), "cannot write to standard output");
}

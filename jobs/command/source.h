/* The program's text, the same on all ranks. */
#ifndef TESSERA_COMMAND_SOURCE_H
#define TESSERA_COMMAND_SOURCE_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

/* Rank 0 reads the file, which may be a pipe, and sends it to the others. Free `*text` in any case. Collective. */
bool source_read(MPI_Comm comm, const char *file, char **text, size_t *length);

#endif

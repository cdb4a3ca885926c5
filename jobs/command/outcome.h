/* Failing together: one rank prints the error, and all learn of it. */
#ifndef TESSERA_COMMAND_OUTCOME_H
#define TESSERA_COMMAND_OUTCOME_H

#include <mpi.h>
#include <stdbool.h>
#include <tessera/status.h>

/* Whether `ok` is true on every rank of `comm`. If not, the first rank that failed prints its message. Collective. */
__attribute__((format(printf, 3, 4))) bool all_ok(MPI_Comm comm, bool ok, const char *format, ...);

/* The same for the status of a library call. */
bool call_ok(MPI_Comm comm, tsr_status status);

/* The same for all that has been printed on standard output so far. */
bool printed_ok(MPI_Comm comm);

#endif

/* `tessera eval` and `tessera explain`, which take the same steps: the second takes them in a model. */
#ifndef TESSERA_COMMAND_EVALUATE_H
#define TESSERA_COMMAND_EVALUATE_H

#include <mpi.h>

#include "options.h"

/* Gives the exit status, and prints the error if there is one. Collective over `comm`: the processes that share `ctx`.
 */
int evaluate(MPI_Comm comm, tsr_context *ctx, const options *all);

#endif

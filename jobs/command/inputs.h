/* Loading the inputs, in the layouts that are named for them or that suit the program. */
#ifndef TESSERA_COMMAND_INPUTS_H
#define TESSERA_COMMAND_INPUTS_H

#include <mpi.h>

#include "options.h"

/* Give parts to the large inputs that have none, if a rehearsal of the program on rank 0 prefers other blocks than the
 * default ones. It reports no failure, since the real run meets the same. Collective. */
void inputs_choose_layouts(MPI_Comm comm, int ranks, const options *all, const char *text, size_t length);
tsr_status inputs_load(tsr_context *ctx, const binding *input, tsr_tensor **out);

#endif

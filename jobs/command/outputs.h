/* The files that a run writes: its -o outputs, its statistics and its trace. */
#ifndef TESSERA_COMMAND_OUTPUTS_H
#define TESSERA_COMMAND_OUTPUTS_H

#include <mpi.h>

#include "options.h"

/* Refuse statistics or a trace that would overwrite another file of the run. It needs no context, since making one
 * opens the trace. Collective. */
bool outputs_are_apart(MPI_Comm comm, const options *all);
/* The exit status, unless it is EXIT_SUCCESS, for -o outputs that could not be saved or share a target. Collective. */
int outputs_check(MPI_Comm comm, tsr_context *ctx, const options *all);
/* Save the -o outputs. The plan is released first, which makes room under a memory limit. Collective. */
bool outputs_save(MPI_Comm comm, tsr_context *ctx, const options *all, tsr_plan **plan);

#endif

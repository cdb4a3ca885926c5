/* `tessera info`: the ranks, their cores and devices, and the libraries in use. */
#ifndef TSR_JOBS_COMMAND_INFO_H
#define TSR_JOBS_COMMAND_INFO_H

#include <stdbool.h>
#include <tessera/context.h>

/* Collective. Rank 0 prints the report, or the error. Gives the exit status. */
int info_command(tsr_context *ctx, bool json);

#endif

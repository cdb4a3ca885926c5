/* The figures of --stats. */
#ifndef TESSERA_COMMAND_STATS_H
#define TESSERA_COMMAND_STATS_H

#include <mpi.h>
#include <stdbool.h>
#include <tessera/core.h>

enum { STATS_COUNTERS = 6 };

typedef struct stats {
    int runs;
    double *seconds; /* one a run; NULL if nothing is run */
    uint64_t counters[STATS_COUNTERS];
} stats;

/* Check that `file` could be written, and make room for `runs` times. Free `out->seconds` in any case. Collective. */
bool stats_prepare(MPI_Comm comm, const char *file, int runs, stats *out);
/* Take this rank's counters, which needs no other rank, or else those of a model's ranks. */
tsr_status stats_count(tsr_context *ctx, stats *figures);
/* Put the busiest node's bytes from other nodes in the place of this rank's. Collective. */
tsr_status stats_count_nodes(tsr_context *ctx, stats *figures);
/* Write each figure as it is on the rank where it is largest. Collective. */
bool stats_write(MPI_Comm comm, const char *file, const tsr_context *ctx, stats *figures);

#endif

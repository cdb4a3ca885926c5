/* The short path runs a small graph with no planning: one node after another, through the host's vector loops.
 *
 * Its schedule depends only on the graph's inputs and results, so it serves any offsets and extents. A rank
 * computes all of each node, or its own share of a write to an input and of what only that write needs. It fetches the
 * operands that lie on other ranks or on its device. */
#ifndef TSR_DIST_RUNTIME_SHORT_PATH_H
#define TSR_DIST_RUNTIME_SHORT_PATH_H

#include "dist/runtime/schedule.h"

/* The context takes this much memory for the temporaries when it first needs them. */
enum { TSR_SHORT_PATH_BYTES = 2 << 20 };
/* A graph is best run here only if no node has more positions. */
enum { TSR_SHORT_BEST_POSITIONS = 2048 };

typedef enum tsr_short_fit {
    TSR_SHORT_UNFIT,
    TSR_SHORT_POSSIBLE,
    TSR_SHORT_BEST /* The graph needs no message, and is so small that finding a plan would cost more than it saves. */
} tsr_short_fit;

/* These give the same on all ranks. All calls are local. */
tsr_short_fit tsr_short_path_fit(const tsr_context *ctx, const tsr_graph *graph);
tsr_hash tsr_short_path_key(const tsr_graph *graph);

/* Fill in an empty schedule for the graphs that have this one's key, under the schedule's arena. */
void tsr_short_path_plan(tsr_context *ctx, const tsr_graph *graph, tsr_schedule *schedule);
/* Have the schedule's next runs evaluate this graph, which fits and has its key. */
void tsr_short_path_aim(tsr_schedule *schedule, const tsr_graph *graph);

#endif

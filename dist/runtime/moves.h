/* Moving a graph's inputs to the layouts of the anchored values that they meet, so that later runs send nothing for
 * them. dist/planner/follow.c chooses the layouts. A store that has moved is anchored, and so never moves again.
 * One that moves for a sweep, as in sweeps.h, stays free. */
#ifndef TSR_DIST_RUNTIME_MOVES_H
#define TSR_DIST_RUNTIME_MOVES_H

#include "dist/runtime/runtime.h"

/* Whether no caller can tell a store's layout, or the caller has asked for a better one. The answer is the same on all
 * ranks. */
static inline bool tsr_store_may_move(const tsr_store *store)
{
    return (!store->exposed || store->ctx->runtime->rehearses) && !store->temporary && !store->backing;
}

/* Add what placement learns from anchors to a graph's key. It adds nothing for a graph that has none. */
void tsr_anchors_hash(const tsr_graph *graph, tsr_hash *key);

/* List a move in a schedule, with its note. */
void tsr_moves_add(tsr_planner *planner, tsr_schedule *schedule, int value, const tsr_layout *layout, bool anchors);
/* Make the moves that a schedule lists. A store that could not be moved stays as it was. Collective. */
tsr_status tsr_move_inputs(tsr_context *ctx, const tsr_task *task, const tsr_schedule *schedule);

#endif

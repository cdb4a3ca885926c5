/* Moving a graph's inputs to the layouts of the anchored values that they meet, so that later runs send nothing for
 * them. dist/planner/follow.c chooses the layouts. A store that has moved is anchored, and so never moves again.
 * One that moves for a sweep, as in sweeps.h, stays free.
 *
 * A file must be read when it is loaded, before its use is known. So a large store that was loaded in no named layout
 * is loose: it also moves to where an operation prefers it, and does so even if the caller has a handle to it. Such a
 * store settles for good where it is once a rank is found to have observed it. It settles where it was loaded once it
 * meets a tensor that is there and cannot move, since the two would otherwise exchange their elements in every run. */
#ifndef TSR_DIST_RUNTIME_MOVES_H
#define TSR_DIST_RUNTIME_MOVES_H

#include "dist/runtime/runtime.h"

/* Whether no caller can tell a store's layout, or the caller has asked for a better one. The answer is the same on all
 * ranks. */
static inline bool tsr_store_may_move(const tsr_store *store)
{
    return (!store->exposed || store->loaded_in || store->ctx->runtime->rehearses) && !store->temporary &&
           !store->backing;
}

/* Whether placement may treat a store like a formula, which can be made in any layout. */
static inline bool tsr_store_is_free(const tsr_store *store)
{
    return (store->exposed || store->loaded_in) && tsr_store_may_move(store) && !store->is_anchored;
}

/* Make a store that has just been loaded loose, if that could pay. All ranks call it. */
void tsr_store_loosen(tsr_store *store);

/* Add what placement learns from anchors and loose stores to a graph's key. It adds nothing for a graph that has none.
 */
void tsr_moves_hash(const tsr_graph *graph, tsr_hash *key);

/* List a move in a schedule, with its note. */
void tsr_moves_add(tsr_planner *planner, tsr_schedule *schedule, int value, const tsr_layout *layout,
                   tsr_move_reason reason);
/* List the loose inputs that must settle where they were loaded. */
void tsr_moves_list_settling(tsr_planner *planner, const tsr_graph *graph, tsr_schedule *schedule);
/* List the inputs that have been placed in other blocks than they have. */
void tsr_moves_list_placed(tsr_planner *planner, const tsr_graph *graph, tsr_schedule *schedule);
/* Make the moves that a schedule lists, or settle those of their stores that have been observed. A store that could not
 * be moved stays as it was. Collective. */
tsr_status tsr_move_inputs(tsr_context *ctx, const tsr_task *task, const tsr_schedule *schedule);

#endif

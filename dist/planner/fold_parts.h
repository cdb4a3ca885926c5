/* Reduce-scatter for folds. The ranks that add to one block of a large result each end with a part of it, which takes
 * half the bytes of an allreduce and leaves no replicas. The fold writes partial results to a temporary, and a copy
 * takes each rank's part from there. */
#ifndef TSR_DIST_PLANNER_FOLD_PARTS_H
#define TSR_DIST_PLANNER_FOLD_PARTS_H

#include "dist/planner/planner.h"

/* For each value, whether a statement broadcasts it or something that is computed from it position by position. */
const bool *tsr_find_broadcasts(const tsr_script *script);
/* If the result of a placed fold is better in parts, give the fold a temporary, and return the placed copy that must
 * follow it. Otherwise NULL. */
tsr_statement *tsr_divide_fold(tsr_planner *planner, tsr_statement *fold);
/* The layout of the only elements of a value that each rank reads, or NULL if all of its block may be needed. */
const tsr_layout *tsr_parts_read(const tsr_planner *planner, int value);

#endif

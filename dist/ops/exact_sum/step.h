/* The step that sums exactly. All devices give the same bits. */
#ifndef TSR_DIST_OPS_EXACT_SUM_STEP_H
#define TSR_DIST_OPS_EXACT_SUM_STEP_H

#include "dist/planner/planner.h"

/* Where a rank's terms lie: `count` for each output that it holds, in one unbroken range, output after output. */
typedef struct tsr_terms {
    int buffer; /* It is -1 if `count` is 0. */
    int64_t offset, count;
    int64_t on_all_ranks; /* An output has this many terms on all ranks together. */
} tsr_terms;

/* Add a step that sets this rank's block of a fold's result to the sums of the terms of all ranks that hold that block,
 * or to their means if the fold averages. */
void tsr_exact_step(tsr_planner *planner, const tsr_effect *fold, tsr_terms terms);

#endif

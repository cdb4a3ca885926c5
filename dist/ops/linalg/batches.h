/* What the operations of linear algebra share: a batch of problems, each of which lies whole on a rank, and the check
 * that tells all ranks of one that had no answer. */
#ifndef TSR_DIST_OPS_LINALG_BATCHES_H
#define TSR_DIST_OPS_LINALG_BATCHES_H

#include "dist/planner/library.h"
#include "src/device/linalg.h"

/* A problem of more bytes than this is not repeated on every rank. */
enum { TSR_MOST_SHARED_BYTES = 8 << 20 };

/* The layout that cuts one axis among `parts` ranks that lie `rank_step` apart from rank 0 on. The others are idle. */
const tsr_layout *tsr_cut_layout(tsr_planner *planner, const tsr_shape *shape, int axis, int parts, int rank_step);
/* The layout for small results whose bits no threads change: on every rank if the devices are alike, or on the first.
 */
const tsr_layout *tsr_small_layout(tsr_planner *planner, const tsr_shape *shape);
/* Which ranks take which problems. A problem is `operand` along the `axes` whose bits are set, and the layout has the
 * other axes. Problems stay where they are if they are whole and on one rank each. */
const tsr_layout *tsr_batch_layout(tsr_planner *planner, const tsr_term *operand, uint32_t axes);
/* The layout that follows a batch's, for a shape that has the axes of the bits in `axes` besides. */
const tsr_layout *tsr_batch_spread(tsr_planner *planner, const tsr_layout *batch, const tsr_shape *shape,
                                   uint32_t axes);

typedef enum tsr_fault_kind {
    TSR_FAULT_SINGULAR,
    TSR_FAULT_INDEFINITE,
    TSR_FAULT_UNCONVERGED,
    TSR_FAULT_NOT_FINITE
} tsr_fault_kind;

/* Fail with a message about the problem that is number `index` in a box of the batch, whose fault is `code`. */
tsr_status tsr_fault_report(tsr_fault_kind kind, const tsr_box *batch, int64_t index, int code);
/* Add the step that fails on all ranks if an int32 in any rank's buffer `faults` is not 0. The rank has one for each
 * problem in its `batch`, or none if that is NULL. */
void tsr_faults_check(tsr_planner *planner, const tsr_statement *statement, tsr_fault_kind kind, const tsr_box *batch,
                      int faults);

#endif

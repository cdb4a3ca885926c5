/* The steps of sorts and searches. Every rank lowers them, even one that has no elements. */
#ifndef TSR_DIST_OPS_SORT_STEPS_H
#define TSR_DIST_OPS_SORT_STEPS_H

#include "dist/ops/indexing/moves.h"
#include "dist/ops/sort/partition.h"

/* Sort this rank's own rows, which may be empty. With no spare buffer, the sort gets one of its own. */
void tsr_lower_local_sort(tsr_planner *planner, tsr_sort_rows sort);
/* Sort rows that span ranks. `sort` describes this rank's piece, and has no spare buffer. */
void tsr_lower_split_sort(tsr_planner *planner, const tsr_statement *statement, const tsr_split_rows *split,
                          tsr_sort_rows sort);
/* `own` describes this rank's blocks, of which those of the sorted elements ascend with the ranks. No block has a
 * replica, and the operands have `total` elements between them. */
void tsr_lower_split_search(tsr_planner *planner, const tsr_statement *statement, const tsr_bisection *own,
                            int64_t total);

/* A gather or a scatter between dense vectors, whose keys are a permutation of `count` numbers from `first` on. */
static inline tsr_move tsr_move_by_permutation(const char *name, tsr_dtype dtype, int64_t count, int64_t first)
{
    return (tsr_move){name, .problem = {dtype, TSR_OP_CAST, .is_distinct = true, count, first + count, -first,
                                        .item_stride = 1, .cell_loops = 1, .loops = {{count, .table_stride = 1}}}};
}

#endif

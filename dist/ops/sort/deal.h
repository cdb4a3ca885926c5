/* The middle step of a sort of rows that span ranks. Each rank has sorted its own piece of a row. The ranks find where
 * to cut those pieces, and deal them out, so that each receives just the elements of its piece of the result. */
#ifndef TSR_DIST_OPS_SORT_DEAL_H
#define TSR_DIST_OPS_SORT_DEAL_H

#include "dist/planner/planner.h"

/* Rows are shared evenly among runs of ranks, in order. There are no more rows than ranks. */
typedef struct tsr_split_rows {
    int ranks;
    int64_t rows, length;
} tsr_split_rows;

/* One rank's piece: the elements from `lo` to `hi` of a row, which the ranks from `first_rank` to `end_rank` share. */
typedef struct tsr_row_piece {
    int64_t row, lo, hi;
    int first_rank, end_rank;
} tsr_row_piece;

tsr_row_piece tsr_row_piece_of(const tsr_split_rows *split, int rank);

/* The buffers of a piece's elements and of their int64 positions, which may be -1. */
typedef struct tsr_sort_buffers {
    int elements, positions;
} tsr_sort_buffers;

/* Add the step on every rank. What a rank receives is one sorted run from each rank in turn, so a stable sort of it
 * completes a stable sort of the row. */
void tsr_deal_sorted(tsr_planner *planner, const tsr_statement *statement, const tsr_split_rows *split,
                     tsr_sort_buffers from, tsr_sort_buffers to);

#endif

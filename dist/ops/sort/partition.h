/* Partitions: where each rank must cut its sorted runs, so that the ranks receive even pieces of the merged order. */
#ifndef TSR_DIST_OPS_SORT_PARTITION_H
#define TSR_DIST_OPS_SORT_PARTITION_H

#include "dist/comm/dynamic.h"
#include "dist/planner/planner.h"
#include "src/device/ordering.h"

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

enum { TSR_MOST_PARTITIONED = 2 };

/* A sorted run of this rank's, and the starts with which tsr_alltoall() deals it out. */
typedef struct tsr_sorted_run {
    int64_t length; /* It may be 0. */
    int64_t *send_starts, *receive_starts;
} tsr_sorted_run;

/* A row consists of the runs of all its ranks. Equal elements are in the order of the runs, and then of the ranks. */
typedef struct tsr_partition {
    tsr_split_rows split;
    tsr_dtype dtype;
    bool descending;
    int run_count;
    tsr_sorted_run runs[TSR_MOST_PARTITIONED];

    /* tsr_partition_plan() sets the rest, and gives the runs their tables. */
    tsr_row_piece piece;
    tsr_step *bisect;
    int keys_buffer, counts_buffer;
    struct tsr_piece_start *cuts;
    uint64_t *keys;
    int64_t *counts, *totals;
} tsr_partition;

/* For the dynamic step that is added next, which must prepare and release `bisect`. It gives a model that step's
 * collectives, and the bytes that it receives if each element has `unit`. */
void tsr_partition_plan(tsr_planner *planner, tsr_partition *partition, size_t unit);
/* Set the starts of the runs, which lie at `sorted`. It returns what tsr_dynamic_agree() does. Collective. */
tsr_status tsr_partition_find(const tsr_partition *partition, const tsr_dynamic_step *step, tsr_run *run,
                              const tsr_memory *sorted);

#endif

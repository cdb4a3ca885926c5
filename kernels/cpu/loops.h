/* The CPU's loops over contiguous elements, built ahead of time for several instruction sets. */
#ifndef TSR_KERNELS_CPU_LOOPS_H
#define TSR_KERNELS_CPU_LOOPS_H

#include "kernels/cpu/exact_terms.h"
#include "src/base/op.h"

/* Set out[i] = op(first[i], second[i], third[i]), up to the arity. `out` may be an operand of its element size. */
typedef void tsr_vector_loop(int64_t count, void *out, const void *first, const void *second, const void *third);

/* Set out[r] to the fold of row r, where `width` is at least 1. The order depends on the width alone. A sum is as
 * accurate as a pairwise one for rows of up to TSR_REDUCTION_BYTES. */
typedef void tsr_row_reduction(int64_t width, int64_t rows, void *out, const void *in);
/* A row is first folded in as many lanes as fill TSR_LANE_BYTES: lane j takes elements j, j + lanes and so on, while
 * whole sets are left. It folds them in runs of TSR_LANE_RUN, those results in such runs again, and then what is left.
 * So the lanes' results, followed by the elements that are left, fold to the same bits. */
enum {
    TSR_LANE_BYTES = 256,
    TSR_LANE_RUN = 8,
    TSR_REDUCTION_BYTES = TSR_LANE_BYTES * TSR_LANE_RUN * TSR_LANE_RUN * TSR_LANE_RUN
};

/* Rows to be searched. Element i of any row has the position first + i * step. */
typedef struct tsr_searched_rows {
    int64_t width, rows;
    const void *elements;
    int64_t first, step;
    const void
        *extremes; /* If the search is along the rows, they are dense and under 2^15 long, and have these folds. */
    int64_t pitch; /* If it is across them, element i of row r is number i * pitch + r. */
} tsr_searched_rows;
/* Make each row's extreme its leader, and note its first position, if it beats the leader or ties with it earlier. */
typedef void tsr_row_search(const tsr_searched_rows *tile, void *leaders, int64_t *positions);
typedef struct tsr_searches {
    tsr_row_search *along, *across;
} tsr_searches;

/* Element i of row r of `to` = element r of row i of `from`, whose rows are `to_step` and `from_step` bytes apart.
 * It prefetches what lies `ahead` bytes after all that it reads. False, with nothing done, if the block is too small.
 */
typedef bool tsr_transposition(int64_t width, int64_t rows, char *to, int64_t to_step, const char *from,
                               int64_t from_step, int64_t ahead);

/* The operations of which two can share a loop: out[i] = outer(inner(first[i], second[i]), third[i]). */
typedef enum tsr_paired {
    TSR_PAIRED_ADD,
    TSR_PAIRED_MULTIPLY,
    TSR_PAIRED_SUBTRACT,
    TSR_PAIRED_SUBTRACT_FROM,
    TSR_PAIRED_COUNT
} tsr_paired;

typedef enum tsr_isa { TSR_ISA_BASELINE, TSR_ISA_AVX2, TSR_ISA_AVX512 } tsr_isa;

/* An entry is NULL where the operation does not take the dtype. */
typedef struct tsr_loops {
    tsr_isa isa;
    const char *name, *maths;
    tsr_vector_loop *apply[TSR_DTYPE_COUNT][TSR_OP_COUNT];   /* The dtype is that of the operands. */
    tsr_vector_loop *cast[TSR_DTYPE_COUNT][TSR_DTYPE_COUNT]; /* The source's dtype comes first. */
    tsr_vector_loop *paired[TSR_DTYPE_COUNT][TSR_PAIRED_COUNT][TSR_PAIRED_COUNT]; /* The inner operation comes first. */
    tsr_row_reduction *reduce[TSR_DTYPE_COUNT][TSR_OP_COUNT];                     /* Only folds' operations have one. */
    tsr_searches search[TSR_DTYPE_COUNT][2];                 /* Entry 1 finds the greatest, and 0 the least. */
    tsr_transposition *transpose[TSR_MAX_ELEMENT_BYTES + 1]; /* The index is an element's size. */
    tsr_cutting *cut;
    tsr_binning *binning;
    /* A copy that goes round the cache. Other threads see it after this one calls `fence`. */
    void (*stream)(void *to, const void *from, size_t bytes);
    void (*fence)(void);
} tsr_loops;

/* The best that this CPU runs and TESSERA_ISA allows. It is the same for the life of the process. */
const tsr_loops *tsr_loops_get(void);

/* Each puts its loops in the table, over those of the one before. All are vector/loops.c, compiled differently. */
void tsr_loops_fill_baseline(tsr_loops *loops);
void tsr_loops_fill_avx2(tsr_loops *loops);
void tsr_loops_fill_avx512(tsr_loops *loops);

#endif

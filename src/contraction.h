/* A rank-local contraction as a backend sees it. */
#ifndef TSR_SRC_CONTRACTION_H
#define TSR_SRC_CONTRACTION_H

#include "src/kernel.h"

/* One index of a contraction. Strides count elements, may be negative, and are 0 in a tensor that lacks the index. */
typedef struct tsr_index {
    int64_t extent; /* at least 1 */
    int64_t a, b, c;
} tsr_index;

typedef struct tsr_indices {
    int count;
    tsr_index at[TSR_MAX_NDIM];
} tsr_indices;

/* c[batch, rows, columns] = alpha * sum(a[batch, rows, inner] * b[batch, inner, columns]) + beta * c.
 * All three have `dtype`, and c overlaps neither a nor b. A and b may have stride 0 on their own indices.
 * With beta 0, c is never read. Integers wrap, and bools use `or` and `and`. */
typedef struct tsr_contraction {
    tsr_dtype dtype;
    bool conjugate_a, conjugate_b;
    tsr_indices batch, rows, columns, inner;
    struct tsr_place {
        int buffer;     /* in the run's table of memory */
        int64_t offset; /* elements */
    } a, b, c;
} tsr_contraction;

#endif

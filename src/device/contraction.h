/* A rank-local contraction as a backend sees it. */
#ifndef TSR_SRC_DEVICE_CONTRACTION_H
#define TSR_SRC_DEVICE_CONTRACTION_H

#include "src/device/kernel.h"

/* The roles of a contraction's tensors, and the groups of its indices. */
enum { TSR_A, TSR_B, TSR_C, TSR_ROLES };
enum { TSR_ROWS, TSR_COLUMNS, TSR_INNER, TSR_BATCH, TSR_GROUPS };

/* The scratch that the host takes for speed alone is at most the memory limit divided by this. */
enum { TSR_SCRATCH_DIVISOR = 32 };

/* The groups along the rows (side 0) and the columns (side 1) of a tensor's matrix. */
static inline int tsr_side_group(int tensor, int side)
{
    if (side == 0) return tensor == TSR_B ? TSR_INNER : TSR_ROWS;
    return tensor == TSR_A ? TSR_INNER : TSR_COLUMNS;
}

/* The one group whose indices a tensor lacks. */
static inline int tsr_absent_group(int tensor)
{
    return TSR_ROWS + TSR_COLUMNS + TSR_INNER - tsr_side_group(tensor, 0) - tsr_side_group(tensor, 1);
}

/* One index of a contraction. Strides count elements, may be negative, and are 0 in a tensor that lacks the index. */
typedef struct tsr_index {
    int64_t extent; /* It is at least 1. */
    int64_t a, b, c;
} tsr_index;

static inline int64_t tsr_index_stride(const tsr_index *index, int tensor)
{
    if (tensor == TSR_C) return index->c;
    return tensor == TSR_A ? index->a : index->b;
}

typedef struct tsr_indices {
    int count;
    tsr_index at[TSR_MAX_NDIM];
} tsr_indices;

/* Compute c[batch, rows, columns] = alpha * sum(a[batch, rows, inner] * b[batch, inner, columns]) + beta * c.
 * All three have `dtype`, and c overlaps neither a nor b. A and b may have stride 0 on their own indices.
 * With beta 0, c is never read. Integers wrap, and bools use `or` and `and`. */
typedef struct tsr_contraction {
    tsr_dtype dtype;
    bool conjugate_a, conjugate_b;
    tsr_indices batch, rows, columns, inner;
    struct tsr_place {
        int buffer;     /* It indexes the run's table of memory. */
        int64_t offset; /* It counts elements. */
    } a, b, c;
} tsr_contraction;

/* The same contraction in the fewest indices: none has extent 1, a batch index that only one operand follows is a row
 * or a column, and indices that all three tensors walk evenly are joined. Each group starts with its smallest stride
 * in c, or else in a, and those strides are not negative. */
tsr_contraction tsr_contraction_simplify(const tsr_contraction *contraction);
/* The same contraction with a and b, and so rows and columns, exchanged. */
tsr_contraction tsr_contraction_swap(const tsr_contraction *contraction);
/* The product of the extents. */
int64_t tsr_indices_size(const tsr_indices *indices);

/* The bytes of all three tensors. */
uint64_t tsr_contraction_bytes(const tsr_contraction *contraction);

/* Whether a beta is 0, of either sign. */
bool tsr_scale_is_zero(tsr_dtype dtype, const tsr_element *scale);

/* The leading dimension of a matrix, read as column-major by a BLAS with 32-bit integers, or 0 if it cannot be.
 * Ask with rows and columns exchanged to learn whether it can be read as a transpose. */
int tsr_leading_dimension(int64_t rows, int64_t row_stride, int64_t columns, int64_t column_stride);

#endif

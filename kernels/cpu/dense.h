/* Small arrays on the host: making them dense, as the vector loops need them, and computing on them. */
#ifndef TSR_KERNELS_CPU_DENSE_H
#define TSR_KERNELS_CPU_DENSE_H

#include "src/base/op.h"
#include "src/base/shape.h"

/* Elements of `size` bytes. The strides count elements, and may be negative or 0. */
typedef struct tsr_strided {
    char *data;
    int64_t size;
    int64_t stride[TSR_MAX_NDIM];
} tsr_strided;

/* Describe the row-major array at `data`. */
static inline void tsr_dense_describe(const tsr_shape *shape, int64_t size, char *data, tsr_strided *out)
{
    out->data = data;
    out->size = size;
    tsr_shape_strides(shape, TSR_ROW_MAJOR, out->stride);
}

/* Whether the elements follow one another in row-major order. */
static inline bool tsr_strided_is_dense(const tsr_shape *shape, const tsr_strided *array)
{
    int64_t next = 1;
    for (int axis = shape->ndim - 1; axis >= 0; next *= shape->extent[axis--])
        if (shape->extent[axis] > 1 && array->stride[axis] != next) return false;
    return true;
}

/* The shape has elements, and the two arrays do not overlap. */
void tsr_dense_copy(const tsr_shape *shape, const tsr_strided *to, const tsr_strided *from);

/* Apply a row of the elementwise table to `count` elements. `dtype` is that of the last operand. */
void tsr_dense_map(tsr_op op, tsr_dtype dtype, tsr_dtype result_dtype, int64_t count, char *out, char *const *operands);

/* The same for arrays of a shape with at least two axes, row by row. The result's rows are contiguous, and overlap no
 * operand. `rows` has room for one row of each operand, in which those that are not contiguous are made so. */
void tsr_dense_map_rows(tsr_op op, tsr_dtype dtype, tsr_dtype result_dtype, const tsr_shape *shape,
                        const tsr_strided *out, const tsr_strided *operands, char *const *rows);

/* Whether a row of this length is short enough for a fold along it to be accurate. */
bool tsr_dense_can_fold_row(tsr_dtype dtype, int64_t length);

/* Each of `results` folds has `length` terms, which is at least 1. If the folds are along rows, the terms of each
 * follow one another. Otherwise each row has one term of every fold. */
typedef struct tsr_dense_folding {
    tsr_op op;
    tsr_dtype dtype;
    int64_t results, length;
    bool is_along_rows;
} tsr_dense_folding;

/* Sums are as accurate as pairwise ones. `scratch` has room for all the terms. */
void tsr_dense_fold(const tsr_dense_folding *fold, char *out, const char *terms, char *scratch);

#endif

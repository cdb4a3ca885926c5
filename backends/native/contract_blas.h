/* Arithmetic on one tile of a contraction, in the caller's thread. Only the plain loops take integers and bools. */
#ifndef TSR_NATIVE_CONTRACT_BLAS_H
#define TSR_NATIVE_CONTRACT_BLAS_H

#include "src/device/contraction.h"

/* Strides count elements. */
typedef struct tsr_matrix {
    char *data;
    int64_t row_stride, column_stride, batch_stride;
    bool conjugate;
} tsr_matrix;

/* c = alpha * a b + beta * c, `batch` times. With NULL `beta`, c is not read. */
typedef struct tsr_matrix_product {
    tsr_dtype dtype;
    int64_t batch, rows, columns, inner;
    tsr_matrix a, b, c;
    const tsr_element *alpha, *beta;
} tsr_matrix_product;

/* For any strides. */
void tsr_multiply_loops(const tsr_matrix_product *product);
/* For a batch of 1, and matrices that tsr_leading_dimension() takes one way or the other. */
void tsr_multiply_blas(const tsr_matrix_product *product);

/* Between these calls, OpenBLAS starts no threads. Its setting is process-wide, so they nest across threads, and the
 * last to leave restores what the host program had. */
void tsr_blas_enter(void);
void tsr_blas_leave(void);

/* One loop of a copy. */
typedef struct tsr_stride_pair {
    int64_t extent, to, from;
} tsr_stride_pair;

/* to = from + beta * to over two nested loops, the first innermost. */
void tsr_add_plane(tsr_dtype dtype, const tsr_stride_pair *loops, char *to, const char *from, const tsr_element *beta);

#endif

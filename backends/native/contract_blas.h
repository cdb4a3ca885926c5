/* Arithmetic on one tile of a contraction, in the caller's thread. Only the plain loops take integers and bools. */
#ifndef TSR_NATIVE_CONTRACT_BLAS_H
#define TSR_NATIVE_CONTRACT_BLAS_H

#include "kernels/cpu/products.h"
#include "src/device/contraction.h"

/* For any strides. */
void tsr_multiply_loops(const tsr_matrix_product *product);
/* For a batch of 1, and matrices that tsr_leading_dimension() takes one way or the other. */
void tsr_multiply_blas(const tsr_matrix_product *product);
/* The same where b is the transpose of a, for one of `parts` that may run at once and together make the product. If c
 * `is_symmetric`, or is not read, half of it is computed and the rest is copied. */
void tsr_multiply_symmetric(const tsr_matrix_product *product, bool is_symmetric, int part, int parts);

/* TSR_ERR_MEMORY unless there is room for OpenBLAS's buffers when this many threads call it at once. */
tsr_status tsr_blas_prepare(int callers);
/* Between these calls, OpenBLAS uses this many threads. Its setting is process-wide, so a caller waits for those that
 * asked for another number, and the last to leave restores what the host program had. They do not nest. */
void tsr_blas_enter(int threads);
void tsr_blas_leave(void);

/* One loop of a copy. */
typedef struct tsr_stride_pair {
    int64_t extent, to, from;
} tsr_stride_pair;

/* Compute to = from + beta * to over two nested loops, the first innermost. */
void tsr_add_plane(tsr_dtype dtype, const tsr_stride_pair *loops, char *to, const char *from, const tsr_element *beta);

#endif

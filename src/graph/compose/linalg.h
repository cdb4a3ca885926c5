/* NumPy's linear algebra. See basic.h and matrix.h for the rules. The operands of a call share a dtype, which is
 * float32, float64, complex64 or complex128. A result may be a view of a new value, and no two results share one. */
#ifndef TSR_SRC_GRAPH_COMPOSE_LINALG_H
#define TSR_SRC_GRAPH_COMPOSE_LINALG_H

#include "src/graph/compose/matrix.h"

/* solve.c */

/* The task is TSR_MATRIX_SOLVE or TSR_MATRIX_SUBSTITUTE, and `how.width` is ignored. A `b` with one axis is a vector.
 * The batches are broadcast. */
const tsr_ref *tsr_compose_solve(tsr_graph *graph, tsr_matrix_options how, const tsr_ref *a, const tsr_ref *b);
const tsr_ref *tsr_compose_inverse(tsr_graph *graph, const tsr_ref *a);
/* A band with one axis runs along `axis` of `b`, and any other is broadcast with `b`. The outer bands may lack the
 * entry that falls outside the matrix. */
const tsr_ref *tsr_compose_tridiagonal(tsr_graph *graph, const tsr_ref *const bands[TSR_BANDS], const tsr_ref *b,
                                       int axis);
/* It takes any dtype, unless the power is negative. */
const tsr_ref *tsr_compose_matrix_power(tsr_graph *graph, const tsr_ref *a, int64_t power);

typedef struct tsr_determinant {
    const tsr_ref *sign, *logarithm;
} tsr_determinant;
tsr_determinant tsr_compose_slogdet(tsr_graph *graph, const tsr_ref *a);
const tsr_ref *tsr_compose_det(tsr_graph *graph, const tsr_ref *a);

/* factor.c */

/* Which of its orthonormal vectors a factorization gives: none, as many as the shorter side has, or all. */
typedef enum tsr_vectors { TSR_NO_VECTORS, TSR_THIN_VECTORS, TSR_ALL_VECTORS } tsr_vectors;

/* Each of these reads only the triangle that it is told of. */
const tsr_ref *tsr_compose_cholesky(tsr_graph *graph, const tsr_ref *a, bool is_upper);
const tsr_ref *tsr_compose_hermitian(tsr_graph *graph, const tsr_ref *lower);

typedef struct tsr_qr_factors {
    const tsr_ref *q, *r;
} tsr_qr_factors;
/* R's diagonal is not negative. */
tsr_qr_factors tsr_compose_qr(tsr_graph *graph, const tsr_ref *a, tsr_vectors vectors);

/* The largest entry of an eigenvector is real and positive. So is that of each singular vector of the shorter side, or
 * in a square matrix of the right side. Of entries within a thousandth of the largest, the first counts. */
typedef struct tsr_eigenpairs {
    const tsr_ref *values, *vectors;
} tsr_eigenpairs;
tsr_eigenpairs tsr_compose_eigh(tsr_graph *graph, const tsr_ref *a, bool is_upper, bool has_vectors);
/* Both results are complex. */
tsr_eigenpairs tsr_compose_eig(tsr_graph *graph, const tsr_ref *a, bool has_vectors);

typedef struct tsr_svd_factors {
    const tsr_ref *u, *s, *vh;
} tsr_svd_factors;
tsr_svd_factors tsr_compose_svd(tsr_graph *graph, const tsr_ref *a, tsr_vectors vectors);

typedef struct tsr_sketch {
    int64_t rank, oversamples, iterations;
    uint64_t seed;
} tsr_sketch;
enum { TSR_SKETCH_OVERSAMPLES = 10, TSR_SKETCH_ITERATIONS = 2 };
/* The first `rank` triplets, by random projection. */
tsr_svd_factors tsr_compose_truncated_svd(tsr_graph *graph, const tsr_ref *a, tsr_sketch sketch);

/* least_squares.c. A tolerance is real, and broadcasts to the batch. A relative one that is NULL is the dtype's epsilon
 * times the longer side. Singular values up to the tolerance count as 0. */

const tsr_ref *tsr_compose_pinv(tsr_graph *graph, const tsr_ref *a, const tsr_ref *relative);
/* It gives int64. At most one of the tolerances is not NULL. */
const tsr_ref *tsr_compose_matrix_rank(tsr_graph *graph, const tsr_ref *a, const tsr_ref *absolute,
                                       const tsr_ref *relative);

typedef struct tsr_least_squares {
    const tsr_ref *x, *residuals, *rank, *s; /* The residuals are sums of squares, and hold only at full rank. */
} tsr_least_squares;
/* There is no batch, and `b` is a vector or a matrix. With no tolerance, the work and the epsilon are double's. */
tsr_least_squares tsr_compose_lstsq(tsr_graph *graph, const tsr_ref *a, const tsr_ref *b, const tsr_ref *relative);

/* norm.c. These take any float or complex dtype, and give that of its parts, with the folded axes left out. */

const tsr_ref *tsr_compose_vector_norm(tsr_graph *graph, const tsr_ref *a, uint32_t axes, double order);
/* The order is 1, 2, infinity, the negative of one of those, or one of these two. */
enum { TSR_FROBENIUS_ORDER = 0, TSR_NUCLEAR_ORDER = 3 };
const tsr_ref *tsr_compose_matrix_norm(tsr_graph *graph, const tsr_ref *a, double order);

#endif

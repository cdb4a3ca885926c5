/* Linear algebra, under the names of numpy.linalg. The rules at the top of ops.h apply, and all are Collective. */
#ifndef TESSERA_LINALG_H
#define TESSERA_LINALG_H

#include <tessera/index.h>
#include <tessera/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The last two axes of an operand are a matrix, and any others are a batch. Operands share a dtype, which is float32,
 * float64, complex64 or complex128. Results have it too, except that sizes, such as singular values, have the dtype of
 * its parts. linalg.md gives the methods and the rule for signs.
 *
 * Errors: TSR_ERR_LINALG if a matrix is singular or indefinite, or if an iteration is given a NaN or an infinity or
 * does not converge. It comes on all ranks, the message says which matrix and pivot, and the destinations are
 * untouched. */

/** A call ignores the members that it does not name. */
typedef struct tsr_linalg_options {
    size_t size;
    int upper;         /**< Read the upper triangle of the matrix. The default is the lower. */
    int unit_diagonal; /**< Take the diagonal to be all ones. */
    int adjoint;       /**< Solve with the conjugate transpose of the triangle. */
    /** Singular values up to this part of the largest count as 0. The default is epsilon times the longer side. */
    tsr_number rtol;
    tsr_number oversamples; /**< This many further random vectors are projected. The default is 10. */
    tsr_number iterations;  /**< This many rounds of subspace iteration sharpen them. The default is 2. */
    tsr_number seed;        /**< It is that of the random vectors. The default is 0. */
} tsr_linalg_options;

/** Solve `a @ out = b`. A `b` with one axis is a vector, and the batches of `a` and `b` are broadcast. */
tsr_status tsr_solve(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b);
/** The same for a triangle. It takes `upper`, `unit_diagonal` and `adjoint`. */
tsr_status tsr_solve_triangular(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b,
                                const tsr_linalg_options *options);
/** Along `axis` of `b`, solve `lower[i] * out[i - 1] + diagonal[i] * out[i] + upper[i] * out[i + 1] = b[i]`, with row
 *  exchanges. A band has b's shape, or is a vector that all the lines share. `lower` and `upper` may lack the entry
 * that falls outside the matrix. */
tsr_status tsr_solve_tridiagonal(tsr_tensor *out, const tsr_tensor *lower, const tsr_tensor *diagonal,
                                 const tsr_tensor *upper, const tsr_tensor *b, int axis);
tsr_status tsr_inv(tsr_tensor *out, const tsr_tensor *a);
/** Unless the power is negative, any dtype will do. */
tsr_status tsr_matrix_power(tsr_tensor *out, const tsr_tensor *a, int64_t power);
tsr_status tsr_det(tsr_tensor *out, const tsr_tensor *a);
/** The determinant as its sign, and the logarithm of its size. */
tsr_status tsr_slogdet(tsr_tensor *sign, tsr_tensor *logarithm, const tsr_tensor *a);

/** The lower factor, or with `upper` the upper one. */
tsr_status tsr_cholesky(tsr_tensor *out, const tsr_tensor *a, const tsr_linalg_options *options);
/** The factorization is complete if `r` has a's shape, and otherwise reduced. `q` may be NULL. */
tsr_status tsr_qr(tsr_tensor *q, tsr_tensor *r, const tsr_tensor *a);
/** The ascending eigenvalues of a Hermitian matrix, and its eigenvectors as columns. These two take `upper`. */
tsr_status tsr_eigh(tsr_tensor *values, tsr_tensor *vectors, const tsr_tensor *a, const tsr_linalg_options *options);
tsr_status tsr_eigvalsh(tsr_tensor *values, const tsr_tensor *a, const tsr_linalg_options *options);
/** The same for any square matrix, in no order. The destinations are complex. Each matrix must fit on one rank. */
tsr_status tsr_eig(tsr_tensor *values, tsr_tensor *vectors, const tsr_tensor *a);
tsr_status tsr_eigvals(tsr_tensor *values, const tsr_tensor *a);
/** The factorization is full if `u` and `vh` are both square, and otherwise thin. The singular values descend. */
tsr_status tsr_svd(tsr_tensor *u, tsr_tensor *s, tsr_tensor *vh, const tsr_tensor *a);
tsr_status tsr_svdvals(tsr_tensor *s, const tsr_tensor *a);
/** As many leading triplets as `s` has room for, by random projection. It takes `oversamples`, `iterations` and `seed`.
 *  For a rank that follows from a tolerance, call "linalg.truncated_svd" through array.h. */
tsr_status tsr_truncated_svd(tsr_tensor *u, tsr_tensor *s, tsr_tensor *vh, const tsr_tensor *a,
                             const tsr_linalg_options *options);

/** The shortest `out` that brings `a @ out` nearest to `b`, for one matrix. These three take `rtol`. Without it, this
 *  one works in double precision and takes that epsilon, as NumPy does. */
tsr_status tsr_lstsq(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b, const tsr_linalg_options *options);
tsr_status tsr_pinv(tsr_tensor *out, const tsr_tensor *a, const tsr_linalg_options *options);
/** The destination is int64. */
tsr_status tsr_matrix_rank(tsr_tensor *out, const tsr_tensor *a, const tsr_linalg_options *options);

/** The norm of any real order, infinite ones included, over some axes. An empty list stands for all of them. */
tsr_status tsr_vector_norm(tsr_tensor *out, const tsr_tensor *a, tsr_number order, tsr_axes axes);

typedef enum tsr_norm {
    TSR_NORM_FROBENIUS = 0,
    TSR_NORM_ONE = 1,     /**< The largest sum of sizes in a column. */
    TSR_NORM_TWO = 2,     /**< The largest singular value. */
    TSR_NORM_NUCLEAR = 3, /**< The sum of the singular values. */
    TSR_NORM_INFINITY = 4 /**< The largest sum of sizes in a row. */
} tsr_norm;

tsr_status tsr_matrix_norm(tsr_tensor *out, const tsr_tensor *a, tsr_norm norm);

#ifdef __cplusplus
}
#endif
#endif

/* The routines of dense linear algebra, and their problems. Buffers are numbers in the run's table, or -1 where there
 * is none. Each holds a dense row-major array, no extent is 0, and operands are left as they are. The dtype is float32,
 * float64, complex64 or complex128. */
#ifndef TSR_SRC_DEVICE_LINALG_H
#define TSR_SRC_DEVICE_LINALG_H

#include "src/base/dtype.h"

/* What is done to each matrix `a`, which is square except in QR, and the results in order. */
typedef enum tsr_matrix_task {
    TSR_MATRIX_SOLVE,      /* x of a x = b, by LU with row exchanges */
    TSR_MATRIX_SUBSTITUTE, /* x of a x = b, of which only one triangle of a is read */
    TSR_MATRIX_PIVOTS,     /* a vector of LU's pivots, with signs that make their product the determinant */
    TSR_MATRIX_CHOLESKY,   /* the lower factor, with zeros above it, from the lower triangle */
    TSR_MATRIX_QR,         /* a square R with a real diagonal, and Q; the matrix has no fewer rows than columns */
    TSR_MATRIX_EIGH,       /* the ascending eigenvalues, and V^H, from the lower triangle */
    TSR_MATRIX_SVD,        /* the descending singular values, U, and V^H */
    TSR_MATRIX_EIG,        /* the complex eigenvalues, and unit eigenvectors as rows */
    TSR_MATRIX_TASKS
} tsr_matrix_task;

enum { TSR_MATRIX_RESULTS = 3 };

typedef struct tsr_matrix_options {
    tsr_matrix_task task;
    /* This counts the columns of b or of Q, or the vectors of the last three tasks. With 0, the first result is the
     * only one. Q has as many as the matrix has columns or rows, and there are all the vectors or none. */
    int64_t width;
    bool is_upper, has_unit_diagonal; /* They describe the triangle of TSR_MATRIX_SUBSTITUTE. */
} tsr_matrix_options;

/* The problem of the routines that tsr_matrices_routine() names. The matrices of the last three tasks are finite, and
 * the square of the largest element of each is a normal number or 0. */
typedef struct tsr_matrices {
    tsr_matrix_options options;
    tsr_dtype dtype;
    int64_t batch, rows, columns;
    int a, b, results[TSR_MATRIX_RESULTS];
    /* An int32 for each matrix: 0, or 1 more than the index of the pivot that is 0 or, in a Cholesky factor, not
     * positive, or any other number if an iteration did not converge. The matrix's results are then undefined.
     * TSR_MATRIX_PIVOTS and TSR_MATRIX_QR always succeed, and may leave anything here. */
    int faults;
} tsr_matrices;

#define TSR_ROUTINE_MATRICES "matrices"
#define TSR_ROUTINE_TINY_MATRICES "tiny matrices"
#define TSR_ROUTINE_EIG "eig"
/* A tiny matrix has at most this many rows, and stays in one thread's registers. */
enum { TSR_TINY_ORDER = 8 };
/* A matrix with fewer rows gets one of the host's threads, so that their number changes no bit. */
enum { TSR_LEAST_THREADED_ORDER = 256 };

bool tsr_matrices_are_tiny(const tsr_matrices *problem);
const char *tsr_matrices_routine(const tsr_matrices *problem);
int tsr_matrix_result_count(const tsr_matrix_options *options);
/* The dtype and the shape of a result for one matrix. */
tsr_dtype tsr_matrix_result(const tsr_matrices *problem, int result, tsr_shape *shape);
size_t tsr_matrix_result_bytes(const tsr_matrices *problem, int result);

/* The problem of the routine "tall QR", for matrices with no fewer rows than columns. It comes in two halves, so that
 * the R of many ranks can be factored between them. The first gives `r`, with a real diagonal, and unless `q` is -1,
 * leaves Q in `q` and `tree` in a form of the backend's own. The second replaces that by the product of Q and the
 * square, upper triangular `factor`, or by Q itself if that is -1. */
#define TSR_ROUTINE_TALL_QR "tall QR"
typedef struct tsr_tall_qr {
    tsr_dtype dtype;
    int64_t batch, rows, columns;
    bool is_second_half;
    int a, r, q, tree, factor;
} tsr_tall_qr;

/* The host cuts `rows` into this many near-equal chunks that fit a cache. Their R are stacked, and cut in turn. */
int64_t tsr_tall_qr_chunks(const tsr_tall_qr *problem, int64_t rows);
/* One matrix's part of the tree holds all those stacks, down to the last R. */
size_t tsr_tall_qr_tree_bytes(const tsr_tall_qr *problem);

/* The problem of the routine "tridiagonal", which solves a system along each line of the middle axis of an array, with
 * row exchanges. Row i is lower[i] x[i - 1] + diagonal[i] x[i] + upper[i] x[i + 1] = b[i], less the terms that fall
 * outside. Each line has a fault, as a matrix has. */
#define TSR_ROUTINE_TRIDIAGONAL "tridiagonal"
enum { TSR_LOWER_BAND, TSR_MAIN_BAND, TSR_UPPER_BAND, TSR_BANDS };
typedef struct tsr_tridiagonal {
    tsr_dtype dtype;
    int64_t outer, length, inner;
    int bands[TSR_BANDS], b, x, faults;
    bool is_shared[TSR_BANDS]; /* The band is one line, which all the systems use. */
} tsr_tridiagonal;

#endif

/* The interface of the module tessera_scalapack.so, which is all of Tessera that links ScaLAPACK. */
#ifndef TSR_DIST_OPS_LINALG_SCALAPACK_H
#define TSR_DIST_OPS_LINALG_SCALAPACK_H

#include <mpi.h>

#include "src/device/linalg.h"

enum { TSR_CYCLIC_ARRAYS = 3 };

/* One matrix's task on a grid of the first ranks, in row-major order. The arrays are column-major and block-cyclic, and
 * all have this block's rows and columns.
 *
 *     Task         Array 0                Array 1       Array 2    Vector
 *     SOLVE        a                      b, then x
 *     SUBSTITUTE   a                      b, then x
 *     PIVOTS       a                                               the pivots
 *     CHOLESKY     a, then L
 *     QR           a, then Q              R
 *     EIGH         a^T                    conj(V)                  the eigenvalues
 *     SVD          a^T                    U^T           conj(V)    the singular values */
typedef struct tsr_cyclic_task {
    tsr_matrix_options options;
    tsr_dtype dtype;
    int rows, columns;
    int grid[2], position[2], block;
    struct tsr_cyclic_array {
        int extent[2], own[2]; /* These are the whole matrix's and this rank's. An array that is not used has zeros. */
    } arrays[TSR_CYCLIC_ARRAYS];
} tsr_cyclic_task;

/* A BLACS context, and the work memory that a task needs on it. */
typedef struct tsr_cyclic_session {
    int system, context;
    int64_t lengths[4];
    size_t work_bytes;
    size_t inner_bytes; /* The library allocates at most this much by itself, and aborts if it cannot. */
    size_t copy_bytes;  /* So many of those are copies of the rank's share, and the rest are thin panels. */
} tsr_cyclic_session;

typedef struct tsr_scalapack {
    /* All the ranks of `comm` call this and close(). It fails on a rank whose work ScaLAPACK's integers cannot count.
     */
    tsr_status (*open)(const tsr_cyclic_task *task, MPI_Comm comm, tsr_cyclic_session *session);
    /* The ranks of the grid call this. It returns the fault that this rank knows of. `vector` starts as zeros, and each
     * of its elements is set on one rank. */
    int (*run)(const tsr_cyclic_task *task, const tsr_cyclic_session *session, void *const *arrays, void *vector,
               void *work);
    void (*close)(const tsr_cyclic_session *session);
} tsr_scalapack;

#endif

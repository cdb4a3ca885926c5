/* The kernels in which each thread takes one tiny matrix, or one tridiagonal system. kernels/scalar/tiny.h does the
 * arithmetic. */
#ifndef TSR_KERNELS_GPU_TINY_H
#define TSR_KERNELS_GPU_TINY_H

#include "kernels/gpu/generate.h"
#include "src/device/linalg.h"

enum { TSR_TINY_THREADS = 64 };

/* The buffers for matrices are a, b, the results and the faults. Those for systems are the bands, b, x, the faults, and
 * scratch for two arrays like x. */
enum { TSR_TINY_MATRIX_BUFFERS = 3 + TSR_MATRIX_RESULTS, TSR_TINY_SYSTEM_BUFFERS = TSR_BANDS + 4 };

/* The block of words of both kernels. */
typedef struct tsr_tiny_block {
    int64_t offset[TSR_TINY_SYSTEM_BUFFERS]; /* These count bytes. */
    int64_t count, length, inner;            /* Matrices have only the count. */
} tsr_tiny_block;

/* The source depends on no buffer, and not on the number of matrices or the extents of systems. */
void tsr_tiny_matrices_source(tsr_text *text, const tsr_matrices *problem);
void tsr_tridiagonal_source(tsr_text *text, const tsr_tridiagonal *problem);

#endif

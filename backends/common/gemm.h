/* A contraction as calls of a BLAS that takes column-major matrices in strided batches, such as cuBLAS. */
#ifndef TSR_BACKENDS_COMMON_GEMM_H
#define TSR_BACKENDS_COMMON_GEMM_H

#include "src/device/contraction.h"

typedef struct tsr_gemm {
    tsr_dtype dtype;
    struct tsr_place place[TSR_ROLES];
    int rows, columns, inner;
    int leading[TSR_ROLES];
    bool transposed[2], conjugate[2]; /* Only a transposed operand is conjugated. */
    tsr_index batch;                  /* Its extent fits an int, and no stride is negative. */
    /* One call is made at each position of these. Along `sums`, each after the first adds to the last. */
    tsr_indices outputs, sums;
} tsr_gemm;

/* Find the calls, and say whether they should beat a generated kernel. */
bool tsr_gemm_find(const tsr_contraction *contraction, tsr_gemm *out);

/* Whether it is one call with no thin side, in which a BLAS is at its best. */
bool tsr_gemm_is_thick(const tsr_gemm *gemm);

/* The offsets of call `number` in a, b and c, from their places. Its extent is its position along `sums`. */
tsr_index tsr_gemm_call(const tsr_gemm *gemm, int64_t number);

#endif

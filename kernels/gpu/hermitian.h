/* The kernel that gives a half spectrum the symmetry that the spectrum of real numbers has. In a row-major complex
 * array [batch, rows, columns, length / 2 + 1], it replaces the first plane of the last axis, and for an even length
 * the last too, by its mean with its conjugate at the opposite row and column. One thread takes each element. */
#ifndef TSR_KERNELS_GPU_HERMITIAN_H
#define TSR_KERNELS_GPU_HERMITIAN_H

#include "kernels/gpu/generate.h"

/* The kernel's block of words. */
typedef struct tsr_hermitian_block {
    int64_t offset; /* It counts bytes. */
    int64_t batch, rows, columns, length;
    int64_t planes;
} tsr_hermitian_block;

void tsr_hermitian_source(tsr_text *text, tsr_dtype dtype, int threads);

#endif

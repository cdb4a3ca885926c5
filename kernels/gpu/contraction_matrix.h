/* Tiled passes on matrix units. */
#ifndef TSR_KERNELS_GPU_CONTRACTION_MATRIX_H
#define TSR_KERNELS_GPU_CONTRACTION_MATRIX_H

#include "kernels/gpu/contraction_parts.h"

/* Set the pass's tile, warps, threads, shared memory and splits. False if the device or the product does not suit. */
bool tsr_matrix_pass_choose(const tsr_tuning *tuning, tsr_contraction_pass *pass);
/* Write the body of the kernel of a pass that tsr_matrix_pass_choose() accepted. */
void tsr_matrix_pass_source(tsr_text *text, const tsr_contraction_pass *pass);

#endif

/* The CUDA backend's slots for contractions: cuBLAS where the strides allow, and generated kernels otherwise. */
#ifndef TSR_BACKENDS_CUDA_CONTRACT_H
#define TSR_BACKENDS_CUDA_CONTRACT_H

#include "backends/cuda/driver.h"

tsr_status tsr_cuda_prepare_contraction(void *state, const tsr_contraction *contraction, void **prepared);
tsr_status tsr_cuda_run_contraction(void *state, void *prepared, const tsr_memory *buffers, const tsr_element *alpha,
                                    const tsr_element *beta);
void tsr_cuda_release_contraction(void *state, void *prepared);

/* Free the state's cuBLAS handle, if it has one. */
void tsr_cuda_close_blas(tsr_cuda_state *cuda);

#endif

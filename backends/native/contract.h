/* The native backend's slots for contractions. */
#ifndef TSR_NATIVE_CONTRACT_H
#define TSR_NATIVE_CONTRACT_H

#include "src/device/backend.h"

tsr_status tsr_native_prepare_contraction(void *state, const tsr_contraction *contraction, void **prepared);
tsr_status tsr_native_run_contraction(void *state, void *prepared, const tsr_memory *buffers, const tsr_element *alpha,
                                      const tsr_element *beta);
void tsr_native_release_contraction(void *state, void *prepared);

#endif

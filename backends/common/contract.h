/* Slots of the backend's table that run a contraction as generated kernels. The state is a tsr_queue. */
#ifndef TSR_BACKENDS_COMMON_CONTRACT_H
#define TSR_BACKENDS_COMMON_CONTRACT_H

#include "src/device/backend.h"

tsr_status tsr_queue_prepare_contraction(void *state, const tsr_contraction *contraction, void **prepared);
tsr_status tsr_queue_run_contraction(void *state, void *prepared, const tsr_memory *buffers, const tsr_element *alpha,
                                     const tsr_element *beta);
/* Accepts NULL. */
void tsr_queue_release_contraction(void *state, void *prepared);

#endif

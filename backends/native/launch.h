/* The native backend's slots for fused kernels. */
#ifndef TSR_NATIVE_LAUNCH_H
#define TSR_NATIVE_LAUNCH_H

#include "backends/native/state.h"

tsr_status tsr_native_prepare_launch(void *state, const tsr_launch *launch, void **prepared);
tsr_status tsr_native_run_launch(void *state, void *prepared, const tsr_memory *buffers, const tsr_element *scalars);
void tsr_native_release_launch(void *state, void *prepared);

#endif

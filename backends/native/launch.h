/* The native backend's slots for fused kernels. */
#ifndef TSR_NATIVE_LAUNCH_H
#define TSR_NATIVE_LAUNCH_H

#include "backends/native/state.h"

/* If the launch is on one tile of a chain, any one thread can run all of it, and its output stays in the cache. */
tsr_status tsr_native_prepare_launch(tsr_native_state *state, const tsr_launch *launch, bool is_tile, void **prepared);
tsr_status tsr_native_run_launch(void *state, void *prepared, const tsr_memory *buffers, const tsr_element *scalars);
void tsr_native_release_launch(void *state, void *prepared);
void tsr_native_run_tile(const tsr_native_state *state, const void *prepared, int thread, const tsr_memory *buffers,
                         const tsr_element *scalars);

#endif

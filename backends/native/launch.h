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
/* Run a tile's launch on some rows, where row 0 is at the given addresses. It has one cell, of rows that lie apart, and
 * no fold or index. The rows here may be fewer and shorter than the cell's. */
void tsr_native_run_rows(const tsr_native_state *state, const void *prepared, int thread, int64_t width,
                         int64_t first_row, int64_t end_row, char *const *addresses, const tsr_element *scalars);

#endif

/* The backend's slots for launches. A launch runs the library's loops while its code is being compiled, and is prepared
 * again when that code has come. Both forms give the same bits, so it does not matter when that happens. */
#ifndef TSR_NATIVE_UPGRADE_H
#define TSR_NATIVE_UPGRADE_H

#include "src/device/backend.h"

tsr_status tsr_native_prepare_upgradable(void *state, const tsr_launch *launch, void **prepared);
tsr_status tsr_native_run_upgradable(void *state, void *prepared, const tsr_memory *buffers,
                                     const tsr_element *scalars);
void tsr_native_release_upgradable(void *state, void *prepared);

/* Prepare a launch on one tile of a chain. */
tsr_status tsr_native_prepare_upgradable_tile(void *state, const tsr_launch *launch, void **prepared);
/* The best form that a launch has by now, for the calls in launch.h. It lasts until the next upgrade. */
void *tsr_native_upgrade(void *state, void *prepared);

#endif

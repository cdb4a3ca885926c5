/* The kinds of device, and their backends. Any thread may call these. */
#ifndef TSR_SRC_DEVICE_REGISTRY_H
#define TSR_SRC_DEVICE_REGISTRY_H

#include "src/device/backend.h"

/* The name of a kind, or NULL past the last. Native is first, and the others follow from most to least preferred. */
const char *tsr_registry_kind(int index);

/* A kind's backend, loaded on first use and then kept. TSR_ERR_DEVICE says why there is none. */
tsr_status tsr_registry_backend(const char *kind, const tsr_backend **out);

/* Append a kind's devices to the `*count` in `*infos`, which the caller frees. TSR_ERR_DEVICE says why there is none.
 */
tsr_status tsr_registry_append_devices(const char *kind, tsr_device_info **infos, int *count);

#endif

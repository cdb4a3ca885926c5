/* The life of a device's pool of buffers. The calls that use it are in device.h. */
#ifndef TSR_SRC_DEVICE_POOL_H
#define TSR_SRC_DEVICE_POOL_H

#include "src/device/device.h"

/* Set `device->pool`, with the limit of a device that has the node to itself. */
tsr_status tsr_pool_create(tsr_device *device);
/* Allowed if there is no pool. */
void tsr_pool_release(tsr_device *device);

#endif

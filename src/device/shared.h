/* What plans need of shared tensors beyond the public calls. */
#ifndef TSR_SRC_DEVICE_SHARED_H
#define TSR_SRC_DEVICE_SHARED_H

#include <tessera/shared.h>

/* Drop every copy and take a new dtype and shape, which are valid. This lets a warm run reuse the object. */
void tsr_shared_recycle(tsr_shared *shared, tsr_dtype dtype, int ndim, const int64_t *shape);
/* Give `device` memory for a copy, and change no value, so that a later tsr_shared_write() there cannot fail. */
tsr_status tsr_shared_reserve(tsr_shared *shared, tsr_device *device);
/* The memory of the copy on `device`, current or not, or NULL if there is none. */
const void *tsr_shared_copy(const tsr_shared *shared, const tsr_device *device);

#endif

/* Shared tensors: one array with a copy on any number of devices. All calls are local, and none needs MPI. */
#ifndef TESSERA_SHARED_H
#define TESSERA_SHARED_H

#include <tessera/device.h>
#include <tessera/dtype.h>
#include <tessera/status.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tsr_shared tsr_shared;

/** As a `device` below: the host's memory. A native device means the same copy. */
#define TSR_HOST ((tsr_device *)0)

/** Make a shared tensor that has no copy yet. Release `*out` with tsr_shared_release(). */
tsr_status tsr_shared_create(tsr_dtype dtype, int ndim, const int64_t *shape, tsr_shared **out);
void tsr_shared_release(tsr_shared *shared);

tsr_dtype tsr_shared_dtype(const tsr_shared *shared);
int tsr_shared_ndim(const tsr_shared *shared);
const int64_t *tsr_shared_shape(const tsr_shared *shared);
int64_t tsr_shared_count(const tsr_shared *shared);

/* The three ways to reach a copy. `*data` is a host pointer, a CUDA device pointer or a cl_mem, and lasts until the
 * copy is dropped. Reading gives TSR_ERR_UNINITIALIZED when the tensor has elements and no copy is current. */

/** Bring the copy on `device` up to date. Nothing moves if it already is. */
tsr_status tsr_shared_read(tsr_shared *shared, tsr_device *device, const void **data);
/** Make the copy on `device` the only current one, with no transfer. The caller then sets every element. */
tsr_status tsr_shared_write(tsr_shared *shared, tsr_device *device, void **data);
/** Bring the copy on `device` up to date, and make it the only current one. */
tsr_status tsr_shared_read_write(tsr_shared *shared, tsr_device *device, void **data);

/** Drop the copy on `device`, if there is one. If it was the only current one, the values are gone. */
tsr_status tsr_shared_dealloc(tsr_shared *shared, tsr_device *device);
/** Whether the copy on `device` is current. */
int tsr_shared_is_current(const tsr_shared *shared, const tsr_device *device);
/** Change the shape and keep the data. Another element count is TSR_ERR_SHAPE, and changes nothing. */
tsr_status tsr_shared_reshape(tsr_shared *shared, int ndim, const int64_t *shape);

#ifdef __cplusplus
}
#endif
#endif

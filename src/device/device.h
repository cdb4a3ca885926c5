/* An open device: its backend, its counters and its pool of buffers. */
#ifndef TSR_SRC_DEVICE_DEVICE_H
#define TSR_SRC_DEVICE_DEVICE_H

#include "src/device/backend.h"
#include "src/device/observer.h"

struct tsr_device {
    const tsr_backend *backend;
    void *state;
    tsr_device_info info;
    uint64_t counters[TSR_COUNTER_COUNT];
    struct tsr_pool *pool;
    tsr_observer *observer; /* It is NULL unless the device's work is being timed. */
    int references;
    tsr_backend_setup setup;
    tsr_device *host; /* It is NULL until tsr_device_host() is called. */
};

/* As tsr_device_open(), with threads and their binding. `setup->counters` is ignored. */
tsr_status tsr_device_open_with(const char *kind, const tsr_backend_setup *setup, tsr_device **out);

/* A native device with the threads of `device`, for work that its own backend cannot do. It lasts as long as `device`.
 */
tsr_status tsr_device_host(tsr_device *device, tsr_device **out);

/* Set `device->pool`, with the limit of a device that has the node to itself. A device with no pool may be released. */
tsr_status tsr_pool_create(tsr_device *device);
void tsr_pool_release(tsr_device *device);
/* Let the pool hold `limit` bytes, or if that is 0, as many as the device can while `node_ranks` ranks share the host's
 * memory. It never holds more than the device or the host has. */
void tsr_device_limit_memory(tsr_device *device, uint64_t limit, int node_ranks);

/* Count the backend's scratch, of which it keeps the largest, toward the limit. TSR_ERR_MEMORY if it does not fit. */
tsr_status tsr_device_count_scratch(tsr_device *device, size_t bytes);
/* Leave room on a native device for the `bytes` that a library is about to allocate by itself, of which `counted` count
 * toward the limit. TSR_ERR_MEMORY if they would pass it, or if the system would refuse them. */
tsr_status tsr_device_leave_room(tsr_device *device, size_t bytes, size_t counted, const char *library);

/* Keep a device, which may be NULL, current to the end of the scope. UCX needs that in every MPI call that may move a
 * message to or from the device's memory along (openucx/ucx#10837). */
#define TSR_WHILE_CURRENT(device)                                                                                      \
    __attribute__((cleanup(tsr_device_leave), unused)) const tsr_backend *const entered = tsr_device_enter(device)

static inline const tsr_backend *tsr_device_enter(const tsr_device *device)
{
    return device && device->backend->enter && device->backend->enter(device->state) ? device->backend : NULL;
}

static inline void tsr_device_leave(const tsr_backend *const *entered)
{
    if (*entered) (*entered)->leave();
}

/* The backend's transfers, counted. */
tsr_status tsr_device_put(tsr_device *device, tsr_memory to, const void *from, size_t bytes);
tsr_status tsr_device_get(tsr_device *device, void *to, tsr_memory from, size_t bytes);

/* A buffer from the pool, NULL for 0 bytes. Over the limit is TSR_ERR_MEMORY, with both sizes in the message. */
tsr_status tsr_buffer_acquire(tsr_device *device, size_t bytes, void **base);
/* Fail as tsr_buffer_acquire() does if the buffer could not be had even with nothing else in use. */
tsr_status tsr_buffer_check(const tsr_device *device, size_t bytes);
/* The part of that check which concerns the device's largest buffer. */
tsr_status tsr_buffer_check_size(const tsr_device_info *info, size_t bytes);
/* Give a buffer back, for the next request of its size. */
void tsr_buffer_release(tsr_device *device, void *base, size_t bytes);
/* Keep a buffer whose contents are only worth time. The pool releases it, and sets `*base` to NULL, if another would
 * not fit, or if many more are parked. */
void tsr_buffer_park(tsr_device *device, void **base, size_t bytes);
/* Stop the pool from doing so. It is allowed for any buffer. */
void tsr_buffer_unpark(tsr_device *device, void *const *base);
/* Free the buffers that the pool holds idle. */
void tsr_buffer_trim(tsr_device *device);

#endif

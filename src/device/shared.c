#include "src/device/shared.h"

#include <inttypes.h>
#include <stdlib.h>

#include "src/base/dtype.h"
#include "src/base/error.h"
#include "src/base/shape.h"
#include "src/device/device.h"
#include "src/device/host_limits.h"

enum {
    HOST_ALIGNMENT = 64,
    /* Up to this size, a host copy from the heap outlasts recycling, so that warm runs on a device call no malloc. */
    SMALL_HOST_BYTES = 1 << 20,
    /* From this size on, the host is first asked whether it has the memory. */
    LARGE_HOST_BYTES = 64 << 20
};

typedef struct copy {
    tsr_device *device; /* The copy keeps this device open, and is from its pool. It is NULL for the heap. */
    void *data;         /* It is NULL if there is no copy. */
    bool is_current;
} copy;

struct tsr_shared {
    tsr_dtype dtype;
    tsr_shape shape;
    size_t bytes;
    copy host;
    copy *slots; /* These hold the copies outside host memory. Emptied slots are used again. */
    int slot_count;
};

static bool means_host(const tsr_device *device)
{
    return !device || device->backend->is_host;
}

/* The slot of `device`, or for NULL an empty one. */
static copy *find_slot(const tsr_shared *shared, const tsr_device *device)
{
    for (int i = 0; i < shared->slot_count; i++)
        if (shared->slots[i].device == device) return &shared->slots[i];
    return NULL;
}

static void drop(const tsr_shared *shared, copy *dropped)
{
    if (dropped->device) {
        tsr_buffer_release(dropped->device, dropped->data, shared->bytes);
        tsr_device_close(dropped->device);
    } else {
        free(dropped->data);
    }
    *dropped = (copy){0};
}

static tsr_status allocate_on_heap(size_t bytes, void **data)
{
    const uint64_t room = bytes >= LARGE_HOST_BYTES ? tsr_host_memory() : UINT64_MAX;
    if (bytes > room)
        return tsr_fail(TSR_ERR_MEMORY, "out of memory: a copy on the host needs %s, but the host has %s free",
                        tsr_bytes_text((double)bytes).text, tsr_bytes_text((double)room).text);
    if (posix_memalign(data, HOST_ALIGNMENT, bytes) != 0)
        return tsr_fail(TSR_ERR_MEMORY, "out of memory for a copy of %s on the host",
                        tsr_bytes_text((double)bytes).text);
    return TSR_OK;
}

/* Find or make the copy on `device`. The tensor has elements. */
static tsr_status provide_copy(tsr_shared *shared, tsr_device *device, copy **out)
{
    copy *place = means_host(device) ? &shared->host : find_slot(shared, device);
    if (!place) place = find_slot(shared, NULL);
    if (!place) {
        copy *slots = realloc(shared->slots, (size_t)(shared->slot_count + 1) * sizeof *slots);
        if (!slots) return tsr_fail(TSR_ERR_MEMORY, "out of memory for a shared tensor's list of copies");
        shared->slots = slots;
        place = &slots[shared->slot_count++];
        *place = (copy){0};
    }
    if (!place->data) {
        void *data = NULL;
        TSR_TRY(device ? tsr_buffer_acquire(device, shared->bytes, &data) : allocate_on_heap(shared->bytes, &data));
        if (device) device->references++;
        *place = (copy){.device = device, .data = data};
    }
    *out = place;
    return TSR_OK;
}

/* The index of a current slot, or -1. */
static int current_slot(const tsr_shared *shared)
{
    int index = shared->slot_count - 1;
    while (index >= 0 && !shared->slots[index].is_current) index--;
    return index;
}

static tsr_status provide_current_copy(tsr_shared *shared, tsr_device *device, copy **out)
{
    const int source = shared->host.is_current ? -1 : current_slot(shared);
    if (!shared->host.is_current && source < 0)
        return tsr_fail(TSR_ERR_UNINITIALIZED,
                        "a read of uninitialised memory: the shared tensor of shape %s was never written, or its only "
                        "current copy was dropped; write it first",
                        tsr_shape_text(&shared->shape).text);
    TSR_TRY(provide_copy(shared, device, out));
    copy *wanted = *out;
    if (wanted->is_current) return TSR_OK;
    if (source >= 0) {
        copy *host = NULL;
        TSR_TRY(provide_copy(shared, TSR_HOST, &host));
        const copy *from = &shared->slots[source];
        TSR_TRY(tsr_device_get(from->device, host->data, (tsr_memory){from->data, 0}, shared->bytes));
        host->is_current = true;
    }
    if (!wanted->is_current)
        TSR_TRY(tsr_device_put(device, (tsr_memory){wanted->data, 0}, shared->host.data, shared->bytes));
    wanted->is_current = true;
    return TSR_OK;
}

enum { READS = 1, WRITES = 2 };

static tsr_status reach(const char *call, tsr_shared *shared, tsr_device *device, int use, void **data)
{
    if (!shared || !data) return tsr_fail(TSR_ERR_ARGUMENT, "%s: %s is NULL", call, shared ? "data" : "shared");
    if (shared->bytes == 0) {
        *data = NULL;
        return TSR_OK;
    }
    copy *reached = NULL;
    TSR_TRY(use & READS ? provide_current_copy(shared, device, &reached) : provide_copy(shared, device, &reached));
    if (use & WRITES) {
        shared->host.is_current = false;
        for (int i = 0; i < shared->slot_count; i++) shared->slots[i].is_current = false;
        reached->is_current = true;
    }
    *data = reached->data;
    return TSR_OK;
}

tsr_status tsr_shared_read(tsr_shared *shared, tsr_device *device, const void **data)
{
    return reach(__func__, shared, device, READS, (void **)data);
}

tsr_status tsr_shared_write(tsr_shared *shared, tsr_device *device, void **data)
{
    return reach(__func__, shared, device, WRITES, data);
}

tsr_status tsr_shared_read_write(tsr_shared *shared, tsr_device *device, void **data)
{
    return reach(__func__, shared, device, READS | WRITES, data);
}

tsr_status tsr_shared_reserve(tsr_shared *shared, tsr_device *device)
{
    void *data = NULL;
    return reach(__func__, shared, device, 0, &data);
}

const void *tsr_shared_copy(const tsr_shared *shared, const tsr_device *device)
{
    const copy *found = means_host(device) ? &shared->host : find_slot(shared, device);
    return found ? found->data : NULL;
}

tsr_status tsr_shared_dealloc(tsr_shared *shared, tsr_device *device)
{
    if (!shared) return tsr_fail(TSR_ERR_ARGUMENT, "%s: shared is NULL", __func__);
    copy *found = means_host(device) ? &shared->host : find_slot(shared, device);
    if (found) drop(shared, found);
    return TSR_OK;
}

int tsr_shared_is_current(const tsr_shared *shared, const tsr_device *device)
{
    if (!shared) return 0;
    const copy *found = means_host(device) ? &shared->host : find_slot(shared, device);
    return shared->bytes == 0 || (found && found->is_current);
}

void tsr_shared_recycle(tsr_shared *shared, tsr_dtype dtype, int ndim, const int64_t *shape)
{
    size_t bytes = tsr_dtype_size(dtype);
    for (int axis = 0; axis < ndim; axis++) {
        shared->shape.extent[axis] = shape[axis];
        bytes *= (size_t)shape[axis];
    }
    for (int i = 0; i < shared->slot_count; i++) drop(shared, &shared->slots[i]);
    if (shared->host.device || bytes != shared->bytes || bytes > SMALL_HOST_BYTES) drop(shared, &shared->host);
    shared->host.is_current = false;
    shared->dtype = dtype;
    shared->shape.ndim = ndim;
    shared->bytes = bytes;
}

tsr_status tsr_shared_create(tsr_dtype dtype, int ndim, const int64_t *shape, tsr_shared **out)
{
    if (!out) return tsr_fail(TSR_ERR_ARGUMENT, "%s: out is NULL", __func__);
    tsr_shape checked;
    TSR_TRY(tsr_error_name(tsr_dtype_check(dtype), __func__));
    TSR_TRY(tsr_error_name(tsr_shape_read(ndim, shape, &checked), __func__));
    tsr_shared *shared = calloc(1, sizeof *shared);
    if (!shared) return tsr_fail(TSR_ERR_MEMORY, "%s: out of memory", __func__);
    tsr_shared_recycle(shared, dtype, ndim, shape);
    *out = shared;
    return TSR_OK;
}

void tsr_shared_release(tsr_shared *shared)
{
    if (!shared) return;
    drop(shared, &shared->host);
    for (int i = 0; i < shared->slot_count; i++) drop(shared, &shared->slots[i]);
    free(shared->slots);
    free(shared);
}

tsr_status tsr_shared_reshape(tsr_shared *shared, int ndim, const int64_t *shape)
{
    if (!shared) return tsr_fail(TSR_ERR_ARGUMENT, "%s: shared is NULL", __func__);
    tsr_shape wanted;
    TSR_TRY(tsr_error_name(tsr_shape_read(ndim, shape, &wanted), __func__));
    if (tsr_shape_count(&wanted) != tsr_shape_count(&shared->shape))
        return tsr_fail(TSR_ERR_SHAPE,
                        "%s: shape %s has %" PRId64 " elements, but %s has %" PRId64 "; keep the number the same",
                        __func__, tsr_shape_text(&shared->shape).text, tsr_shape_count(&shared->shape),
                        tsr_shape_text(&wanted).text, tsr_shape_count(&wanted));
    shared->shape = wanted;
    return TSR_OK;
}

tsr_dtype tsr_shared_dtype(const tsr_shared *shared)
{
    return shared ? shared->dtype : TSR_BOOL;
}

int tsr_shared_ndim(const tsr_shared *shared)
{
    return shared ? shared->shape.ndim : 0;
}

const int64_t *tsr_shared_shape(const tsr_shared *shared)
{
    return shared ? shared->shape.extent : NULL;
}

int64_t tsr_shared_count(const tsr_shared *shared)
{
    return shared ? tsr_shape_count(&shared->shape) : 0;
}

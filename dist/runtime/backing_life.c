/* Making and releasing backings, and the checks on what the caller says of its array. */
#include <inttypes.h>

#include "dist/runtime/backing.h"
#include "dist/runtime/describe.h"

/* Kernels may count on a CUDA buffer's base being aligned as an allocation is. */
enum { DEVICE_ALIGNMENT = 256 };
/* Below this, no sum of a few indices or addresses overflows. */
#define MOST_ELEMENTS ((int64_t)1 << 56)

static tsr_status pad(tsr_backing *backing, const tsr_box *owned, const tsr_adopt_options *options)
{
    backing->padded = backing->owned = *owned;
    for (int axis = 0; axis < backing->owned.ndim; axis++) {
        const int64_t before = options->ghosts_before[axis];
        const int64_t after = options->ghosts_after[axis];
        if (tsr_min64(before, after) < 0 || tsr_max64(before, after) > MOST_ELEMENTS)
            return tsr_fail(TSR_ERR_ARGUMENT,
                            "axis %d has %" PRId64 " ghost layers before the block and %" PRId64
                            " after; give counts of 0 or more",
                            axis, before, after);
        backing->padded.lo[axis] -= before;
        backing->padded.hi[axis] += after;
    }
    tsr_shape shape = tsr_box_shape(&backing->padded);
    TSR_TRY(tsr_shape_read(shape.ndim, shape.extent, &(tsr_shape){0}));
    backing->storage[TSR_ON_HOST] = tsr_storage_dense(&backing->padded, backing->order);
    backing->storage[TSR_ON_DEVICE] = backing->storage[TSR_ON_HOST];
    return TSR_OK;
}

static tsr_status create_copies(tsr_backing *backing, tsr_dtype dtype)
{
    const tsr_shape shape = tsr_box_shape(&backing->padded);
    return tsr_shared_create(dtype, shape.ndim, shape.extent, &backing->copies);
}

/* The first axis whose stride is beyond any array's, or -1. */
static int find_huge_stride(const tsr_box *box, const int64_t *strides)
{
    for (int axis = 0; axis < box->ndim; axis++) {
        const int64_t most = MOST_ELEMENTS / tsr_max64(box->hi[axis], box->hi[axis] - box->lo[axis]);
        if (strides[axis] > most || strides[axis] < -most) return axis;
    }
    return -1;
}

/* No two elements share an address if each stride steps over all that the shorter ones reach. */
bool tsr_strides_are_valid(const tsr_box *box, const int64_t *strides)
{
    if (find_huge_stride(box, strides) >= 0) return false;
    const tsr_shape shape = tsr_box_shape(box);
    for (int axis = 0; axis < shape.ndim; axis++) {
        int64_t reach = 0;
        for (int other = 0; other < shape.ndim; other++)
            if (other != axis && llabs(strides[other]) <= llabs(strides[axis]))
                reach += llabs(strides[other]) * (shape.extent[other] - 1);
        if (shape.extent[axis] > 1 && llabs(strides[axis]) <= reach) return false;
    }
    return true;
}

static tsr_status check_strides(const tsr_box *padded, const int64_t *strides)
{
    const int huge = find_huge_stride(padded, strides);
    if (huge >= 0)
        return tsr_fail(TSR_ERR_ARGUMENT, "axis %d has a stride of %" PRId64 " elements, which no array can have", huge,
                        strides[huge]);
    if (tsr_strides_are_valid(padded, strides)) return TSR_OK;
    const tsr_shape shape = tsr_box_shape(padded);
    return tsr_fail(TSR_ERR_ARGUMENT,
                    "with strides %s, the elements of an array of shape %s, ghosts included, run into each other; give "
                    "strides in elements, or all 0 for a dense array",
                    tsr_list_text(shape.ndim, strides).text, tsr_shape_text(&shape).text);
}

static tsr_status read_strides(const tsr_box *padded, const int64_t *strides, tsr_storage *storage)
{
    bool is_given = false;
    for (int axis = 0; axis < padded->ndim; axis++) is_given |= strides[axis] != 0;
    if (!is_given) return TSR_OK;
    TSR_TRY(check_strides(padded, strides));
    *storage = (tsr_storage){0};
    memcpy(storage->stride, strides, (size_t)padded->ndim * sizeof *strides);
    storage->offset = -tsr_storage_first(storage, padded);
    return TSR_OK;
}

/* A buffer is a handle, not an address, so `start` stays a part of the storage. */
static tsr_status place_in_buffer(tsr_backing *backing, int64_t start, tsr_storage *storage)
{
    const tsr_device *device = backing->ctx->device;
    tsr_buffer_place place;
    TSR_TRY(device->backend->locate_buffer(device->state, backing->array, &place));
    backing->buffer = place.whole;
    backing->origin = place.origin;
    storage->offset += start;
    int64_t lowest = start, highest = start;
    for (int axis = 0; axis < backing->padded.ndim; axis++) {
        const int64_t length = storage->stride[axis] * (backing->padded.hi[axis] - backing->padded.lo[axis] - 1);
        lowest += tsr_min64(0, length);
        highest += tsr_max64(0, length);
    }
    if (lowest < 0)
        return tsr_fail(TSR_ERR_ARGUMENT, "the array reaches %" PRId64 " elements before its buffer; raise `start`",
                        -lowest);
    const int64_t capacity = (int64_t)(place.bytes / backing->element_bytes);
    if (highest < capacity) return TSR_OK;
    return tsr_fail(TSR_ERR_ARGUMENT,
                    "the array needs a buffer of %" PRId64 " elements, ghosts included, but it has %" PRId64,
                    highest + 1, capacity);
}

static tsr_status place_at_address(tsr_backing *backing, tsr_dtype dtype, int64_t start, tsr_location location)
{
    const size_t size = backing->element_bytes;
    const size_t alignment = location == TSR_ON_HOST && tsr_dtype_kind(dtype) == TSR_KIND_COMPLEX ? size / 2 : size;
    char *first = (char *)backing->array + start * (int64_t)size;
    if ((uintptr_t)first % alignment != 0)
        return tsr_fail(TSR_ERR_ARGUMENT, "the array is not aligned to %zu bytes, as %s must be", alignment,
                        tsr_dtype_name(dtype));
    const size_t excess = location == TSR_ON_DEVICE ? (uintptr_t)first % DEVICE_ALIGNMENT : 0;
    backing->array = first - excess;
    backing->origin = (uintptr_t)backing->array;
    backing->storage[location].offset += (int64_t)(excess / size);
    return TSR_OK;
}

static tsr_status attach(tsr_backing *backing, tsr_dtype dtype, const tsr_adopt_options *options, tsr_location location)
{
    if (!backing->array) return tsr_fail(TSR_ERR_ARGUMENT, "the data is NULL, but the block has elements");
    if (options->start < -MOST_ELEMENTS || options->start > MOST_ELEMENTS)
        return tsr_fail(TSR_ERR_ARGUMENT, "no array can start at element %" PRId64, options->start);
    tsr_storage *storage = &backing->storage[location];
    TSR_TRY(read_strides(&backing->padded, options->strides, storage));
    TSR_TRY(location == TSR_ON_HOST || backing->ctx->device->backend->has_cuda_addresses
                ? place_at_address(backing, dtype, options->start, location)
                : place_in_buffer(backing, options->start, storage));
    if (backing->kind == TSR_BACKING_DIRECT) {
        backing->storage[!location] = *storage;
        return TSR_OK;
    }
    const int64_t bytes = tsr_box_count(&backing->padded) * (int64_t)backing->element_bytes;
    backing->bounce = malloc((size_t)tsr_min64(bytes, TSR_BOUNCE_BYTES));
    if (!backing->bounce) return tsr_fail(TSR_ERR_MEMORY, "out of memory for the transfers of an adopted array");
    return create_copies(backing, dtype);
}

static tsr_status start_backing(tsr_context *ctx, tsr_dtype dtype, const tsr_box *owned,
                                const tsr_adopt_options *options, tsr_backing **out)
{
    *out = tsr_allocate(sizeof **out, "the record of a tensor");
    if (!*out) return TSR_ERR_MEMORY;
    **out = (tsr_backing){ctx, TSR_BACKING_OWNED, tsr_dtype_size(dtype), options->order, .has_elements = owned != NULL};
    return owned ? pad(*out, owned, options) : TSR_OK;
}

tsr_status tsr_backing_adopt(tsr_context *ctx, tsr_dtype dtype, const tsr_box *owned, void *data,
                             const tsr_adopt_options *options, tsr_backing **out)
{
    TSR_TRY(tsr_location_check(options->location));
    TSR_TRY(start_backing(ctx, dtype, owned, options, out));
    const bool is_host = ctx->device->backend->is_host;
    const tsr_location location = is_host ? TSR_ON_HOST : options->location;
    tsr_backing *backing = *out;
    backing->kind = is_host || location == TSR_ON_DEVICE ? TSR_BACKING_DIRECT : TSR_BACKING_MIRRORED;
    backing->array = data;
    backing->location = location;
    backing->reports_changes = options->reports_changes != 0;
    return owned ? attach(backing, dtype, options, location) : TSR_OK;
}

tsr_status tsr_backing_create(tsr_context *ctx, tsr_dtype dtype, const tsr_box *owned, const tsr_adopt_options *options,
                              tsr_backing **out)
{
    TSR_TRY(start_backing(ctx, dtype, owned, options, out));
    return create_copies(*out, dtype);
}

void tsr_backing_release(tsr_backing *backing)
{
    if (!backing) return;
    /* Program text may drop the last reference in the middle of a run. */
    tsr_defer(backing->ctx, tsr_backing_settle(backing));
    tsr_shared_release(backing->copies);
    free(backing->bounce);
    free(backing);
}

tsr_status tsr_location_check(tsr_location location)
{
    if (location == TSR_ON_HOST || location == TSR_ON_DEVICE) return TSR_OK;
    return tsr_fail(TSR_ERR_ARGUMENT, "%d is no location; use TSR_ON_HOST or TSR_ON_DEVICE", (int)location);
}

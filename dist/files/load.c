/* Loading: every rank reads the header, and then its own block. */
#include <inttypes.h>
#include <tessera/file.h>
#include <tessera/ops.h>

#include "dist/files/access.h"

static tsr_status inspect(tsr_file_access *access, tsr_context *ctx, const char *call, const char *path)
{
    TSR_TRY(tsr_file_access_begin(access, ctx, call, "loading", path));
    tsr_header header = {0};
    TSR_TRY(access->at.format->inspect(&access->at, &header));
    access->has_header = true;
    access->header = header;
    access->box = tsr_box_whole(&header.shape);
    return TSR_OK;
}

/* Fill this rank's block of a blank tensor that stands for the access's box, and leave it on the rank's device. */
static tsr_status read_block(const tsr_file_access *access, const tsr_tensor *tensor)
{
    const tsr_context *ctx = access->ctx;
    tsr_shared *local = tensor->store->local;
    tsr_box box;
    if (ctx->is_model || !tsr_layout_box(tensor->store->layout, ctx->rank, &box)) return TSR_OK;
    tsr_box_shift(&box, &access->box);
    void *block;
    TSR_TRY(tsr_shared_write(local, tsr_context_host(ctx), &block));
    TSR_TRY(access->at.format->read(&access->at, &access->header, &box, block));
    if (tensor->dtype == TSR_BOOL) /* other writers' true may be any byte but 0 */
        for (unsigned char *byte = block, *end = byte + tsr_box_count(&box); byte < end; byte++) *byte = *byte != 0;

    const void *on_device;
    TSR_TRY(tsr_shared_read(local, ctx->device, &on_device));
    return on_device == block ? TSR_OK : tsr_shared_dealloc(local, TSR_HOST);
}

/* Make a tensor of the access's box in `layout`, and release that. A NULL layout stands for lack of memory.
 * The caller releases `*out` even after a failure. Collective. */
static tsr_status read_tensor(const tsr_file_access *access, tsr_layout *layout, tsr_tensor **out)
{
    tsr_status status =
        layout ? tsr_tensor_create_blank(access->ctx, access->header.dtype, layout, out) : TSR_ERR_MEMORY;
    tsr_layout_release(layout);
    if (status == TSR_OK) status = read_block(access, *out);
    return tsr_file_access_agree(access, status);
}

tsr_status tsr_file_inspect(tsr_context *ctx, const char *path, tsr_dtype *dtype, int *ndim, int64_t *shape)
{
    if (!ctx) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the context is NULL", __func__);
    tsr_file_access access;
    tsr_status status = inspect(&access, ctx, __func__, path);
    if (!dtype || !ndim || !shape)
        return tsr_file_access_agree(&access, tsr_fail(TSR_ERR_ARGUMENT, "%s: dtype, ndim or shape is NULL", __func__));
    TSR_TRY(tsr_file_access_agree(&access, status));
    *dtype = access.header.dtype;
    *ndim = access.header.shape.ndim;
    memcpy(shape, access.header.shape.extent, (size_t)*ndim * sizeof *shape);
    return TSR_OK;
}

tsr_status tsr_tensor_load(tsr_context *ctx, const char *path, tsr_tensor **out)
{
    if (!ctx) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the context is NULL", __func__);
    tsr_file_access access;
    tsr_status status = inspect(&access, ctx, __func__, path);
    if (!out) return tsr_file_access_agree(&access, tsr_fail(TSR_ERR_ARGUMENT, "%s: out is NULL", __func__));
    TSR_TRY(tsr_file_access_agree(&access, status));

    tsr_tensor *tensor = NULL;
    const tsr_header *header = &access.header;
    status = read_tensor(&access, tsr_layout_grid(ctx->machine.ranks, &header->shape, NULL, header->order), &tensor);
    if (status == TSR_OK)
        *out = tensor;
    else
        tsr_tensor_release(tensor);
    return status;
}

/* Narrow the access to the box that `destination` takes. */
static tsr_status choose_box(tsr_file_access *access, const tsr_tensor *destination, const int64_t *start)
{
    const tsr_shape *whole = &access->header.shape, *part = &destination->view.shape;
    if (!destination->store || !destination->store->layout)
        return tsr_fail(TSR_ERR_ARGUMENT, "the destination is a constant or a temporary; pass a stored tensor");
    if (destination->dtype != access->header.dtype)
        return tsr_fail(TSR_ERR_DTYPE, "it holds %s, but the destination is %s; load it, then use tsr_astype()",
                        tsr_dtype_name(access->header.dtype), tsr_dtype_name(destination->dtype));
    if (start ? whole->ndim != part->ndim : !tsr_shape_equal(whole, part))
        return tsr_fail(TSR_ERR_SHAPE, "it has shape %s, but the destination has %s", tsr_shape_text(whole).text,
                        tsr_shape_text(part).text);
    for (int axis = 0; start && axis < whole->ndim; axis++) {
        if (start[axis] < 0 || start[axis] > whole->extent[axis] - part->extent[axis])
            return tsr_fail(TSR_ERR_SHAPE, "a box of shape %s from %" PRId64 " on axis %d does not fit its shape %s",
                            tsr_shape_text(part).text, start[axis], axis, tsr_shape_text(whole).text);
        access->box.lo[axis] = start[axis];
        access->box.hi[axis] = start[axis] + part->extent[axis];
    }
    return TSR_OK;
}

tsr_status tsr_tensor_load_into(tsr_tensor *destination, const char *path, const int64_t *start)
{
    if (!destination) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the destination is NULL", __func__);
    tsr_file_access access;
    tsr_status status = inspect(&access, destination->ctx, __func__, path);
    access.tensor = destination;
    if (status == TSR_OK) status = choose_box(&access, destination, start);
    TSR_TRY(tsr_file_access_agree(&access, status));

    /* Each element is read on the rank that will hold it, and the destination changes only once all are there. */
    tsr_tensor *box = NULL;
    tsr_layout *layout = tsr_layout_through(destination->store->layout, &destination->view, access.header.order);
    status = read_tensor(&access, layout, &box);
    if (status == TSR_OK) status = tsr_copy(destination, box);
    tsr_tensor_release(box);
    return status;
}

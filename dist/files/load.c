/* Loading: all ranks open one version of the file, and each reads its own block. */
#include <inttypes.h>
#include <tessera/file.h>
#include <tessera/ops.h>

#include "dist/files/source.h"

typedef struct loading {
    tsr_file_access access; /* Its header has the dtype of the values, and the source's has the stored one. */
    tsr_source source;
} loading;

/* Narrow the access to the box that `destination` takes. */
static tsr_status choose_box(tsr_file_access *access, const tsr_header *stored, const int64_t *start)
{
    const tsr_tensor *destination = access->tensor;
    const tsr_shape *whole = &access->header.shape, *part = &destination->view.shape;
    if (!destination->store || !destination->store->layout)
        return tsr_fail(TSR_ERR_ARGUMENT, "the destination is a constant or a temporary; pass a stored tensor");
    if (destination->dtype == TSR_FLOAT64 && tsr_encoding_may_widen(&stored->encoding, stored->dtype))
        access->header.dtype = TSR_FLOAT64;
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

/* Agree on the call, which is refused if `out` is NULL, and then on the header and the box. `destination` and `start`
 * may be NULL. The caller closes the source even after a failure. */
static tsr_status begin(loading *load, tsr_context *ctx, const char *call, const char *path, const void *out,
                        const tsr_tensor *destination, const int64_t *start)
{
    tsr_file_access *access = &load->access;
    load->source = (tsr_source){.descriptor = -1};
    tsr_status status = tsr_file_access_begin(access, ctx, call, "loading", path);
    if (!out) status = tsr_fail(TSR_ERR_ARGUMENT, "%s: a pointer for the result is NULL", call);
    TSR_TRY(tsr_file_access_agree(access, status));

    status = tsr_source_open(access, &load->source);
    const tsr_header *stored = &load->source.header;
    access->tensor = destination;
    if (status == TSR_OK) {
        access->has_header = true;
        access->header = *stored;
        access->header.dtype = tsr_encoding_dtype(&stored->encoding, stored->dtype);
        access->box = tsr_box_whole(&stored->shape);
    }
    if (status == TSR_OK && destination) status = choose_box(access, stored, start);
    return tsr_file_access_agree(access, status);
}

/* Fill this rank's block of a blank tensor that stands for the access's box, and leave it on the rank's device. */
static tsr_status read_block(loading *load, const tsr_tensor *tensor, bool *lacks_nan)
{
    const tsr_context *ctx = load->access.ctx;
    tsr_shared *local = tensor->store->local;
    tsr_box box;
    if (ctx->is_model || !tsr_layout_box(tensor->store->layout, ctx->rank, &box)) return TSR_OK;
    tsr_box_shift(&box, &load->access.box);
    void *block;
    TSR_TRY(tsr_shared_write(local, tsr_context_host(ctx), &block));
    TSR_TRY(tsr_source_read(&load->source, &box, tensor->dtype, block, lacks_nan));

    const void *on_device;
    TSR_TRY(tsr_shared_read(local, ctx->device, &on_device));
    return on_device == block ? TSR_OK : tsr_shared_dealloc(local, TSR_HOST);
}

/* Make a tensor of the access's box, with each element on the rank where any destination has it. `*lacks_nan` says
 * whether an integer is missing on any rank. The caller releases `*out` even after a failure. Collective. */
static tsr_status read_tensor(loading *load, tsr_tensor **out, bool *lacks_nan)
{
    const tsr_file_access *access = &load->access;
    const tsr_header *header = &access->header;
    const tsr_tensor *destination = access->tensor;
    tsr_layout *layout = destination ? tsr_layout_through(destination->store->layout, &destination->view, header->order)
                                     : tsr_layout_grid(access->ctx->machine.ranks, &header->shape, NULL, header->order);
    *lacks_nan = false;
    tsr_status status = tsr_tensor_create_with(access->ctx, header->dtype, layout, out);
    if (status == TSR_OK) status = read_block(load, *out, lacks_nan);
    TSR_TRY(tsr_file_access_agree(access, status));
    int64_t on_any_rank = *lacks_nan;
    TSR_TRY(tsr_comm_max(access->ctx, &on_any_rank, 1));
    *lacks_nan = on_any_rank;
    return tsr_file_access_agree(access, tsr_source_check_unchanged(&load->source));
}

tsr_status tsr_file_inspect(tsr_context *ctx, const char *path, tsr_dtype *dtype, int *ndim, int64_t *shape)
{
    if (!ctx) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the context is NULL", __func__);
    loading load;
    const bool has_room = dtype && ndim && shape;
    const tsr_status status = begin(&load, ctx, __func__, path, has_room ? shape : NULL, NULL, NULL);
    tsr_source_close(&load.source);
    if (status != TSR_OK || !has_room) return status;
    *dtype = load.access.header.dtype;
    *ndim = load.access.header.shape.ndim;
    memcpy(shape, load.access.header.shape.extent, (size_t)*ndim * sizeof *shape);
    return TSR_OK;
}

tsr_status tsr_tensor_load(tsr_context *ctx, const char *path, tsr_tensor **out)
{
    if (!ctx) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the context is NULL", __func__);
    loading load;
    tsr_tensor *tensor = NULL;
    tsr_status status = begin(&load, ctx, __func__, path, out, NULL, NULL);
    bool lacks_nan = false;
    if (status == TSR_OK) status = read_tensor(&load, &tensor, &lacks_nan);
    if (status == TSR_OK && lacks_nan) {
        tsr_tensor_release(tensor);
        tensor = NULL;
        load.access.header.dtype = TSR_FLOAT64;
        status = read_tensor(&load, &tensor, &lacks_nan);
    }
    tsr_source_close(&load.source);
    return tsr_tensor_hand_over(status, tensor, out);
}

/* The destination changes only once all ranks have read their elements. */
static tsr_status read_into(loading *load, tsr_tensor *destination)
{
    tsr_tensor *box = NULL;
    bool lacks_nan;
    tsr_status status = read_tensor(load, &box, &lacks_nan);
    if (status == TSR_OK && lacks_nan)
        status = tsr_fail(TSR_ERR_DTYPE,
                          "loading '%.1000s': it has missing values, which %s cannot hold; load it into "
                          "float64, or add :raw to the path",
                          load->access.path, tsr_dtype_name(destination->dtype));
    if (status == TSR_OK) status = tsr_copy(destination, box);
    tsr_tensor_release(box);
    return status;
}

tsr_status tsr_tensor_load_into(tsr_tensor *destination, const char *path, const int64_t *start)
{
    if (!destination) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the destination is NULL", __func__);
    loading load;
    tsr_status status = begin(&load, destination->ctx, __func__, path, destination, destination, start);
    if (status == TSR_OK) status = read_into(&load, destination);
    tsr_source_close(&load.source);
    return status;
}

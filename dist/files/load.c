/* Loading: all ranks open one version of the file, and each reads its own block. */
#include <inttypes.h>
#include <tessera/file.h>
#include <tessera/ops.h>

#include "dist/files/series.h"
#include "dist/files/source.h"
#include "dist/runtime/moves.h"

typedef struct loading {
    tsr_file_access access; /* Its header has the dtype of the values, and the source's has the stored one. */
    tsr_source source;
    bool lacks_nan; /* An integer is missing. */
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

/* Agree on the call, which is refused if `out` is NULL. The caller closes the source even after a failure. */
static tsr_status agree_on_call(loading *load, tsr_context *ctx, const char *call, const char *path, const void *out)
{
    load->source = (tsr_source){.descriptor = -1};
    tsr_status status = tsr_file_access_begin(&load->access, ctx, call, "loading", path);
    if (!out) status = tsr_fail(TSR_ERR_ARGUMENT, "%s: a pointer for the result is NULL", call);
    return tsr_file_access_agree(&load->access, status);
}

/* Open the source, and agree on the header and the box. `destination` and `start` may be NULL. */
static tsr_status open_source(loading *load, const tsr_tensor *destination, const int64_t *start)
{
    tsr_file_access *access = &load->access;
    tsr_status status = tsr_source_open(access, &load->source);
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

static tsr_status read_block(void *argument, const tsr_box *own, void *block)
{
    loading *load = argument;
    tsr_box box = *own;
    tsr_box_shift(&box, &load->access.box);
    return tsr_source_read(&load->source, &box, load->access.header.dtype, block, &load->lacks_nan);
}

/* Make a tensor of the access's box, with each element on the rank where any destination has it. `lacks_nan` then holds
 * for all ranks. The caller releases `*out` even after a failure. Collective. */
static tsr_status read_tensor(loading *load, tsr_tensor **out)
{
    const tsr_file_access *access = &load->access;
    const tsr_header *header = &access->header;
    const tsr_tensor *destination = access->tensor;
    load->lacks_nan = false;
    tsr_status status =
        destination
            ? tsr_tensor_create_with(access->ctx, header->dtype,
                                     tsr_layout_through(destination->store->layout, &destination->view, header->order),
                                     out)
            : tsr_file_access_create(access, header->dtype, &header->shape, header->order, out);
    if (status == TSR_OK) status = tsr_source_fill_block(*out, read_block, load);
    TSR_TRY(tsr_file_access_agree(access, status));
    int64_t on_any_rank = load->lacks_nan;
    TSR_TRY(tsr_comm_max(access->ctx, &on_any_rank, 1));
    load->lacks_nan = on_any_rank;
    return tsr_file_access_agree(access, tsr_source_check_unchanged(&load->source));
}

tsr_status tsr_file_inspect(tsr_context *ctx, const char *path, tsr_dtype *dtype, int *ndim, int64_t *shape)
{
    if (!ctx) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the context is NULL", __func__);
    loading load;
    const bool has_room = dtype && ndim && shape;
    tsr_status status = agree_on_call(&load, ctx, __func__, path, has_room ? shape : NULL);
    if (status == TSR_OK) status = open_source(&load, NULL, NULL);
    tsr_source_close(&load.source);
    if (status != TSR_OK || !has_room) return status;
    *dtype = load.access.header.dtype;
    *ndim = load.access.header.shape.ndim;
    memcpy(shape, load.access.header.shape.extent, (size_t)*ndim * sizeof *shape);
    return TSR_OK;
}

/* The caller releases `*out` even after a failure. */
static tsr_status load_whole(loading *load, tsr_tensor **out)
{
    bool is_series = false;
    TSR_TRY(tsr_series_detect(&load->access, &is_series));
    if (is_series) return tsr_series_load(&load->access, out);
    TSR_TRY(open_source(load, NULL, NULL));
    TSR_TRY(read_tensor(load, out));
    if (!load->lacks_nan) return TSR_OK;
    tsr_tensor_release(*out);
    *out = NULL;
    load->access.header.dtype = TSR_FLOAT64;
    return read_tensor(load, out);
}

static tsr_status load_new(tsr_context *ctx, const char *call, const char *path, tsr_named_layout named,
                           tsr_tensor **out)
{
    loading load;
    tsr_tensor *tensor = NULL;
    tsr_status status = agree_on_call(&load, ctx, call, path, out);
    load.access.named = named;
    if (status == TSR_OK) status = load_whole(&load, &tensor);
    tsr_source_close(&load.source);
    if (status == TSR_OK && tensor) {
        const bool is_named = named.parts || named.layout;
        tensor->store->is_anchored = is_named && ctx->machine.ranks > 1;
        if (!is_named) tsr_store_loosen(tensor->store);
    }
    return tsr_tensor_hand_over(status, tensor, out);
}

tsr_status tsr_tensor_load(tsr_context *ctx, const char *path, tsr_tensor **out)
{
    if (!ctx) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the context is NULL", __func__);
    return load_new(ctx, __func__, path, (tsr_named_layout){0}, out);
}

tsr_status tsr_tensor_load_split(tsr_context *ctx, const char *path, int ndim, const int *parts, tsr_tensor **out)
{
    if (!ctx) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the context is NULL", __func__);
    const bool is_list = parts && ndim >= 0 && ndim <= TSR_MAX_NDIM;
    const tsr_status status =
        is_list ? tsr_layout_check_parts(ctx->machine.ranks, ndim, parts)
                : tsr_fail(TSR_ERR_ARGUMENT, "parts is NULL, or ndim is not from 0 to %d", TSR_MAX_NDIM);
    if (is_list) tsr_trust(ctx, parts, (size_t)ndim * sizeof *parts);
    TSR_TRY(tsr_agree_in(ctx, tsr_error_name(status, __func__), __func__));
    return load_new(ctx, __func__, path, (tsr_named_layout){.count = ndim, .parts = parts}, out);
}

tsr_status tsr_tensor_load_in(tsr_context *ctx, const char *path, const tsr_layout *layout, tsr_tensor **out)
{
    if (!ctx) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the context is NULL", __func__);
    const tsr_status status = tsr_layout_check(layout, ctx->machine.ranks);
    if (layout) tsr_trust(ctx, &layout->hash, sizeof layout->hash);
    TSR_TRY(tsr_agree_in(ctx, tsr_error_name(status, __func__), __func__));
    return load_new(ctx, __func__, path, (tsr_named_layout){.layout = layout}, out);
}

/* The destination changes only once all ranks have read their elements. */
static tsr_status read_into(loading *load, tsr_tensor *destination)
{
    tsr_tensor *box = NULL;
    tsr_status status = read_tensor(load, &box);
    if (status == TSR_OK && load->lacks_nan)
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
    tsr_status status = agree_on_call(&load, destination->ctx, __func__, path, destination);
    if (status == TSR_OK) status = open_source(&load, destination, start);
    if (status == TSR_OK) status = read_into(&load, destination);
    tsr_source_close(&load.source);
    return status;
}

/* Making tensors whose blocks have a backing: the caller's arrays, and Tessera's own with ghosts. */
#include "dist/api/embedding/blocks.h"
#include "dist/api/tensor.h"
#include "dist/runtime/backing.h"
#include "dist/runtime/describe.h"
#include "dist/runtime/overlap.h"
#include "dist/runtime/runtime.h"

#define NO_BLOCK INT64_MAX

/* What a rank says of its block. An allreduce replaces each word by its minimum over the ranks. */
typedef struct summary {
    int64_t ghosts[2][2][TSR_MAX_NDIM]; /* The indices are: at the tensor's edge or not, the side, the axis. */
    int64_t is_plain, ascends;
    /* The rest is about the caller's array, on which plans do not depend. */
    int64_t stride[TSR_MAX_NDIM], negated_stride[TSR_MAX_NDIM];
    int64_t is_dense; /* Its strides are those of the owned elements alone, in the layout's order. */
    int64_t negated_overlap;
} summary;

static summary summarise(tsr_store *store)
{
    const tsr_backing *backing = store->backing;
    const tsr_box *owned = &backing->owned, *padded = &backing->padded;
    const bool is_adopted = tsr_store_is_adopted(store);
    summary own = {.is_plain = true, .ascends = true, .is_dense = true};
    if (is_adopted) own.negated_overlap = -(int64_t)tsr_overlap_find(store);
    for (int axis = 0; axis < TSR_MAX_NDIM; axis++) {
        own.stride[axis] = own.negated_stride[axis] = NO_BLOCK;
        for (int side = TSR_BEFORE; side <= TSR_AFTER; side++)
            own.ghosts[false][side][axis] = own.ghosts[true][side][axis] = NO_BLOCK;
    }
    if (!backing->has_elements) return own;

    const tsr_storage dense = tsr_storage_dense(owned, store->layout->order);
    own.is_plain = tsr_box_equal(owned, padded) && tsr_storage_same(&dense, &backing->storage[TSR_ON_DEVICE], owned);
    for (int axis = 0; axis < owned->ndim; axis++) {
        const int64_t extent = store->shape.extent[axis];
        own.ghosts[owned->lo[axis] == 0][TSR_BEFORE][axis] = owned->lo[axis] - padded->lo[axis];
        own.ghosts[owned->hi[axis] == extent][TSR_AFTER][axis] = padded->hi[axis] - owned->hi[axis];
        own.ascends &= backing->storage[TSR_ON_DEVICE].stride[axis] >= 0;
        if (!is_adopted) continue;
        own.stride[axis] = extent > 1 ? backing->storage[backing->location].stride[axis] : 0;
        own.negated_stride[axis] = -own.stride[axis];
        own.is_dense &= extent <= 1 || own.stride[axis] == dense.stride[axis];
    }
    return own;
}

static void find_global_strides(const tsr_store *store, const summary *least)
{
    tsr_backing *backing = store->backing;
    bool are_alike = !least->is_dense;
    for (int axis = 0; axis < store->shape.ndim; axis++)
        are_alike &= least->stride[axis] == -least->negated_stride[axis];
    const tsr_box whole = tsr_box_whole(&store->shape);
    const bool are_global = are_alike && tsr_strides_are_valid(&whole, least->stride);
    if (are_global)
        memcpy(backing->global_strides, least->stride, (size_t)store->shape.ndim * sizeof *least->stride);
    else
        tsr_shape_strides(&store->shape, store->layout->order, backing->global_strides);
}

/* Fill in what all ranks must know alike, so that they plan alike and miss their caches together. Collective. */
static tsr_status agree_on_backing(tsr_store *store)
{
    tsr_backing *backing = store->backing;
    tsr_context *ctx = backing->ctx;
    summary least = summarise(store);
    tsr_hash_word(&backing->key, (uint64_t)ctx->rank);
    tsr_hash_bytes(&backing->key, &least, offsetof(summary, stride));
    tsr_hash_bytes(&backing->key, &backing->storage[TSR_ON_DEVICE], sizeof(tsr_storage));
    tsr_comm_count(ctx, 2);
    TSR_TRY(tsr_comm_sum(ctx, (int64_t *)&backing->key, sizeof backing->key / sizeof(int64_t)));
    TSR_TRY(tsr_comm_min(ctx, (int64_t *)&least, sizeof least / sizeof(int64_t)));
    backing->is_plain = least.is_plain != 0;
    backing->descends = !least.ascends;
    store->overlap = (tsr_overlap)-least.negated_overlap;
    store->number = ++ctx->runtime->numbered_stores;
    find_global_strides(store, &least);
    for (int side = TSR_BEFORE; side <= TSR_AFTER; side++)
        for (int axis = 0; axis < TSR_MAX_NDIM; axis++) {
            const int64_t edge = least.ghosts[true][side][axis];
            const int64_t inner = least.ghosts[false][side][axis];
            backing->edge_ghosts[side][axis] = edge == NO_BLOCK ? -1 : edge;
            backing->inner_ghosts[side][axis] = inner == NO_BLOCK ? -1 : inner;
        }
    return TSR_OK;
}

/* Make a tensor of a backing, which it takes over, unless `status` is a failure on any rank. Collective. */
static tsr_status publish(tsr_context *ctx, tsr_status status, tsr_dtype dtype, const tsr_layout *layout,
                          tsr_backing *backing, tsr_tensor **out)
{
    tsr_tensor *tensor = NULL;
    if (status == TSR_OK) status = tsr_tensor_create_blank(ctx, dtype, layout, &tensor);
    status = tsr_agree_in(ctx, status, "a tensor in the caller's memory");
    if (status == TSR_OK && tensor && backing) {
        tensor->store->backing = backing;
        backing->store = tensor->store;
        status = agree_on_backing(tensor->store);
    } else {
        tsr_backing_release(backing);
    }
    return tsr_tensor_hand_over(status, tensor, out);
}

tsr_status tsr_tensor_adopt(tsr_context *ctx, tsr_dtype dtype, int ndim, const int64_t *shape, const int64_t *offset,
                            const int64_t *extent, void *data, const tsr_adopt_options *options, tsr_tensor **out)
{
    if (!ctx) return tsr_fail(TSR_ERR_ARGUMENT, "%s: ctx is NULL", __func__);
    TSR_TRY(tsr_require_data(ctx, __func__));
    tsr_adopt_options array;
    tsr_status status = tsr_options_read(options, &array, sizeof array);
    if (status == TSR_OK) status = out ? tsr_dtype_check(dtype) : tsr_fail(TSR_ERR_ARGUMENT, "out is NULL");
    const tsr_declared_block block = {ndim, shape, offset, extent, array.order, tsr_dtype_name(dtype)};
    tsr_layout *layout = NULL;
    TSR_TRY(tsr_error_name(tsr_blocks_agree(ctx, status, &block, &layout), __func__));

    tsr_box owned;
    tsr_backing *backing = NULL;
    array.order = layout->order;
    status = tsr_backing_adopt(ctx, dtype, tsr_layout_box(layout, ctx->rank, &owned) ? &owned : NULL, data, &array,
                               &backing);
    status = publish(ctx, status, dtype, layout, backing, out);
    tsr_layout_release(layout);
    return tsr_error_name(status, __func__);
}

tsr_status tsr_tensor_changed(tsr_tensor *tensor)
{
    if (!tensor) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the tensor is NULL", __func__);
    tsr_store *store = tensor->store;
    if (!store || !tsr_store_is_adopted(store)) return TSR_OK;
    store->backing->mirror_is_current = false;
    tsr_overlap_note_write(store);
    return TSR_OK;
}

typedef struct padding {
    const tsr_layout *layout;
    tsr_adopt_options widths;
} padding;

static void padded_box(const void *rule, int rank, tsr_box *box)
{
    const padding *pad = rule;
    if (!tsr_layout_box(pad->layout, rank, box)) box->ndim = -1;
    for (int axis = 0; axis < box->ndim; axis++)
        box->hi[axis] += pad->widths.ghosts_before[axis] + pad->widths.ghosts_after[axis];
}

/* The padded blocks, which overlap. That is sound for a tensor that is only filled. */
static tsr_status lay_out_padded(const padding *pad, tsr_layout **out)
{
    const tsr_layout *layout = pad->layout;
    tsr_shape shape = layout->shape;
    for (int axis = 0; axis < shape.ndim; axis++) {
        const int64_t before = pad->widths.ghosts_before[axis];
        const int64_t after = pad->widths.ghosts_after[axis];
        if (tsr_min64(before, after) < 0 || tsr_max64(before, after) > INT32_MAX)
            return tsr_fail(TSR_ERR_ARGUMENT, "the ghost layers on axis %d must number 0 to %d", axis, INT32_MAX);
        shape.extent[axis] += before + after;
    }
    TSR_TRY(tsr_shape_read(shape.ndim, shape.extent, &(tsr_shape){0}));
    *out = tsr_layout_tabulate(layout->ranks, &shape, layout->order, padded_box, pad);
    return *out ? TSR_OK : TSR_ERR_MEMORY;
}

static tsr_status read_padding(const tsr_context *ctx, const int64_t *before, const int64_t *after, padding *pad)
{
    TSR_TRY(tsr_layout_check(pad->layout, ctx->machine.ranks));
    const size_t bytes = (size_t)pad->layout->shape.ndim * sizeof *before;
    pad->widths.order = pad->layout->order;
    if (before) memcpy(pad->widths.ghosts_before, before, bytes);
    if (after) memcpy(pad->widths.ghosts_after, after, bytes);
    return TSR_OK;
}

static void describe_padding(const void *subject, FILE *text)
{
    const padding *pad = subject;
    fputs(" of ", text);
    tsr_print_layout(text, pad->layout);
    tsr_print_layers(text, pad->layout->shape.ndim, pad->widths.ghosts_before, pad->widths.ghosts_after);
}

static tsr_status agree_on_padding(tsr_context *ctx, const char *name, tsr_status status, const padding *pad)
{
    tsr_hash hash = status == TSR_OK ? pad->layout->hash : (tsr_hash){0};
    tsr_hash_bytes(&hash, pad->widths.ghosts_before, sizeof pad->widths.ghosts_before);
    tsr_hash_bytes(&hash, pad->widths.ghosts_after, sizeof pad->widths.ghosts_after);
    return tsr_error_name(tsr_agree(ctx, status, &(tsr_claim){name, hash.low, describe_padding, .subject = pad}), name);
}

tsr_status tsr_tensor_create_ghosted(tsr_context *ctx, tsr_dtype dtype, const tsr_layout *layout, const int64_t *before,
                                     const int64_t *after, tsr_tensor **out)
{
    if (!ctx) return tsr_fail(TSR_ERR_ARGUMENT, "%s: ctx is NULL", __func__);
    TSR_TRY(tsr_require_data(ctx, __func__));
    padding pad = {.layout = layout};
    tsr_layout *padded = NULL;
    tsr_status status = out ? read_padding(ctx, before, after, &pad) : tsr_fail(TSR_ERR_ARGUMENT, "out is NULL");
    TSR_TRY(agree_on_padding(ctx, __func__, status, &pad));
    status = lay_out_padded(&pad, &padded);
    /* An ordinary fill touches the memory first from the threads, or on the device, that will use it. */
    tsr_tensor *zeros = NULL;
    TSR_TRY(tsr_tensor_create_filled(ctx, __func__, status, dtype, padded, (tsr_element){0}, &zeros));

    tsr_box owned;
    tsr_backing *backing = NULL;
    status = tsr_backing_create(ctx, dtype, tsr_layout_box(layout, ctx->rank, &owned) ? &owned : NULL, &pad.widths,
                                &backing);
    if (status == TSR_OK) {
        tsr_shared *blank = backing->copies;
        backing->copies = zeros->store->local;
        zeros->store->local = blank;
    }
    tsr_tensor_release(zeros);
    return tsr_error_name(publish(ctx, status, dtype, layout, backing, out), __func__);
}

tsr_status tsr_tensor_with_ghosts(const tsr_tensor *tensor, tsr_tensor **out)
{
    if (!tensor || !out) return tsr_fail(TSR_ERR_ARGUMENT, "%s: %s is NULL", __func__, tensor ? "out" : "the tensor");
    if (!tsr_tensor_own_layout(tensor))
        return tsr_fail(TSR_ERR_ARGUMENT, "%s: a view or a constant has no ghosts; pass the whole tensor", __func__);
    const tsr_backing *backing = tensor->store->backing;
    tsr_shape shape = tensor->store->shape;
    int64_t before[TSR_MAX_NDIM] = {0};
    for (int axis = 0; backing && axis < shape.ndim; axis++) {
        before[axis] = tsr_max64(backing->edge_ghosts[TSR_BEFORE][axis], 0);
        shape.extent[axis] += before[axis] + tsr_max64(backing->edge_ghosts[TSR_AFTER][axis], 0);
    }
    tsr_view view = tsr_view_whole(&shape);
    for (int axis = 0; axis < shape.ndim; axis++) view.offset[axis] = -before[axis];
    return tsr_error_name(tsr_tensor_with_view(tensor, &view, out), __func__);
}

tsr_status tsr_tensor_allow_ghost_writes(tsr_tensor *tensor)
{
    if (!tensor) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the tensor is NULL", __func__);
    tsr_backing *backing = tensor->store ? tensor->store->backing : NULL;
    const tsr_status status =
        backing ? TSR_OK : tsr_fail(TSR_ERR_ARGUMENT, "%s: the tensor is neither adopted nor ghosted", __func__);
    if (backing) tsr_trust(tensor->ctx, &tensor->store->number, sizeof tensor->store->number);
    if (backing) tsr_trust(tensor->ctx, &backing->key, sizeof backing->key);
    TSR_TRY(tsr_agree_in(tensor->ctx, status, __func__));
    if (!backing || backing->writes_ghosts) return TSR_OK;
    backing->writes_ghosts = true;
    tsr_hash_word(&backing->key, true); /* Its plans must not serve a tensor whose ghosts are read-only. */
    return TSR_OK;
}

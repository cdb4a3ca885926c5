#include "dist/api/transfer.h"

#include "dist/api/user_array.h"
#include "dist/layout/strided.h"
#include "dist/runtime/backing.h"
#include "dist/runtime/runtime.h"

/* Pack a view of an array, in `order`. */
static void pack_view(void *to, const void *from, tsr_dtype dtype, const tsr_view *view, const tsr_storage *stored,
                      tsr_order order)
{
    const tsr_box box = tsr_box_whole(&view->shape);
    const tsr_storage packed = tsr_storage_dense(&box, order);
    const tsr_storage seen = tsr_storage_through(stored, view);
    tsr_strided_copy(&box, order, tsr_dtype_size(dtype), to, &packed, from, &seen);
}

/* The view whose row-major order is `order` of the given one. */
static tsr_view in_order(tsr_view view, tsr_order order)
{
    if (order == TSR_ROW_MAJOR) return view;
    tsr_shape reversed = {.ndim = view.shape.ndim};
    int to[TSR_MAX_NDIM];
    for (int axis = 0; axis < reversed.ndim; axis++) {
        to[axis] = reversed.ndim - 1 - axis;
        reversed.extent[to[axis]] = view.shape.extent[axis];
    }
    tsr_view_rearrange(&view, &reversed, to);
    return view;
}

static tsr_status check_array(const tsr_tensor *tensor, const void *values)
{
    return values || tsr_shape_count(&tensor->view.shape) == 0 ? TSR_OK
                                                               : tsr_fail(TSR_ERR_ARGUMENT, "the array is NULL");
}

static tsr_status write_block(const tsr_tensor *blank, const void *values)
{
    tsr_context *ctx = blank->ctx;
    const tsr_layout *layout = blank->store->layout;
    tsr_box box;
    TSR_TRY(check_array(blank, values));
    if (ctx->is_model || !tsr_layout_box(layout, ctx->rank, &box)) return TSR_OK;
    void *block = NULL;
    TSR_TRY(tsr_shared_write(blank->store->local, tsr_context_host(ctx), &block));
    tsr_view part = blank->view;
    tsr_view_crop(&part, &box);
    const tsr_box whole = tsr_box_whole(&layout->shape);
    const tsr_storage array = tsr_storage_dense(&whole, layout->order);
    pack_view(block, values, blank->dtype, &part, &array, layout->order);
    return TSR_OK;
}

tsr_status tsr_transfer_in(tsr_context *ctx, const char *name, tsr_status status, tsr_tensor *blank, const void *values)
{
    if (status != TSR_OK) return tsr_error_name(tsr_agree_in(ctx, status, name), name);
    tsr_claim claim = {name, tsr_tensor_key(blank).low, tsr_describe_tensor, .subject = blank};
    return tsr_error_name(tsr_agree(ctx, write_block(blank, values), &claim), name);
}

static void record_copy(tsr_graph *graph, const void *argument)
{
    const tsr_tensor *const *pair = argument;
    const tsr_ref *target = tsr_tensor_ref(pair[0], graph);
    tsr_graph_map(graph, TSR_OP_CAST, target, tsr_tensor_ref(pair[1], graph), NULL, NULL);
}

tsr_status tsr_transfer_copy(const char *name, tsr_status status, const tsr_tensor *to, const tsr_tensor *from,
                             tsr_context *ctx)
{
    return tsr_runtime_run_direct(ctx, name, status, record_copy, (const tsr_tensor *[]){to, from});
}

/* It takes over `layout`, which is NULL if there was no memory for it. */
static tsr_status create_partner(const tsr_tensor *tensor, tsr_layout *layout, tsr_tensor **out)
{
    const tsr_status status =
        layout ? tsr_tensor_create_blank(tensor->ctx, tensor->dtype, layout, out) : TSR_ERR_MEMORY;
    tsr_layout_release(layout);
    return status;
}

tsr_status tsr_tensor_set(tsr_tensor *tensor, tsr_order order, const void *values)
{
    if (!tensor) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the tensor is NULL", __func__);
    TSR_TRY(tsr_refuse_recording(tensor->ctx, __func__));
    tsr_tensor *source = NULL;
    tsr_status status = tsr_order_check(order);
    if (status == TSR_OK) status = tsr_tensor_check_stored(tensor);
    if (status == TSR_OK) status = create_partner(tensor, tsr_tensor_holders(tensor, order), &source);
    status = tsr_transfer_in(tensor->ctx, __func__, status, source, values);
    if (status == TSR_OK) status = tsr_transfer_copy(__func__, TSR_OK, tensor, source, tensor->ctx);
    tsr_tensor_release(source);
    return status;
}

static tsr_status read_replica(const char *name, const tsr_tensor *tensor, void *values)
{
    tsr_context *ctx = tensor->ctx;
    const void *block = NULL;
    tsr_status status = tsr_shared_read(tensor->store->local, TSR_HOST, &block);
    if (ctx->unsettled || ctx->replicas_may_differ || !ctx->machine.all_host)
        status = tsr_agree_in(ctx, status, "a read of a tensor");
    TSR_TRY(tsr_error_name(status, name));
    const tsr_storage stored = tsr_store_storage(tensor->store, TSR_ON_HOST);
    pack_view(values, block, tensor->dtype, &tensor->view, &stored, TSR_ROW_MAJOR);
    if (ctx->machine.uniform && !ctx->replicas_may_differ) return TSR_OK;
    /* Unlike devices or a failed run may have left replicas unequal, and ranks that then branched apart would hang. */
    tsr_comm_count(ctx, 1);
    return tsr_comm_broadcast(ctx, values, (size_t)tsr_shape_count(&tensor->view.shape) * tsr_dtype_size(tensor->dtype),
                              0);
}

static tsr_status read_slab(const char *name, const tsr_tensor *slab, void *values)
{
    tsr_context *ctx = slab->ctx;
    const tsr_store *store = slab->store;
    /* From a device, a few elements are not worth fetching the whole of a large block for. */
    const bool is_at_hand = store && !store->backing && tsr_layout_is_replicated(store->layout) &&
                            (ctx->machine.all_host || tsr_shape_count(&store->shape) <= tsr_slab_share(slab));
    tsr_tensor *replica = NULL;
    tsr_status status = TSR_OK;
    if (!is_at_hand) {
        status =
            create_partner(slab, tsr_layout_replicated(ctx->machine.ranks, &slab->view.shape, TSR_ROW_MAJOR), &replica);
        status = tsr_transfer_copy(name, status, replica, slab, ctx);
    }
    if (status == TSR_OK && ctx->is_model)
        memset(values, 0, (size_t)tsr_shape_count(&slab->view.shape) * tsr_dtype_size(slab->dtype));
    else if (status == TSR_OK)
        status = read_replica(name, replica ? replica : slab, values);
    tsr_tensor_release(replica);
    return status;
}

tsr_status tsr_transfer_out(const char *name, const tsr_tensor *tensor, void *values)
{
    const tsr_box whole = tsr_box_whole(&tensor->view.shape);
    const tsr_slabs slabs = tsr_slabs_cut(&whole, tsr_slab_share(tensor));
    char *next = values;
    tsr_status status = TSR_OK;
    tsr_backings_hold(tensor->ctx);
    for (int64_t index = 0; index < slabs.count && status == TSR_OK; index++) {
        const tsr_box box = tsr_slabs_get(&slabs, index);
        tsr_tensor slab = *tensor;
        tsr_view_crop(&slab.view, &box);
        status = read_slab(name, &slab, next);
        next += (size_t)tsr_box_count(&box) * tsr_dtype_size(tensor->dtype);
    }
    return tsr_backings_settle(tensor->ctx, status);
}

static tsr_status check_readable(const tsr_tensor *tensor, const void *values)
{
    TSR_TRY(check_array(tensor, values));
    if (tensor->ctx->is_model) return tsr_fail(TSR_ERR_UNSUPPORTED, "a model's tensors hold no data");
    return tsr_tensor_check_stored(tensor);
}

typedef struct reading {
    const tsr_tensor *tensor;
    tsr_dtype as;
} reading;

static void describe_reading(const void *subject, FILE *text)
{
    const reading *read = subject;
    tsr_describe_tensor(read->tensor, text);
    if (read->as != read->tensor->dtype) fprintf(text, ", as %s", tsr_dtype_name(read->as));
}

static tsr_status agree_to_read(const char *name, tsr_status status, reading read)
{
    tsr_claim claim = {name, tsr_tensor_key(read.tensor).low + read.as, describe_reading, .subject = &read};
    return tsr_error_name(tsr_agree(read.tensor->ctx, status, &claim), name);
}

tsr_status tsr_tensor_get(const tsr_tensor *tensor, tsr_order order, void *values)
{
    if (!tensor) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the tensor is NULL", __func__);
    TSR_TRY(tsr_refuse_recording(tensor->ctx, __func__));
    tsr_status status = tsr_order_check(order);
    if (status == TSR_OK) status = check_readable(tensor, values);
    tsr_tensor ordered = *tensor;
    ordered.view = in_order(tensor->view, order);
    const tsr_box whole = tsr_box_whole(&ordered.view.shape);
    tsr_user_array array = {tensor, false,         values,
                            whole,  TSR_ROW_MAJOR, .storage = tsr_storage_dense(&whole, TSR_ROW_MAJOR)};
    if (status == TSR_OK) status = tsr_user_array_open(&array);
    status = agree_to_read(__func__, status, (reading){&ordered, ordered.dtype});
    if (status == TSR_OK) status = tsr_transfer_out(__func__, &ordered, array.data);
    return tsr_user_array_close(&array, status);
}

tsr_status tsr_tensor_item(const tsr_tensor *tensor, tsr_dtype dtype, void *value)
{
    if (!tensor) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the tensor is NULL", __func__);
    TSR_TRY(tsr_refuse_recording(tensor->ctx, __func__));
    tsr_element element = {0};
    tsr_status status = check_readable(tensor, &element);
    if (status == TSR_OK && tsr_shape_count(&tensor->view.shape) != 1)
        status = tsr_fail(TSR_ERR_SHAPE, "the tensor has shape %s, but must have one element; use tsr_tensor_get()",
                          tsr_shape_text(&tensor->view.shape).text);
    if (status == TSR_OK) status = value ? tsr_dtype_check(dtype) : tsr_fail(TSR_ERR_ARGUMENT, "value is NULL");
    /* Straight after a plan's run it is part of the fast path, on which trusted ranks' arguments are not compared. */
    const tsr_context *ctx = tensor->ctx;
    if (status != TSR_OK || !ctx->follows_plan || !ctx->trusts_ranks)
        TSR_TRY(agree_to_read(__func__, status, (reading){tensor, dtype}));
    if (status != TSR_OK) return status;
    TSR_TRY(tsr_transfer_out(__func__, tensor, &element));
    element = tsr_number_cast(tsr_number_from(tensor->dtype, &element), dtype);
    memcpy(value, &element, tsr_dtype_size(dtype));
    return TSR_OK;
}

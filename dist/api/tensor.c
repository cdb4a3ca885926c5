/* Making tensors, and asking about them. */
#include "dist/api/tensor.h"

#include "dist/api/transfer.h"
#include "dist/runtime/backing.h"
#include "dist/runtime/describe.h"
#include "dist/runtime/overlap.h"
#include "dist/runtime/runtime.h"
#include "src/graph/compose/views.h"

tsr_status tsr_tensor_with_view(const tsr_tensor *tensor, const tsr_view *view, tsr_tensor **out)
{
    tsr_tensor *handle = malloc(sizeof *handle);
    if (!handle) return tsr_fail(TSR_ERR_MEMORY, "out of memory for a tensor's handle");
    *handle = *tensor;
    handle->view = *view;
    if (handle->store) tsr_store_retain(handle->store);
    *out = handle;
    return TSR_OK;
}

tsr_status tsr_tensor_of_store(tsr_store *store, const tsr_view *view, tsr_tensor **out)
{
    store->exposed = true;
    return tsr_tensor_with_view(&(tsr_tensor){.ctx = store->ctx, .store = store, .dtype = store->dtype}, view, out);
}

tsr_status tsr_tensor_create_blank(tsr_context *ctx, tsr_dtype dtype, const tsr_layout *layout, tsr_tensor **out)
{
    tsr_store *store = NULL;
    TSR_TRY(tsr_store_create(ctx, dtype, &layout->shape, &store));
    tsr_store_lay_out(store, layout);
    const tsr_view whole = tsr_view_whole(&layout->shape);
    const tsr_status status = tsr_tensor_of_store(store, &whole, out);
    tsr_store_release(store);
    return status;
}

tsr_status tsr_tensor_create_with(tsr_context *ctx, tsr_dtype dtype, tsr_layout *layout, tsr_tensor **out)
{
    const tsr_status status = layout ? tsr_tensor_create_blank(ctx, dtype, layout, out) : TSR_ERR_MEMORY;
    tsr_layout_release(layout);
    return status;
}

tsr_tensor tsr_tensor_in_order(const tsr_tensor *tensor, tsr_order order)
{
    tsr_tensor ordered = *tensor;
    if (order != TSR_ROW_MAJOR) (void)tsr_compose_transpose(&ordered.view, NULL);
    return ordered;
}

tsr_status tsr_tensor_check_stored(const tsr_tensor *tensor)
{
    if (!tensor->store || tensor->store->layout) return TSR_OK;
    return tsr_fail(TSR_ERR_STATE, "a plan's temporary holds no elements now; read it after tsr_plan_step(), or record "
                                   "an ordinary tensor in its place");
}

tsr_status tsr_tensor_check_blocks(const tsr_tensor *tensor, bool writes)
{
    if (!tensor->store) return tsr_fail(TSR_ERR_ARGUMENT, "a constant has no blocks; copy it to a stored tensor");
    TSR_TRY(tsr_tensor_check_stored(tensor));
    if (writes && tsr_view_repeats(&tensor->view))
        return tsr_fail(TSR_ERR_ARGUMENT, "the tensor is a broadcast, so it is read-only");
    return tsr_store_check_view(tensor->store, &tensor->view, writes);
}

tsr_hash tsr_tensor_key(const tsr_tensor *tensor)
{
    const tsr_layout *layout = tensor->store ? tensor->store->layout : NULL;
    tsr_hash key = layout ? layout->hash : (tsr_hash){0};
    if (layout) tsr_hash_word(&key, layout->order);
    if (layout && tensor->store->backing) tsr_hash_bytes(&key, &tensor->store->backing->key, sizeof key);
    tsr_hash_word(&key, tensor->dtype);
    tsr_view_hash(&tensor->view, &key);
    return key;
}

void tsr_describe_tensor(const void *tensor, FILE *text)
{
    const tsr_tensor *self = tensor;
    fputs(" of ", text);
    tsr_print_view(text, self->dtype, &self->view, self->store ? &self->store->shape : &self->view.shape, self->store);
}

tsr_claim tsr_tensor_claim(const char *call, const tsr_tensor *tensor)
{
    return (tsr_claim){call, tsr_tensor_key(tensor).low, tsr_describe_tensor, .subject = tensor};
}

tsr_status tsr_store_fill(tsr_context *ctx, const char *name, tsr_status status, tsr_store *store, tsr_element element)
{
    if (status != TSR_OK || !store) return tsr_transfer_copy(name, status, NULL, NULL, ctx);
    const tsr_tensor target = {ctx, store, store->dtype, .view = tsr_view_whole(&store->shape)};
    const tsr_tensor constant = {ctx, NULL, store->dtype, {.shape = store->shape}, .constant = element};
    return tsr_transfer_copy(name, TSR_OK, &target, &constant, ctx);
}

tsr_status tsr_tensor_hand_over(tsr_status status, tsr_tensor *tensor, tsr_tensor **out)
{
    if (status == TSR_OK && out)
        *out = tensor;
    else
        tsr_tensor_release(tensor);
    return status;
}

/* It takes over `layout`, which is NULL if there was no memory for it, or if `status` is a failure. */
static tsr_status begin(tsr_context *ctx, tsr_status status, tsr_dtype dtype, tsr_layout *layout, tsr_tensor **out,
                        tsr_tensor **tensor)
{
    if (status == TSR_OK && !out) status = tsr_fail(TSR_ERR_ARGUMENT, "out is NULL");
    if (status == TSR_OK) status = tsr_dtype_check(dtype);
    if (status == TSR_OK) return tsr_tensor_create_with(ctx, dtype, layout, tensor);
    tsr_layout_release(layout);
    return status;
}

tsr_status tsr_tensor_create_filled(tsr_context *ctx, const char *name, tsr_status status, tsr_dtype dtype,
                                    tsr_layout *layout, tsr_element element, tsr_tensor **out)
{
    tsr_tensor *tensor = NULL;
    status = begin(ctx, status, dtype, layout, out, &tensor);
    return tsr_tensor_hand_over(tsr_store_fill(ctx, name, status, tensor ? tensor->store : NULL, element), tensor, out);
}

tsr_status tsr_tensor_create(tsr_context *ctx, tsr_dtype dtype, int ndim, const int64_t *shape, tsr_tensor **out)
{
    if (!ctx) return tsr_fail(TSR_ERR_ARGUMENT, "%s: ctx is NULL", __func__);
    tsr_shape checked;
    const tsr_status status = tsr_shape_read(ndim, shape, &checked);
    tsr_layout *layout = status == TSR_OK ? tsr_layout_on_nodes(&ctx->machine, &checked, NULL, TSR_ROW_MAJOR) : NULL;
    return tsr_tensor_create_filled(ctx, __func__, status, dtype, layout, (tsr_element){0}, out);
}

tsr_status tsr_tensor_create_in(tsr_context *ctx, tsr_dtype dtype, const tsr_layout *layout, tsr_tensor **out)
{
    if (!ctx) return tsr_fail(TSR_ERR_ARGUMENT, "%s: ctx is NULL", __func__);
    const tsr_status status = tsr_layout_check(layout, ctx->machine.ranks);
    return tsr_tensor_create_filled(ctx, __func__, status, dtype, layout ? tsr_layout_retain(layout) : NULL,
                                    (tsr_element){0}, out);
}

tsr_layout *tsr_tensor_holders(const tsr_tensor *tensor, tsr_order order)
{
    const tsr_layout *stored = tensor->store ? tensor->store->layout : NULL;
    if (!stored || tsr_view_repeats(&tensor->view))
        return tsr_layout_on_nodes(&tensor->ctx->machine, &tensor->view.shape, NULL, order);
    if (stored->order == order && tsr_view_is_whole(&tensor->view, &stored->shape)) return tsr_layout_retain(stored);
    return tsr_layout_through(stored, &tensor->view, order);
}

tsr_status tsr_tensor_create_like(const tsr_tensor *like, tsr_tensor **out)
{
    if (!like) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the tensor is NULL", __func__);
    if (like->store) like->store->is_observed = true;
    const tsr_layout *own = tsr_tensor_own_layout(like);
    return tsr_tensor_create_filled(like->ctx, __func__, TSR_OK, like->dtype,
                                    tsr_tensor_holders(like, own ? own->order : TSR_ROW_MAJOR), (tsr_element){0}, out);
}

tsr_status tsr_tensor_from_array(tsr_context *ctx, tsr_dtype dtype, int ndim, const int64_t *shape, tsr_order order,
                                 const void *values, tsr_tensor **out)
{
    if (!ctx) return tsr_fail(TSR_ERR_ARGUMENT, "%s: ctx is NULL", __func__);
    tsr_shape checked;
    tsr_status status = tsr_shape_read(ndim, shape, &checked);
    if (status == TSR_OK) status = tsr_order_check(order);
    tsr_layout *layout = status == TSR_OK ? tsr_layout_on_nodes(&ctx->machine, &checked, NULL, order) : NULL;
    tsr_tensor *tensor = NULL;
    status = begin(ctx, status, dtype, layout, out, &tensor);
    return tsr_tensor_hand_over(tsr_transfer_in(ctx, __func__, status, tensor, values), tensor, out);
}

tsr_status tsr_tensor_constant(const tsr_tensor *like, tsr_number value, tsr_tensor **out)
{
    if (!like || !out) return tsr_fail(TSR_ERR_ARGUMENT, "%s: %s is NULL", __func__, like ? "out" : "the tensor");
    tsr_tensor constant = {.ctx = like->ctx, .dtype = like->dtype, .constant_id = ++like->ctx->runtime->constants};
    TSR_TRY(tsr_error_name(tsr_number_fit(value, like->dtype, &constant.constant), __func__));
    return tsr_tensor_with_view(&constant, &(tsr_view){.shape = like->view.shape}, out);
}

void tsr_tensor_release(tsr_tensor *tensor)
{
    if (!tensor) return;
    tsr_store_release(tensor->store);
    free(tensor);
}

tsr_context *tsr_tensor_context(const tsr_tensor *tensor)
{
    return tensor ? tensor->ctx : NULL;
}

tsr_dtype tsr_tensor_dtype(const tsr_tensor *tensor)
{
    return tensor ? tensor->dtype : TSR_BOOL;
}

int tsr_tensor_ndim(const tsr_tensor *tensor)
{
    return tensor ? tensor->view.shape.ndim : 0;
}

const int64_t *tsr_tensor_shape(const tsr_tensor *tensor)
{
    return tensor ? tensor->view.shape.extent : NULL;
}

const tsr_layout *tsr_tensor_own_layout(const tsr_tensor *tensor)
{
    if (!tensor || !tensor->store || !tsr_view_is_whole(&tensor->view, &tensor->store->shape)) return NULL;
    return tensor->store->layout;
}

const tsr_layout *tsr_tensor_layout(const tsr_tensor *tensor)
{
    const tsr_layout *layout = tsr_tensor_own_layout(tensor);
    if (layout) tensor->store->is_observed = true;
    return layout;
}

tsr_shared *tsr_tensor_local(const tsr_tensor *tensor)
{
    if (!tsr_tensor_layout(tensor) || tensor->store->backing || tsr_tensor_check_stored(tensor) != TSR_OK) return NULL;
    tsr_overlap_list(tensor->store);
    return tensor->store->local;
}

tsr_ref *tsr_tensor_ref(const tsr_tensor *tensor, tsr_graph *graph)
{
    if (!tensor->store) return tsr_graph_scalar(graph, tensor->dtype, tensor->constant, &tensor->view.shape);
    tsr_ref *ref = tsr_graph_input(graph, tensor->store, tensor->dtype, &tensor->store->shape);
    ref->view = tensor->view;
    return ref;
}

/* Lending a tensor's block to the caller's own kernel. */
#include "dist/api/embedding/blocks.h"
#include "dist/api/tensor.h"
#include "dist/runtime/backing.h"
#include "dist/runtime/overlap.h"

static tsr_status check_location(const tsr_store *store, tsr_location location)
{
    TSR_TRY(tsr_location_check(location));
    const tsr_backing *backing = store->backing;
    if (!backing || backing->kind == TSR_BACKING_OWNED || store->ctx->device->backend->is_host) return TSR_OK;
    const bool is_on_host = backing->kind == TSR_BACKING_MIRRORED;
    if (is_on_host == (location == TSR_ON_HOST)) return TSR_OK;
    return tsr_fail(TSR_ERR_ARGUMENT,
                    "the tensor was adopted on the %s, and is lent only there; copy it to an ordinary tensor first",
                    is_on_host ? "host" : "device");
}

static tsr_status check_loan(const tsr_tensor *tensor, tsr_location location, tsr_intent intent,
                             const tsr_block_info *block)
{
    if (!block) return tsr_fail(TSR_ERR_ARGUMENT, "the block is NULL");
    if (block->size < sizeof *block)
        return tsr_fail(TSR_ERR_ARGUMENT, "the block's size member is %zu; set it to sizeof(tsr_block_info)",
                        block->size);
    if ((unsigned)intent > TSR_WRITE) return tsr_fail(TSR_ERR_ARGUMENT, "%d is no tsr_intent", (int)intent);
    TSR_TRY(tsr_tensor_check_blocks(tensor, intent != TSR_READ));
    return check_location(tensor->store, location);
}

static void describe_box(const tsr_tensor *tensor, tsr_location location, const tsr_box *box, tsr_block_info *block)
{
    const tsr_storage stored = tsr_store_storage(tensor->store, location);
    const tsr_storage storage = tsr_storage_through(&stored, &tensor->view);
    const tsr_backing *backing = tsr_tensor_own_layout(tensor) ? tensor->store->backing : NULL;
    block->start = tsr_storage_first(&storage, box);
    block->count = tsr_box_count(box);
    for (int axis = 0; axis < box->ndim; axis++) {
        block->offset[axis] = box->lo[axis];
        block->extent[axis] = box->hi[axis] - box->lo[axis];
        /* A view forgets the stride of an axis of extent 1, which a kernel needs to reach its ghosts. */
        block->strides[axis] = (tsr_tensor_own_layout(tensor) ? stored : storage).stride[axis];
        block->ghosts_before[axis] = backing ? box->lo[axis] - backing->padded.lo[axis] : 0;
        block->ghosts_after[axis] = backing ? backing->padded.hi[axis] - box->hi[axis] : 0;
    }
}

static tsr_status lend(const tsr_tensor *tensor, tsr_location location, tsr_intent intent, tsr_block_info *block)
{
    tsr_context *ctx = tensor->ctx;
    tsr_store *store = tensor->store;
    store->is_observed = true;
    tsr_box box;
    if (!tsr_layout_box_through(store->layout, &tensor->view, ctx->rank, &box)) return TSR_OK;
    const tsr_use use = {location, .reads = intent != TSR_WRITE || !tsr_view_covers(&tensor->view, &store->shape),
                         .writes = intent != TSR_READ};
    TSR_TRY(tsr_store_reach(store, use, &block->data));
    tsr_overlap_list(store);
    describe_box(tensor, location, &box, block);
    const tsr_backend *backend = ctx->device->backend;
    if (location == TSR_ON_HOST || backend->is_host || backend->has_cuda_addresses) {
        block->data = (char *)block->data + block->start * (int64_t)tsr_dtype_size(tensor->dtype);
        block->start = 0;
    }
    if (store->backing) TSR_TRY(tsr_backing_settle(store->backing));
    return location == TSR_ON_DEVICE ? tsr_context_yield_device(ctx) : TSR_OK;
}

tsr_status tsr_tensor_borrow(const tsr_tensor *tensor, tsr_location location, tsr_intent intent, tsr_block_info *block)
{
    if (!tensor) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the tensor is NULL", __func__);
    TSR_TRY(tsr_check_data(tensor->ctx, __func__));
    TSR_TRY(tsr_error_name(check_loan(tensor, location, intent, block), __func__));
    tsr_block_info lent = {.size = block->size, .ndim = tensor->view.shape.ndim};
    TSR_TRY(tsr_error_name(lend(tensor, location, intent, &lent), __func__));
    *block = lent;
    return TSR_OK;
}

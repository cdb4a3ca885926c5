/* The use of backed blocks: reaching them, and keeping a mirror and the caller's array in step. */
#include "dist/runtime/backing.h"

#include "dist/layout/slabs.h"
#include "dist/runtime/overlap.h"
#include "dist/runtime/runtime.h"
#include "src/device/shared.h"

static tsr_device *device_at(const tsr_context *ctx, tsr_location location)
{
    return location == TSR_ON_DEVICE ? ctx->device : tsr_context_host(ctx);
}

static tsr_status prepare_copy(tsr_shared *shared, tsr_device *device, tsr_use use)
{
    const void *data = NULL;
    if (use.reads) return tsr_shared_read(shared, device, &data);
    return use.writes ? tsr_shared_reserve(shared, device) : TSR_OK;
}

static tsr_status reach_copy(tsr_shared *shared, tsr_device *device, tsr_use use, void **data)
{
    if (!use.writes) return use.reads ? tsr_shared_read(shared, device, (const void **)data) : TSR_OK;
    return use.reads ? tsr_shared_read_write(shared, device, data) : tsr_shared_write(shared, device, data);
}

/* Ghosts must survive a write of every owned element. */
static tsr_use keeping_ghosts(const tsr_backing *backing, tsr_use use)
{
    use.reads |= use.writes && !tsr_box_equal(&backing->owned, &backing->padded);
    return use;
}

tsr_box tsr_store_writable_box(const tsr_store *store)
{
    const tsr_backing *backing = store->backing;
    tsr_box box;
    if (!tsr_layout_box(store->layout, store->ctx->rank, &box) || !backing || !backing->writes_ghosts) return box;
    for (int axis = 0; axis < box.ndim; axis++) {
        if (box.lo[axis] == 0) box.lo[axis] -= backing->edge_ghosts[TSR_BEFORE][axis];
        if (box.hi[axis] == store->shape.extent[axis]) box.hi[axis] += backing->edge_ghosts[TSR_AFTER][axis];
    }
    return box;
}

/* Copy one slab, which is an unbroken range of the mirror. Only what operations may write comes back. */
static tsr_status copy_slab(const tsr_backing *backing, void *mirror, tsr_box slab, bool uploads)
{
    tsr_device *device = backing->ctx->device;
    const size_t size = backing->element_bytes;
    const size_t bytes = (size_t)tsr_box_count(&slab) * size;
    const tsr_memory there = {mirror, (size_t)tsr_storage_first(&backing->storage[TSR_ON_DEVICE], &slab) * size};
    const tsr_storage packed = tsr_storage_dense(&slab, backing->order);
    const tsr_storage *array = &backing->storage[TSR_ON_HOST];
    if (uploads) {
        tsr_strided_copy(&slab, backing->order, size, backing->bounce, &packed, backing->array, array);
        return tsr_device_put(device, there, backing->bounce, bytes);
    }
    const tsr_box writable = backing->writes_ghosts ? tsr_store_writable_box(backing->store) : backing->owned;
    if (!tsr_box_intersect(&slab, &writable)) return TSR_OK;
    TSR_TRY(tsr_device_get(device, backing->bounce, there, bytes));
    tsr_strided_copy(&slab, backing->order, size, backing->array, array, backing->bounce, &packed);
    return TSR_OK;
}

static tsr_status copy_mirror(const tsr_backing *backing, bool uploads)
{
    tsr_device *device = backing->ctx->device;
    void *mirror = NULL;
    TSR_TRY(tsr_shared_write(backing->copies, device, &mirror));
    const bool is_dense =
        tsr_storage_same(&backing->storage[TSR_ON_HOST], &backing->storage[TSR_ON_DEVICE], &backing->padded);
    const size_t bytes = (size_t)tsr_box_count(&backing->padded) * backing->element_bytes;
    if (is_dense && uploads) return tsr_device_put(device, (tsr_memory){mirror, 0}, backing->array, bytes);
    if (is_dense && tsr_box_equal(&backing->owned, &backing->padded))
        return tsr_device_get(device, backing->array, (tsr_memory){mirror, 0}, bytes);

    const tsr_box walked = tsr_box_in_order(&backing->padded, backing->order);
    const tsr_slabs slabs = tsr_slabs_cut(&walked, TSR_BOUNCE_BYTES / (int64_t)backing->element_bytes);
    for (int64_t index = 0; index < slabs.count; index++) {
        const tsr_box slab = tsr_slabs_get(&slabs, index);
        TSR_TRY(copy_slab(backing, mirror, tsr_box_in_order(&slab, backing->order), uploads));
    }
    return TSR_OK;
}

tsr_status tsr_backing_prepare(tsr_backing *backing, tsr_use use)
{
    tsr_context *ctx = backing->ctx;
    if (!backing->has_elements) return TSR_OK;
    use = keeping_ghosts(backing, use);
    if (backing->kind == TSR_BACKING_OWNED) return prepare_copy(backing->copies, device_at(ctx, use.location), use);
    if (ctx->device->backend->is_host || use.location == TSR_ON_HOST) return TSR_OK;
    if (!backing->is_in_use) LIST_INSERT_HEAD(&ctx->runtime->backings_in_use, backing, in_use);
    backing->is_in_use = true;
    if (backing->kind == TSR_BACKING_DIRECT) return TSR_OK;
    if (!use.reads || backing->mirror_is_current) return tsr_shared_reserve(backing->copies, ctx->device);
    /* A write through another tensor has changed the ghosts, while only the mirror has the owned elements. */
    if (backing->mirror_is_newer) TSR_TRY(copy_mirror(backing, false));
    TSR_TRY(copy_mirror(backing, true));
    backing->mirror_is_current = true;
    return TSR_OK;
}

tsr_status tsr_backing_reach(tsr_backing *backing, tsr_use use, void **data)
{
    if (!backing->has_elements) return TSR_OK;
    if (backing->kind == TSR_BACKING_OWNED)
        return reach_copy(backing->copies, device_at(backing->ctx, use.location), keeping_ghosts(backing, use), data);
    TSR_TRY(tsr_backing_prepare(backing, use));
    const bool on_mirror = backing->kind == TSR_BACKING_MIRRORED && use.location == TSR_ON_DEVICE;
    if (use.writes) backing->mirror_is_current = backing->mirror_is_newer = on_mirror;
    if (on_mirror) return tsr_shared_write(backing->copies, backing->ctx->device, data);
    *data = backing->array;
    return TSR_OK;
}

tsr_status tsr_store_prepare(tsr_store *store, tsr_use use)
{
    return store->backing ? tsr_backing_prepare(store->backing, use)
                          : prepare_copy(store->local, device_at(store->ctx, use.location), use);
}

tsr_status tsr_store_reach(tsr_store *store, tsr_use use, void **data)
{
    tsr_backing *backing = store->backing;
    TSR_TRY(backing ? tsr_backing_reach(backing, use, data)
                    : reach_copy(store->local, device_at(store->ctx, use.location), use, data));
    if (!use.writes) return TSR_OK;
    /* A write to a mirror reaches the memory of other stores only when it is settled. */
    if (!backing || !backing->mirror_is_newer) tsr_overlap_note_write(store);
    return TSR_OK;
}

tsr_storage tsr_store_storage(const tsr_store *store, tsr_location location)
{
    return store->backing ? store->backing->storage[location] : tsr_layout_storage(store->layout, store->ctx->rank);
}

const tsr_storage *tsr_store_special_storage(const tsr_store *store)
{
    return store && store->backing && !store->backing->is_plain ? &store->backing->storage[TSR_ON_DEVICE] : NULL;
}

void tsr_store_hash_blocks(const tsr_store *store, tsr_hash *key)
{
    if (store->backing && !store->backing->is_plain) tsr_hash_bytes(key, &store->backing->key, sizeof(tsr_hash));
    tsr_hash_word(key, store->layout->hash.low);
    tsr_hash_word(key, store->layout->hash.high + store->layout->order);
}

tsr_status tsr_backing_settle(tsr_backing *backing)
{
    if (!backing->is_in_use) return TSR_OK;
    LIST_REMOVE(backing, in_use);
    backing->is_in_use = false;
    if (backing->kind == TSR_BACKING_DIRECT) return tsr_context_yield_device(backing->ctx);
    const tsr_status status = backing->mirror_is_newer ? copy_mirror(backing, false) : TSR_OK;
    if (backing->mirror_is_newer && backing->store) tsr_overlap_note_write(backing->store);
    backing->mirror_is_newer = false;
    backing->mirror_is_current &= backing->reports_changes && status == TSR_OK;
    return status;
}

void tsr_backings_hold(tsr_context *ctx)
{
    ctx->runtime->backing_holds++;
}

tsr_status tsr_backings_settle(tsr_context *ctx, tsr_status status)
{
    tsr_runtime *runtime = ctx->runtime;
    if (--runtime->backing_holds > 0 || LIST_EMPTY(&runtime->backings_in_use)) return status;
    while (!LIST_EMPTY(&runtime->backings_in_use))
        tsr_defer(ctx, tsr_backing_settle(LIST_FIRST(&runtime->backings_in_use)));
    return status == TSR_OK && !tsr_context_has_peers(ctx) ? tsr_agree_in(ctx, TSR_OK, "the end of a call") : status;
}

tsr_status tsr_store_check_view(const tsr_store *store, const tsr_view *view, bool writes)
{
    for (int j = 0; j < view->stored_ndim && tsr_shape_count(&view->shape) > 0; j++) {
        int64_t lo = 0, hi = 0;
        tsr_view_stored_range(view, j, &lo, &hi);
        const int64_t beyond[] = {-lo, hi - store->shape.extent[j]};
        for (int side = TSR_BEFORE; side <= TSR_AFTER; side++) {
            if (beyond[side] <= 0) continue;
            if (writes && !(store->backing && store->backing->writes_ghosts))
                return tsr_fail(TSR_ERR_ARGUMENT,
                                "the destination includes ghosts beyond the edge of axis %d, which are read-only; "
                                "slice them off, or call tsr_tensor_allow_ghost_writes()",
                                j);
            if (!store->backing || beyond[side] > store->backing->edge_ghosts[side][j])
                return tsr_fail(TSR_ERR_ARGUMENT,
                                "the plan uses ghosts beyond the edge of axis %d, but the tensor that is bound now "
                                "lacks them",
                                j);
            if (store->backing->periodic_fills[j] > 0)
                return tsr_fail(TSR_ERR_STATE,
                                "the ghosts beyond the edge of axis %d are read while a halo fills them; call "
                                "tsr_halo_end() first",
                                j);
        }
    }
    return TSR_OK;
}

static tsr_status check_ref(const tsr_graph *graph, const tsr_ref *ref, bool writes)
{
    const tsr_store *store = ref->value >= 0 ? graph->values.at[ref->value].store : NULL;
    return store ? tsr_store_check_view(store, &ref->view, writes) : TSR_OK;
}

tsr_status tsr_graph_check_ghosts(const tsr_graph *graph)
{
    for (int i = 0; i < graph->nodes.count; i++) {
        const tsr_node *node = &graph->nodes.at[i];
        for (int j = 0; j < node->result_count; j++) TSR_TRY(check_ref(graph, &node->results[j], true));
        for (int j = 0; j < node->operand_count; j++) TSR_TRY(check_ref(graph, node->operands[j], false));
    }
    return TSR_OK;
}

bool tsr_graph_views_may_move(const tsr_graph *graph, int input)
{
    const tsr_store *store = graph->values.at[input].store;
    if (!store->backing) return true;
    for (const tsr_node *node = graph->nodes.at; node < graph->nodes.at + graph->nodes.count; node++)
        for (int i = 0; i < tsr_node_ref_count(node); i++) {
            const tsr_ref *ref = tsr_node_ref(node, i);
            if (ref->value != input || tsr_shape_count(&ref->view.shape) == 0) continue;
            for (int j = 0; j < ref->view.stored_ndim; j++) {
                int64_t lo = 0, hi = 0;
                tsr_view_stored_range(&ref->view, j, &lo, &hi);
                if (lo < 0 || hi > store->shape.extent[j]) return false;
            }
        }
    return !store->backing->descends;
}

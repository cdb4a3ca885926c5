/* Released stores wait in a list, so that a warm run makes its results without malloc. */
#include "dist/runtime/store.h"

#include "dist/runtime/backing.h"
#include "dist/runtime/model.h"
#include "dist/runtime/runtime.h"
#include "src/device/shared.h"

static void add_spare(tsr_runtime *runtime, tsr_store *store)
{
    LIST_INSERT_HEAD(&runtime->spare_stores, store, spare);
    runtime->spare_count++;
}

static tsr_store *take_spare(tsr_runtime *runtime)
{
    tsr_store *store = LIST_FIRST(&runtime->spare_stores);
    LIST_REMOVE(store, spare);
    runtime->spare_count--;
    return store;
}

tsr_status tsr_store_reserve(tsr_context *ctx, int count)
{
    while (ctx->runtime->spare_count < count) {
        tsr_store *store = calloc(1, sizeof *store);
        if (!store || tsr_shared_create(TSR_BOOL, 0, NULL, &store->local) != TSR_OK) {
            free(store);
            return tsr_fail(TSR_ERR_MEMORY, "out of memory for the record of a tensor");
        }
        add_spare(ctx->runtime, store);
    }
    return TSR_OK;
}

void tsr_store_free_spares(tsr_context *ctx)
{
    while (ctx->runtime->spare_count > 0) {
        tsr_store *store = take_spare(ctx->runtime);
        tsr_shared_release(store->local);
        free(store);
    }
}

static tsr_store *start_store(tsr_context *ctx, tsr_dtype dtype, const tsr_shape *shape)
{
    tsr_store *store = take_spare(ctx->runtime);
    *store = (tsr_store){.references = 1, .ctx = ctx, .dtype = dtype, .shape = *shape, .local = store->local};
    return store;
}

tsr_status tsr_store_create(tsr_context *ctx, tsr_dtype dtype, const tsr_shape *shape, tsr_store **out)
{
    TSR_TRY(tsr_store_reserve(ctx, ctx->runtime->sure_spares + 1));
    *out = start_store(ctx, dtype, shape);
    return TSR_OK;
}

tsr_store *tsr_store_create_result(tsr_context *ctx, tsr_dtype dtype, const tsr_shape *shape)
{
    tsr_store *store = start_store(ctx, dtype, shape);
    store->is_result = true;
    ctx->runtime->sure_spares--;
    return store;
}

tsr_status tsr_store_expose(tsr_store *store)
{
    store->ctx->runtime->sure_spares += store->is_result;
    store->is_result = false;
    store->exposed = true;
    return tsr_store_reserve(store->ctx, store->ctx->runtime->sure_spares);
}

static tsr_shape block_shape(const tsr_store *store)
{
    /* With no layout, a single element stays one, so that its small copy on the host is there for the next use. */
    if (!store->layout) return (tsr_shape){.ndim = store->shape.ndim > 0};
    tsr_box box;
    const bool has_elements = tsr_layout_box(store->layout, store->ctx->rank, &box);
    return has_elements || box.ndim > 0 ? tsr_box_shape(&box) : (tsr_shape){.ndim = 1};
}

void tsr_store_lay_out(tsr_store *store, const tsr_layout *layout)
{
    tsr_model *model = store->ctx->runtime->model;
    if (model && store->layout) tsr_model_hold(model, store->layout, store->dtype, -1);
    if (model && layout) tsr_model_hold(model, layout, store->dtype, 1);
    tsr_layout_release(store->layout);
    store->layout = layout ? tsr_layout_retain(layout) : NULL;

    const tsr_shape block = block_shape(store);
    tsr_shared_recycle(store->local, store->dtype, block.ndim, block.extent);
}

void tsr_store_retain(tsr_store *store)
{
    store->references++;
}

void tsr_store_release(tsr_store *store)
{
    if (!store || --store->references > 0) return;
    tsr_backing_release(store->backing);
    if (store->is_listed) LIST_REMOVE(store, listed);
    tsr_store_lay_out(store, NULL);
    tsr_layout_release(store->loaded_in);
    store->ctx->runtime->sure_spares += store->is_result;
    add_spare(store->ctx->runtime, store);
}

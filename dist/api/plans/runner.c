#include "dist/api/plans/runner.h"

#include "dist/api/transfer.h"
#include "dist/planner/planner.h"
#include "dist/runtime/backing.h"
#include "dist/runtime/runtime.h"

void tsr_tracing_begin(tsr_front_end *front_end)
{
    front_end->tracing_since = tsr_observer_now(front_end->ctx->device->observer);
}

bool tsr_tracing_end(tsr_front_end *front_end)
{
    const double start = front_end->tracing_since;
    if (start == 0) return false;
    tsr_observe(front_end->ctx->device->observer, TSR_ACTIVITY_TRACING, "recording operations", 0, start);
    front_end->tracing_since = 0;
    return true;
}

static tsr_status run_graph(void *self, tsr_graph *graph, bool agrees)
{
    tsr_front_end *caller = self;
    const bool was_tracing = tsr_tracing_end(caller);
    const tsr_task task = {caller->work, graph, .level = caller->level, .agrees = agrees};
    const tsr_status status = tsr_runtime_run(caller->ctx, &task);
    if (was_tracing) tsr_tracing_begin(caller);
    return status;
}

static tsr_status read_view(const tsr_front_end *caller, tsr_store *store, const tsr_view *view, void *elements)
{
    const tsr_tensor tensor = {.ctx = caller->ctx, .store = store, .dtype = store->dtype, .view = *view};
    /* The layout and the view decide which messages follow. */
    tsr_claim claim = {caller->call, 0, tsr_describe_tensor, .subject = &tensor};
    const bool compares = caller->may_differ && !caller->ctx->trusts_ranks;
    if (compares) claim.hash = tsr_tensor_key(&tensor).low;
    if (compares || caller->ctx->owes_agreement) TSR_TRY(tsr_agree(caller->ctx, TSR_OK, &claim));
    return tsr_transfer_out(caller->call, &tensor, elements);
}

static tsr_status read_store(void *self, tsr_store *store, const tsr_view *view, void *elements)
{
    const bool was_tracing = tsr_tracing_end(self);
    const tsr_status status = read_view(self, store, view, elements);
    if (was_tracing) tsr_tracing_begin(self);
    return status;
}

static tsr_status agree(void *self, tsr_status status)
{
    tsr_front_end *caller = self;
    const bool was_tracing = tsr_tracing_end(caller);
    status = tsr_agree_in(caller->ctx, status, caller->work);
    if (was_tracing) tsr_tracing_begin(caller);
    return status;
}

static tsr_status is_reachable(void *self, const tsr_store *store, bool *out)
{
    const tsr_front_end *caller = self;
    const bool still_owes = caller->may_differ && caller->ctx->owes_agreement;
    const bool is_reachable_here = store->references > 1 || tsr_store_is_adopted(store) || store->may_overlap_here;
    tsr_claim claim = {TSR_WITHOUT_GRAPH, .flags = is_reachable_here ? TSR_FLAG_REACHABLE : 0};
    const tsr_status status = tsr_agree(caller->ctx, TSR_OK, &claim);
    *out = claim.flags & TSR_FLAG_REACHABLE;
    caller->ctx->owes_agreement = still_owes;
    return status;
}

static int64_t least_tiled(void *self)
{
    const tsr_front_end *caller = self;
    return tsr_least_tiled_bytes(&caller->ctx->machine, caller->level);
}

tsr_runner tsr_runner_of(tsr_front_end *front_end)
{
    const tsr_context *ctx = front_end->ctx;
    return (tsr_runner){
        .self = front_end,
        .run = run_graph,
        .read = read_store,
        .agree = agree,
        .is_reachable = is_reachable,
        .least_tiled = least_tiled,
        .retain = tsr_store_retain,
        .release = tsr_store_release,
        .output = ctx->rank == 0 ? stdout : NULL,
        .ranks = ctx->machine.ranks,
        .has_data = !ctx->is_model,
        .sums_exactly = ctx->machine.reproducible,
        .is_on_host = ctx->machine.all_host,
        .has_host_maths = ctx->is_model || (ctx->machine.all_host && ctx->machine.like_devices),
    };
}

tsr_stored tsr_tensor_stored(const tsr_tensor *tensor)
{
    tsr_store *store = tensor->store;
    const tsr_backing *backing = store->backing;
    tsr_stored stored = {store, tensor->dtype, store->shape, tensor->view,
                         .overlaps = store->overlap != TSR_OVERLAP_NONE};
    if (backing)
        memcpy(stored.stride, backing->global_strides, sizeof stored.stride);
    else
        tsr_shape_strides(&store->shape, store->layout->order, stored.stride);
    return stored;
}

tsr_status tsr_tensor_of_stored(const tsr_stored *stored, tsr_tensor **out)
{
    TSR_TRY(tsr_store_expose(stored->store));
    return tsr_tensor_of_store(stored->store, &stored->view, out);
}

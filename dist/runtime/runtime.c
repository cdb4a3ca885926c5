/* Making and releasing a context's runtime, and reading its counters. */
#include "dist/runtime/runtime.h"

#include "dist/runtime/model.h"
#include "src/array/handles.h"

tsr_status tsr_runtime_create(tsr_context *ctx)
{
    ctx->runtime = calloc(1, sizeof *ctx->runtime);
    if (ctx->runtime && ctx->is_model) ctx->runtime->model = tsr_model_create(&ctx->machine);
    if (ctx->runtime) ctx->runtime->arrays = calloc(1, sizeof(tsr_handles));
    if (!ctx->runtime || !ctx->runtime->arrays || (ctx->is_model && !ctx->runtime->model))
        return tsr_fail(TSR_ERR_MEMORY, "out of memory for a context");
    return TSR_OK;
}

void tsr_runtime_release(tsr_context *ctx)
{
    tsr_runtime *runtime = ctx->runtime;
    if (!runtime) return;
    tsr_handles_release(runtime->arrays);
    tsr_schedules_clear(&runtime->cache);
    tsr_workspace_free(&runtime->workspace, ctx->device);
    tsr_store_free_spares(ctx);
    tsr_arena_free(&runtime->scratch);
    tsr_graph_free(&runtime->direct);
    free(runtime->short_path_memory);
    free(runtime->model);
    free(runtime);
    ctx->runtime = NULL;
}

void tsr_runtime_trim(tsr_context *ctx)
{
    if (ctx->is_model) tsr_model_drop_work(ctx->runtime->model);
    tsr_workspace_drop_work(&ctx->runtime->workspace, ctx->device);
    ctx->runtime->workspace.epoch++;
}

tsr_status tsr_check_not_recording(const tsr_context *ctx, const char *what)
{
    if (ctx->runtime->batch_is_open)
        return tsr_fail(TSR_ERR_STATE,
                        "%s would overtake a batch of calls on arrays; end that with tsr_array_evaluate()", what);
    if (!ctx->runtime->recording) return TSR_OK;
    return tsr_fail(TSR_ERR_STATE,
                    "%s cannot be recorded in a plan; do it before tsr_plan_begin() or after tsr_plan_end()", what);
}

tsr_status tsr_refuse_recording(tsr_context *ctx, const char *call)
{
    const tsr_status status = tsr_check_not_recording(ctx, call);
    return status == TSR_OK ? TSR_OK : tsr_agree_in(ctx, status, call);
}

uint64_t tsr_runtime_counter(const tsr_context *ctx, tsr_counter counter)
{
    const bool is_modelled = ctx->is_model && counter != TSR_COUNTER_PLANS;
    return is_modelled ? tsr_model_counter(ctx->runtime->model, counter) : tsr_device_counter(ctx->device, counter);
}

/* Reading a counter leaves them all as they were. */
static tsr_status agree_on_counter(tsr_context *ctx, tsr_counter counter)
{
    const uint64_t before = ctx->device->counters[TSR_COUNTER_COLLECTIVES];
    const tsr_status status =
        tsr_agree_in(ctx, TSR_OK, tsr_label_of("tsr_context_counter of counter %d", (int)counter).text);
    ctx->device->counters[TSR_COUNTER_COLLECTIVES] = before;
    return status;
}

static tsr_status count_busiest_node(const tsr_context *ctx, uint64_t *largest)
{
    tsr_nodes *nodes = ctx->machine.nodes;
    memset(nodes->totals, 0, (size_t)nodes->count * sizeof *nodes->totals);
    nodes->totals[nodes->node_of[ctx->rank]] = (int64_t)ctx->device->counters[TSR_COUNTER_BYTES_BETWEEN_NODES];
    TSR_TRY(tsr_comm_sum(ctx, nodes->totals, nodes->count));
    for (int node = 0; node < nodes->count; node++)
        *largest = (uint64_t)tsr_max64((int64_t)*largest, nodes->totals[node]);
    return TSR_OK;
}

tsr_status tsr_context_counter(tsr_context *ctx, tsr_counter counter, uint64_t *largest)
{
    if (!ctx) return tsr_fail(TSR_ERR_ARGUMENT, "%s: ctx is NULL", __func__);
    if (!ctx->trusts_ranks) TSR_TRY(agree_on_counter(ctx, counter));
    const bool is_valid = largest && (unsigned)counter < TSR_COUNTER_COUNT;
    enum { VALUE, INVALID, COUNT };
    int64_t maxima[COUNT] = {is_valid ? (int64_t)tsr_runtime_counter(ctx, counter) : 0, !is_valid};
    TSR_TRY(tsr_comm_max(ctx, maxima, COUNT));
    if (maxima[INVALID] || !largest)
        return tsr_fail(TSR_ERR_ARGUMENT, "%s: largest is NULL, or the counter is no tsr_counter", __func__);
    *largest = (uint64_t)maxima[VALUE];
    const bool is_by_node = counter == TSR_COUNTER_BYTES_BETWEEN_NODES && ctx->machine.nodes && !ctx->is_model;
    return is_by_node ? count_busiest_node(ctx, largest) : TSR_OK;
}

void tsr_context_reset_counters(tsr_context *ctx)
{
    if (!ctx) return;
    tsr_device_reset_counters(ctx->device);
    if (ctx->is_model) tsr_model_reset_counters(ctx->runtime->model);
}

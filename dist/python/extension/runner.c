#include "dist/python/extension/runner.h"

enum { VALUES_AT_A_TIME = 256 };

static py_context *context_of(void *front_end)
{
    return (py_context *)((char *)front_end - offsetof(py_context, front_end));
}

/* Have every rank keep the values that any rank keeps. Collective. */
static tsr_status unite_kept(tsr_context *ctx, tsr_graph *graph)
{
    int64_t counts[] = {graph->values.count, -graph->values.count};
    TSR_TRY(tsr_comm_max(ctx, counts, 2));
    for (int first = 0; counts[0] == -counts[1] && first < graph->values.count; first += VALUES_AT_A_TIME) {
        tsr_value *values = &graph->values.at[first];
        const int count = (int)tsr_min64(VALUES_AT_A_TIME, graph->values.count - first);
        int64_t kept[VALUES_AT_A_TIME];
        for (int i = 0; i < count; i++) kept[i] = values[i].kept;
        TSR_TRY(tsr_comm_max(ctx, kept, count));
        for (int i = 0; i < count; i++) values[i].kept = kept[i];
    }
    return TSR_OK;
}

/* A run that is refused has changed nothing. If the graphs differed only in what is alive, the second one passes. */
static tsr_status run_together(py_context *context, tsr_graph *graph)
{
    tsr_context *ctx = context->ctx;
    const uint64_t trusted = ctx->trusted;
    const tsr_status status = context->library.run(&context->front_end, graph, true);
    if (status != TSR_ERR_MISMATCH || !ctx->graphs_differed) return status;
    TSR_TRY(unite_kept(ctx, graph));
    ctx->trusted = trusted;
    return context->library.run(&context->front_end, graph, true);
}

bool py_runner_watch(py_context *context, tsr_array_buffer *copy)
{
    if (!tsr_context_has_peers(context->ctx)) return true;
    for (tsr_array_buffer *buffer = copy; buffer;
         buffer = buffer->sharing.alias ? buffer->sharing.alias->source : NULL) {
        if (buffer->is_watched) continue;
        if (context->watched.count == context->watched.capacity) {
            const int capacity = 2 * context->watched.capacity + 1;
            tsr_array_buffer **moved = reallocarray(context->watched.at, (size_t)capacity, sizeof(tsr_array_buffer *));
            if (!moved) return false;
            context->watched.at = moved;
            context->watched.capacity = capacity;
        }
        context->watched.at[context->watched.count++] = buffer;
        buffer->is_watched = true;
        buffer->holders++;
    }
    return true;
}

static void let_go(py_context *context, tsr_array_buffer *buffer)
{
    buffer->is_watched = false;
    tsr_trace_hold(&context->tracer, &(tsr_object){.kind = TSR_OBJECT_TENSOR, .buffer = buffer}, -1);
}

void py_runner_release(py_context *context)
{
    for (int i = 0; i < context->watched.count; i++) let_go(context, context->watched.at[i]);
    free(context->watched.at);
}

/* One that the collector found counts as alive for as long as that could change a plan. */
static bool is_alive(const tsr_array_buffer *buffer)
{
    return buffer->holders > 1 || (buffer->is_pinned && (buffer->value >= 0 || !LIST_EMPTY(&buffer->sharing.copies)));
}

static tsr_status let_go_together(py_context *context)
{
    tsr_context *ctx = context->ctx;
    const int all = context->watched.count;
    TSR_TRY(tsr_agree(ctx, TSR_OK, &(tsr_claim){"array operations", .hash = (uint64_t)all}));
    context->watched.count = 0;
    for (int first = 0; first < all; first += VALUES_AT_A_TIME) {
        tsr_array_buffer **buffers = &context->watched.at[first];
        const int count = (int)tsr_min64(VALUES_AT_A_TIME, all - first);
        int64_t lives[VALUES_AT_A_TIME];
        for (int i = 0; i < count; i++) lives[i] = is_alive(buffers[i]);
        tsr_defer(ctx, tsr_comm_max(ctx, lives, count));
        for (int i = 0; i < count; i++) {
            const bool shares = buffers[i]->sharing.alias || !LIST_EMPTY(&buffers[i]->sharing.copies);
            buffers[i]->is_pinned &= lives[i] != 0;
            if (lives[i] && shares)
                context->watched.at[context->watched.count++] = buffers[i];
            else
                let_go(context, buffers[i]);
        }
    }
    return TSR_OK;
}

static tsr_status before_run(void *front_end)
{
    py_context *context = context_of(front_end);
    if (context->watched.count == 0) return TSR_OK;
    PyThreadState *state = PyEval_SaveThread();
    const tsr_status status = let_go_together(context);
    PyEval_RestoreThread(state);
    return status;
}

/* The calls that wrote to these arrays have returned, so the old elements must not pass for the new. */
static void mark_stale(const tsr_tracer *tracer)
{
    for (tsr_array_buffer *buffer = tracer->changed; buffer; buffer = buffer->next)
        buffer->is_stale |= buffer->is_written && tsr_graph_writes(&tracer->graph, buffer->value);
}

static tsr_status run(void *front_end, tsr_graph *graph, bool agrees)
{
    py_context *context = context_of(front_end);
    const bool has_earlier_calls = context->batch.calls > 0;
    py_batch_describe(&context->batch, graph);
    PyThreadState *state = PyEval_SaveThread();
    const tsr_status status = tsr_context_has_peers(context->ctx) ? run_together(context, graph)
                                                                  : context->library.run(front_end, graph, agrees);
    if (status == TSR_OK && context->await_device) tsr_defer(context->ctx, tsr_context_yield_device(context->ctx));
    PyEval_RestoreThread(state);
    if (status != TSR_OK && has_earlier_calls) mark_stale(&context->tracer);
    return status;
}

static tsr_status read_view(void *front_end, tsr_store *store, const tsr_view *view, void *elements)
{
    PyThreadState *state = PyEval_SaveThread();
    const tsr_status status = context_of(front_end)->library.read(front_end, store, view, elements);
    PyEval_RestoreThread(state);
    return status;
}

static tsr_status go_on_alone(void *front_end, tsr_status status)
{
    (void)front_end;
    return status;
}

void py_runner_install(py_context *context)
{
    context->front_end = (tsr_front_end){context->ctx, "a read", "array operations", .may_differ = true};
    context->library = context->tracer.runner = tsr_runner_of(&context->front_end);
    context->tracer.runner.run = run;
    context->tracer.runner.before_run = before_run;
    context->tracer.runner.read = read_view;
    context->tracer.runner.agree = go_on_alone;
}

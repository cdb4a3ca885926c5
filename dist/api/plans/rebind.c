/* Running a recording: its operations are put into a graph of the tensors that are bound now, which may be views, and
 * may share stores in other ways than the recorded ones did. */
#include "dist/api/plans/recorded.h"
#include "dist/runtime/runtime.h"

typedef struct rebinding {
    tsr_recording *recording;
    int first_node, end_node;
    const tsr_view **views; /* one a recorded value: that of the tensor in its place, or NULL */
} rebinding;

static void bind_values(rebinding *job)
{
    tsr_recording *recording = job->recording;
    tsr_graph *bound = &recording->bound;
    job->views = TSR_NEW(&bound->arena, const tsr_view *, recording->graph.values.count);
    for (int i = 0; i < recording->slots.count; i++) {
        const tsr_slot *slot = &recording->slots.at[i];
        if (slot->value < 0 || !slot->bound.store->layout) continue;
        recording->bound_values[slot->value] = tsr_tensor_ref(&slot->bound, bound)->value;
        job->views[slot->value] = &slot->bound.view;
    }
    for (int value = 0; value < recording->graph.values.count; value++) {
        const tsr_value *recorded = &recording->graph.values.at[value];
        if (!job->views[value])
            recording->bound_values[value] = tsr_graph_value(bound, recorded->dtype, &recorded->shape)->value;
    }
}

static const tsr_ref *bind_ref(const rebinding *job, const tsr_ref *recorded)
{
    if (recorded->value < 0) return recorded;
    tsr_ref *ref = tsr_graph_ref(&job->recording->bound, recorded);
    ref->value = job->recording->bound_values[recorded->value];
    if (job->views[recorded->value]) ref->view = tsr_view_compose(&recorded->view, job->views[recorded->value]);
    return ref;
}

static void bind_graph(void *argument)
{
    rebinding *job = argument;
    tsr_graph *bound = &job->recording->bound;
    bind_values(job);
    bound->scalars = job->recording->graph.scalars;
    for (int i = job->first_node; i < job->end_node; i++) {
        tsr_node node = job->recording->graph.nodes.at[i];
        const tsr_ref **operands = TSR_NEW(&bound->arena, const tsr_ref *, node.operand_count);
        for (int j = 0; j < node.operand_count; j++) operands[j] = bind_ref(job, node.operands[j]);
        node.operands = operands;
        tsr_ref *results = TSR_NEW(&bound->arena, tsr_ref, node.result_count);
        for (int j = 0; j < node.result_count; j++) results[j] = *bind_ref(job, &node.results[j]);
        node.results = results;
        (void)TSR_PUSH(&bound->arena, bound->nodes, node);
    }
}

static tsr_status bind_nodes(tsr_recording *recording, int first_node, int end_node)
{
    tsr_graph_clear(&recording->bound);
    return tsr_arena_try(&recording->bound.arena, bind_graph, &(rebinding){recording, first_node, end_node, NULL});
}

static tsr_status check_runnable(const tsr_recording *recording)
{
    if (recording->refusal == TSR_OK) return TSR_OK;
    return tsr_fail(TSR_ERR_STATE, "the plan cannot run, since its recording failed: %s", recording->refusal_message);
}

static tsr_store *temporary_of(const tsr_slot *slot)
{
    return slot->original && slot->original->temporary ? slot->original : NULL;
}

static void empty_temporaries(tsr_recording *recording)
{
    for (int i = 0; i < recording->slots.count; i++) {
        tsr_store *store = temporary_of(&recording->slots.at[i]);
        if (store && store->layout) tsr_store_lay_out(store, NULL);
    }
}

/* All ranks bind alike, so if one may have run out of memory, all needed some, and agree. A failure leaves them with
 * different amounts, so they start again with none. */
static tsr_status run_bound(tsr_recording *recording, tsr_task *task)
{
    task->agrees |= recording->bound.arena.grew;
    recording->bound.arena.grew = false;
    const tsr_status status = tsr_runtime_run(recording->ctx, task);
    if (status == TSR_OK) return status;
    tsr_graph_free(&recording->bound);
    recording->is_bound = false;
    return status;
}

tsr_status tsr_recording_run(tsr_recording *recording, tsr_optimization level, bool agrees)
{
    TSR_TRY(check_runnable(recording));
    tsr_status status = TSR_OK;
    recording->next_operation = 0;
    if (!recording->is_bound) {
        empty_temporaries(recording);
        status = bind_nodes(recording, 0, recording->graph.nodes.count);
        recording->is_bound = status == TSR_OK;
    }
    return run_bound(recording, &(tsr_task){"a recorded plan", &recording->bound, level, agrees, status,
                                            .addresses = recording->addresses});
}

/* While a plan is stepped, its temporaries are tensors like any other, and start as zeros. */
static tsr_status store_temporaries(tsr_recording *recording)
{
    tsr_context *ctx = recording->ctx;
    for (int i = 0; i < recording->slots.count; i++) {
        tsr_store *store = temporary_of(&recording->slots.at[i]);
        if (!store || store->layout) continue;
        tsr_layout *layout = tsr_layout_grid(ctx->machine.ranks, &store->shape, NULL, TSR_ROW_MAJOR);
        tsr_store_lay_out(store, layout);
        const tsr_status status =
            tsr_store_fill(ctx, "tsr_plan_temporary", layout ? TSR_OK : TSR_ERR_MEMORY, store, (tsr_element){0});
        tsr_layout_release(layout);
        if (status == TSR_OK) continue;
        tsr_store_lay_out(store, NULL);
        return status;
    }
    return TSR_OK;
}

tsr_status tsr_recording_step(tsr_recording *recording, tsr_status status, bool *more)
{
    if (recording->refusal != TSR_OK) return tsr_agree_in(recording->ctx, check_runnable(recording), "tsr_plan_step");
    recording->is_bound = false;
    TSR_TRY(store_temporaries(recording));
    const int *ends = recording->operation_ends.at;
    const int count = recording->operation_ends.count;
    const int next = recording->next_operation;
    if (status == TSR_OK) status = bind_nodes(recording, next ? ends[next - 1] : 0, count ? ends[next] : 0);
    TSR_TRY(run_bound(recording, &(tsr_task){"a step of a recorded plan", &recording->bound, .agrees = true,
                                             .status = status, .addresses = recording->addresses}));
    *more = next + 1 < count;
    recording->next_operation = *more ? next + 1 : 0;
    return TSR_OK;
}

tsr_status tsr_recording_address(const tsr_recording *recording, const tsr_tensor *tensor, tsr_memory *out)
{
    if (recording->bound.values.count == 0) return tsr_fail(TSR_ERR_STATE, "the plan has not run yet");
    for (int i = 0; i < recording->slots.count; i++) {
        const tsr_slot *slot = &recording->slots.at[i];
        if (slot->value < 0 || slot->bound.store != tensor->store) continue;
        *out = recording->addresses[recording->bound_values[slot->value]];
        return TSR_OK;
    }
    return tsr_fail(TSR_ERR_ARGUMENT, "the plan does not use this tensor");
}

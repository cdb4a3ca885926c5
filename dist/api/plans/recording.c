#include "dist/api/plans/recording.h"

#include "dist/planner/planner.h"
#include "dist/runtime/describe.h"
#include "src/graph/steps.h"

/* A tensor or a constant that the recorded operations use. */
typedef struct tsr_slot {
    tsr_store *original; /* It holds a reference, and is NULL for a constant. */
    uint64_t constant_id;
    tsr_tensor bound; /* This stands in its place now, and holds a reference to its store. */
    int number;       /* It is the graph's value or scalar, or -1 until an operation uses the slot. */
} tsr_slot;

struct tsr_slot_name {
    const char *text;
    int slot;
};

static bool is_open(const tsr_recording *recording)
{
    return recording->ctx->runtime->recording == recording;
}

void tsr_recording_free(tsr_recording *recording)
{
    if (is_open(recording)) recording->ctx->runtime->recording = NULL;
    for (int i = 0; i < recording->slots.count; i++) {
        tsr_store_release(recording->slots.at[i].original);
        tsr_store_release(recording->slots.at[i].bound.store);
    }
    tsr_graph_free(&recording->graph);
    tsr_graph_free(&recording->bound);
}

/* The slot of a tensor's store or of a constant, which is added if there is none. */
static int slot_of(tsr_recording *recording, const tsr_tensor *tensor)
{
    tsr_store *store = tensor->store;
    for (int i = recording->slots.count - 1; i >= 0; i--)
        if (recording->slots.at[i].original == store && recording->slots.at[i].constant_id == tensor->constant_id)
            return i;
    tsr_slot slot = {store, tensor->constant_id, *tensor, .number = -1};
    if (store) slot.bound.view = tsr_view_whole(&store->shape);
    const int index = TSR_PUSH(&recording->graph.arena, recording->slots, slot);
    if (store) store->references += 2;
    return index;
}

tsr_ref *tsr_recording_ref(tsr_recording *recording, const tsr_tensor *tensor)
{
    const int index = slot_of(recording, tensor);
    tsr_slot *slot = &recording->slots.at[index];
    tsr_ref *ref = tsr_tensor_ref(tensor, &recording->graph);
    if (slot->number < 0) slot->number = tensor->store ? ref->value : ref->scalar;
    if (!tensor->store) ref->scalar = slot->number; /* All uses of a constant read one scalar. */
    return ref;
}

void tsr_recording_end_operation(tsr_recording *recording)
{
    (void)TSR_PUSH(&recording->graph.arena, recording->operation_ends, recording->graph.nodes.count);
}

tsr_status tsr_recording_fail(tsr_recording *recording, tsr_status status)
{
    if (status == TSR_OK || recording->refusal != TSR_OK) return status;
    recording->refusal = status;
    snprintf(recording->refusal_message, sizeof recording->refusal_message, "%s", tsr_error_message());
    return status;
}

tsr_status tsr_recording_end(tsr_recording *recording)
{
    recording->ctx->runtime->recording = NULL;
    tsr_status status =
        recording->refusal == TSR_OK ? TSR_OK : tsr_fail(recording->refusal, "%s", recording->refusal_message);
    tsr_hash hash = {0};
    tsr_graph_hash(&recording->graph, &hash);
    const tsr_task whole = {.name = "tsr_plan_end", .graph = &recording->graph};
    tsr_claim claim = tsr_task_claim(&whole, hash);
    status = tsr_agree(recording->ctx, status, &claim);
    recording->refusal = TSR_OK;
    return tsr_recording_fail(recording, status);
}

static tsr_status find_slot(const tsr_recording *recording, const char *name, tsr_slot **slot)
{
    for (int i = recording->names.count - 1; i >= 0; i--) {
        *slot = &recording->slots.at[recording->names.at[i].slot];
        if (strcmp(recording->names.at[i].text, name) == 0) return TSR_OK;
    }
    return tsr_fail(TSR_ERR_NAME, "the plan has no name '%.100s'; give it with tsr_plan_bind() while recording", name);
}

typedef struct naming {
    tsr_recording *recording;
    const char *name;
    const tsr_tensor *tensor;
} naming;

static void give_name(void *argument)
{
    const naming *job = argument;
    tsr_arena *arena = &job->recording->graph.arena;
    if (job->tensor->store && !tsr_tensor_own_layout(job->tensor))
        tsr_raise(arena, TSR_ERR_ARGUMENT,
                  "'%.100s' would name a view or a temporary; name a whole tensor or a constant", job->name);
    const struct tsr_slot_name named = {tsr_arena_copy(arena, job->name, strlen(job->name) + 1),
                                        slot_of(job->recording, job->tensor)};
    (void)TSR_PUSH(arena, job->recording->names, named);
}

static void set_constant(tsr_recording *recording, tsr_slot *slot, tsr_element element)
{
    slot->bound.constant = element;
    if (slot->number >= 0) recording->graph.scalars.at[slot->number] = element;
}

static tsr_status check_replacement(const tsr_recording *recording, const tsr_slot *slot, const char *name,
                                    const tsr_tensor *tensor)
{
    const tsr_tensor *bound = &slot->bound;
    if (!tsr_shape_equal(&tensor->view.shape, &bound->view.shape))
        return tsr_fail(TSR_ERR_SHAPE, "shape mismatch: '%.100s' was recorded with shape %s, but the tensor has %s",
                        name, tsr_shape_text(&bound->view.shape).text, tsr_shape_text(&tensor->view.shape).text);
    if (tensor->dtype != bound->dtype)
        return tsr_fail(TSR_ERR_DTYPE, "'%.100s' was recorded as %s, but the tensor is %s", name,
                        tsr_dtype_name(bound->dtype), tsr_dtype_name(tensor->dtype));
    if (!tensor->store != !bound->store)
        return tsr_fail(TSR_ERR_ARGUMENT, "'%.100s' was recorded as a %s; bind another one", name,
                        bound->store ? "stored tensor" : "constant");
    if (tensor->store && tsr_view_repeats(&tensor->view) && tsr_graph_writes(&recording->graph, slot->number))
        return tsr_fail(TSR_ERR_ARGUMENT, "the plan writes to '%.100s', but a broadcast is read-only", name);
    return TSR_OK;
}

/* Put a checked tensor in a slot, with a reference that the caller has taken. */
static void replace(tsr_recording *recording, tsr_slot *slot, const tsr_tensor *tensor)
{
    if (!tensor->store) {
        set_constant(recording, slot, tensor->constant);
        return;
    }
    slot->bound = *tensor;
    /* The recorded tensor is not needed again, and may be large. */
    tsr_store_release(slot->original);
    slot->original = NULL;
    recording->is_bound = false;
}

tsr_status tsr_recording_bind(tsr_recording *recording, const char *name, const tsr_tensor *tensor)
{
    if (is_open(recording))
        return tsr_recording_fail(
            recording, tsr_arena_try(&recording->graph.arena, give_name, &(naming){recording, name, tensor}));
    tsr_slot *slot = NULL;
    TSR_TRY(find_slot(recording, name, &slot));
    TSR_TRY(check_replacement(recording, slot, name, tensor));
    if (tensor->store) tsr_store_retain(tensor->store);
    tsr_store_release(slot->bound.store);
    replace(recording, slot, tensor);
    return TSR_OK;
}

tsr_status tsr_recording_swap(tsr_recording *recording, const char *first, const char *second)
{
    if (is_open(recording)) return tsr_fail(TSR_ERR_STATE, "the plan is being recorded; call tsr_plan_end() first");
    tsr_slot *slots[2] = {NULL};
    TSR_TRY(find_slot(recording, first, &slots[0]));
    TSR_TRY(find_slot(recording, second, &slots[1]));
    const tsr_tensor tensors[] = {slots[1]->bound, slots[0]->bound};
    for (int i = 0; i < 2; i++) TSR_TRY(check_replacement(recording, slots[i], i ? second : first, &tensors[i]));
    for (int i = 0; i < 2; i++) replace(recording, slots[i], &tensors[i]);
    return TSR_OK;
}

tsr_status tsr_recording_set(tsr_recording *recording, const char *name, tsr_number value)
{
    tsr_slot *slot = NULL;
    TSR_TRY(find_slot(recording, name, &slot));
    if (slot->bound.store)
        return tsr_fail(TSR_ERR_ARGUMENT, "'%.100s' names a tensor; record a tsr_tensor_constant() for a number", name);
    tsr_element element;
    TSR_TRY(tsr_number_fit(value, slot->bound.dtype, &element));
    set_constant(recording, slot, element);
    return TSR_OK;
}

tsr_status tsr_recording_find(const tsr_recording *recording, const char *name, tsr_tensor *out)
{
    tsr_slot *slot = NULL;
    TSR_TRY(find_slot(recording, name, &slot));
    *out = slot->bound;
    return TSR_OK;
}

static bool is_value(const tsr_slot *slot)
{
    return slot->bound.store && slot->number >= 0;
}

static void bind_ref(tsr_ref *ref, void *bindings)
{
    if (ref->value < 0) return;
    const tsr_ref *binding = (const tsr_ref *)bindings + ref->value;
    ref->value = binding->value;
    ref->view = tsr_view_compose(&ref->view, &binding->view);
}

typedef struct rebinding {
    tsr_recording *recording;
    int first_node, end_node, steps;
} rebinding;

/* The bound tensors may be views, and may share stores in other ways than the recorded ones did. */
static void bind_step(const rebinding *job)
{
    const tsr_recording *recording = job->recording;
    const tsr_graph *graph = &recording->graph;
    tsr_graph *bound = &job->recording->bound;
    tsr_ref *bindings = recording->bindings;
    for (int value = 0; value < graph->values.count; value++) bindings[value].value = -1;
    for (int i = 0; i < recording->slots.count; i++) {
        const tsr_slot *slot = &recording->slots.at[i];
        if (is_value(slot) && slot->bound.store->layout) bindings[slot->number] = *tsr_tensor_ref(&slot->bound, bound);
    }
    for (int value = 0; value < graph->values.count; value++)
        if (bindings[value].value < 0)
            bindings[value] = *tsr_graph_value(bound, graph->values.at[value].dtype, &graph->values.at[value].shape);
    for (int i = job->first_node; i < job->end_node; i++)
        tsr_graph_replay(bound, graph->nodes.at[i], bind_ref, bindings);
}

static void bind_graph(void *argument)
{
    const rebinding *job = argument;
    tsr_recording *recording = job->recording;
    tsr_graph *bound = &recording->bound;
    recording->bindings = TSR_NEW(&bound->arena, tsr_ref, recording->graph.values.count);
    recording->addresses = TSR_NEW(&bound->arena, tsr_memory, job->steps * recording->graph.values.count);
    bound->scalars = recording->graph.scalars;
    for (int step = 0; step < job->steps; step++) bind_step(job);
}

static tsr_status bind_nodes(tsr_recording *recording, int first_node, int end_node, int steps)
{
    tsr_graph_clear(&recording->bound);
    recording->bound_steps = steps;
    return tsr_arena_try(&recording->bound.arena, bind_graph, &(rebinding){recording, first_node, end_node, steps});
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
    task->addresses = recording->addresses;
    task->agrees |= recording->bound.arena.grew;
    recording->bound.arena.grew = false;
    const tsr_status status = tsr_runtime_run(recording->ctx, task);
    if (status == TSR_OK) return status;
    tsr_graph_free(&recording->bound);
    recording->is_bound = false;
    return status;
}

static int steps_together(const tsr_recording *recording, tsr_optimization level, int64_t most)
{
    const tsr_graph *graph = &recording->graph;
    if (most == 1 || !tsr_graph_is_stencil(graph, tsr_least_tiled_bytes(&recording->ctx->machine, level))) return 1;
    const int fitting = (int)tsr_max64(TSR_MOST_STEP_NODES / graph->nodes.count, 1);
    return (int)tsr_min64(most, tsr_min64(fitting, TSR_MOST_STEPS));
}

tsr_status tsr_recording_run(tsr_recording *recording, tsr_optimization level, bool agrees, int64_t *steps)
{
    TSR_TRY(check_runnable(recording));
    tsr_status status = TSR_OK;
    recording->next_operation = 0;
    const int together = steps_together(recording, level, *steps);
    if (!recording->is_bound || recording->bound_steps != together) {
        empty_temporaries(recording);
        status = bind_nodes(recording, 0, recording->graph.nodes.count, together);
        recording->is_bound = status == TSR_OK;
    }
    recording->bound.loop.expected_runs = *steps > 1 ? (double)*steps : 0;
    *steps -= together;
    return run_bound(recording, &(tsr_task){"a recorded plan", &recording->bound, level, agrees, .status = status});
}

/* While a plan is stepped, its temporaries are tensors like any other, and start as zeros. */
static tsr_status store_temporaries(tsr_recording *recording)
{
    tsr_context *ctx = recording->ctx;
    for (int i = 0; i < recording->slots.count; i++) {
        tsr_store *store = temporary_of(&recording->slots.at[i]);
        if (!store || store->layout) continue;
        tsr_layout *layout = tsr_layout_on_nodes(&ctx->machine, &store->shape, NULL, TSR_ROW_MAJOR);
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
    if (status == TSR_OK) status = bind_nodes(recording, next ? ends[next - 1] : 0, count ? ends[next] : 0, 1);
    TSR_TRY(run_bound(recording,
                      &(tsr_task){"a step of a recorded plan", &recording->bound, .agrees = true, .status = status}));
    *more = next + 1 < count;
    recording->next_operation = *more ? next + 1 : 0;
    return TSR_OK;
}

tsr_status tsr_recording_address(const tsr_recording *recording, const tsr_tensor *tensor, tsr_memory *out)
{
    if (recording->bound.values.count == 0) return tsr_fail(TSR_ERR_STATE, "the plan has not run yet");
    for (int i = 0; i < recording->slots.count; i++) {
        const tsr_slot *slot = &recording->slots.at[i];
        if (!is_value(slot) || slot->bound.store != tensor->store) continue;
        if (tensor->store) tensor->store->is_observed = true;
        *out = recording->addresses[recording->bindings[slot->number].value];
        return TSR_OK;
    }
    return tsr_fail(TSR_ERR_ARGUMENT, "the plan does not use this tensor");
}

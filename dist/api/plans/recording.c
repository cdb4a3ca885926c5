/* Recording operations, and the names of what they use. */
#include <stdlib.h>

#include "dist/api/plans/recorded.h"
#include "dist/runtime/describe.h"

tsr_recording *tsr_recording_create(tsr_context *ctx)
{
    tsr_recording *recording = calloc(1, sizeof *recording);
    if (recording) recording->ctx = ctx;
    return recording;
}

void tsr_recording_release(tsr_recording *recording)
{
    if (!recording) return;
    if (recording->ctx->runtime->recording == recording) recording->ctx->runtime->recording = NULL;
    for (int i = 0; i < recording->slots.count; i++) {
        tsr_store_release(recording->slots.at[i].original);
        tsr_store_release(recording->slots.at[i].bound.store);
    }
    tsr_graph_free(&recording->graph);
    tsr_graph_free(&recording->bound);
    free(recording);
}

/* The slot of a tensor's store or of a constant, which is added if there is none. */
static int slot_of(tsr_recording *recording, const tsr_tensor *tensor)
{
    tsr_store *store = tensor->store;
    for (int i = recording->slots.count - 1; i >= 0; i--)
        if (recording->slots.at[i].original == store && recording->slots.at[i].constant_id == tensor->constant_id)
            return i;
    tsr_slot slot = {store, tensor->constant_id, *tensor, .value = -1};
    if (store) slot.bound.view = tsr_view_whole(&store->shape);
    const int index = TSR_PUSH(&recording->graph.arena, recording->slots, slot);
    if (store) store->references += 2;
    return index;
}

tsr_ref *tsr_recording_ref(tsr_recording *recording, const tsr_tensor *tensor)
{
    const int slot = slot_of(recording, tensor);
    tsr_ref *ref = tsr_tensor_ref(tensor, &recording->graph);
    recording->slots.at[slot].value = ref->value;
    if (!tensor->store)
        (void)TSR_PUSH(&recording->graph.arena, recording->constants, (struct tsr_constant_use){slot, ref->scalar});
    return ref;
}

typedef struct addition {
    tsr_recording *recording;
    void (*record)(tsr_graph *graph, const void *argument);
    const void *argument;
} addition;

static void add_operation(void *argument)
{
    const addition *job = argument;
    tsr_graph *graph = &job->recording->graph;
    job->record(graph, job->argument);
    (void)TSR_PUSH(&graph->arena, job->recording->operation_ends, graph->nodes.count);
}

tsr_status tsr_recording_fail(tsr_recording *recording, tsr_status status)
{
    if (status == TSR_OK || recording->refusal != TSR_OK) return status;
    recording->refusal = status;
    snprintf(recording->refusal_message, sizeof recording->refusal_message, "%s", tsr_error_message());
    return status;
}

tsr_status tsr_recording_add(tsr_recording *recording, const char *name,
                             void (*record)(tsr_graph *graph, const void *argument), const void *argument)
{
    const tsr_status status =
        tsr_arena_try(&recording->graph.arena, add_operation, &(addition){recording, record, argument});
    return tsr_recording_fail(recording, tsr_error_name(status, name));
}

static void finish(void *argument)
{
    tsr_recording *recording = argument;
    tsr_graph *graph = &recording->graph;
    bool *is_written = TSR_NEW(&graph->arena, bool, graph->values.count);
    for (int i = 0; i < graph->nodes.count; i++)
        for (int j = 0; j < graph->nodes.at[i].result_count; j++)
            is_written[graph->nodes.at[i].results[j].value] = true;
    for (tsr_slot *slot = recording->slots.at; slot && slot < recording->slots.at + recording->slots.count; slot++)
        slot->is_written = slot->value >= 0 && is_written[slot->value];
    recording->bound_values = TSR_NEW(&graph->arena, int, graph->values.count);
    recording->addresses = TSR_NEW(&graph->arena, tsr_memory, graph->values.count);
}

tsr_status tsr_recording_end(tsr_recording *recording)
{
    recording->ctx->runtime->recording = NULL;
    recording->has_ended = true;
    tsr_status status = recording->refusal == TSR_OK ? tsr_arena_try(&recording->graph.arena, finish, recording)
                                                     : tsr_fail(recording->refusal, "%s", recording->refusal_message);
    tsr_hash hash = {0};
    tsr_graph_hash(&recording->graph, &hash);
    const tsr_task whole = {.name = "tsr_plan_end", .graph = &recording->graph};
    tsr_claim claim = tsr_task_claim(&whole, hash);
    status = tsr_agree(recording->ctx, status, &claim);
    recording->refusal = TSR_OK;
    return tsr_recording_fail(recording, status);
}

static tsr_status find_slot(const tsr_recording *recording, const char *name, int *slot)
{
    for (int i = recording->names.count - 1; i >= 0; i--) {
        *slot = recording->names.at[i].slot;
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
    if (job->tensor->store && !tsr_tensor_layout(job->tensor))
        tsr_raise(arena, TSR_ERR_ARGUMENT,
                  "'%.100s' would name a view or a temporary; name a whole tensor or a constant", job->name);
    const struct tsr_slot_name named = {tsr_arena_copy(arena, job->name, strlen(job->name) + 1),
                                        slot_of(job->recording, job->tensor)};
    (void)TSR_PUSH(arena, job->recording->names, named);
}

static void set_constant(tsr_recording *recording, int slot, tsr_element element)
{
    recording->slots.at[slot].bound.constant = element;
    for (int i = 0; i < recording->constants.count; i++)
        if (recording->constants.at[i].slot == slot)
            recording->graph.scalars.at[recording->constants.at[i].scalar] = element;
}

static tsr_status check_replacement(const tsr_slot *slot, const char *name, const tsr_tensor *tensor)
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
    if (slot->is_written && tsr_view_repeats(&tensor->view))
        return tsr_fail(TSR_ERR_ARGUMENT, "the plan writes to '%.100s', but a broadcast is read-only", name);
    return TSR_OK;
}

/* Put a checked tensor in a slot, with a reference that the caller has taken. */
static void replace(tsr_recording *recording, int index, const tsr_tensor *tensor)
{
    tsr_slot *slot = &recording->slots.at[index];
    if (!tensor->store) {
        set_constant(recording, index, tensor->constant);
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
    if (!recording->has_ended)
        return tsr_recording_fail(
            recording, tsr_arena_try(&recording->graph.arena, give_name, &(naming){recording, name, tensor}));
    int index = 0;
    TSR_TRY(find_slot(recording, name, &index));
    const tsr_slot *slot = &recording->slots.at[index];
    TSR_TRY(check_replacement(slot, name, tensor));
    if (tensor->store) tsr_store_retain(tensor->store);
    tsr_store_release(slot->bound.store);
    replace(recording, index, tensor);
    return TSR_OK;
}

tsr_status tsr_recording_swap(tsr_recording *recording, const char *first, const char *second)
{
    if (!recording->has_ended) return tsr_fail(TSR_ERR_STATE, "the plan is being recorded; call tsr_plan_end() first");
    int slots[2] = {0};
    TSR_TRY(find_slot(recording, first, &slots[0]));
    TSR_TRY(find_slot(recording, second, &slots[1]));
    const tsr_tensor tensors[] = {recording->slots.at[slots[1]].bound, recording->slots.at[slots[0]].bound};
    for (int i = 0; i < 2; i++)
        TSR_TRY(check_replacement(&recording->slots.at[slots[i]], i ? second : first, &tensors[i]));
    for (int i = 0; i < 2; i++) replace(recording, slots[i], &tensors[i]);
    return TSR_OK;
}

tsr_status tsr_recording_set(tsr_recording *recording, const char *name, tsr_number value)
{
    int slot = 0;
    TSR_TRY(find_slot(recording, name, &slot));
    const tsr_tensor *bound = &recording->slots.at[slot].bound;
    if (bound->store)
        return tsr_fail(TSR_ERR_ARGUMENT, "'%.100s' names a tensor; record a tsr_tensor_constant() for a number", name);
    tsr_element element;
    TSR_TRY(tsr_number_fit(value, bound->dtype, &element));
    set_constant(recording, slot, element);
    return TSR_OK;
}

tsr_status tsr_recording_find(const tsr_recording *recording, const char *name, tsr_tensor *out)
{
    int slot = 0;
    TSR_TRY(find_slot(recording, name, &slot));
    *out = recording->slots.at[slot].bound;
    return TSR_OK;
}

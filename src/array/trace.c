/* Recording: buffers become values of the graph when they are used, and get their stores when it is flushed. */
#include <stdlib.h>

#include "src/array/tracer.h"

void *tsr_trace_allocate(tsr_tracer *tracer, size_t bytes)
{
    tracer->grew = true;
    void *memory = malloc(bytes);
    if (!memory) tsr_refuse(tracer, TSR_ERR_MEMORY, "out of memory while running the program");
    return memory;
}

void tsr_trace_list_change(tsr_tracer *tracer, tsr_array_buffer *buffer)
{
    if (buffer->listed) return;
    buffer->listed = true;
    buffer->next = tracer->changed;
    tracer->changed = buffer;
}

union tsr_record {
    union tsr_record *next_free;
    tsr_array_buffer buffer;
    tsr_alias alias;
};

void *tsr_trace_take_record(tsr_tracer *tracer)
{
    union tsr_record *record = tracer->free_records;
    tracer->records_owed += !record;
    if (!record) return tsr_trace_allocate(tracer, sizeof *record);
    tracer->free_records = record->next_free;
    return record;
}

void tsr_trace_return_record(tsr_tracer *tracer, void *memory)
{
    union tsr_record *record = memory;
    record->next_free = tracer->free_records;
    tracer->free_records = record;
}

static tsr_object new_tensor(tsr_tracer *tracer, tsr_dtype dtype, const tsr_shape *shape, const tsr_view *view)
{
    const tsr_view *copy = tsr_arena_copy(&tracer->scratch, view, sizeof *view);
    tsr_array_buffer *buffer = tsr_trace_take_record(tracer);
    *buffer = (tsr_array_buffer){.dtype = dtype, .shape = *shape, .value = -1};
    tsr_trace_list_change(tracer, buffer);
    return (tsr_object){.kind = TSR_OBJECT_TENSOR, .dtype = dtype, .buffer = buffer, .view = copy};
}

void tsr_trace_release_store(tsr_tracer *tracer, tsr_array_buffer *buffer)
{
    if (buffer->store) tracer->runner.release(buffer->store);
    buffer->store = NULL;
    buffer->value = -1;
}

static void free_buffer(tsr_tracer *tracer, tsr_array_buffer *buffer)
{
    tsr_trace_release_store(tracer, buffer);
    tsr_sharing_leave(tracer, buffer);
    tsr_trace_return_record(tracer, buffer);
}

/* A store that the graph reads passes to a buffer that nothing holds, and so lasts until the flush. */
void tsr_trace_empty(tsr_tracer *tracer, tsr_array_buffer *buffer)
{
    if (buffer->store && buffer->value >= 0) {
        tsr_array_buffer *heir = tsr_trace_take_record(tracer);
        *heir = (tsr_array_buffer){.store = buffer->store, .value = buffer->value};
        tsr_trace_list_change(tracer, heir);
        buffer->store = NULL;
    }
    tsr_trace_release_store(tracer, buffer);
}

void tsr_trace_fill(tsr_tracer *tracer, tsr_array_buffer *buffer, const tsr_ref *whole)
{
    tracer->first_unowned = tracer->graph.values.count;
    buffer->value = whole->value;
    tsr_trace_list_change(tracer, buffer);
}

tsr_object tsr_trace_result(tsr_tracer *tracer, const tsr_ref *ref)
{
    tsr_graph *graph = &tracer->graph;
    if (ref->value < tracer->first_unowned || graph->values.at[ref->value].store || tsr_view_repeats(&ref->view))
        ref = tsr_graph_cast(graph, ref->dtype, ref);
    tracer->first_unowned = graph->values.count;
    const tsr_object tensor = new_tensor(tracer, ref->dtype, &graph->values.at[ref->value].shape, &ref->view);
    tensor.buffer->value = ref->value;
    return tsr_strides_row_major(tensor);
}

tsr_object tsr_trace_scalar_result(tsr_tracer *tracer, const tsr_ref *ref)
{
    tsr_object tensor = tsr_trace_result(tracer, ref);
    tensor.scalar = ref->view.shape.ndim == 0;
    return tensor;
}

tsr_object tsr_trace_adopt(tsr_tracer *tracer, const tsr_stored *stored)
{
    tsr_object tensor = new_tensor(tracer, stored->dtype, &stored->shape, &stored->view);
    tracer->runner.retain(stored->store);
    tensor.buffer->store = stored->store;
    tensor.read_only = tsr_view_repeats(tensor.view);
    tensor.buffer->external = true;
    tracer->tensors_overlap |= stored->overlaps;
    memcpy(tensor.buffer->stride, stored->stride, sizeof stored->stride);
    return tensor;
}

void tsr_trace_share(tsr_object *tensor, const tsr_object *other)
{
    tsr_array_buffer *root = other->kind == TSR_OBJECT_TENSOR ? tsr_sharing_root(other->buffer) : NULL;
    if (root && root->store == tensor->buffer->store) tensor->buffer = root;
}

tsr_stored tsr_trace_expose(tsr_tracer *tracer, const tsr_object *tensor)
{
    tsr_trace_compute(tracer, tensor);
    tsr_sharing_expose(tensor->buffer);
    return tsr_trace_stored(tensor);
}

tsr_stored tsr_trace_stored(const tsr_object *tensor)
{
    const tsr_array_buffer *buffer = tensor->buffer;
    tsr_stored stored = {buffer->store, tensor->dtype, buffer->shape, .view = *tensor->view};
    memcpy(stored.stride, buffer->stride, sizeof stored.stride);
    return stored;
}

tsr_object tsr_trace_view(tsr_tracer *tracer, const tsr_object *tensor, const tsr_view *view)
{
    tsr_object other = *tensor;
    other.view = tsr_arena_copy(&tracer->scratch, view, sizeof *view);
    other.is_temporary = false;
    return other;
}

static void pass_on_motion(tsr_tracer *tracer, const tsr_object *tensor)
{
    tsr_graph *graph = &tracer->graph;
    const tsr_array_buffer *buffer = tensor->buffer;
    graph->loop.expected_runs = tracer->loops.expected_runs;
    if (buffer->moved_in != tracer->loops.nest) return;
    graph->values.at[buffer->value].moving_axes = buffer->moving_axes;
    graph->loop.moves = true;
    graph->loop.changes_extents |= tensor->pace != 0;
}

static tsr_ref *reference(tsr_tracer *tracer, const tsr_object *tensor)
{
    tsr_array_buffer *buffer = tensor->buffer;
    tsr_graph *graph = &tracer->graph;
    const bool is_new = buffer->value < 0;
    tsr_ref *ref = is_new ? tsr_graph_input(graph, buffer->store, buffer->dtype, &buffer->shape)
                          : TSR_NEW(&graph->arena, tsr_ref, 1);
    if (is_new) buffer->value = ref->value;
    tsr_trace_list_change(tracer, buffer);
    if (tracer->loops.depth > 0) pass_on_motion(tracer, tensor);
    ref->value = buffer->value;
    ref->dtype = buffer->dtype;
    ref->view = *tensor->view;
    return ref;
}

tsr_ref *tsr_trace_read(tsr_tracer *tracer, const tsr_object *tensor)
{
    tsr_sharing_refresh(tracer, tensor->buffer);
    return reference(tracer, tensor);
}

tsr_ref *tsr_trace_target(tsr_tracer *tracer, const tsr_object *tensor)
{
    if (tensor->buffer->sharing.alias) tsr_sharing_refresh(tracer, tensor->buffer);
    tensor->buffer->is_written = tensor->buffer->was_written = true;
    return reference(tracer, tensor);
}

void tsr_trace_change(tsr_tracer *tracer, const tsr_object *tensor, tsr_change *change, const void *argument)
{
    if (tensor->read_only)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "the destination is read-only, as a broadcast is; write to a copy() of it");
    change(&tracer->graph, tsr_trace_target(tracer, tensor), argument);
    if (tsr_shape_count(&tensor->view->shape) > 0) tsr_sharing_pass_on(tracer, tensor);
}

static void cast_into(tsr_graph *graph, const tsr_ref *target, const void *value)
{
    tsr_graph_map(graph, TSR_OP_CAST, target, value, NULL, NULL);
}

void tsr_trace_write(tsr_tracer *tracer, const tsr_object *tensor, const tsr_ref *value)
{
    if (tensor->read_only || tsr_shape_count(&tensor->view->shape) > 0)
        tsr_trace_change(tracer, tensor, cast_into, value);
}

void tsr_trace_check(tsr_tracer *tracer, const tsr_ref *fault, const char *message)
{
    tsr_graph_note_fallible(&tracer->graph);
    tsr_deferred_check *check = TSR_NEW(&tracer->graph.arena, tsr_deferred_check, 1);
    *check = (tsr_deferred_check){tsr_trace_result(tracer, fault).buffer, message, tracer->position, tracer->checks};
    tracer->checks = check;
    tsr_replay_cancel(tracer);
}

void tsr_trace_hold(tsr_tracer *tracer, const tsr_object *object, int change)
{
    if (object->kind == TSR_OBJECT_TENSOR && (object->buffer->holders += change) == 0)
        tsr_trace_list_change(tracer, object->buffer);
    if (tsr_is_mutable(object)) tsr_mutable_hold(tracer, object->mutable, change);
    for (int i = 0; tsr_has_items(object) && i < object->count; i++) tsr_trace_hold(tracer, &object->items[i], change);
}

tsr_object tsr_trace_keep(tsr_tracer *tracer, tsr_object object)
{
    if (!tracer->held || (object.kind != TSR_OBJECT_TENSOR && !tsr_has_items(&object))) return object;
    const tsr_held held = {1, tsr_arena_copy(&tracer->scratch, &object, sizeof object), tracer->held};
    tracer->held = tsr_arena_copy(&tracer->scratch, &held, sizeof held);
    return object;
}

static void hold_stack(tsr_tracer *tracer, int change)
{
    for (const tsr_held *held = tracer->held; held; held = held->next)
        for (int i = 0; i < held->count; i++) tsr_trace_hold(tracer, &held->objects[i], change);
    for (int i = 0; i < tracer->height; i++) tsr_trace_hold(tracer, &tracer->stack[i], change);
}

void tsr_trace_discard(tsr_tracer *tracer)
{
    while (tracer->changed) {
        tsr_array_buffer *buffer = tracer->changed;
        tracer->changed = buffer->next;
        buffer->listed = buffer->is_written = false;
        buffer->value = -1;
        buffer->sharing.goes = buffer->sharing.is_needed = false;
        if (buffer->holders == 0 && LIST_EMPTY(&buffer->sharing.copies)) free_buffer(tracer, buffer);
    }
    tracer->checks = NULL;
    tracer->first_unowned = 0;
    tsr_graph_clear(&tracer->graph);
}

void tsr_trace_mark_kept(tsr_tracer *tracer)
{
    tsr_mutables_let_go(tracer);
    tsr_sharing_prepare(tracer);
    for (tsr_array_buffer *buffer = tracer->changed; buffer; buffer = buffer->next) {
        if (buffer->value >= 0) {
            tracer->graph.values.at[buffer->value].kept =
                buffer->holders > 0 || buffer->external || buffer->is_pinned || buffer->sharing.is_needed;
        } else if (buffer->holders == 0 && LIST_EMPTY(&buffer->sharing.copies)) {
            tsr_trace_release_store(tracer, buffer);
        }
    }
    for (const tsr_deferred_check *check = tracer->checks; check; check = check->next)
        tracer->graph.values.at[check->buffer->value].kept = true;
}

bool tsr_trace_has_work(const tsr_tracer *tracer)
{
    return tracer->graph.nodes.count > 0 || tracer->graph.values.count > tracer->graph.inputs.count;
}

static tsr_status run_graph(tsr_tracer *tracer, bool agrees)
{
    tsr_graph *graph = &tracer->graph;
    if (!tsr_trace_has_work(tracer)) return agrees ? tracer->runner.agree(tracer->runner.self, TSR_OK) : TSR_OK;
    /* Runs are recorded until one needs no memory, so that a later change of a number seldom costs an agreement. */
    if (!agrees) tsr_replay_keep(tracer);
    const tsr_status status = tracer->runner.run(tracer->runner.self, graph, agrees);
    /* Further steps of a loop replace the stores of carried inputs, even if a later one fails. */
    for (tsr_array_buffer *buffer = tracer->changed; buffer; buffer = buffer->next)
        if (buffer->value >= 0) buffer->store = graph->values.at[buffer->value].store;
    return status;
}

/* `*failed` becomes the earliest check that came out true. */
static tsr_status read_checks(tsr_tracer *tracer, tsr_deferred_check *failed)
{
    for (const tsr_deferred_check *check = tracer->checks; check; check = check->next) {
        const tsr_view view = tsr_view_whole(&check->buffer->shape);
        unsigned char fault = 0;
        TSR_TRY(tracer->runner.read(tracer->runner.self, check->buffer->store, &view, &fault));
        if (fault) *failed = *check;
    }
    return TSR_OK;
}

/* The spares that are owed are made now, so that the agreement covers them. */
bool tsr_trace_must_agree(tsr_tracer *tracer)
{
    if (!tsr_tracer_has_grown(tracer)) return false;
    for (; tracer->records_owed > 0; tracer->records_owed--)
        tsr_trace_return_record(tracer, tsr_trace_allocate(tracer, sizeof(union tsr_record)));
    tracer->grew = tracer->graph.arena.grew = tracer->scratch.grew = false;
    return true;
}

void tsr_trace_blame(tsr_tracer *tracer, int position, tsr_status status)
{
    tracer->position = position;
    tracer->function_name = NULL;
    tsr_reraise(&tracer->graph.arena, status);
}

void tsr_trace_finish(tsr_tracer *tracer)
{
    if (tracer->runner.before_run && tsr_trace_has_work(tracer))
        tsr_require_runner(tracer, tracer->runner.before_run(tracer->runner.self));
    const bool agrees = tsr_trace_must_agree(tracer);
    if (!agrees && !tracer->changed && !tracer->first_displaced && tracer->graph.scalars.count == 0) return;
    hold_stack(tracer, 1);
    tsr_trace_mark_kept(tracer);
    tsr_deferred_check failed = {0};
    tsr_status status = run_graph(tracer, agrees);
    const tsr_node *culprit = status == TSR_OK ? NULL : tsr_graph_failed_node(&tracer->graph);
    if (culprit) failed.position = culprit->position;
    if (status == TSR_OK) status = read_checks(tracer, &failed);
    if (status == TSR_OK && !failed.message) {
        tsr_variables_commit(tracer);
        status = tsr_sharing_settle(tracer);
    }
    tsr_trace_discard(tracer);
    hold_stack(tracer, -1);
    if (culprit) tsr_trace_blame(tracer, failed.position, status);
    tsr_require_runner(tracer, status);
    if (!failed.message) return;
    tsr_trace_blame(tracer, failed.position, tsr_fail(TSR_ERR_PROGRAM, "%s", failed.message));
}

void tsr_trace_flush(tsr_tracer *tracer)
{
    tsr_replay_cancel(tracer);
    tracer->loops.has_flushed = true;
    tsr_trace_finish(tracer);
}

tsr_store *tsr_trace_compute(tsr_tracer *tracer, const tsr_object *tensor)
{
    tsr_sharing_refresh(tracer, tensor->buffer);
    tsr_trace_flush(tracer);
    return tensor->buffer->store;
}

void tsr_trace_fetch(tsr_tracer *tracer, const tsr_object *tensor, const tsr_view *view, void *elements)
{
    tsr_store *store = tsr_trace_compute(tracer, tensor);
    tsr_require_runner(tracer, tracer->runner.read(tracer->runner.self, store, view, elements));
    tracer->guessed |= !tracer->runner.has_data;
}

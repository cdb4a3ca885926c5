/* Buffers, and their way into the graph and back out of it. */
#include <stdlib.h>

#include "src/language/machine.h"

void *tsr_trace_allocate(tsr_program *program, size_t bytes)
{
    program->grew = true;
    void *memory = malloc(bytes);
    if (!memory) tsr_refuse(program, TSR_ERR_MEMORY, "out of memory while running the program");
    return memory;
}

static void list_change(tsr_program *program, tsr_buffer *buffer)
{
    if (buffer->listed) return;
    buffer->listed = true;
    buffer->next = program->changed;
    program->changed = buffer;
}

static void add_free_buffer(tsr_program *program, tsr_buffer *buffer)
{
    buffer->next = program->free_buffers;
    program->free_buffers = buffer;
}

static tsr_object new_tensor(tsr_program *program, tsr_dtype dtype, const tsr_shape *shape, const tsr_view *view)
{
    const tsr_view *copy = tsr_arena_copy(&program->scratch, view, sizeof *view);
    tsr_buffer *buffer = program->free_buffers;
    program->buffers_owed += !buffer;
    if (buffer)
        program->free_buffers = buffer->next;
    else
        buffer = tsr_trace_allocate(program, sizeof *buffer);
    *buffer = (tsr_buffer){.dtype = dtype, .shape = *shape, .value = -1};
    list_change(program, buffer);
    return (tsr_object){.kind = TSR_OBJECT_TENSOR, .dtype = dtype, .buffer = buffer, .view = copy};
}

static void free_buffer(tsr_program *program, tsr_buffer *buffer)
{
    tsr_sharing_release_store(program, buffer);
    tsr_sharing_leave(program, buffer);
    add_free_buffer(program, buffer);
}

tsr_object tsr_trace_result(tsr_program *program, const tsr_ref *ref)
{
    tsr_graph *graph = &program->graph;
    if (ref->value < program->first_unowned || graph->values.at[ref->value].store || tsr_view_repeats(&ref->view))
        ref = tsr_graph_cast(graph, ref->dtype, ref);
    program->first_unowned = graph->values.count;
    const tsr_object tensor = new_tensor(program, ref->dtype, &graph->values.at[ref->value].shape, &ref->view);
    tensor.buffer->value = ref->value;
    return tsr_strides_row_major(tensor);
}

tsr_object tsr_trace_scalar_result(tsr_program *program, const tsr_ref *ref)
{
    tsr_object tensor = tsr_trace_result(program, ref);
    tensor.scalar = ref->view.shape.ndim == 0;
    return tensor;
}

tsr_object tsr_trace_adopt(tsr_program *program, const tsr_stored *stored)
{
    const tsr_object tensor = new_tensor(program, stored->dtype, &stored->shape, &stored->view);
    program->runner.retain(stored->store);
    tensor.buffer->store = stored->store;
    tensor.buffer->external = true;
    memcpy(tensor.buffer->stride, stored->stride, sizeof stored->stride);
    tensor.buffer->strides_unknown = stored->strides_unknown;
    return tensor;
}

tsr_object tsr_trace_view(tsr_program *program, const tsr_object *tensor, tsr_view **view)
{
    tsr_object other = *tensor;
    other.view = *view = tsr_arena_copy(&program->scratch, tensor->view, sizeof **view);
    return other;
}

static tsr_ref *reference(tsr_program *program, const tsr_object *tensor)
{
    tsr_buffer *buffer = tensor->buffer;
    tsr_ref *ref = NULL;
    if (buffer->value < 0) {
        ref = tsr_graph_input(&program->graph, buffer->store, buffer->dtype, &buffer->shape);
        buffer->value = ref->value;
        list_change(program, buffer);
    } else {
        ref = TSR_NEW(&program->graph.arena, tsr_ref, 1);
        ref->value = buffer->value;
        ref->dtype = buffer->dtype;
    }
    ref->view = *tensor->view;
    return ref;
}

tsr_ref *tsr_trace_read(tsr_program *program, const tsr_object *tensor)
{
    tsr_sharing_check_read(program, tensor->buffer);
    return reference(program, tensor);
}

void tsr_trace_write(tsr_program *program, const tsr_object *tensor, const tsr_ref *value)
{
    if (tensor->read_only)
        tsr_refuse(program, TSR_ERR_PROGRAM,
                   "the destination is read-only, as a broadcast is; write to a copy() of it");
    if (tsr_shape_count(&tensor->view->shape) == 0) return;
    tsr_sharing_write(program, tensor);
    tsr_graph_map(&program->graph, TSR_OP_CAST, reference(program, tensor), value, NULL, NULL);
}

void tsr_trace_check(tsr_program *program, const tsr_ref *fault, const char *message)
{
    tsr_check *check = TSR_NEW(&program->graph.arena, tsr_check, 1);
    *check = (tsr_check){tsr_trace_result(program, fault).buffer, message, program->at, program->checks};
    program->checks = check;
    tsr_replay_cancel(program);
}

void tsr_trace_hold(tsr_program *program, const tsr_object *object, int change)
{
    if (object->kind == TSR_OBJECT_TENSOR && (object->buffer->holders += change) == 0)
        list_change(program, object->buffer);
    for (int i = 0; tsr_has_items(object) && i < object->count; i++) tsr_trace_hold(program, &object->items[i], change);
}

static void hold_stack(tsr_program *program, int change)
{
    for (int i = 0; i < program->height; i++) tsr_trace_hold(program, &program->stack[i], change);
}

void tsr_trace_discard(tsr_program *program)
{
    while (program->changed) {
        tsr_buffer *buffer = program->changed;
        program->changed = buffer->next;
        buffer->listed = false;
        buffer->value = -1;
        if (buffer->holders == 0) free_buffer(program, buffer);
    }
    program->checks = NULL;
    program->first_unowned = 0;
    tsr_graph_clear(&program->graph);
}

/* Say which values are wanted, and make room by releasing the dead stores that the graph does not use. */
static void mark_kept(tsr_program *program)
{
    for (tsr_buffer *buffer = program->changed; buffer; buffer = buffer->next) {
        if (buffer->value >= 0) {
            program->graph.values.at[buffer->value].kept = buffer->holders > 0 || buffer->external;
        } else if (buffer->holders == 0 && buffer->store) {
            tsr_sharing_release_store(program, buffer);
        }
    }
    for (const tsr_check *check = program->checks; check; check = check->next)
        program->graph.values.at[check->buffer->value].kept = true;
}

static tsr_status run_graph(tsr_program *program, bool agrees)
{
    tsr_graph *graph = &program->graph;
    if (graph->nodes.count == 0 && graph->values.count == graph->inputs.count)
        return agrees ? program->runner.agree(program->runner.self, TSR_OK) : TSR_OK;
    /* Runs are recorded until one needs no memory, so that a later change of a number seldom costs an agreement. */
    if (!agrees) tsr_replay_keep(program);
    TSR_TRY(program->runner.run(program->runner.self, graph, agrees));
    for (tsr_buffer *buffer = program->changed; buffer; buffer = buffer->next)
        if (!buffer->store && buffer->value >= 0 && graph->values.at[buffer->value].kept)
            buffer->store = graph->values.at[buffer->value].store;
    return TSR_OK;
}

/* `*failed` becomes the earliest check that came out true. */
static tsr_status read_checks(tsr_program *program, tsr_check *failed)
{
    for (const tsr_check *check = program->checks; check; check = check->next) {
        const tsr_view view = tsr_view_whole(&check->buffer->shape);
        unsigned char fault = 0;
        TSR_TRY(program->runner.read(program->runner.self, check->buffer->store, &view, &fault));
        if (fault) *failed = *check;
    }
    return TSR_OK;
}

/* Whether some rank may have run out of memory since the last flush. The spares that are owed are made now. */
static bool must_agree(tsr_program *program)
{
    if (!tsr_program_has_grown(program)) return false;
    for (; program->buffers_owed > 0; program->buffers_owed--)
        add_free_buffer(program, tsr_trace_allocate(program, sizeof(tsr_buffer)));
    for (; program->families_owed > 0; program->families_owed--)
        tsr_sharing_add_spare(program, tsr_trace_allocate(program, sizeof(tsr_family)));
    program->grew = program->graph.arena.grew = program->scratch.grew = false;
    return true;
}

void tsr_trace_finish(tsr_program *program)
{
    const bool agrees = must_agree(program);
    if (!agrees && !program->changed && !program->first_displaced && program->graph.scalars.count == 0) return;
    hold_stack(program, 1);
    mark_kept(program);
    tsr_check failed = {0};
    tsr_status status = run_graph(program, agrees);
    if (status == TSR_OK) status = read_checks(program, &failed);
    if (status == TSR_OK && !failed.message) tsr_variables_commit(program);
    tsr_trace_discard(program);
    hold_stack(program, -1);
    tsr_require_runner(program, status);
    if (!failed.message) return;
    program->at = failed.at;
    program->inside = NULL;
    tsr_refuse(program, TSR_ERR_PROGRAM, "%s", failed.message);
}

void tsr_trace_flush(tsr_program *program)
{
    tsr_replay_cancel(program);
    tsr_trace_finish(program);
}

void tsr_trace_fetch(tsr_program *program, const tsr_object *tensor, const tsr_view *view, void *elements)
{
    tsr_sharing_check_read(program, tensor->buffer);
    tsr_trace_flush(program);
    tsr_require_runner(program, program->runner.read(program->runner.self, tensor->buffer->store, view, elements));
    program->guessed |= !program->runner.has_data;
}

void tsr_trace_free(tsr_program *program)
{
    tsr_replay_cancel(program);
    tsr_trace_discard(program);
    tsr_graph_free(&program->graph);
    tsr_arena_free(&program->scratch);
    program->buffers_owed = program->families_owed = 0;
    while (program->free_buffers) {
        tsr_buffer *next = program->free_buffers->next;
        free(program->free_buffers);
        program->free_buffers = next;
    }
    while (program->free_families) {
        tsr_family *next = program->free_families->next;
        free(program->free_families);
        program->free_families = next;
    }
}

/* Comparing one plain step of a loop with the one before, and so running further steps with no recording. */
#include "src/array/tracer.h"
#include "src/graph/operation.h"
#include "src/graph/steps.h"

/* What is best to record may depend on the extents, so while those change a step is recorded again after so many. */
enum { MOST_STEPS_OF_CHANGING_LENGTH = 64 };

/* A longer step is not tiled on a device, which would then only wait while the steps are recorded. */
enum { MOST_NODES_ON_DEVICE = 20 };

static tsr_step_sample *present_sample(tsr_loops_state *loops)
{
    return &loops->samples[loops->present];
}

void tsr_loops_set(tsr_tracer *tracer, int depth, double expected_runs)
{
    tsr_loops_state *loops = &tracer->loops;
    loops->nest += loops->depth == 0;
    loops->depth = depth;
    loops->expected_runs = expected_runs;
    loops->is_plain = loops->follows_plain = false;
    loops->postponed = 0;
    loops->last_state = (tsr_hash){0};
    present_sample(loops)->result_count = 0;
}

void tsr_step_begin(tsr_tracer *tracer, bool watches)
{
    tsr_loops_state *loops = &tracer->loops;
    loops->is_plain = watches;
    loops->postponed = 0;
    loops->has_flushed = false;
    loops->needs_fixed_lengths = false;
    loops->first_state = loops->last_state;
    loops->last_state = (tsr_hash){0};
    loops->present ^= 1;
    tsr_step_sample *sample = present_sample(loops);
    sample->fixed = sample->lengths = (tsr_hash){0};
    sample->count = sample->result_count = 0;
}

/* A buffer that the step has made stands for the one that the step before made. Any other must be the very same. */
static void note_buffer(tsr_loops_state *loops, tsr_array_buffer *buffer)
{
    tsr_step_sample *sample = present_sample(loops);
    tsr_hash_word(&sample->fixed, buffer->store ? (uintptr_t)buffer : ~(uint64_t)buffer->value);
    if (buffer->store) return;
    for (int i = 0; i < sample->result_count; i++)
        if (sample->results[i] == buffer) return;
    const bool is_empty_copy = buffer->value < 0;
    if (sample->result_count == TSR_MOST_CARRIED || is_empty_copy)
        loops->is_plain = false;
    else
        sample->results[sample->result_count++] = buffer;
}

void tsr_step_carry(tsr_tracer *tracer, const tsr_object *variable)
{
    tsr_hash *state = &tracer->loops.last_state;
    const int64_t traits[] = {variable->kind, variable->dtype, variable->count, variable->loop_depth,
                              variable->weak | variable->scalar << 1 | variable->read_only << 2};
    tsr_hash_numbers(state, variable->kind == TSR_OBJECT_UNSET ? 1 : (int)(sizeof traits / sizeof *traits), traits);
    if (variable->kind == TSR_OBJECT_NUMBER) tsr_hash_bytes(state, &variable->integer, sizeof variable->integer);
    if (variable->kind == TSR_OBJECT_STRING) tsr_hash_bytes(state, variable->text, strlen(variable->text));
    if (variable->kind == TSR_OBJECT_FUNCTION) tsr_hash_word(state, (uintptr_t)variable->function);
    if (tsr_is_mutable(variable)) tsr_hash_word(state, (uintptr_t)variable->mutable);
    for (int i = 0; tsr_has_items(variable) && i < variable->count; i++) tsr_step_carry(tracer, &variable->items[i]);
    if (variable->kind != TSR_OBJECT_TENSOR) return;
    tsr_array_buffer *buffer = variable->buffer;
    tsr_view_hash(variable->view, state);
    tsr_hash_numbers(state, buffer->shape.ndim, buffer->shape.extent);
    tsr_hash_numbers(state, buffer->shape.ndim, buffer->stride);
    note_buffer(&tracer->loops, buffer);
}

/* The numbers are the graph's own, and a further step will change them in place. */
static void note_numbers(tsr_loops_state *loops, bool may_change, int count, const int64_t *numbers)
{
    tsr_step_sample *sample = present_sample(loops);
    if (!may_change) {
        tsr_hash_numbers(&sample->fixed, count, numbers);
        return;
    }
    loops->is_plain &= sample->count + count <= TSR_MOST_SAMPLED;
    for (int i = 0; loops->is_plain && i < count; i++) {
        loops->places[sample->count] = (int64_t *)&numbers[i];
        sample->numbers[sample->count++] = numbers[i];
    }
}

static void sample_graph(tsr_loops_state *loops, const tsr_graph *graph)
{
    tsr_step_sample *sample = present_sample(loops);
    const bool changes_extents = graph->loop.changes_extents;
    sample->margin_count = sample->count;
    tsr_graph_hash_structure(graph, &sample->fixed);
    tsr_hash_bytes(&sample->fixed, graph->scalars.at, (size_t)graph->scalars.count * sizeof *graph->scalars.at);
    for (int i = 0; i < graph->values.count; i++) {
        const tsr_value *value = &graph->values.at[i];
        note_numbers(loops, changes_extents, value->shape.ndim, value->shape.extent);
        tsr_hash_word(&sample->fixed, value->moving_axes);
    }
    for (int i = 0; i < graph->nodes.count; i++) {
        const tsr_node *node = &graph->nodes.at[i];
        loops->needs_fixed_lengths |= !tsr_node_is_primitive(node, &(tsr_primitive){0});
        for (int j = 0; j < tsr_node_ref_count(node); j++) {
            const tsr_ref *ref = tsr_node_ref(node, j);
            const bool moves = ref->value >= 0 && graph->values.at[ref->value].moving_axes;
            note_numbers(loops, changes_extents, ref->view.shape.ndim, ref->view.shape.extent);
            note_numbers(loops, moves, ref->view.stored_ndim, ref->view.offset);
        }
    }
    tsr_hash_word(&sample->fixed,
                  (uint64_t)sample->margin_count << 32 | (uint64_t)sample->count << 1 | changes_extents);
}

/* Describe the further steps that the two samples foretell, up to `most` of them. */
static void extrapolate(tsr_loops_state *loops, int64_t most, tsr_loop_step *out)
{
    const tsr_step_sample *now = present_sample(loops), *before = &loops->samples[!loops->present];
    const bool lengths_change = !tsr_hash_equal(now->lengths, before->lengths);
    if (!tsr_hash_equal(now->fixed, before->fixed) || (lengths_change && loops->needs_fixed_lengths)) return;
    for (int i = 0; i < now->count; i++) {
        const int64_t change = now->numbers[i] - before->numbers[i];
        if (i < now->margin_count && change < 0) most = tsr_min64(most, now->numbers[i] / -change);
        if (i >= now->margin_count && change != 0)
            loops->drifts[out->drift_count++] = (tsr_drift){loops->places[i], change};
    }
    for (int i = 0; i < now->result_count; i++)
        loops->carries[out->carry_count++] = (tsr_carry){now->results[i]->value, before->results[i]->value};
    out->further_steps = lengths_change ? tsr_min64(most, MOST_STEPS_OF_CHANGING_LENGTH) : most;
    out->drifts = loops->drifts;
    out->carries = loops->carries;
    out->extents_drift = lengths_change;
}

/* A value of the caller's that a step replaces is held until the flush, and would be a third copy of the state.
 * Steps go in pairs, after which a loop that swaps two arrays records the same graph again. */
bool tsr_step_postpone(tsr_tracer *tracer)
{
    tsr_loops_state *loops = &tracer->loops;
    const tsr_graph *graph = &tracer->graph;
    const int steps = loops->postponed + 1, step_nodes = graph->nodes.count / steps;
    if (loops->has_flushed || graph->loop.moves || tracer->first_displaced || steps == TSR_MOST_STEPS) return false;
    if (graph->nodes.count + (steps % 2 ? 1 : 2) * step_nodes > TSR_MOST_STEP_NODES) return false;
    const bool is_lone_device = !tracer->runner.is_on_host && tracer->runner.ranks == 1;
    if (is_lone_device && step_nodes > MOST_NODES_ON_DEVICE) return false;
    if (!tsr_graph_is_stencil(graph, tracer->runner.least_tiled(tracer->runner.self))) return false;
    loops->postponed = steps;
    return true;
}

int64_t tsr_step_end(tsr_tracer *tracer, int64_t most)
{
    tsr_loops_state *loops = &tracer->loops;
    tsr_graph *graph = &tracer->graph;
    const int steps = loops->postponed + 1;
    most /= steps;
    tsr_hash_word(&present_sample(loops)->fixed, (uint64_t)steps);
    loops->is_plain &= most > 0 && tsr_trace_has_work(tracer) && tsr_hash_equal(loops->first_state, loops->last_state);
    if (loops->is_plain) {
        tsr_trace_mark_kept(tracer);
        sample_graph(loops, graph);
    }
    if (loops->is_plain && loops->follows_plain) extrapolate(loops, most, &graph->loop);
    const int64_t further = graph->loop.further_steps;
    loops->follows_plain = loops->is_plain && further == 0;
    tsr_trace_flush(tracer);
    return further * steps;
}

#include "dist/runtime/sweeps.h"

#include "dist/runtime/moves.h"

/* With fewer elements of a slice for each rank, a step's cost is its overhead, however many ranks share it. */
enum { LEAST_SHARE = 1024 };
/* A graph that takes so many slices along an axis is taken for some steps of a loop that its front end cannot see. */
enum { LEAST_UNROLLED_STEPS = 16 };

typedef struct sweep {
    uint32_t axes;
    double steps; /* The loop is expected to take this many. */
} sweep;

static bool writes_many_slices(const tsr_graph *graph)
{
    int count = 0;
    for (const tsr_node *node = graph->nodes.at; node < graph->nodes.at + graph->nodes.count; node++)
        count += node->result_count > 0 && node->results->view.shape.ndim < node->results->view.stored_ndim;
    return count >= LEAST_UNROLLED_STEPS;
}

/* The axes along which the graph takes a long run of single indices of a value. */
static sweep find_unrolled_sweep(const tsr_graph *graph, int value)
{
    struct {
        int64_t first, last, count;
    } taken[TSR_MAX_NDIM] = {{0}};
    for (const tsr_node *node = graph->nodes.at; node < graph->nodes.at + graph->nodes.count; node++)
        for (int i = 0; i < tsr_node_ref_count(node); i++) {
            const tsr_ref *ref = tsr_node_ref(node, i);
            for (int axis = 0; ref->value == value && axis < ref->view.stored_ndim; axis++) {
                if (ref->view.axis[axis] >= 0) continue;
                const int64_t index = ref->view.offset[axis];
                taken[axis].first = taken[axis].count++ == 0 ? index : tsr_min64(taken[axis].first, index);
                taken[axis].last = tsr_max64(taken[axis].last, index);
            }
        }
    sweep found = {.steps = graph->loop.expected_runs > 1 ? graph->loop.expected_runs : 1};
    for (int axis = 0; axis < graph->values.at[value].shape.ndim; axis++) {
        const int64_t span = taken[axis].last - taken[axis].first + 1;
        if (span < LEAST_UNROLLED_STEPS || taken[axis].count < span) continue;
        found.axes |= 1U << axis;
        found.steps *= (double)span;
    }
    return found;
}

/* The axes along which an input is swept, if its slices are large and the loop passes over much of it. Otherwise 0. */
static uint32_t swept_axes(const tsr_machine *machine, const tsr_graph *graph, int value)
{
    const tsr_value *input = &graph->values.at[value];
    const int64_t least_slice = (int64_t)machine->ranks * LEAST_SHARE, elements = tsr_shape_count(&input->shape);
    if (elements < least_slice) return 0;
    const sweep found =
        input->moving_axes ? (sweep){input->moving_axes, graph->loop.expected_runs} : find_unrolled_sweep(graph, value);
    int64_t slices = 1;
    for (int axis = 0; axis < input->shape.ndim; axis++)
        if (found.axes >> axis & 1) slices *= input->shape.extent[axis];
    return elements / slices >= least_slice && 2 * found.steps >= (double)slices ? found.axes : 0;
}

static bool splits_any(const tsr_layout *layout, uint32_t axes)
{
    for (int axis = 0; axis < layout->shape.ndim; axis++)
        if (axes >> axis & 1 && layout->least.extent[axis] < layout->shape.extent[axis]) return true;
    return false;
}

/* The swept axes of an input that must move to have them whole, or 0. */
static uint32_t axes_to_join(const tsr_machine *machine, const tsr_graph *graph, int value)
{
    const uint32_t axes = swept_axes(machine, graph, value);
    return splits_any(graph->values.at[value].store->layout, axes) ? axes : 0;
}

static bool graph_reads(const tsr_graph *graph, int value)
{
    for (int i = 0; i < graph->nodes.count; i++)
        for (int j = 0; j < graph->nodes.at[i].operand_count; j++)
            if (graph->nodes.at[i].operands[j]->value == value) return true;
    return false;
}

/* A move holds a tensor twice for a moment, which a memory limit may not allow. Either all the large swept tensors move
 * or none does, since one that stayed behind would be sent slice by slice. */
bool tsr_sweep_needs_moves(const tsr_machine *machine, const tsr_graph *graph)
{
    if (machine->ranks == 1 || machine->memory_limit > 0) return false;
    if (!graph->loop.moves && !writes_many_slices(graph)) return false;
    bool has_recurrence = false, has_move = false;
    for (int i = 0; i < graph->inputs.count; i++) {
        const int value = graph->inputs.at[i];
        const tsr_store *store = graph->values.at[value].store;
        const uint32_t axes = swept_axes(machine, graph, value);
        if (!axes) continue;
        has_recurrence |= tsr_graph_writes(graph, value) && graph_reads(graph, value);
        if (!splits_any(store->layout, axes)) continue;
        if (!tsr_store_may_move(store) || store->is_anchored) return false;
        has_move = true;
    }
    return has_recurrence && has_move;
}

void tsr_sweep_hash(const tsr_machine *machine, const tsr_graph *graph, tsr_hash *key)
{
    if (!tsr_sweep_needs_moves(machine, graph)) return;
    for (int i = 0; i < graph->inputs.count; i++) tsr_hash_word(key, axes_to_join(machine, graph, graph->inputs.at[i]));
}

void tsr_sweep_list_moves(tsr_planner *planner, const tsr_graph *graph, tsr_schedule *schedule)
{
    if (!tsr_sweep_needs_moves(planner->machine, graph)) return;
    for (int i = 0; i < graph->inputs.count; i++) {
        const int value = graph->inputs.at[i];
        const tsr_value *input = &graph->values.at[value];
        const uint32_t axes = axes_to_join(planner->machine, graph, value);
        if (!axes) continue;
        int parts[TSR_MAX_NDIM];
        for (int axis = 0; axis < input->shape.ndim; axis++) parts[axis] = axes >> axis & 1 ? TSR_WHOLE : TSR_SPLIT;
        const tsr_layout *layout = tsr_planner_layout(
            planner, tsr_layout_on_nodes(planner->machine, &input->shape, parts, input->store->layout->order));
        tsr_moves_add(planner, schedule, value, layout, TSR_MOVE_FOR_SWEEP);
    }
}

#include "dist/runtime/sweeps.h"

#include "dist/runtime/moves.h"

/* With fewer elements of a slice for each rank, a step's cost is its overhead, however many ranks share it. */
enum { LEAST_SHARE = 1024 };

static bool is_swept_across_ranks(const tsr_value *input)
{
    const tsr_layout *layout = input->store->layout;
    for (int axis = 0; axis < input->shape.ndim && layout->holders > 0; axis++)
        if (input->moving_axes >> axis & 1 && layout->least.extent[axis] < input->shape.extent[axis]) return true;
    return false;
}

/* Whether the slices are large, and the loop is long enough to pass over much of the tensor. */
static bool is_worth_moving(const tsr_machine *machine, const tsr_graph *graph, const tsr_value *input)
{
    int64_t slice = 1, steps = 1;
    for (int axis = 0; axis < input->shape.ndim; axis++)
        if (input->moving_axes >> axis & 1)
            steps *= input->shape.extent[axis];
        else
            slice *= input->shape.extent[axis];
    return slice >= (int64_t)machine->ranks * LEAST_SHARE && 2 * graph->loop.expected_runs >= (double)steps;
}

static bool graph_reads(const tsr_graph *graph, int value)
{
    for (int i = 0; i < graph->nodes.count; i++)
        for (int j = 0; j < graph->nodes.at[i].operand_count; j++)
            if (graph->nodes.at[i].operands[j]->value == value) return true;
    return false;
}

static bool must_move(const tsr_machine *machine, const tsr_graph *graph, const tsr_value *input)
{
    return is_swept_across_ranks(input) && is_worth_moving(machine, graph, input);
}

/* A move holds a tensor twice for a moment, which a memory limit may not allow. Either all the large swept tensors move
 * or none does, since one that stayed behind would be sent slice by slice. */
static bool needs_moves(const tsr_machine *machine, const tsr_graph *graph)
{
    if (!graph->loop.moves || machine->ranks == 1 || machine->memory_limit > 0) return false;
    bool has_recurrence = false;
    for (int i = 0; i < graph->inputs.count; i++) {
        const int value = graph->inputs.at[i];
        const tsr_value *input = &graph->values.at[value];
        if (!must_move(machine, graph, input)) continue;
        if (!tsr_store_may_move(input->store) || input->store->is_anchored) return false;
        has_recurrence |= tsr_graph_writes(graph, value) && graph_reads(graph, value);
    }
    return has_recurrence;
}

void tsr_sweep_hash(const tsr_machine *machine, const tsr_graph *graph, tsr_hash *key)
{
    if (!needs_moves(machine, graph)) return;
    for (int i = 0; i < graph->inputs.count; i++) {
        const tsr_value *input = &graph->values.at[graph->inputs.at[i]];
        tsr_hash_word(key, must_move(machine, graph, input) ? input->moving_axes : 0);
    }
}

void tsr_sweep_list_moves(tsr_planner *planner, const tsr_graph *graph, tsr_schedule *schedule)
{
    if (!needs_moves(planner->machine, graph)) return;
    for (int i = 0; i < graph->inputs.count; i++) {
        const int value = graph->inputs.at[i];
        const tsr_value *input = &graph->values.at[value];
        if (!must_move(planner->machine, graph, input)) continue;
        int parts[TSR_MAX_NDIM];
        for (int axis = 0; axis < input->shape.ndim; axis++)
            parts[axis] = input->moving_axes >> axis & 1 ? TSR_WHOLE : TSR_SPLIT;
        const tsr_layout *layout = tsr_planner_layout(
            planner, tsr_layout_on_nodes(planner->machine, &input->shape, parts, input->store->layout->order));
        tsr_moves_add(planner, schedule, value, layout, false);
    }
}

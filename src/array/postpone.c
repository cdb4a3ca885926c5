/* Time tiling needs several steps of a loop in one graph. So the steps of a stencil are not flushed one by one. */
#include "src/array/tracer.h"
#include "src/graph/operation.h"

enum { MOST_STEPS = 64 };

/* Whether a view reads most of a large value, but not all. */
static bool is_large_shift(const tsr_tracer *tracer, const tsr_ref *ref)
{
    if (ref->value < 0) return false;
    const int64_t count = tsr_shape_count(&tracer->graph.values.at[ref->value].shape);
    const bool is_large = count * (int64_t)tsr_dtype_size(ref->dtype) >= tracer->runner.least_tiled;
    const int64_t read = tsr_shape_count(&ref->view.shape);
    return is_large && read < count && 2 * read >= count;
}

/* The pieces of a roll are shifts too, and so one of them is large. */
static bool is_stencil(const tsr_tracer *tracer)
{
    const tsr_graph *graph = &tracer->graph;
    bool has_shifts = false;
    for (int number = 0; number < graph->nodes.count; number++) {
        const tsr_node *node = &graph->nodes.at[number];
        tsr_primitive primitive = {0};
        if (!node->operation->express || (tsr_node_is_primitive(node, &primitive) && primitive.folded)) return false;
        for (int i = 0; i < node->operand_count && !has_shifts; i++)
            has_shifts = is_large_shift(tracer, node->operands[i]);
    }
    return has_shifts;
}

/* A value of the caller's that a step replaces is held until the flush, and would be a third copy of the state.
 * Steps go in pairs, after which a loop that swaps two arrays records the same graph again. */
bool tsr_step_postpone(tsr_tracer *tracer)
{
    tsr_loops_state *loops = &tracer->loops;
    const tsr_graph *graph = &tracer->graph;
    const int steps = loops->postponed + 1, step_nodes = graph->nodes.count / steps;
    if (loops->has_flushed || graph->loop.moves || tracer->first_displaced || steps == MOST_STEPS) return false;
    if (graph->nodes.count + (steps % 2 ? 1 : 2) * step_nodes >= TSR_FLUSH_NODES) return false;
    if (!is_stencil(tracer)) return false;
    loops->postponed = steps;
    return true;
}

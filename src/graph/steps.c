#include "src/graph/steps.h"

#include "src/graph/operation.h"

/* A shift reads most of a value, but not all. One of the pieces of a roll does so too. */
static bool is_large_shift(const tsr_graph *graph, const tsr_ref *ref, int64_t least_bytes)
{
    if (ref->value < 0) return false;
    const int64_t count = tsr_shape_count(&graph->values.at[ref->value].shape),
                  read = tsr_shape_count(&ref->view.shape);
    return count * (int64_t)tsr_dtype_size(ref->dtype) >= least_bytes && read < count && 2 * read >= count;
}

bool tsr_graph_is_stencil(const tsr_graph *graph, int64_t least_bytes)
{
    bool has_shifts = false;
    for (int number = 0; number < graph->nodes.count; number++) {
        const tsr_node *node = &graph->nodes.at[number];
        tsr_primitive primitive = {0};
        if (!node->operation->express || (tsr_node_is_primitive(node, &primitive) && primitive.folded)) return false;
        for (int i = 0; i < node->operand_count && !has_shifts; i++)
            has_shifts = is_large_shift(graph, node->operands[i], least_bytes);
    }
    return has_shifts;
}

#include "dist/runtime/short_shares.h"

#include "dist/runtime/runtime.h"

bool tsr_short_is_spread(const tsr_graph *graph, const tsr_ref *ref)
{
    const tsr_store *store = ref->value < 0 ? NULL : graph->values.at[ref->value].store;
    return store && !tsr_layout_is_replicated(store->layout);
}

tsr_view tsr_short_fetched_view(const tsr_view *view)
{
    tsr_view fetched = *view;
    const uint32_t repeating = tsr_view_broadcast_axes(view);
    for (int axis = 0; axis < view->shape.ndim; axis++)
        if (repeating >> axis & 1) fetched.shape.extent[axis] = 1;
    return fetched;
}

size_t tsr_short_fetched_bytes(const tsr_ref *ref)
{
    const tsr_view fetched = tsr_short_fetched_view(&ref->view);
    return tsr_short_bytes(ref->dtype, &fetched.shape);
}

static bool is_whole(const tsr_graph *graph, const tsr_ref *ref)
{
    return tsr_view_is_whole(&ref->view, &graph->values.at[ref->value].shape);
}

static bool has_spread_input(const tsr_graph *graph)
{
    for (int i = 0; i < graph->inputs.count; i++)
        if (!tsr_layout_is_replicated(graph->values.at[graph->inputs.at[i]].store->layout)) return true;
    return false;
}

/* The nodes are taken from the last, so that all the readers of a result come before it. */
void tsr_short_shares_find(const tsr_context *ctx, const tsr_graph *graph, tsr_short_shares *out)
{
    const bool is_small = graph->nodes.count <= TSR_MOST_SHARED_VALUES && graph->values.count <= TSR_MOST_SHARED_VALUES;
    out->count = is_small && ctx->machine.all_host && has_spread_input(graph) ? graph->nodes.count : 0;
    if (out->count == 0) return;
    const tsr_ref *readers[TSR_MOST_SHARED_VALUES];
    bool is_read[TSR_MOST_SHARED_VALUES];
    for (int value = 0; value < graph->values.count; value++) {
        readers[value] = NULL;
        is_read[value] = false;
    }
    for (int i = out->count - 1; i >= 0; i--) {
        const tsr_node *node = &graph->nodes.at[i];
        const tsr_ref *target = node->results, *owners = NULL;
        const tsr_value *value = &graph->values.at[target->value];
        tsr_primitive primitive;
        if (tsr_short_is_spread(graph, target))
            owners = target;
        else if (!value->store && !value->kept && is_whole(graph, target))
            owners = readers[target->value];
        if (!tsr_node_is_primitive(node, &primitive) || primitive.folded) owners = NULL;
        out->owners[i] = owners;
        for (int j = 0; j < node->operand_count; j++) {
            const tsr_ref *ref = node->operands[j];
            if (ref->value < 0) continue;
            const bool has_same_readers = !is_read[ref->value] || readers[ref->value] == owners;
            readers[ref->value] = has_same_readers && is_whole(graph, ref) ? owners : NULL;
            is_read[ref->value] = true;
        }
    }
}

/* The two views may differ along the axes that are whole in every block, as those of a sweep do. */
bool tsr_short_is_at_hand(const tsr_graph *graph, const tsr_ref *operand, const tsr_ref *owners)
{
    if (!owners) return false;
    const tsr_layout *layout = graph->values.at[operand->value].store->layout;
    if (!tsr_layout_same_boxes(layout, graph->values.at[owners->value].store->layout)) return false;
    const tsr_view *read = &operand->view, *written = &owners->view;
    for (int j = 0; j < layout->shape.ndim; j++) {
        const bool is_split = layout->least.extent[j] < layout->shape.extent[j];
        const bool walks_alike = read->axis[j] == written->axis[j] && read->offset[j] == written->offset[j] &&
                                 read->step[j] == written->step[j];
        if (is_split && !walks_alike) return false;
    }
    return tsr_shape_equal(&read->shape, &written->shape);
}

void tsr_short_count_fetches(const tsr_context *ctx, const tsr_graph *graph, tsr_figures *figures)
{
    tsr_short_shares shares;
    tsr_short_shares_find(ctx, graph, &shares);
    for (int i = 0; i < graph->nodes.count; i++)
        for (int j = 0; j < graph->nodes.at[i].operand_count; j++) {
            const tsr_ref *ref = graph->nodes.at[i].operands[j];
            if (!tsr_short_is_spread(graph, ref) || tsr_shape_count(&ref->view.shape) == 0) continue;
            if (tsr_short_is_at_hand(graph, ref, tsr_short_owners(&shares, i))) continue;
            const tsr_view fetched = tsr_short_fetched_view(&ref->view);
            figures->collectives++;
            const size_t bytes = (size_t)tsr_shape_count(&fetched.shape) * tsr_dtype_size(ref->dtype);
            figures->bytes_received += bytes;
            figures->bytes_sent += bytes;
        }
}

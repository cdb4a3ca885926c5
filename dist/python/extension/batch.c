#include "dist/python/extension/batch.h"

#include "src/array/tracer.h"
#include "src/graph/operation.h"

enum {
    LEAST_NODES = TSR_FLUSH_NODES / 2,
    MOST_VALUES = 4 * TSR_FLUSH_NODES, /* Failed calls leave values and scalars behind, but no nodes. */
    MOST_SCALARS = 1 << 16,
    SIGNATURE_NODES = 3,
    LIKELY_RUNS = 100, /* A batch that fills up is taken for part of a loop that is this many batches long. */
    MOST_FIXED_VIEWS =
        40, /* A batch with more different subscripts than this is taken to index by a loop's variable. */
};

static uint64_t signature_of(const tsr_graph *graph, int last)
{
    tsr_hash hash = {0};
    for (const tsr_node *node = &graph->nodes.at[last + 1 - SIGNATURE_NODES]; node <= &graph->nodes.at[last]; node++) {
        tsr_hash_word(&hash, node->operation->key + node->results->dtype);
        tsr_primitive primitive;
        if (tsr_node_is_primitive(node, &primitive)) tsr_hash_word(&hash, primitive.op);
        for (int i = 0; i < node->operand_count; i++) tsr_hash_word(&hash, node->operands[i]->value < 0);
    }
    return hash.low | 1;
}

/* A write ends a statement. Otherwise the result that is read most often is most likely a loop's state. */
static uint64_t choose_anchor(const tsr_graph *graph)
{
    int weight[MOST_VALUES] = {0};
    bool is_made[MOST_VALUES] = {false}, is_write[TSR_FLUSH_NODES];
    for (int i = 0; i < graph->nodes.count; i++) {
        const tsr_node *node = &graph->nodes.at[i];
        const int result = node->results->value;
        is_write[i] = is_made[result] || graph->values.at[result].store;
        is_made[result] = true;
        for (int j = 0; j < node->operand_count; j++)
            if (node->operands[j]->value >= 0) weight[node->operands[j]->value]++;
    }
    uint64_t anchor = 1;
    int most = -1;
    for (int i = graph->nodes.count / 2; i + 1 < graph->nodes.count; i++) {
        const tsr_node *node = &graph->nodes.at[i];
        const int score = is_write[i] ? INT32_MAX : weight[node->results->value];
        if (node->position == node[1].position || score < most) continue;
        const uint64_t signature = signature_of(graph, i);
        if (score > most || signature < anchor) anchor = signature;
        most = score;
    }
    return anchor;
}

void py_batch_extend(py_batch *batch, const tsr_graph *graph)
{
    const int nodes = graph->nodes.count;
    batch->calls++;
    batch->is_full =
        nodes >= TSR_FLUSH_NODES || graph->values.count >= MOST_VALUES || graph->scalars.count >= MOST_SCALARS;
    if (batch->is_full || nodes < LEAST_NODES) return;
    if (!batch->anchor) batch->anchor = choose_anchor(graph);
    batch->is_full = signature_of(graph, nodes - 1) == batch->anchor;
}

static bool has_moving_views(const tsr_graph *graph)
{
    uint64_t seen[4] = {0};
    int different = 0;
    for (int i = 0; i < graph->nodes.count && different <= MOST_FIXED_VIEWS; i++)
        for (int j = 0; j < tsr_node_ref_count(&graph->nodes.at[i]); j++) {
            const tsr_view *view = &tsr_node_ref(&graph->nodes.at[i], j)->view;
            tsr_hash hash = {0};
            tsr_hash_numbers(&hash, view->stored_ndim, view->offset);
            tsr_hash_numbers(&hash, view->shape.ndim, view->shape.extent);
            uint64_t *word = &seen[hash.low >> 62];
            const uint64_t bit = UINT64_C(1) << (hash.low & 63);
            different += !(*word & bit);
            *word |= bit;
        }
    return different > MOST_FIXED_VIEWS;
}

void py_batch_describe(py_batch *batch, tsr_graph *graph)
{
    graph->loop.moves = true;
    graph->loop.changes_extents = has_moving_views(graph);
    graph->loop.expected_runs = batch->is_full ? LIKELY_RUNS : 0;
    *batch = (py_batch){0};
}

#include "dist/python/extension/batch.h"

#include <math.h>

#include "dist/runtime/short_path.h"
#include "src/array/tracer.h"
#include "src/graph/operation.h"

enum {
    LEAST_NODES = TSR_FLUSH_NODES / 2,
    MOST_VALUES = 4 * TSR_FLUSH_NODES, /* Failed calls leave values and scalars behind, but no nodes. */
    MOST_SCALARS = 1 << 16,
    MOST_VECTOR_NODES = 32,
    SIGNATURE_NODES = 6,
    LIKELY_RUNS = 100, /* A batch that fills up is taken for part of a loop that is this many batches long. */
    MOST_SHORT_BYTES = 256 << 10, /* A larger node is worth a plan, even if that runs only once. */
    EDGE = 8,                     /* Halos and boundaries lie within this distance of an array's ends. */
    NODES_PER_MOVING_VIEW = 32
};

/* A rank does about this many operations in a few seconds. Ctrl-C waits for them. */
static const double most_host_work = 0x1p34, most_device_work = 0x1p38;

static uint64_t signature_of(const tsr_graph *graph, int last)
{
    tsr_hash hash = {0};
    for (int number = last < SIGNATURE_NODES ? 0 : last + 1 - SIGNATURE_NODES; number <= last; number++) {
        const tsr_node *node = &graph->nodes.at[number];
        tsr_primitive primitive = {0};
        tsr_node_is_primitive(node, &primitive);
        uint64_t traits = primitive.op << 16 | node->results->dtype << 8 | (unsigned)node->results->view.shape.ndim;
        for (int i = 0; i < node->operand_count; i++) traits = 2 * traits + (node->operands[i]->value < 0);
        tsr_hash_word(&hash, node->operation->key + traits);
    }
    return hash.low | 1;
}

/* Set `crossing[i]` to the bytes that a cut after node i would have to store, as far as later nodes tell. */
static void measure_cuts(const tsr_graph *graph, double *crossing)
{
    bool is_needed[MOST_VALUES] = {false};
    int first_use[MOST_VALUES];
    for (int i = graph->nodes.count - 1; i >= 0; i--)
        for (int j = 0; j < tsr_node_ref_count(&graph->nodes.at[i]); j++) {
            const int number = tsr_node_ref(&graph->nodes.at[i], j)->value;
            if (number >= 0) first_use[number] = graph->values.at[number].store ? -1 : i;
        }
    double bytes = 0;
    for (int i = graph->nodes.count - 1; i >= 0; i--) {
        crossing[i] = bytes;
        for (int j = 0; j < tsr_node_ref_count(&graph->nodes.at[i]); j++) {
            const int number = tsr_node_ref(&graph->nodes.at[i], j)->value;
            if (number < 0 || is_needed[number] == (first_use[number] < i)) continue;
            const tsr_value *value = &graph->values.at[number];
            const double size = (double)tsr_shape_count(&value->shape) * (double)tsr_dtype_size(value->dtype);
            is_needed[number] = !is_needed[number];
            bytes += is_needed[number] ? size : -size;
        }
    }
}

static bool ends_call(const tsr_graph *graph, int node)
{
    return graph->nodes.at[node].position != graph->nodes.at[node + 1].position;
}

/* A step most likely ends where the least is handed on. Of such places it takes the one before the most temporaries,
 * since just after them Python may still have names for them, and they would be stored. Only the earlier nodes are
 * considered, since the uses of the others' results are still to come. */
static int choose_cut(const tsr_graph *graph)
{
    double crossing[TSR_FLUSH_NODES], least = INFINITY;
    measure_cuts(graph, crossing);
    const int first = graph->nodes.count / 8, end = graph->nodes.count * 5 / 8;
    for (int i = first; i < end; i++)
        if (ends_call(graph, i)) least = fmin(least, crossing[i]);
    int cut = first;
    double ahead = 0, most_ahead = -INFINITY;
    for (int i = graph->nodes.count - 2; i >= first; i--) {
        ahead += crossing[i + 1];
        if (!ends_call(graph, i) || crossing[i] > least * (1 + 0x1p-6)) continue;
        const bool wins_tie = ahead == most_ahead && signature_of(graph, i) < signature_of(graph, cut);
        if (i < end && (ahead > most_ahead || wins_tie)) cut = i, most_ahead = ahead;
        ahead = 0;
    }
    return cut;
}

/* A cut within a step could store what fusion never would. So heavy work ends only once two steps have been seen. */
static bool ends_heavy_step(const tsr_graph *graph)
{
    const int last = graph->nodes.count - 1;
    if (last < 2 * SIGNATURE_NODES) return false;
    const uint64_t signature = signature_of(graph, last);
    if (signature != signature_of(graph, choose_cut(graph))) return false;
    for (int i = last / 2; i < last; i++)
        if (signature_of(graph, i) == signature) return true;
    return false;
}

static int64_t positions_of(const tsr_node *node)
{
    const int64_t results = node->result_count > 0 ? tsr_shape_count(&node->results->view.shape) : 0;
    return node->operand_count > 0 ? tsr_max64(results, tsr_shape_count(&node->operands[0]->view.shape)) : results;
}

static double work_of(const tsr_node *node, int64_t positions)
{
    enum { UNFUSED_PASSES = 16 };
    if (node->operation->work) return node->operation->work(node);
    return (node->operation->express ? 1 : UNFUSED_PASSES) * (double)positions;
}

static bool suits_vectors(const tsr_machine *machine, const tsr_graph *graph, const tsr_node *node, int64_t positions)
{
    if (!machine->all_host || positions > PY_LONGEST_VECTOR) return false;
    for (int i = 0; i < tsr_node_ref_count(node); i++) {
        const tsr_ref *ref = tsr_node_ref(node, i);
        if (ref->view.shape.ndim > 1) return false;
        if (machine->ranks == 1 || ref->value < 0) continue;
        const tsr_value *value = &graph->values.at[ref->value];
        if (value->store ? !tsr_layout_is_replicated(value->store->layout)
                         : tsr_shape_count(&value->shape) > TSR_MOST_REPLICATED)
            return false;
    }
    return true;
}

static bool is_complete(py_batch *batch, const tsr_machine *machine, const tsr_graph *graph)
{
    const int nodes = graph->nodes.count;
    if (nodes >= TSR_FLUSH_NODES || graph->values.count >= MOST_VALUES || graph->scalars.count >= MOST_SCALARS)
        return true;
    if (batch->vector_nodes >= MOST_VECTOR_NODES && batch->largest <= PY_LONGEST_VECTOR) return true;
    if (batch->work >= (machine->all_host ? most_host_work : most_device_work) * machine->ranks) {
        const tsr_node *last = &graph->nodes.at[nodes - 1];
        const bool is_stored_anyway =
            !last->operation->express && 16 * work_of(last, positions_of(last)) >= batch->work;
        if (is_stored_anyway || ends_heavy_step(graph)) return true;
    }
    if (nodes < LEAST_NODES) return false;
    if (!batch->anchor) batch->anchor = signature_of(graph, choose_cut(graph));
    return signature_of(graph, nodes - 1) == batch->anchor;
}

void py_batch_extend(py_batch *batch, const tsr_machine *machine, const tsr_graph *graph)
{
    for (; batch->nodes < graph->nodes.count; batch->nodes++) {
        const tsr_node *node = &graph->nodes.at[batch->nodes];
        const int64_t positions = positions_of(node);
        batch->largest = tsr_max64(batch->largest, positions);
        batch->work += work_of(node, positions);
        batch->vector_nodes = suits_vectors(machine, graph, node, positions) ? batch->vector_nodes + 1 : 0;
    }
    batch->calls++;
    batch->is_full = is_complete(batch, machine, graph);
}

/* The hash of where a view starts or ends far from its value's edges, or 0 if it does so nowhere. */
static uint64_t inner_bounds_of(const tsr_view *view, const tsr_shape *stored)
{
    tsr_hash hash = {0};
    for (int j = 0; j < view->stored_ndim; j++) {
        const int64_t steps = view->axis[j] < 0 ? 0 : view->shape.extent[view->axis[j]] - 1;
        const int64_t ends[] = {view->offset[j], view->offset[j] + steps * view->step[j]};
        for (int side = 0; side < 2; side++)
            if (ends[side] >= EDGE && ends[side] < stored->extent[j] - EDGE) tsr_hash_word(&hash, (uint64_t)ends[side]);
    }
    return hash.low;
}

/* Many different subscripts in the midst of arrays are taken to come from a loop's variable. */
static bool has_moving_views(const tsr_graph *graph)
{
    uint64_t seen[4] = {0};
    int different = 0;
    for (int i = 0; i < graph->nodes.count; i++)
        for (int j = 0; j < tsr_node_ref_count(&graph->nodes.at[i]); j++) {
            const tsr_ref *ref = tsr_node_ref(&graph->nodes.at[i], j);
            const uint64_t hash = ref->value < 0 ? 0 : inner_bounds_of(&ref->view, &graph->values.at[ref->value].shape);
            const uint64_t bit = UINT64_C(1) << (hash & 63);
            if (!hash || seen[hash >> 62] & bit) continue;
            seen[hash >> 62] |= bit;
            if (++different * NODES_PER_MOVING_VIEW >= graph->nodes.count) return true;
        }
    return false;
}

/* A graph that moves may take the short path, but is never tiled. Kernels are compiled only if their extents recur. */
void py_batch_describe(py_batch *batch, tsr_graph *graph)
{
    int64_t largest = 0;
    int as_large = 0;
    bool is_short = true;
    for (const tsr_node *node = graph->nodes.at; node < graph->nodes.at + graph->nodes.count; node++) {
        const int64_t positions = positions_of(node);
        const size_t size = node->result_count > 0 ? tsr_dtype_size(node->results->dtype) : 1;
        is_short &= positions * (int64_t)size <= MOST_SHORT_BYTES;
        as_large = positions > largest ? 1 : as_large + (positions == largest);
        largest = tsr_max64(largest, positions);
    }
    const bool is_moving = has_moving_views(graph);
    const bool extents_recur = !is_moving || as_large * NODES_PER_MOVING_VIEW >= graph->nodes.count;
    graph->loop.moves = largest <= TSR_SHORT_BEST_POSITIONS || (is_moving && is_short);
    graph->loop.changes_extents = is_moving;
    graph->loop.expected_runs = batch->is_full && extents_recur ? LIKELY_RUNS : 0;
    *batch = (py_batch){0};
}

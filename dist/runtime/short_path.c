#include "dist/runtime/short_path.h"

#include <stdlib.h>

#include "dist/runtime/backing.h"
#include "dist/runtime/runtime.h"
#include "dist/runtime/short_evaluation.h"
#include "dist/runtime/short_places.h"
#include "dist/runtime/short_shares.h"

typedef struct short_step {
    tsr_step step;
    tsr_context *ctx;
    const tsr_schedule *schedule;
    tsr_storage *storages; /* Each port has one. */
    const tsr_graph *graph;
} short_step;

/* Whether the host's loops give what this node would give in a plan, up to the order of a fold. */
static bool suits_host(const tsr_machine *machine, const tsr_node *node)
{
    tsr_primitive primitive;
    if (!tsr_node_is_primitive(node, &primitive))
        return node->operation->evaluate && machine->all_host && node->operand_count <= TSR_SHORT_MOST_OPERANDS;
    const tsr_dtype dtype = node->operands[node->operand_count - 1]->dtype;
    if (primitive.folded && machine->reproducible && tsr_dtype_kind(dtype) & TSR_KINDS_INEXACT) return false;
    return (machine->all_host && machine->like_devices) || !tsr_op_is_approximate(primitive.op, dtype);
}

/* At most this many bytes lie between the first and the last element of a view, in any rank's block. */
static size_t span_of(const tsr_graph *graph, const tsr_ref *ref)
{
    const tsr_store *store = ref->value < 0 ? NULL : graph->values.at[ref->value].store;
    if (!store || tsr_shape_count(&ref->view.shape) == 0) return 0;
    int64_t stride[TSR_MAX_NDIM], elements = 1;
    tsr_shape_strides(&store->shape, store->layout->order, stride);
    for (int j = 0; j < store->shape.ndim; j++) {
        int64_t lo = 0, hi = 0;
        tsr_view_stored_range(&ref->view, j, &lo, &hi);
        elements += (hi - 1 - lo) * stride[j];
    }
    return (size_t)tsr_min64(elements, TSR_SHORT_PATH_BYTES) * tsr_dtype_size(ref->dtype);
}

/* A fold has a position for each term. */
static const tsr_shape *shape_of(const tsr_node *node, const tsr_ref *ref)
{
    return node->operation->evaluate ? &ref->view.shape : &node->operands[0]->view.shape;
}

/* A node may need a copy of each reference, all of one that it fetches, and on a device all that lies within one. */
static size_t bytes_for_node(const tsr_machine *machine, const tsr_graph *graph, const tsr_node *node)
{
    size_t copies = 0, span = 0;
    for (int i = 0; i < tsr_node_ref_count(node); i++) {
        const tsr_ref *ref = tsr_node_ref(node, i);
        copies += tsr_short_bytes(ref->dtype, shape_of(node, ref));
        const bool is_input = ref->value >= 0 && graph->values.at[ref->value].store;
        if (machine->all_host ? tsr_short_is_spread(graph, ref) : is_input) copies += tsr_short_fetched_bytes(ref);
        if (!machine->all_host && span_of(graph, ref) > span) span = span_of(graph, ref);
    }
    return copies + span;
}

/* Results here are replicated, but a caller expects one with all the axes of its array to be laid out like that. What
 * is brought from a device is measured by the strides of a plain block. */
static bool suits_backing(const tsr_machine *machine, const tsr_graph *graph, int input)
{
    const int ndim = graph->values.at[input].shape.ndim;
    for (const tsr_value *value = graph->values.at; value < graph->values.at + graph->values.count; value++)
        if (value->kept && !value->store && value->shape.ndim >= ndim) return false;
    const bool is_plain = !tsr_store_special_storage(graph->values.at[input].store);
    return (machine->all_host || is_plain) && tsr_graph_views_may_move(graph, input);
}

/* The scratch memory holds the table of values and the values that the graph makes, and then one node's needs. */
tsr_short_fit tsr_short_path_fit(const tsr_context *ctx, const tsr_graph *graph)
{
    if (graph->values.count > TSR_SHORT_MOST_VALUES) return TSR_SHORT_UNFIT;
    size_t passing = 0;
    bool is_best = ctx->machine.all_host;
    for (int i = 0; i < graph->values.count; i++) {
        const tsr_value *value = &graph->values.at[i];
        if (!value->store && tsr_shape_count(&value->shape) > TSR_SHORT_PATH_BYTES) return TSR_SHORT_UNFIT;
        if (value->store && value->store->backing && !suits_backing(&ctx->machine, graph, i)) return TSR_SHORT_UNFIT;
        if (value->store) is_best &= tsr_layout_is_replicated(value->store->layout);
    }
    for (int i = 0; i < graph->nodes.count; i++) {
        const tsr_node *node = &graph->nodes.at[i];
        if (!suits_host(&ctx->machine, node)) return TSR_SHORT_UNFIT;
        const int64_t positions = tsr_shape_count(shape_of(node, node->results));
        if (positions > TSR_SHORT_PATH_BYTES) return TSR_SHORT_UNFIT;
        const size_t bytes = bytes_for_node(&ctx->machine, graph, node);
        if (bytes > passing) passing = bytes;
        is_best &= positions <= TSR_SHORT_BEST_POSITIONS;
    }
    size_t offsets[TSR_SHORT_MOST_VALUES];
    const size_t lasting = tsr_short_table_bytes(graph) + tsr_short_place_values(graph, offsets);
    if (lasting + passing > TSR_SHORT_PATH_BYTES) return TSR_SHORT_UNFIT;
    return is_best ? TSR_SHORT_BEST : TSR_SHORT_POSSIBLE;
}

tsr_hash tsr_short_path_key(const tsr_graph *graph)
{
    tsr_hash key = {.low = 1}; /* The keys of planned graphs start from zeros. */
    tsr_hash_word(&key, (uint64_t)graph->values.count);
    for (int i = 0; i < graph->values.count; i++) {
        const tsr_value *value = &graph->values.at[i];
        if (!value->store && !value->kept) continue;
        const int64_t traits[] = {i, value->dtype, value->shape.ndim, value->store ? tsr_graph_writes(graph, i) : -1};
        tsr_hash_numbers(&key, sizeof traits / sizeof *traits, traits);
        tsr_hash_numbers(&key, value->shape.ndim, value->shape.extent);
        if (value->store) tsr_store_hash_blocks(value->store, &key);
    }
    return key;
}

static tsr_status run_step(tsr_step *step, tsr_run *run)
{
    const short_step *self = (short_step *)step;
    return tsr_short_evaluate(self->ctx, self->schedule, self->storages, self->graph, run);
}

static tsr_status prepare(tsr_step *step, tsr_device *device)
{
    (void)device;
    char **memory = &((short_step *)step)->ctx->runtime->short_path_memory;
    if (!*memory) *memory = aligned_alloc(TSR_SHORT_LINE, TSR_SHORT_PATH_BYTES);
    return *memory ? TSR_OK : tsr_fail(TSR_ERR_MEMORY, "out of memory for the temporaries of small work");
}

static void add_port(const tsr_graph *graph, int number, short_step *self, tsr_schedule *schedule)
{
    const tsr_value *value = &graph->values.at[number];
    const tsr_store *store = value->store;
    const tsr_port added = {number,
                            number,
                            schedule->ports.count,
                            .reads = store != NULL,
                            .writes = !store || tsr_graph_writes(graph, number),
                            .is_result = !store,
                            .dtype = value->dtype};
    schedule->buffer_of[number] = TSR_PUSH(&schedule->arena, schedule->ports, added);
    tsr_port *port = &schedule->ports.at[added.buffer];
    port->layout = store ? tsr_layout_retain(store->layout)
                         : tsr_layout_replicated(self->ctx->machine.ranks, &value->shape, TSR_ROW_MAJOR);
    if (!port->layout) tsr_reraise(&schedule->arena, TSR_ERR_MEMORY);
    self->storages[added.buffer] =
        store ? tsr_store_storage(store, TSR_ON_DEVICE) : tsr_layout_storage(port->layout, self->ctx->rank);
    schedule->result_count += port->is_result;
}

void tsr_short_path_plan(tsr_context *ctx, const tsr_graph *graph, tsr_schedule *schedule)
{
    static const tsr_step_kind alone = {prepare, .run = run_step};
    static const tsr_step_kind together = {prepare, .run = run_step, .communicates = true};
    static const char label[] = "small work, operation by operation on every rank";
    tsr_arena *arena = &schedule->arena;
    short_step *self = TSR_NEW(arena, short_step, 1);
    *self = (short_step){
        {&alone, .label = label}, ctx, schedule, .storages = TSR_NEW(arena, tsr_storage, graph->values.count)};
    schedule->buffer_of = TSR_NEW(arena, int, graph->values.count);
    for (int i = 0; i < graph->values.count; i++) {
        const tsr_value *value = &graph->values.at[i];
        schedule->buffer_of[i] = -1;
        if (value->store || value->kept) add_port(graph, i, self, schedule);
        if (value->store && !tsr_layout_is_replicated(value->store->layout)) self->step.kind = &together;
    }
    schedule->steps = &self->step;
    schedule->memory = TSR_NEW(arena, tsr_memory, schedule->ports.count);
    schedule->figures = TSR_NEW(arena, tsr_figures, ctx->is_model ? ctx->machine.ranks : 1);
    (void)TSR_PUSH(arena, schedule->notes, (tsr_note){.text = label});
    schedule->is_short = true;
}

void tsr_short_path_aim(tsr_schedule *schedule, const tsr_graph *graph)
{
    short_step *self = (short_step *)schedule->steps;
    const tsr_context *ctx = self->ctx;
    self->graph = graph;
    tsr_figures figures = {.kernels = 1};
    if (self->step.kind->communicates) tsr_short_count_fetches(ctx, graph, &figures);
    schedule->notes.at[0].bytes_received = figures.bytes_received;
    for (int rank = 0; rank < (ctx->is_model ? ctx->machine.ranks : 1); rank++) schedule->figures[rank] = figures;
}

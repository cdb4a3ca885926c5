/* redistribute(a, parts): a copy in the layout that tsr_layout_create_on_nodes() names by those parts. It is anchored,
 * and an operand that is only a formula is computed there to begin with. */
#include "dist/ops/redistribute.h"

#include "dist/planner/planner.h"
#include "src/array/function.h"

static int infer(tsr_graph *graph, const tsr_node *node, tsr_value *result)
{
    (void)graph;
    *result = (tsr_value){node->operands[0]->dtype, .shape = node->operands[0]->view.shape};
    return 1;
}

static void hash(const tsr_node *node, tsr_hash *hash)
{
    tsr_hash_bytes(hash, node->parameters, TSR_MAX_NDIM * sizeof(int));
}

static void describe(const tsr_node *node, tsr_description *description)
{
    const int *parts = node->parameters;
    tsr_shape counts = {.ndim = node->operands[0]->view.shape.ndim};
    for (int axis = 0; axis < counts.ndim; axis++) counts.extent[axis] = parts[axis];
    description->parameters = tsr_label_of(", parts %s", tsr_shape_text(&counts).text);
}

static void place(tsr_planner *planner, tsr_statement *statement)
{
    const tsr_piece *source = statement->terms.at[0]->pieces;
    const tsr_layout *layout = tsr_planner_layout(
        planner, tsr_layout_on_nodes(planner->machine, &statement->shape, statement->node->parameters, TSR_ROW_MAJOR));
    tsr_placed *operand = &planner->placed.at[source->value],
               *result = &planner->placed.at[statement->effects.at[0].value];
    result->layout = layout;
    if (!tsr_view_is_whole(&source->view, &operand->layout->shape)) return;
    operand->preferred = layout;
    result->may_borrow = operand->layout == layout && !operand->storage;
}

static void lower(tsr_planner *planner, const tsr_statement *statement)
{
    tsr_term *load = statement->terms.at[0];
    const tsr_effect *result = &statement->effects.at[0];
    if (tsr_planner_borrow(planner, statement, result->value, load->pieces->value)) return;
    tsr_lower_kernel(planner, tsr_statement_store(&planner->script, result->value, &result->view, load));
}

static tsr_operation redistribution = {
    "redistribute", infer,          hash,           describe, .may_overlap = tsr_overlap_never,
    .place = place, .lower = lower, .anchors = true};
TSR_REGISTER_OPERATION(redistribution);

int tsr_to_parts(tsr_tracer *tracer, const tsr_object *given, int *parts)
{
    const int ranks = tracer->runner.ranks;
    if ((given->kind != TSR_OBJECT_TUPLE && given->kind != TSR_OBJECT_LIST) || given->count > TSR_MAX_NDIM)
        tsr_refuse(tracer, TSR_ERR_SHAPE, "parts must be a tuple with a count or None for each axis");
    for (int axis = 0; axis < given->count; axis++) {
        parts[axis] = TSR_SPLIT;
        if (!tsr_is_given(&given->items[axis])) continue;
        const int64_t count = tsr_to_int64(tracer, &given->items[axis], "a count of parts");
        if (count < 1 || count > ranks)
            tsr_refuse(tracer, TSR_ERR_ARGUMENT, "axis %d has %lld parts; use 1 to %d, or None", axis, (long long)count,
                       ranks);
        parts[axis] = (int)count;
    }
    tsr_require(tracer, tsr_layout_check_parts(ranks, given->count, parts));
    return given->count;
}

static tsr_object call_redistribute(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object a = tsr_trace_keep(tracer, tsr_to_tensor(tracer, arguments->at[0]));
    const int ndim = a.view->shape.ndim;
    int parts[TSR_MAX_NDIM] = {0};
    if (tsr_to_parts(tracer, arguments->at[1], parts) != ndim)
        tsr_refuse(tracer, TSR_ERR_SHAPE, "parts must have a count or None for each of the %d axes", ndim);
    const tsr_ref *stored = tsr_graph_stored(&tracer->graph, tsr_trace_read(tracer, &a));
    const tsr_node node = {&redistribution, parts, 1, .operands = &stored};
    return tsr_trace_result(tracer, tsr_graph_apply(&tracer->graph, &node, sizeof parts));
}

static const tsr_function functions[] = {
    {"redistribute", TSR_FORM_FUNCTION, TSR_SENDS_MOVED, call_redistribute, 0, 2, {"array", "parts"}},
    {0},
};
TSR_REGISTER_FUNCTIONS(functions);

/* The first position of the greatest or least element along some axes. The parameters are a tsr_searching. Each rank
 * searches its own block. If the axes are split, the ranks agree on the extreme, and then on its least position. */
#include <stdio.h>

#include "dist/planner/planner.h"
#include "src/device/routine.h"

struct choice {
    const tsr_layout *searchers; /* It has the operand's shape. */
    int own, overall;            /* These values are the extremes of a block and of all blocks, or -1 if not needed. */
};

static int infer(tsr_graph *graph, const tsr_node *node, tsr_value *result)
{
    (void)graph;
    const tsr_searching *searching = node->parameters;
    tsr_box kept = tsr_box_whole(&node->operands[0]->view.shape);
    tsr_box_project(&kept, searching->axes);
    *result = (tsr_value){TSR_INT64, .shape = tsr_box_shape(&kept)};
    return 1;
}

static void hash(const tsr_node *node, tsr_hash *hash)
{
    const tsr_searching *searching = node->parameters;
    tsr_hash_word(hash, (uint64_t)searching->axes << 32 | searching->op);
}

static void describe(const tsr_node *node, tsr_description *description)
{
    const tsr_searching *searching = node->parameters;
    description->name = searching->op == TSR_OP_MAXIMUM ? "argmax" : "argmin";
    tsr_describe_axes(searching->axes, description);
}

static void place(tsr_planner *planner, tsr_statement *statement)
{
    const uint32_t axes = ((const tsr_searching *)statement->node->parameters)->axes;
    const tsr_term *operand = statement->terms.at[0];
    const tsr_layout *searchers = tsr_planner_holders(planner, operand->pieces->value, &operand->pieces->view);
    const tsr_layout *layout = tsr_planner_layout(planner, tsr_layout_project(searchers, axes));
    if (layout->uncovered != 0) { /* The blocks of the result overlap in part, which cannot happen on one grid. */
        searchers = tsr_planner_grid(planner, &searchers->shape);
        layout = tsr_planner_layout(planner, tsr_layout_project(searchers, axes));
        tsr_planner_require(planner, statement, 0, searchers);
    }
    planner->placed.at[statement->effects.at[0].value].layout = layout;

    bool is_split = layout->holders > searchers->holders;
    for (int axis = 0; axis < searchers->shape.ndim; axis++)
        is_split |= axes >> axis & 1 && searchers->least.extent[axis] < searchers->shape.extent[axis];
    struct choice *choice = TSR_NEW(planner->script.arena, struct choice, 1);
    choice->searchers = searchers;
    choice->own = is_split ? tsr_planner_value(planner, operand->dtype, layout) : -1;
    choice->overall = is_split ? tsr_planner_value(planner, operand->dtype, layout) : -1;
    statement->choice = choice;
}

static void search_block(tsr_planner *planner, const tsr_statement *statement, const tsr_box *block)
{
    const tsr_searching *searching = statement->node->parameters;
    const struct choice *choice = statement->choice;
    const tsr_term *operand = statement->terms.at[0];
    const tsr_shape *shape = &choice->searchers->shape;
    tsr_shape folded = *shape;
    tsr_view spread = statement->effects.at[0].view;
    for (int axis = 0; axis < shape->ndim; axis++) {
        if (searching->axes >> axis & 1)
            tsr_view_insert(&spread, axis, shape->extent[axis]);
        else
            folded.extent[axis] = 1;
    }
    tsr_address numbering = {.buffer = -1}, extremes = {.buffer = -1};
    tsr_shape_strides(&folded, TSR_ROW_MAJOR, numbering.stride);
    for (int axis = 0; axis < shape->ndim; axis++)
        if (folded.extent[axis] == 1) numbering.stride[axis] = 0;
    if (choice->own >= 0) extremes = tsr_planner_address(planner, choice->own, &spread);
    const tsr_address elements = tsr_planner_address(planner, operand->pieces->value, &operand->pieces->view);
    const tsr_address positions = tsr_planner_address(planner, statement->effects.at[0].value, &spread);

    const tsr_address *addresses[TSR_SEARCH_SLOTS] = {&elements, &numbering, &extremes, &positions};
    const tsr_kernel loading = {1, TSR_SEARCH_SLOTS, 0, &(tsr_code){TSR_CODE_LOAD, .slot = TSR_SEARCHED}};
    const tsr_search search = {
        operand->dtype, searching->op,
        tsr_cell_make(planner->keep, &loading, block->ndim, block->lo, block->hi, searching->axes, addresses)};
    tsr_step *step = tsr_step_routine(planner->keep, TSR_ROUTINE_SEARCH, &search, sizeof search, 0, NULL);
    step->bytes = (uint64_t)tsr_box_count(block) * tsr_dtype_size(operand->dtype);
    for (int slot = 0; slot < TSR_SEARCH_SLOTS; slot++) tsr_planner_use(planner, addresses[slot]->buffer);
    tsr_planner_add(planner, step);
    planner->figures.kernels++;
}

static tsr_term *apply(tsr_planner *planner, tsr_op op, tsr_dtype dtype, tsr_term *a, tsr_term *b, tsr_term *c)
{
    return tsr_term_apply(&planner->script, op, dtype, (tsr_term *[TSR_MAX_ARITY]){a, b, c});
}

/* Each rank computes its own replica of the value, from its own replicas of the operands. */
static void store(tsr_planner *planner, int value, const tsr_view *whole, tsr_term *term)
{
    tsr_lower_end(planner, tsr_lower_begin(planner, tsr_statement_store(&planner->script, value, whole, term)));
}

static void combine_blocks(tsr_planner *planner, const tsr_statement *statement, tsr_op op, tsr_element nowhere)
{
    tsr_script *script = &planner->script;
    const struct choice *choice = statement->choice;
    const tsr_effect *result = &statement->effects.at[0];
    tsr_term *own = tsr_term_load(script, choice->own, &result->view);
    store(planner, choice->overall, &result->view, own);
    tsr_lower_allreduce(planner, choice->overall, op);
    tsr_lower_finish_allreduces(planner);

    tsr_term *overall = tsr_term_load(script, choice->overall, &result->view);
    tsr_term *has_extreme = apply(planner, TSR_OP_EQUAL, TSR_BOOL, own, overall, NULL);
    tsr_term *has_nan = apply(planner, TSR_OP_NOT_EQUAL, TSR_BOOL, own, own, NULL);
    tsr_term *counts = apply(planner, TSR_OP_BITWISE_OR, TSR_BOOL, has_extreme, has_nan, NULL);
    tsr_term *position = tsr_term_load(script, result->value, &result->view);
    tsr_term *no_position = tsr_term_scalar(script, TSR_INT64, (tsr_scalar){-1, nowhere});
    store(planner, result->value, &result->view,
          apply(planner, TSR_OP_WHERE, TSR_INT64, counts, position, no_position));
    tsr_lower_allreduce(planner, result->value, TSR_OP_MINIMUM);
}

static void lower(tsr_planner *planner, const tsr_statement *statement)
{
    const struct choice *choice = statement->choice;
    const tsr_op op = ((const tsr_searching *)statement->node->parameters)->op;
    const tsr_element nowhere = tsr_op_identity(TSR_OP_MINIMUM, TSR_INT64);
    tsr_box block;
    if (tsr_layout_box(choice->searchers, planner->rank, &block)) {
        search_block(planner, statement, &block);
    } else if (choice->own >= 0) {
        tsr_lower_fill(planner, choice->own, tsr_op_identity(op, statement->terms.at[0]->dtype));
        tsr_lower_fill(planner, statement->effects.at[0].value, nowhere);
    }
    if (choice->own >= 0) combine_blocks(planner, statement, op, nowhere);
}

static tsr_operation search = {"search",       infer,         hash, describe, .may_overlap = tsr_overlap_never,
                               .place = place, .lower = lower};
TSR_REGISTER_OPERATION(search);

/* The operations "gather", "scatter" and "check_indices", which src/graph/compose/index.h describes. */
#include <stdio.h>

#include "dist/ops/indexing/steps.h"

static int infer_gather(tsr_graph *graph, const tsr_node *node, tsr_value *result)
{
    const tsr_lookup *lookup = node->parameters;
    const tsr_ref *table = node->operands[TSR_LOOKUP_TABLE];
    *result = (tsr_value){table->dtype, .shape = tsr_list_shape(graph, lookup, &table->view.shape,
                                                                &node->operands[TSR_LOOKUP_KEYS]->view.shape)};
    return 1;
}

static int infer_scatter(tsr_graph *graph, const tsr_node *node, tsr_value *result)
{
    (void)graph;
    const tsr_ref *table = node->operands[TSR_LOOKUP_TABLE];
    *result = (tsr_value){table->dtype, .shape = table->view.shape};
    return 1;
}

/* Every node has a result, but nothing writes or reads this one. */
static int infer_check(tsr_graph *graph, const tsr_node *node, tsr_value *result)
{
    (void)graph, (void)node;
    *result = (tsr_value){.dtype = TSR_BOOL};
    return 1;
}

static void hash(const tsr_node *node, tsr_hash *hash)
{
    const tsr_lookup *lookup = node->parameters;
    const int64_t numbers[] = {lookup->first, lookup->count, lookup->named_axis, lookup->is_distinct,
                               lookup->op,    lookup->cells, lookup->is_shifted};
    tsr_hash_numbers(hash, sizeof numbers / sizeof *numbers, numbers);
}

static void describe(const tsr_node *node, tsr_description *description)
{
    const tsr_lookup *lookup = node->parameters;
    snprintf(description->parameters.text, sizeof description->parameters.text, ", of %lld cells from axis %d%s%s",
             (long long)lookup->cells, lookup->first, lookup->op == TSR_OP_CAST ? "" : ", by ",
             lookup->op == TSR_OP_CAST ? "" : tsr_op_name(lookup->op));
}

static bool overlaps_table(const tsr_node *node, int operand)
{
    (void)node;
    return operand == TSR_LOOKUP_TABLE;
}

static void find_block(tsr_planner *planner, const tsr_lookup_plan *plan, tsr_lookup_share *share)
{
    const tsr_lookup *lookup = plan->lookup;
    const tsr_piece *table = plan->table->pieces;
    tsr_box block;
    share->has_cells = tsr_layout_box(plan->holders, planner->rank, &block);
    if (!share->has_cells) {
        /* Such a rank has keys only if all ranks are one team, whose items are whole. */
        share->block = table->view.shape;
        for (int i = 0; i < lookup->count; i++) share->block.extent[lookup->first + i] = 1;
        return;
    }
    const tsr_address address = tsr_planner_address(planner, table->value, &table->view);
    share->buffers[TSR_INDEXING_TABLE] = address.buffer;
    share->block = tsr_box_shape(&block);
    share->table_offset = address.offset;
    for (int axis = 0; axis < block.ndim; axis++) {
        share->table.stride[axis] = address.stride[axis];
        share->table_offset += block.lo[axis] * address.stride[axis];
    }
}

/* The rank's block of the list is dense, with its keys in place of the cells of its block of the table. */
static tsr_spacing dense_list(const tsr_lookup *lookup, const tsr_lookup_share *share)
{
    tsr_shape shape = share->block;
    for (int i = 0; i < lookup->count; i++) shape.extent[lookup->first + i] = i == 0 ? tsr_max64(share->count, 1) : 1;
    tsr_spacing list = {.item = 0};
    tsr_shape_strides(&shape, TSR_ROW_MAJOR, list.stride);
    list.item = list.stride[lookup->first];
    return list;
}

/* `list` is the value of the list, or -1 in a check. */
static void add_step(tsr_planner *planner, const tsr_statement *statement, int list, bool scatters)
{
    const tsr_lookup_plan *plan = statement->choice;
    const int keys = statement->terms.at[TSR_LOOKUP_KEYS]->pieces->value;
    tsr_lookup_share share = {scatters, .buffers = {tsr_planner_buffer_of(planner, keys), -1, -1},
                              .count = tsr_layout_count(plan->keys, planner->rank)};
    if (list >= 0) {
        share.dtype = plan->table->dtype;
        share.buffers[TSR_INDEXING_LIST] = tsr_planner_buffer_of(planner, list);
        find_block(planner, plan, &share);
        if (!plan->has_one_value) share.list = dense_list(plan->lookup, &share);
    }
    for (int i = 0; i < TSR_INDEXING_SPARE; i++) tsr_planner_use(planner, share.buffers[i]);
    (plan->teams ? tsr_add_routed_step : tsr_add_local_step)(planner, statement, &share);
    planner->figures.kernels += share.count > 0;
}

static void lower_gather(tsr_planner *planner, const tsr_statement *statement)
{
    add_step(planner, statement, statement->effects.at[0].value, false);
}

static void lower_check(tsr_planner *planner, const tsr_statement *statement)
{
    add_step(planner, statement, -1, false);
}

static void store(tsr_planner *planner, const tsr_term *destination, tsr_term *term)
{
    const tsr_piece *to = destination->pieces;
    tsr_lower_kernel(planner, tsr_statement_store(&planner->script, to->value, &to->view, term));
}

/* Adding -0.0, unlike adding 0.0, leaves the sign of a zero alone. */
static tsr_element identity_of(tsr_op op, tsr_dtype dtype)
{
    return op == TSR_OP_ADD ? tsr_number_cast(tsr_number_complex(-0.0, -0.0), dtype) : tsr_op_identity(op, dtype);
}

static void lower_scatter(tsr_planner *planner, const tsr_statement *statement)
{
    const tsr_lookup_plan *plan = statement->choice;
    const tsr_op op = plan->lookup->op;
    tsr_term *target = statement->terms.at[TSR_LOOKUP_TABLE];
    const int temporary = plan->table->pieces->value;
    if (plan->identity >= 0) tsr_lower_fill(planner, plan->identity, identity_of(op, target->dtype));
    if (plan->way == TSR_IN_PARTIALS) tsr_lower_fill(planner, temporary, identity_of(op, target->dtype));
    if (plan->way == TSR_IN_COPY) store(planner, plan->table, target);
    add_step(planner, statement, statement->terms.at[TSR_LOOKUP_LIST]->pieces->value, true);
    if (plan->way == TSR_IN_COPY) store(planner, target, plan->table);
    if (plan->way != TSR_IN_PARTIALS) return;
    tsr_lower_allreduce(planner, temporary, op);
    tsr_lower_finish_allreduces(planner);
    tsr_term *both[TSR_MAX_ARITY] = {target, plan->table};
    store(planner, target, tsr_term_apply(&planner->script, op, target->dtype, both));
}

static tsr_operation gather = {"gather",
                               infer_gather,
                               hash,
                               describe,
                               .may_overlap = tsr_overlap_never,
                               .place = tsr_place_gather,
                               .lower = lower_gather,
                               .may_fail = true};
TSR_REGISTER_OPERATION(gather);

static tsr_operation scatter = {"scatter",
                                infer_scatter,
                                hash,
                                describe,
                                .writes_views = true,
                                .may_overlap = overlaps_table,
                                .place = tsr_place_scatter,
                                .lower = lower_scatter,
                                .may_fail = true};
TSR_REGISTER_OPERATION(scatter);

static tsr_operation check = {
    "check_indices",      infer_check,     hash, describe, .may_overlap = tsr_overlap_never, .place = tsr_place_check,
    .lower = lower_check, .may_fail = true};
TSR_REGISTER_OPERATION(check);

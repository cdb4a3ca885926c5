/* Reshaping: the result has the operand's elements in row-major order. The parameter is its shape. */
#include "dist/planner/planner.h"

static int infer(tsr_graph *graph, const tsr_node *node, tsr_value *result)
{
    const tsr_ref *a = node->operands[0];
    const tsr_shape *shape = node->parameters;
    tsr_graph_check_shape(graph, shape);
    if (tsr_shape_count(shape) != tsr_shape_count(&a->view.shape))
        tsr_raise(&graph->arena, TSR_ERR_SHAPE, "reshape: shapes %s and %s have different numbers of elements",
                  tsr_shape_text(&a->view.shape).text, tsr_shape_text(shape).text);
    *result = (tsr_value){a->dtype, .shape = *shape};
    return 1;
}

/* A block of the result is an unbroken range of its row-major elements. This is the number of the first. */
static int64_t first_element(const tsr_layout *layout, int rank)
{
    tsr_box box;
    int64_t stride[TSR_MAX_NDIM];
    tsr_layout_box(layout, rank, &box);
    tsr_shape_strides(&layout->shape, TSR_ROW_MAJOR, stride);
    int64_t first = 0;
    for (int axis = 0; axis < box.ndim; axis++) first += box.lo[axis] * stride[axis];
    return first;
}

/* One of the at most 2 * ndim - 1 boxes that make up a rank's row-major range of `shape`. */
struct range_part {
    const tsr_layout *result;
    const tsr_shape *shape;
    int part;
};

/* The range climbs from its start to ever longer whole rows, one axis a part, and then descends to its end. */
static void range_part_box(const void *rule, int rank, tsr_box *box)
{
    const struct range_part *range = rule;
    const int ndim = box->ndim;
    int64_t stride[TSR_MAX_NDIM];
    tsr_shape_strides(range->shape, TSR_ROW_MAJOR, stride);
    int64_t at = first_element(range->result, rank);
    const int64_t end = at + tsr_layout_count(range->result, rank);
    *box = tsr_box_whole(range->shape);
    for (int part = 0; part <= range->part && ndim > 0; part++) {
        const int axis = part < ndim ? ndim - 1 - part : part - ndim + 1;
        const int64_t index = at / stride[axis] % range->shape->extent[axis];
        int64_t count = at % stride[axis] == 0 ? (end - at) / stride[axis] : 0;
        if (part < ndim - 1) count = index == 0 ? 0 : tsr_min64(count, range->shape->extent[axis] - index);
        for (int outer = 0; part == range->part && outer <= axis; outer++) {
            box->lo[outer] = at / stride[outer] % range->shape->extent[outer];
            box->hi[outer] = box->lo[outer] + (outer < axis ? 1 : count);
        }
        at += count * stride[axis];
    }
    if (ndim == 0 && at == end) box->ndim = -1;
}

static int count_parts(const tsr_shape *shape)
{
    return shape->ndim ? 2 * shape->ndim - 1 : 1;
}

/* The choice is the layouts of the parts. */
static void place(tsr_planner *planner, tsr_statement *statement)
{
    const int ranks = planner->machine->ranks;
    const tsr_piece *source = statement->terms.at[0]->pieces;
    const tsr_shape *from = &source->view.shape, *to = &statement->shape;
    const bool replicates = tsr_layout_is_replicated(planner->placed.at[source->value].layout) &&
                            (!tsr_view_repeats(&source->view) || tsr_shape_count(to) <= TSR_MOST_REPLICATED);
    const tsr_layout *result = replicates ? tsr_planner_replicated(planner, to)
                                          : tsr_planner_layout(planner, tsr_layout_ranges(ranks, to, TSR_ROW_MAJOR));
    planner->placed.at[statement->effects.at[0].value].layout = result;
    const tsr_layout **parts = TSR_NEW(planner->script.arena, const tsr_layout *, count_parts(from));
    for (int part = 0; part < count_parts(from); part++) {
        const struct range_part rule = {result, from, part};
        parts[part] =
            tsr_planner_layout(planner, tsr_layout_tabulate(ranks, from, TSR_ROW_MAJOR, range_part_box, &rule));
    }
    statement->choice = parts;
}

static void lower(tsr_planner *planner, const tsr_statement *statement)
{
    tsr_term *load = statement->terms.at[0];
    const tsr_shape *from = &load->pieces[0].view.shape;
    const int value = statement->effects.at[0].value;
    const tsr_layout *result = planner->placed.at[value].layout;
    tsr_address to = {tsr_planner_buffer_of(planner, value), .offset = -first_element(result, planner->rank)};
    tsr_shape_strides(from, TSR_ROW_MAJOR, to.stride);
    tsr_lower_gather(planner, load, count_parts(from), statement->choice, &to);
    planner->figures.kernels += tsr_layout_count(result, planner->rank) > 0;
}

static tsr_operation reshape = {
    "reshape",      infer,         tsr_hash_no_parameters, tsr_describe_no_parameters, .may_overlap = tsr_overlap_never,
    .place = place, .lower = lower};
TSR_REGISTER_OPERATION(reshape);

/* Reshaping: the result has the operand's elements in row-major order. The parameter is its shape.
 * Each rank keeps its elements if they make a box of that shape, and otherwise gets a row-major range. */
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

/* The row-major number of the first element of a block. */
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

/* The elements of a box by their row-major numbers, as the first one and the fewest loops, innermost first. */
struct numbering {
    int64_t first, count;
    int64_t extent[TSR_MAX_NDIM], stride[TSR_MAX_NDIM];
};

static struct numbering number_box(const tsr_shape *shape, const tsr_box *box)
{
    struct numbering numbering = {0};
    int64_t stride[TSR_MAX_NDIM];
    tsr_shape_strides(shape, TSR_ROW_MAJOR, stride);
    for (int axis = shape->ndim - 1; axis >= 0; axis--) {
        const int64_t extent = box->hi[axis] - box->lo[axis], last = numbering.count - 1;
        numbering.first += box->lo[axis] * stride[axis];
        if (extent == 1) continue;
        if (last >= 0 && numbering.extent[last] * numbering.stride[last] == stride[axis]) {
            numbering.extent[last] *= extent;
        } else {
            numbering.extent[numbering.count] = extent;
            numbering.stride[numbering.count++] = stride[axis];
        }
    }
    return numbering;
}

/* Set `box` to the box of the shape `to` that has the elements of `block`, and say whether there is such a box. */
static bool reshape_box(const tsr_shape *from, const tsr_box *block, const tsr_shape *to, tsr_box *box)
{
    const struct numbering given = number_box(from, block);
    int64_t first = given.first, last = given.first;
    for (int loop = 0; loop < given.count; loop++) last += (given.extent[loop] - 1) * given.stride[loop];
    box->ndim = to->ndim;
    for (int axis = to->ndim - 1; axis >= 0; axis--) {
        box->lo[axis] = first % to->extent[axis];
        box->hi[axis] = last % to->extent[axis] + 1;
        if (box->hi[axis] <= box->lo[axis]) return false;
        first /= to->extent[axis];
        last /= to->extent[axis];
    }
    const struct numbering found = number_box(to, box);
    return memcmp(&given, &found, sizeof given) == 0;
}

struct same_owners {
    const tsr_layout *operand;
    const tsr_shape *shape;
};

static void same_owners_box(const void *rule, int rank, tsr_box *box)
{
    const struct same_owners *owners = rule;
    tsr_box block;
    if (tsr_layout_box(owners->operand, rank, &block))
        reshape_box(&owners->operand->shape, &block, owners->shape, box);
    else
        *box = (tsr_box){.ndim = owners->shape->ndim ? owners->shape->ndim : -1};
}

/* The layout of a shape in which each rank has the elements that it has in `operand`, or NULL if there is none. */
static const tsr_layout *keep_owners(tsr_planner *planner, const tsr_layout *operand, const tsr_shape *shape)
{
    if (tsr_layout_is_replicated(operand)) return tsr_planner_replicated(planner, shape);
    tsr_box block, box;
    for (int rank = 0; rank < operand->ranks; rank++)
        if (tsr_layout_box(operand, rank, &block) && !reshape_box(&operand->shape, &block, shape, &box)) return NULL;
    const struct same_owners rule = {operand, shape};
    return tsr_planner_layout(planner,
                              tsr_layout_tabulate(operand->ranks, shape, TSR_ROW_MAJOR, same_owners_box, &rule));
}

/* A layout of the operand in which no element would change owner, and the result would be cut about as by default. Each
 * axis of the result hands its parts to the operand's axes that it spans, from the slowest on. NULL if that fails. */
static const tsr_layout *layout_that_stays(tsr_planner *planner, const tsr_shape *from, const tsr_shape *to)
{
    const tsr_shape block = tsr_planner_grid(planner, to)->largest;
    int parts[TSR_MAX_NDIM];
    int64_t through_from = 1, before_to = 1, left = 1;
    for (int axis = 0, next = 0; axis < from->ndim; axis++) {
        through_from *= from->extent[axis];
        for (; next < to->ndim && before_to < through_from; before_to *= to->extent[next++])
            left *= (to->extent[next] - 1) / block.extent[next] + 1;
        parts[axis] = (int)tsr_min64(left, from->extent[axis]);
        left /= parts[axis];
    }
    const tsr_layout *layout = tsr_planner_layout(planner, tsr_layout_of_parts(planner->machine->ranks, from, parts));
    return keep_owners(planner, layout, to) ? layout : NULL;
}

/* Each rank's block of the result is made of its boxes of the operand in these layouts. */
struct choice {
    bool keeps_owners; /* There is then one part, and otherwise the block is a row-major range. */
    int part_count;
    const tsr_layout *parts[2 * TSR_MAX_NDIM];
};

static const tsr_layout *place_in_ranges(tsr_planner *planner, const tsr_piece *source, const tsr_shape *to,
                                         struct choice *choice)
{
    const int ranks = planner->machine->ranks;
    const tsr_shape *from = &source->view.shape;
    const bool replicates = tsr_layout_is_replicated(planner->placed.at[source->value].layout) &&
                            (!tsr_view_repeats(&source->view) || tsr_shape_count(to) <= TSR_MOST_REPLICATED);
    const tsr_layout *result = replicates ? tsr_planner_replicated(planner, to) : tsr_planner_ranges(planner, to);
    *choice = (struct choice){.part_count = from->ndim ? 2 * from->ndim - 1 : 1};
    for (int part = 0; part < choice->part_count; part++) {
        const struct range_part rule = {result, from, part};
        choice->parts[part] =
            tsr_planner_layout(planner, tsr_layout_tabulate(ranks, from, TSR_ROW_MAJOR, range_part_box, &rule));
    }
    return result;
}

/* Whether a view that covers a value reads each block in the order of its memory. */
static bool reads_in_order(const tsr_placed *stored, const tsr_view *view)
{
    return tsr_view_keeps_order(view) && stored->layout->order == TSR_ROW_MAJOR && !stored->storage;
}

static void place(tsr_planner *planner, tsr_statement *statement)
{
    const tsr_piece *source = statement->terms.at[0]->pieces;
    tsr_placed *result = &planner->placed.at[statement->effects.at[0].value];
    struct choice *choice = TSR_NEW(planner->script.arena, struct choice, 1);
    statement->choice = choice;
    if (tsr_view_covers(&source->view, &planner->script.values.at[source->value].shape)) {
        *choice = (struct choice){true, 1, {tsr_planner_holders(planner, source->value, &source->view)}};
        result->layout = keep_owners(planner, choice->parts[0], &statement->shape);
    }
    tsr_placed *operand = &planner->placed.at[source->value];
    if (result->layout) {
        result->may_borrow = reads_in_order(operand, &source->view);
        return;
    }
    result->layout = place_in_ranges(planner, source, &statement->shape, choice);
    if (tsr_view_is_whole(&source->view, &operand->layout->shape) &&
        tsr_shape_count(&statement->shape) > TSR_MOST_REPLICATED)
        operand->preferred = layout_that_stays(planner, &operand->layout->shape, &statement->shape);
}

/* Where the operand's positions lie in this rank's block of the result. */
static tsr_address destination(tsr_planner *planner, const tsr_statement *statement)
{
    const struct choice *choice = statement->choice;
    const int value = statement->effects.at[0].value;
    tsr_address to = {tsr_planner_buffer_of(planner, value), .offset = 0};
    if (choice->keeps_owners) {
        const tsr_storage dense = tsr_layout_storage(choice->parts[0], planner->rank);
        to.offset = dense.offset;
        memcpy(to.stride, dense.stride, sizeof dense.stride);
    } else {
        to.offset = -first_element(planner->placed.at[value].layout, planner->rank);
        tsr_shape_strides(&choice->parts[0]->shape, TSR_ROW_MAJOR, to.stride);
    }
    return to;
}

static void lower(tsr_planner *planner, const tsr_statement *statement)
{
    const struct choice *choice = statement->choice;
    tsr_term *load = statement->terms.at[0];
    const int value = statement->effects.at[0].value;
    if (tsr_planner_borrow(planner, statement, value, load->pieces->value)) {
        tsr_planner_note(planner, "it uses its operand's memory, and copies nothing");
        return;
    }
    const tsr_address to = destination(planner, statement);
    tsr_lower_gather(planner, load, choice->part_count, choice->parts, &to);
    planner->figures.kernels += tsr_layout_count(planner->placed.at[value].layout, planner->rank) > 0;
}

static void evaluate(const tsr_node *node, const tsr_element *scalars, char *const *operands, char *result)
{
    (void)scalars;
    memcpy(result, operands[0], (size_t)tsr_shape_count(node->parameters) * tsr_dtype_size(node->results->dtype));
}

static tsr_operation reshape = {"reshape",
                                infer,
                                tsr_hash_no_parameters,
                                tsr_describe_no_parameters,
                                .may_overlap = tsr_overlap_never,
                                .place = place,
                                .lower = lower,
                                .evaluate = evaluate};
TSR_REGISTER_OPERATION(reshape);

/* Labels for the contractions of two operands. */
#include "src/graph/compose/contract.h"

#include <inttypes.h>

#include "src/graph/compose/network.h"
#include "src/graph/compose/rearrange.h"

/* Two operands. The axes of `a` start with the labels 0, 1 and so on, and those of `b` with the labels after them. */
typedef struct pair {
    tsr_graph *graph;
    const tsr_ref *operands[2];
    tsr_labels labels[2];
    tsr_network network;
} pair;

static pair *begin_pair(tsr_graph *graph, const tsr_ref *a, const tsr_ref *b)
{
    pair *p = TSR_NEW(&graph->arena, pair, 1);
    *p = (pair){
        .graph = graph, .operands = {a, b}, .network = {.count = 2, .operands = p->operands, .labels = p->labels}};
    for (int side = 0, label = 0; side < 2; side++) {
        const tsr_shape *shape = &p->operands[side]->view.shape;
        p->labels[side].count = shape->ndim;
        for (int axis = 0; axis < shape->ndim; axis++, label++) {
            p->labels[side].at[axis] = label;
            p->network.extent[label] = shape->extent[axis];
        }
    }
    return p;
}

/* Give an axis of `b` the label of an axis of `a`. */
static void join(pair *p, int a_axis, int b_axis, bool broadcasts)
{
    const tsr_shape *a = &p->operands[0]->view.shape;
    const tsr_shape *b = &p->operands[1]->view.shape;
    const int64_t a_extent = a->extent[a_axis];
    const int64_t b_extent = b->extent[b_axis];
    if (a_extent != b_extent && !(broadcasts && (a_extent == 1 || b_extent == 1)))
        tsr_raise(&p->graph->arena, TSR_ERR_SHAPE,
                  "cannot multiply shapes %s and %s: axis %d of the first has extent %" PRId64
                  ", but axis %d of the second has %" PRId64 "; they must match",
                  tsr_shape_text(a).text, tsr_shape_text(b).text, a_axis, a_extent, b_axis, b_extent);
    p->labels[1].at[b_axis] = a_axis;
    if (a_extent == 1) p->network.extent[a_axis] = b_extent;
}

static void keep(pair *p, int side, int axis)
{
    tsr_labels *output = &p->network.output;
    if (output->count == TSR_MAX_NDIM)
        tsr_raise(&p->graph->arena, TSR_ERR_SHAPE, "the product of shapes %s and %s would have more than %d axes",
                  tsr_shape_text(&p->operands[0]->view.shape).text, tsr_shape_text(&p->operands[1]->view.shape).text,
                  TSR_MAX_NDIM);
    output->at[output->count++] = p->labels[side].at[axis];
}

/* Join two lists of axes, add them to those that each side has `used`, and return the list of `a` from the front. */
static tsr_axes join_lists(pair *p, const char *role, const tsr_axes *of_a, const tsr_axes *of_b, uint32_t *used)
{
    tsr_axes lists[2] = {*of_a, *of_b};
    for (int side = 0; side < 2; side++) {
        uint32_t bits = 0;
        tsr_compose_require(p->graph, tsr_compose_axes(&lists[side], p->labels[side].count, &lists[side], &bits));
        if (used[side] & bits)
            tsr_raise(&p->graph->arena, TSR_ERR_SHAPE, "axis %d of the %s operand is both contracted and a batch axis",
                      __builtin_ctz(used[side] & bits), side ? "second" : "first");
        used[side] |= bits;
    }
    if (of_a->count != of_b->count)
        tsr_raise(&p->graph->arena, TSR_ERR_SHAPE,
                  "the first operand has %d %s axes, but the second has %d; they go in pairs", of_a->count, role,
                  of_b->count);
    for (int i = 0; i < of_a->count; i++) join(p, lists[0].axis[i], lists[1].axis[i], false);
    return lists[0];
}

const tsr_ref *tsr_compose_dot_general(tsr_graph *graph, const tsr_ref *a, const tsr_ref *b, const tsr_dot_axes *axes,
                                       const tsr_contract_setup *setup)
{
    pair *p = begin_pair(graph, a, b);
    uint32_t used[2] = {0, 0};
    join_lists(p, "contracted", &axes->a_contracted, &axes->b_contracted, used);
    const tsr_axes batch = join_lists(p, "batch", &axes->a_batch, &axes->b_batch, used);
    for (int i = 0; i < batch.count; i++) keep(p, 0, batch.axis[i]);
    for (int side = 0; side < 2; side++)
        for (int axis = 0; axis < p->labels[side].count; axis++)
            if (!(used[side] >> axis & 1)) keep(p, side, axis);
    return tsr_network_contract(graph, &p->network, setup);
}

const tsr_ref *tsr_compose_matmul(tsr_graph *graph, const tsr_ref *a, const tsr_ref *b, const tsr_contract_setup *setup)
{
    const int a_ndim = a->view.shape.ndim;
    const int b_ndim = b->view.shape.ndim;
    if (a_ndim == 0 || b_ndim == 0)
        tsr_raise(&graph->arena, TSR_ERR_SHAPE, "matmul of shapes %s and %s needs an axis in each; multiply instead",
                  tsr_shape_text(&a->view.shape).text, tsr_shape_text(&b->view.shape).text);
    pair *p = begin_pair(graph, a, b);
    join(p, a_ndim - 1, b_ndim > 1 ? b_ndim - 2 : 0, false);
    for (int from_end = a_ndim > b_ndim ? a_ndim : b_ndim; from_end > 2; from_end--) {
        if (from_end <= a_ndim && from_end <= b_ndim) join(p, a_ndim - from_end, b_ndim - from_end, true);
        const int side = from_end > a_ndim;
        keep(p, side, p->labels[side].count - from_end);
    }
    if (a_ndim > 1) keep(p, 0, a_ndim - 2);
    if (b_ndim > 1) keep(p, 1, b_ndim - 1);
    return tsr_network_contract(graph, &p->network, setup);
}

const tsr_ref *tsr_compose_vdot(tsr_graph *graph, const tsr_ref *a, const tsr_ref *b, const tsr_contract_setup *setup)
{
    const tsr_shape *shape = &a->view.shape;
    if (tsr_shape_count(shape) != tsr_shape_count(&b->view.shape))
        tsr_raise(&graph->arena, TSR_ERR_SHAPE, "vdot of shapes %s and %s needs equally many elements in each",
                  tsr_shape_text(shape).text, tsr_shape_text(&b->view.shape).text);
    pair *p = begin_pair(graph, a, tsr_compose_reshape(graph, b, shape->ndim, shape->extent));
    for (int axis = 0; axis < shape->ndim; axis++) join(p, axis, axis, false);
    tsr_contract_setup conjugated = setup ? *setup : (tsr_contract_setup){0};
    conjugated.conjugate_a = !conjugated.conjugate_a;
    return tsr_network_contract(graph, &p->network, &conjugated);
}

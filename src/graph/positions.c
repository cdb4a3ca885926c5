/* The operations whose elements depend on their position: its row-major number, or the piece in which it lies. */
#include "src/graph/operation.h"

/* The parameter is the shape. */
static int infer_index(tsr_graph *graph, const tsr_node *node, tsr_value *result)
{
    (void)graph;
    *result = (tsr_value){TSR_INT64, .shape = *(const tsr_shape *)node->parameters};
    return 1;
}

static void express_index(tsr_script *script, const tsr_node *node, tsr_statement *kernel)
{
    int64_t stride[TSR_MAX_NDIM] = {0};
    tsr_shape_strides(node->parameters, TSR_ROW_MAJOR, stride);
    kernel->effects.at[0].term = tsr_term_index(script, 0, stride);
}

static void evaluate_index(const tsr_node *node, const tsr_element *scalars, char *const *operands, char *result)
{
    (void)scalars, (void)operands;
    const int64_t count = tsr_shape_count(node->parameters);
    for (int64_t i = 0; i < count; i++) memcpy(result + (size_t)i * sizeof i, &i, sizeof i);
}

static tsr_operation numbering = {"index",
                                  infer_index,
                                  tsr_hash_no_parameters,
                                  tsr_describe_no_parameters,
                                  .express = express_index,
                                  .evaluate = evaluate_index};
TSR_REGISTER_OPERATION(numbering);

const tsr_ref *tsr_graph_index(tsr_graph *graph, const tsr_shape *shape)
{
    return tsr_graph_apply(graph, &(tsr_node){&numbering, .parameters = shape}, sizeof *shape);
}

struct tiling {
    tsr_value result;
    const tsr_box *boxes; /* Operand i fills box i. */
};

static int infer_pieces(tsr_graph *graph, const tsr_node *node, tsr_value *result)
{
    (void)graph;
    *result = ((const struct tiling *)node->parameters)->result;
    return 1;
}

static void hash_pieces(const tsr_node *node, tsr_hash *hash)
{
    const struct tiling *tiling = node->parameters;
    for (const tsr_box *box = tiling->boxes; box < tiling->boxes + node->operand_count; box++)
        for (int axis = 0; axis < box->ndim; axis++) tsr_hash_word(hash, (uint64_t)box->lo[axis]);
}

static void express_pieces(tsr_script *script, const tsr_node *node, tsr_statement *kernel)
{
    const struct tiling *tiling = node->parameters;
    tsr_piece *pieces = TSR_NEW(script->arena, tsr_piece, node->operand_count);
    for (int i = 0; i < node->operand_count; i++) {
        tsr_piece *piece = &pieces[i];
        *piece = (tsr_piece){tiling->boxes[i], node->operands[i]->value, node->operands[i]->view};
        piece->view.shape = kernel->shape;
        for (int j = 0; j < piece->view.stored_ndim; j++)
            if (piece->view.axis[j] >= 0)
                piece->view.offset[j] -= piece->view.step[j] * piece->box.lo[piece->view.axis[j]];
    }
    kernel->effects.at[0].term = tsr_term_pieces(script, node->operand_count, pieces);
}

/* Copy a box's elements from `axis` on, and give the end of those that were read. The strides count bytes. */
static const char *fill_box(const tsr_box *box, const int64_t *stride, int axis, char *to, const char *from)
{
    if (axis == box->ndim - 1) {
        const size_t bytes = (size_t)((box->hi[axis] - box->lo[axis]) * stride[axis]);
        memcpy(to + box->lo[axis] * stride[axis], from, bytes);
        return from + bytes;
    }
    for (int64_t i = box->lo[axis]; i < box->hi[axis]; i++)
        from = fill_box(box, stride, axis + 1, to + i * stride[axis], from);
    return from;
}

static void evaluate_pieces(const tsr_node *node, const tsr_element *scalars, char *const *operands, char *result)
{
    (void)scalars;
    const struct tiling *tiling = node->parameters;
    const tsr_shape *shape = &tiling->result.shape;
    const size_t size = tsr_dtype_size(tiling->result.dtype);
    if (shape->ndim == 0) {
        memcpy(result, operands[0], size);
        return;
    }
    int64_t stride[TSR_MAX_NDIM];
    tsr_shape_strides(shape, TSR_ROW_MAJOR, stride);
    for (int axis = 0; axis < shape->ndim; axis++) stride[axis] *= (int64_t)size;
    for (int i = 0; i < node->operand_count; i++) fill_box(&tiling->boxes[i], stride, 0, result, operands[i]);
}

static tsr_operation joining = {"pieces",
                                infer_pieces,
                                hash_pieces,
                                tsr_describe_no_parameters,
                                .express = express_pieces,
                                .evaluate = evaluate_pieces};
TSR_REGISTER_OPERATION(joining);

const tsr_ref *tsr_graph_pieces(tsr_graph *graph, const tsr_shape *shape, int count, const tsr_ref *const *parts,
                                const tsr_box *boxes)
{
    const tsr_ref **operands = TSR_NEW(&graph->arena, const tsr_ref *, count);
    tsr_box *filled = TSR_NEW(&graph->arena, tsr_box, count);
    int used = 0;
    for (int i = 0; i < count; i++) {
        if (tsr_box_count(&boxes[i]) == 0) continue;
        operands[used] = tsr_graph_stored(graph, parts[i]);
        filled[used++] = boxes[i];
    }
    const struct tiling tiling = {{parts[0]->dtype, .shape = *shape}, filled};
    return tsr_graph_apply(graph, &(tsr_node){&joining, &tiling, used, .operands = operands}, sizeof tiling);
}

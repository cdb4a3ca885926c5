#include "src/graph/graph.h"

#include <string.h>

void tsr_graph_clear(tsr_graph *graph)
{
    tsr_arena_reset(&graph->arena);
    *graph = (tsr_graph){.arena = graph->arena};
}

void tsr_graph_free(tsr_graph *graph)
{
    tsr_arena_free(&graph->arena);
    tsr_graph_clear(graph);
}

static void hash_ref(const tsr_ref *ref, tsr_hash *hash)
{
    tsr_hash_word(hash, ref->value >= 0 ? (uint64_t)ref->value : ~((uint64_t)ref->scalar << 8 | ref->dtype));
    tsr_view_hash(&ref->view, hash);
}

static void hash_node(const tsr_node *node, tsr_hash *hash)
{
    tsr_hash_word(hash, (uint64_t)node->averages << 63 | (uint64_t)node->operand_count << 32 | node->axes << 16 |
                            node->op << 8 | node->kind);
    hash_ref(node->target, hash);
    for (int i = 0; i < node->operand_count; i++) {
        hash_ref(node->operands[i], hash);
        for (int axis = 0; node->boxes && axis < node->boxes[i].ndim; axis++)
            tsr_hash_word(hash, (uint64_t)node->boxes[i].lo[axis]);
    }
    if (node->kind == TSR_NODE_LITERAL) tsr_hash_word(hash, (uint64_t)node->first_scalar);
    if (node->kind != TSR_NODE_CONTRACT) return;
    const tsr_product *product = &node->product;
    const int fields[] = {product->batch,       product->rows,        product->columns,    product->inner,
                          product->conjugate_a, product->conjugate_b, product->accumulates};
    tsr_hash_bytes(hash, fields, sizeof fields);
}

void tsr_graph_hash(const tsr_graph *graph, tsr_hash *hash)
{
    tsr_hash_word(hash, (uint64_t)graph->values.count << 32 | (uint64_t)graph->nodes.count);
    for (int i = 0; i < graph->values.count; i++) {
        const tsr_value *value = &graph->values.at[i];
        tsr_hash_word(hash,
                      (uint64_t)value->shape.ndim << 16 | value->dtype << 8 | (value->store ? 2 : 0) | value->kept);
        for (int axis = 0; axis < value->shape.ndim; axis++) tsr_hash_word(hash, (uint64_t)value->shape.extent[axis]);
    }
    for (int i = 0; i < graph->nodes.count; i++) hash_node(&graph->nodes.at[i], hash);
}

tsr_ref *tsr_graph_ref(tsr_graph *graph, const tsr_ref *ref)
{
    return tsr_arena_copy(&graph->arena, ref, sizeof *ref);
}

static tsr_ref *whole(tsr_graph *graph, int value)
{
    const tsr_value *stored = &graph->values.at[value];
    return tsr_graph_ref(graph, &(tsr_ref){value, 0, stored->dtype, tsr_view_whole(&stored->shape)});
}

static void check_shape(tsr_graph *graph, const tsr_shape *shape)
{
    tsr_shape checked;
    const tsr_status status = tsr_shape_read(shape->ndim, shape->extent, &checked);
    if (status != TSR_OK) tsr_reraise(&graph->arena, status);
}

tsr_ref *tsr_graph_value(tsr_graph *graph, tsr_dtype dtype, const tsr_shape *shape)
{
    check_shape(graph, shape);
    return whole(graph, TSR_PUSH(&graph->arena, graph->values, (tsr_value){.dtype = dtype, .shape = *shape}));
}

tsr_ref *tsr_graph_input(tsr_graph *graph, tsr_store *store, tsr_dtype dtype, const tsr_shape *shape)
{
    for (int i = graph->inputs.count - 1; i >= 0; i--)
        if (graph->values.at[graph->inputs.at[i]].store == store) return whole(graph, graph->inputs.at[i]);
    const int value = TSR_PUSH(&graph->arena, graph->values, (tsr_value){dtype, *shape, store, true});
    (void)TSR_PUSH(&graph->arena, graph->inputs, value);
    return whole(graph, value);
}

tsr_ref *tsr_graph_scalar(tsr_graph *graph, tsr_dtype dtype, tsr_element element, const tsr_shape *shape)
{
    tsr_ref *ref = TSR_NEW(&graph->arena, tsr_ref, 1);
    ref->value = -1;
    ref->scalar = TSR_PUSH(&graph->arena, graph->scalars, element);
    ref->dtype = dtype;
    if (shape) ref->view.shape = *shape;
    return ref;
}

/* Append a node, with copies of its references, since callers may go on to change theirs. Returns the target. */
static const tsr_ref *add_node(tsr_graph *graph, tsr_node node, int count, const tsr_ref *const *operands)
{
    node.target = tsr_graph_ref(graph, node.target);
    node.operand_count = count;
    node.operands = TSR_NEW(&graph->arena, const tsr_ref *, count);
    // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): it cannot see that no arity is over TSR_MAX_ARITY
    for (int i = 0; i < count; i++) node.operands[i] = tsr_graph_ref(graph, operands[i]);
    (void)TSR_PUSH(&graph->arena, graph->nodes, node);
    return node.target;
}

const tsr_ref *tsr_graph_literal(tsr_graph *graph, tsr_dtype dtype, const tsr_shape *shape, const void *elements)
{
    const tsr_node node = {TSR_NODE_LITERAL, .target = tsr_graph_value(graph, dtype, shape),
                           .first_scalar = graph->scalars.count};
    const size_t bytes = (size_t)tsr_shape_count(shape) * tsr_dtype_size(dtype);
    for (size_t at = 0; at < bytes; at += sizeof(tsr_element)) {
        tsr_element element = {0};
        memcpy(&element, (const char *)elements + at, bytes - at < sizeof element ? bytes - at : sizeof element);
        (void)TSR_PUSH(&graph->arena, graph->scalars, element);
    }
    return add_node(graph, node, 0, NULL);
}

const tsr_ref *tsr_graph_index(tsr_graph *graph, const tsr_shape *shape)
{
    return add_node(graph, (tsr_node){TSR_NODE_INDEX, .target = tsr_graph_value(graph, TSR_INT64, shape)}, 0, NULL);
}

static void check_target(tsr_graph *graph, const char *name, const tsr_ref *target, tsr_dtype dtype,
                         const tsr_shape *shape)
{
    if (!tsr_shape_equal(&target->view.shape, shape))
        tsr_raise(&graph->arena, TSR_ERR_SHAPE,
                  "%s: shape mismatch: the destination has shape %s, but the result has %s", name,
                  tsr_shape_text(&target->view.shape).text, tsr_shape_text(shape).text);
    if (target->dtype != dtype)
        tsr_raise(&graph->arena, TSR_ERR_DTYPE, "%s: the destination is %s, but the result is %s; convert with astype",
                  name, tsr_dtype_name(target->dtype), tsr_dtype_name(dtype));
    if (target->value < 0 || tsr_view_repeats(&target->view))
        tsr_raise(&graph->arena, TSR_ERR_ARGUMENT,
                  "%s: the destination is a constant or a broadcast, so it is read-only", name);
}

static void check_operands(tsr_graph *graph, tsr_op op, const tsr_ref *const *operands)
{
    const char *name = tsr_op_name(op);
    const tsr_ref *last = operands[tsr_op_arity(op) - 1];
    for (int i = 0; i < tsr_op_arity(op) - 1; i++) {
        const tsr_ref *operand = operands[i];
        if (!tsr_shape_equal(&operand->view.shape, &last->view.shape))
            tsr_raise(&graph->arena, TSR_ERR_SHAPE,
                      "%s: shape mismatch: the operands have shapes %s and %s; slice or broadcast one to match", name,
                      tsr_shape_text(&operand->view.shape).text, tsr_shape_text(&last->view.shape).text);
        const tsr_dtype wanted = op == TSR_OP_WHERE && i == 0 ? TSR_BOOL : last->dtype;
        if (operand->dtype != wanted) // NOLINT(clang-analyzer-core.NullDereference): the arity counts the operands
            tsr_raise(&graph->arena, TSR_ERR_DTYPE, "%s: operand %d is %s, but must be %s; convert it with astype",
                      name, i + 1, tsr_dtype_name(operand->dtype), tsr_dtype_name(wanted));
    }
    if (!tsr_op_takes(op, last->dtype))
        tsr_raise(&graph->arena, TSR_ERR_DTYPE, "%s does not take %s operands; convert them with astype", name,
                  tsr_dtype_name(last->dtype));
}

const tsr_ref *tsr_graph_map(tsr_graph *graph, tsr_op op, const tsr_ref *target, const tsr_ref *a, const tsr_ref *b,
                             const tsr_ref *c)
{
    const tsr_ref *operands[TSR_MAX_ARITY] = {a, b, c};
    check_operands(graph, op, operands);
    const tsr_dtype dtype = tsr_op_result(op, op == TSR_OP_WHERE ? b->dtype : a->dtype);
    if (target)
        check_target(graph, tsr_op_name(op), target, op == TSR_OP_CAST ? target->dtype : dtype, &a->view.shape);
    else
        target = tsr_graph_value(graph, dtype, &a->view.shape);
    return add_node(graph, (tsr_node){TSR_NODE_MAP, op, .target = target}, tsr_op_arity(op), operands);
}

const tsr_ref *tsr_graph_cast(tsr_graph *graph, tsr_dtype dtype, const tsr_ref *a)
{
    return tsr_graph_map(graph, TSR_OP_CAST, tsr_graph_value(graph, dtype, &a->view.shape), a, NULL, NULL);
}

/* The same elements as a view of a value: a scalar is stored once and broadcast. */
static const tsr_ref *stored(tsr_graph *graph, const tsr_ref *ref)
{
    if (ref->value >= 0) return ref;
    tsr_ref single = *ref;
    single.view.shape.ndim = 0;
    tsr_ref *broadcast = tsr_graph_ref(graph, tsr_graph_cast(graph, ref->dtype, &single));
    broadcast->view.shape = ref->view.shape;
    return broadcast;
}

const tsr_ref *tsr_graph_pieces(tsr_graph *graph, const tsr_shape *shape, int count, const tsr_ref *const *parts,
                                const tsr_box *boxes)
{
    const tsr_ref **operands = TSR_NEW(&graph->arena, const tsr_ref *, count);
    tsr_box *filled = TSR_NEW(&graph->arena, tsr_box, count);
    int used = 0;
    for (int i = 0; i < count; i++) {
        if (tsr_box_count(&boxes[i]) == 0) continue;
        operands[used] = stored(graph, parts[i]);
        filled[used++] = boxes[i];
    }
    const tsr_node node = {TSR_NODE_PIECES, .target = tsr_graph_value(graph, parts[0]->dtype, shape), .boxes = filled};
    return add_node(graph, node, used, operands);
}

const tsr_ref *tsr_graph_reshape(tsr_graph *graph, const tsr_ref *a, const tsr_shape *shape)
{
    const tsr_ref *target = tsr_graph_value(graph, a->dtype, shape);
    if (tsr_shape_count(shape) != tsr_shape_count(&a->view.shape))
        tsr_raise(&graph->arena, TSR_ERR_SHAPE, "reshape: shapes %s and %s have different numbers of elements",
                  tsr_shape_text(&a->view.shape).text, tsr_shape_text(shape).text);
    a = stored(graph, a);
    return add_node(graph, (tsr_node){TSR_NODE_RESHAPE, .target = target}, 1, &a);
}

static const tsr_ref *add_fold(tsr_graph *graph, tsr_op op, const tsr_ref *a, uint32_t axes, bool averages)
{
    check_shape(graph, &a->view.shape);
    tsr_shape shape = {0};
    for (int axis = 0; axis < a->view.shape.ndim; axis++)
        if (!(axes >> axis & 1)) shape.extent[shape.ndim++] = a->view.shape.extent[axis];
    if (tsr_shape_count(&a->view.shape) == 0)
        return tsr_graph_cast(graph, a->dtype,
                              tsr_graph_scalar(graph, a->dtype, tsr_op_identity(op, a->dtype), &shape));
    axes &= (1U << a->view.shape.ndim) - 1;
    if (axes == 0) return tsr_graph_cast(graph, a->dtype, a);
    const tsr_node node = {TSR_NODE_FOLD, op, .target = tsr_graph_value(graph, a->dtype, &shape), .axes = axes,
                           .averages = averages};
    return add_node(graph, node, 1, &a);
}

const tsr_ref *tsr_graph_fold(tsr_graph *graph, tsr_op op, const tsr_ref *a, uint32_t axes)
{
    return add_fold(graph, op, a, axes, false);
}

const tsr_ref *tsr_graph_exact_mean(tsr_graph *graph, const tsr_ref *a, uint32_t axes)
{
    return add_fold(graph, TSR_OP_ADD, a, axes, true);
}

/* The target's shape, after a check that the operands' extents agree. */
static tsr_shape product_shape(tsr_graph *graph, tsr_product product, const tsr_shape *a, const tsr_shape *b)
{
    for (int i = 0; i < product.batch + product.inner; i++)
        if (a->extent[i < product.batch ? i : product.rows + i] != b->extent[i])
            tsr_raise(&graph->arena, TSR_ERR_SHAPE, "contraction: shape mismatch: %s and %s differ in a paired extent",
                      tsr_shape_text(a).text, tsr_shape_text(b).text);
    tsr_shape shape = *a;
    shape.ndim = product.batch + product.rows;
    if (shape.ndim + product.columns > TSR_MAX_NDIM)
        tsr_raise(&graph->arena, TSR_ERR_SHAPE, "contraction: the result would have over %d axes", TSR_MAX_NDIM);
    for (int i = 0; i < product.columns; i++) shape.extent[shape.ndim++] = b->extent[product.batch + product.inner + i];
    return shape;
}

void tsr_graph_contract(tsr_graph *graph, tsr_product product, const tsr_ref *target, const tsr_ref *a,
                        const tsr_ref *b, const tsr_ref *alpha, const tsr_ref *beta)
{
    if (a->dtype != b->dtype)
        tsr_raise(&graph->arena, TSR_ERR_DTYPE, "contraction: the operands are %s and %s; convert one with astype",
                  tsr_dtype_name(a->dtype), tsr_dtype_name(b->dtype));
    const tsr_shape shape = product_shape(graph, product, &a->view.shape, &b->view.shape);
    check_target(graph, "contraction", target, a->dtype, &shape);
    /* Beta 0 must not read the target, and that cannot be left to a kernel that multiplies by it. */
    const tsr_number factor = beta ? tsr_number_from(a->dtype, &graph->scalars.at[beta->scalar]) : tsr_number_int(0);
    product.accumulates = factor.integer != 0 || factor.real != 0 || factor.imag != 0;
    tsr_ref *scale = tsr_graph_scalar(graph, a->dtype, tsr_number_cast(factor, a->dtype), &shape);
    if (tsr_shape_count(&a->view.shape) == 0) {
        tsr_graph_map(graph, product.accumulates ? TSR_OP_MULTIPLY : TSR_OP_CAST, target, scale, target, NULL);
        return;
    }
    if (!alpha) alpha = tsr_graph_scalar(graph, a->dtype, tsr_number_cast(tsr_number_int(1), a->dtype), NULL);
    a = stored(graph, a);
    b = stored(graph, b);
    const tsr_ref *operands[] = {a, b, alpha, scale};
    add_node(graph, (tsr_node){TSR_NODE_CONTRACT, .target = target, .product = product}, 4, operands);
}

/* The operation that applies a row of the elementwise table at each position. Its parameter is the tsr_op. */
#include "src/graph/operation.h"

static tsr_op op_of(const tsr_node *node)
{
    return *(const tsr_op *)node->parameters;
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

static int infer(tsr_graph *graph, const tsr_node *node, tsr_value *result)
{
    const tsr_op op = op_of(node);
    check_operands(graph, op, node->operands);
    const tsr_ref *last = node->operands[node->operand_count - 1];
    result->dtype = op == TSR_OP_CAST && node->results ? node->results->dtype : tsr_op_result(op, last->dtype);
    result->shape = last->view.shape;
    return 1;
}

static void hash(const tsr_node *node, tsr_hash *hash)
{
    tsr_hash_word(hash, op_of(node));
}

static void describe(const tsr_node *node, tsr_description *description)
{
    description->name = tsr_op_name(op_of(node));
}

static void express(tsr_script *script, const tsr_node *node, tsr_statement *kernel)
{
    tsr_term *arguments[TSR_MAX_ARITY] = {0};
    for (int i = 0; i < node->operand_count; i++) arguments[i] = tsr_term_of_ref(script, node->operands[i]);
    kernel->effects.at[0].term = tsr_term_apply(script, op_of(node), node->results->dtype, arguments);
}

static bool as_primitive(const tsr_node *node, tsr_primitive *out)
{
    *out = (tsr_primitive){.op = op_of(node)};
    return true;
}

static tsr_operation map = {
    "map", infer, hash, describe, .writes_views = true, .express = express, .as_primitive = as_primitive};
TSR_REGISTER_OPERATION(map);

const tsr_ref *tsr_graph_map(tsr_graph *graph, tsr_op op, const tsr_ref *target, const tsr_ref *a, const tsr_ref *b,
                             const tsr_ref *c)
{
    const tsr_ref *operands[TSR_MAX_ARITY] = {a, b, c};
    return tsr_graph_apply(graph, &(tsr_node){&map, &op, tsr_op_arity(op), 1, operands, .results = target}, sizeof op);
}

const tsr_ref *tsr_graph_cast(tsr_graph *graph, tsr_dtype dtype, const tsr_ref *a)
{
    return tsr_graph_map(graph, TSR_OP_CAST, tsr_graph_value(graph, dtype, &a->view.shape), a, NULL, NULL);
}

#include "src/graph/compose/scan.h"

#include "src/graph/operation.h"

bool tsr_op_scans(tsr_op op)
{
    return op == TSR_OP_ADD || op == TSR_OP_MULTIPLY || op == TSR_OP_MAXIMUM || op == TSR_OP_MINIMUM ||
           op == TSR_OP_BITWISE_AND || op == TSR_OP_BITWISE_OR || op == TSR_OP_BITWISE_XOR || op == TSR_OP_FMAX ||
           op == TSR_OP_FMIN || op == TSR_OP_LOGADDEXP;
}

/* A block's own product may overflow where the running one stays 0, and the two then give NaN. A NaN is right only
 * after an infinite product or a term that is not finite. */
static const tsr_ref *keep_zero_products(tsr_graph *graph, const tsr_ref *terms, const tsr_ref *products, int axis)
{
    const tsr_ref *is_nan = tsr_graph_map(graph, TSR_OP_ISNAN, NULL, products, NULL, NULL);
    const tsr_ref *is_finite = tsr_graph_map(graph, TSR_OP_ISFINITE, NULL, products, NULL, NULL);
    const tsr_ref *is_not_infinite = tsr_graph_map(graph, TSR_OP_BITWISE_OR, NULL, is_finite, is_nan, NULL);
    const tsr_ref *has_finite_term = tsr_graph_map(graph, TSR_OP_ISFINITE, NULL, terms, NULL, NULL);
    const tsr_ref *is_tame = tsr_graph_map(graph, TSR_OP_BITWISE_AND, NULL, is_not_infinite, has_finite_term, NULL);
    const tsr_ref *was_tame = tsr_compose_scan(graph, TSR_OP_BITWISE_AND, is_tame, axis);
    const tsr_ref *is_false_nan = tsr_graph_map(graph, TSR_OP_BITWISE_AND, NULL, is_nan, was_tame, NULL);
    const tsr_ref *zero = tsr_compose_number(graph, products->dtype, tsr_number_int(0), &products->view.shape);
    return tsr_graph_map(graph, TSR_OP_WHERE, NULL, is_false_nan, zero, products);
}

const tsr_ref *tsr_compose_scan(tsr_graph *graph, tsr_op op, const tsr_ref *a, int axis)
{
    tsr_scanning scanning = {.op = op};
    tsr_compose_require(graph, tsr_compose_axis(axis, a->view.shape.ndim, &scanning.axis));
    if (!tsr_op_takes(op, a->dtype))
        tsr_raise(&graph->arena, TSR_ERR_DTYPE, "%s does not take %s", tsr_op_name(op), tsr_dtype_name(a->dtype));
    const tsr_ref *terms = tsr_compose_widen(graph, a->dtype, a);
    const tsr_node node = {tsr_operation_find(&graph->arena, "scan"), &scanning, 1, .operands = &terms};
    const tsr_ref *totals = tsr_graph_apply(graph, &node, sizeof scanning);
    if (op == TSR_OP_MULTIPLY && tsr_dtype_kind(a->dtype) == TSR_KIND_FLOAT)
        totals = keep_zero_products(graph, terms, totals, scanning.axis);
    return tsr_compose_convert(graph, a->dtype, totals);
}

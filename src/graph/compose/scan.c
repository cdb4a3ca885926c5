#include "src/graph/compose/scan.h"

#include "src/graph/operation.h"

bool tsr_op_scans(tsr_op op)
{
    return op == TSR_OP_ADD || op == TSR_OP_MULTIPLY || op == TSR_OP_MAXIMUM || op == TSR_OP_MINIMUM ||
           op == TSR_OP_BITWISE_AND || op == TSR_OP_BITWISE_OR || op == TSR_OP_BITWISE_XOR || op == TSR_OP_FMAX ||
           op == TSR_OP_FMIN || op == TSR_OP_LOGADDEXP;
}

const tsr_ref *tsr_compose_scan(tsr_graph *graph, tsr_op op, const tsr_ref *a, int axis)
{
    tsr_scanning scanning = {.op = op};
    tsr_compose_require(graph, tsr_compose_axis(axis, a->view.shape.ndim, &scanning.axis));
    if (!tsr_op_takes(op, a->dtype))
        tsr_raise(&graph->arena, TSR_ERR_DTYPE, "%s does not take %s", tsr_op_name(op), tsr_dtype_name(a->dtype));
    const tsr_ref *terms = tsr_compose_widen(graph, a->dtype, a);
    const tsr_node node = {tsr_operation_find(&graph->arena, "scan"), &scanning, 1, .operands = &terms};
    return tsr_compose_convert(graph, a->dtype, tsr_graph_apply(graph, &node, sizeof scanning));
}

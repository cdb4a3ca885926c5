/* NumPy's norms. As there, squares and powers are not scaled, and may overflow. */
#include <math.h>

#include "src/graph/compose/linalg.h"

/* The largest of no sizes is 0, but they have no least. */
static const tsr_ref *extreme(tsr_graph *graph, const tsr_ref *sizes, uint32_t axes, bool is_largest)
{
    bool is_empty = false;
    for (int axis = 0; axis < sizes->view.shape.ndim; axis++)
        is_empty |= axes >> axis & 1 && sizes->view.shape.extent[axis] == 0;
    if (is_empty && !is_largest) tsr_raise(&graph->arena, TSR_ERR_SHAPE, "a norm of negative order needs elements");
    return tsr_graph_fold(graph, is_empty ? TSR_OP_ADD : is_largest ? TSR_OP_MAXIMUM : TSR_OP_MINIMUM, sizes, axes);
}

static const tsr_ref *widen(tsr_graph *graph, const tsr_ref *a)
{
    if (!(tsr_dtype_kind(a->dtype) & TSR_KINDS_INEXACT))
        tsr_raise(&graph->arena, TSR_ERR_DTYPE, "a norm does not take %s; convert with astype",
                  tsr_dtype_name(a->dtype));
    return tsr_compose_widen(graph, a->dtype, a);
}

static const tsr_ref *wide_norm(tsr_graph *graph, const tsr_ref *a, uint32_t axes, double order)
{
    if (order == 2) {
        const tsr_ref *squares = tsr_matrix_binary(graph, TSR_OP_MULTIPLY, a, tsr_matrix_conjugate(graph, a));
        const tsr_ref *sum = tsr_graph_fold(graph, TSR_OP_ADD, tsr_matrix_unary(graph, TSR_OP_REAL, squares), axes);
        return tsr_matrix_unary(graph, TSR_OP_SQRT, sum);
    }
    const tsr_ref *sizes = tsr_matrix_unary(graph, TSR_OP_ABS, a);
    if (isinf(order)) return extreme(graph, sizes, axes, order > 0);
    if (order == 1) return tsr_graph_fold(graph, TSR_OP_ADD, sizes, axes);
    if (order == 0) {
        const tsr_ref *counts = tsr_compose_with_number(graph, TSR_OP_NOT_EQUAL, sizes, tsr_number_int(0));
        return tsr_graph_fold(graph, TSR_OP_ADD, tsr_graph_cast(graph, TSR_INT64, counts), axes);
    }
    const tsr_ref *powers = tsr_compose_with_number(graph, TSR_OP_POWER, sizes, tsr_number_real(order));
    return tsr_compose_with_number(graph, TSR_OP_POWER, tsr_graph_fold(graph, TSR_OP_ADD, powers, axes),
                                   tsr_number_real(1 / order));
}

const tsr_ref *tsr_compose_vector_norm(tsr_graph *graph, const tsr_ref *a, uint32_t axes, double order)
{
    return tsr_compose_convert(graph, tsr_dtype_real(a->dtype), wide_norm(graph, widen(graph, a), axes, order));
}

const tsr_ref *tsr_compose_matrix_norm(tsr_graph *graph, const tsr_ref *a, double order)
{
    tsr_matrix_check(graph, &(tsr_ref){.dtype = TSR_FLOAT64, .view = a->view});
    /* Once one of the matrix's axes is folded, the other has the place of the rows. */
    const uint32_t rows = 1U << (a->view.shape.ndim - 2), columns = rows << 1;
    if (order == TSR_FROBENIUS_ORDER) return tsr_compose_vector_norm(graph, a, rows | columns, 2);
    if (order == TSR_NUCLEAR_ORDER)
        return tsr_graph_fold(graph, TSR_OP_ADD, tsr_compose_svd(graph, a, TSR_NO_VECTORS).s, rows);
    if (fabs(order) == 2) return extreme(graph, tsr_compose_svd(graph, a, TSR_NO_VECTORS).s, rows, order > 0);
    const tsr_ref *sums = wide_norm(graph, widen(graph, a), isinf(order) ? columns : rows, 1);
    return tsr_compose_convert(graph, tsr_dtype_real(a->dtype), extreme(graph, sums, rows, order > 0));
}

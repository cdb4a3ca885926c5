/* What follows from the SVD with its small singular values dropped. */
#include "src/graph/compose/contract.h"
#include "src/graph/compose/linalg.h"
#include "src/graph/compose/rearrange.h"

/* Whether each singular value of `a` is above the tolerance. */
static const tsr_ref *find_kept(tsr_graph *graph, const tsr_ref *a, const tsr_ref *s, const tsr_ref *absolute,
                                const tsr_ref *relative)
{
    if (!absolute) {
        const double rounding =
            tsr_matrix_epsilon(a->dtype) * (double)tsr_max64(tsr_matrix_rows(a), tsr_matrix_columns(a));
        if (!relative) relative = tsr_compose_number(graph, s->dtype, tsr_number_real(rounding), NULL);
        absolute = tsr_matrix_binary(graph, TSR_OP_MULTIPLY, tsr_matrix_fold(graph, TSR_OP_MAXIMUM, s), relative);
    }
    return tsr_matrix_binary(graph, TSR_OP_GREATER, s, tsr_matrix_new_axis(graph, absolute, -1));
}

static const tsr_ref *count_kept(tsr_graph *graph, const tsr_ref *is_kept)
{
    return tsr_matrix_fold(graph, TSR_OP_ADD, tsr_graph_cast(graph, TSR_INT64, is_kept));
}

/* Divide each row by its singular value, or make it 0 if that is dropped. */
static const tsr_ref *divide_rows(tsr_graph *graph, const tsr_ref *rows, const tsr_ref *s, const tsr_ref *is_kept)
{
    const tsr_ref *quotients = tsr_matrix_binary(graph, TSR_OP_DIVIDE, rows, tsr_matrix_new_axis(graph, s, -1));
    return tsr_matrix_where(graph, tsr_matrix_new_axis(graph, is_kept, -1), quotients, 0);
}

/* The pseudo-inverse is the adjoint of U (V^H / s). The division is done on the shorter side. */
const tsr_ref *tsr_compose_pinv(tsr_graph *graph, const tsr_ref *a, const tsr_ref *relative)
{
    tsr_matrix_check(graph, a);
    if (tsr_matrix_rows(a) < tsr_matrix_columns(a))
        return tsr_matrix_transpose(graph, tsr_compose_pinv(graph, tsr_matrix_transpose(graph, a), relative));
    const tsr_svd_factors svd = tsr_compose_svd(graph, a, TSR_THIN_VECTORS);
    const tsr_ref *divided = divide_rows(graph, svd.vh, svd.s, find_kept(graph, a, svd.s, NULL, relative));
    return tsr_matrix_transpose(graph, tsr_matrix_conjugate(graph, tsr_compose_matmul(graph, svd.u, divided, NULL)));
}

const tsr_ref *tsr_compose_matrix_rank(tsr_graph *graph, const tsr_ref *a, const tsr_ref *absolute,
                                       const tsr_ref *relative)
{
    return count_kept(graph, find_kept(graph, a, tsr_compose_svd(graph, a, TSR_NO_VECTORS).s, absolute, relative));
}

static const tsr_ref *column_squares(tsr_graph *graph, const tsr_ref *a)
{
    return tsr_graph_fold(graph, TSR_OP_ADD,
                          tsr_matrix_unary(graph, TSR_OP_SQUARE, tsr_matrix_unary(graph, TSR_OP_ABS, a)), 1);
}

/* The default tolerance grows with the rows, and in single precision would pass 1 at 2^23 of them. */
static tsr_least_squares fit_in_double(tsr_graph *graph, const tsr_ref *a, const tsr_ref *b)
{
    const tsr_least_squares fit =
        tsr_compose_lstsq(graph, tsr_matrix_in_double(graph, a), tsr_matrix_in_double(graph, b), NULL);
    return (tsr_least_squares){tsr_graph_cast(graph, a->dtype, fit.x),
                               tsr_graph_cast(graph, TSR_FLOAT32, fit.residuals), fit.rank,
                               tsr_graph_cast(graph, TSR_FLOAT32, fit.s)};
}

/* A tall problem first shrinks to the R of both its sides together, which needs no Q. */
tsr_least_squares tsr_compose_lstsq(tsr_graph *graph, const tsr_ref *a, const tsr_ref *b, const tsr_ref *relative)
{
    tsr_matrix_check(graph, a);
    tsr_matrix_check_dtypes(graph, a, b);
    const bool is_vector = b->view.shape.ndim == 1;
    if (a->view.shape.ndim != 2 || (!is_vector && b->view.shape.ndim != 2) ||
        b->view.shape.extent[0] != tsr_matrix_rows(a))
        tsr_raise(&graph->arena, TSR_ERR_SHAPE,
                  "expected one matrix, and a vector or a matrix with as many rows, but the shapes are %s and %s",
                  tsr_shape_text(&a->view.shape).text, tsr_shape_text(&b->view.shape).text);
    if (!relative && tsr_dtype_real(a->dtype) == TSR_FLOAT32) return fit_in_double(graph, a, b);
    const tsr_ref *matrix = a, *sides = is_vector ? tsr_matrix_new_axis(graph, b, -1) : b, *misfit = NULL;
    const int64_t n = tsr_matrix_columns(a), width = tsr_matrix_columns(sides);
    if (width <= n && tsr_matrix_rows(a) >= 2 * (n + width)) {
        const tsr_ref *both = tsr_compose_concatenate(graph, 2, (const tsr_ref *[]){a, sides}, -1);
        const tsr_ref *r = tsr_matrix_apply(graph, (tsr_matrix_options){.task = TSR_MATRIX_QR}, both, NULL);
        const tsr_ref *reflected = tsr_matrix_slice(graph, r, -1, n, TSR_OPEN);
        matrix = tsr_matrix_slice(graph, tsr_matrix_slice(graph, r, -1, 0, n), -2, 0, n);
        sides = tsr_matrix_slice(graph, reflected, -2, 0, n);
        misfit = tsr_matrix_slice(graph, reflected, -2, n, TSR_OPEN);
    }
    const tsr_svd_factors svd = tsr_compose_svd(graph, matrix, TSR_THIN_VECTORS);
    const tsr_ref *is_kept = find_kept(graph, a, svd.s, NULL, relative);
    const tsr_ref *weights = tsr_matrix_adjoint_product(graph, svd.u, sides);
    if (!misfit)
        misfit = tsr_matrix_binary(graph, TSR_OP_SUBTRACT, sides, tsr_compose_matmul(graph, svd.u, weights, NULL));
    tsr_ref *x =
        tsr_graph_ref(graph, tsr_matrix_adjoint_product(graph, svd.vh, divide_rows(graph, weights, svd.s, is_kept)));
    if (is_vector) tsr_view_select(&x->view, 1, 0);
    return (tsr_least_squares){x, column_squares(graph, misfit), count_kept(graph, is_kept), svd.s};
}

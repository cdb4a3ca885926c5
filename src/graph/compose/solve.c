/* Linear systems, inverses and determinants. */
#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "src/graph/compose/contract.h"
#include "src/graph/compose/linalg.h"
#include "src/graph/compose/rearrange.h"
#include "src/graph/operation.h"

static tsr_shape batch_of(const tsr_ref *a)
{
    tsr_shape batch = a->view.shape;
    batch.ndim -= 2;
    return batch;
}

static const tsr_ref *over_batch(tsr_graph *graph, const tsr_ref *a, tsr_shape batch)
{
    batch.extent[batch.ndim++] = tsr_matrix_rows(a);
    batch.extent[batch.ndim++] = tsr_matrix_columns(a);
    return tsr_compose_broadcast(graph, a, &batch);
}

/* One matrix serves a whole batch of right-hand sides, so it is factored once, and they all become its columns. */
static const tsr_ref *solve_for_batch(tsr_graph *graph, tsr_matrix_options how, const tsr_ref *a, const tsr_ref *b)
{
    const int64_t n = tsr_matrix_rows(a);
    const tsr_ref *stacked = tsr_matrix_transpose(graph, b);
    const tsr_ref *sides = tsr_matrix_transpose(graph, tsr_compose_reshape(graph, stacked, TSR_SHAPE(-1, n)));
    how.width = tsr_matrix_columns(sides);
    const tsr_ref *x = tsr_matrix_apply(graph, how, tsr_compose_reshape(graph, a, TSR_SHAPE(n, n)), sides);
    x = tsr_compose_reshape(graph, tsr_matrix_transpose(graph, x), stacked->view.shape.ndim,
                            stacked->view.shape.extent);
    return tsr_matrix_transpose(graph, x);
}

const tsr_ref *tsr_compose_solve(tsr_graph *graph, tsr_matrix_options how, const tsr_ref *a, const tsr_ref *b)
{
    tsr_matrix_check_square(graph, a);
    tsr_matrix_check_dtypes(graph, a, b);
    const bool is_vector = b->view.shape.ndim == 1;
    const tsr_ref *sides = is_vector ? tsr_matrix_new_axis(graph, b, -1) : b;
    if (b->view.shape.ndim == 0 || tsr_matrix_rows(sides) != tsr_matrix_rows(a))
        tsr_raise(&graph->arena, TSR_ERR_SHAPE,
                  "shape mismatch: the matrix has shape %s, but the right-hand side has %s",
                  tsr_shape_text(&a->view.shape).text, tsr_shape_text(&b->view.shape).text);
    const tsr_shape matrices = batch_of(a);
    tsr_shape batch = batch_of(sides);
    tsr_compose_require(graph, tsr_compose_common_shape(&matrices, &batch, &batch));
    sides = over_batch(graph, sides, batch);
    how.width = tsr_matrix_columns(sides);
    const bool shares_matrix = tsr_shape_count(&matrices) == 1 && tsr_shape_count(&batch) > 1;
    const tsr_ref *x = shares_matrix && tsr_shape_count(&sides->view.shape) > 0
                           ? solve_for_batch(graph, how, a, sides)
                           : tsr_matrix_apply(graph, how, over_batch(graph, a, batch), sides);
    tsr_ref *result = tsr_graph_ref(graph, x);
    if (is_vector) tsr_view_select(&result->view, result->view.shape.ndim - 1, 0);
    return result;
}

const tsr_ref *tsr_compose_inverse(tsr_graph *graph, const tsr_ref *a)
{
    tsr_matrix_check_square(graph, a);
    return tsr_compose_solve(graph, (tsr_matrix_options){.task = TSR_MATRIX_SOLVE}, a,
                             tsr_matrix_identity_like(graph, a));
}

/* Give an outer band that is one entry short a 0 where it leaves the matrix. `axis` counts from the end. */
static const tsr_ref *complete_band(tsr_graph *graph, const tsr_ref *band, int which, int axis, int64_t length)
{
    const int own = band->view.shape.ndim == 1 ? 0 : band->view.shape.ndim + axis;
    if (which == TSR_MAIN_BAND || own < 0 || band->view.shape.extent[own] != length - 1) return band;
    int64_t widths[TSR_BANDS][TSR_MAX_NDIM] = {{0}};
    widths[which][own] = 1;
    const tsr_ref *zero = tsr_compose_number(graph, band->dtype, tsr_number_int(0), NULL);
    return tsr_compose_pad(graph, band, widths[TSR_LOWER_BAND], widths[TSR_UPPER_BAND], zero);
}

const tsr_ref *tsr_compose_tridiagonal(tsr_graph *graph, const tsr_ref *const bands[TSR_BANDS], const tsr_ref *b,
                                       int axis)
{
    tsr_shape shape = b->view.shape;
    tsr_compose_require(graph, tsr_compose_axis(axis, shape.ndim, &axis));
    tsr_matrix_check(graph, &(tsr_ref){.dtype = b->dtype, .view.shape.ndim = 2});
    const tsr_shape line = {1, {shape.extent[axis]}};
    axis -= shape.ndim;
    const tsr_ref *operands[1 + TSR_BANDS];
    for (int i = 0; i < TSR_BANDS; i++) {
        tsr_matrix_check_dtypes(graph, bands[i], b);
        const tsr_ref *band = operands[1 + i] = complete_band(graph, bands[i], i, axis, line.extent[0]);
        if (band->view.shape.ndim > 1)
            tsr_compose_require(graph, tsr_compose_common_shape(&shape, &band->view.shape, &shape));
    }
    axis += shape.ndim;
    if (shape.extent[axis] != line.extent[0])
        tsr_raise(&graph->arena, TSR_ERR_SHAPE, "shape mismatch: a band has %" PRId64 " entries, but b has 1 row",
                  shape.extent[axis]);
    operands[0] = tsr_graph_stored(graph, tsr_compose_broadcast(graph, b, &shape));
    for (int i = 1; i <= TSR_BANDS; i++)
        operands[i] = tsr_compose_broadcast(graph, operands[i], operands[i]->view.shape.ndim > 1 ? &shape : &line);
    if (tsr_shape_count(&shape) == 0) return tsr_graph_cast(graph, b->dtype, operands[0]);
    const tsr_operation *operation = tsr_operation_find(&graph->arena, "solve_tridiagonal");
    return tsr_graph_apply(graph, &(tsr_node){operation, &axis, 1 + TSR_BANDS, .operands = operands}, sizeof axis);
}

const tsr_ref *tsr_compose_matrix_power(tsr_graph *graph, const tsr_ref *a, int64_t power)
{
    tsr_matrix_check_square(graph, &(tsr_ref){.dtype = TSR_FLOAT64, .view = a->view});
    if (power == 0 || power == 1)
        return tsr_graph_cast(graph, a->dtype, power == 0 ? tsr_matrix_identity_like(graph, a) : a);
    const tsr_ref *square = power < 0 ? tsr_compose_inverse(graph, a) : a, *product = NULL;
    for (uint64_t bits = power < 0 ? 0 - (uint64_t)power : (uint64_t)power;; bits /= 2) {
        if (bits & 1) product = product ? tsr_compose_matmul(graph, product, square, NULL) : square;
        if (bits == 1) return product;
        square = tsr_compose_matmul(graph, square, square, NULL);
    }
}

static const tsr_ref *find_pivots(tsr_graph *graph, const tsr_ref *a)
{
    tsr_matrix_check_square(graph, a);
    return tsr_matrix_apply(graph, (tsr_matrix_options){.task = TSR_MATRIX_PIVOTS}, a, NULL);
}

static const tsr_ref *logarithms_of(tsr_graph *graph, const tsr_ref *pivots)
{
    return tsr_matrix_unary(graph, TSR_OP_LOG, tsr_matrix_unary(graph, TSR_OP_ABS, pivots));
}

/* Adding 0 makes the sign of a singular matrix +0. */
static tsr_determinant combine_pivots(tsr_graph *graph, const tsr_ref *pivots, const tsr_ref *logarithms)
{
    const tsr_ref *sign = tsr_matrix_fold(graph, TSR_OP_MULTIPLY, tsr_matrix_unary(graph, TSR_OP_SIGN, pivots));
    return (tsr_determinant){tsr_compose_with_number(graph, TSR_OP_ADD, sign, tsr_number_int(0)),
                             tsr_matrix_fold(graph, TSR_OP_ADD, logarithms)};
}

tsr_determinant tsr_compose_slogdet(tsr_graph *graph, const tsr_ref *a)
{
    const tsr_ref *pivots = find_pivots(graph, a);
    return combine_pivots(graph, pivots, logarithms_of(graph, pivots));
}

/* The plain product is more accurate than the exponential, and is taken wherever no part of it can leave the range. */
const tsr_ref *tsr_compose_det(tsr_graph *graph, const tsr_ref *a)
{
    const tsr_ref *pivots = find_pivots(graph, a), *logarithms = logarithms_of(graph, pivots);
    const tsr_determinant parts = combine_pivots(graph, pivots, logarithms);
    const tsr_ref *product = tsr_matrix_fold(graph, TSR_OP_MULTIPLY, pivots);
    const tsr_ref *reach = tsr_matrix_fold(graph, TSR_OP_ADD, tsr_matrix_unary(graph, TSR_OP_ABS, logarithms));
    const double range = -log(logarithms->dtype == TSR_FLOAT32 ? FLT_MIN : DBL_MIN);
    const tsr_ref *is_safe = tsr_compose_with_number(graph, TSR_OP_LESS, reach, tsr_number_real(range));
    const tsr_ref *size = tsr_matrix_unary(graph, TSR_OP_EXP, parts.logarithm);
    return tsr_graph_map(graph, TSR_OP_WHERE, NULL, is_safe, product,
                         tsr_matrix_binary(graph, TSR_OP_MULTIPLY, parts.sign, size));
}

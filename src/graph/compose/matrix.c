#include "src/graph/compose/matrix.h"

#include <float.h>

#include "src/graph/compose/contract.h"
#include "src/graph/compose/create.h"
#include "src/graph/operation.h"

void tsr_matrix_check(tsr_graph *graph, const tsr_ref *a)
{
    if (a->view.shape.ndim < 2)
        tsr_raise(&graph->arena, TSR_ERR_SHAPE, "expected a matrix or a stack of them, but the shape is %s",
                  tsr_shape_text(&a->view.shape).text);
    if (a->dtype == TSR_FLOAT16 || !(tsr_dtype_kind(a->dtype) & TSR_KINDS_INEXACT))
        tsr_raise(&graph->arena, TSR_ERR_DTYPE, "linear algebra does not take %s; convert with astype",
                  tsr_dtype_name(a->dtype));
}

void tsr_matrix_check_square(tsr_graph *graph, const tsr_ref *a)
{
    tsr_matrix_check(graph, a);
    if (tsr_matrix_rows(a) != tsr_matrix_columns(a))
        tsr_raise(&graph->arena, TSR_ERR_SHAPE, "the last two axes must be square, but the shape is %s",
                  tsr_shape_text(&a->view.shape).text);
}

void tsr_matrix_check_dtypes(tsr_graph *graph, const tsr_ref *a, const tsr_ref *b)
{
    if (a->dtype != b->dtype)
        tsr_raise(&graph->arena, TSR_ERR_DTYPE, "the operands are %s and %s; convert one with astype",
                  tsr_dtype_name(a->dtype), tsr_dtype_name(b->dtype));
}

double tsr_matrix_epsilon(tsr_dtype dtype)
{
    return tsr_dtype_real(dtype) == TSR_FLOAT32 ? FLT_EPSILON : DBL_EPSILON;
}

const tsr_ref *tsr_matrix_in_double(tsr_graph *graph, const tsr_ref *a)
{
    return tsr_compose_convert(graph, tsr_dtype_kind(a->dtype) == TSR_KIND_COMPLEX ? TSR_COMPLEX128 : TSR_FLOAT64, a);
}

const tsr_ref *tsr_matrix_identity_like(tsr_graph *graph, const tsr_ref *a)
{
    const int64_t n = tsr_matrix_rows(a);
    return tsr_compose_broadcast(graph, tsr_compose_eye(graph, a->dtype, n, n, 0), &a->view.shape);
}

const tsr_ref *tsr_matrix_transpose(tsr_graph *graph, const tsr_ref *a)
{
    tsr_axes axes = {.count = a->view.shape.ndim};
    for (int i = 0; i < axes.count; i++) axes.axis[i] = i < axes.count - 2 ? i : 2 * axes.count - 3 - i;
    tsr_ref *transposed = tsr_graph_ref(graph, a);
    tsr_compose_require(graph, tsr_compose_transpose(&transposed->view, &axes));
    return transposed;
}

const tsr_ref *tsr_matrix_slice(tsr_graph *graph, const tsr_ref *a, int axis, int64_t start, int64_t stop)
{
    tsr_ref *part = tsr_graph_ref(graph, a);
    tsr_compose_require(graph, tsr_compose_slice(&part->view, axis, TSR_RANGE(start, stop)));
    return part;
}

const tsr_ref *tsr_matrix_new_axis(tsr_graph *graph, const tsr_ref *a, int axis)
{
    tsr_ref *wider = tsr_graph_ref(graph, a);
    tsr_compose_require(graph, tsr_compose_new_axis(&wider->view, axis));
    return wider;
}

const tsr_ref *tsr_matrix_unary(tsr_graph *graph, tsr_op op, const tsr_ref *a)
{
    return tsr_graph_map(graph, op, NULL, a, NULL, NULL);
}

const tsr_ref *tsr_matrix_conjugate(tsr_graph *graph, const tsr_ref *a)
{
    return tsr_dtype_kind(a->dtype) == TSR_KIND_COMPLEX ? tsr_matrix_unary(graph, TSR_OP_CONJ, a) : a;
}

const tsr_ref *tsr_matrix_binary(tsr_graph *graph, tsr_op op, const tsr_ref *a, const tsr_ref *b)
{
    b = tsr_compose_broadcast(graph, tsr_compose_convert(graph, a->dtype, b), &a->view.shape);
    return tsr_graph_map(graph, op, NULL, a, b, NULL);
}

const tsr_ref *tsr_matrix_choose(tsr_graph *graph, const tsr_ref *condition, const tsr_ref *a, const tsr_ref *b)
{
    return tsr_graph_map(graph, TSR_OP_WHERE, NULL, tsr_compose_broadcast(graph, condition, &a->view.shape), a, b);
}

const tsr_ref *tsr_matrix_where(tsr_graph *graph, const tsr_ref *condition, const tsr_ref *a, double otherwise)
{
    const tsr_ref *number = tsr_compose_number(graph, a->dtype, tsr_number_real(otherwise), &a->view.shape);
    return tsr_matrix_choose(graph, condition, a, number);
}

const tsr_ref *tsr_matrix_fold(tsr_graph *graph, tsr_op op, const tsr_ref *a)
{
    return tsr_graph_fold(graph, op, a, 1U << (a->view.shape.ndim - 1));
}

const tsr_ref *tsr_matrix_compare_indices(tsr_graph *graph, tsr_op op, const tsr_ref *a)
{
    const tsr_shape shape = {2, {tsr_matrix_rows(a), tsr_matrix_columns(a)}};
    const tsr_ref *row = tsr_graph_index(graph, &(tsr_shape){2, {shape.extent[0], 1}});
    const tsr_ref *column = tsr_graph_index(graph, &(tsr_shape){1, {shape.extent[1]}});
    return tsr_matrix_binary(graph, op, tsr_compose_broadcast(graph, row, &shape), column);
}

const tsr_ref *tsr_matrix_adjoint_product(tsr_graph *graph, const tsr_ref *a, const tsr_ref *b)
{
    const tsr_contract_setup setup = {.conjugate_a = tsr_dtype_kind(a->dtype) == TSR_KIND_COMPLEX};
    return tsr_compose_matmul(graph, tsr_matrix_transpose(graph, a), b, &setup);
}

tsr_value tsr_matrix_value(const tsr_matrices *problem, const tsr_shape *batch, int result)
{
    tsr_shape each;
    tsr_value value = {tsr_matrix_result(problem, result, &each), .shape = *batch};
    for (int axis = 0; axis < each.ndim; axis++) value.shape.extent[value.shape.ndim++] = each.extent[axis];
    return value;
}

/* Only the Q of a matrix with no columns can have elements, and it is the identity. */
static const tsr_ref *empty_results(tsr_graph *graph, tsr_matrix_options options, const tsr_ref *a)
{
    const tsr_matrices problem = {options, a->dtype, .rows = tsr_matrix_rows(a), .columns = tsr_matrix_columns(a)};
    tsr_shape batch = a->view.shape;
    batch.ndim -= 2;
    tsr_ref *results = TSR_NEW(&graph->arena, tsr_ref, TSR_MATRIX_RESULTS);
    for (int i = 0; i < TSR_MATRIX_RESULTS; i++) {
        const tsr_value value = tsr_matrix_value(&problem, &batch, i);
        const tsr_ref *elements = tsr_compose_number(graph, value.dtype, tsr_number_int(0), NULL);
        if (tsr_shape_count(&value.shape) > 0)
            elements = tsr_compose_eye(graph, value.dtype, problem.rows, options.width, 0);
        results[i] = *tsr_graph_cast(graph, value.dtype, tsr_compose_broadcast(graph, elements, &value.shape));
    }
    return results;
}

const tsr_ref *tsr_matrix_apply(tsr_graph *graph, tsr_matrix_options options, const tsr_ref *a, const tsr_ref *second)
{
    static const char *const names[TSR_MATRIX_TASKS] = {
        "solve", "solve_triangular", "pivots", "cholesky", "qr", "eigh", "svd", "eig"};
    if (tsr_shape_count(&a->view.shape) == 0 || (second && tsr_shape_count(&second->view.shape) == 0))
        return empty_results(graph, options, a);
    const tsr_ref *operands[] = {tsr_graph_stored(graph, a), second ? tsr_graph_stored(graph, second) : NULL};
    const tsr_operation *operation = tsr_operation_find(&graph->arena, names[options.task]);
    return tsr_graph_apply(graph, &(tsr_node){operation, &options, second ? 2 : 1, .operands = operands},
                           sizeof options);
}

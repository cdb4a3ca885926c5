/* The norms, ranks and least squares of numpy.linalg, and its forms of NumPy's other functions. */
#include <math.h>

#include "src/array/linalg.h"

/* The argument `name` as a tolerance on the singular values of `a`, or NULL. */
static const tsr_ref *tolerance(tsr_tracer *tracer, const tsr_arguments *arguments, const char *name, const tsr_ref *a)
{
    const tsr_object *given = tsr_argument(arguments, name);
    if (!given) return NULL;
    const tsr_object operand = tsr_to_operand(tracer, given);
    if (tsr_is_kind(operand.dtype, TSR_KIND_COMPLEX)) tsr_refuse(tracer, TSR_ERR_DTYPE, "%s is complex", name);
    return tsr_to_ref(tracer, &operand, tsr_dtype_real(a->dtype), NULL);
}

static void refuse_both(tsr_tracer *tracer, const tsr_arguments *arguments, const char *first, const char *second)
{
    if (tsr_argument(arguments, first) && tsr_argument(arguments, second))
        tsr_refuse(tracer, TSR_ERR_ARGUMENT, "give %s or %s, but not both", first, second);
}

static const tsr_ref *matrix_as_declared(tsr_tracer *tracer, const tsr_arguments *arguments, bool is_hermitian)
{
    const tsr_ref *a = tsr_linalg_operand(tracer, arguments);
    return is_hermitian ? tsr_compose_hermitian(&tracer->graph, a) : a;
}

/* As in NumPy, the tolerance is 1e-15 if neither is named, and the Array API's default takes rtol=None. Rounding in
 * single precision would pass 1e-15, so the work is then done in double. */
static tsr_object call_pinv(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    enum { RTOL = 3 };
    tsr_graph *graph = &tracer->graph;
    refuse_both(tracer, arguments, "rcond", "rtol");
    const bool is_hermitian = tsr_flag_or(tracer, tsr_argument(arguments, "hermitian"), false);
    const tsr_ref *a = matrix_as_declared(tracer, arguments, is_hermitian);
    const tsr_ref *relative = tolerance(tracer, arguments, tsr_argument(arguments, "rcond") ? "rcond" : "rtol", a);
    const tsr_dtype dtype = a->dtype;
    if (!relative && !arguments->at[RTOL]) {
        a = tsr_matrix_in_double(graph, a);
        relative = tsr_compose_number(graph, TSR_FLOAT64, tsr_number_real(1e-15), NULL);
    }
    const tsr_ref *inverse = tsr_compose_convert(graph, dtype, tsr_compose_pinv(graph, a, relative));
    const tsr_object result = tsr_trace_result(tracer, inverse);
    return is_hermitian ? result : tsr_linalg_ordered(arguments, result);
}

static tsr_object call_matrix_rank(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    refuse_both(tracer, arguments, "tol", "rtol");
    const tsr_object given = tsr_trace_keep(tracer, tsr_to_tensor(tracer, arguments->at[0]));
    if (given.view->shape.ndim < 2) return TSR_CALL(tracer, "int64", TSR_CALL(tracer, "any", given));
    const bool is_hermitian = tsr_flag_or(tracer, tsr_argument(arguments, "hermitian"), false);
    const tsr_ref *a = matrix_as_declared(tracer, arguments, is_hermitian);
    const tsr_ref *absolute = tolerance(tracer, arguments, "tol", a),
                  *relative = tolerance(tracer, arguments, "rtol", a);
    const tsr_ref *rank = tsr_compose_matrix_rank(&tracer->graph, a, absolute, relative);
    return tsr_linalg_ordered(arguments, tsr_trace_scalar_result(tracer, rank));
}

/* NumPy's residuals are empty unless the matrix is tall and has full rank, so a tall one's rank is read on the host. */
static tsr_object call_lstsq(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    tsr_graph *graph = &tracer->graph;
    const tsr_ref *both[2];
    tsr_linalg_operands(tracer, arguments, 2, both);
    const tsr_ref *relative = tolerance(tracer, arguments, "rcond", both[0]);
    if (relative) {
        const tsr_ref *is_used = tsr_compose_with_number(graph, TSR_OP_GREATER_EQUAL, relative, tsr_number_int(0));
        relative = tsr_matrix_where(graph, is_used, relative, tsr_matrix_epsilon(both[0]->dtype) / 2);
    }
    const tsr_least_squares fit = tsr_compose_lstsq(graph, both[0], both[1], relative);
    const int64_t rows = tsr_matrix_rows(both[0]), columns = tsr_matrix_columns(both[0]);
    const tsr_ref *refs[] = {fit.x, fit.residuals, tsr_graph_cast(graph, TSR_INT32, fit.rank), fit.s};
    const tsr_object results = tsr_trace_keep(tracer, tsr_linalg_results(tracer, 4, refs));
    const tsr_object *items = results.items;
    if (rows > columns && (tsr_to_int64(tracer, &items[2], "the rank") == columns || !tracer->runner.has_data))
        return results;
    const tsr_object none = TSR_CALL(tracer, "zeros", tsr_object_int(0), TSR_DTYPE(items[1].dtype));
    return TSR_TUPLE(tracer, items[0], none, items[2], items[3]);
}

static double vector_order(tsr_tracer *tracer, const tsr_object *order)
{
    if (!order) return 2;
    if (!tsr_is_numeric(order) || tsr_is_kind(order->dtype, TSR_KIND_COMPLEX))
        tsr_refuse(tracer, TSR_ERR_ARGUMENT, "the order of a vector norm must be a real number");
    const tsr_object number = tsr_to_number(tracer, order, "the order");
    return tsr_object_real(&number);
}

static bool is_word(const tsr_object *object, const char *word)
{
    return object && object->kind == TSR_OBJECT_STRING && strcmp(object->text, word) == 0;
}

static double matrix_order(tsr_tracer *tracer, const tsr_object *order)
{
    if (!order || is_word(order, "fro") || is_word(order, "f")) return TSR_FROBENIUS_ORDER;
    if (is_word(order, "nuc")) return TSR_NUCLEAR_ORDER;
    const double number = tsr_is_numeric(order) ? vector_order(tracer, order) : NAN;
    if (fabs(number) == 1 || fabs(number) == 2 || isinf(number)) return number;
    tsr_refuse(tracer, TSR_ERR_ARGUMENT,
               "the order of a matrix norm must be 'fro', 'nuc', or 1, 2 or inf with any sign");
}

enum { EITHER_NORM, VECTOR_NORM, MATRIX_NORM };

static const tsr_ref *move_to_end(tsr_graph *graph, const tsr_ref *a, const tsr_axes *axes, uint32_t bits)
{
    tsr_axes order = {0};
    for (int axis = 0; axis < a->view.shape.ndim; axis++)
        if (!(bits >> axis & 1)) order.axis[order.count++] = axis;
    for (int i = 0; i < axes->count; i++) order.axis[order.count++] = axes->axis[i];
    tsr_ref *moved = tsr_graph_ref(graph, a);
    tsr_compose_require(graph, tsr_compose_transpose(&moved->view, &order));
    return moved;
}

static tsr_object call_norm(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    tsr_graph *graph = &tracer->graph;
    const tsr_object *axis = tsr_argument(arguments, "axis"), *given_order = tsr_argument(arguments, "ord");
    const tsr_object x = tsr_trace_keep(tracer, tsr_to_tensor(tracer, arguments->at[0]));
    tsr_shape kept = x.view->shape;
    tsr_axes axes = {.count = kept.ndim};
    for (int i = 0; i < kept.ndim; i++) axes.axis[i] = i;
    if (axis) axes = tsr_to_axes(tracer, axis);
    if (arguments->variant == MATRIX_NORM) axes = TSR_AXES(-2, -1);
    uint32_t bits = 0;
    tsr_require(tracer, tsr_compose_axes(&axes, kept.ndim, NULL, &bits));
    const bool is_of_vectors = arguments->variant == VECTOR_NORM || axes.count == 1 ||
                               (arguments->variant == EITHER_NORM && !axis && !given_order);
    if (!is_of_vectors && axes.count != 2)
        tsr_refuse(tracer, TSR_ERR_SHAPE, "a norm takes one axis or two, but not %d", axes.count);
    const double order = is_of_vectors ? vector_order(tracer, given_order) : matrix_order(tracer, given_order);
    const bool keeps_axes = tsr_flag_or(tracer, tsr_argument(arguments, "keepdims"), false);

    const tsr_ref *a = tsr_to_ref(tracer, &x, tsr_inexact_or_float64(x.dtype), NULL);
    tsr_ref *norm =
        tsr_graph_ref(graph, is_of_vectors ? tsr_compose_vector_norm(graph, a, bits, order)
                                           : tsr_compose_matrix_norm(graph, move_to_end(graph, a, &axes, bits), order));
    for (int i = 0; i < kept.ndim; i++)
        if (bits >> i & 1) kept.extent[i] = 1;
    if (keeps_axes) tsr_compose_reshape_view(&norm->view, &kept);
    const tsr_object result = tsr_trace_scalar_result(tracer, norm);
    if (x.view->shape.ndim - axes.count < 2) return result;
    /* NumPy copies integers to floats first, and its vector_norm makes one axis of several. */
    tsr_object source = a->dtype == x.dtype ? x : tsr_strides_model_of_copy(tracer, &x);
    if (is_of_vectors && axes.count > 1) {
        source = tsr_strides_model_of_merge(tracer, &source, &axes, 0);
        return tsr_strides_unmerged(result, &source, 0);
    }
    /* For singular values, the axes of the matrices have no say in the order of the others. */
    if (!is_of_vectors && (fabs(order) == 2 || order == TSR_NUCLEAR_ORDER))
        for (int i = 0; i < kept.ndim; i++) source = tsr_sliced(tracer, source, i, 0, kept.extent[i]);
    return tsr_strides_folded(result, &source, &axes);
}

/* The identity stands in for a singular matrix, so that the others of its batch still have their inverses. */
static const tsr_ref *condition_by_inverse(tsr_graph *graph, const tsr_ref *a, double order)
{
    const tsr_ref *sign = tsr_compose_slogdet(graph, a).sign;
    const tsr_ref *is_regular = tsr_compose_with_number(graph, TSR_OP_NOT_EQUAL, sign, tsr_number_int(0));
    const tsr_ref *is_kept = tsr_matrix_new_axis(graph, tsr_matrix_new_axis(graph, is_regular, -1), -1);
    const tsr_ref *regular = tsr_matrix_choose(graph, is_kept, a, tsr_matrix_identity_like(graph, a));
    const tsr_ref *of_inverse = tsr_compose_matrix_norm(graph, tsr_compose_inverse(graph, regular), order);
    const tsr_ref *own = tsr_compose_matrix_norm(graph, a, order);
    return tsr_matrix_where(graph, is_regular, tsr_matrix_binary(graph, TSR_OP_MULTIPLY, own, of_inverse), INFINITY);
}

static const tsr_ref *condition_by_svd(tsr_graph *graph, const tsr_ref *a, double order)
{
    const tsr_ref *s = tsr_compose_svd(graph, a, TSR_NO_VECTORS).s;
    const tsr_ref *ends[] = {tsr_matrix_fold(graph, TSR_OP_MINIMUM, s), tsr_matrix_fold(graph, TSR_OP_MAXIMUM, s)};
    const tsr_ref *ratio = tsr_matrix_binary(graph, TSR_OP_DIVIDE, ends[order > 0], ends[order < 0]);
    const tsr_ref *is_nonzero = tsr_compose_with_number(graph, TSR_OP_GREATER, ends[1], tsr_number_int(0));
    return tsr_matrix_where(graph, is_nonzero, ratio, INFINITY);
}

/* A matrix of zeros has an infinite condition in every order, as in NumPy. */
static tsr_object call_cond(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    tsr_graph *graph = &tracer->graph;
    const tsr_object *given = tsr_argument(arguments, "p");
    const double order = given ? matrix_order(tracer, given) : 2;
    const tsr_ref *a = tsr_linalg_operand(tracer, arguments);
    if (tsr_matrix_rows(a) == 0 || tsr_matrix_columns(a) == 0)
        tsr_refuse(tracer, TSR_ERR_SHAPE, "an empty matrix has no condition number");
    const tsr_ref *condition =
        fabs(order) == 2 ? condition_by_svd(graph, a, order) : condition_by_inverse(graph, a, order);
    return tsr_linalg_ordered(arguments, tsr_trace_scalar_result(tracer, condition));
}

/* A function that is NumPy's of the same name. Its optional arguments are passed on by keyword. The variant says
 * whether it takes the last two axes, where NumPy's takes the first two. */
static tsr_object call_namesake(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_function *function = arguments->function;
    tsr_object given[2 * TSR_MAX_PARAMETERS];
    int count = 0;
    for (int i = 0; function->parameters[i]; i++) {
        if (!arguments->at[i]) continue;
        if (i >= function->required) given[count++] = TSR_KEYWORD(function->parameters[i]);
        given[count++] = *arguments->at[i];
    }
    for (int i = 0; i < 2 && arguments->variant; i++) {
        given[count++] = TSR_KEYWORD(i == 0 ? "axis1" : "axis2");
        given[count++] = tsr_object_int(i - 2);
    }
    return tsr_call(tracer, strchr(function->name, '.') + 1, count, given);
}

static tsr_object call_outer(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object a = tsr_to_tensor(tracer, arguments->at[0]), b = tsr_to_tensor(tracer, arguments->at[1]);
    if (a.view->shape.ndim != 1 || b.view->shape.ndim != 1)
        tsr_refuse(tracer, TSR_ERR_SHAPE, "expected two vectors, but the shapes are %s and %s",
                   tsr_shape_text(&a.view->shape).text, tsr_shape_text(&b.view->shape).text);
    return TSR_CALL(tracer, "outer", a, b);
}

static tsr_object call_cross(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const int axis = tsr_is_given(arguments->at[2]) ? tsr_to_axis(tracer, arguments->at[2]) : -1;
    tsr_object both[2];
    for (int i = 0; i < 2; i++) {
        both[i] = tsr_to_tensor(tracer, arguments->at[i]);
        const tsr_shape *shape = &both[i].view->shape;
        int own = 0;
        tsr_require(tracer, tsr_compose_axis(axis, shape->ndim, &own));
        if (shape->extent[own] != 3)
            tsr_refuse(tracer, TSR_ERR_SHAPE, "the vectors must have 3 components, but a shape is %s",
                       tsr_shape_text(shape).text);
    }
    return TSR_CALL(tracer, "cross", both[0], both[1], TSR_KEYWORD("axis"), tsr_object_int(axis));
}

/* clang-format off */
#define ROW(name, sends, ...) {"linalg." name, TSR_FORM_FUNCTION, sends, __VA_ARGS__}
#define SENDS_NORM "Partial results, if a folded axis is split. For singular values, as `linalg.svd`."

static const tsr_function functions[] = {
    ROW("pinv", TSR_SENDS_TRIANGLES, call_pinv, 0, 1, {"a|x", "rcond", "hermitian", "rtol"}),
    ROW("matrix_rank", TSR_SENDS_TRIANGLES, call_matrix_rank, 0, 1, {"A|x", "tol", "hermitian", "rtol"}),
    ROW("lstsq", TSR_SENDS_TRIANGLES, call_lstsq, 0, 2, {"a", "b", "rcond"}),
    ROW("cond", TSR_SENDS_TRIANGLES, call_cond, 0, 1, {"x", "p"}),
    ROW("norm", SENDS_NORM, call_norm, EITHER_NORM, 1, {"x", "ord", "axis", "keepdims"}),
    ROW("vector_norm", TSR_SENDS_PARTIALS, call_norm, VECTOR_NORM, 1, {"x", "axis", "keepdims", "ord"}),
    ROW("matrix_norm", SENDS_NORM, call_norm, MATRIX_NORM, 1, {"x", "keepdims", "ord"}),
    ROW("cross", TSR_SENDS_UNALIGNED, call_cross, 0, 2, {"x1", "x2", "axis"}),
    ROW("outer", TSR_SENDS_UNALIGNED, call_outer, 0, 2, {"x1", "x2"}),
    ROW("diagonal", TSR_SENDS_NOTHING, call_namesake, true, 1, {"x", "offset"}),
    ROW("trace", TSR_SENDS_PARTIALS, call_namesake, true, 1, {"x", "offset", "dtype"}),
    ROW("matmul", TSR_SENDS_PANELS, call_namesake, false, 2, {"x1", "x2"}),
    ROW("matrix_transpose", TSR_SENDS_NOTHING, call_namesake, false, 1, {"x"}),
    ROW("tensordot", TSR_SENDS_PANELS, call_namesake, false, 2, {"x1", "x2", "axes"}),
    ROW("vecdot", TSR_SENDS_PARTIALS, call_namesake, false, 2, {"x1", "x2", "axis"}),
    {0},
};
/* clang-format on */
TSR_REGISTER_FUNCTIONS(functions);

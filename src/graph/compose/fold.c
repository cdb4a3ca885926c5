#include "src/graph/compose/fold.h"

#include <math.h>

#include "src/graph/operation.h"

/* An operand and the axes that it loses. */
typedef struct folding {
    tsr_graph *graph;
    const tsr_ref *a;
    uint32_t axes;
    tsr_shape folded; /* This is the operand's shape, with extent 1 on the axes that stay. */
    tsr_shape kept;   /* This is the operand's shape, with extent 1 on the folded axes. */
} folding;

static folding begin_folding(tsr_graph *graph, const tsr_axes *axes, const tsr_ref *a)
{
    const tsr_shape *shape = &a->view.shape;
    folding f = {.graph = graph, .a = a, .axes = (1U << shape->ndim) - 1, .folded = *shape, .kept = *shape};
    if (axes) tsr_compose_require(graph, tsr_compose_axes(axes, shape->ndim, NULL, &f.axes));
    for (int axis = 0; axis < shape->ndim; axis++) {
        const bool is_folded = f.axes >> axis & 1;
        if (is_folded)
            f.kept.extent[axis] = 1;
        else
            f.folded.extent[axis] = 1;
    }
    return f;
}

static const tsr_ref *map(const folding *f, tsr_op op, const tsr_ref *a, const tsr_ref *b)
{
    return tsr_graph_map(f->graph, op, NULL, a, b, NULL);
}

static const tsr_ref *fold(const folding *f, tsr_op op, const tsr_ref *a)
{
    return tsr_graph_fold(f->graph, op, a, f->axes);
}

static const tsr_ref *with_kept_axes(const folding *f, const tsr_ref *result)
{
    tsr_ref *kept = tsr_graph_ref(f->graph, result);
    tsr_compose_reshape_view(&kept->view, &f->kept);
    return kept;
}

/* Repeat each result over the elements that it came from. */
static const tsr_ref *spread(const folding *f, const tsr_ref *result)
{
    return tsr_compose_broadcast(f->graph, with_kept_axes(f, result), &f->a->view.shape);
}

static const tsr_ref *divide_by_count(const folding *f, const tsr_ref *a, double less)
{
    const double count = fmax((double)tsr_shape_count(&f->folded) - less, 0);
    return tsr_compose_with_number(f->graph, TSR_OP_DIVIDE, a, tsr_number_real(count));
}

static void require_elements(const folding *f, const char *name, const char *cure)
{
    if (tsr_shape_count(&f->folded) == 0)
        tsr_raise(&f->graph->arena, TSR_ERR_SHAPE,
                  "%s of no elements has no value: shape %s is empty on a folded axis%s", name,
                  tsr_shape_text(&f->a->view.shape).text, cure);
}

/* Take in the initial value, if there is one, and round to `dtype`. */
static const tsr_ref *finish(const folding *f, tsr_op op, tsr_dtype dtype, const tsr_ref *initial,
                             const tsr_ref *result)
{
    tsr_graph *graph = f->graph;
    if (initial) {
        const tsr_ref *each = tsr_compose_broadcast(graph, initial, &result->view.shape);
        result = map(f, op, tsr_compose_widen(graph, dtype, each), result);
    }
    return tsr_compose_convert(graph, dtype, result);
}

static const tsr_ref *combine(const folding *f, tsr_op op, tsr_dtype dtype, const tsr_ref *initial)
{
    return finish(f, op, dtype, initial, fold(f, op, tsr_compose_widen(f->graph, dtype, f->a)));
}

/* Not yet rounded to `dtype`. */
static const tsr_ref *wide_mean(const folding *f, const tsr_reduction *reduction)
{
    const tsr_ref *terms = tsr_compose_widen(f->graph, reduction->dtype, f->a);
    const bool are_floats = tsr_dtype_kind(reduction->dtype) & TSR_KINDS_INEXACT;
    if (reduction->sums_exactly && are_floats && tsr_shape_count(&f->folded) > 0)
        return tsr_graph_exact_mean(f->graph, terms, f->axes);
    const tsr_ref *sum = fold(f, TSR_OP_ADD, terms);
    return divide_by_count(f, are_floats ? sum : tsr_graph_cast(f->graph, TSR_FLOAT64, sum), 0);
}

/* The real part of a * conj(b). */
static const tsr_ref *real_product(const folding *f, const tsr_ref *a, const tsr_ref *b)
{
    if (tsr_dtype_kind(a->dtype) != TSR_KIND_COMPLEX) return map(f, TSR_OP_MULTIPLY, a, b);
    const tsr_ref *conjugate = map(f, TSR_OP_CONJ, b, NULL);
    return map(f, TSR_OP_REAL, map(f, TSR_OP_MULTIPLY, a, conjugate), NULL);
}

/* The corrected two-pass formula. The deviations sum to the error of the rounded mean, and taking its square away
 * keeps the result accurate when the mean dwarfs the spread. */
static const tsr_ref *variance(const folding *f, const tsr_reduction *reduction)
{
    tsr_graph *graph = f->graph;
    const tsr_dtype dtype = reduction->dtype;
    if (!(tsr_dtype_kind(dtype) & TSR_KINDS_INEXACT))
        tsr_raise(&graph->arena, TSR_ERR_DTYPE, "var and std cannot be computed in %s; choose a float dtype",
                  tsr_dtype_name(dtype));
    const tsr_ref *mean = spread(f, wide_mean(f, reduction));
    /* Converting the operand again spares a stored copy of it between the passes. */
    const tsr_ref *deviation = map(f, TSR_OP_SUBTRACT, tsr_compose_widen(graph, dtype, f->a), mean);
    const tsr_ref *squares = fold(f, TSR_OP_ADD, real_product(f, deviation, deviation));
    const tsr_ref *drift = fold(f, TSR_OP_ADD, deviation);

    const tsr_ref *correction = real_product(f, drift, divide_by_count(f, drift, 0));
    const tsr_ref *corrected = map(f, TSR_OP_RELU, map(f, TSR_OP_SUBTRACT, squares, correction), NULL);
    const tsr_ref *usable = map(f, TSR_OP_ISFINITE, correction, NULL);
    const tsr_ref *total = tsr_graph_map(graph, TSR_OP_WHERE, NULL, usable, corrected, squares);
    const tsr_ref *result = divide_by_count(f, total, reduction->ddof);
    if (reduction->kind == TSR_REDUCE_STD) result = map(f, TSR_OP_SQRT, result, NULL);
    return tsr_compose_convert(graph, tsr_dtype_real(dtype), result);
}

/* The least position that holds the extreme. If there is a NaN it is the extreme, and equals no element. */
static const tsr_ref *position_of(const folding *f, tsr_op op)
{
    tsr_graph *graph = f->graph;
    const tsr_shape *shape = &f->a->view.shape;
    require_elements(f, op == TSR_OP_MAXIMUM ? "argmax" : "argmin", "");
    const tsr_ref *matches = map(f, TSR_OP_EQUAL, f->a, spread(f, combine(f, op, f->a->dtype, NULL)));
    if (tsr_dtype_kind(f->a->dtype) & TSR_KINDS_INEXACT)
        matches = map(f, TSR_OP_BITWISE_OR, matches, map(f, TSR_OP_ISNAN, f->a, NULL));
    const tsr_ref *position = tsr_compose_broadcast(graph, tsr_graph_index(graph, &f->folded), shape);
    const tsr_ref *nowhere = tsr_compose_number(graph, TSR_INT64, tsr_number_int(INT64_MAX), shape);
    return fold(f, TSR_OP_MINIMUM, tsr_graph_map(graph, TSR_OP_WHERE, NULL, matches, position, nowhere));
}

/* Whether the host's search, which takes one pass where position_of() takes two, can be used. */
static bool suits_search(const folding *f)
{
    const tsr_view *view = &f->a->view;
    if (f->a->dtype == TSR_FLOAT16 || tsr_dtype_kind(f->a->dtype) == TSR_KIND_COMPLEX) return false;
    const bool has_choices = tsr_shape_count(&view->shape) > 0 && tsr_shape_count(&f->folded) > 1;
    return has_choices && f->a->value >= 0 && !tsr_view_repeats(view);
}

static const tsr_ref *search(const folding *f, tsr_op op, const tsr_reduction *reduction)
{
    if (!reduction->is_on_host || !suits_search(f)) return position_of(f, op);
    const tsr_searching searching = {op, f->axes};
    const tsr_node node = {tsr_operation_find(&f->graph->arena, "search"), &searching, 1, .operands = &f->a};
    return tsr_graph_apply(f->graph, &node, sizeof searching);
}

static const tsr_ref *replace_where(const folding *f, const tsr_ref *condition, double value, const tsr_ref *a)
{
    const tsr_ref *constant = tsr_compose_number(f->graph, a->dtype, tsr_number_real(value), &a->view.shape);
    return tsr_graph_map(f->graph, TSR_OP_WHERE, NULL, condition, constant, a);
}

/* The extreme of floats, with bits that no order of folding changes: -0 counts as less than 0, and all NaNs as one.
 * If the extreme is a zero, the same extreme of the reciprocals is an infinity of its sign. */
static const tsr_ref *settled_real_extreme(const folding *f, tsr_op op, tsr_dtype dtype)
{
    tsr_graph *graph = f->graph;
    const double winning_zero = op == TSR_OP_MAXIMUM ? 0.0 : -0.0;
    const tsr_ref *a = tsr_compose_widen(graph, dtype, f->a);
    const tsr_ref *one = tsr_compose_number(graph, a->dtype, tsr_number_int(1), &a->view.shape);
    const tsr_ref *result = fold(f, op, a);
    const tsr_ref *reciprocal = fold(f, op, map(f, TSR_OP_DIVIDE, one, a));
    const tsr_ref *is_zero = tsr_compose_with_number(graph, TSR_OP_EQUAL, result, tsr_number_int(0));
    const tsr_ref *has_winner =
        tsr_compose_with_number(graph, TSR_OP_EQUAL, reciprocal, tsr_number_real(copysign(INFINITY, winning_zero)));
    result = replace_where(f, map(f, TSR_OP_BITWISE_AND, is_zero, has_winner), winning_zero, result);
    return replace_where(f, map(f, TSR_OP_ISNAN, result, NULL), NAN, result);
}

/* The same for complex numbers, which can tie in more ways: it is the first element that holds the extreme. */
static const tsr_ref *settled_complex_extreme(const folding *f, tsr_op op, tsr_dtype dtype)
{
    tsr_graph *graph = f->graph;
    const tsr_shape *shape = &f->a->view.shape;
    folding converted = *f;
    converted.a = tsr_compose_convert(graph, dtype, f->a);
    const tsr_ref *position = tsr_compose_broadcast(graph, tsr_graph_index(graph, &f->folded), shape);
    const tsr_ref *is_first = map(f, TSR_OP_EQUAL, position, spread(f, position_of(&converted, op)));
    const tsr_ref *identity = tsr_graph_scalar(graph, dtype, tsr_op_identity(op, dtype), shape);
    return fold(f, op, tsr_graph_map(graph, TSR_OP_WHERE, NULL, is_first, converted.a, identity));
}

static const tsr_ref *extreme(const folding *f, const tsr_reduction *reduction)
{
    const bool is_max = reduction->kind == TSR_REDUCE_MAX;
    const tsr_op op = is_max ? TSR_OP_MAXIMUM : TSR_OP_MINIMUM;
    const tsr_dtype dtype = reduction->dtype;
    if (!reduction->initial) require_elements(f, is_max ? "max" : "min", "; give an initial value");
    const int kind = tsr_dtype_kind(dtype);
    if (!reduction->sums_exactly || !(kind & TSR_KINDS_INEXACT) || tsr_shape_count(&f->folded) == 0)
        return combine(f, op, dtype, reduction->initial);
    const tsr_ref *result =
        kind == TSR_KIND_FLOAT ? settled_real_extreme(f, op, dtype) : settled_complex_extreme(f, op, dtype);
    return finish(f, op, dtype, reduction->initial, result);
}

static const tsr_ref *reduce(const folding *f, const tsr_reduction *reduction)
{
    switch (reduction->kind) {
    case TSR_REDUCE_SUM: return combine(f, TSR_OP_ADD, reduction->dtype, reduction->initial);
    case TSR_REDUCE_PROD: return combine(f, TSR_OP_MULTIPLY, reduction->dtype, reduction->initial);
    case TSR_REDUCE_MAX:
    case TSR_REDUCE_MIN: return extreme(f, reduction);
    case TSR_REDUCE_MEAN: return tsr_compose_convert(f->graph, reduction->dtype, wide_mean(f, reduction));
    case TSR_REDUCE_VAR:
    case TSR_REDUCE_STD: return variance(f, reduction);
    case TSR_REDUCE_ANY: return combine(f, TSR_OP_MAXIMUM, TSR_BOOL, NULL);
    case TSR_REDUCE_ALL: return combine(f, TSR_OP_MINIMUM, TSR_BOOL, NULL);
    case TSR_REDUCE_ARGMAX: return search(f, TSR_OP_MAXIMUM, reduction);
    default: return search(f, TSR_OP_MINIMUM, reduction);
    }
}

const tsr_ref *tsr_compose_fold(tsr_graph *graph, const tsr_reduction *reduction, const tsr_ref *a)
{
    const folding f = begin_folding(graph, reduction->axes, a);
    const tsr_ref *result = reduce(&f, reduction);
    return reduction->keepdims ? with_kept_axes(&f, result) : result;
}

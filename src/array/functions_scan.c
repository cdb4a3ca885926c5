/* The scans. */
#include "src/array/building.h"
#include "src/graph/compose/rearrange.h"
#include "src/graph/compose/scan.h"

#define SENDS_TOTALS "One total for each line from each block, if the axis is split."

/* As in NumPy, sums and products of narrow integers are widened. */
static tsr_dtype default_dtype(tsr_op op, tsr_dtype dtype)
{
    if (op == TSR_OP_LOGADDEXP) return tsr_promote(dtype, TSR_FLOAT16);
    if (!tsr_is_kind(dtype, TSR_KINDS_BITS) || (op != TSR_OP_ADD && op != TSR_OP_MULTIPLY)) return dtype;
    return tsr_is_kind(dtype, TSR_KIND_UNSIGNED) ? TSR_UINT64 : TSR_INT64;
}

static const tsr_ref *prepend_identity(tsr_graph *graph, tsr_op op, const tsr_ref *a, int axis)
{
    tsr_compose_require(graph, tsr_compose_axis(axis, a->view.shape.ndim, &axis));
    int64_t before[TSR_MAX_NDIM] = {0}, after[TSR_MAX_NDIM] = {0};
    before[axis] = 1;
    return tsr_compose_pad(graph, a, before, after,
                           tsr_compose_number(graph, a->dtype, tsr_number_int(op != TSR_OP_ADD), NULL));
}

/* With no axis, the operand is flattened. */
static tsr_object scan(tsr_tracer *tracer, const tsr_arguments *arguments, const tsr_object *operand)
{
    tsr_graph *graph = &tracer->graph;
    const tsr_op op = (tsr_op)arguments->variant;
    const tsr_object *given_axis = tsr_argument(arguments, "axis");
    const int axis = given_axis ? tsr_to_axis(tracer, given_axis) : 0;
    const bool includes_initial = tsr_flag_or(tracer, tsr_argument(arguments, "include_initial"), false);
    const tsr_object a = tsr_to_tensor(tracer, operand);
    const tsr_dtype dtype = tsr_to_dtype(tracer, tsr_argument(arguments, "dtype"), default_dtype(op, a.dtype));
    const bool flattens = !given_axis || a.view->shape.ndim == 0;
    const tsr_ref *terms = tsr_trace_read(tracer, &a);
    if (flattens) terms = tsr_compose_reshape(graph, terms, 1, (const int64_t[]){-1});
    const tsr_ref *totals = tsr_compose_scan(graph, op, tsr_compose_convert(graph, dtype, terms), axis);
    if (includes_initial) totals = prepend_identity(graph, op, totals, axis);
    const tsr_object result = tsr_trace_result(tracer, totals);
    if (flattens) return result;
    if (!includes_initial) return tsr_strides_elementwise(result, 1, &a);
    const tsr_object scanned = tsr_strides_elementwise(tsr_strides_model(tracer, &a.view->shape), 1, &a);
    return tsr_strides_joined(result, 1, &scanned, -1);
}

static tsr_object call_scan(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    return scan(tracer, arguments, arguments->at[0]);
}

static tsr_object call_cumulative(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object a = tsr_as_array(tracer, arguments->at[0]);
    if (a.view->shape.ndim > 1 && !tsr_argument(arguments, "axis"))
        tsr_refuse(tracer, TSR_ERR_SHAPE, "an axis is needed for the shape %s", tsr_shape_text(&a.view->shape).text);
    return scan(tracer, arguments, &a);
}

static tsr_object call_nan_scan(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    tsr_object a = tsr_as_array(tracer, arguments->at[0]);
    if (tsr_is_kind(a.dtype, TSR_KINDS_INEXACT))
        a = TSR_CALL(tracer, "where", tsr_strides_like(tsr_unary(tracer, TSR_OP_ISNAN, a), &a),
                     tsr_object_int(arguments->variant != TSR_OP_ADD), a);
    return scan(tracer, arguments, &a);
}

static tsr_object call_accumulate(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    tsr_op op;
    bool is_logical = false;
    const bool scans = tsr_is_binary_op(arguments->at[0], &op, &is_logical) && tsr_op_scans(op);
    const tsr_object *given_axis = tsr_argument(arguments, "axis"), *out = tsr_argument(arguments, "out");
    const int axis = given_axis ? tsr_to_axis(tracer, given_axis) : 0;
    const tsr_object a = tsr_to_tensor(tracer, arguments->at[1]);
    if (arguments->at[2] && !given_axis && a.view->shape.ndim > 1)
        tsr_refuse(tracer, TSR_ERR_SHAPE, "one axis is needed for the shape %s", tsr_shape_text(&a.view->shape).text);
    const tsr_dtype own = scans ? default_dtype(op, a.dtype) : a.dtype;
    const tsr_dtype usual = out && out->kind == TSR_OBJECT_TENSOR ? tsr_promote(a.dtype, out->dtype) : own;
    const tsr_dtype dtype = tsr_to_dtype(tracer, tsr_argument(arguments, "dtype"), is_logical ? TSR_BOOL : usual);
    if (is_logical && dtype != TSR_BOOL) tsr_refuse(tracer, TSR_ERR_DTYPE, "a logical function works only in bool");
    if (!scans) return tsr_accumulate_by_steps(tracer, arguments->at[0], tsr_trace_keep(tracer, a), axis, dtype);
    const tsr_ref *totals = tsr_compose_scan(&tracer->graph, op, tsr_to_ref(tracer, &a, dtype, NULL), axis);
    return tsr_strides_elementwise(tsr_trace_result(tracer, totals), 1, &a);
}

/* clang-format off */
static const tsr_function scan_functions[] = {
    {"cumsum", TSR_FORM_BOTH, SENDS_TOTALS, call_scan, TSR_OP_ADD, 1, {"a", "axis", "dtype", "out"}},
    {"cumprod", TSR_FORM_BOTH, SENDS_TOTALS, call_scan, TSR_OP_MULTIPLY, 1, {"a", "axis", "dtype", "out"}},
    {"nancumsum", TSR_FORM_FUNCTION, SENDS_TOTALS, call_nan_scan, TSR_OP_ADD, 1, {"a", "axis", "dtype", "out"}},
    {"nancumprod", TSR_FORM_FUNCTION, SENDS_TOTALS, call_nan_scan, TSR_OP_MULTIPLY, 1, {"a", "axis", "dtype", "out"}},
    {"cumulative_sum", TSR_FORM_FUNCTION, SENDS_TOTALS, call_cumulative, TSR_OP_ADD, 1,
     {"x", "axis", "dtype", "out", "include_initial"}},
    {"cumulative_prod", TSR_FORM_FUNCTION, SENDS_TOTALS, call_cumulative, TSR_OP_MULTIPLY, 1,
     {"x", "axis", "dtype", "out", "include_initial"}},
    {"ufunc.accumulate", TSR_FORM_METHOD, SENDS_TOTALS, call_accumulate, 0, 2, {"ufunc", "array", "axis", "dtype", "out"}},
    {0},
};
/* clang-format on */
TSR_REGISTER_FUNCTIONS(scan_functions);

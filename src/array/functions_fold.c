/* The folds. */
#include "src/array/building.h"

static bool is_statistic(tsr_reduction_kind kind)
{
    return kind == TSR_REDUCE_MEAN || kind == TSR_REDUCE_VAR || kind == TSR_REDUCE_STD;
}

static tsr_dtype default_dtype(tsr_reduction_kind kind, tsr_dtype dtype)
{
    if (!tsr_is_kind(dtype, TSR_KINDS_BITS)) return dtype;
    if (is_statistic(kind)) return TSR_FLOAT64;
    if (kind != TSR_REDUCE_SUM && kind != TSR_REDUCE_PROD) return dtype;
    return tsr_is_kind(dtype, TSR_KIND_UNSIGNED) ? TSR_UINT64 : TSR_INT64;
}

static double read_ddof(tsr_tracer *tracer, const tsr_object *ddof)
{
    if (!ddof) return 0;
    const tsr_object number = tsr_to_number(tracer, ddof, "ddof");
    return tsr_object_real(&number);
}

static tsr_object call_fold(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    if (tsr_argument(arguments, "where")) return tsr_masked_fold(tracer, arguments, false);
    tsr_reduction reduction = {.kind = (tsr_reduction_kind)arguments->variant,
                               .sums_exactly = tracer->runner.sums_exactly,
                               .is_on_host = tracer->runner.is_on_host};
    const tsr_object *axis = tsr_argument(arguments, "axis");
    const tsr_object *keepdims = tsr_argument(arguments, "keepdims");
    const tsr_object *dtype = tsr_argument(arguments, "dtype");
    const tsr_object *initial = tsr_argument(arguments, "initial");
    const bool takes_one_axis = reduction.kind == TSR_REDUCE_ARGMAX || reduction.kind == TSR_REDUCE_ARGMIN;
    if (axis && axis->kind == TSR_OBJECT_LIST)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "the axis is a list; write an integer or a tuple");
    tsr_axes axes = {0};
    if (axis) axes = takes_one_axis ? TSR_AXES(tsr_to_axis(tracer, axis)) : tsr_to_axes(tracer, axis);
    reduction.axes = axis ? &axes : NULL;
    reduction.keepdims = keepdims && tsr_to_truth(tracer, keepdims);
    reduction.ddof = read_ddof(tracer, tsr_argument(arguments, "ddof"));

    const tsr_object a = tsr_to_tensor(tracer, arguments->at[0]);
    /* NumPy lets a 0-d array be folded along a plain axis of 0 or -1. */
    if (axis && tsr_is_numeric(axis) && a.view->shape.ndim == 0 && !is_statistic(reduction.kind) &&
        (axes.axis[0] == 0 || axes.axis[0] == -1))
        reduction.axes = NULL;
    /* The terms are combined in the dtype of `out`, if that is wider. */
    const tsr_object *out = tsr_argument(arguments, "out");
    const bool out_decides =
        out && tsr_is_numeric(out) && !takes_one_axis && tsr_promote(a.dtype, out->dtype) == out->dtype;
    reduction.dtype = tsr_to_dtype(tracer, dtype, default_dtype(reduction.kind, out_decides ? out->dtype : a.dtype));
    const bool is_spread = reduction.kind == TSR_REDUCE_VAR || reduction.kind == TSR_REDUCE_STD;
    if (is_spread && dtype && tsr_is_kind(tsr_promote(a.dtype, reduction.dtype), TSR_KIND_COMPLEX))
        tsr_refuse(tracer, TSR_ERR_DTYPE, "dtype= is not supported with complex numbers; convert with astype first");
    if (initial && (!tsr_is_numeric(initial) || tsr_object_shape(initial)->ndim > 0))
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "initial must be a number, not %s", tsr_object_describe(initial).text);
    if (initial) reduction.initial = tsr_to_ref(tracer, initial, reduction.dtype, NULL);
    const tsr_object result =
        tsr_trace_scalar_result(tracer, tsr_compose_fold(&tracer->graph, &reduction, tsr_trace_read(tracer, &a)));
    return takes_one_axis ? result : tsr_strides_folded(result, &a, reduction.axes);
}

/* clang-format off */
#define TWICE "Partial results, in two allreduces."
#define FOLD(name, kind, sends, ...) \
    [TSR_REDUCE_##kind] = {name, TSR_FORM_BOTH, sends, call_fold, TSR_REDUCE_##kind, 1, {"a", "axis", __VA_ARGS__}}

const tsr_function tsr_fold_functions[] = {
    FOLD("sum", SUM, TSR_SENDS_PARTIALS, "dtype", "out", "keepdims", "initial", "where"),
    FOLD("prod", PROD, TSR_SENDS_PARTIALS, "dtype", "out", "keepdims", "initial", "where"),
    FOLD("max", MAX, TSR_SENDS_PARTIALS, "out", "keepdims", "initial", "where"),
    FOLD("min", MIN, TSR_SENDS_PARTIALS, "out", "keepdims", "initial", "where"),
    FOLD("mean", MEAN, TSR_SENDS_PARTIALS, "dtype", "out", "keepdims", "where"),
    FOLD("var", VAR, TWICE, "dtype", "out", "ddof|correction", "keepdims", "where"),
    FOLD("std", STD, TWICE, "dtype", "out", "ddof|correction", "keepdims", "where"),
    FOLD("any", ANY, TSR_SENDS_PARTIALS, "out", "keepdims", "where"),
    FOLD("all", ALL, TSR_SENDS_PARTIALS, "out", "keepdims", "where"),
    FOLD("argmax", ARGMAX, TWICE, "out", "keepdims"),
    FOLD("argmin", ARGMIN, TWICE, "out", "keepdims"),
    {"amax", TSR_FORM_FUNCTION, TSR_SENDS_PARTIALS, call_fold, TSR_REDUCE_MAX, 1,
     {"a", "axis", "out", "keepdims", "initial", "where"}},
    {"amin", TSR_FORM_FUNCTION, TSR_SENDS_PARTIALS, call_fold, TSR_REDUCE_MIN, 1,
     {"a", "axis", "out", "keepdims", "initial", "where"}},
    {0},
};
/* clang-format on */

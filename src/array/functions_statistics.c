/* The folds that pass over some elements, and the statistics that are formulas over folds. */
#include <math.h>

#include "src/array/building.h"

#define UNARY(op, a) tsr_unary(tracer, TSR_OP_##op, a)
#define BINARY(op, a, b) tsr_binary(tracer, TSR_OP_##op, a, b)

typedef struct masked {
    tsr_tracer *tracer;
    const tsr_arguments *arguments;
    tsr_reduction_kind kind;
    tsr_object a;
    tsr_object counts; /* These bools have the shape of `a`, and say which of its elements count. */
    bool skips_nans;
} masked;

static tsr_object argument(const masked *fold, const char *name)
{
    return tsr_optional(tsr_argument(fold->arguments, name));
}

/* The plain fold `name` of `terms` in `dtype`, along the call's axes. */
static tsr_object fold_in(const masked *fold, const char *name, tsr_object terms, tsr_dtype dtype, tsr_object keepdims)
{
    return TSR_CALL(fold->tracer, name, terms, argument(fold, "axis"), TSR_DTYPE(dtype), TSR_KEYWORD("keepdims"),
                    keepdims);
}

static tsr_object filled(const masked *fold, tsr_object terms, tsr_object filler)
{
    return tsr_either(fold->tracer, fold->counts, terms, tsr_converted(fold->tracer, filler, terms.dtype));
}

static tsr_object has_elements(const masked *fold)
{
    return TSR_CALL(fold->tracer, "any", fold->counts, argument(fold, "axis"), TSR_KEYWORD("keepdims"),
                    argument(fold, "keepdims"));
}

static tsr_object squared_size(tsr_tracer *tracer, tsr_object x)
{
    return tsr_is_kind(x.dtype, TSR_KIND_COMPLEX) ? UNARY(REAL, BINARY(MULTIPLY, x, UNARY(CONJ, x))) : UNARY(SQUARE, x);
}

static tsr_object masked_mean(const masked *fold, tsr_dtype dtype, tsr_object keepdims)
{
    tsr_tracer *tracer = fold->tracer;
    const tsr_object total = fold_in(fold, "sum", filled(fold, fold->a, tsr_object_int(0)), dtype, keepdims);
    const tsr_object count = fold_in(fold, "sum", fold->counts, TSR_INT64, keepdims);
    return tsr_converted(tracer, BINARY(DIVIDE, total, count), dtype);
}

/* With no degree of freedom left, nanvar gives NaN, and var divides by 0. */
static tsr_object masked_variance(const masked *fold, tsr_dtype dtype)
{
    tsr_tracer *tracer = fold->tracer;
    const tsr_object keepdims = argument(fold, "keepdims");
    const tsr_object *ddof = tsr_argument(fold->arguments, "ddof");
    const tsr_object deviations = BINARY(SUBTRACT, fold->a, masked_mean(fold, dtype, tsr_object_bool(true)));
    if (fold->skips_nans) tsr_strides_like(deviations, &fold->a);
    const tsr_object squares = filled(fold, squared_size(tracer, deviations), tsr_object_int(0));
    const tsr_object total = fold_in(fold, "sum", squares, tsr_dtype_real(dtype), keepdims);
    const tsr_object freedom =
        BINARY(SUBTRACT, fold_in(fold, "sum", fold->counts, TSR_INT64, keepdims), ddof ? *ddof : tsr_object_int(0));
    const tsr_object is_free = BINARY(GREATER, freedom, tsr_object_int(0));
    return BINARY(DIVIDE, total, tsr_either(tracer, is_free, freedom, tsr_object_float(fold->skips_nans ? NAN : 0)));
}

static tsr_object masked_statistic(const masked *fold)
{
    tsr_tracer *tracer = fold->tracer;
    const tsr_dtype dtype =
        tsr_to_dtype(tracer, tsr_argument(fold->arguments, "dtype"), tsr_inexact_or_float64(fold->a.dtype));
    const tsr_dtype wide = tsr_compose_wide_dtype(dtype);
    if (fold->kind == TSR_REDUCE_MEAN)
        return tsr_converted(tracer, masked_mean(fold, wide, argument(fold, "keepdims")), dtype);
    const tsr_object variance = masked_variance(fold, wide);
    return tsr_converted(tracer, fold->kind == TSR_REDUCE_STD ? UNARY(SQRT, variance) : variance,
                         tsr_dtype_real(dtype));
}

static tsr_object losing_value(const masked *fold)
{
    const bool is_max = fold->kind == TSR_REDUCE_MAX || fold->kind == TSR_REDUCE_ARGMAX;
    const tsr_dtype dtype = tsr_compose_wide_dtype(fold->a.dtype);
    const tsr_element element = tsr_op_identity(is_max ? TSR_OP_MAXIMUM : TSR_OP_MINIMUM, dtype);
    return tsr_object_scalar(dtype, &element);
}

static tsr_object fold_filled(const masked *fold, tsr_object filler)
{
    const tsr_object terms = filled(fold, fold->a, filler);
    return TSR_CALL(fold->tracer, tsr_fold_functions[fold->kind].name, terms, argument(fold, "axis"),
                    TSR_KEYWORD("dtype"), argument(fold, "dtype"), TSR_KEYWORD("keepdims"), argument(fold, "keepdims"),
                    TSR_KEYWORD("initial"), argument(fold, "initial"));
}

static tsr_object masked_extreme(const masked *fold)
{
    tsr_tracer *tracer = fold->tracer;
    const bool has_initial = tsr_argument(fold->arguments, "initial");
    if (tsr_argument(fold->arguments, "where") && !has_initial)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "with the argument 'where', there must be an 'initial' value too");
    const tsr_object extreme = fold_filled(fold, losing_value(fold));
    return has_initial ? extreme : tsr_either(tracer, has_elements(fold), extreme, tsr_object_float(NAN));
}

static tsr_object masked_position(const masked *fold)
{
    tsr_tracer *tracer = fold->tracer;
    const tsr_object position = fold_filled(fold, losing_value(fold));
    const tsr_object fault = UNARY(INVERT, TSR_CALL(tracer, "all", has_elements(fold)));
    tsr_trace_check(tracer, tsr_trace_read(tracer, &fault),
                    "nanargmax and nanargmin have no value where all elements are NaN");
    return position;
}

tsr_object tsr_masked_fold(tsr_tracer *tracer, const tsr_arguments *arguments, bool skips_nans)
{
    const tsr_object a = tsr_as_array(tracer, arguments->at[0]);
    masked fold = {tracer, arguments, (tsr_reduction_kind)arguments->variant, a, .skips_nans = skips_nans};
    const tsr_object *where = tsr_argument(arguments, "where");
    if (skips_nans) fold.counts = UNARY(INVERT, UNARY(ISNAN, a));
    /* NumPy replaces the NaNs in a copy, except for the extremes. */
    if (skips_nans && fold.kind != TSR_REDUCE_MAX && fold.kind != TSR_REDUCE_MIN) tsr_strides_like(fold.counts, &a);
    if (where) {
        const tsr_object shape = tsr_sequence_of_integers(tracer, tsr_ndim_of(a), a.view->shape.extent);
        const tsr_object chosen = TSR_CALL(tracer, "broadcast_to", tsr_to_mask(tracer, where), shape);
        fold.counts = skips_nans ? BINARY(BITWISE_AND, fold.counts, chosen) : chosen;
    }
    switch (fold.kind) {
    case TSR_REDUCE_SUM:
    case TSR_REDUCE_ANY: return fold_filled(&fold, tsr_object_int(0));
    case TSR_REDUCE_PROD:
    case TSR_REDUCE_ALL: return fold_filled(&fold, tsr_object_int(1));
    case TSR_REDUCE_MAX:
    case TSR_REDUCE_MIN: return masked_extreme(&fold);
    case TSR_REDUCE_ARGMAX:
    case TSR_REDUCE_ARGMIN: return masked_position(&fold);
    default: return masked_statistic(&fold);
    }
}

static tsr_object call_nan_fold(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    if (tsr_is_kind(tsr_to_operand(tracer, arguments->at[0]).dtype, TSR_KINDS_INEXACT))
        return tsr_masked_fold(tracer, arguments, true);
    return tsr_fold_functions[arguments->variant].call(tracer, arguments);
}

static tsr_object fold_along(tsr_tracer *tracer, const char *name, tsr_object a, const tsr_arguments *arguments)
{
    return TSR_CALL(tracer, name, a, tsr_optional(arguments->at[1]), TSR_KEYWORD("keepdims"),
                    tsr_optional(tsr_argument(arguments, "keepdims")));
}

static tsr_object call_ptp(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object largest = fold_along(tracer, "max", *arguments->at[0], arguments);
    return BINARY(SUBTRACT, largest, fold_along(tracer, "min", *arguments->at[0], arguments));
}

static tsr_object call_count_nonzero(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    return fold_along(tracer, "sum", tsr_converted(tracer, *arguments->at[0], TSR_BOOL), arguments);
}

/* Weights of another shape than `a` have the extents of the folded axes, in the order in which those are given. */
static tsr_object aligned_weights(tsr_tracer *tracer, tsr_object a, const tsr_object *axis, tsr_object weights)
{
    const tsr_shape *shape = &a.view->shape;
    if (tsr_shape_equal(shape, &weights.view->shape)) return weights;
    const tsr_axes axes = tsr_axes_or_all(tracer, axis, shape->ndim);
    tsr_shape needed = {.ndim = axes.count};
    for (int i = 0; i < axes.count; i++) needed.extent[i] = shape->extent[axes.axis[i]];
    if (!tsr_shape_equal(&needed, &weights.view->shape))
        tsr_refuse(tracer, TSR_ERR_SHAPE, "the weights have the shape %s, but the folded axes have %s",
                   tsr_shape_text(&weights.view->shape).text, tsr_shape_text(&needed).text);
    tsr_shape aligned = *shape;
    for (int i = 0; i < shape->ndim; i++) aligned.extent[i] = 1;
    for (int i = 0; i < axes.count; i++) aligned.extent[axes.axis[i]] = needed.extent[i];
    tsr_view view = *weights.view;
    tsr_view_rearrange(&view, &aligned, axes.axis);
    return tsr_trace_view(tracer, &weights, &view);
}

static tsr_object call_average(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const bool gives_total = tsr_flag_or(tracer, arguments->at[3], false);
    const tsr_object a = tsr_as_array(tracer, arguments->at[0]);
    tsr_object average, total;
    if (tsr_is_given(arguments->at[2])) {
        tsr_object weights = aligned_weights(tracer, a, arguments->at[1], tsr_as_array(tracer, arguments->at[2]));
        weights = tsr_converted(tracer, weights, tsr_promote(tsr_inexact_or_float64(a.dtype), weights.dtype));
        total = fold_along(tracer, "sum", weights, arguments);
        const tsr_object fault = TSR_CALL(tracer, "any", BINARY(EQUAL, total, tsr_object_int(0)));
        tsr_trace_check(tracer, tsr_trace_read(tracer, &fault), "the weights of an average sum to 0");
        average = BINARY(DIVIDE, fold_along(tracer, "sum", BINARY(MULTIPLY, a, weights), arguments), total);
    } else {
        average = fold_along(tracer, "mean", a, arguments);
        total = tsr_object_int(tsr_shape_count(&a.view->shape) / tsr_max64(tsr_shape_count(&average.view->shape), 1));
    }
    if (!gives_total) return average;
    tsr_object totals = TSR_CALL(tracer, "full_like", average, total);
    totals.scalar = average.scalar;
    tsr_strides_row_major(totals);
    if (tsr_shape_equal(tsr_object_shape(&total), &totals.view->shape)) tsr_strides_like(totals, &total);
    return TSR_TUPLE(tracer, average, totals);
}

/* A matrix with a row for each variable. Unlike `m`, a `y` of one row stays a row. */
static tsr_object variables_of(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const bool has_rows = tsr_flag_or(tracer, tsr_argument(arguments, "rowvar"), true);
    const int count = tsr_is_given(arguments->at[1]) ? 2 : 1;
    tsr_object parts[2];
    tsr_dtype dtype = TSR_FLOAT64;
    for (int i = 0; i < count; i++) {
        const tsr_object given = tsr_as_array_of(tracer, arguments->at[i], 0, 2);
        parts[i] = tsr_padded_with_axes(tracer, given, 2 - tsr_ndim_of(given), 0);
        const bool may_turn = i == 0 ? tsr_ndim_of(given) != 1 : tsr_extent_of(parts[i], 0) != 1;
        if (!has_rows && may_turn) parts[i] = TSR_CALL(tracer, "transpose", parts[i]);
        dtype = tsr_promote(dtype, given.dtype);
    }
    dtype = tsr_to_dtype(tracer, tsr_argument(arguments, "dtype"), dtype);
    for (int i = 0; i < count; i++) parts[i] = tsr_converted(tracer, parts[i], dtype);
    return count == 1 ? parts[0] : tsr_joined(tracer, 0, count, parts);
}

/* The product of the two kinds of weights, or None. */
static tsr_object observation_weights(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    tsr_object weights = TSR_NONE;
    for (int i = 0; i < 2; i++) {
        const tsr_object *given = tsr_argument(arguments, i == 0 ? "fweights" : "aweights");
        if (!given) continue;
        const tsr_object factor = tsr_converted(tracer, tsr_as_array_of(tracer, given, 1, 1), TSR_FLOAT64);
        const tsr_object fault = TSR_CALL(tracer, "any", BINARY(LESS, factor, tsr_object_int(0)));
        tsr_trace_check(tracer, tsr_trace_read(tracer, &fault), "the weights of a covariance cannot be negative");
        weights = tsr_is_given(&weights) ? BINARY(MULTIPLY, weights, factor) : factor;
    }
    return weights;
}

static tsr_object call_cov(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const bool is_biased = tsr_flag_or(tracer, tsr_argument(arguments, "bias"), false);
    tsr_object lost = tsr_object_int(tsr_int64_or(tracer, tsr_argument(arguments, "ddof"), "ddof", !is_biased));
    const tsr_object x = variables_of(tracer, arguments);
    const tsr_object weights = observation_weights(tracer, arguments);
    const tsr_object mean =
        TSR_CALL(tracer, "average", x, tsr_object_int(1), weights, TSR_KEYWORD("keepdims"), tsr_object_bool(true));
    const tsr_object centred = tsr_converted(tracer, BINARY(SUBTRACT, x, mean), x.dtype);
    const tsr_object total =
        tsr_is_given(&weights) ? TSR_CALL(tracer, "sum", weights) : tsr_object_float((double)tsr_extent_of(x, 1));
    const tsr_object *reliabilities = tsr_argument(arguments, "aweights");
    if (reliabilities)
        lost = BINARY(
            DIVIDE, BINARY(MULTIPLY, lost, TSR_CALL(tracer, "sum", BINARY(MULTIPLY, weights, *reliabilities))), total);
    const tsr_object scale =
        BINARY(DIVIDE, tsr_object_int(1), BINARY(MAXIMUM, BINARY(SUBTRACT, total, lost), tsr_object_int(0)));
    const tsr_object weighted = tsr_is_given(&weights) ? BINARY(MULTIPLY, centred, weights) : centred;
    const tsr_object products = TSR_CALL(tracer, "inner", centred, TSR_CALL(tracer, "ndarray.conj", weighted));
    return TSR_CALL(tracer, "squeeze", tsr_converted(tracer, BINARY(MULTIPLY, products, scale), products.dtype));
}

static tsr_object within_one(tsr_tracer *tracer, tsr_object x)
{
    return TSR_CALL(tracer, "clip", x, tsr_object_int(-1), tsr_object_int(1));
}

static tsr_object call_corrcoef(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object c = call_cov(tracer, arguments);
    if (tsr_ndim_of(c) == 0) return BINARY(DIVIDE, c, c);
    const tsr_object spread = UNARY(SQRT, UNARY(REAL, TSR_CALL(tracer, "diagonal", c)));
    const tsr_object ratios = BINARY(DIVIDE, BINARY(DIVIDE, c, tsr_padded_with_axes(tracer, spread, 0, 1)), spread);
    if (!tsr_is_kind(c.dtype, TSR_KIND_COMPLEX)) return within_one(tracer, ratios);
    const tsr_object real = within_one(tracer, UNARY(REAL, ratios));
    return tsr_complex_of(tracer, real, within_one(tracer, UNARY(IMAG, ratios)));
}

/* clang-format off */
#define NAN_FOLD(name, kind, ...) \
    {name, TSR_FORM_FUNCTION, TSR_SENDS_PARTIALS, call_nan_fold, TSR_REDUCE_##kind, 1, {"a", "axis", __VA_ARGS__}}

static const tsr_function statistics_functions[] = {
    NAN_FOLD("nansum", SUM, "dtype", "out", "keepdims", "initial", "where"),
    NAN_FOLD("nanprod", PROD, "dtype", "out", "keepdims", "initial", "where"),
    NAN_FOLD("nanmax", MAX, "out", "keepdims", "initial", "where"),
    NAN_FOLD("nanmin", MIN, "out", "keepdims", "initial", "where"),
    NAN_FOLD("nanmean", MEAN, "dtype", "out", "keepdims", "where"),
    NAN_FOLD("nanvar", VAR, "dtype", "out", "ddof|correction", "keepdims", "where"),
    NAN_FOLD("nanstd", STD, "dtype", "out", "ddof|correction", "keepdims", "where"),
    NAN_FOLD("nanargmax", ARGMAX, "out", "keepdims"),
    NAN_FOLD("nanargmin", ARGMIN, "out", "keepdims"),
    /* clang-format on */
    {"ptp", TSR_FORM_FUNCTION, TSR_SENDS_PARTIALS, call_ptp, 0, 1, {"a", "axis", "out", "keepdims"}},
    {"count_nonzero", TSR_FORM_FUNCTION, TSR_SENDS_PARTIALS, call_count_nonzero, 0, 1, {"a", "axis", "keepdims"}},
    {"average",
     TSR_FORM_FUNCTION,
     TSR_SENDS_PARTIALS,
     call_average,
     0,
     1,
     {"a", "axis", "weights", "returned", "keepdims"}},
    {"cov",
     TSR_FORM_FUNCTION,
     TSR_SENDS_PANELS,
     call_cov,
     0,
     1,
     {"m", "y", "rowvar", "bias", "ddof", "fweights", "aweights", "dtype"}},
    {"corrcoef", TSR_FORM_FUNCTION, TSR_SENDS_PANELS, call_corrcoef, 0, 1, {"x", "y", "rowvar", "dtype"}},
    {0},
};
TSR_REGISTER_FUNCTIONS(statistics_functions);

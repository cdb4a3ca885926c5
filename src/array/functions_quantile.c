/* Medians and quantiles. The folded axes become one, which is last and is sorted. Every value on the way keeps a last
 * axis, with one place for each quantile. The methods are those of Hyndman and Fan, "Sample quantiles in statistical
 * packages" (1996), and NumPy's four others. */
#include "src/array/building.h"
#include "src/graph/compose/rearrange.h"
#include "src/graph/compose/sort.h"

enum { SKIPS_NAN = 1, IN_PERCENT = 2 };

typedef enum method {
    LINEAR,
    MIDPOINT,
    AVERAGED_INVERTED_CDF,
    INTERPOLATED_INVERTED_CDF,
    HAZEN,
    WEIBULL,
    MEDIAN_UNBIASED,
    NORMAL_UNBIASED,
    /* The rest choose one element. */
    LOWER,
    HIGHER,
    NEAREST,
    INVERTED_CDF,
    CLOSEST_OBSERVATION
} method;

static const char *const method_names[] = {"linear",
                                           "midpoint",
                                           "averaged_inverted_cdf",
                                           "interpolated_inverted_cdf",
                                           "hazen",
                                           "weibull",
                                           "median_unbiased",
                                           "normal_unbiased",
                                           "lower",
                                           "higher",
                                           "nearest",
                                           "inverted_cdf",
                                           "closest_observation",
                                           NULL};

typedef struct sample {
    tsr_tracer *tracer;
    bool skips_nan;
    tsr_object sorted;
    int64_t length;
    tsr_object count;       /* It counts the elements that matter, as a number or for each row. */
    tsr_axes axes;          /* These are folded. */
    tsr_shape result_shape; /* One quantile has this shape. */
} sample;

static int last_axis(tsr_object a)
{
    return tsr_ndim_of(a) - 1;
}

static tsr_object apply(const sample *rows, tsr_op op, tsr_object a, tsr_object b)
{
    return tsr_binary(rows->tracer, op, a, b);
}

static tsr_object plus(const sample *rows, tsr_object a, double number)
{
    return apply(rows, TSR_OP_ADD, a, tsr_object_float(number));
}

static sample sort_sample(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    tsr_graph *graph = &tracer->graph;
    const bool keepdims = tsr_flag_or(tracer, tsr_argument(arguments, "keepdims"), false);
    const tsr_object *axis = tsr_argument(arguments, "axis");
    const tsr_axes axes = axis ? tsr_to_axes(tracer, axis) : (tsr_axes){0};
    const tsr_object a = tsr_to_tensor(tracer, arguments->at[0]);
    const tsr_shape *shape = &a.view->shape;
    uint32_t folded = UINT32_MAX;
    if (axis) tsr_require(tracer, tsr_compose_axes(&axes, shape->ndim, NULL, &folded));

    sample rows = {tracer, arguments->variant & SKIPS_NAN && tsr_is_kind(a.dtype, TSR_KINDS_INEXACT), .length = 1};
    tsr_axes order = {0};
    int64_t extent[TSR_MAX_NDIM + 1];
    for (int i = 0; i < shape->ndim; i++) {
        const bool is_folded = folded >> i & 1;
        if (is_folded) rows.length *= shape->extent[i];
        if (!is_folded || keepdims)
            rows.result_shape.extent[rows.result_shape.ndim++] = is_folded ? 1 : shape->extent[i];
        if (is_folded) continue;
        extent[order.count] = shape->extent[i];
        order.axis[order.count++] = i;
    }
    const int kept = order.count;
    for (int i = 0; i < shape->ndim; i++)
        if (folded >> i & 1) order.axis[order.count++] = rows.axes.axis[rows.axes.count++] = i;
    extent[kept] = rows.length;
    tsr_ref *transposed = tsr_graph_ref(graph, tsr_trace_read(tracer, &a));
    tsr_require(tracer, tsr_compose_transpose(&transposed->view, &order));
    const tsr_ref *merged = tsr_compose_reshape(graph, transposed, kept + 1, extent);
    const tsr_ref *sorted = tsr_compose_sort(graph, merged, -1, (tsr_sorting){.gives_elements = true}).elements;
    rows.sorted = tsr_trace_keep(tracer, tsr_trace_result(tracer, sorted));
    rows.count = tsr_object_int(rows.length);
    if (rows.skips_nan)
        rows.count = TSR_CALL(tracer, "sum", apply(&rows, TSR_OP_EQUAL, rows.sorted, rows.sorted), tsr_object_int(-1),
                              TSR_KEYWORD("keepdims"), tsr_object_bool(true));
    return rows;
}

static tsr_object columns(const sample *rows, int64_t first, int64_t count)
{
    return tsr_sliced(rows->tracer, rows->sorted, last_axis(rows->sorted), first, first + count);
}

/* The elements at some whole-numbered places, which are first brought within the rows. */
static tsr_object pick(const sample *rows, tsr_object places)
{
    tsr_tracer *tracer = rows->tracer;
    const tsr_object last = apply(rows, TSR_OP_SUBTRACT, rows->count, tsr_object_int(1));
    places = apply(rows, TSR_OP_MAXIMUM, apply(rows, TSR_OP_MINIMUM, tsr_converted(tracer, places, TSR_INT64), last),
                   tsr_object_int(0));
    if (places.kind == TSR_OBJECT_NUMBER) return columns(rows, (int64_t)places.integer, 1);
    if (rows->skips_nan) return TSR_CALL(tracer, "take_along_axis", rows->sorted, places, tsr_object_int(-1));
    return TSR_CALL(tracer, "take", rows->sorted, tsr_flat(tracer, places), tsr_object_int(-1));
}

/* Give a row that has a NaN that NaN, and put the axes of the quantiles first. */
static tsr_object finish(const sample *rows, tsr_object values, const tsr_shape *quantiles)
{
    tsr_tracer *tracer = rows->tracer;
    if (!rows->skips_nan && rows->length > 0 && tsr_is_kind(rows->sorted.dtype, TSR_KINDS_INEXACT)) {
        const tsr_object last = columns(rows, rows->length - 1, 1);
        values = TSR_CALL(tracer, "where", tsr_unary(tracer, TSR_OP_ISNAN, last), last, values);
    }
    tsr_axes order = {.count = values.view->shape.ndim};
    for (int i = 0; i < order.count; i++) order.axis[i] = i - 1;
    tsr_ref *transposed = tsr_graph_ref(&tracer->graph, tsr_trace_read(tracer, &values));
    tsr_require(tracer, tsr_compose_transpose(&transposed->view, &order));
    int64_t extent[2 * TSR_MAX_NDIM];
    memcpy(extent, quantiles->extent, sizeof quantiles->extent);
    memcpy(extent + quantiles->ndim, rows->result_shape.extent, sizeof rows->result_shape.extent);
    const int ndim = quantiles->ndim + rows->result_shape.ndim;
    return tsr_trace_scalar_result(tracer, tsr_compose_reshape(&tracer->graph, transposed, ndim, extent));
}

static tsr_object mean_of_rows(tsr_tracer *tracer, tsr_object rows)
{
    return TSR_CALL(tracer, "mean", rows, tsr_object_int(-1), TSR_KEYWORD("keepdims"), tsr_object_bool(true));
}

static tsr_object median_of(sample rows)
{
    tsr_tracer *tracer = rows.tracer;
    const tsr_shape no_axes = {0};
    if (rows.length == 0) return finish(&rows, mean_of_rows(tracer, rows.sorted), &no_axes);
    if (!rows.skips_nan)
        return finish(&rows, mean_of_rows(tracer, columns(&rows, (rows.length - 1) / 2, 2 - rows.length % 2)),
                      &no_axes);
    const tsr_object high = apply(&rows, TSR_OP_FLOOR_DIVIDE, rows.count, tsr_object_int(2));
    const tsr_object low =
        apply(&rows, TSR_OP_SUBTRACT, apply(&rows, TSR_OP_SUBTRACT, rows.count, high), tsr_object_int(1));
    const tsr_object middle = pick(&rows, tsr_joined(tracer, last_axis(rows.sorted), TSR_OBJECTS(low, high)));
    const tsr_object median =
        TSR_CALL(tracer, "where", apply(&rows, TSR_OP_EQUAL, low, high),
                 tsr_sliced(tracer, middle, last_axis(middle), 0, 1), mean_of_rows(tracer, middle));
    return finish(&rows, median, &no_axes);
}

/* NumPy's median is a mean of slices of a copy, and so keeps the order of the other axes. Its nanmedian fills a new
 * array for long rows, and otherwise follows a mask, which has the copy's order only if that is row-major or
 * column-major. */
static tsr_object call_median(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    enum { LONG_ROW = 600 };
    const sample rows = sort_sample(tracer, arguments);
    const tsr_object median = median_of(rows), *a = arguments->at[0];
    const bool is_masked = arguments->variant & SKIPS_NAN;
    if (a->kind != TSR_OBJECT_TENSOR || tsr_ndim_of(*a) - rows.axes.count < 2 || rows.axes.count == 0) return median;
    if (is_masked && rows.length >= LONG_ROW) return median;
    const int place = rows.axes.count == 1 ? rows.axes.axis[0] : tsr_ndim_of(*a) - rows.axes.count;
    const tsr_object merged = tsr_strides_model_of_merge(tracer, a, &rows.axes, place);
    const tsr_object copy = tsr_strides_model_of_copy(tracer, &merged);
    const bool is_plain = tsr_strides_are_dense(&copy, TSR_ROW_MAJOR) || tsr_strides_are_dense(&copy, TSR_COLUMN_MAJOR);
    return tsr_strides_unmerged(median, is_masked && !is_plain ? &merged : &copy, place);
}

/* Where the quantiles `q` lie among the sorted elements, counting from 0. It is rounded as NumPy's is. */
static tsr_object find_places(const sample *rows, method chosen, tsr_object q)
{
    static const double offsets[][2] = {[INTERPOLATED_INVERTED_CDF] = {0, 1},
                                        [HAZEN] = {0.5, 0.5},
                                        [WEIBULL] = {0, 0},
                                        [MEDIAN_UNBIASED] = {1.0 / 3, 1.0 / 3},
                                        [NORMAL_UNBIASED] = {0.375, 0.375}};
    tsr_tracer *tracer = rows->tracer;
    const tsr_object count = tsr_converted(tracer, rows->count, q.dtype);
    const tsr_object linear = apply(rows, TSR_OP_MULTIPLY, plus(rows, count, -1), q),
                     scaled = apply(rows, TSR_OP_MULTIPLY, count, q);
    switch (chosen) {
    case LINEAR: return linear;
    case LOWER: return tsr_unary(tracer, TSR_OP_FLOOR, linear);
    case HIGHER: return tsr_unary(tracer, TSR_OP_CEIL, linear);
    case NEAREST: return tsr_unary(tracer, TSR_OP_RINT, linear);
    case MIDPOINT:
        return apply(
            rows, TSR_OP_DIVIDE,
            apply(rows, TSR_OP_ADD, tsr_unary(tracer, TSR_OP_FLOOR, linear), tsr_unary(tracer, TSR_OP_CEIL, linear)),
            tsr_object_int(2));
    case AVERAGED_INVERTED_CDF: return plus(rows, scaled, -1);
    case INVERTED_CDF: return tsr_unary(tracer, TSR_OP_CEIL, plus(rows, scaled, -1));
    case CLOSEST_OBSERVATION: return plus(rows, tsr_unary(tracer, TSR_OP_RINT, scaled), -1);
    default: break;
    }
    const double alpha = offsets[chosen][0], beta = offsets[chosen][1];
    const tsr_object offset = plus(rows, apply(rows, TSR_OP_MULTIPLY, q, tsr_object_float(1 - alpha - beta)), alpha);
    return plus(rows, apply(rows, TSR_OP_ADD, scaled, offset), -1);
}

/* Each half of an interval is measured from its own end, so that the ends are met exactly. */
static tsr_object interpolate(const sample *rows, method chosen, tsr_object places, tsr_dtype dtype)
{
    tsr_tracer *tracer = rows->tracer;
    const tsr_object whole = tsr_unary(tracer, TSR_OP_FLOOR, places);
    tsr_object fraction = apply(rows, TSR_OP_SUBTRACT, places, whole);
    if (chosen == AVERAGED_INVERTED_CDF)
        fraction = TSR_CALL(tracer, "where", apply(rows, TSR_OP_EQUAL, fraction, tsr_object_int(0)),
                            tsr_object_float(0.5), tsr_object_float(1));
    const tsr_dtype ends = tsr_is_kind(rows->sorted.dtype, TSR_KIND_FLOAT) ? rows->sorted.dtype : dtype;
    const tsr_object low = tsr_converted(tracer, pick(rows, whole), ends);
    const tsr_object high = tsr_converted(tracer, pick(rows, plus(rows, whole, 1)), ends);
    const tsr_object width = apply(rows, TSR_OP_SUBTRACT, high, low), rest = plus(rows, fraction, -1);
    const tsr_object from_low =
        apply(rows, TSR_OP_ADD, low, apply(rows, TSR_OP_MULTIPLY, width, tsr_converted(tracer, fraction, dtype)));
    const tsr_object from_high =
        apply(rows, TSR_OP_ADD, high, apply(rows, TSR_OP_MULTIPLY, width, tsr_converted(tracer, rest, dtype)));
    return TSR_CALL(tracer, "where", apply(rows, TSR_OP_LESS, fraction, tsr_object_float(0.5)), from_low, from_high);
}

/* The quantiles as floats from 0 to 1: one number, or a vector. */
static tsr_object read_quantiles(const sample *rows, const tsr_object *given, bool in_percent)
{
    tsr_tracer *tracer = rows->tracer;
    const char *fault = in_percent ? "percentiles must lie between 0 and 100" : "quantiles must lie between 0 and 1";
    tsr_object q = given->kind == TSR_OBJECT_NUMBER ? *given : tsr_flat(tracer, *given);
    if (in_percent) q = apply(rows, TSR_OP_DIVIDE, q, tsr_object_int(100));
    q = tsr_converted(tracer, q,
                      tsr_is_kind(q.dtype, TSR_KIND_FLOAT) ? tsr_promote(q.dtype, TSR_FLOAT32) : TSR_FLOAT64);
    if (q.kind == TSR_OBJECT_NUMBER) {
        if (!(tsr_object_real(&q) >= 0 && tsr_object_real(&q) <= 1)) tsr_refuse(tracer, TSR_ERR_ARGUMENT, "%s", fault);
        return q;
    }
    const tsr_object within = TSR_CALL(tracer, "clip", q, tsr_object_int(0), tsr_object_int(1));
    const tsr_object strays = TSR_CALL(tracer, "any", apply(rows, TSR_OP_NOT_EQUAL, q, within));
    tsr_trace_check(tracer, tsr_to_ref(tracer, &strays, TSR_BOOL, NULL), fault);
    return q;
}

static tsr_object call_quantile(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    method chosen = (method)tsr_word_among(tracer, tsr_argument(arguments, "method"), "method", method_names);
    const bool in_percent = arguments->variant & IN_PERCENT;
    const tsr_object given = tsr_trace_keep(tracer, tsr_to_operand(tracer, arguments->at[1]));
    const sample rows = sort_sample(tracer, arguments);
    const tsr_dtype own = rows.sorted.dtype;
    if (tsr_is_kind(tsr_promote(own, given.dtype), TSR_KIND_COMPLEX))
        tsr_refuse(tracer, TSR_ERR_DTYPE, "complex numbers have no quantiles");
    if (rows.length == 0 && !(arguments->variant & SKIPS_NAN))
        tsr_refuse(tracer, TSR_ERR_SHAPE, "an empty axis has no quantiles");
    /* NumPy's nanquantile of no elements is their nanmean, whatever the shape of `q`. */
    if (arguments->variant & SKIPS_NAN && tsr_shape_count(&rows.sorted.view->shape) == 0)
        return finish(&rows, mean_of_rows(tracer, rows.sorted), &(tsr_shape){0});

    const tsr_object q = read_quantiles(&rows, &given, in_percent);
    const bool is_whole = !in_percent && tsr_is_kind(given.dtype, TSR_KINDS_BITS);
    if (chosen == LINEAR && is_whole) chosen = LOWER;
    const tsr_object places = find_places(&rows, chosen, q);
    const tsr_dtype of_fraction = tsr_is_kind(given.dtype, TSR_KIND_FLOAT) ? given.dtype : TSR_FLOAT64;
    const tsr_dtype dtype = given.weak && tsr_is_kind(own, TSR_KIND_FLOAT) ? own : tsr_promote(own, of_fraction);
    const tsr_object values = chosen >= LOWER ? pick(&rows, places) : interpolate(&rows, chosen, places, dtype);
    const tsr_object result = finish(&rows, values, tsr_object_shape(&given));
    /* NumPy's nanquantile goes row by row. */
    if (!(arguments->variant & SKIPS_NAN)) return result;
    return tsr_strides_moved(result, 0, tsr_ndim_of(given), rows.result_shape.ndim);
}

/* clang-format off */
#define MEDIAN(name, variant) \
    {name, TSR_FORM_FUNCTION, TSR_SENDS_SORTED, call_median, variant, 1, {"a", "axis", "out", "overwrite_input", "keepdims"}}
#define QUANTILE(name, variant) \
    {name, TSR_FORM_FUNCTION, TSR_SENDS_SORTED, call_quantile, variant, 2, \
     {"a", "q", "axis", "out", "overwrite_input", "method", "keepdims"}}

static const tsr_function quantile_functions[] = {
    MEDIAN("median", 0),
    MEDIAN("nanmedian", SKIPS_NAN),
    QUANTILE("quantile", 0),
    QUANTILE("nanquantile", SKIPS_NAN),
    QUANTILE("percentile", IN_PERCENT),
    QUANTILE("nanpercentile", SKIPS_NAN | IN_PERCENT),
    {0},
};
/* clang-format on */
TSR_REGISTER_FUNCTIONS(quantile_functions);

/* Counting elements into bins, which is a scatter that adds. */
#include <float.h>
#include <math.h>

#include "src/array/indexing.h"

/* Add up the weights, or with NULL count the elements, in a new table. `bins` is the table's subscript. */
static tsr_object accumulate(tsr_tracer *tracer, tsr_object shape, tsr_object bins, const tsr_object *weights,
                             tsr_dtype dtype)
{
    const tsr_object table = TSR_CALL(tracer, "zeros", shape, TSR_DTYPE(dtype));
    TSR_CALL(tracer, "add.at", table, bins, weights ? *weights : tsr_object_int(1));
    return table;
}

/* The weights as a held tensor in `*out`, or NULL if there are none. */
static const tsr_object *read_weights(tsr_tracer *tracer, const tsr_arguments *arguments, const tsr_object *elements,
                                      tsr_object *out)
{
    const tsr_object *given = tsr_argument(arguments, "weights");
    if (!given) return NULL;
    *out = tsr_trace_keep(tracer, tsr_to_tensor(tracer, given));
    if (!tsr_shape_equal(&out->view->shape, &elements->view->shape))
        tsr_refuse(tracer, TSR_ERR_SHAPE, "the weights have shape %s, but the elements have %s",
                   tsr_shape_text(&out->view->shape).text, tsr_shape_text(&elements->view->shape).text);
    return out;
}

/* The least and the greatest element, as numbers. One flush finds both. */
static void read_extremes(tsr_tracer *tracer, const tsr_object *elements, tsr_object *extremes)
{
    const tsr_object least = TSR_CALL(tracer, "min", *elements), greatest = TSR_CALL(tracer, "max", *elements);
    extremes[0] = tsr_to_single(tracer, &least);
    extremes[1] = tsr_to_single(tracer, &greatest);
}

static tsr_object call_bincount(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    tsr_object bins = tsr_to_indices(tracer, arguments->at[0]), held;
    if (bins.view->shape.ndim != 1)
        tsr_refuse(tracer, TSR_ERR_SHAPE, "it takes a vector, not %s", tsr_object_describe(&bins).text);
    if (bins.dtype == TSR_BOOL) bins = tsr_converted(tracer, bins, TSR_INT64);
    const tsr_object *weights = read_weights(tracer, arguments, &bins, &held);
    tsr_integer length = tsr_int64_or(tracer, arguments->at[2], "minlength", 0);
    if (length < 0) tsr_refuse(tracer, TSR_ERR_ARGUMENT, "minlength must not be negative");
    if (bins.view->shape.extent[0] == 0) return TSR_CALL(tracer, "zeros", tsr_object_int(length), TSR_DTYPE(TSR_INT64));
    tsr_object extremes[2];
    read_extremes(tracer, &bins, extremes);
    if (extremes[0].integer < 0)
        tsr_refuse(tracer, TSR_ERR_ARGUMENT, "the element %s is negative", tsr_integer_text(extremes[0].integer).text);
    if (extremes[1].integer >= length) length = extremes[1].integer + 1;
    return accumulate(tracer, tsr_object_int(length), bins, weights, weights ? TSR_FLOAT64 : TSR_INT64);
}

/* The ends of equal bins, which are those of `range`, or if that is not given, the extremes. */
static void read_ends(tsr_tracer *tracer, const tsr_object *elements, const tsr_object *range, tsr_object *ends)
{
    ends[0] = tsr_object_int(0);
    ends[1] = tsr_object_int(1);
    if (tsr_is_given(range)) {
        const tsr_object pair = tsr_sequence_of(tracer, range);
        if (pair.count != 2) tsr_refuse(tracer, TSR_ERR_ARGUMENT, "a range is two numbers, not %d", pair.count);
        for (int i = 0; i < 2; i++) ends[i] = tsr_to_number(tracer, &pair.items[i], "an end of the range");
    } else if (tsr_shape_count(&elements->view->shape) > 0) {
        read_extremes(tracer, elements, ends);
    }
    const double low = tsr_object_real(&ends[0]), high = tsr_object_real(&ends[1]);
    if (!isfinite(low) || !isfinite(high) || low > high)
        tsr_refuse(tracer, TSR_ERR_ARGUMENT, "the range from %g to %g is not finite and ascending", low, high);
    const tsr_object half = tsr_object_float(0.5);
    for (int i = 0; low == high && i < 2; i++)
        ends[i] = tsr_operator_binary(tracer, i == 0 ? TSR_OP_SUBTRACT : TSR_OP_ADD, &ends[i], &half);
}

/* `op` of each edge but the first, and the one before it. */
static tsr_object between_edges(tsr_tracer *tracer, tsr_op op, tsr_object edges)
{
    return tsr_binary(tracer, op, tsr_sliced(tracer, edges, 0, 1, TSR_OPEN), tsr_sliced(tracer, edges, 0, 0, -1));
}

static tsr_object given_edges(tsr_tracer *tracer, const tsr_object *bins)
{
    const tsr_object edges = tsr_trace_keep(tracer, tsr_to_tensor(tracer, bins));
    if (edges.view->shape.ndim != 1 || edges.view->shape.extent[0] == 0)
        tsr_refuse(tracer, TSR_ERR_SHAPE, "the edges of the bins must be a vector, not %s",
                   tsr_object_describe(&edges).text);
    const tsr_object descends = TSR_CALL(tracer, "any", between_edges(tracer, TSR_OP_LESS, edges));
    tsr_trace_check(tracer, tsr_to_ref(tracer, &descends, TSR_BOOL, NULL),
                    "the edges of a histogram's bins must ascend");
    return edges;
}

typedef struct binning {
    tsr_object edges;
    double low, width; /* Unless the width is 0, edge i lies well within half a width of low + i * width. */
} binning;

static double even_width(double low, double high, int64_t count, tsr_dtype dtype)
{
    const double width = (high - low) / (double)count;
    const double rounding = (dtype == TSR_FLOAT64 ? DBL_EPSILON : FLT_EPSILON) * fmax(fabs(low), fabs(high));
    return dtype != TSR_FLOAT16 && width > 16 * rounding && width > FLT_MIN && high - low < FLT_MAX ? width : 0;
}

/* `bins` is NULL, a count or the edges. The elements have a say in the dtype only if they `are_alone`. */
static binning find_edges(tsr_tracer *tracer, const tsr_object *elements, const tsr_object *bins,
                          const tsr_object *range, bool are_alone)
{
    if (bins && bins->kind == TSR_OBJECT_STRING)
        tsr_refuse(tracer, TSR_ERR_ARGUMENT, "rules for the number of bins are not supported; give a count or edges");
    if (bins && (tsr_is_sequence(bins) || tsr_object_shape(bins)->ndim > 0))
        return (binning){.edges = given_edges(tracer, bins)};
    const int64_t count = tsr_int64_or(tracer, bins, "the number of bins", 10);
    if (count < 1) tsr_refuse(tracer, TSR_ERR_ARGUMENT, "there must be at least one bin");
    tsr_object operands[] = {TSR_NONE, TSR_NONE, *elements};
    read_ends(tracer, elements, range, operands);
    const tsr_dtype dtype = tsr_inexact_or_float64(tsr_result_type(are_alone ? 3 : 2, operands));
    const tsr_object edges = TSR_CALL(tracer, "linspace", operands[0], operands[1],
                                      tsr_object_int((tsr_integer)count + 1), TSR_KEYWORD("dtype"), TSR_DTYPE(dtype));
    const double low = tsr_object_real(&operands[0]);
    return (binning){edges, low, even_width(low, tsr_object_real(&operands[1]), count, dtype)};
}

/* Count the edges at or below each element. Of even edges only the nearest is in doubt, so they need no search. */
static tsr_object count_edges(tsr_tracer *tracer, const tsr_object *elements, const binning *bins)
{
    if (bins->width == 0) return TSR_CALL(tracer, "searchsorted", bins->edges, *elements, TSR_STRING("right"));
    const tsr_object last = tsr_object_int(tsr_extent_of(bins->edges, 0) - 1), zero = tsr_object_int(0);
    const tsr_object distance =
        tsr_binary(tracer, TSR_OP_SUBTRACT, tsr_converted(tracer, *elements, TSR_FLOAT64), tsr_object_float(bins->low));
    const tsr_object widths = tsr_binary(tracer, TSR_OP_MULTIPLY, distance, tsr_object_float(1 / bins->width));
    const tsr_object not_above = tsr_either(tracer, tsr_binary(tracer, TSR_OP_LESS, widths, last), widths, last);
    const tsr_object within = tsr_binary(tracer, TSR_OP_MAXIMUM, not_above, zero);
    const tsr_object nearest = tsr_converted(tracer, tsr_unary(tracer, TSR_OP_RINT, within), TSR_INT64);
    const tsr_object edge = TSR_CALL(tracer, "take", bins->edges, nearest);
    const tsr_object is_below = tsr_binary(tracer, TSR_OP_LESS, *elements, edge);
    return tsr_binary(tracer, TSR_OP_ADD, nearest, tsr_unary(tracer, TSR_OP_INVERT, is_below));
}

/* Number the bins from 1. What lies below them gets 0, and what lies above or is NaN gets one more than the last. */
static tsr_object find_bins(tsr_tracer *tracer, const tsr_object *elements, const binning *bins)
{
    const tsr_object after = count_edges(tracer, elements, bins);
    const tsr_object last = TSR_CALL(tracer, "getitem", bins->edges, tsr_object_int(-1));
    return TSR_CALL(tracer, "subtract", after, tsr_ufunc(tracer, TSR_OP_EQUAL, elements, &last));
}

static tsr_object read_elements(tsr_tracer *tracer, const tsr_object *given)
{
    const tsr_object elements = tsr_to_tensor(tracer, given);
    if (tsr_is_kind(elements.dtype, TSR_KIND_COMPLEX))
        tsr_refuse(tracer, TSR_ERR_DTYPE, "complex elements have no bins; take their abs, real or imag");
    return tsr_trace_keep(tracer,
                          elements.dtype == TSR_BOOL ? tsr_object_astype(tracer, &elements, TSR_UINT8) : elements);
}

enum { EDGES_ALONE = 1 };

static tsr_object call_histogram(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object elements = read_elements(tracer, arguments->at[0]);
    tsr_object held;
    const tsr_object *weights = read_weights(tracer, arguments, &elements, &held);
    const binning bins = find_edges(tracer, &elements, tsr_argument(arguments, "bins"), arguments->at[2], true);
    const tsr_object edges = bins.edges;
    if (arguments->variant == EDGES_ALONE) return edges;
    const tsr_dtype dtype = weights ? weights->dtype : TSR_INT64;
    const tsr_dtype wide = tsr_is_kind(dtype, TSR_KINDS_INEXACT) ? tsr_promote(dtype, TSR_FLOAT64) : dtype;
    const tsr_object all = accumulate(tracer, tsr_object_int(edges.view->shape.extent[0] + 1),
                                      find_bins(tracer, &elements, &bins), weights, wide);
    const tsr_object inner = tsr_sliced(tracer, all, 0, 1, -1);
    const tsr_object counts = tsr_trace_keep(tracer, tsr_object_astype(tracer, &inner, dtype));
    if (!tsr_flag_or(tracer, tsr_argument(arguments, "density"), false)) return TSR_TUPLE(tracer, counts, edges);
    const tsr_object widths = tsr_converted(tracer, between_edges(tracer, TSR_OP_SUBTRACT, edges), TSR_FLOAT64);
    const tsr_object heights = TSR_CALL(tracer, "divide", counts, widths);
    return TSR_TUPLE(tracer, TSR_CALL(tracer, "divide", heights, TSR_CALL(tracer, "sum", counts)), edges);
}

/* An argument for one of two axes: its item if it has two, and otherwise all of it. */
static const tsr_object *for_axis(tsr_tracer *tracer, const tsr_object *argument, int axis)
{
    const bool is_pair = argument && (tsr_is_sequence(argument) ? argument->count == 2
                                                                : tsr_object_shape(argument)->ndim > 0 &&
                                                                      argument->view->shape.extent[0] == 2);
    return is_pair ? &tsr_sequence_of(tracer, argument).items[axis] : argument;
}

static tsr_object call_histogram2d(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object x = read_elements(tracer, arguments->at[0]), y = read_elements(tracer, arguments->at[1]);
    if (x.view->shape.ndim != 1 || !tsr_shape_equal(&x.view->shape, &y.view->shape))
        tsr_refuse(tracer, TSR_ERR_SHAPE, "x and y must be vectors of one length, but have shapes %s and %s",
                   tsr_shape_text(&x.view->shape).text, tsr_shape_text(&y.view->shape).text);
    tsr_object held, edges[2], bins[2];
    const tsr_object *weights = read_weights(tracer, arguments, &x, &held);
    int64_t extent[2];
    for (int axis = 0; axis < 2; axis++) {
        const tsr_object elements = tsr_converted(tracer, axis ? y : x, tsr_promote(x.dtype, y.dtype));
        const binning found = find_edges(tracer, &elements, for_axis(tracer, tsr_argument(arguments, "bins"), axis),
                                         for_axis(tracer, tsr_argument(arguments, "range"), axis), false);
        edges[axis] = found.edges;
        bins[axis] = find_bins(tracer, &elements, &found);
        extent[axis] = edges[axis].view->shape.extent[0] + 1;
    }
    const tsr_object all = accumulate(tracer, tsr_sequence_of_integers(tracer, 2, extent),
                                      TSR_TUPLE(tracer, bins[0], bins[1]), weights, TSR_FLOAT64);
    tsr_object counts = tsr_sliced(tracer, tsr_sliced(tracer, all, 0, 1, -1), 1, 1, -1);
    if (tsr_flag_or(tracer, tsr_argument(arguments, "density"), false)) {
        const tsr_object total = TSR_CALL(tracer, "sum", counts);
        for (int axis = 0; axis < 2; axis++) {
            const tsr_object widths = between_edges(tracer, TSR_OP_SUBTRACT, edges[axis]);
            counts = tsr_binary(tracer, TSR_OP_DIVIDE, counts, tsr_padded_with_axes(tracer, widths, 0, 1 - axis));
        }
        counts = tsr_binary(tracer, TSR_OP_DIVIDE, counts, total);
    }
    return TSR_TUPLE(tracer, counts, edges[0], edges[1]);
}

#define TSR_SENDS_BINS "The extremes unless a range is given, and each rank's partial counts."

static const tsr_function functions[] = {
    {"bincount",
     TSR_FORM_FUNCTION,
     "The extremes, and each rank's partial counts.",
     call_bincount,
     0,
     1,
     {"x", "weights", "minlength"}},
    {"histogram",
     TSR_FORM_FUNCTION,
     TSR_SENDS_BINS,
     call_histogram,
     0,
     1,
     {"a", "bins", "range", "density", "weights"}},
    {"histogram_bin_edges",
     TSR_FORM_FUNCTION,
     "The extremes, unless a range is given.",
     call_histogram,
     EDGES_ALONE,
     1,
     {"a", "bins", "range", "weights"}},
    {"histogram2d",
     TSR_FORM_FUNCTION | TSR_FORM_WRAPS,
     TSR_SENDS_BINS,
     call_histogram2d,
     0,
     2,
     {"x", "y", "bins", "range", "density", "weights"}},
    {0},
};
TSR_REGISTER_FUNCTIONS(functions);

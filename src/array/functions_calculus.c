/* Differences, integrals, interpolation and polynomials. */
#include <math.h>

#include "src/array/building.h"

#define UNARY(op, a) tsr_unary(tracer, TSR_OP_##op, a)
#define BINARY(op, a, b) tsr_binary(tracer, TSR_OP_##op, a, b)
#define SENDS_HALO "A halo, if the axis is split."

static tsr_object differences(tsr_tracer *tracer, tsr_object a, int axis)
{
    const tsr_op op = a.dtype == TSR_BOOL ? TSR_OP_NOT_EQUAL : TSR_OP_SUBTRACT;
    return tsr_binary(tracer, op, tsr_sliced(tracer, a, axis, 1, TSR_OPEN), tsr_sliced(tracer, a, axis, 0, -1));
}

/* A number stands for one slice of `a`. */
static tsr_object extension(tsr_tracer *tracer, tsr_object a, int axis, const tsr_object *given)
{
    const tsr_object values = tsr_as_array(tracer, given);
    if (tsr_ndim_of(values) > 0) return values;
    tsr_shape shape = a.view->shape;
    shape.extent[axis] = 1;
    return TSR_CALL(tracer, "broadcast_to", values, tsr_sequence_of_integers(tracer, shape.ndim, shape.extent));
}

static tsr_object call_diff(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const int64_t order = tsr_int64_or(tracer, arguments->at[1], "n", 1);
    if (order < 0) tsr_refuse(tracer, TSR_ERR_PROGRAM, "the order cannot be negative, as %lld is", (long long)order);
    tsr_object a = tsr_as_array_of(tracer, arguments->at[0], order > 0, TSR_MAX_NDIM);
    if (order == 0) return a;
    const int axis = tsr_axis_or(tracer, arguments->at[2], tsr_ndim_of(a), -1);
    tsr_object parts[3];
    int count = 0;
    if (tsr_is_given(arguments->at[3])) parts[count++] = extension(tracer, a, axis, arguments->at[3]);
    parts[count++] = a;
    if (tsr_is_given(arguments->at[4])) parts[count++] = extension(tracer, a, axis, arguments->at[4]);
    if (count > 1)
        a = TSR_CALL(tracer, "concatenate", tsr_sequence_make(tracer, TSR_OBJECT_TUPLE, count, parts),
                     tsr_object_int(axis));
    if (order >= tsr_extent_of(a, axis)) return UNARY(CAST, tsr_sliced(tracer, a, axis, 0, 0));
    const tsr_held *held = tracer->held;
    for (int64_t i = 0; i < order; i++) a = tsr_carried(tracer, held, differences(tracer, a, axis));
    return a;
}

/* The values whose derivative is taken along one axis, and the distance between them. */
typedef struct samples {
    tsr_tracer *tracer;
    tsr_object values;
    int axis;
    tsr_object spacing; /* It has no axes, or one distance for each pair of neighbours, lying along `axis`. */
} samples;

/* The derivative is taken at the first, middle or last of three points. */
enum place { FIRST, MIDDLE, LAST };

/* Of the runs of three points that start from `start` to before `stop`, point number `point`. */
static tsr_object points_of(const samples *line, int64_t start, int64_t stop, int point)
{
    return tsr_sliced(line->tracer, line->values, line->axis, start + point, stop + point);
}

static tsr_object distances_of(const samples *line, int64_t start, int64_t stop)
{
    return tsr_ndim_of(line->spacing) == 0 ? line->spacing : tsr_sliced(line->tracer, line->spacing, 0, start, stop);
}

static tsr_object slope(const samples *line, int64_t start)
{
    tsr_tracer *tracer = line->tracer;
    const tsr_object rise =
        BINARY(SUBTRACT, points_of(line, start, start + 1, 1), points_of(line, start, start + 1, 0));
    return BINARY(DIVIDE, rise, distances_of(line, start, start + 1));
}

/* The weights of three points, `before` and `after` apart, in the derivative of the parabola through them. */
static void parabola_weights(tsr_tracer *tracer, tsr_object before, tsr_object after, enum place place,
                             tsr_object *weights)
{
    const tsr_object span = BINARY(ADD, before, after);
    const tsr_object of_first[] = {BINARY(ADD, span, before), after, UNARY(NEGATIVE, after)};
    const tsr_object of_middle[] = {span, BINARY(SUBTRACT, after, before), UNARY(NEGATIVE, span)};
    const tsr_object of_last[] = {UNARY(NEGATIVE, before), before, BINARY(ADD, span, after)};
    weights[0] = UNARY(NEGATIVE, BINARY(DIVIDE, of_first[place], BINARY(MULTIPLY, before, span)));
    weights[1] = BINARY(DIVIDE, of_middle[place], BINARY(MULTIPLY, before, after));
    weights[2] = BINARY(DIVIDE, of_last[place], BINARY(MULTIPLY, after, span));
}

static tsr_object parabola_slopes(const samples *line, int64_t start, int64_t stop, enum place place)
{
    tsr_tracer *tracer = line->tracer;
    const tsr_object before = distances_of(line, start, stop);
    const tsr_object after = distances_of(line, start + 1, stop + 1);
    tsr_object weights[3], terms[3];
    parabola_weights(tracer, before, after, place, weights);
    for (int i = 0; i < 3; i++) terms[i] = BINARY(MULTIPLY, weights[i], points_of(line, start, stop, i));
    /* Between even distances the middle point has no part in the result, even if it is a NaN. */
    if (place == MIDDLE) terms[1] = tsr_either(tracer, BINARY(EQUAL, before, after), tsr_object_int(0), terms[1]);
    return BINARY(ADD, BINARY(ADD, terms[0], terms[1]), terms[2]);
}

static tsr_object central_slopes(const samples *line, int64_t count)
{
    tsr_tracer *tracer = line->tracer;
    if (tsr_ndim_of(line->spacing) > 0) return parabola_slopes(line, 0, count, MIDDLE);
    const tsr_object rise = BINARY(SUBTRACT, points_of(line, 0, count, 2), points_of(line, 0, count, 0));
    const tsr_object two = tsr_object_float(2);
    return BINARY(DIVIDE, rise, tsr_operator_binary(tracer, TSR_OP_MULTIPLY, &two, &line->spacing));
}

static tsr_object derivative(const samples *line, int64_t edge_order)
{
    const int64_t count = tsr_extent_of(line->values, line->axis);
    if (count <= edge_order)
        tsr_refuse(line->tracer, TSR_ERR_SHAPE, "axis %d has %lld elements, and needs at least %lld", line->axis,
                   (long long)count, (long long)edge_order + 1);
    tsr_object parts[3];
    parts[FIRST] = edge_order == 1 ? slope(line, 0) : parabola_slopes(line, 0, 1, FIRST);
    parts[MIDDLE] = central_slopes(line, count - 2);
    parts[LAST] = edge_order == 1 ? slope(line, count - 2) : parabola_slopes(line, count - 3, count - 2, LAST);
    for (int i = 0; i < 3; i++) parts[i] = tsr_converted(line->tracer, parts[i], line->values.dtype);
    return tsr_joined(line->tracer, line->axis, 3, parts);
}

/* A number is the distance itself, and a vector holds coordinates. */
static tsr_object spacing_of(tsr_tracer *tracer, const tsr_object *given, tsr_object values, int axis)
{
    if (tsr_is_numeric(given) && tsr_ndim_of(*given) == 0)
        return tsr_is_kind(given->dtype, TSR_KINDS_BITS) && !given->weak ? tsr_converted(tracer, *given, TSR_FLOAT64)
                                                                         : *given;
    const tsr_object coordinates = tsr_as_array_of(tracer, given, 1, 1);
    if (tsr_extent_of(coordinates, 0) != tsr_extent_of(values, axis))
        tsr_refuse(tracer, TSR_ERR_SHAPE, "%lld coordinates do not match axis %d of the shape %s",
                   (long long)tsr_extent_of(coordinates, 0), axis, tsr_shape_text(&values.view->shape).text);
    const tsr_object distances =
        differences(tracer, tsr_converted(tracer, coordinates, tsr_inexact_or_float64(coordinates.dtype)), 0);
    return tsr_padded_with_axes(tracer, distances, 0, tsr_ndim_of(values) - 1 - axis);
}

static tsr_object call_gradient(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const int64_t edge_order = tsr_int64_or(tracer, arguments->at[3], "edge_order", 1);
    if (edge_order != 1 && edge_order != 2) tsr_refuse(tracer, TSR_ERR_PROGRAM, "edge_order must be 1 or 2");
    const tsr_object given = tsr_as_array(tracer, arguments->at[0]);
    const tsr_axes axes = tsr_axes_or_all(tracer, arguments->at[2], tsr_ndim_of(given));
    const tsr_object *spacings = arguments->at[1];
    const bool has_one_distance =
        spacings->count == 1 && tsr_is_numeric(spacings->items) && tsr_ndim_of(spacings->items[0]) == 0;
    if (spacings->count > 0 && spacings->count != axes.count && !has_one_distance)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "%d spacings do not match %d axes", spacings->count, axes.count);
    const tsr_object values = tsr_converted(tracer, given, tsr_inexact_or_float64(given.dtype));
    tsr_object results[TSR_MAX_NDIM];
    for (int i = 0; i < axes.count; i++) {
        samples line = {tracer, values, axes.axis[i], tsr_object_float(1)};
        if (spacings->count > 0)
            line.spacing = spacing_of(tracer, &spacings->items[has_one_distance ? 0 : i], values, line.axis);
        results[i] = tsr_strides_like(derivative(&line, edge_order), &given);
    }
    return axes.count == 1 ? results[0] : tsr_sequence_make(tracer, TSR_OBJECT_TUPLE, axes.count, results);
}

static tsr_object call_trapezoid(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object y = tsr_as_array_of(tracer, arguments->at[0], 1, TSR_MAX_NDIM);
    const int axis = tsr_axis_or(tracer, arguments->at[3], tsr_ndim_of(y), -1);
    tsr_object widths = arguments->at[2] ? *arguments->at[2] : tsr_object_float(1);
    if (tsr_is_given(arguments->at[1])) {
        const tsr_object x = tsr_as_array_of(tracer, arguments->at[1], 1, TSR_MAX_NDIM);
        widths = tsr_ndim_of(x) == 1
                     ? tsr_padded_with_axes(tracer, differences(tracer, x, 0), 0, tsr_ndim_of(y) - 1 - axis)
                     : differences(tracer, x, tsr_axis_or(tracer, arguments->at[3], tsr_ndim_of(x), -1));
    }
    const tsr_object sides = BINARY(ADD, tsr_sliced(tracer, y, axis, 1, TSR_OPEN), tsr_sliced(tracer, y, axis, 0, -1));
    const tsr_object areas = BINARY(DIVIDE, BINARY(MULTIPLY, widths, sides), tsr_object_float(2));
    return TSR_CALL(tracer, "sum", areas, tsr_object_int(axis - tsr_ndim_of(y)));
}

static tsr_object element_of(tsr_tracer *tracer, tsr_object vector, int64_t position)
{
    tsr_view view = *vector.view;
    tsr_require(tracer, tsr_compose_select(&view, 0, position));
    return tsr_trace_view(tracer, &vector, &view);
}

/* Sort the points into one period, and add a neighbour from the periods on both sides. */
static void wrap_points(tsr_tracer *tracer, tsr_object period, tsr_object *xp, tsr_object *fp)
{
    const tsr_object wrapped = BINARY(REMAINDER, *xp, period);
    const tsr_object order = TSR_CALL(tracer, "argsort", wrapped);
    const tsr_object x = TSR_CALL(tracer, "take", wrapped, order);
    const tsr_object f = TSR_CALL(tracer, "take", *fp, order);
    const tsr_object before = BINARY(SUBTRACT, tsr_sliced(tracer, x, 0, -1, TSR_OPEN), period);
    *xp = tsr_joined(tracer, 0, TSR_OBJECTS(before, x, BINARY(ADD, tsr_sliced(tracer, x, 0, 0, 1), period)));
    *fp = tsr_joined(tracer, 0, TSR_OBJECTS(tsr_sliced(tracer, f, 0, -1, TSR_OPEN), f, tsr_sliced(tracer, f, 0, 0, 1)));
}

/* As in NumPy, a NaN that an infinite value causes is tried from the interval's other end, and then as a level. */
static tsr_object between_points(tsr_tracer *tracer, tsr_object x, tsr_object xp, tsr_object fp)
{
    const tsr_object inner_points = tsr_sliced(tracer, xp, 0, 1, -1);
    const tsr_object interval = TSR_CALL(tracer, "searchsorted", inner_points, x, TSR_STRING("right"));
    tsr_object at[2], value[2], line[2];
    for (int end = 0; end < 2; end++) {
        at[end] = TSR_CALL(tracer, "take", tsr_sliced(tracer, xp, 0, end, TSR_OPEN), interval);
        value[end] = TSR_CALL(tracer, "take", tsr_sliced(tracer, fp, 0, end, TSR_OPEN), interval);
    }
    const tsr_object rise = BINARY(SUBTRACT, value[1], value[0]);
    const tsr_object rate = BINARY(DIVIDE, rise, BINARY(SUBTRACT, at[1], at[0]));
    for (int end = 0; end < 2; end++)
        line[end] = BINARY(ADD, BINARY(MULTIPLY, rate, BINARY(SUBTRACT, x, at[end])), value[end]);
    tsr_object result = tsr_either(tracer, BINARY(EQUAL, value[0], value[1]), value[0], line[1]);
    result = tsr_either(tracer, UNARY(ISNAN, line[0]), result, line[0]);
    for (int end = 0; end < 2; end++) result = tsr_either(tracer, BINARY(EQUAL, x, at[end]), value[end], result);
    return tsr_either(tracer, UNARY(ISNAN, x), x, result);
}

static tsr_object real_points(tsr_tracer *tracer, tsr_object points)
{
    tsr_check_cast(tracer, points.dtype, TSR_FLOAT64, NULL);
    return tsr_converted(tracer, points, TSR_FLOAT64);
}

static tsr_object call_interp(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const bool is_periodic = tsr_is_given(arguments->at[5]);
    if (is_periodic && !tsr_to_truth(tracer, arguments->at[5]))
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "the period cannot be 0");
    tsr_object x = real_points(tracer, tsr_as_array(tracer, arguments->at[0]));
    tsr_object xp = real_points(tracer, tsr_as_array_of(tracer, arguments->at[1], 1, 1));
    tsr_object fp = tsr_as_array_of(tracer, arguments->at[2], 1, 1);
    fp = tsr_converted(tracer, fp, tsr_promote(fp.dtype, TSR_FLOAT64));
    if (tsr_extent_of(xp, 0) != tsr_extent_of(fp, 0) || tsr_extent_of(xp, 0) == 0)
        tsr_refuse(tracer, TSR_ERR_SHAPE, "xp and fp must have the same length, of at least 1, not %lld and %lld",
                   (long long)tsr_extent_of(xp, 0), (long long)tsr_extent_of(fp, 0));
    if (is_periodic) {
        const tsr_object period = UNARY(ABS, *arguments->at[5]);
        x = BINARY(REMAINDER, x, period);
        wrap_points(tracer, period, &xp, &fp);
    }
    tsr_object result = tsr_extent_of(xp, 0) > 1 ? between_points(tracer, x, xp, fp) : element_of(tracer, fp, 0);
    for (int side = 0; side < 2 && !is_periodic; side++) {
        const tsr_object *given = arguments->at[3 + side];
        const tsr_object is_outside =
            tsr_binary(tracer, side ? TSR_OP_GREATER : TSR_OP_LESS, x, element_of(tracer, xp, -side));
        const tsr_object outside =
            tsr_is_given(given) ? tsr_converted(tracer, *given, fp.dtype) : element_of(tracer, fp, -side);
        result = tsr_either(tracer, is_outside, outside, result);
    }
    return result;
}

static tsr_object call_polyval(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object coefficients = tsr_as_array_of(tracer, arguments->at[0], 1, TSR_MAX_NDIM);
    const tsr_object x = tsr_as_array(tracer, arguments->at[1]);
    const tsr_held *held = tracer->held;
    tsr_object y = TSR_CALL(tracer, "zeros_like", x);
    for (int64_t i = 0; i < tsr_extent_of(coefficients, 0); i++)
        y = tsr_carried(tracer, held, BINARY(ADD, BINARY(MULTIPLY, y, x), element_of(tracer, coefficients, i)));
    return y;
}

/* The columns of the Vandermonde matrix are scaled to length 1, which lowers its condition number. */
static tsr_object call_polyfit(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const int64_t degree = tsr_to_int64(tracer, arguments->at[2], "the degree");
    if (degree < 0)
        tsr_refuse(tracer, TSR_ERR_ARGUMENT, "the degree cannot be negative, as %lld is", (long long)degree);
    const tsr_object x = BINARY(ADD, tsr_as_array_of(tracer, arguments->at[0], 1, 1), tsr_object_float(0));
    tsr_object y = BINARY(ADD, tsr_as_array_of(tracer, arguments->at[1], 1, 2), tsr_object_float(0));
    const tsr_object *weights = tsr_argument(arguments, "w"), *rcond = tsr_argument(arguments, "rcond");
    if (tsr_flag_or(tracer, tsr_argument(arguments, "full"), false))
        tsr_refuse(tracer, TSR_ERR_UNSUPPORTED, "full=True is not supported; use linalg.lstsq");
    tsr_object powers = TSR_CALL(tracer, "vander", x, tsr_object_int((tsr_integer)degree + 1));
    powers = tsr_converted(tracer, powers, tsr_promote(powers.dtype, TSR_FLOAT64));
    if (weights) {
        const tsr_object w = tsr_as_array_of(tracer, weights, 1, 1);
        powers = BINARY(MULTIPLY, powers, tsr_padded_with_axes(tracer, w, 0, 1));
        y = BINARY(MULTIPLY, y, tsr_padded_with_axes(tracer, w, 0, tsr_ndim_of(y) - 1));
    }
    const tsr_object lengths = TSR_CALL(tracer, "linalg.vector_norm", powers, tsr_object_int(0));
    const double epsilon = tsr_dtype_real(x.dtype) == TSR_FLOAT64 ? 0x1p-52 : 0x1p-23;
    const tsr_object cutoff = rcond ? *rcond : tsr_object_float((double)tsr_extent_of(x, 0) * epsilon);
    const tsr_object fit = TSR_CALL(tracer, "linalg.lstsq", BINARY(DIVIDE, powers, lengths), y, cutoff);
    return BINARY(DIVIDE, fit.items[0], tsr_padded_with_axes(tracer, lengths, 0, tsr_ndim_of(y) - 1));
}

/* Each jump of at least `discont` is brought within half a period, and keeps its sign if it is exactly that. */
static tsr_object call_unwrap(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object given = tsr_as_array_of(tracer, arguments->at[0], 1, TSR_MAX_NDIM);
    const int axis = tsr_axis_or(tracer, arguments->at[2], tsr_ndim_of(given), -1);
    const tsr_object period = tsr_is_given(arguments->at[3]) ? *arguments->at[3] : tsr_object_float(2 * M_PI);
    const tsr_object p = tsr_converted(tracer, given, tsr_result_type(TSR_OBJECTS(given, period)));
    if (!tsr_is_kind(p.dtype, TSR_KIND_FLOAT))
        tsr_refuse(tracer, TSR_ERR_DTYPE, "the phases or the period must be real floats; convert with astype");
    const tsr_object half = tsr_operator_binary(tracer, TSR_OP_DIVIDE, &period, (tsr_object[]){tsr_object_int(2)});
    const tsr_object jumps = differences(tracer, p, axis), zero = tsr_object_int(0);
    const tsr_object phase = BINARY(REMAINDER, BINARY(ADD, jumps, half), period);
    const tsr_object is_tie = BINARY(BITWISE_AND, BINARY(EQUAL, phase, zero), BINARY(GREATER, jumps, zero));
    const tsr_object wrapped = tsr_either(tracer, is_tie, half, BINARY(SUBTRACT, phase, half));
    const tsr_object is_small =
        BINARY(LESS, UNARY(ABS, jumps), tsr_is_given(arguments->at[1]) ? *arguments->at[1] : half);
    const tsr_object corrections = tsr_either(tracer, is_small, zero, BINARY(SUBTRACT, wrapped, jumps));
    const tsr_object shifts = TSR_CALL(tracer, "cumulative_sum", corrections, tsr_object_int(axis),
                                       TSR_KEYWORD("include_initial"), tsr_object_bool(true));
    return tsr_strides_like(tsr_strides_row_major(BINARY(ADD, p, shifts)), &given);
}

/* Element i is the sum over j of a[i + j] * taps[j]. Terms count only where `counts`, if given, holds for a[i + j]. */
static tsr_object sliding_sums(tsr_tracer *tracer, tsr_object a, tsr_object taps, const tsr_object *counts)
{
    const int64_t tap_count = tsr_extent_of(taps, 0);
    const int64_t length = tsr_extent_of(a, 0) - tap_count + 1;
    const tsr_held *held = tracer->held;
    const bool is_by_result = length < tap_count;
    tsr_object sums = TSR_CALL(tracer, "zeros", tsr_object_int(length), TSR_DTYPE(a.dtype));
    /* The loop takes the shorter of the two directions, so its steps are few and long. */
    for (int64_t i = 0; i < (is_by_result ? length : tap_count); i++) {
        const int64_t end = i + (is_by_result ? tap_count : length);
        tsr_object terms =
            BINARY(MULTIPLY, tsr_sliced(tracer, a, 0, i, end), is_by_result ? taps : element_of(tracer, taps, i));
        if (counts) terms = tsr_either(tracer, tsr_sliced(tracer, *counts, 0, i, end), terms, tsr_object_bool(false));
        if (is_by_result)
            TSR_CALL(tracer, "setitem", sums, tsr_object_int(i),
                     TSR_CALL(tracer, "sum", terms, TSR_NONE, TSR_DTYPE(a.dtype)));
        else
            sums = BINARY(ADD, sums, terms);
        sums = tsr_carried(tracer, held, sums);
    }
    return sums;
}

/* The sums that reach `before` or `after` places past an end of `a`. Those places take no part, since a product of 0
 * with an infinite tap would be a NaN. */
static tsr_object overhanging_sums(tsr_tracer *tracer, tsr_object a, tsr_object taps, int64_t before, int64_t after)
{
    const int64_t inside = tsr_extent_of(taps, 0) - 1;
    const tsr_object end =
        before > 0 ? tsr_sliced(tracer, a, 0, 0, inside) : tsr_sliced(tracer, a, 0, -inside, TSR_OPEN);
    const tsr_object widths = TSR_TUPLE(tracer, tsr_object_int(before), tsr_object_int(after));
    const tsr_object counts = TSR_CALL(tracer, "pad", TSR_CALL(tracer, "ones_like", end, TSR_DTYPE(TSR_BOOL)), widths);
    return sliding_sums(tracer, TSR_CALL(tracer, "pad", end, widths), taps, &counts);
}

enum { CONVOLVE, CORRELATE };

static tsr_object call_convolve(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    enum { FULL, VALID, SAME };
    const bool correlates = arguments->variant == CORRELATE;
    const int mode = arguments->at[2]
                         ? tsr_word_among(tracer, arguments->at[2], "mode", TSR_WORDS("full", "valid", "same"))
                     : correlates ? VALID
                                  : FULL;
    tsr_object operands[2];
    for (int i = 0; i < 2; i++) operands[i] = tsr_flat(tracer, tsr_as_array_of(tracer, arguments->at[i], 0, 1));
    const tsr_dtype dtype = tsr_promote(operands[0].dtype, operands[1].dtype);
    for (int i = 0; i < 2; i++) operands[i] = tsr_converted(tracer, operands[i], tsr_compose_wide_dtype(dtype));
    if (correlates) operands[1] = tsr_flipped(tracer, TSR_CALL(tracer, "ndarray.conj", operands[1]), 0);
    const bool is_swapped = tsr_extent_of(operands[1], 0) > tsr_extent_of(operands[0], 0);
    const tsr_object a = operands[is_swapped];
    const tsr_object taps = tsr_flipped(tracer, operands[!is_swapped], 0);
    const int64_t reach = tsr_extent_of(taps, 0) - 1;
    if (reach < 0) tsr_refuse(tracer, TSR_ERR_SHAPE, "the operands cannot be empty");
    const int64_t before = mode == FULL ? reach : mode == VALID ? 0 : (reach + !(correlates && is_swapped)) / 2;
    const int64_t after = mode == SAME ? reach - before : before;
    tsr_object parts[3];
    int count = 0;
    if (before > 0) parts[count++] = overhanging_sums(tracer, a, taps, before, 0);
    parts[count++] = sliding_sums(tracer, a, taps, NULL);
    if (after > 0) parts[count++] = overhanging_sums(tracer, a, taps, 0, after);
    return tsr_converted(tracer, tsr_joined(tracer, 0, count, parts), dtype);
}

#define SENDS_TAPS "A halo as wide as the shorter operand, and that operand's elements."

static const tsr_function calculus_functions[] = {
    {"diff", TSR_FORM_FUNCTION, SENDS_HALO, call_diff, 0, 1, {"a", "n", "axis", "prepend", "append"}},
    {"gradient", TSR_FORM_FUNCTION, SENDS_HALO, call_gradient, 0, 1, {"f", "*", "axis", "edge_order"}},
    {"trapezoid",
     TSR_FORM_FUNCTION,
     "A halo and partial sums, if the axis is split.",
     call_trapezoid,
     0,
     1,
     {"y", "x", "dx", "axis"}},
    {"interp",
     TSR_FORM_FUNCTION,
     "What `searchsorted` and `take` do, for the points.",
     call_interp,
     0,
     3,
     {"x", "xp", "fp", "left", "right", "period"}},
    {"polyval", TSR_FORM_FUNCTION, "The coefficients.", call_polyval, 0, 2, {"p", "x"}},
    {"polyfit",
     TSR_FORM_FUNCTION | TSR_FORM_WRAPS,
     "What `linalg.lstsq` does.",
     call_polyfit,
     0,
     3,
     {"x", "y", "deg", "rcond", "full", "w"}},
    {"unwrap",
     TSR_FORM_FUNCTION,
     "What `diff` and `cumsum` do.",
     call_unwrap,
     0,
     1,
     {"p", "discont", "axis", "period"}},
    {"convolve", TSR_FORM_FUNCTION, SENDS_TAPS, call_convolve, CONVOLVE, 2, {"a", "v", "mode"}},
    {"correlate", TSR_FORM_FUNCTION, SENDS_TAPS, call_convolve, CORRELATE, 2, {"a", "v", "mode"}},
    {0},
};
TSR_REGISTER_FUNCTIONS(calculus_functions);

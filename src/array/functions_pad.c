/* NumPy's pad, in all its modes. Axes are padded in turn, so a corner comes from the padding of the earlier axis. */
#include "src/array/building.h"
#include "src/graph/compose/rearrange.h"

enum mode { CONSTANT, EMPTY, EDGE, WRAP, REFLECT, SYMMETRIC, LINEAR_RAMP, MAXIMUM, MINIMUM, MEAN, MEDIAN };

typedef struct padding {
    tsr_tracer *tracer;
    enum mode mode;
    bool is_odd;                     /* A reflection turns the values about the edge's too. */
    tsr_object values, lengths;      /* These are constants or the ends of ramps, and the extents of statistics. */
    int64_t widths[2][TSR_MAX_NDIM]; /* The first index is the side: before or after. */
} padding;

static const tsr_object *broadcast_item(tsr_tracer *tracer, const tsr_object *object, int position, int count)
{
    if (!tsr_is_sequence(object)) return object;
    if (object->count != 1 && object->count != count)
        tsr_refuse(tracer, TSR_ERR_SHAPE,
                   "found %d items where 1 or %d belong; give one value, (before, after), or such a pair for each axis",
                   object->count, count);
    return &object->items[object->count == 1 ? 0 : position];
}

/* An entry of something that broadcasts to the shape (ndim, 2). */
static const tsr_object *pad_entry(tsr_tracer *tracer, const tsr_object *object, int ndim, int axis, int side)
{
    if (tsr_is_sequence(object) && object->count > 0 && tsr_is_sequence(object->items))
        object = broadcast_item(tracer, object, axis, ndim);
    return broadcast_item(tracer, object, side, 2);
}

static const tsr_ref *pad_value(tsr_tracer *tracer, const tsr_object *value, tsr_dtype dtype)
{
    if (!tsr_is_numeric(value) || tsr_object_shape(value)->ndim > 0)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "a constant must be a number, not %s", tsr_object_describe(value).text);
    /* NumPy makes an array of an integer constant and casts that, so it wraps, or is rounded only once. */
    const bool is_cast = value->kind == TSR_OBJECT_NUMBER && value->dtype == TSR_INT64 &&
                         !tsr_is_kind(dtype, TSR_KIND_SIGNED) && tsr_object_number(value).kind != TSR_NUMBER_REAL;
    const tsr_object fill = is_cast ? tsr_to_strong(tracer, value) : *value;
    return tsr_to_ref(tracer, &fill, dtype, NULL);
}

static tsr_object pad_with_constants(const padding *pad, tsr_object a)
{
    tsr_tracer *tracer = pad->tracer;
    const int ndim = tsr_ndim_of(a);
    const tsr_ref *ref = tsr_trace_read(tracer, &a);
    if (!tsr_is_sequence(&pad->values))
        ref = tsr_compose_pad(&tracer->graph, ref, pad->widths[0], pad->widths[1],
                              pad_value(tracer, &pad->values, a.dtype));
    for (int i = 0; tsr_is_sequence(&pad->values) && i < 2 * ndim; i++) {
        int64_t one[2][TSR_MAX_NDIM] = {{0}};
        one[i % 2][i / 2] = pad->widths[i % 2][i / 2];
        const tsr_ref *fill = pad_value(tracer, pad_entry(tracer, &pad->values, ndim, i / 2, i % 2), a.dtype);
        ref = tsr_compose_pad(&tracer->graph, ref, one[0], one[1], fill);
    }
    return tsr_trace_result(tracer, ref);
}

/* The `count` positions that lie `skipped` in from one side. */
static tsr_object near_side(tsr_tracer *tracer, tsr_object a, int axis, int side, int64_t skipped, int64_t count)
{
    const int64_t start = side ? tsr_extent_of(a, axis) - skipped - count : skipped;
    return tsr_sliced(tracer, a, axis, start, start + count);
}

static tsr_object statistic(const padding *pad, tsr_object a, int axis, int side)
{
    static const char *const names[] = {[MAXIMUM] = "max", [MINIMUM] = "min", [MEAN] = "mean", [MEDIAN] = "median"};
    tsr_tracer *tracer = pad->tracer;
    const int64_t extent = tsr_extent_of(a, axis);
    const int64_t length =
        tsr_int64_or(tracer, pad_entry(tracer, &pad->lengths, tsr_ndim_of(a), axis, side), "stat_length", extent);
    if (length < 0) tsr_refuse(tracer, TSR_ERR_PROGRAM, "stat_length cannot be negative");
    const tsr_object region = near_side(tracer, a, axis, side, 0, tsr_min64(length, extent));
    const tsr_object value = TSR_CALL(tracer, names[pad->mode], region, tsr_object_int(axis), TSR_KEYWORD("keepdims"),
                                      tsr_object_bool(true));
    const bool rounds = tsr_is_kind(a.dtype, TSR_KINDS_INTEGER) && value.dtype != a.dtype;
    return rounds ? tsr_unary(tracer, TSR_OP_RINT, value) : value;
}

/* It runs from the end value towards the edge's, which it does not reach. */
static tsr_object ramp(const padding *pad, tsr_object a, int axis, int side)
{
    tsr_tracer *tracer = pad->tracer;
    const int64_t width = pad->widths[side][axis];
    const tsr_dtype working = tsr_promote(a.dtype, TSR_FLOAT64);
    const tsr_object end = tsr_converted(tracer, *pad_entry(tracer, &pad->values, tsr_ndim_of(a), axis, side), working);
    const tsr_object span = tsr_binary(tracer, TSR_OP_SUBTRACT, near_side(tracer, a, axis, side, 0, 1), end);
    const tsr_object step = tsr_binary(tracer, TSR_OP_DIVIDE, span, tsr_object_int(width));
    const tsr_object steps = tsr_padded_with_axes(tracer, tsr_counting(tracer, width), 0, tsr_ndim_of(a) - 1 - axis);
    const tsr_object rise = tsr_binary(tracer, TSR_OP_MULTIPLY, side ? tsr_flipped(tracer, steps, 0) : steps, step);
    const tsr_object values = tsr_binary(tracer, TSR_OP_ADD, rise, end);
    return tsr_is_kind(a.dtype, TSR_KINDS_INTEGER) ? tsr_unary(tracer, TSR_OP_FLOOR, values) : values;
}

/* Up to `width` positions that continue `a` on one side. They come from a whole number of periods of the original,
 * whose extent was `period`. */
static tsr_object continuation(const padding *pad, tsr_object a, int axis, int side, int64_t width, int64_t period)
{
    tsr_tracer *tracer = pad->tracer;
    const int skipped = pad->mode == REFLECT;
    const int64_t usable = (tsr_extent_of(a, axis) - skipped) / (period - skipped) * (period - skipped);
    const int64_t count = tsr_min64(width, usable);
    if (pad->mode == WRAP) return near_side(tracer, a, axis, side, usable - count, count);
    const tsr_object mirrored = tsr_flipped(tracer, near_side(tracer, a, axis, side, skipped, count), axis);
    if (!pad->is_odd) return mirrored;
    const tsr_object doubled =
        tsr_binary(tracer, TSR_OP_MULTIPLY, tsr_object_int(2), near_side(tracer, a, axis, side, 0, 1));
    return tsr_converted(tracer, tsr_binary(tracer, TSR_OP_SUBTRACT, doubled, mirrored), a.dtype);
}

static tsr_object margin(const padding *pad, tsr_object a, int axis, int side, int64_t width, int64_t period)
{
    tsr_tracer *tracer = pad->tracer;
    const bool repeats = pad->mode == WRAP || pad->mode == REFLECT || pad->mode == SYMMETRIC;
    if (width == 0) return tsr_sliced(tracer, a, axis, 0, 0);
    if (repeats && period > 1) return continuation(pad, a, axis, side, width, period);
    tsr_object values = near_side(tracer, a, axis, side, 0, 1);
    if (pad->mode >= LINEAR_RAMP) values = (pad->mode == LINEAR_RAMP ? ramp : statistic)(pad, a, axis, side);
    tsr_shape shape = a.view->shape;
    shape.extent[axis] = width;
    return TSR_CALL(tracer, "broadcast_to", tsr_converted(tracer, values, a.dtype),
                    tsr_sequence_of_integers(tracer, shape.ndim, shape.extent));
}

/* Margins that are wider than the tensor take several rounds, each of which about doubles it. */
static tsr_object pad_axis(const padding *pad, tsr_object a, int axis)
{
    const int64_t period = tsr_extent_of(a, axis);
    int64_t widths[2] = {pad->widths[0][axis], pad->widths[1][axis]};
    if (widths[0] < 0 || widths[1] < 0) tsr_refuse(pad->tracer, TSR_ERR_SHAPE, "a width of axis %d is negative", axis);
    if (period == 0 && (widths[0] > 0 || widths[1] > 0))
        tsr_refuse(pad->tracer, TSR_ERR_SHAPE, "axis %d is empty, so only the mode 'constant' can pad it", axis);
    while (widths[0] > 0 || widths[1] > 0) {
        tsr_object margins[2];
        for (int side = 0; side < 2; side++) {
            margins[side] = margin(pad, a, axis, side, widths[side], period);
            widths[side] -= tsr_extent_of(margins[side], axis);
        }
        a = tsr_joined(pad->tracer, axis, TSR_OBJECTS(margins[0], a, margins[1]));
    }
    return a;
}

/* The object with any tensor of several values in it read as lists. */
static tsr_object with_lists(tsr_tracer *tracer, const tsr_object *object)
{
    if (!tsr_is_sequence(object)) return tsr_ndim_of(*object) > 0 ? tsr_as_lists(tracer, object) : *object;
    tsr_object *items = TSR_NEW(&tracer->scratch, tsr_object, object->count);
    for (int i = 0; i < object->count; i++) items[i] = with_lists(tracer, &object->items[i]);
    return tsr_sequence_make(tracer, object->kind, object->count, items);
}

/* The argument `name`, which only some modes take. */
static tsr_object option(tsr_tracer *tracer, const tsr_arguments *arguments, const char *name, bool is_taken,
                         tsr_object otherwise)
{
    const tsr_object *given = tsr_argument(arguments, name);
    if (given && !is_taken) tsr_refuse(tracer, TSR_ERR_PROGRAM, "this mode does not take the argument '%s'", name);
    return given ? with_lists(tracer, given) : otherwise;
}

static tsr_object call_pad(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const char *const *modes = TSR_WORDS("constant", "empty", "edge", "wrap", "reflect", "symmetric", "linear_ramp",
                                         "maximum", "minimum", "mean", "median");
    const enum mode mode = (enum mode)tsr_word_among(tracer, arguments->at[2], "mode", modes);
    const tsr_object reflection =
        option(tracer, arguments, "reflect_type", mode == REFLECT || mode == SYMMETRIC, TSR_NONE);
    padding pad = {tracer, mode,
                   .is_odd = tsr_word_among(tracer, &reflection, "reflect_type", TSR_WORDS("even", "odd"))};
    pad.values = option(tracer, arguments, "constant_values", mode == CONSTANT, tsr_object_int(0));
    pad.values = option(tracer, arguments, "end_values", mode == LINEAR_RAMP, pad.values);
    pad.lengths = option(tracer, arguments, "stat_length", mode >= MAXIMUM, TSR_NONE);
    const tsr_object widths = option(tracer, arguments, "pad_width", true, TSR_NONE);
    const tsr_object a = tsr_as_array(tracer, arguments->at[0]);
    const int ndim = tsr_ndim_of(a);
    for (int i = 0; i < 2 * ndim; i++)
        pad.widths[i % 2][i / 2] = tsr_to_int64(tracer, pad_entry(tracer, &widths, ndim, i / 2, i % 2), "a width");
    if (mode <= EMPTY) return tsr_strides_fortran_if(pad_with_constants(&pad, a), &a);
    tsr_object padded = a;
    for (int axis = 0; axis < ndim; axis++) padded = pad_axis(&pad, padded, axis);
    if (padded.buffer == a.buffer) padded = tsr_tensor_of_nested(tracer, &a, NULL);
    return tsr_strides_fortran_if(padded, &a);
}

static const tsr_function pad_functions[] = {
    {"pad",
     TSR_FORM_FUNCTION,
     TSR_SENDS_MOVED,
     call_pad,
     0,
     2,
     {"array", "pad_width", "mode", "constant_values", "end_values", "stat_length", "reflect_type"}},
    {0},
};
TSR_REGISTER_FUNCTIONS(pad_functions);

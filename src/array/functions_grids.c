/* The functions that make coordinates and windows. */
#include <math.h>

#include "src/array/building.h"

/* Make vector i lie along axis i of `count`. Unless the grid `is_sparse`, it is then broadcast along the others. */
static tsr_object cross_vectors(tsr_tracer *tracer, int count, tsr_object *vectors, bool is_sparse)
{
    for (int i = 0; i < count; i++) vectors[i] = tsr_padded_with_axes(tracer, vectors[i], i, count - 1 - i);
    return is_sparse ? tsr_sequence_make(tracer, TSR_OBJECT_TUPLE, count, vectors)
                     : tsr_call(tracer, "broadcast_arrays", count, vectors);
}

static void check_axis_count(tsr_tracer *tracer, int count)
{
    if (count > TSR_MAX_NDIM)
        tsr_refuse(tracer, TSR_ERR_SHAPE, "%d axes are too many; a tensor has at most %d", count, TSR_MAX_NDIM);
}

static tsr_object call_meshgrid(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const int count = arguments->at[0]->count;
    check_axis_count(tracer, count);
    const bool copies = tsr_flag_or(tracer, arguments->at[1], true);
    const bool is_sparse = tsr_flag_or(tracer, arguments->at[2], false);
    const bool is_cartesian =
        tsr_word_among(tracer, arguments->at[3], "indexing", TSR_WORDS("xy", "ij")) == 0 && count > 1;
    tsr_object vectors[TSR_MAX_NDIM];
    for (int i = 0; i < count; i++) vectors[i] = tsr_flat(tracer, arguments->at[0]->items[i]);
    const tsr_object grid = cross_vectors(tracer, count, vectors, is_sparse);
    for (int i = 0; i < count; i++) {
        vectors[i] = grid.items[i];
        if (is_cartesian) vectors[i] = TSR_CALL(tracer, "swapaxes", vectors[i], tsr_object_int(0), tsr_object_int(1));
        if (copies) vectors[i] = tsr_tensor_of_nested(tracer, &vectors[i], NULL);
    }
    return tsr_sequence_make(tracer, TSR_OBJECT_TUPLE, count, vectors);
}

static tsr_object call_indices(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_shape shape = tsr_to_shape(tracer, arguments->at[0]);
    const tsr_dtype dtype = tsr_to_dtype(tracer, arguments->at[1], TSR_INT64);
    const bool is_sparse = tsr_flag_or(tracer, arguments->at[2], false);
    if (shape.ndim == 0 && !is_sparse) return tsr_converted(tracer, tsr_counting(tracer, 0), dtype);
    tsr_object vectors[TSR_MAX_NDIM];
    for (int i = 0; i < shape.ndim; i++)
        vectors[i] = tsr_converted(tracer, tsr_counting(tracer, shape.extent[i]), dtype);
    const tsr_object grid = cross_vectors(tracer, shape.ndim, vectors, is_sparse);
    return is_sparse ? grid : TSR_CALL(tracer, "stack", grid);
}

/* The start, stop and step of a slice of a grid. An imaginary step counts the points, of which the stop is the last. */
typedef struct range {
    tsr_object start, stop, step;
    bool counts_points;
} range;

static range read_range(tsr_tracer *tracer, const tsr_object *slice)
{
    if (slice->kind != TSR_OBJECT_SLICE || !tsr_is_given(&slice->items[1]))
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "expected a slice with a stop, such as 0:5 or 0:1:11j");
    tsr_object parts[3] = {tsr_object_int(0), tsr_object_int(0), tsr_object_int(1)};
    for (int i = 0; i < 3; i++)
        if (tsr_is_given(&slice->items[i])) parts[i] = tsr_to_number(tracer, &slice->items[i], "a bound or step");
    const bool counts_points = tsr_is_kind(parts[2].dtype, TSR_KIND_COMPLEX);
    if (counts_points) parts[2] = tsr_object_float(hypot(parts[2].real, parts[2].imag));
    return (range){parts[0], parts[1], parts[2], counts_points};
}

static tsr_object point_count(tsr_tracer *tracer, const range *points)
{
    return TSR_CALL(tracer, "int", points->step);
}

/* NumPy computes start + i * step, with no care for the last point. */
static tsr_object grid_points(tsr_tracer *tracer, const range *points, tsr_dtype dtype)
{
    const tsr_object span = tsr_binary(tracer, TSR_OP_SUBTRACT, points->stop, points->start);
    const tsr_object steps = tsr_unary(tracer, TSR_OP_CEIL, tsr_binary(tracer, TSR_OP_DIVIDE, span, points->step));
    const tsr_object count = points->counts_points ? point_count(tracer, points) : TSR_CALL(tracer, "int", steps);
    tsr_object step = points->step;
    if (points->counts_points && count.integer > 1)
        step = tsr_object_float(tsr_object_real(&span) / (double)(count.integer - 1));
    const tsr_object counted = tsr_converted(tracer, TSR_CALL(tracer, "arange", count), dtype);
    return tsr_binary(tracer, TSR_OP_ADD, tsr_binary(tracer, TSR_OP_MULTIPLY, counted, step), points->start);
}

enum grid { DENSE, OPEN };

static tsr_object call_grid(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *index = arguments->at[0];
    const bool is_tuple = index->kind == TSR_OBJECT_TUPLE;
    const int count = is_tuple ? index->count : 1;
    check_axis_count(tracer, count);
    range ranges[TSR_MAX_NDIM];
    tsr_object numbers[3 * TSR_MAX_NDIM + 1] = {tsr_object_int(0)};
    for (int i = 0; i < count; i++) {
        ranges[i] = read_range(tracer, is_tuple ? &index->items[i] : index);
        memcpy(&numbers[1 + 3 * i], (tsr_object[]){ranges[i].start, ranges[i].stop, ranges[i].step},
               3 * sizeof *numbers);
    }
    if (!is_tuple && !ranges[0].counts_points)
        return TSR_CALL(tracer, "arange", ranges[0].start, ranges[0].stop, ranges[0].step);
    const tsr_dtype dtype = tsr_result_type(1 + 3 * count, numbers);
    tsr_object vectors[TSR_MAX_NDIM];
    for (int i = 0; i < count; i++) vectors[i] = grid_points(tracer, &ranges[i], dtype);
    if (!is_tuple) return vectors[0];
    const tsr_object grid = cross_vectors(tracer, count, vectors, arguments->variant == OPEN);
    return arguments->variant == OPEN ? grid : TSR_CALL(tracer, "stack", grid);
}

static tsr_object points_of(tsr_tracer *tracer, const tsr_object *slice)
{
    const range points = read_range(tracer, slice);
    if (points.counts_points)
        return TSR_CALL(tracer, "linspace", points.start, points.stop, point_count(tracer, &points));
    return TSR_CALL(tracer, "arange", points.start, points.stop, points.step);
}

enum direction { ALONG_ROWS, AS_COLUMNS };

/* Python's numbers yield to the tensors' dtype here, as they do in arithmetic. */
static tsr_object call_joined_ranges(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *index = arguments->at[0];
    const tsr_object given = index->kind == TSR_OBJECT_TUPLE ? *index : TSR_TUPLE(tracer, *index);
    tsr_object *parts = TSR_NEW(&tracer->scratch, tsr_object, given.count);
    for (int i = 0; i < given.count; i++) {
        const tsr_object *item = &given.items[i];
        parts[i] = item->kind == TSR_OBJECT_SLICE ? points_of(tracer, item)
                                                  : tsr_trace_keep(tracer, tsr_to_operand(tracer, item));
    }
    const tsr_dtype dtype = tsr_result_type(given.count, parts);
    for (int i = 0; i < given.count; i++) {
        const int lacking = (arguments->variant == AS_COLUMNS ? 2 : 1) - tsr_ndim_of(parts[i]);
        parts[i] = tsr_padded_with_axes(tracer, tsr_converted(tracer, parts[i], dtype), 0, lacking);
    }
    const tsr_object sequence = tsr_sequence_make(tracer, TSR_OBJECT_TUPLE, given.count, parts);
    return TSR_CALL(tracer, "concatenate", sequence, tsr_object_int(arguments->variant == AS_COLUMNS ? -1 : 0));
}

/* The points lie along the first axis, until the argument `axis` moves it. */
static tsr_object with_axis_moved(tsr_tracer *tracer, const tsr_arguments *arguments, tsr_object points,
                                  tsr_dtype dtype)
{
    const tsr_object *axis = tsr_argument(arguments, "axis");
    points = tsr_converted(tracer, points, tsr_to_dtype(tracer, tsr_argument(arguments, "dtype"), dtype));
    return axis ? TSR_CALL(tracer, "moveaxis", points, tsr_object_int(0), *axis) : points;
}

static tsr_object call_logspace(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object base =
        arguments->at[4] ? tsr_trace_keep(tracer, tsr_to_operand(tracer, arguments->at[4])) : tsr_object_int(10);
    tsr_object start = tsr_trace_keep(tracer, tsr_to_operand(tracer, arguments->at[0]));
    if (tsr_ndim_of(base) > tsr_ndim_of(start))
        start = tsr_padded_with_axes(tracer, tsr_as_array(tracer, &start), tsr_ndim_of(base) - tsr_ndim_of(start), 0);
    const tsr_object exponents = TSR_CALL(tracer, "linspace", start, *arguments->at[1], tsr_optional(arguments->at[2]),
                                          tsr_optional(arguments->at[3]));
    const tsr_object powers = tsr_binary(tracer, TSR_OP_POWER, base, exponents);
    return with_axis_moved(tracer, arguments, powers, powers.dtype);
}

static tsr_object call_geomspace(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    static const char fault[] = "a geometric sequence cannot include 0";
    const int64_t count = tsr_int64_or(tracer, arguments->at[2], "num", 50);
    const bool has_endpoint = tsr_flag_or(tracer, arguments->at[3], true);
    tsr_object ends[2];
    for (int i = 0; i < 2; i++) {
        ends[i] = tsr_trace_keep(tracer, tsr_to_operand(tracer, arguments->at[i]));
        if (ends[i].kind == TSR_OBJECT_TENSOR) {
            const tsr_object has_zero = TSR_CALL(tracer, "any", TSR_CALL(tracer, "logical_not", ends[i]));
            tsr_trace_check(tracer, tsr_trace_read(tracer, &has_zero), fault);
        } else if (!tsr_to_truth(tracer, &ends[i])) {
            tsr_refuse(tracer, TSR_ERR_PROGRAM, fault);
        }
    }
    const tsr_dtype asked = tsr_to_dtype(tracer, arguments->at[4], TSR_FLOAT64);
    const tsr_dtype working = tsr_promote(tsr_promote(TSR_FLOAT64, asked), tsr_promote(ends[0].dtype, ends[1].dtype));
    const tsr_object sign = tsr_unary(tracer, TSR_OP_SIGN, tsr_converted(tracer, ends[0], working));
    tsr_object logarithms[2];
    for (int i = 0; i < 2; i++)
        logarithms[i] = tsr_unary(tracer, TSR_OP_LOG10, tsr_binary(tracer, TSR_OP_DIVIDE, ends[i], sign));
    tsr_object points = TSR_CALL(tracer, "logspace", logarithms[0], logarithms[1], tsr_object_int(count),
                                 tsr_object_bool(has_endpoint));
    points = tsr_binary(tracer, TSR_OP_MULTIPLY, points, sign);
    const tsr_object positions = tsr_padded_with_axes(tracer, tsr_counting(tracer, count), 0, tsr_ndim_of(points) - 1);
    for (int i = has_endpoint; i >= 0; i--) {
        const tsr_object is_end = tsr_binary(tracer, TSR_OP_EQUAL, positions, tsr_object_int(i ? count - 1 : 0));
        points = tsr_either(tracer, is_end, ends[i], points);
    }
    return with_axis_moved(tracer, arguments, points, working);
}

enum window { HANNING, HAMMING, BLACKMAN, BARTLETT };

static tsr_object call_window(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    /* Each is a sum of cosines, with these weights. */
    static const double weights[][3] = {
        [HANNING] = {0.5, 0.5}, [HAMMING] = {0.54, 0.46}, [BLACKMAN] = {0.42, 0.5, 0.08}};
    const int64_t count = tsr_to_int64(tracer, arguments->at[0], "M");
    if (count < 2) return TSR_CALL(tracer, "ones", tsr_object_int(count == 1));
    const tsr_object offsets =
        TSR_CALL(tracer, "arange", tsr_object_int(1 - count), tsr_object_int(count), tsr_object_int(2));
    const tsr_object last = tsr_object_int(count - 1);
    if (arguments->variant == BARTLETT)
        return tsr_binary(tracer, TSR_OP_SUBTRACT, tsr_object_int(1),
                          tsr_binary(tracer, TSR_OP_DIVIDE, tsr_unary(tracer, TSR_OP_ABS, offsets), last));
    const double *weight = weights[arguments->variant];
    tsr_object window = tsr_object_float(weight[0]);
    for (int k = 1; k < 3 && weight[k] != 0; k++) {
        const tsr_object turns = tsr_binary(tracer, TSR_OP_MULTIPLY, tsr_object_float(k * M_PI), offsets);
        const tsr_object cosine = tsr_unary(tracer, TSR_OP_COS, tsr_binary(tracer, TSR_OP_DIVIDE, turns, last));
        window = tsr_binary(tracer, TSR_OP_ADD, window,
                            tsr_binary(tracer, TSR_OP_MULTIPLY, tsr_object_float(weight[k]), cosine));
    }
    return window;
}

static const tsr_function grid_functions[] = {
    {"meshgrid", TSR_FORM_FUNCTION, TSR_SENDS_UNALIGNED, call_meshgrid, 0, 0, {"*", "copy", "sparse", "indexing"}},
    {"indices", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_indices, 0, 1, {"dimensions", "dtype", "sparse"}},
    {"mgrid", TSR_FORM_SUBSCRIPT, TSR_SENDS_NOTHING, call_grid, DENSE, 1, {"slices"}},
    {"ogrid", TSR_FORM_SUBSCRIPT, TSR_SENDS_NOTHING, call_grid, OPEN, 1, {"slices"}},
    {"r_", TSR_FORM_SUBSCRIPT, TSR_SENDS_MOVED, call_joined_ranges, ALONG_ROWS, 1, {"parts"}},
    {"c_", TSR_FORM_SUBSCRIPT, TSR_SENDS_MOVED, call_joined_ranges, AS_COLUMNS, 1, {"parts"}},
    {"logspace",
     TSR_FORM_FUNCTION,
     TSR_SENDS_NOTHING,
     call_logspace,
     0,
     2,
     {"start", "stop", "num", "endpoint", "base", "dtype", "axis"}},
    {"geomspace",
     TSR_FORM_FUNCTION,
     TSR_SENDS_NOTHING,
     call_geomspace,
     0,
     2,
     {"start", "stop", "num", "endpoint", "dtype", "axis"}},
    {"hanning", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_window, HANNING, 1, {"M"}},
    {"hamming", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_window, HAMMING, 1, {"M"}},
    {"blackman", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_window, BLACKMAN, 1, {"M"}},
    {"bartlett", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_window, BARTLETT, 1, {"M"}},
    {0},
};
TSR_REGISTER_FUNCTIONS(grid_functions);

/* numpy.fft: NumPy's arguments, dtypes and scales. */
#include <math.h>

#include "dist/ops/fft/fft.h"
#include "src/array/function.h"
#include "src/graph/compose/rearrange.h"

/* A variant is a tsr_transform_kind and some of these. */
enum { KIND_BITS = 3, ONE_AXIS = 4, TWO_AXES = 8, HERMITIAN = 16 };

/* The axes of a call, which may repeat, and the length of the transform along each. A real axis is the last. */
struct request {
    tsr_transform_kind kind;
    tsr_axes axes;
    int64_t lengths[TSR_MAX_NDIM];
    double scale;
};

static tsr_axes read_axes(tsr_tracer *tracer, const tsr_arguments *arguments, int ndim, int length_count)
{
    const tsr_object *given = arguments->at[2];
    tsr_axes axes = {.count = length_count >= 0 ? length_count : ndim};
    if (arguments->variant & TWO_AXES && !given) axes.count = 2;
    if (arguments->variant & ONE_AXIS) axes.count = 1;
    for (int i = 0; i < axes.count; i++) axes.axis[i] = i - axes.count;
    if (arguments->variant & ONE_AXIS && given)
        axes.axis[0] = tsr_to_axis(tracer, given);
    else if (tsr_is_given(given))
        axes = tsr_to_axes(tracer, given);
    if (length_count >= 0 && length_count != axes.count)
        tsr_refuse(tracer, TSR_ERR_SHAPE, "s has %d entries, but there are %d axes", length_count, axes.count);
    for (int i = 0; i < axes.count; i++) tsr_require(tracer, tsr_compose_axis(axes.axis[i], ndim, &axes.axis[i]));
    return axes;
}

static double read_scale(tsr_tracer *tracer, const tsr_object *norm, bool is_inverse, double points)
{
    const char *name = !tsr_is_given(norm) ? "backward" : norm->kind == TSR_OBJECT_STRING ? norm->text : "";
    if (strcmp(name, "ortho") == 0) return 1 / sqrt(points);
    if (strcmp(name, "backward") == 0) return is_inverse ? 1 / points : 1;
    if (strcmp(name, "forward") == 0) return is_inverse ? 1 : 1 / points;
    tsr_refuse(tracer, TSR_ERR_ARGUMENT, "norm must be 'backward', 'ortho' or 'forward'");
}

static struct request read_request(tsr_tracer *tracer, const tsr_arguments *arguments, const tsr_shape *shape)
{
    struct request request = {.kind = arguments->variant & KIND_BITS};
    const bool has_one_axis = arguments->variant & ONE_AXIS;
    tsr_shape given = {.ndim = -1};
    if (tsr_is_given(arguments->at[1]))
        given = has_one_axis ? (tsr_shape){1, {tsr_to_int64(tracer, arguments->at[1], "n")}}
                             : tsr_to_integers(tracer, arguments->at[1], "a length");
    request.axes = read_axes(tracer, arguments, shape->ndim, given.ndim);
    if (request.axes.count == 0 && tsr_transform_is_real(request.kind))
        tsr_refuse(tracer, TSR_ERR_SHAPE, "a real transform needs at least one axis");
    double points = 1;
    for (int i = 0; i < request.axes.count; i++) {
        int64_t length = shape->extent[request.axes.axis[i]];
        if (given.ndim < 0 && request.kind == TSR_TRANSFORM_TO_REAL && i == request.axes.count - 1)
            length = 2 * (length - 1);
        if (given.ndim >= 0 && (has_one_axis || given.extent[i] != -1)) length = given.extent[i];
        if (length < 1)
            tsr_refuse(tracer, TSR_ERR_SHAPE, "the transform along axis %d would have %lld points; it needs at least 1",
                       request.axes.axis[i], (long long)length);
        request.lengths[i] = length;
        points *= (double)length;
    }
    const bool is_backward = tsr_transform_direction(request.kind) == TSR_TRANSFORM_BACKWARD;
    request.scale =
        read_scale(tracer, arguments->at[3], is_backward != ((arguments->variant & HERMITIAN) != 0), points);
    return request;
}

/* Crop, or pad with zeros, at the upper end of each axis. */
static const tsr_ref *resize(tsr_graph *graph, const tsr_ref *a, const tsr_shape *shape)
{
    tsr_graph_check_shape(graph, shape);
    tsr_ref *cropped = tsr_graph_ref(graph, a);
    int64_t before[TSR_MAX_NDIM] = {0}, after[TSR_MAX_NDIM] = {0};
    for (int axis = 0; axis < shape->ndim; axis++) {
        after[axis] = tsr_max64(0, shape->extent[axis] - a->view.shape.extent[axis]);
        tsr_view_slice(&cropped->view, axis, 0, 1, shape->extent[axis] - after[axis]);
    }
    if (tsr_shape_equal(&cropped->view.shape, shape)) return cropped;
    return tsr_compose_pad(graph, cropped, before, after, tsr_compose_number(graph, a->dtype, tsr_number_int(0), NULL));
}

/* Where an axis goes so that `real_axis` becomes the last. Doing it twice undoes it. A first axis reverses them all,
 * so that a column-major tensor is read in the order of its memory. */
static int turned_axis(int axis, int real_axis, int ndim)
{
    if (real_axis == 0) return ndim - 1 - axis;
    return axis == real_axis ? ndim - 1 : axis == ndim - 1 ? real_axis : axis;
}

static const tsr_ref *turn(tsr_graph *graph, const tsr_ref *a, int real_axis)
{
    tsr_axes order = {.count = a->view.shape.ndim};
    for (int axis = 0; axis < order.count; axis++) order.axis[axis] = turned_axis(axis, real_axis, order.count);
    tsr_ref *turned = tsr_graph_ref(graph, a);
    tsr_compose_require(graph, tsr_compose_transpose(&turned->view, &order));
    return turned;
}

static const tsr_ref *record(tsr_tracer *tracer, const struct request *request, const tsr_ref *a);

/* NumPy's definition: one axis after another, from the last, unless that must come last to give real numbers. */
static const tsr_ref *record_one_by_one(tsr_tracer *tracer, const struct request *request, const tsr_ref *a)
{
    const int count = request->axes.count;
    for (int step = 0; step < count; step++) {
        const int i = request->kind == TSR_TRANSFORM_TO_REAL ? step : count - 1 - step;
        const struct request one = {i == count - 1 ? request->kind : tsr_transform_direction(request->kind),
                                    {1, {request->axes.axis[i]}},
                                    {request->lengths[i]},
                                    step == count - 1 ? request->scale : 1};
        a = record(tracer, &one, a);
    }
    return a;
}

static const tsr_ref *record(tsr_tracer *tracer, const struct request *request, const tsr_ref *a)
{
    tsr_graph *graph = &tracer->graph;
    const int count = request->axes.count, ndim = a->view.shape.ndim;
    const int real_axis = tsr_transform_is_real(request->kind) ? request->axes.axis[count - 1] : ndim - 1;
    a = turn(graph, a, real_axis);
    tsr_shape lengths = a->view.shape;
    tsr_fft fft = {request->kind, .scale = request->scale};
    for (int i = 0; i < count; i++) {
        const int axis = turned_axis(request->axes.axis[i], real_axis, ndim);
        lengths.extent[axis] = request->lengths[i];
        fft.axes |= 1U << axis;
    }
    tsr_graph_check_shape(graph, &lengths);
    bool is_long = false;
    for (int axis = 0; axis < ndim; axis++)
        is_long |= fft.axes >> axis & 1 && tsr_fft_is_long(tracer->runner.ranks, &lengths, axis);
    if (count > 1 && (is_long || __builtin_popcount(fft.axes) < count))
        return record_one_by_one(tracer, request, turn(graph, a, real_axis));

    if (fft.kind == TSR_TRANSFORM_TO_REAL) {
        fft.real_length = lengths.extent[ndim - 1];
        lengths = tsr_transform_spectrum(fft.kind, lengths);
    }
    a = resize(graph, a, &lengths);
    return turn(graph,
                is_long ? tsr_fft_record_long(graph, tracer->runner.ranks, &fft, a) : tsr_fft_record(graph, &fft, a),
                real_axis);
}

static tsr_object call_transform(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    tsr_graph *graph = &tracer->graph;
    const tsr_object a = tsr_trace_keep(tracer, tsr_to_tensor(tracer, arguments->at[0]));
    const struct request request = read_request(tracer, arguments, &a.view->shape);
    if (request.axes.count == 0) return a;
    const bool is_hermitian = arguments->variant & HERMITIAN;
    const bool is_single = a.dtype == TSR_FLOAT16 || tsr_dtype_real(a.dtype) == TSR_FLOAT32;
    tsr_dtype dtype = is_single ? TSR_COMPLEX64 : TSR_COMPLEX128;
    if (request.kind == TSR_TRANSFORM_FROM_REAL) {
        if (tsr_is_kind(a.dtype, TSR_KIND_COMPLEX))
            tsr_refuse(tracer, TSR_ERR_DTYPE, "the operand must be real, not %s; use fft, or take its real part",
                       tsr_dtype_name(a.dtype));
        dtype = tsr_dtype_real(dtype);
    }
    const bool ends_real = request.kind == TSR_TRANSFORM_TO_REAL;
    const tsr_ref *x = tsr_compose_convert(graph, dtype, tsr_trace_read(tracer, &a));
    if (is_hermitian && ends_real) x = tsr_graph_map(graph, TSR_OP_CONJ, NULL, x, NULL, NULL);
    x = record(tracer, &request, x);
    if (is_hermitian && !ends_real) x = tsr_graph_map(graph, TSR_OP_CONJ, NULL, x, NULL, NULL);
    if (ends_real && a.dtype == TSR_FLOAT16 && request.axes.count == 1) x = tsr_graph_cast(graph, TSR_FLOAT16, x);
    const tsr_object source =
        is_hermitian && ends_real ? tsr_strides_elementwise(tsr_strides_model(tracer, &a.view->shape), 1, &a) : a;
    return tsr_strides_like(tsr_trace_result(tracer, x), &source);
}

/* The variant says whether only the frequencies of a real transform are wanted. */
static tsr_object call_frequencies(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const int64_t n = tsr_to_int64(tracer, arguments->at[0], "n");
    if (n < 1) tsr_refuse(tracer, TSR_ERR_SHAPE, "n is %lld; it must be at least 1", (long long)n);
    const tsr_dtype dtype = tsr_to_dtype(tracer, tsr_argument(arguments, "dtype"), TSR_FLOAT64);
    if (!tsr_is_kind(dtype, TSR_KIND_FLOAT))
        tsr_refuse(tracer, TSR_ERR_DTYPE, "frequencies are floats, not %s", tsr_dtype_name(dtype));
    const tsr_object count = tsr_object_int(n), one = tsr_object_float(1);
    const tsr_object period =
        tsr_operator_binary(tracer, TSR_OP_MULTIPLY, &count, arguments->at[1] ? arguments->at[1] : &one);
    const tsr_object unit = tsr_trace_keep(tracer, tsr_operator_binary(tracer, TSR_OP_DIVIDE, &one, &period));

    tsr_object waves = TSR_CALL(tracer, "arange", tsr_object_int(arguments->variant ? n / 2 + 1 : n));
    if (!arguments->variant) {
        const tsr_object is_positive = TSR_CALL(tracer, "less", waves, tsr_object_int((n + 1) / 2));
        waves = TSR_CALL(tracer, "where", is_positive, waves, TSR_CALL(tracer, "subtract", waves, count));
    }
    const tsr_object frequencies = TSR_CALL(tracer, "multiply", waves, unit);
    return tsr_argument(arguments, "dtype") ? tsr_object_astype(tracer, &frequencies, dtype) : frequencies;
}

/* The variant is the direction of the shift. */
static tsr_object call_shift(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object x = tsr_trace_keep(tracer, tsr_to_tensor(tracer, arguments->at[0]));
    const tsr_shape *shape = &x.view->shape;
    tsr_axes axes = {.count = shape->ndim};
    for (int i = 0; i < axes.count; i++) axes.axis[i] = i;
    if (tsr_is_given(arguments->at[1])) axes = tsr_to_axes(tracer, arguments->at[1]);
    int64_t shifts[TSR_MAX_NDIM] = {0};
    for (int i = 0; i < axes.count; i++) {
        tsr_require(tracer, tsr_compose_axis(axes.axis[i], shape->ndim, &axes.axis[i]));
        shifts[i] = arguments->variant * (shape->extent[axes.axis[i]] / 2);
    }
    const tsr_ref *rolled = tsr_compose_roll(&tracer->graph, tsr_trace_read(tracer, &x), &axes, shifts);
    return tsr_strides_like(tsr_trace_result(tracer, rolled), &x);
}

#define SENDS_BLOCKS "Each block, once for slabs and twice for pencils, if a transformed axis is split."
#define TRANSFORM(name, variant, length, axes)                                                                         \
    {                                                                                                                  \
        "fft." name, TSR_FORM_FUNCTION, SENDS_BLOCKS, call_transform, variant, 1,                                      \
        {                                                                                                              \
            "a|x", length, axes, "norm", "out"                                                                         \
        }                                                                                                              \
    }
#define TRANSFORMS(name, kind)                                                                                         \
    TRANSFORM(name, (kind) | ONE_AXIS, "n", "axis"), TRANSFORM(name "2", (kind) | TWO_AXES, "s", "axes"),              \
        TRANSFORM(name "n", kind, "s", "axes")

static const tsr_function functions[] = {
    TRANSFORMS("fft", TSR_TRANSFORM_FORWARD),
    TRANSFORMS("ifft", TSR_TRANSFORM_BACKWARD),
    TRANSFORMS("rfft", TSR_TRANSFORM_FROM_REAL),
    TRANSFORMS("irfft", TSR_TRANSFORM_TO_REAL),
    TRANSFORM("hfft", TSR_TRANSFORM_TO_REAL | ONE_AXIS | HERMITIAN, "n", "axis"),
    TRANSFORM("ihfft", TSR_TRANSFORM_FROM_REAL | ONE_AXIS | HERMITIAN, "n", "axis"),
    {"fft.fftfreq", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_frequencies, false, 1, {"n", "d", "device", "dtype"}},
    {"fft.rfftfreq", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_frequencies, true, 1, {"n", "d", "device", "dtype"}},
    {"fft.fftshift", TSR_FORM_FUNCTION, TSR_SENDS_MOVED, call_shift, 1, 1, {"x", "axes"}},
    {"fft.ifftshift", TSR_FORM_FUNCTION, TSR_SENDS_MOVED, call_shift, -1, 1, {"x", "axes"}},
    {0},
};
TSR_REGISTER_FUNCTIONS(functions);

/* The functions that make tensors. */
#include <math.h>

#include "src/array/building.h"
#include "src/graph/compose/create.h"

/* The argument `fill_value`, or else the variant. So `empty` gives zeros, and results never depend on stale memory. */
static tsr_object fill_value(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const bool has_value = arguments->function->required == 2;
    return has_value ? tsr_to_operand(tracer, arguments->at[1]) : tsr_object_int(arguments->variant);
}

static tsr_object filled(tsr_tracer *tracer, const tsr_object *value, tsr_dtype dtype, const tsr_shape *shape)
{
    return tsr_trace_result(tracer, tsr_to_ref(tracer, value, dtype, shape));
}

static tsr_object call_full(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_shape shape = tsr_to_shape(tracer, arguments->at[0]);
    const tsr_object *asked = tsr_argument(arguments, "dtype");
    const tsr_object value = fill_value(tracer, arguments);
    const bool value_decides = !asked && arguments->function->required == 2;
    const tsr_dtype dtype =
        value_decides ? tsr_to_strong(tracer, &value).dtype : tsr_to_dtype(tracer, asked, TSR_FLOAT64);
    return tsr_with_order(tracer, filled(tracer, &value, dtype, &shape), tsr_argument(arguments, "order"), NULL);
}

static tsr_object call_full_like(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *other_shape = tsr_argument(arguments, "shape");
    tsr_shape shape = {0};
    if (other_shape) shape = tsr_to_shape(tracer, other_shape);
    const tsr_object like = tsr_to_strong(tracer, arguments->at[0]);
    if (!other_shape) shape = *tsr_object_shape(&like);
    const tsr_dtype dtype = tsr_to_dtype(tracer, tsr_argument(arguments, "dtype"), like.dtype);
    const tsr_object value = fill_value(tracer, arguments);
    const tsr_object result = tsr_strides_like(filled(tracer, &value, dtype, &shape), &like);
    return tsr_with_order(tracer, result, tsr_argument(arguments, "order"), &like);
}

static bool has_order(tsr_tracer *tracer, const tsr_object *tensor, const tsr_object *order)
{
    const char chosen = tsr_order_among(tracer, order, TSR_WORDS("K", "A", "C", "F"));
    return chosen == 'K' || chosen == 'A' ||
           tsr_strides_are_dense(tensor, chosen == 'C' ? TSR_ROW_MAJOR : TSR_COLUMN_MAJOR);
}

enum conversion { ARRAY, ASARRAY, CONTIGUOUS, FORTRAN };

/* With copy=None, a tensor is copied only if it must be. */
static tsr_object call_array(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const enum conversion kind = (enum conversion)arguments->variant;
    const tsr_object *given = arguments->at[0];
    const tsr_object *copy = tsr_argument(arguments, "copy");
    const tsr_object own_order = TSR_STRING(kind == FORTRAN ? "F" : "C");
    const tsr_object *order = kind >= CONTIGUOUS ? &own_order : tsr_argument(arguments, "order");
    const int64_t least_ndim = tsr_int64_or(tracer, tsr_argument(arguments, "ndmin"), "ndmin", kind >= CONTIGUOUS);
    const bool must_copy = tsr_flag_or(tracer, copy, kind == ARRAY && !arguments->at[2]);
    const tsr_dtype dtype = tsr_to_dtype(tracer, arguments->at[1], given->dtype);
    const bool will_do =
        given->kind == TSR_OBJECT_TENSOR && !given->scalar && dtype == given->dtype && has_order(tracer, given, order);
    if (copy && !must_copy && !will_do) tsr_refuse(tracer, TSR_ERR_PROGRAM, "copy=False, but a copy cannot be avoided");
    tsr_object result = *given;
    if (must_copy || !will_do) {
        result = tsr_strides_like(tsr_tensor_of_nested(tracer, given, tsr_is_given(arguments->at[1]) ? &dtype : NULL),
                                  given);
        result = tsr_with_order(tracer, result, order, given);
    }
    const int64_t lacking = tsr_min64(tsr_max64(least_ndim, 0), TSR_MAX_NDIM + 1) - tsr_ndim_of(result);
    return tsr_padded_with_axes(tracer, result, (int)lacking, 0);
}

static tsr_object call_eye(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const int64_t rows = tsr_to_int64(tracer, arguments->at[0], "N");
    const int64_t columns = tsr_is_given(arguments->at[1]) ? tsr_to_int64(tracer, arguments->at[1], "M") : rows;
    const tsr_integer k = arguments->at[2] ? tsr_to_integer(tracer, arguments->at[2], "k") : 0;
    const int64_t offset = tsr_integer_fits(k, TSR_INT64) ? (int64_t)k : INT64_MAX; /* No matrix reaches that far. */
    const tsr_dtype dtype = tsr_to_dtype(tracer, arguments->at[3], TSR_FLOAT64);
    const tsr_object eye = tsr_trace_result(tracer, tsr_compose_eye(&tracer->graph, dtype, rows, columns, offset));
    return tsr_with_order(tracer, eye, arguments->at[4], NULL);
}

/* `a op b` on the host. NumPy's arange uses the operators of its arguments, so it wraps and rounds as they do. */
static tsr_object operate(tsr_tracer *tracer, tsr_op op, const tsr_object *a, const tsr_object *b)
{
    const tsr_object result = tsr_operator_binary(tracer, (int)op, a, b);
    return tsr_to_number(tracer, &result, "a bound or step");
}

static int64_t count_steps(tsr_tracer *tracer, const tsr_object *start, const tsr_object *stop, const tsr_object *step)
{
    if (tsr_object_real(step) == 0) tsr_refuse(tracer, TSR_ERR_ARGUMENT, "the step of arange cannot be zero");
    const tsr_object span = operate(tracer, TSR_OP_SUBTRACT, stop, start);
    const double steps = operate(tracer, TSR_OP_DIVIDE, &span, step).real;
    if (!(steps < 0x1p59) || isinf(steps))
        tsr_refuse(tracer, TSR_ERR_SHAPE, "arange over a span of %g in steps of %g is too large or has no size",
                   tsr_object_real(&span), tsr_object_real(step));
    if (steps == 0 && tsr_object_real(&span) != 0) return !signbit(steps); /* The quotient has underflowed. */
    return steps > 0 ? (int64_t)ceil(steps) : 0;
}

/* One of arange's first two elements. NumPy checks the range of a signed one even if it is not a Python number. */
static tsr_number leading_element(tsr_tracer *tracer, tsr_object number, tsr_dtype dtype)
{
    if (tsr_is_kind(dtype, TSR_KIND_SIGNED) && !number.weak) number = tsr_object_python(tsr_object_number(&number));
    const tsr_element element = tsr_to_element(tracer, &number, dtype);
    return tsr_number_from(dtype, &element);
}

static tsr_object call_arange(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *given[3] = {arguments->at[0], arguments->at[1], arguments->at[2]};
    if (!tsr_is_given(given[1])) {
        given[1] = given[0];
        given[0] = NULL;
    }
    if (!given[1]) tsr_refuse(tracer, TSR_ERR_PROGRAM, "the argument 'stop' is missing");
    tsr_object bounds[3] = {tsr_object_int(0), tsr_object_int(0), tsr_object_int(1)};
    const bool has_dtype = tsr_is_given(arguments->at[3]);
    tsr_dtype dtype = tsr_to_dtype(tracer, arguments->at[3], TSR_INT64);
    for (int i = 0; i < 3; i++) {
        if (i == 1 || tsr_is_given(given[i])) bounds[i] = tsr_to_number(tracer, given[i], "a bound or step");
        if (tsr_is_kind(bounds[i].dtype, TSR_KIND_COMPLEX))
            tsr_refuse(tracer, TSR_ERR_DTYPE, "arange takes no complex numbers; use linspace");
        if (!has_dtype) dtype = tsr_promote(dtype, tsr_to_strong(tracer, &bounds[i]).dtype);
    }
    const int64_t count = count_steps(tracer, &bounds[0], &bounds[1], &bounds[2]);
    const tsr_number first = count > 0 ? leading_element(tracer, bounds[0], dtype) : tsr_number_int(0);
    const tsr_number second =
        count > 1 ? leading_element(tracer, operate(tracer, TSR_OP_ADD, &bounds[0], &bounds[2]), dtype) : first;
    const tsr_shape shape = {1, {count}};
    return tsr_trace_result(tracer, tsr_compose_progression(&tracer->graph, dtype, &shape, first, second));
}

/* The points between each pair of elements of two tensors, along a new first axis. */
static tsr_object points_between(tsr_tracer *tracer, const tsr_object *ends, int64_t count, bool endpoint,
                                 tsr_object step)
{
    const tsr_object positions = tsr_padded_with_axes(tracer, tsr_counting(tracer, count), 0, tsr_ndim_of(step));
    const tsr_object rise = tsr_binary(tracer, TSR_OP_MULTIPLY, tsr_converted(tracer, positions, step.dtype), step);
    const tsr_object points = tsr_binary(tracer, TSR_OP_ADD, rise, ends[0]);
    if (!endpoint || count < 2) return points;
    return tsr_either(tracer, tsr_binary(tracer, TSR_OP_EQUAL, positions, tsr_object_int(count - 1)), ends[1], points);
}

static tsr_object linspace_step(tsr_tracer *tracer, const tsr_object *ends, tsr_dtype working, int64_t intervals)
{
    const tsr_object span = tsr_binary(tracer, TSR_OP_SUBTRACT, tsr_converted(tracer, ends[1], working), ends[0]);
    return tsr_binary(tracer, TSR_OP_DIVIDE, span, tsr_object_int(tsr_max64(intervals, 1)));
}

static tsr_object call_linspace(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const int64_t count = arguments->at[2] ? tsr_to_int64(tracer, arguments->at[2], "num") : 50;
    const bool endpoint = !arguments->at[3] || tsr_to_truth(tracer, arguments->at[3]);
    const bool gives_step = tsr_flag_or(tracer, arguments->at[4], false);
    tsr_object ends[3] = {[2] = tsr_object_float(0)};
    for (int i = 0; i < 2; i++) {
        ends[i] = tsr_trace_keep(tracer, tsr_to_operand(tracer, arguments->at[i]));
        if (tsr_ndim_of(ends[i]) == 0) ends[i] = tsr_to_single(tracer, &ends[i]);
    }
    const tsr_dtype working = tsr_result_type(3, ends);
    const tsr_dtype dtype = tsr_to_dtype(tracer, arguments->at[5], working);
    const bool rounds_down = tsr_is_kind(dtype, TSR_KINDS_INTEGER);
    if (tsr_is_kind(working, TSR_KIND_COMPLEX) && rounds_down)
        tsr_refuse(tracer, TSR_ERR_DTYPE, "complex bounds cannot give the dtype %s; take their real parts",
                   tsr_dtype_name(dtype));
    const int64_t intervals = count - endpoint;
    tsr_object points;
    if (ends[0].kind == TSR_OBJECT_NUMBER && ends[1].kind == TSR_OBJECT_NUMBER) {
        points = tsr_trace_result(tracer, tsr_compose_linspace(&tracer->graph, dtype, working, count,
                                                               tsr_object_number(&ends[0]), tsr_object_number(&ends[1]),
                                                               endpoint));
    } else {
        points = points_between(tracer, ends, count, endpoint, linspace_step(tracer, ends, working, intervals));
        points = tsr_converted(tracer, rounds_down ? tsr_unary(tracer, TSR_OP_FLOOR, points) : points, dtype);
    }
    if (arguments->at[6]) points = TSR_CALL(tracer, "moveaxis", points, tsr_object_int(0), *arguments->at[6]);
    if (!gives_step) return points;
    return TSR_TUPLE(tracer, points,
                     intervals < 1 ? tsr_object_float(NAN) : linspace_step(tracer, ends, working, intervals));
}

static tsr_object call_random(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_shape shape = tsr_to_shape(tracer, arguments->at[0]);
    const tsr_integer seed = tsr_to_integer(tracer, arguments->at[1], "the seed");
    if (!tsr_integer_fits(seed, TSR_UINT64))
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "the seed is %s; it must be from 0 to 2**64 - 1",
                   tsr_integer_text(seed).text);
    const tsr_dtype dtype = tsr_to_dtype(tracer, arguments->at[2], TSR_FLOAT64);
    if (dtype != TSR_FLOAT64) tsr_refuse(tracer, TSR_ERR_DTYPE, "the dtype is always float64; convert with astype");
    return tsr_trace_result(tracer, tsr_compose_random(&tracer->graph, TSR_OP_RANDOM, &shape, (uint64_t)seed));
}

const tsr_function tsr_creation_functions[] = {
    {"zeros", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_full, 0, 1, {"shape", "dtype", "order"}},
    {"ones", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_full, 1, 1, {"shape", "dtype", "order"}},
    {"empty", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_full, 0, 1, {"shape", "dtype", "order"}},
    {"ndarray", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_full, 0, 1, {"shape", "dtype"}},
    {"full", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_full, 0, 2, {"shape", "fill_value", "dtype", "order"}},
    {"zeros_like", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_full_like, 0, 1, {"a", "dtype", "order", "shape"}},
    {"ones_like", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_full_like, 1, 1, {"a", "dtype", "order", "shape"}},
    {"empty_like", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_full_like, 0, 1, {"a", "dtype", "order", "shape"}},
    {"full_like",
     TSR_FORM_FUNCTION,
     TSR_SENDS_NOTHING,
     call_full_like,
     0,
     2,
     {"a", "fill_value", "dtype", "order", "shape"}},
    {"array",
     TSR_FORM_FUNCTION,
     TSR_SENDS_NOTHING,
     call_array,
     ARRAY,
     1,
     {"object", "dtype", "copy", "order", "ndmin"}},
    {"asarray", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_array, ASARRAY, 1, {"a", "dtype", "order", "copy"}},
    {"asanyarray", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_array, ASARRAY, 1, {"a", "dtype", "order", "copy"}},
    {"ascontiguousarray", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_array, CONTIGUOUS, 1, {"a", "dtype"}},
    {"asfortranarray", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_array, FORTRAN, 1, {"a", "dtype"}},
    {"eye", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_eye, 0, 1, {"N", "M", "k", "dtype", "order"}},
    {"arange", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_arange, 0, 0, {"start", "stop", "step", "dtype"}},
    {"linspace",
     TSR_FORM_FUNCTION,
     TSR_SENDS_NOTHING,
     call_linspace,
     0,
     2,
     {"start", "stop", "num", "endpoint", "retstep", "dtype", "axis"}},
    {"random", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_random, 0, 2, {"shape", "seed", "dtype"}},
    {0},
};

/* The functions that make tensors. */
#include <math.h>

#include "src/array/function.h"
#include "src/graph/compose/create.h"

/* The variant is the value. */
static tsr_object call_constant(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_shape shape = tsr_to_shape(tracer, arguments->at[0]);
    const tsr_dtype dtype = tsr_to_dtype(tracer, arguments->at[1], TSR_FLOAT64);
    return tsr_trace_result(tracer,
                            tsr_compose_full(&tracer->graph, dtype, &shape, tsr_number_int(arguments->variant)));
}

static tsr_object call_constant_like(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const bool has_shape = tsr_is_given(arguments->at[2]);
    tsr_shape shape = {0};
    if (has_shape) shape = tsr_to_shape(tracer, arguments->at[2]);
    const tsr_object like = tsr_to_strong(tracer, arguments->at[0]);
    if (!has_shape) shape = *tsr_object_shape(&like);
    const tsr_dtype dtype = tsr_to_dtype(tracer, arguments->at[1], like.dtype);
    const tsr_ref *filled = tsr_compose_full(&tracer->graph, dtype, &shape, tsr_number_int(arguments->variant));
    return tsr_strides_like(tsr_trace_result(tracer, filled), &like);
}

static tsr_object call_full(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_shape shape = tsr_to_shape(tracer, arguments->at[0]);
    const bool has_dtype = tsr_is_given(arguments->at[2]);
    const tsr_object value = (has_dtype ? tsr_to_operand : tsr_to_strong)(tracer, arguments->at[1]);
    const tsr_dtype dtype = tsr_to_dtype(tracer, arguments->at[2], value.dtype);
    return tsr_trace_result(tracer, tsr_to_ref(tracer, &value, dtype, &shape));
}

static tsr_object call_array(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_dtype dtype = tsr_to_dtype(tracer, arguments->at[1], TSR_FLOAT64);
    const tsr_object copy =
        tsr_tensor_of_nested(tracer, arguments->at[0], tsr_is_given(arguments->at[1]) ? &dtype : NULL);
    return tsr_strides_like(copy, arguments->at[0]);
}

static tsr_object call_eye(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const int64_t rows = tsr_to_int64(tracer, arguments->at[0], "N");
    const int64_t columns = tsr_is_given(arguments->at[1]) ? tsr_to_int64(tracer, arguments->at[1], "M") : rows;
    const tsr_integer k = arguments->at[2] ? tsr_to_integer(tracer, arguments->at[2], "k") : 0;
    const int64_t offset = tsr_integer_fits(k, TSR_INT64) ? (int64_t)k : INT64_MAX; /* No matrix reaches that far. */
    const tsr_dtype dtype = tsr_to_dtype(tracer, arguments->at[3], TSR_FLOAT64);
    return tsr_trace_result(tracer, tsr_compose_eye(&tracer->graph, dtype, rows, columns, offset));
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

static tsr_object call_linspace(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    tsr_object ends[3] = {tsr_to_number(tracer, arguments->at[0], "start")};
    ends[1] = tsr_to_number(tracer, arguments->at[1], "stop");
    ends[2] = tsr_object_float(0);
    const int64_t count = arguments->at[2] ? tsr_to_int64(tracer, arguments->at[2], "num") : 50;
    const bool endpoint = !arguments->at[3] || tsr_to_truth(tracer, arguments->at[3]);
    if (arguments->at[4] && tsr_to_truth(tracer, arguments->at[4]))
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "retstep is not supported");
    const tsr_dtype working = tsr_result_type(3, ends);
    const tsr_dtype dtype = tsr_to_dtype(tracer, arguments->at[5], working);
    if (tsr_is_kind(working, TSR_KIND_COMPLEX) && tsr_is_kind(dtype, TSR_KINDS_INTEGER))
        tsr_refuse(tracer, TSR_ERR_DTYPE, "complex bounds cannot give the dtype %s; take their real parts",
                   tsr_dtype_name(dtype));
    return tsr_trace_result(tracer,
                            tsr_compose_linspace(&tracer->graph, dtype, working, count, tsr_object_number(&ends[0]),
                                                 tsr_object_number(&ends[1]), endpoint));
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
    return tsr_trace_result(tracer, tsr_compose_random(&tracer->graph, &shape, (uint64_t)seed));
}

const tsr_function tsr_creation_functions[] = {
    {"zeros", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_constant, 0, 1, {"shape", "dtype"}},
    {"ones", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_constant, 1, 1, {"shape", "dtype"}},
    {"zeros_like", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_constant_like, 0, 1, {"a", "dtype", "shape"}},
    {"ones_like", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_constant_like, 1, 1, {"a", "dtype", "shape"}},
    {"full", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_full, 0, 2, {"shape", "fill_value", "dtype"}},
    {"array", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_array, 0, 1, {"object", "dtype"}},
    {"eye", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_eye, 0, 1, {"N", "M", "k", "dtype"}},
    {"arange", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_arange, 0, 0, {"start", "stop", "step", "dtype"}},
    {"linspace",
     TSR_FORM_FUNCTION,
     TSR_SENDS_NOTHING,
     call_linspace,
     0,
     2,
     {"start", "stop", "num", "endpoint", "retstep", "dtype"}},
    {"random", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_random, 0, 2, {"shape", "seed", "dtype"}},
    {0},
};

/* The elementwise functions that are formulas over those of the operation table. */
#include <math.h>

#include "src/array/building.h"

#define UNARY(op, a) tsr_unary(tracer, TSR_OP_##op, a)
#define BINARY(op, a, b) tsr_binary(tracer, TSR_OP_##op, a, b)

static bool is_complex(tsr_object x)
{
    return tsr_is_kind(x.dtype, TSR_KIND_COMPLEX);
}

static tsr_object strong_operand(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object x = tsr_ufunc_operand(tracer, arguments, 0);
    return tsr_to_strong(tracer, &x);
}

static tsr_object require_real(tsr_tracer *tracer, tsr_object x)
{
    if (is_complex(x))
        tsr_refuse(tracer, TSR_ERR_DTYPE, "it does not take the dtype %s; take the real part", tsr_dtype_name(x.dtype));
    return x;
}

/* Real operand `i` of a ufunc, in the smallest float that stands for all its operands. */
static tsr_object float_operand(tsr_tracer *tracer, const tsr_arguments *arguments, int i)
{
    const bool has_two = arguments->function->required == 2;
    tsr_object operands[2] = {tsr_ufunc_operand(tracer, arguments, 0)};
    operands[1] = has_two ? tsr_ufunc_operand(tracer, arguments, 1) : operands[0];
    return tsr_converted(tracer, require_real(tracer, operands[i]), tsr_inexact_type(2, operands));
}

static tsr_object widened(tsr_tracer *tracer, tsr_object x)
{
    return tsr_converted(tracer, x, tsr_compose_wide_dtype(x.dtype));
}

static tsr_object call_positive(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object x = strong_operand(tracer, arguments);
    return tsr_operator_unary(tracer, TSR_OP_CAST, &x);
}

static tsr_object call_fabs(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object x = float_operand(tracer, arguments, 0);
    return UNARY(ABS, x);
}

static tsr_object call_reciprocal(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object x = strong_operand(tracer, arguments);
    return tsr_converted(tracer, BINARY(DIVIDE, tsr_object_int(1), x), x.dtype == TSR_BOOL ? TSR_INT8 : x.dtype);
}

static tsr_object call_float_power(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object base = tsr_ufunc_operand(tracer, arguments, 0);
    const tsr_object exponent = tsr_ufunc_operand(tracer, arguments, 1);
    const tsr_dtype dtype = is_complex(base) || is_complex(exponent) ? TSR_COMPLEX128 : TSR_FLOAT64;
    return BINARY(POWER, tsr_converted(tracer, base, dtype), exponent);
}

enum { TO_RADIANS, TO_DEGREES };

static tsr_object call_angle_unit(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object x = float_operand(tracer, arguments, 0);
    const tsr_dtype dtype = x.dtype;
    const tsr_object factor = tsr_object_float(arguments->variant == TO_RADIANS ? M_PI / 180 : 180 / M_PI);
    return tsr_converted(tracer, BINARY(MULTIPLY, widened(tracer, x), factor), dtype);
}

static tsr_object call_logaddexp2(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object first = float_operand(tracer, arguments, 0);
    const tsr_object a = widened(tracer, first);
    const tsr_object b = widened(tracer, float_operand(tracer, arguments, 1));
    const tsr_object gap = UNARY(NEGATIVE, UNARY(ABS, BINARY(SUBTRACT, a, b)));
    const tsr_object gain = BINARY(MULTIPLY, UNARY(LOG1P, UNARY(EXP2, gap)), tsr_object_float(M_LOG2E));
    const tsr_object finite_gain = tsr_either(tracer, BINARY(EQUAL, a, b), tsr_object_int(1), gain);
    return tsr_converted(tracer, BINARY(ADD, BINARY(MAXIMUM, a, b), finite_gain), first.dtype);
}

static tsr_object call_heaviside(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object x = float_operand(tracer, arguments, 0);
    const tsr_object at_zero = float_operand(tracer, arguments, 1);
    const tsr_object step = UNARY(RELU, UNARY(SIGN, x));
    return tsr_either(tracer, BINARY(EQUAL, x, tsr_object_int(0)), at_zero, step);
}

static tsr_object call_lcm(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object a = tsr_ufunc_operand(tracer, arguments, 0);
    const tsr_object b = tsr_ufunc_operand(tracer, arguments, 1);
    const tsr_object part = BINARY(FLOOR_DIVIDE, a, BINARY(GCD, a, b));
    const tsr_object size = UNARY(ABS, part);
    return BINARY(MULTIPLY, size, UNARY(ABS, tsr_converted(tracer, b, part.dtype)));
}

static tsr_object call_divmod(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object a = tsr_ufunc_operand(tracer, arguments, 0);
    const tsr_object b = tsr_ufunc_operand(tracer, arguments, 1);
    const tsr_object quotient = BINARY(FLOOR_DIVIDE, a, b);
    return TSR_TUPLE(tracer, quotient, BINARY(REMAINDER, a, b));
}

static tsr_object call_modf(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object x = float_operand(tracer, arguments, 0);
    const tsr_object whole = UNARY(TRUNC, x);
    const tsr_object difference = BINARY(SUBTRACT, x, whole);
    const tsr_object fraction = tsr_either(tracer, UNARY(ISINF, x), tsr_object_int(0), difference);
    return TSR_TUPLE(tracer, BINARY(COPYSIGN, fraction, x), whole);
}

/* The table takes the exponent as a float. One that this rounds is too large to matter. */
static tsr_object call_ldexp(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    tsr_object x = require_real(tracer, tsr_ufunc_operand(tracer, arguments, 0));
    /* Beside an exponent of its own, NumPy takes a Python integer for the smallest float. */
    if (x.weak)
        x = tsr_converted(tracer, x, x.dtype == TSR_FLOAT64 || arguments->at[1]->weak ? TSR_FLOAT64 : TSR_FLOAT16);
    const tsr_object exponent = tsr_to_strong(tracer, arguments->at[1]);
    if (!tsr_is_kind(exponent.dtype, TSR_KINDS_BITS))
        tsr_refuse(tracer, TSR_ERR_DTYPE, "the exponent must be an integer, not %s", tsr_dtype_name(exponent.dtype));
    return BINARY(LDEXP, x, tsr_converted(tracer, exponent, tsr_inexact_type(1, &x)));
}

/* A logarithm guesses the exponent, and the size of the mantissa that follows from it corrects the guess. */
static tsr_object call_frexp(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object x = float_operand(tracer, arguments, 0);
    const tsr_object logarithm = UNARY(RINT, UNARY(LOG2, UNARY(ABS, x)));
    const tsr_object is_regular = UNARY(ISFINITE, logarithm);
    const tsr_object is_above =
        BINARY(GREATER_EQUAL, UNARY(ABS, BINARY(LDEXP, x, UNARY(NEGATIVE, logarithm))), tsr_object_int(1));
    const tsr_object exponent = tsr_either(tracer, is_regular, BINARY(ADD, logarithm, is_above), tsr_object_int(0));
    const tsr_object mantissa = BINARY(LDEXP, x, UNARY(NEGATIVE, exponent));
    return TSR_TUPLE(tracer, mantissa, tsr_converted(tracer, exponent, TSR_INT32));
}

/* NumPy steps away from 0, except in float16, where it steps up. */
static tsr_object call_spacing(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object x = float_operand(tracer, arguments, 0);
    const tsr_dtype dtype = x.dtype;
    const tsr_object infinity = tsr_converted(tracer, tsr_object_float(INFINITY), dtype);
    const tsr_object outward =
        dtype == TSR_FLOAT16 ? infinity : BINARY(COPYSIGN, infinity, BINARY(ADD, x, tsr_object_int(0)));
    const tsr_object step = BINARY(SUBTRACT, BINARY(NEXTAFTER, x, outward), x);
    return tsr_either(tracer, UNARY(ISINF, x), tsr_object_float(NAN), step);
}

static tsr_object rounded_to(tsr_tracer *tracer, tsr_object x, int64_t decimals)
{
    const tsr_object scale = tsr_object_float(pow(10, fabs((double)decimals)));
    if (decimals > 0) return BINARY(DIVIDE, UNARY(RINT, BINARY(MULTIPLY, x, scale)), scale);
    return BINARY(MULTIPLY, UNARY(RINT, BINARY(DIVIDE, x, scale)), scale);
}

static tsr_object call_round(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const int64_t decimals = tsr_int64_or(tracer, arguments->at[1], "decimals", 0);
    const tsr_object x = tsr_to_strong(tracer, arguments->at[0]);
    const tsr_object order = TSR_STRING("A");
    if (tsr_is_kind(x.dtype, TSR_KINDS_INTEGER)) {
        if (decimals >= 0) return UNARY(CAST, x);
        return tsr_with_order(tracer, tsr_converted(tracer, rounded_to(tracer, x, decimals), x.dtype), &order, &x);
    }
    if (decimals == 0) return UNARY(RINT, x);
    if (!is_complex(x)) return tsr_with_order(tracer, rounded_to(tracer, x, decimals), &order, &x);
    const tsr_object real = rounded_to(tracer, UNARY(REAL, x), decimals);
    return tsr_complex_of(tracer, real, rounded_to(tracer, UNARY(IMAG, x), decimals));
}

static tsr_object call_angle(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const bool in_degrees = tsr_flag_or(tracer, arguments->at[1], false);
    const tsr_object z = tsr_to_strong(tracer, arguments->at[0]);
    const tsr_object imag = is_complex(z) ? UNARY(IMAG, z) : tsr_object_int(0);
    const tsr_object angle = BINARY(ARCTAN2, imag, is_complex(z) ? UNARY(REAL, z) : z);
    return in_degrees ? BINARY(MULTIPLY, angle, tsr_object_float(180 / M_PI)) : angle;
}

static tsr_object call_sinc(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object x = BINARY(MULTIPLY, tsr_to_strong(tracer, arguments->at[0]), tsr_object_float(M_PI));
    return tsr_either(tracer, x, BINARY(DIVIDE, UNARY(SIN, x), x), tsr_object_int(1));
}

static tsr_object with_finite_values(tsr_tracer *tracer, tsr_object x, const tsr_arguments *arguments)
{
    const double largest = tsr_largest_float(x.dtype);
    const tsr_object defaults[3] = {tsr_object_float(0), tsr_object_float(largest), tsr_object_float(-largest)};
    const tsr_object tests[3] = {UNARY(ISNAN, x), BINARY(EQUAL, x, tsr_object_float(INFINITY)),
                                 BINARY(EQUAL, x, tsr_object_float(-INFINITY))};
    for (int i = 0; i < 3; i++) {
        const tsr_object value = tsr_is_given(arguments->at[2 + i]) ? *arguments->at[2 + i] : defaults[i];
        x = tsr_either(tracer, tests[i], tsr_converted(tracer, value, x.dtype), x);
    }
    return x;
}

static tsr_object call_nan_to_num(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const bool copies = tsr_flag_or(tracer, arguments->at[1], true);
    const tsr_object x = tsr_to_strong(tracer, arguments->at[0]);
    if (tsr_is_kind(x.dtype, TSR_KINDS_BITS)) return copies ? tsr_strides_like(UNARY(CAST, x), &x) : x;
    tsr_object result = with_finite_values(tracer, is_complex(x) ? UNARY(REAL, x) : x, arguments);
    if (is_complex(x)) result = tsr_complex_of(tracer, result, with_finite_values(tracer, UNARY(IMAG, x), arguments));
    if (copies || x.scalar) return tsr_strides_like(result, &x);
    tsr_trace_write(tracer, &x, tsr_trace_read(tracer, &result));
    return x;
}

/* The variant is the infinity's sign. */
static tsr_object call_is_infinity(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object x = require_real(tracer, tsr_to_strong(tracer, arguments->at[0]));
    return BINARY(EQUAL, x, tsr_object_float(copysign(INFINITY, arguments->variant)));
}

/* The variant compares the imaginary part with 0. */
static tsr_object call_is_real(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object x = tsr_trace_keep(tracer, tsr_to_operand(tracer, arguments->at[0]));
    const tsr_object answer = tsr_binary(tracer, (tsr_op)arguments->variant, UNARY(IMAG, x), tsr_object_int(0));
    const tsr_object order = TSR_STRING(arguments->variant == TSR_OP_EQUAL ? "A" : "C");
    return is_complex(x) ? answer : tsr_with_order(tracer, answer, &order, &x);
}

static tsr_object call_isclose(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const bool nans_are_equal = tsr_flag_or(tracer, arguments->at[4], false);
    const tsr_object relative = arguments->at[2] ? *arguments->at[2] : tsr_object_float(1e-5);
    const tsr_object absolute = arguments->at[3] ? *arguments->at[3] : tsr_object_float(1e-8);
    const tsr_object x = tsr_to_operand(tracer, arguments->at[0]);
    tsr_object y = tsr_to_operand(tracer, arguments->at[1]);
    if (!y.weak) y = tsr_converted(tracer, y, tsr_inexact_or_float64(y.dtype));
    if (y.weak && tsr_is_kind(y.dtype, TSR_KINDS_BITS)) {
        (void)tsr_to_element(tracer, &y, TSR_FLOAT64); /* It refuses an integer that no float holds. */
        y = tsr_object_float(tsr_object_real(&y));
    }
    const tsr_object bound = BINARY(ADD, absolute, BINARY(MULTIPLY, relative, UNARY(ABS, y)));
    const tsr_object is_near = BINARY(LESS_EQUAL, UNARY(ABS, BINARY(SUBTRACT, x, y)), bound);
    const tsr_object is_near_finite = BINARY(BITWISE_AND, is_near, UNARY(ISFINITE, y));
    const tsr_object is_close = BINARY(BITWISE_OR, is_near_finite, BINARY(EQUAL, x, y));
    if (!nans_are_equal) return is_close;
    const tsr_object first_is_nan = UNARY(ISNAN, x);
    return BINARY(BITWISE_OR, is_close, BINARY(BITWISE_AND, first_is_nan, UNARY(ISNAN, y)));
}

/* This waits for the value. What has been kept since the tracer had `held` is let go first, so that it is not stored.
 */
static tsr_object all_hold(tsr_tracer *tracer, tsr_object conditions, const tsr_held *held)
{
    const tsr_object all = TSR_CALL(tracer, "all", conditions);
    tracer->held = held;
    return tsr_object_bool(tsr_to_truth(tracer, &all));
}

static tsr_object call_allclose(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_held *held = tracer->held;
    return all_hold(tracer, call_isclose(tracer, arguments), held);
}

enum { SAME_SHAPE, BROADCAST };

static tsr_object call_array_equal(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_held *held = tracer->held;
    const bool nans_are_equal = tsr_flag_or(tracer, arguments->at[2], false);
    const tsr_object a = tsr_as_array(tracer, arguments->at[0]);
    const tsr_object b = tsr_as_array(tracer, arguments->at[1]);
    tsr_shape common;
    const bool fit = arguments->variant == SAME_SHAPE
                         ? tsr_shape_equal(&a.view->shape, &b.view->shape)
                         : tsr_compose_common_shape(&a.view->shape, &b.view->shape, &common) == TSR_OK;
    if (!fit) return tsr_object_bool(false);
    tsr_object same = BINARY(EQUAL, a, b);
    if (nans_are_equal) {
        const tsr_object first_is_nan = UNARY(ISNAN, a);
        same = BINARY(BITWISE_OR, same, BINARY(BITWISE_AND, first_is_nan, UNARY(ISNAN, b)));
    }
    return all_hold(tracer, same, held);
}

static tsr_object call_select(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object conditions = tsr_sequence_of(tracer, arguments->at[0]);
    const tsr_object given = tsr_sequence_of(tracer, arguments->at[1]);
    if (conditions.count != given.count || given.count == 0)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "found %d conditions and %d choices; give one or more of each, in pairs",
                   conditions.count, given.count);
    tsr_object *choices = TSR_NEW(&tracer->scratch, tsr_object, given.count + 1);
    for (int i = 0; i < given.count; i++) choices[i] = tsr_to_operand(tracer, &given.items[i]);
    choices[given.count] = arguments->at[2] ? tsr_to_operand(tracer, arguments->at[2]) : tsr_object_int(0);
    const tsr_dtype dtype = tsr_result_type(given.count + 1, choices);
    tsr_object result = tsr_converted(tracer, choices[given.count], dtype);
    for (int i = given.count - 1; i >= 0; i--)
        result = TSR_CALL(tracer, "where", conditions.items[i], tsr_converted(tracer, choices[i], dtype), result);
    return tsr_strides_row_major(result);
}

static tsr_object call_copyto(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *destination = arguments->at[0];
    tsr_object source = tsr_to_operand(tracer, arguments->at[1]);
    if (destination->kind != TSR_OBJECT_TENSOR)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "dst must be a tensor, not %s", tsr_object_describe(destination).text);
    const tsr_dtype from = source.weak ? tsr_result_type(TSR_OBJECTS(source, *destination)) : source.dtype;
    tsr_check_cast(tracer, from, destination->dtype, arguments->at[2]);
    source = tsr_converted(tracer, source, destination->dtype);
    if (arguments->at[3]) source = tsr_either(tracer, *arguments->at[3], source, *destination);
    return TSR_CALL(tracer, "setitem", *destination, {.kind = TSR_OBJECT_ELLIPSIS}, source);
}

static tsr_object call_fill(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object value = tsr_to_operand(tracer, arguments->at[1]);
    if (tsr_ndim_of(value) > 0)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "the value must be a number, not %s", tsr_object_describe(&value).text);
    return TSR_CALL(tracer, "setitem", *arguments->at[0], {.kind = TSR_OBJECT_ELLIPSIS}, value);
}

#define SENDS_TRUTH "Partial results, and then the one bool to all ranks."

static const tsr_function arithmetic_functions[] = {
    TSR_UNARY_UFUNC("positive", call_positive, 0),
    TSR_UNARY_UFUNC("fabs", call_fabs, 0),
    TSR_UNARY_UFUNC("reciprocal", call_reciprocal, 0),
    TSR_UNARY_UFUNC("deg2rad", call_angle_unit, TO_RADIANS),
    TSR_UNARY_UFUNC("radians", call_angle_unit, TO_RADIANS),
    TSR_UNARY_UFUNC("rad2deg", call_angle_unit, TO_DEGREES),
    TSR_UNARY_UFUNC("degrees", call_angle_unit, TO_DEGREES),
    TSR_UNARY_UFUNC("modf", call_modf, 0),
    TSR_UNARY_UFUNC("frexp", call_frexp, 0),
    TSR_UNARY_UFUNC("spacing", call_spacing, 0),
    TSR_BINARY_UFUNC("float_power", call_float_power, 0),
    TSR_BINARY_UFUNC("logaddexp2", call_logaddexp2, 0),
    TSR_BINARY_UFUNC("heaviside", call_heaviside, 0),
    TSR_BINARY_UFUNC("lcm", call_lcm, 0),
    TSR_BINARY_UFUNC("divmod", call_divmod, 0),
    TSR_BINARY_UFUNC("ldexp", call_ldexp, 0),
    {"round", TSR_FORM_BOTH, TSR_SENDS_UNALIGNED, call_round, 0, 1, {"a", "decimals", "out"}},
    {"around", TSR_FORM_FUNCTION, TSR_SENDS_UNALIGNED, call_round, 0, 1, {"a", "decimals", "out"}},
    {"angle", TSR_FORM_FUNCTION, TSR_SENDS_UNALIGNED, call_angle, 0, 1, {"z", "deg"}},
    {"sinc", TSR_FORM_FUNCTION, TSR_SENDS_UNALIGNED, call_sinc, 0, 1, {"x"}},
    {"nan_to_num",
     TSR_FORM_FUNCTION,
     TSR_SENDS_UNALIGNED,
     call_nan_to_num,
     0,
     1,
     {"x", "copy", "nan", "posinf", "neginf"}},
    {"isposinf", TSR_FORM_FUNCTION, TSR_SENDS_UNALIGNED, call_is_infinity, 1, 1, {"x", "out"}},
    {"isneginf", TSR_FORM_FUNCTION, TSR_SENDS_UNALIGNED, call_is_infinity, -1, 1, {"x", "out"}},
    {"isreal", TSR_FORM_FUNCTION, TSR_SENDS_UNALIGNED, call_is_real, TSR_OP_EQUAL, 1, {"x"}},
    {"iscomplex", TSR_FORM_FUNCTION | TSR_FORM_WRAPS, TSR_SENDS_UNALIGNED, call_is_real, TSR_OP_NOT_EQUAL, 1, {"x"}},
    {"isclose",
     TSR_FORM_FUNCTION | TSR_FORM_WRAPS,
     TSR_SENDS_UNALIGNED,
     call_isclose,
     0,
     2,
     {"a", "b", "rtol", "atol", "equal_nan"}},
    {"allclose", TSR_FORM_FUNCTION, SENDS_TRUTH, call_allclose, 0, 2, {"a", "b", "rtol", "atol", "equal_nan"}},
    {"array_equal", TSR_FORM_FUNCTION, SENDS_TRUTH, call_array_equal, SAME_SHAPE, 2, {"a1", "a2", "equal_nan"}},
    {"array_equiv", TSR_FORM_FUNCTION, SENDS_TRUTH, call_array_equal, BROADCAST, 2, {"a1", "a2"}},
    {"select", TSR_FORM_FUNCTION, TSR_SENDS_UNALIGNED, call_select, 0, 2, {"condlist", "choicelist", "default"}},
    {"copyto", TSR_FORM_FUNCTION, TSR_SENDS_UNALIGNED, call_copyto, 0, 2, {"dst", "src", "casting", "where"}},
    {"fill", TSR_FORM_METHOD, TSR_SENDS_NOTHING, call_fill, 0, 2, {"a", "value"}},
    {0},
};
TSR_REGISTER_FUNCTIONS(arithmetic_functions);

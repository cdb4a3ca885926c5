/* The elementwise functions. */
#include "src/array/building.h"

/* Where the result has another dtype than the operands, the argument `dtype` speaks of the result alone. */
static tsr_object call_ufunc(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_op op = (tsr_op)arguments->variant;
    const int count = arguments->function->required;
    tsr_object operands[2];
    for (int i = 0; i < count; i++) {
        operands[i] = tsr_to_operand(tracer, arguments->at[i]);
        const bool keeps_dtype =
            tsr_op_result(op, operands[i].dtype) == operands[i].dtype && tsr_op_result(op, TSR_FLOAT64) != TSR_BOOL;
        if (keeps_dtype) operands[i] = tsr_ufunc_operand(tracer, arguments, i);
    }
    const tsr_object result = tsr_ufunc(tracer, op, &operands[0], count == 2 ? &operands[1] : NULL);
    return tsr_converted(tracer, result, tsr_to_dtype(tracer, arguments->at[count + 2], result.dtype));
}

/* The variant is the operation on bools. */
static tsr_object call_logical(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const int count = arguments->function->required;
    tsr_object truths[2];
    for (int i = 0; i < count; i++) truths[i] = tsr_converted(tracer, *arguments->at[i], TSR_BOOL);
    return tsr_ufunc(tracer, (tsr_op)arguments->variant, &truths[0], count == 2 ? &truths[1] : NULL);
}

static tsr_object call_relu(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object x = tsr_to_operand(tracer, arguments->at[0]);
    const tsr_object zero = tsr_object_int(0);
    if (x.kind == TSR_OBJECT_TENSOR && x.dtype != TSR_BOOL) return tsr_ufunc(tracer, TSR_OP_RELU, &x, NULL);
    return tsr_ufunc(tracer, TSR_OP_MAXIMUM, &x, &zero);
}

/* The method returns a real array itself, where the function copies. */
static tsr_object call_conj(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *x = arguments->at[0];
    return tsr_is_kind(x->dtype, TSR_KIND_COMPLEX) ? tsr_ufunc(tracer, TSR_OP_CONJ, x, NULL) : *x;
}

static tsr_object part_of_number(const tsr_object *number, tsr_op op)
{
    tsr_object part = *number;
    if (tsr_is_kind(number->dtype, TSR_KINDS_BITS))
        part.integer = op == TSR_OP_REAL ? number->integer : 0;
    else
        part.real = op == TSR_OP_REAL ? number->real : tsr_object_imag(number);
    part.dtype = number->weak && number->dtype == TSR_BOOL ? TSR_INT64 : tsr_dtype_real(number->dtype);
    return part;
}

static tsr_object call_part(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_op op = (tsr_op)arguments->variant;
    const tsr_object x = tsr_to_operand(tracer, arguments->at[0]);
    if (x.kind == TSR_OBJECT_NUMBER) return part_of_number(&x, op);
    const bool is_complex = tsr_is_kind(x.dtype, TSR_KIND_COMPLEX);
    if (!is_complex && op == TSR_OP_REAL) return x;
    tsr_object part = tsr_ufunc(tracer, op, &x, NULL);
    part.scalar = x.scalar;
    part.weak = x.weak;
    part.read_only = !is_complex;
    if (!is_complex) return tsr_strides_fortran_if(tsr_strides_row_major(part), &x);
    tsr_sharing_join(tracer, &x, op, &part);
    part.is_temporary = false;
    return tsr_strides_part(part, &x);
}

/* Unlike arithmetic, where wraps a Python integer that the dtype cannot hold, unless it is longer than 64 bits. */
static tsr_object call_where(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    if (!arguments->at[1] && !arguments->at[2]) return TSR_CALL(tracer, "nonzero", *arguments->at[0]);
    if (!arguments->at[1] || !arguments->at[2]) tsr_refuse(tracer, TSR_ERR_PROGRAM, "give both x and y, or neither");
    tsr_object operands[3];
    for (int i = 0; i < 3; i++) operands[i] = tsr_to_operand(tracer, arguments->at[i]);
    const tsr_dtype dtype = tsr_result_type(2, operands + 1);
    const tsr_shape shape = tsr_common_shape(tracer, 3, operands);
    const tsr_ref *refs[3];
    for (int i = 0; i < 3; i++) {
        const tsr_dtype wanted = i == 0 ? TSR_BOOL : dtype;
        const bool is_long = operands[i].weak && operands[i].dtype == TSR_INT64 &&
                             tsr_object_number(&operands[i]).kind == TSR_NUMBER_REAL;
        const tsr_object operand = is_long ? operands[i] : tsr_to_strong(tracer, &operands[i]);
        refs[i] = tsr_to_ref(tracer, &operand, wanted, &shape);
    }
    const tsr_ref *chosen = tsr_graph_map(&tracer->graph, TSR_OP_WHERE, NULL, refs[0], refs[1], refs[2]);
    return tsr_strides_elementwise(tsr_trace_result(tracer, chosen), 3, operands);
}

/* A Python integer beyond the dtype's range, on the side where it has no effect. */
static bool is_idle_bound(const tsr_object *bound, tsr_dtype dtype, bool is_upper)
{
    return bound->kind == TSR_OBJECT_NUMBER && bound->weak && bound->dtype == TSR_INT64 &&
           tsr_is_kind(dtype, TSR_KINDS_INTEGER) && !tsr_integer_fits(bound->integer, dtype) &&
           (bound->integer > 0) == is_upper;
}

static tsr_object call_clip(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    tsr_object operands[3] = {tsr_to_strong(tracer, arguments->at[0])};
    int places[2] = {0, 0};
    int count = 1;
    for (int side = 0; side < 2; side++) {
        const tsr_object *bound = arguments->at[1 + side];
        if (!tsr_is_given(bound) || is_idle_bound(bound, operands[0].dtype, side)) continue;
        places[side] = count;
        operands[count++] = tsr_to_operand(tracer, bound);
    }
    const tsr_dtype dtype = tsr_result_type(count, operands);
    const tsr_shape shape = tsr_common_shape(tracer, count, operands);
    const tsr_ref *refs[3] = {NULL};
    for (int i = 0; i < count; i++) refs[i] = tsr_to_ref(tracer, &operands[i], dtype, &shape);
    const tsr_ref *clipped = tsr_compose_clip(&tracer->graph, refs[0], places[0] ? refs[places[0]] : NULL,
                                              places[1] ? refs[places[1]] : NULL);
    return tsr_strides_elementwise(tsr_trace_scalar_result(tracer, clipped), count, operands);
}

tsr_object tsr_object_astype(tsr_tracer *tracer, const tsr_object *operand, tsr_dtype dtype)
{
    if (operand->kind == TSR_OBJECT_NUMBER) {
        const tsr_element element = tsr_to_element(tracer, operand, dtype);
        return tsr_object_scalar(dtype, &element);
    }
    tsr_object copy = tsr_trace_result(tracer, tsr_to_ref(tracer, operand, dtype, NULL));
    copy.scalar = operand->scalar;
    return tsr_strides_like(copy, operand);
}

static tsr_object call_astype(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const bool copies = tsr_flag_or(tracer, tsr_argument(arguments, "copy"), true);
    const tsr_object x = tsr_to_strong(tracer, arguments->at[0]);
    const tsr_dtype dtype = tsr_to_dtype(tracer, arguments->at[1], TSR_FLOAT64);
    if (arguments->at[3]) tsr_check_cast(tracer, x.dtype, dtype, arguments->at[3]);
    if (!copies && dtype == x.dtype && !arguments->at[2]) return x;
    return tsr_with_order(tracer, tsr_object_astype(tracer, &x, dtype), arguments->at[2], &x);
}

static tsr_object call_copy(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *a = arguments->at[0];
    if (arguments->method && a->scalar) return *a;
    const tsr_object copy = tsr_tensor_of_nested(tracer, a, NULL);
    return tsr_with_order(tracer, arguments->method ? copy : tsr_strides_like(copy, a), arguments->at[1], a);
}

bool tsr_is_binary_op(const tsr_object *ufunc, tsr_op *op, bool *is_logical)
{
    const tsr_function *function = ufunc->function;
    *op = (tsr_op)function->variant;
    *is_logical = function->call == call_logical;
    return (function->call == call_ufunc || *is_logical) && function->required == 2;
}

/* clang-format off */
#define UNARY(name, op) TSR_UNARY_UFUNC(name, call_ufunc, TSR_OP_##op)
#define BINARY(name, op) TSR_BINARY_UFUNC(name, call_ufunc, TSR_OP_##op)

const tsr_function tsr_elementwise_functions[] = {
    UNARY("negative", NEGATIVE), UNARY("abs", ABS), UNARY("sign", SIGN), UNARY("sqrt", SQRT), UNARY("cbrt", CBRT),
    UNARY("square", SQUARE), UNARY("exp", EXP), UNARY("exp2", EXP2), UNARY("expm1", EXPM1), UNARY("log", LOG),
    UNARY("log2", LOG2), UNARY("log10", LOG10), UNARY("log1p", LOG1P), UNARY("sin", SIN), UNARY("cos", COS),
    UNARY("tan", TAN), UNARY("sinh", SINH), UNARY("cosh", COSH), UNARY("tanh", TANH), UNARY("arcsin", ARCSIN),
    UNARY("arccos", ARCCOS), UNARY("arctan", ARCTAN), UNARY("arcsinh", ARCSINH), UNARY("arccosh", ARCCOSH),
    UNARY("arctanh", ARCTANH), UNARY("erf", ERF), UNARY("erfc", ERFC), UNARY("floor", FLOOR), UNARY("ceil", CEIL),
    UNARY("trunc", TRUNC), UNARY("rint", RINT), UNARY("isnan", ISNAN), UNARY("isinf", ISINF),
    UNARY("isfinite", ISFINITE), UNARY("signbit", SIGNBIT), UNARY("conj", CONJ), UNARY("invert", INVERT),
    BINARY("add", ADD), BINARY("subtract", SUBTRACT), BINARY("multiply", MULTIPLY), BINARY("divide", DIVIDE),
    BINARY("floor_divide", FLOOR_DIVIDE), BINARY("remainder", REMAINDER), BINARY("fmod", FMOD), BINARY("power", POWER),
    BINARY("arctan2", ARCTAN2), BINARY("hypot", HYPOT), BINARY("logaddexp", LOGADDEXP), BINARY("copysign", COPYSIGN),
    BINARY("nextafter", NEXTAFTER), BINARY("gcd", GCD), BINARY("maximum", MAXIMUM), BINARY("minimum", MINIMUM),
    BINARY("fmax", FMAX), BINARY("fmin", FMIN), BINARY("bitwise_and", BITWISE_AND), BINARY("bitwise_or", BITWISE_OR),
    BINARY("bitwise_xor", BITWISE_XOR), BINARY("left_shift", LEFT_SHIFT), BINARY("right_shift", RIGHT_SHIFT),
    BINARY("less", LESS), BINARY("less_equal", LESS_EQUAL), BINARY("greater", GREATER),
    BINARY("greater_equal", GREATER_EQUAL), BINARY("equal", EQUAL), BINARY("not_equal", NOT_EQUAL),
    /* These are other names for the same, in NumPy or in the Array API standard. */
    UNARY("absolute", ABS), UNARY("fix", TRUNC), UNARY("conjugate", CONJ), UNARY("asin", ARCSIN), UNARY("acos", ARCCOS),
    UNARY("atan", ARCTAN), UNARY("asinh", ARCSINH), UNARY("acosh", ARCCOSH), UNARY("atanh", ARCTANH),
    UNARY("bitwise_not", INVERT), UNARY("bitwise_invert", INVERT),
    BINARY("true_divide", DIVIDE), BINARY("mod", REMAINDER), BINARY("pow", POWER), BINARY("atan2", ARCTAN2),
    BINARY("bitwise_left_shift", LEFT_SHIFT), BINARY("bitwise_right_shift", RIGHT_SHIFT),
    TSR_UNARY_UFUNC("logical_not", call_logical, TSR_OP_INVERT),
    TSR_BINARY_UFUNC("logical_and", call_logical, TSR_OP_MINIMUM),
    TSR_BINARY_UFUNC("logical_or", call_logical, TSR_OP_MAXIMUM),
    TSR_BINARY_UFUNC("logical_xor", call_logical, TSR_OP_BITWISE_XOR),
    {"relu", TSR_FORM_FUNCTION, TSR_SENDS_UNALIGNED, call_relu, 0, 1, {"x"}},
    {"conj", TSR_FORM_METHOD, TSR_SENDS_UNALIGNED, call_conj, 0, 1, {"x"}},
    {"conjugate", TSR_FORM_METHOD, TSR_SENDS_UNALIGNED, call_conj, 0, 1, {"x"}},
    {"real", TSR_FORM_FUNCTION | TSR_FORM_ATTRIBUTE, TSR_SENDS_UNALIGNED, call_part, TSR_OP_REAL, 1, {"val"}},
    {"imag", TSR_FORM_FUNCTION | TSR_FORM_ATTRIBUTE, TSR_SENDS_UNALIGNED, call_part, TSR_OP_IMAG, 1, {"val"}},
    {"where", TSR_FORM_FUNCTION, TSR_SENDS_UNALIGNED, call_where, 0, 1, {"condition", "x", "y"}},
    {"clip", TSR_FORM_BOTH, TSR_SENDS_UNALIGNED, call_clip, 0, 1, {"a", "min|a_min", "max|a_max", "out"}},
    {"astype", TSR_FORM_BOTH, TSR_SENDS_UNALIGNED, call_astype, 0, 2, {"x", "dtype", "order", "casting", "copy"}},
    {"copy", TSR_FORM_BOTH, TSR_SENDS_UNALIGNED, call_copy, 0, 1, {"a", "order"}},
    {0},
};
/* clang-format on */

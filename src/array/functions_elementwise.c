/* The elementwise functions. */
#include "src/array/function.h"

static tsr_object call_ufunc(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    return tsr_ufunc(tracer, (tsr_op)arguments->variant, arguments->at[0], arguments->at[1]);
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
    if (arguments->method && !tsr_is_kind(x->dtype, TSR_KIND_COMPLEX)) return *x;
    return tsr_ufunc(tracer, TSR_OP_CONJ, x, NULL);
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
    tsr_sharing_join(tracer, &x, &part);
    return tsr_strides_part(part, &x);
}

/* Unlike arithmetic, where wraps a Python integer that the dtype cannot hold. */
static tsr_object call_where(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    tsr_object operands[3];
    for (int i = 0; i < 3; i++) operands[i] = tsr_to_operand(tracer, arguments->at[i]);
    const tsr_dtype dtype = tsr_result_type(2, operands + 1);
    const tsr_shape shape = tsr_common_shape(tracer, 3, operands);
    const tsr_ref *refs[3];
    for (int i = 0; i < 3; i++) {
        const tsr_object operand = tsr_to_strong(tracer, &operands[i]);
        refs[i] = tsr_to_ref(tracer, &operand, i == 0 ? TSR_BOOL : dtype, &shape);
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
        if (arguments->at[1 + side] && arguments->at[4 + side])
            tsr_refuse(tracer, TSR_ERR_PROGRAM, "a bound is given twice");
        const tsr_object *bound = arguments->at[1 + side] ? arguments->at[1 + side] : arguments->at[4 + side];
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
    const tsr_object x = tsr_to_strong(tracer, arguments->at[0]);
    return tsr_object_astype(tracer, &x, tsr_to_dtype(tracer, arguments->at[1], TSR_FLOAT64));
}

static tsr_object call_copy(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    if (arguments->method && arguments->at[0]->scalar) return *arguments->at[0];
    const tsr_object copy = tsr_tensor_of_nested(tracer, arguments->at[0], NULL);
    return arguments->method ? copy : tsr_strides_like(copy, arguments->at[0]);
}

tsr_op tsr_to_binary_op(tsr_tracer *tracer, const tsr_object *ufunc, bool *is_logical)
{
    const tsr_function *function = ufunc->kind == TSR_OBJECT_FUNCTION ? ufunc->function : NULL;
    if (!function || function->call != call_ufunc || function->required != 2)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "this method needs a simple ufunc of two operands, such as add or maximum");
    *is_logical = false;
    return (tsr_op)function->variant;
}

/* clang-format off */
#define UFUNC (TSR_FORM_FUNCTION | TSR_FORM_UFUNC)
#define UNARY(name, op) {name, UFUNC, TSR_SENDS_UNALIGNED, call_ufunc, TSR_OP_##op, 1, {"x"}}
#define BINARY(name, op) {name, UFUNC, TSR_SENDS_UNALIGNED, call_ufunc, TSR_OP_##op, 2, {"x1", "x2", "out"}}

const tsr_function tsr_elementwise_functions[] = {
    UNARY("abs", ABS),     UNARY("sign", SIGN),   UNARY("sqrt", SQRT),   UNARY("square", SQUARE),
    UNARY("exp", EXP),     UNARY("expm1", EXPM1), UNARY("log", LOG),     UNARY("log1p", LOG1P),
    UNARY("sin", SIN),     UNARY("cos", COS),     UNARY("tan", TAN),     UNARY("tanh", TANH),
    UNARY("floor", FLOOR), UNARY("ceil", CEIL),   UNARY("rint", RINT),   UNARY("isnan", ISNAN),
    UNARY("isfinite", ISFINITE),
    BINARY("arctan2", ARCTAN2), BINARY("maximum", MAXIMUM), BINARY("minimum", MINIMUM),
    BINARY("add", ADD),                 BINARY("subtract", SUBTRACT),           BINARY("multiply", MULTIPLY),
    BINARY("divide", DIVIDE),           BINARY("floor_divide", FLOOR_DIVIDE),   BINARY("remainder", REMAINDER),
    BINARY("bitwise_and", BITWISE_AND), BINARY("bitwise_or", BITWISE_OR),       BINARY("power", POWER),
    BINARY("bitwise_xor", BITWISE_XOR), BINARY("left_shift", LEFT_SHIFT),       BINARY("less", LESS),
    BINARY("right_shift", RIGHT_SHIFT), BINARY("less_equal", LESS_EQUAL),       BINARY("greater", GREATER),
    BINARY("not_equal", NOT_EQUAL),     BINARY("greater_equal", GREATER_EQUAL), BINARY("equal", EQUAL),
    {"negative", TSR_FORM_SYNTAX, TSR_SENDS_UNALIGNED, call_ufunc, TSR_OP_NEGATIVE, 1, {"x"}},
    {"invert", TSR_FORM_SYNTAX, TSR_SENDS_UNALIGNED, call_ufunc, TSR_OP_INVERT, 1, {"x"}},
    {"relu", TSR_FORM_FUNCTION, TSR_SENDS_UNALIGNED, call_relu, 0, 1, {"x"}},
    {"conj", TSR_FORM_BOTH, TSR_SENDS_UNALIGNED, call_conj, 0, 1, {"x"}},
    {"real", TSR_FORM_FUNCTION | TSR_FORM_ATTRIBUTE, TSR_SENDS_UNALIGNED, call_part, TSR_OP_REAL, 1, {"val"}},
    {"imag", TSR_FORM_FUNCTION | TSR_FORM_ATTRIBUTE, TSR_SENDS_UNALIGNED, call_part, TSR_OP_IMAG, 1, {"val"}},
    {"where", TSR_FORM_FUNCTION, TSR_SENDS_UNALIGNED, call_where, 0, 3, {"condition", "x", "y"}},
    {"clip", TSR_FORM_BOTH, TSR_SENDS_UNALIGNED, call_clip, 0, 1, {"a", "a_min", "a_max", "out", "min", "max"}},
    {"astype", TSR_FORM_BOTH, TSR_SENDS_UNALIGNED, call_astype, 0, 2, {"x", "dtype"}},
    {"copy", TSR_FORM_BOTH, TSR_SENDS_UNALIGNED, call_copy, 0, 1, {"a"}},
    {0},
};
/* clang-format on */

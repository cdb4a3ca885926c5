/* Operators, which are Python's or NumPy's according to their operands. */
#include "src/array/operations.h"

const tsr_operator tsr_operators[] = {
    {"**", TSR_OP_POWER, true},       {"//", TSR_OP_FLOOR_DIVIDE, true}, {"<<", TSR_OP_LEFT_SHIFT, true},
    {">>", TSR_OP_RIGHT_SHIFT, true}, {"<=", TSR_OP_LESS_EQUAL, false},  {">=", TSR_OP_GREATER_EQUAL, false},
    {"==", TSR_OP_EQUAL, false},      {"!=", TSR_OP_NOT_EQUAL, false},   {"<", TSR_OP_LESS, false},
    {">", TSR_OP_GREATER, false},     {"+", TSR_OP_ADD, true},           {"-", TSR_OP_SUBTRACT, true},
    {"*", TSR_OP_MULTIPLY, true},     {"/", TSR_OP_DIVIDE, true},        {"%", TSR_OP_REMAINDER, true},
    {"@", TSR_MATMUL, true},          {"&", TSR_OP_BITWISE_AND, true},   {"|", TSR_OP_BITWISE_OR, true},
    {"^", TSR_OP_BITWISE_XOR, true},  {"~", TSR_OP_INVERT, false},       {0},
};

const char *tsr_operator_text(int op)
{
    for (const tsr_operator *row = tsr_operators; row->text; row++)
        if (row->op == op) return row->text;
    return op == TSR_OP_NEGATIVE ? "-" : "+";
}

static bool is_python(const tsr_object *object)
{
    return tsr_is_numeric(object) && object->weak;
}

static bool is_numpy(const tsr_object *object)
{
    return tsr_is_numeric(object) && !object->weak;
}

tsr_object tsr_operator_unary(tsr_tracer *tracer, tsr_op op, const tsr_object *a)
{
    if (!tsr_is_numeric(a) || (op == TSR_OP_CAST && a->dtype == TSR_BOOL && !a->weak))
        tsr_refuse(tracer, TSR_ERR_DTYPE, "the operator %s does not take %s", tsr_operator_text((int)op),
                   tsr_object_describe(a).text);
    if (a->kind == TSR_OBJECT_NUMBER && a->weak) return tsr_weak_arithmetic(tracer, (int)op, a, NULL);
    tsr_object result = tsr_ufunc(tracer, op, a, NULL);
    result.weak = a->weak;
    return result;
}

/* A float64 scalar is a Python float too, so a Python complex on its left takes it for one and gives its own type. */
static bool has_python_result(int op, const tsr_object *a, const tsr_object *b)
{
    if (!is_python(a) || !tsr_is_numeric(b)) return false;
    const bool is_arithmetic =
        op == TSR_OP_ADD || op == TSR_OP_SUBTRACT || op == TSR_OP_MULTIPLY || op == TSR_OP_DIVIDE || op == TSR_OP_POWER;
    return b->weak || (is_arithmetic && a->dtype == TSR_COMPLEX128 && b->scalar && b->dtype == TSR_FLOAT64);
}

static bool is_sequence_arithmetic(int op, const tsr_object *sequence, const tsr_object *other)
{
    return tsr_is_sequence(sequence) && (!is_numpy(other) || (op == TSR_OP_MULTIPLY && other->scalar));
}

/* No element equals None. */
static tsr_object compare_with_none(tsr_tracer *tracer, const tsr_object *a, bool outcome)
{
    const tsr_shape *shape = tsr_object_shape(a);
    const tsr_object value = tsr_to_strong(tracer, (tsr_object[]){tsr_object_bool(outcome)});
    if (shape->ndim == 0) return value;
    return tsr_strides_elementwise(tsr_trace_result(tracer, tsr_to_ref(tracer, &value, TSR_BOOL, shape)), 1, a);
}

static bool is_reused(const tsr_object *own, const tsr_object *other, const tsr_object *result)
{
    enum { LEAST_BYTES = 256 << 10 };
    return own->is_temporary && !own->read_only && own->dtype == result->dtype &&
           tsr_shape_count(&own->view->shape) >= LEAST_BYTES / (int64_t)tsr_dtype_size(own->dtype) &&
           tsr_shape_equal(&own->view->shape, tsr_object_shape(other));
}

/* NumPy writes the result of most operators over a large temporary, whose strides it then has. */
static tsr_object reusing_temporary(int op, const tsr_object *a, const tsr_object *b, tsr_object result)
{
    if (tsr_is_comparison(op) || op == TSR_OP_POWER || op == TSR_OP_REMAINDER) return result;
    const bool commutes = op == TSR_OP_ADD || op == TSR_OP_MULTIPLY || op == TSR_OP_BITWISE_AND ||
                          op == TSR_OP_BITWISE_OR || op == TSR_OP_BITWISE_XOR;
    const tsr_object *reused = is_reused(a, b, &result) ? a : commutes && is_reused(b, a, &result) ? b : NULL;
    if (reused) tsr_strides_reshape(&result, reused);
    return result;
}

tsr_object tsr_operator_binary(tsr_tracer *tracer, int op, const tsr_object *a, const tsr_object *b)
{
    const bool has_none = a->kind == TSR_OBJECT_NONE || b->kind == TSR_OBJECT_NONE;
    if (has_none && (is_numpy(a) || is_numpy(b)) && (op == TSR_OP_EQUAL || op == TSR_OP_NOT_EQUAL))
        return compare_with_none(tracer, is_numpy(a) ? a : b, op == TSR_OP_NOT_EQUAL);
    if (is_sequence_arithmetic(op, a, b) || is_sequence_arithmetic(op, b, a))
        return tsr_sequence_arithmetic(tracer, op, a, b);
    const bool gives_python = has_python_result(op, a, b);
    if (gives_python && a->kind == TSR_OBJECT_NUMBER && b->kind == TSR_OBJECT_NUMBER)
        return tsr_weak_arithmetic(tracer, op, a, b);
    if (op == TSR_MATMUL) return tsr_matrix_product(tracer, a, b, NULL);
    /* NumPy calls square for this, which turns bools into int8 where power would give int64. */
    if (op == TSR_OP_POWER && is_numpy(a) && !a->scalar && is_python(b) && b->dtype == TSR_INT64 && b->integer == 2)
        return tsr_ufunc(tracer, TSR_OP_SQUARE, a, NULL);
    tsr_object result = tsr_ufunc(tracer, (tsr_op)op, a, b);
    result.weak = gives_python && result.dtype == TSR_COMPLEX128;
    return tsr_object_shape(&result)->ndim > 1 ? reusing_temporary(op, a, b, result) : result;
}

tsr_object tsr_operator_update(tsr_tracer *tracer, int op, const tsr_object *a, const tsr_object *b)
{
    if (a->kind == TSR_OBJECT_LIST)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "a list cannot be changed in place, except by append(); assign a new one");
    const tsr_object result = tsr_operator_binary(tracer, op, a, b);
    if (a->kind != TSR_OBJECT_TENSOR || a->scalar) return result;
    if (!tsr_casts_in_kind(result.dtype, a->dtype))
        tsr_refuse(
            tracer, TSR_ERR_DTYPE, "%s= cannot cast its result from the dtype %s to %s; write x = x %s y instead",
            tsr_operator_text(op), tsr_dtype_name(result.dtype), tsr_dtype_name(a->dtype), tsr_operator_text(op));
    if (!tsr_shape_equal(tsr_object_shape(&result), &a->view->shape))
        tsr_refuse(tracer, TSR_ERR_SHAPE, "%s= cannot broadcast its result of shape %s into a destination of shape %s",
                   tsr_operator_text(op), tsr_shape_text(tsr_object_shape(&result)).text,
                   tsr_shape_text(&a->view->shape).text);
    tsr_trace_write(tracer, a, tsr_to_ref(tracer, &result, result.dtype, NULL));
    return *a;
}

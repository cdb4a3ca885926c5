/* NumPy's elementwise functions: the dtype that each computes in, and the cases that strict operations lack. */
#include "src/array/operations.h"
#include "src/graph/compose/fold.h"

tsr_shape tsr_common_shape(tsr_tracer *tracer, int count, const tsr_object *operands)
{
    tsr_shape shape = *tsr_object_shape(&operands[0]);
    for (int i = 1; i < count; i++) {
        const tsr_shape *other = tsr_object_shape(&operands[i]);
        if (other->ndim > 0 && !tsr_shape_equal(&shape, other))
            tsr_require(tracer, tsr_compose_common_shape(&shape, other, &shape));
    }
    return shape;
}

tsr_dtype tsr_inexact_type(int count, const tsr_object *operands)
{
    const tsr_dtype common = tsr_result_type(count, operands);
    tsr_dtype dtype = TSR_FLOAT16;
    for (int i = 0; i < count; i++) {
        const bool yields = operands[i].weak && operands[i].dtype != TSR_BOOL;
        dtype = tsr_promote(dtype, yields ? common : operands[i].dtype);
    }
    return dtype;
}

static tsr_dtype working_dtype(tsr_tracer *tracer, tsr_op op, int count, const tsr_object *operands)
{
    const tsr_dtype common = tsr_result_type(count, operands);
    if (tsr_op_takes(op, common)) return common;
    const bool is_exact = tsr_is_kind(common, TSR_KINDS_BITS);
    if (is_exact && op == TSR_OP_DIVIDE) return TSR_FLOAT64;
    if (is_exact && !tsr_op_takes(op, TSR_INT8)) return tsr_inexact_type(count, operands);
    if (common == TSR_BOOL && op != TSR_OP_SUBTRACT && op != TSR_OP_NEGATIVE && op != TSR_OP_SIGN) return TSR_INT8;
    const char *cure = common == TSR_BOOL ? "use ^ or ~, or convert with astype" : "convert with astype";
    if (count == 1)
        tsr_refuse(tracer, TSR_ERR_DTYPE, "%s does not take the dtype %s; %s", tsr_op_name(op), tsr_dtype_name(common),
                   cure);
    tsr_refuse(tracer, TSR_ERR_DTYPE, "%s does not take the dtypes %s and %s; %s", tsr_op_name(op),
               tsr_dtype_name(operands[0].dtype), tsr_dtype_name(operands[1].dtype), cure);
}

/* Real scalars that the host knows need no kernel, and so can serve as indices with no flush. They go through the
 * loops that an array's elements would. A maths function is left to the device if some rank's has other bits for it. */
static bool try_on_host(tsr_tracer *tracer, tsr_op op, tsr_dtype dtype, const tsr_object *operands, tsr_object *out)
{
    if (operands[0].kind != TSR_OBJECT_NUMBER || operands[1].kind != TSR_OBJECT_NUMBER ||
        !tsr_is_kind(dtype, TSR_KINDS_REAL) || op == TSR_OP_CAST)
        return false;
    if (tsr_op_is_approximate(op, dtype) && !tracer->runner.has_host_maths) return false;
    const tsr_element a = tsr_to_element(tracer, &operands[0], dtype);
    const tsr_element b = tsr_to_element(tracer, &operands[1], dtype);
    tsr_element result;
    tsr_host_apply(op, dtype, 1, &result, &a, &b);
    *out = tsr_object_scalar(tsr_op_result(op, dtype), &result);
    return true;
}

/* The comparison's outcome when operand `side` is `value` and the other is zero. */
static const tsr_ref *constant_comparison(tsr_graph *graph, tsr_op op, int side, tsr_integer value,
                                          const tsr_shape *shape)
{
    tsr_object pair[2] = {tsr_object_int(0), tsr_object_int(0)};
    pair[side].integer = value;
    return tsr_compose_number(graph, TSR_BOOL, tsr_number_bool(tsr_weak_compare(op, &pair[0], &pair[1])), shape);
}

/* Integers compare exactly even where no dtype holds both. Gives NULL where one does. */
static const tsr_ref *compare_integers(tsr_tracer *tracer, tsr_op op, tsr_dtype dtype, const tsr_object *operands,
                                       const tsr_shape *shape)
{
    tsr_graph *graph = &tracer->graph;
    if (!tsr_is_kind(operands[0].dtype, TSR_KINDS_INTEGER) || !tsr_is_kind(operands[1].dtype, TSR_KINDS_INTEGER))
        return NULL;
    for (int side = 0; side < 2; side++)
        if (operands[side].weak && !tsr_integer_fits(operands[side].integer, dtype))
            return constant_comparison(graph, op, side, operands[side].integer, shape);
    if (dtype != TSR_FLOAT64) return NULL;
    const int side = operands[0].dtype == TSR_UINT64; /* It numbers the signed operand. */
    const tsr_ref *signed_one = tsr_to_ref(tracer, &operands[side], operands[side].dtype, shape);
    const tsr_ref *negative = tsr_compose_with_number(graph, TSR_OP_LESS, signed_one, tsr_number_int(0));
    const tsr_ref *a = tsr_to_ref(tracer, &operands[0], TSR_UINT64, shape);
    const tsr_ref *b = tsr_to_ref(tracer, &operands[1], TSR_UINT64, shape);
    const tsr_ref *compared = tsr_graph_map(graph, op, NULL, a, b, NULL);
    return tsr_graph_map(graph, TSR_OP_WHERE, NULL, negative, constant_comparison(graph, op, side, -1, shape),
                         compared);
}

void tsr_check_exponent(tsr_tracer *tracer, const tsr_object *exponent)
{
    static const char message[] = "integers cannot be raised to negative integer powers; convert the base to a float";
    if (!tsr_is_kind(exponent->dtype, TSR_KIND_SIGNED)) return;
    if (exponent->kind == TSR_OBJECT_NUMBER) {
        if (exponent->integer < 0) tsr_refuse(tracer, TSR_ERR_PROGRAM, "%s", message);
        return;
    }
    tsr_graph *graph = &tracer->graph;
    const tsr_ref *negative =
        tsr_compose_with_number(graph, TSR_OP_LESS, tsr_trace_read(tracer, exponent), tsr_number_int(0));
    const tsr_reduction any = {.kind = TSR_REDUCE_ANY, .dtype = TSR_BOOL};
    tsr_trace_check(tracer, tsr_compose_fold(graph, &any, negative), message);
}

/* The factors are in the order of the table's own power, so the bits are the same. */
static const tsr_ref *product_of(tsr_graph *graph, const tsr_ref *base, int factors)
{
    if (factors == 1) return base;
    if (factors % 2 == 0)
        return tsr_graph_map(graph, TSR_OP_SQUARE, NULL, product_of(graph, base, factors / 2), NULL, NULL);
    return tsr_graph_map(graph, TSR_OP_MULTIPLY, NULL, product_of(graph, base, factors - 1), base, NULL);
}

/* Float16 would round each product, and a complex power has special cases and an order of its own. */
static bool is_product(tsr_dtype dtype, double exponent)
{
    const bool may_be_long = dtype != TSR_FLOAT16 && !tsr_is_kind(dtype, TSR_KIND_COMPLEX);
    return exponent >= 2 && exponent <= (may_be_long ? TSR_MOST_FACTORS : 2) && exponent == (int)exponent;
}

/* The powers that are other operations, which compiled kernels can hold. Gives NULL for the others. */
static const tsr_ref *simple_power(tsr_tracer *tracer, tsr_dtype dtype, const tsr_object *operands,
                                   const tsr_shape *shape)
{
    tsr_graph *graph = &tracer->graph;
    if (operands[1].kind != TSR_OBJECT_NUMBER || tsr_object_imag(&operands[1]) != 0) return NULL;
    const double exponent = tsr_object_real(&operands[1]);
    if (is_product(dtype, exponent))
        return product_of(graph, tsr_to_ref(tracer, &operands[0], dtype, shape), (int)exponent);
    if (!tsr_is_kind(dtype, TSR_KINDS_INEXACT) || operands[0].scalar || (exponent != 0.5 && exponent != -1))
        return NULL;
    const tsr_ref *base = tsr_to_ref(tracer, &operands[0], dtype, shape);
    if (exponent == 0.5) return tsr_graph_map(graph, TSR_OP_SQRT, NULL, base, NULL, NULL);
    const tsr_ref *one = tsr_compose_number(graph, dtype, tsr_number_int(1), shape);
    return tsr_graph_map(graph, TSR_OP_DIVIDE, NULL, one, base, NULL);
}

tsr_object tsr_ufunc(tsr_tracer *tracer, tsr_op op, const tsr_object *a, const tsr_object *b)
{
    const int count = b ? 2 : 1;
    tsr_object operands[2] = {b ? tsr_to_operand(tracer, a) : tsr_to_strong(tracer, a)};
    operands[1] = b ? tsr_to_operand(tracer, b) : operands[0];
    const bool rounds = op == TSR_OP_FLOOR || op == TSR_OP_CEIL || op == TSR_OP_TRUNC;
    if (rounds && tsr_is_kind(operands[0].dtype, TSR_KINDS_BITS)) op = TSR_OP_CAST;
    const tsr_dtype dtype = working_dtype(tracer, op, count, operands);
    const tsr_shape shape = tsr_common_shape(tracer, count, operands);
    const tsr_ref *result = tsr_is_comparison(op) ? compare_integers(tracer, op, dtype, operands, &shape) : NULL;
    if (op == TSR_OP_POWER && !tsr_is_kind(dtype, TSR_KINDS_INEXACT) && tsr_shape_count(&shape) > 0)
        tsr_check_exponent(tracer, &operands[1]);
    tsr_object on_host;
    if (!result && try_on_host(tracer, op, dtype, operands, &on_host)) return on_host;
    if (op == TSR_OP_POWER) result = simple_power(tracer, dtype, operands, &shape);
    if (!result) {
        const tsr_ref *first = tsr_to_ref(tracer, &operands[0], dtype, &shape);
        const tsr_ref *second = b ? tsr_to_ref(tracer, &operands[1], dtype, &shape) : NULL;
        result = op == TSR_OP_CAST ? first : tsr_graph_map(&tracer->graph, op, NULL, first, second, NULL);
    }
    return tsr_strides_elementwise(tsr_trace_scalar_result(tracer, result), count, operands);
}

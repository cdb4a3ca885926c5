/* Arithmetic on weak numbers, which is Python's. NumPy applies it to the bounds of arange, and operators do too. */
#include <complex.h>
#include <float.h>
#include <math.h>

#include "src/array/operations.h"

_Noreturn static void refuse_division(tsr_tracer *tracer)
{
    tsr_refuse(tracer, TSR_ERR_PROGRAM, "division by zero between Python numbers");
}

_Noreturn static void refuse_overflow(tsr_tracer *tracer)
{
    tsr_refuse(tracer, TSR_ERR_PROGRAM, "overflow: the result is too large for a Python number here");
}

_Noreturn static void refuse_operand(tsr_tracer *tracer, int op, const tsr_object *operand)
{
    tsr_refuse(tracer, TSR_ERR_DTYPE, "the operator %s does not take %s", tsr_operator_text(op),
               tsr_object_describe(operand).text);
}

/* Give -1, 0 or 1 as `a` is below, at or above `b`, and 2 if they have no order. */
static int order(const tsr_object *a, const tsr_object *b)
{
    const double x = tsr_object_real(a);
    const double y = tsr_object_real(b);
    if (isnan(x) || isnan(y)) return 2;
    const bool a_is_integer = tsr_is_kind(a->dtype, TSR_KINDS_BITS);
    const bool b_is_integer = tsr_is_kind(b->dtype, TSR_KINDS_BITS);
    if (x != y || (!a_is_integer && !b_is_integer) || fabs(x) >= 0x1p127) return (x > y) - (x < y);
    /* An integer was rounded to the other value, which is therefore whole. */
    const tsr_integer i = a_is_integer ? a->integer : (tsr_integer)x;
    const tsr_integer j = b_is_integer ? b->integer : (tsr_integer)y;
    return (i > j) - (i < j);
}

bool tsr_weak_compare(tsr_op op, const tsr_object *a, const tsr_object *b)
{
    const int found = order(a, b);
    switch (op) {
    case TSR_OP_LESS: return found == -1;
    case TSR_OP_LESS_EQUAL: return found <= 0;
    case TSR_OP_GREATER: return found == 1;
    case TSR_OP_GREATER_EQUAL: return found == 0 || found == 1;
    case TSR_OP_EQUAL: return found == 0;
    default: return found != 0;
    }
}

static tsr_integer multiply(tsr_tracer *tracer, tsr_integer a, tsr_integer b)
{
    tsr_integer product = 0;
    if (__builtin_mul_overflow(a, b, &product)) refuse_overflow(tracer);
    return product;
}

static tsr_integer integer_power(tsr_tracer *tracer, tsr_integer base, tsr_integer exponent)
{
    tsr_integer result = 1;
    for (; exponent > 0; exponent >>= 1) {
        if (exponent & 1) result = multiply(tracer, result, base);
        if (exponent > 1) base = multiply(tracer, base, base);
    }
    return result;
}

static tsr_integer integer_divide(tsr_tracer *tracer, int op, tsr_integer a, tsr_integer b)
{
    if (b == 0) refuse_division(tracer);
    if (b == -1) return op == TSR_OP_REMAINDER ? 0 : multiply(tracer, a, b);
    const bool rounds_down = a % b != 0 && (a < 0) != (b < 0);
    return op == TSR_OP_REMAINDER ? a % b + (rounds_down ? b : 0) : a / b - rounds_down;
}

static tsr_integer integer_arithmetic(tsr_tracer *tracer, int op, tsr_integer a, tsr_integer b)
{
    if ((op == TSR_OP_LEFT_SHIFT || op == TSR_OP_RIGHT_SHIFT) && b < 0)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "a Python integer cannot be shifted by a negative count");
    tsr_integer result = 0;
    switch (op) {
    case TSR_OP_ADD:
        if (__builtin_add_overflow(a, b, &result)) refuse_overflow(tracer);
        return result;
    case TSR_OP_SUBTRACT:
        if (__builtin_sub_overflow(a, b, &result)) refuse_overflow(tracer);
        return result;
    case TSR_OP_MULTIPLY: return multiply(tracer, a, b);
    case TSR_OP_POWER: return integer_power(tracer, a, b);
    case TSR_OP_BITWISE_AND: return a & b;
    case TSR_OP_BITWISE_OR: return a | b;
    case TSR_OP_BITWISE_XOR: return a ^ b;
    case TSR_OP_LEFT_SHIFT: return a == 0 ? 0 : multiply(tracer, a, integer_power(tracer, 2, b));
    case TSR_OP_RIGHT_SHIFT: return a >> (b < 127 ? (int)b : 127);
    default: return integer_divide(tracer, op, a, b);
    }
}

/* Give a / b, rounded once. Converting large operands to floats first would round three times. */
static double integer_ratio(tsr_integer a, tsr_integer b)
{
    __extension__ typedef unsigned __int128 magnitude;
    const magnitude dividend = a < 0 ? -(magnitude)a : (magnitude)a;
    const magnitude divisor = b < 0 ? -(magnitude)b : (magnitude)b;
    if (a == 0 || (dividend | divisor) >> DBL_MANT_DIG == 0) return (double)a / (double)b;
    magnitude quotient = dividend / divisor;
    magnitude rest = dividend % divisor;
    int exponent = 0;
    for (; quotient >> (DBL_MANT_DIG + 1) == 0; exponent--) {
        const bool next_bit = 2 * rest >= divisor;
        quotient = 2 * quotient + next_bit;
        rest = 2 * rest - (next_bit ? divisor : 0);
    }
    /* The lowest bit lies below the one that decides the rounding, so it can stand for all that is left over. */
    const double size = ldexp((double)(quotient | (rest != 0)), exponent);
    return (a < 0) != (b < 0) ? -size : size;
}

/* Python's // and % on floats are NumPy's, apart from the divisor 0. */
static double float_divide(int op, double a, double b)
{
    double result = 0;
    tsr_host_apply((tsr_op)op, TSR_FLOAT64, 1, &result, &a, &b);
    return result;
}

/* Written out, because C's own product treats infinities otherwise than Python's. */
static double complex complex_multiply(double complex a, double complex b)
{
    return __builtin_complex(creal(a) * creal(b) - cimag(a) * cimag(b), creal(a) * cimag(b) + cimag(a) * creal(b));
}

static double complex complex_power(tsr_tracer *tracer, double complex base, double complex exponent)
{
    const double real = creal(exponent);
    if (base == 0 && (real < 0 || cimag(exponent) != 0)) refuse_division(tracer);
    if (cimag(exponent) != 0 || real != floor(real) || fabs(real) > 100) return base == 0 ? 0 : cpow(base, exponent);
    double complex result = 1;
    for (int bits = (int)fabs(real); bits > 0; bits >>= 1, base = complex_multiply(base, base))
        if (bits & 1) result = complex_multiply(result, base);
    return real < 0 ? 1 / result : result;
}

static tsr_object complex_arithmetic(tsr_tracer *tracer, int op, const tsr_object *a, const tsr_object *b)
{
    const double complex x = __builtin_complex(tsr_object_real(a), tsr_object_imag(a));
    const double complex y = __builtin_complex(tsr_object_real(b), tsr_object_imag(b));
    double complex result = 0;
    switch (op) {
    case TSR_OP_EQUAL: return tsr_object_bool(x == y);
    case TSR_OP_NOT_EQUAL: return tsr_object_bool(x != y);
    case TSR_OP_ADD: result = x + y; break;
    case TSR_OP_SUBTRACT: result = x - y; break;
    case TSR_OP_MULTIPLY: result = complex_multiply(x, y); break;
    case TSR_OP_POWER: result = complex_power(tracer, x, y); break;
    case TSR_OP_DIVIDE:
        if (y == 0) refuse_division(tracer);
        result = x / y;
        break;
    default: refuse_operand(tracer, op, a->dtype == TSR_COMPLEX128 ? a : b);
    }
    return tsr_object_complex(creal(result), cimag(result));
}

static tsr_object float_power(tsr_tracer *tracer, const tsr_object *a, const tsr_object *b)
{
    const double x = tsr_object_real(a);
    const double y = tsr_object_real(b);
    const bool finite = isfinite(x) && isfinite(y);
    if (finite && x == 0 && y < 0) refuse_division(tracer);
    if (finite && x < 0 && y != floor(y)) return complex_arithmetic(tracer, TSR_OP_POWER, a, b);
    const double result = pow(x, y);
    if (finite && isinf(result)) refuse_overflow(tracer);
    return tsr_object_float(result);
}

static tsr_object float_arithmetic(tsr_tracer *tracer, int op, const tsr_object *a, const tsr_object *b)
{
    const double x = tsr_object_real(a);
    const double y = tsr_object_real(b);
    switch (op) {
    case TSR_OP_ADD: return tsr_object_float(x + y);
    case TSR_OP_SUBTRACT: return tsr_object_float(x - y);
    case TSR_OP_MULTIPLY: return tsr_object_float(x * y);
    case TSR_OP_POWER: return float_power(tracer, a, b);
    case TSR_OP_DIVIDE:
    case TSR_OP_FLOOR_DIVIDE:
    case TSR_OP_REMAINDER:
        if (y == 0) refuse_division(tracer);
        if (tsr_is_kind(a->dtype, TSR_KINDS_BITS) && tsr_is_kind(b->dtype, TSR_KINDS_BITS))
            return tsr_object_float(integer_ratio(a->integer, b->integer));
        return tsr_object_float(op == TSR_OP_DIVIDE ? x / y : float_divide(op, x, y));
    default: refuse_operand(tracer, op, a->dtype == TSR_FLOAT64 ? a : b);
    }
}

static tsr_object absolute(tsr_tracer *tracer, const tsr_object *a)
{
    if (tsr_is_kind(a->dtype, TSR_KINDS_BITS))
        return tsr_object_int(multiply(tracer, a->integer, a->integer < 0 ? -1 : 1));
    const double size = hypot(a->real, tsr_object_imag(a));
    if (isinf(size) && isfinite(a->real) && isfinite(tsr_object_imag(a))) refuse_overflow(tracer);
    return tsr_object_float(size);
}

static tsr_object unary_arithmetic(tsr_tracer *tracer, int op, const tsr_object *a)
{
    if (op == TSR_OP_ABS) return absolute(tracer, a);
    if (tsr_is_kind(a->dtype, TSR_KINDS_BITS))
        return tsr_object_int(op == TSR_OP_INVERT ? ~a->integer
                                                  : multiply(tracer, a->integer, op == TSR_OP_NEGATIVE ? -1 : 1));
    if (op == TSR_OP_INVERT) refuse_operand(tracer, op, a);
    if (op != TSR_OP_NEGATIVE) return *a;
    return a->dtype == TSR_FLOAT64 ? tsr_object_float(-a->real) : tsr_object_complex(-a->real, -a->imag);
}

tsr_object tsr_weak_arithmetic(tsr_tracer *tracer, int op, const tsr_object *a, const tsr_object *b)
{
    const bool is_exact = !b || (a->dtype <= TSR_INT64 && b->dtype <= TSR_INT64 && !tsr_is_comparison(op));
    if (is_exact && (a->is_vast || (b && b->is_vast))) refuse_overflow(tracer);
    if (!b) return unary_arithmetic(tracer, op, a);
    if (op == TSR_MATMUL) refuse_operand(tracer, op, a);
    const tsr_dtype highest = a->dtype > b->dtype ? a->dtype : b->dtype;
    if (highest == TSR_COMPLEX128) return complex_arithmetic(tracer, op, a, b);
    if (tsr_is_comparison(op)) return tsr_object_bool(tsr_weak_compare((tsr_op)op, a, b));
    if (highest == TSR_FLOAT64 || op == TSR_OP_DIVIDE || (op == TSR_OP_POWER && b->integer < 0))
        return float_arithmetic(tracer, op, a, b);
    const tsr_integer result = integer_arithmetic(tracer, op, a->integer, b->integer);
    const bool is_logic = op == TSR_OP_BITWISE_AND || op == TSR_OP_BITWISE_OR || op == TSR_OP_BITWISE_XOR;
    return highest == TSR_BOOL && is_logic ? tsr_object_bool(result != 0) : tsr_object_int(result);
}

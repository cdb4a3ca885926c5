/* The functions of an integer dtype T. TSR_IS_BOOL is defined if it is bool. */

#ifdef TSR_IS_BOOL
TSR_FUNCTION T F(wrap)(W x)
{
    return x != 0;
}

#define TSR_FROM_INTEGER(x) ((x) != 0)
#define TSR_FROM_FLOAT(re, im) ((re) != 0 || (im) != 0)
#else
TSR_FUNCTION T F(wrap)(W x)
{
    return (T)x;
}

/* A float is cut to an int32, or to an int64 if T needs one, and then wraps. What does not fit, and NaN, counts as the
 * lowest such integer. Those are x86's results, which NumPy passes on. */
#define TSR_FROM_INTEGER(x) ((T)(x))
#define TSR_CUT(type, x, limit) ((type)((x) >= -(limit) && (x) < (limit) ? (x) : -(limit)))
#define TSR_FROM_FLOAT(re, im)                                                                                         \
    ((void)(im), sizeof(T) < 4 || (sizeof(T) == 4 && F(below_zero)((T)-1)) ? (T)TSR_CUT(tsr_int32, re, 2147483648.0F)  \
                 : !F(below_zero)((T)-1) && (re) >= 9223372036854775808.0F                                             \
                     ? (T)((re) < 18446744073709551616.0F ? (tsr_uint64)(re) : 0)                                      \
                     : (T)TSR_CUT(tsr_int64, re, 9223372036854775808.0F))
#endif

/* Spelt so that compilers do not warn of it for an unsigned T. */
TSR_FUNCTION int F(below_zero)(T a)
{
    const T zero = 0;
    return a < zero;
}

TSR_FUNCTION int F(is_minus_one)(T a)
{
    return F(below_zero)(a) && a == (T)-1;
}

TSR_FUNCTION W F(quotient)(T a, T b)
{
    if (b == 0) return 0;
    if (F(is_minus_one)(b)) return 0 - (W)a;
    return (W)(a / b) - (W)(a % b != 0 && F(below_zero)(a) != F(below_zero)(b));
}

TSR_FUNCTION W F(modulo)(T a, T b)
{
    if (b == 0 || F(is_minus_one)(b)) return 0;
    const T rest = (T)(a % b);
    return (W)rest + (rest != 0 && F(below_zero)(rest) != F(below_zero)(b) ? (W)b : 0);
}

TSR_FUNCTION W F(common_divisor)(T a, T b)
{
    W larger = F(below_zero)(a) ? 0 - (W)a : (W)a;
    W smaller = F(below_zero)(b) ? 0 - (W)b : (W)b;
    while (smaller != 0) {
        const W rest = larger % smaller;
        larger = smaller;
        smaller = rest;
    }
    return larger;
}

/* NumPy refuses a negative exponent, which a kernel cannot do. It gives the exact power, cut towards 0. */
TSR_FUNCTION W F(raised)(T a, T b)
{
    if (F(below_zero)(b) && a != 1 && !F(is_minus_one)(a)) return 0;
    W result = 1;
    W factor = (W)a;
    for (W bits = (W)b; bits != 0; bits >>= 1) {
        if (bits & 1) result *= factor;
        factor *= factor;
    }
    return result;
}

TSR_FUNCTION T F(from_int64)(tsr_int64 x)
{
    return TSR_FROM_INTEGER(x);
}

TSR_FUNCTION T F(from_uint64)(tsr_uint64 x)
{
    return TSR_FROM_INTEGER(x);
}

TSR_FUNCTION T F(from_float32)(float re, float im)
{
    return (T)TSR_FROM_FLOAT(re, im);
}

#ifdef TSR_HAS_FLOAT64
TSR_FUNCTION T F(from_float64)(double re, double im)
{
    return (T)TSR_FROM_FLOAT(re, im);
}
#define TSR_ROW_FLOAT64(suffix, arity, value) TSR_DEFINE(double, suffix, arity, value)
#else
#define TSR_ROW_FLOAT64(suffix, arity, value)
#endif

TSR_FUNCTION T F(canonical)(T x)
{
    return x;
}

TSR_FUNCTION T F(identity_add)(void)
{
    return 0;
}

TSR_FUNCTION T F(identity_multiply)(void)
{
    return 1;
}

TSR_FUNCTION T F(identity_maximum)(void)
{
    return (T)((W)F(below_zero)((T)-1) << (8 * sizeof(T) - 1));
}

TSR_FUNCTION T F(identity_minimum)(void)
{
    return F(wrap)(~(W)F(identity_maximum)());
}

#define TSR_ROW_SAME(suffix, arity, value) TSR_DEFINE(T, suffix, arity, F(wrap)((W)(value)))
#define TSR_ROW_REAL TSR_ROW_SAME
#define TSR_ROW_ANY TSR_ROW_SAME
#define TSR_ROW_BOOL(suffix, arity, value) TSR_DEFINE(tsr_bool, suffix, arity, value)
#define TSR_ROW(id, name, arity, kinds, result, on_integer, on_float, on_complex)                                      \
    TSR_ROW_##result(_##name, arity, on_integer)
#include "kernels/scalar/rows.h"

#undef TSR_FROM_INTEGER
#undef TSR_FROM_FLOAT
#undef TSR_CUT
#undef TSR_IS_BOOL

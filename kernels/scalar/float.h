/* The functions of T, which is float32 or float64. */

/* The remainder has the sign of the divisor, as in Python. */
TSR_FUNCTION T F(modulo)(T a, T b)
{
    const T rest = M(fmod)(a, b);
    if (rest == 0) return M(copysign)((T)0, b);
    return (b < 0) != (rest < 0) ? rest + b : rest;
}

/* The quotient agrees with the remainder, which floor(a / b) would not: 1 // 0.1 is 9. */
TSR_FUNCTION T F(quotient)(T a, T b)
{
    if (b == 0) return a / b;
    const T rest = M(fmod)(a, b);
    const T nearly_whole = (a - rest) / b - (T)(rest != 0 && (b < 0) != (rest < 0));
    if (nearly_whole == 0) return M(copysign)((T)0, a / b);
    const T below = M(floor)(nearly_whole);
    return nearly_whole - below > 0.5F ? below + 1 : below;
}

/* An array to a constant power of 2, -1 or 0.5 is a square, a quotient or a root. These have the same bits,
 * except that -0 and -inf to the power 0.5 are as pow gives them, which is what NumPy's scalars do. */
TSR_FUNCTION T F(raised)(T a, T b)
{
    if (b == 2) return a * a;
    if (b == -1) return 1 / a;
    return b == 0.5F && a != 0 && a != -TSR_INFINITY ? M(sqrt)(a) : M(pow)(a, b);
}

TSR_FUNCTION T F(from_int64)(tsr_int64 x)
{
    return (T)x;
}

TSR_FUNCTION T F(from_uint64)(tsr_uint64 x)
{
    return (T)x;
}

TSR_FUNCTION T F(from_float32)(float re, float im)
{
    (void)im;
    return re;
}

#ifdef TSR_HAS_FLOAT64
TSR_FUNCTION T F(from_float64)(double re, double im)
{
    (void)im;
    return (T)re;
}
#endif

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
    return -TSR_INFINITY;
}

TSR_FUNCTION T F(identity_minimum)(void)
{
    return TSR_INFINITY;
}

#define TSR_ROW_SAME(suffix, arity, value) TSR_DEFINE(T, suffix, arity, value)
#define TSR_ROW_REAL TSR_ROW_SAME
#define TSR_ROW_ANY TSR_ROW_SAME
#define TSR_ROW_BOOL(suffix, arity, value) TSR_DEFINE(tsr_bool, suffix, arity, value)
#define TSR_ROW_FLOAT64(suffix, arity, value)
#define TSR_ROW(id, name, arity, kinds, result, on_integer, on_float, on_complex)                                      \
    TSR_ROW_##result(_##name, arity, on_float)
#include "kernels/scalar/rows.h"

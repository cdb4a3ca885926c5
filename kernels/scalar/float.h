/* The functions of T, which is float32 or float64. */

TSR_FUNCTION T F(canonical)(T x)
{
    return x != x ? (T)TSR_NAN : x;
}

/* The remainder has the sign of the divisor, as in Python. Here and below, `rest` is fmod(a, b). */
TSR_FUNCTION T F(modulo_from)(T rest, T b)
{
    if (rest == 0) return M(copysign)((T)0, b);
    return (b < 0) != (rest < 0) ? rest + b : rest;
}

TSR_FUNCTION T F(modulo)(T a, T b)
{
    return F(modulo_from)(M(fmod)(a, b), b);
}

/* The quotient agrees with the remainder, which floor(a / b) would not: 1 // 0.1 is 9. */
TSR_FUNCTION T F(quotient_from)(T rest, T a, T b)
{
    const T nearly_whole = (a - rest) / b - (rest != 0 && (b < 0) != (rest < 0) ? (T)1 : (T)0);
    const T below = M(floor)(nearly_whole);
    if (nearly_whole == 0) return M(copysign)((T)0, a / b);
    return nearly_whole - below > 0.5F ? below + 1 : below;
}

TSR_FUNCTION T F(quotient)(T a, T b)
{
    return b == 0 ? a / b : F(quotient_from)(M(fmod)(a, b), a, b);
}

/* This is hypot, within one epsilon, in steps that vectorise. An infinity wins over a NaN. */
TSR_FUNCTION T F(length)(T a, T b)
{
    const T first = M(fabs)(a);
    const T second = M(fabs)(b);
    const T larger = first > second ? first : second;
    const T up = F(size_scale);
    const T down = 1 / F(size_scale);
    const T scale = larger > F(size_limit) ? down : larger < 1 / F(size_limit) ? up : 1;
    const T scale_back = larger > F(size_limit) ? up : larger < 1 / F(size_limit) ? down : 1;
    const T x = first * scale;
    const T y = second * scale;
    const T size = M(sqrt)(x * x + y * y) * scale_back;
    const T beside_nan = ((first == TSR_INFINITY) | (second == TSR_INFINITY)) ? (T)TSR_INFINITY : (T)TSR_NAN;
    return size == size ? size : beside_nan;
}

/* The product of 1 to TSR_MOST_FACTORS factors. An even power is a square, and an odd one ends with a lone factor. */
TSR_FUNCTION T F(product_of)(T a, int factors)
{
    const T square = a * a;
    const T root = factors < 4 ? a : factors < 6 ? square : square * a;
    if (factors == 1) return a;
    return factors % 2 == 1 ? root * root * a : root * root;
}

/* A negative power scales its base towards 1, so that the product stays normal wherever its inverse is in range. */
TSR_FUNCTION T F(whole_power)(T a, int exponent)
{
    if (exponent >= 0) return exponent == 0 ? 1 : F(product_of)(a, exponent);
    if (exponent == -1) return 1 / a;
    const T scale = M(fabs)(a) > 1 ? 1 / F(power_scale) : F(power_scale);
    return F(product_of)(scale, -exponent) / F(product_of)(a * scale, -exponent);
}

TSR_FUNCTION int F(is_small_whole)(T b)
{
    return M(fabs)(b) <= TSR_MOST_FACTORS && b == (T)(int)b;
}

/* An array to a constant power that is small and whole, or 0.5, is recorded as products, a quotient or a root. These
 * have the same bits, except that -0 and -inf to the power 0.5 are as pow gives them, as for NumPy's scalars. */
TSR_FUNCTION T F(raised)(T a, T b)
{
    if (F(is_small_whole)(b)) return F(whole_power)(a, (int)b);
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

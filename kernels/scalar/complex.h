/* The functions of a complex dtype T. Infinities, NaNs and the signs of zeros follow C11's Annex G, as NumPy does. */

TSR_FUNCTION T F(make)(R re, R im)
{
    const T result = {re, im};
    return result;
}

TSR_FUNCTION T F(canonical)(T a)
{
    return F(make)(a.re != a.re ? (R)TSR_NAN : a.re, a.im != a.im ? (R)TSR_NAN : a.im);
}

TSR_FUNCTION T F(times_i)(T a)
{
    return F(make)(-a.im, a.re);
}

TSR_FUNCTION T F(over_i)(T a)
{
    return F(make)(a.im, -a.re);
}

TSR_FUNCTION T F(swapped)(T a)
{
    return F(make)(a.im, a.re);
}

TSR_FUNCTION T F(scaled)(T a, R factor)
{
    return F(make)(a.re * factor, a.im * factor);
}

TSR_FUNCTION int F(finite_part)(R x)
{
    return M(fabs)(x) < TSR_INFINITY;
}

TSR_FUNCTION int F(infinite_part)(R x)
{
    return M(fabs)(x) == TSR_INFINITY;
}

TSR_FUNCTION int F(has_nan)(T a)
{
    return a.re != a.re || a.im != a.im;
}

/* By real part, then imaginary. A number with a NaN is neither before nor after another. */
TSR_FUNCTION int F(before)(T a, T b)
{
    return (a.re < b.re && a.im == a.im && b.im == b.im) || (a.re == b.re && a.im < b.im);
}

TSR_FUNCTION int F(not_after)(T a, T b)
{
    return F(before)(a, b) || (a.re == b.re && a.im == b.im);
}

TSR_FUNCTION T F(product)(T a, T b)
{
    return F(make)(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
}

/* Smith's method: dividing through by the larger part of b avoids overflow. */
TSR_FUNCTION T F(quotient)(T a, T b)
{
    if (b.re == 0 && b.im == 0) return F(make)(a.re / M(fabs)(b.re), a.im / M(fabs)(b.im));
    if (M(fabs)(b.re) >= M(fabs)(b.im)) {
        const R ratio = b.im / b.re;
        const R scale = 1 / (b.re + b.im * ratio);
        return F(make)((a.re + a.im * ratio) * scale, (a.im - a.re * ratio) * scale);
    }
    const R ratio = b.re / b.im;
    const R scale = 1 / (b.im + b.re * ratio);
    return F(make)((a.re * ratio + a.im) * scale, (a.im * ratio - a.re) * scale);
}

TSR_FUNCTION R F(size)(T a)
{
    return F(length)(a.re, a.im);
}

TSR_FUNCTION T F(direction)(T a)
{
    if (F(infinite_part)(a.re) && F(infinite_part)(a.im)) return F(make)(TSR_NAN, TSR_NAN);
    if (F(infinite_part)(a.re)) return F(make)(M(copysign)((R)1, a.re), 0);
    if (F(infinite_part)(a.im)) return F(make)(0, M(copysign)((R)1, a.im));
    R size = M(hypot)(a.re, a.im);
    if (F(infinite_part)(size)) {
        a = F(make)(a.re / 2, a.im / 2);
        size = M(hypot)(a.re, a.im);
    }
    return size == 0 ? F(make)(0, 0) : F(canonical)(F(make)(a.re / size, a.im / size));
}

/* The square root of a power of two that takes a number away from overflow and from the subnormals. */
TSR_FUNCTION R F(root_of_scale)(T a)
{
    const R larger = M(fmax)(M(fabs)(a.re), M(fabs)(a.im));
    if (larger > 1e37F) return 0.5F;
    return larger < 1e-30F ? 1073741824.0F : 1.0F;
}

TSR_FUNCTION T F(root)(T a)
{
    if (F(infinite_part)(a.im)) return F(make)(TSR_INFINITY, a.im);
    if (a.re == 0 && a.im == 0) return F(make)(0, a.im);
    if (F(infinite_part)(a.re)) {
        const R small = a.im * 0;
        return a.re > 0 ? F(make)(a.re, small) : F(make)(M(fabs)(small), M(copysign)(a.re, a.im));
    }
    const R scale = F(root_of_scale)(a);
    const R re = a.re * scale * scale;
    const R im = a.im * scale * scale;
    const R larger = M(sqrt)((M(fabs)(re) + M(hypot)(re, im)) / 2) / scale;
    const R smaller = a.im / (2 * larger);
    return F(canonical)(a.re >= 0 ? F(make)(larger, smaller) : F(make)(M(fabs)(smaller), M(copysign)(larger, a.im)));
}

/* Give e^x * factor * scale, even where e^x overflows. The scale comes last, as the factor may be subnormal. */
TSR_FUNCTION R F(grown)(R x, R factor, R scale)
{
    if (x < 80) return M(exp)(x) * factor * scale;
    const R half_way = M(exp)(x / 2);
    if (F(finite_part)(half_way)) return half_way * factor * (half_way * scale);
    const R quarter_way = M(exp)(x / 4);
    return quarter_way * factor * quarter_way * quarter_way * (quarter_way * scale);
}

TSR_FUNCTION T F(exponential)(T a)
{
    if (a.im == 0) return F(make)(M(exp)(a.re), a.im);
    if (F(infinite_part)(a.re) && !F(finite_part)(a.im)) return a.re < 0 ? F(make)(0, 0) : F(make)(a.re, TSR_NAN);
    return F(make)(F(grown)(a.re, M(cos)(a.im), 1), F(grown)(a.re, M(sin)(a.im), 1));
}

TSR_FUNCTION T F(exponential_less_one)(T a)
{
    const R half_sine = M(sin)(a.im / 2);
    return F(make)(M(expm1)(a.re) * M(cos)(a.im) - 2 * half_sine * half_sine, M(exp)(a.re) * M(sin)(a.im));
}

TSR_FUNCTION T F(logarithm)(T a)
{
    const R angle = M(atan2)(a.im, a.re);
    const R scale = F(root_of_scale)(a);
    const R size = M(hypot)(a.re * scale * scale, a.im * scale * scale);
    if (scale != 1) return F(make)(M(log)(size) - 2 * M(log)(scale), angle);
    if (!(size > 0.75F && size < 1.5F)) return F(make)(M(log)(size), angle);
    /* Near the unit circle, rounding the size would lose the result. */
    const R larger = M(fmax)(M(fabs)(a.re), M(fabs)(a.im));
    const R smaller = M(fmin)(M(fabs)(a.re), M(fabs)(a.im));
    return F(make)(M(log1p)((larger - 1) * (larger + 1) + smaller * smaller) / 2, angle);
}

/* These two give sinh(x) * factor and cosh(x) * factor, which may be finite where sinh and cosh are not. */
TSR_FUNCTION R F(sinh_times)(R x, R factor)
{
    return M(fabs)(x) < 80 ? M(sinh)(x) * factor : F(grown)(M(fabs)(x), factor, M(copysign)((R)0.5F, x));
}

TSR_FUNCTION R F(cosh_times)(R x, R factor)
{
    return M(fabs)(x) < 80 ? M(cosh)(x) * factor : F(grown)(M(fabs)(x), factor, 0.5F);
}

TSR_FUNCTION T F(hyperbolic_sine)(T a)
{
    if (a.im == 0) return F(make)(M(sinh)(a.re), a.im);
    if (!F(finite_part)(a.im) && (a.re == 0 || F(infinite_part)(a.re))) return F(make)(M(fabs)(a.re), TSR_NAN);
    return F(make)(F(sinh_times)(a.re, M(cos)(a.im)), F(cosh_times)(a.re, M(sin)(a.im)));
}

TSR_FUNCTION T F(hyperbolic_cosine)(T a)
{
    if (a.im == 0) return F(make)(M(cosh)(a.re), a.im * M(copysign)((R)1, a.re));
    if (!F(finite_part)(a.im) && a.re == 0) return F(make)(TSR_NAN, 0);
    if (!F(finite_part)(a.im) && F(infinite_part)(a.re)) return F(make)(TSR_INFINITY, TSR_NAN);
    return F(make)(F(cosh_times)(a.re, M(cos)(a.im)), F(sinh_times)(a.re, M(sin)(a.im)));
}

TSR_FUNCTION T F(hyperbolic_tangent)(T a)
{
    if (a.im == 0) return F(make)(M(tanh)(a.re), a.im);
    if (!F(finite_part)(a.im) && a.re == 0) return F(make)(a.re, TSR_NAN);
    if (!F(finite_part)(a.im))
        return F(infinite_part)(a.re) ? F(make)(M(copysign)((R)1, a.re), 0) : F(make)(TSR_NAN, TSR_NAN);
    const R sine = M(sin)(a.im);
    const R cosine = M(cos)(a.im);
    if (M(fabs)(a.re) > 22) return F(make)(M(copysign)((R)1, a.re), 4 * sine * cosine * M(exp)(-2 * M(fabs)(a.re)));
    const R growth = M(sinh)(a.re);
    const R divisor = growth * growth + cosine * cosine;
    return F(make)(growth * M(cosh)(a.re) / divisor, sine * cosine / divisor);
}

/* Beyond this size, the inverse functions have their limiting forms to the last bit. */
TSR_FUNCTION int F(is_far)(T a)
{
    return M(fabs)(a.re) > 1e9F || M(fabs)(a.im) > 1e9F;
}

/* The inverse sine and cosine are made of the roots of 1 - a and 1 + a, in whose products nothing cancels: Kahan,
 * "Branch cuts for complex elementary functions", 1987. This is the imaginary part of the sine's. */
TSR_FUNCTION R F(inverse_growth)(T a, T below, T above)
{
    if (F(is_far)(a)) return M(copysign)(F(logarithm)(a).re + M(log)((R)2), a.im);
    return M(asinh)(below.re * above.im - below.im * above.re);
}

TSR_FUNCTION T F(inverse_sine)(T a)
{
    if (a.re == 0) return F(make)(a.re, M(asinh)(a.im));
    const T below = F(root)(F(make)(1 - a.re, -a.im));
    const T above = F(root)(F(make)(1 + a.re, a.im));
    const R cosine = F(is_far)(a) ? M(fabs)(a.im) : below.re * above.re - below.im * above.im;
    return F(make)(M(atan2)(a.re, cosine), F(inverse_growth)(a, below, above));
}

TSR_FUNCTION T F(inverse_cosine)(T a)
{
    if (a.re == 0) return F(make)(M(acos)(a.re), -M(asinh)(a.im));
    const T below = F(root)(F(make)(1 - a.re, -a.im));
    const T above = F(root)(F(make)(1 + a.re, a.im));
    const R angle = F(is_far)(a) ? M(atan2)(M(fabs)(a.im), a.re) : 2 * M(atan2)(below.re, above.re);
    return F(make)(angle, -F(inverse_growth)(a, below, above));
}

TSR_FUNCTION T F(inverse_hyperbolic_cosine)(T a)
{
    const T angle = F(inverse_cosine)(a);
    return F(make)(M(fabs)(angle.im), M(copysign)(angle.re, a.im));
}

TSR_FUNCTION T F(inverse_hyperbolic_tangent)(T a)
{
    if (a.re == 0) return F(make)(a.re, M(atan)(a.im));
    const R right_angle = M(copysign)(M(acos)((R)0), a.im);
    if (F(infinite_part)(a.re) || F(infinite_part)(a.im))
        return F(make)(M(copysign)((R)0, a.re), a.im != a.im ? a.im : right_angle);
    if (F(is_far)(a) && !F(has_nan)(a)) {
        const R half_size = F(size)(F(scaled)(a, 0.5F));
        return F(make)(a.re / 4 / half_size / half_size, right_angle - a.im / 4 / half_size / half_size);
    }
    const R x = M(fabs)(a.re);
    const R gap = F(length)(1 - x, a.im);
    const R growth = gap < 0.25F ? M(log)(F(length)(1 + x, a.im)) - M(log)(gap) : M(log1p)(4 * x / (gap * gap)) / 2;
    return F(make)(M(copysign)(growth / 2, a.re), M(atan2)(2 * a.im, (1 - x) * (1 + x) - a.im * a.im) / 2);
}

/* Small whole exponents multiply, as NumPy's do, so that 1j ** 2 is exactly -1. The powers 0.5 and -1 have
 * the bits of the root and the quotient that stand for them where the exponent is a constant. */
TSR_FUNCTION T F(raised)(T a, T b)
{
    if (b.re == 0 && b.im == 0) return F(make)(1, 0);
    if (a.re == 0 && a.im == 0) return b.re > 0 ? F(make)(0, 0) : F(make)(TSR_NAN, TSR_NAN);
    const int is_simple = b.im == 0 && F(finite_part)(a.re) && F(finite_part)(a.im);
    if (is_simple && b.re == 0.5F) return F(root)(a);
    if (is_simple && b.re == -1) return F(quotient)(F(make)(1, 0), a);
    if (b.im != 0 || !(M(fabs)(b.re) < 100) || b.re != M(floor)(b.re))
        return F(exponential)(F(product)(b, F(logarithm)(a)));
    if (b.re == 1) return a;
    if (b.re == 2) return F(product)(a, a);
    if (b.re == 3) return F(product)(a, F(product)(a, a));
    T result = F(make)(1, 0);
    for (int bits = (int)M(fabs)(b.re); bits != 0; bits >>= 1) {
        if (bits & 1) result = F(product)(result, a);
        a = F(product)(a, a);
    }
    return b.re < 0 ? F(quotient)(F(make)(1, 0), result) : result;
}

TSR_FUNCTION T F(from_int64)(tsr_int64 x)
{
    return F(make)((R)x, 0);
}

TSR_FUNCTION T F(from_uint64)(tsr_uint64 x)
{
    return F(make)((R)x, 0);
}

TSR_FUNCTION T F(from_float32)(float re, float im)
{
    return F(make)(re, im);
}

#ifdef TSR_HAS_FLOAT64
TSR_FUNCTION T F(from_float64)(double re, double im)
{
    return F(make)((R)re, (R)im);
}
#endif

TSR_FUNCTION T F(identity_add)(void)
{
    return F(make)(0, 0);
}

TSR_FUNCTION T F(identity_multiply)(void)
{
    return F(make)(1, 0);
}

TSR_FUNCTION T F(identity_maximum)(void)
{
    return F(make)(-TSR_INFINITY, -TSR_INFINITY);
}

TSR_FUNCTION T F(identity_minimum)(void)
{
    return F(make)(TSR_INFINITY, TSR_INFINITY);
}

#define TSR_ROW_SAME(suffix, arity, value) TSR_DEFINE(T, suffix, arity, value)
#define TSR_ROW_REAL(suffix, arity, value) TSR_DEFINE(R, suffix, arity, value)
#define TSR_ROW_ANY TSR_ROW_SAME
#define TSR_ROW_BOOL(suffix, arity, value) TSR_DEFINE(tsr_bool, suffix, arity, value)
#define TSR_ROW_FLOAT64(suffix, arity, value)
#define TSR_ROW(id, name, arity, kinds, result, on_integer, on_float, on_complex)                                      \
    TSR_ROW_##result(_##name, arity, on_complex)
#include "kernels/scalar/rows.h"

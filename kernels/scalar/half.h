/* The functions of T, which is float16: those of float32, which must come first, rounded once. */

typedef union tsr_float_bits {
    float value;
    tsr_uint32 bits;
} tsr_float_bits;

/* NVIDIA's devices round any NaN to 0x7fff. Reproducible sums need the one that the CPU gives. */
#define TSR_USUAL_HALF(bits) ((bits) == 0x7fffU ? 0x7e00U : (bits))

#if defined(__OPENCL_VERSION__) || defined(__OPENCL_C_VERSION__)
TSR_FUNCTION float F(widen)(T x)
{
    return vload_half(0, (const __private half *)&x);
}

TSR_FUNCTION T F(narrow)(float x)
{
    T bits;
    vstore_half_rte(x, 0, (__private half *)&bits);
    return TSR_USUAL_HALF(bits);
}
#elif defined(__CUDACC__)
TSR_FUNCTION float F(widen)(T x)
{
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(x));
    return value;
}

TSR_FUNCTION T F(narrow)(float x)
{
    T bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return TSR_USUAL_HALF(bits);
}
#else
/* Both select among cases that are all computed, so that loops of them vectorise. A subnormal counts units of 2^-24,
 * which is also the last place of the floats from 0.5 to 1: the float unit converts and rounds it there. */
TSR_FUNCTION float F(widen)(T x)
{
    const tsr_uint32 size = x & 0x7fffU;
    const tsr_float_bits tiny = {.value = (float)(tsr_int32)size * 0x1p-24F};
    const tsr_uint32 rebased = (size << 13) + ((size >= 0x7c00U ? 224U : 112U) << 23);
    const tsr_float_bits result = {.bits = (size < 0x400U ? tiny.bits : rebased) | ((x & 0x8000U) << 16)};
    return result.value;
}

TSR_FUNCTION T F(narrow)(float x)
{
    const tsr_float_bits given = {.value = x};
    const tsr_uint32 size = given.bits & 0x7fffffffU;
    const tsr_float_bits tiny = {.value = fabsf(x) + 0.5F};
    const tsr_uint32 normal = (size - (112U << 23) + 0xfffU + ((size >> 13) & 1)) >> 13;
    const tsr_uint32 finite = size < (113U << 23) ? tiny.bits - 0x3f000000U : normal;
    const tsr_uint32 beyond = size > 0x7f800000U ? 0x7e00U : 0x7c00U;
    return (T)((size < (143U << 23) ? finite : beyond) | ((given.bits >> 16) & 0x8000U));
}
#endif

TSR_FUNCTION T F(canonical)(T x)
{
    return (x & 0x7fffU) > 0x7c00U ? 0x7e00U : x;
}

/* Every integer that float32 would round is beyond float16's range. */
TSR_FUNCTION T F(from_int64)(tsr_int64 x)
{
    return F(narrow)((float)x);
}

TSR_FUNCTION T F(from_uint64)(tsr_uint64 x)
{
    return F(narrow)((float)x);
}

TSR_FUNCTION T F(from_float32)(float re, float im)
{
    (void)im;
    return F(narrow)(re);
}

#ifdef TSR_HAS_FLOAT64
/* Going to the odd one of the two nearest floats makes no false tie, so the two roundings act as one. */
TSR_FUNCTION T F(from_float64)(double re, double im)
{
    (void)im;
    tsr_float_bits between;
    between.value = (float)re;
    const double size = fabs(re);
    const double rounded_size = fabs((double)between.value);
    between.bits = (between.bits - (rounded_size > size)) | (rounded_size != size);
    return F(narrow)(between.value);
}
#endif

TSR_FUNCTION T F(identity_add)(void)
{
    return F(narrow)(tsr_float32_identity_add());
}

TSR_FUNCTION T F(identity_multiply)(void)
{
    return F(narrow)(tsr_float32_identity_multiply());
}

TSR_FUNCTION T F(identity_maximum)(void)
{
    return F(narrow)(tsr_float32_identity_maximum());
}

TSR_FUNCTION T F(identity_minimum)(void)
{
    return F(narrow)(tsr_float32_identity_minimum());
}

/* The next float32 would round back to `a`, so this stands in for float32's nextafter in the rows below. */
TSR_FUNCTION float F(neighbour)(float a, float b)
{
    if (a != a || b != b) return a + b;
    if (a == b) return b;
    if (a == 0) return b > 0 ? 0x1p-24F : -0x1p-24F;
    return F(widen)((T)(F(narrow)(a) + ((a < b) == (a > 0) ? 1 : -1)));
}
#define tsr_float32_nextafter tsr_float16_neighbour

#define TSR_WIDENED_1 F(widen)(a)
#define TSR_WIDENED_2 F(widen)(a), F(widen)(b)
#define TSR_WIDENED_3 c, F(widen)(a), F(widen)(b)
#define TSR_ROW_SAME(suffix, arity, value) TSR_DEFINE(T, suffix, arity, F(narrow)(value))
#define TSR_ROW_REAL TSR_ROW_SAME
#define TSR_ROW_ANY TSR_ROW_SAME
#define TSR_ROW_BOOL(suffix, arity, value) TSR_DEFINE(tsr_bool, suffix, arity, value)
#define TSR_ROW_FLOAT64(suffix, arity, value)
#define TSR_ROW(id, name, arity, kinds, result, on_integer, on_float, on_complex)                                      \
    TSR_ROW_##result(_##name, arity, tsr_float32_##name(TSR_WIDENED_##arity))
#include "kernels/scalar/rows.h"

#undef tsr_float32_nextafter

/* Loops that take the maths functions of float32 and float64 from a vector library, in place of libm's.
 *
 * A last few elements are padded to a vector, so an element's bits never depend on where it lies. For the same reason
 * SLEEF's are its "finz" functions: the plain ones choose one range reduction for the whole vector.
 *
 * A few elements are exceptions. In float64, SLEEF's exp and pow overflow early, and its tan rounds the smallest number
 * to 0. Its hyperbolic functions and their inverses overflow early in both dtypes, and its asinh too loses
 * the smallest number. The table also has its own forms for
 * simple powers. */
#ifndef TSR_KERNELS_CPU_VECTOR_MATHS_H
#define TSR_KERNELS_CPU_VECTOR_MATHS_H

#include "kernels/cpu/vector/exceptions.h"
#include "kernels/scalar/functions.h"

#if defined(TSR_LOOPS_BASELINE) || !(defined(TSR_HAS_SLEEF) || defined(TSR_HAS_LIBMVEC))
static inline void fill_maths(tsr_loops *loops)
{
    loops->maths = "libm";
}
#else

#ifdef TSR_LOOPS_AVX512
#define SLEEF_floats(name, operands) Sleef_finz_##name##f16_u10avx512f
#define SLEEF_doubles(name, operands) Sleef_finz_##name##d8_u10avx512f
#define LIBMVEC_floats(name, operands) _ZGVeN16##operands##_##name##f
#define LIBMVEC_doubles(name, operands) _ZGVeN8##operands##_##name
#else
#define SLEEF_floats(name, operands) Sleef_finz_##name##f8_u10avx2
#define SLEEF_doubles(name, operands) Sleef_finz_##name##d4_u10avx2
#define LIBMVEC_floats(name, operands) _ZGVdN8##operands##_##name##f
#define LIBMVEC_doubles(name, operands) _ZGVdN4##operands##_##name
#endif

#ifdef TSR_HAS_SLEEF
#define LIBRARY_NAME "SLEEF"
#define BEST_floats SLEEF_floats
#define BEST_doubles SLEEF_doubles
#else
#define LIBRARY_NAME "libmvec"
#define BEST_floats LIBMVEC_floats
#define BEST_doubles LIBMVEC_doubles
#endif

/* clang-format off */
/* SLEEF's log1p overflows for the largest numbers. */
#ifdef TSR_HAS_LIBMVEC
#define LOG1P(X) X(TSR_OP_LOG1P, log1p, log1p, v, LIBMVEC, NEVER)
#else
#define LOG1P(X)
#endif
/* A row is: the operation, its names in the table and in the library, its operands, the library, and its exceptions. */
#define FUNCTIONS(X) \
    X(TSR_OP_EXP,     exp,     exp,   v,  BEST, NEAR_OVERFLOW) \
    X(TSR_OP_EXPM1,   expm1,   expm1, v,  BEST, NEVER) \
    X(TSR_OP_LOG,     log,     log,   v,  BEST, NEVER) \
    X(TSR_OP_SIN,     sin,     sin,   v,  BEST, NEVER) \
    X(TSR_OP_COS,     cos,     cos,   v,  BEST, NEVER) \
    X(TSR_OP_TAN,     tan,     tan,   v,  BEST, SMALLEST) \
    X(TSR_OP_TANH,    tanh,    tanh,  v,  BEST, NEVER) \
    X(TSR_OP_SINH,    sinh,    sinh,  v,  BEST, LARGE) \
    X(TSR_OP_COSH,    cosh,    cosh,  v,  BEST, LARGE) \
    X(TSR_OP_ARCSIN,  arcsin,  asin,  v,  BEST, NEVER) \
    X(TSR_OP_ARCCOS,  arccos,  acos,  v,  BEST, NEVER) \
    X(TSR_OP_ARCTAN,  arctan,  atan,  v,  BEST, NEVER) \
    X(TSR_OP_ARCSINH, arcsinh, asinh, v,  BEST, EXTREME) \
    X(TSR_OP_ARCCOSH, arccosh, acosh, v,  BEST, EXTREME) \
    X(TSR_OP_ARCTANH, arctanh, atanh, v,  BEST, NEVER) \
    X(TSR_OP_EXP2,    exp2,    exp2,  v,  BEST, NEVER) \
    X(TSR_OP_LOG2,    log2,    log2,  v,  BEST, NEVER) \
    X(TSR_OP_LOG10,   log10,   log10, v,  BEST, NEVER) \
    X(TSR_OP_CBRT,    cbrt,    cbrt,  v,  BEST, NEVER) \
    X(TSR_OP_ERF,     erf,     erf,   v,  BEST, NEVER) \
    X(TSR_OP_POWER,   power,   pow,   vv, BEST, SIMPLE_OR_HUGE) \
    X(TSR_OP_ARCTAN2, arctan2, atan2, vv, BEST, NEVER) \
    LOG1P(X)
/* clang-format on */

#define SUSPECT_NEVER_float(a, b) 0
#define SUSPECT_NEVER_double(a, b) 0
#define CONFIRM_NEVER(a, b, result) false

#define SUSPECT_NEAR_OVERFLOW_float(a, b) 0
#define SUSPECT_NEAR_OVERFLOW_double(a, b) bits_of_double(709 - (a))
#define CONFIRM_NEAR_OVERFLOW(a, b, result) (((result) == INFINITY) & ((a) < 710))

#define SUSPECT_LARGE_float(a, b) bits_of_float(88 - fabsf(a))
#define SUSPECT_LARGE_double(a, b) bits_of_double(709 - fabs(a))
#define CONFIRM_LARGE(a, b, result) true

#define SUSPECT_SMALLEST_float(a, b) 0
#define SUSPECT_SMALLEST_double(a, b) ((bits_of_double(a) & INT64_MAX) - 2)
#define CONFIRM_SMALLEST(a, b, result) (((result) == 0) & ((a) != 0))

#define SUSPECT_EXTREME_float(a, b) (bits_of_float(0x1p60F - fabsf(a)) | ((bits_of_float(a) & INT32_MAX) - 2))
#define SUSPECT_EXTREME_double(a, b) (bits_of_double(0x1p500 - fabs(a)) | SUSPECT_SMALLEST_double(a, b))
#define CONFIRM_EXTREME(a, b, result) ((a) != 0)

/* Overflow needs an exponent beyond 15, or a base beyond 2^64 or 2^-64. */
#define IS_SIMPLE(b, f) ((((b) == rint##f(b)) & (fabs##f(b) <= TSR_MOST_FACTORS)) | ((b) == 0.5F))
#define SUSPECT_SIMPLE_OR_HUGE_float(a, b) (IS_SIMPLE(b, f) ? -1 : 0)
#define SUSPECT_HUGE(a, b)                                                                                             \
    (bits_of_double(15 - fabs(b)) | bits_of_double(0x1p64 - fabs(a)) | bits_of_double(fabs(a) - 0x1p-64))
#define SUSPECT_SIMPLE_OR_HUGE_double(a, b) ((IS_SIMPLE(b, ) ? (int64_t)-1 : 0) | SUSPECT_HUGE(a, b))
#define CONFIRM_SIMPLE_OR_HUGE(a, b, result)                                                                           \
    (IS_SIMPLE((double)(b), ) | ((result) == INFINITY) | ((result) == -INFINITY))

#define LIBRARY_LOOP(loop, vector, function, operands)                                                                 \
    vector function ARGUMENTS_##operands(vector, vector);                                                              \
    static inline void loop##_step(size_t at, size_t bytes, char *out, const char *first, const char *second)          \
    {                                                                                                                  \
        vector a = (vector){0} + 1;                                                                                    \
        vector b = a;                                                                                                  \
        memcpy(&a, first + at, bytes);                                                                                 \
        memcpy(&b, second + at, bytes);                                                                                \
        a = function ARGUMENTS_##operands(a, b);                                                                       \
        memcpy(out + at, &a, bytes);                                                                                   \
    }                                                                                                                  \
    static void loop(int64_t count, void *out, const void *first, const void *second)                                  \
    {                                                                                                                  \
        const size_t bytes = (size_t)count * sizeof((vector){0})[0];                                                   \
        size_t at = 0;                                                                                                 \
        for (; at + VECTOR_BYTES <= bytes; at += VECTOR_BYTES) loop##_step(at, VECTOR_BYTES, out, first, second);      \
        if (at < bytes) loop##_step(at, bytes - at, out, first, second);                                               \
    }

#define MATHS_LOOPS(op, name, symbol, operands, library, exceptions)                                                   \
    LIBRARY_LOOP(name##_of_floats_quickly, floats, library##_floats(symbol, operands), operands)                       \
    LIBRARY_LOOP(name##_of_doubles_quickly, doubles, library##_doubles(symbol, operands), operands)                    \
    WITH_EXCEPTIONS(name##_of_floats, float, tsr_float32_##name, operands, exceptions)                                 \
    WITH_EXCEPTIONS(name##_of_doubles, double, tsr_float64_##name, operands, exceptions)
FUNCTIONS(MATHS_LOOPS)

#define MATHS_ENTRIES(op, name, ...)                                                                                   \
    loops->apply[TSR_FLOAT32][op] = name##_of_floats;                                                                  \
    loops->apply[TSR_FLOAT64][op] = name##_of_doubles;

static inline void fill_maths(tsr_loops *loops)
{
    loops->maths = LIBRARY_NAME;
    FUNCTIONS(MATHS_ENTRIES)
}

#endif
#endif

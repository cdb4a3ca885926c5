/* Loops that take the maths functions of float32 and float64 from a vector library, in place of libm's.
 *
 * A last few elements are padded to a vector, so an element's bits never depend on where it lies. For the same reason
 * SLEEF's are its "finz" functions: the plain ones choose one range reduction for the whole vector. */
#ifndef TSR_KERNELS_VECTOR_MATHS_H
#define TSR_KERNELS_VECTOR_MATHS_H

#include "kernels/loops.h"
#include "kernels/vector/machine.h"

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
#define LOG1P(X) X(TSR_OP_LOG1P, log1p, v, LIBMVEC)
#else
#define LOG1P(X)
#endif
#define FUNCTIONS(X) \
    X(TSR_OP_EXP,     exp,   v,  BEST) \
    X(TSR_OP_EXPM1,   expm1, v,  BEST) \
    X(TSR_OP_LOG,     log,   v,  BEST) \
    X(TSR_OP_SIN,     sin,   v,  BEST) \
    X(TSR_OP_COS,     cos,   v,  BEST) \
    X(TSR_OP_TAN,     tan,   v,  BEST) \
    X(TSR_OP_TANH,    tanh,  v,  BEST) \
    X(TSR_OP_POWER,   pow,   vv, BEST) \
    X(TSR_OP_ARCTAN2, atan2, vv, BEST) \
    LOG1P(X)
/* clang-format on */

#define ARGUMENTS_v(a, b) (a)
#define ARGUMENTS_vv(a, b) (a, b)
#define SECOND_v first
#define SECOND_vv second

#define MATHS_LOOP(loop, vector, function, operands)                                                                   \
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
    static void loop(int64_t count, void *out, const void *first, const void *second, const void *third)               \
    {                                                                                                                  \
        (void)second, (void)third;                                                                                     \
        const size_t bytes = (size_t)count * sizeof((vector){0})[0];                                                   \
        size_t at = 0;                                                                                                 \
        for (; at + VECTOR_BYTES <= bytes; at += VECTOR_BYTES)                                                         \
            loop##_step(at, VECTOR_BYTES, out, first, SECOND_##operands);                                              \
        if (at < bytes) loop##_step(at, bytes - at, out, first, SECOND_##operands);                                    \
    }
#define MATHS_LOOPS(op, name, operands, library)                                                                       \
    MATHS_LOOP(name##_of_floats, floats, library##_floats(name, operands), operands)                                   \
    MATHS_LOOP(name##_of_doubles, doubles, library##_doubles(name, operands), operands)
FUNCTIONS(MATHS_LOOPS)

#define MATHS_ENTRIES(op, name, operands, library)                                                                     \
    loops->apply[TSR_FLOAT32][op] = name##_of_floats;                                                                  \
    loops->apply[TSR_FLOAT64][op] = name##_of_doubles;

static inline void fill_maths(tsr_loops *loops)
{
    loops->maths = LIBRARY_NAME;
    FUNCTIONS(MATHS_ENTRIES)
}

#endif
#endif

/* Loops that take the maths functions of float32 and float64 from a vector library, in place of libm's.
 *
 * A last few elements are padded to a vector, so an element's bits never depend on where it lies. For the same reason
 * SLEEF's are its "finz" functions: the plain ones choose one range reduction for the whole vector.
 *
 * A few elements are exceptions, and take the table's own function. In float64, SLEEF's exp and pow overflow early, and
 * its tan rounds the smallest number to 0. The table also has exact forms for three powers. A test after each call of
 * the library would be slow, so a quick pass over a batch's operands first says whether it can hold an exception. */
#ifndef TSR_KERNELS_CPU_VECTOR_MATHS_H
#define TSR_KERNELS_CPU_VECTOR_MATHS_H

#include "kernels/cpu/loops.h"
#include "kernels/cpu/vector/machine.h"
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
    X(TSR_OP_POWER,   power,   pow,   vv, BEST, SIMPLE_OR_HUGE) \
    X(TSR_OP_ARCTAN2, arctan2, atan2, vv, BEST, NEVER) \
    LOG1P(X)
/* clang-format on */

/* An integer of the float's size with its bits, so that it is negative if the float is. */
static inline int32_t bits_of_float(float x)
{
    int32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

static inline int64_t bits_of_double(double x)
{
    int64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

/* For each kind of exception, SUSPECT is negative if an element with these operands may be one, and CONFIRM says
 * whether it is. Signs of differences are quicker to gather than comparisons. */
#define SUSPECT_NEVER_float(a, b) 0
#define SUSPECT_NEVER_double(a, b) 0
#define CONFIRM_NEVER(a, b, result) false

#define SUSPECT_NEAR_OVERFLOW_float(a, b) 0
#define SUSPECT_NEAR_OVERFLOW_double(a, b) bits_of_double(709 - (a))
#define CONFIRM_NEAR_OVERFLOW(a, b, result) (((result) == INFINITY) & ((a) < 710))

#define SUSPECT_SMALLEST_float(a, b) 0
#define SUSPECT_SMALLEST_double(a, b) ((bits_of_double(a) & INT64_MAX) - 2)
#define CONFIRM_SMALLEST(a, b, result) (((result) == 0) & ((a) != 0))

/* The three powers have no fraction bits, and are within 3 of 0. Overflow needs an exponent beyond 15, or a base beyond
 * 2^64 or 2^-64. */
#define SUSPECT_SIMPLE_OR_HUGE_float(a, b) (((bits_of_float(b) & 0x7fffff) - 1) & bits_of_float(fabsf(b) - 3))
#define SUSPECT_SIMPLE(b) (((bits_of_double(b) & 0xfffffffffffff) - 1) & bits_of_double(fabs(b) - 3))
#define SUSPECT_HUGE(a, b)                                                                                             \
    (bits_of_double(15 - fabs(b)) | bits_of_double(0x1p64 - fabs(a)) | bits_of_double(fabs(a) - 0x1p-64))
#define SUSPECT_SIMPLE_OR_HUGE_double(a, b) (SUSPECT_SIMPLE(b) | SUSPECT_HUGE(a, b))
#define CONFIRM_SIMPLE_OR_HUGE(a, b, result)                                                                           \
    (((b) == 2) | ((b) == -1) | ((b) == 0.5F) | ((result) == INFINITY) | ((result) == -INFINITY))

#define ARGUMENTS_v(a, b) (a)
#define ARGUMENTS_vv(a, b) (a, b)
#define SECOND_v first
#define SECOND_vv second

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

/* The result may replace an operand, so a batch with suspects has the library's results put aside. The search for
 * suspects takes a batch's two halves at once, since one chain of ORs would bound its speed. */
enum { MATHS_BATCH = 512 };
#define MATHS_LOOP(loop, type, own_function, operands, exceptions)                                                     \
    static inline bool loop##_has_suspect(int64_t count, const type *a, const type *b)                                 \
    {                                                                                                                  \
        (void)a, (void)b;                                                                                              \
        const int64_t later = count / 2;                                                                               \
        __typeof__(bits_of_##type(0)) signs = 0;                                                                       \
        _Pragma("GCC unroll 4") for (int64_t i = 0; i < count - later; i++) signs |=                                   \
            SUSPECT_##exceptions##_##type(a[i], b[i]) | SUSPECT_##exceptions##_##type(a[later + i], b[later + i]);     \
        return signs < 0;                                                                                              \
    }                                                                                                                  \
    static inline int loop##_is_exception(type a, type b, type result)                                                 \
    {                                                                                                                  \
        (void)a, (void)b, (void)result;                                                                                \
        return (SUSPECT_##exceptions##_##type(a, b) < 0) & CONFIRM_##exceptions(a, b, result);                         \
    }                                                                                                                  \
    static inline void loop##_batch(int64_t count, type *out, const type *a, const type *b)                            \
    {                                                                                                                  \
        if (!loop##_has_suspect(count, a, b)) {                                                                        \
            loop##_library(count, out, a, b);                                                                          \
            return;                                                                                                    \
        }                                                                                                              \
        type results[MATHS_BATCH];                                                                                     \
        loop##_library(count, results, a, b);                                                                          \
        __typeof__(bits_of_##type(0)) found = 0;                                                                       \
        for (int64_t i = 0; i < count; i++) found += loop##_is_exception(a[i], b[i], results[i]);                      \
        for (int64_t i = 0; found > 0 && i < count; i++)                                                               \
            if (loop##_is_exception(a[i], b[i], results[i]))                                                           \
                results[i] = own_function ARGUMENTS_##operands(a[i], b[i]);                                            \
        memcpy(out, results, (size_t)count * sizeof *out);                                                             \
    }                                                                                                                  \
    static void loop(int64_t count, void *out, const void *first, const void *second, const void *third)               \
    {                                                                                                                  \
        (void)second, (void)third;                                                                                     \
        for (int64_t at = 0; at < count; at += MATHS_BATCH)                                                            \
            loop##_batch(tsr_min64(count - at, MATHS_BATCH), (type *)out + at, (const type *)first + at,               \
                         (const type *)SECOND_##operands + at);                                                        \
    }
#define MATHS_LOOPS(op, name, symbol, operands, library, exceptions)                                                   \
    LIBRARY_LOOP(name##_of_floats_library, floats, library##_floats(symbol, operands), operands)                       \
    LIBRARY_LOOP(name##_of_doubles_library, doubles, library##_doubles(symbol, operands), operands)                    \
    MATHS_LOOP(name##_of_floats, float, tsr_float32_##name, operands, exceptions)                                      \
    MATHS_LOOP(name##_of_doubles, double, tsr_float64_##name, operands, exceptions)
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

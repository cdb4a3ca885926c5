/* Floor division and remainder of integers by a divisor that is the same all over a tile, as a product and shifts.
 * The method is Granlund and Montgomery's, from "Division by invariant integers using multiplication", PLDI 1994. It is
 * exact for every dividend. */
#ifndef TSR_KERNELS_CPU_VECTOR_INTEGER_DIVISION_H
#define TSR_KERNELS_CPU_VECTOR_INTEGER_DIVISION_H

#include "kernels/cpu/loops.h"
#include "kernels/cpu/vector/machine.h"
#include "kernels/scalar/functions.h"

/* Finding a divisor's multiplier costs a few divisions, which fewer dividends do not repay. */
enum { LEAST_DIVIDENDS = 8 };

__extension__ typedef unsigned __int128 double_word;

static inline uint16_t high_product16(uint16_t a, uint16_t b)
{
    return (uint16_t)((uint32_t)a * b >> 16);
}

static inline uint32_t high_product32(uint32_t a, uint32_t b)
{
    return (uint32_t)((uint64_t)a * b >> 32);
}

/* No vector instruction gives this, but in wide vectors the four products of the halves are quicker than one alone. */
static inline uint64_t high_product64(uint64_t a, uint64_t b)
{
#ifdef TSR_LOOPS_AVX512
    const uint64_t a_low = a & UINT32_MAX, a_high = a >> 32;
    const uint64_t b_low = b & UINT32_MAX, b_high = b >> 32;
    const uint64_t middle = a_high * b_low + (a_low * b_low >> 32);
    const uint64_t other_middle = a_low * b_high + (middle & UINT32_MAX);
    return a_high * b_high + (middle >> 32) + (other_middle >> 32);
#else
    return (uint64_t)((double_word)a * b >> 64);
#endif
}

/* Division of unsigned numbers of so many bits by a divisor of at least 2. `wide` has twice the bits. */
#define UNSIGNED_DIVISION(bits, wide)                                                                                  \
    typedef struct divisor##bits {                                                                                     \
        uint##bits##_t multiplier;                                                                                     \
        int shift;                                                                                                     \
    } divisor##bits;                                                                                                   \
    static inline divisor##bits prepare_divisor##bits(uint##bits##_t divisor)                                          \
    {                                                                                                                  \
        const int places = 64 - __builtin_clzll((uint64_t)divisor - 1);                                                \
        const wide excess = ((wide)1 << places) - divisor;                                                             \
        return (divisor##bits){(uint##bits##_t)((excess << (bits)) / divisor + 1), places - 1};                        \
    }                                                                                                                  \
    static inline uint##bits##_t divide##bits(uint##bits##_t dividend, divisor##bits by)                               \
    {                                                                                                                  \
        const uint##bits##_t high = high_product##bits(dividend, by.multiplier);                                       \
        const uint##bits##_t half_rest = (uint##bits##_t)(dividend - high) >> 1;                                       \
        return (uint##bits##_t)(high + half_rest) >> (by.shift & ((bits)-1));                                          \
    }
UNSIGNED_DIVISION(16, uint32_t)
UNSIGNED_DIVISION(32, uint64_t)
UNSIGNED_DIVISION(64, double_word)

/* A negative divisor gives its sign to the dividend. The floor of a negative x over d is then ~(~x / d). */
#define DIVISION_LOOP(type, bits, name, result)                                                                        \
    static void type##_##name##_by_scalar(int64_t count, void *out, const void *first, const void *second,             \
                                          const void *third)                                                           \
    {                                                                                                                  \
        (void)third;                                                                                                   \
        typedef uint##bits##_t word;                                                                                   \
        const type *a = first, *all_b = second;                                                                        \
        const type b = count >= LEAST_DIVIDENDS && is_uniform(count, all_b, sizeof b) ? *all_b : 0;                    \
        const bool is_negated = type##_below_zero(b);                                                                  \
        const word size = is_negated ? 0 - (word)b : (word)b;                                                          \
        if (size < 2) {                                                                                                \
            for (int64_t i = 0; i < count; i++) ((type *)out)[i] = type##_##name(a[i], all_b[i]);                      \
            return;                                                                                                    \
        }                                                                                                              \
        const divisor##bits by = prepare_divisor##bits(size);                                                          \
        INDEPENDENT for (int64_t i = 0; i < count; i++)                                                                \
        {                                                                                                              \
            const word dividend = is_negated ? 0 - (word)a[i] : (word)a[i];                                            \
            const word flip = 0 - (word)(is_negated ? a[i] > 0 : type##_below_zero(a[i]));                             \
            const word quotient = flip ^ divide##bits(flip ^ dividend, by);                                            \
            ((type *)out)[i] = (type)(result);                                                                         \
        }                                                                                                              \
    }

/* clang-format off */
#define INTEGER_DTYPES(X) \
    X(TSR_INT8,  tsr_int8,  16) X(TSR_UINT8,  tsr_uint8,  16) \
    X(TSR_INT16, tsr_int16, 16) X(TSR_UINT16, tsr_uint16, 16) \
    X(TSR_INT32, tsr_int32, 32) X(TSR_UINT32, tsr_uint32, 32) \
    X(TSR_INT64, tsr_int64, 64) X(TSR_UINT64, tsr_uint64, 64)
/* clang-format on */

#define DIVISION_LOOPS(id, type, bits)                                                                                 \
    DIVISION_LOOP(type, bits, floor_divide, quotient)                                                                  \
    DIVISION_LOOP(type, bits, remainder, (type##_work)a[i] - (type##_work)quotient * (type##_work)b)
INTEGER_DTYPES(DIVISION_LOOPS)

#ifndef TSR_LOOPS_BASELINE
/* Whole numbers below 2^51 in size are converted through the floats near this one, whose last place is 1. Unlike casts,
 * that vectorises with AVX2 too. */
typedef union double_bits {
    double value;
    int64_t bits;
} double_bits;
static const double_bits whole_origin = {0x1.8p52};

static inline double small_to_double(int64_t x)
{
    return (double_bits){.bits = whole_origin.bits + x}.value - whole_origin.value;
}

static inline int64_t small_from_double(double whole)
{
    return (double_bits){.value = whole_origin.value + whole}.bits - whole_origin.bits;
}

/* Most int64 are far smaller than they could be, and then one product of floats does it. For a positive d, the quotient
 * (x + 0.5) / d has the floor of x / d, and is further from a whole number than the roundings can take it. */
static inline bool divide_small(int64_t count, int64_t *out, const int64_t *a, const int64_t *all_b, bool wants_rest)
{
    enum { SMALL_BITS = 49 };
    const int64_t b = count > 0 ? *all_b : 0;
    uint64_t raised = 0;
    int64_t differences = 0; /* The divisors are compared while the dividends come from memory. */
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++) {
        raised |= (uint64_t)a[i] + ((uint64_t)1 << SMALL_BITS);
        differences |= all_b[i] ^ b;
    }
    if (raised >> (SMALL_BITS + 1) || differences || b == 0) return false;
    const double half = b < 0 ? -0.5 : 0.5;
    const double inverse = 1 / (double)b;
    INDEPENDENT for (int64_t i = 0; i < count; i++)
    {
        const int64_t quotient = small_from_double(floor((small_to_double(a[i]) + half) * inverse));
        out[i] = wants_rest ? (int64_t)((uint64_t)a[i] - (uint64_t)quotient * (uint64_t)b) : quotient;
    }
    return true;
}

static void quotients_of_int64(int64_t count, void *out, const void *first, const void *second, const void *third)
{
    if (!divide_small(count, out, first, second, false))
        tsr_int64_floor_divide_by_scalar(count, out, first, second, third);
}

static void remainders_of_int64(int64_t count, void *out, const void *first, const void *second, const void *third)
{
    if (!divide_small(count, out, first, second, true)) tsr_int64_remainder_by_scalar(count, out, first, second, third);
}
#endif

#define DIVISION_ENTRIES(id, type, bits)                                                                               \
    loops->apply[id][TSR_OP_FLOOR_DIVIDE] = type##_floor_divide_by_scalar;                                             \
    loops->apply[id][TSR_OP_REMAINDER] = type##_remainder_by_scalar;

static inline void fill_integer_divisions(tsr_loops *loops)
{
    INTEGER_DTYPES(DIVISION_ENTRIES)
#ifndef TSR_LOOPS_BASELINE
    loops->apply[TSR_INT64][TSR_OP_FLOOR_DIVIDE] = quotients_of_int64;
    loops->apply[TSR_INT64][TSR_OP_REMAINDER] = remainders_of_int64;
#endif
}

#endif

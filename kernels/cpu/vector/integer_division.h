/* Floor division and remainder of integers by a divisor that is the same all over a tile, as a product and shifts.
 * The method is Granlund and Montgomery's, from "Division by invariant integers using multiplication", PLDI 1994. It is
 * exact for every dividend. */
#ifndef TSR_KERNELS_CPU_VECTOR_INTEGER_DIVISION_H
#define TSR_KERNELS_CPU_VECTOR_INTEGER_DIVISION_H

#include "kernels/cpu/loops.h"
#include "kernels/cpu/vector/machine.h"
#include "kernels/scalar/functions.h"

/* Finding a divisor's multiplier costs a few divisions. */
enum { LEAST_DIVIDENDS = 8 };

__extension__ typedef unsigned __int128 double_word;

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
        const uint##bits##_t high = (uint##bits##_t)((wide)dividend * by.multiplier >> (bits));                        \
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

#define DIVISION_ENTRIES(id, type, bits)                                                                               \
    loops->apply[id][TSR_OP_FLOOR_DIVIDE] = type##_floor_divide_by_scalar;                                             \
    loops->apply[id][TSR_OP_REMAINDER] = type##_remainder_by_scalar;

static inline void fill_integer_divisions(tsr_loops *loops)
{
    INTEGER_DTYPES(DIVISION_ENTRIES)
}

#endif

/* Powers whose exponent is the same small whole number all over a tile, as vector products. */
#ifndef TSR_KERNELS_CPU_VECTOR_POWERS_H
#define TSR_KERNELS_CPU_VECTOR_POWERS_H

#include "kernels/cpu/loops.h"
#include "kernels/cpu/vector/machine.h"
#include "kernels/scalar/functions.h"

/* Each exponent is a constant in a loop of its own. */
#define POWER_CASE(type, exponent)                                                                                     \
    case exponent:                                                                                                     \
        INDEPENDENT for (int64_t i = 0; i < count; i++) out[i] = type##_whole_power(a[i], exponent);                   \
        break;
#define POWER_CASES(type, size) POWER_CASE(type, size) POWER_CASE(type, -(size))
_Static_assert(TSR_MOST_FACTORS == 6, "each exponent needs a case");

/* `type_any_power` is the loop that this one takes the place of. */
#define POWER_LOOP(type)                                                                                               \
    static tsr_vector_loop *type##_any_power;                                                                          \
    static void type##_whole_powers(int64_t count, type out[], const type a[], int exponent)                           \
    {                                                                                                                  \
        switch (exponent) {                                                                                            \
            POWER_CASES(type, 1)                                                                                       \
            POWER_CASES(type, 2)                                                                                       \
            POWER_CASES(type, 3)                                                                                       \
            POWER_CASES(type, 4)                                                                                       \
            POWER_CASES(type, 5) POWER_CASES(type, 6) default : for (int64_t i = 0; i < count; i++) out[i] = 1;        \
        }                                                                                                              \
    }                                                                                                                  \
    static void type##_powers(int64_t count, void *out, const void *first, const void *second, const void *third)      \
    {                                                                                                                  \
        const type *b = second;                                                                                        \
        if (count > 0 && type##_is_small_whole(*b) && is_uniform(count, b, sizeof *b))                                 \
            type##_whole_powers(count, out, first, (int)*b);                                                           \
        else                                                                                                           \
            type##_any_power(count, out, first, second, third);                                                        \
    }
POWER_LOOP(tsr_float32)
POWER_LOOP(tsr_float64)

static inline void fill_powers(tsr_loops *loops)
{
    tsr_float32_any_power = loops->apply[TSR_FLOAT32][TSR_OP_POWER];
    tsr_float64_any_power = loops->apply[TSR_FLOAT64][TSR_OP_POWER];
    loops->apply[TSR_FLOAT32][TSR_OP_POWER] = tsr_float32_powers;
    loops->apply[TSR_FLOAT64][TSR_OP_POWER] = tsr_float64_powers;
}

#endif

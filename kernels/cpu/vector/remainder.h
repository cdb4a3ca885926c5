/* The remainder and floor division of floats, in vectors. The result of fmod is exact, so the bits are the table's. */
#ifndef TSR_KERNELS_CPU_VECTOR_REMAINDER_H
#define TSR_KERNELS_CPU_VECTOR_REMAINDER_H

#include "kernels/cpu/vector/exceptions.h"
#include "kernels/scalar/functions.h"

#ifdef TSR_LOOPS_BASELINE
static inline void fill_remainders(tsr_loops *loops)
{
    (void)loops;
}
#else

/* The method needs finite operands whose quotient is small enough to be held to a fraction. */
#define IS_NEAR(size_a, size_b, epsilon) (((size_a)*2 * (epsilon) < (size_b)) & ((size_b) < INFINITY))
#define SUSPECT_FAR_APART_float(a, b) (IS_NEAR(fabsf(a), fabsf(b), 0x1p-23F) ? 0 : -1)
#define SUSPECT_FAR_APART_double(a, b) (IS_NEAR(fabs(a), fabs(b), 0x1p-52) ? (int64_t)0 : -1)
#define CONFIRM_FAR_APART(a, b, result) true

/* The rounded quotient is the whole one or 1 more. Either way what is left can be held, so the multiply-add is exact.
 */
#define REMAINDER_LOOPS(type, table, f)                                                                                \
    USES_FMA static inline type fmod_of_##type(type a, type b)                                                         \
    {                                                                                                                  \
        const type whole = floor##f(fabs##f(a / b));                                                                   \
        const type rest = fma##f(-whole, fabs##f(b), fabs##f(a));                                                      \
        return copysign##f(rest < 0 ? rest + fabs##f(b) : rest, a);                                                    \
    }                                                                                                                  \
    USES_FMA static void remainder_of_##type##s_quickly(int64_t count, type out[], const type a[], const type b[])     \
    {                                                                                                                  \
        INDEPENDENT for (int64_t i = 0; i < count; i++) out[i] =                                                       \
            table##_modulo_from(fmod_of_##type(a[i], b[i]), b[i]);                                                     \
    }                                                                                                                  \
    USES_FMA static void quotient_of_##type##s_quickly(int64_t count, type out[], const type a[], const type b[])      \
    {                                                                                                                  \
        INDEPENDENT for (int64_t i = 0; i < count; i++) out[i] =                                                       \
            table##_quotient_from(fmod_of_##type(a[i], b[i]), a[i], b[i]);                                             \
    }                                                                                                                  \
    WITH_EXCEPTIONS(remainder_of_##type##s, type, table##_remainder, vv, FAR_APART)                                    \
    WITH_EXCEPTIONS(quotient_of_##type##s, type, table##_floor_divide, vv, FAR_APART)
REMAINDER_LOOPS(float, tsr_float32, f)
REMAINDER_LOOPS(double, tsr_float64, )

static inline void fill_remainders(tsr_loops *loops)
{
    loops->apply[TSR_FLOAT32][TSR_OP_REMAINDER] = remainder_of_floats;
    loops->apply[TSR_FLOAT64][TSR_OP_REMAINDER] = remainder_of_doubles;
    loops->apply[TSR_FLOAT32][TSR_OP_FLOOR_DIVIDE] = quotient_of_floats;
    loops->apply[TSR_FLOAT64][TSR_OP_FLOOR_DIVIDE] = quotient_of_doubles;
}

#endif
#endif

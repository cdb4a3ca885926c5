/* The hyperbolic tangent of float32. A ratio of polynomials in float64 is as accurate as a vector library's function,
 * which carries pairs of floats, and several times as quick. */
#ifndef TSR_KERNELS_CPU_VECTOR_TANH_H
#define TSR_KERNELS_CPU_VECTOR_TANH_H

#include <math.h>

#include "kernels/cpu/loops.h"
#include "kernels/cpu/vector/machine.h"

#ifdef TSR_LOOPS_BASELINE
static inline void fill_tanh(tsr_loops *loops)
{
    (void)loops;
}
#else

/* The ratio is a fit to tanh(x) / x with a relative error of 4.2e-9 up to 10, from where the result rounds to 1. */
USES_FMA static inline float tanh_of_float(float a)
{
    const double x = fabsf(a) > 10 ? copysignf(10, a) : a;
    const double square = x * x;
    double above = fma(square, -1.0320740847343728e-11, 2.793641353605894e-08);
    above = fma(square, above, 2.6875883314468874e-05);
    above = fma(square, above, 0.003811533595000857);
    above = fma(square, above, 0.13634437346632164);
    above = fma(square, above, 1);
    double below = fma(square, 1.2092109986308287e-06, 0.0003838973306818013);
    below = fma(square, below, 0.02703747135132789);
    below = fma(square, below, 0.4696776828215662);
    below = fma(square, below, 1);
    return (float)(x * above / below);
}

USES_FMA static void tanh_by_ratio(int64_t count, void *out, const void *first, const void *second, const void *third)
{
    (void)second, (void)third;
    INDEPENDENT for (int64_t i = 0; i < count; i++)((float *)out)[i] = tanh_of_float(((const float *)first)[i]);
}

static inline void fill_tanh(tsr_loops *loops)
{
    loops->apply[TSR_FLOAT32][TSR_OP_TANH] = tanh_by_ratio;
}

#endif
#endif

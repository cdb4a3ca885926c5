/* The hyperbolic tangent within one ulp. A vector library's carries pairs of floats, and takes several times as long.
 */
#ifndef TSR_KERNELS_CPU_VECTOR_TANH_H
#define TSR_KERNELS_CPU_VECTOR_TANH_H

#include <math.h>

#include "kernels/cpu/loops.h"
#include "kernels/cpu/prefetch.h"
#include "kernels/cpu/vector/machine.h"

#ifdef TSR_LOOPS_BASELINE
static inline void fill_tanh(tsr_loops *loops)
{
    (void)loops;
}
#elif defined(TSR_LOOPS_AVX2)

/* Float32 takes a ratio of polynomials in float64. It is a fit to tanh(x) / x with a relative error of 4.2e-9 up to 10,
 * from where the result rounds to 1. */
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

#else

/* AVX-512 can look up 32 numbers in its registers. So an operand's size is rounded to two fraction bits, and each such
 * centre has a polynomial in the distance from it. The highest centre's result rounds to 1. The lowest piece reaches
 * down to 0, and takes the Taylor series there. */
enum { TANH_PIECES = 32, MOST_TANH_TERMS = 14 };

/* The polynomial with so many terms that meets tanh(centre + y) at the Chebyshev points within `reach` of y = 0. */
static void interpolate_tanh(double centre, double reach, int terms, long double *coefficient)
{
    long double y[MOST_TANH_TERMS];
    for (int i = 0; i < terms; i++) {
        const double x = centre + reach * cos(M_PI * (i + 0.5) / terms);
        y[i] = x - centre;
        coefficient[i] = tanhl(x);
    }
    for (int order = 1; order < terms; order++) /* Newton's divided differences */
        for (int i = terms - 1; i >= order; i--)
            coefficient[i] = (coefficient[i] - coefficient[i - 1]) / (y[i] - y[i - order]);
    for (int point = terms - 2; point >= 0; point--) /* Newton's form is multiplied out. */
        for (int i = point; i < terms - 1; i++) coefficient[i] -= y[point] * coefficient[i + 1];
}

/* The Taylor series of tanh(y) - y. It follows from tanh' = 1 - tanh^2. */
static void expand_tanh(int terms, long double *coefficient)
{
    coefficient[0] = 0;
    for (int k = 0; k + 1 < terms; k++) {
        long double slope = k == 0;
        for (int i = 0; i <= k; i++) slope -= coefficient[i] * coefficient[k - i];
        coefficient[k + 1] = slope / (k + 1);
    }
    coefficient[1] = 0;
}

/* The highest centre is 1.25 times a power of two. */
static void fit_tanh_piece(int piece, double highest, int terms, long double *coefficient)
{
    const int quarters = piece + 2;
    const double binade = ldexp(highest / 1.25, quarters / 4 - TANH_PIECES / 4);
    if (piece == 0)
        expand_tanh(terms, coefficient);
    else
        interpolate_tanh(binade * (1 + quarters % 4 / 4.0), binade / 8, terms, coefficient);
}

static inline __m512 look_up_ps(const float *row, __m512i piece)
{
    return _mm512_permutex2var_ps(_mm512_load_ps(row), piece, _mm512_load_ps(row + 16));
}

static inline __m512d look_up_pd(const double *row, __m512i piece)
{
    const __m512d early = _mm512_permutex2var_pd(_mm512_load_pd(row), piece, _mm512_load_pd(row + 8));
    const __m512d late = _mm512_permutex2var_pd(_mm512_load_pd(row + 16), piece, _mm512_load_pd(row + 24));
    return _mm512_mask_blend_pd(_mm512_test_epi64_mask(piece, _mm512_set1_epi64(16)), early, late);
}

/* A table has a row for each term. The constant term is held in two parts, of which the larger is in a last row, and is
 * added last. `p` and `epi` end the names of the instructions for the type and for integers of its size. */
#define TANH_BY_PIECES(type, p, epi, fraction_bits, terms, highest)                                                    \
    static _Alignas(VECTOR_BYTES) type tanh_table_##p[(terms) + 1][TANH_PIECES];                                       \
    static void fill_tanh_table_##p(void)                                                                              \
    {                                                                                                                  \
        for (int piece = 0; piece < TANH_PIECES; piece++) {                                                            \
            long double coefficient[terms];                                                                            \
            fit_tanh_piece(piece, highest, terms, coefficient);                                                        \
            tanh_table_##p[terms][piece] = (type)coefficient[0];                                                       \
            coefficient[0] -= tanh_table_##p[terms][piece];                                                            \
            for (int k = 0; k < (terms); k++) tanh_table_##p[k][piece] = (type)coefficient[k];                         \
        }                                                                                                              \
    }                                                                                                                  \
    static inline type##s tanh_##p(type table[][TANH_PIECES], type##s a)                                               \
    {                                                                                                                  \
        enum { DROPPED = (fraction_bits)-2 };                                                                          \
        const type##s top = _mm512_set1_##p(highest);                                                                  \
        const type##s size = _mm512_min_##p(top, _mm512_abs_##p(a));                                                   \
        const __m512i half = _mm512_set1_##epi(1LL << (DROPPED - 1));                                                  \
        const __m512i rounded = _mm512_srli_##epi(_mm512_add_##epi((__m512i)size, half), DROPPED);                     \
        const __m512i lowest =                                                                                         \
            _mm512_sub_##epi(_mm512_srli_##epi((__m512i)top, DROPPED), _mm512_set1_##epi(TANH_PIECES - 1));            \
        const __mmask16 has_centre = _mm512_cmpgt_##epi##_mask(rounded, lowest);                                       \
        const __m512i piece = _mm512_maskz_sub_##epi(has_centre, rounded, lowest);                                     \
        const type##s y = size - (type##s)_mm512_maskz_slli_##epi(has_centre, rounded, DROPPED);                       \
        type##s rest = look_up_##p(table[(terms)-1], piece);                                                           \
        _Pragma("GCC unroll 16") for (int k = (terms)-2; k >= 0; k--) rest =                                           \
            _mm512_fmadd_##p(rest, y, look_up_##p(table[k], piece));                                                   \
        const type##s most = _mm512_mask_blend_##p(has_centre, size, look_up_##p(table[terms], piece));                \
        return _mm512_or_##p(most + rest, _mm512_and_##p(a, _mm512_set1_##p(-0.0F)));                                  \
    }                                                                                                                  \
    static void tanh_loop_##p(int64_t count, void *out, const void *first, const void *second, const void *third)      \
    {                                                                                                                  \
        (void)second, (void)third;                                                                                     \
        enum { LANES = VECTOR_BYTES / sizeof(type) };                                                                  \
        _Alignas(VECTOR_BYTES) type table[(terms) + 1][TANH_PIECES]; /* No store can change a copy. */                 \
        memcpy(table, tanh_table_##p, sizeof table);                                                                   \
        const type *in = first;                                                                                        \
        int64_t i = 0;                                                                                                 \
        for (; i + LANES <= count; i += LANES) {                                                                       \
            tsr_prefetch(in + i, TSR_STREAM_AHEAD);                                                                    \
            tsr_prefetch((type *)out + i, TSR_STREAM_AHEAD);                                                           \
            _mm512_storeu_##p((type *)out + i, tanh_##p(table, _mm512_loadu_##p(in + i)));                             \
        }                                                                                                              \
        if (i == count) return;                                                                                        \
        const __mmask16 left = (__mmask16)((1U << (count - i)) - 1);                                                   \
        _mm512_mask_storeu_##p((type *)out + i, left, tanh_##p(table, _mm512_maskz_loadu_##p(left, in + i)));          \
    }
TANH_BY_PIECES(float, ps, epi32, 23, 7, 10)
TANH_BY_PIECES(double, pd, epi64, 52, MOST_TANH_TERMS, 20)

static inline void fill_tanh(tsr_loops *loops)
{
    fill_tanh_table_ps();
    fill_tanh_table_pd();
    loops->apply[TSR_FLOAT32][TSR_OP_TANH] = tanh_loop_ps;
    loops->apply[TSR_FLOAT64][TSR_OP_TANH] = tanh_loop_pd;
}

#endif
#endif

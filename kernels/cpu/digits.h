/* What the ways of adding to an accumulator share: the formats of terms, and adding to the digits. */
#ifndef TSR_KERNELS_CPU_DIGITS_H
#define TSR_KERNELS_CPU_DIGITS_H

#include <string.h>

#include "kernels/cpu/prefetch.h"
#include "src/base/accumulator.h"

#define INLINE static inline __attribute__((always_inline))

/* Terms are taken a block at a time. So many numbers of 53 bits add up to less than 2^63. */
enum { TSR_DIGIT_BITS = 32, TSR_BLOCK_TERMS = 1024 };

/* A place counts bits from 2^-1074, and `origin` is the place of the format's smallest subnormal. */
typedef struct tsr_float_format {
    int bits, fraction_bits, origin;
    int stride; /* 2 for one part of complex numbers */
} tsr_float_format;
static const tsr_float_format tsr_binary64 = {64, 52, 0, 1}, tsr_binary32 = {32, 23, 925, 1};
static const tsr_float_format tsr_binary64_parts = {64, 52, 0, 2}, tsr_binary32_parts = {32, 23, 925, 2};

INLINE uint64_t tsr_infinity_bits(tsr_float_format f)
{
    return ((uint64_t)1 << (f.bits - 1)) - ((uint64_t)1 << f.fraction_bits);
}

INLINE uint64_t tsr_term_bits(tsr_float_format f, const void *terms, int64_t i)
{
    uint64_t wide = 0;
    uint32_t narrow = 0;
    memcpy(f.bits == 64 ? (void *)&wide : &narrow, (const char *)terms + i * f.stride * (f.bits / 8),
           (size_t)f.bits / 8);
    return wide | narrow;
}

/* Ask for as many bytes further on. These loops do so much for each load that a nudge does not keep memory busy. */
INLINE void tsr_prefetch_terms(const void *terms, int64_t bytes)
{
    for (int64_t at = 0; at < bytes; at += TSR_CACHE_LINE) tsr_prefetch(terms, 2 * (int64_t)TSR_STREAM_AHEAD + at);
}

/* Add value * 2^place. No digit changes by 2^33 or more. */
INLINE void tsr_digits_add(tsr_accumulator *sum, int64_t value, int place)
{
    int64_t *digit = &sum->digit[place / TSR_DIGIT_BITS];
    const int shift = place % TSR_DIGIT_BITS;
    const int64_t above = value >> (TSR_DIGIT_BITS - shift);
    digit[0] += (uint32_t)((uint64_t)value << shift);
    digit[1] += (uint32_t)above;
    digit[2] += above >> TSR_DIGIT_BITS;
}

INLINE void tsr_infinity_add(tsr_accumulator *sum, bool is_negative, bool is_nan)
{
    sum->infinities[is_negative] = 1;
    sum->infinities[!is_negative] |= is_nan;
}

#endif

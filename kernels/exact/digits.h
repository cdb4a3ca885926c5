/* Adding to the digits of an accumulator, which all ways of summing exactly share. */
#ifndef TSR_KERNELS_EXACT_DIGITS_H
#define TSR_KERNELS_EXACT_DIGITS_H

#include "kernels/cpu/exact_terms.h"
#include "kernels/exact/accumulator.h"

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

/* Adding to an accumulator, which all ways of summing exactly on the host share. */
#ifndef TSR_KERNELS_EXACT_DIGITS_H
#define TSR_KERNELS_EXACT_DIGITS_H

#include "kernels/exact/rounding.h"

INLINE void tsr_infinity_add(tsr_accumulator *sum, bool is_negative, bool is_nan)
{
    sum->infinities[is_negative] = 1;
    sum->infinities[!is_negative] |= is_nan;
}

#endif

/* One pass over a block of float32 terms of any sizes, which cuts some into slices while it puts the others into bins.
 * The two ways use different parts of a processor, so together they are faster than either. The loops are in
 * vector/tandem.h. */
#ifndef TSR_KERNELS_TANDEM_H
#define TSR_KERNELS_TANDEM_H

#include "kernels/cut.h"

/* The slices hold all 277 places of float32. They can be wider than others because their runs are shorter, and
 * because rounding leaves at most half a unit for the next. */
enum { TSR_TANDEM_STEP = 32, TSR_TANDEM_SLICES = 6, TSR_TANDEM_BITS = 47 };
_Static_assert((int64_t)(TSR_BLOCK_TERMS / TSR_TANDEM_STEP) << (TSR_TANDEM_BITS - 1) <= (int64_t)1 << 51,
               "a running sum has room for 2^51 units either way, which the slices of one block must not pass");
_Static_assert((TSR_TANDEM_SLICES * TSR_TANDEM_BITS) - 1 >= 277, "the slices must hold any float32");

/* A bin of float32 gains this mark with each fraction. So it tells the count of its terms as well as the sum of their
 * fractions, for up to TSR_MARKED_TERMS of them. */
static const uint64_t tsr_bin_mark = ((uint64_t)1 << 43) - ((uint64_t)1 << 23);
enum { TSR_MARKED_TERMS = (1 << 20) - 1 };

INLINE void tsr_bin_float32(uint64_t *bins, uint64_t bits)
{
    bins[bits >> tsr_binary32.fraction_bits] += bits | tsr_bin_mark;
}

/* `count` is a multiple of TSR_TANDEM_STEP, and at most TSR_BLOCK_TERMS. It sets only the sums of `out`, which mean
 * nothing unless the result is finite. Otherwise that is the sum of the infinities and NaNs among the sliced terms. */
typedef double tsr_tandem(uint64_t *bins, const double *cutters, tsr_float_format f, int count, const void *terms,
                          tsr_cut *out);

#endif

/* One pass over a block of float32 terms of any sizes, which cuts some into slices while it puts the others into bins.
 * The two ways are bound by different parts of a processor, so together they are faster than either. The loops are in
 * vector/tandem.h. */
#ifndef TSR_KERNELS_CPU_TANDEM_H
#define TSR_KERNELS_CPU_TANDEM_H

#include "kernels/cpu/binning.h"
#include "kernels/cpu/cut.h"

/* The slices hold all 277 places of float32. They can be wider than others because their runs are shorter, and
 * because rounding leaves at most half a unit for the next. */
enum { TSR_TANDEM_STEP = 32, TSR_TANDEM_SLICES = 6, TSR_TANDEM_BITS = 47 };
_Static_assert((int64_t)(TSR_BLOCK_TERMS / TSR_TANDEM_STEP) << (TSR_TANDEM_BITS - 1) <= (int64_t)1 << 51,
               "a running sum has room for 2^51 units either way, which the slices of one block must not pass");
_Static_assert((int64_t)TSR_BINNED_TERMS << (TSR_TANDEM_BITS - 1) <= (int64_t)1 << 62, "their total must not wrap");
_Static_assert((TSR_TANDEM_SLICES * TSR_TANDEM_BITS) - 1 >= 277, "the slices must hold any float32");

/* Terms go into bins two at a time, as one vector of doubles. The leading 4 bits of an exponent are its band, and there
 * is a bin for each pair of bands. A term of band b is a multiple of place origin + 16 b - 1, and less than 2^39 times
 * that. So each copy of a bin holds 2^14 exactly, and it gets at most one in 16. */
enum { TSR_BANDS = 16, TSR_BAND_PLACES = 16, TSR_PAIRED_TERMS = 1 << 18 };
typedef double tsr_pair __attribute__((vector_size(2 * sizeof(double))));

/* `bins` has the copies of each bin side by side, and the first term's band changes fastest. `count` is a multiple of
 * TSR_TANDEM_STEP, and at most TSR_BINNED_TERMS. It sets only the sums of `out`, which mean nothing unless the result
 * is finite. Otherwise that is the sum of the infinities and NaNs among the sliced terms. */
typedef double tsr_tandem(tsr_pair *bins, const double *cutters, tsr_float_format f, int count, const void *terms,
                          tsr_cut *out);

#endif

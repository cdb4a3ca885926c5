/* A way to add many float64 terms exactly whose speed does not depend on how widely their sizes range. */
#ifndef TSR_KERNELS_EXACT_BINS_H
#define TSR_KERNELS_EXACT_BINS_H

#include "kernels/exact/digits.h"

/* The sums of the significands of terms of like size. All zeros is the sum of nothing. */
typedef struct tsr_bins {
    _Alignas(TSR_CACHE_LINE) int64_t units[TSR_BINS * TSR_BIN_COPIES];
} tsr_bins;

/* Add terms that lie `stride` apart. `count` is a positive multiple of TSR_BINNING_STEP. Overflows, infinities and NaNs
 * go to `sum`. */
void tsr_bins_add(tsr_bins *bins, tsr_accumulator *sum, int stride, int count, const double *terms);
/* Add what the bins hold to `sum`. */
void tsr_bins_total(const tsr_bins *bins, tsr_accumulator *sum);

#endif

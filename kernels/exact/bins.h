/* A way to add many terms exactly whose speed does not depend on how widely their sizes range. */
#ifndef TSR_KERNELS_EXACT_BINS_H
#define TSR_KERNELS_EXACT_BINS_H

#include "kernels/cpu/tandem.h"

/* The sums of the significands of terms of like size. All zeros is the sum of nothing. */
typedef struct tsr_bins {
    union {
        _Alignas(TSR_CACHE_LINE) int64_t float64[TSR_FLOAT64_BINS * TSR_BIN_COPIES];
        tsr_pair float32[TSR_BANDS * TSR_BANDS * TSR_BIN_COPIES];
    };
    int paired; /* the float32 terms since they were empty */
} tsr_bins;

/* Add at most TSR_BINNED_TERMS terms, a multiple of TSR_BINNING_STEP and not 0. What the bins do not take goes to
 * `sum`.
 */
void tsr_bins_add(tsr_bins *bins, tsr_accumulator *sum, tsr_float_format f, int count, const void *terms);
/* Add what the bins hold to `sum`. */
void tsr_bins_total(const tsr_bins *bins, tsr_accumulator *sum, tsr_float_format f);

#endif

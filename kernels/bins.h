/* A way to add many terms exactly whose speed does not depend on how widely their sizes range. */
#ifndef TSR_KERNELS_BINS_H
#define TSR_KERNELS_BINS_H

#include "kernels/digits.h"

/* For each sign and exponent, the sum of the terms' significands. All zeros is the sum of nothing. */
typedef struct tsr_bins {
    uint64_t at[1 << 12];
    int marked; /* at least the float32 terms that they hold: see tandem.h */
} tsr_bins;

/* Add at most TSR_BLOCK_TERMS terms. What the bins do not take goes to `sum`. */
void tsr_bins_add(tsr_bins *bins, tsr_accumulator *sum, tsr_float_format f, int count, const void *terms);
/* Move what the bins hold to `sum`. */
void tsr_bins_empty(tsr_bins *bins, tsr_accumulator *sum, tsr_float_format f);

#endif

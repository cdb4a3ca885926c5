/* A bin for each size of term is the large superaccumulator of Neal, "Fast exact summation using small and large
 * superaccumulators", 2015. Here a bin keeps no count of its terms: it passes on its carry when it overflows. */
#include "kernels/exact/bins.h"

#include <math.h>

#include "kernels/cpu/loops.h"

void tsr_bins_add(tsr_bins *bins, tsr_accumulator *sum, int stride, int count, const double *terms)
{
    if (tsr_loops_get()->binning(bins->units, sum->digit, stride, count, terms)) return;
    for (int64_t i = 0; i < count; i++) {
        const double term = terms[i * stride];
        if (!isfinite(term)) tsr_infinity_add(sum, term < 0, isnan(term));
    }
}

void tsr_bins_total(const tsr_bins *bins, tsr_accumulator *sum)
{
    for (int bin = 0; bin < TSR_BINS; bin++) {
        int64_t low = 0, high = 0;
        for (int copy = 0; copy < TSR_BIN_COPIES; copy++) {
            low += (uint32_t)bins->units[bin * TSR_BIN_COPIES + copy];
            high += bins->units[bin * TSR_BIN_COPIES + copy] >> TSR_DIGIT_BITS;
        }
        if (low == 0 && high == 0) continue;
        tsr_digits_add(sum->digit, low, bin * TSR_BIN_PLACES);
        tsr_digits_add(sum->digit, high, bin * TSR_BIN_PLACES + TSR_DIGIT_BITS);
    }
}

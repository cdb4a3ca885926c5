/* One pass over a block of float64 terms of any sizes, which puts each into a bin. The loops are in vector/binning.h.
 */
#ifndef TSR_KERNELS_CPU_BINNING_H
#define TSR_KERNELS_CPU_BINNING_H

#include "kernels/cpu/digits.h"

/* An addition to a bin waits for the one before. So terms take turns at the copies of a bin, and many terms of one
 * size, such as zeros, are as fast as any others. */
enum { TSR_BIN_COPIES = 8 };

/* The most real terms that go into bins at once. The parts of complex numbers go TSR_BLOCK_TERMS at most. */
enum { TSR_BINNED_TERMS = 16 * TSR_BLOCK_TERMS };

/* A bin of float64 takes terms of either sign and of 4 exponents, so that all copies fit in the first cache. Bin i
 * counts units of place 4 i. */
enum { TSR_BIN_PLACES = 4, TSR_FLOAT64_BINS = 2048 / TSR_BIN_PLACES, TSR_BINNING_STEP = 64 };

/* `bins` has the copies of each bin side by side, and what overflows one goes to `sum`. `count` is a multiple of
 * TSR_BINNING_STEP, and not 0. False if a term is not finite: the bins and the digits then mean nothing. */
typedef bool tsr_binning(int64_t *bins, tsr_accumulator *sum, tsr_float_format f, int count, const void *terms);

#endif

/* The two vector loops that read the terms of exact sums. kernels/exact chooses between them, and keeps the sums. */
#ifndef TSR_KERNELS_CPU_EXACT_TERMS_H
#define TSR_KERNELS_CPU_EXACT_TERMS_H

#include <stdbool.h>
#include <string.h>

#include "kernels/cpu/prefetch.h"

#define INLINE static inline __attribute__((always_inline))

/* Terms are taken a block at a time. A block of numbers of 53 bits adds up to less than 2^63. */
enum { TSR_DIGIT_BITS = 32, TSR_BLOCK_TERMS = 1024 };

/* A place counts bits from 2^-1074, and `origin` is the place of the format's smallest subnormal. */
typedef struct tsr_float_format {
    int bits, fraction_bits, origin;
    int stride; /* It is 2 for one part of complex numbers. */
} tsr_float_format;
static const tsr_float_format tsr_binary64 = {64, 52, 0, 1}, tsr_binary32 = {32, 23, 925, 1};
static const tsr_float_format tsr_binary64_parts = {64, 52, 0, 2}, tsr_binary32_parts = {32, 23, 925, 2};

INLINE uint64_t tsr_infinity_bits(tsr_float_format f)
{
    return ((uint64_t)1 << (f.bits - 1)) - ((uint64_t)1 << f.fraction_bits);
}

enum { TSR_SLICE_BITS = 45, TSR_CUT_RUN = 64, TSR_MOST_SLICES = 8 };
_Static_assert((int64_t)TSR_CUT_RUN << TSR_SLICE_BITS <= (int64_t)1 << 51,
               "a running sum has room for 2^51 units either way, which the slices of one run must not pass");

typedef struct tsr_cut_sums {
    /* Each sum is in its slice's units, modulo 2^64. They mean nothing if a term is too large for the first slice. */
    uint64_t sums[TSR_MOST_SLICES];
    /* These bound the bits of magnitudes, shifted left by 1: of the largest, and of the least that is not 0, less 1.
     * Their highest 32 bits are exact, and `largest` is 0 only if all terms are. */
    uint64_t largest, least;
} tsr_cut_sums;

/* Cut each term of a block into slices, and sum each slice apart. `slices` is at most 4, or even. A slice's cutter is
 * 1.5 * 2^52 of its units: adding it rounds a term to those units, and leaves their count in the low bits. */
typedef void tsr_cutting(int slices, const double *cutters, tsr_float_format f, int count, const void *terms,
                         tsr_cut_sums *out);

/* Bin i counts units of place 4 i, so it takes float64 terms of 4 exponents, and all bins fit in the first cache.
 * An addition to a bin waits for the one before. So terms take turns at the copies of a bin, and many terms of one
 * size, such as zeros, are as fast as any others. */
enum { TSR_BIN_PLACES = 4, TSR_BINS = 2048 / TSR_BIN_PLACES, TSR_BIN_COPIES = 8, TSR_BINNING_STEP = 64 };

/* Add each float64 term to its bin. `bins` has the copies of each bin side by side, and what overflows one goes to the
 * `digits` of an accumulator. `count` is a positive multiple of TSR_BINNING_STEP. Returns false if a term is not
 * finite: the bins and the digits then mean nothing. */
typedef bool tsr_binning(int64_t *bins, int64_t *digits, int stride, int count, const void *terms);

#endif

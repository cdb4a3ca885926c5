/* One pass over a block of terms, which cuts each into slices and sums those. The loops are in vector/cut.h. */
#ifndef TSR_KERNELS_CPU_CUT_H
#define TSR_KERNELS_CPU_CUT_H

#include "kernels/cpu/digits.h"

enum { TSR_SLICE_BITS = 45, TSR_CUT_RUN = 64, TSR_MOST_SLICES = 8 };
_Static_assert((int64_t)TSR_CUT_RUN << TSR_SLICE_BITS <= (int64_t)1 << 51,
               "a running sum has room for 2^51 units either way, which the slices of one run must not pass");

typedef struct tsr_cut {
    /* In each slice's units, modulo 2^64. They mean nothing if a term is too large for the first slice. */
    uint64_t sums[TSR_MOST_SLICES];
    /* Bounds on the bits of magnitudes, shifted left by 1: on the largest, and on the least that is not 0, less 1.
     * Their highest 32 bits are exact, and `largest` is 0 only if all terms are. */
    uint64_t largest, least;
} tsr_cut;

/* 1.5 * 2^52 units of a place: adding it rounds to those units, and leaves their count in the low bits. */
INLINE double tsr_cutter(int place)
{
    const int fraction_bits = tsr_binary64.fraction_bits;
    const uint64_t bits = (uint64_t)(place + 1) << fraction_bits | (uint64_t)1 << (fraction_bits - 1);
    double cutter;
    memcpy(&cutter, &bits, sizeof cutter);
    return cutter;
}

/* `slices` is at most 4, or even, and each has a cutter. */
typedef void tsr_cutting(int slices, const double *cutters, tsr_float_format f, int count, const void *terms,
                         tsr_cut *out);

#endif

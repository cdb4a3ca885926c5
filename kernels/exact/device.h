/* The source of the kernel that sums exactly on a device, and what it takes. */
#ifndef TSR_KERNELS_EXACT_DEVICE_H
#define TSR_KERNELS_EXACT_DEVICE_H

#include "kernels/exact/accumulator.h"
#include "kernels/scalar/text.h"

enum { TSR_EXACT_LEAST_LANE_BITS = 3 };

/* The kernel takes the buffers of the terms and of the results, and then this. A sum is that of one real part of an
 * output. It is split into shares, and a team of a group's threads, its lanes, adds up one share at a time.
 *
 * Sums of several shares leave accumulators, with the first words of them all side by side, then the second, and so on.
 * A second run `joins` those: they are its terms. */
typedef struct tsr_exact_block {
    int64_t from, to;    /* These are offsets in bytes. */
    int64_t sums, count; /* Each sum has `count` terms, and each thread gets fewer than 2^29. */
    /* These are the logarithms of the parts of an element, of the lanes of a team, and of the shares of a sum. Unless
     * `lane_bits` is 0, it is at least TSR_EXACT_LEAST_LANE_BITS. */
    int64_t part_bits, lane_bits, split_bits;
    int64_t groups, joins;
    int64_t divisor; /* If it is 0, the results are accumulators. */
} tsr_exact_block;

/* Write the kernel for the terms of a dtype, to follow tsr_device_prelude(). */
void tsr_exact_device_source(tsr_text *text, tsr_dtype dtype, int threads);

#endif

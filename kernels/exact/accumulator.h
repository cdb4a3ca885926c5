/* Exact sums of floats. The result depends on the terms alone, not on their order or grouping. */
#ifndef TSR_KERNELS_EXACT_ACCUMULATOR_H
#define TSR_KERNELS_EXACT_ACCUMULATOR_H

#include "src/base/dtype.h"

/* Digit i counts units of 2^(32 i - 1074). These reach past the sum of 2^63 of the largest doubles. */
enum { TSR_ACCUMULATOR_DIGITS = 68 };

/* All zeros is the sum of nothing. Up to 2^31 accumulators may be joined by adding them word by word. */
typedef struct tsr_accumulator {
    int64_t digit[TSR_ACCUMULATOR_DIGITS];
    int64_t infinities[2]; /* The positive comes first. A NaN counts as one of each. */
} tsr_accumulator;

/* Add contiguous elements of float32 or float64 to `sum`, or of a complex dtype to it and the accumulator after it.
 * The thread must be in the default floating-point environment. */
void tsr_accumulator_add(tsr_accumulator *sum, tsr_dtype dtype, int64_t count, const void *elements);
void tsr_accumulator_join(tsr_accumulator *sum, const tsr_accumulator *other);
/* Write the float32 or float64 nearest to sum / divisor, the even one in a tie. The divisor is at least 1. It uses the
 * accumulator up. */
void tsr_accumulator_round(tsr_accumulator *sum, int64_t divisor, tsr_dtype dtype, void *element);

#endif

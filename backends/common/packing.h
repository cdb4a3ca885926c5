/* Which tensors of a contraction to permute, and into what order, so that it becomes one thick call of a BLAS. */
#ifndef TSR_BACKENDS_COMMON_PACKING_H
#define TSR_BACKENDS_COMMON_PACKING_H

#include "src/device/contraction.h"

enum { TSR_PACKING_BUFFER = TSR_ROLES };

typedef struct tsr_packing {
    bool permuted[TSR_ROLES];
    /* With the same indices in the same order. A permuted tensor lies in TSR_PACKING_BUFFER, already conjugated. */
    tsr_contraction product;
    int64_t elements; /* This many elements are permuted. */
    size_t bytes;     /* The permuted elements take this much scratch. */
} tsr_packing;

/* The choice that permutes least, for a simplified contraction. If no choice makes it thick, nothing is permuted. */
tsr_packing tsr_packing_choose(const tsr_contraction *contraction);

#endif

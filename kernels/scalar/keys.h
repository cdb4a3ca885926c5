/* Keys: unsigned integers of an element's size, whose order is that of a sort. kernels/gpu/sort.c has the same rule. */
#ifndef TSR_KERNELS_SCALAR_KEYS_H
#define TSR_KERNELS_SCALAR_KEYS_H

#include "src/base/dtype.h"

typedef struct tsr_key_rule {
    uint64_t infinity; /* These are the bits of a float's infinity, or 0 for other dtypes. */
    uint64_t flip;     /* These bits are inverted last. */
} tsr_key_rule;

/* The dtype is not complex. */
static inline tsr_key_rule tsr_key_rule_of(tsr_dtype dtype, bool descending)
{
    const uint64_t sign = UINT64_C(1) << (8 * tsr_dtype_size(dtype) - 1);
    tsr_key_rule rule = {.flip = tsr_dtype_kind(dtype) == TSR_KIND_SIGNED ? sign : 0};
    if (descending) rule.flip ^= sign | (sign - 1);
    if (dtype == TSR_FLOAT16) rule.infinity = 0x7c00;
    if (dtype == TSR_FLOAT32) rule.infinity = 0x7f800000;
    if (dtype == TSR_FLOAT64) rule.infinity = UINT64_C(0x7ff) << 52;
    return rule;
}

/* The key of the element with these bits, of which `sign` is the highest. Both zeros have one key, and every NaN has
 * the greatest. */
static inline uint64_t tsr_key(tsr_key_rule rule, uint64_t sign, uint64_t bits)
{
    if (!rule.infinity) return bits ^ rule.flip;
    const uint64_t magnitude = bits & (sign - 1);
    const uint64_t ascending = bits & sign ? sign - magnitude : sign + magnitude;
    return magnitude > rule.infinity ? sign | (sign - 1) : ascending ^ rule.flip;
}

#endif

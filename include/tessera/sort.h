/* Scans and sorts along an axis. The rules at the top of ops.h apply, and all are Collective. A negative axis counts
 * from the end. The destination has the operand's shape, and may be the operand. */
#ifndef TESSERA_SORT_H
#define TESSERA_SORT_H

#include <tessera/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum tsr_accumulation {
    TSR_ACCUMULATE_ADD = 0,
    TSR_ACCUMULATE_MULTIPLY = 1,
    TSR_ACCUMULATE_MAXIMUM = 2,
    TSR_ACCUMULATE_MINIMUM = 3,
    TSR_ACCUMULATE_AND = 4, /**< This and the next two are bitwise, and take only bools and integers. */
    TSR_ACCUMULATE_OR = 5,
    TSR_ACCUMULATE_XOR = 6
} tsr_accumulation;

/** A scan: combine each element with all those before it. The destination has a's dtype, so integers wrap. */
tsr_status tsr_accumulate(tsr_tensor *out, const tsr_tensor *a, tsr_accumulation operation, int axis);

typedef struct tsr_sort_options {
    size_t size;
    int descending;
} tsr_sort_options;

/** A stable sort, in NumPy's order: -0.0 equals 0.0, and complex numbers go by their real parts first. NaN comes last
 * in both directions. The destination has a's dtype. */
tsr_status tsr_sort(tsr_tensor *out, const tsr_tensor *a, int axis, const tsr_sort_options *options);
/** The positions along the axis from which tsr_sort() takes its elements. The destination is int64. */
tsr_status tsr_argsort(tsr_tensor *out, const tsr_tensor *a, int axis, const tsr_sort_options *options);

/** For each element of `a`, count the elements of the ascending vector `sorted` that are less, or with `right` not
 *  greater. Both have one dtype, and the destination is int64. */
tsr_status tsr_searchsorted(tsr_tensor *out, const tsr_tensor *sorted, const tsr_tensor *a, int right);

#ifdef __cplusplus
}
#endif
#endif

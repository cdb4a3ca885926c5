/* Gathers and scatters along an axis, by a tensor of indices. The rules at the top of ops.h apply, and both calls are
 * Collective. A negative axis counts from the end.
 *
 * The indices have any integer dtype and any shape. The values that go with them have the indexed tensor's dtype, and
 * its shape with that of the indices in place of the axis. An index that is out of range is TSR_ERR_ARGUMENT on all
 * ranks, with its value in the message, and nothing is written. */
#ifndef TESSERA_TAKE_H
#define TESSERA_TAKE_H

#include <tessera/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tsr_index_options {
    size_t size;
    /** The indices run from 1 to the extent, as in Fortran. By default they start at 0, and negative ones count from
     *  the end. */
    int counts_from_one;
} tsr_index_options;

/** Set `out` to the slices of `a` that the indices name, as NumPy's take does. */
tsr_status tsr_gather(tsr_tensor *out, const tsr_tensor *a, int axis, const tsr_tensor *indices,
                      const tsr_index_options *options);

typedef enum tsr_scatter_operation {
    TSR_SCATTER_REPLACE = 0, /**< Of equal indices, the last in row-major order wins. */
    TSR_SCATTER_ADD = 1,
    TSR_SCATTER_SUBTRACT = 2,
    TSR_SCATTER_MULTIPLY = 3,
    TSR_SCATTER_MAXIMUM = 4,
    TSR_SCATTER_MINIMUM = 5
} tsr_scatter_operation;

/** Combine each slice of `values` into the slice of `out` that its index names, as NumPy's add.at and its kin do. Each
 *  of several equal indices counts. The result has the same bits on every run. */
tsr_status tsr_scatter(tsr_tensor *out, int axis, const tsr_tensor *indices, const tsr_tensor *values,
                       tsr_scatter_operation operation, const tsr_index_options *options);

#ifdef __cplusplus
}
#endif
#endif

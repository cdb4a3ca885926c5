/* Views: new handles to the elements of a tensor. They move no data, and any operation takes them. */
#ifndef TESSERA_VIEW_H
#define TESSERA_VIEW_H

#include <tessera/index.h>
#include <tessera/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* All of these are Local, and an operation needs equal views on all ranks. A view keeps the elements alive, and writing
 * to it changes them. Release `*out` with tsr_tensor_release(); a failed call leaves it untouched.
 * Errors: TSR_ERR_ARGUMENT (a NULL pointer, a step of 0), TSR_ERR_SHAPE (an axis, index or extent), TSR_ERR_MEMORY. */

/** `a[slices[0], slices[1], ...]`. Axes past `count` stay whole. */
tsr_status tsr_tensor_slice(const tsr_tensor *a, int count, const tsr_slice *slices, tsr_tensor **out);
/** `a[:, index]` for `axis` 1: the axis is removed. A negative index counts from the end. */
tsr_status tsr_tensor_select(const tsr_tensor *a, int axis, int64_t index, tsr_tensor **out);
/** `a[:, None]` for `axis` 1: the result has extent 1 on that axis. */
tsr_status tsr_tensor_expand_dims(const tsr_tensor *a, int axis, tsr_tensor **out);
/** Axis i of the result is `axes.axis[i]` of `a`. TSR_NO_AXES reverses them, like `a.T`. */
tsr_status tsr_tensor_transpose(const tsr_tensor *a, tsr_axes axes, tsr_tensor **out);
/** Repeat `a` along new leading axes and along axes of extent 1. A view that repeats elements is no destination. */
tsr_status tsr_tensor_broadcast_to(const tsr_tensor *a, int ndim, const int64_t *shape, tsr_tensor **out);
/** The positions whose index on `axis2` is that on `axis1` plus `offset`. They become the last axis. */
tsr_status tsr_tensor_diagonal(const tsr_tensor *a, int64_t offset, int axis1, int axis2, tsr_tensor **out);

#ifdef __cplusplus
}
#endif
#endif

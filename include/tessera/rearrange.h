/* Operations that move elements to other positions. The rules at the top of ops.h apply, and all are Collective. */
#ifndef TESSERA_REARRANGE_H
#define TESSERA_REARRANGE_H

#include <tessera/index.h>
#include <tessera/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Copy the elements of `a`, in row-major order, to a destination of any shape that has as many. */
tsr_status tsr_reshape(tsr_tensor *out, const tsr_tensor *a);
/** Move elements `shifts[i]` places up `axes.axis[i]`, wrapping round. With TSR_NO_AXES, they move `shifts[0]` places
 *  in row-major order. */
tsr_status tsr_roll(tsr_tensor *out, const tsr_tensor *a, tsr_axes axes, const int64_t *shifts);
/** Join one or more tensors along an axis that they have. */
tsr_status tsr_concatenate(tsr_tensor *out, int count, const tsr_tensor *const *parts, int axis);
/** Join one or more tensors of one shape along a new axis. */
tsr_status tsr_stack(tsr_tensor *out, int count, const tsr_tensor *const *parts, int axis);
/** Surround `a` with `value`. `before` and `after` hold one width an axis. */
tsr_status tsr_pad(tsr_tensor *out, const tsr_tensor *a, const int64_t *before, const int64_t *after, tsr_number value);

#ifdef __cplusplus
}
#endif
#endif

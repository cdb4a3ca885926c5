/* Operations that set a tensor from a formula. The rules at the top of ops.h apply, and all are Collective. */
#ifndef TESSERA_CREATE_H
#define TESSERA_CREATE_H

#include <tessera/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Set every element. A value that the dtype cannot hold is TSR_ERR_DTYPE. */
tsr_status tsr_fill(tsr_tensor *out, tsr_number value);
/** `start`, `start + step` and so on, in row-major order. An integer destination takes whole numbers only. */
tsr_status tsr_arange(tsr_tensor *out, tsr_number start, tsr_number step);
/** Evenly spaced values from `start` to `stop`, in a destination of one axis. `stop` is left out unless `endpoint`. */
tsr_status tsr_linspace(tsr_tensor *out, tsr_number start, tsr_number stop, int endpoint);
/** In a destination of two axes, 1 where the column is the row plus `offset`, and 0 elsewhere. */
tsr_status tsr_eye(tsr_tensor *out, int64_t offset);
/** Uniform values in [0, 1) for a float64 destination. Each depends only on `seed` and its row-major position. */
tsr_status tsr_random(tsr_tensor *out, uint64_t seed);

#ifdef __cplusplus
}
#endif
#endif

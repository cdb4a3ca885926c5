/* Moving values between tensors and whole arrays that every rank has. */
#ifndef TSR_DIST_API_TRANSFER_H
#define TSR_DIST_API_TRANSFER_H

#include "dist/api/tensor.h"

/* Fill a blank tensor from an array in its layout's order, unless `status` is a failure, which is then reported.
 * Messages start with `name`. Collective. */
tsr_status tsr_transfer_in(tsr_context *ctx, const char *name, tsr_status status, tsr_tensor *blank,
                           const void *values);

/* As tsr_copy(), but outside any recording, and with a `status` that is a failure reported instead. Collective. */
tsr_status tsr_transfer_copy(const char *name, tsr_status status, const tsr_tensor *to, const tsr_tensor *from,
                             tsr_context *ctx);

/* Copy a tensor to a row-major array, with the same bits on every rank. A model gives zeros. A replicated tensor is
 * read with no collective if no rank can have failed. Collective. */
tsr_status tsr_transfer_out(const char *name, const tsr_tensor *tensor, void *values);

#endif

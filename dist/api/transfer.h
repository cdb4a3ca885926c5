/* Moving values between tensors and whole arrays that every rank has. */
#ifndef TSR_DIST_API_TRANSFER_H
#define TSR_DIST_API_TRANSFER_H

#include "dist/api/tensor.h"
#include "dist/layout/slabs.h"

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

/* How many elements of a tensor one rank should hold at a time. The same on all ranks. */
int64_t tsr_slab_share(const tsr_tensor *tensor);

/* Given this rank's piece of a slab, dense and on the host. `elements` is NULL if the piece has none. */
typedef tsr_status tsr_piece_visitor(void *argument, const tsr_box *piece, const void *elements);

/* Call `visit` on all ranks for each slab of a tensor, in order. Within a slab, the pieces ascend with the ranks.
 * `visit` may be collective, and its failure on any rank ends the walk on all. Not for a model. Collective. */
tsr_status tsr_slabs_visit(const tsr_tensor *tensor, tsr_piece_visitor *visit, void *argument);
/* The same for slabs of whole chunks, of which rank 0 is given all. */
tsr_status tsr_slabs_visit_on_first(const tsr_tensor *tensor, const int64_t *chunk, tsr_piece_visitor *visit,
                                    void *argument);

#endif

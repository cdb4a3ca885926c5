/* Moving a tensor to and from the host. A transfer goes in rounds, so that it takes little memory. In each round the
 * ranks hold pieces of one slab of the tensor, as a small tensor of its own, and an ordinary graph copies between the
 * two. */
#ifndef TSR_DIST_API_TRANSFER_H
#define TSR_DIST_API_TRANSFER_H

#include "dist/api/tensor.h"
#include "dist/layout/slabs.h"

typedef struct tsr_transfer {
    const char *name; /* Messages start with it. */
    const tsr_tensor *tensor;
    int64_t rounds;
    /* Set the round's slab, and return a new row-major layout of its pieces, or NULL if memory is short. The pieces of
     * a transfer to the host may overlap and leave gaps. */
    tsr_layout *(*lay_out)(const void *argument, int64_t round, tsr_box *slab);
    const void *argument;
    /* Called on all ranks with each round's pieces. If it is NULL, this rank's pieces lie end to end in `array`. */
    tsr_status (*read)(const void *argument, const tsr_tensor *pieces, const tsr_box *slab);
    void *array;
    bool into_tensor; /* The values go from `array` to the tensor. */
} tsr_transfer;

/* A failure in the last round's copy may be deferred. Collective. */
tsr_status tsr_transfer_run(const tsr_transfer *transfer);
/* Run the transfer of a whole tensor to or from a row-major array on the rank `root`. Collective. */
tsr_status tsr_transfer_on_root(const char *name, const tsr_tensor *tensor, bool into_tensor, int root, void *values);

/* TSR_ERR_ARGUMENT if the array for the whole of a tensor is NULL, unless the tensor is empty. */
tsr_status tsr_transfer_check_array(const tsr_tensor *tensor, const void *values);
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
/* As tsr_slabs_visit(), but the slabs are made of whole chunks, and rank 0 is given all of each. */
tsr_status tsr_slabs_visit_on_first(const tsr_tensor *tensor, const int64_t *chunk, tsr_piece_visitor *visit,
                                    void *argument);

#endif

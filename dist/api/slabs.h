/* Passing a whole tensor through the host in row-major order, in buffers of bounded size. */
#ifndef TSR_DIST_API_SLABS_H
#define TSR_DIST_API_SLABS_H

#include "dist/api/tensor.h"

/* A box, cut into slabs that each are one unbroken range of its elements in row-major order. */
typedef struct tsr_slabs {
    tsr_box box;
    int64_t count;
    int64_t thickness[TSR_MAX_NDIM], across[TSR_MAX_NDIM];
} tsr_slabs;

/* How many elements of a tensor one rank should hold at a time. The same on all ranks. */
int64_t tsr_slab_share(const tsr_tensor *tensor);
/* Cut a box into slabs of at most `most` elements. */
tsr_slabs tsr_slabs_cut(const tsr_box *box, int64_t most);
/* The same in whole chunks, counted from the box's corner, and at least one. A chunk's extent of 0 counts as 1. */
tsr_slabs tsr_slabs_cut_chunks(const tsr_box *box, const int64_t *chunk, int64_t most);
tsr_box tsr_slabs_get(const tsr_slabs *slabs, int64_t index);

/* What ranks must agree on before they go through a tensor together: its dtype, layout and view. */
tsr_hash tsr_slabs_key(const tsr_tensor *tensor);
/* Put what that key covers into words. */
void tsr_print_tensor(FILE *text, const tsr_tensor *tensor);
/* For a claim of that key. */
void tsr_describe_tensor(const void *tensor, FILE *text);

/* Given this rank's piece of a slab, dense and on the host. `elements` is NULL if the piece has none. */
typedef tsr_status tsr_piece_visitor(void *argument, const tsr_box *piece, const void *elements);

/* Call `visit` on all ranks for each slab of a tensor, in order. Within a slab, the pieces ascend with the ranks.
 * `visit` may be collective, and its failure on any rank ends the walk on all. Not for a model. Collective. */
tsr_status tsr_slabs_visit(const tsr_tensor *tensor, tsr_piece_visitor *visit, void *argument);
/* The same for slabs of whole chunks, of which rank 0 is given all. */
tsr_status tsr_slabs_visit_on_first(const tsr_tensor *tensor, const int64_t *chunk, tsr_piece_visitor *visit,
                                    void *argument);

#endif

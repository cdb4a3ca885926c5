/* The explicit halo exchange, which fills ghosts for the caller's own kernels. Operations and plans need none. */
#ifndef TESSERA_HALO_H
#define TESSERA_HALO_H

#include <tessera/block.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tsr_halo tsr_halo;

/** Arrays have one entry an axis. All but `on_host` must be the same on all ranks. */
typedef struct tsr_halo_options {
    size_t size;
    /** Layers to fill on each side, which may be more than a block is wide. If all of both arrays are 0, each tensor
     *  gets all the layers that each of its blocks has. */
    int64_t before[TSR_MAX_NDIM];
    int64_t after[TSR_MAX_NDIM];
    int periodic[TSR_MAX_NDIM]; /**< The axis wraps round. Otherwise ghosts beyond its edges are left alone. */
    int corners;                /**< Also the ghosts that lie outside the block on several axes, not only faces. */
    int on_host; /**< Work on the blocks' host copies, for kernels that borrow those. Adopted host memory implies it. */
} tsr_halo_options;

typedef enum tsr_halo_mode {
    TSR_HALO_FILL = 0, /**< Each ghost takes the value of the element that it stands for. */
    TSR_HALO_ADD = 1   /**< The reverse: each ghost is added to the element that it stands for, and keeps its value. */
} tsr_halo_mode;

/** Plan the exchange of `count` >= 1 whole tensors with ghosts, in one message to each neighbour. They may differ in
 *  dtype, shape and layout, and are kept alive. They may not overlap in memory.
 *  Release `*out` with tsr_halo_release(). Collective. */
tsr_status tsr_halo_create(int count, tsr_tensor *const *tensors, const tsr_halo_options *options, tsr_halo **out);
/** An exchange that was begun is ended first. NULL is allowed. Logically collective. */
void tsr_halo_release(tsr_halo *halo);

/** Begin and end an exchange. Ranks first compare their halos and modes, in one small allreduce. With the context's
 *  `trusts_ranks`, only the first exchange in each mode does, and later ones wait only for neighbours. A failure on one
 *  rank during the exchange is reported on all by the next call that compares. Collective. */
tsr_status tsr_halo_exchange(tsr_halo *halo, tsr_halo_mode mode);
/** Start the messages. Until tsr_halo_end(), the caller may read and write owned elements, but must leave the ghosts
 *  alone. Other calls may be made in between, but one that reads the ghosts being filled, or exchanges the tensor in
 *  the other mode, is TSR_ERR_STATE. Collective, and it waits only to compare. */
tsr_status tsr_halo_begin(tsr_halo *halo, tsr_halo_mode mode);
/** Wait for the messages, and fill the ghosts or add to the owners. Borrow blocks again after it. Collective,
 *  but it waits only for the neighbours' messages, and compares nothing. */
tsr_status tsr_halo_end(tsr_halo *halo);

#ifdef __cplusplus
}
#endif
#endif

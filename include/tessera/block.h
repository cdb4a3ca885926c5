/* A rank's block in memory: adopting the caller's as a tensor, and lending a tensor's to the caller. */
#ifndef TESSERA_BLOCK_H
#define TESSERA_BLOCK_H

#include <tessera/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Where memory lies. On a context whose device is native, both mean the host. */
typedef enum tsr_location {
    TSR_ON_HOST = 0,
    TSR_ON_DEVICE = 1 /**< The context's device: a CUDA device pointer, or a cl_mem. */
} tsr_location;

/** How a rank's array holds its block. Arrays have one entry an axis. All but `order` may differ between ranks. */
typedef struct tsr_adopt_options {
    size_t size;
    tsr_order order; /**< Of a dense array, ghosts included. Tensors made like this one take it too. */
    tsr_location location;
    int64_t ghosts_before[TSR_MAX_NDIM]; /**< Layers that the array has before the block. */
    int64_t ghosts_after[TSR_MAX_NDIM];
    int64_t strides[TSR_MAX_NDIM]; /**< In elements, of either sign. All 0 for a dense array in `order`. */
    int64_t start;                 /**< Elements from `data` to the array's first, as a cl_mem needs. */
    int reports_changes;           /**< The caller will call tsr_tensor_changed() after it writes to the array. */
} tsr_adopt_options;

/** Make a tensor of the caller's arrays, with no copy. This rank owns `extent` elements from the global index `offset`.
 *  `data` is its array's first element, which is a ghost if it has any, and may be NULL if the block is empty.
 *  The blocks must cover the shape. Any two are disjoint, or identical and then replicas, which hold the same values.
 *  With `offset` NULL, blocks lie side by side as the ranks do: dimension d of the context's Cartesian communicator
 *  runs along axis d, and the ranks of any other communicator along the slowest axis of the order.
 *  With `shape` NULL, the tensor ends where the blocks do.
 *
 *  The array is never freed or moved, and must last until the last call that uses the tensor, a view of it, or a plan
 *  that holds one. Operations write no ghost unasked. Tensors may share memory, but an operation or plan that
 *  writes to one and also uses the other is refused with TSR_ERR_ARGUMENT.
 *  Errors: TSR_ERR_SHAPE names a gap, an overlap, or a block outside the shape. Collective. */
tsr_status tsr_tensor_adopt(tsr_context *ctx, tsr_dtype dtype, int ndim, const int64_t *shape, const int64_t *offset,
                            const int64_t *extent, void *data, const tsr_adopt_options *options, tsr_tensor **out);

/** Say that the caller wrote to an array that it adopted with `reports_changes`. Host memory under a CUDA or OpenCL
 *  context is then copied to the device again. For a tensor that is not adopted it does nothing. Local. */
tsr_status tsr_tensor_changed(tsr_tensor *tensor);

/** Make a tensor of zeros as tsr_tensor_create_in() does, with ghost layers around each block that has elements.
 *  NULL for `before` or `after` means none on that side. Collective. */
tsr_status tsr_tensor_create_ghosted(tsr_context *ctx, tsr_dtype dtype, const tsr_layout *layout, const int64_t *before,
                                     const int64_t *after, tsr_tensor **out);

/** Make a view of a whole tensor that also has the ghosts beyond its edges, so that a stencil can read boundary values.
 *  An axis grows by the layers that all blocks at that edge have. Between blocks the view reads the owners, never the
 *  ghosts. An operation that would write a ghost is refused, unless the next call allows it. Release `*out` with
 *  tsr_tensor_release(). Local. */
tsr_status tsr_tensor_with_ghosts(const tsr_tensor *tensor, tsr_tensor **out);

/** From now on, let operations and plans write the ghosts beyond a tensor's edges through such views, as a Neumann
 *  condition does. Ghosts between blocks are still never written. Collective. */
tsr_status tsr_tensor_allow_ghost_writes(tsr_tensor *tensor);

/** What the caller will do with a borrowed block. */
typedef enum tsr_intent {
    TSR_READ = 0,
    TSR_READ_WRITE = 1,
    TSR_WRITE = 2 /**< Set every owned element without reading it, which may save a transfer. */
} tsr_intent;

/** A rank's block. The element with global index i is number `start` + the sum of (i - offset) * strides in `data`. */
typedef struct tsr_block_info {
    size_t size;   /**< The caller sets it to the structure's sizeof. */
    void *data;    /**< A host pointer, a CUDA device pointer or a cl_mem. NULL if the block is empty. */
    int64_t start; /**< Of the first owned element. It is 0, except in a cl_mem. */
    int64_t count; /**< Of the owned elements. */
    int ndim;
    int64_t offset[TSR_MAX_NDIM];
    int64_t extent[TSR_MAX_NDIM];
    int64_t strides[TSR_MAX_NDIM];       /**< In elements. */
    int64_t ghosts_before[TSR_MAX_NDIM]; /**< Layers at indices below `offset`. None in a view. */
    int64_t ghosts_after[TSR_MAX_NDIM];
} tsr_block_info;

/** Describe this rank's block of a tensor or view, brought up to date at `location`, for the caller's own kernel.
 *  There is nothing to give back. The loan ends with the next operation or plan that uses the tensor; borrow again
 *  after it. Ranks that hold replicas must write the same values. Adopted memory is lent only where it lies. Local. */
tsr_status tsr_tensor_borrow(const tsr_tensor *tensor, tsr_location location, tsr_intent intent, tsr_block_info *block);

#ifdef __cplusplus
}
#endif
#endif

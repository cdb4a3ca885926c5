/* Moving a tensor's elements to other ranks: into another layout, to and from one rank, by boxes, and for ScaLAPACK.
 * The tensors may be views, and the arrays are host memory, which may overlap the tensor's.
 * A refused call changes nothing. */
#ifndef TESSERA_REDISTRIBUTE_H
#define TESSERA_REDISTRIBUTE_H

#include <tessera/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Make a layout from each rank's own block, by the rules of tsr_tensor_adopt(), so `shape` and `offset` may be NULL.
 *  Release `*out` with tsr_layout_release(). Collective. */
tsr_status tsr_layout_from_blocks(tsr_context *ctx, int ndim, const int64_t *shape, const int64_t *offset,
                                  const int64_t *extent, tsr_order order, tsr_layout **out);

/** Copy a tensor to a new one in `layout`, which has its shape. tsr_copy() does the same for a tensor that exists.
 *  Release `*out` with tsr_tensor_release(). Collective. */
tsr_status tsr_tensor_redistribute(const tsr_tensor *tensor, const tsr_layout *layout, tsr_tensor **out);

/** Copy a whole tensor to an array on the rank `root`. Other ranks' `values` are ignored. Collective. */
tsr_status tsr_tensor_gather(const tsr_tensor *tensor, int root, tsr_order order, void *values);
/** Set a whole tensor from an array on the rank `root`. Other ranks' `values` are ignored. Collective. */
tsr_status tsr_tensor_scatter(tsr_tensor *tensor, int root, tsr_order order, const void *values);
/** Copy `extent` elements from the global index `offset` to a dense array. Each rank names a box of its own, which may
 *  be empty or overlap others'. `order` is the same on all. Collective. */
tsr_status tsr_tensor_read_box(const tsr_tensor *tensor, const int64_t *offset, const int64_t *extent, tsr_order order,
                               void *values);

/* `descriptor` is the nine integers that ScaLAPACK's descinit fills, for a matrix with the tensor's shape. The next
 * four arguments are what blacs_gridinfo gives this rank. A rank outside the grid has a `row` of -1, and its other
 * arguments are ignored. `local` is the rank's part of the matrix. Tessera itself never calls ScaLAPACK or BLACS. */

/** Copy a matrix to ScaLAPACK's block-cyclic layout. Collective. */
tsr_status tsr_tensor_to_block_cyclic(const tsr_tensor *matrix, const int *descriptor, int grid_rows, int grid_columns,
                                      int row, int column, void *local);
/** Set a matrix from ScaLAPACK's block-cyclic layout. Collective. */
tsr_status tsr_tensor_from_block_cyclic(tsr_tensor *matrix, const int *descriptor, int grid_rows, int grid_columns,
                                        int row, int column, const void *local);

#ifdef __cplusplus
}
#endif
#endif

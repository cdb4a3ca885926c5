/* Tensors that span a context's ranks: making them, and moving values in and out. */
#ifndef TESSERA_TENSOR_H
#define TESSERA_TENSOR_H

#include <tessera/layout.h>
#include <tessera/shared.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A tensor is a handle to stored elements, or to a view of them (see view.h). The elements last until their last
 * handle is released. A failed call leaves `*out` untouched. */
typedef struct tsr_tensor tsr_tensor;

/** Make a tensor of zeros in the default layout. A 0-d tensor is replicated. Collective. */
tsr_status tsr_tensor_create(tsr_context *ctx, tsr_dtype dtype, int ndim, const int64_t *shape, tsr_tensor **out);
/** Make a tensor of zeros with the shape and blocks of `layout`, which is borrowed for the call. Collective. */
tsr_status tsr_tensor_create_in(tsr_context *ctx, tsr_dtype dtype, const tsr_layout *layout, tsr_tensor **out);
/** Make a tensor of zeros with the dtype and shape of `like`, whose blocks lie on the same ranks. Collective. */
tsr_status tsr_tensor_create_like(const tsr_tensor *like, tsr_tensor **out);
/** Make a tensor from a whole array that every rank has. Blocks are stored in the array's `order`. Collective. */
tsr_status tsr_tensor_from_array(tsr_context *ctx, tsr_dtype dtype, int ndim, const int64_t *shape, tsr_order order,
                                 const void *values, tsr_tensor **out);
/** Make a read-only operand with the dtype and shape of `like`, and `value` in every element. It holds no memory.
 *  A value that the dtype cannot hold is TSR_ERR_DTYPE. Local. */
tsr_status tsr_tensor_constant(const tsr_tensor *like, tsr_number value, tsr_tensor **out);
/** NULL is allowed. Local. */
void tsr_tensor_release(tsr_tensor *tensor);

/* All local. The shape is borrowed from the handle. */
tsr_context *tsr_tensor_context(const tsr_tensor *tensor);
tsr_dtype tsr_tensor_dtype(const tsr_tensor *tensor);
int tsr_tensor_ndim(const tsr_tensor *tensor);
const int64_t *tsr_tensor_shape(const tsr_tensor *tensor);
/** Borrowed from the tensor, which keeps this layout from now on. NULL for a view or a constant, which has no blocks of
 *  its own. */
const tsr_layout *tsr_tensor_layout(const tsr_tensor *tensor);
/** This rank's block, in the layout's order, borrowed from the tensor. Ranks that hold replicas must write the same
 *  values to them. NULL for a view, a constant, or a tensor that is adopted or has ghosts; see tsr_tensor_borrow(). */
tsr_shared *tsr_tensor_local(const tsr_tensor *tensor);

/** Set a tensor or view from a whole array that every rank has. Collective. */
tsr_status tsr_tensor_set(tsr_tensor *tensor, tsr_order order, const void *values);
/** Copy a whole tensor or view to an array on every rank. Collective. */
tsr_status tsr_tensor_get(const tsr_tensor *tensor, tsr_order order, void *values);
/** Read a tensor of one element on every rank, converted to `dtype`. Collective. */
tsr_status tsr_tensor_item(const tsr_tensor *tensor, tsr_dtype dtype, void *value);

#ifdef __cplusplus
}
#endif
#endif

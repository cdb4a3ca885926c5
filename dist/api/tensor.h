/* Tensors from the inside: a handle is a view of a store, or a constant. */
#ifndef TSR_DIST_API_TENSOR_H
#define TSR_DIST_API_TENSOR_H

#include <tessera/tensor.h>

#include "dist/runtime/store.h"

struct tsr_tensor {
    tsr_context *ctx;
    tsr_store *store; /* It is NULL in a constant. */
    tsr_dtype dtype;
    tsr_view view;
    tsr_element constant;
    uint64_t constant_id; /* A constant and its views share it, so that a plan can name the constant. */
};

/* A tensor whose block has no copy yet: fill it through tsr_shared_write(). The layout is borrowed. Local. */
tsr_status tsr_tensor_create_blank(tsr_context *ctx, tsr_dtype dtype, const tsr_layout *layout, tsr_tensor **out);
/* A blank tensor that takes over `layout`, which is NULL if memory was short. Local. */
tsr_status tsr_tensor_create_with(tsr_context *ctx, tsr_dtype dtype, tsr_layout *layout, tsr_tensor **out);
/* The view whose row-major order is `order` of the tensor. It borrows the tensor's store. */
tsr_tensor tsr_tensor_in_order(const tsr_tensor *tensor, tsr_order order);
/* Another handle to the same elements, through `view`, which was derived from the tensor's own. Local. */
tsr_status tsr_tensor_with_view(const tsr_tensor *tensor, const tsr_view *view, tsr_tensor **out);
/* A handle to a view of a store, of which it takes a reference of its own. Local. */
tsr_status tsr_tensor_of_store(tsr_store *store, const tsr_view *view, tsr_tensor **out);
/* Put the tensor in `*out` if `status` is TSR_OK, and otherwise release it. Returns `status`. Local. */
tsr_status tsr_tensor_hand_over(tsr_status status, tsr_tensor *tensor, tsr_tensor **out);
/* A tensor with `element` everywhere, unless `status` is a failure, which is then reported. It takes over `layout`,
 * which is NULL if there was no memory for it. Messages start with `name`. Collective. */
tsr_status tsr_tensor_create_filled(tsr_context *ctx, const char *name, tsr_status status, tsr_dtype dtype,
                                    tsr_layout *layout, tsr_element element, tsr_tensor **out);
/* Set all of a store that has its layout to `element`, or report `status` if that is a failure. Collective. */
tsr_status tsr_store_fill(tsr_context *ctx, const char *name, tsr_status status, tsr_store *store, tsr_element element);
/* What tsr_tensor_layout() gives, but the store does not count as observed, so this may not outlast a run. */
const tsr_layout *tsr_tensor_own_layout(const tsr_tensor *tensor);
/* A new layout of the tensor's shape that puts each position with its element, or NULL if memory is short. */
tsr_layout *tsr_tensor_holders(const tsr_tensor *tensor, tsr_order order);
/* The tensor as an operand or a target in a graph, under whose arena it runs. */
tsr_ref *tsr_tensor_ref(const tsr_tensor *tensor, tsr_graph *graph);
/* TSR_ERR_STATE for a plan's temporary that holds no elements now. */
tsr_status tsr_tensor_check_stored(const tsr_tensor *tensor);
/* Refuse a tensor whose elements cannot be reached in its blocks, or cannot be written there if it `writes`. */
tsr_status tsr_tensor_check_blocks(const tsr_tensor *tensor, bool writes);

/* A hash of what ranks must agree on before they use a tensor together: its dtype, layout and view. */
tsr_hash tsr_tensor_key(const tsr_tensor *tensor);
/* The `describe` of a claim whose hash is tsr_tensor_key(). */
void tsr_describe_tensor(const void *tensor, FILE *text);
/* The claim of a call on one tensor. It borrows both arguments. */
tsr_claim tsr_tensor_claim(const char *call, const tsr_tensor *tensor);

#endif

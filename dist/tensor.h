/* Tensors from the inside: a handle is a view of a store, or a constant. */
#ifndef TSR_DIST_TENSOR_H
#define TSR_DIST_TENSOR_H

#include <tessera/tensor.h>

#include "dist/runtime/store.h"

struct tsr_tensor {
    tsr_context *ctx;
    tsr_store *store; /* NULL in a constant */
    tsr_dtype dtype;
    tsr_view view;
    tsr_element constant;
    uint64_t constant_id; /* shared by a constant and its views, so that a plan can name it */
};

/* A tensor whose block has no copy yet: fill it through tsr_shared_write(). The layout is borrowed. Local. */
tsr_status tsr_tensor_create_blank(tsr_context *ctx, tsr_dtype dtype, const tsr_layout *layout, tsr_tensor **out);
/* Another handle to the same elements, through `view`, which was derived from the tensor's own. Local. */
tsr_status tsr_tensor_with_view(const tsr_tensor *tensor, const tsr_view *view, tsr_tensor **out);
/* A handle to a view of a store, of which it takes a reference of its own. Local. */
tsr_status tsr_tensor_of_store(tsr_store *store, const tsr_view *view, tsr_tensor **out);
/* A tensor in the default layout with `element` everywhere, unless `status` is a failure. Collective. */
tsr_status tsr_tensor_create_filled(tsr_context *ctx, const char *name, tsr_status status, tsr_dtype dtype,
                                    const tsr_shape *shape, tsr_element element, tsr_tensor **out);
/* TSR_ERR_STATE for a plan's temporary that holds no elements now. */
tsr_status tsr_tensor_check_stored(const tsr_tensor *tensor);

#endif

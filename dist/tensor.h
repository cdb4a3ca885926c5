/* Tensors from the inside: a handle is a view of a store, and a store is this rank's block with the layout of all. */
#ifndef TSR_DIST_TENSOR_H
#define TSR_DIST_TENSOR_H

#include <tessera/tensor.h>

#include "dist/context.h"
#include "dist/layout.h"
#include "src/graph.h"

struct tsr_store {
    int references;
    tsr_context *ctx;
    tsr_dtype dtype;
    tsr_shape shape;
    tsr_layout *layout; /* NULL in a plan's temporary that holds no elements now */
    tsr_shared *local;  /* has no copy in a model */
    bool exposed;       /* the caller has had a handle to it, so no plan may take its memory over */
    bool temporary;     /* made by tsr_plan_temporary() */
    tsr_store *next_spare;
};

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

#endif

/* Stores: this rank's block of a tensor, with the layout of all the blocks. All calls are local. */
#ifndef TSR_DIST_RUNTIME_STORE_H
#define TSR_DIST_RUNTIME_STORE_H

#include <tessera/shared.h>

#include "dist/context.h"
#include "dist/layout.h"
#include "src/graph.h"

struct tsr_store {
    int references;
    tsr_context *ctx;
    tsr_dtype dtype;
    tsr_shape shape;
    tsr_layout *layout;          /* NULL in a plan's temporary that holds no elements now */
    tsr_shared *local;           /* has no copy in a model */
    struct tsr_backing *backing; /* NULL unless the block has ghosts or is adopted. Then `local` has no copy. */
    bool exposed;                /* the caller has had a handle to it, so no plan may take its memory over */
    bool temporary;              /* made by tsr_plan_temporary() */
    tsr_store *next_spare;
};

/* Make sure that the next `count` calls of tsr_store_create() cannot fail. */
tsr_status tsr_store_reserve(tsr_context *ctx, int count);
void tsr_store_free_spares(tsr_context *ctx);

/* A store with one reference and no layout. */
tsr_status tsr_store_create(tsr_context *ctx, tsr_dtype dtype, const tsr_shape *shape, tsr_store **out);
/* Drop the elements, and take a layout of the store's shape, which is borrowed, or none. The block has no copy. */
void tsr_store_lay_out(tsr_store *store, const tsr_layout *layout);
void tsr_store_retain(tsr_store *store);
/* NULL is allowed. */
void tsr_store_release(tsr_store *store);

#endif

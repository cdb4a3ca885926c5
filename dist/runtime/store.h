/* Stores: this rank's block of a tensor, with the layout of all the blocks. All calls are local. */
#ifndef TSR_DIST_RUNTIME_STORE_H
#define TSR_DIST_RUNTIME_STORE_H

#include <tessera/shared.h>

#include "dist/comm/agree.h"
#include "dist/layout/layout.h"
#include "src/graph/graph.h"

/* What an adopted store shared memory with when it was made. */
typedef enum tsr_overlap { TSR_OVERLAP_NONE, TSR_OVERLAP_ADOPTED, TSR_OVERLAP_BORROWED } tsr_overlap;

struct tsr_store {
    int references;
    tsr_context *ctx;
    tsr_dtype dtype;
    tsr_shape shape;
    tsr_layout *layout;          /* It is NULL in a plan's temporary that holds no elements now. */
    tsr_shared *local;           /* This rank's block. In a model it has no copy. */
    struct tsr_backing *backing; /* NULL unless the block has ghosts or is adopted. Then `local` has no copy. */
    bool exposed;                /* The caller has had a handle to it, so no plan may take its memory over. */
    bool temporary;              /* It was made by tsr_plan_temporary(). */
    bool is_result;              /* It is a run's result and not yet exposed, so all ranks release it together. */
    bool is_anchored;            /* See moves.h. */
    bool is_observed;            /* The caller has asked for its layout or its block, perhaps on this rank alone. */
    tsr_layout *loaded_in;       /* It is NULL unless the store is loose, as in moves.h. */
    LIST_ENTRY(tsr_store) spare;
    uint64_t number; /* It tells adopted stores apart, alike on all ranks. Others have 0. */

    /* See overlap.h. Of two stores that overlap on any rank, the later one has that in `overlap` on all ranks. */
    tsr_overlap overlap;
    bool is_listed, may_overlap_here;
    LIST_ENTRY(tsr_store) listed;
};

/* A warm run cannot tell other ranks that it has no store for a result. So the runtime counts `sure_spares`, which all
 * ranks are known to have, and a run that needs more starts with agreement. */

/* Have at least `count` spares. */
tsr_status tsr_store_reserve(tsr_context *ctx, int count);
void tsr_store_free_spares(tsr_context *ctx);

/* A store with one reference and no layout. */
tsr_status tsr_store_create(tsr_context *ctx, tsr_dtype dtype, const tsr_shape *shape, tsr_store **out);
/* A store for a run's result. It takes a reserved spare, and so cannot fail. */
tsr_store *tsr_store_create_result(tsr_context *ctx, tsr_dtype dtype, const tsr_shape *shape);
/* Say that the caller gets a handle, and may release that on one rank alone. All ranks call it, and then agree. */
tsr_status tsr_store_expose(tsr_store *store);
/* Drop the elements, and take a layout of the store's shape, which is borrowed, or none. The block has no copy. */
void tsr_store_lay_out(tsr_store *store, const tsr_layout *layout);
void tsr_store_retain(tsr_store *store);
/* NULL is allowed. */
void tsr_store_release(tsr_store *store);

#endif

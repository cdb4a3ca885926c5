/* Backings: blocks that are not the plain, dense ones of a store, because they have ghosts or are the caller's memory.
 * Such a store's `local` has no copy, and every use of its block passes through here. All calls are local. */
#ifndef TSR_DIST_RUNTIME_BACKING_H
#define TSR_DIST_RUNTIME_BACKING_H

#include <tessera/block.h>

#include "dist/runtime/store.h"

typedef enum tsr_backing_kind {
    TSR_BACKING_OWNED,   /* Tessera holds the padded block, in `copies`. */
    TSR_BACKING_DIRECT,  /* The context's device computes on the caller's array. */
    TSR_BACKING_MIRRORED /* The array is on the host, so the device computes on a dense mirror in `copies`. */
} tsr_backing_kind;

enum { TSR_BEFORE, TSR_AFTER };
enum { TSR_BOUNCE_BYTES = 1 << 20 };

typedef struct tsr_backing {
    tsr_context *ctx;
    tsr_backing_kind kind;
    size_t element_bytes;
    tsr_order order;
    bool has_elements;
    tsr_box owned, padded;  /* The block in global indices, without and with its ghosts. */
    tsr_storage storage[2]; /* It is indexed by tsr_location. */
    tsr_shared *copies;
    void *array;           /* The caller's array. */
    tsr_location location; /* Where that array is. `buffer` and `origin` place it as in tsr_buffer_place. */
    const void *buffer;
    uintptr_t origin;
    tsr_store *store; /* The store that it backs, or NULL. */

    /* What the ranks of a tensor agreed on. */
    tsr_hash key;       /* A hash of every rank's ghosts and storage on its device. */
    bool is_plain;      /* On every device, the block is addressed as if there were no backing. */
    bool descends;      /* Some rank's array has a negative stride. */
    bool writes_ghosts; /* Operations may write the ghosts beyond the tensor's edges. */
    /* The fewest layers, by side, of the blocks at the tensor's edge and of the others, or -1 with no such block. */
    int64_t edge_ghosts[2][TSR_MAX_NDIM], inner_ghosts[2][TSR_MAX_NDIM];
    /* The strides of an array that would hold the whole tensor as the ranks' arrays hold their blocks. If no array
     * would, they are dense in the layout's order. */
    int64_t global_strides[TSR_MAX_NDIM];

    /* The halo exchanges under way, by tsr_halo_mode, and the fills among them that wrap round each axis. These too are
     * the same on all ranks. */
    int exchanges[2], periodic_fills[TSR_MAX_NDIM];

    void *bounce; /* A mirror is packed and unpacked through this host memory. */
    bool reports_changes, mirror_is_current, mirror_is_newer;
    bool is_in_use; /* The present call has reached it, so it is in the runtime's list. */
    LIST_ENTRY(tsr_backing) in_use;
} tsr_backing;

/* Back the block `owned` with the caller's array, after checking the options. NULL `owned` is an empty block. */
tsr_status tsr_backing_adopt(tsr_context *ctx, tsr_dtype dtype, const tsr_box *owned, void *data,
                             const tsr_adopt_options *options, tsr_backing **out);
/* Back the block `owned` with padded `copies` that are still blank. Only the options' order and ghosts count. */
tsr_status tsr_backing_create(tsr_context *ctx, tsr_dtype dtype, const tsr_box *owned, const tsr_adopt_options *options,
                              tsr_backing **out);
/* Call this even after those two have failed, with what they have left in `*out`. NULL is allowed. */
void tsr_backing_release(tsr_backing *backing);

static inline bool tsr_store_is_adopted(const tsr_store *store)
{
    return store->backing && store->backing->kind != TSR_BACKING_OWNED;
}

/* The part of a store's block that operations may write. It has no elements if the block has none. */
tsr_box tsr_store_writable_box(const tsr_store *store);

/* Whether an array could have these strides, with no two elements in one place. */
bool tsr_strides_are_valid(const tsr_box *box, const int64_t *strides);
tsr_status tsr_location_check(tsr_location location);

/* How a block is about to be used. */
typedef struct tsr_use {
    tsr_location location;
    bool reads, writes;
} tsr_use;

/* Do all of tsr_*_reach() that can fail, and change no value. */
tsr_status tsr_backing_prepare(tsr_backing *backing, tsr_use use);
tsr_status tsr_store_prepare(tsr_store *store, tsr_use use);
/* Bring the block up to date if it is read, and give the memory that its storage addresses. */
tsr_status tsr_backing_reach(tsr_backing *backing, tsr_use use, void **data);
tsr_status tsr_store_reach(tsr_store *store, tsr_use use, void **data);
tsr_storage tsr_store_storage(const tsr_store *store, tsr_location location);
/* What a planner must be told of a store's block on the device: NULL on all ranks if it is the plain one. */
const tsr_storage *tsr_store_special_storage(const tsr_store *store);
/* Add to a schedule's key which ranks hold which blocks, and how those lie in memory. */
void tsr_store_hash_blocks(const tsr_store *store, tsr_hash *key);

/* Make the caller's array current, and count it as changed from now on. */
tsr_status tsr_backing_settle(tsr_backing *backing);
/* Bracket a public call that may reach adopted memory. Brackets nest, and the end of the outermost settles all that
 * was reached. That returns `status`, and defers a failure of its own if there are other ranks. */
void tsr_backings_hold(tsr_context *ctx);
tsr_status tsr_backings_settle(tsr_context *ctx, tsr_status status);

/* TSR_ERR_ARGUMENT if the view of a store writes ghosts unasked, or uses ghosts that the store lacks, and
 * TSR_ERR_STATE if it uses ghosts that a halo is filling. */
tsr_status tsr_store_check_view(const tsr_store *store, const tsr_view *view, bool writes);
/* Apply tsr_store_check_view() to every view in a graph. */
tsr_status tsr_graph_check_ghosts(const tsr_graph *graph);
/* Whether one schedule can serve an input's views at other offsets too: they use no ghost beyond the tensor's edges,
 * and no element lies before the start of a block's memory. It is the same on all ranks. */
bool tsr_graph_views_may_move(const tsr_graph *graph, int input);

#endif

/* What the array layer needs of the layer that holds tensors and runs graphs, and how tensors pass between them. */
#ifndef TSR_SRC_ARRAY_RUNNER_H
#define TSR_SRC_ARRAY_RUNNER_H

#include <stdio.h>

#include "src/graph/graph.h"

/* All ranks must make the same calls in the same order. Where run() or read() fails, it does so on every rank.
 *
 * A rank may run out of memory while it records, and must then find the others listening. All ranks record alike, so
 * they need new memory at the same points, and after each of those they agree before they do anything else together. */
typedef struct tsr_runner {
    void *self;
    /* Run the graph. Each kept value that had no store gets one, with a reference that passes to the caller.
     * An input that is not kept is dead: it may be overwritten, and the caller releases it afterwards.
     * A graph that was run before is not planned again, whatever its scalars and its stores of the same layouts.
     * If it `agrees`, the run starts as agree() does. */
    tsr_status (*run)(void *self, tsr_graph *graph, bool agrees);
    /* Unless it is NULL, it is called before a flush finds which values to keep, and may let go of buffers. */
    tsr_status (*before_run)(void *self);
    /* Copy a view of a store to a row-major array, with the same bits on every rank. It does not touch the graph. */
    tsr_status (*read)(void *self, tsr_store *store, const tsr_view *view, void *elements);
    /* Make one outcome of all ranks' recording. A rank that met an error calls it in place of its next run(). */
    tsr_status (*agree)(void *self, tsr_status status);
    /* As agree() after no error. It says whether any rank's caller can reach the elements of a store of the tracer's.
     */
    tsr_status (*is_reachable)(void *self, const tsr_store *store, bool *out);
    /* The steps of a stencil on fewer bytes than this gain nothing from being recorded together. */
    int64_t (*least_tiled)(void *self);
    void (*retain)(tsr_store *store);
    void (*release)(tsr_store *store);
    FILE *output; /* Printing goes here. It is NULL on the ranks that stay quiet. */
    int ranks;
    bool has_data;       /* It is false in a model, where read() gives zeros. */
    bool sums_exactly;   /* The context is in reproducible mode. */
    bool is_on_host;     /* Every rank computes in host memory. */
    bool has_host_maths; /* Every rank's kernels would give the bits that tsr_host_apply() gives. */
} tsr_runner;

/* A view of a store. */
typedef struct tsr_stored {
    tsr_store *store;
    tsr_dtype dtype;
    tsr_shape shape; /* The whole store has this shape. */
    tsr_view view;
    /* Of the store as one array of NumPy's, in elements, and the same on all ranks. Only binding reads these. */
    int64_t stride[TSR_MAX_NDIM];
    bool overlaps; /* On some rank it shares memory with an earlier tensor. */
} tsr_stored;

/* A value on its way to the caller: a tensor, whose store is borrowed, or a number, with `tensor.store` NULL. */
typedef struct tsr_fetched {
    tsr_stored tensor;
    tsr_number number;
} tsr_fetched;

#endif

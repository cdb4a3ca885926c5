/* Which positions of a node each rank computes on the short path, and so which operands it must fetch. */
#ifndef TSR_DIST_RUNTIME_SHORT_SHARES_H
#define TSR_DIST_RUNTIME_SHORT_SHARES_H

#include "dist/runtime/schedule.h"

enum { TSR_SHORT_LINE = 64 };
/* This covers a batch of Python's, which holds many steps of a loop. */
enum { TSR_MOST_SHARED_VALUES = 1024 };

/* The bytes of a dense array, in whole cache lines. */
static inline size_t tsr_short_bytes(tsr_dtype dtype, const tsr_shape *shape)
{
    const size_t bytes = (size_t)tsr_shape_count(shape) * tsr_dtype_size(dtype);
    return (bytes + TSR_SHORT_LINE - 1) / TSR_SHORT_LINE * TSR_SHORT_LINE;
}

/* Whether a reference is to an input of which some rank lacks elements. */
bool tsr_short_is_spread(const tsr_graph *graph, const tsr_ref *ref);
/* A view is fetched with an extent of 1 along the axes that only repeat. */
tsr_view tsr_short_fetched_view(const tsr_view *view);
size_t tsr_short_fetched_bytes(const tsr_ref *ref);

/* A node that only serves a write to a spread input is computed by the owners of what is written. */
typedef struct tsr_short_shares {
    int count;                                     /* Every rank computes all of each node from this one on. */
    const tsr_ref *owners[TSR_MOST_SHARED_VALUES]; /* Each node has that write's destination, or NULL. */
} tsr_short_shares;

void tsr_short_shares_find(const tsr_context *ctx, const tsr_graph *graph, tsr_short_shares *out);

static inline const tsr_ref *tsr_short_owners(const tsr_short_shares *shares, int node)
{
    return node < shares->count ? shares->owners[node] : NULL;
}

/* Whether each rank holds a spread operand at the positions that it holds of `owners`, which may be NULL. */
bool tsr_short_is_at_hand(const tsr_graph *graph, const tsr_ref *operand, const tsr_ref *owners);

/* Add the collectives and the bytes that an evaluation of the graph takes. */
void tsr_short_count_fetches(const tsr_context *ctx, const tsr_graph *graph, tsr_figures *figures);

#endif

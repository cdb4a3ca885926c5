/* Layouts from the inside: one box a rank. Any two boxes are disjoint or identical, and together they cover the shape.
 * Nothing here calls MPI, and a layout never changes once it is made. */
#ifndef TSR_DIST_LAYOUT_LAYOUT_H
#define TSR_DIST_LAYOUT_LAYOUT_H

#include <tessera/layout.h>

#include "src/base/view.h"

/* A rank's place among the ranks that hold the same block. */
typedef struct tsr_replica {
    int first; /* the lowest of those ranks */
    int index; /* how many of them are lower than this rank */
    int count;
} tsr_replica;

struct tsr_layout {
    int references;
    int ranks;
    tsr_shape shape;
    tsr_order order;
    int copies;           /* the most ranks that hold one element */
    tsr_hash hash;        /* of the shape and the boxes, not of the order */
    tsr_replica *replica; /* one a rank */
    int64_t *corners;     /* lo, then hi, of each rank; all 0 for a box with no elements */
};

/* Where elements lie in an array: the one with index i is number `offset` + sum of i * stride. */
typedef struct tsr_storage {
    int64_t offset;
    int64_t stride[TSR_MAX_NDIM];
} tsr_storage;

/* Sets `box`, whose `ndim` is filled in, to the block of `rank`. An `ndim` of -1 also says that it has none. */
typedef void tsr_box_rule(const void *rule, int rank, tsr_box *box);

/* These give a layout with one reference, or NULL, with the message set, if memory is short. */
tsr_layout *tsr_layout_from_rule(int ranks, const tsr_shape *shape, tsr_order order, tsr_box_rule *boxes,
                                 const void *rule);
/* As tsr_layout_create(); the product of the given `parts` is at most `ranks`. NULL `parts` give the default. */
tsr_layout *tsr_layout_grid(int ranks, const tsr_shape *shape, const int *parts, tsr_order order);
tsr_layout *tsr_layout_replicated(int ranks, const tsr_shape *shape, tsr_order order);
/* Each block is one unbroken range of the elements in `order`, and the ranges ascend with the ranks. */
tsr_layout *tsr_layout_ranges(int ranks, const tsr_shape *shape, tsr_order order);
/* Each position of `view` lies with the element that it reads. */
tsr_layout *tsr_layout_through(const tsr_layout *stored, const tsr_view *view, tsr_order order);

tsr_layout *tsr_layout_retain(const tsr_layout *layout);

/* Set `box` to the block of `rank`, and say whether it has elements. */
bool tsr_layout_box(const tsr_layout *layout, int rank, tsr_box *box);
/* The same, but the box has no end where it meets the edge of the shape. A view may read the ghosts there. */
bool tsr_layout_reach(const tsr_layout *layout, int rank, tsr_box *box);
/* The same for the positions of `view` whose elements lie on `rank`. */
bool tsr_layout_box_through(const tsr_layout *stored, const tsr_view *view, int rank, tsr_box *box);
tsr_replica tsr_layout_replica(const tsr_layout *layout, int rank);
int64_t tsr_layout_count(const tsr_layout *layout, int rank);
/* Where the elements lie, by global index, in the dense block of `rank`. */
tsr_storage tsr_layout_storage(const tsr_layout *layout, int rank);
bool tsr_layout_is_replicated(const tsr_layout *layout);
/* Whether the boxes are the same. The orders may differ. */
static inline bool tsr_layout_same_boxes(const tsr_layout *a, const tsr_layout *b)
{
    return tsr_hash_equal(a->hash, b->hash);
}

/* TSR_ERR_ARGUMENT for a caller's layout that is NULL, or is for another number of ranks. */
tsr_status tsr_layout_check(const tsr_layout *layout, int ranks);

/* Of an array that holds just the elements of `box`. */
tsr_storage tsr_storage_dense(const tsr_box *box, tsr_order order);
/* The same elements, by the positions of a view. */
tsr_storage tsr_storage_through(const tsr_storage *stored, const tsr_view *view);
/* The number of the element at `box->lo`. */
int64_t tsr_storage_first(const tsr_storage *storage, const tsr_box *box);
/* Whether the two put each element of `box` in the same place. */
bool tsr_storage_same(const tsr_storage *a, const tsr_storage *b, const tsr_box *box);
/* The box whose row-major order is `order` of the given one. It is its own inverse. */
tsr_box tsr_box_in_order(const tsr_box *box, tsr_order order);

/* Piece `part` of `parts` near-equal pieces of [0, extent). The first pieces are the longer ones. */
void tsr_split_range(int64_t extent, int64_t parts, int64_t part, int64_t *lo, int64_t *hi);

#endif

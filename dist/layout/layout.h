/* Layouts from the inside. Each rank has one box, its block. Any two blocks are disjoint or identical, and together
 * they cover the shape. Nothing here calls MPI, and a layout never changes once it is made.
 *
 * A regular layout is a few process grids, and nothing about it costs time or memory in proportion to the ranks. Grids
 * that are mapped to nodes take such time once, for their hash. Any other layout is a table of all ranks. */
#ifndef TSR_DIST_LAYOUT_LAYOUT_H
#define TSR_DIST_LAYOUT_LAYOUT_H

#include <tessera/layout.h>

#include "dist/layout/machine.h"
#include "dist/layout/nodes.h"
#include "dist/layout/table.h"

/* Finding a rank's block takes one test for each grid, so beyond this number a table is better. */
enum { TSR_MAX_GRIDS = 16 };

struct tsr_layout {
    atomic_int references; /* Contexts in different threads may each have tensors in one layout. */
    int ranks;
    tsr_shape shape;
    tsr_order order;
    tsr_hash hash;     /* It covers the shape and the boxes, however they were made, but not the order. */
    int blocks;        /* This many different blocks have elements. */
    int holders;       /* This many ranks have elements, and the others are idle. */
    int first_idle;    /* It is the lowest idle rank, or `ranks` if there is none. */
    int copies;        /* At most this many ranks hold one block. */
    int fewest_copies; /* At least this many ranks hold each block. */
    tsr_shape largest; /* It is the shape of the first block with the most elements, or (0,) if there is none. */
    tsr_shape least;   /* Every block with elements has at least these extents. */
    int64_t uncovered; /* It is the shape's size less that of the different blocks, and not 0 if they overlap. */
    tsr_hash replicas; /* A table keeps what tsr_layout_hash_replicas() gives, which a model asks once a rank. */
    /* A layout has either a table or grids, which share no rank and no element. */
    tsr_box_table *table;
    tsr_mapping mapping; /* Grids number slots, not ranks. They are mapped only if each rank has a block of its own. */
    int grid_count;
    tsr_grid grids[];
};

/* Where elements lie in an array: the one with index i is number `offset` + sum of i * stride. */
typedef struct tsr_storage {
    int64_t offset;
    int64_t stride[TSR_MAX_NDIM];
} tsr_storage;

/* These give a layout with one reference, or NULL, with the message set, if memory is short. */

/* Make a table, by calling `boxes` once for each rank. */
tsr_layout *tsr_layout_tabulate(int ranks, const tsr_shape *shape, tsr_order order, tsr_box_function *boxes,
                                const void *argument);
/* The boxes of the grids, at most TSR_MAX_GRIDS, tile the shape. A rank that is in none of them is idle. */
tsr_layout *tsr_layout_from_grids(int ranks, const tsr_shape *shape, tsr_order order, int count, const tsr_grid *grids);
/* The grid that tsr_layout_create() describes. The product of the given `parts` is at most `ranks`, and NULL `parts`
 * split every axis. */
tsr_layout *tsr_layout_grid(int ranks, const tsr_shape *shape, const int *parts, tsr_order order);
/* The blocks of tsr_layout_grid(), dealt so that neighbours share a node. With NULL `parts` it is the default layout.
 */
tsr_layout *tsr_layout_on_nodes(const tsr_machine *machine, const tsr_shape *shape, const int *parts, tsr_order order);
/* The row-major grid of so many parts on each axis, where 0 counts as 1. Ranks that are left over are idle. */
tsr_layout *tsr_layout_of_parts(int ranks, const tsr_shape *shape, const int *parts);
tsr_layout *tsr_layout_replicated(int ranks, const tsr_shape *shape, tsr_order order);
/* Each block is one unbroken range of the elements in `order`, and the ranges ascend with the ranks. */
tsr_layout *tsr_layout_ranges(int ranks, const tsr_shape *shape, tsr_order order);
/* Set `box` to the block of `rank` in that layout of a shape that has axes and elements, and say whether it has any. */
bool tsr_range_box(int ranks, const tsr_shape *shape, tsr_order order, int rank, tsr_box *box);
/* Each position of `view` lies with the element that it reads. */
tsr_layout *tsr_layout_through(const tsr_layout *stored, const tsr_view *view, tsr_order order);
/* The row-major layout of a fold over the axes whose bits are set. Each rank holds the outputs that its block adds to,
 * and a result that is not split is on every rank. The blocks may overlap in part, which `uncovered` shows. */
tsr_layout *tsr_layout_project(const tsr_layout *layout, uint32_t axes);
/* The same, except that idle ranks always stay idle. */
tsr_layout *tsr_layout_drop_axes(const tsr_layout *layout, uint32_t axes);

tsr_layout *tsr_layout_retain(const tsr_layout *layout);

/* Set `box` to the block of `rank`, and say whether it has elements. */
bool tsr_layout_box(const tsr_layout *layout, int rank, tsr_box *box);
/* Move the sides of a box that lie on the edge of the shape outwards without end, over the ghosts that a view may read.
 */
void tsr_layout_add_ghosts(const tsr_layout *layout, tsr_box *box);
/* Narrow `positions` of a view to those whose elements, or ghosts, lie on `rank`. Say whether any are left. */
bool tsr_layout_preimage(const tsr_layout *stored, const tsr_view *view, int rank, tsr_box *positions);
/* Set `box` to all the positions of a view that lie on `rank`, and say whether there are any. */
bool tsr_layout_box_through(const tsr_layout *stored, const tsr_view *view, int rank, tsr_box *box);
/* Visit, once each, the ranks whose blocks or ghosts meet `box`, which has elements. */
void tsr_layout_visit(const tsr_layout *layout, const tsr_box *box, tsr_rank_visitor *visit, void *argument);
/* The idle ranks count as replicas of each other. */
tsr_replica tsr_layout_replica(const tsr_layout *layout, int rank);
/* Of the ranks that hold the block of `rank`, which has elements, the one that has `index` lower ones. */
int tsr_layout_replica_at(const tsr_layout *layout, int rank, int index);
int64_t tsr_layout_count(const tsr_layout *layout, int rank);
/* Where the elements lie, by global index, in the dense block of `rank`. */
tsr_storage tsr_layout_storage(const tsr_layout *layout, int rank);
bool tsr_layout_is_replicated(const tsr_layout *layout);
/* Whether two layouts have the same boxes. Their orders may differ. */
static inline bool tsr_layout_same_boxes(const tsr_layout *a, const tsr_layout *b)
{
    return tsr_hash_equal(a->hash, b->hash);
}

/* Set the hashes of a layout that is being made, once its blocks are known. */
void tsr_layout_set_hashes(tsr_layout *layout);
/* A hash of which ranks are replicas of each other, whatever they hold. */
tsr_hash tsr_layout_hash_replicas(const tsr_layout *layout);

/* Fail with TSR_ERR_ARGUMENT for a caller's layout that is NULL, or is for another number of ranks. */
tsr_status tsr_layout_check(const tsr_layout *layout, int ranks);

/* Fail with TSR_ERR_ARGUMENT for a caller's `parts` that tsr_layout_grid() cannot take. */
tsr_status tsr_layout_check_parts(int ranks, int ndim, const int *parts);

/* The storage of an array that holds just the elements of `box`. */
tsr_storage tsr_storage_dense(const tsr_box *box, tsr_order order);
/* Where the elements of `stored` lie, by the positions of a view. */
tsr_storage tsr_storage_through(const tsr_storage *stored, const tsr_view *view);
/* The number of the element at `box->lo`. */
int64_t tsr_storage_first(const tsr_storage *storage, const tsr_box *box);
/* Whether two storages put each element of `box` in the same place. */
bool tsr_storage_same(const tsr_storage *a, const tsr_storage *b, const tsr_box *box);
/* Copy the elements of `box`, each of `size` bytes, in host memory, with the last axis of `order` innermost. */
void tsr_strided_copy(const tsr_box *box, tsr_order order, size_t size, void *to, const tsr_storage *to_storage,
                      const void *from, const tsr_storage *from_storage);
/* The box whose row-major order is `order` of the given one. It is its own inverse. */
tsr_box tsr_box_in_order(const tsr_box *box, tsr_order order);

/* Give the bounds of piece `part` of `parts` near-equal pieces of [0, extent). The first pieces are the longer ones. */
void tsr_split_range(int64_t extent, int64_t parts, int64_t part, int64_t *lo, int64_t *hi);

#endif

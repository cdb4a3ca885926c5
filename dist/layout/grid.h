/* Process grids: a box of indices, divided among a regular array of ranks by a rule of constant size. */
#ifndef TSR_DIST_LAYOUT_GRID_H
#define TSR_DIST_LAYOUT_GRID_H

#include "src/base/view.h"

/* Each cut at least doubles the number of ranks, which is an int. */
enum { TSR_MAX_CUTS = 31, TSR_NO_AXIS = -1 };

/* One dimension of a process grid. Its `parts` ranks lie `rank_step` apart. They divide an axis of the box, or with
 * TSR_NO_AXIS they hold replicas. No part is empty.
 *
 * The first part starts where the box does, and the last ends where it ends. Any other part p starts
 * ceil((origin + p * size + min(p, longer)) / stride) indices into the box. A slice of such a cut is again one. */
typedef struct tsr_cut {
    int axis, parts, rank_step;
    bool is_reversed; /* The parts are counted from the upper end of the axis. */
    int64_t origin, size, longer, stride;
} tsr_cut;

/* The ranks of a grid are `first_rank` plus, for each cut, a part's number times the `rank_step`. */
typedef struct tsr_grid {
    tsr_box box;
    int first_rank, cut_count;
    tsr_cut cuts[TSR_MAX_CUTS]; /* Each cut's `rank_step` is more than the later cuts span together. */
} tsr_grid;

/* A rank's place among the ranks that hold the same block. */
typedef struct tsr_replica {
    int first; /* No lower rank holds the block. */
    int index; /* This many lower ranks hold the block. */
    int count;
} tsr_replica;

typedef void tsr_rank_visitor(void *argument, int rank);

/* Divide an axis that is still whole as tsr_split_range() does. Ranks whose parts would be empty are left out. */
void tsr_grid_cut(tsr_grid *grid, int axis, int parts, int rank_step);
/* Set `seen` to the grid of the `positions` of a view, which all read the box of `grid` or the ghosts around it.
 * False if that is no grid: the view is a diagonal of two cuts, or it steps over a whole part. */
bool tsr_grid_through(const tsr_grid *grid, const tsr_view *view, const tsr_box *positions, tsr_grid *seen);
/* Remove the axes whose bits are set. The ranks that divided them then hold replicas. */
void tsr_grid_project(tsr_grid *grid, uint32_t axes);

/* These say whether the rank is in the grid, and set their result only if it is. */
bool tsr_grid_box(const tsr_grid *grid, int rank, tsr_box *box);
bool tsr_grid_replica(const tsr_grid *grid, int rank, tsr_replica *replica);
/* How many ranks a block's replica number `index` lies after its first. */
int tsr_grid_replica_offset(const tsr_grid *grid, int index);
/* How many of the grid's ranks are lower than `rank`. */
int tsr_grid_ranks_below(const tsr_grid *grid, int rank);
/* Visit the ranks whose blocks meet `box`, which has elements and lies within the grid's. */
void tsr_grid_visit(const tsr_grid *grid, const tsr_box *box, tsr_rank_visitor *visit, void *argument);
/* The least and the greatest extent of a block on each axis. */
void tsr_grid_extents(const tsr_grid *grid, tsr_shape *least, tsr_shape *greatest);

/* A cut has at most four runs of parts, within which the lengths differ by at most 1 and repeat every `stride` parts.
 * This gives the end of the run that starts at `part`. */
int tsr_cut_run_end(const tsr_cut *cut, int part);

#endif

/* The ways to make a layout: process grids, row-major ranges, and views of other layouts. */
#include "dist/layout/layout.h"

void tsr_split_range(int64_t extent, int64_t parts, int64_t part, int64_t *lo, int64_t *hi)
{
    const int64_t base = extent / parts;
    const int64_t extra = extent % parts;
    *lo = part * base + tsr_min64(part, extra);
    *hi = *lo + base + (part < extra);
}

struct grid {
    const tsr_shape *shape;
    int parts[TSR_MAX_NDIM];
};

static void grid_box(const void *rule, int rank, tsr_box *box)
{
    const struct grid *grid = rule;
    for (int axis = box->ndim - 1; axis >= 0; axis--) {
        tsr_split_range(grid->shape->extent[axis], grid->parts[axis], rank % grid->parts[axis], &box->lo[axis],
                        &box->hi[axis]);
        rank /= grid->parts[axis];
    }
}

static int largest_prime_factor(int number)
{
    for (int factor = 2; factor <= number / factor; factor++)
        while (number % factor == 0 && number > factor) number /= factor;
    return number;
}

/* Cutting the longest side adds the least surface. A cut across the axis that is contiguous in memory makes faces that
 * are slow to pack and rows that are short, so that side counts half. Ties go to the slowest axis. */
static int axis_to_cut(const struct grid *grid, const int *parts, tsr_order order)
{
    const int ndim = grid->shape->ndim;
    int best = -1;
    double longest = -1;
    for (int i = 0; i < ndim; i++) {
        const int axis = order == TSR_COLUMN_MAJOR ? ndim - 1 - i : i;
        double side = (double)grid->shape->extent[axis] / grid->parts[axis];
        if (i == ndim - 1 && side > 2) side = (side + 1) / 2;
        if ((!parts || parts[axis] == TSR_SPLIT) && side > longest) {
            longest = side;
            best = axis;
        }
    }
    return best;
}

tsr_layout *tsr_layout_grid(int ranks, const tsr_shape *shape, const int *parts, tsr_order order)
{
    struct grid grid = {.shape = shape};
    int left = ranks;
    for (int axis = 0; axis < shape->ndim; axis++) {
        grid.parts[axis] = parts && parts[axis] != TSR_SPLIT ? parts[axis] : 1;
        left /= grid.parts[axis];
    }
    while (left > 1) {
        const int axis = axis_to_cut(&grid, parts, order);
        if (axis < 0) break;
        const int factor = largest_prime_factor(left);
        grid.parts[axis] *= factor;
        left /= factor;
    }
    return tsr_layout_from_rule(ranks, shape, order, grid_box, &grid);
}

tsr_layout *tsr_layout_replicated(int ranks, const tsr_shape *shape, tsr_order order)
{
    int parts[TSR_MAX_NDIM];
    for (int axis = 0; axis < TSR_MAX_NDIM; axis++) parts[axis] = TSR_WHOLE;
    return tsr_layout_grid(ranks, shape, parts, order);
}

struct ranges {
    const tsr_shape *shape;
    tsr_order order;
    int ranks;
};

/* A slow axis with fewer indices than ranks hands each index to a team of ranks, which goes on to the next axis. */
static void range_box(const void *rule, int rank, tsr_box *box)
{
    const struct ranges *ranges = rule;
    *box = tsr_box_whole(ranges->shape);
    if (tsr_box_count(box) == 0) return;
    int64_t team = ranges->ranks;
    int64_t member = rank;
    for (int i = 0; i < box->ndim; i++) {
        const int axis = ranges->order == TSR_COLUMN_MAJOR ? box->ndim - 1 - i : i;
        const int64_t extent = ranges->shape->extent[axis];
        if (extent >= team || i == box->ndim - 1) {
            tsr_split_range(extent, team, member, &box->lo[axis], &box->hi[axis]);
            return;
        }
        const int64_t base = team / extent;
        const int64_t in_larger_teams = team % extent * (base + 1);
        const bool larger = member < in_larger_teams;
        box->lo[axis] = larger ? member / (base + 1) : team % extent + (member - in_larger_teams) / base;
        box->hi[axis] = box->lo[axis] + 1;
        member = larger ? member % (base + 1) : (member - in_larger_teams) % base;
        team = base + larger;
    }
}

tsr_layout *tsr_layout_ranges(int ranks, const tsr_shape *shape, tsr_order order)
{
    return tsr_layout_from_rule(ranks, shape, order, range_box, &(struct ranges){shape, order, ranks});
}

struct through {
    const tsr_layout *stored;
    const tsr_view *view;
};

static void through_box(const void *rule, int rank, tsr_box *box)
{
    const struct through *through = rule;
    if (!tsr_layout_box_through(through->stored, through->view, rank, box)) box->ndim = -1;
}

tsr_layout *tsr_layout_through(const tsr_layout *stored, const tsr_view *view, tsr_order order)
{
    return tsr_layout_from_rule(stored->ranks, &view->shape, order, through_box, &(struct through){stored, view});
}

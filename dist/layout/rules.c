/* The ways to make a layout: process grids, row-major ranges, and views and projections of other layouts.
 * Each gives grids where the blocks form them, and otherwise a table. */
#include "dist/layout/layout.h"

void tsr_split_range(int64_t extent, int64_t parts, int64_t part, int64_t *lo, int64_t *hi)
{
    const int64_t base = extent / parts;
    const int64_t extra = extent % parts;
    *lo = part * base + tsr_min64(part, extra);
    *hi = *lo + base + (part < extra);
}

/* Cutting the longest side adds the least surface. A cut across the axis that is contiguous in memory makes faces that
 * are slow to pack and rows that are short, so that side counts half. Ties go to the slowest axis. */
static int axis_to_cut(const tsr_shape *shape, const int *parts, const int *given, tsr_order order)
{
    const int ndim = shape->ndim;
    int best = -1;
    double longest = -1;
    for (int i = 0; i < ndim; i++) {
        const int axis = order == TSR_COLUMN_MAJOR ? ndim - 1 - i : i;
        double side = (double)shape->extent[axis] / parts[axis];
        if (i == ndim - 1 && side > 2) side = (side + 1) / 2;
        if ((!given || given[axis] == TSR_SPLIT) && side > longest) {
            longest = side;
            best = axis;
        }
    }
    return best;
}

struct repeated_grid {
    tsr_grid grid;
    int ranks;
};

static void repeated_box(const void *argument, int rank, tsr_box *box)
{
    const struct repeated_grid *repeated = argument;
    if (!tsr_grid_box(&repeated->grid, rank % repeated->ranks, box)) box->ndim = -1;
}

static void choose_parts(int ranks, const tsr_shape *shape, const int *parts, tsr_order order, int *chosen)
{
    int left = ranks;
    for (int axis = 0; axis < shape->ndim; axis++) {
        chosen[axis] = parts && parts[axis] != TSR_SPLIT ? parts[axis] : 1;
        left /= chosen[axis];
    }
    while (left > 1) {
        const int axis = axis_to_cut(shape, chosen, parts, order);
        if (axis < 0) break;
        const int factor = tsr_largest_prime_factor(left);
        chosen[axis] *= factor;
        left /= factor;
    }
}

tsr_layout *tsr_layout_grid(int ranks, const tsr_shape *shape, const int *parts, tsr_order order)
{
    int chosen[TSR_MAX_NDIM] = {0};
    choose_parts(ranks, shape, parts, order, chosen);
    struct repeated_grid one = {.grid.box = tsr_box_whole(shape), .ranks = 1};
    for (int axis = shape->ndim - 1; axis >= 0; axis--) {
        tsr_grid_cut(&one.grid, axis, chosen[axis], one.ranks);
        one.ranks *= chosen[axis];
    }
    /* The remaining ranks hold replicas. If they cannot go round evenly, some blocks have one more than others. */
    if (ranks % one.ranks != 0) return tsr_layout_tabulate(ranks, shape, order, repeated_box, &one);
    tsr_grid_cut(&one.grid, TSR_NO_AXIS, ranks / one.ranks, one.ranks);
    return tsr_layout_from_grids(ranks, shape, order, 1, &one.grid);
}

tsr_layout *tsr_layout_of_parts(int ranks, const tsr_shape *shape, const int *parts)
{
    tsr_grid grid = {.box = tsr_box_whole(shape)};
    for (int axis = shape->ndim - 1, rank_step = 1; axis >= 0; axis--) {
        if (parts[axis] < 2) continue;
        tsr_grid_cut(&grid, axis, parts[axis], rank_step);
        rank_step *= parts[axis];
    }
    return tsr_layout_from_grids(ranks, shape, TSR_ROW_MAJOR, 1, &grid);
}

struct mapped {
    const tsr_layout *by_slot;
    const tsr_mapping *mapping;
};

static void mapped_box(const void *argument, int rank, tsr_box *box)
{
    const struct mapped *mapped = argument;
    if (!tsr_layout_box(mapped->by_slot, tsr_mapping_slot(mapped->mapping, rank), box)) box->ndim = -1;
}

static bool gives_each_rank_its_own(const tsr_layout *layout)
{
    return layout->blocks == layout->ranks;
}

/* Take over a new layout of grids, which may be NULL, and give each rank the block of its slot. */
static tsr_layout *map_to_ranks(tsr_layout *layout, const tsr_mapping *mapping)
{
    if (!layout || !mapping->nodes || tsr_layout_is_replicated(layout)) return layout;
    if (gives_each_rank_its_own(layout)) {
        layout->mapping = *mapping;
        mapping->nodes->references++;
        tsr_layout_set_hashes(layout);
        return layout;
    }
    tsr_layout *table = tsr_layout_tabulate(layout->ranks, &layout->shape, layout->order, mapped_box,
                                            &(struct mapped){layout, mapping});
    tsr_layout_release(layout);
    return table;
}

tsr_layout *tsr_layout_on_nodes(const tsr_machine *machine, const tsr_shape *shape, const int *parts, tsr_order order)
{
    tsr_layout *layout = tsr_layout_grid(machine->ranks, shape, parts, order);
    if (!layout || !machine->nodes || !gives_each_rank_its_own(layout)) return layout;
    int chosen[TSR_MAX_NDIM] = {0};
    choose_parts(machine->ranks, shape, parts, order, chosen);
    const tsr_mapping mapping = tsr_mapping_choose(machine->nodes, shape, chosen);
    return map_to_ranks(layout, &mapping);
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

/* A slow axis with fewer indices than ranks hands each index to a team of ranks, which goes on to the next axis. The
 * first teams may have one rank more than the rest, and then the two sizes of team are in different grids.
 * This sets `grid` to the one that `rank` falls into, and returns the first rank of the next, or the number of ranks.
 */
static int range_grid(const struct ranges *ranges, int rank, tsr_grid *grid)
{
    const int ndim = ranges->shape->ndim;
    *grid = (tsr_grid){.box = tsr_box_whole(ranges->shape)};
    int next = ranges->ranks;
    int team = ranges->ranks;
    int member = rank;
    for (int i = 0; i < ndim; i++) {
        const int axis = ranges->order == TSR_COLUMN_MAJOR ? ndim - 1 - i : i;
        if (ranges->shape->extent[axis] >= team || i == ndim - 1) {
            tsr_grid_cut(grid, axis, team, 1);
            break;
        }
        const int teams = (int)ranges->shape->extent[axis];
        const int larger_teams = team % teams;
        team /= teams;
        const int in_larger_teams = larger_teams * (team + 1);
        if (member < in_larger_teams) {
            grid->box.hi[axis] = larger_teams;
            next = grid->first_rank + in_larger_teams;
            team++;
        } else {
            grid->box.lo[axis] = larger_teams;
            grid->first_rank += in_larger_teams;
            member -= in_larger_teams;
        }
        tsr_grid_cut(grid, axis, teams, team);
        member %= team;
    }
    return next;
}

bool tsr_range_box(int ranks, const tsr_shape *shape, tsr_order order, int rank, tsr_box *box)
{
    tsr_grid grid;
    range_grid(&(struct ranges){shape, order, ranks}, rank, &grid);
    return tsr_grid_box(&grid, rank, box);
}

static void range_box(const void *argument, int rank, tsr_box *box)
{
    const struct ranges *ranges = argument;
    if (!tsr_range_box(ranges->ranks, ranges->shape, ranges->order, rank, box)) box->ndim = -1;
}

tsr_layout *tsr_layout_ranges(int ranks, const tsr_shape *shape, tsr_order order)
{
    if (shape->ndim == 0 || tsr_shape_count(shape) == 0) return tsr_layout_replicated(ranks, shape, order);
    const struct ranges ranges = {shape, order, ranks};
    tsr_grid grids[TSR_MAX_GRIDS];
    int count = 0;
    for (int rank = 0; rank < ranks; count++) {
        if (count == TSR_MAX_GRIDS) return tsr_layout_tabulate(ranks, shape, order, range_box, &ranges);
        rank = range_grid(&ranges, rank, &grids[count]);
    }
    return tsr_layout_from_grids(ranks, shape, order, count, grids);
}

struct through {
    const tsr_layout *stored;
    const tsr_view *view;
};

static void through_box(const void *argument, int rank, tsr_box *box)
{
    const struct through *through = argument;
    if (!tsr_layout_box_through(through->stored, through->view, rank, box)) box->ndim = -1;
}

tsr_layout *tsr_layout_through(const tsr_layout *stored, const tsr_view *view, tsr_order order)
{
    tsr_grid grids[TSR_MAX_GRIDS];
    int count = 0;
    bool is_regular = !stored->table;
    for (int i = 0; is_regular && i < stored->grid_count; i++) {
        tsr_box held = stored->grids[i].box;
        tsr_box positions = tsr_box_whole(&view->shape);
        tsr_layout_add_ghosts(stored, &held);
        if (tsr_view_preimage(view, &held, &positions))
            is_regular = tsr_grid_through(&stored->grids[i], view, &positions, &grids[count++]);
    }
    if (is_regular)
        return map_to_ranks(tsr_layout_from_grids(stored->ranks, &view->shape, order, count, grids), &stored->mapping);
    return tsr_layout_tabulate(stored->ranks, &view->shape, order, through_box, &(struct through){stored, view});
}

struct projection {
    const tsr_layout *layout;
    uint32_t axes;
};

static void projected_box(const void *argument, int rank, tsr_box *box)
{
    const struct projection *projection = argument;
    if (tsr_layout_box(projection->layout, rank, box))
        tsr_box_project(box, projection->axes);
    else
        box->ndim = -1;
}

static tsr_shape projected_shape(const tsr_shape *shape, uint32_t axes)
{
    tsr_box box = tsr_box_whole(shape);
    tsr_box_project(&box, axes);
    return tsr_box_shape(&box);
}

tsr_layout *tsr_layout_drop_axes(const tsr_layout *layout, uint32_t axes)
{
    const tsr_shape shape = projected_shape(&layout->shape, axes);
    tsr_grid grids[TSR_MAX_GRIDS];
    int64_t uncovered = tsr_shape_count(&shape);
    for (int i = 0; i < layout->grid_count; i++) {
        grids[i] = layout->grids[i];
        tsr_grid_project(&grids[i], axes);
        uncovered -= tsr_box_count(&grids[i].box);
    }
    if (uncovered == 0)
        return map_to_ranks(tsr_layout_from_grids(layout->ranks, &shape, TSR_ROW_MAJOR, layout->grid_count, grids),
                            &layout->mapping);
    return tsr_layout_tabulate(layout->ranks, &shape, TSR_ROW_MAJOR, projected_box, &(struct projection){layout, axes});
}

tsr_layout *tsr_layout_project(const tsr_layout *layout, uint32_t axes)
{
    const tsr_shape shape = projected_shape(&layout->shape, axes), least = projected_shape(&layout->least, axes);
    if (tsr_shape_equal(&least, &shape)) return tsr_layout_replicated(layout->ranks, &shape, TSR_ROW_MAJOR);
    return tsr_layout_drop_axes(layout, axes);
}

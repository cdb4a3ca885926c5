#include "dist/layout/grid.h"

#include <stdlib.h>

static int64_t unstrided_start(const tsr_cut *cut, int part)
{
    return cut->origin + part * cut->size + tsr_min64(part, cut->longer);
}

/* How far into the grid's box a part starts. */
static int64_t part_start(const tsr_grid *grid, const tsr_cut *cut, int part)
{
    if (part == 0) return 0;
    if (part == cut->parts) return grid->box.hi[cut->axis] - grid->box.lo[cut->axis];
    return (unstrided_start(cut, part) + cut->stride - 1) / cut->stride;
}

/* How far into the grid's box an index lies, from the end where the parts are counted. */
static int64_t depth_of(const tsr_grid *grid, const tsr_cut *cut, int64_t index)
{
    return cut->is_reversed ? grid->box.hi[cut->axis] - 1 - index : index - grid->box.lo[cut->axis];
}

/* The part that holds a depth. The two outer parts also hold what lies beyond the box. */
static int part_at(const tsr_cut *cut, int64_t depth)
{
    const int64_t unstrided = tsr_max64(depth * cut->stride - cut->origin, 0);
    const bool is_longer = unstrided < cut->longer * (cut->size + 1);
    const int64_t part = is_longer ? unstrided / (cut->size + 1) : (unstrided - cut->longer) / cut->size;
    return (int)tsr_min64(part, cut->parts - 1);
}

int tsr_cut_run_end(const tsr_cut *cut, int part)
{
    const int last = cut->parts - 1;
    if (part == 0 || part == last) return part + 1;
    return part < cut->longer && cut->longer < last ? (int)cut->longer : last;
}

void tsr_grid_extents(const tsr_grid *grid, tsr_shape *least, tsr_shape *greatest)
{
    *least = *greatest = tsr_box_shape(&grid->box);
    for (const tsr_cut *cut = grid->cuts; cut < grid->cuts + grid->cut_count; cut++) {
        if (cut->axis == TSR_NO_AXIS) continue;
        greatest->extent[cut->axis] = 0;
        for (int part = 0; part < cut->parts; part = tsr_cut_run_end(cut, part)) {
            const int parts = tsr_cut_run_end(cut, part) - part;
            const int64_t length = part_start(grid, cut, part + parts) - part_start(grid, cut, part);
            least->extent[cut->axis] = tsr_min64(least->extent[cut->axis], length / parts);
            greatest->extent[cut->axis] = tsr_max64(greatest->extent[cut->axis], (length + parts - 1) / parts);
        }
    }
}

void tsr_grid_cut(tsr_grid *grid, int axis, int parts, int rank_step)
{
    const int64_t extent = axis == TSR_NO_AXIS ? parts : grid->box.hi[axis] - grid->box.lo[axis];
    if (extent < parts) parts = (int)extent;
    if (parts <= 1) return;
    int at = grid->cut_count++;
    for (; at > 0 && grid->cuts[at - 1].rank_step < rank_step; at--) grid->cuts[at] = grid->cuts[at - 1];
    grid->cuts[at] = (tsr_cut){axis, parts, rank_step, .size = extent / parts, .longer = extent % parts, .stride = 1};
}

/* Keep the parts of a cut that hold the indices from `lo` to `hi` - 1, and count depths from the nearer of those two.
 * Returns how many parts were dropped from the front. */
static int narrow_cut(const tsr_grid *grid, tsr_cut *cut, int64_t lo, int64_t hi)
{
    const int64_t nearest = depth_of(grid, cut, cut->is_reversed ? hi - 1 : lo);
    const int dropped = part_at(cut, nearest);
    cut->parts = part_at(cut, nearest + hi - 1 - lo) + 1 - dropped;
    cut->origin = unstrided_start(cut, dropped) - nearest * cut->stride;
    cut->longer = tsr_max64(cut->longer - dropped, 0);
    return dropped;
}

bool tsr_grid_through(const tsr_grid *grid, const tsr_view *view, const tsr_box *positions, tsr_grid *seen)
{
    tsr_view read = *view;
    tsr_view_crop(&read, positions);
    *seen = (tsr_grid){*positions, .first_rank = grid->first_rank};
    uint32_t cut_axes = 0;
    for (int i = 0; i < grid->cut_count; i++) {
        tsr_cut cut = grid->cuts[i];
        const int stored_axis = cut.axis;
        if (stored_axis != TSR_NO_AXIS) {
            int64_t lo, hi;
            tsr_view_stored_range(&read, stored_axis, &lo, &hi);
            seen->first_rank += narrow_cut(grid, &cut, lo, hi) * cut.rank_step;
            if (cut.parts == 1) continue;
            cut.axis = read.axis[stored_axis];
            cut.stride *= llabs(read.step[stored_axis]);
            cut.is_reversed ^= read.step[stored_axis] < 0;
            if (cut_axes >> cut.axis & 1) return false;
            cut_axes |= 1U << cut.axis;
        }
        seen->cuts[seen->cut_count++] = cut;
    }
    tsr_shape least, greatest;
    tsr_grid_extents(seen, &least, &greatest);
    return tsr_shape_count(&least) > 0;
}

void tsr_grid_project(tsr_grid *grid, uint32_t axes)
{
    tsr_box_project(&grid->box, axes);
    for (tsr_cut *cut = grid->cuts; cut < grid->cuts + grid->cut_count; cut++) {
        if (cut->axis == TSR_NO_AXIS) continue;
        const int removed_before = __builtin_popcount(axes & ((1U << cut->axis) - 1));
        cut->axis = axes >> cut->axis & 1 ? TSR_NO_AXIS : cut->axis - removed_before;
    }
}

/* Find a rank's part of each cut, and say whether it is in the grid. */
static bool locate(const tsr_grid *grid, int rank, int *part)
{
    int rest = rank - grid->first_rank;
    if (rest < 0) return false;
    for (int i = 0; i < grid->cut_count; i++) {
        part[i] = rest / grid->cuts[i].rank_step;
        rest %= grid->cuts[i].rank_step;
        if (part[i] >= grid->cuts[i].parts) return false;
    }
    return rest == 0;
}

bool tsr_grid_box(const tsr_grid *grid, int rank, tsr_box *box)
{
    int part[TSR_MAX_CUTS];
    if (!locate(grid, rank, part)) return false;
    box->ndim = grid->box.ndim;
    for (int axis = 0; axis < box->ndim; axis++) {
        box->lo[axis] = grid->box.lo[axis];
        box->hi[axis] = grid->box.hi[axis];
    }
    for (int i = 0; i < grid->cut_count; i++) {
        const tsr_cut *cut = &grid->cuts[i];
        if (cut->axis == TSR_NO_AXIS) continue;
        const int64_t start = part_start(grid, cut, part[i]);
        const int64_t end = part_start(grid, cut, part[i] + 1);
        box->lo[cut->axis] = cut->is_reversed ? grid->box.hi[cut->axis] - end : grid->box.lo[cut->axis] + start;
        box->hi[cut->axis] = box->lo[cut->axis] + end - start;
    }
    return true;
}

bool tsr_grid_replica(const tsr_grid *grid, int rank, tsr_replica *replica)
{
    int part[TSR_MAX_CUTS];
    if (!locate(grid, rank, part)) return false;
    *replica = (tsr_replica){.first = rank, .count = 1};
    for (int i = 0; i < grid->cut_count; i++) {
        const tsr_cut *cut = &grid->cuts[i];
        if (cut->axis != TSR_NO_AXIS) continue;
        replica->first -= part[i] * cut->rank_step;
        replica->index = replica->index * cut->parts + part[i];
        replica->count *= cut->parts;
    }
    return true;
}

int tsr_grid_replica_offset(const tsr_grid *grid, int index)
{
    int offset = 0;
    for (int i = grid->cut_count - 1; i >= 0; i--) {
        if (grid->cuts[i].axis != TSR_NO_AXIS) continue;
        offset += index % grid->cuts[i].parts * grid->cuts[i].rank_step;
        index /= grid->cuts[i].parts;
    }
    return offset;
}

int tsr_grid_ranks_below(const tsr_grid *grid, int rank)
{
    int rest = rank > grid->first_rank ? rank - grid->first_rank : 0;
    int below = 0;
    for (const tsr_cut *cut = grid->cuts; cut < grid->cuts + grid->cut_count; cut++) {
        const int part = (int)tsr_min64(rest / cut->rank_step, cut->parts - 1);
        below = below * cut->parts + part;
        rest -= part * cut->rank_step;
    }
    return below + (rest > 0);
}

static void visit_cuts(const tsr_cut *cuts, int count, int rank, tsr_rank_visitor *visit, void *argument)
{
    if (count == 0) visit(argument, rank);
    for (int part = 0; count > 0 && part < cuts->parts; part++)
        visit_cuts(cuts + 1, count - 1, rank + part * cuts->rank_step, visit, argument);
}

void tsr_grid_visit(const tsr_grid *grid, const tsr_box *box, tsr_rank_visitor *visit, void *argument)
{
    tsr_cut cuts[TSR_MAX_CUTS];
    int first_rank = grid->first_rank;
    for (int i = 0; i < grid->cut_count; i++) {
        cuts[i] = grid->cuts[i];
        const int axis = cuts[i].axis;
        if (axis != TSR_NO_AXIS)
            first_rank += narrow_cut(grid, &cuts[i], box->lo[axis], box->hi[axis]) * cuts[i].rank_step;
    }
    visit_cuts(cuts, grid->cut_count, first_rank, visit, argument);
}

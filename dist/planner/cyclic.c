/* An index of the matrix is split into a cycle and a place in the cycle. Over those four axes a rank of the grid holds
 * one box, and a tensor's block is at most three boxes along each axis of the matrix: the end of a cycle, whole cycles,
 * and the start of one. So planning costs the same for any block size. */
#include "dist/planner/cyclic.h"

enum { PARTS = 3 };

static int64_t period(const tsr_cyclic_copy *job, int axis)
{
    return job->first->grid.ranks[axis] * job->first->grid.block[axis];
}

/* Where in a cycle the blocks of a member start. */
static int64_t phase(const tsr_cyclic_member *of, int axis)
{
    return (of->position[axis] + of->grid.ranks[axis] - of->grid.source[axis]) % of->grid.ranks[axis] *
           of->grid.block[axis];
}

int64_t tsr_cyclic_extent(const tsr_cyclic_member *of, int axis, int64_t extent)
{
    const int64_t block = of->grid.block[axis];
    const int64_t cycle = of->grid.ranks[axis] * block;
    return extent / cycle * block + tsr_min64(block, tsr_max64(0, extent % cycle - phase(of, axis)));
}

/* The split axes are the cycle and the place of the row, in reverse, and then of the column: column-major order. */
static int place_axis(int axis)
{
    return 2 * axis;
}

static int cycle_axis(int axis)
{
    return 2 * axis + 1;
}

static tsr_shape split_shape(const tsr_cyclic_copy *job)
{
    tsr_shape shape = {.ndim = 4};
    for (int axis = 0; axis < 2; axis++) {
        shape.extent[place_axis(axis)] = period(job, axis);
        shape.extent[cycle_axis(axis)] = job->view->shape.extent[axis] / period(job, axis) + 1;
    }
    return shape;
}

static void member_box(const void *rule, int rank, tsr_box *box)
{
    const tsr_cyclic_copy *job = rule;
    const tsr_cyclic_member *of = &job->members[rank];
    if (of->position[0] < 0) return;
    const tsr_shape shape = split_shape(job);
    *box = tsr_box_whole(&shape);
    for (int axis = 0; axis < 2; axis++) {
        box->lo[place_axis(axis)] = phase(of, axis);
        box->hi[place_axis(axis)] = phase(of, axis) + of->grid.block[axis];
    }
}

typedef struct block_part {
    const tsr_cyclic_copy *job;
    int number[2];
} block_part;

static void part_box(const void *rule, int rank, tsr_box *box)
{
    const block_part *part = rule;
    tsr_box held;
    if (!tsr_layout_box_through(part->job->layout, part->job->view, rank, &held)) return;
    for (int axis = 0; axis < 2; axis++) {
        const int64_t cycle = period(part->job, axis);
        const int64_t whole_from = tsr_min64(held.hi[axis], (held.lo[axis] + cycle - 1) / cycle * cycle);
        const int64_t whole_to = tsr_max64(whole_from, held.hi[axis] / cycle * cycle);
        const int64_t cuts[PARTS + 1] = {held.lo[axis], whole_from, whole_to, held.hi[axis]};
        const int64_t lo = cuts[part->number[axis]];
        const int64_t hi = cuts[part->number[axis] + 1];
        if (lo == hi) continue; /* The box stays empty. */
        box->lo[cycle_axis(axis)] = lo / cycle;
        box->hi[cycle_axis(axis)] = (hi - 1) / cycle + 1;
        box->lo[place_axis(axis)] = lo % cycle;
        box->hi[place_axis(axis)] = (hi - 1) % cycle + 1;
    }
}

/* A matrix's storage over the split axes, where a cycle advances `per_cycle` indices of the matrix. */
static tsr_storage split_storage(const tsr_storage *matrix, const int64_t *per_cycle)
{
    tsr_storage split = {.offset = matrix->offset};
    for (int axis = 0; axis < 2; axis++) {
        split.stride[place_axis(axis)] = matrix->stride[axis];
        split.stride[cycle_axis(axis)] = matrix->stride[axis] * per_cycle[axis];
    }
    return split;
}

void tsr_route_cycles(tsr_routes *routes, const void *copy)
{
    const tsr_cyclic_copy *job = copy;
    tsr_planner *planner = routes->planner;
    const tsr_shape shape = split_shape(job);
    const int ranks = planner->machine->ranks;

    const tsr_cyclic_member *own = &job->members[planner->rank];
    tsr_endpoint local = {job->local_array, .storage = split_storage(&job->local, job->first->grid.block)};
    local.boxes = tsr_planner_layout(planner, tsr_layout_tabulate(ranks, &shape, TSR_COLUMN_MAJOR, member_box, job));
    for (int axis = 0; axis < 2 && own->position[0] >= 0; axis++)
        local.storage.offset -= phase(own, axis) * job->local.stride[axis];

    const int64_t periods[] = {period(job, 0), period(job, 1)};
    tsr_endpoint held = {job->matrix_array, .storage = split_storage(&job->matrix, periods)};
    for (int i = 0; i < PARTS * PARTS; i++) {
        const block_part part = {job, {i % PARTS, i / PARTS}};
        held.boxes = tsr_planner_layout(planner, tsr_layout_tabulate(ranks, &shape, TSR_COLUMN_MAJOR, part_box, &part));
        tsr_routes_add(routes, job->dtype, job->into_tensor ? &held : &local, job->into_tensor ? &local : &held, 0,
                       NULL);
    }
}

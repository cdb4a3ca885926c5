#include "dist/ops/contraction/split.h"

#include <math.h>

static void add_axes(tsr_index_space *space, int tensor, int group, int count)
{
    tsr_factor *factor = &space->tensor[tensor];
    for (int index = space->first[group]; index < space->first[group] + count; index++) {
        factor->index[factor->shape.ndim] = index;
        factor->shape.extent[factor->shape.ndim++] = space->extent[index];
    }
}

tsr_index_space tsr_index_space_make(tsr_product product, const tsr_shape *a, const tsr_shape *b, tsr_dtype dtype,
                                     int ranks)
{
    tsr_index_space space = {.ranks = ranks, .element_bytes = (double)tsr_dtype_size(dtype), .spare_bytes = INFINITY};
    const int count[] = {product.rows, product.columns, product.inner, product.batch};
    const int64_t *extent[] = {a->extent + product.batch, b->extent + product.batch + product.inner,
                               b->extent + product.batch, a->extent};
    for (int group = 0; group < TSR_GROUPS; group++) {
        space.first[group] = space.count;
        for (int i = 0; i < count[group]; i++) space.extent[space.count++] = extent[group][i];
    }
    const int spare_index = space.count++;
    space.extent[spare_index] = 1;
    space.first[TSR_GROUPS] = space.count;
    for (int tensor = 0; tensor < TSR_ROLES; tensor++) {
        add_axes(&space, tensor, TSR_BATCH, product.batch);
        for (int side = 0; side < 2; side++)
            add_axes(&space, tensor, tsr_side_group(tensor, side), count[tsr_side_group(tensor, side)]);
        if (space.tensor[tensor].shape.ndim == 0) space.tensor[tensor] = (tsr_factor){{1, {1}}, {spare_index}, NULL};
    }
    return space;
}

double tsr_group_size(const tsr_index_space *space, int group)
{
    double size = 1;
    for (int index = space->first[group]; index < space->first[group + 1]; index++)
        size *= (double)space->extent[index];
    return size;
}

int tsr_group_of(const tsr_index_space *space, int index)
{
    int group = 0;
    while (index >= space->first[group + 1]) group++;
    return group;
}

static bool follow_holder(const tsr_index_space *space, int tensor, int rank, tsr_share *share)
{
    const tsr_factor *factor = &space->tensor[tensor];
    tsr_box box;
    if (!tsr_layout_box(factor->holders, rank, &box)) return false;
    for (int axis = 0; axis < box.ndim; axis++) {
        share->lo[factor->index[axis]] = box.lo[axis];
        share->hi[factor->index[axis]] = box.hi[axis];
    }
    const tsr_replica replica = tsr_layout_replica(factor->holders, rank);
    const int absent = tsr_absent_group(tensor);
    int longest = space->first[absent];
    if (longest == space->first[absent + 1]) return replica.index == 0;
    for (int index = longest; index < space->first[absent + 1]; index++)
        if (space->extent[index] > space->extent[longest]) longest = index;
    tsr_split_range(space->extent[longest], replica.count, replica.index, &share->lo[longest], &share->hi[longest]);
    return share->lo[longest] < share->hi[longest];
}

bool tsr_split_share(const tsr_index_space *space, const tsr_split *split, int rank, tsr_share *share)
{
    for (int index = 0; index < space->count; index++) {
        share->lo[index] = 0;
        share->hi[index] = space->extent[index];
    }
    if (split->redundant) return true;
    if (split->follows != TSR_FOLLOW_GRID) return follow_holder(space, split->follows, rank, share);
    if (rank >= split->grid_ranks) return false;
    for (int index = 0; index < space->count; index++) {
        if (split->parts[index] == 1) continue;
        tsr_split_range(space->extent[index], split->parts[index], rank / split->step[index] % split->parts[index],
                        &share->lo[index], &share->hi[index]);
        if (share->lo[index] == share->hi[index]) return false;
    }
    return true;
}

tsr_box tsr_share_box(const tsr_index_space *space, const tsr_share *share, int tensor)
{
    const tsr_factor *factor = &space->tensor[tensor];
    tsr_box box = {.ndim = factor->shape.ndim};
    for (int axis = 0; axis < box.ndim; axis++) {
        box.lo[axis] = share->lo[factor->index[axis]];
        box.hi[axis] = share->hi[factor->index[axis]];
    }
    return box;
}

int64_t tsr_held_count(const tsr_layout *holders, int rank, const tsr_box *box)
{
    tsr_box held;
    return tsr_layout_box(holders, rank, &held) && tsr_box_intersect(&held, box) ? tsr_box_count(&held) : 0;
}

struct outputs {
    const tsr_index_space *space;
    const tsr_split *split;
};

static void output_box(const void *rule, int rank, tsr_box *box)
{
    const struct outputs *outputs = rule;
    tsr_share share;
    if (tsr_split_share(outputs->space, outputs->split, rank, &share))
        *box = tsr_share_box(outputs->space, &share, TSR_C);
}

tsr_layout *tsr_split_outputs(const tsr_index_space *space, const tsr_split *split)
{
    const tsr_factor *result = &space->tensor[TSR_C];
    if (split->everywhere) return tsr_layout_replicated(space->ranks, &result->shape, TSR_ROW_MAJOR);
    if (split->follows != TSR_FOLLOW_GRID)
        return tsr_layout_tabulate(space->ranks, &result->shape, TSR_ROW_MAJOR, output_box,
                                   &(struct outputs){space, split});
    tsr_grid grid = {.box = tsr_box_whole(&result->shape)};
    for (int axis = 0; axis < result->shape.ndim; axis++)
        tsr_grid_cut(&grid, axis, split->parts[result->index[axis]], split->step[result->index[axis]]);
    for (int index = space->first[TSR_INNER]; index < space->first[TSR_INNER + 1]; index++)
        tsr_grid_cut(&grid, TSR_NO_AXIS, (int)tsr_min64(split->parts[index], space->extent[index]), split->step[index]);
    return tsr_layout_from_grids(space->ranks, &result->shape, TSR_ROW_MAJOR, 1, &grid);
}

/* The elements that a rank needs, and that the `size` ranks of its node neither hold nor add up. */
static double remote_elements(const tsr_index_space *space, const tsr_split *split, const tsr_layout *outputs, int rank,
                              const int *node, int size)
{
    tsr_share share;
    if (!tsr_split_share(space, split, rank, &share)) return 0;
    double remote = 0;
    for (int tensor = TSR_A; tensor <= TSR_B; tensor++) {
        const tsr_box box = tsr_share_box(space, &share, tensor);
        int64_t missing = tsr_box_count(&box);
        for (int i = 0; i < size && missing > 0; i++)
            missing -= tsr_held_count(space->tensor[tensor].holders, node[i], &box);
        remote += fmax((double)missing, 0);
    }
    if (split->merge == TSR_MERGE_NONE) return remote;
    const tsr_replica team = tsr_layout_replica(outputs, rank);
    int elsewhere = team.count;
    for (int i = 0; i < size; i++) elsewhere -= tsr_layout_replica(outputs, node[i]).first == team.first;
    return remote + (double)tsr_layout_count(outputs, rank) * elsewhere / team.count;
}

double tsr_split_remote_bytes(const tsr_index_space *space, const tsr_split *split, const tsr_layout *outputs)
{
    enum { MOST_NODES = 5, MOST_RANKS = 16 };
    const tsr_nodes *nodes = space->nodes;
    const int node_count = nodes ? (int)tsr_min64(nodes->count, MOST_NODES) : 0;
    double most = 0;
    for (int i = 0; i < node_count; i++) {
        const int *first = &nodes->first_place[(int64_t)i * nodes->count / node_count];
        const int *node = &nodes->rank_at[first[0]];
        const int size = first[1] - first[0], rank_count = (int)tsr_min64(size, MOST_RANKS);
        double total = 0;
        for (int j = 0; j < rank_count; j++)
            total += remote_elements(space, split, outputs,
                                     node[(int64_t)j * (size - 1) / tsr_max64(rank_count - 1, 1)], node, size);
        most = fmax(most, total / rank_count);
    }
    return most * space->element_bytes;
}

/* The elements that a box of `volume` multiplications touches, at the least. By the Loomis-Whitney inequality the best
 * box is a cube, or as near to one as the sides allow. */
static double least_surface(const double *limit, double volume)
{
    const double shortest = fmin(limit[0], fmin(limit[1], limit[2]));
    const double longest = fmax(limit[0], fmax(limit[1], limit[2]));
    const double middle = limit[0] + limit[1] + limit[2] - shortest - longest;
    const double x = fmin(shortest, cbrt(volume));
    const double y = fmin(middle, sqrt(volume / x));
    const double z = volume / x / y;
    return x * y + y * z + z * x;
}

double tsr_least_bytes_received(const tsr_index_space *space)
{
    const double side[] = {tsr_group_size(space, TSR_ROWS), tsr_group_size(space, TSR_COLUMNS),
                           tsr_group_size(space, TSR_INNER)};
    const double products =
        tsr_group_size(space, TSR_BATCH) / space->ranks; /* Each rank gets this many whole products. */
    const double touched = least_surface(side, side[0] * side[1] * side[2] * fmin(products, 1)) * fmax(products, 1);
    double held = products * side[TSR_ROWS] * side[TSR_COLUMNS];
    for (int tensor = TSR_A; tensor <= TSR_B; tensor++)
        for (int rank = 0; rank < space->ranks; rank++)
            held += (double)tsr_layout_count(space->tensor[tensor].holders, rank) / space->ranks;
    return floor(fmax(0, touched - held) + 0.5) * space->element_bytes;
}

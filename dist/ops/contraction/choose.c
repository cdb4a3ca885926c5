/* Choosing a split: the idea of COSMA (arXiv 1908.09606), starting from the layouts that the tensors have.
 *
 * Every grid is rated by its block sizes alone. The best few, and the splits that leave one tensor where it is, are
 * then rated rank by rank, with credit for what each rank already holds. */
#include <math.h>

#include "dist/ops/contraction/split.h"

/* Costs are in bytes received. Arithmetic is rated low: it only has to keep ranks from idling. */
static const double MULTIPLY_ADD = 0.02;
static const double BYTE_TOUCHED = 0.05;
static const double BYTE_BETWEEN_NODES = 3; /* This comes on top, since the ranks of a node share its network. */
static const double ROUND_OF_MESSAGES = 4096;
static const double UNFIT = 1e60;
/* A partial result is packed, sent and received; so is the narrowest useful panel of an operand, two at a time. */
static const double PARTIAL_COPIES = 3;
static const double PANEL_SHARE = 6.0 / 128;
/* Up to this many multiplications, replicas repeat the work and so need no messages. */
static const double REDUNDANT_WORK = 1 << 22;

/* Up to this size, a result goes through an allreduce, which it can share with folds. */
enum { SMALL_RESULT_BYTES = 32 << 10 };
/* So it does if a large team would scatter it in smaller messages than this. */
enum { LEAST_SCATTERED_BYTES = 256 };
enum { SHORTLIST = 4 };

typedef struct grid {
    int parts[TSR_GROUPS];
    double cost;
} grid;

typedef struct chooser {
    tsr_arena *arena;
    const tsr_index_space *space;
    tsr_split best;
    double least;
} chooser;

static double with_limit(const tsr_index_space *space, double cost, double work_bytes)
{
    return work_bytes <= space->spare_bytes ? cost : UNFIT * work_bytes;
}

static double longest_part(int64_t extent, int64_t parts)
{
    const int64_t longest = (extent - 1) / parts + 1;
    return (double)longest;
}

/* Spread `count` parts over a group's indices, and give the size of the largest. Each factor goes where it cuts most
 * evenly, and among near equals to the earliest index, which keeps rows long. */
static double spread(const tsr_index_space *space, int group, int count, int *parts)
{
    const int first = space->first[group];
    const int end = space->first[group + 1];
    for (int index = first; index < end; index++) parts[index] = 1;
    while (count > 1 && first < end) {
        const int factor = tsr_largest_prime_factor(count);
        int best = first;
        double most = 0;
        for (int index = first; index < end; index++) {
            const double gain = longest_part(space->extent[index], parts[index]) /
                                longest_part(space->extent[index], (int64_t)parts[index] * factor);
            if (gain > most * 1.02) {
                most = gain;
                best = index;
            }
        }
        parts[best] *= factor;
        count /= factor;
    }
    double size = 1;
    for (int index = first; index < end; index++) size *= longest_part(space->extent[index], parts[index]);
    return size;
}

static bool is_worth_scattering(double block_bytes, int depth)
{
    return depth <= TSR_MOST_SUMS_LOADED || block_bytes >= (double)depth * LEAST_SCATTERED_BYTES;
}

/* For a rank that holds nothing that it needs. */
static double rate_blocks(const tsr_index_space *space, const double *size, int depth)
{
    const double bytes = size[TSR_BATCH] * space->element_bytes;
    const double operands = bytes * size[TSR_INNER] * (size[TSR_ROWS] + size[TSR_COLUMNS]);
    const double result = bytes * size[TSR_ROWS] * size[TSR_COLUMNS];
    const double merged = result * (depth - 1) / depth * (is_worth_scattering(result, depth) ? 1 : 2);
    const double work = size[TSR_BATCH] * size[TSR_ROWS] * size[TSR_COLUMNS] * size[TSR_INNER];
    const double cost = operands + merged + work * MULTIPLY_ADD + (operands + result) * BYTE_TOUCHED;
    return with_limit(space, cost, result * (depth > 1 ? PARTIAL_COPIES : 1) + operands * PANEL_SHARE);
}

static void shortlist_grid(grid *list, grid candidate)
{
    int at = SHORTLIST;
    for (; at > 0 && candidate.cost < list[at - 1].cost; at--)
        if (at < SHORTLIST) list[at] = list[at - 1];
    if (at < SHORTLIST) list[at] = candidate;
}

/* The largest part of a group, for each number of parts. */
static const double *part_sizes(const chooser *self, int group)
{
    double *sizes = TSR_NEW(self->arena, double, self->space->ranks + 1);
    int parts[TSR_MAX_INDICES];
    for (int count = 1; count <= self->space->ranks; count++) sizes[count] = spread(self->space, group, count, parts);
    return sizes;
}

static void shortlist_grids(const chooser *self, grid *list)
{
    const tsr_index_space *space = self->space;
    const double *sizes[TSR_GROUPS];
    int most[TSR_GROUPS];
    for (int group = 0; group < TSR_GROUPS; group++) {
        sizes[group] = part_sizes(self, group);
        most[group] = (int)fmin(space->ranks, sizes[group][1]);
    }
    for (int batch = 1; batch <= most[TSR_BATCH]; batch++)
        for (int inner = 1; inner <= tsr_min64(most[TSR_INNER], space->ranks / batch); inner++) {
            const int left = space->ranks / batch / inner;
            for (int rows = (int)tsr_min64(most[TSR_ROWS], left); rows >= 1; rows--) {
                const int columns = (int)tsr_min64(most[TSR_COLUMNS], left / rows);
                const double size[] = {sizes[TSR_ROWS][rows], sizes[TSR_COLUMNS][columns], sizes[TSR_INNER][inner],
                                       sizes[TSR_BATCH][batch]};
                shortlist_grid(list, (grid){{rows, columns, inner, batch}, rate_blocks(space, size, inner)});
            }
        }
}

/* Whether the owners of the target can fetch its partial sums. A fold adds those of a large team in an order that
 * depends on the owner, so there must be no replicas, and no owner may get far more than its share. */
static bool can_scatter(const tsr_index_space *space, const tsr_layout *outputs)
{
    const tsr_layout *target = space->tensor[TSR_C].holders;
    const int depth = outputs->copies;
    const double block = (double)tsr_shape_count(&outputs->largest);
    if (depth != outputs->fewest_copies || outputs->shape.ndim == TSR_MAX_NDIM) return false;
    if (!is_worth_scattering(block * space->element_bytes, depth)) return false;
    if (!target) return true;
    if (depth <= TSR_MOST_SUMS_LOADED) return !tsr_layout_same_boxes(target, outputs);
    return target->copies == 1 && (double)tsr_shape_count(&target->largest) * depth <= 2 * block;
}

/* Settle how partial sums meet. False if the ranks' blocks of the result overlap without being the same. */
static bool choose_merge(const tsr_index_space *space, const tsr_layout *outputs, tsr_split *split)
{
    const int64_t whole = tsr_shape_count(&outputs->shape);
    split->depth = outputs->copies;
    const bool small = (double)whole * space->element_bytes <= SMALL_RESULT_BYTES;
    const bool scatters = !small && can_scatter(space, outputs);
    if (split->depth > 1) split->merge = scatters ? TSR_MERGE_SCATTER : TSR_MERGE_ALLREDUCE;
    split->everywhere = split->depth > 1 && small && tsr_shape_count(&outputs->largest) == whole;
    return outputs->uncovered == 0;
}

/* One rank's costs, in elements. */
typedef struct tally {
    double received, touched, work, panels, result;
} tally;

static void tally_operands(const tsr_index_space *space, const tsr_share *share, int rank, tally *sum)
{
    sum->work = 1;
    for (int index = 0; index < space->count; index++) sum->work *= (double)(share->hi[index] - share->lo[index]);
    for (int tensor = TSR_A; tensor <= TSR_B; tensor++) {
        const tsr_box box = tsr_share_box(space, share, tensor);
        const int64_t needed = tsr_box_count(&box);
        const int64_t missing = needed - tsr_held_count(space->tensor[tensor].holders, rank, &box);
        sum->received += (double)missing;
        sum->touched += (double)needed;
        sum->panels += missing > 0 ? (double)needed * PANEL_SHARE : 0;
    }
}

static void tally_result(const tsr_index_space *space, const tsr_split *split, const tsr_layout *outputs, int rank,
                         tally *sum)
{
    const tsr_layout *target = space->tensor[TSR_C].holders;
    tsr_box box;
    tsr_layout_box(outputs, rank, &box);
    const double partial = (double)tsr_box_count(&box);
    const double others = partial * (split->depth - 1) / split->depth;
    sum->touched += partial;
    if (split->merge == TSR_MERGE_ALLREDUCE) sum->received += 2 * others;
    if (!target) {
        if (split->merge == TSR_MERGE_SCATTER) sum->received += others;
        sum->result = partial * (split->merge == TSR_MERGE_NONE ? 1 : PARTIAL_COPIES);
        return;
    }
    if (split->merge == TSR_MERGE_NONE && tsr_layout_same_boxes(target, outputs)) return;
    const double pieces = split->merge == TSR_MERGE_SCATTER ? split->depth : 1;
    const double fetched = pieces * (double)tsr_layout_count(target, rank) - (double)tsr_held_count(target, rank, &box);
    if (!split->everywhere) sum->received += fetched;
    sum->result = 2 * partial + fetched;
}

static double rate_ranks(const tsr_index_space *space, const tsr_layout *outputs, tsr_split *split)
{
    tally most = {0};
    double total = 0;
    for (int rank = 0; rank < space->ranks; rank++) {
        tally sum = {0};
        tsr_share share;
        if (tsr_split_share(space, split, rank, &share)) tally_operands(space, &share, rank, &sum);
        total += sum.received;
        tally_result(space, split, outputs, rank, &sum);
        most = (tally){fmax(most.received, sum.received), fmax(most.touched, sum.touched), fmax(most.work, sum.work),
                       fmax(most.panels, sum.panels), fmax(most.result, sum.result)};
    }
    split->bytes_received = most.received * space->element_bytes;
    split->result_bytes = most.result * space->element_bytes;
    const tsr_layout *target = space->tensor[TSR_C].holders;
    const bool moves_result = target && !split->everywhere && !tsr_layout_same_boxes(target, outputs);
    const int rounds = (total > 0) + (split->merge != TSR_MERGE_NONE || moves_result);
    const double cost = split->bytes_received + tsr_split_remote_bytes(space, split, outputs) * BYTE_BETWEEN_NODES +
                        most.work * MULTIPLY_ADD + most.touched * space->element_bytes * BYTE_TOUCHED +
                        rounds * ROUND_OF_MESSAGES;
    return with_limit(space, cost, split->result_bytes + most.panels * space->element_bytes);
}

/* The earlier candidate wins a tie. */
static void consider(chooser *self, tsr_split split)
{
    tsr_layout *outputs = tsr_split_outputs(self->space, &split);
    if (!outputs) tsr_reraise(self->arena, TSR_ERR_MEMORY);
    const double cost =
        choose_merge(self->space, outputs, &split) ? rate_ranks(self->space, outputs, &split) : INFINITY;
    tsr_layout_release(outputs);
    if (cost < self->least) {
        self->least = cost;
        self->best = split;
    }
}

/* Try the ways to number the ranks of a grid, since each lines up with different layouts. */
static void consider_grid(chooser *self, const grid *candidate)
{
    static const int fastest_first[][TSR_GROUPS] = {
        {TSR_INNER, TSR_COLUMNS, TSR_ROWS, TSR_BATCH}, {TSR_COLUMNS, TSR_INNER, TSR_ROWS, TSR_BATCH},
        {TSR_COLUMNS, TSR_ROWS, TSR_INNER, TSR_BATCH}, {TSR_INNER, TSR_ROWS, TSR_COLUMNS, TSR_BATCH},
        {TSR_ROWS, TSR_INNER, TSR_COLUMNS, TSR_BATCH}, {TSR_ROWS, TSR_COLUMNS, TSR_INNER, TSR_BATCH}};
    const tsr_index_space *space = self->space;
    tsr_split split = {.follows = TSR_FOLLOW_GRID};
    int cut_groups = 0;
    for (int group = 0; group < TSR_GROUPS; group++) {
        spread(space, group, candidate->parts[group], split.parts);
        cut_groups += group != TSR_BATCH && candidate->parts[group] > 1;
    }
    const size_t orders = cut_groups > 1 ? sizeof fastest_first / sizeof *fastest_first : 1;
    for (size_t order = 0; order < orders; order++) {
        split.grid_ranks = 1;
        for (int i = 0; i < TSR_GROUPS; i++) {
            const int group = fastest_first[order][i];
            for (int index = space->first[group + 1]; index-- > space->first[group];) {
                split.step[index] = split.grid_ranks;
                split.grid_ranks *= split.parts[index];
            }
        }
        consider(self, split);
    }
}

/* Replicas of a result must hold the same bits, so only like ranks with like operands may each compute it. */
static bool repeats_work(const tsr_index_space *space, bool rounds_alike)
{
    if (space->ranks == 1) return true;
    double work = 1;
    for (int group = 0; group < TSR_GROUPS; group++) work *= tsr_group_size(space, group);
    for (int tensor = 0; tensor < TSR_ROLES; tensor++)
        if (space->tensor[tensor].holders && !tsr_layout_is_replicated(space->tensor[tensor].holders)) return false;
    return rounds_alike && work <= REDUNDANT_WORK;
}

tsr_split tsr_split_choose(tsr_arena *arena, const tsr_index_space *space, bool rounds_alike)
{
    if (repeats_work(space, rounds_alike)) return (tsr_split){.redundant = true, .everywhere = true, .depth = 1};
    chooser self = {.arena = arena, .space = space, .least = INFINITY};
    if (space->tensor[TSR_C].holders) consider(&self, (tsr_split){.follows = TSR_C});
    grid list[SHORTLIST];
    for (int i = 0; i < SHORTLIST; i++) list[i] = (grid){.cost = INFINITY};
    shortlist_grids(&self, list);
    for (int i = 0; i < SHORTLIST && !isinf(list[i].cost); i++) consider_grid(&self, &list[i]);
    consider(&self, (tsr_split){.follows = TSR_A});
    consider(&self, (tsr_split){.follows = TSR_B});
    return self.best;
}

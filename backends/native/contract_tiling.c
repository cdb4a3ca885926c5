/* Choosing tiles. For each choice of the tensors to permute, tiles grow by doubling the index that saves the most
 * time in the model, until none saves any. */
#include "backends/native/contract_tiling.h"

#include <math.h>
#include <stdlib.h>

#include "backends/native/contract_thin.h"

/* Rough costs in cycles of one core, with sizes counted in words of 8 bytes. Only their ratios matter. */
static const double MULTIPLY_ADD = 0.125; /* BLAS takes this long for one multiply-add. */
static const double LOOP_MULTIPLY_ADD = 1.5;
static const double LOOP_OUTPUT = 3;
static const double TILE_OVERHEAD = 300;
static const double BLAS_PASS = 0.5; /* BLAS takes this long to pack or update one element. */
static const double COPY = 0.4;
static const double TRANSPOSE = 1.2;
static const double COPY_RUN = 8;
static const double MEMORY = 1;
static const double MEMORY_RUN = 32; /* Starting on another unbroken run of memory costs this. */
static const double CACHED = 0.25;   /* A small tensor pays this fraction of the costs of memory. */
static const double SPILL = 0.6;     /* Scratch that outgrows the cache costs this. */
static const double THREAD_WORK = 1e5;

enum { CACHE_BYTES = 512 << 10, SMALL_TENSOR_BYTES = 4 << 20, LOOP_TILE_BYTES = 64 << 10, CACHE_LINE = 64 };
enum { SCRATCH_BYTES = 6 << 20, LARGE_SCRATCH_BYTES = 128 << 20, LARGE_SCRATCH_REUSE = 256, LARGE_SCRATCH_PART = 4 };
enum { FEW_MULTIPLY_ADDS = 128, TILE_MULTIPLE = 8, TILES_A_THREAD = 8 };
/* Within what a 32-bit BLAS can count, also in bytes of a complex vector's elements. */
static const int64_t LONGEST_SIDE = 1 << 26;

typedef struct search {
    tsr_product_tiling tiling;
    int growable[TSR_GROUPS]; /* A tile may span this many of the group's leading indices. */
    bool chained[TSR_GROUPS]; /* Each index of the group must be whole before the next grows. */
    double size[TSR_GROUPS];
    size_t element_bytes;
    double multiply_add; /* A multiply-add of this dtype takes this many cycles in BLAS. */
    double most_scratch; /* It counts the bytes of one thread. */
} search;

int64_t tsr_tiles_along(const tsr_tiled_group *group)
{
    int64_t tiles = 1;
    for (int i = 0; i < group->count; i++) tiles *= (group->at[i].extent - 1) / group->at[i].tile + 1;
    return tiles;
}

static int64_t tile_size(const tsr_tiled_group *group)
{
    int64_t size = 1;
    for (int i = 0; i < group->count; i++) size *= group->at[i].tile;
    return size;
}

size_t tsr_tile_bytes(const tsr_product_tiling *tiling, int tensor, size_t element_bytes)
{
    if (!tiling->permuted[tensor]) return 0;
    const int64_t count =
        tile_size(&tiling->group[tsr_side_group(tensor, 0)]) * tile_size(&tiling->group[tsr_side_group(tensor, 1)]);
    return ((size_t)count * element_bytes + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
}

int64_t tsr_tile_stride(const tsr_tiled_group *group, int tensor)
{
    return group->count > 0 ? group->at[0].stride[tensor] : 0;
}

/* The index, if any, on which a tensor's stride is plus or minus `stride`. */
static const tsr_tiled_index *index_with_stride(const tsr_product_tiling *tiling, int tensor, int64_t stride)
{
    for (int group = 0; group < TSR_GROUPS; group++)
        for (int i = 0; i < tiling->group[group].count; i++)
            if (llabs(tiling->group[group].at[i].stride[tensor]) == stride) return &tiling->group[group].at[i];
    return NULL;
}

/* The elements of a tensor's tile that are neighbours in memory. */
static double run_length(const tsr_product_tiling *tiling, int tensor)
{
    int64_t run = 1;
    for (const tsr_tiled_index *index; (index = index_with_stride(tiling, tensor, run)) != NULL;) {
        run *= index->tile;
        if (index->tile < index->extent) break;
    }
    return (double)run;
}

static bool blas_takes(const tsr_product_tiling *tiling, int tensor)
{
    const tsr_tiled_group *first = &tiling->group[tsr_side_group(tensor, 0)];
    const tsr_tiled_group *second = &tiling->group[tsr_side_group(tensor, 1)];
    const int64_t size[2] = {tile_size(first), tile_size(second)};
    const int64_t stride[2] = {tsr_tile_stride(first, tensor), tsr_tile_stride(second, tensor)};
    return tsr_leading_dimension(size[0], stride[0], size[1], stride[1]) > 0 ||
           tsr_leading_dimension(size[1], stride[1], size[0], stride[0]) > 0;
}

/* Cycles to move one element between a tensor and scratch. */
static double copy_cost(const search *state, int tensor, double words)
{
    for (int side = 0; side < 2; side++) {
        const tsr_tiled_group *group = &state->tiling.group[tsr_side_group(tensor, side)];
        if (tsr_tile_stride(group, tensor) == 1) return COPY * words + COPY_RUN / (double)group->at[0].tile;
    }
    return TRANSPOSE * fmax(words, 1) + COPY_RUN / run_length(&state->tiling, tensor);
}

/* Cycles to bring a whole tensor to the products once, or to take it from them. */
static double pass_cost(const search *state, int tensor, double spill)
{
    const double words = (double)state->element_bytes / 8;
    const double count =
        state->size[TSR_BATCH] * state->size[tsr_side_group(tensor, 0)] * state->size[tsr_side_group(tensor, 1)];
    double each = MEMORY * words + MEMORY_RUN / run_length(&state->tiling, tensor);
    if (count * (double)state->element_bytes <= SMALL_TENSOR_BYTES) each *= CACHED;
    if (state->tiling.permuted[tensor]) each += copy_cost(state, tensor, words) + spill * words;
    return count * each;
}

/* The bytes that tiles keep in cache, or infinity if the tiling cannot be run. */
static double footprint(const search *state)
{
    const tsr_product_tiling *tiling = &state->tiling;
    double bytes = 0;
    for (int tensor = 0; tensor < TSR_ROLES; tensor++) {
        const int64_t rows = tile_size(&tiling->group[tsr_side_group(tensor, 0)]);
        const int64_t columns = tile_size(&tiling->group[tsr_side_group(tensor, 1)]);
        if (rows > LONGEST_SIDE || columns > LONGEST_SIDE) return INFINITY;
        if (tiling->plain_loops || tiling->permuted[tensor])
            bytes += (double)rows * (double)columns * (double)state->element_bytes + CACHE_LINE;
        else if (!blas_takes(tiling, tensor))
            return INFINITY;
    }
    return bytes <= (tiling->plain_loops ? LOOP_TILE_BYTES : state->most_scratch) ? bytes : INFINITY;
}

static double product_cost(const search *state, const double *tiles)
{
    const double *size = state->size;
    const double outputs = size[TSR_BATCH] * size[TSR_ROWS] * size[TSR_COLUMNS];
    const double calls = tiles[TSR_BATCH] * tiles[TSR_ROWS] * tiles[TSR_COLUMNS] * tiles[TSR_INNER];
    const double multiply_adds = outputs * size[TSR_INNER];
    if (state->tiling.plain_loops)
        return multiply_adds * fmax(LOOP_MULTIPLY_ADD, 8 * state->multiply_add) +
               outputs * tiles[TSR_INNER] * LOOP_OUTPUT + calls * TILE_OVERHEAD / 4;
    double passes = 0;
    for (int group = 0; group < TSR_BATCH; group++) passes += multiply_adds * tiles[group] / size[group];
    return multiply_adds * state->multiply_add + passes * BLAS_PASS * (double)state->element_bytes / 8 +
           calls * TILE_OVERHEAD;
}

/* Modelled cycles. It also settles the order of the tiles and how threads share them. */
static double evaluate(search *state)
{
    tsr_product_tiling *tiling = &state->tiling;
    const double bytes = footprint(state);
    if (isinf(bytes)) return INFINITY;
    double tiles[TSR_GROUPS];
    for (int group = 0; group < TSR_GROUPS; group++) tiles[group] = (double)tsr_tiles_along(&tiling->group[group]);
    const double spill = bytes > CACHE_BYTES ? SPILL : 0;
    const double a = pass_cost(state, TSR_A, spill);
    const double b = pass_cost(state, TSR_B, spill);
    const double c = pass_cost(state, TSR_C, spill);

    /* A tile that the next product shares is brought only once. */
    const bool whole_sum = tiles[TSR_INNER] == 1;
    const double sharing_a = a * (whole_sum ? 1 : tiles[TSR_COLUMNS]) + b * tiles[TSR_ROWS];
    const double sharing_b = a * tiles[TSR_COLUMNS] + b * (whole_sum ? 1 : tiles[TSR_ROWS]);
    tiling->columns_first = sharing_a < sharing_b;

    double tasks = tiles[TSR_BATCH] * tiles[TSR_ROWS] * tiles[TSR_COLUMNS];
    tiling->splits_inner = tiling->threads > 1 && tiling->permuted[TSR_C] && tasks == 1;
    if (tiling->splits_inner) tasks = tiles[TSR_INNER];
    const double total = product_cost(state, tiles) + fmin(sharing_a, sharing_b) + c;
    return total * ceil(tasks / tiling->threads) / tasks + (tiling->splits_inner ? c * tiling->threads : 0);
}

static double evaluate_with(search *state, tsr_tiled_index *index, int64_t tile)
{
    const int64_t before = index->tile;
    index->tile = tile;
    const double cost = evaluate(state);
    index->tile = before;
    return cost;
}

static int64_t doubled(const tsr_tiled_index *index)
{
    return index->tile > index->extent / 2 ? index->extent : 2 * index->tile;
}

static bool grow(search *state, double *cost)
{
    tsr_tiled_index *best = NULL;
    for (int group = 0; group < TSR_GROUPS; group++)
        for (int i = 0; i < state->growable[group]; i++) {
            tsr_tiled_index *index = &state->tiling.group[group].at[i];
            if (index->tile == index->extent) continue;
            const double tried = evaluate_with(state, index, doubled(index));
            if (tried < *cost) {
                *cost = tried;
                best = index;
            }
            if (state->chained[group]) break;
        }
    if (best) best->tile = doubled(best);
    return best != NULL;
}

/* Even out the tiles of each index, so that the last is no stub. */
static void balance(tsr_product_tiling *tiling)
{
    for (int group = 0; group < TSR_GROUPS; group++)
        for (int i = 0; i < tiling->group[group].count; i++) {
            tsr_tiled_index *index = &tiling->group[group].at[i];
            const int64_t tiles = (index->extent - 1) / index->tile + 1;
            const int64_t even = ((index->extent - 1) / tiles / TILE_MULTIPLE + 1) * TILE_MULTIPLE;
            if (even < index->tile) index->tile = even;
        }
}

static void sort_by_stride(tsr_tiled_group *group, int tensor)
{
    for (int i = 1; i < group->count; i++) {
        const tsr_tiled_index index = group->at[i];
        int at = i;
        for (; at > 0 && llabs(group->at[at - 1].stride[tensor]) > llabs(index.stride[tensor]); at--)
            group->at[at] = group->at[at - 1];
        group->at[at] = index;
    }
}

/* The tensor whose order a group should follow: one that is used in place, then one whose unit stride lies in the
 * group, then the largest. */
static int leading_tensor(const search *state, int group)
{
    int leader = TSR_C;
    double best = -1;
    for (int tensor = 0; tensor < TSR_ROLES; tensor++) {
        if (group == tsr_absent_group(tensor)) continue;
        const double size = state->size[tsr_side_group(tensor, 0)] * state->size[tsr_side_group(tensor, 1)];
        double claim = (state->tiling.permuted[tensor] ? 0 : 4) + size / (size + 1);
        for (int i = 0; i < state->tiling.group[group].count; i++)
            if (state->tiling.group[group].at[i].stride[tensor] == 1) claim += 2;
        if (claim > best) {
            best = claim;
            leader = tensor;
        }
    }
    return leader;
}

/* How many indices from `first` on have one stride together in each tensor that is used in place. */
static int chain_length(const search *state, const tsr_tiled_group *group, int first)
{
    for (int i = first + 1; i < group->count; i++)
        for (int tensor = 0; tensor < TSR_ROLES; tensor++)
            if (!state->tiling.permuted[tensor] &&
                group->at[i].stride[tensor] != group->at[i - 1].stride[tensor] * group->at[i - 1].extent)
                return i - first;
    return group->count - first;
}

/* Move the best chain to the front, and give its length: the one with the leader's unit stride, or else the largest. */
static int lead_with_chain(const search *state, tsr_tiled_group *group, int leader)
{
    int best_first = 0;
    int64_t best_size = 0;
    for (int first = 0; first < group->count && group->at[0].stride[leader] != 1; first++) {
        int64_t size = 1;
        for (int i = chain_length(state, group, first); i-- > 0;) size *= group->at[first + i].extent;
        if (size > best_size) {
            best_size = size;
            best_first = first;
        }
    }
    const int length = chain_length(state, group, best_first);
    const tsr_tiled_group sorted = *group;
    for (int i = 0; i < best_first + length; i++) group->at[i] = sorted.at[i < length ? best_first + i : i - length];
    return length;
}

static void arrange(search *state, int group)
{
    tsr_tiled_group *indices = &state->tiling.group[group];
    const int leader = leading_tensor(state, group);
    sort_by_stride(indices, leader);
    if (group == TSR_BATCH && !state->tiling.plain_loops) return;
    state->chained[group] = !state->tiling.permuted[leader];
    state->growable[group] = state->chained[group] ? lead_with_chain(state, indices, leader) : indices->count;
}

/* The best tiles for the choices that `state` holds, and their cost. */
static double fit_tiles(search *state)
{
    for (int group = 0; group < TSR_GROUPS; group++) arrange(state, group);
    double cost = evaluate(state);
    while (grow(state, &cost)) continue;
    balance(&state->tiling);
    return evaluate(state);
}

static search start_search(const tsr_contraction *contraction, int threads)
{
    search state = {.tiling.parts = 1, .element_bytes = tsr_dtype_size(contraction->dtype)};
    state.multiply_add = MULTIPLY_ADD * (double)state.element_bytes / 8;
    if (tsr_dtype_kind(contraction->dtype) == TSR_KIND_COMPLEX) state.multiply_add *= 2;
    if (tsr_dtype_kind(contraction->dtype) & TSR_KINDS_BITS) state.multiply_add = MULTIPLY_ADD;
    const tsr_indices *groups[] = {&contraction->rows, &contraction->columns, &contraction->inner, &contraction->batch};
    for (int group = 0; group < TSR_GROUPS; group++) {
        state.size[group] = (double)tsr_indices_size(groups[group]);
        state.tiling.group[group].count = groups[group]->count;
        for (int i = 0; i < groups[group]->count; i++) {
            const tsr_index *index = &groups[group]->at[i];
            state.tiling.group[group].at[i] = (tsr_tiled_index){index->extent, 1, {index->a, index->b, index->c}};
        }
    }
    const double rows = state.size[TSR_ROWS];
    const double columns = state.size[TSR_COLUMNS];
    const double work =
        state.size[TSR_BATCH] *
        (state.size[TSR_INNER] * (rows * columns * state.multiply_add + rows + columns) + rows * columns);
    state.tiling.threads = (int)fmax(1, fmin(threads, work / THREAD_WORK));
    return state;
}

/* BLAS packs each tile again, so where arithmetic outweighs memory, tiles far larger than the cache are the faster.
 * They stay a small part of the tensors. */
static double most_scratch(const search *state, double tensor_bytes)
{
    const double *size = state->size;
    const double multiply_adds = size[TSR_BATCH] * size[TSR_ROWS] * size[TSR_COLUMNS] * size[TSR_INNER];
    if (multiply_adds < LARGE_SCRATCH_REUSE * tensor_bytes / (double)state->element_bytes) return SCRATCH_BYTES;
    return fmax(SCRATCH_BYTES, fmin(LARGE_SCRATCH_BYTES, tensor_bytes / LARGE_SCRATCH_PART / state->tiling.threads));
}

/* Make a group's leading index one tile, if it has any. */
static void make_whole(tsr_tiled_group *group)
{
    if (group->count > 0) group->at[0].tile = group->at[0].extent;
}

/* The vector loops slice a thin product themselves, so it is cut only for the threads. */
static tsr_product_tiling tile_thin(search state, int long_group)
{
    tsr_product_tiling *tiling = &state.tiling;
    tiling->plain_loops = true;
    arrange(&state, TSR_BATCH);
    for (int group = 0; group < TSR_GROUPS; group++)
        if (group != TSR_BATCH || long_group == TSR_BATCH) make_whole(&tiling->group[group]);
    const int64_t tiles = tsr_tiles_along(&tiling->group[TSR_BATCH]);
    const double sums_bytes = state.size[TSR_ROWS] * state.size[TSR_COLUMNS] * (double)state.element_bytes;
    const bool can_split_sums = tiles == 1 && sums_bytes + CACHE_LINE <= state.most_scratch;
    const bool can_cut = long_group == TSR_INNER ? can_split_sums : tiling->group[long_group].count > 0;
    if (!can_cut || tiling->threads == 1 || tiles >= (int64_t)TILES_A_THREAD * tiling->threads) return *tiling;
    tsr_tiled_index *index = &tiling->group[long_group].at[0];
    index->tile = (index->extent - 1) / tiling->threads + 1;
    tiling->splits_inner = tiling->permuted[TSR_C] = long_group == TSR_INNER;
    return *tiling;
}

static bool walks_operands_alike(const tsr_indices *group)
{
    for (int i = 0; i < group->count; i++)
        if (group->at[i].a != group->at[i].b) return false;
    return true;
}

static bool multiplies_own_transpose(const tsr_contraction *p)
{
    if (p->a.buffer != p->b.buffer || p->a.offset != p->b.offset || p->conjugate_a || p->conjugate_b) return false;
    if (p->rows.count != 1 || p->columns.count != 1) return false;
    return p->rows.at[0].extent == p->columns.at[0].extent && p->rows.at[0].a == p->columns.at[0].b &&
           walks_operands_alike(&p->inner) && walks_operands_alike(&p->batch);
}

/* The tiling in which all of a symmetric c is one tile, if BLAS can take that, and otherwise the given one. */
static tsr_product_tiling tile_symmetric(const search *given)
{
    search state = *given;
    tsr_product_tiling *tiling = &state.tiling;
    make_whole(&tiling->group[TSR_ROWS]);
    make_whole(&tiling->group[TSR_COLUMNS]);
    if (tiling->plain_loops || tiling->permuted[TSR_A] || tiling->permuted[TSR_B] || isinf(footprint(&state)))
        return given->tiling;
    tiling->is_symmetric = true;
    const bool has_tiles_enough = state.size[TSR_BATCH] >= TILES_A_THREAD * tiling->threads;
    if (!tiling->permuted[TSR_C] && !has_tiles_enough) tiling->parts = tiling->threads;
    return *tiling;
}

tsr_product_tiling tsr_product_tiling_choose(const tsr_contraction *contraction, int threads, uint64_t memory_limit)
{
    search start = start_search(contraction, threads);
    const double share_of_limit = (double)memory_limit / TSR_SCRATCH_DIVISOR / start.tiling.threads;
    start.most_scratch = memory_limit ? fmin(SCRATCH_BYTES, share_of_limit)
                                      : most_scratch(&start, (double)tsr_contraction_bytes(contraction));
    const int long_group = tsr_thin_long_group(contraction);
    if (long_group >= 0) return tile_thin(start, long_group);
    search best = start;
    best.tiling.plain_loops = true;
    double least = fit_tiles(&best);
    if (tsr_dtype_kind(contraction->dtype) & TSR_KINDS_BITS) return best.tiling;
    const double *size = start.size;
    if (size[TSR_BATCH] * size[TSR_ROWS] * size[TSR_COLUMNS] * size[TSR_INNER] <= FEW_MULTIPLY_ADDS) return best.tiling;
    for (unsigned permuted = 0; permuted < 1U << TSR_ROLES; permuted++) {
        search state = start;
        for (int tensor = 0; tensor < TSR_ROLES; tensor++) state.tiling.permuted[tensor] = permuted >> tensor & 1;
        const double cost = fit_tiles(&state);
        if (cost < least) {
            least = cost;
            best = state;
        }
    }
    return multiplies_own_transpose(contraction) ? tile_symmetric(&best) : best.tiling;
}

/* Choosing the passes of a contraction on a device. */
#include <stdlib.h>

#include "kernels/gpu/contraction_matrix.h"
#include "src/base/shape.h"

enum {
    TILE_BYTES = 20 << 10, /* Tiles may fill this much shared memory, of which every device has 32 KiB. */
    MOST_WASTE = 6,        /* Padding may multiply the work of a tiled pass by this much. */
    FEWEST_TERMS = 32,     /* Each thread that works on a part of a split sum gets at least this many terms. */
    MOST_PARTS = 1 << 20,  /* One pass fills at most this many elements of scratch memory. */
    LONGEST_TURN = 32,
    SECTOR = 4 /* Neighbouring threads should read this many elements together. */
};

static void insert(tsr_index_group *walk, int at, tsr_index index)
{
    for (int i = walk->count++; i > at; i--) walk->at[i] = walk->at[i - 1];
    walk->at[at] = index;
}

/* Add indices to the walk, which stays in the order of c's strides. */
static void append(tsr_index_group *walk, const tsr_index *indices, int count)
{
    for (int i = 0; i < count; i++) {
        int at = walk->count;
        while (at > 0 && walk->at[at - 1].c > indices[i].c) at--;
        insert(walk, at, indices[i]);
        walk->size *= indices[i].extent;
    }
}

static int unit_index(const tsr_index_group *walk, int tensor)
{
    for (int i = 0; i < walk->count; i++)
        if (llabs(tsr_index_stride(&walk->at[i], tensor)) == 1) return i;
    return -1;
}

/* Bring a tensor's unbroken index to the front. If another tensor's is there, keep up to `run` steps of that first, so
 * that a tile has unbroken runs in both. With `may_pad`, the run need not divide the extent. */
static void bring_forward(tsr_index_group *walk, int tensor, int other, int64_t run, bool may_pad)
{
    const int from = unit_index(walk, tensor);
    if (from <= 0) return;
    const tsr_index moved = walk->at[from];
    for (int i = from; i + 1 < walk->count; i++) walk->at[i] = walk->at[i + 1];
    walk->count--;
    if (unit_index(walk, other) != 0) {
        insert(walk, 0, moved);
        return;
    }
    const tsr_index first = walk->at[0];
    if (may_pad && first.extent % run != 0 && first.extent % (run / 2) == 0 && run > SECTOR) run /= 2;
    while (first.extent % run != 0 && !may_pad) run--;
    if (run > 1 && run < first.extent) {
        const int64_t runs = tsr_divide_up(first.extent, run);
        walk->at[0].extent = run;
        insert(walk, 1, (tsr_index){runs, first.a * run, first.b * run, first.c * run});
        walk->size = walk->size / first.extent * runs * run;
        walk->padded = runs * run > first.extent ? first.extent : 0;
    }
    insert(walk, 1, moved);
}

static double padded(int64_t size, int tile)
{
    return (double)tsr_divide_up(size, tile) * tile;
}

/* Pick the tile that wastes and loads least, and say whether tiling pays. */
static bool choose_tile(tsr_contraction_pass *pass)
{
    const int64_t rows = pass->group[TSR_ROWS].size;
    const int64_t columns = pass->group[TSR_COLUMNS].size;
    const int64_t inner = pass->group[TSR_INNER].size;
    double least = 0;
    for (int across = 4; across <= pass->threads / 4; across *= 2) {
        const int height = across * TSR_THREAD_TILE;
        const int width = pass->threads / across * TSR_THREAD_TILE;
        const double cost = padded(rows, height) * padded(columns, width) * (1 + 8.0 / height + 8.0 / width);
        if (least > 0 && cost >= least) continue;
        least = cost;
        pass->tile[TSR_ROWS] = height;
        pass->tile[TSR_COLUMNS] = width;
    }
    const size_t layer = (size_t)(pass->tile[TSR_ROWS] + pass->tile[TSR_COLUMNS] + 2) * tsr_dtype_size(pass->dtype);
    int depth = 16;
    while (depth > 1 && (depth * layer > TILE_BYTES || padded(inner, depth) > 1.2 * (double)inner)) depth /= 2;
    pass->tile[TSR_INNER] = inner > 8 && depth < 4 ? 4 : depth;
    return least > 0 && least <= MOST_WASTE * (double)rows * (double)columns && inner > 2;
}

static int64_t output_count(const tsr_contraction_pass *pass)
{
    return pass->group[TSR_BATCH].size * pass->group[TSR_ROWS].size * pass->group[TSR_COLUMNS].size;
}

static int64_t choose_splits(const tsr_contraction_pass *pass, int64_t wanted, int64_t terms_each)
{
    const int64_t most = tsr_min64(pass->group[TSR_INNER].size / terms_each, MOST_PARTS / output_count(pass));
    return most < 4 || wanted < 2 ? 1 : tsr_min64(wanted, most);
}

/* When two unbroken indices take turns, end the second's turn soon, while the first's cache lines are still there. */
static void shorten_second(tsr_index_group *walk)
{
    if (walk->count < 3 || unit_index(walk, TSR_A) != 0 || unit_index(walk, TSR_B) != 1) return;
    const tsr_index second = walk->at[1];
    int64_t run = LONGEST_TURN;
    while (run > 0 && second.extent % run != 0) run -= SECTOR;
    if (run == 0 || run == second.extent) return;
    walk->at[1].extent = run;
    insert(walk, 3, (tsr_index){second.extent / run, second.a * run, second.b * run, second.c * run});
}

/* A result with short sums is written in longer runs than one that is small beside its operand. */
static void arrange(tsr_contraction_pass *pass, bool may_pad)
{
    const bool reads_most = pass->group[TSR_INNER].size > 4 * pass->group[TSR_COLUMNS].size;
    bring_forward(&pass->group[TSR_ROWS], TSR_A, TSR_C, reads_most ? SECTOR : 2 * SECTOR, may_pad);
    bring_forward(&pass->group[TSR_COLUMNS], TSR_B, TSR_C, 2 * SECTOR, may_pad);
    bring_forward(&pass->group[TSR_INNER], TSR_B, TSR_A, SECTOR, may_pad);
    shorten_second(&pass->group[TSR_INNER]);
    pass->is_tiled = true;
}

static int64_t tile_count(const tsr_contraction_pass *pass)
{
    return pass->group[TSR_BATCH].size * tsr_pass_tiles(pass, TSR_ROWS) * tsr_pass_tiles(pass, TSR_COLUMNS);
}

static void plan_tiled(const tsr_tuning *tuning, tsr_contraction_pass *pass)
{
    arrange(pass, false);
    pass->splits = choose_splits(pass, tuning->groups / 4 / tile_count(pass), 8 * FEWEST_TERMS);
    pass->groups = tile_count(pass) * pass->splits;
}

/* The parts of a split sum lie in scratch memory with no gaps, so its rows cannot be padded. */
static bool plan_on_matrix_units(const tsr_tuning *tuning, tsr_contraction_pass *pass)
{
    for (int may_pad = 1; may_pad >= 0; may_pad--) {
        tsr_contraction_pass tried = *pass;
        arrange(&tried, may_pad);
        if (!tsr_matrix_pass_choose(tuning, &tried)) return false;
        tried.groups = tile_count(&tried) * tried.splits;
        if (tried.splits > 1 && (tried.group[TSR_ROWS].padded || tried.group[TSR_COLUMNS].padded)) continue;
        *pass = tried;
        break;
    }
    return true;
}

static void plan_direct(const tsr_tuning *tuning, tsr_contraction_pass *pass, bool may_split)
{
    const tsr_index_group *inner = &pass->group[TSR_INNER];
    const int larger = pass->group[TSR_ROWS].size >= pass->group[TSR_COLUMNS].size ? TSR_A : TSR_B;
    const int64_t outputs = output_count(pass);
    tsr_index_group *all = &pass->group[TSR_BATCH];
    for (int group = TSR_ROWS; group <= TSR_COLUMNS; group++) {
        append(all, pass->group[group].at, pass->group[group].count);
        pass->group[group] = (tsr_index_group){.size = 1};
    }
    const int64_t wanted = (int64_t)tuning->groups * pass->threads / outputs;
    pass->splits = may_split ? choose_splits(pass, wanted, FEWEST_TERMS) : 1;
    pass->splits_fastest = unit_index(inner, larger) == 0;
    pass->groups = tsr_divide_up(outputs * pass->splits, pass->threads);
}

static tsr_contraction_pass plan_pass(const tsr_tuning *tuning, const tsr_contraction *given)
{
    tsr_contraction simple = tsr_contraction_simplify(given);
    /* Neighbouring threads of a tile have neighbouring rows, so those should be neighbours in c. */
    if (simple.columns.count > 0 && simple.rows.count > 0 && simple.columns.at[0].c < simple.rows.at[0].c)
        simple = tsr_contraction_swap(&simple);
    tsr_contraction_pass pass = {.dtype = simple.dtype,
                                 .place = {simple.a, simple.b, simple.c},
                                 .conjugate = {simple.conjugate_a, simple.conjugate_b},
                                 .threads = tuning->threads};
    const tsr_indices *groups[] = {&simple.rows, &simple.columns, &simple.inner, &simple.batch};
    for (int group = 0; group < TSR_GROUPS; group++) {
        pass.group[group].size = 1;
        append(&pass.group[group], groups[group]->at, groups[group]->count);
    }
    pass.is_small = (double)output_count(&pass) * (double)pass.group[TSR_INNER].size <= TSR_SMALL_PRODUCT;
    if (!pass.is_small && plan_on_matrix_units(tuning, &pass)) return pass;
    if (!pass.is_small && choose_tile(&pass))
        plan_tiled(tuning, &pass);
    else
        plan_direct(tuning, &pass, true);
    return pass;
}

/* Send a pass's results to scratch, from element `start` on, and give the pass that adds them into c. */
static tsr_contraction_pass divert(const tsr_tuning *tuning, tsr_contraction_pass *pass, int64_t start, bool may_split)
{
    const struct tsr_place scratch = {TSR_SCRATCH_BUFFER, start};
    tsr_contraction_pass sum = {.dtype = pass->dtype,
                                .place = {scratch, scratch, pass->place[TSR_C]},
                                .only_adds = true,
                                .group = {{.size = 1}, {.size = 1}, {.size = pass->splits}, {.size = 1}},
                                .threads = tuning->threads};
    tsr_index_group *outputs = &sum.group[TSR_BATCH];
    for (int group = 0; group < TSR_GROUPS; group++)
        for (int i = 0; i < pass->group[group].count && group != TSR_INNER; i++) {
            tsr_index *index = &pass->group[group].at[i];
            outputs->at[outputs->count++] = (tsr_index){index->extent, outputs->size, 0, index->c};
            index->c = outputs->size;
            outputs->size *= index->extent;
        }
    pass->place[TSR_C] = scratch;
    insert(&sum.group[TSR_INNER], 0, (tsr_index){pass->splits, outputs->size, 0, 0});
    sum.is_small = outputs->size * pass->splits <= TSR_SMALL_PRODUCT;
    plan_direct(tuning, &sum, may_split);
    return sum;
}

bool tsr_contraction_suits_matrix_units(const tsr_tuning *tuning, const tsr_contraction *contraction)
{
    return plan_pass(tuning, contraction).warps[0] > 0;
}

int tsr_contraction_passes(const tsr_tuning *tuning, const tsr_contraction *contraction, tsr_contraction_pass *passes,
                           size_t *scratch_bytes)
{
    int count = 1;
    int64_t used = 0;
    passes[0] = plan_pass(tuning, contraction);
    for (tsr_contraction_pass *last = passes; last->splits > 1; last++) {
        count++;
        last[1] = divert(tuning, last, used, count < TSR_MAX_PASSES);
        used += output_count(last) * last->splits;
    }
    *scratch_bytes = (size_t)used * tsr_dtype_size(contraction->dtype);
    return count;
}

size_t tsr_contraction_fill_block(const tsr_contraction_pass *pass, tsr_contraction_block *block)
{
    const tsr_index_group *outputs = &pass->group[TSR_BATCH];
    const tsr_index_group *inner = &pass->group[TSR_INNER];
    *block = (tsr_contraction_block){.conjugate = {pass->conjugate[TSR_A], pass->conjugate[TSR_B]},
                                     .only_adds = pass->only_adds,
                                     .splits = pass->splits,
                                     .splits_fastest = pass->splits_fastest,
                                     .outputs = output_count(pass),
                                     .terms = inner->size,
                                     .output_count = outputs->count,
                                     .index_count = outputs->count + inner->count};
    if (!pass->is_small) return offsetof(tsr_contraction_block, index);
    for (int i = 0; i < block->index_count; i++)
        block->index[i] = i < outputs->count ? outputs->at[i] : inner->at[i - outputs->count];
    return sizeof *block;
}

#include "backends/native/fold.h"

#include <string.h>

#include "kernels/cpu/block.h"

static int64_t output_width(const tsr_native_walk *walk)
{
    return walk->program->tiling.along.folded ? 1 : walk->width;
}

static int64_t output_rows(const tsr_native_walk *walk)
{
    return walk->program->tiling.across.folded ? 1 : walk->rows;
}

static char *level(const tsr_native_walk *walk, const tsr_tile_fold *fold, int depth)
{
    return walk->scratch + fold->stack + (size_t)depth * fold->bytes;
}

static void merge_down(const tsr_native_walk *walk, const tsr_tile_fold *fold, int top)
{
    char *below = level(walk, fold, top - 1);
    fold->combine(output_width(walk) * output_rows(walk), below, below, level(walk, fold, top), NULL);
}

static void absorb(const tsr_native_walk *walk, const tsr_tile_fold *fold, char *into, const char *values,
                   bool is_first)
{
    const int64_t count = output_width(walk) * output_rows(walk);
    if (!is_first)
        fold->combine(count, into, into, values, NULL);
    else if (into != values)
        memcpy(into, values, (size_t)(count * fold->size));
}

static char *leaf_after(const tsr_native_walk *walk, const tsr_tile_fold *fold, int64_t leaves)
{
    return level(walk, fold, __builtin_popcountll((uint64_t)leaves));
}

static void close_leaf(const tsr_native_walk *walk, const tsr_tile_fold *fold, int64_t leaves_before)
{
    int top = __builtin_popcountll((uint64_t)leaves_before);
    for (; leaves_before & 1; leaves_before >>= 1) merge_down(walk, fold, top--);
}

static char *collapse(const tsr_native_walk *walk, const tsr_tile_fold *fold, int64_t leaves)
{
    for (int top = __builtin_popcountll((uint64_t)leaves) - 1; top > 0; top--) merge_down(walk, fold, top);
    return level(walk, fold, 0);
}

static int64_t leaves_in(const tsr_tile_program *program, int64_t tiles)
{
    return (tiles + program->leaf_tiles - 1) >> __builtin_ctzll((uint64_t)program->leaf_tiles);
}

/* The later half of the rows is combined into the earlier, until one is left. */
static const char *fold_rows(const tsr_native_walk *walk, const tsr_tile_fold *fold, const char *values, char *work)
{
    const int64_t row_bytes = walk->width * fold->size;
    for (int64_t rows = walk->rows; rows > 1; rows -= rows / 2) {
        const int64_t half = rows / 2;
        fold->combine(half * walk->width, work, values, values + (rows - half) * row_bytes, NULL);
        if (rows % 2 == 1 && values != work) memcpy(work + half * row_bytes, values + half * row_bytes, row_bytes);
        values = work;
    }
    return values;
}

static const char *fold_within_tile(const tsr_native_walk *walk, const tsr_tile_fold *fold)
{
    const tsr_tiling *tiling = &walk->program->tiling;
    const char *values = walk->place[fold->value].data;
    char *work = walk->scratch + walk->program->work;
    if (!tiling->along.folded) return tiling->across.folded ? fold_rows(walk, fold, values, work) : values;
    const int64_t rows = output_rows(walk), lanes = walk->program->lanes;
    const int64_t width = tiling->across.folded ? walk->width * walk->rows : walk->width;
    const bool is_in_lanes = walk->program->folding == TSR_FOLDS_IN_LANES && width > lanes;
    fold->reduce(is_in_lanes ? lanes + (width & (lanes - 1)) : width, rows, work, values);
    return work;
}

static void fill(char *leaf, size_t bytes, const tsr_tile_fold *fold)
{
    static const tsr_element zero;
    if (memcmp(&fold->identity, &zero, (size_t)fold->size) == 0)
        memset(leaf, 0, bytes);
    else
        tsr_block_copy(fold->size, (int64_t)bytes / fold->size, 1, (tsr_block){leaf, fold->size, 0},
                       (tsr_block){(char *)fold->identity.bytes, 0, 0}, 0);
}

/* A sum starts from 0, as NumPy's does, so that of negative zeros is not negative. That step also makes a NaN from
 * generated code canonical, so a real product starts from 1. */
static void write_output(const tsr_native_walk *walk, const tsr_tile_fold *fold, char *result, bool overwrite)
{
    const int64_t width = output_width(walk);
    const int64_t rows = output_rows(walk);
    const tsr_block output = {walk->place[fold->slot].data, fold->along, fold->across};
    const tsr_block work = {walk->scratch + walk->program->work, fold->size, width * fold->size};
    if (!overwrite || fold->starts_from_identity) {
        if (overwrite)
            fill(work.data, (size_t)(rows * work.across), fold);
        else
            tsr_block_copy(fold->size, width, rows, work, output, 0);
        fold->combine(width * rows, result, work.data, result, NULL);
    }
    tsr_block_copy(fold->size, width, rows, output, (tsr_block){result, work.along, work.across}, 0);
}

/* Have generated code fold tiles straight into the runs and the leaves, as far as a leaf's end. */
static int64_t run_into_leaves(tsr_native_walk *walk, int64_t taken, int64_t most)
{
    const tsr_tile_program *program = walk->program;
    const int64_t in_leaf = taken & (program->leaf_tiles - 1);
    most = tsr_min64(most, program->leaf_tiles - in_leaf);
    walk->place[program->taken].number = (uint64_t)taken;
    for (tsr_tile_fold *fold = program->folds; fold < program->folds + program->fold_count; fold++) {
        const size_t bytes = (size_t)(walk->width * walk->rows * fold->size);
        char *run = walk->place[fold->value].data = walk->scratch + fold->run;
        char *leaf = walk->place[fold->leaf].data = leaf_after(walk, fold, leaves_in(program, taken + 1) - 1);
        if (in_leaf == 0 && most > program->run_tiles) fill(leaf, bytes, fold);
        if (taken % TSR_ROW_RUN == 0) fill(run, bytes, fold);
    }
    return tsr_walk_run_tiles(walk, most);
}

/* `taken` tiles have run, and the last is in the fold's place unless generated code has put it in the run. */
static void take_tile(const tsr_native_walk *walk, const tsr_tile_fold *fold, int64_t taken, bool is_last)
{
    const tsr_tile_program *program = walk->program;
    const int64_t in_run = (taken - 1) & (program->run_tiles - 1), in_leaf = (taken - 1) & (program->leaf_tiles - 1);
    char *run = walk->scratch + fold->run;
    if (program->folding != TSR_FOLDS_INTO) absorb(walk, fold, run, fold_within_tile(walk, fold), in_run == 0);
    if (!is_last && in_run < program->run_tiles - 1) return;
    const int64_t leaves_before = leaves_in(program, taken) - 1;
    absorb(walk, fold, leaf_after(walk, fold, leaves_before), run, in_leaf == in_run);
    if (is_last || in_leaf == program->leaf_tiles - 1) close_leaf(walk, fold, leaves_before);
}

int64_t tsr_fold_take_tiles(tsr_native_walk *walk, int64_t taken, int64_t most)
{
    const tsr_tile_program *program = walk->program;
    int64_t count = 1;
    if (program->folding == TSR_FOLDS_INTO)
        count = run_into_leaves(walk, taken, most);
    else
        tsr_walk_run_tile(walk);
    for (const tsr_tile_fold *fold = program->folds; fold < program->folds + program->fold_count; fold++)
        take_tile(walk, fold, taken + count, count == most);
    return count;
}

void tsr_fold_save_part(const tsr_native_walk *walk, int64_t taken, char *part)
{
    for (int i = 0; i < walk->program->fold_count; i++) {
        const tsr_tile_fold *fold = &walk->program->folds[i];
        memcpy(part + fold->partial, collapse(walk, fold, leaves_in(walk->program, taken)), fold->bytes);
    }
}

void tsr_fold_write_tiles(const tsr_native_walk *walk, int64_t taken, bool overwrite)
{
    for (int i = 0; i < walk->program->fold_count; i++) {
        const tsr_tile_fold *fold = &walk->program->folds[i];
        write_output(walk, fold, collapse(walk, fold, leaves_in(walk->program, taken)), overwrite);
    }
}

void tsr_fold_write_parts(const tsr_native_walk *walk, const char *parts, int64_t count, bool overwrite)
{
    for (int i = 0; i < walk->program->fold_count; i++) {
        const tsr_tile_fold *fold = &walk->program->folds[i];
        for (int64_t part = 0; part < count; part++) {
            absorb(walk, fold, leaf_after(walk, fold, part),
                   parts + part * walk->program->partial_bytes + fold->partial, true);
            close_leaf(walk, fold, part);
        }
        write_output(walk, fold, collapse(walk, fold, count), overwrite);
    }
}

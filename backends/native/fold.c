#include "backends/native/fold.h"

#include <string.h>

#include "kernels/block.h"

static int64_t output_width(const tsr_walk *walk)
{
    return walk->program->tiling.along.folded ? 1 : walk->width;
}

static int64_t output_rows(const tsr_walk *walk)
{
    return walk->program->tiling.across.folded ? 1 : walk->rows;
}

static char *level(const tsr_walk *walk, const tsr_tile_fold *fold, int depth)
{
    return walk->scratch + fold->stack + (size_t)depth * fold->bytes;
}

static void merge_down(const tsr_walk *walk, const tsr_tile_fold *fold, int top)
{
    char *below = level(walk, fold, top - 1);
    fold->combine(output_width(walk) * output_rows(walk), below, below, level(walk, fold, top), NULL);
}

/* `values` is NULL if they are in the leaf already. */
static void push(const tsr_walk *walk, const tsr_tile_fold *fold, const char *values, int64_t taken, int leaf_shift)
{
    const int64_t count = output_width(walk) * output_rows(walk);
    const int64_t last_of_leaf = ((int64_t)1 << leaf_shift) - 1;
    uint64_t leaves = (uint64_t)taken >> leaf_shift;
    int top = __builtin_popcountll(leaves);
    char *leaf = level(walk, fold, top);
    if (values && (taken & last_of_leaf) == 0)
        memcpy(leaf, values, (size_t)(count * fold->size));
    else if (values)
        fold->combine(count, leaf, leaf, values, NULL);
    if ((taken & last_of_leaf) == last_of_leaf)
        for (; leaves & 1; leaves >>= 1) merge_down(walk, fold, top--);
}

static char *collapse(const tsr_walk *walk, const tsr_tile_fold *fold, int64_t taken, int leaf_shift)
{
    const int64_t leaves = taken >> leaf_shift;
    const int depth = __builtin_popcountll((uint64_t)leaves) + (leaves << leaf_shift != taken);
    for (int top = depth - 1; top > 0; top--) merge_down(walk, fold, top);
    return level(walk, fold, 0);
}

/* The later half of the rows is combined into the earlier, until one is left. */
static const char *fold_rows(const tsr_walk *walk, const tsr_tile_fold *fold, const char *values, char *work)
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

static const char *fold_within_tile(const tsr_walk *walk, const tsr_tile_fold *fold)
{
    const tsr_tiling *tiling = &walk->program->tiling;
    const char *values = walk->place[fold->value].data;
    char *work = walk->scratch + walk->program->work;
    if (walk->program->folding == TSR_FOLDS_INTO) return NULL;
    if (!tiling->along.folded) return tiling->across.folded ? fold_rows(walk, fold, values, work) : values;
    const int64_t count = walk->width * walk->rows, lanes = walk->program->lanes;
    if (walk->program->folding == TSR_FOLDS_IN_LANES && count > lanes)
        fold->reduce(lanes + (count & (lanes - 1)), 1, work, values);
    else if (tiling->across.folded)
        fold->reduce(count, 1, work, values);
    else
        fold->reduce(walk->width, walk->rows, work, values);
    return work;
}

/* Even a sum that overwrites starts from 0, as NumPy's does: that of negative zeros is not negative. */
static void write_output(const tsr_walk *walk, const tsr_tile_fold *fold, char *result, bool overwrite)
{
    const int64_t width = output_width(walk);
    const int64_t rows = output_rows(walk);
    const tsr_block output = {walk->place[fold->slot].data, fold->along, fold->across};
    const tsr_block work = {walk->scratch + walk->program->work, fold->size, width * fold->size};
    if (!overwrite || fold->is_sum) {
        if (overwrite)
            memset(work.data, 0, (size_t)(rows * work.across));
        else
            tsr_block_copy(fold->size, width, rows, work, output, 0);
        fold->combine(width * rows, result, work.data, result, NULL);
    }
    tsr_block_copy(fold->size, width, rows, output, (tsr_block){result, work.along, work.across}, 0);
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

/* Have generated code fold tiles straight into the leaves, as far as their end. */
static int64_t run_into_leaves(tsr_walk *walk, int64_t taken, int64_t most)
{
    const tsr_tile_program *program = walk->program;
    const int64_t leaf_tiles = (int64_t)1 << program->leaf_shift;
    const int64_t room = leaf_tiles - (taken & (leaf_tiles - 1));
    const int top = __builtin_popcountll((uint64_t)taken >> program->leaf_shift);
    for (tsr_tile_fold *fold = program->folds; fold < program->folds + program->fold_count; fold++) {
        char *leaf = walk->place[fold->value].data = level(walk, fold, top);
        if (room == leaf_tiles) fill(leaf, (size_t)(walk->width * walk->rows * fold->size), fold);
    }
    return tsr_walk_run_tiles(walk, room < most ? room : most);
}

int64_t tsr_fold_take_tiles(tsr_walk *walk, int64_t taken, int64_t most)
{
    const tsr_tile_program *program = walk->program;
    int64_t count = 1;
    if (program->folding == TSR_FOLDS_INTO)
        count = run_into_leaves(walk, taken, most);
    else
        tsr_walk_run_tile(walk);
    for (const tsr_tile_fold *fold = program->folds; fold < program->folds + program->fold_count; fold++)
        push(walk, fold, fold_within_tile(walk, fold), taken + count - 1, program->leaf_shift);
    return count;
}

void tsr_fold_save_part(const tsr_walk *walk, int64_t taken, char *part)
{
    for (int i = 0; i < walk->program->fold_count; i++) {
        const tsr_tile_fold *fold = &walk->program->folds[i];
        memcpy(part + fold->partial, collapse(walk, fold, taken, walk->program->leaf_shift), fold->bytes);
    }
}

void tsr_fold_write_tiles(const tsr_walk *walk, int64_t taken, bool overwrite)
{
    for (int i = 0; i < walk->program->fold_count; i++) {
        const tsr_tile_fold *fold = &walk->program->folds[i];
        write_output(walk, fold, collapse(walk, fold, taken, walk->program->leaf_shift), overwrite);
    }
}

void tsr_fold_write_parts(const tsr_walk *walk, const char *parts, int64_t count, bool overwrite)
{
    for (int i = 0; i < walk->program->fold_count; i++) {
        const tsr_tile_fold *fold = &walk->program->folds[i];
        for (int64_t part = 0; part < count; part++)
            push(walk, fold, parts + part * walk->program->partial_bytes + fold->partial, part, 0);
        write_output(walk, fold, collapse(walk, fold, count, 0), overwrite);
    }
}

/* Sharing a nest's rows among threads. Few lanes are best, since each repeats the work that is done once a row, and
 * since they must meet after each pass. So a lane takes as many positions as its registers hold. */
#include <string.h>

#include "kernels/gpu/nest.h"

enum {
    LOADED_BYTES = 128,  /* A lane loads up to this much of a row that it holds. */
    HELD_BYTES = 320,    /* It holds up to this much, or twice that if the row would otherwise be read again. */
    STREAMED_BYTES = 32, /* It loads this much at a time of a longer row. */
    MOST_UNROLLED_LINES = 512,
    GROUPS_PER_UNIT = 12,    /* With folds across the rows, this many run in whole waves, however many fit at once. */
    GROUP_BYTES = 192 << 10, /* All the threads of a group can hold this much, and have registers left to compute. */
    MOST_POINTS = 32,
    LEAST_LANES = 8,        /* Together they read whole sectors of memory. */
    ROWS_SIDE_BY_SIDE = 32, /* Interleaved teams do that too. */
    BUSY_THREADS = 1024,    /* A multiprocessor needs this many. */
    LEAST_GROUP_ROWS = 64   /* A group folds this many rows to pay for writing out its results. */
};

/* What one position of a row costs a thread. */
typedef struct position_cost {
    int loaded_bytes, held_bytes, lines;
    bool folds_across, needs_whole_row;
} position_cost;

static bool moves_along(const tsr_cell *cell, int slot, uint32_t loops)
{
    for (int loop = 0; loop < cell->loop_count; loop++)
        if (loops >> loop & 1 && cell->access[slot].stride[loop] != 0) return true;
    return false;
}

static void classify_lines(const tsr_nest *nest, tsr_nest_tiling *tiling)
{
    const tsr_cell *cell = &nest->cell;
    for (int i = 0; i < nest->kernel.code_count; i++) {
        const tsr_code *code = &nest->kernel.code[i];
        tsr_nest_line *line = &tiling->lines[i];
        for (int a = 0; a < tsr_nest_arity(nest, i); a++) {
            const tsr_nest_line *argument = &tiling->lines[code->argument[a]];
            line->is_wide |= argument->is_wide && !nest->folds_row[i];
            if (argument->level > line->level) line->level = argument->level;
        }
        line->level += nest->folds_row[i];
        if (line->level > tiling->last_pass) tiling->last_pass = line->level;
        if (code->kind == TSR_CODE_APPLY || code->kind == TSR_CODE_SCALAR) continue;
        line->is_wide = moves_along(cell, code->slot, cell->folded);
        line->is_streamed =
            code->kind == TSR_CODE_LOAD && line->is_wide && moves_along(cell, code->slot, ~cell->folded);
    }
}

void tsr_nest_pass_lines(const tsr_nest *nest, const tsr_nest_tiling *tiling, int pass, const bool *has, bool *uses)
{
    memset(uses, 0, TSR_MAX_CODE * sizeof *uses);
    for (int i = nest->kernel.code_count - 1; i >= 0; i--) {
        if (!tsr_nest_ends_pass(nest, tiling, i, pass) && (!uses[i] || has[i])) continue;
        for (int a = 0; a < tsr_nest_arity(nest, i); a++) {
            const int argument = nest->kernel.code[i].argument[a];
            uses[argument] = tiling->lines[argument].is_wide;
        }
    }
}

static position_cost measure(const tsr_nest *nest, const tsr_nest_tiling *tiling)
{
    position_cost cost = {0};
    const int count = nest->kernel.code_count;
    bool has[TSR_MAX_CODE] = {0}, uses[TSR_MAX_CODE];
    int first[TSR_MAX_CODE] = {0}, last[TSR_MAX_CODE] = {0}, running_bytes = 0;
    for (int pass = 0; pass <= tiling->last_pass; pass++) {
        tsr_nest_pass_lines(nest, tiling, pass, has, uses);
        for (int i = 0; i < count; i++) {
            if (uses[i] && !has[i]) first[i] = pass;
            if (uses[i]) last[i] = pass;
            has[i] |= uses[i];
        }
    }
    for (int i = 0; i < count; i++) {
        const tsr_code *code = &nest->kernel.code[i];
        const int size = (int)tsr_dtype_size(code->dtype);
        cost.lines += tiling->lines[i].is_wide;
        if (tiling->lines[i].is_streamed) cost.loaded_bytes += size;
        cost.folds_across |= code->kind == TSR_CODE_FOLD;
        if (code->kind == TSR_CODE_FOLD && tiling->lines[i].is_wide) running_bytes += 2 * size;
    }
    for (int pass = 0; pass <= tiling->last_pass; pass++) {
        int bytes = running_bytes;
        for (int i = 0; i < count; i++) {
            const bool outlasts_pass = first[i] <= pass && pass < last[i];
            if (outlasts_pass || (tiling->lines[i].is_streamed && first[i] == pass))
                bytes += (int)tsr_dtype_size(nest->kernel.code[i].dtype);
        }
        if (bytes > cost.held_bytes) cost.held_bytes = bytes;
    }
    cost.needs_whole_row = running_bytes > 0;
    return cost;
}

/* How many rows neighbouring threads should take. It is more than 1 if memory is dense across the rows. */
static int count_side_by_side(const tsr_nest *nest, const tsr_nest_tiling *tiling, int threads)
{
    const tsr_cell *cell = &nest->cell;
    for (int i = 0; i < nest->kernel.code_count; i++) {
        const tsr_code *code = &nest->kernel.code[i];
        if (!tiling->lines[i].is_streamed && !(code->kind == TSR_CODE_STORE && tiling->lines[i].is_wide)) continue;
        int order[TSR_MAX_LOOPS] = {0}, rows = 1;
        tsr_slot_order(cell, code->slot, order);
        if (cell->folded >> order[0] & 1) return 1;
        while (rows < cell->extent[order[0]] && rows < ROWS_SIDE_BY_SIDE && rows < threads) rows *= 2;
        return rows;
    }
    return 1;
}

/* The most positions whose cost stays within a budget, and at least 1. */
static int points_within(int budget, int each)
{
    return (int)tsr_max64(1, tsr_min64(MOST_POINTS, budget / tsr_max64(each, 1)));
}

static void count_groups(const tsr_tuning *tuning, const position_cost *cost, tsr_nest_tiling *tiling)
{
    tiling->tiles = tsr_divide_up(tiling->rows, tiling->threads / tiling->lanes);
    int64_t most = INT32_MAX;
    if (cost->folds_across) {
        const int resident = GROUPS_PER_UNIT * tuning->threads / tiling->threads;
        const int64_t worthwhile = tiling->rows / LEAST_GROUP_ROWS / tuning->units;
        most = tuning->units * tsr_max64(1, tsr_min64(resident, worthwhile));
    }
    tiling->groups = tsr_min64(tiling->tiles, most);
}

void tsr_nest_tiling_choose(const tsr_tuning *tuning, const tsr_nest *nest, tsr_nest_tiling *out)
{
    const int64_t width = tsr_cell_positions(&nest->cell, nest->cell.folded);
    *out = (tsr_nest_tiling){
        .rows = tsr_cell_positions(&nest->cell, ~nest->cell.folded), .width = width, .warp = tuning->warp};
    classify_lines(nest, out);
    const position_cost cost = measure(nest, out);
    const int side_by_side = count_side_by_side(nest, out, tuning->threads);
    const int most_lanes = tuning->most_threads / side_by_side;
    const int unrolled = points_within(MOST_UNROLLED_LINES, cost.lines);
    const int64_t wanted_points = tsr_min64(unrolled, tsr_min64(points_within(LOADED_BYTES, cost.loaded_bytes),
                                                                points_within(HELD_BYTES, cost.held_bytes)));

    int lanes = 1;
    for (; lanes < most_lanes && 2 * (int64_t)lanes <= width; lanes *= 2) {
        const bool fills_device = out->rows * lanes >= (int64_t)tuning->units * BUSY_THREADS;
        const bool fills_sectors = side_by_side > 1 || lanes >= LEAST_LANES;
        if (fills_device && fills_sectors && tsr_divide_up(width, lanes) <= wanted_points) break;
    }
    const int64_t points = tsr_divide_up(width, lanes);
    const bool fits = points <= 2 * (int64_t)unrolled && points * cost.held_bytes <= 2 * (int64_t)HELD_BYTES &&
                      width * side_by_side * cost.held_bytes <= GROUP_BYTES;
    out->is_interleaved = side_by_side > 1;
    out->lanes = lanes;
    out->threads = (int)tsr_max64(tuning->threads, (int64_t)lanes * side_by_side);
    out->holds_rows = fits || cost.needs_whole_row;
    out->points =
        (int)(out->holds_rows ? points : tsr_min64(unrolled, points_within(STREAMED_BYTES, cost.loaded_bytes)));
    count_groups(tuning, &cost, out);
}

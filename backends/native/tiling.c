#include "backends/native/tiling.h"

#include <stdlib.h>

#include "kernels/cpu/loops.h"
#include "kernels/cpu/prefetch.h"

enum {
    TILE_BYTES = 4096,
    RUN_BYTES = 2048,              /* A run of a long row is short enough for its loads to overlap the last stores. */
    STRIP_BYTES = 65536,           /* A fold across rows jumps after each tile, so it reads longer pieces. */
    BLOCK_BYTES = 512,             /* This is the side of a transposed tile. */
    NARROW_BYTES = 128,            /* A transposed tile that stores only whole cache lines has this height. */
    LONG_ROW_BYTES = 512,          /* A fold across rows of this length or more takes them one by one. */
    FOLDED_LINE_BYTES = 640 << 10, /* A tile folded along its rows has this much for all the kernel's lines. */
    LEAST_FOLDED_BYTES = 16384,
    STRIDED_SWEEP = 64, /* A sweep along a strided loop takes this many positions. */
    SHORT_ROW = 64,     /* Shorter rows are cheaper to copy together than to run the code on one by one. */
    LEAST_ROW_IN_PLACE = 8,
    CALLING_SWEEP = 512,   /* Code that calls a library loop passes over these elements several times. */
    SWEEP_ELEMENTS = 16384 /* A sweep of this size hides the cost of its call. */
};

static int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static bool has_memory(const tsr_code *line)
{
    return line->kind == TSR_CODE_LOAD || line->kind == TSR_CODE_STORE;
}

static int64_t widest_element(const tsr_kernel *kernel)
{
    size_t widest = 1;
    for (int i = 0; i < kernel->code_count; i++)
        if (tsr_dtype_size(kernel->code[i].dtype) > widest) widest = tsr_dtype_size(kernel->code[i].dtype);
    return (int64_t)widest;
}

static bool has_folds(const tsr_kernel *kernel)
{
    for (int i = 0; i < kernel->code_count; i++)
        if (kernel->code[i].kind == TSR_CODE_FOLD) return true;
    return false;
}

static bool calls_library(const tsr_kernel *kernel)
{
    for (const tsr_code *line = kernel->code; line < kernel->code + kernel->code_count; line++)
        if (line->kind == TSR_CODE_APPLY && tsr_op_uses_library(line->op, line->dtype)) return true;
    return false;
}

bool tsr_tiling_is_copy(const tsr_kernel *kernel)
{
    return kernel->code_count == 2 && kernel->code[0].kind == TSR_CODE_LOAD && kernel->code[1].kind == TSR_CODE_STORE;
}

/* An outer loop on which some slot's elements lie closer together than on the innermost, or -1. */
static int transposed_loop(const tsr_kernel *kernel, const tsr_cell *cell)
{
    const int inner = cell->loop_count - 1;
    for (int i = 0; i < kernel->code_count; i++) {
        if (!has_memory(&kernel->code[i])) continue;
        const int64_t *stride = cell->access[kernel->code[i].slot].stride;
        int closest = inner;
        for (int loop = 0; loop < inner; loop++)
            if (stride[loop] != 0 && llabs(stride[loop]) < llabs(stride[closest])) closest = loop;
        if (closest != inner) return closest;
    }
    return -1;
}

/* Whether each row of every slot starts where the last one ended, or the slot stays put. */
static bool rows_adjoin(const tsr_kernel *kernel, const tsr_cell *cell)
{
    const int inner = cell->loop_count - 1;
    for (int i = 0; i < kernel->code_count; i++) {
        if (!has_memory(&kernel->code[i])) continue;
        const int64_t *stride = cell->access[kernel->code[i].slot].stride;
        if (stride[inner - 1] != stride[inner] * cell->extent[inner]) return false;
    }
    return true;
}

/* The next loop out, unless even that leaves the tile short and another is longer. */
static int loop_for_short_rows(const tsr_cell *cell)
{
    const int inner = cell->loop_count - 1;
    int chosen = inner - 1;
    for (int loop = inner - 2; loop >= 0 && cell->extent[chosen] < SHORT_ROW / cell->extent[inner]; loop--)
        if (cell->extent[loop] > cell->extent[chosen]) chosen = loop;
    return chosen;
}

static tsr_tile_side side(const tsr_cell *cell, int loop, int64_t span)
{
    if (loop < 0) return (tsr_tile_side){.loop = -1, .axis = -1, .span = 1, .extent = 1};
    return (tsr_tile_side){loop, -1, smaller(span, cell->extent[loop]), cell->extent[loop], cell->folded >> loop & 1};
}

static void add_axis(tsr_tiling *tiling, const tsr_cell *cell, int loop)
{
    tsr_tile_side *cut = loop == tiling->along.loop ? &tiling->along : &tiling->across;
    const int64_t span = loop == cut->loop ? cut->span : 1;
    const int64_t count = (cell->extent[loop] - 1) / span + 1;
    if (count == 1) return;
    if (loop == cut->loop) cut->axis = tiling->axis_count;
    tiling->axis[tiling->axis_count++] = (struct tsr_walk_axis){loop, span, count};
    *(cell->folded >> loop & 1 ? &tiling->steps : &tiling->units) *= count;
}

static void set_sides(tsr_tiling *tiling, const tsr_cell *cell, tsr_tile_side along, tsr_tile_side across)
{
    tiling->along = along;
    tiling->across = across;
    tiling->axis_count = 0;
    tiling->units = tiling->steps = 1;
    for (int loop = cell->loop_count - 1; loop >= 0; loop--)
        if (cell->folded >> loop & 1) add_axis(tiling, cell, loop);
    for (int loop = cell->loop_count - 1; loop >= 0; loop--)
        if (!(cell->folded >> loop & 1)) add_axis(tiling, cell, loop);
}

static void set_tiles(tsr_tiling *tiling, const tsr_cell *cell, int64_t width, int row_loop, int64_t rows)
{
    set_sides(tiling, cell, side(cell, cell->loop_count - 1, width), side(cell, row_loop, rows));
}

bool tsr_tiling_fills_lines(const tsr_cell *cell, const tsr_code *store)
{
    const tsr_access *access = &cell->access[store->slot];
    const int64_t line = TSR_CACHE_LINE / (int64_t)tsr_dtype_size(store->dtype);
    const int inner = cell->loop_count - 1;
    bool fills = access->stride[inner] == 1 && access->offset % line == 0 && cell->extent[inner] % line == 0;
    for (int loop = 0; loop < inner; loop++) fills &= access->stride[loop] % line == 0;
    return fills;
}

/* Have each tile go on in the rows of the transposed operand that the last one read. The cell has no folds. */
static void walk_across_first(tsr_tiling *tiling, const tsr_cell *cell)
{
    tiling->axis_count = 0;
    tiling->units = 1;
    add_axis(tiling, cell, tiling->across.loop);
    for (int loop = cell->loop_count - 1; loop >= 0; loop--)
        if (loop != tiling->across.loop) add_axis(tiling, cell, loop);
}

/* Reads gain from long runs. So do stores, unless they are of whole cache lines, which need not be read first. */
static void set_transposed_tiles(tsr_tiling *tiling, const tsr_kernel *kernel, const tsr_cell *cell, int row_loop,
                                 int64_t size)
{
    const tsr_code *last = &kernel->code[kernel->code_count - 1];
    const bool follows_reads = !cell->folded && last->kind == TSR_CODE_STORE && tsr_tiling_fills_lines(cell, last);
    int64_t edge = smaller(BLOCK_BYTES / size, 128);
    while (follows_reads && edge * (int64_t)tsr_dtype_size(last->dtype) < TSR_CACHE_LINE) edge *= 2;
    const int64_t usual_rows = follows_reads ? NARROW_BYTES / size : cell->folded ? edge / 2 : edge;
    const int64_t capacity = cell->folded ? TILE_BYTES / size : edge * usual_rows;
    const int64_t extent = cell->extent[cell->loop_count - 1];
    int64_t width = smaller(extent, capacity / smaller(cell->extent[row_loop], usual_rows));
    if (width < extent && width > edge) width -= width % edge;
    /* Rows that would leave a stub are taken whole. */
    const int64_t rows = capacity / width;
    set_tiles(tiling, cell, width, row_loop, !cell->folded && cell->extent[row_loop] < 2 * rows ? 2 * rows : rows);
    if (follows_reads) walk_across_first(tiling, cell);
}

/* A fold pauses after each tile, and the processor's prefetching with it. So short kernels take long tiles. */
static int64_t folded_tile_bytes(const tsr_kernel *kernel)
{
    int64_t bytes = TSR_REDUCTION_BYTES;
    while (bytes > LEAST_FOLDED_BYTES && bytes * kernel->code_count > FOLDED_LINE_BYTES) bytes /= 2;
    return bytes;
}

void tsr_tiling_choose(const tsr_kernel *kernel, const tsr_cell *cell, tsr_tiling *out)
{
    const int inner = cell->loop_count - 1;
    const int64_t extent = cell->extent[inner];
    const int64_t size = widest_element(kernel);
    const int64_t capacity = TILE_BYTES / size;
    const int64_t folded_capacity = folded_tile_bytes(kernel) / size;
    const int transposed = transposed_loop(kernel, cell);
    const bool folds_rows = cell->folded && !(cell->folded >> inner & 1);
    if (transposed >= 0)
        set_transposed_tiles(out, kernel, cell, transposed, size);
    else if (inner > 0 && extent >= SHORT_ROW && cell->folded >> inner & 1 && extent <= folded_capacity / 2 &&
             rows_adjoin(kernel, cell))
        set_tiles(out, cell, extent, inner - 1, folded_capacity / extent);
    else if (inner > 0 && extent >= SHORT_ROW && extent <= capacity / 2 && cell->folded >> (inner - 1) == 2)
        set_tiles(out, cell, extent, inner - 1, LEAST_FOLDED_BYTES / size / extent);
    else if (inner > 0 && extent < SHORT_ROW)
        set_tiles(out, cell, extent, loop_for_short_rows(cell), capacity / extent);
    else if (inner > 0 && extent <= capacity / 2 && (rows_adjoin(kernel, cell) || tsr_tiling_is_copy(kernel)) &&
             !(folds_rows && extent * size >= LONG_ROW_BYTES))
        set_tiles(out, cell, extent, inner - 1, capacity / extent);
    else if (folds_rows)
        set_tiles(out, cell, STRIP_BYTES / size, -1, 1);
    else
        set_tiles(out, cell, cell->folded ? folded_capacity : RUN_BYTES / size, -1, 1);
}

/* Whether every slot either is the same all over a tile of the loops from `first` on, or loads one element a row, or is
 * memory with this stride on the innermost. A stride of 0 stands for any that passes from one cache line to another. */
static bool slots_suit(const tsr_kernel *kernel, const tsr_cell *cell, int first, int64_t wanted)
{
    const int inner = cell->loop_count - 1;
    for (int i = 0; i < kernel->code_count; i++) {
        const tsr_code *line = &kernel->code[i];
        if (!has_memory(line) && line->kind != TSR_CODE_INDEX) continue;
        const int64_t *stride = cell->access[line->slot].stride;
        if (stride[inner] == 0 && (stride[first] == 0 || line->kind == TSR_CODE_LOAD)) continue;
        const bool is_far = llabs(stride[inner]) * (int64_t)tsr_dtype_size(line->dtype) >= TSR_CACHE_LINE;
        if (!has_memory(line) || (wanted ? stride[inner] != wanted : !is_far && line->kind == TSR_CODE_STORE))
            return false;
    }
    return true;
}

bool tsr_tiling_has_rows_in_place(const tsr_kernel *kernel, const tsr_cell *cell, const tsr_tiling *tiling)
{
    if (tiling->across.span == 1 || tiling->along.span < LEAST_ROW_IN_PLACE) return false;
    bool are_contiguous = true;
    for (const tsr_code *line = kernel->code; line < kernel->code + kernel->code_count; line++) {
        if (!has_memory(line)) continue;
        const tsr_access *access = &cell->access[line->slot];
        const bool stays = !tsr_tile_stride(&tiling->along, access) && !tsr_tile_stride(&tiling->across, access);
        are_contiguous &= stays || tsr_tiling_is_contiguous(tiling, access);
    }
    return !are_contiguous && slots_suit(kernel, cell, tiling->across.loop, 1);
}

bool tsr_tiling_sweep(const tsr_kernel *kernel, const tsr_cell *cell, tsr_tiling *out)
{
    const int inner = cell->loop_count - 1;
    if (has_folds(kernel)) return false;
    if (inner > 0 && cell->extent[inner] <= SWEEP_ELEMENTS / 2 && slots_suit(kernel, cell, inner - 1, 1)) {
        set_tiles(out, cell, cell->extent[inner], inner - 1, SWEEP_ELEMENTS / cell->extent[inner]);
        return true;
    }
    if (cell->extent[inner] > SWEEP_ELEMENTS / 2 && slots_suit(kernel, cell, inner, 1)) {
        set_tiles(out, cell, calls_library(kernel) ? CALLING_SWEEP : SWEEP_ELEMENTS, -1, 1);
        return true;
    }
    /* In a face across the rows of a block, each position is a row by itself. */
    if (transposed_loop(kernel, cell) >= 0 || !slots_suit(kernel, cell, inner, 0)) return false;
    set_sides(out, cell, side(cell, -1, 1), side(cell, inner, STRIDED_SWEEP));
    return true;
}

bool tsr_tiling_is_contiguous(const tsr_tiling *tiling, const tsr_access *access)
{
    if (tiling->along.span > 1 && access->stride[tiling->along.loop] != 1) return false;
    return tiling->across.span == 1 ||
           (tiling->along.axis < 0 && access->stride[tiling->across.loop] == tiling->along.span);
}

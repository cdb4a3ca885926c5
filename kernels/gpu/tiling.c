/* Choosing tiles: neighbouring threads touch neighbouring bytes, each has several loads in flight, and few are idle. */
#include "kernels/gpu/tiling.h"

#include <stdlib.h>
#include <string.h>

enum {
    WARP = 32,
    SECTOR_BYTES = 32,
    LINE_BYTES = 128,
    SHARED_BYTES = 32768, /* Every OpenCL device has this much. */
    MAX_POINTS = 16,
    MAX_UNROLLED_LINES = 512,
    MAP_BYTES = 32,        /* In a kernel without folds, a thread loads this much before it uses any. */
    FOLD_BYTES = 64,       /* In a kernel with folds, a thread loads this much before it uses any. */
    STENCIL_WIDTH = 128,   /* A stencil has this many threads along its innermost loop. */
    STENCIL_DEPTH = 4,     /* A stencil's thread computes this many planes. */
    TRANSPOSE_BYTES = 256, /* A transposed tile reads and writes runs of this length. */
    FOLDED_PER_THREAD = 16 /* With fewer terms, combining the threads' results costs as much as making them. */
};

typedef struct chooser {
    const tsr_tuning *tuning;
    const tsr_kernel *kernel;
    const tsr_cell *cell;
    const tsr_code *lines[TSR_MAX_SLOTS];
    tsr_device_tiling *tiling;
    int inner;
} chooser;

tsr_tuning tsr_tuning_default(int units, int max_threads)
{
    tsr_tuning tuning = {.threads = 256, .warp = 1, .units = units, .groups = 16 * units, .small_cell = 1 << 18};
    while (tuning.threads > max_threads && tuning.threads > 1) tuning.threads /= 2;
    tuning.most_threads = tuning.threads;
    return tuning;
}

void tsr_slot_lines(const tsr_kernel *kernel, const tsr_code **lines)
{
    for (const tsr_code *line = kernel->code; line < kernel->code + kernel->code_count; line++)
        if (line->kind != TSR_CODE_SCALAR && line->kind != TSR_CODE_APPLY) lines[line->slot] = line;
}

int tsr_slot_leader(const tsr_code *const *lines, const tsr_cell *cell, int slot)
{
    const tsr_access *access = cell->access;
    if (lines[slot]->kind != TSR_CODE_LOAD) return slot;
    for (int other = 0; other < slot; other++)
        if (lines[other]->kind == TSR_CODE_LOAD && lines[other]->dtype == lines[slot]->dtype &&
            access[other].buffer == access[slot].buffer &&
            memcmp(access[other].stride, access[slot].stride, cell->loop_count * sizeof(int64_t)) == 0)
            return other;
    return slot;
}

void tsr_slot_order(const tsr_cell *cell, int slot, int *order)
{
    const int64_t *stride = cell->access[slot].stride;
    for (int count = 0; count < cell->loop_count; count++) {
        const int loop = cell->loop_count - 1 - count;
        int at = count;
        for (; at > 0 && (uint64_t)llabs(stride[loop]) - 1 < (uint64_t)llabs(stride[order[at - 1]]) - 1; at--)
            order[at] = order[at - 1];
        order[at] = loop;
    }
}

int tsr_kernel_folds(const tsr_kernel *kernel)
{
    int count = 0;
    for (int i = 0; i < kernel->code_count; i++) count += kernel->code[i].kind == TSR_CODE_FOLD;
    return count;
}

/* The greatest power of two that is at most `value`, within the bounds. */
static int power_within(int64_t value, int low, int high)
{
    int power = low;
    while (power * 2 <= value && power < high) power *= 2;
    return power < high ? power : high;
}

static int slot_bytes(const chooser *c, int slot)
{
    return (int)tsr_dtype_size(c->lines[slot]->dtype);
}

/* The positions that tiles of `size` cover along a loop, over those that it has. */
static double coverage(const chooser *c, int loop, int size)
{
    return (double)tsr_divide_up(c->cell->extent[loop], size) * size / (double)c->cell->extent[loop];
}

static bool fits_well(const chooser *c, int loop, int size)
{
    return coverage(c, loop, size) <= 1.125;
}

/* Give a loop up to `most` threads, and return how many. Idle threads are the price of filling a warp. */
static int add_threads(chooser *c, int loop, int most)
{
    tsr_device_tiling *t = c->tiling;
    int added = 1;
    while (added < most && t->group_threads < c->tuning->threads && t->threads[loop] < c->cell->extent[loop] &&
           (t->group_threads < WARP || fits_well(c, loop, 2 * t->threads[loop]))) {
        t->threads[loop] *= 2;
        t->group_threads *= 2;
        added *= 2;
    }
    return added;
}

/* Place the threads that are left where the fewest are idle. */
static void place_all_threads(chooser *c)
{
    tsr_device_tiling *t = c->tiling;
    for (int loop = c->inner; loop >= 0; loop--) add_threads(c, loop, c->tuning->threads);
    for (; t->group_threads < c->tuning->threads; t->group_threads *= 2) {
        int best = c->inner;
        for (int loop = c->inner; loop >= 0; loop--)
            if (coverage(c, loop, 2 * t->threads[loop]) / coverage(c, loop, t->threads[loop]) <
                coverage(c, best, 2 * t->threads[best]) / coverage(c, best, t->threads[best]))
                best = loop;
        t->threads[best] *= 2;
    }
}

/* Unroll a loop as far as fits it, up to `points` in all. */
static void add_unroll(chooser *c, int loop, int points)
{
    tsr_device_tiling *t = c->tiling;
    int unroll = points / t->points;
    const int64_t whole = tsr_divide_up(c->cell->extent[loop], t->threads[loop]);
    if (whole <= unroll) unroll = (int)whole;
    while (unroll > 1 && unroll != whole && !fits_well(c, loop, unroll * t->threads[loop])) unroll /= 2;
    if (unroll <= 1 || t->unroll[loop] > 1) return;
    t->unroll[loop] = unroll;
    t->points *= unroll;
}

/* Long code keeps a thread busy by itself, and takes long to compile. */
static int most_points(const chooser *c)
{
    return power_within(MAX_UNROLLED_LINES / c->kernel->code_count, 1, MAX_POINTS);
}

/* The positions that a thread takes to have `bytes` on their way from memory. */
static int points_for(const chooser *c, int bytes)
{
    int loaded = 0, stored = 0;
    for (int slot = 0; slot < c->kernel->slot_count; slot++) {
        if (c->lines[slot]->kind == TSR_CODE_STORE) stored += slot_bytes(c, slot);
        if (c->lines[slot]->kind == TSR_CODE_LOAD && c->cell->access[slot].stride[c->inner] != 0 &&
            tsr_slot_leader(c->lines, c->cell, slot) == slot)
            loaded += slot_bytes(c, slot);
    }
    const int moved = loaded ? loaded : stored;
    return power_within(moved ? bytes / moved : MAX_POINTS, 1, most_points(c));
}

static void choose_map(chooser *c)
{
    place_all_threads(c);
    const int points = points_for(c, MAP_BYTES);
    for (int loop = c->inner; loop >= 0; loop--) add_unroll(c, loop, points);
}

static void choose_fold(chooser *c)
{
    const uint32_t folded = c->cell->folded;
    const int threads = c->tuning->threads;
    const int64_t terms = tsr_cell_positions(c->cell, folded), outputs = tsr_cell_positions(c->cell, ~folded);
    const bool inner_folded = folded >> c->inner & 1;
    int folding = power_within(terms / FOLDED_PER_THREAD, inner_folded && terms >= 16 ? 8 : 1, threads);
    int keeping = terms >= 256 && outputs / threads < c->tuning->groups ? 2 * WARP : threads;
    for (int loop = c->inner; loop >= 0; loop--) {
        int *budget = folded >> loop & 1 ? &folding : &keeping;
        *budget /= add_threads(c, loop, *budget);
    }
    for (int loop = c->inner; loop >= 0; loop--)
        if (!(folded >> loop & 1) && inner_folded) add_threads(c, loop, threads);
    place_all_threads(c);
    const int points = points_for(c, FOLD_BYTES);
    for (int loop = c->inner; loop >= 0; loop--)
        if (folded >> loop & 1) add_unroll(c, loop, points);
}

static bool is_stencil(const chooser *c)
{
    for (int slot = 0; slot < c->kernel->slot_count && c->inner > 0; slot++) {
        const int leader = tsr_slot_leader(c->lines, c->cell, slot);
        if (c->cell->access[leader].offset != c->cell->access[slot].offset) return true;
    }
    return false;
}

static void align_stores(chooser *c)
{
    int slot = 0;
    while (slot < c->kernel->slot_count && c->lines[slot]->kind != TSR_CODE_STORE) slot++;
    if (slot == c->kernel->slot_count || c->cell->access[slot].stride[c->inner] != 1) return;
    const tsr_access *store = &c->cell->access[slot];
    const int line = LINE_BYTES / slot_bytes(c, slot);
    for (int loop = 0; loop < c->inner; loop++)
        if (store->stride[loop] % line != 0) return;
    const int shift = (int)(store->offset % line), size = c->tiling->threads[c->inner];
    const int64_t extent = c->cell->extent[c->inner];
    if (tsr_divide_up(extent + shift, size) == tsr_divide_up(extent, size)) c->tiling->shift = shift;
}

/* Neighbours along the inner loops meet in the group's cache, and those along the next in a thread's registers. */
static void choose_stencil(chooser *c)
{
    add_threads(c, c->inner, c->inner > 1 ? STENCIL_WIDTH : c->tuning->threads);
    if (c->inner > 1) add_threads(c, c->inner - 1, c->tuning->threads);
    place_all_threads(c);
    int narrowest = TSR_MAX_ELEMENT_BYTES;
    for (int slot = 0; slot < c->kernel->slot_count; slot++)
        if (slot_bytes(c, slot) < narrowest) narrowest = slot_bytes(c, slot);
    const int points = power_within(STENCIL_DEPTH * (narrowest < 8 ? 2 : 1), 1, most_points(c));
    for (int loop = c->inner > 1 ? c->inner - 2 : 0; loop < c->inner; loop++) add_unroll(c, loop, points);
    align_stores(c);
}

/* The loop along which a load is dense, if the innermost loop strides through it. Otherwise -1. */
static int crossing_loop(const chooser *c, int slot)
{
    if (c->lines[slot]->kind != TSR_CODE_LOAD) return -1;
    int order[TSR_MAX_LOOPS] = {0};
    tsr_slot_order(c->cell, slot, order);
    const int64_t *stride = c->cell->access[slot].stride, sector = SECTOR_BYTES / slot_bytes(c, slot);
    return order[0] != c->inner && llabs(stride[c->inner]) >= sector && llabs(stride[order[0]]) < sector ? order[0]
                                                                                                         : -1;
}

/* Double `size` along the loops in `order` until together they hold `run` positions, or the tile holds `room`. */
static void grow_tile(const chooser *c, int *size, const int *order, int run, int room)
{
    int total = 1, reached = 1;
    for (int loop = 0; loop <= c->inner; loop++) total *= size[loop];
    for (int i = 0; i <= c->inner; reached *= size[order[i++]]) {
        int *along = &size[order[i]];
        for (; reached * *along < run && total < room && *along < c->cell->extent[order[i]]; total *= 2) *along *= 2;
    }
}

/* Shape the tile so that both the stores and the crossing loads move whole runs. False if no load crosses. */
static bool choose_transpose(chooser *c)
{
    tsr_device_tiling *t = c->tiling;
    const int threads = c->tuning->threads;
    const int shared = SHARED_BYTES * 3 / 4 - tsr_kernel_folds(c->kernel) * threads * TSR_MAX_ELEMENT_BYTES;
    int first = -1, bytes = 0;
    for (int slot = 0; slot < c->kernel->slot_count; slot++) {
        const int loop = crossing_loop(c, slot);
        if (loop < 0 || (first >= 0 && loop != crossing_loop(c, first))) continue;
        if ((bytes + slot_bytes(c, slot)) * threads * 2 > shared) break;
        if (first < 0) first = slot;
        bytes += slot_bytes(c, slot);
        t->staged |= UINT64_C(1) << slot;
    }
    if (first < 0) return false;

    const int room = threads * power_within(shared / bytes / threads, 1, most_points(c));
    int side = power_within(TRANSPOSE_BYTES / slot_bytes(c, first), WARP, 2 * WARP);
    while (side * side > 2 * room) side /= 2;
    int size[TSR_MAX_LOOPS], stored[TSR_MAX_LOOPS], loaded[TSR_MAX_LOOPS];
    for (int loop = 0; loop < TSR_MAX_LOOPS; loop++) {
        size[loop] = 1;
        stored[loop] = c->inner - loop;
    }
    tsr_slot_order(c->cell, first, loaded);
    grow_tile(c, size, stored, side, room);
    grow_tile(c, size, loaded, side, room);
    grow_tile(c, size, stored, room, power_within(side * side, threads, room));
    for (int loop = c->inner; loop >= 0; loop--) {
        t->threads[loop] = size[loop] < threads / t->group_threads ? size[loop] : threads / t->group_threads;
        t->unroll[loop] = size[loop] / t->threads[loop];
        t->group_threads *= t->threads[loop];
        t->points *= t->unroll[loop];
    }
    place_all_threads(c);
    return true;
}

static void count_tiles(chooser *c)
{
    tsr_device_tiling *t = c->tiling;
    for (int loop = 0; loop <= c->inner; loop++)
        t->tiles[loop] = tsr_divide_up(c->cell->extent[loop], (int64_t)t->threads[loop] * t->unroll[loop]);
    const tsr_cell tiles = {.loop_count = c->cell->loop_count, .extent = t->tiles};
    t->kept_tiles = tsr_cell_positions(&tiles, ~c->cell->folded);
    t->folded_tiles = tsr_cell_positions(&tiles, c->cell->folded);
    t->splits = c->tuning->groups / t->kept_tiles;
    if (t->splits > t->folded_tiles / 2) t->splits = t->folded_tiles / 2;
    if (t->splits < 1) t->splits = 1;
}

void tsr_device_tiling_choose(const tsr_tuning *tuning, const tsr_kernel *kernel, const tsr_cell *cell,
                              tsr_device_tiling *out)
{
    *out = (tsr_device_tiling){.group_threads = 1, .points = 1};
    for (int loop = 0; loop < TSR_MAX_LOOPS; loop++) out->threads[loop] = out->unroll[loop] = 1;
    chooser c = {.tuning = tuning, .kernel = kernel, .cell = cell, .tiling = out, .inner = cell->loop_count - 1};
    tsr_slot_lines(kernel, c.lines);

    const bool folds = tsr_kernel_folds(kernel) > 0;
    if (folds && tsr_cell_positions(cell, ~cell->folded) > 1)
        choose_fold(&c);
    else if (is_stencil(&c))
        choose_stencil(&c);
    else if (!choose_transpose(&c))
        (folds ? choose_fold : choose_map)(&c);
    count_tiles(&c);
}

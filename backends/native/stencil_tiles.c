#include "backends/native/stencil_tiles.h"

#include <math.h>

enum {
    FLAT_TILE_BYTES = 896 << 10, /* A tile of one plane stays in a core's second cache. */
    SWEPT_TILE_BYTES = 8 << 20,  /* A sweep needs more rows than that has room for, or its margins cost too much. */
    LEAST_TILE_BYTES = 16 << 10,
    ROW_BYTES = 2048,
    BAND_BYTES = 16 << 10,
    SPARE_BYTES = 320, /* A row that is widened to whole lines may read this far outside the rings. */
    LONGEST_LINE = 8192,
    LEAST_THREAD_POSITIONS = 1 << 14
};

static int64_t divide_up(int64_t count, int64_t divisor)
{
    return (count + divisor - 1) / divisor;
}

/* The stages in which each field is in use. Inputs come at -1, and outputs at the count of the stages. */
static void find_lifetimes(const tsr_stencil *stencil, int *first, int *last)
{
    for (int field = 0; field < stencil->field_count; field++) {
        first[field] = stencil->fields[field].input_count > 0 ? -1 : stencil->stage_count;
        last[field] = stencil->fields[field].output_count > 0 ? stencil->stage_count : -1;
    }
    for (int at = 0; at < stencil->stage_count; at++)
        for (int slot = 0; slot < stencil->stages[at].kernel.slot_count; slot++) {
            const int field = stencil->stages[at].slots[slot].field;
            if (field >= 0 && first[field] > at) first[field] = at;
            if (field >= 0 && last[field] < at) last[field] = at;
        }
}

/* Say whose ring each field uses. One that takes over another's writes where the cache has just been read. */
static void share_rings(const tsr_stencil *stencil, int *owner)
{
    int first[TSR_MOST_FIELDS], last[TSR_MOST_FIELDS];
    find_lifetimes(stencil, first, last);
    for (int field = 0; field < stencil->field_count; field++) owner[field] = field;
    for (int at = 0; at < stencil->stage_count; at++)
        for (int field = 0; field < stencil->field_count; field++)
            for (int other = 0; first[field] == at && owner[field] == field && other < stencil->field_count; other++) {
                const bool is_free = owner[other] == other && first[other] < at && last[other] < at;
                if (!is_free || stencil->fields[other].dtype != stencil->fields[field].dtype) continue;
                owner[field] = other;
                last[other] = last[field];
            }
}

/* Scratch stays a small part of the data, and of any limit. */
static double byte_budget(const tsr_native_state *state, const tsr_stencil *stencil, bool is_swept)
{
    double data = 0;
    for (const tsr_field *field = stencil->fields; field < stencil->fields + stencil->field_count; field++)
        for (int i = 0; i < field->output_count; i++)
            data += 2 * tsr_region_count(&field->outputs[i].box) * (double)tsr_dtype_size(field->dtype);
    const double threads = state->setup.threads;
    double budget = fmax(FLAT_TILE_BYTES, is_swept ? fmin(SWEPT_TILE_BYTES, data / 16 / threads) : 0);
    if (state->setup.memory_limit) budget = fmin(budget, (double)state->setup.memory_limit / 64 / threads);
    return fmax(budget, LEAST_TILE_BYTES);
}

static void cut_axis(tsr_stencil_tiles *tiles, const tsr_stencil *stencil, int axis, int64_t count, int64_t multiple)
{
    const int64_t length = tsr_region_extent(&stencil->domain, axis);
    tiles->extent[axis] = tsr_min64(divide_up(divide_up(length, count), multiple) * multiple, length);
    tiles->count[axis] = divide_up(length, tiles->extent[axis]);
}

/* `positions` fit in a plane of a tile, with its margins. */
static void cut_domain(tsr_stencil_tiles *tiles, const tsr_stencil *stencil, int64_t positions, int64_t line,
                       int threads)
{
    int64_t length[TSR_GRID_NDIM], margin[TSR_GRID_NDIM];
    for (int axis = 0; axis < TSR_GRID_NDIM; axis++) {
        length[axis] = tsr_region_extent(&stencil->domain, axis);
        margin[axis] = tsr_region_extent(&stencil->margin, axis);
    }
    const int64_t fewest_rows = tsr_min64(length[1], 2 * margin[1] + 1) + margin[1];
    const int64_t longest_row = length[1] == 1 ? LONGEST_LINE : ROW_BYTES / TSR_NATIVE_LINE * line;
    const int64_t width = tsr_max64(tsr_min64(longest_row, positions / fewest_rows - margin[2]), margin[2] + line);
    cut_axis(tiles, stencil, 2, divide_up(length[2], width + width / 8), line);
    const int64_t rows = tsr_max64(positions / (tiles->extent[2] + margin[2] + line) - margin[1], margin[1] / 2 + 1);
    cut_axis(tiles, stencil, 1, divide_up(length[1], rows), 1);
    cut_axis(tiles, stencil, 0, 1, 1);

    /* Threads get equal numbers of tiles, by cuts of the first axis that has any length. */
    const int sharers = (int)fmin(threads, ceil(tsr_region_count(&stencil->domain) / LEAST_THREAD_POSITIONS));
    const int axis = length[0] > 1 ? 0 : length[1] > 1 ? 1 : 2;
    const int64_t total = tiles->count[0] * tiles->count[1] * tiles->count[2], others = total / tiles->count[axis];
    int64_t count = tiles->count[axis];
    while (count * others % sharers != 0 && count * others < 8 * (int64_t)sharers) count++;
    cut_axis(tiles, stencil, axis, count, axis == 2 ? line : 1);
}

void tsr_stencil_tiles_choose(const tsr_native_state *state, const tsr_stencil *stencil, tsr_stencil_tiles *out)
{
    const tsr_region *margin = &stencil->margin;
    const bool is_swept = tsr_region_extent(&stencil->domain, 0) + tsr_region_extent(margin, 0) > 1;
    const int *owner = out->owner;
    share_rings(stencil, out->owner);
    tsr_sweep_plan(stencil, owner, 0, false, &out->planes);
    tsr_sweep_plan(stencil, owner, 1, false, &out->rows);
    int64_t narrowest = TSR_NATIVE_LINE, widest = 1, position_bytes = 0;
    for (int field = 0; field < stencil->field_count; field++) {
        tsr_ring *ring = &out->rings[field];
        ring->size = (int64_t)tsr_dtype_size(stencil->fields[field].dtype);
        ring->planes = out->planes.oldest[owner[field]] - out->planes.newest[owner[field]] + 1;
        narrowest = tsr_min64(narrowest, ring->size);
        widest = tsr_max64(widest, ring->size);
        if (owner[field] == field) position_bytes += ring->planes * ring->size;
    }
    const int64_t line = out->line = TSR_NATIVE_LINE / narrowest;
    const int64_t positions = (int64_t)byte_budget(state, stencil, is_swept) / tsr_max64(position_bytes, 1);
    cut_domain(out, stencil, positions, line, state->setup.threads);
    /* An odd number of cache lines spreads the rows over the cache's sets. */
    out->indent = divide_up(-margin->lo[2], line) * line;
    out->pitch = (divide_up(out->indent + out->extent[2] + margin->hi[2] + 1, line) | 1) * line;
    const int64_t rows = (out->extent[1] + tsr_region_extent(margin, 1)) | 1;
    out->band = tsr_max64(BAND_BYTES / (out->pitch * widest), 2);
    out->bytes = SPARE_BYTES;
    for (int field = 0; field < stencil->field_count; field++) {
        tsr_ring *ring = &out->rings[field];
        ring->plane_bytes = (size_t)(rows * out->pitch * ring->size);
        ring->offset = out->bytes;
        if (owner[field] == field) out->bytes += ring->plane_bytes * (size_t)ring->planes;
    }
    out->bytes += SPARE_BYTES;
    for (int field = 0; field < stencil->field_count; field++)
        out->rings[field].offset = out->rings[owner[field]].offset;
}

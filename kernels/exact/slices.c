/* Each term is cut, without rounding, into a few slices on a grid that the whole block shares, and each slice is summed
 * apart. This file chooses the grids. */
#include "kernels/exact/slices.h"

#include "kernels/cpu/loops.h"

enum {
    HEADROOM = 8, /* bits of a rough grid above the largest term, for those of later blocks */
    /* Outside these places the constants that cut would overflow, or slices would be subnormal, which is slow. */
    LOWEST_CUT = 52,
    HIGHEST_CUT = 2044
};

static int place_of(tsr_grid g, int slice)
{
    return g.top - (slice + 1) * TSR_SLICE_BITS;
}

static void cut_block(tsr_grid g, tsr_float_format f, int count, const void *terms, tsr_cut *out)
{
    double cutters[TSR_MOST_SLICES] = {0};
    for (int slice = 0; slice < g.slices; slice++) cutters[slice] = tsr_cutter(place_of(g, slice));
    tsr_loops_get()->cut(g.slices, cutters, f, count, terms, out);
}

/* The grid with the fewest slices that holds the places [low, high), with its spare bits on both sides, so that the
 * next block is likely to fit it too. It has no slices if there is none. */
static tsr_grid grid_around(int low, int high, int most_slices)
{
    int slices = (high - low + TSR_SLICE_BITS - 1) / TSR_SLICE_BITS;
    if (slices > 4) slices += slices % 2;
    const tsr_grid g = {high + (slices * TSR_SLICE_BITS - high + low) / 4, slices};
    const bool is_usable =
        slices <= most_slices && place_of(g, slices - 1) >= LOWEST_CUT && place_of(g, 0) <= HIGHEST_CUT;
    return is_usable ? g : (tsr_grid){0};
}

/* Enough for the result, its count of terms and some cancellation. */
static int rough_slices(tsr_float_format f)
{
    return f.bits == 64 ? 3 : 2;
}

/* The grid for the highest bits of terms below place `high`. A subnormal is less than one of its units. */
static tsr_grid rough_grid(tsr_float_format f, int high)
{
    const int least_top = f.origin + f.fraction_bits + rough_slices(f) * TSR_SLICE_BITS;
    const tsr_grid g = {(int)tsr_max64(high + HEADROOM, least_top), rough_slices(f)};
    return place_of(g, 0) <= HIGHEST_CUT ? g : (tsr_grid){0};
}

/* Each term may lose one unit of the last slice. */
static void add_doubt(tsr_slicer *to, tsr_grid g, int count)
{
    tsr_digits_add(to->doubt, count, place_of(g, g.slices - 1));
}

void tsr_slices_estimate(tsr_slicer *to, int count)
{
    if (to->doubt && !to->is_rough && to->rough.slices > 0) add_doubt(to, to->rough, count);
}

static void add_slices(tsr_slicer *to, int count, const tsr_cut *found, bool is_whole)
{
    for (int slice = 0; slice < to->last.slices; slice++)
        tsr_digits_add(to->sum, (int64_t)found->sums[slice], place_of(to->last, slice));
    if (!is_whole) add_doubt(to, to->last, count);
}

/* The block is cut on the grid of the one before, and only cut again if it turns out not to fit. */
bool tsr_slices_add(tsr_slicer *to, tsr_float_format f, int count, const void *terms)
{
    tsr_grid *g = &to->last;
    tsr_cut found;
    cut_block(*g, f, count, terms, &found);
    if (found.largest == 0) return true;
    if (found.largest >> 1 >= tsr_infinity_bits(f)) return false;
    const int smallest_exponent = (int)((found.least + 1) >> (f.fraction_bits + 1));
    const int low = smallest_exponent > 0 ? f.origin + smallest_exponent - 1 : -1; /* no grid holds a subnormal */
    const int high = f.origin + (int)(found.largest >> (f.fraction_bits + 1)) + f.fraction_bits;
    tsr_grid fitting = low >= 0 ? grid_around(low, high, to->most_slices) : (tsr_grid){0};
    if (fitting.slices == 0) to->rough = rough_grid(f, high);
    const bool is_rough =
        to->is_rough && (fitting.slices == 0 || (to->has_left_out && fitting.slices > rough_slices(f)));
    to->has_left_out |= is_rough;
    if (is_rough) fitting = rough_grid(f, high);
    const bool serves =
        is_rough ? g->slices == rough_slices(f) && g->top >= rough_grid(f, 0).top : low >= place_of(*g, g->slices - 1);
    if (high > g->top || !serves) {
        *g = fitting;
        if (g->slices == 0) return false;
        cut_block(*g, f, count, terms, &found);
    }
    add_slices(to, count, &found, low >= place_of(*g, g->slices - 1));
    if (fitting.slices < g->slices) *g = fitting;
    return true;
}

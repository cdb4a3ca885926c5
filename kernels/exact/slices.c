/* Each term is cut, without rounding, into a few slices on a grid that the whole block shares, and each slice is summed
 * apart. This file chooses the grids. */
#include "kernels/exact/slices.h"

#include "kernels/cpu/loops.h"

/* Outside these places the cutters would overflow, or slices would be subnormal, which is slow. */
enum { LOWEST_CUT = 52, HIGHEST_CUT = 2044 };

static int place_of(tsr_slice_grid g, int slice)
{
    return g.top - (slice + 1) * TSR_SLICE_BITS;
}

static double cutter(int place)
{
    const int fraction_bits = tsr_binary64.fraction_bits;
    const uint64_t bits = (uint64_t)(place + 1) << fraction_bits | (uint64_t)1 << (fraction_bits - 1);
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static void cut_block(tsr_slice_grid g, tsr_float_format f, int count, const void *terms, tsr_cut_sums *out)
{
    double cutters[TSR_MOST_SLICES] = {0};
    for (int slice = 0; slice < g.slices; slice++) cutters[slice] = cutter(place_of(g, slice));
    tsr_loops_get()->cut(g.slices, cutters, f, count, terms, out);
}

/* The grid with the fewest slices that holds the places [low, high), with its spare bits on both sides, so that the
 * next block is likely to fit it too. It has no slices if there is none. */
static tsr_slice_grid grid_around(int low, int high, int most_slices)
{
    int slices = (high - low + TSR_SLICE_BITS - 1) / TSR_SLICE_BITS;
    if (slices > 4) slices += slices % 2;
    const tsr_slice_grid g = {high + (slices * TSR_SLICE_BITS - high + low) / 4, slices};
    const bool is_usable =
        slices <= most_slices && place_of(g, slices - 1) >= LOWEST_CUT && place_of(g, 0) <= HIGHEST_CUT;
    return is_usable ? g : (tsr_slice_grid){0};
}

/* The block is cut on the grid of the one before, and only cut again if it turns out not to fit. */
bool tsr_slices_add(tsr_accumulator *sum, tsr_slice_grid *grid, int most_slices, tsr_float_format f, int count,
                    const void *terms)
{
    tsr_cut_sums found;
    cut_block(*grid, f, count, terms, &found);
    if (found.largest == 0) return true;
    if (found.largest >> 1 >= tsr_infinity_bits(f)) return false;
    const int smallest_exponent = (int)((found.least + 1) >> (f.fraction_bits + 1));
    const int low = f.origin + (smallest_exponent > 0 ? smallest_exponent - 1 : 0);
    const int high = f.origin + (int)(found.largest >> (f.fraction_bits + 1)) + f.fraction_bits;
    const tsr_slice_grid fitting = grid_around(low, high, most_slices);
    if (high > grid->top || low < place_of(*grid, grid->slices - 1)) {
        *grid = fitting;
        if (grid->slices == 0) return false;
        cut_block(*grid, f, count, terms, &found);
    }
    for (int slice = 0; slice < grid->slices; slice++)
        tsr_digits_add(sum->digit, (int64_t)found.sums[slice], place_of(*grid, slice));
    if (fitting.slices < grid->slices) *grid = fitting;
    return true;
}

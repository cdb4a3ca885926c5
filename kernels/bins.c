/* A bin for each sign and exponent is the large superaccumulator of Neal, "Fast exact summation using small and large
 * superaccumulators", 2015. Here a bin of float64 keeps no count of its terms: it passes on its carry when it
 * overflows. One of float32 has room for a count beside its sum. */
#include "kernels/bins.h"

#include <float.h>
#include <math.h>

#include "kernels/loops.h"

enum { GROUP = 8 };

static int exponents_of(tsr_float_format f)
{
    return 1 << (f.bits - 1 - f.fraction_bits);
}

/* Add value * 2^shift units of a bin of finite terms. `value` is below 2^63. */
static void add_units(tsr_accumulator *sum, tsr_float_format f, int bin, uint64_t value, int shift)
{
    const int exponent = bin % exponents_of(f);
    tsr_digits_add(sum, bin == exponent ? (int64_t)value : -(int64_t)value,
                   f.origin + exponent - (exponent > 0) + shift);
}

/* Add the terms of one bin, given their count and the sum of their fractions. */
static void add_counted(tsr_accumulator *sum, tsr_float_format f, int bin, uint64_t members, uint64_t fractions)
{
    const int exponent = bin % exponents_of(f);
    if (exponent == exponents_of(f) - 1)
        tsr_infinity_add(sum, bin != exponent, fractions != 0);
    else
        add_units(sum, f, bin, fractions + (exponent > 0 ? members << f.fraction_bits : 0), 0);
}

__attribute__((cold, noinline)) static void pass_carry(tsr_accumulator *sum, uint64_t bin)
{
    add_units(sum, tsr_binary64, (int)bin, 1, 64);
}

/* Every term is given a leading 1, which keeps the loop short. */
INLINE void bin_float64(tsr_bins *bins, tsr_accumulator *sum, uint64_t bits)
{
    const uint64_t leading = (uint64_t)1 << tsr_binary64.fraction_bits, bin = bits >> tsr_binary64.fraction_bits;
    if (__builtin_add_overflow(bins->at[bin], (bits & (leading - 1)) | leading, &bins->at[bin])) pass_carry(sum, bin);
}

/* Empty a bin of float64 whose terms have no leading 1. One block cannot overflow it. */
INLINE void empty_edge(tsr_bins *bins, tsr_accumulator *sum, int bin, tsr_float_format f, int count, const void *terms)
{
    if (bins->at[bin] == 0) return;
    uint32_t members = 0;
    for (int i = 0; i < count; i++)
        members += (uint32_t)(tsr_term_bits(f, terms, i) >> f.fraction_bits) == (uint32_t)bin;
    add_counted(sum, f, bin, members, bins->at[bin] - ((uint64_t)members << f.fraction_bits));
    bins->at[bin] = 0;
}

INLINE void add_float64(tsr_bins *bins, tsr_accumulator *sum, tsr_float_format f, int count, const void *terms)
{
    const int64_t step = (int64_t)f.stride * f.bits / 8;
    int i = 0;
    for (; i + GROUP <= count; i += GROUP) {
        tsr_prefetch_terms((const char *)terms + i * step, GROUP * step);
#pragma GCC unroll 8
        for (int j = 0; j < GROUP; j++) bin_float64(bins, sum, tsr_term_bits(f, (const char *)terms + i * step, j));
    }
    for (; i < count; i++) bin_float64(bins, sum, tsr_term_bits(f, terms, i));
    for (int least = 0; least <= exponents_of(f); least += exponents_of(f)) {
        empty_edge(bins, sum, least, f, count, terms);
        empty_edge(bins, sum, least + exponents_of(f) - 1, f, count, terms);
    }
}

static int tandem_place(int slice)
{
    return tsr_binary32.origin + (TSR_TANDEM_SLICES - 1 - slice) * TSR_TANDEM_BITS;
}

static void add_in_tandem(tsr_bins *bins, tsr_accumulator *sum, tsr_float_format f, int count, const void *terms)
{
    double cutters[TSR_TANDEM_SLICES];
    for (int slice = 0; slice < TSR_TANDEM_SLICES; slice++) cutters[slice] = tsr_cutter(tandem_place(slice));
    tsr_cut found;
    const double special = tsr_loops_get()->tandem(bins->at, cutters, f, count, terms, &found);
    if (!isfinite(special)) tsr_infinity_add(sum, special < 0, isnan(special));
    for (int slice = 0; slice < TSR_TANDEM_SLICES && isfinite(special); slice++)
        tsr_digits_add(sum, (int64_t)found.sums[slice], tandem_place(slice));
}

/* A host program may have the CPU read them as zeros. */
static bool can_slice_subnormals(void)
{
    const volatile float least = FLT_TRUE_MIN;
    return least > 0 && tsr_can_cut();
}

static void add_float32(tsr_bins *bins, tsr_accumulator *sum, tsr_float_format f, int count, const void *terms)
{
    if (bins->marked + count > TSR_MARKED_TERMS) tsr_bins_empty(bins, sum, f);
    bins->marked += count;
    const int in_tandem = can_slice_subnormals() ? count - count % TSR_TANDEM_STEP : 0;
    if (in_tandem > 0) add_in_tandem(bins, sum, f, in_tandem, terms);
    for (int i = in_tandem; i < count; i++)
        tsr_bin_float32(bins->at, tsr_term_bits(tsr_binary32, terms, (int64_t)i * f.stride));
}

void tsr_bins_add(tsr_bins *bins, tsr_accumulator *sum, tsr_float_format f, int count, const void *terms)
{
    if (f.bits == 32)
        add_float32(bins, sum, f, count, terms);
    else if (f.stride == 1)
        add_float64(bins, sum, tsr_binary64, count, terms);
    else
        add_float64(bins, sum, tsr_binary64_parts, count, terms);
}

void tsr_bins_empty(tsr_bins *bins, tsr_accumulator *sum, tsr_float_format f)
{
    for (int bin = 0; bin < 2 * exponents_of(f); bin++) {
        const uint64_t held = bins->at[bin];
        if (held == 0) continue;
        bins->at[bin] = 0;
        if (f.bits == 32) {
            add_counted(sum, f, bin, held / tsr_bin_mark, held % tsr_bin_mark);
        } else {
            add_units(sum, f, bin, (uint32_t)held, 0);
            add_units(sum, f, bin, held >> 32, 32);
        }
    }
    bins->marked = 0;
}

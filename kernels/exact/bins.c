/* A bin for each size of term is the large superaccumulator of Neal, "Fast exact summation using small and large
 * superaccumulators", 2015. Here a bin of float64 keeps no count of its terms: it passes on its carry when it
 * overflows. */
#include "kernels/exact/bins.h"

#include <math.h>

#include "kernels/cpu/loops.h"

_Static_assert(TSR_BINNING_STEP % TSR_TANDEM_STEP == 0, "the loops of both formats must take the same counts");

static void add_special(tsr_accumulator *sum, double value)
{
    if (!isfinite(value)) tsr_infinity_add(sum, value < 0, isnan(value));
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
    const double special = tsr_loops_get()->tandem(bins->float32, cutters, f, count, terms, &found);
    add_special(sum, special);
    for (int slice = 0; slice < TSR_TANDEM_SLICES && isfinite(special); slice++)
        tsr_digits_add(sum, (int64_t)found.sums[slice], tandem_place(slice));
}

static void add_float32(tsr_bins *bins, tsr_accumulator *sum, tsr_float_format f, int count, const void *terms)
{
    if (bins->paired + count > TSR_PAIRED_TERMS) {
        tsr_bins_total(bins, sum, f);
        memset(bins, 0, sizeof *bins);
    }
    bins->paired += count;
    add_in_tandem(bins, sum, f, count, terms);
}

static void add_float64(tsr_bins *bins, tsr_accumulator *sum, tsr_float_format f, int count, const double *terms)
{
    if (tsr_loops_get()->binning(bins->float64, sum, f, count, terms)) return;
    for (int64_t i = 0; i < count; i++) add_special(sum, terms[i * f.stride]);
}

void tsr_bins_add(tsr_bins *bins, tsr_accumulator *sum, tsr_float_format f, int count, const void *terms)
{
    if (f.bits == 32)
        add_float32(bins, sum, f, count, terms);
    else
        add_float64(bins, sum, f, count, terms);
}

static void pass_float32(const tsr_bins *bins, int band, tsr_accumulator *sum)
{
    const int place = tsr_binary32.origin + band * TSR_BAND_PLACES - 1;
    const double scale = ldexp(1, 1074 - place);
    int64_t units = 0;
    for (int other = 0; other < TSR_BANDS; other++)
        for (int copy = 0; copy < TSR_BIN_COPIES; copy++) {
            const double first = bins->float32[(other * TSR_BANDS + band) * TSR_BIN_COPIES + copy][0];
            const double second = bins->float32[(band * TSR_BANDS + other) * TSR_BIN_COPIES + copy][1];
            if (isfinite(first + second))
                units += (int64_t)(first * scale) + (int64_t)(second * scale);
            else
                add_special(sum, first + second);
        }
    tsr_digits_add(sum, units, place);
}

static void pass_float64(const tsr_bins *bins, int bin, tsr_accumulator *sum)
{
    int64_t low = 0, high = 0;
    for (int copy = 0; copy < TSR_BIN_COPIES; copy++) {
        low += (uint32_t)bins->float64[bin * TSR_BIN_COPIES + copy];
        high += bins->float64[bin * TSR_BIN_COPIES + copy] >> TSR_DIGIT_BITS;
    }
    if (low == 0 && high == 0) return;
    tsr_digits_add(sum, low, bin * TSR_BIN_PLACES);
    tsr_digits_add(sum, high, bin * TSR_BIN_PLACES + TSR_DIGIT_BITS);
}

void tsr_bins_total(const tsr_bins *bins, tsr_accumulator *sum, tsr_float_format f)
{
    if (f.bits == 32)
        for (int band = 0; band < TSR_BANDS; band++) pass_float32(bins, band, sum);
    else
        for (int bin = 0; bin < TSR_FLOAT64_BINS; bin++) pass_float64(bins, bin, sum);
}

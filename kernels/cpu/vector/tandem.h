/* Slices and bins in tandem. A step slices a vector or two of doubles, so narrower ones leave more to the bins. */
#ifndef TSR_KERNELS_CPU_VECTOR_TANDEM_H
#define TSR_KERNELS_CPU_VECTOR_TANDEM_H

#include "kernels/cpu/tandem.h"
#include "kernels/cpu/vector/cut.h"

/* Only AVX-512 has the registers for two sets of sums. */
enum { TANDEM_SETS = VECTOR_BYTES == 64 ? 2 : 1 };

/* The slices from `first` on each take what the one before left them a step ago, so that none waits for another. */
INLINE void pass_down(cut_lanes *to, int64_t half, const int first, doubles *rests)
{
    UNROLL for (int slice = TSR_TANDEM_SLICES - 1; slice >= first; slice--)
    {
        rests[slice + 1] = take_slice(to, slice, half, rests[slice]);
    }
}

/* Written out, since gcc converts the two apart. */
INLINE tsr_pair widen_pair(const float *terms)
{
#ifdef __AVX__
    tsr_pair wide;
    __asm__("vcvtps2pd %1, %0" : "=x"(wide) : "m"(*(const float(*)[2])terms));
    return wide;
#else
    return (tsr_pair){terms[0], terms[1]};
#endif
}

/* Times this, the bands of two terms lie side by side in the highest byte. */
static const volatile uint64_t band_multiplier = (1 << 29) + 2; /* volatile, or gcc makes three shifts of one product */

INLINE void bin_pair(tsr_pair *copy, uint64_t multiplier, const float *terms)
{
    uint64_t bits;
    memcpy(&bits, terms, sizeof bits);
    *(tsr_pair *)((char *)copy + ((bits & 0x7800000078000000) * multiplier >> 49)) += widen_pair(terms);
}
_Static_assert(sizeof(tsr_pair[TSR_BIN_COPIES]) == 1 << (56 - 49), "bin_pair() shifts the bands to a count of bytes");

INLINE void tandem_step(cut_lanes *to, doubles (*rests)[TSR_TANDEM_SLICES + 1], tsr_pair *bins, uint64_t multiplier,
                        const float *terms)
{
    const int64_t sliced = (int64_t)TANDEM_SETS * CUT_LANES, pairs = (TSR_TANDEM_STEP - sliced) / 2 / TANDEM_SETS;
    tsr_prefetch_terms(terms, TSR_TANDEM_STEP * sizeof *terms);
    UNROLL for (int64_t set = 0; set < TANDEM_SETS; set++)
    {
        rests[set][0] = widen_terms(tsr_binary32, (const char *)terms, (narrow_words){0}, set);
        pass_down(to, set, 0, rests[set]);
        UNROLL for (int64_t i = set * pairs; i < (set + 1) * pairs; i++)
            bin_pair(bins + i % TSR_BIN_COPIES, multiplier, terms + sliced + 2 * i);
    }
}

/* Returns the sum of the highest slices, which is not finite if a term was not. */
INLINE doubles end_tandem_run(cut_lanes *lanes, const double *cutters, tsr_cut *out)
{
    const doubles highest = lanes->sums[0][0] + lanes->sums[0][1];
    end_run(lanes, TSR_TANDEM_SLICES, cutters, out);
    return highest;
}

static double tandem_terms(tsr_pair *bins, const double *cutters, int count, const float *terms, tsr_cut *out)
{
    const uint64_t multiplier = band_multiplier;
    cut_lanes lanes;
    doubles rests[TANDEM_SETS][TSR_TANDEM_SLICES + 1] = {0}, highest = {0};
    start_cutting(&lanes, TSR_TANDEM_SLICES, cutters, out);
    for (int64_t first = 0; first < count; first += TSR_BLOCK_TERMS) {
        const int64_t end = tsr_min64(first + TSR_BLOCK_TERMS, count);
#pragma GCC unroll 2
        for (int64_t i = first; i < end; i += TSR_TANDEM_STEP) tandem_step(&lanes, rests, bins, multiplier, terms + i);
        highest += end_tandem_run(&lanes, cutters, out);
    }
    UNROLL for (int first = 1; first < TSR_TANDEM_SLICES; first++)
    {
        UNROLL for (int set = 0; set < TANDEM_SETS; set++) pass_down(&lanes, set, first, rests[set]);
    }
    end_run(&lanes, TSR_TANDEM_SLICES, cutters, out);
    double total = 0;
    for (int k = 0; k < CUT_LANES; k++) total += highest[k];
    return total;
}

static double tandem(tsr_pair *bins, const double *cutters, tsr_float_format f, int count, const void *terms,
                     tsr_cut *out)
{
    if (f.stride == 1) return tandem_terms(bins, cutters, count, terms, out);
    _Alignas(VECTOR_BYTES) float parts[TSR_BLOCK_TERMS];
    for (int64_t i = 0; i < count; i += CUT_STEP) {
        const char *numbers = (const char *)terms + i * 2 * sizeof *parts;
        const narrow_words bits = load_terms(tsr_binary32_parts, numbers);
        tsr_prefetch_terms(numbers, (int64_t)2 * VECTOR_BYTES);
        memcpy(&parts[i], &bits, sizeof bits);
    }
    return tandem_terms(bins, cutters, count, parts, out);
}

#endif

/* Slices and bins in tandem. One vector of each step is sliced, so narrower vectors leave more to the bins. */
#ifndef TSR_KERNELS_VECTOR_TANDEM_H
#define TSR_KERNELS_VECTOR_TANDEM_H

#include "kernels/tandem.h"
#include "kernels/vector/cut.h"

/* The slices from `first` on each take what the one before left them a step ago, so that none waits for another. */
INLINE void pass_down(cut_lanes *to, int64_t half, const int first, doubles *rests)
{
    UNROLL for (int slice = TSR_TANDEM_SLICES - 1; slice >= first; slice--)
    {
        rests[slice + 1] = take_slice(to, slice, half, rests[slice]);
    }
}

INLINE double tandem_terms(uint64_t *bins, const double *cutters, tsr_float_format f, int count, const char *terms,
                           tsr_cut *out)
{
    const int64_t apart = (int64_t)f.stride * f.bits / 8;
    cut_lanes lanes;
    doubles rests[2][TSR_TANDEM_SLICES + 1] = {0};
    start_cutting(&lanes, TSR_TANDEM_SLICES, cutters, out);
    for (const char *step = terms; step < terms + count * apart; step += TSR_TANDEM_STEP * apart) {
        tsr_prefetch_terms(step, TSR_TANDEM_STEP * apart);
        UNROLL for (int half = 0; half < 2; half++)
        {
            rests[half][0] = widen_terms(f, step, load_terms(f, step), half);
            pass_down(&lanes, half, 0, rests[half]);
        }
        UNROLL for (int j = CUT_STEP; j < TSR_TANDEM_STEP; j++) tsr_bin_float32(bins, tsr_term_bits(f, step, j));
    }
    UNROLL for (int first = 1; first < TSR_TANDEM_SLICES; first++)
    {
        pass_down(&lanes, 0, first, rests[0]);
        pass_down(&lanes, 1, first, rests[1]);
    }
    const doubles highest = lanes.sums[0][0] + lanes.sums[0][1];
    double total = 0;
    for (int k = 0; k < CUT_LANES; k++) total += highest[k];
    end_run(&lanes, TSR_TANDEM_SLICES, cutters, out);
    return total;
}

static double tandem(uint64_t *bins, const double *cutters, tsr_float_format f, int count, const void *terms,
                     tsr_cut *out)
{
    return f.stride == 1 ? tandem_terms(bins, cutters, tsr_binary32, count, terms, out)
                         : tandem_terms(bins, cutters, tsr_binary32_parts, count, terms, out);
}

#endif

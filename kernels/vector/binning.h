/* Binning float64. Vectors find the bins and values of one step's terms, while those of the step before are added one
 * at a time. */
#ifndef TSR_KERNELS_VECTOR_BINNING_H
#define TSR_KERNELS_VECTOR_BINNING_H

#include "kernels/binning.h"
#include "kernels/vector/cut.h"

typedef int64_t signed_words __attribute__((vector_size(VECTOR_BYTES)));

typedef struct unpacked_terms {
    _Alignas(VECTOR_BYTES) int64_t values[TSR_BINNING_STEP];
    uint64_t rows[TSR_BINNING_STEP]; /* each one's bin, times TSR_BIN_COPIES */
} unpacked_terms;

/* Unpack the terms from `first` that make one round of the copies. Returns `largest`, raised to their exponents. */
INLINE narrow_words unpack_round(unpacked_terms *to, int64_t first, tsr_float_format f, const char *terms,
                                 narrow_words largest)
{
    const uint64_t leading = (uint64_t)1 << f.fraction_bits;
    const narrow_words least_normal = (narrow_words)((wide_words){0} + leading);
    const int64_t apart = (int64_t)f.stride * f.bits / 8;
    tsr_prefetch_terms(terms + first * apart, TSR_BIN_COPIES * apart);
    UNROLL for (int64_t i = first; i < first + TSR_BIN_COPIES; i += CUT_LANES)
    {
        const wide_words bits = (wide_words)load_terms(f, terms + i * apart);
        const narrow_words exponent = (narrow_words)(bits & tsr_infinity_bits(f));
        const wide_words whole = (bits & (leading - 1)) | (wide_words)SMALLER(exponent, least_normal);
        const wide_words place = ((wide_words)LARGER(exponent, least_normal) >> f.fraction_bits) - 1;
        const wide_words sign = (wide_words)((signed_words)bits >> 63);
        const wide_words value = ((whole << place % TSR_BIN_PLACES) ^ sign) - sign;
        const wide_words row = (place - place % TSR_BIN_PLACES) * (TSR_BIN_COPIES / TSR_BIN_PLACES);
        memcpy(&to->values[i], &value, sizeof value);
        memcpy(&to->rows[i], &row, sizeof row);
        largest = (narrow_words)LARGER(largest, exponent);
    }
    return largest;
}

INLINE void add_round(const unpacked_terms *from, int64_t first, int64_t *bins, tsr_accumulator *sum)
{
    UNROLL for (int copy = 0; copy < TSR_BIN_COPIES; copy++)
    {
        const uint64_t row = from->rows[first + copy];
        const int64_t value = from->values[first + copy];
        if (__builtin_expect(!add_overflows(bins + copy + row, value), 1)) continue;
        const uint64_t place = row / TSR_BIN_COPIES * TSR_BIN_PLACES + 64;
        sum->digit[place / TSR_DIGIT_BITS] += (value >> 63 | 1) * ((int64_t)1 << place % TSR_DIGIT_BITS);
    }
}

INLINE bool bin_terms(int64_t *bins, tsr_accumulator *sum, tsr_float_format f, int count, const char *terms)
{
    const int64_t step_bytes = (int64_t)TSR_BINNING_STEP * f.stride * f.bits / 8;
    unpacked_terms waiting;
    narrow_words largest = {0};
    for (int64_t i = 0; i < TSR_BINNING_STEP; i += TSR_BIN_COPIES)
        largest = unpack_round(&waiting, i, f, terms, largest);
    for (int64_t step = 1; step < count / TSR_BINNING_STEP; step++) {
#pragma GCC unroll 2
        for (int64_t i = 0; i < TSR_BINNING_STEP; i += TSR_BIN_COPIES) {
            add_round(&waiting, i, bins, sum);
            largest = unpack_round(&waiting, i, f, terms + step * step_bytes, largest);
        }
    }
    for (int64_t i = 0; i < TSR_BINNING_STEP; i += TSR_BIN_COPIES) add_round(&waiting, i, bins, sum);
    bool are_finite = true;
    for (int k = 0; k < CUT_LANES; k++) are_finite &= ((wide_words)largest)[k] < tsr_infinity_bits(f);
    return are_finite;
}

static bool binning(int64_t *bins, tsr_accumulator *sum, tsr_float_format f, int count, const void *terms)
{
    return f.stride == 1 ? bin_terms(bins, sum, tsr_binary64, count, terms)
                         : bin_terms(bins, sum, tsr_binary64_parts, count, terms);
}

#endif

/* Binning float64. Vectors find the bins and values of one step's terms, while those of the step before are added one
 * at a time. */
#ifndef TSR_KERNELS_CPU_VECTOR_BINNING_H
#define TSR_KERNELS_CPU_VECTOR_BINNING_H

#include "kernels/cpu/vector/cut.h"

typedef int64_t signed_words __attribute__((vector_size(VECTOR_BYTES)));

typedef struct unpacked_terms {
    _Alignas(VECTOR_BYTES) int64_t values[TSR_BINNING_STEP];
    uint64_t slots[TSR_BINNING_STEP]; /* A term's slot is its bin times TSR_BIN_COPIES, plus its copy. */
} unpacked_terms;

/* The copy for each term of a step. The order changes from round to round: with a fixed one, nearly equal terms teach a
 * processor which store each load follows, and every other term then costs it a wrong guess. */
#define ROUND(flip) 0 ^ (flip), 1 ^ (flip), 2 ^ (flip), 3 ^ (flip), 4 ^ (flip), 5 ^ (flip), 6 ^ (flip), 7 ^ (flip)
static const uint64_t copy_of_term[] = {ROUND(0), ROUND(0), ROUND(1), ROUND(3), ROUND(1), ROUND(2), ROUND(0), ROUND(3)};
#undef ROUND
_Static_assert(sizeof copy_of_term / sizeof *copy_of_term == TSR_BINNING_STEP && TSR_BIN_COPIES == 8,
               "each round of a step must use every copy");

/* Unpack the terms from `first` that make one round of the copies. Returns `largest`, raised to their exponents. */
INLINE narrow_words unpack_round(unpacked_terms *to, int64_t first, tsr_float_format f, const char *terms,
                                 narrow_words largest)
{
    const uint64_t leading = (uint64_t)1 << f.fraction_bits;
    const narrow_words least_normal = (narrow_words)((wide_words){0} + leading);
    const int64_t apart = (int64_t)f.stride * f.bits / 8;
    prefetch_terms(terms + first * apart, TSR_BIN_COPIES * apart);
    UNROLL for (int64_t i = first; i < first + TSR_BIN_COPIES; i += CUT_LANES)
    {
        const wide_words bits = (wide_words)load_terms(f, terms + i * apart);
        const narrow_words exponent = (narrow_words)(bits & tsr_infinity_bits(f));
        const wide_words whole = (bits & (leading - 1)) | (wide_words)SMALLER(exponent, least_normal);
        const wide_words place = ((wide_words)LARGER(exponent, least_normal) >> f.fraction_bits) - 1;
        const wide_words sign = (wide_words)((signed_words)bits >> 63);
        const wide_words value = ((whole << place % TSR_BIN_PLACES) ^ sign) - sign;
        wide_words slot;
        memcpy(&slot, &copy_of_term[i], sizeof slot);
        slot |= place * (TSR_BIN_COPIES / TSR_BIN_PLACES) & -(uint64_t)TSR_BIN_COPIES;
        memcpy(&to->values[i], &value, sizeof value);
        memcpy(&to->slots[i], &slot, sizeof slot);
        largest = (narrow_words)LARGER(largest, exponent);
    }
    return largest;
}

INLINE void add_round(const unpacked_terms *from, int64_t first, int64_t *bins, int64_t *digits)
{
    UNROLL for (int i = 0; i < TSR_BIN_COPIES; i++)
    {
        const uint64_t slot = from->slots[first + i];
        const int64_t value = from->values[first + i];
        if (__builtin_expect(!add_overflows(bins + slot, value), 1)) continue;
        const uint64_t place = slot / TSR_BIN_COPIES * TSR_BIN_PLACES + 64;
        digits[place / TSR_DIGIT_BITS] += (value >> 63 | 1) * ((int64_t)1 << place % TSR_DIGIT_BITS);
    }
}

INLINE bool bin_terms(int64_t *bins, int64_t *digits, tsr_float_format f, int count, const char *terms)
{
    const int64_t step_bytes = (int64_t)TSR_BINNING_STEP * f.stride * f.bits / 8;
    unpacked_terms waiting;
    narrow_words largest = {0};
    for (int64_t i = 0; i < TSR_BINNING_STEP; i += TSR_BIN_COPIES)
        largest = unpack_round(&waiting, i, f, terms, largest);
    for (int64_t step = 1; step < count / TSR_BINNING_STEP; step++) {
#pragma GCC unroll 2
        for (int64_t i = 0; i < TSR_BINNING_STEP; i += TSR_BIN_COPIES) {
            add_round(&waiting, i, bins, digits);
            largest = unpack_round(&waiting, i, f, terms + step * step_bytes, largest);
        }
    }
    for (int64_t i = 0; i < TSR_BINNING_STEP; i += TSR_BIN_COPIES) add_round(&waiting, i, bins, digits);
    bool are_finite = true;
    for (int k = 0; k < CUT_LANES; k++) are_finite &= ((wide_words)largest)[k] < tsr_infinity_bits(f);
    return are_finite;
}

static bool binning(int64_t *bins, int64_t *digits, int stride, int count, const void *terms)
{
    return stride == 1 ? bin_terms(bins, digits, tsr_binary64, count, terms)
                       : bin_terms(bins, digits, tsr_binary64_parts, count, terms);
}

#endif

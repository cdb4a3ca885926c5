/* A bin for each sign and exponent is the large superaccumulator of Neal, "Fast exact summation using small and large
 * superaccumulators", 2015. Here a bin keeps no count of its terms: it passes on its carry when it overflows. */
#include "kernels/bins.h"

#include "kernels/prefetch.h"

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

__attribute__((cold, noinline)) static void pass_carry(tsr_accumulator *sum, const tsr_float_format *f, uint64_t bin)
{
    add_units(sum, *f, (int)bin, 1, 64);
}

/* Every term is given a leading 1, which keeps the loop short. */
INLINE void add_term(tsr_bins *bins, tsr_accumulator *sum, const tsr_float_format *f, uint64_t bits)
{
    const uint64_t leading = (uint64_t)1 << f->fraction_bits, bin = bits >> f->fraction_bits;
    if (__builtin_add_overflow(bins->at[bin], (bits & (leading - 1)) | leading, &bins->at[bin]))
        pass_carry(sum, f, bin);
}

/* Empty a bin whose terms have no leading 1, and return the sum of their fractions. One block cannot overflow it. */
INLINE uint64_t take_fractions(tsr_bins *bins, int bin, tsr_float_format f, int count, const void *terms)
{
    uint32_t members = 0;
    for (int i = 0; i < count; i++)
        members += (uint32_t)(tsr_term_bits(f, terms, i) >> f.fraction_bits) == (uint32_t)bin;
    const uint64_t fractions = bins->at[bin] - ((uint64_t)members << f.fraction_bits);
    bins->at[bin] = 0;
    return fractions;
}

INLINE void add_block(tsr_bins *bins, tsr_accumulator *sum, const tsr_float_format *f, int count, const void *terms)
{
    const int64_t step = (int64_t)f->stride * f->bits / 8;
    int i = 0;
    for (; i + GROUP <= count; i += GROUP) {
        for (int64_t at = 0; at < GROUP * step; at += TSR_CACHE_LINE)
            tsr_prefetch(terms, (i + TSR_BLOCK_TERMS) * step + at);
#pragma GCC unroll 8
        for (int j = 0; j < GROUP; j++) add_term(bins, sum, f, tsr_term_bits(*f, (const char *)terms + i * step, j));
    }
    for (; i < count; i++) add_term(bins, sum, f, tsr_term_bits(*f, terms, i));
    for (int sign = 0; sign < 2; sign++) {
        const int least = sign * exponents_of(*f), most = least + exponents_of(*f) - 1;
        if (bins->at[least]) add_units(sum, *f, least, take_fractions(bins, least, *f, count, terms), 0);
        if (!bins->at[most]) continue;
        sum->infinities[sign] = 1;
        sum->infinities[!sign] |= take_fractions(bins, most, *f, count, terms) != 0;
    }
}

void tsr_bins_add(tsr_bins *bins, tsr_accumulator *sum, tsr_float_format f, int count, const void *terms)
{
    if (f.bits == 64 && f.stride == 1)
        add_block(bins, sum, &tsr_binary64, count, terms);
    else if (f.bits == 64)
        add_block(bins, sum, &tsr_binary64_parts, count, terms);
    else if (f.stride == 1)
        add_block(bins, sum, &tsr_binary32, count, terms);
    else
        add_block(bins, sum, &tsr_binary32_parts, count, terms);
}

void tsr_bins_collect(const tsr_bins *bins, tsr_accumulator *sum, tsr_float_format f)
{
    for (int bin = 0; bin < 2 * exponents_of(f); bin++) {
        if (bins->at[bin] == 0) continue;
        add_units(sum, f, bin, (uint32_t)bins->at[bin], 0);
        add_units(sum, f, bin, bins->at[bin] >> 32, 32);
    }
}

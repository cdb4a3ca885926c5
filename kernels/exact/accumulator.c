/* Exact sums. A block of terms is added in slices if it can be, or else through bins if it is part of a long sum of
 * float64, or else a term at a time. Slices hold any finite float32. */
#include "kernels/exact/accumulator.h"

#include "kernels/exact/bins.h"
#include "kernels/exact/slices.h"

enum {
    SHORTEST_SLICED = 16,
    SHORTEST_BINNED = 4096,
    SLICES_BEFORE_BINS = 4, /* More slices are slower than bins. */
    BINNED_TERMS = 16 * TSR_BLOCK_TERMS,
    TERMS_BETWEEN_TRIES = 4 * BINNED_TERMS + TSR_BLOCK_TERMS, /* Slices that have failed are not tried again sooner. */
    BLOCKS_BETWEEN_CARRIES = 1 << 16
};

INLINE uint64_t term_bits(tsr_float_format f, const void *terms, int64_t i)
{
    uint64_t wide = 0;
    uint32_t narrow = 0;
    memcpy(f.bits == 64 ? (void *)&wide : &narrow, (const char *)terms + i * (f.bits / 8), (size_t)f.bits / 8);
    return wide | narrow;
}

INLINE void add_singly(tsr_accumulator *sum, tsr_float_format f, int stride, int count, const void *terms)
{
    for (int64_t i = 0; i < count; i++) {
        const uint64_t bits = term_bits(f, terms, i * stride);
        const uint64_t sign = bits >> (f.bits - 1), magnitude = bits ^ sign << (f.bits - 1);
        if (magnitude >= tsr_infinity_bits(f)) {
            tsr_infinity_add(sum, sign, magnitude > tsr_infinity_bits(f));
            continue;
        }
        const uint64_t exponent = magnitude >> f.fraction_bits, scale = exponent - (exponent > 0);
        const uint64_t whole = magnitude - (scale << f.fraction_bits);
        tsr_digits_add(sum->digit, (int64_t)((whole ^ -sign) + sign), f.origin + (int)scale);
    }
}

static tsr_digits digits_of(tsr_accumulator *sum)
{
    return (tsr_digits){sum->digit, 0, TSR_ACCUMULATOR_DIGITS - 1};
}

static void carry(tsr_accumulator *sum)
{
    tsr_digits digits = digits_of(sum);
    tsr_digits_carry(&digits);
}

/* Where the terms of one real part go. */
typedef struct part_sum {
    tsr_accumulator *sum;
    tsr_slice_grid grid;
    tsr_bins *bins; /* They are NULL unless the sum is long and of float64, and are cleared when first used. */
    bool has_binned;
    int terms_before_try;
} part_sum;

static void add_binned(part_sum *to, int stride, int count, const void *terms)
{
    if (!to->has_binned) memset(to->bins, 0, sizeof *to->bins);
    to->has_binned = true;
    to->terms_before_try = (to->terms_before_try > 0 ? to->terms_before_try : TERMS_BETWEEN_TRIES) - count;
    tsr_bins_add(to->bins, to->sum, stride, count, terms);
}

static void add_block(part_sum *to, tsr_float_format f, int count, const void *terms)
{
    if (to->sum->infinities[0] && to->sum->infinities[1]) return;
    const bool tries_slices = count >= SHORTEST_SLICED && to->terms_before_try <= 0;
    const int most_slices = to->bins ? SLICES_BEFORE_BINS : TSR_MOST_SLICES;
    if (tries_slices && tsr_slices_add(to->sum, &to->grid, most_slices, f, count, terms)) return;
    if (to->bins && count % TSR_BINNING_STEP == 0)
        add_binned(to, f.stride, count, terms);
    else if (f.bits == 64)
        add_singly(to->sum, tsr_binary64, f.stride, count, terms);
    else
        add_singly(to->sum, tsr_binary32, f.stride, count, terms);
}

/* Bins take longer blocks, but not of complex numbers, whose second part must find them in the cache. */
static int next_length(const part_sum *to, tsr_float_format f, int64_t left)
{
    const bool is_binned = to->terms_before_try > 0 && f.stride == 1 && left >= BINNED_TERMS;
    return is_binned ? BINNED_TERMS : (int)tsr_min64(TSR_BLOCK_TERMS, left);
}

void tsr_accumulator_add(tsr_accumulator *sum, tsr_dtype dtype, int64_t count, const void *elements)
{
    tsr_float_format f = tsr_dtype_real(dtype) == TSR_FLOAT64 ? tsr_binary64 : tsr_binary32;
    f.stride = tsr_dtype_kind(dtype) == TSR_KIND_COMPLEX ? 2 : 1;
    const bool may_bin = f.bits == 64 && count >= SHORTEST_BINNED;
    tsr_bins bins[2];
    part_sum parts[2];
    for (int part = 0; part < f.stride; part++)
        parts[part] = (part_sum){.sum = &sum[part], .bins = may_bin ? &bins[part] : NULL};
    for (int64_t done = 0, blocks = 1; done < count; blocks++) {
        const int length = next_length(&parts[0], f, count - done);
        for (int part = 0; part < f.stride; part++) {
            add_block(&parts[part], f, length, (const char *)elements + (done * f.stride + part) * (f.bits / 8));
            if (blocks % BLOCKS_BETWEEN_CARRIES == 0) carry(&sum[part]);
        }
        done += length;
    }
    for (int part = 0; part < f.stride; part++) {
        if (parts[part].has_binned) tsr_bins_total(&bins[part], &sum[part]);
        carry(&sum[part]);
    }
}

void tsr_accumulator_join(tsr_accumulator *sum, const tsr_accumulator *other)
{
    for (int i = 0; i < TSR_ACCUMULATOR_DIGITS; i++) sum->digit[i] += other->digit[i];
    for (int sign = 0; sign < 2; sign++) sum->infinities[sign] |= other->infinities[sign];
    carry(sum);
}

void tsr_accumulator_round(tsr_accumulator *sum, int64_t divisor, tsr_dtype dtype, void *element)
{
    tsr_digits digits = digits_of(sum);
    const tsr_float_format f = dtype == TSR_FLOAT64 ? tsr_binary64 : tsr_binary32;
    const uint64_t bits = tsr_digits_nearest(&digits, sum->infinities[0] != 0, sum->infinities[1] != 0, divisor, f);
    if (dtype == TSR_FLOAT64)
        memcpy(element, &bits, sizeof bits);
    else
        memcpy(element, &(uint32_t){(uint32_t)bits}, sizeof(uint32_t));
}

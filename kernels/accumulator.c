/* Exact sums. Any term can be added to the digits by itself, but most blocks of terms take a faster way: each term is
 * cut, without rounding, into a few slices on a grid that the whole block shares, and the slices are summed as integers
 * in vector registers. Cutting by adding and subtracting a large constant is the ExtractScalar of Rump, Ogita and
 * Oishi, "Accurate floating-point summation, part I", 2008. */
#include "src/accumulator.h"

#include <string.h>

#include "kernels/loops.h"

#define INLINE static inline __attribute__((always_inline))

enum {
    DIGIT_BITS = 32,
    SLICE_BITS = 50,
    MOST_SLICES = 8,
    HEADROOM = 8, /* bits of a rough grid above the largest term, for those of later blocks */
    BLOCK = 1024, /* slices of this many terms fit an int64 */
    SHORTEST_BLOCK = 16,
    BLOCKS_BETWEEN_CARRIES = 1 << 16,
    /* Outside these places the constants that cut would overflow, or slices would be subnormal, which a host program
     * may have the CPU flush to zero. */
    LOWEST_CUT = 52,
    HIGHEST_CUT = 2044
};

/* A float's format. A place counts bits from 2^-1074, and `origin` is the place of its smallest subnormal. */
typedef struct format {
    int bits, fraction_bits, origin;
    int rough_slices; /* enough for the result, its count of terms and some cancellation */
    int stride;       /* 2 for one part of complex numbers */
} format;
static const format binary64 = {64, 52, 0, 3, 1}, binary32 = {32, 23, 925, 2, 1};

INLINE uint64_t infinity_of(format f)
{
    return ((uint64_t)1 << (f.bits - 1)) - ((uint64_t)1 << f.fraction_bits);
}

/* Add value * 2^place. No digit changes by 2^33 or more. */
INLINE void add_at(tsr_accumulator *sum, int64_t value, int place)
{
    int64_t *digit = &sum->digit[place / DIGIT_BITS];
    const int shift = place % DIGIT_BITS;
    const int64_t above = value >> (DIGIT_BITS - shift);
    digit[0] += (uint32_t)((uint64_t)value << shift);
    digit[1] += (uint32_t)above;
    digit[2] += above >> DIGIT_BITS;
}

INLINE void add_singly(tsr_accumulator *sum, format f, int stride, int count, const void *terms)
{
    for (int i = 0; i < count; i++) {
        uint64_t wide = 0;
        uint32_t narrow = 0;
        memcpy(f.bits == 64 ? (void *)&wide : &narrow, (const char *)terms + i * stride * f.bits / 8,
               (size_t)f.bits / 8);
        const uint64_t bits = wide | narrow, sign = bits >> (f.bits - 1), magnitude = bits ^ sign << (f.bits - 1);
        if (magnitude >= infinity_of(f)) {
            sum->infinities[sign] = 1;
            sum->infinities[!sign] |= magnitude > infinity_of(f);
            continue;
        }
        const uint64_t exponent = magnitude >> f.fraction_bits, scale = exponent - (exponent > 0);
        const uint64_t whole = magnitude - (scale << f.fraction_bits);
        add_at(sum, (int64_t)((whole ^ -sign) + sign), f.origin + (int)scale);
    }
}

/* Bring each digit below 2^32 in size, and all but the highest that is not 0 to 0 or more. Returns that one, or -1. */
static int carry(tsr_accumulator *sum)
{
    int64_t *digit = sum->digit;
    int low = 0, top = TSR_ACCUMULATOR_DIGITS - 1;
    while (top >= 0 && digit[top] == 0) top--;
    while (low < top && digit[low] == 0) low++;
    if (top < 0) return top;
    if (top < TSR_ACCUMULATOR_DIGITS - 1 && (digit[top] > INT32_MAX || digit[top] < INT32_MIN)) top++;
    for (int i = low; i < top; i++) {
        digit[i + 1] += digit[i] >> DIGIT_BITS;
        digit[i] = (uint32_t)digit[i];
    }
    while (top >= 0 && digit[top] == 0) top--;
    return top;
}

/* The bits from place `top` - slices * SLICE_BITS up to `top`. With no slices, it holds only zeros. */
typedef struct grid {
    int top, slices;
} grid;

/* What one pass over a block finds. */
typedef struct pass {
    uint64_t sums[MOST_SLICES];
    uint64_t largest, least; /* the bits of magnitudes, shifted left by 1; the least that is not 0, less 1 */
} pass;

static int place_of(grid g, int slice)
{
    return g.top - (slice + 1) * SLICE_BITS;
}

/* The bits of 1.5 * 2^52 units of a place: adding it rounds to those units, and leaves their count in the low bits. */
static uint64_t cutter_bits(int place)
{
    return (uint64_t)(place + 1) << binary64.fraction_bits | (uint64_t)1 << (binary64.fraction_bits - 1);
}

#define DEFINE_CUT(name, real, word, stride)                                                                           \
    INLINE void name(const int slices, const double *cutters, int count, const real *terms, pass *out)                 \
    {                                                                                                                  \
        uint64_t sums[MOST_SLICES] = {0};                                                                              \
        word largest = 0, least = (word)-1;                                                                            \
        for (int64_t i = 0; i < count; i++) {                                                                          \
            word bits;                                                                                                 \
            memcpy(&bits, &terms[i * (stride)], sizeof bits);                                                          \
            const word magnitude = bits << 1, less = magnitude - 1;                                                    \
            largest = magnitude > largest ? magnitude : largest;                                                       \
            least = less < least ? less : least;                                                                       \
            double rest = terms[i * (stride)];                                                                         \
            _Pragma("GCC unroll 8") for (int slice = 0; slice < slices; slice++)                                       \
            {                                                                                                          \
                const double raised = rest + cutters[slice];                                                           \
                uint64_t units;                                                                                        \
                memcpy(&units, &raised, sizeof units);                                                                 \
                sums[slice] += units;                                                                                  \
                rest -= raised - cutters[slice];                                                                       \
            }                                                                                                          \
        }                                                                                                              \
        for (int slice = 0; slice < slices; slice++) out->sums[slice] = sums[slice];                                   \
        out->largest = largest;                                                                                        \
        out->least = least;                                                                                            \
    }
DEFINE_CUT(cut_doubles, double, uint64_t, 1)
DEFINE_CUT(cut_floats, float, uint32_t, 1)
DEFINE_CUT(cut_double_parts, double, uint64_t, 2)
DEFINE_CUT(cut_float_parts, float, uint32_t, 2)

INLINE void cut_in(const int slices, format f, const double *cutters, int count, const void *terms, pass *out)
{
    if (f.bits == 64 && f.stride == 1)
        cut_doubles(slices, cutters, count, terms, out);
    else if (f.bits == 64)
        cut_double_parts(slices, cutters, count, terms, out);
    else if (f.stride == 1)
        cut_floats(slices, cutters, count, terms, out);
    else
        cut_float_parts(slices, cutters, count, terms, out);
}

/* Each count of slices has a loop of its own, which keeps its sums in registers. */
INLINE void cut(grid g, format f, int count, const void *terms, pass *out)
{
    double cutters[MOST_SLICES] = {0};
    for (int slice = 0; slice < g.slices; slice++)
        memcpy(&cutters[slice], &(uint64_t){cutter_bits(place_of(g, slice))}, sizeof *cutters);
    switch (g.slices) {
    case 0: cut_in(0, f, cutters, count, terms, out); break;
    case 1: cut_in(1, f, cutters, count, terms, out); break;
    case 2: cut_in(2, f, cutters, count, terms, out); break;
    case 3: cut_in(3, f, cutters, count, terms, out); break;
    case 4: cut_in(4, f, cutters, count, terms, out); break;
    case 6: cut_in(6, f, cutters, count, terms, out); break;
    default: cut_in(MOST_SLICES, f, cutters, count, terms, out);
    }
}

typedef void cutting(grid g, format f, int count, const void *terms, pass *out);
#define DEFINE_CUTTING(name, ...)                                                                                      \
    __VA_ARGS__ static void name(grid g, format f, int count, const void *terms, pass *out)                            \
    {                                                                                                                  \
        cut(g, f, count, terms, out);                                                                                  \
    }
DEFINE_CUTTING(cut_baseline, __attribute__((noinline)))
#ifdef __x86_64__
DEFINE_CUTTING(cut_avx2, __attribute__((target("avx2"))))
DEFINE_CUTTING(cut_avx512, __attribute__((target("avx512f"))))
#endif

static cutting *best_cutting(void)
{
#ifdef __x86_64__
    const tsr_isa isa = tsr_loops_get()->isa;
    if (isa != TSR_ISA_BASELINE) return isa == TSR_ISA_AVX2 ? cut_avx2 : cut_avx512;
#endif
    return cut_baseline;
}

/* The grid with the fewest slices that holds the places [low, high), with its spare bits on both sides, so that the
 * next block is likely to fit it too. It has no slices if there is none. */
static grid grid_around(int low, int high)
{
    int slices = (high - low + SLICE_BITS - 1) / SLICE_BITS;
    if (slices > 4) slices += slices % 2;
    const grid g = {high + (slices * SLICE_BITS - high + low) / 4, slices};
    const bool is_usable =
        slices <= MOST_SLICES && place_of(g, slices - 1) >= LOWEST_CUT && place_of(g, 0) <= HIGHEST_CUT;
    return is_usable ? g : (grid){0};
}

/* The grid for the highest bits of terms below place `high`. A subnormal is less than one of its units. */
static grid rough_grid(format f, int high)
{
    const int least_top = f.origin + f.fraction_bits + f.rough_slices * SLICE_BITS;
    const grid g = {(int)tsr_max64(high + HEADROOM, least_top), f.rough_slices};
    return place_of(g, 0) <= HIGHEST_CUT ? g : (grid){0};
}

/* Where the terms of one real part go. */
typedef struct tally {
    tsr_accumulator *sum, *doubt;
    grid last;
} tally;

static void add_slices(tally *to, int count, const pass *found, bool is_whole)
{
    for (int slice = 0; slice < to->last.slices; slice++) {
        const int place = place_of(to->last, slice);
        add_at(to->sum, (int64_t)(found->sums[slice] - (uint64_t)count * cutter_bits(place)), place);
    }
    if (to->doubt && !is_whole) add_at(to->doubt, count, place_of(to->last, to->last.slices - 1));
}

/* The block is cut on the grid of the one before, and only cut again if it turns out not to fit. */
static bool add_sliced(tally *to, format f, int count, const void *terms)
{
    cutting *const cut_block = best_cutting();
    grid *g = &to->last;
    pass found;
    cut_block(*g, f, count, terms, &found);
    if (found.largest == 0) return true;
    if (found.largest >> 1 >= infinity_of(f)) return false;
    const int smallest_exponent = (int)((found.least + 1) >> (f.fraction_bits + 1));
    const int low = smallest_exponent > 0 ? f.origin + smallest_exponent - 1 : -1; /* no grid holds a subnormal */
    const int high = f.origin + (int)(found.largest >> (f.fraction_bits + 1)) + f.fraction_bits;
    grid fitting = low >= 0 ? grid_around(low, high) : (grid){0};
    const bool is_rough = to->doubt && (fitting.slices == 0 || fitting.slices > f.rough_slices);
    if (is_rough) fitting = rough_grid(f, high);
    const bool serves =
        is_rough ? g->slices == f.rough_slices && g->top >= rough_grid(f, 0).top : low >= place_of(*g, g->slices - 1);
    if (high > g->top || !serves) {
        *g = fitting;
        if (g->slices == 0) return false;
        cut_block(*g, f, count, terms, &found);
    }
    add_slices(to, count, &found, low >= place_of(*g, g->slices - 1));
    if (fitting.slices < g->slices) *g = fitting;
    return true;
}

static void add_block(tally *to, format f, int count, const void *terms)
{
    if (count >= SHORTEST_BLOCK && add_sliced(to, f, count, terms)) return;
    if (f.bits == 64)
        add_singly(to->sum, binary64, f.stride, count, terms);
    else
        add_singly(to->sum, binary32, f.stride, count, terms);
}

void tsr_accumulator_add(tsr_accumulator *sum, tsr_accumulator *doubt, tsr_dtype dtype, int64_t count,
                         const void *elements)
{
    format f = tsr_dtype_real(dtype) == TSR_FLOAT64 ? binary64 : binary32;
    f.stride = tsr_dtype_kind(dtype) == TSR_KIND_COMPLEX ? 2 : 1;
    tally tallies[2] = {{.sum = sum, .doubt = doubt}, {.sum = sum + 1, .doubt = doubt ? doubt + 1 : NULL}};
    for (int64_t done = 0, blocks = 1; done < count; done += BLOCK, blocks++) {
        const int length = (int)tsr_min64(BLOCK, count - done);
        for (int part = 0; part < f.stride; part++) {
            add_block(&tallies[part], f, length, (const char *)elements + (done * f.stride + part) * (f.bits / 8));
            if (blocks % BLOCKS_BETWEEN_CARRIES != 0 && done + length < count) continue;
            carry(&sum[part]);
            if (doubt) carry(&doubt[part]);
        }
    }
}

void tsr_accumulator_join(tsr_accumulator *sum, const tsr_accumulator *other)
{
    for (int i = 0; i < TSR_ACCUMULATOR_DIGITS; i++) sum->digit[i] += other->digit[i];
    for (int sign = 0; sign < 2; sign++) sum->infinities[sign] |= other->infinities[sign];
    carry(sum);
}

/* The 64 bits from `place` up, of a sum that is carried and not negative. */
static uint64_t bits_from(const tsr_accumulator *sum, int place)
{
    uint64_t bits = 0;
    for (int i = place / DIGIT_BITS; i < TSR_ACCUMULATOR_DIGITS && i * DIGIT_BITS < place + 64; i++) {
        const int shift = i * DIGIT_BITS - place;
        bits |= shift < 0 ? (uint64_t)sum->digit[i] >> -shift : (uint64_t)sum->digit[i] << shift;
    }
    return bits;
}

static bool has_bits_below(const tsr_accumulator *sum, int place)
{
    int i = place / DIGIT_BITS;
    if (sum->digit[i] & (((int64_t)1 << place % DIGIT_BITS) - 1)) return true;
    while (i > 0 && sum->digit[i - 1] == 0) i--;
    return i > 0;
}

/* Rounding up may carry into the exponent, which is then right too. */
static uint64_t round_magnitude(const tsr_accumulator *sum, format f, int top)
{
    const int highest = top * DIGIT_BITS + 63 - __builtin_clzll((uint64_t)sum->digit[top]);
    const int last = (int)tsr_max64(highest - f.fraction_bits, f.origin);
    uint64_t bits = ((uint64_t)(last - f.origin) << f.fraction_bits) + bits_from(sum, last);
    if (last > 0 && bits_from(sum, last - 1) & 1) bits += bits & 1 || has_bits_below(sum, last - 1);
    return bits < infinity_of(f) ? bits : infinity_of(f);
}

static uint64_t nearest_bits(tsr_accumulator *sum, format f)
{
    const uint64_t sign = (uint64_t)1 << (f.bits - 1);
    if (sum->infinities[0] && sum->infinities[1]) return infinity_of(f) | (uint64_t)1 << (f.fraction_bits - 1);
    if (sum->infinities[0] || sum->infinities[1]) return infinity_of(f) | (sum->infinities[1] ? sign : 0);
    const int top = carry(sum);
    if (top < 0) return 0;
    if (sum->digit[top] > 0) return round_magnitude(sum, f, top);
    for (int i = 0; i <= top; i++) sum->digit[i] = -sum->digit[i];
    return round_magnitude(sum, f, carry(sum)) | sign;
}

bool tsr_accumulator_is_certain(const tsr_accumulator *sum, const tsr_accumulator *doubt, tsr_dtype dtype)
{
    tsr_accumulator least = *sum, most = *sum;
    for (int i = 0; i < TSR_ACCUMULATOR_DIGITS; i++) {
        least.digit[i] -= doubt->digit[i];
        most.digit[i] += doubt->digit[i];
    }
    const format f = dtype == TSR_FLOAT64 ? binary64 : binary32;
    return nearest_bits(&least, f) == nearest_bits(&most, f);
}

void tsr_accumulator_round(tsr_accumulator *sum, tsr_dtype dtype, void *element)
{
    if (dtype == TSR_FLOAT64)
        memcpy(element, &(uint64_t){nearest_bits(sum, binary64)}, sizeof(uint64_t));
    else
        memcpy(element, &(uint32_t){(uint32_t)nearest_bits(sum, binary32)}, sizeof(uint32_t));
}

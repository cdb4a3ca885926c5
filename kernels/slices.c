/* Each term is cut, without rounding, into a few slices on a grid that the whole block shares, and the slices are
 * summed as integers in vector registers. Cutting by adding and subtracting a large constant is the ExtractScalar of
 * Rump, Ogita and Oishi, "Accurate floating-point summation, part I", 2008. */
#include "kernels/slices.h"

#include "kernels/loops.h"

enum {
    SLICE_BITS = 50,
    HEADROOM = 8, /* bits of a rough grid above the largest term, for those of later blocks */
    /* Outside these places the constants that cut would overflow, or slices would be subnormal, which a host program
     * may have the CPU flush to zero. */
    LOWEST_CUT = 52,
    HIGHEST_CUT = 2044
};

/* What one pass over a block finds. */
typedef struct pass {
    uint64_t sums[TSR_MOST_SLICES];
    uint64_t largest, least; /* the bits of magnitudes, shifted left by 1; the least that is not 0, less 1 */
} pass;

static int place_of(tsr_grid g, int slice)
{
    return g.top - (slice + 1) * SLICE_BITS;
}

/* The bits of 1.5 * 2^52 units of a place: adding it rounds to those units, and leaves their count in the low bits. */
static uint64_t cutter_bits(int place)
{
    return (uint64_t)(place + 1) << tsr_binary64.fraction_bits | (uint64_t)1 << (tsr_binary64.fraction_bits - 1);
}

#define DEFINE_CUT(name, real, word, stride)                                                                           \
    INLINE void name(const int slices, const double *cutters, int count, const real *terms, pass *out)                 \
    {                                                                                                                  \
        uint64_t sums[TSR_MOST_SLICES] = {0};                                                                          \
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

INLINE void cut_in(const int slices, tsr_float_format f, const double *cutters, int count, const void *terms, pass *out)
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
INLINE void cut(tsr_grid g, tsr_float_format f, int count, const void *terms, pass *out)
{
    double cutters[TSR_MOST_SLICES] = {0};
    for (int slice = 0; slice < g.slices; slice++)
        memcpy(&cutters[slice], &(uint64_t){cutter_bits(place_of(g, slice))}, sizeof *cutters);
    switch (g.slices) {
    case 0: cut_in(0, f, cutters, count, terms, out); break;
    case 1: cut_in(1, f, cutters, count, terms, out); break;
    case 2: cut_in(2, f, cutters, count, terms, out); break;
    case 3: cut_in(3, f, cutters, count, terms, out); break;
    case 4: cut_in(4, f, cutters, count, terms, out); break;
    case 6: cut_in(6, f, cutters, count, terms, out); break;
    default: cut_in(TSR_MOST_SLICES, f, cutters, count, terms, out);
    }
}

typedef void cutting(tsr_grid g, tsr_float_format f, int count, const void *terms, pass *out);
#define DEFINE_CUTTING(name, ...)                                                                                      \
    __VA_ARGS__ static void name(tsr_grid g, tsr_float_format f, int count, const void *terms, pass *out)              \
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
static tsr_grid grid_around(int low, int high, int most_slices)
{
    int slices = (high - low + SLICE_BITS - 1) / SLICE_BITS;
    if (slices > 4) slices += slices % 2;
    const tsr_grid g = {high + (slices * SLICE_BITS - high + low) / 4, slices};
    const bool is_usable =
        slices <= most_slices && place_of(g, slices - 1) >= LOWEST_CUT && place_of(g, 0) <= HIGHEST_CUT;
    return is_usable ? g : (tsr_grid){0};
}

/* Enough for the result, its count of terms and some cancellation. */
static int rough_slices(tsr_float_format f)
{
    return f.bits == 64 ? 3 : 2;
}

/* The grid for the highest bits of terms below place `high`. A subnormal is less than one of its units. */
static tsr_grid rough_grid(tsr_float_format f, int high)
{
    const int least_top = f.origin + f.fraction_bits + rough_slices(f) * SLICE_BITS;
    const tsr_grid g = {(int)tsr_max64(high + HEADROOM, least_top), rough_slices(f)};
    return place_of(g, 0) <= HIGHEST_CUT ? g : (tsr_grid){0};
}

static void add_slices(tsr_slicer *to, int count, const pass *found, bool is_whole)
{
    for (int slice = 0; slice < to->last.slices; slice++) {
        const int place = place_of(to->last, slice);
        tsr_digits_add(to->sum, (int64_t)(found->sums[slice] - (uint64_t)count * cutter_bits(place)), place);
    }
    if (to->doubt && !is_whole) tsr_digits_add(to->doubt, count, place_of(to->last, to->last.slices - 1));
}

/* The block is cut on the grid of the one before, and only cut again if it turns out not to fit. */
bool tsr_slices_add(tsr_slicer *to, tsr_float_format f, int count, const void *terms)
{
    cutting *const cut_block = best_cutting();
    tsr_grid *g = &to->last;
    pass found;
    cut_block(*g, f, count, terms, &found);
    if (found.largest == 0) return true;
    if (found.largest >> 1 >= tsr_infinity_bits(f)) return false;
    const int smallest_exponent = (int)((found.least + 1) >> (f.fraction_bits + 1));
    const int low = smallest_exponent > 0 ? f.origin + smallest_exponent - 1 : -1; /* no grid holds a subnormal */
    const int high = f.origin + (int)(found.largest >> (f.fraction_bits + 1)) + f.fraction_bits;
    tsr_grid fitting = low >= 0 ? grid_around(low, high, to->most_slices) : (tsr_grid){0};
    const bool is_rough = to->doubt && (fitting.slices == 0 || fitting.slices > rough_slices(f));
    if (is_rough) fitting = rough_grid(f, high);
    const bool serves =
        is_rough ? g->slices == rough_slices(f) && g->top >= rough_grid(f, 0).top : low >= place_of(*g, g->slices - 1);
    if (high > g->top || !serves) {
        *g = fitting;
        if (g->slices == 0) return false;
        cut_block(*g, f, count, terms, &found);
    }
    add_slices(to, count, &found, low >= place_of(*g, g->slices - 1));
    if (fitting.slices < g->slices) *g = fitting;
    return true;
}

/* Cutting terms into slices in vector registers. Adding a term to a large constant rounds it to that one's units. Each
 * lane keeps the result, which serves as the next constant, so what it gains over a run is the sum of its slices.
 * This is ExtractVectorNew of Rump, "Ultimately fast accurate summation", 2009. */
#ifndef TSR_KERNELS_CPU_VECTOR_CUT_H
#define TSR_KERNELS_CPU_VECTOR_CUT_H

#include "kernels/cpu/exact_terms.h"
#include "kernels/cpu/vector/machine.h"
#include "src/base/shape.h"

#ifdef __clang__
#define UNROLL /* Clang unrolls these loops unasked, and keeps the sums in memory if given a count. */
#else
#define UNROLL _Pragma("GCC unroll 32")
#endif

typedef float half_floats __attribute__((vector_size(VECTOR_BYTES / 2)));
typedef uint32_t narrow_words __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t wide_words __attribute__((vector_size(VECTOR_BYTES)));

/* A step takes two vectors of doubles, so that one addition need not wait for the last. */
enum { CUT_LANES = VECTOR_BYTES / 8, CUT_STEP = 2 * CUT_LANES };

typedef struct cut_lanes {
    doubles sums[TSR_MOST_SLICES][2];
    narrow_words largest, least; /* A float64 is compared by halves, as only AVX-512 compares 64 bits quickly. */
} cut_lanes;

/* These loops do so much for each load that memory stays busy only if they prefetch every line. */
INLINE void prefetch_terms(const void *terms, int64_t bytes)
{
    for (int64_t at = 0; at < bytes; at += TSR_CACHE_LINE) tsr_prefetch(terms, 2 * (int64_t)TSR_STREAM_AHEAD + at);
}

/* Every second word of `a`, from its first, and then of `b`, from its second. */
#define ALTERNATE(out, a, b, lanes) SHUFFLE(out, a, b, lanes, 2 * k + (k >= (lanes) / 2))

/* A vector of terms. Of complex numbers, it reads nothing past the last part that it takes. */
INLINE narrow_words load_terms(tsr_float_format f, const char *terms)
{
    narrow_words first, second, narrow = {0};
    wide_words wide = {0};
    memcpy(&first, terms, VECTOR_BYTES);
    if (f.stride == 1) return first;
    memcpy(&second, terms + VECTOR_BYTES - f.bits / 8, VECTOR_BYTES);
    ALTERNATE(narrow, first, second, CUT_STEP);
    ALTERNATE(wide, (wide_words)first, (wide_words)second, CUT_LANES);
    return f.bits == 64 ? (narrow_words)wide : narrow;
}

INLINE void bound_terms(cut_lanes *to, tsr_float_format f, narrow_words bits)
{
    const narrow_words magnitude = f.bits == 64 ? (narrow_words)((wide_words)bits << 1) : bits << 1;
    const narrow_words less = f.bits == 64 ? (narrow_words)((wide_words)magnitude - 1) : magnitude - 1;
    to->largest = (narrow_words)LARGER(to->largest, magnitude);
    to->least = (narrow_words)SMALLER(to->least, less);
}

INLINE void start_cutting(cut_lanes *lanes, const int slices, const double *cutters, tsr_cut_sums *out)
{
    lanes->largest = (narrow_words){0};
    lanes->least = ~lanes->largest;
    UNROLL for (int slice = 0; slice < slices; slice++)
    {
        lanes->sums[slice][0] = lanes->sums[slice][1] = (doubles){0} + cutters[slice];
        out->sums[slice] = 0;
    }
}

/* One half of a step's terms. `bits` is what load_terms() gave for it. */
INLINE doubles widen_terms(tsr_float_format f, const char *terms, narrow_words bits, int64_t half)
{
    half_floats narrow;
    memcpy(&narrow, (f.stride == 1 ? terms : (const char *)&bits) + half * sizeof narrow, sizeof narrow);
    return f.bits == 64 ? (doubles)bits : (doubles)WIDEN(narrow);
}

/* Take a slice off `rest`, and return what is left. */
INLINE doubles take_slice(cut_lanes *to, int slice, int64_t half, doubles rest)
{
    const doubles before = to->sums[slice][half];
    to->sums[slice][half] = before + rest;
    return SUBTRACT(rest, SUBTRACT(before + rest, before));
}

INLINE void cut_step(cut_lanes *to, const int slices, tsr_float_format f, const char *terms)
{
    UNROLL for (int64_t half = 0; half < 2; half++)
    {
        const narrow_words bits = load_terms(f, f.bits == 64 ? terms + half * f.stride * VECTOR_BYTES : terms);
        if (f.bits == 64 || half == 0) bound_terms(to, f, bits);
        doubles rest = widen_terms(f, terms, bits, half);
        UNROLL for (int slice = 0; slice < slices; slice++) rest = take_slice(to, slice, half, rest);
    }
}

/* Add what the sums have gained to `out`, and start them again. */
INLINE void end_run(cut_lanes *of, const int slices, const double *cutters, tsr_cut_sums *out)
{
    UNROLL for (int slice = 0; slice < slices; slice++)
    {
        const doubles start = (doubles){0} + cutters[slice];
        const wide_words gains =
            (wide_words)of->sums[slice][0] + (wide_words)of->sums[slice][1] - 2 * (wide_words)start;
        uint64_t total = 0;
#pragma omp simd reduction(+ : total)
        for (int k = 0; k < CUT_LANES; k++) total += gains[k];
        out->sums[slice] += total;
        of->sums[slice][0] = of->sums[slice][1] = start;
    }
}

INLINE void end_bounds(const cut_lanes *of, tsr_float_format f, tsr_cut_sums *out)
{
    uint64_t largest = 0, least = UINT64_MAX;
    const int lanes = VECTOR_BYTES * 8 / f.bits;
    UNROLL for (int k = 0; k < lanes; k++)
    {
        const uint64_t high = f.bits == 64 ? ((wide_words)of->largest)[k] : of->largest[k];
        const uint64_t low = f.bits == 64 ? ((wide_words)of->least)[k] : of->least[k];
        largest = high > largest ? high : largest;
        least = low < least ? low : least;
    }
    out->largest = largest;
    out->least = least;
}

/* The last terms, too few for a step, are padded with zeros. */
INLINE void cut_terms(const int slices, const double *cutters, tsr_float_format f, int count, const char *terms,
                      tsr_cut_sums *out)
{
    const int64_t size = f.bits / 8, apart = f.stride * size;
    char padded[4 * VECTOR_BYTES];
    const int whole = count - count % CUT_STEP;
    if (whole < count) memset(padded, 0, CUT_STEP * apart);
    if (whole < count) memcpy(padded, terms + whole * apart, (count - whole - 1) * apart + size);
    cut_lanes lanes;
    start_cutting(&lanes, slices, cutters, out);
    for (int first = 0; first < count; first += TSR_CUT_RUN * CUT_STEP) {
        const int64_t end = first + TSR_CUT_RUN * CUT_STEP;
        for (int64_t i = first; i < tsr_min64(end, whole); i += CUT_STEP) {
            prefetch_terms(terms + i * apart, CUT_STEP * apart);
            cut_step(&lanes, slices, f, terms + i * apart);
        }
        if (whole < tsr_min64(end, count)) cut_step(&lanes, slices, f, padded);
        end_run(&lanes, slices, cutters, out);
    }
    end_bounds(&lanes, f, out);
}

INLINE void cut_format(const int slices, const double *cutters, tsr_float_format f, int count, const void *terms,
                       tsr_cut_sums *out)
{
    if (f.bits == 64 && f.stride == 1)
        cut_terms(slices, cutters, tsr_binary64, count, terms, out);
    else if (f.bits == 64)
        cut_terms(slices, cutters, tsr_binary64_parts, count, terms, out);
    else if (f.stride == 1)
        cut_terms(slices, cutters, tsr_binary32, count, terms, out);
    else
        cut_terms(slices, cutters, tsr_binary32_parts, count, terms, out);
}

/* Each count of slices has a loop of its own, which keeps its sums in registers. */
static void cut(int slices, const double *cutters, tsr_float_format f, int count, const void *terms, tsr_cut_sums *out)
{
    switch (slices) {
    case 0: cut_format(0, cutters, f, count, terms, out); break;
    case 1: cut_format(1, cutters, f, count, terms, out); break;
    case 2: cut_format(2, cutters, f, count, terms, out); break;
    case 3: cut_format(3, cutters, f, count, terms, out); break;
    case 4: cut_format(4, cutters, f, count, terms, out); break;
    case 6: cut_format(6, cutters, f, count, terms, out); break;
    default: cut_format(TSR_MOST_SLICES, cutters, f, count, terms, out);
    }
}

#endif

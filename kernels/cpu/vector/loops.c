/* The loops of one instruction set, which the compiler vectorises. The build says which.
 * The baseline has every dtype, and the others have the common ones. */
#include "kernels/cpu/loops.h"

#include <string.h>

#include "kernels/cpu/nan.h"
#include "kernels/cpu/vector/binning.h"
#include "kernels/cpu/vector/cut.h"
#include "kernels/cpu/vector/halves.h"
#include "kernels/cpu/vector/integer_division.h"
#include "kernels/cpu/vector/machine.h"
#include "kernels/cpu/vector/maths.h"
#include "kernels/cpu/vector/powers.h"
#include "kernels/cpu/vector/remainder.h"
#include "kernels/cpu/vector/search.h"
#include "kernels/cpu/vector/tanh.h"
#include "kernels/cpu/vector/transpose.h"
#include "kernels/scalar/dtypes.h"
#include "kernels/scalar/functions.h"

#ifdef TSR_LOOPS_BASELINE
#define DTYPES TSR_ALL_DTYPES
#else
#define DTYPES TSR_COMMON_DTYPES
#endif

#define LOOP(name, value)                                                                                              \
    __attribute__((unused)) static void name(int64_t count, void *out, const void *first, const void *second,          \
                                             const void *third)                                                        \
    {                                                                                                                  \
        (void)second, (void)third;                                                                                     \
        INDEPENDENT for (int64_t i = 0; i < count; i++)((__typeof__(value) *)out)[i] = value;                          \
    }
#define AT(type, operand) ((const type *)(operand))[i]
#define OPERANDS_1(type) AT(type, first)
#define OPERANDS_2(type) AT(type, first), AT(type, second)
#define OPERANDS_3(type) AT(tsr_bool, first), AT(type, second), AT(type, third)

/* Only the loops that an entry names are compiled. `random` has no function at all for other kinds than its own. */
#define IF_RESULT_SAME(kind, ...) __VA_ARGS__
#define IF_RESULT_BOOL(kind, ...) __VA_ARGS__
#define IF_RESULT_REAL(kind, ...) __VA_ARGS__
#define IF_RESULT_ANY(kind, ...)
#define IF_RESULT_FLOAT64(kind, ...) IF_UNSIGNED_##kind(__VA_ARGS__)
#define IF_UNSIGNED_TSR_KIND_UNSIGNED(...) __VA_ARGS__
#define IF_UNSIGNED_TSR_KIND_BOOL(...)
#define IF_UNSIGNED_TSR_KIND_SIGNED(...)
#define IF_UNSIGNED_TSR_KIND_FLOAT(...)
#define IF_UNSIGNED_TSR_KIND_COMPLEX(...)

#define FINISH(id, type, ...)                                                                                          \
    static inline __attribute__((always_inline, unused)) type type##_finish(tsr_op op, type x)                         \
    {                                                                                                                  \
        return tsr_op_is_arithmetic(op) ? type##_canonical(x) : x;                                                     \
    }
TSR_ALL_DTYPES(FINISH, _finish)
#define FINISHED_SAME(type, op, value) type##_finish(op, value)
#define FINISHED_BOOL(type, op, value) value
#define FINISHED_REAL(type, op, value) value
#define FINISHED_ANY(type, op, value) value
#define FINISHED_FLOAT64(type, op, value) value

#define APPLY(id, type, kind, op, suffix, arity, result)                                                               \
    IF_RESULT_##result(kind,                                                                                           \
                       LOOP(type##suffix##_loop, FINISHED_##result(type, op, type##suffix(OPERANDS_##arity(type)))))
#define APPLY_ROW(op, name, arity, kinds, result, ...) DTYPES(APPLY, TSR_OP_##op, _##name, arity, result)
TSR_OPERATIONS(APPLY_ROW)

#define APPLY_ENTRY(id, type, kind, op, suffix, kinds, result)                                                         \
    IF_RESULT_##result(kind, [id][op] = (kinds) & (kind) ? type##suffix##_loop : NULL, )
#define APPLY_ENTRIES(op, name, arity, kinds, result, ...) DTYPES(APPLY_ENTRY, TSR_OP_##op, _##name, kinds, result)
static tsr_vector_loop *const apply[TSR_DTYPE_COUNT][TSR_OP_COUNT] = {TSR_OPERATIONS(APPLY_ENTRIES)};

/* The plain arithmetic of complex numbers is worth wider vectors too. AVX2 has no multiply-adds for gcc to fuse. */
#if defined(TSR_LOOPS_AVX2)
#define COMPLEX_OPERATIONS(X, ...)                                                                                     \
    X(ADD, _add, 2, SAME, __VA_ARGS__)                                                                                 \
    X(SUBTRACT, _subtract, 2, SAME, __VA_ARGS__)                                                                       \
    X(MULTIPLY, _multiply, 2, SAME, __VA_ARGS__)                                                                       \
    X(SQUARE, _square, 1, SAME, __VA_ARGS__) X(ABS, _abs, 1, REAL, __VA_ARGS__)
#elif defined(TSR_LOOPS_AVX512)
#define COMPLEX_OPERATIONS(X, ...) X(ABS, _abs, 1, REAL, __VA_ARGS__)
#else
#define COMPLEX_OPERATIONS(X, ...)
#endif
#define ALL_COMPLEX(X)                                                                                                 \
    COMPLEX_OPERATIONS(X, TSR_COMPLEX64, tsr_complex64) COMPLEX_OPERATIONS(X, TSR_COMPLEX128, tsr_complex128)
#define COMPLEX(op, suffix, arity, result, id, type)                                                                   \
    APPLY(id, type, TSR_KIND_COMPLEX, TSR_OP_##op, suffix, arity, result)
ALL_COMPLEX(COMPLEX)
#define COMPLEX_ENTRY(op, suffix, arity, result, id, type) loops->apply[id][TSR_OP_##op] = type##suffix##_loop;

static void fill_complex(tsr_loops *loops)
{
    (void)loops;
    ALL_COMPLEX(COMPLEX_ENTRY)
}

#define PAIRED_ADD(type, a, b) type##_add(a, b)
#define PAIRED_MULTIPLY(type, a, b) type##_multiply(a, b)
#define PAIRED_SUBTRACT(type, a, b) type##_subtract(a, b)
#define PAIRED_SUBTRACT_FROM(type, a, b) type##_subtract(b, a)
#define OUTERS(X, ...)                                                                                                 \
    X(__VA_ARGS__, ADD) X(__VA_ARGS__, MULTIPLY) X(__VA_ARGS__, SUBTRACT) X(__VA_ARGS__, SUBTRACT_FROM)
#define INNERS(X, ...) OUTERS(X, __VA_ARGS__, ADD) OUTERS(X, __VA_ARGS__, MULTIPLY) OUTERS(X, __VA_ARGS__, SUBTRACT)
#define ALL_PAIRED(X) INNERS(X, TSR_FLOAT32, tsr_float32) INNERS(X, TSR_FLOAT64, tsr_float64)

#define PAIRED(id, type, inner, outer)                                                                                 \
    LOOP(type##_##inner##_##outer,                                                                                     \
         type##_canonical(                                                                                             \
             PAIRED_##outer(type, PAIRED_##inner(type, AT(type, first), AT(type, second)), AT(type, third))))
ALL_PAIRED(PAIRED)
#define PAIRED_ENTRY(id, type, inner, outer) [id][TSR_PAIRED_##inner][TSR_PAIRED_##outer] = type##_##inner##_##outer,
static tsr_vector_loop *const paired[TSR_DTYPE_COUNT][TSR_PAIRED_COUNT][TSR_PAIRED_COUNT] = {ALL_PAIRED(PAIRED_ENTRY)};

/* A list cannot be expanded inside itself, so the inner one waits for a second scan. */
#define NOTHING
#define LIST() DTYPES
#define INNER(id, type, kind, X) LIST NOTHING()(X, id, type)
#define RESCAN(...) __VA_ARGS__
#define PAIRS(X) RESCAN(DTYPES(INNER, X))

#define CAST(to_id, to, kind, from_id, from) LOOP(from##_to_##to, from##_to(to, AT(from, first)))
PAIRS(CAST)
#define CAST_ENTRY(to_id, to, kind, from_id, from) [from_id][to_id] = from##_to_##to,
static tsr_vector_loop *const cast[TSR_DTYPE_COUNT][TSR_DTYPE_COUNT] = {PAIRS(CAST_ENTRY)};

/* Combine into `into` the fold of each lane of the next `count` elements, which `part` takes up to `span` at a time.
 * The lanes stay in registers since the loop runs at least once, and the identity is not known to be 0, for memset.
 * Unrolled, each load would have a long stride, and the processor would no longer prefetch for it. */
#define LEVEL(name, type, combine, lanes, part, span)                                                                  \
    static inline __attribute__((always_inline)) void name(int64_t count, type *restrict into, const type *in,         \
                                                           type identity)                                              \
    {                                                                                                                  \
        type lane[lanes];                                                                                              \
        for (int j = 0; j < (lanes); j++) lane[j] = identity;                                                          \
        _Pragma("GCC unroll 1") do                                                                                     \
        {                                                                                                              \
            part(count < (span) ? count : (span), lane, in, identity);                                                 \
            in += count < (span) ? count : (span);                                                                     \
        }                                                                                                              \
        while ((count -= (span)) > 0)                                                                                  \
            ;                                                                                                          \
        INDEPENDENT for (int j = 0; j < (lanes); j++) into[j] = combine(into[j], lane[j]);                             \
    }

/* Fold a positive multiple of `lanes` elements: each lane by itself, then the lanes by halves. */
#define IN_LANES(name, type, combine, lanes)                                                                           \
    static inline __attribute__((always_inline)) void name##_set(int64_t count, type *restrict lane, const type *in,   \
                                                                 type identity)                                        \
    {                                                                                                                  \
        (void)count, (void)identity;                                                                                   \
        for (int at = 0; at < (lanes) * (int)sizeof(type); at += TSR_PREFETCH_STRIDE)                                  \
            tsr_prefetch(in, TSR_STREAM_AHEAD + at);                                                                   \
        _Pragma("omp simd") for (int j = 0; j < (lanes); j++) lane[j] = combine(lane[j], in[j]);                       \
    }                                                                                                                  \
    LEVEL(name##_run, type, combine, lanes, name##_set, (int64_t)(lanes))                                              \
    LEVEL(name##_runs, type, combine, lanes, name##_run, (int64_t)TSR_LANE_RUN *(lanes))                               \
    LEVEL(name##_all, type, combine, lanes, name##_runs, (int64_t)TSR_LANE_RUN *TSR_LANE_RUN *(lanes))                 \
    static inline type name(int64_t count, const type *in, type identity)                                              \
    {                                                                                                                  \
        type lane[lanes];                                                                                              \
        for (int j = 0; j < (lanes); j++) lane[j] = identity;                                                          \
        name##_all(count, lane, in, identity);                                                                         \
        _Pragma("GCC unroll 8") for (int half = (lanes) / 2; half > 0; half /= 2) for (int j = 0; j < half; j++)       \
            lane[j] = combine(lane[j], lane[j + half]);                                                                \
        return lane[0];                                                                                                \
    }

/* The numbers of lanes do not follow the instruction set, so every CPU adds in the same order. */
#define WIDE(type) ((int)(TSR_LANE_BYTES / sizeof(type)))
enum { NARROW = 8 };

#define REDUCE(id, type, kind, op, suffix)                                                                             \
    IN_LANES(type##suffix##_wide, type, type##suffix, WIDE(type))                                                      \
    IN_LANES(type##suffix##_narrow, type, type##suffix, NARROW)                                                        \
    __attribute__((unused)) static void type##suffix##_reduce(int64_t width, int64_t rows, void *out, const void *in)  \
    {                                                                                                                  \
        const volatile type hidden = type##_identity##suffix();                                                        \
        const type identity = hidden;                                                                                  \
        const int64_t wide_end = width - width % WIDE(type);                                                           \
        const int64_t narrow_end = width - width % NARROW;                                                             \
        for (int64_t r = 0; r < rows; r++) {                                                                           \
            const type *row = (const type *)in + r * width;                                                            \
            type total = identity;                                                                                     \
            for (int64_t i = narrow_end; i < width; i++) total = type##suffix(total, row[i]);                          \
            if (narrow_end > wide_end)                                                                                 \
                total = type##suffix(total, type##suffix##_narrow(narrow_end - wide_end, row + wide_end, identity));   \
            if (wide_end > 0) total = type##suffix(total, type##suffix##_wide(wide_end, row, identity));               \
            ((type *)out)[r] = type##_finish(op, total);                                                               \
        }                                                                                                              \
    }
DTYPES(REDUCE, TSR_OP_ADD, _add)
DTYPES(REDUCE, TSR_OP_MULTIPLY, _multiply)
DTYPES(REDUCE, TSR_OP_MAXIMUM, _maximum)
DTYPES(REDUCE, TSR_OP_MINIMUM, _minimum)

#define REDUCE_ENTRY(id, type, kind, op, suffix) [id][op] = (id) != TSR_FLOAT16 ? type##suffix##_reduce : NULL,
/* clang-format off */
static tsr_row_reduction *const reduce[TSR_DTYPE_COUNT][TSR_OP_COUNT] = {
    DTYPES(REDUCE_ENTRY, TSR_OP_ADD, _add)
    DTYPES(REDUCE_ENTRY, TSR_OP_MULTIPLY, _multiply)
    DTYPES(REDUCE_ENTRY, TSR_OP_MAXIMUM, _maximum)
    DTYPES(REDUCE_ENTRY, TSR_OP_MINIMUM, _minimum)
};
/* clang-format on */

/* Only whole cache lines go round the cache: part of one would have to be merged in memory. */
static void stream(void *to, const void *from, size_t bytes)
{
    const size_t line = TSR_CACHE_LINE;
    const size_t to_line = (0 - (uintptr_t)to) % line;
    size_t done = to_line < bytes ? to_line : bytes;
    if (done > 0) memcpy(to, from, done);
    const size_t lines_end = bytes - (bytes - done) % line;
    for (; done < lines_end; done += VECTOR_BYTES) stream_vector((char *)to + done, (const char *)from + done);
    if (done < bytes) memcpy((char *)to + done, (const char *)from + done, bytes - done);
}

void FILL(tsr_loops *loops)
{
    loops->isa = ISA;
    loops->name = ISA_NAME;
    loops->transpose[4] = transpose_4;
    loops->transpose[8] = transpose_8;
    memcpy(loops->paired, paired, sizeof paired);
    memcpy(loops->search, search, sizeof search);
    loops->cut = cut;
    loops->binning = binning;
    loops->stream = stream;
    loops->fence = stream_fence;
    for (int dtype = 0; dtype < TSR_DTYPE_COUNT; dtype++) {
        for (int op = 0; op < TSR_OP_COUNT; op++) {
            if (apply[dtype][op]) loops->apply[dtype][op] = apply[dtype][op];
            if (reduce[dtype][op]) loops->reduce[dtype][op] = reduce[dtype][op];
        }
        for (int to = 0; to < TSR_DTYPE_COUNT; to++)
            if (cast[dtype][to]) loops->cast[dtype][to] = cast[dtype][to];
    }
    fill_complex(loops);
    fill_maths(loops);
    fill_tanh(loops);
    fill_powers(loops);
    fill_remainders(loops);
    fill_integer_divisions(loops);
    fill_halves(loops);
}

/* Float16 through the processor's conversions: a batch is widened, takes float32's loop, and is narrowed again. */
#ifndef TSR_KERNELS_CPU_VECTOR_HALVES_H
#define TSR_KERNELS_CPU_VECTOR_HALVES_H

#include "kernels/cpu/loops.h"
#include "kernels/cpu/vector/machine.h"
#include "kernels/scalar/functions.h"

#ifdef TSR_LOOPS_BASELINE
static inline void fill_halves(tsr_loops *loops)
{
    (void)loops;
}
#else

typedef int16_t halves __attribute__((vector_size(VECTOR_BYTES / 2)));
enum { HALF_LANES = VECTOR_BYTES / sizeof(float), HALF_BATCH = 512 };

#define USES_F16C __attribute__((target("f16c")))
#ifdef TSR_LOOPS_AVX512
#define WIDEN_HALVES(x) _mm512_cvtph_ps((__m256i)(x))
#define NARROW_TO_HALVES(x) (halves) _mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT)
#else
#define WIDEN_HALVES(x) _mm256_cvtph_ps((__m128i)(x))
#define NARROW_TO_HALVES(x) (halves) _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT)
#endif

USES_F16C static void widen_batch(int64_t count, float *out, const tsr_float16 *in)
{
    int64_t i = 0;
    for (; i + HALF_LANES <= count; i += HALF_LANES) {
        halves narrow;
        memcpy(&narrow, in + i, sizeof narrow);
        const floats wide = WIDEN_HALVES(narrow);
        memcpy(out + i, &wide, sizeof wide);
    }
    for (; i < count; i++) out[i] = tsr_float16_widen(in[i]);
}

/* The processor keeps a NaN's payload, and the table's function drops it. */
USES_F16C static void narrow_batch(int64_t count, tsr_float16 *out, const float *in)
{
    int64_t i = 0;
    for (; i + HALF_LANES <= count; i += HALF_LANES) {
        floats wide;
        memcpy(&wide, in + i, sizeof wide);
        halves narrow = NARROW_TO_HALVES(wide);
        const halves is_nan = (narrow & 0x7fff) > 0x7c00;
        narrow &= ~(is_nan & 0x1ff);
        memcpy(out + i, &narrow, sizeof narrow);
    }
    for (; i < count; i++) out[i] = tsr_float16_narrow(in[i]);
}

/* `b` is NULL if the operation has one operand. */
static void through_float32(tsr_op op, int64_t count, tsr_float16 *out, const tsr_float16 *a, const tsr_float16 *b)
{
    tsr_vector_loop *loop = tsr_loops_get()->apply[TSR_FLOAT32][op];
    _Alignas(VECTOR_BYTES) float wide[2][HALF_BATCH];
    for (int64_t at = 0; at < count; at += HALF_BATCH) {
        const int64_t taken = tsr_min64(count - at, HALF_BATCH);
        widen_batch(taken, wide[0], a + at);
        if (b) widen_batch(taken, wide[1], b + at);
        loop(taken, wide[0], wide[0], wide[1], NULL);
        narrow_batch(taken, out + at, wide[0]);
    }
}

/* It serves the operations whose operands and result are all float16. */
#define IF_HALVES_SAME_1(...) __VA_ARGS__
#define IF_HALVES_SAME_2(...) __VA_ARGS__
#define IF_HALVES_SAME_3(...)
#define IF_HALVES_REAL_1(...) __VA_ARGS__
#define IF_HALVES_BOOL_1(...)
#define IF_HALVES_BOOL_2(...)
#define IF_HALVES_ANY_1(...)
#define IF_HALVES_FLOAT64_2(...)

#define HALVES_LOOP(op, name, arity, kinds, result, ...)                                                               \
    IF_HALVES_##result##_##arity(static void name##_of_halves(int64_t count, void *out, const void *first,             \
                                                              const void *second, const void *third) {                 \
        (void)third;                                                                                                   \
        through_float32(TSR_OP_##op, count, out, first, (arity) == 2 ? second : NULL);                                 \
    })
TSR_OPERATIONS(HALVES_LOOP)

#define HALVES_ENTRY(op, name, arity, kinds, result, ...)                                                              \
    IF_HALVES_##result##_##arity([TSR_OP_##op] = name##_of_halves, )

static inline void fill_halves(tsr_loops *loops)
{
    static tsr_vector_loop *const of_halves[TSR_OP_COUNT] = {TSR_OPERATIONS(HALVES_ENTRY)};
    for (int op = 0; op < TSR_OP_COUNT; op++)
        if (of_halves[op] && op != TSR_OP_NEXTAFTER && loops->apply[TSR_FLOAT16][op])
            loops->apply[TSR_FLOAT16][op] = of_halves[op];
}

#endif
#endif

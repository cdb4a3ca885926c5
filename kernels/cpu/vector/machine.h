/* What differs between the instruction sets that loops.c is compiled for.
 * LARGER and SMALLER take vectors of uint32_t, WIDEN half a vector of floats, and SUBTRACT vectors of doubles. */
#ifndef TSR_KERNELS_CPU_VECTOR_MACHINE_H
#define TSR_KERNELS_CPU_VECTOR_MACHINE_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#if defined(TSR_LOOPS_AVX512)
#include <immintrin.h>
#define FILL tsr_loops_fill_avx512
#define ISA TSR_ISA_AVX512
#define ISA_NAME "AVX-512"
#define VECTOR_BYTES 64
#define STREAM(to, from) _mm512_stream_si512(to, _mm512_loadu_si512(from))
#define LARGER(a, b) _mm512_max_epu32((__m512i)(a), (__m512i)(b))
#define SMALLER(a, b) _mm512_min_epu32((__m512i)(a), (__m512i)(b))
#define WIDEN(a) _mm512_cvtps_pd(a)
/* The same bits as a - b. Some processors do it in their multipliers, which leaves their adders free. */
#define SUBTRACT(a, b) _mm512_fnmadd_pd(b, _mm512_set1_pd(1), a)
#elif defined(TSR_LOOPS_AVX2)
#include <immintrin.h>
#define FILL tsr_loops_fill_avx2
#define ISA TSR_ISA_AVX2
#define ISA_NAME "AVX2"
#define VECTOR_BYTES 32
#define STREAM(to, from) _mm256_stream_si256(to, _mm256_loadu_si256(from))
#define LARGER(a, b) _mm256_max_epu32((__m256i)(a), (__m256i)(b))
#define SMALLER(a, b) _mm256_min_epu32((__m256i)(a), (__m256i)(b))
#define WIDEN(a) _mm256_cvtps_pd(a)
#define SUBTRACT(a, b) subtract_by_multiplier(a, b)
/* Written out, since with -mfma gcc would also fuse the products of complex numbers. */
static inline __m256d subtract_by_multiplier(__m256d a, __m256d b)
{
    __asm__("vfnmadd231pd %2, %1, %0" : "+x"(a) : "x"(b), "xm"(_mm256_set1_pd(1)));
    return a;
}
#else
#define FILL tsr_loops_fill_baseline
#define ISA TSR_ISA_BASELINE
#define VECTOR_BYTES 16
#define LARGER(a, b) ((a) ^ (((a) ^ (b)) & (__typeof__(a))((b) > (a))))
#define SMALLER(a, b) ((a) ^ (((a) ^ (b)) & (__typeof__(a))((b) < (a))))
#define WIDEN(a) __builtin_convertvector(a, doubles)
#define SUBTRACT(a, b) ((a) - (b))
#ifdef __x86_64__
#include <emmintrin.h>
#define ISA_NAME "SSE2"
#define STREAM(to, from) _mm_stream_si128(to, _mm_loadu_si128(from))
#else
#define ISA_NAME "baseline"
#define STREAM(to, from) memcpy(to, from, VECTOR_BYTES)
#endif
#endif

/* A result may replace its own operand, but no other. Without being told, gcc would run that case unvectorised. */
#ifdef __clang__
#define INDEPENDENT
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

/* It marks a function that calls fma(). The rest of the AVX2 loops must be compiled without that instruction. */
#define USES_FMA __attribute__((target("fma")))

typedef float floats __attribute__((vector_size(VECTOR_BYTES)));
typedef double doubles __attribute__((vector_size(VECTOR_BYTES)));

/* Set each lane k of `out` to lane `index` of `a` followed by `b`. They are vectors of integers; `index` may use k. */
#ifdef __clang__
#define SHUFFLE(out, a, b, lanes, index)                                                                               \
    for (int k = 0; k < (lanes); k++) (out)[k] = ((index) < (lanes) ? (a) : (b))[(index) % (lanes)]
#else
#define SHUFFLE(out, a, b, lanes, index)                                                                               \
    _Pragma("GCC unroll 16") for (int k = 0; k < (lanes); k++)(out)[k] = (index);                                      \
    (out) = __builtin_shuffle(a, b, out)
#endif

/* Whether there are elements, and all have the same bytes, as they do when a scalar has been spread over a tile. */
static inline bool is_uniform(int64_t count, const void *elements, size_t size)
{
    return count > 0 && memcmp(elements, (const char *)elements + size, (size_t)(count - 1) * size) == 0;
}

/* Add with wrapping. Written out, since gcc makes seven instructions of these two. */
static inline bool add_overflows(int64_t *to, int64_t value) // NOLINT(readability-non-const-parameter)
{
#ifdef __x86_64__
    bool overflows;
    __asm__("add %2, %0" : "+m"(*to), "=@cco"(overflows) : "r"(value));
    return overflows;
#else
    return __builtin_add_overflow(*to, value, to);
#endif
}

static inline void stream_vector(void *to, const void *from)
{
    STREAM(to, from);
}

static inline void stream_fence(void)
{
#ifdef __x86_64__
    _mm_sfence();
#endif
}

#endif

/* What differs between the instruction sets that loops.c is compiled for. */
#ifndef TSR_KERNELS_VECTOR_MACHINE_H
#define TSR_KERNELS_VECTOR_MACHINE_H

#include <string.h>

#if defined(TSR_LOOPS_AVX512)
#include <immintrin.h>
#define FILL tsr_loops_fill_avx512
#define ISA TSR_ISA_AVX512
#define ISA_NAME "AVX-512"
#define VECTOR_BYTES 64
#define STREAM(to, from) _mm512_stream_si512(to, _mm512_loadu_si512(from))
#elif defined(TSR_LOOPS_AVX2)
#include <immintrin.h>
#define FILL tsr_loops_fill_avx2
#define ISA TSR_ISA_AVX2
#define ISA_NAME "AVX2"
#define VECTOR_BYTES 32
#define STREAM(to, from) _mm256_stream_si256(to, _mm256_loadu_si256(from))
#else
#define FILL tsr_loops_fill_baseline
#define ISA TSR_ISA_BASELINE
#define VECTOR_BYTES 16
#ifdef __x86_64__
#include <emmintrin.h>
#define ISA_NAME "SSE2"
#define STREAM(to, from) _mm_stream_si128(to, _mm_loadu_si128(from))
#else
#define ISA_NAME "baseline"
#define STREAM(to, from) memcpy(to, from, VECTOR_BYTES)
#endif
#endif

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

/* What one element is in C, CUDA and OpenCL C, and the vocabulary of the operation table.
 *
 * The files of this folder are compiled into the library and are also the start of every generated program, so they
 * keep to what the three languages share. After this one, a kind's file is read once for each of its dtypes, with T
 * defined as the dtype, such as tsr_int8. It defines:
 *
 *     tsr_int8_add(a, b)        each row of the table
 *     tsr_int8_identity_add()   the identity of each fold
 *     tsr_int8_canonical(x)     x, with any NaN replaced by the positive one that has no payload
 *     tsr_int8_from_...(x)      what the casts are made of: tsr_float32_to(tsr_int8, x) is astype(x, int8) */

#if defined(__OPENCL_VERSION__) || defined(__OPENCL_C_VERSION__)
#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define TSR_HAS_FLOAT64
#endif
typedef char tsr_int8;
typedef long tsr_int64;
typedef unsigned long tsr_uint64;
#define TSR_FUNCTION static inline
#define TSR_PAIR(bytes)
#define TSR_INFINITY INFINITY
#define TSR_NAN NAN
#define M(function) function
#elif defined(__CUDACC__)
#pragma nv_diag_suppress 177 /* This is the warning that a function is never used. */
#define TSR_HAS_FLOAT64
typedef signed char tsr_int8;
typedef long long tsr_int64;
typedef unsigned long long tsr_uint64;
#define TSR_FUNCTION static __device__ inline
#define TSR_PAIR(bytes) __align__(bytes)
#define TSR_INFINITY __int_as_float(0x7f800000)
#define TSR_NAN __int_as_float(0x7fc00000)
#define M(function) function
#else
#include <math.h>
#include <stdint.h>
#define TSR_HAS_FLOAT64
typedef int8_t tsr_int8;
typedef int64_t tsr_int64;
typedef uint64_t tsr_uint64;
#define TSR_FUNCTION static inline __attribute__((unused))
#define TSR_PAIR(bytes)
#define TSR_INFINITY INFINITY
#define TSR_NAN NAN
#define M(function) _Generic((R)0, float : function##f, default : (function))
#endif

/* A value has the type that it has in memory: a float16 is its bits. */
typedef unsigned char tsr_bool, tsr_uint8;
typedef short tsr_int16;
typedef unsigned short tsr_uint16, tsr_float16;
typedef int tsr_int32;
typedef unsigned int tsr_uint32;
typedef float tsr_float32, tsr_float32_part, tsr_complex64_part;
typedef struct TSR_PAIR(8) tsr_complex64 {
    float re, im;
} tsr_complex64;
#ifdef TSR_HAS_FLOAT64
typedef double tsr_float64, tsr_float64_part, tsr_complex128_part;
typedef struct TSR_PAIR(16) tsr_complex128 {
    double re, im;
} tsr_complex128;
#endif
typedef tsr_uint32 tsr_bool_work, tsr_int8_work, tsr_int16_work, tsr_int32_work;
typedef tsr_uint32 tsr_uint8_work, tsr_uint16_work, tsr_uint32_work;
typedef tsr_uint64 tsr_int64_work, tsr_uint64_work;

/* F(name) is a function of T, and M(name) one of the maths library. R is the type of T's real part. W is an unsigned
 * type that holds T and is never promoted, so that arithmetic in it wraps. NONE fills a column that no dtype uses. */
#define TSR_PASTE(left, right) left##right
#define TSR_JOIN(left, right) TSR_PASTE(left, right)
#define F(name) TSR_JOIN(T, _##name)
#define R TSR_JOIN(T, _part)
#define W TSR_JOIN(T, _work)
#define NONE a

/* Powers of two that take values away from the ends of their range. They are macros, since a device without float64
 * must not see a double. The square of a power's scale spans the subnormals. A size's scale brings all that lies beyond
 * its limit, or within 1 over it, to where squares are normal. */
#define tsr_float32_power_scale 0x1p12F
#define tsr_float64_power_scale 0x1p28
#define tsr_float32_size_limit 0x1p50F
#define tsr_float32_size_scale 0x1p90F
#define tsr_float64_size_limit 0x1p450
#define tsr_float64_size_scale 0x1p600

/* The functions of a complex dtype come after those of its parts, and borrow this one. */
#define tsr_complex64_length tsr_float32_length
#define tsr_complex128_length tsr_float64_length

#define TSR_PARAMETERS_1 T a
#define TSR_PARAMETERS_2 T a, T b
#define TSR_PARAMETERS_3 tsr_bool c, T a, T b
#define TSR_UNUSED_1 (void)a
#define TSR_UNUSED_2 (void)a, (void)b
#define TSR_UNUSED_3 (void)c
#define TSR_DEFINE(type, suffix, arity, value)                                                                         \
    TSR_FUNCTION type TSR_JOIN(T, suffix)(TSR_PARAMETERS_##arity)                                                      \
    {                                                                                                                  \
        TSR_UNUSED_##arity;                                                                                            \
        return value;                                                                                                  \
    }

#define tsr_bool_to(type, x) type##_from_int64(x)
#define tsr_int8_to(type, x) type##_from_int64(x)
#define tsr_int16_to(type, x) type##_from_int64(x)
#define tsr_int32_to(type, x) type##_from_int64(x)
#define tsr_int64_to(type, x) type##_from_int64(x)
#define tsr_uint8_to(type, x) type##_from_int64(x)
#define tsr_uint16_to(type, x) type##_from_int64(x)
#define tsr_uint32_to(type, x) type##_from_int64(x)
#define tsr_uint64_to(type, x) type##_from_uint64(x)
#define tsr_float16_to(type, x) type##_from_float32(tsr_float16_widen(x), 0)
#define tsr_float32_to(type, x) type##_from_float32(x, 0)
#define tsr_float64_to(type, x) type##_from_float64(x, 0)
#define tsr_complex64_to(type, x) type##_from_float32((x).re, (x).im)
#define tsr_complex128_to(type, x) type##_from_float64((x).re, (x).im)

/* Philox4x32-10: Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3", SC11. */
typedef struct tsr_philox_words {
    tsr_uint32 x, y, z, w;
} tsr_philox_words;

TSR_FUNCTION tsr_philox_words tsr_philox(tsr_philox_words counter, tsr_uint32 key_low, tsr_uint32 key_high)
{
    for (int step = 0; step < 10; step++) {
        const tsr_uint64 first = (tsr_uint64)counter.x * 0xd2511f53U;
        const tsr_uint64 second = (tsr_uint64)counter.z * 0xcd9e8d57U;
        counter.x = (tsr_uint32)(second >> 32) ^ counter.y ^ key_low;
        counter.y = (tsr_uint32)second;
        counter.z = (tsr_uint32)(first >> 32) ^ counter.w ^ key_high;
        counter.w = (tsr_uint32)first;
        key_low += 0x9e3779b9U;
        key_high += 0xbb67ae85U;
    }
    return counter;
}

#ifdef TSR_HAS_FLOAT64
/* The top 53 bits of two words, as a fraction. */
TSR_FUNCTION double tsr_philox_fraction(tsr_uint32 high, tsr_uint32 low)
{
    return (double)(tsr_int64)((((tsr_uint64)high << 32) | low) >> 11) * (1.0 / 9007199254740992.0);
}

TSR_FUNCTION tsr_philox_words tsr_philox_at(tsr_uint64 index, tsr_uint64 seed)
{
    const tsr_philox_words counter = {(tsr_uint32)index, (tsr_uint32)(index >> 32), 0, 0};
    return tsr_philox(counter, (tsr_uint32)seed, (tsr_uint32)(seed >> 32));
}

TSR_FUNCTION double tsr_philox_uniform(tsr_uint64 index, tsr_uint64 seed)
{
    const tsr_philox_words words = tsr_philox_at(index, seed);
    return tsr_philox_fraction(words.y, words.x);
}

/* The next two are series in the operations that IEEE 754 rounds exactly, so that all devices give the same bits. */

/* -log(x) for x from 2^-53 to 1. Powers of two bring x between sqrt(1/2) and sqrt(2), where log x = 2 atanh s. */
TSR_FUNCTION double tsr_series_minus_log(double x)
{
    double doublings = 0, sum = 0;
    for (int step = 0; step < 6; step++) {
        const double scaled = x * (double)((tsr_int64)1 << (32 >> step));
        doublings += scaled < 1.4142135623730951 ? (double)(32 >> step) : 0.0;
        x = scaled < 1.4142135623730951 ? scaled : x;
    }
    const double s = (x - 1) / (x + 1);
    for (int k = 10; k >= 0; k--) sum = sum * (s * s) + 1.0 / (2 * k + 1);
    return doublings * 0.6931471805599453 - 2 * s * sum;
}

/* sin(x) for x from -pi/2 to pi/2. */
TSR_FUNCTION double tsr_series_sine(double x)
{
    double sum = 1;
    for (int k = 10; k > 0; k--) sum = 1 - sum * (x * x) * (1.0 / (2 * k * (2 * k + 1)));
    return x * sum;
}

/* The transform of Box and Muller. */
TSR_FUNCTION double tsr_philox_normal(tsr_uint64 index, tsr_uint64 seed)
{
    const tsr_philox_words words = tsr_philox_at(index, seed);
    const double radius = sqrt(2 * tsr_series_minus_log(1 - tsr_philox_fraction(words.y, words.x)));
    return radius * tsr_series_sine((tsr_philox_fraction(words.w, words.z) - 0.5) * 3.141592653589793);
}
#endif

/* The product loops of one instruction set. Unlike the elementwise loops, they may use fused multiply-adds. */
#include "kernels/cpu/products.h"

#include "kernels/cpu/vector/machine.h"

/* A block keeps SUMS vectors in registers, which is half of those that there are. */
enum { SUMS = VECTOR_BYTES == 64 ? 16 : 8, MOST_ROWS = 8, MOST_VECTORS = 4, DOT_ROWS = 4 };

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED(i, count) _Pragma("GCC unroll 16") for (int i = 0, i##_count = (count); i < i##_count; i++)

#define PASTE(name, real, lanes) name##_##real##_##lanes
#define JOIN(name, real, lanes) PASTE(name, real, lanes)
#define NAME(name) JOIN(name, REAL, LANES)
#define HALVED(name) JOIN(name, REAL, HALF)
#define SCALAR(name) JOIN(name, REAL, 1)
#define TYPED(name) JOIN(name, REAL, all)

/* `sign` is -1 if just one operand is conjugated, and otherwise 1. Plain sums are stored as they are. */
#define DEFINE_FACTORS                                                                                                 \
    typedef struct {                                                                                                   \
        REAL alpha[2], beta[2], sign;                                                                                  \
        bool reads_c, is_plain;                                                                                        \
    } TYPED(factors);                                                                                                  \
    INLINE TYPED(factors) TYPED(read_factors)(const tsr_matrix_product *p, bool is_complex)                            \
    {                                                                                                                  \
        TYPED(factors) factors = {.sign = p->a.conjugate == p->b.conjugate ? 1 : -1, .reads_c = p->beta != NULL};      \
        memcpy(factors.alpha, p->alpha, sizeof factors.alpha);                                                         \
        if (p->beta) memcpy(factors.beta, p->beta, sizeof factors.beta);                                               \
        const bool is_unscaled = factors.alpha[0] == 1 && (!is_complex || factors.alpha[1] == 0);                      \
        factors.is_plain = is_unscaled && !p->beta && !p->b.conjugate;                                                 \
        return factors;                                                                                                \
    }

/* Only the loops that the table names are compiled. */
#define STRIP(name, vectors, is_complex)                                                                               \
    __attribute__((unused)) static void NAME(name)(const tsr_matrix_product *p, int64_t column)                        \
    {                                                                                                                  \
        NAME(strip)(p, column, vectors, is_complex);                                                                   \
    }

/* NOLINTBEGIN(readability-duplicate-include) */
#define REAL float
DEFINE_FACTORS
#define LANES 1
#include "kernels/cpu/vector/product_loops.h"
#define LANES 2
#define HALF 1
#include "kernels/cpu/vector/product_loops.h"
#define LANES 4
#define HALF 2
#include "kernels/cpu/vector/product_loops.h"
#if VECTOR_BYTES >= 32
#define LANES 8
#define HALF 4
#include "kernels/cpu/vector/product_loops.h"
#endif
#if VECTOR_BYTES >= 64
#define LANES 16
#define HALF 8
#include "kernels/cpu/vector/product_loops.h"
#endif
#undef REAL

#define REAL double
DEFINE_FACTORS
#define LANES 1
#include "kernels/cpu/vector/product_loops.h"
#define LANES 2
#define HALF 1
#include "kernels/cpu/vector/product_loops.h"
#if VECTOR_BYTES >= 32
#define LANES 4
#define HALF 2
#include "kernels/cpu/vector/product_loops.h"
#endif
#if VECTOR_BYTES >= 64
#define LANES 8
#define HALF 4
#include "kernels/cpu/vector/product_loops.h"
#endif
#undef REAL
/* NOLINTEND(readability-duplicate-include) */

/* The entries from 16 bytes on: one vector of each width, and then two and four of the widest. */
#if VECTOR_BYTES == 64
#define TABLE tsr_products_avx512
#define VECTORS(name, real, a, b, c) [4] = name##_##real##_##a, name##_##real##_##b, name##_##real##_##c
#define WIDEST(name, real, a, b, c) name##_##real##_##c
#elif VECTOR_BYTES == 32
#define TABLE tsr_products_avx2
#define VECTORS(name, real, a, b, c) [4] = name##_##real##_##a, name##_##real##_##b
#define WIDEST(name, real, a, b, c) name##_##real##_##b
#else
#define TABLE tsr_products_baseline
#define VECTORS(name, real, a, b, c) [4] = name##_##real##_##a
#define WIDEST(name, real, a, b, c) name##_##real##_##a
#endif
#define STRIPS(kind, ...) VECTORS(kind##_1, __VA_ARGS__), WIDEST(kind##_2, __VA_ARGS__), WIDEST(kind##_4, __VA_ARGS__)

const tsr_product_loops TABLE = {
    .strip = {[TSR_FLOAT32] = {[2] = real_1_float_1, real_1_float_2, STRIPS(real, float, 4, 8, 16)},
              [TSR_FLOAT64] = {[3] = real_1_double_1, STRIPS(real, double, 2, 4, 8)},
              [TSR_COMPLEX64] = {[3] = complex_1_float_2, STRIPS(complex, float, 4, 8, 16)},
              [TSR_COMPLEX128] = {STRIPS(complex, double, 2, 4, 8)}},
    .dots = {[TSR_FLOAT32] = {VECTORS(dots, float, 4, 8, 16)}, [TSR_FLOAT64] = {VECTORS(dots, double, 2, 4, 8)}},
};

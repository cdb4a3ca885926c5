/* Transposing blocks in vector registers. */
#ifndef TSR_KERNELS_CPU_VECTOR_TRANSPOSE_H
#define TSR_KERNELS_CPU_VECTOR_TRANSPOSE_H

#include <stdint.h>

#include "kernels/cpu/prefetch.h"
#include "kernels/cpu/vector/machine.h"

/* Set `out` to the elements of `a` and `b` by turns, from element `first` of each on. */
#define INTERLEAVE(out, a, b, first, lanes) SHUFFLE(out, a, b, lanes, (first) + k / 2 + k % 2 * (lanes))

/* Interleaving the first half of a square's rows with the second, once for each bit of its side, transposes it. */
#define TRANSPOSE(name, type)                                                                                          \
    static inline void name##_square(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t ahead)    \
    {                                                                                                                  \
        enum { LANES = VECTOR_BYTES / sizeof(type) };                                                                  \
        type __attribute__((vector_size(VECTOR_BYTES))) rows[LANES], mixed[LANES];                                     \
        _Pragma("GCC unroll 16") for (int i = 0; i < LANES; i++)                                                       \
        {                                                                                                              \
            memcpy(&rows[i], from + i * from_step, VECTOR_BYTES);                                                      \
            tsr_prefetch(from + i * from_step, ahead);                                                                 \
        }                                                                                                              \
        _Pragma("GCC unroll 4") for (int bit = 1; bit < LANES; bit *= 2)                                               \
        {                                                                                                              \
            _Pragma("GCC unroll 16") for (int i = 0; i < LANES; i++)                                                   \
            {                                                                                                          \
                INTERLEAVE(mixed[i], rows[i / 2], rows[i / 2 + LANES / 2], i % 2 * LANES / 2, LANES);                  \
            }                                                                                                          \
            _Pragma("GCC unroll 16") for (int i = 0; i < LANES; i++) rows[i] = mixed[i];                               \
        }                                                                                                              \
        _Pragma("GCC unroll 16") for (int i = 0; i < LANES; i++) memcpy(to + i * to_step, &rows[i], VECTOR_BYTES);     \
    }                                                                                                                  \
    static bool name(int64_t width, int64_t rows, char *to, int64_t to_step, const char *from, int64_t from_step,      \
                     int64_t ahead)                                                                                    \
    {                                                                                                                  \
        const int64_t size = sizeof(type), side = VECTOR_BYTES / size;                                                 \
        if (width < side || rows < side) return false;                                                                 \
        for (int64_t column = 0; column < width; column += side)                                                       \
            for (int64_t row = 0; row < rows; row += side) {                                                           \
                /* The last square of each side overlaps the one before. */                                            \
                const int64_t i = column < width - side ? column : width - side;                                       \
                const int64_t r = row < rows - side ? row : rows - side;                                               \
                name##_square(to + r * to_step + i * size, to_step, from + i * from_step + r * size, from_step,        \
                              ahead);                                                                                  \
            }                                                                                                          \
        return true;                                                                                                   \
    }

TRANSPOSE(transpose_4, int32_t)
TRANSPOSE(transpose_8, int64_t)

#endif

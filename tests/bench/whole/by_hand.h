/* Each step is what a careful programmer would write for one core: fused and vectorised, with no time tiling.
 *
 * A step is `void NAME(long n, void **a)`, for the program's size on a CPU. `a` holds the state, then the other arrays
 * in the order in which the program makes them, then one spare for each array of the state. A step may swap a spare
 * with its array. */
#ifndef TSR_BENCH_BY_HAND_H
#define TSR_BENCH_BY_HAND_H

#include <math.h>
#include <string.h>

/* The longest row fits in so many elements. */
enum { ROW = 4096 + 24 };

#define SWAP(x, y)                                                                                                     \
    do {                                                                                                               \
        __typeof__(x) kept = x;                                                                                        \
        x = y;                                                                                                         \
        y = kept;                                                                                                      \
    } while (0)
#define WRAP(i) (((i) + n) % n)
/* Run a statement at each x of a periodic row, with its neighbours w and e. */
#define PERIODIC(...)                                                                                                  \
    do {                                                                                                               \
        {                                                                                                              \
            const long x = 0, w = n - 1, e = 1;                                                                        \
            __VA_ARGS__;                                                                                               \
        }                                                                                                              \
        _Pragma("omp simd") for (long x = 1; x < n - 1; x++)                                                           \
        {                                                                                                              \
            const long w = x - 1, e = x + 1;                                                                           \
            __VA_ARGS__;                                                                                               \
        }                                                                                                              \
        {                                                                                                              \
            const long x = n - 1, w = n - 2, e = 0;                                                                    \
            __VA_ARGS__;                                                                                               \
        }                                                                                                              \
    } while (0)

#endif

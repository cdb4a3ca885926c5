/* The step of small_grid.tsr. */
#include "tests/bench/whole/by_hand.h"

void small_grid(long n, void **a)
{
    double *u = a[0], *v = a[1];
    for (long y = 1; y < n - 1; y++)
#pragma omp simd
        for (long i = y * n + 1; i < y * n + n - 1; i++) v[i] = 0.25 * (u[i - n] + u[i + n] + u[i - 1] + u[i + 1]);
    for (long y = 1; y < n - 1; y++) memcpy(u + y * n + 1, v + y * n + 1, 8 * (n - 2));
}

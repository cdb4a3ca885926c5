/* The step of column_sweep.tsr. */
#include "tests/bench/whole/by_hand.h"

void column_sweep(long n, void **a)
{
    double *d = a[0];
    const double *c = a[1];
    for (long k = 1; k < 80; k++)
#pragma omp simd
        for (long i = k * n * n; i < (k + 1) * n * n; i++) d[i] = (d[i] + c[i] * d[i - n * n]) / (1 + c[i]);
}

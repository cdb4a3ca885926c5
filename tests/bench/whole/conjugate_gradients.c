/* The step of conjugate_gradients.tsr. */
#include "tests/bench/whole/by_hand.h"

void conjugate_gradients(long n, void **a)
{
    static const double zero[ROW];
    double *u = a[0], *r = a[1], *p = a[2], *rr = a[3], *q = a[4], pq = 0, next = 0;
    for (long y = 0; y < n; y++) {
        const double *row = p + y * n, *below = y ? row - n : zero, *above = y < n - 1 ? row + n : zero;
        double *out = q + y * n;
#pragma omp simd
        for (long x = 1; x < n - 1; x++) out[x] = 4 * row[x] - below[x] - above[x] - row[x - 1] - row[x + 1];
        out[0] = 4 * row[0] - below[0] - above[0] - row[1];
        out[n - 1] = 4 * row[n - 1] - below[n - 1] - above[n - 1] - row[n - 2];
        for (long x = 0; x < n; x++) pq += row[x] * out[x];
    }
    const double alpha = *rr / pq;
    for (long i = 0; i < n * n; i++) r[i] -= alpha * q[i], next += r[i] * r[i];
    const double beta = next / *rr;
#pragma omp simd
    for (long i = 0; i < n * n; i++) u[i] += alpha * p[i], p[i] = r[i] + beta * p[i];
    *rr = next;
}

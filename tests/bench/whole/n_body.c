/* The step of n_body.tsr. */
#include "tests/bench/whole/by_hand.h"

void n_body(long n, void **a)
{
    double *x = a[0], *v = a[1];
    const double *m = a[2];
    for (long i = 0; i < n; i++) {
        double fx = 0, fy = 0, fz = 0;
        for (long j = 0; j < n; j++) {
            const double dx = x[3 * j] - x[3 * i], dy = x[3 * j + 1] - x[3 * i + 1], dz = x[3 * j + 2] - x[3 * i + 2];
            const double r2 = dx * dx + dy * dy + dz * dz + 0.01, pull = m[j] / (r2 * sqrt(r2));
            fx += dx * pull, fy += dy * pull, fz += dz * pull;
        }
        v[3 * i] += 0.001 * fx, v[3 * i + 1] += 0.001 * fy, v[3 * i + 2] += 0.001 * fz;
    }
    for (long i = 0; i < 3 * n; i++) x[i] += 0.001 * v[i];
}

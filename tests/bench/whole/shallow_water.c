/* The step of shallow_water.tsr. */
#include "tests/bench/whole/by_hand.h"

void shallow_water(long n, void **a)
{
    static double rows[3][4][ROW];
    const double *H = a[0], *U = a[1], *V = a[2];
    for (long j = -1; j <= n; j++) {
        const long here = WRAP(j) * n, above = WRAP(j + 1) * n, below = WRAP(j - 1) * n;
        double(*new)[ROW] = rows[(j + 3) % 3], (*mid)[ROW] = rows[(j + 2) % 3], (*old)[ROW] = rows[(j + 1) % 3];
        const double *h = H + here, *u = U + here, *v = V + here;
        PERIODIC(new[0][x] = 0.5 * (h[x] + h[e]) * u[x]; new[1][x] = 0.5 * (h[x] + H[above + x]) * v[x];
                 new[2][x] =
                     (0.1 + v[e] - v[x] - U[above + x] + u[x]) / (0.25 * (h[x] + h[e] + H[above + x] + H[above + e]));
                 new[3][x] = h[x] + 0.25 * (u[x] * u[x] + u[w] * u[w] + v[x] * v[x] + V[below + x] * V[below + x]));
        if (j < 1) continue;
        double *h2 = (double *)a[3] + below, *u2 = (double *)a[4] + below, *v2 = (double *)a[5] + below;
        PERIODIC(h2[x] = H[below + x] - 0.01 * (mid[0][x] - mid[0][w] + mid[1][x] - old[1][x]);
                 u2[x] = U[below + x] +
                         0.01 * (0.25 * (mid[2][x] * (mid[1][x] + mid[1][e]) + old[2][x] * (old[1][x] + old[1][e])) -
                                 mid[3][e] + mid[3][x]);
                 v2[x] = V[below + x] -
                         0.01 * (0.25 * (mid[2][x] * (mid[0][x] + new[0][x]) + mid[2][w] * (mid[0][w] + new[0][w])) +
                                 new[3][x] - mid[3][x]));
    }
    for (long i = 0; i < 3; i++) SWAP(a[i], a[3 + i]);
}

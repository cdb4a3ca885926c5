/* The step of heat.tsr. */
#include "tests/bench/whole/by_hand.h"

void heat(long n, void **a)
{
    const double *u = a[0];
    for (long z = 0; z < n; z++)
        for (long y = 0; y < n; y++) {
            const double *c = u + (z * n + y) * n, *s = u + (z * n + WRAP(y - 1)) * n,
                         *t = u + (z * n + WRAP(y + 1)) * n;
            const double *below = u + (WRAP(z - 1) * n + y) * n, *above = u + (WRAP(z + 1) * n + y) * n;
            double *out = (double *)a[1] + (z * n + y) * n;
            PERIODIC(out[x] = 0.4 * c[x] + 0.1 * (below[x] + above[x] + s[x] + t[x] + c[w] + c[e]));
        }
    SWAP(a[0], a[1]);
}

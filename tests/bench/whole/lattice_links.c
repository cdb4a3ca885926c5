/* The step of lattice_links.tsr. */
#include "tests/bench/whole/by_hand.h"

void lattice_links(long n, void **a)
{
    const double _Complex *s = a[0], *u = a[1];
    const long sites = n * n * n * n, stride[4] = {n * n * n, n * n, n, 1};
    long site = 0;
    for (long t = 0; t < n; t++)
        for (long x = 0; x < n; x++)
            for (long y = 0; y < n; y++)
                for (long z = 0; z < n; z++) {
                    const long at[4] = {t, x, y, z};
                    double _Complex sum[3] = {0};
#pragma GCC unroll 16
                    for (long d = 0; d < 4; d++) {
                        const double _Complex *link = u + 9 * (d * sites + site),
                                              *next = s + 3 * (site + (at[d] == n - 1 ? 1 - n : 1) * stride[d]);
#pragma GCC unroll 16
                        for (long i = 0; i < 3; i++)
                            sum[i] += link[3 * i] * next[0] + link[3 * i + 1] * next[1] + link[3 * i + 2] * next[2];
                    }
                    memcpy((double _Complex *)a[2] + 3 * site++, sum, sizeof sum);
                }
    SWAP(a[0], a[2]);
}

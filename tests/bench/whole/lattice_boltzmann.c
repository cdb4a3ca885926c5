/* The step of lattice_boltzmann.tsr. */
#include "tests/bench/whole/by_hand.h"

void lattice_boltzmann(long n, void **a)
{
    static const double cx[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, cy[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
    static const double weight[9] = {16, 4, 4, 4, 4, 1, 1, 1, 1};
    static double row[9][ROW];
    const double *f = a[0];
    for (long y = 0; y < n; y++) {
#pragma omp simd
        for (long x = 0; x < n; x++) {
            double rho = 0, ux = 0, uy = 0;
#pragma GCC unroll 16
            for (long k = 0; k < 9; k++) {
                const double v = f[(k * n + y) * n + x];
                rho += v, ux += v * cx[k], uy += v * cy[k];
            }
            ux /= rho, uy /= rho;
#pragma GCC unroll 16
            for (long k = 0; k < 9; k++) {
                const double v = f[(k * n + y) * n + x], cu = cx[k] * ux + cy[k] * uy;
                row[k][x] =
                    v + 1.2 * (weight[k] / 36 * rho * (1 + 3 * cu + 4.5 * cu * cu - 1.5 * (ux * ux + uy * uy)) - v);
            }
        }
        for (long k = 0; k < 9; k++) {
            double *to = (double *)a[4] + (k * n + WRAP(y + (long)cy[k])) * n;
            const long shift = WRAP((long)cx[k]);
            memcpy(to + shift, row[k], 8 * (n - shift));
            memcpy(to, row[k] + n - shift, 8 * shift);
        }
    }
    SWAP(a[0], a[4]);
}

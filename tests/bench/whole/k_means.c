/* The step of k_means.tsr. */
#include "tests/bench/whole/by_hand.h"

/* It multiplies by the whole membership matrix, as the program does. */
void k_means(long n, void **a)
{
    double *c = a[0], across[16][32], total[32][16] = {{0}}, count[32] = {0};
    for (long k = 0; k < 32; k++)
        for (long f = 0; f < 16; f++) across[f][k] = c[k * 16 + f];
    for (long i = 0; i < n; i++) {
        const double *x = (double *)a[1] + 16 * i;
        double distance[32];
#pragma omp simd
        for (long k = 0; k < 32; k++) {
            double sum = 0;
#pragma GCC unroll 16
            for (long f = 0; f < 16; f++) sum += (x[f] - across[f][k]) * (x[f] - across[f][k]);
            distance[k] = sum;
        }
        long nearest = 0;
        for (long k = 0; k < 32; k++) nearest = distance[k] < distance[nearest] ? k : nearest;
        count[nearest]++;
        for (long k = 0; k < 32; k++)
#pragma omp simd
            for (long f = 0; f < 16; f++) total[k][f] += (k == nearest) * x[f];
    }
    for (long k = 0; k < 32; k++)
        for (long f = 0; f < 16; f++) c[k * 16 + f] = total[k][f] / fmax(count[k], 1);
}

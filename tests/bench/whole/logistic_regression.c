/* The step of logistic_regression.tsr. */
#include "tests/bench/whole/by_hand.h"

void logistic_regression(long n, void **a)
{
    double *w = a[0], gradient[100] = {0};
    for (long first = 0; first < n; first += 40) { /* n is a multiple of 40 */
        const double *x = (double *)a[1] + 100 * first, *y = (double *)a[2] + first;
        double error[40] = {0};
        for (long i = 0; i < 40; i++)
            for (long j = 0; j < 100; j++) error[i] += x[100 * i + j] * w[j];
#pragma omp simd
        for (long i = 0; i < 40; i++) error[i] = 1 / (1 + exp(-error[i])) - y[i];
        for (long i = 0; i < 40; i++)
#pragma omp simd
            for (long j = 0; j < 100; j++) gradient[j] += x[100 * i + j] * error[i];
    }
    for (long j = 0; j < 100; j++) w[j] -= gradient[j] / n;
}

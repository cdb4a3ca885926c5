/* The step of softmax.tsr. */
#include "tests/bench/whole/by_hand.h"

void softmax(long n, void **a)
{
    for (long i = 0; i < n; i++) {
        float *row = (float *)a[0] + i * 1024, most = row[0], total = 0;
#pragma omp simd reduction(max : most)
        for (long j = 0; j < 1024; j++) most = row[j] > most ? row[j] : most;
#pragma omp simd
        for (long j = 0; j < 1024; j++) row[j] = expf(row[j] - most);
        for (long j = 0; j < 1024; j++) total += row[j];
        for (long j = 0; j < 1024; j++) row[j] = 512 * row[j] / total;
    }
}

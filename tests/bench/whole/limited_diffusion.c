/* The step of limited_diffusion.tsr. */
#include "tests/bench/whole/by_hand.h"

static inline double limited(double flux, double slope)
{
    return flux * slope > 0 ? 0 : flux;
}

void limited_diffusion(long n, void **a)
{
    static double p[392][392], lap[392][392];
    for (long k = 0; k < 64; k++) {
        double *plane = (double *)a[0] + k * n * n;
        const double *c = (double *)a[1] + k * n * n;
        for (long y = 0; y < n; y++) memcpy(&p[y + 2][2], plane + y * n, 8 * n);
        for (long y = 1; y < n + 3; y++)
#pragma omp simd
            for (long x = 1; x < n + 3; x++)
                lap[y][x] = 4 * p[y][x] - p[y + 1][x] - p[y - 1][x] - p[y][x + 1] - p[y][x - 1];
        for (long y = 2; y < n + 2; y++)
#pragma omp simd
            for (long x = 2; x < n + 2; x++)
                plane[(y - 2) * n + x - 2] =
                    p[y][x] - c[(y - 2) * n + x - 2] * (limited(lap[y + 1][x] - lap[y][x], p[y + 1][x] - p[y][x]) -
                                                        limited(lap[y][x] - lap[y - 1][x], p[y][x] - p[y - 1][x]) +
                                                        limited(lap[y][x + 1] - lap[y][x], p[y][x + 1] - p[y][x]) -
                                                        limited(lap[y][x] - lap[y][x - 1], p[y][x] - p[y][x - 1]));
    }
}

/* Race a contraction in Tessera against the two limits of one core: the words are its flops, which are done at the rate
 * of OpenBLAS's DGEMM, and its bytes, which are moved at the rate at which memcpy reads and writes. */
#include <cblas.h>
#include <stdlib.h>
#include <string.h>

#include "tests/bench/support/bench.h"

enum { SIDE = 1536, HALF_BYTES = 128 << 20 };

static void multiply(void *memory)
{
    double *a = memory, *b = a + (ptrdiff_t)SIDE * SIDE, *c = b + (ptrdiff_t)SIDE * SIDE;
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, SIDE, SIDE, SIDE, 1, a, SIDE, b, SIDE, 0, c, SIDE);
}

static void copy(void *memory)
{
    memcpy((char *)memory + HALF_BYTES, memory, HALF_BYTES);
}

int main(int argc, char **argv)
{
    const bench_work work = bench_start(argc, argv);
    if (!work.words[0] || !work.words[1]) bench_fail("give the flops and the bytes");
    void *memory = bench_allocate((size_t)2 * HALF_BYTES);
    bench_side sides[] = {bench_tessera(&work),
                          {"dgemm", strtod(work.words[0], NULL) / (2.0 * SIDE * SIDE * SIDE), memory, .run = multiply},
                          {"copy", strtod(work.words[1], NULL) / (2.0 * HALF_BYTES), memory, .run = copy}};
    bench_race(sides, 3);
    bench_tessera_release(&sides[0]);
    free(memory);
    MPI_Finalize();
    return 0;
}

/* Race a running sum of a float64 vector against a hand-written one: scan --program TEXT --in a:... --out b:... */
#include <stdlib.h>

#include "tests/bench/support/bench.h"

typedef struct vectors {
    const bench_work *work;
    bench_block terms, sums;
} vectors;

/* Each rank first totals its own terms, which only reads them, so that the sums are written once. */
static void run(void *state)
{
    const vectors *self = state;
    const double *terms = self->terms.data;
    double *sums = self->sums.data, own = 0, before = 0;
    const int64_t count = bench_count(&self->terms), totalled = self->work->rank + 1 < self->work->ranks ? count : 0;
#pragma omp simd reduction(+ : own)
    for (int64_t i = 0; i < totalled; i++) own += terms[i];
    MPI_Exscan(&own, &before, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    double total = self->work->rank > 0 ? before : 0;
    for (int64_t i = 0; i < count; i++) sums[i] = total += terms[i];
}

static void check(void *state, bench_checksum *part)
{
    bench_add_checksum(&((vectors *)state)->sums, part);
}

int main(int argc, char **argv)
{
    const bench_work work = bench_start(argc, argv);
    if (work.input_count != 1 || work.output_count != 1) bench_fail("usage: scan --program TEXT --in A --out B");
    vectors by_hand = {&work, bench_slab(work.inputs, work.rank, work.ranks),
                       bench_slab(work.outputs, work.rank, work.ranks)};
    bench_fill(&by_hand.terms, 0);
    bench_side sides[] = {bench_tessera(&work), {.name = "by hand", .state = &by_hand, .run = run, .check = check}};
    bench_race(sides, 2);
    bench_tessera_release(sides);
    free(by_hand.terms.data);
    free(by_hand.sums.data);
    MPI_Finalize();
    return 0;
}

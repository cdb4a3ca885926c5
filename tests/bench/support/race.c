#include <math.h>
#include <stdlib.h>

#include "bench.h"

enum { MAX_SIDES = 16, LEAST_ROUNDS = 3 };
static const double shortest_sample = 0.005;

static double slowest(double seconds)
{
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return seconds;
}

double bench_sample(const bench_side *side, int calls)
{
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    for (int call = 0; call < calls; call++) side->run(side->state);
    if (side->finish) side->finish(side->state);
    return slowest(MPI_Wtime() - start) / calls;
}

static void report(const bench_side *side, double seconds)
{
    bench_checksum checksum = {0, 0};
    char note[256] = "";
    int rank;
    if (side->check) side->check(side->state, &checksum);
    if (side->note) side->note(side->state, note, sizeof note);
    MPI_Allreduce(MPI_IN_PLACE, &checksum, 2, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (!isfinite(checksum.absolute)) bench_fail("a result is not finite");
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank != 0) return;
    printf("{\"side\": \"%s\", \"seconds\": %.6g, \"note\": \"%s\"", side->name, seconds, note);
    if (side->check) printf(", \"checksum\": [%.17g, %.17g]", checksum.sum, checksum.absolute);
    puts("}");
}

void bench_race(const bench_side *sides, int count)
{
    const char *setting = getenv("BENCH_SECONDS");
    const double budget = count * (setting ? strtod(setting, NULL) : 1);
    double best[MAX_SIDES];
    if (count > MAX_SIDES) bench_fail("too many sides");
    for (int i = 0; i < count; i++) {
        bench_sample(&sides[i], 1);
        best[i] = bench_sample(&sides[i], 1);
    }
    const double start = MPI_Wtime();
    for (int round = 1; round < LEAST_ROUNDS || slowest(MPI_Wtime() - start) < budget; round++) {
        for (int i = 0; i < count; i++) {
            const int calls = (int)ceil(shortest_sample / fmax(best[i], 1e-8));
            best[i] = fmin(best[i], bench_sample(&sides[i], calls));
        }
    }
    for (int i = 0; i < count; i++) report(&sides[i], best[i] * (sides[i].scale > 0 ? sides[i].scale : 1));
}

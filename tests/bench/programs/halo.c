/* Race the explicit halo exchange against hand-written MPI: halo N, for the faces of a periodic block of N^3 a rank.
 * The ranks lie along the first axis, and the other two wrap round within a rank. */
#include <stdlib.h>
#include <string.h>

#include "tests/bench/support/bench.h"

typedef struct grid {
    const bench_work *work;
    int64_t n;
    bench_block memory; /* with the ghosts */
    double *sent, *received;
    tsr_halo *halo;
} grid;

static double *row(const grid *g, int64_t i, int64_t j)
{
    return (double *)g->memory.data + (i * (g->n + 2) + j) * (g->n + 2) + 1;
}

static void by_hand(void *state)
{
    const grid *g = state;
    const int64_t n = g->n;
    const size_t bytes = (size_t)n * sizeof(double);
    const int rank = g->work->rank, ranks = g->work->ranks, count = (int)(n * n);
    const int neighbours[] = {(rank + ranks - 1) % ranks, (rank + 1) % ranks};
    MPI_Request requests[4];
    for (int side = 0; side < 2; side++) {
        MPI_Irecv(g->received + side * n * n, count, MPI_DOUBLE, neighbours[side], !side, MPI_COMM_WORLD,
                  &requests[side]);
        for (int64_t j = 0; j < n; j++) memcpy(g->sent + (side * n + j) * n, row(g, side ? n : 1, j + 1), bytes);
        MPI_Isend(g->sent + side * n * n, count, MPI_DOUBLE, neighbours[side], side, MPI_COMM_WORLD,
                  &requests[2 + side]);
    }
    for (int64_t i = 1; i <= n; i++) {
        memcpy(row(g, i, 0), row(g, i, n), bytes);
        memcpy(row(g, i, n + 1), row(g, i, 1), bytes);
        for (int64_t j = 1; j <= n; j++) {
            row(g, i, j)[-1] = row(g, i, j)[n - 1];
            row(g, i, j)[n] = row(g, i, j)[0];
        }
    }
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    for (int side = 0; side < 2; side++)
        for (int64_t j = 0; j < n; j++)
            memcpy(row(g, side ? n + 1 : 0, j + 1), g->received + (side * n + j) * n, bytes);
}

static void by_tessera(void *state)
{
    bench_ok(tsr_halo_exchange(((grid *)state)->halo, TSR_HALO_FILL));
}

static void add_checksum(void *state, bench_checksum *part)
{
    bench_add_checksum(&((grid *)state)->memory, part);
}

int main(int argc, char **argv)
{
    const bench_work work = bench_start(argc, argv);
    const int64_t n = work.words[0] ? strtol(work.words[0], NULL, 10) : 0;
    if (n < 1 || n > 1024) bench_fail("usage: halo N [trust]");
    const bench_array padded = {"u", TSR_FLOAT64, 3, {(n + 2) * work.ranks, n + 2, n + 2}};
    grid grids[2];
    for (int i = 0; i < 2; i++) {
        grids[i] = (grid){&work, n, .memory = bench_slab(&padded, work.rank, work.ranks)};
        bench_fill(&grids[i].memory, 0);
    }
    grids[0].sent = bench_allocate((size_t)(4 * n * n) * sizeof(double));
    grids[0].received = grids[0].sent + 2 * n * n;

    tsr_context *ctx = NULL;
    tsr_tensor *u = NULL;
    bench_ok(tsr_context_create(MPI_COMM_WORLD,
                                TSR_OPTIONS(tsr_context_options, .device = "native", .threads = work.threads,
                                            .trusts_ranks = work.words[1] != NULL),
                                &ctx));
    bench_ok(tsr_tensor_adopt(ctx, TSR_FLOAT64, 3, NULL, NULL, (int64_t[]){n, n, n}, grids[1].memory.data,
                              TSR_OPTIONS(tsr_adopt_options, .ghosts_before = {1, 1, 1}, .ghosts_after = {1, 1, 1}),
                              &u));
    bench_ok(tsr_halo_create(1, &u, TSR_OPTIONS(tsr_halo_options, .periodic = {1, 1, 1}), &grids[1].halo));
    const bench_side sides[] = {{.name = "hand-written", .state = &grids[0], .run = by_hand, .check = add_checksum},
                                {.name = "tessera", .state = &grids[1], .run = by_tessera, .check = add_checksum}};
    bench_race(sides, 2);
    tsr_halo_release(grids[1].halo);
    tsr_tensor_release(u);
    tsr_context_release(ctx);
    free(grids[0].sent);
    for (int i = 0; i < 2; i++) free(grids[i].memory.data);
    MPI_Finalize();
    return 0;
}

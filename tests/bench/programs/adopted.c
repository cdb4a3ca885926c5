/* Race a plan on the caller's ghosted arrays against the same plan on Tessera's own tensors: adopted N row|column.
 * The program sees U and V, which are N^3 within one layer of boundary values. */
#include <stdlib.h>
#include <string.h>

#include "tests/bench/support/bench.h"

typedef struct contestant {
    tsr_context *ctx;
    tsr_tensor *tensors[2];
    tsr_plan *plan;
} contestant;

static tsr_plan *bound_plan(const contestant *self, const char *text)
{
    tsr_plan *plan = NULL;
    bench_ok(tsr_plan_create(self->ctx, text, &plan));
    bench_ok(tsr_plan_bind(plan, "U", self->tensors[0]));
    bench_ok(tsr_plan_bind(plan, "V", self->tensors[1]));
    bench_ok(tsr_plan_run(plan));
    return plan;
}

static void run_plan(void *state)
{
    bench_ok(tsr_plan_run(((contestant *)state)->plan));
}

static void add_sums(void *state, bench_checksum *part)
{
    const contestant *self = state;
    tsr_plan *plan = bound_plan(self, "w = V * random(V.shape, 2)\nsums = stack((sum(w), sum(abs(w))))");
    tsr_tensor *sums = NULL;
    double values[2];
    bench_ok(tsr_plan_get(plan, "sums", &sums));
    bench_ok(tsr_tensor_get(sums, TSR_ROW_MAJOR, values));
    if (tsr_context_rank(self->ctx) == 0) *part = (bench_checksum){values[0], values[1]};
    tsr_tensor_release(sums);
    tsr_plan_release(plan);
}

/* The ranks lie along the slowest axis. */
static void *adopt_slab(tsr_context *ctx, int64_t n, tsr_order order, tsr_tensor **with_ghosts)
{
    const int rank = tsr_context_rank(ctx), ranks = tsr_context_ranks(ctx);
    const int64_t planes = n * (rank + 1) / ranks - n * rank / ranks;
    int64_t extent[] = {n, n, n};
    extent[order == TSR_ROW_MAJOR ? 0 : 2] = planes;
    void *array = bench_allocate((size_t)((planes + 2) * (n + 2) * (n + 2)) * sizeof(double));
    tsr_tensor *tensor = NULL;
    bench_ok(tsr_tensor_adopt(
        ctx, TSR_FLOAT64, 3, NULL, NULL, extent, array,
        TSR_OPTIONS(tsr_adopt_options, .order = order, .ghosts_before = {1, 1, 1}, .ghosts_after = {1, 1, 1}),
        &tensor));
    bench_ok(tsr_tensor_with_ghosts(tensor, with_ghosts));
    tsr_tensor_release(tensor);
    return array;
}

int main(int argc, char **argv)
{
    const bench_work work = bench_start(argc, argv);
    if (!work.program || !work.words[0] || !work.words[1]) bench_fail("usage: adopted --program TEXT N row|column");
    const int64_t n = strtol(work.words[0], NULL, 10);
    const tsr_order order = strcmp(work.words[1], "column") == 0 ? TSR_COLUMN_MAJOR : TSR_ROW_MAJOR;
    tsr_context *ctx = NULL;
    bench_ok(tsr_context_create(MPI_COMM_WORLD,
                                TSR_OPTIONS(tsr_context_options, .threads = work.threads, .device = "native"), &ctx));
    contestant both[] = {{.ctx = ctx}, {.ctx = ctx}};
    void *arrays[2];
    for (int i = 0; i < 2; i++) {
        bench_ok(tsr_tensor_create(ctx, TSR_FLOAT64, TSR_SHAPE(n + 2, n + 2, n + 2), &both[0].tensors[i]));
        arrays[i] = adopt_slab(ctx, n, order, &both[1].tensors[i]);
    }
    for (int i = 0; i < 2; i++) {
        tsr_plan_release(bound_plan(&both[i], "u = U[1:-1, 1:-1, 1:-1]\nu[...] = random(u.shape, 1)"));
        both[i].plan = bound_plan(&both[i], work.program);
    }
    bench_race((bench_side[]){{.name = "own tensors", .state = &both[0], .run = run_plan, .check = add_sums},
                              {.name = "tessera", .state = &both[1], .run = run_plan, .check = add_sums}},
               2);
    for (int i = 0; i < 2; i++) {
        tsr_plan_release(both[i].plan);
        for (int j = 0; j < 2; j++) tsr_tensor_release(both[i].tensors[j]);
    }
    tsr_context_release(ctx);
    for (int i = 0; i < 2; i++) free(arrays[i]);
    MPI_Finalize();
    return 0;
}

/* Race a gather or a scatter-add on one rank against a hand-written loop: index gather|add CELLS COUNT */
#include <stdlib.h>
#include <string.h>

#include "tests/bench/support/bench.h"

/* The plan has copies of the arrays. */
typedef struct arrays {
    tsr_plan *plan;
    bench_block table, list;
    int64_t *indices;
    bool adds;
} arrays;

static void run_tessera(void *state)
{
    bench_ok(tsr_plan_run(((arrays *)state)->plan));
}

static void run_by_hand(void *state)
{
    const arrays *self = state;
    const int64_t *restrict indices = self->indices, count = bench_count(&self->list);
    double *restrict table = self->table.data, *restrict list = self->list.data;
    if (self->adds) {
        memset(table, 0, (size_t)bench_count(&self->table) * sizeof *table);
        for (int64_t i = 0; i < count; i++) table[indices[i]] += list[i];
    } else {
        for (int64_t i = 0; i < count; i++) list[i] = table[indices[i]];
    }
}

static void check_by_hand(void *state, bench_checksum *part)
{
    const arrays *self = state;
    bench_add_checksum(self->adds ? &self->table : &self->list, part);
}

static void check_tessera(void *state, bench_checksum *part)
{
    const arrays *self = state;
    const bench_block result = bench_slab((self->adds ? &self->table : &self->list)->array, 0, 1);
    tsr_tensor *tensor = NULL;
    bench_ok(tsr_plan_get(self->plan, "result", &tensor));
    bench_ok(tsr_tensor_gather(tensor, 0, TSR_ROW_MAJOR, result.data));
    bench_add_checksum(&result, part);
    tsr_tensor_release(tensor);
    free(result.data);
}

static void give(tsr_context *ctx, tsr_plan *plan, const char *name, tsr_dtype dtype, int64_t count, const void *values)
{
    tsr_tensor *tensor = NULL;
    bench_ok(tsr_tensor_create(ctx, dtype, 1, &count, &tensor));
    bench_ok(tsr_tensor_scatter(tensor, 0, TSR_ROW_MAJOR, values));
    bench_ok(tsr_plan_bind(plan, name, tensor));
    tsr_tensor_release(tensor);
}

int main(int argc, char **argv)
{
    const bench_work work = bench_start(argc, argv);
    if (!work.words[0] || !work.words[1] || !work.words[2] || work.ranks > 1)
        bench_fail("usage, on one rank: index gather|add CELLS COUNT");
    const int64_t cells = strtoll(work.words[1], NULL, 10), count = strtoll(work.words[2], NULL, 10);
    const bench_array table = {"table", TSR_FLOAT64, 1, {cells}}, list = {"values", TSR_FLOAT64, 1, {count}};
    arrays both = {NULL, bench_slab(&table, 0, 1), bench_slab(&list, 0, 1),
                   bench_allocate((size_t)count * sizeof(int64_t)), strcmp(work.words[0], "add") == 0};
    bench_fill(&both.table, 0);
    bench_fill(&both.list, 1);
    unsigned short seed[] = {1, 2, 3};
    for (int64_t i = 0; i < count; i++) both.indices[i] = nrand48(seed) % cells;

    tsr_context *ctx = NULL;
    bench_ok(
        tsr_context_create(MPI_COMM_WORLD, TSR_OPTIONS(tsr_context_options, .device = "native", .threads = 1), &ctx));
    bench_ok(tsr_plan_create(
        ctx, both.adds ? "result = zeros_like(table); add.at(result, indices, values)" : "result = table[indices]",
        &both.plan));
    bench_ok(tsr_plan_keep(both.plan, "result"));
    give(ctx, both.plan, "table", TSR_FLOAT64, cells, both.table.data);
    give(ctx, both.plan, "indices", TSR_INT64, count, both.indices);
    if (both.adds) give(ctx, both.plan, "values", TSR_FLOAT64, count, both.list.data);
    const bench_side sides[] = {{.name = "tessera", .state = &both, .run = run_tessera, .check = check_tessera},
                                {.name = "by hand", .state = &both, .run = run_by_hand, .check = check_by_hand}};
    bench_race(sides, 2);
    tsr_plan_release(both.plan);
    tsr_context_release(ctx);
    free(both.table.data);
    free(both.list.data);
    free(both.indices);
    MPI_Finalize();
    return 0;
}

/* Race a sum in reproducible mode against the ordinary one: exact --program TEXT TERMS, where TERMS is a program that
 * makes the tensor x. */
#include <math.h>

#include "tests/bench/support/bench.h"

typedef struct contestant {
    tsr_context *ctx;
    tsr_plan *plan;
} contestant;

static void run(void *state)
{
    bench_ok(tsr_plan_run(((contestant *)state)->plan));
}

static void finish(void *state)
{
    bench_ok(tsr_sync(((contestant *)state)->ctx));
}

static contestant prepare(const bench_work *work, int reproducible)
{
    contestant self = {0};
    bench_ok(tsr_context_create(MPI_COMM_WORLD,
                                TSR_OPTIONS(tsr_context_options, .device = work->device, .threads = work->threads,
                                            .reproducible = reproducible),
                                &self.ctx));
    tsr_plan *draw = NULL;
    tsr_tensor *x = NULL;
    bench_ok(tsr_plan_create(self.ctx, work->words[0], &draw));
    bench_ok(tsr_plan_run(draw));
    bench_ok(tsr_plan_get(draw, "x", &x));
    bench_ok(tsr_plan_create(self.ctx, work->program, &self.plan));
    bench_ok(tsr_plan_bind(self.plan, "x", x));
    tsr_tensor_release(x);
    tsr_plan_release(draw);
    return self;
}

/* Infinities and NaN end an exact sum early. */
static void require_finite_result(const contestant *self)
{
    tsr_tensor *y = NULL, *total = NULL;
    double parts[2] = {0};
    bench_ok(tsr_plan_get(self->plan, "y", &y));
    bench_ok(tsr_tensor_create(self->ctx, tsr_tensor_dtype(y), 0, NULL, &total));
    bench_ok(tsr_sum(total, y, NULL));
    bench_ok(tsr_tensor_item(total, TSR_COMPLEX128, parts));
    tsr_tensor_release(total);
    tsr_tensor_release(y);
    if (!isfinite(parts[0]) || !isfinite(parts[1])) bench_fail("the sum is not finite, so its time means nothing");
}

int main(int argc, char **argv)
{
    const bench_work work = bench_start(argc, argv);
    if (!work.program || !work.words[0]) bench_fail("usage: exact --program TEXT TERMS");
    contestant contestants[] = {prepare(&work, 0), prepare(&work, 1)};
    const bench_side sides[] = {{.name = "ordinary", .state = &contestants[0], .run = run, .finish = finish},
                                {.name = "tessera", .state = &contestants[1], .run = run, .finish = finish}};
    bench_race(sides, 2);
    require_finite_result(&contestants[1]);
    for (int i = 0; i < 2; i++) {
        tsr_plan_release(contestants[i].plan);
        tsr_context_release(contestants[i].ctx);
    }
    MPI_Finalize();
    return 0;
}

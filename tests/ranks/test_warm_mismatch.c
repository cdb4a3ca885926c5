/* Ranks that part ways among warm plans and halos all get an error from the same call, and can then go on together. */
#include "tests/support/trial.h"

enum { LENGTH = 40 };

/* Their first messages are halos, a small allreduce, a larger one, halos on some ranks only, or none at all. */
static const char *const texts[] = {"v[...] = dt * roll(u, 1)",
                                    "s[...] = dt * sum(u)",
                                    "s[...] = dt * max(u) + sum(u); v[...] = roll(u, 1) * s",
                                    "v[...] = dt * sum(u[:, None] * u, 0)",
                                    "s[...] = dt * sum(u[:4] + u[20:24])",
                                    "v[...] = dt * u",
                                    "for i in range(3):\n s[...] = dt * sum(u)\n if s > 0: break\nt = u * s",
                                    "h = dt"};
enum { TEXTS = TEST_COUNT(texts), PLANS = TEXTS + 1 };

typedef struct job {
    tsr_context *ctx;
    tsr_tensor *u, *v, *s;
    tsr_plan *plans[PLANS]; /* the last is recorded */
    tsr_halo *halo;
} job;

static void give_names(const job *self, tsr_plan *plan)
{
    check_ok(tsr_plan_bind(plan, "u", self->u));
    check_ok(tsr_plan_bind(plan, "v", self->v));
    check_ok(tsr_plan_bind(plan, "s", self->s));
    check_ok(tsr_plan_set(plan, "dt", tsr_number_real(2)));
}

static void warm_up(tsr_plan *plan)
{
    for (int run = 0; run < 3; run++) check_ok(tsr_plan_run(plan));
}

static job start_job(void)
{
    job self = {0};
    tsr_tensor *ghosted = NULL;
    check_ok(tsr_context_create(MPI_COMM_WORLD, NULL, &self.ctx));
    check_ok(tsr_tensor_create(self.ctx, TSR_FLOAT64, TSR_SHAPE(LENGTH), &self.u));
    check_ok(tsr_tensor_create_like(self.u, &self.v));
    check_ok(tsr_tensor_create(self.ctx, TSR_FLOAT64, 0, NULL, &self.s));
    check_ok(tsr_fill(self.u, tsr_number_real(1)));
    for (int i = 0; i < TEXTS; i++) {
        check_ok(tsr_plan_create(self.ctx, texts[i], &self.plans[i]));
        give_names(&self, self.plans[i]);
    }
    check_ok(tsr_plan_begin(self.ctx, &self.plans[TEXTS]));
    check_ok(tsr_sum(self.s, self.u, NULL));
    check_ok(tsr_plan_end(self.plans[TEXTS]));
    check_ok(
        tsr_tensor_create_ghosted(self.ctx, TSR_FLOAT64, tsr_tensor_layout(self.u), (int64_t[]){1}, NULL, &ghosted));
    check_ok(tsr_halo_create(1, &ghosted, NULL, &self.halo));
    tsr_tensor_release(ghosted);
    return self;
}

static void end_job(job *self)
{
    tsr_halo_release(self->halo);
    for (int i = 0; i < PLANS; i++) tsr_plan_release(self->plans[i]);
    tsr_tensor *tensors[] = {self->u, self->v, self->s};
    for (int i = 0; i < TEST_COUNT(tensors); i++) tsr_tensor_release(tensors[i]);
    tsr_context_release(self->ctx);
}

/* After the plans come other collective calls. */
enum { FILL = PLANS, ADD, DIRECT, SYNC, ITEM, COUNTER, CALLS };

static tsr_status call(const job *self, int which)
{
    if (which < PLANS) return tsr_plan_run(self->plans[which]);
    if (which == DIRECT) return tsr_sum(self->s, self->u, NULL);
    if (which == ITEM) return tsr_tensor_item(self->s, TSR_FLOAT64, &(double){0});
    if (which == COUNTER) return tsr_context_counter(self->ctx, TSR_COUNTER_KERNELS, &(uint64_t){0});
    if (which == SYNC) return tsr_sync(self->ctx);
    return tsr_halo_exchange(self->halo, which == FILL ? TSR_HALO_FILL : TSR_HALO_ADD);
}

static void check_sum(const job *self)
{
    double value = 0;
    check_ok(tsr_plan_run(self->plans[1]));
    check_ok(tsr_tensor_item(self->s, TSR_FLOAT64, &value));
    check_true(value == 2 * LENGTH);
}

static void ranks_that_make_different_warm_calls_are_told(void **state)
{
    (void)state;
    if (test_ranks() == 1) skip();
    job self = start_job();
    for (int usual = 0; usual < CALLS; usual++)
        for (int other = usual + 1; other < CALLS; other++) {
            for (int run = 0; run < 6; run++) check_ok(call(&self, run % 2 ? usual : other));
            const tsr_status status = call(&self, test_is_last() ? other : usual);
            check_that(status == TSR_ERR_MISMATCH, "calls %d and %d give %d", usual, other, status);
            if (usual < TEXTS) check_ok(tsr_plan_set(self.plans[usual], "dt", tsr_number_real(2)));
            check_ok(call(&self, usual));
            check_sum(&self);
        }
    warm_up(self.plans[1]);
    warm_up(self.plans[2]);
    const tsr_status status = call(&self, test_is_last() ? 2 : 1);
    check_error(status, TSR_ERR_MISMATCH, "rank 0 has program text");
    check_error(status, TSR_ERR_MISMATCH, "maximum(");
    end_job(&self);
}

/* Returns words of the error that all ranks are to get. */
static const char *differ(const job *self, tsr_plan *plan, int how)
{
    switch (how) {
    case 0:
        check_ok(tsr_plan_set(plan, "dt", test_is_last() ? tsr_number_int(3) : tsr_number_real(2)));
        return "dt = 3";
    case 1: check_ok(tsr_plan_set(plan, test_is_last() ? "other" : "dt", tsr_number_real(2))); return "other = 2";
    case 2: check_ok(test_is_last() ? tsr_plan_bind(plan, "u", self->s) : TSR_OK); return "u = float64 ()";
    case 3: check_ok(test_is_last() ? tsr_plan_optimize(plan, TSR_OPTIMIZE_NONE) : TSR_OK); return "TSR_OPTIMIZE_NONE";
    default: check_ok(tsr_plan_set(plan, "dt", tsr_number_real(test_is_last() ? 7.5 : 2))); return "differ";
    }
}

static void a_warm_plan_that_changes_on_one_rank_is_refused_at_once(void **state)
{
    (void)state;
    if (test_ranks() == 1) skip();
    job self = start_job();
    for (int i = 0; i < 5 * TEXTS; i++) {
        tsr_plan *plan = NULL;
        check_ok(tsr_plan_create(self.ctx, texts[i / 5], &plan));
        give_names(&self, plan);
        warm_up(plan);
        const char *words = differ(&self, plan, i % 5);
        check_error(tsr_plan_run(plan), TSR_ERR_MISMATCH, words);
        give_names(&self, plan);
        check_ok(tsr_plan_set(plan, "other", tsr_number_real(2)));
        check_ok(tsr_plan_optimize(plan, TSR_OPTIMIZE_ALL));
        warm_up(plan);
        check_sum(&self);
        tsr_plan_release(plan);
    }
    end_job(&self);
}

/* Ranks with unlike threads would share a replicated result in another collective. */
static uint64_t collectives_of_warm_run(bool trusts, const char *text, double *result)
{
    job self = {0};
    tsr_plan *plan = NULL;
    check_ok(tsr_context_create(MPI_COMM_WORLD, TSR_OPTIONS(tsr_context_options, .threads = 1, .trusts_ranks = trusts),
                                &self.ctx));
    check_ok(tsr_tensor_create(self.ctx, TSR_FLOAT64, TSR_SHAPE(LENGTH), &self.u));
    check_ok(tsr_tensor_create_like(self.u, &self.v));
    check_ok(tsr_tensor_create(self.ctx, TSR_FLOAT64, 0, NULL, &self.s));
    check_ok(tsr_plan_create(self.ctx, text, &plan));
    give_names(&self, plan);
    warm_up(plan);
    check_ok(tsr_fill(self.u, tsr_number_real(3)));
    tsr_context_reset_counters(self.ctx);
    check_ok(tsr_plan_run(plan));
    const uint64_t collectives = tsr_device_counter(tsr_context_device(self.ctx), TSR_COUNTER_COLLECTIVES);
    check_ok(tsr_tensor_item(self.s, TSR_FLOAT64, result));
    tsr_plan_release(plan);
    end_job(&self);
    return collectives;
}

static void small_folds_carry_the_comparison(void **state)
{
    (void)state;
    const struct {
        const char *text;
        uint64_t trusting, comparing;
        double result;
    } cases[] = {{"v[...] = roll(u, 1)", 0, 1, 0},
                 {"s[...] = sum(u) + max(-u) + sum(u > 0) + imag(sum(u * 1j))", 1, 1, 7 * LENGTH - 3},
                 {"s[...] = max(sum(broadcast_to(u[:, None], (40, 16)), 0))", 1, 1, 3 * LENGTH},
                 {"s[...] = max(sum(broadcast_to(u[:, None], (40, 17)), 0))", 1, 2, 3 * LENGTH},
                 {"for i in range(5): s[...] = sum(u)", 5, 5, 3 * LENGTH}};
    for (int i = 0; i < 2 * TEST_COUNT(cases); i++) {
        const uint64_t expected = i % 2 ? cases[i / 2].trusting : cases[i / 2].comparing;
        double result = -1;
        const uint64_t counted = collectives_of_warm_run(i % 2, cases[i / 2].text, &result);
        check_that(counted == (test_ranks() > 1 ? expected : 0), "case %d takes %d", i, (int)counted);
        check_that(result == cases[i / 2].result, "case %d gives %g", i, result);
    }
}

/* The run's first piece is alike on all ranks. Its second, which does not agree, would not be. */
static void a_difference_that_matters_late_in_a_run_is_found_at_its_start(void **state)
{
    (void)state;
    if (test_ranks() == 1) skip();
    job self = start_job();
    for (int how = 0; how < 4; how++) {
        tsr_plan *plans[2] = {0};
        tsr_tensor *none = NULL;
        for (int i = 0; i < 2; i++) {
            check_ok(tsr_plan_create(self.ctx,
                                     "for i in range(1):\n s[...] = sum(arange(40))\n if s < 0: break\n"
                                     "t = roll(u, 1) * dt",
                                     &plans[i]));
            give_names(&self, plans[i]);
        }
        for (int i = 0; i < 4; i++) warm_up(plans[i % 2]);
        if (how == 0) check_ok(tsr_plan_set(plans[test_is_last()], "dt", tsr_number_real(5)));
        if (how == 1) check_ok(tsr_plan_swap(plans[test_is_last()], "u", "v"));
        if (how == 2)
            check_ok(tsr_plan_set(plans[0], "dt", test_is_last() ? tsr_number_complex(2, 0) : tsr_number_real(2)));
        check_error(how == 3 ? tsr_plan_get(plans[test_is_last()], "t", &none) : tsr_plan_run(plans[0]),
                    TSR_ERR_MISMATCH, "ranks differ");
        for (int i = 0; i < 2; i++) tsr_plan_release(plans[i]);
        check_sum(&self);
    }
    end_job(&self);
}

static void a_plan_that_failed_on_some_ranks_is_released_alike(void **state)
{
    (void)state;
    if (test_ranks() == 1) skip();
    job self = start_job();
    warm_up(self.plans[0]);
    check_error(call(&self, test_is_last() ? SYNC : 0), TSR_ERR_MISMATCH, "tsr_sync");
    warm_up(self.plans[1]);
    tsr_plan_release(self.plans[0]);
    self.plans[0] = NULL;
    check_sum(&self);
    check_ok(tsr_plan_run(self.plans[1]));
    check_error(tsr_tensor_item(test_is_last() ? self.u : self.s, TSR_FLOAT64, &(double){0}), TSR_ERR_SHAPE,
                "one element");
    end_job(&self);
}

static void trust_must_be_asked_for_by_all(void **state)
{
    (void)state;
    if (test_ranks() == 1) skip();
    tsr_context *ctx = NULL;
    check_error(
        tsr_context_create(MPI_COMM_WORLD, TSR_OPTIONS(tsr_context_options, .trusts_ranks = test_is_last()), &ctx),
        TSR_ERR_MISMATCH, "trusts_ranks = 1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranks_that_make_different_warm_calls_are_told),
        cmocka_unit_test(a_warm_plan_that_changes_on_one_rank_is_refused_at_once),
        cmocka_unit_test(a_difference_that_matters_late_in_a_run_is_found_at_its_start),
        cmocka_unit_test(a_plan_that_failed_on_some_ranks_is_released_alike),
        cmocka_unit_test(small_folds_carry_the_comparison),
        cmocka_unit_test(trust_must_be_asked_for_by_all),
    };
    return test_ranks_main("warm_mismatch", tests, TEST_COUNT(tests));
}

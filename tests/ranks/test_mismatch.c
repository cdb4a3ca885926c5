/* Ranks that pass different arguments, or ask for too much, all get one error that says what was wrong. */
#include <stdlib.h>

#include "tests/support/trial.h"

/* 1 on the last rank, which is the odd one out. */
static int odd(void)
{
    return test_rank() == test_ranks() - 1;
}

static tsr_tensor *zeros(tsr_context *ctx, int ndim, const int64_t *shape)
{
    tsr_tensor *tensor = NULL;
    check_ok(tsr_tensor_create(ctx, TSR_FLOAT64, ndim, shape, &tensor));
    return test_own(tensor);
}

static void check_differ(tsr_status status, const char *usual, const char *other)
{
    check_error(status, TSR_ERR_MISMATCH, usual);
    check_error(status, TSR_ERR_MISMATCH, other);
}

static void direct_calls_say_what_differed(void **state)
{
    (void)state;
    if (test_ranks() == 1) skip();
    tsr_context *ctx = test_context();
    tsr_tensor *none = NULL, *square = zeros(ctx, TSR_SHAPE(4, 4)), *row = zeros(ctx, TSR_SHAPE(4));
    tsr_tensor *scalar = zeros(ctx, 0, NULL);
    double value[16] = {0};
    for (int again = 0; again < 2; again++) { /* the second time, the usual ranks have the call in their cache */
        check_differ(tsr_tensor_create(ctx, TSR_FLOAT64, TSR_SHAPE(4, 4 + odd()), &none), "(4, 4)", "(4, 5)");
        check_differ(tsr_tensor_create(ctx, odd() ? TSR_INT8 : TSR_FLOAT64, TSR_SHAPE(4), &none), "float64", "int8");
        check_differ(tsr_fill(row, tsr_number_real(1.5 + odd())), "1.5", "2.5");
        check_differ((odd() ? tsr_multiply : tsr_add)(row, row, row), "tsr_add", "tsr_multiply");
        check_differ(tsr_sum(row, square, TSR_OPTIONS(tsr_fold_options, .axes = TSR_AXES(odd()))), "axes (0,)",
                     "axes (1,)");
        check_differ(tsr_einsum(square, odd() ? "ij->ji" : "ij->ij", 1, (const tsr_tensor *[]){square}, NULL),
                     "tsr_einsum", "axes in the order (1, 0)");
        check_differ(tsr_tensor_get(odd() ? row : square, TSR_ROW_MAJOR, value), "(4, 4)", "(4,)");
        check_differ(odd() ? tsr_sync(ctx) : tsr_add(row, row, row), "tsr_add", "another call");
        check_error(tsr_add(row, row, odd() ? NULL : row), TSR_ERR_ARGUMENT, "NULL");
        check_error(tsr_tensor_item(odd() ? row : scalar, TSR_FLOAT64, value), TSR_ERR_SHAPE, "one element");
        check_error(tsr_tensor_item(scalar, TSR_FLOAT64, odd() ? NULL : value), TSR_ERR_ARGUMENT, "NULL");
        check_ok(tsr_add(row, row, row));
        check_ok(tsr_sum(row, square, TSR_OPTIONS(tsr_fold_options, .axes = TSR_AXES(0))));
    }
    check_true(none == NULL);
    test_release_all();
}

static void plans_say_what_differed(void **state)
{
    (void)state;
    if (test_ranks() == 1) skip();
    tsr_context *ctx = test_context();
    tsr_tensor *short_one = zeros(ctx, TSR_SHAPE(9)), *long_one = zeros(ctx, TSR_SHAPE(10));
    tsr_plan *plan = NULL;
    check_differ(tsr_plan_create(ctx, odd() ? "y = 2" : "y = 1", &plan), "y = 1", "y = 2");
    check_ok(tsr_plan_create(ctx, "for i in range(n): x[...] = roll(x, 1) + sum(x)", &plan));
    check_ok(tsr_plan_set(plan, "n", tsr_number_int(2)));
    check_ok(tsr_plan_bind(plan, "x", odd() ? long_one : short_one));
    check_differ(tsr_plan_run(plan), "(9,)", "(10,)");
    check_ok(tsr_plan_bind(plan, "x", short_one));
    for (int run = 0; run < 3; run++) check_ok(tsr_plan_run(plan));
    check_ok(tsr_plan_set(plan, "n", tsr_number_int(2 + odd())));
    check_differ(tsr_plan_run(plan), "n = 2", "n = 3");
    tsr_plan_release(plan);

    check_ok(tsr_plan_begin(ctx, &plan));
    check_ok((odd() ? tsr_multiply : tsr_add)(short_one, short_one, short_one));
    check_differ(tsr_plan_end(plan), "add(", "multiply(");
    tsr_plan_release(plan);
    test_release_all();
}

static void checking_compares_warm_runs_too(void **state)
{
    (void)state;
    if (test_ranks() == 1) skip();
    tsr_context *ctx = NULL;
    tsr_plan *plan = NULL;
    setenv("TESSERA_CHECK", "1", 1);
    check_ok(tsr_context_create(MPI_COMM_WORLD, NULL, &ctx));
    unsetenv("TESSERA_CHECK");
    tsr_tensor *short_one = zeros(ctx, TSR_SHAPE(9)), *long_one = zeros(ctx, TSR_SHAPE(10));
    check_ok(tsr_plan_create(ctx, "x[...] = roll(x, 1)", &plan));
    for (int run = 0; run < 4; run++) {
        check_ok(tsr_plan_bind(plan, "x", run % 2 ? long_one : short_one));
        check_ok(tsr_plan_run(plan));
    }
    check_ok(tsr_plan_bind(plan, "x", odd() ? long_one : short_one));
    check_differ(tsr_plan_run(plan), "(9,)", "(10,)");
    tsr_plan_release(plan);
    test_release_all();
    tsr_context_release(ctx);
}

/* The odd rank has lost its copy of `t`, so it fails inside a warm run, and its replica of `s` falls behind. */
static void ranks_read_one_value_after_a_failed_run(void **state)
{
    (void)state;
    if (test_ranks() == 1) skip();
    tsr_context *ctx = NULL;
    tsr_plan *plan = NULL;
    double value = 0;
    check_ok(tsr_context_create(MPI_COMM_WORLD, NULL, &ctx));
    tsr_tensor *s = zeros(ctx, 0, NULL), *t = zeros(ctx, 0, NULL);
    check_ok(tsr_plan_create(ctx, "s += t + 1", &plan));
    check_ok(tsr_plan_bind(plan, "t", t));
    check_ok(tsr_plan_bind(plan, "s", s));
    for (int run = 0; run < 3; run++) check_ok(tsr_plan_run(plan));
    check_ok(odd() ? tsr_shared_dealloc(tsr_tensor_local(t), tsr_context_device(ctx)) : TSR_OK);
    check_ok(tsr_plan_run(plan));
    check_error(tsr_tensor_item(s, TSR_FLOAT64, &value), TSR_ERR_UNINITIALIZED, "rank");
    check_ok(tsr_tensor_item(s, TSR_FLOAT64, &value));
    check_true(value == 4);
    check_error(tsr_tensor_item(t, TSR_FLOAT64, &value), TSR_ERR_UNINITIALIZED, "rank");
    tsr_plan_release(plan);
    test_release_all();
    tsr_context_release(ctx);
}

/* A float that only scales is compared by the next agreement, and one that can change the path before the run. */
static void floats_that_differ_in_a_warm_plan_are_reported(void **state)
{
    (void)state;
    if (test_ranks() == 1) skip();
    const char *const texts[] = {"v[...] = 2 * dt * roll(u, 1)", "h = (2 * dt, 1); v[...] = 1 / h[0] * roll(u, 1)",
                                 "for i in range(9):\n v += roll(u, 1)\n if i * dt > 4: break"};
    for (int i = 0; i < TEST_COUNT(texts); i++) {
        tsr_context *ctx = NULL;
        tsr_plan *plan = NULL;
        check_ok(tsr_context_create(MPI_COMM_WORLD, NULL, &ctx));
        check_ok(tsr_plan_create(ctx, texts[i], &plan));
        check_ok(tsr_plan_bind(plan, "u", zeros(ctx, TSR_SHAPE(40))));
        check_ok(tsr_plan_bind(plan, "v", zeros(ctx, TSR_SHAPE(40))));
        for (int run = 0; run < 4; run++) {
            check_ok(tsr_plan_set(plan, "dt", tsr_number_real(1 + run)));
            check_ok(tsr_plan_run(plan));
        }
        check_ok(tsr_plan_set(plan, "dt", tsr_number_real(odd() ? 0 : 1)));
        if (i == 0) check_ok(tsr_plan_run(plan));
        check_error(i == 0 ? tsr_sync(ctx) : tsr_plan_run(plan), TSR_ERR_MISMATCH, i == 0 ? "tsr_plan_set" : "dt = 0");
        check_ok(tsr_sync(ctx));
        tsr_plan_release(plan);
        test_release_all();
        tsr_context_release(ctx);
    }
}

static void the_second_run_of_a_plan_agrees_on_nothing(void **state)
{
    (void)state;
    tsr_context *ctx = test_context();
    tsr_plan *plan = NULL;
    double value = 0;
    tsr_tensor *u = zeros(ctx, TSR_SHAPE(40)), *norm = zeros(ctx, 0, NULL);
    check_ok(tsr_plan_create(ctx, "a = u + 1; b = a.reshape(4, 10) * 2; norm[...] = sum(b)", &plan));
    check_ok(tsr_plan_bind(plan, "norm", norm));
    check_ok(tsr_plan_bind(plan, "u", u));
    check_ok(tsr_plan_keep(plan, "a"));
    check_ok(tsr_plan_keep(plan, "b"));
    for (int run = 0; run < 20; run++) {
        tsr_tensor *a = NULL;
        tsr_context_reset_counters(ctx);
        check_ok(tsr_plan_run(plan));
        if (test_is_native()) check_ok(tsr_tensor_item(norm, TSR_FLOAT64, &value));
        if (run > 0)
            check_equal(tsr_device_counter(tsr_context_device(ctx), TSR_COUNTER_COLLECTIVES), test_ranks() > 1);
        check_ok(tsr_plan_get(plan, "a", &a));
        test_own(a);
    }
    tsr_plan_release(plan);
    test_release_all();
}

static void too_large_a_tensor_is_refused_with_both_sizes(void **state)
{
    (void)state;
    tsr_plan *plan = NULL;
    tsr_tensor *none = NULL;
    const tsr_status status = tsr_tensor_create(test_context(), TSR_INT8, TSR_SHAPE(test_ranks(), 1L << 44), &none);
    check_error(status, TSR_ERR_MEMORY, "16.0 TiB more is needed");
    check_error(status, TSR_ERR_MEMORY, "iB; use smaller tensors");
    const char *const texts[] = {"y = ones(2**45)", "y = roll(eye(2**27), 2**26)",
                                 "x = arange(2**23) * 1.0; y = sum((x[:, None] * x) @ x)"};
    for (int i = 0; i < TEST_COUNT(texts); i++) {
        check_ok(tsr_plan_create(test_context(), texts[i], &plan));
        check_error(tsr_plan_run(plan), TSR_ERR_MEMORY, "iB more is needed");
        tsr_plan_release(plan);
    }
    zeros(test_context(), TSR_SHAPE(100));
    test_release_all();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(direct_calls_say_what_differed),
        cmocka_unit_test(plans_say_what_differed),
        cmocka_unit_test(checking_compares_warm_runs_too),
        cmocka_unit_test(ranks_read_one_value_after_a_failed_run),
        cmocka_unit_test(floats_that_differ_in_a_warm_plan_are_reported),
        cmocka_unit_test(the_second_run_of_a_plan_agrees_on_nothing),
        cmocka_unit_test(too_large_a_tensor_is_refused_with_both_sizes),
    };
    return test_ranks_main("mismatch", tests, TEST_COUNT(tests));
}

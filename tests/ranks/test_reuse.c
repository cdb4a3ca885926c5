/* Buffer reuse and fusion, on c = a + b, d = relu(c), e = d + b. */
#include "tests/support/trial.h"

#define SIX(...) TEST_ARRAY(TSR_INT32, TEST_SHAPE(6), __VA_ARGS__)

typedef struct chain {
    tsr_plan *plan;
    tsr_tensor *a, *b, *c, *d, *e;
} chain;

static tsr_tensor *temporary(tsr_plan *plan)
{
    tsr_tensor *tensor = NULL;
    check_ok(tsr_plan_temporary(plan, TSR_INT32, TSR_SHAPE(6), &tensor));
    return test_own(tensor);
}

/* Leaves the plan recording. `kept` is NULL, or the caller's own tensor to use as c. */
static chain begin_chain(tsr_tensor *kept)
{
    chain x = {.a = test_tensor(SIX(1, 2, 3, 4, 5, 6)),
               .b = test_tensor(SIX(2, 3, 1, 4, 0, 5)),
               .e = test_tensor(SIX(0, 0, 0, 0, 0, 0))};
    check_ok(tsr_plan_begin(test_context(), &x.plan));
    x.c = kept ? kept : temporary(x.plan);
    x.d = temporary(x.plan);
    check_ok(tsr_add(x.c, x.a, x.b));
    check_ok(tsr_relu(x.d, x.c));
    check_ok(tsr_add(x.e, x.d, x.b));
    return x;
}

static void expect_result_and_inputs(const chain *x)
{
    test_expect(x->e, SIX(5, 8, 5, 12, 5, 16), 0, "e");
    test_expect(x->a, SIX(1, 2, 3, 4, 5, 6), 0, "a");
    test_expect(x->b, SIX(2, 3, 1, 4, 0, 5), 0, "b");
}

static void release_chain(const chain *x)
{
    tsr_plan_release(x->plan);
    test_release_all();
}

static uint64_t counter(tsr_counter which)
{
    uint64_t largest = 0;
    check_ok(tsr_context_counter(test_context(), which, &largest));
    return largest;
}

/* Run from fresh counters, with e spoilt so that only this run can have set it. */
static void run(const chain *x, tsr_optimization level)
{
    check_ok(tsr_fill(x->e, tsr_number_int(-1)));
    check_ok(tsr_plan_optimize(x->plan, level));
    tsr_context_reset_counters(test_context());
    check_ok(tsr_plan_run(x->plan));
}

typedef struct address {
    const void *base;
    size_t offset;
} address;

static address address_of(const chain *x, const tsr_tensor *tensor)
{
    address found = {0};
    check_ok(tsr_plan_address(x->plan, tensor, &found.base, &found.offset));
    return found;
}

/* A rank with no elements has no addresses to compare. */
static void expect_sharing(const chain *x, const tsr_tensor *first, const tsr_tensor *second, bool shared)
{
    const address p = address_of(x, first);
    const address q = address_of(x, second);
    const bool has_elements = tsr_shared_count(tsr_tensor_local(x->e)) > 0;
    check_that(!has_elements || (p.base && q.base && (p.base == q.base && p.offset == q.offset) == shared),
               "%p + %zu and %p + %zu should be %s", p.base, p.offset, q.base, q.offset, shared ? "one" : "two");
}

static void steps_show_each_result_and_then_share_one_buffer(void **state)
{
    (void)state;
    const chain x = begin_chain(NULL);
    check_ok(tsr_plan_end(x.plan));
    int more = 0;
    check_ok(tsr_plan_step(x.plan, &more));
    check_true(more);
    test_expect(x.c, SIX(3, 5, 4, 8, 5, 11), 0, "c");
    check_ok(tsr_plan_step(x.plan, &more));
    check_true(more);
    test_expect(x.d, SIX(3, 5, 4, 8, 5, 11), 0, "d");
    check_ok(tsr_plan_step(x.plan, &more));
    check_true(!more);
    expect_result_and_inputs(&x);

    run(&x, TSR_OPTIMIZE_REUSE);
    check_equal(counter(TSR_COUNTER_KERNELS), 3);
    expect_sharing(&x, x.c, x.d, true);
    expect_sharing(&x, x.d, x.e, true);
    expect_sharing(&x, x.e, x.a, false);
    expect_sharing(&x, x.e, x.b, false);
    expect_result_and_inputs(&x);
    release_chain(&x);
}

static void unoptimized_results_have_buffers_of_their_own(void **state)
{
    (void)state;
    const chain x = begin_chain(NULL);
    check_ok(tsr_plan_end(x.plan));
    run(&x, TSR_OPTIMIZE_NONE);
    expect_sharing(&x, x.c, x.d, false);
    expect_sharing(&x, x.d, x.e, false);
    expect_sharing(&x, x.c, x.e, false);
    expect_result_and_inputs(&x);
    release_chain(&x);
}

static void fusion_makes_one_kernel(void **state)
{
    (void)state;
    const chain x = begin_chain(NULL);
    check_ok(tsr_plan_end(x.plan));
    run(&x, TSR_OPTIMIZE_ALL);
    check_equal(counter(TSR_COUNTER_KERNELS), 1);
    check_true(address_of(&x, x.c).base == NULL);
    check_true(address_of(&x, x.d).base == NULL);
    expect_result_and_inputs(&x);
    release_chain(&x);
}

static void a_value_that_is_still_needed_is_not_overwritten(void **state)
{
    (void)state;
    tsr_tensor *f = test_tensor(SIX(0, 0, 0, 0, 0, 0));
    const chain x = begin_chain(NULL);
    check_ok(tsr_multiply(f, x.e, x.c));
    check_ok(tsr_plan_end(x.plan));
    run(&x, TSR_OPTIMIZE_REUSE);
    expect_sharing(&x, x.c, x.d, false);
    expect_sharing(&x, x.c, x.e, false);
    test_expect(f, SIX(15, 40, 20, 96, 25, 176), 0, "e * c");
    expect_result_and_inputs(&x);
    release_chain(&x);
}

static void a_value_that_the_caller_keeps_is_not_overwritten(void **state)
{
    (void)state;
    const chain x = begin_chain(test_tensor(SIX(0, 0, 0, 0, 0, 0)));
    check_ok(tsr_plan_end(x.plan));
    for (tsr_optimization level = TSR_OPTIMIZE_ALL; level <= TSR_OPTIMIZE_REUSE; level++) {
        check_ok(tsr_fill(x.c, tsr_number_int(-1)));
        run(&x, level);
        expect_sharing(&x, x.c, x.e, false);
        test_expect(x.c, SIX(3, 5, 4, 8, 5, 11), 0, "c");
        expect_result_and_inputs(&x);
    }
    release_chain(&x);
}

static void a_warm_run_allocates_nothing(void **state)
{
    (void)state;
    const chain x = begin_chain(NULL);
    check_ok(tsr_plan_end(x.plan));
    for (tsr_optimization level = TSR_OPTIMIZE_ALL; level <= TSR_OPTIMIZE_NONE; level++) {
        run(&x, level);
        tsr_context_reset_counters(test_context());
        for (int i = 0; i < 3; i++) check_ok(tsr_plan_run(x.plan));
        check_equal(counter(TSR_COUNTER_KERNELS), level == TSR_OPTIMIZE_ALL ? 3 : 9);
        check_equal(counter(TSR_COUNTER_ALLOCATIONS), 0);
        check_equal(counter(TSR_COUNTER_COMPILATIONS), 0);
        check_equal(counter(TSR_COUNTER_PLANS), 0);
        check_equal(counter(TSR_COUNTER_COLLECTIVES), 3 * test_compares());
        expect_result_and_inputs(&x);
    }
    release_chain(&x);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(steps_show_each_result_and_then_share_one_buffer),
                                       cmocka_unit_test(unoptimized_results_have_buffers_of_their_own),
                                       cmocka_unit_test(fusion_makes_one_kernel),
                                       cmocka_unit_test(a_value_that_is_still_needed_is_not_overwritten),
                                       cmocka_unit_test(a_value_that_the_caller_keeps_is_not_overwritten),
                                       cmocka_unit_test(a_warm_run_allocates_nothing)};
    return test_ranks_main("reuse", tests, TEST_COUNT(tests));
}

/* Plans: rebinding names between runs, and what that may and may not cost. */
#include <string.h>

#include "tests/support/trial.h"

#define FIVE(...) TEST_ARRAY(TSR_FLOAT64, TEST_SHAPE(5), __VA_ARGS__)

static uint64_t counter(tsr_counter which)
{
    uint64_t largest = 0;
    check_ok(tsr_context_counter(test_context(), which, &largest));
    return largest;
}

/* v = dt * (u rolled by one), recorded or as text. */
static tsr_plan *make_step(bool is_text, tsr_tensor *u, tsr_tensor *v)
{
    tsr_plan *plan = NULL;
    if (is_text) {
        check_ok(tsr_plan_create(test_context(), "v[...] = dt * roll(u, 1)", &plan));
        check_ok(tsr_plan_set(plan, "dt", tsr_number_real(1)));
    } else {
        tsr_tensor *dt = NULL, *rolled = NULL;
        check_ok(tsr_tensor_constant(u, tsr_number_real(1), &dt));
        check_ok(tsr_plan_begin(test_context(), &plan));
        check_ok(tsr_plan_temporary(plan, TSR_FLOAT64, TSR_SHAPE(5), &rolled));
        check_ok(tsr_roll(test_own(rolled), u, TSR_AXES(0), (int64_t[]){1}));
        check_ok(tsr_multiply(v, test_own(dt), rolled));
        check_ok(tsr_plan_bind(plan, "dt", dt));
    }
    check_ok(tsr_plan_bind(plan, "u", u));
    check_ok(tsr_plan_bind(plan, "v", v));
    if (!is_text) check_ok(tsr_plan_end(plan));
    return plan;
}

/* Each step swaps the tensors and changes a number. Returns the collectives of the last two. */
static uint64_t collectives_of_steps(bool is_text, bool binds_again)
{
    tsr_tensor *pair[] = {test_tensor(FIVE(1, 2, 3, 4, 5)), test_tensor(FIVE(0, 0, 0, 0, 0))};
    tsr_plan *plan = make_step(is_text, pair[0], pair[1]);
    check_ok(tsr_plan_run(plan));
    const uint64_t planned = counter(TSR_COUNTER_PLANS);
    for (int step = 1; step <= 3; step++) {
        /* A text plan may take memory for its first new tensors, and ranks agree on that. */
        if (step == 2) check_equal(counter(TSR_COUNTER_PLANS), planned);
        if (step == 2) tsr_context_reset_counters(test_context());
        if (binds_again) check_ok(tsr_plan_bind(plan, "u", pair[step % 2]));
        check_ok(binds_again ? tsr_plan_bind(plan, "v", pair[1 - step % 2]) : tsr_plan_swap(plan, "u", "v"));
        check_ok(tsr_plan_set(plan, "dt", tsr_number_real(step + 1)));
        check_ok(tsr_plan_run(plan));
    }
    check_equal(counter(TSR_COUNTER_PLANS) + counter(TSR_COUNTER_COMPILATIONS) + counter(TSR_COUNTER_ALLOCATIONS), 0);
    const uint64_t collectives = counter(TSR_COUNTER_COLLECTIVES);
    test_expect(pair[0], FIVE(48, 72, 96, 120, 24), 0, "the fourth step");
    tsr_plan_release(plan);
    test_release_all();
    return collectives;
}

static void swapping_tensors_and_changing_numbers_costs_nothing(void **state)
{
    (void)state;
    for (int is_text = 0; is_text < 2; is_text++)
        check_equal(collectives_of_steps(is_text, false), 2 * test_compares());
}

static void binding_again_costs_one_agreement(void **state)
{
    (void)state;
    for (int is_text = 0; is_text < 2; is_text++)
        check_equal(collectives_of_steps(is_text, true), test_ranks() > 1 ? 2 : 0);
}

static void a_refused_swap_changes_nothing(void **state)
{
    (void)state;
    for (int is_text = 0; is_text < 2; is_text++) {
        tsr_tensor *u = test_tensor(FIVE(1, 2, 3, 4, 5)), *v = test_tensor(FIVE(0, 0, 0, 0, 0));
        tsr_plan *plan = make_step(is_text, u, v);
        check_error(tsr_plan_swap(plan, "u", "w"), TSR_ERR_NAME, "'w'");
        check_error(tsr_plan_swap(plan, "u", NULL), TSR_ERR_ARGUMENT, "NULL");
        check_error(tsr_plan_swap(NULL, "u", "v"), TSR_ERR_ARGUMENT, "NULL");
        check_error(tsr_plan_swap(plan, "dt", "u"), is_text ? TSR_ERR_NAME : TSR_ERR_ARGUMENT, "'dt'");
        check_ok(tsr_plan_swap(plan, "u", "u"));
        check_ok(tsr_plan_run(plan));
        test_expect(v, FIVE(5, 1, 2, 3, 4), 0, "v");
        tsr_plan_release(plan);
        test_release_all();
    }
}

static void names_may_be_rebound_to_one_tensor_or_to_views(void **state)
{
    (void)state;
    for (int is_text = 0; is_text < 2; is_text++) {
        tsr_tensor *u = test_tensor(FIVE(1, 2, 3, 4, 5));
        tsr_plan *plan = make_step(is_text, u, test_tensor(FIVE(0, 0, 0, 0, 0)));
        check_ok(tsr_plan_run(plan));
        check_ok(tsr_plan_bind(plan, "v", u));
        check_ok(tsr_plan_run(plan));
        test_expect(u, FIVE(5, 1, 2, 3, 4), 0, "rolled in place");

        tsr_tensor *reversed = NULL, *fetched = NULL;
        check_ok(tsr_tensor_slice(u, TSR_SLICES(TSR_STEP(TSR_OPEN, TSR_OPEN, -1)), &reversed));
        check_ok(tsr_plan_bind(plan, "v", test_own(reversed)));
        check_ok(tsr_plan_run(plan));
        test_expect(u, FIVE(3, 2, 1, 5, 4), 0, "rolled into its own reverse");
        check_ok(tsr_plan_get(plan, "v", &fetched));
        test_expect(test_own(fetched), FIVE(4, 5, 1, 2, 3), 0, "v");
        tsr_plan_release(plan);
        test_release_all();
    }
}

static void a_wrong_binding_is_refused_and_changes_nothing(void **state)
{
    (void)state;
    tsr_tensor *v = test_tensor(FIVE(0, 0, 0, 0, 0)), *broadcast = NULL;
    tsr_plan *plan = make_step(false, test_tensor(FIVE(1, 2, 3, 4, 5)), v);
    const tsr_tensor *one = test_tensor(TEST_ARRAY(TSR_FLOAT64, TEST_SHAPE(1), 9));
    check_ok(tsr_tensor_broadcast_to(one, TSR_SHAPE(5), &broadcast));
    check_error(tsr_plan_bind(plan, "u", one), TSR_ERR_SHAPE, "(5,)");
    check_error(tsr_plan_bind(plan, "u", test_tensor(test_array_zeros(TSR_INT8, TEST_SHAPE(5)))), TSR_ERR_DTYPE,
                "int8");
    check_error(tsr_plan_bind(plan, "v", test_own(broadcast)), TSR_ERR_ARGUMENT, "read-only");
    check_error(tsr_plan_bind(plan, "w", v), TSR_ERR_NAME, "'w'");
    check_error(tsr_plan_set(plan, "u", tsr_number_real(1)), TSR_ERR_ARGUMENT, "names a tensor");
    check_ok(tsr_plan_run(plan));
    test_expect(v, FIVE(5, 1, 2, 3, 4), 0, "v");
    tsr_plan_release(plan);
    test_release_all();
}

static void a_fetched_result_outlasts_later_runs_and_the_plan(void **state)
{
    (void)state;
    tsr_plan *plan = NULL;
    tsr_tensor *first = NULL, *second = NULL;
    check_ok(tsr_plan_create(test_context(), "x = x * 2", &plan));
    check_ok(tsr_plan_bind(plan, "x", test_tensor(FIVE(1, 2, 3, 4, 5))));
    check_ok(tsr_plan_run(plan));
    check_ok(tsr_plan_get(plan, "x", &first));
    for (int run = 0; run < 3; run++) check_ok(tsr_plan_run(plan));
    check_ok(tsr_plan_get(plan, "x", &second));
    tsr_plan_release(plan);
    test_expect(test_own(first), FIVE(2, 4, 6, 8, 10), 0, "after one run");
    test_expect(test_own(second), FIVE(16, 32, 48, 64, 80), 0, "after four");
    test_release_all();
}

static float first_of_product(int allow_tf32)
{
    tsr_context *ctx = NULL;
    tsr_plan *plan = NULL;
    tsr_tensor *first = NULL;
    float value = 0;
    check_ok(tsr_context_create(MPI_COMM_WORLD, TSR_OPTIONS(tsr_context_options, .allow_tf32 = allow_tf32), &ctx));
    check_ok(
        tsr_plan_create(ctx, "c = (full((512, 512), 1 + 2**-13, float32) @ ones((512, 512), float32))[0, 0]", &plan));
    check_ok(tsr_plan_run(plan));
    check_ok(tsr_plan_get(plan, "c", &first));
    check_ok(tsr_tensor_item(first, TSR_FLOAT32, &value));
    tsr_tensor_release(first);
    tsr_plan_release(plan);
    tsr_context_release(ctx);
    return value;
}

static void float32_products_keep_all_their_bits_unless_asked(void **state)
{
    (void)state;
    const bool is_cuda = strcmp(tsr_device_describe(tsr_context_device(test_context()))->kind, "cuda") == 0;
    check_true(first_of_product(0) == 512.0625F);
    check_true(first_of_product(1) == (is_cuda ? 512 : 512.0625F));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(swapping_tensors_and_changing_numbers_costs_nothing),
                                       cmocka_unit_test(binding_again_costs_one_agreement),
                                       cmocka_unit_test(a_refused_swap_changes_nothing),
                                       cmocka_unit_test(names_may_be_rebound_to_one_tensor_or_to_views),
                                       cmocka_unit_test(a_wrong_binding_is_refused_and_changes_nothing),
                                       cmocka_unit_test(a_fetched_result_outlasts_later_runs_and_the_plan),
                                       cmocka_unit_test(float32_products_keep_all_their_bits_unless_asked)};
    return test_ranks_main("plans", tests, TEST_COUNT(tests));
}

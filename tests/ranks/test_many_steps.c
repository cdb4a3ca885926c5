/* tsr_plan_run_steps(): the results of single runs, with fewer passes where the plan is a stencil. */
#include "tests/support/trial.h"

enum { ROWS = 24, COLUMNS = 35, STEPS = 23 };

typedef tsr_plan *plan_maker(const void *argument, tsr_tensor *u, tsr_tensor *v);

static tsr_tensor *new_field(double seed)
{
    static double values[ROWS * COLUMNS];
    for (int i = 0; i < ROWS * COLUMNS; i++) values[i] = 1 / (seed + i % 13) + i % 7;
    tsr_tensor *field = NULL;
    check_ok(tsr_tensor_from_array(test_context(), TSR_FLOAT64, 2, (int64_t[]){ROWS, COLUMNS}, TSR_ROW_MAJOR, values,
                                   &field));
    return test_own(field);
}

static tsr_plan *plan_of_text(const void *text, tsr_tensor *u, tsr_tensor *v)
{
    tsr_plan *plan = NULL;
    check_ok(tsr_plan_create(test_context(), text, &plan));
    check_ok(tsr_plan_bind(plan, "u", u));
    check_ok(tsr_plan_bind(plan, "v", v));
    check_ok(tsr_plan_set(plan, "n", tsr_number_int(0)));
    return plan;
}

static tsr_tensor *window(const tsr_tensor *field, int64_t down, int64_t right)
{
    tsr_tensor *view = NULL;
    check_ok(tsr_tensor_slice(
        field, TSR_SLICES(TSR_RANGE(1 + down, ROWS - 1 + down), TSR_RANGE(1 + right, COLUMNS - 1 + right)), &view));
    return test_own(view);
}

static tsr_plan *plan_of_calls(const void *unused, tsr_tensor *u, tsr_tensor *v)
{
    (void)unused;
    tsr_plan *plan = NULL;
    tsr_tensor *sum = NULL, *fields[] = {u, v};
    check_ok(tsr_plan_begin(test_context(), &plan));
    check_ok(tsr_plan_bind(plan, "u", u));
    check_ok(tsr_plan_bind(plan, "v", v));
    for (int from = 0; from < 2; from++) {
        check_ok(tsr_plan_temporary(plan, TSR_FLOAT64, 2, (int64_t[]){ROWS - 2, COLUMNS - 2}, &sum));
        check_ok(tsr_add(test_own(sum), window(fields[from], -1, 0), window(fields[from], 0, 1)));
        check_ok(tsr_subtract(window(fields[!from], 0, 0), sum, window(fields[from], 1, -1)));
    }
    check_ok(tsr_plan_end(plan));
    return plan;
}

static uint64_t count_kernels(void)
{
    uint64_t kernels = 0;
    check_ok(tsr_context_counter(test_context(), TSR_COUNTER_KERNELS, &kernels));
    return kernels;
}

/* Returns the kernels that all the steps took. */
static uint64_t run_and_fetch(plan_maker *make, const void *argument, int64_t at_once, double out[2][ROWS * COLUMNS])
{
    tsr_plan *plan = make(argument, new_field(1), new_field(2));
    check_ok(tsr_plan_run(plan));
    const uint64_t before = count_kernels();
    for (int64_t done = 0; done < STEPS; done += at_once) check_ok(tsr_plan_run_steps(plan, at_once));
    const uint64_t kernels = count_kernels() - before;
    check_ok(tsr_plan_run_steps(plan, 0));
    check_ok(tsr_plan_run(plan));
    for (int i = 0; i < 2; i++) {
        tsr_tensor *field = NULL;
        check_ok(tsr_plan_get(plan, i ? "v" : "u", &field));
        check_ok(tsr_tensor_get(test_own(field), TSR_ROW_MAJOR, out[i]));
    }
    tsr_plan_release(plan);
    test_release_all();
    return kernels;
}

static void compare_with_single_runs(plan_maker *make, const void *argument, bool is_stencil)
{
    static double want[2][ROWS * COLUMNS], got[2][ROWS * COLUMNS];
    const uint64_t one_by_one = run_and_fetch(make, argument, 1, want),
                   together = run_and_fetch(make, argument, STEPS, got);
    bool are_same = true;
    for (int i = 0; i < ROWS * COLUMNS; i++) are_same &= want[0][i] == got[0][i] && want[1][i] == got[1][i];
    check_true(are_same);
    if (is_stencil && tsr_context_ranks(test_context()) > 1) check_true(2 * together <= one_by_one);
}

static void stencils_give_the_same_bits_in_fewer_passes(void **state)
{
    (void)state;
    compare_with_single_runs(plan_of_text, "v[1:-1, 1:-1] = u[2:, 1:-1] - u[1:-1, :-2] / 3 + u[:-2, 2:]\nu, v = v, u",
                             true);
    compare_with_single_runs(plan_of_text, "u[...] = 0.3 * (roll(u, 1, 0) + roll(u, -1, 1)) + v", true);
    compare_with_single_runs(plan_of_calls, NULL, true);
}

static void other_plans_run_as_often_as_they_are_asked(void **state)
{
    (void)state;
    compare_with_single_runs(plan_of_text, "u[...] += v / sum(u)", false);
    compare_with_single_runs(plan_of_text,
                             "n += 1\nu[1:] += n * v[:-1]\nif n % 5 == 0:\n    v[0] = sum(u, axis=0) / 99", false);
    compare_with_single_runs(plan_of_text, "v[0] += 1\nfor i in range(2):\n    u[1:] += v[:-1]", false);
}

/* With no reuse of buffers, each step of one graph would have temporaries of its own. */
static void plans_that_are_not_optimized_run_one_step_at_a_time(void **state)
{
    (void)state;
    for (int is_text = 0; is_text < 2; is_text++) {
        tsr_plan *plan = (is_text ? plan_of_text : plan_of_calls)("u[1:] = 2 * u[:-1]", new_field(1), new_field(2));
        uint64_t before = 0, after = 0;
        check_ok(tsr_plan_optimize(plan, TSR_OPTIMIZE_NONE));
        check_ok(tsr_plan_run(plan));
        check_ok(tsr_context_counter(test_context(), TSR_COUNTER_PLANS, &before));
        check_ok(tsr_plan_run_steps(plan, STEPS));
        check_ok(tsr_context_counter(test_context(), TSR_COUNTER_PLANS, &after));
        check_true(after == before);
        tsr_plan_release(plan);
        test_release_all();
    }
}

static void bad_counts_are_refused_on_all_ranks(void **state)
{
    (void)state;
    tsr_plan *plan = plan_of_text("u[1:] += v[:-1]", new_field(1), new_field(2));
    check_equal(tsr_plan_run_steps(NULL, 1), TSR_ERR_ARGUMENT);
    check_equal(tsr_plan_run_steps(plan, test_rank() == 0 ? -1 : 3), TSR_ERR_ARGUMENT);
    if (tsr_context_ranks(test_context()) > 1)
        check_equal(tsr_plan_run_steps(plan, test_rank() == 0 ? 0 : 3), TSR_ERR_MISMATCH);
    check_ok(tsr_plan_run_steps(plan, 1));
    tsr_plan_release(plan);
    test_release_all();
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(stencils_give_the_same_bits_in_fewer_passes),
                                       cmocka_unit_test(other_plans_run_as_often_as_they_are_asked),
                                       cmocka_unit_test(plans_that_are_not_optimized_run_one_step_at_a_time),
                                       cmocka_unit_test(bad_counts_are_refused_on_all_ranks)};
    return test_ranks_main("many_steps", tests, TEST_COUNT(tests));
}

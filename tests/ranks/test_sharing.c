/* Reshapes and parts of complex tensors, against what the caller does to their operands between runs. */
#include "tests/support/trial.h"

#define SIX(...) TEST_ARRAY(TSR_FLOAT64, TEST_SHAPE(6), __VA_ARGS__)

/* With `first` 1 the run makes `m`, and with 0 it reads the one that an earlier run made. */
static const char carries[] = "for i in range(first):\n    m = a.reshape(2, -1)\ns = sum(m)";

static tsr_plan *plan_on(const char *text, const tsr_tensor *a)
{
    tsr_plan *plan = NULL;
    check_ok(tsr_plan_create(test_context(), text, &plan));
    check_ok(tsr_plan_bind(plan, "a", a));
    check_ok(tsr_plan_set(plan, "first", tsr_number_int(1)));
    return plan;
}

static tsr_plan *start_carrying(const char *text, const tsr_tensor *a)
{
    tsr_plan *plan = plan_on(text, a);
    check_ok(tsr_plan_run(plan));
    check_ok(tsr_plan_set(plan, "first", tsr_number_int(0)));
    return plan;
}

static tsr_tensor *get(tsr_plan *plan, const char *name)
{
    tsr_tensor *tensor = NULL;
    check_ok(tsr_plan_get(plan, name, &tensor));
    return test_own(tensor);
}

static void check_sum(tsr_plan *plan, double want)
{
    double sum = 0;
    check_ok(tsr_plan_run(plan));
    check_ok(tsr_tensor_item(get(plan, "s"), TSR_FLOAT64, &sum));
    check_close(sum, want, 0);
}

static void finish(tsr_plan *plan)
{
    tsr_plan_release(plan);
    test_release_all();
}

/* The last rank holds all six elements. */
static tsr_tensor *adopt_six(void *array, tsr_dtype dtype, bool reports_changes)
{
    tsr_tensor *tensor = NULL;
    check_ok(tsr_tensor_adopt(test_context(), dtype, 1, NULL, NULL, (int64_t[]){test_is_last() ? 6 : 0}, array,
                              TSR_OPTIONS(tsr_adopt_options, .reports_changes = reports_changes), &tensor));
    return tensor;
}

static void a_write_reaches_adopted_memory_that_has_no_handle(void **state)
{
    (void)state;
    const struct {
        const char *text;
        int place;
        double after_two_runs;
    } cases[] = {{"m = a.reshape(2, 3); m[1, 0] = 7", 6, 7},
                 {"a.real[1] += 7", 2, 14},
                 {"m = imag(a).reshape(3, 2).T; m += 1", 11, 2},
                 {"a = a.reshape(2, 3)\nfor i in range(5):\n    a += i", 4, 20}};
    for (int i = 0; i < TEST_COUNT(cases); i++) {
        double array[12] = {0};
        tsr_tensor *a = adopt_six(array, TSR_COMPLEX128, false);
        tsr_plan *plan = plan_on(cases[i].text, a);
        tsr_tensor_release(a);
        for (int run = 0; run < 2; run++) check_ok(tsr_plan_run(plan));
        check_close(array[cases[i].place], test_is_last() ? cases[i].after_two_runs : 0, 0);
        finish(plan);
    }
}

static void adopted_strides_decide_whether_a_reshape_is_a_copy(void **state)
{
    (void)state;
    const int64_t rows = (int64_t)2 * test_ranks();
    const struct {
        tsr_adopt_options options;
        const char *view, *copy;
        double row_length; /* The view has this many elements of each row. */
    } cases[] = {
        {{.order = TSR_ROW_MAJOR}, "a.reshape(-1)", "a.T.reshape(-1)", 4},
        {{.order = TSR_COLUMN_MAJOR}, "a.T.reshape(-1)", "a.reshape(-1)", 4},
        {{.strides = {8, 2}}, "a.reshape(-1)", "a[:, 1:].reshape(-1)", 4},
        {{.strides = {6, 1}}, "a[:, ::3].reshape(-1)", "a.reshape(-1)", 2},
        {{.strides = {4, -1}, .start = 3}, "a[:, ::-1].reshape(-1)", "a.reshape(-1)", 4},
        {{.ghosts_before = {1, 0}}, "a.reshape(-1)", "a[::-1].reshape(-1)", 4},
        {{.ghosts_after = {0, 1}}, "a.reshape(-1, 2, 2)", "a.reshape(-1)", 4},
    };
    for (int i = 0; i < 2 * TEST_COUNT(cases); i++) {
        double array[16] = {0};
        tsr_adopt_options options = cases[i / 2].options;
        options.size = sizeof options;
        tsr_tensor *a = NULL;
        check_ok(tsr_tensor_adopt(test_context(), TSR_FLOAT64, 2, (int64_t[]){rows, 4},
                                  (int64_t[]){(int64_t)2 * test_rank(), 0}, (int64_t[]){2, 4}, array, &options, &a));
        char text[80];
        snprintf(text, sizeof text, "m = %s; m += 1; s = sum(a)", i % 2 ? cases[i / 2].view : cases[i / 2].copy);
        tsr_plan *plan = plan_on(text, test_own(a));
        check_sum(plan, i % 2 ? cases[i / 2].row_length * (double)rows : 0);
        finish(plan);
    }
}

enum change { BY_CALL, BY_PLAN, BY_SCATTER, BY_LOAN, CHANGES };

/* Make the sum of 1 to 6 into 42. A loan writes with no call that the other ranks make. */
static void change(tsr_tensor *a, enum change how)
{
    if (how == BY_CALL) check_ok(tsr_add(a, a, a));
    if (how == BY_SCATTER) check_ok(tsr_tensor_scatter(a, 0, TSR_ROW_MAJOR, (double[6]){42}));
    if (how == BY_LOAN) {
        tsr_block_info block = {.size = sizeof block};
        check_ok(tsr_tensor_borrow(a, TSR_ON_HOST, TSR_READ_WRITE, &block));
        for (int64_t i = 0; i < block.extent[0]; i++) ((double *)block.data)[i] *= 2;
    }
    if (how != BY_PLAN) return;
    tsr_plan *other = plan_on("a *= 2", a);
    check_ok(tsr_plan_run(other));
    tsr_plan_release(other);
}

static void a_carried_reshape_follows_its_operand(void **state)
{
    (void)state;
    const char *const texts[] = {carries, "a = a.reshape(2, -1); s = sum(a)"};
    for (int i = 0; i < 2 * CHANGES; i++) {
        tsr_tensor *a = NULL;
        check_ok(tsr_tensor_from_array(test_context(), TSR_FLOAT64, 1, (int64_t[]){6}, TSR_ROW_MAJOR,
                                       (double[]){1, 2, 3, 4, 5, 6}, &a));
        tsr_plan *plan = start_carrying(texts[i % 2], a);
        for (int run = 0; run < 3; run++) check_sum(plan, 21);
        change(a, (enum change)(i / 2));
        tsr_tensor_release(a);
        for (int run = 0; run < 3; run++) check_sum(plan, 42);
        finish(plan);
    }
}

static void a_carried_reshape_follows_adopted_memory(void **state)
{
    (void)state;
    double array[] = {1, 2, 3, 4, 5, 6};
    tsr_plan *plan = start_carrying(carries, test_own(adopt_six(array, TSR_FLOAT64, false)));
    for (int run = 1; run < 6; run++) {
        array[5]++;
        check_ok(tsr_plan_run(plan));
        array[5]++;
        check_sum(plan, 21 + 2 * run);
    }
    finish(plan);
}

static void a_reshape_sees_a_write_to_the_same_memory_under_another_name(void **state)
{
    (void)state;
    static const char text[] = "m = a.reshape(2, 3)\nfor i in range(1):\n    b += 1\ns = sum(m)";
    double array[] = {1, 2, 3, 4, 5, 6}, apart[6] = {0};
    tsr_plan *plan = plan_on(text, test_own(adopt_six(array, TSR_FLOAT64, false)));
    check_ok(tsr_plan_bind(plan, "b", test_own(adopt_six(apart, TSR_FLOAT64, false))));
    check_sum(plan, 21);
    check_ok(tsr_plan_bind(plan, "b", test_own(adopt_six(array, TSR_FLOAT64, false))));
    check_sum(plan, 27);
    finish(plan);
}

static uint64_t collectives_of_warm_run(tsr_plan *plan)
{
    uint64_t count = 0;
    for (int run = 0; run < 5; run++) {
        tsr_context_reset_counters(test_context());
        check_ok(tsr_plan_run(plan));
    }
    check_ok(tsr_context_counter(test_context(), TSR_COUNTER_COLLECTIVES, &count));
    return count;
}

static void a_reshape_that_each_run_makes_is_current_and_costs_no_collective(void **state)
{
    (void)state;
    double array[] = {1, 2, 3, 4, 5, 6}, out[6] = {0};
    tsr_tensor *a = test_own(adopt_six(array, TSR_FLOAT64, false)), *b = test_own(adopt_six(out, TSR_FLOAT64, false));
    tsr_plan *plans[] = {plan_on("m = a.reshape(2, 3); b[...] = a; s = sum(m)", a),
                         plan_on("m = copy(a).reshape(2, 3); b[...] = a; s = sum(m)", a)};
    for (int i = 0; i < 2; i++) check_ok(tsr_plan_bind(plans[i], "b", b));
    check_ok(tsr_plan_keep(plans[0], "m"));
    check_true(collectives_of_warm_run(plans[0]) <= collectives_of_warm_run(plans[1]));
    array[0] = 10;
    check_sum(plans[0], 30);
    tsr_plan_release(plans[1]);
    finish(plans[0]);
}

static void a_handle_to_a_reshape_is_a_copy_of_its_present_values(void **state)
{
    (void)state;
    tsr_tensor *a = test_tensor(SIX(1, 2, 3, 4, 5, 6));
    tsr_plan *plan = start_carrying(carries, a);
    tsr_tensor *before = get(plan, "m");
    check_ok(tsr_negative(before, before));
    check_sum(plan, 21);
    change(a, BY_CALL);
    test_expect(get(plan, "m"), TEST_ARRAY(TSR_FLOAT64, TEST_SHAPE(2, 3), 2, 4, 6, 8, 10, 12), 0, "after");
    test_expect(before, TEST_ARRAY(TSR_FLOAT64, TEST_SHAPE(2, 3), -1, -2, -3, -4, -5, -6), 0, "before");
    finish(plan);
}

static void a_handle_to_a_variable_is_linked_like_a_bound_tensor(void **state)
{
    (void)state;
    static const char text[] =
        "if first:\n    x = arange(6.0); m = x.reshape(2, 3)\nm += a[0]\ns = sum(m) + 0 * sum(x)";
    tsr_tensor *step = test_tensor(TEST_ARRAY(TSR_INT64, TEST_SHAPE(1), 0));
    tsr_plan *plan = start_carrying(text, step);
    tsr_tensor *x = get(plan, "x");
    check_sum(plan, 15);
    check_ok(tsr_fill(x, tsr_number_int(2)));
    check_ok(tsr_fill(step, tsr_number_int(1)));
    check_sum(plan, 18);
    test_expect(x, SIX(3, 3, 3, 3, 3, 3), 0, "x");
    finish(plan);
}

static void a_handle_to_a_reshape_of_a_value_that_is_gone_is_an_ordinary_tensor(void **state)
{
    (void)state;
    tsr_plan *plan = start_carrying("for i in range(first):\n    m = (a + 0).reshape(2, 3)\ns = sum(m)",
                                    test_tensor(SIX(1, 2, 3, 4, 5, 6)));
    tsr_tensor *m = get(plan, "m");
    check_ok(tsr_negative(m, m));
    check_sum(plan, -21);
    finish(plan);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_write_reaches_adopted_memory_that_has_no_handle),
        cmocka_unit_test(adopted_strides_decide_whether_a_reshape_is_a_copy),
        cmocka_unit_test(a_carried_reshape_follows_its_operand),
        cmocka_unit_test(a_carried_reshape_follows_adopted_memory),
        cmocka_unit_test(a_reshape_sees_a_write_to_the_same_memory_under_another_name),
        cmocka_unit_test(a_reshape_that_each_run_makes_is_current_and_costs_no_collective),
        cmocka_unit_test(a_handle_to_a_reshape_is_a_copy_of_its_present_values),
        cmocka_unit_test(a_handle_to_a_variable_is_linked_like_a_bound_tensor),
        cmocka_unit_test(a_handle_to_a_reshape_of_a_value_that_is_gone_is_an_ordinary_tensor),
    };
    return test_ranks_main("sharing", tests, TEST_COUNT(tests));
}

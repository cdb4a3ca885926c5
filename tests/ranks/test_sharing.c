/* Reshapes and parts of complex tensors, which are copies where NumPy has views, against what the caller does to either
 * side between runs. */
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

static void a_write_that_would_miss_adopted_memory_is_refused_without_a_handle(void **state)
{
    (void)state;
    const char *const texts[] = {"m = a.reshape(2, 3); m[0, 0] = 7", "a.real[0] = 7", "m = imag(a); m += 1",
                                 "a = a.reshape(2, 3)\nfor i in range(2):\n    a += i"};
    for (int i = 0; i < TEST_COUNT(texts); i++) {
        double array[12] = {0};
        tsr_tensor *a = adopt_six(array, TSR_COMPLEX128, false);
        tsr_plan *plan = plan_on(texts[i], a);
        tsr_tensor_release(a);
        check_error(tsr_plan_run(plan), TSR_ERR_PROGRAM, "would not reach it");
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
    } cases[] = {
        {{.order = TSR_ROW_MAJOR}, "a.reshape(-1)", "a.T.reshape(-1)"},
        {{.order = TSR_COLUMN_MAJOR}, "a.T.reshape(-1)", "a.reshape(-1)"},
        {{.strides = {8, 2}}, "a.reshape(-1)", "a[:, 1:].reshape(-1)"},
        {{.strides = {6, 1}}, "a[:, ::3].reshape(-1)", "a.reshape(-1)"},
        {{.strides = {4, -1}, .start = 3}, "a[:, ::-1].reshape(-1)", "a.reshape(-1)"},
        {{.ghosts_before = {1, 0}}, "a.reshape(-1)", "a[::-1].reshape(-1)"},
        {{.ghosts_after = {0, 1}}, "a.reshape(-1, 2, 2)", "a.reshape(-1)"},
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
        if (i % 2)
            check_error(tsr_plan_run(plan), TSR_ERR_PROGRAM, "would not reach it");
        else
            check_sum(plan, 0);
        finish(plan);
    }
}

enum change { BY_CALL, BY_PLAN, BY_SCATTER, BY_LOAN, BY_SHARED, CHANGES };

/* The last two are made on one rank alone. */
static void change(tsr_tensor *a, enum change how)
{
    tsr_block_info block = {.size = sizeof block};
    void *data = NULL;
    if (how == BY_CALL) check_ok(tsr_add(a, a, a));
    if (how == BY_SCATTER) check_ok(tsr_tensor_scatter(a, 0, TSR_ROW_MAJOR, (double[6]){0}));
    if (how == BY_LOAN) check_ok(test_rank() ? TSR_OK : tsr_tensor_borrow(a, TSR_ON_HOST, TSR_READ_WRITE, &block));
    if (how == BY_SHARED) check_ok(test_rank() ? TSR_OK : tsr_shared_read_write(tsr_tensor_local(a), TSR_HOST, &data));
    if (how != BY_PLAN) return;
    tsr_plan *other = plan_on("a += 1", a);
    check_ok(tsr_plan_run(other));
    tsr_plan_release(other);
}

static void a_carried_reshape_is_refused_once_its_operand_has_changed(void **state)
{
    (void)state;
    const char *const texts[] = {carries, "a = a.reshape(2, -1); s = sum(a)"};
    for (int i = 0; i < 2 * CHANGES; i++) {
        tsr_tensor *a = NULL, *copy = NULL;
        check_ok(tsr_tensor_from_array(test_context(), TSR_FLOAT64, 1, (int64_t[]){6}, TSR_ROW_MAJOR,
                                       (double[]){1, 2, 3, 4, 5, 6}, &a));
        tsr_plan *plan = start_carrying(texts[i % 2], a);
        for (int run = 0; run < 3; run++) check_sum(plan, 21);
        change(a, (enum change)(i / 2));
        tsr_tensor_release(a);
        check_error(tsr_plan_run(plan), TSR_ERR_PROGRAM, "earlier run");
        if (texts[i % 2] == carries) check_error(tsr_plan_get(plan, "m", &copy), TSR_ERR_PROGRAM, "earlier run");
        finish(plan);
    }
}

static void a_carried_reshape_of_adopted_memory_needs_changes_reported(void **state)
{
    (void)state;
    double array[] = {1, 2, 3, 4, 5, 6};
    tsr_plan *plan = start_carrying(carries, test_own(adopt_six(array, TSR_FLOAT64, false)));
    check_error(tsr_plan_run(plan), TSR_ERR_PROGRAM, "earlier run");
    finish(plan);

    for (int through_twin = 0; through_twin < 2; through_twin++) {
        tsr_tensor *a = test_own(adopt_six(array, TSR_FLOAT64, true));
        tsr_tensor *twin = test_own(adopt_six(array, TSR_FLOAT64, true));
        plan = start_carrying(carries, a);
        check_sum(plan, 21);
        check_ok(through_twin ? tsr_negative(twin, twin) : tsr_tensor_changed(test_is_last() ? a : twin));
        check_error(tsr_plan_run(plan), TSR_ERR_PROGRAM, "earlier run");
        check_ok(tsr_plan_set(plan, "first", tsr_number_int(1)));
        check_sum(plan, through_twin ? -21 : 21);
        finish(plan);
    }
}

static void a_write_to_the_same_memory_under_another_name_makes_a_reshape_stale(void **state)
{
    (void)state;
    static const char text[] = "m = a.reshape(2, 3)\nfor i in range(1):\n    b += 1\ns = sum(m)";
    double array[] = {1, 2, 3, 4, 5, 6}, apart[6] = {0};
    tsr_plan *plan = plan_on(text, test_own(adopt_six(array, TSR_FLOAT64, false)));
    check_ok(tsr_plan_bind(plan, "b", test_own(adopt_six(apart, TSR_FLOAT64, false))));
    check_sum(plan, 21);
    check_ok(tsr_plan_bind(plan, "b", test_own(adopt_six(array, TSR_FLOAT64, false))));
    check_error(tsr_plan_run(plan), TSR_ERR_PROGRAM, "shares storage");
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

static void a_handle_to_a_reshape_is_read_only_and_lasts_until_its_operand_changes(void **state)
{
    (void)state;
    for (int how = 0; how < CHANGES; how++) {
        tsr_tensor *a = test_tensor(SIX(1, 2, 3, 4, 5, 6));
        tsr_plan *plan = plan_on("m = a.reshape(2, 3)", a);
        check_ok(tsr_plan_run(plan));
        tsr_tensor *m = get(plan, "m"), *like = NULL;
        check_error(tsr_negative(m, m), TSR_ERR_STATE, "would not reach");
        check_error(tsr_tensor_scatter(m, 0, TSR_ROW_MAJOR, (double[6]){0}), TSR_ERR_STATE, "would not reach");
        check_error(tsr_tensor_borrow(m, TSR_ON_HOST, TSR_WRITE, &(tsr_block_info){.size = sizeof(tsr_block_info)}),
                    TSR_ERR_STATE, "would not reach");
        check_error(tsr_shared_write(tsr_tensor_local(m), TSR_HOST, &(void *){NULL}), TSR_ERR_STATE, "read-only");

        check_ok(tsr_tensor_create_like(m, &like));
        tsr_plan *writer = plan_on("a[...] += 1", test_own(like));
        collectives_of_warm_run(writer);
        check_ok(tsr_plan_bind(writer, "a", m));
        check_error(tsr_plan_run(writer), TSR_ERR_STATE, "would not reach");
        tsr_plan_release(writer);

        test_expect(m, TEST_ARRAY(TSR_FLOAT64, TEST_SHAPE(2, 3), 1, 2, 3, 4, 5, 6), 0, "m");
        change(a, (enum change)how);
        check_error(tsr_tensor_get(m, TSR_ROW_MAJOR, (double[6]){0}), TSR_ERR_STATE, "changed since");
        check_error(tsr_copy(like, m), TSR_ERR_STATE, "changed since");
        check_true(test_rank() > 0 || !tsr_tensor_local(m));
        check_ok(tsr_plan_run(plan));
        check_ok(tsr_copy(like, get(plan, "m")));
        finish(plan);
    }
}

static void a_handle_to_a_reshape_of_adopted_memory_needs_changes_reported(void **state)
{
    (void)state;
    for (int reports = 0; reports < 2; reports++) {
        double array[] = {1, 2, 3, 4, 5, 6}, values[6];
        tsr_tensor *a = test_own(adopt_six(array, TSR_FLOAT64, reports)), *m = NULL;
        tsr_plan *plan = plan_on("m = a.reshape(2, 3); c = a.reshape(2, 3).copy()", a);
        check_ok(tsr_plan_run(plan));
        const tsr_tensor *c = get(plan, "c");
        if (reports) {
            m = get(plan, "m");
            check_ok(tsr_tensor_get(m, TSR_ROW_MAJOR, values));
            check_ok(tsr_tensor_changed(a));
            check_error(tsr_tensor_get(m, TSR_ROW_MAJOR, values), TSR_ERR_STATE, "changed since");
        } else {
            check_error(tsr_plan_get(plan, "m", &m), TSR_ERR_PROGRAM, "reports_changes");
        }
        test_expect(c, TEST_ARRAY(TSR_FLOAT64, TEST_SHAPE(2, 3), 1, 2, 3, 4, 5, 6), 0, "c");
        finish(plan);
    }
}

static void a_handle_to_a_reshape_follows_writes_by_plans_and_through_other_reshapes(void **state)
{
    (void)state;
    tsr_tensor *a = test_tensor(SIX(1, 2, 3, 4, 5, 6));
    tsr_plan *first = plan_on("m = a.reshape(2, 3)", a), *writer = plan_on("a[...] += 1; s = sum(m)", a);
    check_ok(tsr_plan_run(first));
    const tsr_tensor *m = get(first, "m");
    check_ok(tsr_plan_bind(writer, "m", m));
    check_error(tsr_plan_run(writer), TSR_ERR_STATE, "also writes");
    tsr_plan_release(writer);

    tsr_plan *second = plan_on("k = a.reshape(3, 2)", m);
    check_ok(tsr_plan_run(second));
    const tsr_tensor *k = get(second, "k");
    check_ok(tsr_fill(a, tsr_number_int(0)));
    check_error(tsr_tensor_get(k, TSR_ROW_MAJOR, (double[6]){0}), TSR_ERR_STATE, "changed since");
    tsr_plan_release(second);
    finish(first);
}

static void a_handle_to_a_variable_is_watched_like_a_bound_tensor(void **state)
{
    (void)state;
    static const char text[] = "for i in range(first):\n    x = arange(6.0); m = x.reshape(2, 3)\n"
                               "for i in range(a[0]):\n    m += 1\n"
                               "s = sum(m) + 0 * sum(x)";
    for (int writes_copy = 0; writes_copy < 2; writes_copy++) {
        tsr_tensor *count = test_tensor(TEST_ARRAY(TSR_INT64, TEST_SHAPE(1), 0));
        tsr_plan *plan = start_carrying(text, count);
        tsr_tensor *x = get(plan, "x");
        check_sum(plan, 15);
        check_ok(tsr_fill(writes_copy ? count : x, tsr_number_int(1)));
        check_error(tsr_plan_run(plan), TSR_ERR_PROGRAM, writes_copy ? "would not reach it" : "earlier run");
        finish(plan);
    }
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
        cmocka_unit_test(a_write_that_would_miss_adopted_memory_is_refused_without_a_handle),
        cmocka_unit_test(adopted_strides_decide_whether_a_reshape_is_a_copy),
        cmocka_unit_test(a_carried_reshape_is_refused_once_its_operand_has_changed),
        cmocka_unit_test(a_carried_reshape_of_adopted_memory_needs_changes_reported),
        cmocka_unit_test(a_write_to_the_same_memory_under_another_name_makes_a_reshape_stale),
        cmocka_unit_test(a_reshape_that_each_run_makes_is_current_and_costs_no_collective),
        cmocka_unit_test(a_handle_to_a_reshape_is_read_only_and_lasts_until_its_operand_changes),
        cmocka_unit_test(a_handle_to_a_reshape_of_adopted_memory_needs_changes_reported),
        cmocka_unit_test(a_handle_to_a_reshape_follows_writes_by_plans_and_through_other_reshapes),
        cmocka_unit_test(a_handle_to_a_variable_is_watched_like_a_bound_tensor),
        cmocka_unit_test(a_handle_to_a_reshape_of_a_value_that_is_gone_is_an_ordinary_tensor),
    };
    return test_ranks_main("sharing", tests, TEST_COUNT(tests));
}

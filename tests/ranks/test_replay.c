/* Running program text many times with no call in between, where a warm plan may skip recording it. */
#include <stdio.h>
#include <unistd.h>

#include "tests/support/trial.h"

#define FIVE(...) TEST_ARRAY(TSR_FLOAT64, TEST_SHAPE(5), __VA_ARGS__)

enum { RUNS = 6 };

static tsr_plan *plan_of(const char *text, tsr_tensor *a)
{
    tsr_plan *plan = NULL;
    check_ok(tsr_plan_create(test_context(), text, &plan));
    check_ok(tsr_plan_bind(plan, "a", a));
    check_ok(tsr_plan_set(plan, "n", tsr_number_int(1)));
    return plan;
}

static void run_often(tsr_plan *plan)
{
    for (int run = 0; run < RUNS; run++) check_ok(tsr_plan_run(plan));
}

static tsr_tensor *fetch(tsr_plan *plan, const char *name)
{
    tsr_tensor *tensor = NULL;
    check_ok(tsr_plan_get(plan, name, &tensor));
    return test_own(tensor);
}

static double item_of(const tsr_tensor *tensor)
{
    double value = 0;
    check_ok(tsr_tensor_item(tensor, TSR_FLOAT64, &value));
    return value;
}

static void every_run_does_all_its_work(void **state)
{
    (void)state;
    const struct {
        const char *text;
        double last;
    } cases[] = {{"a[...] += n; s = sum(a)", 45},
                 {"a[...] += 1; t = 2 * a; u = t[1:]; p = (t, u); s = p[1][-1]", 22},
                 {"t = a + 1; a[...] = t; t += 1; s = sum(t)", 50},
                 {"a = a + 1; s = sum(a)", 45},
                 {"n = n + 1; s = sum(a) * n", 105},
                 {"a[...] += 1; s = sum(a) * float(a[0])", 315},
                 {"a[...] += 1; s = sum(a[: int(a[0]) - 5])", 15},
                 {"a[...] += 1; s = sum(a.reshape(5, 1))", 45},
                 {"for i in range(2):\n    a[...] += i\ns = sum(a)", 45},
                 {"for i in range(1):\n    a[...] += 1; s = sum(a)", 45},
                 {"a[...] += 1\nif n > 0: s = sum(a)", 45},
                 {"a[...] += 1\nif n > 0: a = a + 1\ns = sum(a)", 75},
                 {"if n == 1: t = a * 2\nn = n + 1; a[...] += 1; s = sum(t)", 30},
                 {"s = a[0]; a[...] = roll(a, 1) + n", 6}};
    for (int i = 0; i < TEST_COUNT(cases); i++) {
        tsr_plan *plan = plan_of(cases[i].text, test_tensor(FIVE(1, 2, 3, 4, 5)));
        run_often(plan);
        const double last = item_of(fetch(plan, "s"));
        check_that(last == cases[i].last, "'%s' gives %g", cases[i].text, last);
        tsr_plan_release(plan);
        test_release_all();
    }
}

static void calls_between_runs_take_effect(void **state)
{
    (void)state;
    tsr_tensor *a = test_tensor(FIVE(1, 2, 3, 4, 5)), *b = test_tensor(FIVE(2, 2, 2, 2, 2));
    tsr_plan *plan = plan_of("t = a * n; s = sum(t)", a);
    run_often(plan);
    check_ok(tsr_add(a, a, a));
    check_ok(tsr_plan_run(plan));
    const tsr_tensor *doubled = fetch(plan, "s");
    run_often(plan);
    check_ok(tsr_plan_set(plan, "n", tsr_number_int(3)));
    run_often(plan);
    const tsr_tensor *tripled = fetch(plan, "s");
    run_often(plan);
    check_ok(tsr_plan_bind(plan, "a", b));
    run_often(plan);
    check_ok(tsr_plan_keep(plan, "t"));
    run_often(plan);
    test_expect(fetch(plan, "t"), FIVE(6, 6, 6, 6, 6), 0, "a name that was kept late");
    check_true(item_of(doubled) == 30 && item_of(tripled) == 90);
    tsr_plan_release(plan);
    test_release_all();
}

/* That rank records the program while the others replay it. */
static void a_number_set_on_one_rank_alone_is_reported(void **state)
{
    (void)state;
    if (test_ranks() == 1) skip();
    tsr_plan *plan = plan_of("t = a + n; s = sum(t)", test_tensor(FIVE(1, 2, 3, 4, 5)));
    for (int round = 0; round < 3; round++) {
        check_ok(round < 2 || test_rank() == 0 ? tsr_plan_set(plan, "n", tsr_number_real(round)) : TSR_OK);
        if (round < 2 || !test_compares()) run_often(plan);
    }
    tsr_tensor *sum = NULL;
    if (test_compares())
        check_error(tsr_plan_run(plan), TSR_ERR_MISMATCH, ", 2); v2");
    else
        check_error(tsr_plan_get(plan, "s", &sum), TSR_ERR_MISMATCH, "tsr_plan_set");
    tsr_plan_release(plan);
    test_release_all();
}

/* The tuple makes some of the later recordings need memory, which all ranks would have to agree on. */
static void a_number_refused_on_one_rank_is_reported_and_changes_nothing(void **state)
{
    (void)state;
    tsr_tensor *a = test_tensor(FIVE(1, 2, 3, 4, 5));
    tsr_plan *plan = plan_of("t = a + n; u = t * 2; w = u + 1; p = (w, w * 2); s = sum(p[0] + p[1])", a);
    for (int run = 0; run < 4 * RUNS; run++) {
        if (run == 2 * RUNS) check_ok(tsr_plan_set(plan, "n", tsr_number_int(2)));
        if (run > 2 * RUNS) check_true(test_rank() > 0 || tsr_plan_set(plan, "1x", tsr_number_real(1)) == TSR_ERR_NAME);
        if (run > 2 * RUNS && test_compares()) check_error(tsr_plan_run(plan), TSR_ERR_NAME, "rank 0: tsr_plan_set");
        check_ok(tsr_plan_run(plan));
    }
    if (test_ranks() > 1 && !test_compares())
        check_error(tsr_sync(test_context()), TSR_ERR_NAME, "rank 0: tsr_plan_set");
    check_true(item_of(fetch(plan, "s")) == 165);
    tsr_plan_release(plan);
    test_release_all();
}

static void a_check_of_values_is_made_on_every_run(void **state)
{
    (void)state;
    tsr_plan *plan = plan_of("a[...] -= 1; k = a.astype(int64); s = k**k", test_tensor(FIVE(6, 7, 8, 9, 10)));
    run_often(plan);
    check_error(tsr_plan_run(plan), TSR_ERR_PROGRAM, "negative");
    tsr_plan_release(plan);
    test_release_all();
}

static void every_run_prints(void **state)
{
    (void)state;
    tsr_plan *plan = plan_of("a[...] += 1; print(n)", test_tensor(FIVE(1, 2, 3, 4, 5)));
    FILE *printed = tmpfile();
    fflush(stdout);
    const int terminal = dup(STDOUT_FILENO);
    dup2(fileno(printed), STDOUT_FILENO);
    run_often(plan);
    dup2(terminal, STDOUT_FILENO);
    close(terminal);
    check_equal(lseek(fileno(printed), 0, SEEK_END), test_rank() == 0 ? 2 * RUNS : 0);
    fclose(printed);
    tsr_plan_release(plan);
    test_release_all();
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_run_does_all_its_work),
                                       cmocka_unit_test(calls_between_runs_take_effect),
                                       cmocka_unit_test(a_number_set_on_one_rank_alone_is_reported),
                                       cmocka_unit_test(a_number_refused_on_one_rank_is_reported_and_changes_nothing),
                                       cmocka_unit_test(a_check_of_values_is_made_on_every_run),
                                       cmocka_unit_test(every_run_prints)};
    return test_ranks_main("replay", tests, TEST_COUNT(tests));
}

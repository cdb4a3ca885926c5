/* What the steps of a loop cost: plans, compilations and memory. tests/command/test_loops.py checks their results. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/faults.h"
#include "tests/support/folder.h"
#include "tests/support/trial.h"

static tsr_context *open_context(void)
{
    tsr_context *ctx = NULL;
    check_ok(tsr_context_create(MPI_COMM_WORLD, TSR_OPTIONS(tsr_context_options, .threads = 1), &ctx));
    return ctx;
}

static tsr_plan *run_steps(tsr_context *ctx, const char *text, int steps)
{
    tsr_plan *plan = NULL;
    check_ok(tsr_plan_create(ctx, text, &plan));
    check_ok(tsr_plan_set(plan, "n", tsr_number_int(steps)));
    check_ok(tsr_plan_run(plan));
    return plan;
}

static uint64_t plans_for(const char *text, int steps)
{
    tsr_context *ctx = open_context();
    tsr_plan_release(run_steps(ctx, text, steps));
    uint64_t plans = 0;
    check_ok(tsr_context_counter(ctx, TSR_COUNTER_PLANS, &plans));
    tsr_context_release(ctx);
    return plans;
}

/* The tensors grow with the steps, so both loops pass over the same edges between ranks. */
static void plans_do_not_grow_with_the_steps(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "a = random((n, 3), 1)\nfor i in range(1, n): a[i] = 0.5 * a[i - 1] + a[i]",
        "a = random((n, n), 1); x = zeros(n)\nfor i in range(n): x[i] = (1 - a[i, :i] @ x[:i]) / a[i, i]",
        "u = random((70, 70), 1); h = zeros(n)\nfor t in range(n):\n u[1:] += u[:-1] / n\n h[t] = (u * u).sum()",
        "a = random((n, n), 1); x = zeros(n)\nfor i in range(n): x[i] = (1 - a[i] @ x) / n",
        "a = random((n, n), 1)\nfor i in range(n): a[i:, i] -= a[i:, :i] @ a[i, :i] / n",
        "a = random(n, 1); s = a[0]; k = 0\nfor t in range(n):\n s = s + a[k] * t\n k += 1",
    };
    for (int i = 0; i < TEST_COUNT(texts); i += test_is_native() ? 1 : 2 - (i == 0)) {
        const uint64_t few = plans_for(texts[i], 84), many = plans_for(texts[i], 168);
        check_that(many <= few && few < 30, "%d plans and then %d for: %s", (int)few, (int)many, texts[i]);
    }
}

/* These rows are too long for the short path, and lie on other ranks as the loop goes on. */
static void large_rows_share_their_plans(void **state)
{
    (void)state;
    static const char text[] = "a = zeros((n, 300000), int8)\nfor i in range(1, n): a[i] = a[i - 1] + 1";
    if (!test_is_native()) skip();
    check_true(plans_for(text, 40) <= plans_for(text, 20));
}

enum { OWN_ROWS = 40, COLUMNS = 5, STRIDE = 2 * (COLUMNS + 1), ELEMENTS = (OWN_ROWS + 2) * STRIDE };

static tsr_tensor *adopt_rows(tsr_context *ctx, double *array, const tsr_adopt_options *options)
{
    const int64_t extent[] = {test_rank() == 1 ? 0 : OWN_ROWS, COLUMNS};
    tsr_tensor *tensor = NULL;
    check_ok(tsr_tensor_adopt(ctx, TSR_FLOAT64, 2, NULL, NULL, extent, array, options, &tensor));
    return tensor;
}

/* Run a loop over the rows of `a`, which the text first fills, and count its plans. */
static uint64_t sweep_rows(tsr_context *ctx, tsr_tensor *a, const char *body, double *result)
{
    char text[256];
    snprintf(text, sizeof text, "a[...] = arange(a.size).reshape(a.shape) %% 7\nfor i in range(1, len(a)):\n %s", body);
    tsr_plan *plan = NULL;
    tsr_context_reset_counters(ctx);
    check_ok(tsr_plan_create(ctx, text, &plan));
    check_ok(tsr_plan_bind(plan, "a", a));
    check_ok(tsr_plan_run(plan));
    const uint64_t plans = tsr_device_counter(tsr_context_device(ctx), TSR_COUNTER_PLANS);
    check_ok(tsr_tensor_get(a, TSR_ROW_MAJOR, result));
    tsr_plan_release(plan);
    return plans;
}

/* The arrays are dense, ghosted, strided and reversed. All share one context, whose plans must tell them apart. */
static void loops_over_adopted_memory_share_their_plans(void **state)
{
    (void)state;
    static const char *const bodies[] = {"a[i] = (a[i - 1, ::-1] + a[i]) % 11", "a[i] = cumsum(a[i - 1]) % 11",
                                         "a[i, 1] = a[:i].sum() % 11"};
    const tsr_adopt_options *const forms[] = {
        NULL, TSR_OPTIONS(tsr_adopt_options, .ghosts_before = {1, 1}, .ghosts_after = {1, 0}),
        TSR_OPTIONS(tsr_adopt_options, .strides = {STRIDE, 2}),
        TSR_OPTIONS(tsr_adopt_options, .strides = {-STRIDE, 1}, .start = (int64_t)OWN_ROWS * STRIDE)};
    const size_t bytes = (size_t)test_ranks() * OWN_ROWS * COLUMNS * sizeof(double);
    double array[ELEMENTS], *got = test_calloc(1, bytes), *want = test_calloc(1, bytes);
    tsr_context *ctx = open_context();
    for (int i = 0; i < TEST_COUNT(bodies); i++)
        for (int form = 0; form < TEST_COUNT(forms); form++) {
            tsr_tensor *adopted = adopt_rows(ctx, array, forms[form]), *own = NULL;
            check_ok(tsr_tensor_create_like(adopted, &own));
            const uint64_t plans = sweep_rows(ctx, adopted, bodies[i], got);
            sweep_rows(ctx, own, bodies[i], want);
            check_true(memcmp(got, want, bytes) == 0);
            const bool shares_plans = test_is_native() ? form < 3 : form == 0 || i < 2;
            check_that(!shares_plans || plans < 8 + 6 * (uint64_t)test_ranks(), "%d plans for form %d of: %s",
                       (int)plans, form, bodies[i]);
            tsr_tensor_release(adopted);
            tsr_tensor_release(own);
        }
    tsr_context_release(ctx);
    test_free(got);
    test_free(want);
}

static void a_warm_loop_takes_no_memory(void **state)
{
    (void)state;
    tsr_context *ctx = open_context();
    tsr_plan *plan =
        run_steps(ctx, "a = zeros(n); s = a[0]\nfor i in range(n):\n a[i] = a[:i].sum() + 1\n s = s + a[i]", 30);
    for (int run = 0; run < 3; run++) check_ok(tsr_plan_run(plan));
    const test_holdings before = test_faults_holdings();
    tsr_context_reset_counters(ctx);
    check_ok(tsr_plan_run(plan));
    const char *leak = test_faults_leak(&before);
    check_that(!leak, "%s", leak);
    check_equal(tsr_device_counter(tsr_context_device(ctx), TSR_COUNTER_PLANS), 0);
    check_equal(tsr_device_counter(tsr_context_device(ctx), TSR_COUNTER_COMPILATIONS), 0);
    tsr_plan_release(plan);
    tsr_context_release(ctx);
}

static void fetch_sums(tsr_plan *plan, double *sums)
{
    tsr_tensor *tensor = NULL;
    check_ok(tsr_plan_get(plan, "s", &tensor));
    check_ok(tsr_tensor_get(tensor, TSR_ROW_MAJOR, sums));
    tsr_tensor_release(tensor);
}

/* Run the steps from `first` up to `end`, and count what they compile. The last leaves its result in `s`. */
static uint64_t compile_steps(tsr_context *ctx, const char *body, int first, int end, double *s)
{
    char text[512];
    snprintf(text, sizeof text, "a = random((%d, 700), 1)\nfor i in range(%d, n):\n %s", 1000 * test_ranks(), first,
             body);
    tsr_context_reset_counters(ctx);
    tsr_plan *plan = run_steps(ctx, text, end);
    fetch_sums(plan, s);
    tsr_plan_release(plan);
    return tsr_device_counter(tsr_context_device(ctx), TSR_COUNTER_COMPILATIONS);
}

/* A new context gives the last step kernels of its own, whose sizes are constants. Each rank has an empty cache. */
static void large_changing_extents_share_their_kernels(void **state)
{
    (void)state;
    static const char *const bodies[] = {
        "x = a[i:, i:]; s = (x[1:] - x[:-1] * x[0]).sum(0).max()",
        "x = a[i:]; e = exp(x - x.max(1, keepdims=True)); s = (e / e.sum(1, keepdims=True))[:, 3].sum()",
        "s = (a[i:, :40] @ a[:40, i:]).sum()",
        "s = (a * roll(a, i + 9, 1)).sum() + (a[a > 0.1 + i / 9999] ** 2).sum()",
    };
    if (test_ranks() > 3) skip();
    char cache[4096];
    check_true(getcwd(cache, sizeof cache - 16) != NULL);
    snprintf(cache + strlen(cache), 16, "/%d", test_rank());
    setenv("TESSERA_CACHE_DIR", cache, 1);
    for (int i = 0; i < TEST_COUNT(bodies); i++) {
        double shared = 0, own = 1;
        tsr_context *ctx = open_context(), *other = open_context();
        const uint64_t early = compile_steps(ctx, bodies[i], 1, 7, &shared);
        const uint64_t late = compile_steps(ctx, bodies[i], 7, 27, &shared);
        compile_steps(other, bodies[i], 25, 27, &own);
        tsr_context_release(ctx);
        tsr_context_release(other);
        check_that(late < 10, "%d kernels and then %d for: %s", (int)early, (int)late, bodies[i]);
        check_that(shared == own, "%a and then %a for: %s", shared, own, bodies[i]);
    }
    unsetenv("TESSERA_CACHE_DIR");
}

/* The second loop changes n and brings it back, so both runs start from the same values. */
static void a_run_does_not_depend_on_the_loops_of_the_last(void **state)
{
    (void)state;
    static const char text[] = "a = random((9, 300, 5), 1) - 0.5\nfor i in range(3): s = a[n].sum(0)\n"
                               "for j in range(4): n = (n + 1) % 4";
    double first[5], second[5];
    tsr_context *ctx = open_context();
    tsr_plan *plan = run_steps(ctx, text, 1);
    fetch_sums(plan, first);
    tsr_context_reset_counters(ctx);
    check_ok(tsr_plan_run(plan));
    check_equal(tsr_device_counter(tsr_context_device(ctx), TSR_COUNTER_PLANS), 0);
    fetch_sums(plan, second);
    for (int i = 0; i < TEST_COUNT(first); i++) check_true(first[i] == second[i]);
    tsr_plan_release(plan);
    tsr_context_release(ctx);
}

/* Each step is a new plan of some thousand cells, and all of them together would take several times the bound. */
static void large_plans_leave_the_cache(void **state)
{
    (void)state;
    static const char text[] = "a = random((24,) * 4, 1); x = (0, 1, 2, 3)\nfor i in range(n):\n"
                               " b = roll(a, i + 1, x) + roll(a, i + 5, x) + roll(a, i + 9, x)\n"
                               " a = b + roll(a, i + 13, x) + roll(a, i + 15, x) + roll(a, i + 17, x)\n";
    if (!test_is_native() || test_ranks() > 3) skip();
    tsr_context *ctx = open_context();
    const test_holdings before = test_faults_holdings();
    tsr_plan_release(run_steps(ctx, text, 24));
    const int64_t held = test_faults_holdings().of[TEST_HEAP_BYTES] - before.of[TEST_HEAP_BYTES];
    print_message("the context holds %ld MiB\n", (long)(held >> 20));
    check_true(held < 112 << 20);
    tsr_context_release(ctx);
}

static int watch(void **state)
{
    (void)state;
    test_faults_watch();
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(plans_do_not_grow_with_the_steps),
                                       cmocka_unit_test(large_rows_share_their_plans),
                                       cmocka_unit_test(loops_over_adopted_memory_share_their_plans),
                                       TEST_IN_FOLDER(large_changing_extents_share_their_kernels),
                                       cmocka_unit_test(a_run_does_not_depend_on_the_loops_of_the_last),
                                       cmocka_unit_test_setup(a_warm_loop_takes_no_memory, watch),
                                       cmocka_unit_test_setup(large_plans_leave_the_cache, watch)};
    return test_ranks_main("loops", tests, TEST_COUNT(tests));
}

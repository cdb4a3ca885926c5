/* Long runs leave memory and handles flat. They take their full length in a full run on two ranks. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "src/base/error.h"
#include "tests/support/faults.h"
#include "tests/support/ranks.h"

enum { SIDE = 6, WARM_UP = 20 };

static bool goes_the_distance(void)
{
    return test_is_full() && test_ranks() == 2;
}

static int64_t resident_bytes(void)
{
    char line[128] = "", *second = NULL;
    FILE *file = fopen("/proc/self/statm", "r");
    check_true(file && fgets(line, sizeof line, file) && fclose(file) == 0);
    strtol(line, &second, 10);
    return strtol(second, NULL, 10) * sysconf(_SC_PAGESIZE);
}

static tsr_context *open_context(void)
{
    tsr_context *ctx = NULL;
    check_ok(tsr_context_create(MPI_COMM_WORLD, TSR_OPTIONS(tsr_context_options, .threads = 1), &ctx));
    test_faults_watch_device(ctx);
    return ctx;
}

/* t[0] is all `number`, t[1] is it in other blocks, t[2] their product, and t[3] the sum of that. */
static tsr_status compute(tsr_context *ctx, int number, tsr_layout **columns, tsr_tensor **t, double *sum)
{
    TSR_TRY(tsr_layout_create(ctx, TSR_SHAPE(SIDE, SIDE), (int[]){TSR_WHOLE, TSR_SPLIT}, TSR_COLUMN_MAJOR, columns));
    TSR_TRY(tsr_tensor_create(ctx, TSR_FLOAT64, TSR_SHAPE(SIDE, SIDE), &t[0]));
    TSR_TRY(tsr_fill(t[0], tsr_number_int(number)));
    TSR_TRY(tsr_tensor_redistribute(t[0], *columns, &t[1]));
    TSR_TRY(tsr_tensor_create_like(t[0], &t[2]));
    TSR_TRY(tsr_matmul(t[2], t[1], t[0], NULL));
    TSR_TRY(tsr_tensor_create(ctx, TSR_FLOAT64, 0, NULL, &t[3]));
    TSR_TRY(tsr_sum(t[3], t[2], NULL));
    return tsr_tensor_item(t[3], TSR_FLOAT64, sum);
}

static void step(tsr_context *ctx, int number)
{
    tsr_layout *columns = NULL;
    tsr_tensor *tensors[4] = {0};
    double sum = 0;
    check_ok(compute(ctx, number, &columns, tensors, &sum));
    check_true(sum == (double)number * number * SIDE * SIDE * SIDE);
    for (int i = 0; i < TEST_COUNT(tensors); i++) tsr_tensor_release(tensors[i]);
    tsr_layout_release(columns);
}

static void check_flat(const test_holdings *before)
{
    const char *leak = test_faults_leak(before);
    check_that(!leak, "%s", leak);
}

static void steps_leave_nothing(void **state)
{
    (void)state;
    const int steps = goes_the_distance() ? 100000 : 200;
    tsr_context *ctx = open_context();
    for (int i = 0; i < WARM_UP; i++) step(ctx, i);
    const test_holdings before = test_faults_holdings();
    const int64_t resident = resident_bytes();
    for (int i = 0; i < steps; i++) step(ctx, i);
    check_flat(&before);
    /* This also sees what MPI or a driver holds for the library. A sanitizer keeps freed memory on purpose. */
    const int64_t growth = resident_bytes() - resident;
    print_message("%d steps: resident memory grew by %ld KiB\n", steps, (long)(growth / 1024));
    if (goes_the_distance() && !getenv("ASAN_OPTIONS")) check_true(growth < 4 << 20);
    tsr_context_release(ctx);
}

static void contexts_leave_nothing(void **state)
{
    (void)state;
    const int contexts = goes_the_distance() ? (test_is_native() ? 1000 : 200) : 4;
    const test_holdings before = test_faults_holdings();
    for (int i = 0; i < contexts; i++) {
        tsr_context *ctx = open_context();
        check_true(test_faults_leak(&before) != NULL);
        step(ctx, i);
        tsr_context_release(ctx);
    }
    check_flat(&before);
}

/* Each slice is a new graph, with messages of its own. The cache is full after the first half. */
static void the_cache_of_plans_is_bounded(void **state)
{
    (void)state;
    enum { HALF = 600, LENGTH = 100000 };
    if (!test_is_native() && !test_is_full()) skip();
    tsr_context *ctx = open_context();
    tsr_tensor *long_one = NULL, *sum = NULL;
    check_ok(tsr_tensor_create(ctx, TSR_INT32, TSR_SHAPE(LENGTH), &long_one));
    check_ok(tsr_tensor_create(ctx, TSR_INT32, 0, NULL, &sum));
    test_holdings at_half = {0};
    for (int i = 0; i < 2 * HALF; i++) {
        tsr_tensor *element = NULL;
        if (i == HALF) at_half = test_faults_holdings();
        check_ok(tsr_tensor_select(long_one, 0, i, &element));
        check_ok(tsr_add(sum, element, sum));
        tsr_tensor_release(element);
    }
    check_true(tsr_device_counter(tsr_context_device(ctx), TSR_COUNTER_PLANS) >= 2 * HALF);
    const test_holdings at_end = test_faults_holdings();
    for (int i = 0; i < TEST_RESOURCES; i++) check_that(at_end.of[i] <= at_half.of[i] * 1.01, "resource %d grew", i);
    tsr_tensor_release(long_one);
    tsr_tensor_release(sum);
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
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(steps_leave_nothing, watch),
        cmocka_unit_test_setup(contexts_leave_nothing, watch),
        cmocka_unit_test_setup(the_cache_of_plans_is_bounded, watch),
    };
    return test_ranks_main("endurance", tests, TEST_COUNT(tests));
}

/* Each backend's routine for running sums, against a plain loop. */
#include "src/device/routine.h"
#include "tests/support/array.h"

static tsr_device *open_device(const char *kind)
{
    tsr_device *device = NULL;
    if (tsr_device_open_with(kind, &(tsr_backend_setup){.threads = 3}, &device) != TSR_OK) skip();
    return device;
}

static test_array *scan_plainly(const tsr_scan *scan, const test_array *terms)
{
    test_array *sums = test_array_cast(terms->dtype, terms);
    for (int64_t i = 0; i < sums->count; i++)
        if (i / scan->inner % scan->length > 0)
            sums->at[i] = test_round(sums->dtype, sums->at[i] + sums->at[i - scan->inner]);
    return sums;
}

static void check_scan(tsr_device *device, tsr_scan scan, test_random *random)
{
    const test_shape shape = TEST_SHAPE(scan.outer, scan.length, scan.inner);
    const test_array *terms = test_array_random(scan.dtype, shape, random, test_kind(scan.dtype) == 'u' ? 0 : -9, 9);
    const size_t bytes = (size_t)terms->count * tsr_dtype_size(scan.dtype);
    tsr_memory buffers[] = {{NULL, 16}, {NULL, 32}};
    for (int i = 0; i < 2; i++) check_ok(tsr_buffer_acquire(device, bytes + 32, &buffers[i].base));
    void *elements = test_array_pack(terms);
    check_ok(tsr_device_put(device, buffers[scan.from], elements, bytes));

    tsr_arena arena = {0};
    tsr_step *step = tsr_step_routine(&arena, TSR_ROUTINE_SCAN, &scan, sizeof scan, 0, NULL);
    tsr_run run;
    tsr_run_start(&run, device, buffers, NULL);
    check_ok(tsr_steps_prepare(step, device));
    check_ok(tsr_steps_run(step, &run));
    check_ok(tsr_device_get(device, elements, buffers[scan.to], bytes));
    tsr_steps_release(step, device);
    tsr_arena_free(&arena);
    for (int i = 0; i < 2; i++) tsr_buffer_release(device, buffers[i].base, bytes + 32);

    test_array *got = test_array_zeros(scan.dtype, shape);
    test_array_unpack(got, elements);
    const test_array *want = scan_plainly(&scan, terms);
    int64_t at = 0;
    while (at < want->count && got->at[at] == want->at[at]) at++;
    check_that(at == want->count, "element %ld of %ld in %s is wrong", (long)at, (long)want->count,
               tsr_dtype_name(scan.dtype));
    test_free_all();
}

static void scans_match_a_plain_loop(void **state)
{
    static const int64_t shapes[][3] = {{1, 1, 1},     {1, 16, 1},   {3, 17, 2},    {2, 257, 5},
                                        {1, 70001, 1}, {700, 3, 1},  {2, 40, 2500}, {1, 18, 20000},
                                        {3, 3840, 1},  {3, 3841, 1}, {900, 15, 1},  {9, 1000, 1}};
    tsr_device *device = open_device(*state);
    test_random random = {1};
    for (int i = 0; i < TEST_COUNT(shapes); i++)
        for (int to = 0; to < 2; to++)
            check_scan(device, (tsr_scan){TSR_FLOAT32, shapes[i][0], shapes[i][1], shapes[i][2], 0, to, TSR_OP_ADD},
                       &random);
    TEST_EACH_DTYPE (dtype)
        for (int inner = 1; inner <= 2 && dtype != TSR_FLOAT16; inner++)
            if (inner == 1 || device->backend->is_host || dtype == TSR_COMPLEX64)
                check_scan(device, (tsr_scan){dtype, 2, 300, inner, 0, 1, TSR_OP_ADD}, &random);
    tsr_device_close(device);
}

static void a_missing_routine_is_refused(void **state)
{
    (void)state;
    tsr_device *device = open_device("native");
    tsr_arena arena = {0};
    tsr_step *step = tsr_step_routine(&arena, "divination", "", 1, 0, NULL);
    check_error(tsr_steps_prepare(step, device), TSR_ERR_UNSUPPORTED, "no routine for divination");
    tsr_steps_release(step, device);
    tsr_arena_free(&arena);
    tsr_device_close(device);
}

int main(void)
{
    const struct CMUnitTest tests[] = {{"scans on native", scans_match_a_plain_loop, .initial_state = "native"},
                                       {"scans on cuda", scans_match_a_plain_loop, .initial_state = "cuda"},
                                       {"scans on opencl", scans_match_a_plain_loop, .initial_state = "opencl"},
                                       cmocka_unit_test(a_missing_routine_is_refused)};
    return cmocka_run_group_tests_name("local scan", tests, NULL, NULL);
}

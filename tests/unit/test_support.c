/* The helpers that the other suites rely on. */
#include <math.h>

#include "tests/support/array.h"

static void closeness_rejects_nan(void **state)
{
    (void)state;
    assert_false(test_close(NAN, 1, 1e300));
    assert_false(test_close(1, NAN, 1e300));
    assert_false(test_close(NAN, NAN, 1e300));
}

static void closeness_is_in_double_precision(void **state)
{
    (void)state;
    assert_true(test_close(1 + 1e-13, 1, 1e-12));
    assert_false(test_close(1 + 1e-10, 1, 1e-12));
    assert_true(test_close(INFINITY, INFINITY, 0));
    assert_false(test_close(1, INFINITY, 1));
    assert_false(test_close(-INFINITY, INFINITY, 1));
}

static void closeness_has_no_absolute_floor(void **state)
{
    (void)state;
    assert_false(test_close(0, 1e-300, 1e-5));
    assert_false(test_close(1e-300, 0, 1e-5));
    assert_true(test_close(1.000001e-300, 1e-300, 1e-5));
}

static void small_elements_must_match_as_closely_as_large_ones(void **state)
{
    (void)state;
    for (tsr_dtype dtype = TSR_FLOAT16; dtype <= TSR_COMPLEX128; dtype++) {
        const double tolerance = test_tolerance(dtype);
        const test_value small = test_round(dtype, tolerance / 4 * (1 + I));
        assert_true(test_matches(dtype, small * (1 + tolerance / 2), small, tolerance));
        assert_false(test_matches(dtype, small * (1 + 2 * tolerance), small, tolerance));
        assert_false(test_matches(dtype, 0, small, tolerance));
        assert_false(test_matches(dtype, small, 0, tolerance));
    }
    assert_false(test_matches(TSR_COMPLEX64, 1e-9 - 1e-9 * I, 1e-9 + 1e-9 * I, 1e-5));
    assert_true(test_matches(TSR_FLOAT32, 0x1p-149, 0, 1e-5));
    assert_false(test_matches(TSR_FLOAT32, 0x1p-148, 0, 1e-5));
    assert_false(test_matches(TSR_FLOAT32, 0x1p-149, 0, 0));
}

static void special_values_and_integers_match_only_themselves(void **state)
{
    (void)state;
    const test_value values[] = {1, INFINITY, -INFINITY, NAN};
    for (int got = 0; got < TEST_COUNT(values); got++)
        for (int want = 0; want < TEST_COUNT(values); want++)
            assert_int_equal(test_matches(TSR_FLOAT64, values[got], values[want], 1e-12), got == want);
    assert_false(test_matches(TSR_INT64, 0x1p62L + 1, 0x1p62L, 0));
}

static void random_integers_reach_both_bounds_and_no_further(void **state)
{
    (void)state;
    test_random random = {1};
    int seen[3] = {0};
    for (int i = 0; i < 100; i++) {
        const int64_t value = test_random_int(&random, -1, 1);
        assert_in_range(value + 1, 0, 2);
        seen[value + 1]++;
    }
    assert_true(seen[0] > 0 && seen[1] > 0 && seen[2] > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(closeness_rejects_nan),
                                       cmocka_unit_test(closeness_is_in_double_precision),
                                       cmocka_unit_test(closeness_has_no_absolute_floor),
                                       cmocka_unit_test(small_elements_must_match_as_closely_as_large_ones),
                                       cmocka_unit_test(special_values_and_integers_match_only_themselves),
                                       cmocka_unit_test(random_integers_reach_both_bounds_and_no_further)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

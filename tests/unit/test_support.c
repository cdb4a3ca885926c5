/* The helpers that the other suites rely on. */
#include <math.h>

#include "tests/support/check.h"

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
                                       cmocka_unit_test(random_integers_reach_both_bounds_and_no_further)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

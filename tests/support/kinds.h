/* For suites that run as one process: a test on each kind of device, whose name is the test's state. */
#ifndef TSR_TESTS_KINDS_H
#define TSR_TESTS_KINDS_H

#include "tests/support/check.h"

#define TEST_ON(kind, test) ((struct CMUnitTest){.name = #test " on " kind, .test_func = test, .initial_state = kind})
#define TEST_ON_ACCELERATORS(test) TEST_ON("cuda", test), TEST_ON("opencl", test)
#define TEST_ON_ALL(test) TEST_ON("native", test), TEST_ON_ACCELERATORS(test)

/* Open the first device of a kind, or skip the test and say why. */
static inline tsr_device *test_open_or_skip(const char *kind)
{
    tsr_device *device = NULL;
    if (tsr_device_open(kind, 0, &device) != TSR_OK) {
        print_message("skipped: %s\n", tsr_error_message());
        skip();
    }
    return device;
}

#endif

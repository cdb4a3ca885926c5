/* Random launches that a backend can be given without a planner. Their values are small integers, so sums are exact. */
#ifndef TSR_TESTS_LAUNCHES_H
#define TSR_TESTS_LAUNCHES_H

#include "src/device/cell.h"
#include "tests/support/check.h"

enum { TEST_LAUNCH_BUFFERS = 4 };

/* It reads buffers 0 and 1 and scalar 0, stores to buffer 2 and folds into buffer 3. All have one dtype. */
typedef struct test_launch {
    tsr_launch launch;
    tsr_dtype dtype;
    int64_t elements[TEST_LAUNCH_BUFFERS];
} test_launch;

/* A map, stencil, transpose or fold of at most `positions` positions, in one cell or two. */
test_launch test_launch_random(tsr_arena *arena, test_random *random, int64_t positions);

#endif

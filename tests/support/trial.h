/* Tensors that mirror plain arrays, and trials of operations on them, for suites that run under test_ranks_main().
 * All of these are collective, and what they make lasts until test_release_all(). */
#ifndef TSR_TESTS_TRIAL_H
#define TSR_TESTS_TRIAL_H

#include "tests/support/array.h"
#include "tests/support/ranks.h"

/* Take over a handle, and return it. */
tsr_tensor *test_own(tsr_tensor *tensor);
/* Release the tensors, and then test_free_all(). */
void test_release_all(void);

/* In the default layout. */
tsr_tensor *test_tensor(const test_array *array);
/* In a layout of either order, whose axes are each split or whole. Some are thus replicated. */
tsr_tensor *test_tensor_anywhere(const test_array *array, test_random *random);
test_array *test_fetch(const tsr_tensor *tensor);
/* Check on every rank that the tensor holds `want`, in which NaN matches NaN. Returns what it holds. */
const test_array *test_expect(const tsr_tensor *tensor, const test_array *want, double tolerance, const char *name);

enum { TEST_MAX_OPERANDS = 12 };

/* One call, and what it must leave in its destination. */
typedef struct test_trial test_trial;
typedef tsr_status test_call(tsr_tensor *out, const tsr_tensor *const *operands, const void *detail);
struct test_trial {
    test_call *call;
    const void *detail;
    const test_array *operands[TEST_MAX_OPERANDS];
    const test_array *before; /* in the destination. If NULL, that starts with values that must not matter. */
    const test_array *want;
    double tolerance;
};

void test_add_trial(test_trial trial, const char *name_format, ...) __attribute__((format(printf, 2, 3)));
/* Try the calls that were added, on tensors in varied layouts, in one recorded plan and then some of them directly.
 * Only about `sample` are tried, unless test_is_native() or test_is_full(). It ends with test_release_all(). */
void test_run_trials(int sample);

#endif

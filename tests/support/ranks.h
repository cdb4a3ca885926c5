/* The harness of suites that run under mpirun. Such a suite ends with
 *
 *     int main(void)
 *     {
 *         const struct CMUnitTest tests[] = {cmocka_unit_test(first), cmocka_unit_test(second)};
 *         return test_ranks_main("name", tests, TEST_COUNT(tests));
 *     }
 */
#ifndef TSR_TESTS_RANKS_H
#define TSR_TESTS_RANKS_H

#include <tessera/tessera.h>

#include "tests/support/check.h"

/* Start MPI, run the tests with output from rank 0 alone, and give the exit status. That is TEST_SKIPPED, with the
 * reason printed, if the device that TESSERA_DEVICE names is missing. */
int test_ranks_main(const char *name, const struct CMUnitTest *tests, int count);

/* The suite's context, on MPI_COMM_WORLD. */
tsr_context *test_context(void);
int test_rank(void);
int test_ranks(void);
/* Whether this is the last rank, which tests make the odd one out. */
bool test_is_last(void);
/* Whether that context's warm runs compare the ranks' calls. On an even number of ranks it trusts them. */
bool test_compares(void);
/* Whether every rank has the native device. The others compile each kernel, so there is time for fewer cases. */
bool test_is_native(void);

#endif

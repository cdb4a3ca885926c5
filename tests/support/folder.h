/* Scratch folders, for suites that run under test_ranks_main(). */
#ifndef TSR_TESTS_FOLDER_H
#define TSR_TESTS_FOLDER_H

#include "tests/support/ranks.h"

/* A test that runs in an empty folder that all ranks share, which is then removed with all that it holds. */
#define TEST_IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, test_enter_folder, test_leave_folder)
int test_enter_folder(void **state);
int test_leave_folder(void **state);

/* How many paths match a glob pattern. Local. */
int test_count_paths(const char *pattern);

#endif

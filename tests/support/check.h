/* Assertions and helpers for every suite. Nothing here needs MPI.
 *
 * In a suite that runs under test_ranks_main(), each check_*() is collective: it fails on all ranks if it fails on any,
 * so no rank is left waiting. Every rank must therefore reach it. CMocka's own assertions are not safe there. */
#ifndef TSR_TESTS_CHECK_H
#define TSR_TESTS_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <tessera/core.h>

/* The exit status of a suite that could not run. */
#define TEST_SKIPPED 77
#define TEST_COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

#define check_that(condition, ...) test_check(__FILE__, __LINE__, (condition), __VA_ARGS__)
#define check_true(condition) check_that(condition, "%s is false", #condition)
#define check_equal(got, want) test_check_equal(__FILE__, __LINE__, #got, (int64_t)(got), (int64_t)(want))
#define check_close(got, want, tolerance) test_check_close(__FILE__, __LINE__, #got, (got), (want), (tolerance))
#define check_ok(call) test_check_status(__FILE__, __LINE__, #call, (call), TSR_OK, "")
/* The call gives `status`, and a message that contains `words`. */
#define check_error(call, status, words) test_check_status(__FILE__, __LINE__, #call, (call), (status), (words))

void test_check(const char *file, int line, bool holds, const char *format, ...) __attribute__((format(printf, 4, 5)));
void test_check_equal(const char *file, int line, const char *what, int64_t got, int64_t want);
void test_check_close(const char *file, int line, const char *what, double got, double want, double tolerance);
void test_check_status(const char *file, int line, const char *what, tsr_status got, tsr_status want,
                       const char *words);

/* Make one verdict of every process's. If it is false, `message` becomes that of a process where the check failed. */
typedef bool test_verdict(bool holds, char *message, int size);
void test_share_verdicts(test_verdict *verdict);

/* Whether |got - want| <= tolerance * |want|. NaN is close to nothing, and an infinity only to itself. */
bool test_close(double got, double want, double tolerance);

/* A seeded generator, which gives the same numbers everywhere. Start one as `test_random random = {seed}`. */
typedef struct test_random {
    uint64_t state;
} test_random;
uint64_t test_random_bits(test_random *random);
/* From `low` to `high`, both included. */
int64_t test_random_int(test_random *random, int64_t low, int64_t high);
/* In [0, 1). */
double test_random_real(test_random *random);

/* Whether TESSERA_TEST_FULL=1 asks for the sweeps that are too slow for CI. */
bool test_is_full(void);
/* Why the device that TESSERA_DEVICE names is missing, or NULL if it is there. */
const char *test_missing_device(void);

#endif

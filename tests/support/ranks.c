#include "tests/support/ranks.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static tsr_context *context;
static int rank, ranks;

tsr_context *test_context(void)
{
    return context;
}

int test_rank(void)
{
    return rank;
}

int test_ranks(void)
{
    return ranks;
}

bool test_is_last(void)
{
    return test_rank() == test_ranks() - 1;
}

bool test_compares(void)
{
    return test_ranks() > 1 && test_ranks() % 2;
}

bool test_is_native(void)
{
    int native = strcmp(tsr_device_describe(tsr_context_device(test_context()))->kind, "native") == 0;
    MPI_Allreduce(MPI_IN_PLACE, &native, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    return native;
}

static bool verdict_of_all(bool holds, char *message, int size)
{
    int first = holds ? ranks : rank;
    MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    if (first == ranks) return true;
    MPI_Bcast(message, size, MPI_CHAR, first, MPI_COMM_WORLD);
    const size_t used = strlen(message);
    snprintf(message + used, (size_t)size - used, " (rank %d of %d)", first, ranks);
    return false;
}

static bool device_is_missing(const char *name)
{
    const char *missing = test_missing_device();
    char reason[1024];
    snprintf(reason, sizeof reason, "%s", missing ? missing : "");
    if (verdict_of_all(!missing, reason, (int)sizeof reason)) return false;
    if (rank == 0) printf("%s: skipped: %s\n", name, reason);
    return true;
}

/* CMocka catches a crash and goes on to the next test, which would leave the other ranks waiting in this one. */
static void run_uncaught(void **state)
{
    const struct CMUnitTest *test = *state;
    const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    for (int i = 0; i < TEST_COUNT(signals); i++) signal(signals[i], SIG_DFL);
    void *own_state = test->initial_state;
    if (test->setup_func) check_equal(test->setup_func(&own_state), 0);
    test->test_func(&own_state);
    if (test->teardown_func) check_equal(test->teardown_func(&own_state), 0);
}

static int run_tests_uncaught(const char *name, const struct CMUnitTest *tests, int count)
{
    struct CMUnitTest *wrapped = calloc((size_t)count, sizeof *wrapped);
    if (!wrapped) return count;
    for (int i = 0; i < count; i++)
        wrapped[i] =
            (struct CMUnitTest){.name = tests[i].name, .test_func = run_uncaught, .initial_state = (void *)&tests[i]};
    const int failed = _cmocka_run_group_tests(name, wrapped, (size_t)count, NULL, NULL);
    free(wrapped);
    return failed;
}

static int run_suite(const char *name, const struct CMUnitTest *tests, int count)
{
    if (device_is_missing(name)) return TEST_SKIPPED;
    const tsr_context_options *options = TSR_OPTIONS(tsr_context_options, .trusts_ranks = !test_compares());
    if (tsr_context_create(MPI_COMM_WORLD, options, &context) != TSR_OK) {
        if (rank == 0) fprintf(stderr, "%s: %s\n", name, tsr_error_message());
        return EXIT_FAILURE;
    }
    /* Only the streams go quiet, so that a sanitizer's report still gets out. */
    FILE *quiet = rank == 0 ? NULL : fopen("/dev/null", "w");
    if (quiet) stdout = stderr = quiet;
    test_share_verdicts(verdict_of_all);
    const int failed = run_tests_uncaught(name, tests, count);
    /* A failed test leaves its tensors and plans behind, and a context must outlive those. */
    if (failed) return EXIT_FAILURE;
    tsr_context_release(context);
    return EXIT_SUCCESS;
}

int test_ranks_main(const char *name, const struct CMUnitTest *tests, int count)
{
    int provided = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const int status = run_suite(name, tests, count);
    fflush(stdout);
    MPI_Finalize();
    return status;
}

/* Starting OpenCL's drivers leaves the host's handlers of the signals that schedulers send. */
#include <signal.h>
#include <stdio.h>
#include <tessera/tessera.h>

#include "tests/support/check.h"

static const int signals[] = {SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU};
static volatile sig_atomic_t received;

static void note(int number)
{
    received = number;
}

static void the_hosts_handlers_still_get_their_signals(void **state)
{
    (void)state;
    for (int i = 0; i < TEST_COUNT(signals); i++) {
        struct sigaction action;
        sigaction(signals[i], NULL, &action);
        check_that(action.sa_handler == note, "signal %d has another handler", signals[i]);
        raise(signals[i]);
        check_equal(received, signals[i]);
    }
}

int main(void)
{
    for (int i = 0; i < TEST_COUNT(signals); i++) sigaction(signals[i], &(struct sigaction){.sa_handler = note}, NULL);
    tsr_context *ctx = NULL;
    if (tsr_context_create_engine(TSR_OPTIONS(tsr_context_options, .device = "opencl"), &ctx) != TSR_OK) {
        printf("skipped: %s\n", tsr_error_message());
        return TEST_SKIPPED;
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_hosts_handlers_still_get_their_signals)};
    const int failures = cmocka_run_group_tests_name("driver signals", tests, NULL, NULL);
    tsr_context_release(ctx);
    return failures;
}

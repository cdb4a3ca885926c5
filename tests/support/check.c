#include "tests/support/check.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static test_verdict *shared_verdict;

void test_share_verdicts(test_verdict *verdict)
{
    shared_verdict = verdict;
}

void test_check(const char *file, int line, bool holds, const char *format, ...)
{
    char message[4096];
    message[0] = '\0';
    if (!holds) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(message, sizeof message, format, arguments);
        va_end(arguments);
    }
    if (shared_verdict ? shared_verdict(holds, message, (int)sizeof message) : holds) return;
    print_error("%s:%d: %s\n", file, line, message);
    _fail(file, line);
}

void test_check_equal(const char *file, int line, const char *what, int64_t got, int64_t want)
{
    test_check(file, line, got == want, "%s is %" PRId64 ", not %" PRId64, what, got, want);
}

void test_check_close(const char *file, int line, const char *what, double got, double want, double tolerance)
{
    test_check(file, line, test_close(got, want, tolerance), "%s is %.17g, not within %g of %.17g", what, got,
               tolerance, want);
}

void test_check_status(const char *file, int line, const char *what, tsr_status got, tsr_status want, const char *words)
{
    const char *message = got == TSR_OK ? "" : tsr_error_message();
    test_check(file, line, got == want && strstr(message, words), "%s gave status %d \"%s\", not %d \"%s\"", what,
               (int)got, message, (int)want, words);
}

bool test_close(double got, double want, double tolerance)
{
    return got == want || (isfinite(want) && fabs(got - want) <= tolerance * fabs(want));
}

/* SplitMix64, of Steele, Lea and Flood. */
uint64_t test_random_bits(test_random *random)
{
    random->state += 0x9e3779b97f4a7c15U;
    uint64_t bits = random->state;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

int64_t test_random_int(test_random *random, int64_t low, int64_t high)
{
    return low + (int64_t)(test_random_bits(random) % (uint64_t)(high - low + 1));
}

double test_random_real(test_random *random)
{
    return (double)(test_random_bits(random) >> 11) * 0x1p-53;
}

bool test_is_full(void)
{
    const char *full = getenv("TESSERA_TEST_FULL");
    return full && strcmp(full, "1") == 0;
}

const char *test_missing_device(void)
{
    const char *device = getenv("TESSERA_DEVICE");
    char kind[16] = "auto";
    if (device && *device) snprintf(kind, sizeof kind, "%.*s", (int)strcspn(device, ":"), device);
    /* Only these may be missing. Any other trouble with the device must fail the suite. */
    if (strcmp(kind, "cuda") != 0 && strcmp(kind, "opencl") != 0) return NULL;
    tsr_device_list *list = NULL;
    if (tsr_device_list_create(kind, &list) != TSR_OK) return NULL;
    const int count = tsr_device_list_count(list);
    tsr_device_list_release(list);
    if (count > 0) return NULL;
    tsr_device *opened = NULL;
    if (tsr_device_open(kind, 0, &opened) != TSR_OK) return tsr_error_message();
    tsr_device_close(opened);
    return NULL;
}

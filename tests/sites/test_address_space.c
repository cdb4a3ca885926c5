/* One rank has a limit on its address space, as under `ulimit -v`. Where memory is refused to them, ScaLAPACK and FFTW
 * abort and OpenBLAS hangs, so each limit must give either the result or TSR_ERR_MEMORY, on all ranks. */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/support/ranks.h"

enum { KIB = 1 << 10, MIB = 1 << 20, MOST_STEPS = 200 };

static size_t mapped_bytes(void)
{
    char pages[64] = "";
    FILE *file = fopen("/proc/self/statm", "re");
    check_true(file && fgets(pages, sizeof pages, file));
    fclose(file);
    return strtoull(pages, NULL, 10) * (size_t)sysconf(_SC_PAGESIZE);
}

static tsr_status run_within(tsr_plan *plan, size_t bytes)
{
    struct rlimit usual;
    getrlimit(RLIMIT_AS, &usual);
    if (test_is_last()) setrlimit(RLIMIT_AS, &(struct rlimit){bytes, usual.rlim_max});
    const tsr_status status = tsr_plan_run(plan);
    setrlimit(RLIMIT_AS, &usual);
    return status;
}

/* The text sets `is_right`. Raise the limit by `step` until it runs, which at first it must not. */
static tsr_plan *sweep(tsr_context *ctx, size_t step, const char *text)
{
    tsr_plan *plan = NULL;
    check_ok(tsr_plan_create(ctx, text, &plan));
    check_ok(tsr_plan_keep(plan, "is_right"));
    const size_t start = mapped_bytes();
    size_t steps = 1;
    for (tsr_status status; (status = run_within(plan, start + steps * step)) != TSR_OK; steps++) {
        check_error(status, TSR_ERR_MEMORY, "");
        check_true(steps < MOST_STEPS);
    }
    check_true(steps > 1);
    tsr_tensor *verdict = NULL;
    bool is_right = false;
    check_ok(tsr_plan_get(plan, "is_right", &verdict));
    check_ok(tsr_tensor_item(verdict, TSR_BOOL, &is_right));
    check_that(is_right, "%s", text);
    tsr_tensor_release(verdict);
    return plan;
}

/* A library that cannot be loaded is another error, so the sweeps start with it loaded. */
static void load_by_running(tsr_context *ctx, const char *text)
{
    tsr_plan *plan = NULL;
    check_ok(tsr_plan_create(ctx, text, &plan));
    check_ok(tsr_plan_run(plan));
    tsr_plan_release(plan);
}

/* It comes first, while OpenBLAS has no buffer. */
static void openblas_does_not_wait_for_its_buffer(void **state)
{
    (void)state;
    tsr_plan_release(sweep(test_context(), 8 * (size_t)MIB, "is_right = linalg.cholesky(4 * eye(40)).sum() == 80"));
}

static void scalapack_does_not_abort(void **state)
{
    (void)state;
    if (!HAS_SCALAPACK) skip();
#define MATRIX "a = 4 * eye(400); "
    const char *const texts[] = {
        MATRIX "is_right = linalg.cholesky(a).sum() == 800", MATRIX "is_right = linalg.inv(a).sum() == 100",
        MATRIX "is_right = linalg.qr(a).Q.sum() == 400", MATRIX "is_right = linalg.eigh(a).eigenvalues.sum() == 1600",
        MATRIX "is_right = linalg.svd(a).S.sum() == 1600"};
    for (int i = -1; i < TEST_COUNT(texts); i++) {
        /* Under this limit the matrix is large. A new context has no buffers to spare. */
        tsr_context *ctx = NULL;
        check_ok(tsr_context_create(MPI_COMM_WORLD, TSR_OPTIONS(tsr_context_options, .memory_limit = 16 << 20), &ctx));
        if (i < 0)
            load_by_running(ctx, texts[0]);
        else
            tsr_plan_release(sweep(ctx, 256 * (size_t)KIB, texts[i]));
        tsr_context_release(ctx);
    }
}

/* For a prime length, FFTW allocates both as it plans and as it executes. */
static void fftw_does_not_abort(void **state)
{
    (void)state;
    if (!HAS_FFTW) skip();
    load_by_running(test_context(), "x = fft.fft(ones((3, 4)))");
    tsr_plan *plan = sweep(test_context(), MIB, "is_right = abs(fft.fft(ones((3, 60013))).sum() - 180039) < 1e-6");
    check_ok(tsr_plan_run(plan));
    check_ok(run_within(plan, mapped_bytes() + 256 * (size_t)KIB));
    tsr_plan_release(plan);
}

/* The limit leaves room for the tensors, but for FFTW only once the released tensor's buffer has been freed. */
static void idle_buffers_give_way_to_a_library(void **state)
{
    (void)state;
    if (!HAS_FFTW) skip();
    tsr_context *ctx = NULL;
    tsr_tensor *large = NULL;
    tsr_plan *plan = NULL;
    check_ok(tsr_context_create(MPI_COMM_WORLD, NULL, &ctx));
    check_ok(tsr_plan_create(ctx, "x = fft.fft(ones((3, 60013)))", &plan));
    check_ok(tsr_plan_keep(plan, "x"));
    check_ok(tsr_tensor_create(ctx, TSR_INT8, TSR_SHAPE(3, 40 * (int64_t)MIB), &large));
    check_ok(tsr_fill(large, tsr_number_int(1)));
    tsr_tensor_release(large);
    check_ok(run_within(plan, mapped_bytes() + 12 * (size_t)MIB));
    tsr_plan_release(plan);
    tsr_context_release(ctx);
}

int main(void)
{
    /* What is freed then goes back to the system, and cannot hide a refusal. */
    mallopt(M_MMAP_THRESHOLD, 32 * KIB);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(openblas_does_not_wait_for_its_buffer), cmocka_unit_test(scalapack_does_not_abort),
        cmocka_unit_test(fftw_does_not_abort), cmocka_unit_test(idle_buffers_give_way_to_a_library)};
    return test_ranks_main("address space", tests, TEST_COUNT(tests));
}

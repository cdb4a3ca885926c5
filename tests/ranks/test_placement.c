/* Ranks on their cores and devices: their shares, unlike devices together, and what passes through the host. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/ranks.h"

static const char *kind_of(const tsr_context *ctx)
{
    return tsr_device_describe(tsr_context_device(ctx))->kind;
}

static tsr_context *make_context(const char *device, int bind_caller)
{
    tsr_context *ctx = NULL;
    check_ok(tsr_context_create(MPI_COMM_WORLD,
                                TSR_OPTIONS(tsr_context_options, .device = device, .bind_caller = bind_caller), &ctx));
    return ctx;
}

static void ranks_share_out_the_cores_of_a_node(void **state)
{
    (void)state;
    enum { CORES = 8 };
    setenv("HWLOC_XMLFILE", TSR_TEST_DIR "/data/two-socket-four-gpu.xml", 1);
    tsr_context *ctx = make_context("native", 0);
    unsetenv("HWLOC_XMLFILE");
    tsr_survey *survey = NULL;
    check_ok(tsr_survey_create(ctx, &survey));
    int next_cpu = 0;
    for (int rank = 0; rank < test_ranks(); rank++) {
        const tsr_rank_info *info = tsr_survey_rank(survey, rank);
        check_true(info->rank == rank && info->host[0] && !info->shares_cores);
        check_equal(info->threads, CORES / test_ranks() + (rank < CORES % test_ranks()));
        check_equal(info->cpu_count, info->threads);
        char text[32];
        snprintf(text, sizeof text, info->cpu_count > 1 ? "%d-%d" : "%d", next_cpu, next_cpu + info->cpu_count - 1);
        check_true(strcmp(info->cpus_text, text) == 0);
        for (int i = 0; i < info->cpu_count; i++) check_equal(info->cpus[i], next_cpu++);
    }
    check_true(!tsr_survey_rank(survey, test_ranks()) && tsr_survey_mpi_library(survey));
    check_equal(tsr_context_threads(ctx), tsr_survey_rank(survey, test_rank())->threads);
    tsr_survey_release(survey);
    tsr_context_release(ctx);
}

static void the_caller_is_bound_only_if_it_asks(void **state)
{
    (void)state;
    cpu_set_t inherited;
    check_equal(sched_getaffinity(0, sizeof inherited, &inherited), 0);
    for (int asks = 0; asks < 2; asks++) {
        tsr_context *ctx = make_context(NULL, asks);
        cpu_set_t now;
        check_equal(sched_getaffinity(0, sizeof now, &now), 0);
        check_equal(sched_setaffinity(0, sizeof inherited, &inherited), 0);
        tsr_survey *survey = NULL;
        check_ok(tsr_survey_create(ctx, &survey));
        const tsr_rank_info *own = tsr_survey_rank(survey, test_rank());
        cpu_set_t share = {0};
        for (int i = 0; i < own->cpu_count; i++) CPU_SET(own->cpus[i], &share);
        check_true(CPU_EQUAL(&now, asks ? &share : &inherited));
        CPU_AND(&share, &share, &inherited);
        check_equal(CPU_COUNT(&share), own->cpu_count);
        tsr_survey_release(survey);
        tsr_context_release(ctx);
    }
}

static void rank_0_prints_each_rank_and_warns_of_shared_cores(void **state)
{
    (void)state;
    tsr_context *ctx = NULL;
    setenv("HWLOC_SYNTHETIC", "core:1 pu:1", 1);
    check_ok(tsr_context_create(MPI_COMM_WORLD, NULL, &ctx));
    unsetenv("HWLOC_SYNTHETIC");
    char text[8192] = "";
    FILE *stream = fmemopen(text, sizeof text, "w");
    check_ok(tsr_context_print_ranks(ctx, stream));
    fclose(stream);
    char last[32];
    snprintf(last, sizeof last, "rank %d on ", test_ranks() - 1);
    check_true(test_rank() == 0 ? strstr(text, last) && strstr(text, kind_of(ctx)) : !text[0]);
    check_equal(strstr(text, "warning: threads share a core") != NULL, test_rank() == 0 && test_ranks() > 1);
    check_error(tsr_context_print_ranks(ctx, NULL), TSR_ERR_ARGUMENT, "stream is NULL");
    tsr_context_release(ctx);
}

static tsr_tensor *run_and_get(tsr_plan *plan, const char *name)
{
    tsr_tensor *result = NULL;
    check_ok(tsr_plan_run(plan));
    check_ok(tsr_plan_get(plan, name, &result));
    return result;
}

static void unlike_devices_work_together(void **state)
{
    (void)state;
    const char *kind = kind_of(test_context());
    if (test_ranks() == 1 || strcmp(kind, "native") == 0) {
        if (test_rank() == 0) print_message("skipped: it takes two ranks, and a device beside the native one\n");
        skip();
    }
    enum { N = 11 };
    double a[N][N];
    double got[N][N];
    for (int i = 0; i < N * N; i++) a[i / N][i % N] = i * 7 % 13 - 6;
    if (test_rank() % 2) kind = "native";
    tsr_context *ctx = make_context(kind, 0);
    check_true(strcmp(kind_of(ctx), kind) == 0);

    tsr_tensor *input = NULL;
    tsr_plan *plan = NULL;
    check_ok(tsr_tensor_from_array(ctx, TSR_FLOAT64, 2, (int64_t[]){N, N}, TSR_ROW_MAJOR, a, &input));
    check_ok(tsr_plan_create(ctx, "r = a @ a.T + roll(a, 1, axis=0) + sum(a * a)", &plan));
    check_ok(tsr_plan_bind(plan, "a", input));
    tsr_tensor *result = run_and_get(plan, "r");
    check_ok(tsr_tensor_get(result, TSR_ROW_MAJOR, got));
    double squares = 0;
    for (int i = 0; i < N * N; i++) squares += a[i / N][i % N] * a[i / N][i % N];
    int wrong = 0;
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++) {
            double want = a[(i + N - 1) % N][j] + squares;
            for (int k = 0; k < N; k++) want += a[i][k] * a[j][k];
            wrong += got[i][j] != want;
        }
    check_equal(wrong, 0);
    tsr_tensor_release(result);
    tsr_plan_release(plan);
    tsr_tensor_release(input);
    tsr_context_release(ctx);
}

static void a_loop_moves_only_halos_and_fold_results(void **state)
{
    (void)state;
    enum { N = 4000, STEPS = 5 };
    static double ramp[N];
    for (int i = 0; i < N; i++) ramp[i] = i;
    tsr_context *ctx = test_context();
    tsr_tensor *u = NULL;
    tsr_plan *plan = NULL;
    check_ok(tsr_tensor_from_array(ctx, TSR_FLOAT64, 1, (int64_t[]){N}, TSR_ROW_MAJOR, ramp, &u));
    check_ok(tsr_plan_create(ctx, "u[1:-1] = (u[:-2] + u[2:]) / 2; u += 1; total = sum(u)", &plan));
    check_ok(tsr_plan_bind(plan, "u", u));
    for (int step = 0; step <= STEPS; step++) {
        if (step == 1) tsr_context_reset_counters(ctx);
        tsr_tensor *result = run_and_get(plan, "total");
        double total = 0;
        check_ok(tsr_tensor_item(result, TSR_FLOAT64, &total));
        check_close(total, N * (N - 1) / 2.0 + N * (step + 1), 0);
        tsr_tensor_release(result);
    }
    /* Each way, a step has two halo elements, a partial sum and the total. */
    const uint64_t most = strcmp(kind_of(ctx), "native") == 0 ? 0 : STEPS * 4 * sizeof(double);
    const tsr_counter ways[] = {TSR_COUNTER_BYTES_TO_DEVICE, TSR_COUNTER_BYTES_TO_HOST};
    for (int i = 0; i < TEST_COUNT(ways); i++) {
        const uint64_t moved = tsr_device_counter(tsr_context_device(ctx), ways[i]);
        check_that(moved <= most, "%d bytes went %s the device", (int)moved, i ? "from" : "to");
    }
    tsr_plan_release(plan);
    tsr_tensor_release(u);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranks_share_out_the_cores_of_a_node),
        cmocka_unit_test(the_caller_is_bound_only_if_it_asks),
        cmocka_unit_test(rank_0_prints_each_rank_and_warns_of_shared_cores),
        cmocka_unit_test(unlike_devices_work_together),
        cmocka_unit_test(a_loop_moves_only_halos_and_fold_results),
    };
    return test_ranks_main("placement", tests, TEST_COUNT(tests));
}

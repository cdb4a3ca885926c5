/* Where an engine's threads really run. */
#include <glob.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/support/check.h"

static cpu_set_t affinity_of(pid_t thread)
{
    cpu_set_t cpus;
    check_equal(sched_getaffinity(thread, sizeof cpus, &cpus), 0);
    return cpus;
}

static tsr_context *make_engine(int bind_caller)
{
    tsr_context *engine = NULL;
    check_ok(tsr_context_create_engine(TSR_OPTIONS(tsr_context_options, .device = "native", .bind_caller = bind_caller),
                                       &engine));
    return engine;
}

static cpu_set_t share_of(tsr_context *engine)
{
    tsr_survey *survey = NULL;
    check_ok(tsr_survey_create(engine, &survey));
    check_true(!tsr_survey_mpi_library(survey));
    const tsr_rank_info *info = tsr_survey_rank(survey, 0);
    cpu_set_t cpus = {0};
    for (int i = 0; i < info->cpu_count; i++) CPU_SET(info->cpus[i], &cpus);
    tsr_survey_release(survey);
    return cpus;
}

/* Count the threads that may use only a part of `inherited`, and check that their parts do not overlap. */
static int count_pinned_threads(const cpu_set_t *inherited)
{
    glob_t threads;
    check_equal(glob("/proc/self/task/*", 0, NULL, &threads), 0);
    cpu_set_t unused = *inherited;
    int pinned = 0;
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        const cpu_set_t cpus = affinity_of((pid_t)strtol(strrchr(threads.gl_pathv[i], '/') + 1, NULL, 10));
        if (CPU_EQUAL(&cpus, inherited)) continue;
        const int before = CPU_COUNT(&unused);
        CPU_XOR(&unused, &unused, &cpus);
        check_equal(CPU_COUNT(&unused), before - CPU_COUNT(&cpus));
        pinned++;
    }
    globfree(&threads);
    return pinned;
}

static void workers_get_a_core_each_and_the_caller_stays_free(void **state)
{
    (void)state;
    const cpu_set_t inherited = affinity_of(0);
    tsr_context *engine = make_engine(0);
    const int threads = tsr_context_threads(engine);
    tsr_tensor *large = NULL;
    check_ok(tsr_tensor_create(engine, TSR_FLOAT32, 1, (int64_t[]){(int64_t)threads << 20}, &large));
    check_ok(tsr_add(large, large, large));
    const cpu_set_t after = affinity_of(0);
    check_true(CPU_EQUAL(&after, &inherited));
    check_equal(count_pinned_threads(&inherited), threads - 1);
    tsr_tensor_release(large);
    tsr_context_release(engine);
}

static void an_engine_stays_inside_its_mask(void **state)
{
    (void)state;
    const cpu_set_t inherited = affinity_of(0);
    cpu_set_t one = {0};
    CPU_SET(sched_getcpu(), &one);
    check_equal(sched_setaffinity(0, sizeof one, &one), 0);
    tsr_context *engine = make_engine(1);
    const cpu_set_t share = share_of(engine);
    const cpu_set_t after = affinity_of(0);
    check_equal(sched_setaffinity(0, sizeof inherited, &inherited), 0);
    check_true(CPU_EQUAL(&share, &one) && CPU_EQUAL(&after, &one));
    check_equal(tsr_context_threads(engine), 1);
    tsr_context_release(engine);
}

static long page_faults(int of)
{
    struct rusage usage;
    check_equal(getrusage(of, &usage), 0);
    return usage.ru_minflt;
}

/* A page lands by the thread that takes its first fault. */
static void each_thread_first_touches_its_part_of_a_block(void **state)
{
    (void)state;
    tsr_context *engine = NULL;
    check_ok(tsr_context_create_engine(TSR_OPTIONS(tsr_context_options, .device = "native", .threads = 2), &engine));
    enum { BYTES = 128 << 20, HUGE_PAGE = 2 << 20 };
    tsr_tensor *blocks[2] = {NULL, NULL};
    long by_caller = 0, by_worker = 0;
    /* The first round starts the worker, which takes faults of its own. */
    for (int round = 0; round < 2; round++) {
        const long own = page_faults(RUSAGE_THREAD), all = page_faults(RUSAGE_SELF);
        check_ok(tsr_tensor_create(engine, TSR_UINT8, TSR_SHAPE(BYTES), &blocks[round]));
        check_ok(tsr_add(blocks[round], blocks[round], blocks[round]));
        by_caller = page_faults(RUSAGE_THREAD) - own;
        by_worker = page_faults(RUSAGE_SELF) - all - by_caller;
    }
    const long half = BYTES / HUGE_PAGE / 2 - 1;
    check_that(by_caller >= half && by_worker >= half, "the caller took %ld faults, and the worker %ld", by_caller,
               by_worker);
    tsr_tensor_release(blocks[0]);
    tsr_tensor_release(blocks[1]);
    tsr_context_release(engine);
}

static void the_option_overrides_the_environment(void **state)
{
    (void)state;
    tsr_context *engine = NULL;
    setenv("TESSERA_DEVICE", "native:7", 1);
    check_error(tsr_context_create_engine(NULL, &engine), TSR_ERR_DEVICE, "no native device 7");
    tsr_context_release(make_engine(0));
    unsetenv("TESSERA_DEVICE");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_engine_stays_inside_its_mask),
        cmocka_unit_test(workers_get_a_core_each_and_the_caller_stays_free),
        cmocka_unit_test(each_thread_first_touches_its_part_of_a_block),
        cmocka_unit_test(the_option_overrides_the_environment),
    };
    return cmocka_run_group_tests_name("affinity", tests, NULL, NULL);
}

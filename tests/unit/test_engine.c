/* The engine: a context of one process, with a pool of threads and no MPI. */
#include <cblas.h>
#include <glob.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tessera/tessera.h>
#include <unistd.h>

#include "tests/support/kinds.h"

static tsr_status open_engine(const char *kind, tsr_context **engine)
{
    return tsr_context_create_engine(TSR_OPTIONS(tsr_context_options, .device = kind, .threads = 2), engine);
}

static tsr_context *engine_or_skip(const char *kind)
{
    tsr_device_close(test_open_or_skip(kind));
    tsr_context *engine = NULL;
    check_ok(open_engine(kind, &engine));
    check_equal(tsr_context_threads(engine), 2);
    return engine;
}

static tsr_tensor *from_columns(tsr_context *engine, int ndim, const int64_t *shape, const double *values)
{
    tsr_tensor *tensor = NULL;
    check_ok(tsr_tensor_from_array(engine, TSR_FLOAT64, ndim, shape, TSR_COLUMN_MAJOR, values, &tensor));
    return tensor;
}

/* Looks at the block itself, so the work must have finished when its call returned. */
static void expect_block(const tsr_tensor *tensor, int count, const double *want)
{
    const void *block = NULL;
    check_ok(tsr_shared_read(tsr_tensor_local(tensor), TSR_HOST, &block));
    check_equal(tsr_shared_count(tsr_tensor_local(tensor)), count);
    assert_memory_equal(block, want, (size_t)count * sizeof *want);
}

#define VALUES(...) ((const double[]){__VA_ARGS__})
#define EXPECT(tensor, ...) expect_block(tensor, TSR_COUNTED(const double, __VA_ARGS__))

static void small_calls(tsr_context *engine)
{
    tsr_tensor *a = from_columns(engine, TSR_SHAPE(2), VALUES(1, 2));
    tsr_tensor *b = from_columns(engine, TSR_SHAPE(2), VALUES(3, 4));
    tsr_tensor *c = from_columns(engine, TSR_SHAPE(2), VALUES(0, 0));
    tsr_tensor *dot = from_columns(engine, 0, NULL, VALUES(0));
    check_ok(tsr_add(c, a, b));
    EXPECT(c, 4, 6);
    check_ok(tsr_negative(c, c));
    EXPECT(c, -4, -6);
    check_ok(tsr_multiply(c, a, b));
    EXPECT(c, 3, 8);
    check_ok(tsr_dot_general(dot, a, b, TSR_AXES(0), TSR_AXES(0), TSR_NO_AXES, TSR_NO_AXES, NULL));
    EXPECT(dot, 11);
    tsr_tensor *tensors[] = {a, b, c, dot};
    for (int i = 0; i < TEST_COUNT(tensors); i++) tsr_tensor_release(tensors[i]);
}

static void it_adds_negates_multiplies_and_contracts(void **kind)
{
    tsr_context *engine = engine_or_skip(*kind);
    small_calls(engine);
    tsr_context_release(engine);
}

static void dot_general_takes_axes_for_each_side(void **kind)
{
    tsr_context *engine = engine_or_skip(*kind);
    /* c[n, i, j] is the sum over k of a[i, k, n] * b[n, j, k]. */
    tsr_tensor *a = from_columns(engine, TSR_SHAPE(2, 2, 2), VALUES(1, 2, 3, 4, 5, 6, 7, 8));
    tsr_tensor *b = from_columns(engine, TSR_SHAPE(2, 2, 2), VALUES(1, 0, 0, 1, 10, 100, 1, 2));
    tsr_tensor *c = from_columns(engine, TSR_SHAPE(2, 2, 2), VALUES(0, 0, 0, 0, 0, 0, 0, 0));
    check_ok(tsr_dot_general(c, a, b, TSR_AXES(1), TSR_AXES(2), TSR_AXES(2), TSR_AXES(0), NULL));
    EXPECT(c, 31, 700, 42, 800, 3, 19, 4, 22);
    tsr_tensor_release(a);
    tsr_tensor_release(b);
    tsr_tensor_release(c);
    tsr_context_release(engine);
}

/* Products of n x n matrices, which are large enough for threads. It asserts nothing, so any thread may call it. */
static bool large_calls_are_right(tsr_context *engine, int factor)
{
    enum { N = 512 };
    tsr_tensor *a = NULL;
    tsr_tensor *c = NULL;
    tsr_tensor *total = NULL;
    double sum = 0;
    const bool ran = !tsr_tensor_create(engine, TSR_FLOAT64, TSR_SHAPE(N, N), &a) && !tsr_tensor_create_like(a, &c) &&
                     !tsr_tensor_create(engine, TSR_FLOAT64, 0, NULL, &total) && !tsr_fill(a, tsr_number_int(factor)) &&
                     !tsr_matmul(c, a, a, NULL) && !tsr_add(c, c, a) && !tsr_sum(total, c, NULL) &&
                     !tsr_tensor_item(total, TSR_FLOAT64, &sum);
    tsr_tensor_release(a);
    tsr_tensor_release(c);
    tsr_tensor_release(total);
    return ran && sum == (double)N * N * (N * factor * factor + factor);
}

/* The process's threads other than the caller. */
typedef struct census {
    int count, awake;
    long id_sum, switches;
} census;

static void count_thread(const char *path, census *all)
{
    const long id = strtol(path + strlen("/proc/self/task/"), NULL, 10);
    FILE *status = id == gettid() ? NULL : fopen(path, "r");
    if (!status) return;
    all->count++;
    all->id_sum += id;
    for (char line[256]; fgets(line, sizeof line, status);) {
        if (strncmp(line, "State:", 6) == 0 && !strstr(line, "sleeping")) all->awake++;
        if (strstr(line, "ctxt_switches:")) all->switches += strtol(strchr(line, ':') + 1, NULL, 10);
    }
    fclose(status);
}

/* Idle threads spin for a while, so this waits until they all sleep. */
static census census_at_rest(void)
{
    census all = {.awake = 1};
    for (int tries = 0; all.awake > 0 && tries < 3000; tries++) {
        usleep(10000);
        all = (census){0};
        glob_t found;
        check_equal(glob("/proc/self/task/*/status", 0, NULL, &found), 0);
        for (size_t i = 0; i < found.gl_pathc; i++) count_thread(found.gl_pathv[i], &all);
        globfree(&found);
    }
    check_equal(all.awake, 0);
    return all;
}

static void small_calls_wake_no_thread_and_large_ones_reuse_them(void **state)
{
    (void)state;
    tsr_context *engine = engine_or_skip("native");
    const census at_first = census_at_rest();
    small_calls(engine);
    check_equal(census_at_rest().count, at_first.count);

    check_true(large_calls_are_right(engine, 1));
    const census pooled = census_at_rest();
    check_true(pooled.count > at_first.count);
    small_calls(engine);
    check_equal(census_at_rest().switches, pooled.switches);

    check_true(large_calls_are_right(engine, 2));
    const census later = census_at_rest();
    check_true(later.switches > pooled.switches);
    check_equal(later.id_sum, pooled.id_sum);
    tsr_context_release(engine);
}

static void add_on_thread(void *left, const void *right, void *thread)
{
    *(double *)left += pthread_equal(pthread_self(), *(pthread_t *)thread) ? *(const double *)right : 0;
}

static void the_callers_function_runs_on_the_callers_thread(void **kind)
{
    tsr_context *engine = engine_or_skip(*kind);
    tsr_tensor *a = NULL;
    pthread_t caller = pthread_self();
    double sum = 0;
    check_ok(tsr_tensor_create(engine, TSR_FLOAT64, TSR_SHAPE(1000000), &a));
    check_ok(tsr_fill(a, tsr_number_int(1)));
    check_ok(tsr_fold_with(&sum, a, add_on_thread, &caller));
    check_close(sum, 1000000, 0);
    tsr_tensor_release(a);
    tsr_context_release(engine);
}

typedef struct worker {
    pthread_barrier_t *start;
    const char *kind;
    int factor;
    bool right;
} worker;

static void *work(void *argument)
{
    worker *w = argument;
    tsr_context *engine = NULL;
    w->right = open_engine(w->kind, &engine) == TSR_OK;
    pthread_barrier_wait(w->start);
    for (int i = 0; i < 5 && w->right; i++) w->right = large_calls_are_right(engine, w->factor);
    tsr_context_release(engine);
    return NULL;
}

static void two_engines_work_at_once(void **kind)
{
    tsr_device_close(test_open_or_skip(*kind));
    openblas_set_num_threads(3);
    const int blas_threads = openblas_get_num_threads();
    pthread_barrier_t start;
    pthread_t thread;
    worker workers[] = {{&start, *kind, 2, false}, {&start, *kind, 3, false}};
    check_equal(pthread_barrier_init(&start, NULL, 2), 0);
    check_equal(pthread_create(&thread, NULL, work, &workers[0]), 0);
    work(&workers[1]);
    check_equal(pthread_join(thread, NULL), 0);
    pthread_barrier_destroy(&start);
    check_true(workers[0].right && workers[1].right);
    check_equal(openblas_get_num_threads(), blas_threads);
}

static void mpi_is_never_started(void **state)
{
    (void)state;
    int started = 1;
    check_equal(MPI_Initialized(&started), MPI_SUCCESS);
    check_equal(started, 0);
}

int main(void)
{
    /* The census comes first, before any driver has started threads of its own. */
    const struct CMUnitTest tests[] = {cmocka_unit_test(small_calls_wake_no_thread_and_large_ones_reuse_them),
                                       TEST_ON_ALL(it_adds_negates_multiplies_and_contracts),
                                       TEST_ON_ALL(dot_general_takes_axes_for_each_side),
                                       TEST_ON_ALL(the_callers_function_runs_on_the_callers_thread),
                                       TEST_ON_ALL(two_engines_work_at_once),
                                       cmocka_unit_test(mpi_is_never_started)};
    return cmocka_run_group_tests_name("engine", tests, NULL, NULL);
}

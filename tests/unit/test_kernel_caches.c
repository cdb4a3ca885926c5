/* The bounds on compiled kernels: those on disk, and those that a device's queue keeps loaded. */
#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

#include "backends/common/queue.h"
#include "kernels/cache.h"
#include "tests/support/check.h"

static char folder[] = "kernel-caches-XXXXXX";

/* How many entries the cache had. */
static size_t clear_cache(void)
{
    char pattern[sizeof folder + sizeof "/*/*"];
    snprintf(pattern, sizeof pattern, "%s/*/*", folder);
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    const size_t entries = found.gl_pathc;
    snprintf(pattern, sizeof pattern, "%s/*", folder);
    glob(pattern, GLOB_APPEND, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) check_equal(remove(found.gl_pathv[i]), 0);
    globfree(&found);
    return entries;
}

/* Their keys all lead to one of the cache's 256 parts. */
static size_t entries_left(uint64_t written, size_t bytes)
{
    static const char data[100000];
    for (uint64_t i = 0; i < written; i++) {
        char path[PATH_MAX];
        tsr_cache_write((tsr_hash){i, 0}, data, bytes);
        check_true(tsr_cache_find((tsr_hash){i, 0}, path));
    }
    return clear_cache();
}

static void the_disk_holds_a_bounded_number_and_size(void **state)
{
    (void)state;
    check_equal(entries_left(50, 10), 50);
    check_equal(entries_left(200, 10), 64);
    check_equal(entries_left(50, 100000), (2 << 20) / 100000);
}

static int loaded_programs;

static tsr_status compile(tsr_queue *queue, const char *source, void **program, void **binary, size_t *bytes)
{
    (void)source;
    loaded_programs++;
    *program = queue;
    *binary = NULL;
    *bytes = 0;
    return TSR_OK;
}

static void unload(tsr_queue *queue, void *program)
{
    (void)queue, (void)program;
    loaded_programs--;
}

static tsr_status find(tsr_queue *queue, void *program, const char *name, void **kernel)
{
    (void)queue, (void)name;
    *kernel = program;
    return TSR_OK;
}

static tsr_function *build_kernel(tsr_queue *queue, int number)
{
    tsr_text source = {0};
    tsr_function *function = NULL;
    tsr_text_add(&source, "kernel %d", number);
    check_ok(tsr_queue_request(queue, &source, 0, &function));
    tsr_text_free(&source);
    check_ok(tsr_queue_build(queue));
    return function;
}

static void a_queue_unloads_the_idle_kernels_that_were_used_longest_ago(void **state)
{
    (void)state;
    enum { KERNELS = 3000, MOST_IDLE = 1024 };
    uint64_t counters[TSR_COUNTER_COUNT] = {0};
    tsr_queue queue = {.driver = &(tsr_driver){.compile = compile, .unload = unload, .find = find},
                       .counters = counters};
    tsr_function *in_use = build_kernel(&queue, -1);
    for (int i = 0; i < KERNELS; i++) {
        tsr_queue_release(&queue, build_kernel(&queue, i));
        check_true(loaded_programs <= MOST_IDLE + 1);
    }
    check_true(build_kernel(&queue, -1) == in_use);
    build_kernel(&queue, KERNELS - 1);
    check_equal(counters[TSR_COUNTER_COMPILATIONS], KERNELS + 1);
    build_kernel(&queue, 0);
    check_equal(counters[TSR_COUNTER_COMPILATIONS], KERNELS + 2);
    tsr_queue_clear(&queue);
    check_equal(loaded_programs, 0);
}

int main(void)
{
    if (!mkdtemp(folder) || setenv("TESSERA_CACHE_DIR", folder, 1) != 0) return EXIT_FAILURE;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_disk_holds_a_bounded_number_and_size),
        cmocka_unit_test(a_queue_unloads_the_idle_kernels_that_were_used_longest_ago),
    };
    const int failures = cmocka_run_group_tests_name("kernel caches", tests, NULL, NULL);
    rmdir(folder);
    return failures;
}

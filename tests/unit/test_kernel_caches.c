/* Compiled kernels: those on disk, those that the process has loaded, and those that a device's queue keeps. */
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "backends/common/queue.h"
#include "kernels/jit/cache.h"
#include "kernels/jit/checked_name.h"
#include "kernels/jit/compiler.h"
#include "kernels/jit/whole_file.h"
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
        size_t found = 0;
        tsr_cache_write((tsr_hash){i, 0}, data, bytes);
        free(tsr_cache_read((tsr_hash){i, 0}, &found));
        check_equal(found, bytes);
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

/* Make a file of a day ago, in the part of the cache that entries_left() fills. */
static void plant(const char *name, const char *suffix)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/00", folder);
    mkdir(path, S_IRWXU);
    snprintf(path, sizeof path, "%s/00/%s%s", folder, name, suffix);
    const int file = open(path, O_WRONLY | O_CREAT, S_IRUSR | S_IWUSR);
    const struct timespec then = {.tv_sec = time(NULL) - 24 * 60 * 60};
    check_equal(futimens(file, (struct timespec[]){then, then}), 0);
    close(file);
}

static void the_users_files_are_neither_counted_nor_removed(void **state)
{
    (void)state;
    tsr_checked_name entry = tsr_checked_name_of((tsr_hash){1000, 0});
    plant("00d41d8cd98f00b204e9800998ecf842", "");
    plant("00d41d8cd98f00b204e9800998ecf842", ".backup");
    plant(entry.text, ".backup");
    entry.text[20] ^= 1;
    plant(entry.text, "");
    check_equal(entries_left(200, 10), 64 + 4);
}

static void old_drafts_are_removed(void **state)
{
    (void)state;
    const tsr_checked_name entry = tsr_checked_name_of((tsr_hash){1000, 0});
    char suffix[sizeof entry.text + 1];
    snprintf(suffix, sizeof suffix, ".%s", entry.text);
    plant(entry.text, suffix);
    check_equal(entries_left(1, 10), 1);
}

typedef bool library_source(const tsr_text *source, tsr_isa isa, const char *name, tsr_library *out);

static bool compile_and_wait(const tsr_text *source, tsr_isa isa, const char *name, tsr_library *out)
{
    tsr_compilation compilation;
    return tsr_compilation_start(source, isa, name, true, &compilation) &&
           tsr_compilation_collect(&compilation, out) == TSR_COMPILE_DONE;
}

/* A library whose function returns `number`. */
static tsr_library library_from(library_source *get, int number)
{
    tsr_text source = {0};
    tsr_library library = {0};
    tsr_text_add(&source, "int number(void) { return %d; }", number);
    check_true(get(&source, TSR_ISA_BASELINE, "number", &library));
    tsr_text_free(&source);
    return library;
}

static int call(const tsr_library *library)
{
    return library->function ? ((int (*)(void))library->function)() : -1;
}

static glob_t list_entries(void)
{
    char pattern[sizeof folder + sizeof "/*/*"];
    snprintf(pattern, sizeof pattern, "%s/*/*", folder);
    glob_t found = {0};
    check_equal(glob(pattern, 0, NULL, &found), 0);
    return found;
}

static void loaded_kernels_stay_apart_and_outlive_their_entries(void **state)
{
    (void)state;
    enum { KERNELS = 4 };
    tsr_library libraries[KERNELS];
    for (int i = 0; i < KERNELS; i++) {
        libraries[i] = library_from(compile_and_wait, i);
        check_equal(call(&libraries[i]), i);
    }
    for (int i = 0; i < KERNELS; i++) {
        tsr_library_close(&libraries[i]);
        libraries[i] = library_from(tsr_library_find, i);
    }
    glob_t entries = list_entries();
    for (size_t i = 0; i < entries.gl_pathc; i++) check_equal(truncate(entries.gl_pathv[i], 0), 0);
    globfree(&entries);
    for (int i = 0; i < KERNELS; i++) {
        check_equal(call(&libraries[i]), i);
        tsr_library_close(&libraries[i]);
    }
    check_equal(clear_cache(), KERNELS);
}

static void no_part_of_a_library_is_loaded(void **state)
{
    (void)state;
    tsr_library library = library_from(compile_and_wait, 7);
    tsr_library_close(&library);
    glob_t entries = list_entries();
    size_t bytes = 0;
    char *image = tsr_read_file(entries.gl_pathv[0], &bytes);
    globfree(&entries);
    clear_cache();
    bytes -= sizeof(tsr_hash); /* the entry's trailer */
    check_true(tsr_library_load(image, bytes, "number", &library));
    tsr_library_close(&library);
    for (size_t kept = 0; kept < bytes; kept++) check_true(!tsr_library_load(image, kept, "number", &library));
    for (size_t kept = bytes - sizeof(uint64_t[8]); kept > 0; kept--) { /* from the last section's header on */
        memset(image + kept, 0, bytes - kept);
        check_true(!tsr_library_load(image, bytes, "number", &library));
    }
    free(image);
}

static void a_host_that_ignores_its_children_can_compile(void **state)
{
    (void)state;
    signal(SIGCHLD, SIG_IGN);
    tsr_library library = library_from(compile_and_wait, 5);
    signal(SIGCHLD, SIG_DFL);
    check_equal(call(&library), 5);
    tsr_library_close(&library);
    clear_cache();
}

static void a_host_is_left_with_no_child_even_if_it_adopts_orphans(void **state)
{
    (void)state;
    for (int adopts = 1; adopts >= 0; adopts--) {
        check_equal(prctl(PR_SET_CHILD_SUBREAPER, adopts), 0);
        tsr_library library = library_from(compile_and_wait, adopts);
        check_equal(waitpid(-1, NULL, WNOHANG), -1);
        tsr_library_close(&library);
    }
    clear_cache();
}

static void tmpdir_may_have_any_name(void **state)
{
    (void)state;
    char odd[] = "/tmp/a b,c:%d'\"$(x)\\*\n-XXXXXX", too_long[2 * PATH_MAX] = "";
    check_true(mkdtemp(odd) != NULL);
    memset(too_long, '/', sizeof too_long - 1);
    const char *const names[] = {odd, too_long, "relative"};
    for (int i = 0; i < TEST_COUNT(names); i++) {
        setenv("TMPDIR", names[i], 1);
        tsr_library library = library_from(compile_and_wait, i);
        unsetenv("TMPDIR");
        check_equal(call(&library), i);
        tsr_library_close(&library);
    }
    check_equal(rmdir(odd), 0);
    clear_cache();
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

static tsr_queue_kernel *build_kernel(tsr_queue *queue, int number)
{
    tsr_text source = {0};
    tsr_queue_kernel *function = NULL;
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
    tsr_queue_kernel *in_use = build_kernel(&queue, -1);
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
        cmocka_unit_test(the_users_files_are_neither_counted_nor_removed),
        cmocka_unit_test(old_drafts_are_removed),
        cmocka_unit_test(loaded_kernels_stay_apart_and_outlive_their_entries),
        cmocka_unit_test(no_part_of_a_library_is_loaded),
        cmocka_unit_test(a_host_that_ignores_its_children_can_compile),
        cmocka_unit_test(a_host_is_left_with_no_child_even_if_it_adopts_orphans),
        cmocka_unit_test(tmpdir_may_have_any_name),
        cmocka_unit_test(a_queue_unloads_the_idle_kernels_that_were_used_longest_ago),
    };
    const int failures = cmocka_run_group_tests_name("kernel caches", tests, NULL, NULL);
    rmdir(folder);
    return failures;
}

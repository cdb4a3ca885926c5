/* A checkpoint's folder when it also holds the user's files, or other jobs use it. */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/folder.h"
#include "tests/support/hooks.h"

enum { LENGTH = 5, TENSORS = 2 };
static const char *const names[TENSORS] = {"u", "v"};

/* Rank 0 runs the commands, which must all succeed. */
static void shell(const char *commands)
{
    int status = 0;
    pid_t child;
    char *const words[] = {"sh", "-ec", (char *)commands, NULL};
    MPI_Barrier(MPI_COMM_WORLD);
    if (test_rank() == 0 && (posix_spawnp(&child, "sh", NULL, NULL, words, environ) || waitpid(child, &status, 0) < 0))
        status = -1;
    check_that(status == 0, "this failed: %s", commands);
}

/* Both tensors hold the step. */
static tsr_status save_with(tsr_context *ctx, int64_t step)
{
    tsr_tensor *u = NULL;
    tsr_status status = tsr_tensor_create(ctx, TSR_INT64, TSR_SHAPE(LENGTH), &u);
    if (status == TSR_OK) status = tsr_fill(u, tsr_number_int(step));
    if (status == TSR_OK) status = tsr_checkpoint_save(ctx, "run", step, TENSORS, names, (const tsr_tensor *[]){u, u});
    tsr_tensor_release(u);
    return status;
}

static tsr_status save(int64_t step)
{
    return save_with(test_context(), step);
}

static void check_tensor(const tsr_checkpoint *checkpoint, const char *name, int64_t step)
{
    tsr_tensor *tensor = NULL;
    int64_t got[LENGTH];
    check_ok(tsr_checkpoint_load(checkpoint, name, &tensor));
    check_ok(tsr_tensor_get(tensor, TSR_ROW_MAJOR, got));
    for (int i = 0; i < LENGTH; i++) check_equal(got[i], step);
    tsr_tensor_release(tensor);
}

static void check_holds_step(int64_t step)
{
    tsr_checkpoint *checkpoint = NULL;
    check_ok(tsr_checkpoint_open(test_context(), "run", &checkpoint));
    check_equal(tsr_checkpoint_step(checkpoint), step);
    for (int i = 0; i < TENSORS; i++) check_tensor(checkpoint, names[i], step);
    tsr_checkpoint_release(checkpoint);
    check_equal(test_count_paths("run/.tessera-*"), 0);
}

static void check_refused(const char *commands, tsr_status status, const char *words)
{
    shell("rm -rf run before; mkdir run");
    shell(commands);
    shell("cp -a run before");
    check_error(save(2), status, words);
    shell("diff -r --no-dereference run before");
}

static void a_manifest_that_is_not_tesseras_stays(void **state)
{
    (void)state;
    check_ok(save(1));
    shell("mv run real");
    const char *const foreign[] = {"echo mine >run/checkpoint.txt",
                                   "echo 'tessera checkpoint 1 went well' >run/checkpoint.txt",
                                   "head -c 1M /dev/zero >run/checkpoint.txt",
                                   "mkdir run/checkpoint.txt",
                                   "ln -s nowhere run/checkpoint.txt",
                                   "ln -s ../real/checkpoint.txt run"};
    for (int i = 0; i < TEST_COUNT(foreign); i++) check_refused(foreign[i], TSR_ERR_FILE, "did not write");
    check_refused("cp -a real/* run; sed -i 1s/1/2/ run/checkpoint.txt", TSR_ERR_UNSUPPORTED, "version 2");
}

static void folders_that_look_like_generations_stay(void **state)
{
    (void)state;
    check_ok(save(1));
    shell("mkdir mine; cp -a run/save-* mine; cp -a run/save-* mine/save-00000000000000aa;"
          "cp run/*.txt mine/save-00000000000000aa");
    check_ok(save(2));
    shell("mv run/save-* mine/save-00000000000000bb; mkdir mine/save-2024010112000000 mine/save-00000000000000cc;"
          "echo mine >mine/save-2024010112000000/u.npy; cp -a mine/* run");
    check_ok(save(3));
    check_ok(save(4));
    check_holds_step(4);
    check_equal(test_count_paths("run/save-*"), test_count_paths("mine/*") + 1);
    shell("cd mine; for folder in *; do diff -r $folder ../run/$folder; done");
}

static void the_users_files_in_a_generation_stay(void **state)
{
    (void)state;
    check_ok(save(1));
    shell("ln -s run/save-* old; cd old; mv v.npy kept.npy; ln -s kept.npy v.npy; echo >.notes; mkdir plots");
    check_ok(save(2));
    check_ok(save(3));
    check_holds_step(3);
    shell("cd old; test -f v.npy; test -f .notes; test -d plots; test ! -e u.npy");
}

static void links_are_not_followed(void **state)
{
    (void)state;
    shell("mkdir scratch; ln -s scratch run");
    check_ok(save(1));
    shell("name=$(echo run/save-*); mv $name moved; ln -s ../moved $name");
    check_holds_step(1);
    check_ok(save(2));
    check_equal(test_count_paths("moved/*.npy"), TENSORS);
    check_equal(test_count_paths("scratch/save-*"), 2);
}

static void the_users_lock_file_stays(void **state)
{
    (void)state;
    const char *const locks[] = {"echo mine >run/.lock", "ln -s ../absent run/.lock", "mkdir run/.lock"};
    for (int i = 0; i < TEST_COUNT(locks); i++) {
        shell("rm -rf run .lock; mkdir run");
        shell(locks[i]);
        shell("cp -a run/.lock .");
        check_ok(save(i));
        check_holds_step(i);
        shell("diff --no-dereference run/.lock .lock; test ! -e absent");
    }
}

static void a_checkpoint_of_the_first_release_is_replaced(void **state)
{
    (void)state;
    shell("cp -r '" TSR_TEST_DIR "/data/checkpoint-1' run");
    check_ok(save(1));
    check_holds_step(1);
    check_equal(test_count_paths("run/save-*"), 1);
}

static void an_open_checkpoint_never_gives_a_later_saves_tensor(void **state)
{
    (void)state;
    tsr_checkpoint *checkpoint = NULL;
    tsr_tensor *v = NULL;
    check_ok(save(1));
    check_ok(tsr_checkpoint_open(test_context(), "run", &checkpoint));
    check_tensor(checkpoint, "u", 1);
    check_ok(save(2));
    MPI_Barrier(MPI_COMM_WORLD);
    check_error(tsr_checkpoint_load(checkpoint, "v", &v), TSR_ERR_FILE, "open it again");
    tsr_checkpoint_release(checkpoint);
}

/* The library's calls below are counted, and just before one of them a job of one process saves step `other_step`. */
static int manifest_calls;
static long calls_before_other_job = -1;
static int64_t other_step;
static tsr_status other_status;

static void note_call(const char *path)
{
    manifest_calls += strstr(path, "checkpoint.txt") != NULL;
    if (calls_before_other_job < 0 || calls_before_other_job-- > 0) return;
    tsr_context *other = NULL;
    other_status =
        tsr_context_create_engine(TSR_OPTIONS(tsr_context_options, .device = "native", .threads = 1), &other);
    if (other_status == TSR_OK) other_status = save_with(other, other_step);
    tsr_context_release(other);
}

static int watched_open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    const int mode = flags & O_CREAT ? va_arg(rest, int) : 0;
    va_end(rest);
    note_call(path);
    return open(path, flags, mode);
}

static int watched_access(const char *path, int mode)
{
    note_call(path);
    return access(path, mode);
}

static int watched_rename(const char *from, const char *to)
{
    note_call(to);
    return rename(from, to);
}

static int watched_lstat(const char *path, struct stat *about)
{
    note_call(path);
    return lstat(path, about);
}

static int no_flock(int descriptor, int operation)
{
    (void)descriptor, (void)operation;
    errno = ENOSYS;
    return -1;
}

static void watch_calls(void)
{
    check_true(test_hook("libtessera", "open", (test_function *)watched_open));
    check_true(test_hook("libtessera", "access", (test_function *)watched_access));
    test_hook("libtessera", "rename", (test_function *)watched_rename);
    test_hook("libtessera", "lstat", (test_function *)watched_lstat);
}

static void one_rank_looks_at_the_manifest(void **state)
{
    (void)state;
    int before = -1, after = -1;
    watch_calls();
    check_ok(tsr_checkpoint_exists(test_context(), "run", &before));
    check_ok(save(1));
    check_ok(tsr_checkpoint_exists(test_context(), "run", &after));
    check_holds_step(1);
    check_true(before == 0 && after == 1);
    check_equal(manifest_calls > 0, test_rank() == 0);
}

static void plan_other_job(long call, int64_t step)
{
    MPI_Barrier(MPI_COMM_WORLD);
    calls_before_other_job = test_rank() == 0 ? call : -1;
    other_step = step;
}

static bool other_job_has_run(void)
{
    int has_run = calls_before_other_job < 0;
    calls_before_other_job = -1;
    MPI_Bcast(&has_run, 1, MPI_INT, 0, MPI_COMM_WORLD);
    return has_run;
}

static void a_load_beside_a_save_gets_one_version_or_fails(void **state)
{
    (void)state;
    watch_calls();
    int failures = 0;
    for (long call = 0, has_run = true; has_run; call++) {
        check_ok(save(1));
        plan_other_job(call, 2);
        tsr_checkpoint *checkpoint = NULL;
        tsr_status status = tsr_checkpoint_open(test_context(), "run", &checkpoint);
        for (int i = 0; i < TENSORS && status == TSR_OK; i++) {
            tsr_tensor *tensor = NULL;
            int64_t got[LENGTH];
            status = tsr_checkpoint_load(checkpoint, names[i], &tensor);
            if (status != TSR_OK) break;
            check_ok(tsr_tensor_get(tensor, TSR_ROW_MAJOR, got));
            for (int at = 0; at < LENGTH; at++) check_equal(got[at], tsr_checkpoint_step(checkpoint));
            tsr_tensor_release(tensor);
        }
        tsr_checkpoint_release(checkpoint);
        has_run = other_job_has_run();
        check_true(status == TSR_OK || status == TSR_ERR_FILE);
        failures += status != TSR_OK;
    }
    check_true(failures > 0);
}

static void without_locks_two_jobs_leave_one_whole_checkpoint(void **state)
{
    (void)state;
    watch_calls();
    check_true(test_hook("libtessera", "flock", (test_function *)no_flock));
    int cancelled = 0;
    check_ok(save(0));
    for (long call = 0, has_run = true; has_run; call++) {
        const int64_t step = 2 * call + 1;
        plan_other_job(call, step + 1);
        const tsr_status status = save(step);
        has_run = other_job_has_run();
        check_equal(other_status, TSR_OK);
        if (status != TSR_OK) check_error(status, TSR_ERR_FILE, "no locks");
        cancelled += status != TSR_OK;
        tsr_checkpoint *checkpoint = NULL;
        check_ok(tsr_checkpoint_open(test_context(), "run", &checkpoint));
        const int64_t held = tsr_checkpoint_step(checkpoint);
        tsr_checkpoint_release(checkpoint);
        check_true(held == step + 1 || (held == step && status == TSR_OK));
        check_holds_step(held);
        check_equal(test_count_paths("run/save-*"), 1);
    }
    check_true(cancelled > 0);
    test_hook("libtessera", "flock", (test_function *)flock);
}

static void files_that_only_have_the_names_of_a_save_stay(void **state)
{
    (void)state;
    check_ok(save(1));
    shell("cd run; for old in save-*; do echo mine >$old/u.npy; done; mkdir .tessera-save-2024010112000000;"
          "for name in draft written replaced; do echo mine >.tessera-save-2024010112000000/$name; done");
    check_ok(save(2));
    shell("test $(grep -rlx mine run | wc -l) = 4");
}

static void a_private_checkpoint_stays_private(void **state)
{
    (void)state;
    check_ok(save(1));
    shell("chmod 600 run/checkpoint.txt run/save-*/u.npy; chmod 640 run/save-*/v.npy; chmod 700 run/save-*");
    check_ok(save(2));
    shell("test \"$(stat -c %a run/checkpoint.txt run/save-* run/save-*/* | xargs)\" = '600 700 600 640'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(a_manifest_that_is_not_tesseras_stays),
        TEST_IN_FOLDER(folders_that_look_like_generations_stay),
        TEST_IN_FOLDER(the_users_files_in_a_generation_stay),
        TEST_IN_FOLDER(files_that_only_have_the_names_of_a_save_stay),
        TEST_IN_FOLDER(a_private_checkpoint_stays_private),
        TEST_IN_FOLDER(links_are_not_followed),
        TEST_IN_FOLDER(the_users_lock_file_stays),
        TEST_IN_FOLDER(a_checkpoint_of_the_first_release_is_replaced),
        TEST_IN_FOLDER(an_open_checkpoint_never_gives_a_later_saves_tensor),
        TEST_IN_FOLDER(one_rank_looks_at_the_manifest),
        TEST_IN_FOLDER(a_load_beside_a_save_gets_one_version_or_fails),
        TEST_IN_FOLDER(without_locks_two_jobs_leave_one_whole_checkpoint),
    };
    return test_ranks_main("checkpoint folders", tests, TEST_COUNT(tests));
}

/* Files that other nodes, jobs or the host program use too. Hooks watch the library's calls, and act between them. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "tests/support/folder.h"
#include "tests/support/hooks.h"

enum { COUNT = 1001 };

#define HOOK(name, replacement) test_hook("libtessera", #name, (test_function *)(replacement))

static tsr_tensor *filled(tsr_context *ctx, int value)
{
    tsr_tensor *tensor = NULL;
    if (tsr_tensor_create(ctx, TSR_INT32, TSR_SHAPE(COUNT), &tensor) || tsr_fill(tensor, tsr_number_int(value)))
        abort();
    return tensor;
}

static tsr_status save_filled(tsr_context *ctx, const char *path, int value)
{
    tsr_tensor *tensor = filled(ctx, value);
    const tsr_status status = tsr_tensor_save(tensor, path);
    tsr_tensor_release(tensor);
    return status;
}

/* Save as another job would. Local. */
static tsr_status save_alone(const char *path, int value)
{
    tsr_context *engine = NULL;
    if (tsr_context_create_engine(TSR_OPTIONS(tsr_context_options, .device = "native"), &engine)) abort();
    const tsr_status status = save_filled(engine, path, value);
    tsr_context_release(engine);
    return status;
}

/* The one value that a file holds, -1 if it has several, or -2 if it does not load. */
static int load_value(const char *path)
{
    tsr_tensor *tensor = NULL;
    int32_t values[COUNT];
    if (tsr_tensor_load(test_context(), path, &tensor) != TSR_OK) return -2;
    check_ok(tsr_tensor_get(tensor, TSR_ROW_MAJOR, values));
    tsr_tensor_release(tensor);
    for (int i = 1; i < COUNT; i++)
        if (values[i] != values[0]) return -1;
    return values[0];
}

/* The paths of each format that this build has, up to a NULL. */
static const char *const *formats(void)
{
    static const char *paths[] = {"a.npy", "a.h5:/x", "a.nc:/x", NULL};
    for (int i = 0; paths[i]; i++)
        if (tsr_file_check_writable(test_context(), paths[i]) == TSR_ERR_UNSUPPORTED) paths[i] = NULL;
    return paths;
}

static void skip_without_hdf5(void)
{
    if (formats()[1]) return;
    print_message("skipped: this build has no HDF5\n");
    skip();
}

static struct {
    bool has_locks;
    int descriptor;
    off_t start, end; /* of the locked range */
    int64_t guarded_bytes;
    int extensions;
} writes;

static int watched_fcntl(int descriptor, int command, ...)
{
    va_list rest;
    va_start(rest, command);
    struct flock *range = va_arg(rest, struct flock *);
    va_end(rest);
    if (command != F_GETLK && command != F_SETLKW) return fcntl(descriptor, command, range);
    errno = ENOLCK;
    if (!writes.has_locks || fcntl(descriptor, command, range) != 0) return -1;
    if (command == F_GETLK) return 0;
    writes.descriptor = descriptor;
    writes.start = range->l_start;
    writes.end = range->l_type == F_WRLCK ? range->l_start + range->l_len : 0;
    return 0;
}

static ssize_t watched_pwrite(int descriptor, const void *data, size_t bytes, off_t at)
{
    struct stat about;
    const bool is_locked = descriptor == writes.descriptor && at >= writes.start && at + (off_t)bytes <= writes.end;
    if (is_locked || fcntl(descriptor, F_GETFL) & O_DSYNC) {
        writes.guarded_bytes += (int64_t)bytes;
        writes.extensions += fstat(descriptor, &about) != 0 || at + (off_t)bytes > about.st_size;
    }
    return pwrite(descriptor, data, bytes, at);
}

/* An NFS client writes whole pages unless the range is locked or the write is synchronous. */
static void ranks_guard_every_element_that_they_write(void **state)
{
    (void)state;
    if (test_ranks() == 1) skip();
    tsr_tensor *tensor = filled(test_context(), 7), *reversed = NULL;
    check_ok(tsr_tensor_slice(tensor, 1, (tsr_slice[]){{TSR_OPEN, TSR_OPEN, -1}}, &reversed));
    const char *const *paths = formats();
    check_true(HOOK(fcntl, watched_fcntl) && HOOK(pwrite, watched_pwrite));
    int64_t saves = 0;
    for (int kind = 0; kind < 4; kind++) {
        writes.has_locks = kind < 2;
        const tsr_tensor *saved = kind % 2 ? reversed : tensor;
        for (int i = 0; paths[i]; i++, saves++) check_ok(tsr_tensor_save(saved, paths[i]));
        check_ok(tsr_checkpoint_save(test_context(), "run", 0, 1, (const char *[]){"u"}, &saved));
        saves++;
    }
    HOOK(fcntl, fcntl), HOOK(pwrite, pwrite);
    MPI_Allreduce(MPI_IN_PLACE, &writes.guarded_bytes, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    check_equal(writes.guarded_bytes, saves * COUNT * (int64_t)sizeof(int32_t));
    check_equal(writes.extensions, 0);
    for (int i = 0; paths[i]; i++) check_equal(load_value(paths[i]), 7);
    tsr_tensor_release(reversed);
    tsr_tensor_release(tensor);
}

/* The last rank has `act` run before the library's call number `turn` of open, stat or fstat. */
static struct {
    int turn;
    void (*act)(void);
    const char *path;
} race;

static void take_turn(void)
{
    if (race.turn-- != 0) return;
    nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL); /* so that the other ranks tend to be ahead */
    race.act();
}

static int racing_open(const char *path, int flags, ...)
{
    take_turn();
    return open(path, flags, 0666);
}

static int racing_stat(const char *path, struct stat *about)
{
    take_turn();
    return stat(path, about);
}

static int racing_fstat(int descriptor, struct stat *about)
{
    take_turn();
    return fstat(descriptor, about);
}

/* Returns whether the turn came. */
static bool load_in_a_race(const char *path, int turn, void (*act)(void), int *value)
{
    race.turn = test_is_last() ? turn : -1;
    race.act = act;
    race.path = path;
    HOOK(open, racing_open), HOOK(stat, racing_stat), HOOK(fstat, racing_fstat);
    *value = load_value(path);
    HOOK(open, open), HOOK(stat, stat), HOOK(fstat, fstat);
    int came = race.turn < 0;
    MPI_Bcast(&came, 1, MPI_INT, test_ranks() - 1, MPI_COMM_WORLD);
    return came;
}

/* The new version has the old one's size and time, as it can within one tick of the file system's clock. */
static void replace_file(void)
{
    char file[16], newer[32];
    snprintf(file, sizeof file, "%.*s", (int)strcspn(race.path, ":"), race.path);
    snprintf(newer, sizeof newer, "new_%s", file);
    struct stat about;
    if (stat(file, &about) || utimensat(AT_FDCWD, newer, (struct timespec[]){about.st_atim, about.st_mtim}, 0) ||
        rename(newer, file))
        abort();
}

static void a_load_gets_one_version_of_a_replaced_file(void **state)
{
    (void)state;
    for (const char *const *path = formats(); *path; path++) {
        char newer[32];
        snprintf(newer, sizeof newer, "new_%s", *path);
        unsigned seen = 0;
        for (int turn = 0, value;; turn++) {
            check_ok(save_filled(test_context(), *path, 1));
            check_ok(save_filled(test_context(), newer, 2));
            if (!load_in_a_race(*path, turn, replace_file, &value)) break;
            check_that(value > 0, "%s gave %d in turn %d: %s", *path, value, turn, tsr_error_message());
            seen |= (unsigned)value;
        }
        check_equal(seen, 3);
    }
}

static void overwrite_last_element(void)
{
    FILE *file = fopen(race.path, "r+b");
    if (!file || fseek(file, -4, SEEK_END) || fwrite(&(int32_t){2}, 4, 1, file) != 1 || fclose(file)) abort();
}

static void a_load_fails_if_the_file_is_written_under_it(void **state)
{
    (void)state;
    int failures = 0;
    for (int turn = 0, value;; turn++) {
        check_ok(save_filled(test_context(), "a.npy", 1));
        if (!load_in_a_race("a.npy", turn, overwrite_last_element, &value)) break;
        check_that(value != 1, "in turn %d, it gave values that the file no longer had", turn);
        failures += value == -2 && strstr(tsr_error_message(), "while it was being read");
    }
    check_true(failures > 0);
}

static void a_file_that_any_rank_is_writing_is_refused(void **state)
{
    (void)state;
    for (const char *const *path = formats(); *path; path++) {
        char name[16];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(*path, ":"), *path);
        check_ok(save_filled(test_context(), *path, 1));
        FILE *reader = fopen(name, "rb"), *writer = test_is_last() ? fopen(name, "r+b") : NULL;
        const tsr_status refused = save_filled(test_context(), *path, 2);
        if (writer) fclose(writer);
        check_error(refused, TSR_ERR_FILE, "open for writing");
        check_equal(load_value(*path), 1);
        check_ok(save_filled(test_context(), *path, 3));
        fclose(reader);
    }
}

static int no_flock(int descriptor, int operation)
{
    (void)descriptor, (void)operation;
    errno = ENOLCK;
    return -1;
}

static tsr_status other_job;

static int save_before_flushing(int descriptor)
{
    HOOK(fdatasync, fdatasync);
    other_job = save_alone("a.h5:/other", 3);
    return fdatasync(descriptor);
}

static void without_locks_a_save_that_was_overtaken_fails(void **state)
{
    (void)state;
    skip_without_hdf5();
    HOOK(flock, no_flock);
    check_ok(save_filled(test_context(), "a.h5:/x", 1));
    if (test_rank() == 0) HOOK(fdatasync, save_before_flushing);
    const tsr_status overtaken = save_filled(test_context(), "a.h5:/x", 2);
    HOOK(flock, flock);
    check_error(overtaken, TSR_ERR_FILE, "has no locks");
    check_equal(other_job, TSR_OK);
    check_equal(load_value("a.h5:/x"), 1);
    check_equal(load_value("a.h5:/other"), 3);
    check_equal(test_count_paths(".tessera-*"), 0);
}

static void hdf5s_want_of_locks_is_explained(void **state)
{
    (void)state;
    skip_without_hdf5();
    check_ok(save_filled(test_context(), "a.h5:/x", 1));
    check_true(test_hook("libhdf5", "flock", (test_function *)no_flock));
    tsr_tensor *tensor = NULL;
    const tsr_status loaded = tsr_tensor_load(test_context(), "a.h5:/x", &tensor);
    test_hook("libhdf5", "flock", (test_function *)flock);
    check_error(loaded, TSR_ERR_FILE, "HDF5_USE_FILE_LOCKING=FALSE");
}

static int busy_flock(int descriptor, int operation)
{
    (void)descriptor, (void)operation;
    errno = EWOULDBLOCK;
    return -1;
}

static int no_sleep(const struct timespec *length, struct timespec *left)
{
    (void)length, (void)left;
    return 0;
}

static void a_save_gives_up_on_a_job_that_makes_no_progress(void **state)
{
    (void)state;
    HOOK(flock, busy_flock), HOOK(nanosleep, no_sleep);
    const tsr_status status = save_filled(test_context(), "a.npy", 1);
    HOOK(flock, flock), HOOK(nanosleep, nanosleep);
    check_error(status, TSR_ERR_FILE, "another job is saving");
}

static int64_t copied_bytes;

static ssize_t counted_sendfile(int to, int from, off_t *at, size_t bytes)
{
    const ssize_t sent = sendfile(to, from, at, bytes);
    copied_bytes += sent;
    return sent;
}

static void a_file_is_copied_once_and_gets_all_its_arrays_or_none(void **state)
{
    (void)state;
    skip_without_hdf5();
    tsr_context *ctx = test_context();
    check_ok(save_filled(ctx, "a.h5:/x", 1));
    struct stat before;
    check_equal(stat("a.h5", &before), 0);
    tsr_tensor *two = filled(ctx, 2), *three = filled(ctx, 3);
    const tsr_tensor *tensors[] = {two, three, three, two};
    const char *paths[] = {"a.h5:/x", "b.npy", "./a.h5:/y", "a.h5:/g/z"};
    check_error(tsr_file_save_all(ctx, 3, (const char *[]){"b.npy", "a.h5:/y", "./a.h5://y"}, tensors),
                TSR_ERR_ARGUMENT, "two outputs");
    check_error(tsr_file_save_all(ctx, 2, paths, (const tsr_tensor *[]){two, NULL}), TSR_ERR_ARGUMENT, "NULL");
    check_ok(tsr_file_check_all_writable(ctx, TEST_COUNT(paths), paths));
    check_true(load_value("b.npy") == -2 && load_value("a.h5:/x") == 1);

    HOOK(sendfile, counted_sendfile);
    const tsr_status status = tsr_file_save_all(ctx, TEST_COUNT(paths), paths, tensors);
    HOOK(sendfile, sendfile);
    check_ok(status);
    check_equal(copied_bytes, test_rank() == 0 ? before.st_size : 0);
    for (int i = 0; i < TEST_COUNT(paths); i++) check_equal(load_value(paths[i]), tensors[i] == two ? 2 : 3);
    check_true(tsr_file_is_same("a.h5:/x", "./a.h5") && !tsr_file_is_same("a.h5:/x", "b.npy"));
    tsr_tensor_release(two);
    tsr_tensor_release(three);
}

/* 65535 is netCDF's default fill value for uint16. */
static void missing_integers_load_into_float64(void **state)
{
    (void)state;
    skip_without_hdf5();
    if (!formats()[2]) skip();
    tsr_context *ctx = test_context();
    tsr_tensor *counts = NULL, *reals = NULL;
    double got[2] = {0};
    check_ok(tsr_tensor_from_array(ctx, TSR_UINT16, TSR_SHAPE(2), TSR_ROW_MAJOR, (uint16_t[]){4, 65535}, &counts));
    check_ok(tsr_tensor_create(ctx, TSR_FLOAT64, TSR_SHAPE(2), &reals));
    check_ok(tsr_tensor_save(counts, "a.nc:/x:raw"));
    check_error(tsr_tensor_load_into(counts, "a.nc:/x", NULL), TSR_ERR_DTYPE, "missing values");
    check_ok(tsr_tensor_load_into(reals, "a.nc:/x", NULL));
    check_ok(tsr_tensor_get(reals, TSR_ROW_MAJOR, got));
    check_true(got[0] == 4 && got[1] != got[1]);
    tsr_tensor_release(counts);
    tsr_tensor_release(reals);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(ranks_guard_every_element_that_they_write),
        TEST_IN_FOLDER(a_load_gets_one_version_of_a_replaced_file),
        TEST_IN_FOLDER(a_load_fails_if_the_file_is_written_under_it),
        TEST_IN_FOLDER(a_file_that_any_rank_is_writing_is_refused),
        TEST_IN_FOLDER(without_locks_a_save_that_was_overtaken_fails),
        TEST_IN_FOLDER(hdf5s_want_of_locks_is_explained),
        TEST_IN_FOLDER(a_save_gives_up_on_a_job_that_makes_no_progress),
        TEST_IN_FOLDER(a_file_is_copied_once_and_gets_all_its_arrays_or_none),
        TEST_IN_FOLDER(missing_integers_load_into_float64),
    };
    return test_ranks_main("shared files", tests, TEST_COUNT(tests));
}

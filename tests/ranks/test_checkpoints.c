/* Checkpoints through the C API. test_faults.c fails their file calls, and tests/command kills their ranks. */
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/folder.h"

enum { ROWS = 37, COLUMNS = 301, COUNT = ROWS * COLUMNS, TEXT_BYTES = 1024 };
static const char *const names[] = {"field", "bytes", "time", "nothing"};

/* The tensors of `names`. The first two hold 0, 1, 2... from `first` on, and the third holds `first`. */
static void make_state(tsr_context *ctx, const int *parts, tsr_order order, double first, tsr_tensor **state)
{
    static double values[COUNT];
    static uint8_t bytes[COUNT];
    for (int i = 0; i < COUNT; i++) bytes[i] = (uint8_t)(int)(values[i] = first + i);
    tsr_layout *layout = NULL;
    check_ok(tsr_layout_create(ctx, TSR_SHAPE(ROWS, COLUMNS), parts, order, &layout));
    check_ok(tsr_tensor_create_in(ctx, TSR_FLOAT64, layout, &state[0]));
    check_ok(tsr_tensor_create_in(ctx, TSR_UINT8, layout, &state[1]));
    tsr_layout_release(layout);
    check_ok(tsr_tensor_set(state[0], TSR_ROW_MAJOR, values));
    check_ok(tsr_tensor_set(state[1], TSR_ROW_MAJOR, bytes));
    check_ok(tsr_tensor_from_array(ctx, TSR_FLOAT64, 0, NULL, order, &first, &state[2]));
    check_ok(tsr_tensor_create(ctx, TSR_COMPLEX64, TSR_SHAPE(2, 0), &state[3]));
}

static void save_state(const int *parts, tsr_order order, int64_t step)
{
    tsr_tensor *state[TEST_COUNT(names)];
    make_state(test_context(), parts, order, (double)step, state);
    check_ok(tsr_checkpoint_save(test_context(), "run", step, TEST_COUNT(names), names, (const tsr_tensor **)state));
    for (int i = 0; i < TEST_COUNT(names); i++) tsr_tensor_release(state[i]);
}

static void check_counts_from(const tsr_tensor *field, double first)
{
    static double got[COUNT];
    check_ok(tsr_tensor_get(field, TSR_ROW_MAJOR, got));
    int wrong = 0;
    for (int i = 0; i < COUNT; i++) wrong += got[i] != first + i;
    check_equal(wrong, 0);
}

static void check_holds_step(tsr_context *ctx, int64_t step)
{
    tsr_checkpoint *checkpoint = NULL;
    tsr_tensor *state[TEST_COUNT(names)];
    check_ok(tsr_checkpoint_open(ctx, "run", &checkpoint));
    check_equal(tsr_checkpoint_step(checkpoint), step);
    check_equal(tsr_checkpoint_count(checkpoint), TEST_COUNT(names));
    check_true(tsr_checkpoint_name(checkpoint, TEST_COUNT(names)) == NULL);
    make_state(ctx, (const int[]){TSR_WHOLE, TSR_SPLIT}, TSR_COLUMN_MAJOR, 0.5, state);
    for (int i = 0; i < TEST_COUNT(names); i++) {
        check_true(strcmp(tsr_checkpoint_name(checkpoint, i), names[i]) == 0);
        check_ok(tsr_checkpoint_load_into(checkpoint, names[i], state[i]));
    }
    check_counts_from(state[0], (double)step);
    double time = 0;
    check_ok(tsr_tensor_item(state[2], TSR_FLOAT64, &time));
    check_true(time == (double)step);
    for (int i = 0; i < TEST_COUNT(names); i++) tsr_tensor_release(state[i]);
    tsr_checkpoint_release(checkpoint);
}

/* The manifest's lines about its tensors. */
static void read_tensor_lines(char *lines)
{
    char text[TEXT_BYTES] = "";
    FILE *file = fopen("run/checkpoint.txt", "r");
    const bool is_read = file && fread(text, 1, sizeof text - 1, file) > 0;
    if (file) fclose(file);
    const char *first = strstr(text, "\ntensor "), *end = strstr(text, "\nend ");
    check_true(is_read && first && end);
    snprintf(lines, TEXT_BYTES, "%.*s", (int)(end - first), first);
}

static void checksums_do_not_depend_on_the_layout(void **state)
{
    (void)state;
    const int parts[][2] = {{TSR_WHOLE, TSR_WHOLE}, {TSR_WHOLE, TSR_SPLIT}, {TSR_SPLIT, TSR_WHOLE}};
    char first[TEXT_BYTES], other[TEXT_BYTES];
    for (int i = 0; i < 2 * TEST_COUNT(parts); i++) {
        save_state(parts[i / 2], i % 2 ? TSR_COLUMN_MAJOR : TSR_ROW_MAJOR, 3);
        read_tensor_lines(i ? other : first);
        check_true(i == 0 || strcmp(first, other) == 0);
    }
}

static void it_loads_on_other_ranks_and_devices(void **state)
{
    (void)state;
    int exists = -1;
    check_ok(tsr_checkpoint_exists(test_context(), "run", &exists));
    check_equal(exists, 0);
    save_state(NULL, TSR_ROW_MAJOR, -5);
    save_state(NULL, TSR_ROW_MAJOR, (int64_t)1 << 40);
    check_ok(tsr_checkpoint_exists(test_context(), "run", &exists));
    check_equal(exists, 1);
    check_equal(test_count_paths("run/save-*"), 1);
    check_holds_step(test_context(), (int64_t)1 << 40);

    MPI_Comm part;
    tsr_context *ctx = NULL;
    MPI_Comm_split(MPI_COMM_WORLD, test_rank() == 0, 0, &part);
    check_ok(tsr_context_create(part, TSR_OPTIONS(tsr_context_options, .device = "native"), &ctx));
    check_holds_step(ctx, (int64_t)1 << 40);
    tsr_context_release(ctx);
    MPI_Comm_free(&part);
}

/* On rank 0, flip the top bit of a byte of the file that matches, or cut the file there. */
static void damage(const char *pattern, off_t at, bool cuts)
{
    bool is_done = test_rank() != 0;
    glob_t found = {0};
    MPI_Barrier(MPI_COMM_WORLD);
    if (!is_done && glob(pattern, 0, NULL, &found) == 0) {
        const int file = open(found.gl_pathv[0], O_RDWR);
        unsigned char byte = 0;
        is_done = pread(file, &byte, 1, at) == 1;
        byte ^= 0x80;
        is_done = is_done && (cuts ? ftruncate(file, at) == 0 : pwrite(file, &byte, 1, at) == 1);
        close(file);
    }
    globfree(&found);
    check_true(is_done);
}

static void damage_is_found_before_anything_changes(void **state)
{
    (void)state;
    tsr_checkpoint *checkpoint = NULL;
    tsr_tensor *field = NULL;
    save_state(NULL, TSR_ROW_MAJOR, 1);
    check_ok(tsr_checkpoint_open(test_context(), "run", &checkpoint));
    check_ok(tsr_checkpoint_load(checkpoint, "field", &field));
    const off_t header = 128, places[] = {header - 2, header + 7, header + 15, header + (off_t)8 * COUNT - 1};
    for (int i = 0; i < TEST_COUNT(places); i++) {
        damage("run/*/field.npy", places[i], false);
        check_error(tsr_checkpoint_load_into(checkpoint, "field", field), TSR_ERR_FILE, "field.npy is damaged");
    }
    damage("run/*/field.npy", 1000, true);
    check_error(tsr_checkpoint_load_into(checkpoint, "field", field), TSR_ERR_FILE, "it has 1000 bytes");
    check_error(tsr_checkpoint_load_into(checkpoint, "bytes", field), TSR_ERR_DTYPE, "uint8");
    check_error(tsr_checkpoint_load_into(checkpoint, "time", field), TSR_ERR_SHAPE, "()");
    check_error(tsr_checkpoint_load_into(checkpoint, "other", field), TSR_ERR_NAME, "'other'");
    check_counts_from(field, 1);
    tsr_tensor_release(field);
    tsr_checkpoint_release(checkpoint);

    for (off_t at = 195; at >= 0; at -= 5) {
        damage("run/checkpoint.txt", at, at < 100);
        check_error(tsr_checkpoint_open(test_context(), "run", &checkpoint), TSR_ERR_FILE, "damaged");
        if (at >= 100) damage("run/checkpoint.txt", at, false);
    }
    save_state(NULL, TSR_ROW_MAJOR, 2);
    check_holds_step(test_context(), 2);
}

static void refused_saves_keep_the_earlier_checkpoint(void **state)
{
    (void)state;
    tsr_context *ctx = test_context();
    tsr_tensor *one = NULL;
    save_state(NULL, TSR_ROW_MAJOR, 7);
    check_ok(tsr_tensor_create(ctx, TSR_INT8, TSR_SHAPE(1), &one));
    const tsr_tensor *const two[] = {one, one};
    check_error(tsr_checkpoint_save(ctx, "run", 8, 2, (const char *[]){"a", "a"}, two), TSR_ERR_NAME, "two tensors");
    check_error(tsr_checkpoint_save(ctx, "run", 8, 1, (const char *[]){"../a"}, two), TSR_ERR_NAME, "'../a'");
    check_error(tsr_checkpoint_save(ctx, "run", 8, 1, test_rank() ? names : NULL, two), TSR_ERR_ARGUMENT, "NULL");
    check_error(tsr_checkpoint_save(ctx, "no/run", 8, 1, names, two), TSR_ERR_FILE, "'no/run'");
    if (test_ranks() > 1) {
        check_error(tsr_checkpoint_save(ctx, "run", 8 + test_rank(), 1, names, two), TSR_ERR_MISMATCH, "step 9");
        check_error(tsr_checkpoint_save(ctx, "run", 8, 1, names + !test_rank(), two), TSR_ERR_MISMATCH, "bytes");
        check_equal(test_rank() == 1 ? mkdir("apart", 0700) || chdir("apart") : 0, 0);
        check_error(tsr_checkpoint_exists(ctx, names[!test_rank()], &(int){0}), TSR_ERR_MISMATCH, "bytes");
        check_error(tsr_checkpoint_save(ctx, "run", 8, 1, names, two), TSR_ERR_FILE, "rank 1");
        check_equal(test_rank() == 1 ? chdir("..") : 0, 0);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    const int lock = open("run/.lock", O_RDONLY);
    check_equal(flock(lock, LOCK_SH), 0);
    check_error(tsr_checkpoint_save(ctx, "run", 8, 1, names, two), TSR_ERR_FILE, "another job");
    close(lock);
    tsr_tensor_release(one);
    check_holds_step(ctx, 7);
    check_equal(test_count_paths("run/save-*"), 1);
}

static void version_1_still_loads(void **state)
{
    (void)state;
    tsr_checkpoint *checkpoint = NULL;
    tsr_tensor *u = NULL;
    double got[6] = {0};
    check_ok(tsr_checkpoint_open(test_context(), TSR_TEST_DIR "/data/checkpoint-1", &checkpoint));
    check_equal(tsr_checkpoint_step(checkpoint), 1200);
    check_ok(tsr_checkpoint_load(checkpoint, "u", &u));
    check_ok(tsr_tensor_get(u, TSR_ROW_MAJOR, got));
    for (int i = 0; i < TEST_COUNT(got); i++) check_true(got[i] == i / 4.0);
    tsr_tensor_release(u);
    tsr_checkpoint_release(checkpoint);
    check_error(tsr_checkpoint_open(test_context(), TSR_TEST_DIR "/data", &checkpoint), TSR_ERR_FILE, "No such file");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(checksums_do_not_depend_on_the_layout),
        TEST_IN_FOLDER(it_loads_on_other_ranks_and_devices),
        TEST_IN_FOLDER(damage_is_found_before_anything_changes),
        TEST_IN_FOLDER(refused_saves_keep_the_earlier_checkpoint),
        cmocka_unit_test(version_1_still_loads),
    };
    return test_ranks_main("checkpoints", tests, TEST_COUNT(tests));
}

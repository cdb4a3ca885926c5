/* Loading and saving through the C API. tests/command checks the formats against NumPy and h5py. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/ranks.h"

enum { ROWS = 301, COLUMNS = 403, COUNT = ROWS * COLUMNS };
static int32_t values[COUNT], got[COUNT];
static char folder[32];

/* Each test runs in an empty folder that all ranks share. */
static int enter_folder(void **state)
{
    (void)state;
    for (int i = 0; i < COUNT; i++) values[i] = i;
    snprintf(folder, sizeof folder, "/tmp/tessera-files-XXXXXX");
    if (test_rank() == 0 && !mkdtemp(folder)) folder[0] = '\0';
    MPI_Bcast(folder, sizeof folder, MPI_CHAR, 0, MPI_COMM_WORLD);
    return chdir(folder);
}

/* Fails if anything but "a.npy" was left, such as a draft. */
static int leave_folder(void **state)
{
    (void)state;
    MPI_Barrier(MPI_COMM_WORLD);
    if (test_rank() == 0) unlink("a.npy");
    return chdir("/") || (test_rank() == 0 && rmdir(folder));
}

static tsr_tensor *counting(tsr_context *ctx, const int *parts, tsr_order order)
{
    tsr_layout *layout = NULL;
    tsr_tensor *tensor = NULL;
    check_ok(tsr_layout_create(ctx, TSR_SHAPE(ROWS, COLUMNS), parts, order, &layout));
    check_ok(tsr_tensor_create_in(ctx, TSR_INT32, layout, &tensor));
    tsr_layout_release(layout);
    check_ok(tsr_tensor_set(tensor, TSR_ROW_MAJOR, values));
    return tensor;
}

static void save_counting(tsr_context *ctx, const int *parts, tsr_order order)
{
    tsr_tensor *tensor = counting(ctx, parts, order);
    check_ok(tsr_tensor_save(tensor, "a.npy"));
    tsr_tensor_release(tensor);
}

/* Read the file's last bytes without the library. */
static void check_file_counts(void)
{
    FILE *file = fopen("a.npy", "rb");
    const bool read = file && fseek(file, -(long)sizeof got, SEEK_END) == 0 && fread(got, sizeof got, 1, file) == 1;
    if (file) fclose(file);
    int wrong = !read;
    for (int i = 0; i < COUNT; i++) wrong += got[i] != i;
    check_equal(wrong, 0);
}

static void load_values(tsr_context *ctx)
{
    tsr_tensor *tensor = NULL;
    check_ok(tsr_tensor_load(ctx, "a.npy", &tensor));
    check_ok(tsr_tensor_get(tensor, TSR_ROW_MAJOR, got));
    tsr_tensor_release(tensor);
}

static void every_layout_gives_the_same_file(void **state)
{
    (void)state;
    const int parts[][2] = {
        {TSR_SPLIT, TSR_SPLIT}, {TSR_WHOLE, TSR_SPLIT}, {TSR_SPLIT, TSR_WHOLE}, {TSR_WHOLE, TSR_WHOLE}};
    for (int i = 0; i < 2 * TEST_COUNT(parts); i++) {
        save_counting(test_context(), parts[i / 2], i % 2 ? TSR_COLUMN_MAJOR : TSR_ROW_MAJOR);
        check_file_counts();
    }
    tsr_dtype dtype = TSR_BOOL;
    int ndim = 0;
    int64_t shape[TSR_MAX_NDIM] = {0};
    check_ok(tsr_file_inspect(test_context(), "a.npy", &dtype, &ndim, shape));
    check_true(dtype == TSR_INT32 && ndim == 2 && shape[0] == ROWS && shape[1] == COLUMNS);
}

/* On one rank, the constant would take more than the limit if it were ever whole. */
static void a_save_needs_only_bounded_buffers(void **state)
{
    (void)state;
    tsr_context *ctx = NULL;
    tsr_tensor *one = NULL, *seven = NULL, *wide = NULL;
    check_ok(tsr_context_create(MPI_COMM_WORLD, TSR_OPTIONS(tsr_context_options, .memory_limit = 400000), &ctx));
    check_ok(tsr_tensor_create(ctx, TSR_INT32, 0, NULL, &one));
    check_ok(tsr_tensor_constant(one, tsr_number_int(7), &seven));
    check_ok(tsr_tensor_broadcast_to(seven, TSR_SHAPE(7, 43, COLUMNS), &wide));
    check_ok(tsr_tensor_save(wide, "a.npy"));
    tsr_tensor *made[] = {one, seven, wide};
    for (int i = 0; i < TEST_COUNT(made); i++) tsr_tensor_release(made[i]);
    tsr_context_release(ctx);
    load_values(test_context());
    int wrong = 0;
    for (int i = 0; i < COUNT; i++) wrong += got[i] != 7;
    check_equal(wrong, 0);
}

static void a_box_is_read_into_a_view(void **state)
{
    (void)state;
    save_counting(test_context(), NULL, TSR_ROW_MAJOR);
    tsr_tensor *stack = NULL, *layer = NULL, *real = NULL;
    const int64_t inside[] = {ROWS - 5, 20}, outside[] = {ROWS - 4, 20};
    check_ok(tsr_tensor_create(test_context(), TSR_INT32, TSR_SHAPE(5, 2, 9), &stack));
    check_ok(tsr_tensor_create(test_context(), TSR_FLOAT32, TSR_SHAPE(5, 9), &real));
    check_ok(tsr_tensor_select(stack, 1, 1, &layer));
    check_ok(tsr_tensor_load_into(layer, "a.npy", inside));
    check_error(tsr_tensor_load_into(layer, "a.npy", outside), TSR_ERR_SHAPE, "does not fit");
    check_error(tsr_tensor_load_into(layer, "a.npy", NULL), TSR_ERR_SHAPE, "(5, 9)");
    check_error(tsr_tensor_load_into(real, "a.npy", inside), TSR_ERR_DTYPE, "float32");
    check_ok(tsr_tensor_get(stack, TSR_ROW_MAJOR, got));
    int wrong = 0;
    for (int i = 0; i < 5 * 2 * 9; i++) wrong += got[i] != (i / 9 % 2 ? (ROWS - 5 + i / 18) * COLUMNS + 20 + i % 9 : 0);
    check_equal(wrong, 0);
    tsr_tensor *made[] = {stack, layer, real};
    for (int i = 0; i < TEST_COUNT(made); i++) tsr_tensor_release(made[i]);
}

static void one_ranks_full_disk_leaves_the_earlier_file(void **state)
{
    (void)state;
    save_counting(test_context(), NULL, TSR_ROW_MAJOR);
    tsr_tensor *zeros = NULL;
    check_ok(tsr_tensor_create(test_context(), TSR_INT32, TSR_SHAPE(COUNT), &zeros));
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    signal(SIGXFSZ, SIG_IGN);
    if (test_is_last()) setrlimit(RLIMIT_FSIZE, &(struct rlimit){sizeof values, limit.rlim_max});
    const tsr_status status = tsr_tensor_save(zeros, "a.npy");
    setrlimit(RLIMIT_FSIZE, &limit);
    check_error(status, TSR_ERR_FILE, "File too large");
    check_file_counts();
    tsr_tensor_release(zeros);
}

static void ranks_that_see_or_name_other_files_all_fail(void **state)
{
    (void)state;
    tsr_tensor *tensor = counting(test_context(), NULL, TSR_ROW_MAJOR), *loaded = NULL;
    check_ok(tsr_tensor_save(tensor, "a.npy"));
    check_error(tsr_tensor_load(test_context(), "b.npy", &loaded), TSR_ERR_FILE, "'b.npy'");
    check_error(tsr_tensor_load(test_context(), test_rank() ? "a.npy" : NULL, &loaded), TSR_ERR_ARGUMENT, "NULL");
    if (test_ranks() > 1) {
        check_error(tsr_tensor_save(tensor, test_rank() ? "b.npy" : "c.npy"), TSR_ERR_MISMATCH, "b.npy");
        check_equal(test_rank() == 1 ? mkdir("apart", 0700) || chdir("apart") : 0, 0);
        check_error(tsr_tensor_load(test_context(), "a.npy", &loaded), TSR_ERR_FILE, "rank 1");
        check_error(tsr_tensor_save(tensor, "new.npy"), TSR_ERR_FILE, "rank 1");
        check_error(tsr_file_check_writable(test_context(), "new.npy"), TSR_ERR_FILE, "not be shared");
        check_equal(test_rank() == 1 ? chdir(folder) || rmdir("apart") : 0, 0);
    }
    check_true(loaded == NULL);
    check_file_counts();
    tsr_tensor_release(tensor);
}

static void files_are_refused_while_recording(void **state)
{
    (void)state;
    tsr_tensor *tensor = counting(test_context(), NULL, TSR_ROW_MAJOR);
    tsr_plan *plan = NULL;
    check_ok(tsr_plan_begin(test_context(), &plan));
    const tsr_status status = tsr_tensor_save(tensor, "b.npy");
    tsr_plan_release(plan);
    tsr_tensor_release(tensor);
    check_error(status, TSR_ERR_STATE, "record");
}

static void engines_use_files_and_models_only_look(void **state)
{
    (void)state;
    tsr_context *engine = NULL, *model = NULL;
    tsr_tensor *tensor = NULL;
    check_ok(tsr_context_create_engine(NULL, &engine));
    save_counting(engine, NULL, TSR_COLUMN_MAJOR); /* all at once, each to a draft of its own */
    check_file_counts();
    got[COUNT - 1] = 0;
    load_values(engine);
    check_equal(got[COUNT - 1], COUNT - 1);
    tsr_context_release(engine);

    check_ok(tsr_context_create_model(100, NULL, &model));
    check_ok(tsr_tensor_load(model, "a.npy", &tensor));
    check_equal(tsr_tensor_shape(tensor)[1], COLUMNS);
    check_ok(tsr_tensor_save(tensor, "b.npy"));
    check_true(access("b.npy", F_OK) != 0);
    tsr_tensor_release(tensor);
    tsr_context_release(model);
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(every_layout_gives_the_same_file),
        IN_FOLDER(a_save_needs_only_bounded_buffers),
        IN_FOLDER(a_box_is_read_into_a_view),
        IN_FOLDER(one_ranks_full_disk_leaves_the_earlier_file),
        IN_FOLDER(ranks_that_see_or_name_other_files_all_fail),
        IN_FOLDER(files_are_refused_while_recording),
        IN_FOLDER(engines_use_files_and_models_only_look),
    };
    return test_ranks_main("files", tests, TEST_COUNT(tests));
}

/* More than 2^31 elements on one rank: in kernels, an argmax, a message and each kind of file. */
#include "src/device/host_limits.h"
#include "tests/support/folder.h"

static const int64_t count = ((int64_t)1 << 31) + 4099, peak = ((int64_t)1 << 31) + 17;

static tsr_layout *all_on(int rank)
{
    tsr_layout *layout = NULL;
    const int64_t offset = 0, extent = test_rank() == rank ? count : 0;
    check_ok(tsr_layout_from_blocks(test_context(), 1, &count, &offset, &extent, TSR_ROW_MAJOR, &layout));
    return layout;
}

static void run(const char *text, tsr_tensor *x, int64_t *result)
{
    tsr_plan *plan = NULL;
    tsr_tensor *y = NULL;
    check_ok(tsr_plan_create(test_context(), text, &plan));
    check_ok(tsr_plan_bind(plan, "x", x));
    check_ok(tsr_plan_set(plan, "peak", tsr_number_int(peak)));
    check_ok(tsr_plan_run(plan));
    check_ok(tsr_plan_get(plan, "y", &y));
    check_ok(tsr_tensor_get(y, TSR_ROW_MAJOR, result));
    tsr_tensor_release(y);
    tsr_plan_release(plan);
}

/* Element i is i mod 101, but for the peak. */
static tsr_tensor *pattern_in(const tsr_layout *layout)
{
    tsr_tensor *x = NULL;
    int64_t length = 0;
    check_ok(tsr_tensor_create_in(test_context(), TSR_INT8, layout, &x));
    run("y = len(x); x[...] = arange(len(x)) % 101; x[peak] = 127", x, &length);
    check_equal(length, count);
    return x;
}

static void check_pattern(tsr_tensor *x)
{
    const int64_t rest = count % 101, sum = count / 101 * 5050 + rest * (rest - 1) / 2 - peak % 101 + 127;
    int64_t got[3] = {0};
    run("y = stack([argmax(x), sum(x), x[-1].astype(int64)])", x, got);
    check_equal(got[0], peak);
    check_equal(got[1], sum);
    check_equal(got[2], (count - 1) % 101);
}

/* Room that was there once still counts: the context keeps an earlier test's memory for the next. */
static void skip_without_room(void)
{
    static int has_room;
    has_room |= tsr_host_memory() > (uint64_t)16 << 30;
    MPI_Allreduce(MPI_IN_PLACE, &has_room, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    if (test_ranks() == 2 && has_room) return;
    print_message("skipped: it needs 2 ranks and 16 GiB of free memory\n");
    skip();
}

static void one_block_passes_through_kernels_a_message_and_a_file(void **state)
{
    (void)state;
    skip_without_room();
    tsr_layout *first = all_on(0), *second = all_on(1);
    tsr_tensor *x = pattern_in(first), *moved = NULL;
    tsr_checkpoint *checkpoint = NULL;
    check_pattern(x);

    tsr_context_reset_counters(test_context());
    check_ok(tsr_tensor_redistribute(x, second, &moved));
    check_equal(tsr_device_counter(tsr_context_device(test_context()), TSR_COUNTER_BYTES_RECEIVED),
                test_rank() * count);
    check_pattern(moved);

    check_ok(tsr_checkpoint_save(test_context(), "run", 0, 1, (const char *[]){"x"}, (const tsr_tensor *[]){moved}));
    tsr_tensor_release(moved);
    check_ok(tsr_fill(x, tsr_number_int(0)));
    check_ok(tsr_checkpoint_open(test_context(), "run", &checkpoint));
    check_ok(tsr_checkpoint_load_into(checkpoint, "x", x));
    check_pattern(x);
    tsr_checkpoint_release(checkpoint);
    tsr_tensor_release(x);
    tsr_layout_release(first);
    tsr_layout_release(second);
}

static void one_block_passes_through_hdf5(void **state)
{
    (void)state;
    skip_without_room();
    if (tsr_file_check_writable(test_context(), "a.h5:/x") == TSR_ERR_UNSUPPORTED) {
        print_message("skipped: this build has no HDF5\n");
        skip();
    }
    tsr_layout *layout = all_on(1);
    tsr_tensor *x = pattern_in(layout);
    check_ok(tsr_tensor_save(x, "a.h5:/x"));
    check_ok(tsr_fill(x, tsr_number_int(0)));
    check_ok(tsr_tensor_load_into(x, "a.h5:/x", NULL));
    check_pattern(x);
    tsr_tensor_release(x);
    tsr_layout_release(layout);
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST_IN_FOLDER(one_block_passes_through_kernels_a_message_and_a_file),
                                       TEST_IN_FOLDER(one_block_passes_through_hdf5)};
    return test_ranks_main("size", tests, TEST_COUNT(tests));
}

/* The explicit halo exchange, against a reference that walks each ghost. */
#include <string.h>

#include "tests/support/field.h"

enum { MOST_FIELDS = 3 };

static int messages_started;

/* Counts the library's persistent sends and receives, through MPI's profiling interface. */
int MPI_Start(MPI_Request *request)
{
    messages_started++;
    return PMPI_Start(request);
}

/* Whether the exchange concerns the ghost at `index`. If so, `owner` is the element that it stands for. */
static bool is_exchanged(const test_block *block, const tsr_halo_options *options, const int64_t *index, int64_t *owner)
{
    int outside = 0;
    for (int axis = 0; axis < block->shape.ndim; axis++) {
        const int64_t extent = block->shape.extent[axis];
        outside += index[axis] < block->offset[axis] || index[axis] >= block->offset[axis] + block->extent[axis];
        owner[axis] = (index[axis] % extent + extent) % extent;
        if (owner[axis] != index[axis] && !options->periodic[axis]) return false;
    }
    return outside == 1 || (outside > 1 && options->corners);
}

static void expect_fill(const test_field *field, const tsr_halo_options *options)
{
    int64_t owner[TSR_MAX_NDIM];
    TEST_WALK (walk, &field->block, options->before, options->after)
        if (is_exchanged(&field->block, options, walk.index, owner))
            *test_field_at(field, walk.index) = test_field_value(&field->block.shape, owner);
}

/* Give the ghosts values that replicas share, and return what each element is then to gain. */
static const double *load_ghosts(const test_field *field, const tsr_halo_options *options)
{
    const test_block *block = &field->block;
    const int count = (int)test_array_zeros(TSR_BOOL, block->shape)->count;
    double *gains = test_allocate((size_t)count * sizeof *gains);
    int64_t owner[TSR_MAX_NDIM];
    int64_t serial = block->offset[0];
    TEST_WALK (walk, block, options->before, options->after) {
        if (!is_exchanged(block, options, walk.index, owner)) continue;
        const double value = (double)(1 + serial++ % 7);
        *test_field_at(field, walk.index) = value;
        gains[test_ravel(&block->shape, owner)] += block->is_replica ? 0 : value;
    }
    test_field_store(field);
    MPI_Allreduce(MPI_IN_PLACE, gains, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return gains;
}

static tsr_halo_options random_options(int widest, test_random *random)
{
    tsr_halo_options options = {sizeof options, .corners = (int)test_random_int(random, 0, 1)};
    for (int axis = 0; axis < 3; axis++) {
        options.before[axis] = test_random_int(random, axis == 0, widest);
        options.after[axis] = test_random_int(random, 0, widest);
        options.periodic[axis] = (int)test_random_int(random, 0, 1);
    }
    return options;
}

static void exchange_both_ways(tsr_halo *halo, const tsr_halo_options *options, test_field **fields, int count,
                               int trial)
{
    for (int round = 0; round < 2; round++) {
        check_ok(tsr_halo_exchange(halo, TSR_HALO_FILL));
        for (int i = 0; i < count; i++) {
            expect_fill(fields[i], options);
            check_that(test_field_matches(fields[i]), "trial %d, field %d", trial, i);
        }
        const double *gains[MOST_FIELDS];
        for (int i = 0; i < count; i++) gains[i] = load_ghosts(fields[i], options);
        check_ok(tsr_halo_exchange(halo, TSR_HALO_ADD));
        for (int i = 0; i < count; i++) {
            const test_field *field = fields[i];
            TEST_WALK (walk, &field->block, NULL, NULL)
                *test_field_at(field, walk.index) += gains[i][test_ravel(&field->block.shape, walk.index)];
            check_that(test_field_matches(field), "the reverse, in trial %d, field %d", trial, i);
            test_field_expect(field, test_field_whole(TSR_FLOAT64, field->block.shape));
            test_field_store(field);
        }
    }
}

static void random_exchanges_match_the_reference(void **state)
{
    (void)state;
    const tsr_dtype dtypes[MOST_FIELDS] = {TSR_FLOAT64, TSR_INT16, TSR_COMPLEX64};
    test_random random = {1};
    for (int trial = 0; trial < test_case_count(120); trial++) {
        const int widest = trial % 5 == 4 ? 4 : 2;
        const int count = 1 + trial % MOST_FIELDS;
        const tsr_halo_options options = random_options(widest, &random);
        test_field *fields[MOST_FIELDS];
        tsr_tensor *tensors[MOST_FIELDS];
        for (int i = 0; i < count; i++) {
            const test_block block = test_block_random(test_shape_random(1, &random), &random);
            /* Ranks may differ in where they keep their arrays. */
            const tsr_location location = (tsr_location)((trial + trial / 2 * test_rank()) % 2);
            fields[i] = test_field_create(dtypes[i], &block, widest, location, &random);
            tensors[i] = fields[i]->tensor;
        }
        tsr_halo *halo = NULL;
        check_ok(tsr_halo_create(count, tensors, &options, &halo));
        exchange_both_ways(halo, &options, fields, count, trial);
        tsr_halo_release(halo);
        for (int i = 0; i < count; i++) test_field_release(fields[i]);
        test_free_all();
    }
    check_ok(tsr_sync(test_context()));
}

static const tsr_halo_options ring = {sizeof ring, {1}, {1}, .periodic = {1}};

static test_field *ring_field(tsr_dtype dtype, int64_t width, tsr_location location, test_random *random)
{
    const test_block block = {
        TEST_SHAPE(3 * (int64_t)test_ranks(), width), {3 * (int64_t)test_rank()}, .extent = {3, width}};
    return test_field_create(dtype, &block, 1, location, random);
}

static void a_warm_exchange_is_one_message_a_neighbour_and_no_more(void **state)
{
    (void)state;
    test_random random = {2};
    test_field *fields[] = {ring_field(TSR_FLOAT64, 5, TSR_ON_DEVICE, &random),
                            ring_field(TSR_INT16, 4, TSR_ON_DEVICE, &random)};
    tsr_halo *halo = NULL;
    check_ok(tsr_halo_create(2, (tsr_tensor *[]){fields[0]->tensor, fields[1]->tensor}, &ring, &halo));
    const int neighbours = test_ranks() > 2 ? 2 : test_ranks() - 1;
    const tsr_device *device = tsr_context_device(test_context());
    for (tsr_halo_mode mode = TSR_HALO_FILL; mode <= TSR_HALO_ADD; mode++) {
        check_ok(tsr_halo_exchange(halo, mode));
        tsr_context_reset_counters(test_context());
        messages_started = 0;
        check_ok(tsr_halo_exchange(halo, mode));
        check_equal(messages_started, 2 * neighbours);
        check_equal(tsr_device_counter(device, TSR_COUNTER_BYTES_RECEIVED), neighbours ? 2 * (5 * 8 + 4 * 2) : 0);
        check_equal(tsr_device_counter(device, TSR_COUNTER_COLLECTIVES), test_compares());
        check_equal(tsr_device_counter(device, TSR_COUNTER_ALLOCATIONS), 0);
    }
    tsr_halo_release(halo);
    for (int i = 0; i < 2; i++) test_field_release(fields[i]);
    test_free_all();
}

/* The rows are too long for MPI to send eagerly, so the messages are still on their way during the other calls. */
static void work_goes_on_between_begin_and_end(void **state)
{
    (void)state;
    test_random random = {3};
    for (tsr_location location = TSR_ON_HOST; location <= TSR_ON_DEVICE; location++) {
        test_field *fields[2];
        tsr_halo *halos[2];
        for (int i = 0; i < 2; i++) {
            fields[i] = ring_field(TSR_FLOAT64, 3000 + i, location, &random);
            check_ok(tsr_halo_create(1, &fields[i]->tensor, &ring, &halos[i]));
            check_ok(tsr_halo_begin(halos[i], TSR_HALO_FILL));
            expect_fill(fields[i], &ring);
        }
        check_error(tsr_halo_begin(halos[0], TSR_HALO_FILL), TSR_ERR_STATE, "under way");
        check_ok(tsr_roll(fields[0]->tensor, fields[0]->tensor, TSR_AXES(0), (int64_t[]){1}));
        TEST_WALK (walk, &fields[0]->block, NULL, NULL)
            *test_field_at(fields[0], walk.index) =
                test_field_value(&fields[0]->block.shape, (int64_t[]){walk.index[0] - 1, walk.index[1]});
        check_ok(tsr_halo_end(halos[1]));
        check_error(tsr_halo_end(halos[1]), TSR_ERR_STATE, "no exchange");
        for (int i = 0; i < 2; i++) {
            tsr_halo_release(halos[i]); /* which ends the first */
            check_true(test_field_matches(fields[i]));
            test_field_release(fields[i]);
        }
        test_free_all();
    }
}

static void a_ghosted_tensor_is_exchanged_for_a_borrower(void **state)
{
    (void)state;
    const int64_t count = 11, two = 2;
    tsr_layout *layout = NULL;
    check_ok(tsr_layout_create(test_context(), 1, &count, NULL, TSR_ROW_MAJOR, &layout));
    for (int on_host = 0; on_host <= 1; on_host++) {
        tsr_tensor *u = NULL;
        tsr_halo *halo = NULL;
        tsr_block_info block = {.size = sizeof block};
        check_ok(tsr_tensor_create_ghosted(test_context(), TSR_FLOAT64, layout, &two, &two, &u));
        check_ok(tsr_arange(u, tsr_number_int(0), tsr_number_int(1)));
        check_ok(tsr_halo_create(1, &u, TSR_OPTIONS(tsr_halo_options, .periodic = {1}, .on_host = on_host), &halo));
        check_ok(tsr_tensor_borrow(u, TSR_ON_HOST, TSR_READ, &block));
        tsr_context_reset_counters(test_context());
        check_ok(tsr_halo_exchange(halo, TSR_HALO_FILL));
        if (on_host)
            check_equal(tsr_device_counter(tsr_context_device(test_context()), TSR_COUNTER_BYTES_TO_DEVICE), 0);
        check_ok(tsr_fill(u, tsr_number_int(-1))); /* which must keep the ghosts */
        check_ok(tsr_tensor_borrow(u, TSR_ON_HOST, TSR_READ, &block));
        bool is_right = true;
        for (int64_t i = -2; block.count > 0 && i < block.count + 2; i++)
            is_right &= ((double *)block.data)[i] ==
                        (i < 0 || i >= block.count ? (double)((block.offset[0] + i + count) % count) : -1);
        check_true(is_right);
        tsr_halo_release(halo);
        tsr_tensor_release(u);
    }
    tsr_layout_release(layout);
}

static void blocks_need_no_ghosts_at_a_closed_edge(void **state)
{
    (void)state;
    const int rank = test_rank();
    const int64_t before = rank > 0, after = rank < test_ranks() - 1;
    double values[3] = {-1, -1, -1};
    values[before] = rank;
    tsr_tensor *u = NULL;
    tsr_halo *halo = NULL;
    check_ok(tsr_tensor_adopt(test_context(), TSR_FLOAT64, 1, NULL, NULL, (int64_t[]){1}, values,
                              TSR_OPTIONS(tsr_adopt_options, .ghosts_before = {before}, .ghosts_after = {after}), &u));
    check_error(tsr_halo_create(1, &u, &ring, &halo), TSR_ERR_SHAPE, "needs 1 ghost layers before the block on axis 0");
    check_ok(tsr_halo_create(1, &u, NULL, &halo));
    check_ok(tsr_halo_exchange(halo, TSR_HALO_FILL));
    bool is_right = true;
    for (int i = 0; i < 3; i++) is_right &= values[i] == (i <= before + after ? (double)(rank - before + i) : -1);
    check_true(is_right);
    tsr_halo_release(halo);
    tsr_tensor_release(u);
}

static void bad_halos_are_refused_on_all_ranks(void **state)
{
    (void)state;
    test_random random = {4};
    const bool is_last = test_is_last();
    test_field *field = ring_field(TSR_FLOAT64, 2, TSR_ON_HOST, &random);
    tsr_tensor *u = field->tensor, *bare = NULL;
    tsr_halo *halo = NULL;
    check_ok(tsr_tensor_create_like(u, &bare));
    check_error(tsr_halo_create(0, &u, NULL, &halo), TSR_ERR_ARGUMENT, "no tensor");
    check_error(tsr_halo_create(1, is_last ? &bare : &u, NULL, &halo), TSR_ERR_ARGUMENT, "no ghosts");
    check_error(tsr_halo_create(2, (tsr_tensor *[]){u, u}, NULL, &halo), TSR_ERR_ARGUMENT, "tensor 0 again");
    check_error(tsr_halo_create(2, (tsr_tensor *[]){u, NULL}, NULL, &halo), TSR_ERR_ARGUMENT, "tensor 1: it is NULL");
    check_error(tsr_halo_create(1, &u, TSR_OPTIONS(tsr_halo_options, .after = {-1}), &halo), TSR_ERR_ARGUMENT,
                "-1 is no");
    if (test_ranks() > 1)
        check_error(tsr_halo_create(1, &u, TSR_OPTIONS(tsr_halo_options, .corners = is_last), &halo), TSR_ERR_MISMATCH,
                    "with corners");
    if (!test_is_native()) {
        test_field *other = ring_field(TSR_FLOAT64, 2, TSR_ON_DEVICE, &random);
        check_error(tsr_halo_create(2, (tsr_tensor *[]){u, other->tensor}, &ring, &halo), TSR_ERR_ARGUMENT,
                    "a halo of its own");
        test_field_release(other);
    }
    check_true(halo == NULL);
    check_ok(tsr_halo_create(1, &u, &ring, &halo));
    check_error(tsr_halo_exchange(halo, 2), TSR_ERR_ARGUMENT, "no tsr_halo_mode");
    if (test_ranks() > 1) check_error(tsr_halo_exchange(halo, (tsr_halo_mode)is_last), TSR_ERR_MISMATCH, "adds");
    tsr_plan *plan = NULL;
    check_ok(tsr_plan_begin(test_context(), &plan));
    check_error(tsr_halo_exchange(halo, TSR_HALO_FILL), TSR_ERR_STATE, "cannot be recorded");
    tsr_plan_release(plan);
    check_true(test_field_matches(field));
    tsr_halo_release(halo);
    tsr_tensor_release(bare);
    test_field_release(field);
    test_free_all();
}

static void ghosts_that_are_being_filled_are_not_read(void **state)
{
    (void)state;
    double array[] = {0, 1, 2, 0};
    const tsr_halo_options wrapping = {sizeof wrapping, .periodic = {1}};
    tsr_tensor *u = NULL, *wide = NULL;
    tsr_halo *halos[3] = {NULL};
    tsr_plan *plan = NULL;
    check_ok(tsr_tensor_adopt(test_context(), TSR_FLOAT64, 1, NULL, NULL, (int64_t[]){2}, array,
                              TSR_OPTIONS(tsr_adopt_options, .ghosts_before = {1}, .ghosts_after = {1}), &u));
    check_ok(tsr_tensor_with_ghosts(test_own(u), &wide));
    for (int i = 0; i < 3; i++) check_ok(tsr_halo_create(1, &u, i < 2 ? &wrapping : NULL, &halos[i]));
    check_ok(tsr_plan_create(test_context(), "s = sum(u)", &plan));
    check_ok(tsr_plan_bind(plan, "u", test_own(wide)));
    check_ok(tsr_halo_begin(halos[2], TSR_HALO_FILL)); /* which leaves the boundary values alone */
    for (int run = 0; run < 3; run++) check_ok(tsr_plan_run(plan));
    check_ok(tsr_halo_end(halos[2]));

    check_ok(tsr_halo_begin(halos[0], TSR_HALO_FILL));
    check_error(tsr_plan_run(plan), TSR_ERR_STATE, "while a halo fills them");
    check_error(tsr_halo_begin(halos[1], TSR_HALO_ADD), TSR_ERR_STATE, "in the other mode");
    for (int i = 0; i < 3; i++) tsr_halo_release(halos[i]);
    check_ok(tsr_plan_run(plan));
    tsr_plan_release(plan);
    test_release_all();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_exchanges_match_the_reference),
        cmocka_unit_test(a_warm_exchange_is_one_message_a_neighbour_and_no_more),
        cmocka_unit_test(work_goes_on_between_begin_and_end),
        cmocka_unit_test(ghosts_that_are_being_filled_are_not_read),
        cmocka_unit_test(a_ghosted_tensor_is_exchanged_for_a_borrower),
        cmocka_unit_test(blocks_need_no_ghosts_at_a_closed_edge),
        cmocka_unit_test(bad_halos_are_refused_on_all_ranks),
    };
    return test_ranks_main("halo", tests, TEST_COUNT(tests));
}

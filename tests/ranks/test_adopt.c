/* Adopted memory under every kind of operation, and what is refused. */
#include <stdlib.h>
#include <string.h>

#include "tests/support/field.h"
#include "tests/support/folder.h"

static tsr_location location_of(int trial)
{
    return trial % 2 ? TSR_ON_DEVICE : TSR_ON_HOST;
}

static test_field *random_field(test_shape shape, int ghosts, int trial, test_random *random)
{
    const test_block block = test_block_random(shape, random);
    return test_field_create(TSR_FLOAT64, &block, ghosts, location_of(trial), random);
}

static void run_text(const char *text, const tsr_tensor *a, const tsr_tensor *b)
{
    tsr_plan *plan = NULL;
    check_ok(tsr_plan_create(test_context(), text, &plan));
    check_ok(tsr_plan_bind(plan, "a", a));
    check_ok(tsr_plan_bind(plan, "b", b));
    check_ok(tsr_plan_run(plan));
    tsr_plan_release(plan);
}

static void operations_write_owned_elements_and_nothing_else(void **state)
{
    (void)state;
    test_random random = {1};
    for (int trial = 0; trial < test_case_count(60); trial++) {
        const test_shape shape = test_shape_random(0, &random);
        test_field *a = random_field(shape, trial % 3, trial, &random);
        test_field *b = random_field(shape, trial % 5 % 2, trial / 2, &random);
        test_array *whole = test_field_whole(TSR_FLOAT64, shape);
        check_that(test_tensor_holds(a->tensor, whole), "trial %d", trial);

        check_ok(tsr_add(b->tensor, a->tensor, b->tensor));
        for (int64_t i = 0; i < whole->count; i++) whole->at[i] *= 2;
        test_field_expect(b, whole);
        check_that(test_field_matches(a) && test_field_matches(b), "trial %d", trial);

        /* The caller's own writes count at the next call, which here only writes its destination. */
        whole = test_array_random(TSR_FLOAT64, shape, &random, -50, 50);
        test_field_expect(b, whole);
        test_field_store(b);
        check_ok(tsr_copy(a->tensor, b->tensor));
        test_field_expect(a, whole);
        check_that(test_field_matches(a) && test_field_matches(b), "trial %d", trial);
        test_field_release(a);
        test_field_release(b);
        test_free_all();
    }
}

/* Each makes the planner do something that suits only a dense block if it is not told otherwise. */
static void programs_give_what_they_give_on_ordinary_tensors(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int64_t a[2], b[2];
    } programs[] = {
        {"b[...] = a.T @ a", {300, 3}, {3, 3}},
        {"b += a @ a.T", {9, 4}, {9, 9}},
        {"b[...] = sum(a, axis=0, keepdims=True)", {9, 5}, {1, 5}},
        {"t = a.reshape(4, 6)\nb[...] = t + 1", {3, 8}, {4, 6}},
        {"t = a.T @ a\nb[...] = t * t", {300, 3}, {3, 3}},
        {"b[...] = roll(b, (1, -2), (0, 1)) + a[::-1]", {6, 5}, {6, 5}},
        {"b[1::2, :-1] = a[:3, 1:]", {6, 5}, {6, 5}},
        {"for i in range(4):\n    a[...] = b + a[0, 0]\n    a, b = b, a", {6, 5}, {6, 5}},
    };
    test_random random = {2};
    for (int trial = 0; trial < TEST_COUNT(programs) * test_case_count(6); trial++) {
        const int64_t *const extents[] = {programs[trial % 8].a, programs[trial % 8].b};
        test_field *fields[2];
        tsr_tensor *plain[2];
        for (int i = 0; i < 2; i++) {
            const test_shape shape = TEST_SHAPE(extents[i][0], extents[i][1]);
            test_block block = test_block_random(shape, &random);
            /* A destination on every rank is one that a contraction could allreduce into. */
            if (i == 1 && trial / 8 % 2 == 0) block = (test_block){shape, .extent = {extents[i][0], extents[i][1]}};
            fields[i] = test_field_create(TSR_FLOAT64, &block, 1, location_of(trial + trial / 8), &random);
            check_ok(tsr_tensor_from_array(test_context(), TSR_FLOAT64, 2, extents[i], TSR_ROW_MAJOR,
                                           test_array_pack(test_field_whole(TSR_FLOAT64, shape)), &plain[i]));
        }
        run_text(programs[trial % 8].text, plain[0], plain[1]);
        run_text(programs[trial % 8].text, fields[0]->tensor, fields[1]->tensor);
        for (int i = 0; i < 2; i++) {
            test_array *want = test_array_zeros(TSR_FLOAT64, fields[i]->block.shape);
            void *values = test_array_pack(want);
            check_ok(tsr_tensor_get(plain[i], TSR_ROW_MAJOR, values));
            test_array_unpack(want, values);
            test_field_expect(fields[i], want);
            check_that(test_field_matches(fields[i]), "%s", programs[trial % 8].text);
            test_field_release(fields[i]);
            tsr_tensor_release(plain[i]);
        }
        test_free_all();
    }
}

static test_value boundary_value(const int64_t *index)
{
    return 1000 + 20 * index[0] + index[1];
}

static bool is_outside(const test_shape *shape, const int64_t *index)
{
    return index[0] < 0 || index[0] >= shape->extent[0] || index[1] < 0 || index[1] >= shape->extent[1];
}

static test_value value_with_boundary(const test_shape *shape, int64_t i, int64_t j)
{
    const int64_t index[] = {i, j};
    return is_outside(shape, index) ? boundary_value(index) : test_field_value(shape, index);
}

/* A view with exactly one layer, since the field's blocks may happen to share more. */
static tsr_tensor *with_one_layer(const test_field *field)
{
    const test_block *block = &field->block;
    tsr_slice slices[2];
    for (int axis = 0; axis < 2; axis++) {
        int64_t layers =
            test_block_count(block) > 0 && block->offset[axis] == 0 ? field->options.ghosts_before[axis] : 9;
        MPI_Allreduce(MPI_IN_PLACE, &layers, 1, MPI_INT64_T, MPI_MIN, MPI_COMM_WORLD);
        slices[axis] = (tsr_slice){layers - 1, layers + block->shape.extent[axis] + 1, 1};
    }
    tsr_tensor *all = NULL, *one = NULL;
    check_ok(tsr_tensor_with_ghosts(field->tensor, &all));
    check_ok(tsr_tensor_slice(all, 2, slices, &one));
    tsr_tensor_release(all);
    return one;
}

/* Contractions, folds, reshapes and rolls each find the holders of their operands in a way of their own. */
static void compare_with_ordinary(const tsr_tensor *padded, const test_array *values)
{
    static const char text[] = "b[...] = a @ a.T @ a + sum(a, axis=0) + roll(a, 1, 1) + a.T.reshape(a.shape)";
    tsr_tensor *ordinary = NULL, *found = NULL;
    test_array *want = test_array_zeros(TSR_FLOAT64, values->shape);
    void *packed = test_array_pack(values);
    check_ok(
        tsr_tensor_from_array(test_context(), TSR_FLOAT64, 2, values->shape.extent, TSR_ROW_MAJOR, packed, &ordinary));
    check_ok(tsr_tensor_create_like(padded, &found));
    run_text(text, padded, found);
    run_text(text, ordinary, ordinary);
    check_ok(tsr_tensor_get(ordinary, TSR_ROW_MAJOR, packed));
    test_array_unpack(want, packed);
    check_true(test_tensor_holds(found, want));
    tsr_tensor_release(found);
    tsr_tensor_release(ordinary);
}

static void a_plan_reads_boundary_ghosts_and_the_owners_between_blocks(void **state)
{
    (void)state;
    test_random random = {3};
    for (int trial = 0; trial < test_case_count(30); trial++) {
        const test_shape shape = TEST_SHAPE(test_random_int(&random, 1, 7), test_random_int(&random, 1, 7));
        test_field *u = random_field(shape, 1, trial, &random);
        TEST_WALK (walk, &u->block, u->options.ghosts_before, u->options.ghosts_after)
            if (is_outside(&shape, walk.index)) *test_field_at(u, walk.index) = boundary_value(walk.index);
        test_field_store(u);

        tsr_tensor *padded = with_one_layer(u);
        test_array *want = test_array_zeros(TSR_FLOAT64, TEST_SHAPE(shape.extent[0] + 2, shape.extent[1] + 2));
        for (int64_t at = 0, width = shape.extent[1] + 2; at < want->count; at++)
            want->at[at] = value_with_boundary(&shape, at / width - 1, at % width - 1);
        check_that(test_tensor_holds(padded, want), "trial %d", trial);
        if (test_is_native() || test_is_full()) compare_with_ordinary(padded, want);

        run_text("b[...] = a[:-2, :-2] + 2 * a[2:, 1:-1] + 4 * a[1:-1, 2:] + 8 * a[1:-1, 1:-1]", padded, u->tensor);
        TEST_WALK (walk, &u->block, NULL, NULL) {
            const int64_t i = walk.index[0], j = walk.index[1];
            *test_field_at(u, walk.index) =
                value_with_boundary(&shape, i - 1, j - 1) + 2 * value_with_boundary(&shape, i + 1, j) +
                4 * value_with_boundary(&shape, i, j + 1) + 8 * value_with_boundary(&shape, i, j);
        }
        check_that(test_field_matches(u), "trial %d", trial);
        tsr_tensor_release(padded);
        test_field_release(u);
        test_free_all();
    }
}

static int64_t nearest_inside(int64_t index, int64_t extent)
{
    return index < 0 ? 0 : index < extent ? index : extent - 1;
}

static void a_neumann_condition_writes_boundary_ghosts_once_that_is_allowed(void **state)
{
    (void)state;
    test_random random = {5};
    for (int trial = 0; trial < test_case_count(12); trial++) {
        const test_shape shape = TEST_SHAPE(test_random_int(&random, 1, 7), test_random_int(&random, 1, 7));
        const int64_t rows = shape.extent[0], columns = shape.extent[1];
        test_field *u = random_field(shape, 1, trial, &random);
        tsr_tensor *padded = with_one_layer(u);
        check_ok(tsr_tensor_allow_ghost_writes(u->tensor));
        run_text("a[0] = a[1]; a[-1] = a[-2]; a[:, 0] = a[:, 1]; a[:, -1] = a[:, -2]; b = 0", padded, padded);
        TEST_WALK (walk, &u->block, u->options.ghosts_before, u->options.ghosts_after) {
            const int64_t i = nearest_inside(walk.index[0], rows), j = nearest_inside(walk.index[1], columns);
            const bool is_near = llabs(walk.index[0] - i) <= 1 && llabs(walk.index[1] - j) <= 1;
            const bool is_own = i >= u->block.offset[0] && i < u->block.offset[0] + u->block.extent[0] &&
                                j >= u->block.offset[1] && j < u->block.offset[1] + u->block.extent[1];
            if (is_near && is_own) *test_field_at(u, walk.index) = value_with_boundary(&shape, i, j);
        }
        check_that(test_field_matches(u), "trial %d", trial);
        tsr_tensor_release(padded);
        test_field_release(u);
        test_free_all();
    }
}

static void ghosts_are_no_destination_unasked(void **state)
{
    (void)state;
    test_random random = {4};
    test_field *u = random_field(TEST_SHAPE(5, 4), 1, 0, &random);
    tsr_tensor *padded = with_one_layer(u);
    check_error(tsr_fill(padded, tsr_number_int(0)), TSR_ERR_ARGUMENT, "read-only");
    check_error(tsr_tensor_scatter(padded, 0, TSR_ROW_MAJOR, (double[42]){0}), TSR_ERR_ARGUMENT, "read-only");
    check_error(tsr_tensor_borrow(padded, TSR_ON_HOST, TSR_WRITE, &(tsr_block_info){.size = sizeof(tsr_block_info)}),
                TSR_ERR_ARGUMENT, "read-only");
    tsr_plan *plan = NULL;
    check_ok(tsr_plan_create(test_context(), "u[2:, 1:-1] = 7", &plan)); /* as many elements as the tensor has */
    check_ok(tsr_plan_bind(plan, "u", padded));
    check_true(tsr_plan_run(plan) != TSR_OK && strstr(tsr_error_message(), "read-only"));
    tsr_plan_release(plan);
    check_true(test_field_matches(u));

    /* A recorded plan that reads ghosts cannot be given a tensor without them. */
    tsr_tensor *total = NULL, *bare = NULL;
    check_ok(tsr_tensor_create(test_context(), TSR_FLOAT64, 0, NULL, &total));
    check_ok(tsr_tensor_create_like(u->tensor, &bare));
    check_ok(tsr_plan_begin(test_context(), &plan));
    check_ok(tsr_plan_bind(plan, "u", u->tensor));
    check_ok(tsr_sum(total, padded, NULL));
    check_ok(tsr_plan_end(plan));
    check_ok(tsr_plan_run(plan));
    check_ok(tsr_plan_bind(plan, "u", bare));
    check_error(tsr_plan_run(plan), TSR_ERR_ARGUMENT, "lacks them");
    tsr_plan_release(plan);
    tsr_tensor_release(bare);
    tsr_tensor_release(total);
    tsr_tensor_release(padded);
    test_field_release(u);
    test_free_all();
}

static void add_element(void *left, const void *right, void *user)
{
    (void)user;
    *(double *)left += *(const double *)right;
}

static void files_and_callbacks_see_adopted_tensors(void **state)
{
    (void)state;
    test_random random = {5};
    const char *path = "adopted.npy";
    for (int trial = 0; trial < 6; trial++) {
        const test_shape shape = trial < 2 ? TEST_SHAPE(11) : TEST_SHAPE(6, 5);
        test_field *saved = random_field(shape, trial % 3, trial, &random);
        test_field *loaded = random_field(shape, 1, trial / 2, &random);
        check_ok(tsr_fill(loaded->tensor, tsr_number_int(0)));
        check_ok(tsr_tensor_save(saved->tensor, path));
        check_ok(tsr_tensor_load_into(loaded->tensor, path, NULL));
        check_true(test_field_matches(loaded));
        check_true(tsr_tensor_local(saved->tensor) == NULL);

        const test_array *whole = test_field_whole(TSR_FLOAT64, shape);
        double rest = 0;
        for (int64_t i = 0; i < whole->count; i++) rest -= (double)creall(whole->at[i]);
        check_ok(tsr_fold_with(&rest, saved->tensor, add_element, NULL));
        check_close(rest, 0, 0);
        test_field_release(saved);
        test_field_release(loaded);
    }
    test_free_all();
}

static uint64_t own_counter(tsr_counter counter)
{
    return tsr_device_counter(tsr_context_device(test_context()), counter);
}

static tsr_tensor *adopt_vector(double *data, int64_t count, const tsr_adopt_options *options)
{
    tsr_tensor *tensor = NULL;
    check_ok(tsr_tensor_adopt(test_context(), TSR_FLOAT64, 1, NULL, NULL, &count, data, options, &tensor));
    return tensor;
}

static void memory_on_the_contexts_device_is_not_copied(void **state)
{
    (void)state;
    test_random random = {6};
    const test_block block = {
        TEST_SHAPE(40 * (int64_t)test_ranks(), 50), {40 * (int64_t)test_rank()}, .extent = {40, 50}};
    test_field *a = test_field_create(TSR_FLOAT64, &block, 1, TSR_ON_DEVICE, &random);
    test_field *b = test_field_create(TSR_FLOAT64, &block, 2, TSR_ON_DEVICE, &random);
    tsr_context_reset_counters(test_context());
    const uint64_t before = own_counter(TSR_COUNTER_BYTES_IN_USE);
    check_ok(tsr_multiply(b->tensor, a->tensor, b->tensor));
    check_equal(own_counter(TSR_COUNTER_PEAK_BYTES), before);
    check_equal(own_counter(TSR_COUNTER_BYTES_TO_DEVICE) + own_counter(TSR_COUNTER_BYTES_TO_HOST), 0);
    check_equal(own_counter(TSR_COUNTER_BYTES_RECEIVED), 0);
    TEST_WALK (walk, &block, NULL, NULL) *test_field_at(b, walk.index) *= *test_field_at(a, walk.index);
    check_true(test_field_matches(b));
    test_field_release(a);
    test_field_release(b);
    test_free_all();
}

static void host_memory_crosses_to_a_device_once_a_call_or_when_reported(void **state)
{
    (void)state;
    enum { COUNT = 100 };
    double x[COUNT] = {0}, y[COUNT] = {1};
    const uint64_t bytes = test_is_native() ? 0 : sizeof x;
    tsr_tensor *changing = adopt_vector(x, COUNT, NULL);
    tsr_tensor *reported = adopt_vector(y, COUNT, TSR_OPTIONS(tsr_adopt_options, .reports_changes = 1));
    tsr_plan *plan = NULL;
    check_ok(tsr_plan_create(test_context(), "for i in range(300):\n    x += y", &plan));
    check_ok(tsr_plan_bind(plan, "x", changing));
    check_ok(tsr_plan_bind(plan, "y", reported));
    for (int run = 0; run < 3; run++) {
        x[0] = run;
        if (run == 2) {
            y[0] = 2;
            check_ok(tsr_tensor_changed(reported));
        }
        tsr_context_reset_counters(test_context());
        check_ok(tsr_plan_run(plan));
        check_close(x[0], run + 300 * y[0], 0);
        check_equal(own_counter(TSR_COUNTER_BYTES_TO_DEVICE), run == 1 ? bytes : 2 * bytes);
        check_equal(own_counter(TSR_COUNTER_BYTES_TO_HOST), bytes);
    }
    tsr_plan_release(plan);

    /* The result arrives even if the program drops the last reference to the tensor. */
    check_ok(tsr_plan_create(test_context(), "for i in range(2):\n    x += 1\n    if sum(x) < 0: break\nx = 0", &plan));
    check_ok(tsr_plan_bind(plan, "x", changing));
    tsr_tensor_release(changing);
    check_ok(tsr_plan_run(plan));
    check_close(x[1], 2, 0);
    tsr_plan_release(plan);
    tsr_tensor_release(reported);
}

/* Large enough for threads, streaming stores, tiled device kernels and several slabs of a mirror. */
static void interleaved_arrays_do_not_disturb_each_other(void **state)
{
    (void)state;
    const int64_t count = 300001;
    double *cells = test_allocate((size_t)(3 * count) * sizeof *cells);
    for (int64_t i = 0; i < 3 * count; i++) cells[i] = (double)i;
    const tsr_adopt_options *every_third = TSR_OPTIONS(tsr_adopt_options, .strides = {3});
    tsr_tensor *a = adopt_vector(cells, count, every_third);
    tsr_tensor *b = adopt_vector(cells + 1, count, every_third);
    run_text("a += 1\nb += a", a, b);
    bool is_right = true;
    for (int64_t i = 0; i < 3 * count; i += 3)
        is_right &=
            cells[i] == (double)(i + 1) && cells[i + 1] == (double)(2 * i + 2) && cells[i + 2] == (double)(i + 2);
    check_true(is_right);
    tsr_tensor_release(a);
    tsr_tensor_release(b);

    /* Complex numbers need only the alignment of their parts. */
    double *odd = cells + ((uintptr_t)cells % 16 == 0);
    check_ok(tsr_tensor_adopt(test_context(), TSR_COMPLEX128, 1, NULL, NULL, &count, odd, NULL, &a));
    check_ok(tsr_fill(a, tsr_number_complex(1, 2)));
    check_ok(tsr_multiply(a, a, a));
    for (int64_t i = 0; i < count; i++) is_right &= odd[2 * i] == -3 && odd[2 * i + 1] == 4;
    check_true(is_right);
    tsr_tensor_release(a);
    test_free_all();
}

static void arrays_of_one_arrangement_share_a_plan(void **state)
{
    (void)state;
    double arrays[3][7] = {{0, 1}, {0, 2}, {0, 0, 3}};
    /* The third differs on the last rank alone, and all ranks must still plan anew together. */
    const int64_t shift = test_is_last();
    arrays[2][1 + shift] = 3;
    tsr_tensor *tensors[3];
    for (int i = 0; i < 3; i++)
        tensors[i] =
            adopt_vector(arrays[i], 4, TSR_OPTIONS(tsr_adopt_options, .ghosts_before = {1 + (i == 2) * shift}));
    for (int i = 0; i < 3; i++) {
        tsr_context_reset_counters(test_context());
        check_ok(tsr_square(tensors[i], tensors[i]));
        check_equal(own_counter(TSR_COUNTER_PLANS), i != 1);
        check_close(arrays[i][1 + (i == 2) * shift], (i + 1) * (i + 1), 0);
        tsr_tensor_release(tensors[i]);
    }
}

static void results_of_column_major_slices_are_column_major(void **state)
{
    (void)state;
    double array[5][6] = {{0}};
    tsr_tensor *u = NULL, *result = NULL;
    tsr_plan *plan = NULL;
    tsr_block_info block = {.size = sizeof block};
    check_ok(tsr_tensor_adopt(test_context(), TSR_FLOAT64, 2, NULL, NULL, (int64_t[]){6, 5}, array,
                              TSR_OPTIONS(tsr_adopt_options, .order = TSR_COLUMN_MAJOR), &u));
    check_ok(tsr_plan_create(test_context(), "d = u[1:] - u[:-1]", &plan));
    check_ok(tsr_plan_bind(plan, "u", u));
    check_ok(tsr_plan_run(plan));
    check_ok(tsr_plan_get(plan, "d", &result));
    check_ok(tsr_tensor_borrow(result, TSR_ON_HOST, TSR_READ, &block));
    check_true(block.strides[0] == 1 && block.strides[1] == 5);
    tsr_tensor_release(result);
    tsr_plan_release(plan);
    tsr_tensor_release(u);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operations_write_owned_elements_and_nothing_else),
        cmocka_unit_test(programs_give_what_they_give_on_ordinary_tensors),
        cmocka_unit_test(a_plan_reads_boundary_ghosts_and_the_owners_between_blocks),
        cmocka_unit_test(a_neumann_condition_writes_boundary_ghosts_once_that_is_allowed),
        cmocka_unit_test(ghosts_are_no_destination_unasked),
        TEST_IN_FOLDER(files_and_callbacks_see_adopted_tensors),
        cmocka_unit_test(memory_on_the_contexts_device_is_not_copied),
        cmocka_unit_test(host_memory_crosses_to_a_device_once_a_call_or_when_reported),
        cmocka_unit_test(interleaved_arrays_do_not_disturb_each_other),
        cmocka_unit_test(arrays_of_one_arrangement_share_a_plan),
        cmocka_unit_test(results_of_column_major_slices_are_column_major),
    };
    return test_ranks_main("adopt", tests, TEST_COUNT(tests));
}

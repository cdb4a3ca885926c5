/* Strict kernels: shapes must match, folds take an operation and an initial value, and integers wrap. */
#include "tests/support/trial.h"

static void wrong_shapes_leave_the_destination_untouched(void **state)
{
    (void)state;
    const test_array *two = TEST_ARRAY(TSR_INT32, TEST_SHAPE(2), 7, 8);
    const test_array *three = TEST_ARRAY(TSR_INT32, TEST_SHAPE(3), 4, 5, 6);
    const tsr_tensor *a = test_tensor(TEST_ARRAY(TSR_INT32, TEST_SHAPE(2), 1, 2));
    const tsr_tensor *one = test_tensor(TEST_ARRAY(TSR_INT32, TEST_SHAPE(1), 1));
    const tsr_tensor *wide = test_tensor(TEST_ARRAY(TSR_INT64, TEST_SHAPE(2), 1, 2));
    tsr_tensor *fits = test_tensor(two);
    tsr_tensor *too_long = test_tensor(three);
    check_error(tsr_add(too_long, a, a), TSR_ERR_SHAPE, "(3,)");
    check_error(tsr_negative(too_long, a), TSR_ERR_SHAPE, "shape mismatch");
    check_error(tsr_copy(too_long, a), TSR_ERR_SHAPE, "shape mismatch");
    check_error(tsr_add(fits, a, one), TSR_ERR_SHAPE, "(2,) and (1,)");
    check_error(tsr_multiply(fits, one, a), TSR_ERR_SHAPE, "shape mismatch");
    check_error(tsr_add(fits, a, wide), TSR_ERR_DTYPE, "int64");
    check_error(tsr_copy(fits, wide), TSR_ERR_DTYPE, "astype");
    check_error(tsr_add(fits, a, NULL), TSR_ERR_ARGUMENT, "tsr_add");
    check_error(tsr_add(NULL, a, a), TSR_ERR_ARGUMENT, "the destination");
    check_error(tsr_add(fits, a, test_is_last() ? one : a), TSR_ERR_SHAPE, "(1,)");
    test_expect(fits, two, 0, "the destination");
    test_expect(too_long, three, 0, "the longer destination");
    test_release_all();
}

static void empty_tensors_succeed(void **state)
{
    (void)state;
    const test_array *nothing = test_array_zeros(TSR_INT32, TEST_SHAPE(3, 0));
    const tsr_tensor *a = test_tensor(nothing);
    tsr_tensor *out = test_tensor(nothing);
    tsr_tensor *total = test_tensor(TEST_ARRAY(TSR_INT32, TEST_SCALAR, 1));
    check_ok(tsr_add(out, a, a));
    check_ok(tsr_relu(out, out));
    check_ok(tsr_roll(out, a, TSR_AXES(0, 1), (const int64_t[]){1, 1}));
    test_expect(out, nothing, 0, "the empty result");
    check_ok(tsr_fold(total, a, TSR_FOLD_ADD, tsr_number_int(10), NULL));
    test_expect(total, TEST_ARRAY(TSR_INT32, TEST_SCALAR, 10), 0, "a fold of nothing");
    test_release_all();
}

static int64_t folded(const tsr_tensor *a, tsr_fold_operation operation, int64_t initial)
{
    tsr_tensor *out = NULL;
    int64_t value = 0;
    check_ok(tsr_tensor_create(tsr_tensor_context(a), tsr_tensor_dtype(a), 0, NULL, &out));
    check_ok(tsr_fold(out, a, operation, tsr_number_int(initial), NULL));
    check_ok(tsr_tensor_item(out, TSR_INT64, &value));
    tsr_tensor_release(out);
    return value;
}

static void folds_take_an_operation_and_an_initial_value(void **state)
{
    (void)state;
    const tsr_tensor *a = test_tensor(TEST_ARRAY(TSR_INT32, TEST_SHAPE(3), 1, 2, 3));
    check_equal(folded(a, TSR_FOLD_ADD, 0), 6);
    check_equal(folded(a, TSR_FOLD_ADD, 10), 16);
    check_equal(folded(a, TSR_FOLD_SUBTRACT, 0), -6);
    check_equal(folded(a, TSR_FOLD_SUBTRACT, 10), 4);
    check_equal(folded(a, TSR_FOLD_MULTIPLY, 5), 30);
    check_equal(folded(a, TSR_FOLD_MAXIMUM, 2), 3);
    check_equal(folded(a, TSR_FOLD_MINIMUM, -2), -2);
    test_release_all();
}

static void the_initial_value_counts_once_with_threads_and_replicas(void **state)
{
    (void)state;
    tsr_context *ctx = NULL;
    check_ok(tsr_context_create(MPI_COMM_WORLD, TSR_OPTIONS(tsr_context_options, .threads = 2), &ctx));
    for (int parts = TSR_SPLIT; parts <= TSR_WHOLE; parts++) {
        tsr_layout *layout = NULL;
        tsr_tensor *ones = NULL;
        check_ok(tsr_layout_create(ctx, TSR_SHAPE(1000000), &parts, TSR_ROW_MAJOR, &layout));
        check_ok(tsr_tensor_create_in(ctx, TSR_INT32, layout, &ones));
        check_ok(tsr_fill(ones, tsr_number_int(1)));
        check_equal(folded(ones, TSR_FOLD_ADD, 10), 1000010);
        tsr_tensor_release(ones);
        tsr_layout_release(layout);
    }
    tsr_context_release(ctx);
}

/* An element is the map x -> scale * x + shift on 32 bits. Composing such maps is associative and does not commute. */
static void compose(void *left, const void *right, void *calls)
{
    const uint64_t first = *(uint64_t *)left;
    const uint64_t then = *(const uint64_t *)right;
    const uint32_t scale = (uint32_t)(then >> 32) * (uint32_t)(first >> 32);
    const uint32_t shift = (uint32_t)(then >> 32) * (uint32_t)first + (uint32_t)then;
    *(uint64_t *)left = (uint64_t)scale << 32 | shift;
    ++*(int64_t *)calls;
}

static void expect_composition(const tsr_tensor *maps)
{
    const test_array *array = test_fetch(maps);
    uint64_t got = (uint64_t)3 << 32 | 5;
    uint64_t want = got;
    int64_t calls = 0;
    check_ok(tsr_fold_with(&got, maps, compose, &calls));
    if (array->count > 100)
        check_that(calls <= 2 * array->count / test_ranks() + test_ranks(), "one rank did the work");
    for (int64_t i = 0; i < array->count; i++) compose(&want, &(uint64_t){test_bits(array->at[i])}, &calls);
    check_equal(got, want);
}

static void the_callers_function_combines_in_row_major_order(void **state)
{
    (void)state;
    test_random random = {1};
    const test_shape shapes[] = {TEST_SHAPE(23, 22), TEST_SHAPE(2, 9), TEST_SHAPE(2), TEST_SHAPE(4, 0), TEST_SCALAR};
    for (int i = 0; i < TEST_COUNT(shapes); i++) {
        test_array *maps = test_array_zeros(TSR_UINT64, shapes[i]);
        for (int64_t j = 0; j < maps->count; j++) maps->at[j] = test_random_bits(&random) | (uint64_t)1 << 32;
        expect_composition(test_tensor(maps)); /* the default layout cuts the first shape into 2-D blocks on 4 ranks */
        tsr_tensor *transposed = NULL;
        check_ok(tsr_tensor_transpose(test_tensor_anywhere(maps, &random), TSR_NO_AXES, &transposed));
        expect_composition(test_own(transposed));
    }
    test_release_all();
}

static void the_callers_function_is_refused_on_all_ranks_alike(void **state)
{
    (void)state;
    const tsr_tensor *maps = test_tensor(TEST_ARRAY(TSR_UINT64, TEST_SHAPE(2), 1, 2));
    uint64_t value = 9;
    int64_t calls = 0;
    check_error(tsr_fold_with(&value, maps, test_rank() == 0 ? NULL : compose, &calls), TSR_ERR_ARGUMENT, "function");
    if (test_ranks() > 1)
        check_error(tsr_fold_with(&(uint64_t){(uint64_t)test_rank()}, maps, compose, &calls), TSR_ERR_MISMATCH, "");
    tsr_plan *plan = NULL;
    check_ok(tsr_plan_begin(test_context(), &plan));
    check_error(tsr_fold_with(&value, maps, compose, &calls), TSR_ERR_STATE, "record");
    check_ok(tsr_plan_end(plan));
    tsr_plan_release(plan);
    check_true(value == 9 && calls == 0);
    test_release_all();
}

static void integers_wrap(void **state)
{
    (void)state;
    const test_shape two = TEST_SHAPE(2);
    const tsr_tensor *ends = test_tensor(TEST_ARRAY(TSR_INT32, two, INT32_MAX, INT32_MIN));
    tsr_tensor *out = test_tensor(test_array_zeros(TSR_INT32, two));
    tsr_tensor *wide = test_tensor(TEST_ARRAY(TSR_INT64, two, INT64_MAX, INT64_MIN));
    tsr_tensor *constant = NULL;
    check_ok(tsr_tensor_constant(ends, tsr_number_int(1), &constant));
    check_ok(tsr_add(out, ends, test_own(constant)));
    test_expect(out, TEST_ARRAY(TSR_INT32, two, INT32_MIN, INT32_MIN + 1), 0, "plus 1");
    check_ok(tsr_subtract(out, ends, constant));
    test_expect(out, TEST_ARRAY(TSR_INT32, two, INT32_MAX - 1, INT32_MAX), 0, "minus 1");
    check_ok(tsr_tensor_constant(wide, tsr_number_int(2), &constant));
    check_ok(tsr_multiply(wide, wide, test_own(constant)));
    test_expect(wide, TEST_ARRAY(TSR_INT64, two, -2, 0), 0, "times 2");
    check_equal(folded(test_tensor(TEST_ARRAY(TSR_INT32, two, INT32_MAX, 1)), TSR_FOLD_ADD, 0), INT32_MIN);
    check_equal(folded(test_tensor(TEST_ARRAY(TSR_INT8, two, INT8_MAX, 1)), TSR_FOLD_ADD, 0), INT8_MIN);
    test_release_all();
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(wrong_shapes_leave_the_destination_untouched),
                                       cmocka_unit_test(empty_tensors_succeed),
                                       cmocka_unit_test(folds_take_an_operation_and_an_initial_value),
                                       cmocka_unit_test(the_initial_value_counts_once_with_threads_and_replicas),
                                       cmocka_unit_test(the_callers_function_combines_in_row_major_order),
                                       cmocka_unit_test(the_callers_function_is_refused_on_all_ranks_alike),
                                       cmocka_unit_test(integers_wrap)};
    return test_ranks_main("strict", tests, TEST_COUNT(tests));
}

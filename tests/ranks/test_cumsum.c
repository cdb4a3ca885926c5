/* tsr_cumsum() in any layout, and what it sends. tests/command/test_scan.py compares it with NumPy. */
#include "tests/support/field.h"

static test_array *running_sums(const test_array *terms, int axis)
{
    test_array *sums = test_array_cast(terms->dtype, terms);
    int64_t stride = 1;
    for (int later = axis + 1; later < terms->shape.ndim; later++) stride *= terms->shape.extent[later];
    for (int64_t i = 0; i < sums->count; i++)
        if (i / stride % terms->shape.extent[axis] > 0) sums->at[i] += sums->at[i - stride];
    return sums;
}

static tsr_status along(tsr_tensor *out, const tsr_tensor *a, int axis)
{
    return tsr_cumsum(out, a, &(tsr_fold_options){sizeof(tsr_fold_options), .axes = TSR_AXES(axis)});
}

static void any_layout_gives_the_sums(void **state)
{
    (void)state;
    test_random random = {1};
    for (int trial = 0; trial < test_case_count(100); trial++) {
        const test_shape shape = test_shape_random(1, &random);
        const int axis = (int)test_random_int(&random, 0, shape.ndim - 1);
        const test_array *terms = test_array_random(TSR_FLOAT32, shape, &random, -50, 50);
        tsr_tensor *a = test_tensor_anywhere(terms, &random);
        tsr_tensor *out = trial % 2 ? a : test_tensor_anywhere(terms, &random);
        check_ok(along(out, a, trial % 3 ? axis : axis - shape.ndim));
        test_expect(out, running_sums(terms, axis), 0, "the sums");
        if (out != a) test_expect(a, terms, 0, "the operand");
        test_release_all();
    }
}

/* The blocks are no grid, and the ghosts and padding must stay as they were. */
static void adopted_arrays_are_summed_in_place(void **state)
{
    (void)state;
    test_random random = {2};
    for (int trial = 0; trial < test_case_count(100); trial++) {
        const test_block block = test_block_random(test_shape_random(1, &random), &random);
        const int axis = (int)test_random_int(&random, 0, block.shape.ndim - 1);
        test_field *field = test_field_create(TSR_INT32, &block, trial % 2, TSR_ON_HOST, &random);
        check_ok(along(field->tensor, field->tensor, axis));
        const test_array *want = running_sums(test_field_whole(TSR_INT32, block.shape), axis);
        check_true(test_tensor_holds(field->tensor, want));
        test_field_expect(field, want);
        check_true(test_field_matches(field));
        test_field_release(field);
        test_release_all();
    }
}

static void only_totals_are_sent(void **state)
{
    (void)state;
    tsr_tensor *a = test_tensor(test_array_zeros(TSR_FLOAT64, TEST_SHAPE(10000)));
    const tsr_device *device = tsr_context_device(test_context());
    const uint64_t before = tsr_device_counter(device, TSR_COUNTER_BYTES_RECEIVED);
    check_ok(tsr_cumsum(a, a, NULL));
    const uint64_t rounds = test_ranks() > 1 ? 32 - __builtin_clz(test_ranks() - 1) + 1 : 0;
    check_true(tsr_device_counter(device, TSR_COUNTER_BYTES_RECEIVED) - before <= rounds * sizeof(double));
    test_release_all();
}

static void options_convert_and_bad_ones_are_refused(void **state)
{
    (void)state;
    tsr_tensor *a = test_tensor(TEST_ARRAY(TSR_INT8, TEST_SHAPE(2, 2), 100, 100, 100, -1));
    tsr_tensor *flat = test_tensor(test_array_zeros(TSR_INT32, TEST_SHAPE(4)));
    const size_t size = sizeof(tsr_fold_options);
    check_ok(tsr_cumsum(flat, a, &(tsr_fold_options){size, .dtype = TSR_INT32}));
    test_expect(flat, TEST_ARRAY(TSR_INT32, TEST_SHAPE(4), 100, 200, 300, 299), 0, "the widened sums");
    check_error(tsr_cumsum(flat, a, NULL), TSR_ERR_DTYPE, "int8");
    check_error(tsr_cumsum(a, a, NULL), TSR_ERR_SHAPE, "(4,)");
    check_error(along(a, a, 2), TSR_ERR_SHAPE, "axis 2");
    check_error(tsr_cumsum(a, a, &(tsr_fold_options){size, .axes = TSR_AXES(0, 1)}), TSR_ERR_ARGUMENT, "one axis");
    check_error(tsr_cumsum(a, a, &(tsr_fold_options){size, .keepdims = 1}), TSR_ERR_ARGUMENT, "keepdims");
    if (test_ranks() > 1) check_error(along(a, a, test_is_last()), TSR_ERR_MISMATCH, "along axis 1");
    check_ok(along(a, a, 0));
    test_expect(a, TEST_ARRAY(TSR_INT8, TEST_SHAPE(2, 2), 100, 100, -56, 99), 0, "the wrapped sums");
    test_release_all();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_layout_gives_the_sums), cmocka_unit_test(adopted_arrays_are_summed_in_place),
        cmocka_unit_test(only_totals_are_sent), cmocka_unit_test(options_convert_and_bad_ones_are_refused)};
    return test_ranks_main("cumsum", tests, TEST_COUNT(tests));
}

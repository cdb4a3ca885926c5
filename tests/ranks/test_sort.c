/* The calls of sort.h in any layout, and what a sort sends. tests/command/test_sort.py compares them with NumPy. */
#include "tests/support/field.h"

enum { VALUES = 7 };

static int64_t stride_of(const test_shape *shape, int axis)
{
    int64_t stride = 1;
    for (int later = axis + 1; later < shape->ndim; later++) stride *= shape->extent[later];
    return stride;
}

/* The elements are whole numbers below VALUES, so one pass for each is a stable sort. */
static void sort_plainly(const test_array *a, int axis, bool descending, test_array *sorted, test_array *positions)
{
    const int64_t stride = stride_of(&a->shape, axis), length = a->shape.extent[axis];
    for (int64_t start = 0; start < a->count; start++) {
        int64_t to = start;
        for (int pass = 0; pass < VALUES && start / stride % length == 0; pass++)
            for (int64_t i = 0; i < length; i++) {
                if (a->at[start + i * stride] != (descending ? VALUES - 1 - pass : pass)) continue;
                sorted->at[to] = a->at[start + i * stride];
                positions->at[to] = i;
                to += stride;
            }
    }
}

static void any_layout_is_sorted(void **state)
{
    (void)state;
    test_random random = {1};
    const int trials = test_is_native() || test_is_full() ? test_case_count(30) : 1;
    for (int trial = 0; trial < trials; trial++) {
        const test_shape shape = trial % 5 ? test_shape_random(1, &random) : TEST_SHAPE(1 + trial % 3, 4500);
        const int axis = trial % 5 ? (int)test_random_int(&random, 0, shape.ndim - 1) : 1;
        const tsr_sort_options options = {sizeof options, .descending = (int)test_random_int(&random, 0, 1)};
        const test_array *given = test_array_random(TSR_INT64, shape, &random, 0, VALUES - 1);
        test_array *sorted = test_array_zeros(TSR_INT64, shape), *positions = test_array_zeros(TSR_INT64, shape);
        sort_plainly(given, axis, options.descending, sorted, positions);
        tsr_tensor *a = test_tensor_anywhere(given, &random), *out = test_tensor_anywhere(given, &random);
        check_ok(tsr_argsort(out, a, axis - shape.ndim, &options));
        test_expect(out, positions, 0, "the positions");
        test_expect(a, given, 0, "the operand");
        if (trial % 2) out = a;
        check_ok(tsr_sort(out, a, axis, &options));
        test_expect(out, sorted, 0, "the sorted elements");
        test_release_all();
    }
}

/* A named layout has its blocks in the order of the ranks, as a sort's pieces are, on any nodes. */
static uint64_t bytes_received_in_sort(const test_array *given)
{
    tsr_layout *layout = NULL;
    tsr_tensor *a = NULL;
    check_ok(tsr_layout_create(test_context(), 1, given->shape.extent, NULL, TSR_ROW_MAJOR, &layout));
    check_ok(tsr_tensor_redistribute(test_tensor(given), layout, &a));
    tsr_layout_release(layout);
    test_own(a);
    const tsr_device *device = tsr_context_device(test_context());
    const uint64_t before = tsr_device_counter(device, TSR_COUNTER_BYTES_RECEIVED);
    check_ok(tsr_sort(a, a, 0, NULL));
    return tsr_device_counter(device, TSR_COUNTER_BYTES_RECEIVED) - before;
}

static void equal_elements_stay_and_others_move_once(void **state)
{
    (void)state;
    test_array *given = test_array_zeros(TSR_INT64, TEST_SHAPE(8400));
    check_true(bytes_received_in_sort(given) == 0);
    for (int64_t i = 0; i < given->count; i++) given->at[i] = -i;
    check_true(bytes_received_in_sort(given) <= (uint64_t)(given->count / test_ranks() + 1) * sizeof(int64_t));
    test_release_all();
}

static void scans_and_searches_give_their_values(void **state)
{
    (void)state;
    const test_shape shape = TEST_SHAPE(5);
    const test_array *want[] = {[TSR_ACCUMULATE_ADD] = TEST_ARRAY(TSR_INT64, shape, 3, 9, 11, 18, 19),
                                [TSR_ACCUMULATE_MULTIPLY] = TEST_ARRAY(TSR_INT64, shape, 3, 18, 36, 252, 252),
                                [TSR_ACCUMULATE_MAXIMUM] = TEST_ARRAY(TSR_INT64, shape, 3, 6, 6, 7, 7),
                                [TSR_ACCUMULATE_MINIMUM] = TEST_ARRAY(TSR_INT64, shape, 3, 3, 2, 2, 1),
                                [TSR_ACCUMULATE_AND] = TEST_ARRAY(TSR_INT64, shape, 3, 2, 2, 2, 0),
                                [TSR_ACCUMULATE_OR] = TEST_ARRAY(TSR_INT64, shape, 3, 7, 7, 7, 7),
                                [TSR_ACCUMULATE_XOR] = TEST_ARRAY(TSR_INT64, shape, 3, 5, 7, 0, 1)};
    tsr_tensor *a = test_tensor(TEST_ARRAY(TSR_INT64, shape, 3, 6, 2, 7, 1));
    tsr_tensor *out = test_tensor(test_array_zeros(TSR_INT64, shape));
    const int stride = test_is_native() || test_is_full() ? 1 : TSR_ACCUMULATE_XOR;
    for (int operation = 0; operation < TEST_COUNT(want); operation += stride) {
        check_ok(tsr_accumulate(out, a, (tsr_accumulation)operation, 0));
        test_expect(out, want[operation], 0, "the scan");
    }
    tsr_tensor *sorted = test_tensor(TEST_ARRAY(TSR_INT64, TEST_SHAPE(4), 2, 3, 3, 6));
    check_ok(tsr_searchsorted(out, sorted, a, 0));
    test_expect(out, TEST_ARRAY(TSR_INT64, shape, 1, 3, 0, 4, 0), 0, "the left places");
    check_ok(tsr_searchsorted(a, sorted, a, 1));
    test_expect(a, TEST_ARRAY(TSR_INT64, shape, 3, 4, 1, 4, 0), 0, "the right places");
    test_release_all();
}

static void bad_arguments_are_refused(void **state)
{
    (void)state;
    tsr_tensor *a = test_tensor(test_array_zeros(TSR_FLOAT32, TEST_SHAPE(2, 2)));
    tsr_tensor *vector = test_tensor(test_array_zeros(TSR_INT64, TEST_SHAPE(9000)));
    check_error(tsr_sort(a, a, 2, NULL), TSR_ERR_SHAPE, "axis 2");
    check_error(tsr_argsort(a, a, 0, NULL), TSR_ERR_DTYPE, "int64");
    check_error(tsr_accumulate(a, a, TSR_ACCUMULATE_XOR, 0), TSR_ERR_DTYPE, "float32");
    check_error(tsr_accumulate(a, a, (tsr_accumulation)(TSR_ACCUMULATE_XOR + 1), 0), TSR_ERR_ARGUMENT,
                "no tsr_accumulation");
    check_error(tsr_searchsorted(vector, a, vector, 0), TSR_ERR_SHAPE, "one axis");
    check_error(tsr_searchsorted(vector, vector, a, 0), TSR_ERR_DTYPE, "float32");
    check_error(tsr_searchsorted(vector, NULL, vector, 0), TSR_ERR_ARGUMENT, "the sorted vector");
    const tsr_sort_options options = {sizeof options, .descending = test_is_last()};
    if (test_ranks() > 1) check_error(tsr_sort(vector, vector, 0, &options), TSR_ERR_MISMATCH, "descending");
    test_release_all();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_layout_is_sorted), cmocka_unit_test(equal_elements_stay_and_others_move_once),
        cmocka_unit_test(scans_and_searches_give_their_values), cmocka_unit_test(bad_arguments_are_refused)};
    return test_ranks_main("sort", tests, TEST_COUNT(tests));
}

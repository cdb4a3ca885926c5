/* tsr_gather() and tsr_scatter() in any layout, and what a bad index leaves behind.
 * tests/command/test_indexing.py compares index arrays with NumPy. */
#include "tests/support/field.h"

/* A table's shape, an axis of it, and indices along that. */
typedef struct lookup {
    test_shape table, list;
    int axis;
    test_array *indices;
} lookup;

static lookup lookup_in(test_shape table, int64_t count, test_random *random)
{
    lookup found = {table, table, .axis = (int)test_random_int(random, 0, table.ndim - 1)};
    const int extent = (int)table.extent[found.axis];
    found.list.extent[found.axis] = extent == 0 ? 0 : count;
    found.indices = test_array_random(TSR_INT32, TEST_SHAPE(found.list.extent[found.axis]), random, -extent,
                                      extent == 0 ? 0 : extent - 1);
    return found;
}

/* Every third is large enough for the ranks to exchange requests. */
static lookup random_lookup(int trial, test_random *random)
{
    const test_shape large[] = {TEST_SHAPE(5000), TEST_SHAPE(70, 80), TEST_SHAPE(3, 2000)};
    const test_shape table = trial % 3 == 0 ? large[trial / 3 % 3] : test_shape_random(1, random);
    return lookup_in(table, test_random_int(random, 0, 12), random);
}

/* The position in the table of a position in the list. */
static int64_t cell_at(const lookup *at, int64_t position)
{
    int64_t index[TSR_MAX_NDIM];
    test_unravel(&at->list, position, index);
    const int64_t given = (int64_t)creall(at->indices->at[index[at->axis]]);
    index[at->axis] = given < 0 ? given + at->table.extent[at->axis] : given;
    return test_ravel(&at->table, index);
}

static test_array *scattered(const lookup *at, const test_array *table, const test_array *list, bool adds)
{
    test_array *want = test_array_cast(table->dtype, table);
    for (int64_t i = 0; i < list->count; i++) {
        test_value *cell = &want->at[cell_at(at, i)];
        *cell = list->at[i] + (adds ? *cell : 0);
    }
    return want;
}

static void any_layout_gathers_and_scatters(void **state)
{
    (void)state;
    test_random random = {1};
    for (int trial = 0; trial < (test_is_native() ? 60 : 3); trial++) {
        const lookup at = random_lookup(trial, &random);
        const test_array *table = test_array_random(TSR_FLOAT32, at.table, &random, -50, 50);
        const test_array *list = test_array_random(TSR_FLOAT32, at.list, &random, -50, 50);
        tsr_tensor *a = test_tensor_anywhere(table, &random), *values = test_tensor_anywhere(list, &random);
        const tsr_tensor *indices = test_tensor_anywhere(at.indices, &random);
        check_ok(tsr_scatter(a, at.axis, indices, values, trial % 2 ? TSR_SCATTER_REPLACE : TSR_SCATTER_ADD, NULL));
        const test_array *changed = scattered(&at, table, list, trial % 2 == 0);
        test_expect(a, changed, 0, "the table");
        check_ok(tsr_gather(values, a, at.axis - at.table.ndim, indices, NULL));
        test_array *want = test_array_zeros(TSR_FLOAT32, at.list);
        for (int64_t i = 0; i < want->count; i++) want->at[i] = changed->at[cell_at(&at, i)];
        test_expect(values, want, 0, "the list");
        test_release_all();
    }
}

/* The blocks are no grid, and the ghosts and padding must stay as they were. */
static void adopted_arrays_are_changed_in_place(void **state)
{
    (void)state;
    test_random random = {2};
    for (int trial = 0; trial < (test_is_native() ? 60 : 1); trial++) {
        const lookup at = random_lookup(trial, &random);
        const test_block block = test_block_random(at.table, &random);
        const test_array *list = test_array_random(TSR_INT32, at.list, &random, -50, 50);
        test_field *field = test_field_create(TSR_INT32, &block, trial % 2, TSR_ON_HOST, &random);
        check_ok(
            tsr_scatter(field->tensor, at.axis, test_tensor(at.indices), test_tensor(list), TSR_SCATTER_ADD, NULL));
        const test_array *want = scattered(&at, test_field_whole(TSR_INT32, at.table), list, true);
        check_true(test_tensor_holds(field->tensor, want));
        test_field_expect(field, want);
        check_true(test_field_matches(field));
        test_field_release(field);
        test_release_all();
    }
}

/* The sizes lead to a copy or partial sums, to a table that is changed in place, and to requests. */
static void a_bad_index_writes_nothing(void **state)
{
    (void)state;
    test_random random = {3};
    static const int64_t sizes[][2] = {{5, 40}, {30, 4}, {5000, 9}};
    for (size_t i = 0; i < TEST_COUNT(sizes); i++) {
        const lookup at = lookup_in(TEST_SHAPE(sizes[i][0]), sizes[i][1], &random);
        at.indices->at[sizes[i][1] - 1] = 77777;
        const test_array *table = test_array_random(TSR_FLOAT32, at.table, &random, 1, 50);
        const test_array *list = test_array_random(TSR_FLOAT32, at.list, &random, 51, 99);
        tsr_tensor *a = test_tensor(table), *values = test_tensor(list), *indices = test_tensor(at.indices);
        check_error(tsr_scatter(a, 0, indices, values, TSR_SCATTER_ADD, NULL), TSR_ERR_ARGUMENT, "index 77777 is out");
        check_error(tsr_gather(values, a, 0, indices, NULL), TSR_ERR_ARGUMENT, "tsr_gather: index 77777 is out");
        test_expect(a, table, 0, "the table");
        test_expect(values, list, 0, "the list");
        test_release_all();
    }
}

static void unfit_arguments_are_refused(void **state)
{
    (void)state;
    tsr_tensor *a = test_tensor(TEST_ARRAY(TSR_FLOAT32, TEST_SHAPE(3), 1, 2, 3));
    tsr_tensor *indices = test_tensor(TEST_ARRAY(TSR_INT32, TEST_SHAPE(3), 3, 1, 0));
    tsr_tensor *pair = test_tensor(TEST_ARRAY(TSR_FLOAT32, TEST_SHAPE(2), 1, 2));
    check_error(tsr_gather(a, a, 0, a, NULL), TSR_ERR_DTYPE, "indices must be integers");
    check_error(tsr_gather(pair, a, 0, indices, NULL), TSR_ERR_SHAPE, "(2,)");
    check_error(tsr_gather(a, a, 1, indices, NULL), TSR_ERR_SHAPE, "axis");
    check_error(tsr_gather(a, a, 0, NULL, NULL), TSR_ERR_ARGUMENT, "indices");
    check_error(tsr_scatter(a, 0, indices, pair, TSR_SCATTER_ADD, NULL), TSR_ERR_SHAPE, "(2,)");
    check_error(tsr_scatter(a, 0, indices, indices, TSR_SCATTER_ADD, NULL), TSR_ERR_DTYPE, "int32");
    check_error(tsr_scatter(a, 0, indices, a, (tsr_scatter_operation)9, NULL), TSR_ERR_ARGUMENT, "9 is no");
    const tsr_index_options from_one = {sizeof from_one, .counts_from_one = 1};
    check_error(tsr_gather(a, a, 0, indices, &from_one), TSR_ERR_ARGUMENT, "index -1 is out");
    test_release_all();
}

static void give(tsr_plan *plan, const char *name, const test_array *array, tsr_tensor **tensor)
{
    *tensor = test_tensor(array);
    check_ok(tsr_plan_bind(plan, name, *tensor));
}

/* The caller changes one index between warm runs, first to another good one and then to a bad one. */
static void a_warm_plan_follows_its_indices(void **state)
{
    (void)state;
    static const char text[] = "y[...] = x[n]\nx[0] += 1";
    test_array *table = test_array_zeros(TSR_INT32, TEST_SHAPE(5000));
    for (int64_t i = 0; i < table->count; i++) table->at[i] = i;
    test_array *given = TEST_ARRAY(TSR_INT64, TEST_SHAPE(3), 4999, 7, 2500);
    tsr_plan *plan = NULL;
    tsr_tensor *x = NULL, *n = NULL, *y = NULL;
    check_ok(tsr_plan_parse(test_context(), text, sizeof text - 1, "text", &plan));
    give(plan, "x", table, &x);
    give(plan, "n", given, &n);
    give(plan, "y", test_array_zeros(TSR_INT32, TEST_SHAPE(3)), &y);
    for (int run = 0; run < 8; run++) {
        given->at[2] = run < 5 ? 2500 : 11;
        check_ok(tsr_copy(n, test_tensor(given)));
        check_ok(tsr_plan_run(plan));
        test_expect(y, test_array_cast(TSR_INT32, given), 0, "the gathered elements");
    }
    check_ok(tsr_copy(n, test_tensor(TEST_ARRAY(TSR_INT64, TEST_SHAPE(3), 1, 2, -5001))));
    check_error(tsr_plan_run(plan), TSR_ERR_ARGUMENT, "text:1:11: error on line 1: index -5001 is out");
    table->at[0] = 8;
    test_expect(x, table, 0, "what the next statement would have changed");
    test_expect(y, test_array_cast(TSR_INT32, given), 0, "the destination");
    tsr_plan_release(plan);
    test_release_all();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_layout_gathers_and_scatters), cmocka_unit_test(adopted_arrays_are_changed_in_place),
        cmocka_unit_test(a_bad_index_writes_nothing), cmocka_unit_test(unfit_arguments_are_refused),
        cmocka_unit_test(a_warm_plan_follows_its_indices)};
    return test_ranks_main("take", tests, TEST_COUNT(tests));
}

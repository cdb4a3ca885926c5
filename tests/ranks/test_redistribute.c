/* Redistribution, gather, scatter, boxes, and the block-cyclic layout by its formula. */
#include <string.h>

#include "tests/support/field.h"

/* The elements of a box of an array, packed in `order`. */
static double *pack_box(const test_array *whole, const test_block *box, tsr_order order)
{
    double *packed = test_allocate((size_t)(test_block_count(box) + 1) * sizeof *packed);
    const int ndim = whole->shape.ndim;
    TEST_WALK (walk, box, NULL, NULL) {
        int64_t at = 0;
        for (int i = 0; i < ndim; i++) {
            const int axis = order == TSR_ROW_MAJOR ? i : ndim - 1 - i;
            at = at * box->extent[axis] + walk.index[axis] - box->offset[axis];
        }
        packed[at] = (double)creall(whole->at[test_ravel(&whole->shape, walk.index)]);
    }
    return packed;
}

/* One more element is compared, which must have stayed 0. */
static bool same_box(const double *found, const test_array *whole, const test_block *box, tsr_order order)
{
    const double *want = pack_box(whole, box, order);
    for (int64_t i = 0; i <= test_block_count(box); i++)
        if (found[i] != want[i]) return false;
    return true;
}

static test_block whole_box(test_shape shape)
{
    test_block box = {.shape = shape};
    memcpy(box.extent, shape.extent, sizeof box.extent);
    return box;
}

static void any_layout_becomes_any_other(void **state)
{
    (void)state;
    test_random random = {1};
    for (int trial = 0; trial < test_case_count(30); trial++) {
        const test_shape shape = test_shape_random(0, &random);
        const test_block from = test_block_random(shape, &random), to = test_block_random(shape, &random);
        const tsr_order order = (tsr_order)(trial / 2 % 2);
        test_field *field = test_field_create(TSR_FLOAT64, &from, trial % 3, (tsr_location)(trial % 2), &random);
        tsr_layout *layout = NULL;
        tsr_tensor *copy = NULL;
        tsr_block_info block = {.size = sizeof block};
        check_ok(tsr_layout_from_blocks(test_context(), shape.ndim, NULL, to.offset, to.extent, order, &layout));
        check_ok(tsr_tensor_redistribute(field->tensor, layout, &copy));
        check_ok(tsr_tensor_borrow(copy, TSR_ON_HOST, TSR_READ, &block));
        const double *want = pack_box(test_field_whole(TSR_FLOAT64, shape), &to, order);
        check_equal(block.count, test_block_count(&to));
        check_true(block.count == 0 || memcmp(block.data, want, (size_t)block.count * sizeof *want) == 0);
        tsr_tensor_release(copy);
        tsr_layout_release(layout);
        test_field_release(field);
        test_free_all();
    }
}

static void move_boxes(tsr_tensor *tensor, const test_array *values, tsr_order order, test_random *random)
{
    const test_block all = whole_box(values->shape);
    const int ranks = test_ranks();
    int root = (int)test_random_int(random, 0, ranks - 1);
    check_ok(tsr_tensor_scatter(tensor, root, order, test_rank() == root ? pack_box(values, &all, order) : NULL));
    check_true(test_tensor_holds(tensor, values));

    root = (int)test_random_int(random, 0, ranks - 1);
    double *found = test_allocate((size_t)(values->count + 1) * sizeof *found);
    check_ok(tsr_tensor_gather(tensor, root, order, test_rank() == root ? found : NULL));
    check_true(test_rank() != root || same_box(found, values, &all, order));

    const bool all_name_one_box = test_random_int(random, 0, 3) == 0;
    test_random own = {test_random_bits(random) + (all_name_one_box ? 0 : (uint64_t)test_rank())};
    test_block box = all;
    for (int axis = 0; axis < box.shape.ndim; axis++) {
        box.offset[axis] = test_random_int(&own, 0, all.extent[axis] / 2);
        box.extent[axis] = test_random_int(&own, 0, all.extent[axis] - box.offset[axis]);
    }
    found = test_allocate((size_t)(values->count + 1) * sizeof *found);
    check_ok(tsr_tensor_read_box(tensor, box.offset, box.extent, order, found));
    check_true(same_box(found, values, &box, order));
}

static void scatter_gather_and_boxes_reach_tensors_and_views(void **state)
{
    (void)state;
    test_random random = {2};
    for (int trial = 0; trial < test_case_count(45); trial++) {
        test_shape shape = test_shape_random(0, &random);
        if (trial == 7) shape = TEST_SHAPE(3, 0);
        const test_block block = test_block_random(shape, &random);
        test_field *field = test_field_create(TSR_FLOAT64, &block, trial % 3, (tsr_location)(trial % 2), &random);
        if (shape.ndim > 0) {
            tsr_tensor *view = NULL;
            test_shape part = shape;
            part.extent[0] = (shape.extent[0] + 1) / 2;
            check_ok(tsr_tensor_slice(field->tensor, 1, &(tsr_slice){-1, TSR_OPEN, -2}, &view));
            move_boxes(view, test_array_random(TSR_FLOAT64, part, &random, -99, 99), TSR_COLUMN_MAJOR, &random);
            tsr_tensor_release(view);
        }
        const test_array *values = test_array_random(TSR_FLOAT64, shape, &random, -99, 99);
        move_boxes(field->tensor, values, (tsr_order)(trial / 2 % 2), &random);
        test_field_expect(field, values);
        check_true(test_field_matches(field));
        test_field_release(field);
        test_free_all();
    }
}

static void a_root_can_gather_more_than_its_memory_limit(void **state)
{
    (void)state;
    enum { ROWS = 70, COLUMNS = 30 };
    test_random random = {3};
    const test_shape shape = TEST_SHAPE(ROWS * (int64_t)test_ranks(), COLUMNS);
    const uint64_t limit = sizeof(double) * ROWS * COLUMNS * 3 / 2;
    tsr_context *ctx = NULL;
    tsr_tensor *tensor = NULL;
    check_ok(tsr_context_create(MPI_COMM_WORLD, TSR_OPTIONS(tsr_context_options, .memory_limit = limit), &ctx));
    check_ok(tsr_tensor_create(ctx, TSR_FLOAT64, 2, shape.extent, &tensor));
    for (tsr_order order = TSR_ROW_MAJOR; order <= TSR_COLUMN_MAJOR; order++)
        move_boxes(tensor, test_array_random(TSR_FLOAT64, shape, &random, -999, 999), order, &random);
    tsr_tensor_release(tensor);
    tsr_context_release(ctx);
    test_free_all();
}

typedef struct grid {
    int descriptor[9];
    int ranks[2], place[2];
} grid;

/* A grid that may leave ranks out, in an order of its own. */
static grid random_grid(const test_shape *shape, test_random *random)
{
    grid g = {{1, 0, (int)shape->extent[0], (int)shape->extent[1]}, .place = {-1, -1}};
    g.ranks[0] = (int)test_random_int(random, 1, test_ranks());
    g.ranks[1] = (int)test_random_int(random, 1, test_ranks() / g.ranks[0]);
    const int number = (int)((test_random_int(random, 0, 99) + test_ranks() - test_rank()) % test_ranks());
    for (int axis = 0; axis < 2; axis++) {
        g.descriptor[4 + axis] = test_random_int(random, 0, 7) ? (int)test_random_int(random, 1, 5) : INT32_MAX;
        g.descriptor[6 + axis] = (int)test_random_int(random, 0, g.ranks[axis] - 1);
        if (number < g.ranks[0] * g.ranks[1]) g.place[axis] = axis ? number / g.ranks[0] : number % g.ranks[0];
    }
    g.descriptor[8] = g.descriptor[2] + test_rank() + 1;
    return g;
}

/* This rank's part, with zeros in what is left of the array. */
static double *deal_out(const grid *g, const test_array *whole, int64_t length)
{
    double *local = test_allocate((size_t)length * sizeof *local);
    for (int64_t position = 0; position < whole->count; position++) {
        int64_t index[2];
        bool is_own = true;
        test_unravel(&whole->shape, position, index);
        for (int axis = 0; axis < 2; axis++) {
            const int64_t size = g->descriptor[4 + axis], block = index[axis] / size;
            is_own &= (block + g->descriptor[6 + axis]) % g->ranks[axis] == g->place[axis];
            index[axis] = block / g->ranks[axis] * size + index[axis] % size;
        }
        if (is_own) local[index[0] + index[1] * g->descriptor[8]] = (double)creall(whole->at[position]);
    }
    return local;
}

#define GRID_OF(g) (g).place[0] < 0 ? NULL : (g).descriptor, (g).ranks[0], (g).ranks[1], (g).place[0], (g).place[1]

static void block_cyclic_copies_follow_the_formula(void **state)
{
    (void)state;
    test_random random = {4};
    for (int trial = 0; trial < test_case_count(60); trial++) {
        const test_shape shape = TEST_SHAPE(test_random_int(&random, 0, 30), test_random_int(&random, 1, 30));
        const test_block block = test_block_random(shape, &random);
        test_field *field = test_field_create(TSR_FLOAT64, &block, trial % 3, (tsr_location)(trial % 2), &random);
        const grid g = random_grid(&shape, &random);
        const int64_t length = g.descriptor[8] * shape.extent[1];
        const test_array *values = test_array_random(TSR_FLOAT64, shape, &random, 1, 9999);
        const void *want = deal_out(&g, values, length);
        check_ok(tsr_tensor_from_block_cyclic(field->tensor, GRID_OF(g), want));
        test_field_expect(field, values);
        check_that(test_field_matches(field), "trial %d", trial);
        void *found = test_allocate((size_t)length * sizeof(double));
        check_ok(tsr_tensor_to_block_cyclic(field->tensor, GRID_OF(g), found));
        check_that(memcmp(found, want, (size_t)length * sizeof(double)) == 0, "trial %d", trial);
        test_field_release(field);
        test_free_all();
    }
}

static void bad_requests_are_refused_on_all_ranks(void **state)
{
    (void)state;
    const int rank = test_rank(), ranks = test_ranks(), is_last = rank == ranks - 1;
    double array[12] = {7};
    tsr_tensor *a = NULL, *copy = NULL;
    tsr_layout *other = NULL;
    check_ok(tsr_tensor_create(test_context(), TSR_FLOAT64, TSR_SHAPE(4, 3), &a));
    check_ok(tsr_layout_create(test_context(), TSR_SHAPE(3, 4), NULL, TSR_ROW_MAJOR, &other));
    check_error(tsr_tensor_redistribute(a, other, &copy), TSR_ERR_SHAPE, "the layout has (3, 4)");
    check_error(tsr_tensor_gather(a, ranks, TSR_ROW_MAJOR, array), TSR_ERR_ARGUMENT, "there is no rank");
    check_error(tsr_tensor_scatter(a, ranks - 1, TSR_ROW_MAJOR, NULL), TSR_ERR_ARGUMENT, "the array is NULL");
    check_error(tsr_tensor_read_box(a, (int64_t[]){0, is_last}, (int64_t[]){4, 3}, TSR_ROW_MAJOR, array), TSR_ERR_SHAPE,
                "3 elements from 1 on axis 1");
#define TO_CYCLIC(rows, row, ...) tsr_tensor_to_block_cyclic(a, (int[]){__VA_ARGS__}, rows, 1, row, 0, array)
    check_error(TO_CYCLIC(ranks, rank, 1, 0, 4, 3 + is_last, 2, 2, 0, 0, 4), TSR_ERR_SHAPE, "descriptor has (4, 4)");
    check_error(TO_CYCLIC(ranks, rank, 501, 0, 4, 3, 2, 2, 0, 0, 4), TSR_ERR_ARGUMENT, "type 501");
    check_error(TO_CYCLIC(ranks, rank, 1, 0, 4, 3, 0, 2, 0, 0, 4), TSR_ERR_ARGUMENT, "0 rows");
    check_error(TO_CYCLIC(ranks, rank, 1, 0, 4, 3, 2, 2, 0, 1, 4), TSR_ERR_ARGUMENT, "the first block in number 1");
    check_error(TO_CYCLIC(ranks, rank, 1, 0, 4, 3, 2, 2, 0, 0, 1), TSR_ERR_ARGUMENT, "leading dimension is 1");
    check_error(TO_CYCLIC(ranks + 1, rank, 1, 0, 4, 3, 2, 2, 0, 0, 4), TSR_ERR_ARGUMENT, "of the ranks are in it");
    check_error(TO_CYCLIC(ranks, -1, 1, 0, 4, 3, 2, 2, 0, 0, 4), TSR_ERR_ARGUMENT, "no rank is in the grid");
    if (ranks > 1) {
        check_error(TO_CYCLIC(ranks, rank - is_last, 1, 0, 4, 3, 2, 2, 0, 0, 4), TSR_ERR_ARGUMENT, "are both at");
        check_error(TO_CYCLIC(ranks, rank, 1, 0, 4, 3, 2 + is_last, 2, 0, 0, 4), TSR_ERR_MISMATCH, "blocks of 3 x 2");
        check_error(tsr_tensor_gather(a, is_last, TSR_ROW_MAJOR, array), TSR_ERR_MISMATCH, "to rank 1");
    }
    check_true(array[0] == 7 && copy == NULL);
    tsr_layout_release(other);
    tsr_tensor_release(a);
}

static void many_transfers_leave_the_callers_plans_in_the_cache(void **state)
{
    (void)state;
    if (!test_is_native()) skip();
    enum { LENGTH = 600 };
    tsr_tensor *a = NULL;
    check_ok(tsr_tensor_create(test_context(), TSR_INT32, TSR_SHAPE(LENGTH), &a));
    check_ok(tsr_negative(a, a));
    for (int64_t i = 0; i < LENGTH; i++)
        check_ok(tsr_tensor_read_box(a, &i, (int64_t[]){1}, TSR_ROW_MAJOR, &(int32_t){0}));
    tsr_context_reset_counters(test_context());
    check_ok(tsr_negative(a, a));
    uint64_t plans = 1;
    check_ok(tsr_context_counter(test_context(), TSR_COUNTER_PLANS, &plans));
    check_equal(plans, 0);
    tsr_tensor_release(a);
}

/* On four ranks, these nodes hold columns of the grid, so the default layout is mapped. */
static void a_layout_outlives_the_context_that_chose_it(void **state)
{
    (void)state;
    tsr_context *other = NULL;
    tsr_tensor *model = NULL, *copy = NULL;
    check_ok(tsr_context_create(MPI_COMM_WORLD, TSR_OPTIONS(tsr_context_options, .ranks_per_node = 2), &other));
    check_ok(tsr_tensor_create(other, TSR_FLOAT64, TSR_SHAPE(30, 50), &model));
    check_ok(tsr_tensor_create_in(test_context(), TSR_FLOAT64, tsr_tensor_layout(model), &copy));
    int64_t before[4], after[4];
    check_ok(tsr_layout_block(tsr_tensor_layout(copy), test_rank(), before, before + 2));
    tsr_tensor_release(model);
    tsr_context_release(other);
    for (size_t bytes = 16; bytes < 512; bytes += 16) test_allocate(bytes); /* These take the memory that was freed. */
    check_ok(tsr_layout_block(tsr_tensor_layout(copy), test_rank(), after, after + 2));
    check_true(memcmp(before, after, sizeof before) == 0);
    check_ok(tsr_fill(copy, tsr_number_int(3)));
    double corner = 0;
    check_ok(tsr_tensor_read_box(copy, (int64_t[]){29, 0}, (int64_t[]){1, 1}, TSR_ROW_MAJOR, &corner));
    check_close(corner, 3, 0);
    tsr_tensor_release(copy);
    test_free_all();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(many_transfers_leave_the_callers_plans_in_the_cache),
        cmocka_unit_test(any_layout_becomes_any_other),
        cmocka_unit_test(scatter_gather_and_boxes_reach_tensors_and_views),
        cmocka_unit_test(a_root_can_gather_more_than_its_memory_limit),
        cmocka_unit_test(block_cyclic_copies_follow_the_formula),
        cmocka_unit_test(a_layout_outlives_the_context_that_chose_it),
        cmocka_unit_test(bad_requests_are_refused_on_all_ranks),
    };
    return test_ranks_main("redistribute", tests, TEST_COUNT(tests));
}

/* How blocks are declared, refused and borrowed. */
#include <stdio.h>
#include <string.h>

#include "tests/support/field.h"

static tsr_status adopt(const int64_t *shape, const int64_t *offset, const int64_t *extent,
                        const tsr_adopt_options *options)
{
    static double memory[1024];
    tsr_tensor *tensor = NULL;
    const tsr_status status =
        tsr_tensor_adopt(test_context(), TSR_FLOAT64, 2, shape, offset, extent, memory, options, &tensor);
    tsr_tensor_release(tensor);
    return status;
}

static void gaps_and_overlaps_are_named_on_all_ranks(void **state)
{
    (void)state;
    const int64_t last = 3 * (int64_t)(test_ranks() - 1);
    const int64_t shape[] = {last + 3, 8};
    const int64_t own[] = {3 * (int64_t)test_rank(), 0};
    char words[200];
    check_ok(adopt(shape, own, (int64_t[]){3, 8}, NULL));
    snprintf(words, sizeof words, "gap: no rank owns [%d:%d, 5:8] of the shape (%d, 8), and 9 elements", (int)last,
             (int)last + 3, (int)last + 3);
    check_error(adopt(shape, own, (int64_t[]){3, test_is_last() ? 5 : 8}, NULL), TSR_ERR_SHAPE, words);
    check_error(adopt(NULL, (int64_t[]){own[0] + 1, 1}, (int64_t[]){3, 8}, NULL), TSR_ERR_SHAPE, "owns [0:1, 0:9]");
    check_error(adopt(shape, own, (int64_t[]){3, 8 + test_is_last()}, NULL), TSR_ERR_SHAPE, "outside the shape");
    check_error(adopt(shape, (int64_t[]){own[0], -test_is_last()}, (int64_t[]){3, 8}, NULL), TSR_ERR_SHAPE,
                "axis 1 is -1");
    check_error(adopt(NULL, (int64_t[]){INT64_MAX, 0}, (int64_t[]){3, 8}, NULL), TSR_ERR_SHAPE, "outside any shape");
    if (test_ranks() == 1) return;
    /* As many elements as the shape has, so that counting them would not do. */
    snprintf(words, sizeof words, "of rank %d overlap in [%d:%d, 0:8]", test_ranks() - 1, (int)last - 1, (int)last);
    check_error(adopt(shape, (int64_t[]){own[0] - test_is_last(), 0}, (int64_t[]){3, 8}, NULL), TSR_ERR_SHAPE, words);
    check_error(adopt(shape, (int64_t[]){0, 0}, (int64_t[]){3, 8}, NULL), TSR_ERR_SHAPE, "gap: no rank owns [3:");
    check_error(adopt((int64_t[]){shape[0], 8 + test_is_last()}, own, (int64_t[]){3, 8}, NULL), TSR_ERR_MISMATCH,
                ", 9)");
    check_error(adopt(shape, test_is_last() ? NULL : own, (int64_t[]){3, 8}, NULL), TSR_ERR_MISMATCH, "no offset");
}

/* The last rank alone gets the options wrong. */
#define ADOPT_WITH(...)                                                                                                \
    adopt(NULL, NULL, (int64_t[]){3, 8}, test_is_last() ? TSR_OPTIONS(tsr_adopt_options, __VA_ARGS__) : NULL)

static void one_ranks_bad_array_is_refused_on_all(void **state)
{
    (void)state;
    check_ok(ADOPT_WITH(.strides = {1, 3}));
    check_error(ADOPT_WITH(.strides = {7, 1}), TSR_ERR_ARGUMENT, "run into each other");
    check_error(ADOPT_WITH(.strides = {8, 1}, .ghosts_after = {0, 1}), TSR_ERR_ARGUMENT, "shape (3, 9)");
    check_error(ADOPT_WITH(.strides = {0, 1}), TSR_ERR_ARGUMENT, "run into each other");
    check_error(ADOPT_WITH(.strides = {INT64_MIN, 1}), TSR_ERR_ARGUMENT, "no array can have");
    check_error(ADOPT_WITH(.ghosts_before = {0, -1}), TSR_ERR_ARGUMENT, "-1 ghost layers");
    check_error(ADOPT_WITH(.start = INT64_MAX), TSR_ERR_ARGUMENT, "no array can start");
    check_error(ADOPT_WITH(.location = 7), TSR_ERR_ARGUMENT, "7 is no location");
    check_error(adopt(NULL, NULL, test_is_last() ? NULL : (int64_t[]){3, 8}, NULL), TSR_ERR_ARGUMENT, "extents");

    double memory[3];
    tsr_tensor *untouched = (tsr_tensor *)memory;
    tsr_context *ctx = test_context();
    const int64_t two = 2;
    check_error(
        tsr_tensor_adopt(ctx, TSR_FLOAT64, 1, NULL, NULL, &two, test_is_last() ? NULL : memory, NULL, &untouched),
        TSR_ERR_ARGUMENT, "the data is NULL");
    check_error(
        tsr_tensor_adopt(ctx, TSR_FLOAT64, 1, NULL, NULL, &two, (char *)memory + test_is_last(), NULL, &untouched),
        TSR_ERR_ARGUMENT, "not aligned to 8");
    check_error(
        tsr_tensor_adopt(ctx, TSR_FLOAT64, 1, NULL, NULL, &two, memory, NULL, test_is_last() ? NULL : &untouched),
        TSR_ERR_ARGUMENT, "out is NULL");
    if (test_ranks() > 1)
        check_error(tsr_tensor_adopt(ctx, test_is_last() ? TSR_INT64 : TSR_FLOAT64, 1, NULL, NULL, &two, memory, NULL,
                                     &untouched),
                    TSR_ERR_MISMATCH, "int64");
    check_true(untouched == (tsr_tensor *)memory);
}

static void check_block(tsr_context *ctx, tsr_order order, const int64_t *extent, const int64_t *offset,
                        const int64_t *shape)
{
    tsr_tensor *tensor = NULL;
    const bool is_empty = extent[0] * extent[1] * extent[2] == 0;
    check_ok(tsr_tensor_adopt(ctx, TSR_INT8, 3, NULL, NULL, extent, is_empty ? NULL : test_allocate(4096),
                              TSR_OPTIONS(tsr_adopt_options, .order = order), &tensor));
    int64_t found[2][3];
    check_ok(tsr_layout_block(tsr_tensor_layout(tensor), tsr_context_rank(ctx), found[0], found[1]));
    check_true(memcmp(tsr_tensor_shape(tensor), shape, sizeof found[0]) == 0);
    check_true(is_empty || (!memcmp(found[0], offset, sizeof found[0]) && !memcmp(found[1], extent, sizeof found[1])));
    tsr_tensor_release(tensor);
}

/* The start of place k, if places have 2, 0, 4, 5, 6... elements. */
static int64_t start_of(int place)
{
    int64_t start = 0;
    for (int k = 0; k < place; k++) start += k == 1 ? 0 : k + 2;
    return start;
}

static void blocks_without_offsets_lie_as_the_ranks_do(void **state)
{
    (void)state;
    const int64_t start = start_of(test_rank()), count = start_of(test_rank() + 1) - start,
                  end = start_of(test_ranks());
    check_block(test_context(), TSR_ROW_MAJOR, (int64_t[]){count, 2, 3}, (int64_t[]){start, 0, 0},
                (int64_t[]){end, 2, 3});
    check_block(test_context(), TSR_COLUMN_MAJOR, (int64_t[]){3, 2, count}, (int64_t[]){0, 0, start},
                (int64_t[]){3, 2, end});
    check_block(test_context(), TSR_ROW_MAJOR, (int64_t[]){0, 2, 3}, NULL, (int64_t[]){0, 2, 3});

    int parts[2] = {0, 0}, periodic[2] = {1, 0}, place[2];
    MPI_Comm reversed, cart;
    MPI_Dims_create(test_ranks(), 2, parts);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -test_rank(), &reversed);
    MPI_Cart_create(reversed, 2, parts, periodic, 1, &cart);
    MPI_Cart_get(cart, 2, parts, periodic, place);
    tsr_context *ctx = NULL;
    check_ok(tsr_context_create(cart, NULL, &ctx));
    const int64_t offset[] = {start_of(place[0]), 3 * (int64_t)place[1] - (place[1] > 0), 0};
    const int64_t extent[] = {start_of(place[0] + 1) - offset[0], 2 + (place[1] > 0), 3};
    check_block(ctx, TSR_COLUMN_MAJOR, extent, offset, (int64_t[]){start_of(parts[0]), 3 * parts[1] - 1, 3});
    tsr_layout *layout = NULL;
    if (test_ranks() > 1)
        check_error(tsr_layout_from_blocks(ctx, 1, NULL, NULL, extent, TSR_ROW_MAJOR, &layout), TSR_ERR_SHAPE,
                    "2 dimensions");
    tsr_context_release(ctx);
    MPI_Comm_free(&cart);
    MPI_Comm_free(&reversed);
    test_free_all();
}

static int64_t element_of(const tsr_block_info *block, const int64_t *index)
{
    int64_t at = block->start;
    for (int axis = 0; axis < block->ndim; axis++) at += (index[axis] - block->offset[axis]) * block->strides[axis];
    return at;
}

static test_block borrow(const tsr_tensor *tensor, tsr_location location, tsr_intent intent, tsr_block_info *info)
{
    *info = (tsr_block_info){.size = sizeof *info};
    check_ok(tsr_tensor_borrow(tensor, location, intent, info));
    test_block block = {.shape.ndim = info->ndim};
    memcpy(block.offset, info->offset, sizeof block.offset);
    memcpy(block.extent, info->extent, sizeof block.extent);
    check_true(info->count == test_block_count(&block) && (info->count > 0) == (info->data != NULL));
    return block;
}

static void a_borrowed_block_is_the_tensors_own_memory(void **state)
{
    (void)state;
    test_random random = {1};
    for (int trial = 0; trial < test_case_count(24); trial++) {
        const test_shape shape = test_shape_random(1, &random);
        const test_block own = test_block_random(shape, &random);
        tsr_layout *layout = NULL;
        tsr_tensor *tensor = NULL, *reversed = NULL;
        const int64_t before[] = {trial % 3, 0, 1}, after[] = {1, 2, 0};
        check_ok(tsr_layout_from_blocks(test_context(), shape.ndim, shape.extent, own.offset, own.extent,
                                        (tsr_order)(trial / 2 % 2), &layout));
        check_ok(trial % 2 ? tsr_tensor_create_ghosted(test_context(), TSR_FLOAT64, layout, before, after, &tensor)
                           : tsr_tensor_create_in(test_context(), TSR_FLOAT64, layout, &tensor));
        tsr_block_info info;
        test_block block = borrow(tensor, TSR_ON_HOST, TSR_READ_WRITE, &info);
        check_true(info.count == test_block_count(&own));
        check_true(info.count == 0 || info.ghosts_before[0] == (trial % 2 ? before[0] : 0));
        bool is_right = true;
        TEST_WALK (walk, &block, info.ghosts_before, info.ghosts_after) {
            double *element = (double *)info.data + element_of(&info, walk.index);
            is_right &= *element == 0;
            *element = -(double)creall(test_field_value(&shape, walk.index));
        }
        check_that(is_right, "a new tensor and its ghosts are zeros");
        check_ok(tsr_negative(tensor, tensor));

        check_ok(tsr_tensor_slice(tensor, 1, &(tsr_slice){-1, TSR_OPEN, -2}, &reversed));
        block = borrow(reversed, TSR_ON_HOST, TSR_READ, &info);
        TEST_WALK (walk, &block, NULL, NULL) {
            const int64_t stored[] = {shape.extent[0] - 1 - 2 * walk.index[0], walk.index[1], walk.index[2]};
            is_right &= ((double *)info.data)[element_of(&info, walk.index)] == test_field_value(&shape, stored);
        }
        check_that(is_right, "trial %d", trial);
        tsr_tensor_release(reversed);
        tsr_tensor_release(tensor);
        tsr_layout_release(layout);
        test_free_all();
    }
}

static void a_block_is_borrowed_on_the_device_with_no_transfer(void **state)
{
    (void)state;
    tsr_device *device = tsr_context_device(test_context());
    const test_shape shape = TEST_SHAPE(5);
    tsr_tensor *tensor = NULL;
    check_ok(tsr_tensor_create(test_context(), TSR_FLOAT64, 1, shape.extent, &tensor));
    tsr_context_reset_counters(test_context());
    tsr_block_info info;
    const test_block block = borrow(tensor, TSR_ON_DEVICE, TSR_WRITE, &info);
    check_equal(tsr_device_counter(device, TSR_COUNTER_BYTES_TO_DEVICE) +
                    tsr_device_counter(device, TSR_COUNTER_BYTES_TO_HOST),
                0);
    const test_array *whole = test_field_whole(TSR_FLOAT64, shape);
    check_ok(tsr_device_upload(device, info.data, (double *)test_array_pack(whole) + block.offset[0],
                               (uint64_t)info.count * sizeof(double)));
    check_true(test_tensor_holds(tensor, whole));

    check_error(tsr_tensor_borrow(tensor, TSR_ON_HOST, TSR_READ, &(tsr_block_info){0}), TSR_ERR_ARGUMENT,
                "size member");
    check_error(tsr_tensor_borrow(tensor, TSR_ON_HOST, 5, &info), TSR_ERR_ARGUMENT, "no tsr_intent");
    tsr_tensor *constant = NULL;
    check_ok(tsr_tensor_constant(tensor, tsr_number_int(1), &constant));
    check_error(tsr_tensor_borrow(constant, TSR_ON_HOST, TSR_READ, &info), TSR_ERR_ARGUMENT, "constant");
    tsr_tensor_release(constant);
    tsr_tensor_release(tensor);

    double mine[4];
    check_ok(tsr_tensor_adopt(test_context(), TSR_FLOAT64, 1, NULL, NULL, (int64_t[]){2}, mine,
                              TSR_OPTIONS(tsr_adopt_options, .ghosts_before = {2}), &tensor));
    borrow(tensor, TSR_ON_HOST, TSR_READ, &info);
    check_true(info.data == mine + 2 && info.offset[0] == 2 * (int64_t)test_rank());
    if (!test_is_native())
        check_error(tsr_tensor_borrow(tensor, TSR_ON_DEVICE, TSR_READ, &info), TSR_ERR_ARGUMENT, "adopted on the host");
    tsr_tensor_release(tensor);
    test_free_all();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gaps_and_overlaps_are_named_on_all_ranks),
        cmocka_unit_test(one_ranks_bad_array_is_refused_on_all),
        cmocka_unit_test(blocks_without_offsets_lie_as_the_ranks_do),
        cmocka_unit_test(a_borrowed_block_is_the_tensors_own_memory),
        cmocka_unit_test(a_block_is_borrowed_on_the_device_with_no_transfer),
    };
    return test_ranks_main("blocks", tests, TEST_COUNT(tests));
}

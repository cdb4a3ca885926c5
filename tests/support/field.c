#include "tests/support/field.h"

#include <stdio.h>
#include <string.h>

/* Cut the box among `count` ranks, and keep the part of the one at `place`. All ranks make every cut. */
static void cut_among(test_block box, int count, int place, test_random *random, test_block *own)
{
    if (count == 1 || box.shape.ndim == 0 || test_random_int(random, 0, 9) == 0) {
        box.is_replica = place > 0;
        if (place >= 0 && place < count) *own = box;
        return;
    }
    const int lower = (int)test_random_int(random, 1, count - 1);
    const int axis = (int)test_random_int(random, 0, box.shape.ndim - 1);
    const int64_t cut = test_random_int(random, 0, box.extent[axis]);
    test_block upper = box;
    box.extent[axis] = cut;
    upper.offset[axis] += cut;
    upper.extent[axis] -= cut;
    cut_among(box, lower, place, random, own);
    cut_among(upper, count - lower, place - lower, random, own);
}

static void shuffle(int *items, int count, test_random *random)
{
    for (int i = 0; i < count; i++) {
        const int other = (int)test_random_int(random, 0, i);
        items[i] = other < i ? items[other] : i;
        items[other] = i;
    }
}

test_block test_block_random(test_shape shape, test_random *random)
{
    int *places = test_allocate((size_t)test_ranks() * sizeof *places);
    shuffle(places, test_ranks(), random);
    test_block whole = {.shape = shape};
    memcpy(whole.extent, shape.extent, sizeof whole.extent);
    test_block own = whole;
    cut_among(whole, test_ranks(), places[test_rank()], random, &own);
    return own;
}

int64_t test_block_count(const test_block *block)
{
    int64_t count = 1;
    for (int axis = 0; axis < block->shape.ndim; axis++) count *= block->extent[axis];
    return count;
}

test_walk test_walk_start(const test_block *block, const int64_t *before, const int64_t *after)
{
    test_walk walk = {.ndim = block->shape.ndim, .is_live = test_block_count(block) > 0};
    for (int axis = 0; axis < walk.ndim; axis++) {
        walk.index[axis] = walk.lo[axis] = block->offset[axis] - (before ? before[axis] : 0);
        walk.hi[axis] = block->offset[axis] + block->extent[axis] + (after ? after[axis] : 0);
    }
    return walk;
}

void test_walk_next(test_walk *walk)
{
    for (int axis = walk->ndim - 1; axis >= 0; axis--) {
        if (++walk->index[axis] < walk->hi[axis]) return;
        walk->index[axis] = walk->lo[axis];
    }
    walk->is_live = false;
}

test_value test_field_value(const test_shape *shape, const int64_t *index)
{
    int64_t mixed = 1;
    for (int axis = 0; axis < shape->ndim; axis++) {
        const int64_t extent = shape->extent[axis];
        mixed = (mixed * 37 + (index[axis] % extent + extent) % extent) % 101;
    }
    return (test_value)mixed;
}

test_array *test_field_whole(tsr_dtype dtype, test_shape shape)
{
    test_array *whole = test_array_zeros(dtype, shape);
    for (int64_t position = 0; position < whole->count; position++) {
        int64_t index[TSR_MAX_NDIM];
        test_unravel(&shape, position, index);
        whole->at[position] = test_field_value(&shape, index);
    }
    return whole;
}

test_value *test_field_at(const test_field *field, const int64_t *index)
{
    int64_t at = field->options.start;
    for (int axis = 0; axis < field->block.shape.ndim; axis++)
        at += (index[axis] - field->block.offset[axis] + field->options.ghosts_before[axis]) * field->strides[axis];
    return &field->image->at[at];
}

/* Choose the ghosts and strides, and give the length of the memory. Half of all arrays are dense. */
static int64_t arrange(test_field *field, int ghosts, test_random *random)
{
    tsr_adopt_options *options = &field->options;
    const int ndim = field->block.shape.ndim;
    const bool is_dense = test_random_int(random, 0, 1);
    int axes[TSR_MAX_NDIM];
    shuffle(axes, ndim, random);
    int64_t stride = is_dense ? 1 : test_random_int(random, 1, 2);
    options->start = test_random_int(random, 0, 1) * 3;
    for (int i = 0; i < ndim; i++) {
        const int axis = !is_dense ? axes[i] : options->order == TSR_COLUMN_MAJOR ? i : ndim - 1 - i;
        options->ghosts_before[axis] = ghosts + (ghosts ? test_random_int(random, 0, 1) : 0);
        options->ghosts_after[axis] = ghosts + (ghosts ? test_random_int(random, 0, 1) : 0);
        const int64_t length = options->ghosts_before[axis] + field->block.extent[axis] + options->ghosts_after[axis];
        const bool descends = !is_dense && length > 0 && test_random_int(random, 0, 3) == 0;
        field->strides[axis] = descends ? -stride : stride;
        if (descends) options->start += (length - 1) * stride;
        stride = stride * length + (is_dense ? 0 : test_random_int(random, 0, 2));
    }
    if (!is_dense) memcpy(options->strides, field->strides, sizeof field->strides);
    return stride + 6;
}

static uint64_t bytes_of(const test_field *field)
{
    return (uint64_t)field->image->count * tsr_dtype_size(field->image->dtype);
}

void test_field_store(const test_field *field)
{
    const void *packed = test_array_pack(field->image);
    tsr_status status = TSR_OK;
    if (field->on_device)
        status = tsr_device_upload(tsr_context_device(test_context()), field->data, packed, bytes_of(field));
    else
        memcpy(field->data, packed, bytes_of(field));
    check_ok(status);
}

bool test_field_matches(const test_field *field)
{
    test_array *found = test_array_zeros(field->image->dtype, field->image->shape);
    void *copy = field->on_device ? test_allocate(bytes_of(field)) : field->data;
    if (field->on_device &&
        tsr_device_download(tsr_context_device(test_context()), copy, field->data, bytes_of(field)) != TSR_OK)
        return false;
    test_array_unpack(found, copy);
    for (int64_t i = 0; i < found->count; i++) {
        const test_value want = test_round(found->dtype, field->image->at[i]);
        if (found->at[i] == want) continue;
        dprintf(2, "rank %d: element %lld of the memory is %Lg, not %Lg\n", test_rank(), (long long)i,
                creall(found->at[i]), creall(want));
        return false;
    }
    return true;
}

void test_field_expect(const test_field *field, const test_array *whole)
{
    TEST_WALK (walk, &field->block, NULL, NULL)
        *test_field_at(field, walk.index) = whole->at[test_ravel(&whole->shape, walk.index)];
}

test_field *test_field_create(tsr_dtype dtype, const test_block *block, int ghosts, tsr_location location,
                              test_random *random)
{
    test_field *field = test_allocate(sizeof *field);
    field->block = *block;
    field->options =
        (tsr_adopt_options){sizeof field->options, (tsr_order)test_random_int(random, 0, 1), .location = location};
    test_random own = {test_random_bits(random) + (uint64_t)test_rank() * 7919};
    field->image = test_array_zeros(dtype, TEST_SHAPE(arrange(field, ghosts, &own)));
    for (int64_t i = 0; i < field->image->count; i++) field->image->at[i] = test_round(dtype, 102 + i % 23);
    test_field_expect(field, test_field_whole(dtype, block->shape));

    tsr_status status = TSR_OK;
    if (location == TSR_ON_DEVICE) status = tsr_shared_create(dtype, 1, &field->image->count, &field->on_device);
    if (field->on_device) status = tsr_shared_write(field->on_device, tsr_context_device(test_context()), &field->data);
    if (location == TSR_ON_HOST) field->data = test_allocate(bytes_of(field));
    check_ok(status);
    test_field_store(field);
    check_ok(tsr_tensor_adopt(test_context(), dtype, block->shape.ndim, block->shape.extent, block->offset,
                              block->extent, field->data, &field->options, &field->tensor));
    return field;
}

void test_field_release(test_field *field)
{
    tsr_tensor_release(field->tensor);
    tsr_shared_release(field->on_device);
}

bool test_tensor_holds(const tsr_tensor *tensor, const test_array *whole)
{
    const size_t bytes = (size_t)whole->count * tsr_dtype_size(whole->dtype);
    void *found = test_allocate(bytes + 1);
    check_ok(tsr_tensor_get(tensor, TSR_ROW_MAJOR, found));
    return memcmp(found, test_array_pack(whole), bytes) == 0;
}

test_shape test_shape_random(int least, test_random *random)
{
    test_shape shape = {.ndim = (int)test_random_int(random, least, 3)};
    for (int axis = 0; axis < shape.ndim; axis++) shape.extent[axis] = test_random_int(random, 1, 7);
    return shape;
}

int test_case_count(int on_native)
{
    return (test_is_full() ? 4 : 1) * (test_is_native() ? on_native : on_native / 3);
}

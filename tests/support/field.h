/* Fields: arrays as a host program keeps them, with random blocks, ghosts, strides and padding. Each has an image of
 * what all its memory should hold, so a comparison also catches a write to a ghost or to the padding. */
#ifndef TSR_TESTS_FIELD_H
#define TSR_TESTS_FIELD_H

#include "tests/support/trial.h"

typedef struct test_block {
    test_shape shape; /* of the whole tensor */
    int64_t offset[TSR_MAX_NDIM], extent[TSR_MAX_NDIM];
    bool is_replica; /* a lower rank has the same block */
} test_block;

/* This rank's block of a random tiling that is no grid, with shuffled ranks, empty blocks and replicas.
 * `random` is in the same state on all ranks, here and below, and stays so. */
test_block test_block_random(test_shape shape, test_random *random);
int64_t test_block_count(const test_block *block);

typedef struct test_field {
    test_block block;
    tsr_adopt_options options;
    int64_t strides[TSR_MAX_NDIM];
    test_array *image; /* one axis, over all the memory */
    void *data;        /* the memory, at the options' location */
    tsr_shared *on_device;
    tsr_tensor *tensor;
} test_field;

/* Adopt a new array with at least `ghosts` layers on each side. Every element of its memory has a value of its own,
 * and the owned ones have test_field_value() of their index. It lasts until test_field_release(). */
test_field *test_field_create(tsr_dtype dtype, const test_block *block, int ghosts, tsr_location location,
                              test_random *random);
void test_field_release(test_field *field);
/* Small enough for any dtype but bool, and the same for all periodic copies of an index. */
test_value test_field_value(const test_shape *shape, const int64_t *index);

/* The image's element at a global index, which may be a ghost's. */
test_value *test_field_at(const test_field *field, const int64_t *index);
/* Copy the image to the memory. */
void test_field_store(const test_field *field);
/* Whether the memory equals the image. If not, the first difference is printed. */
bool test_field_matches(const test_field *field);
/* Set the image's owned elements from a whole array. */
void test_field_expect(const test_field *field, const test_array *whole);
/* The whole array that a new field stands for. */
test_array *test_field_whole(tsr_dtype dtype, test_shape shape);

/* A walk over a box. Start it with one of the calls below, and visit `index` while `is_live`. */
typedef struct test_walk {
    int ndim;
    int64_t lo[TSR_MAX_NDIM], hi[TSR_MAX_NDIM], index[TSR_MAX_NDIM];
    bool is_live;
} test_walk;
/* Over the block and the layers around it, where NULL means none. An empty block has no ghosts. */
test_walk test_walk_start(const test_block *block, const int64_t *before, const int64_t *after);
void test_walk_next(test_walk *walk);
#define TEST_WALK(walk, block, before, after)                                                                          \
    for (test_walk walk = test_walk_start(block, before, after); (walk).is_live; test_walk_next(&(walk)))

/* A shape of `least` to 3 axes, of 1 to 7 elements each. */
test_shape test_shape_random(int least, test_random *random);
/* How many random cases a test should try: fewer where each needs kernels built, and more in a full run. */
int test_case_count(int on_native);

/* Whether a tensor has the values of an array. Collective. */
bool test_tensor_holds(const tsr_tensor *tensor, const test_array *whole);

#endif

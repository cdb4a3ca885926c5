/* The test for overlapping arrays, against marking each byte. */
#include "dist/layout/footprint.h"
#include "tests/support/check.h"

enum { BYTES = 1 << 14 };

/* Add `mark` to each byte of a random array. */
static tsr_footprint mark_random_array(test_random *random, unsigned char *bytes, unsigned char mark)
{
    const int64_t size = (int64_t)1 << test_random_int(random, 0, 4);
    const int64_t origin = BYTES / 2 + test_random_int(random, -60, 60);
    tsr_box box = {.ndim = (int)test_random_int(random, 0, 3)};
    tsr_storage storage = {0};
    for (int axis = 0; axis < box.ndim; axis++) {
        box.lo[axis] = test_random_int(random, -1, 1);
        box.hi[axis] = box.lo[axis] + test_random_int(random, 0, 5);
        storage.stride[axis] = test_random_int(random, 1, 24) * (test_random_int(random, 0, 1) ? 1 : -1);
    }
    for (int64_t position = 0; position < tsr_box_count(&box); position++) {
        int64_t element = 0, rest = position;
        for (int axis = 0; axis < box.ndim; axis++) {
            const int64_t extent = box.hi[axis] - box.lo[axis];
            element += (box.lo[axis] + rest % extent) * storage.stride[axis];
            rest /= extent;
        }
        for (int64_t byte = 0; byte < size; byte++) bytes[origin + element * size + byte] |= mark;
    }
    return tsr_footprint_of(NULL, (uintptr_t)origin, (size_t)size, &storage, &box);
}

static void arrays_overlap_exactly_if_they_share_a_byte(void **state)
{
    (void)state;
    test_random random = {16};
    int overlapping = 0;
    for (int trial = 0; trial < 20000; trial++) {
        unsigned char bytes[BYTES] = {0};
        const tsr_footprint a = mark_random_array(&random, bytes, 1);
        const tsr_footprint b = mark_random_array(&random, bytes, 2);
        const bool share = memchr(bytes, 3, BYTES) != NULL;
        check_that(tsr_footprints_overlap(&a, &b) == share, "trial %d", trial);
        overlapping += share;
    }
    check_true(overlapping > 1000 && overlapping < 19000);
}

static void large_interleaved_arrays_are_told_apart(void **state)
{
    (void)state;
    const tsr_box cube = {3, .hi = {4000, 4000, 4000}}, line = {1, .hi = {(int64_t)1 << 40}};
    const tsr_storage field = {.stride = {(int64_t)3 * 4002 * 4002, 3 * 4002, 3}};
    const tsr_footprint x = tsr_footprint_of(NULL, 0, 8, &field, &cube);
    const tsr_footprint y = tsr_footprint_of(NULL, 8, 8, &field, &cube);
    const tsr_footprint even = tsr_footprint_of(NULL, 0, 8, &(tsr_storage){.stride = {4}}, &line);
    const tsr_footprint odd = tsr_footprint_of(NULL, 8, 8, &(tsr_storage){.stride = {6}}, &line);
    const tsr_footprint elsewhere = tsr_footprint_of(&cube, 0, 8, &field, &cube);
    check_true(!tsr_footprints_overlap(&x, &y) && !tsr_footprints_overlap(&even, &odd));
    check_true(!tsr_footprints_overlap(&x, &elsewhere) && tsr_footprints_overlap(&y, &even));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(arrays_overlap_exactly_if_they_share_a_byte),
                                       cmocka_unit_test(large_interleaved_arrays_are_told_apart)};
    return cmocka_run_group_tests_name("footprint", tests, NULL, NULL);
}

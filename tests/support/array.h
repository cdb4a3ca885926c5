/* Plain serial arrays, for references that share no code with the library. */
#ifndef TSR_TESTS_ARRAY_H
#define TSR_TESTS_ARRAY_H

#include <complex.h>

#include "tests/support/check.h"

/* Holds any element of any dtype exactly. */
typedef long double complex test_value;

typedef struct test_shape {
    int ndim;
    int64_t extent[TSR_MAX_NDIM];
} test_shape;

/* Row-major. */
typedef struct test_array {
    tsr_dtype dtype;
    test_shape shape;
    int64_t count;
    test_value at[];
} test_array;

#define TEST_SHAPE(...) ((test_shape){TEST_COUNT(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})
#define TEST_SCALAR ((test_shape){0, {0}})
#define TEST_EACH_DTYPE(dtype) for (tsr_dtype dtype = TSR_BOOL; (dtype) <= TSR_COMPLEX128; (dtype)++)

/* NumPy's letter: 'b', 'i', 'u', 'f' or 'c'. */
char test_kind(tsr_dtype dtype);
tsr_dtype test_real_dtype(tsr_dtype dtype);
/* For results that are rounded more than once. 0 for bools and integers. */
double test_tolerance(tsr_dtype dtype);
/* As astype: integers wrap, and floats round. */
test_value test_round(tsr_dtype dtype, test_value value);
/* Whether `got` is `want`, rounded to the dtype, to within a relative tolerance. A complex number's parts share the
 * tolerance of its size. Unless the tolerance is 0, they may also differ by the least subnormal. NaN matches NaN. */
bool test_matches(tsr_dtype dtype, test_value got, test_value want, double tolerance);
/* The low 64 bits of an integer, and the integer of `dtype` that such bits wrap to. */
uint64_t test_bits(test_value value);
test_value test_wrap(tsr_dtype dtype, uint64_t bits);

/* Zeroed memory. This, and arrays, last until test_free_all(). */
void *test_allocate(size_t bytes);
void test_free_all(void);

test_array *test_array_zeros(tsr_dtype dtype, test_shape shape);
/* Integers from `low` to `high`, wrapped to the dtype. Floats get an eighth of those, so their sums are exact. */
test_array *test_array_random(tsr_dtype dtype, test_shape shape, test_random *random, int low, int high);
test_array *test_array_of(tsr_dtype dtype, test_shape shape, const long double *values);
#define TEST_ARRAY(dtype, shape, ...) test_array_of(dtype, shape, (const long double[]){__VA_ARGS__})
test_array *test_array_cast(tsr_dtype dtype, const test_array *array);

/* Between a row-major position and its indices. */
void test_unravel(const test_shape *shape, int64_t position, int64_t *index);
int64_t test_ravel(const test_shape *shape, const int64_t *index);

/* To and from the elements as the library stores them. */
void *test_array_pack(const test_array *array);
void test_array_unpack(test_array *array, const void *elements);

#endif

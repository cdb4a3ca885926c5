#include "tests/support/array.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(LDBL_MANT_DIG >= 64, "a test_value must hold every 64-bit integer");

char test_kind(tsr_dtype dtype)
{
    return "biiiiuuuufffcc"[dtype];
}

tsr_dtype test_real_dtype(tsr_dtype dtype)
{
    if (dtype == TSR_COMPLEX64) return TSR_FLOAT32;
    return dtype == TSR_COMPLEX128 ? TSR_FLOAT64 : dtype;
}

double test_tolerance(tsr_dtype dtype)
{
    switch (test_real_dtype(dtype)) {
    case TSR_FLOAT16: return 2e-3;
    case TSR_FLOAT32: return 1e-5;
    case TSR_FLOAT64: return 1e-12;
    default: return 0;
    }
}

uint64_t test_bits(test_value value)
{
    return creall(value) < 0 ? (uint64_t)(int64_t)creall(value) : (uint64_t)creall(value);
}

test_value test_wrap(tsr_dtype dtype, uint64_t bits)
{
    if (dtype == TSR_BOOL) return bits != 0;
    const int width = 8 * (int)tsr_dtype_size(dtype);
    bits &= UINT64_MAX >> (64 - width);
    const bool negative = test_kind(dtype) == 'i' && bits >> (width - 1);
    return (long double)bits - (negative ? ldexpl(1, width) : 0);
}

/* The exponent of the last place of a finite float16. */
static int half_last_place(long double value)
{
    return fabsl(value) < 0x1p-14 ? -24 : ilogbl(value) - 10;
}

static long double round_real(tsr_dtype dtype, long double value)
{
    if (dtype == TSR_FLOAT64 || !isfinite(value)) return (double)value;
    if (dtype == TSR_FLOAT32) return (float)value;
    const int last_place = half_last_place(value);
    const long double rounded = ldexpl(rintl(ldexpl(value, -last_place)), last_place);
    return fabsl(rounded) > 65504 ? copysignl(INFINITY, value) : rounded;
}

static test_value make_value(long double real, long double imag)
{
    const union {
        long double parts[2];
        test_value value;
    } both = {{real, imag}};
    return both.value;
}

test_value test_round(tsr_dtype dtype, test_value value)
{
    const tsr_dtype real = test_real_dtype(dtype);
    switch (test_kind(dtype)) {
    case 'b': return value != 0;
    case 'f': return round_real(real, creall(value));
    case 'c': return make_value(round_real(real, creall(value)), round_real(real, cimagl(value)));
    default: return test_wrap(dtype, test_bits(value));
    }
}

static long double least_subnormal(tsr_dtype dtype)
{
    const tsr_dtype real = test_real_dtype(dtype);
    return real == TSR_FLOAT16 ? 0x1p-24 : real == TSR_FLOAT32 ? FLT_TRUE_MIN : DBL_TRUE_MIN;
}

static bool part_matches(long double got, long double want, double tolerance)
{
    if (isnan(want)) return isnan(got);
    return tolerance == 0 ? got == want : test_close((double)got, (double)want, tolerance);
}

bool test_matches(tsr_dtype dtype, test_value got, test_value want, double tolerance)
{
    want = test_round(dtype, want);
    if (tolerance > 0 && isfinite(cabsl(want)))
        return cabsl(got - want) <= fmaxl(tolerance * cabsl(want), least_subnormal(dtype));
    return part_matches(creall(got), creall(want), tolerance) && part_matches(cimagl(got), cimagl(want), tolerance);
}

typedef union allocation {
    union allocation *previous;
    max_align_t alignment;
} allocation;

static allocation *latest;

void *test_allocate(size_t bytes)
{
    allocation *made = calloc(1, sizeof *made + bytes);
    if (!made) abort();
    made->previous = latest;
    latest = made;
    return made + 1;
}

void test_free_all(void)
{
    while (latest) {
        allocation *previous = latest->previous;
        free(latest);
        latest = previous;
    }
}

test_array *test_array_zeros(tsr_dtype dtype, test_shape shape)
{
    int64_t count = 1;
    for (int axis = 0; axis < shape.ndim; axis++) count *= shape.extent[axis];
    test_array *array = test_allocate(sizeof *array + (size_t)count * sizeof(test_value));
    array->dtype = dtype;
    array->shape = shape;
    array->count = count;
    return array;
}

test_array *test_array_random(tsr_dtype dtype, test_shape shape, test_random *random, int low, int high)
{
    test_array *array = test_array_zeros(dtype, shape);
    const long double unit = test_tolerance(dtype) > 0 ? 0.125 : 1;
    for (int64_t i = 0; i < array->count; i++) {
        const int64_t real = test_random_int(random, low, high);
        const int64_t imag = test_random_int(random, low, high) | 1; /* off the poles and branch cuts */
        array->at[i] = dtype == TSR_BOOL ? real & 1 : test_round(dtype, make_value(unit * real, unit * imag));
    }
    return array;
}

test_array *test_array_of(tsr_dtype dtype, test_shape shape, const long double *values)
{
    test_array *array = test_array_zeros(dtype, shape);
    for (int64_t i = 0; i < array->count; i++) array->at[i] = test_round(dtype, values[i]);
    return array;
}

test_array *test_array_cast(tsr_dtype dtype, const test_array *array)
{
    test_array *cast = test_array_zeros(dtype, array->shape);
    for (int64_t i = 0; i < array->count; i++) cast->at[i] = test_round(dtype, array->at[i]);
    return cast;
}

void test_unravel(const test_shape *shape, int64_t position, int64_t *index)
{
    for (int axis = shape->ndim - 1; axis >= 0; axis--) {
        index[axis] = position % shape->extent[axis];
        position /= shape->extent[axis];
    }
}

int64_t test_ravel(const test_shape *shape, const int64_t *index)
{
    int64_t position = 0;
    for (int axis = 0; axis < shape->ndim; axis++) position = position * shape->extent[axis] + index[axis];
    return position;
}

/* One real element. Integers are taken to be little-endian. */
typedef union stored {
    uint64_t bits;
    float single;
    double twice;
} stored;

static stored encode(tsr_dtype dtype, long double value)
{
    if (dtype == TSR_FLOAT64) return (stored){.twice = (double)value};
    if (dtype == TSR_FLOAT32) return (stored){.single = (float)value};
    if (dtype != TSR_FLOAT16) return (stored){.bits = test_bits(value)};
    const uint64_t sign = signbit(value) ? 0x8000 : 0;
    if (!isfinite(value)) return (stored){.bits = sign | (isnan(value) ? 0x7e00 : 0x7c00)};
    const int last_place = half_last_place(value);
    return (stored){.bits = sign | ((uint64_t)(last_place + 24) * 1024 + (uint64_t)ldexpl(fabsl(value), -last_place))};
}

static long double decode(tsr_dtype dtype, stored element)
{
    if (dtype == TSR_FLOAT64) return element.twice;
    if (dtype == TSR_FLOAT32) return element.single;
    if (dtype == TSR_BOOL) return element.bits; /* so that a byte other than 0 or 1 shows */
    if (dtype != TSR_FLOAT16) return creall(test_wrap(dtype, element.bits));
    const int exponent = (int)(element.bits >> 10 & 31);
    const int fraction = (int)(element.bits & 1023);
    long double size = exponent == 0 ? ldexpl(fraction, -24) : ldexpl(1024 + fraction, exponent - 25);
    if (exponent == 31) size = fraction ? NAN : INFINITY;
    return element.bits >> 15 ? -size : size;
}

void *test_array_pack(const test_array *array)
{
    const tsr_dtype real = test_real_dtype(array->dtype);
    const size_t size = tsr_dtype_size(real);
    const int parts = real == array->dtype ? 1 : 2;
    char *elements = test_allocate((size_t)array->count * tsr_dtype_size(array->dtype));
    for (int64_t i = 0; i < array->count * parts; i++) {
        const stored element = encode(real, i % parts ? cimagl(array->at[i / parts]) : creall(array->at[i / parts]));
        memcpy(elements + (size_t)i * size, &element, size);
    }
    return elements;
}

void test_array_unpack(test_array *array, const void *elements)
{
    const tsr_dtype real = test_real_dtype(array->dtype);
    const size_t size = tsr_dtype_size(real);
    for (int64_t i = 0; i < array->count; i++) {
        const char *from = (const char *)elements + (size_t)i * tsr_dtype_size(array->dtype);
        stored parts[2] = {{0}, {0}};
        memcpy(&parts[0], from, size);
        if (real != array->dtype) memcpy(&parts[1], from + size, size);
        array->at[i] = make_value(decode(real, parts[0]), decode(real, parts[1]));
    }
}

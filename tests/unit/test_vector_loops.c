/* The loops that have a method of their own give the bits of the table's functions, or are as accurate as promised. */
#include <stdlib.h>
#include <string.h>

#include "kernels/cpu/loops.h"
#include "kernels/scalar/functions.h"
#include "tests/support/check.h"

enum { COUNT = 1031 };

static tsr_loops tables[TSR_ISA_AVX512 + 1];
static int table_count;

#define EACH_TABLE(loops)                                                                                              \
    for (const tsr_loops *loops = tables; (loops) < tables + table_count; (loops)++) /* NOLINT                         \
                                                                                      */

static void fill_tables(void)
{
    table_count = (int)tsr_loops_get()->isa + 1;
    for (int isa = 0; isa < table_count; isa++) {
        tsr_loops_fill_baseline(&tables[isa]);
#ifdef __x86_64__
        if (isa >= TSR_ISA_AVX2) tsr_loops_fill_avx2(&tables[isa]);
        if (isa >= TSR_ISA_AVX512) tsr_loops_fill_avx512(&tables[isa]);
#endif
    }
}

/* Near a power of two of either sign, or of any size. */
static uint64_t awkward_integer(test_random *random, int bits)
{
    const uint64_t choice = test_random_bits(random);
    const int place = (int)((choice >> 8) % (uint64_t)bits);
    const uint64_t size =
        choice & 1 ? ((uint64_t)1 << place) + (choice >> 32) % 5 - 2 : test_random_bits(random) >> (63 - place);
    return choice & 2 ? 0 - size : size;
}

/* Half of the dividends are beside a multiple of the divisor, and in some rounds all are small enough to be divided as
 * floats. In the last round the divisors differ. */
#define CHECK_DIVISIONS(dtype, type)                                                                                   \
    for (int round = 0; round <= 600; round++) {                                                                       \
        type a[COUNT], b[COUNT], quotient[COUNT], rest[COUNT];                                                         \
        const type divisor = (type)(round < 256 ? (uint64_t)round - 128 : awkward_integer(&random, 8 * sizeof(type))); \
        for (int i = 0; i < COUNT; i++) {                                                                              \
            b[i] = round == 600 && i == COUNT - 1 ? (type)(divisor ^ 1) : divisor;                                     \
            a[i] = (type)awkward_integer(&random,                                                                      \
                                         round % 3 || sizeof(type) < 8 ? 8 * (int)sizeof(type) : 46 + round % 5);      \
            if (i % 2) a[i] = (type)((uint64_t)a[i] - (uint64_t)type##_remainder(a[i], divisor) - (i % 4 == 1));       \
        }                                                                                                              \
        EACH_TABLE(loops)                                                                                              \
        {                                                                                                              \
            memcpy(rest, a, sizeof a);                                                                                 \
            loops->apply[dtype][TSR_OP_FLOOR_DIVIDE](COUNT, quotient, a, b, NULL);                                     \
            loops->apply[dtype][TSR_OP_REMAINDER](COUNT, rest, rest, b, NULL);                                         \
            int wrong = 0;                                                                                             \
            for (int i = 0; i < COUNT; i++)                                                                            \
                wrong += quotient[i] != type##_floor_divide(a[i], b[i]) || rest[i] != type##_remainder(a[i], b[i]);    \
            check_that(wrong == 0, "%s by %lld is wrong in %s", #type, (long long)divisor, loops->name);               \
        }                                                                                                              \
    }

static void division_by_a_scalar_is_exact(void **state) // NOLINT(readability-function-*)
{
    (void)state;
    test_random random = {1};
    CHECK_DIVISIONS(TSR_INT8, tsr_int8)
    CHECK_DIVISIONS(TSR_INT16, tsr_int16)
    CHECK_DIVISIONS(TSR_INT32, tsr_int32)
    CHECK_DIVISIONS(TSR_INT64, tsr_int64)
    CHECK_DIVISIONS(TSR_UINT8, tsr_uint8)
    CHECK_DIVISIONS(TSR_UINT16, tsr_uint16)
    CHECK_DIVISIONS(TSR_UINT32, tsr_uint32)
    CHECK_DIVISIONS(TSR_UINT64, tsr_uint64)
}

/* A number of either sign, from 2^least to 2^most in size. */
static double any_size(test_random *random, int least, int most)
{
    const uint64_t choice = test_random_bits(random);
    const double size = ldexp(1 + test_random_real(random), least + (int)((choice >> 8) % (uint64_t)(most - least)));
    return choice & 1 ? -size : size;
}

static double any_float(test_random *random, tsr_dtype dtype)
{
    const double special[] = {0.0, -0.0, INFINITY, -INFINITY, NAN, 1, -1};
    const uint64_t choice = test_random_bits(random) % 100;
    if (choice < sizeof special / sizeof *special) return special[choice];
    if (dtype == TSR_FLOAT16) return any_size(random, -25, 16);
    return dtype == TSR_FLOAT32 ? any_size(random, -149, 128) : any_size(random, -1074, 1024);
}

/* Each table gives the baseline's result for each element alone, which is the table's function, but for NaN's bits. */
static void check_same_as_alone(tsr_op op, tsr_dtype dtype, const double *first, const double *second)
{
    double a[COUNT], b[COUNT], result[COUNT], got[COUNT], want[COUNT];
    tsr_host_cast(dtype, TSR_FLOAT64, COUNT, a, first);
    tsr_host_cast(dtype, TSR_FLOAT64, COUNT, b, second);
    const size_t size = tsr_dtype_size(dtype);
    for (size_t at = 0; at < COUNT * size; at += size)
        tables[0].apply[dtype][op](1, (char *)result + at, (char *)a + at, (char *)b + at, NULL);
    tsr_host_cast(TSR_FLOAT64, dtype, COUNT, want, result);
    EACH_TABLE(loops)
    {
        memcpy(result, a, sizeof a);
        loops->apply[dtype][op](COUNT, result, result, b, NULL);
        tsr_host_cast(TSR_FLOAT64, dtype, COUNT, got, result);
        for (int i = 0; i < COUNT; i++) {
            const bool is_same =
                isnan(want[i]) ? isnan(got[i]) : got[i] == want[i] && !signbit(got[i]) == !signbit(want[i]);
            check_that(is_same, "%s of the %s %a and %a is %a in %s, not %a", tsr_op_name(op), tsr_dtype_name(dtype),
                       first[i], second[i], got[i], loops->name, want[i]);
        }
    }
}

static void remainders_of_floats_are_exact(void **state)
{
    (void)state;
    test_random random = {2};
    double a[COUNT], b[COUNT];
    for (int round = 0; round < 300; round++) {
        const tsr_dtype dtype = TSR_FLOAT16 + round % 3;
        const int most_places = 1 + round / 5;
        for (int i = 0; i < COUNT; i++) {
            b[i] = round % 2 ? any_float(&random, dtype) : any_size(&random, -4, 4);
            const double multiple = any_size(&random, -2, most_places);
            a[i] = round % 10 == 1 ? any_float(&random, dtype) : b[i] * (i % 2 ? rint(multiple) : multiple);
        }
        check_same_as_alone(TSR_OP_REMAINDER, dtype, a, b);
        check_same_as_alone(TSR_OP_FLOOR_DIVIDE, dtype, a, b);
    }
}

static void float16_arithmetic_rounds_as_the_table_does(void **state)
{
    (void)state;
    const tsr_op ops[] = {TSR_OP_ADD, TSR_OP_MULTIPLY, TSR_OP_DIVIDE, TSR_OP_SQRT, TSR_OP_MAXIMUM, TSR_OP_ABS};
    test_random random = {3};
    double a[COUNT], b[COUNT];
    for (int round = 0; round < 20 * TEST_COUNT(ops); round++) {
        for (int i = 0; i < COUNT; i++) a[i] = any_float(&random, TSR_FLOAT16);
        for (int i = 0; i < COUNT; i++) b[i] = any_float(&random, TSR_FLOAT16);
        check_same_as_alone(ops[round % TEST_COUNT(ops)], TSR_FLOAT16, a, b);
    }
}

/* In epsilons of the result, or in the smallest subnormals if those are larger. */
static double error_of(double got, long double want, bool is_float32)
{
    const double rounded = is_float32 ? (float)want : (double)want;
    if (isnan(got) || isnan(rounded)) return isnan(got) && isnan(rounded) ? 0 : INFINITY;
    if (!signbit(got) != !signbit(rounded)) return INFINITY;
    if (got == rounded) return 0;
    const long double unit =
        is_float32 ? fmaxl(fabsl(want) * 0x1p-23, 0x1p-149) : fmaxl(fabsl(want) * 0x1p-52, 0x1p-1074);
    return (double)(fabsl(got - want) / unit);
}

static void whole_powers_are_products_over_the_whole_range(void **state)
{
    (void)state;
    test_random random = {4};
    double a[COUNT], b[COUNT];
    for (int round = 0; round < 20; round++)
        for (int n = -TSR_MOST_FACTORS; n <= TSR_MOST_FACTORS; n++) {
            const bool is_float32 = round % 2;
            for (int i = 0; i < COUNT; i++) {
                a[i] = any_float(&random, is_float32 ? TSR_FLOAT32 : TSR_FLOAT64);
                if (i % 2 && n != 0) a[i] = copysign(pow(fabs(a[i]), 1.0 / n), a[i]);
                if (is_float32) a[i] = (float)a[i];
                b[i] = round >= 10 && i == 7 ? 2 + (n == 2) : n;
                const double got = is_float32 ? tsr_float32_power((float)a[i], (float)n) : tsr_float64_power(a[i], n);
                check_that(error_of(got, powl(a[i], n), is_float32) <= 0.5 * abs(n) + 0.01, "%a ** %d is %a", a[i], n,
                           got);
            }
            check_same_as_alone(TSR_OP_POWER, is_float32 ? TSR_FLOAT32 : TSR_FLOAT64, a, b);
        }
}

static void sizes_of_complex_numbers_are_within_an_epsilon(void **state)
{
    (void)state;
    test_random random = {5};
    for (int round = 0; round < 200; round++) {
        const tsr_dtype dtype = round % 2 ? TSR_COMPLEX64 : TSR_COMPLEX128, real = tsr_dtype_real(dtype);
        tsr_complex128 z[COUNT], given[COUNT];
        double result[COUNT], got[COUNT];
        for (int i = 0; i < COUNT; i++) {
            z[i].re = any_float(&random, real);
            z[i].im = i % 2 ? any_float(&random, real) : z[i].re * any_size(&random, -30, 30);
        }
        tsr_host_cast(dtype, TSR_COMPLEX128, COUNT, given, z);
        tsr_host_cast(TSR_COMPLEX128, dtype, COUNT, z, given);
        EACH_TABLE(loops)
        {
            loops->apply[dtype][TSR_OP_ABS](COUNT, result, given, NULL, NULL);
            tsr_host_cast(TSR_FLOAT64, real, COUNT, got, result);
            for (int i = 0; i < COUNT; i++)
                check_that(error_of(got[i], hypotl(z[i].re, z[i].im), real == TSR_FLOAT32) <= 1,
                           "abs of %a and %a is %a", z[i].re, z[i].im, got[i]);
        }
    }
}

/* The baseline takes it from a library, and so does AVX2 in float64. */
static void tanh_is_within_an_ulp(void **state)
{
    (void)state;
    test_random random = {6};
    double a[COUNT], given[COUNT], got[COUNT];
    for (int round = 0; round < 400; round++) {
        const tsr_dtype dtype = round % 2 ? TSR_FLOAT32 : TSR_FLOAT64;
        for (int i = 0; i < COUNT; i++) a[i] = i % 8 ? any_size(&random, -7, 5) : any_float(&random, dtype);
        tsr_host_cast(dtype, TSR_FLOAT64, COUNT, given, a);
        tsr_host_cast(TSR_FLOAT64, dtype, COUNT, a, given);
        for (int isa = dtype == TSR_FLOAT32 ? TSR_ISA_AVX2 : TSR_ISA_AVX512; isa < table_count; isa++) {
            double result[COUNT];
            tables[isa].apply[dtype][TSR_OP_TANH](COUNT, result, given, NULL, NULL);
            tsr_host_cast(TSR_FLOAT64, dtype, COUNT, got, result);
            for (int i = 0; i < COUNT; i++) {
                const long double want = tanhl(a[i]);
                const double ulps_an_epsilon = isnormal(want) ? (double)fabsl(scalbnl(want, -ilogbl(want))) : 1;
                const double ulps = error_of(got[i], want, dtype == TSR_FLOAT32) * ulps_an_epsilon;
                check_that(ulps <= 1 && !(fabs(got[i]) > 1), "tanh(%a) is %a", a[i], got[i]);
                if (fabs(a[i]) > 20) check_true(fabs(got[i]) == 1);
            }
        }
    }
}

int main(void)
{
    fill_tables();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(division_by_a_scalar_is_exact),
        cmocka_unit_test(remainders_of_floats_are_exact),
        cmocka_unit_test(float16_arithmetic_rounds_as_the_table_does),
        cmocka_unit_test(whole_powers_are_products_over_the_whole_range),
        cmocka_unit_test(sizes_of_complex_numbers_are_within_an_epsilon),
        cmocka_unit_test(tanh_is_within_an_ulp),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

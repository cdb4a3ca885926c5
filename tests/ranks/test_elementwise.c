/* Every elementwise call, in every dtype, against a serial reference. */
#include <math.h>
#include <string.h>

#include "tests/support/reference.h"
#include "tests/support/trial.h"

typedef test_value formula(tsr_dtype dtype, test_value a, test_value b);

#define FORMULA(name, ...)                                                                                             \
    static test_value name(tsr_dtype dtype, test_value a, test_value b)                                                \
    {                                                                                                                  \
        (void)dtype, (void)b;                                                                                          \
        return __VA_ARGS__;                                                                                            \
    }
#define IS(kind) (test_kind(dtype) == (kind))
#define MATHS(name) FORMULA(name##_of, IS('c') ? c##name##l(a) : name##l(creall(a)))

/* clang-format off */
MATHS(sqrt) MATHS(exp) MATHS(log) MATHS(sin) MATHS(cos) MATHS(tan) MATHS(tanh)
MATHS(sinh) MATHS(cosh)
#define INVERSE(name) FORMULA(arc##name##_of, IS('c') ? ca##name##l(a) : a##name##l(creall(a)))
INVERSE(sin) INVERSE(cos) INVERSE(tan) INVERSE(sinh) INVERSE(cosh) INVERSE(tanh)
FORMULA(exp2_of, IS('c') ? cexpl(a * logl(2)) : exp2l(creall(a)))
FORMULA(log2_of, IS('c') ? clogl(a) / logl(2) : log2l(creall(a)))
FORMULA(log10_of, IS('c') ? clogl(a) / logl(10) : log10l(creall(a)))
FORMULA(cbrt_of, cbrtl(creall(a)))
FORMULA(erf_of, erfl(creall(a)))
FORMULA(erfc_of, erfcl(creall(a)))
FORMULA(trunc_of, truncl(creall(a)))
FORMULA(isinf_of, isinf(creall(a)) || isinf(cimagl(a)))
FORMULA(hypot_of, hypotl(creall(a), creall(b)))
FORMULA(logaddexp_of, logl(expl(creall(a)) + expl(creall(b))))
FORMULA(fmod_of, b == 0 && !IS('f') ? 0 : fmodl(creall(a), creall(b)))
FORMULA(fmax_of, test_is_nan(a) || test_less(a, b) ? b : a)
FORMULA(fmin_of, test_is_nan(a) || test_less(b, a) ? b : a)
FORMULA(from_parts_of, creall(a) + I * creall(b))
FORMULA(expm1_of, IS('c') ? cexpl(a) - 1 : expm1l(creall(a)))
FORMULA(log1p_of, IS('c') ? clogl(a + 1) : log1pl(creall(a)))
FORMULA(negative_of, test_subtract(dtype, 0, a))
FORMULA(abs_of, cabsl(a))
FORMULA(sign_of, IS('c') ? a / cabsl(a) : test_is_nan(a) ? a : (creall(a) > 0) - (creall(a) < 0))
FORMULA(square_of, test_multiply(dtype, a, a))
FORMULA(floor_of, floorl(creall(a)))
FORMULA(ceil_of, ceill(creall(a)))
FORMULA(rint_of, IS('c') ? rintl(creall(a)) + I * rintl(cimagl(a)) : rintl(creall(a)))
FORMULA(relu_of, test_maximum(dtype, a, 0))
FORMULA(isnan_of, test_is_nan(a))
FORMULA(isfinite_of, isfinite(creall(a)) && isfinite(cimagl(a)))
FORMULA(conj_of, conjl(a))
FORMULA(real_of, creall(a))
FORMULA(imag_of, cimagl(a))
FORMULA(copy_of, a)
FORMULA(invert_of, IS('b') ? a == 0 : test_wrap(dtype, ~test_bits(a)))
FORMULA(divide_of, IS('c') ? a / b : creall(a) / creall(b))
FORMULA(arctan2_of, atan2l(creall(a), creall(b)))
FORMULA(bitwise_and_of, test_wrap(dtype, test_bits(a) & test_bits(b)))
FORMULA(bitwise_or_of, test_wrap(dtype, test_bits(a) | test_bits(b)))
FORMULA(bitwise_xor_of, test_wrap(dtype, test_bits(a) ^ test_bits(b)))
FORMULA(left_shift_of, test_bits(b) < 64 ? test_wrap(dtype, test_bits(a) << test_bits(b)) : 0)
FORMULA(right_shift_of, floorl(ldexpl(creall(a), test_bits(b) < 64 ? -(int)test_bits(b) : -64)))
FORMULA(less_of, test_less(a, b))
FORMULA(less_equal_of, test_less(a, b) || a == b)
FORMULA(greater_of, test_less(b, a))
FORMULA(greater_equal_of, test_less(b, a) || a == b)
FORMULA(equal_of, a == b)
FORMULA(not_equal_of, a != b)
    /* clang-format on */

    static test_value remainder_of(tsr_dtype dtype, test_value a, test_value b)
{
    if (b == 0 && !IS('f')) return 0;
    const long double rest = fmodl(creall(a), creall(b));
    return rest != 0 && (rest < 0) != (creall(b) < 0) ? rest + creall(b) : rest;
}

static test_value floor_divide_of(tsr_dtype dtype, test_value a, test_value b)
{
    if (b == 0) return IS('f') ? creall(a) / creall(b) : 0;
    const long double rest = fmodl(creall(a), creall(b));
    return (creall(a) - rest) / creall(b) - (rest != 0 && (rest < 0) != (creall(b) < 0));
}

static test_value power_of(tsr_dtype dtype, test_value a, test_value b)
{
    if (IS('c')) return cpowl(a, b);
    if (IS('f')) return powl(creall(a), creall(b));
    test_value product = 1;
    for (uint64_t i = 0; i < test_bits(b); i++) product = test_multiply(dtype, product, a);
    return product;
}

typedef struct operation {
    const char *name;
    const char *kinds;
    enum { SAME, BOOL, REAL } result;
    bool approximate; /* for floats. Complex results are always compared within a tolerance. */
    formula *reference;
    tsr_status (*unary)(tsr_tensor *, const tsr_tensor *);
    tsr_status (*binary)(tsr_tensor *, const tsr_tensor *, const tsr_tensor *);
} operation;

#define UNARY(name, kinds, result, approximate)                                                                        \
    {                                                                                                                  \
#name, kinds, result, approximate, name##_of, tsr_##name, NULL                                                 \
    }
#define BINARY(name, kinds, result, approximate)                                                                       \
    {                                                                                                                  \
#name, kinds, result, approximate, name##_of, NULL, tsr_##name                                                 \
    }
#define ARITHMETIC(name, kinds)                                                                                        \
    {                                                                                                                  \
#name, kinds, SAME, false, test_##name, NULL, tsr_##name                                                       \
    }

static const operation operations[] = {UNARY(copy, "biufc", SAME, false),
                                       UNARY(negative, "iufc", SAME, false),
                                       UNARY(abs, "biufc", REAL, false),
                                       UNARY(sign, "iufc", SAME, false),
                                       UNARY(sqrt, "fc", SAME, true),
                                       UNARY(square, "iufc", SAME, false),
                                       UNARY(exp, "fc", SAME, true),
                                       UNARY(expm1, "fc", SAME, true),
                                       UNARY(log, "fc", SAME, true),
                                       UNARY(log1p, "fc", SAME, true),
                                       UNARY(sin, "fc", SAME, true),
                                       UNARY(cos, "fc", SAME, true),
                                       UNARY(tan, "fc", SAME, true),
                                       UNARY(tanh, "fc", SAME, true),
                                       UNARY(sinh, "fc", SAME, true),
                                       UNARY(cosh, "fc", SAME, true),
                                       UNARY(arcsin, "fc", SAME, true),
                                       UNARY(arccos, "fc", SAME, true),
                                       UNARY(arctan, "fc", SAME, true),
                                       UNARY(arcsinh, "fc", SAME, true),
                                       UNARY(arccosh, "fc", SAME, true),
                                       UNARY(arctanh, "fc", SAME, true),
                                       UNARY(exp2, "fc", SAME, true),
                                       UNARY(log2, "fc", SAME, true),
                                       UNARY(log10, "fc", SAME, true),
                                       UNARY(cbrt, "f", SAME, true),
                                       UNARY(erf, "f", SAME, true),
                                       UNARY(erfc, "f", SAME, true),
                                       UNARY(trunc, "f", SAME, false),
                                       UNARY(isinf, "biufc", BOOL, false),
                                       UNARY(floor, "f", SAME, false),
                                       UNARY(ceil, "f", SAME, false),
                                       UNARY(rint, "fc", SAME, false),
                                       UNARY(relu, "iufc", SAME, false),
                                       UNARY(isnan, "biufc", BOOL, false),
                                       UNARY(isfinite, "biufc", BOOL, false),
                                       UNARY(conj, "iufc", SAME, false),
                                       UNARY(real, "biufc", REAL, false),
                                       UNARY(imag, "biufc", REAL, false),
                                       UNARY(invert, "biu", SAME, false),
                                       ARITHMETIC(add, "biufc"),
                                       ARITHMETIC(subtract, "iufc"),
                                       ARITHMETIC(multiply, "biufc"),
                                       ARITHMETIC(maximum, "biufc"),
                                       ARITHMETIC(minimum, "biufc"),
                                       BINARY(divide, "fc", SAME, true),
                                       BINARY(floor_divide, "iuf", SAME, false),
                                       BINARY(remainder, "iuf", SAME, false),
                                       BINARY(power, "iufc", SAME, true),
                                       BINARY(arctan2, "f", SAME, true),
                                       BINARY(from_parts, "c", SAME, false),
                                       BINARY(hypot, "f", SAME, true),
                                       BINARY(logaddexp, "f", SAME, true),
                                       BINARY(fmod, "iuf", SAME, false),
                                       BINARY(fmax, "biufc", SAME, false),
                                       BINARY(fmin, "biufc", SAME, false),
                                       BINARY(bitwise_and, "biu", SAME, false),
                                       BINARY(bitwise_or, "biu", SAME, false),
                                       BINARY(bitwise_xor, "biu", SAME, false),
                                       BINARY(left_shift, "iu", SAME, false),
                                       BINARY(right_shift, "iu", SAME, false),
                                       BINARY(less, "biufc", BOOL, false),
                                       BINARY(less_equal, "biufc", BOOL, false),
                                       BINARY(greater, "biufc", BOOL, false),
                                       BINARY(greater_equal, "biufc", BOOL, false),
                                       BINARY(equal, "biufc", BOOL, false),
                                       BINARY(not_equal, "biufc", BOOL, false)};

static test_shape some_shape(test_random *random)
{
    const test_shape shapes[] = {TEST_SHAPE(131), TEST_SHAPE(5, 19), TEST_SHAPE(2, 41), TEST_SHAPE(3, 4, 7)};
    return shapes[test_random_int(random, 0, TEST_COUNT(shapes) - 1)];
}

/* Start the two arrays with every pair of the values at which arithmetic goes wrong. */
static void add_edges(test_array *a, test_array *b)
{
    const tsr_dtype dtype = a->dtype;
    const long double half_range = ldexpl(1, 8 * (int)tsr_dtype_size(dtype) - 1);
    const long double floats[] = {0, -0.0, 1, -1, INFINITY, -INFINITY, NAN};
    const long double integers[] = {0, 1, -1, 2, 7, half_range, half_range - 1};
    const int count = TEST_COUNT(floats);
    for (int i = 0; i < count * count && !IS('c'); i++) {
        a->at[i] = test_round(dtype, (IS('f') ? floats : integers)[i / count]);
        b->at[i] = test_round(dtype, (IS('f') ? floats : integers)[i % count]);
    }
    b->at[b->count - 1] = a->at[a->count - 1];
}

static tsr_status call_operation(tsr_tensor *out, const tsr_tensor *const *operands, const void *detail)
{
    const operation *op = detail;
    return op->unary ? op->unary(out, operands[0]) : op->binary(out, operands[0], operands[1]);
}

static tsr_dtype result_of(const operation *op, tsr_dtype dtype)
{
    return op->result == BOOL ? TSR_BOOL : op->result == REAL ? test_real_dtype(dtype) : dtype;
}

static void add_operation(const operation *op, tsr_dtype dtype, test_random *random)
{
    const test_shape shape = some_shape(random);
    test_array *a = test_array_random(dtype, shape, random, -20, 20);
    test_array *b = test_array_random(dtype, shape, random, -20, 20);
    add_edges(a, b);
    if (op->binary == tsr_power && (IS('i') || IS('u'))) b = test_array_random(dtype, shape, random, 0, 70);
    test_array *want = test_array_zeros(result_of(op, dtype), shape);
    for (int64_t i = 0; i < want->count; i++) want->at[i] = op->reference(dtype, a->at[i], b->at[i]);
    const double tolerance = op->approximate || IS('c') ? test_tolerance(want->dtype) : 0;
    test_add_trial((test_trial){call_operation, op, {a, op->binary ? b : NULL}, .want = want, .tolerance = tolerance},
                   "%s of %s", op->name, tsr_dtype_name(dtype));
}

static void operations_match_the_reference(void **state)
{
    (void)state;
    test_random random = {1};
    for (int i = 0; i < TEST_COUNT(operations); i++)
        TEST_EACH_DTYPE (dtype)
            if (strchr(operations[i].kinds, test_kind(dtype))) add_operation(&operations[i], dtype, &random);
    test_run_trials(16);
}

static void other_dtypes_are_refused(void **state)
{
    (void)state;
    TEST_EACH_DTYPE (dtype) {
        tsr_tensor *a = test_tensor(test_array_zeros(dtype, TEST_SHAPE(3)));
        for (int i = 0; i < TEST_COUNT(operations); i++)
            if (!strchr(operations[i].kinds, test_kind(dtype)))
                check_error(call_operation(a, (const tsr_tensor *[]){a, a}, &operations[i]), TSR_ERR_DTYPE,
                            tsr_dtype_name(dtype));
    }
    test_release_all();
}

static tsr_status call_astype(tsr_tensor *out, const tsr_tensor *const *operands, const void *detail)
{
    (void)detail;
    return tsr_astype(out, operands[0]);
}

static void every_dtype_converts_to_every_other(void **state)
{
    (void)state;
    test_random random = {2};
    TEST_EACH_DTYPE (from)
        TEST_EACH_DTYPE (to) {
            /* A float that an integer dtype cannot hold has no defined result. */
            const bool truncates = test_tolerance(from) > 0 && test_tolerance(to) == 0;
            const int low = truncates && test_kind(to) == 'u' ? 0 : -1000;
            test_array *a = test_array_random(from, some_shape(&random), &random, low, 1000);
            if (!truncates) add_edges(a, test_array_zeros(from, a->shape));
            test_add_trial((test_trial){call_astype, .operands = {a}, .want = test_array_cast(to, a)}, "%s to %s",
                           tsr_dtype_name(from), tsr_dtype_name(to));
        }
    test_run_trials(6);
}

static tsr_status call_where(tsr_tensor *out, const tsr_tensor *const *operands, const void *detail)
{
    (void)detail;
    return tsr_where(out, operands[0], operands[1], operands[2]);
}

static tsr_status call_clip(tsr_tensor *out, const tsr_tensor *const *operands, const void *detail)
{
    (void)detail;
    return tsr_clip(out, operands[0], operands[1], operands[2]);
}

static void where_and_clip_choose(void **state)
{
    (void)state;
    test_random random = {3};
    TEST_EACH_DTYPE (dtype) {
        const test_shape shape = some_shape(&random);
        const test_array *condition = test_array_random(TSR_BOOL, shape, &random, 0, 1);
        test_array *a = test_array_random(dtype, shape, &random, -20, 20);
        test_array *low = test_array_random(dtype, shape, &random, -20, 5);
        const test_array *high = test_array_random(dtype, shape, &random, -5, 20);
        add_edges(a, low);
        test_array *chosen = test_array_zeros(dtype, shape);
        test_array *raised = test_array_zeros(dtype, shape);
        test_array *clipped = test_array_zeros(dtype, shape);
        for (int64_t i = 0; i < a->count; i++) {
            chosen->at[i] = condition->at[i] != 0 ? a->at[i] : low->at[i];
            raised->at[i] = test_maximum(dtype, a->at[i], low->at[i]);
            clipped->at[i] = test_minimum(dtype, raised->at[i], high->at[i]);
        }
        const char *name = tsr_dtype_name(dtype);
        test_add_trial((test_trial){call_where, .operands = {condition, a, low}, .want = chosen}, "where of %s", name);
        test_add_trial((test_trial){call_clip, .operands = {a, low}, .want = raised}, "clip of %s from below", name);
        test_add_trial((test_trial){call_clip, .operands = {a, low, high}, .want = clipped}, "clip of %s", name);
    }
    test_run_trials(3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operations_match_the_reference), cmocka_unit_test(other_dtypes_are_refused),
        cmocka_unit_test(every_dtype_converts_to_every_other), cmocka_unit_test(where_and_clip_choose)};
    return test_ranks_main("elementwise", tests, TEST_COUNT(tests));
}

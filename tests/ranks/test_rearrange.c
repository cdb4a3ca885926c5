/* Views, the calls that move elements, and those that make them from a formula. */
#include <math.h>

#include "tests/support/trial.h"

/* A view of 0, 1, 2 and so on shows which elements it reaches. */
static tsr_tensor *counting(test_shape shape, test_random *random)
{
    test_array *array = test_array_zeros(TSR_INT32, shape);
    for (int64_t i = 0; i < array->count; i++) array->at[i] = i;
    return test_tensor_anywhere(array, random);
}

#define EXPECT_VIEW(call, shape, ...)                                                                                  \
    (check_ok(call), test_expect(test_own(view), TEST_ARRAY(TSR_INT32, shape, __VA_ARGS__), 0, #call))

static void slices_follow_python(void **state)
{
    (void)state;
    test_random random = {1};
    const tsr_tensor *a = counting(TEST_SHAPE(7), &random);
    tsr_tensor *view = NULL;
    EXPECT_VIEW(tsr_tensor_slice(a, TSR_SLICES(TSR_RANGE(2, -2)), &view), TEST_SHAPE(3), 2, 3, 4);
    EXPECT_VIEW(tsr_tensor_slice(a, TSR_SLICES(TSR_STEP(TSR_OPEN, TSR_OPEN, -3)), &view), TEST_SHAPE(3), 6, 3, 0);
    EXPECT_VIEW(tsr_tensor_slice(a, TSR_SLICES(TSR_STEP(-99, 99, 4)), &view), TEST_SHAPE(2), 0, 4);
    EXPECT_VIEW(tsr_tensor_slice(a, TSR_SLICES(TSR_STEP(99, 2, -2)), &view), TEST_SHAPE(2), 6, 4);
    EXPECT_VIEW(tsr_tensor_slice(a, TSR_SLICES(TSR_STEP(1, -99, -1)), &view), TEST_SHAPE(2), 1, 0);
    EXPECT_VIEW(tsr_tensor_slice(a, TSR_SLICES(TSR_STEP(3, INT64_MAX, INT64_MAX)), &view), TEST_SHAPE(1), 3);
    EXPECT_VIEW(tsr_tensor_slice(a, TSR_SLICES(TSR_STEP(3, TSR_OPEN, INT64_MIN)), &view), TEST_SHAPE(1), 3);
    EXPECT_VIEW(tsr_tensor_slice(a, TSR_SLICES(TSR_RANGE(5, 2)), &view), TEST_SHAPE(0), 0);
    test_release_all();
}

static void views_reach_the_right_elements(void **state)
{
    (void)state;
    test_random random = {2};
    const tsr_tensor *a = counting(TEST_SHAPE(2, 3), &random);
    const tsr_tensor *b = counting(TEST_SHAPE(2, 2, 2), &random);
    tsr_tensor *view = NULL;
    EXPECT_VIEW(tsr_tensor_transpose(a, TSR_NO_AXES, &view), TEST_SHAPE(3, 2), 0, 3, 1, 4, 2, 5);
    EXPECT_VIEW(tsr_tensor_transpose(b, TSR_AXES(1, -1, 0), &view), TEST_SHAPE(2, 2, 2), 0, 4, 1, 5, 2, 6, 3, 7);
    EXPECT_VIEW(tsr_tensor_diagonal(a, 1, 0, 1, &view), TEST_SHAPE(2), 1, 5);
    EXPECT_VIEW(tsr_tensor_diagonal(a, -1, 0, 1, &view), TEST_SHAPE(1), 3);
    EXPECT_VIEW(tsr_tensor_diagonal(a, INT64_MIN, 0, 1, &view), TEST_SHAPE(0), 0);
    EXPECT_VIEW(tsr_tensor_diagonal(b, 0, 0, 2, &view), TEST_SHAPE(2, 2), 0, 5, 2, 7);
    EXPECT_VIEW(tsr_tensor_select(a, 1, -1, &view), TEST_SHAPE(2), 2, 5);
    EXPECT_VIEW(tsr_tensor_expand_dims(view, -1, &view), TEST_SHAPE(2, 1), 2, 5);
    EXPECT_VIEW(tsr_tensor_broadcast_to(view, TSR_SHAPE(1, 2, 3), &view), TEST_SHAPE(1, 2, 3), 2, 2, 2, 5, 5, 5);
    check_error(tsr_fill(view, tsr_number_int(0)), TSR_ERR_ARGUMENT, "read-only");

    check_ok(tsr_tensor_diagonal(a, 0, 0, 1, &view));
    check_ok(tsr_fill(test_own(view), tsr_number_int(9)));
    test_expect(a, TEST_ARRAY(TSR_INT32, TEST_SHAPE(2, 3), 9, 1, 2, 3, 9, 5), 0, "after a write to the diagonal");
    test_release_all();
}

static void bad_arguments_are_refused(void **state)
{
    (void)state;
    test_random random = {3};
    tsr_tensor *a = counting(TEST_SHAPE(2, 3), &random);
    tsr_tensor *b = counting(TEST_SHAPE(4, 2), &random);
    tsr_tensor *view = NULL;
    check_error(tsr_tensor_slice(a, TSR_SLICES(TSR_STEP(0, 1, 0)), &view), TSR_ERR_ARGUMENT, "zero");
    check_error(tsr_tensor_slice(a, TSR_SLICES(TSR_ALL, TSR_ALL, TSR_ALL), &view), TSR_ERR_SHAPE, "3 slices");
    check_error(tsr_tensor_select(a, 0, 2, &view), TSR_ERR_SHAPE, "index 2");
    check_error(tsr_tensor_transpose(a, TSR_AXES(1), &view), TSR_ERR_SHAPE, "all 2 axes");
    check_error(tsr_tensor_broadcast_to(a, TSR_SHAPE(2, 4), &view), TSR_ERR_SHAPE, "(2, 4)");
    check_error(tsr_tensor_diagonal(a, 0, 1, -1, &view), TSR_ERR_SHAPE, "repeated");
    check_error(tsr_tensor_expand_dims(NULL, 0, &view), TSR_ERR_ARGUMENT, "tsr_tensor_expand_dims");
    check_true(view == NULL);
    check_error(tsr_reshape(b, a), TSR_ERR_SHAPE, "6 elements");
    check_error(tsr_concatenate(b, TSR_TENSORS(a, b), 0), TSR_ERR_SHAPE, "(4, 2)");
    check_error(tsr_stack(b, 0, NULL, 0), TSR_ERR_ARGUMENT, "at least one");
    check_error(tsr_roll(a, a, TSR_AXES(2), (const int64_t[]){1}), TSR_ERR_SHAPE, "axis 2");
    check_error(tsr_pad(b, a, (const int64_t[]){1, 0}, (const int64_t[]){1, -1}, tsr_number_int(0)), TSR_ERR_SHAPE,
                "negative");
    check_error(tsr_fill(a, tsr_number_real(0.5)), TSR_ERR_DTYPE, "int32");
    check_error(tsr_linspace(a, tsr_number_int(0), tsr_number_int(1), 1), TSR_ERR_SHAPE, "1-d");
    check_error(tsr_random(a, 1), TSR_ERR_DTYPE, "float64");
    test_release_all();
}

/* A call on operands of shape (3, 5, 4), and where each element of its result comes from. */
typedef struct movement {
    const char *name;
    test_shape shape;
    test_call *call;
    /* Turn a result's index into an operand's, and say which operand. -1 is the padding. */
    int (*source)(int64_t *index);
} movement;

#define CALL(name, ...)                                                                                                \
    static tsr_status name(tsr_tensor *out, const tsr_tensor *const *in, const void *detail)                           \
    {                                                                                                                  \
        (void)in, (void)detail;                                                                                        \
        return __VA_ARGS__;                                                                                            \
    }
/* clang-format off */
CALL(roll, tsr_roll(out, in[0], TSR_AXES(1, -1, 1, 0), (const int64_t[]){4, -1, 3, 3}))
CALL(roll_flat, tsr_roll(out, in[0], TSR_NO_AXES, (const int64_t[]){67}))
CALL(reshape, tsr_reshape(out, in[0]))
CALL(concatenate, tsr_concatenate(out, TSR_TENSORS(in[0], in[1], in[0]), -2))
CALL(stack, tsr_stack(out, 2, in, 2))
CALL(pad, tsr_pad(out, in[0], (const int64_t[]){1, 0, 2}, (const int64_t[]){2, 1, 0}, tsr_number_int(1)))
/* clang-format on */

static const test_shape operand_shape = {3, {3, 5, 4}};

static int rolled(int64_t *index)
{
    index[1] = (index[1] + 3) % 5;
    index[2] = (index[2] + 1) % 4;
    return 0;
}

static int rolled_flat(int64_t *index)
{
    test_unravel(&operand_shape, (test_ravel(&operand_shape, index) + 53) % 60, index);
    return 0;
}

static int reshaped(int64_t *index)
{
    test_unravel(&operand_shape, index[0] * 6 + index[2], index);
    return 0;
}

static int concatenated(int64_t *index)
{
    const int operand = index[1] / 5 == 1;
    index[1] %= 5;
    return operand;
}

static int stacked(int64_t *index)
{
    const int operand = (int)index[2];
    index[2] = index[3];
    return operand;
}

static int padded(int64_t *index)
{
    index[0] -= 1;
    index[2] -= 2;
    return index[0] < 0 || index[0] >= 3 || index[1] >= 5 || index[2] < 0 ? -1 : 0;
}

static void elements_move_in_every_dtype(void **state)
{
    (void)state;
    static const movement movements[] = {
        {"roll", {3, {3, 5, 4}}, roll, rolled},          {"flat roll", {3, {3, 5, 4}}, roll_flat, rolled_flat},
        {"reshape", {3, {10, 1, 6}}, reshape, reshaped}, {"concatenate", {3, {3, 15, 4}}, concatenate, concatenated},
        {"stack", {4, {3, 5, 2, 4}}, stack, stacked},    {"pad", {3, {6, 6, 6}}, pad, padded}};
    test_random random = {4};
    for (const movement *m = movements; m < movements + TEST_COUNT(movements); m++)
        TEST_EACH_DTYPE (dtype) {
            test_trial trial = {.call = m->call};
            for (int i = 0; i < 2; i++) trial.operands[i] = test_array_random(dtype, operand_shape, &random, -99, 99);
            test_array *want = test_array_zeros(dtype, m->shape);
            for (int64_t i = 0; i < want->count; i++) {
                int64_t index[TSR_MAX_NDIM];
                test_unravel(&want->shape, i, index);
                const int operand = m->source(index);
                want->at[i] = operand < 0 ? 1 : trial.operands[operand]->at[test_ravel(&operand_shape, index)];
            }
            trial.want = want;
            test_add_trial(trial, "%s of %s", m->name, tsr_dtype_name(dtype));
        }
    test_run_trials(TEST_COUNT(movements));
}

/* clang-format off */
CALL(fill, tsr_fill(out, tsr_number_int(1)))
CALL(count_down, tsr_arange(out, tsr_number_int(9), tsr_number_int(-2)))
CALL(quarters, tsr_arange(out, tsr_number_real(-0.5), tsr_number_real(0.25)))
CALL(closed, tsr_linspace(out, tsr_number_int(0), tsr_number_int(10), 1))
CALL(half_open, tsr_linspace(out, tsr_number_int(1), tsr_number_int(-1), 0))
CALL(eye, tsr_eye(out, -1))
/* clang-format on */

static void formulas_give_numpys_values(void **state)
{
    (void)state;
    TEST_EACH_DTYPE (dtype) {
        const char *name = tsr_dtype_name(dtype);
        test_add_trial((test_trial){fill, .want = TEST_ARRAY(dtype, TEST_SHAPE(3), 1, 1, 1)}, "fill of %s", name);
        test_add_trial((test_trial){eye, .want = TEST_ARRAY(dtype, TEST_SHAPE(3, 2), 0, 0, 1, 0, 0, 1)}, "eye of %s",
                       name);
        if (dtype == TSR_BOOL) continue;
        test_add_trial((test_trial){count_down, .want = TEST_ARRAY(dtype, TEST_SHAPE(2, 2), 9, 7, 5, 3)},
                       "arange of %s", name);
        test_add_trial((test_trial){closed, .want = TEST_ARRAY(dtype, TEST_SHAPE(5), 0, 2.5, 5, 7.5, 10)},
                       "linspace of %s", name);
    }
    test_add_trial((test_trial){quarters, .want = TEST_ARRAY(TSR_FLOAT32, TEST_SHAPE(4), -0.5, -0.25, 0, 0.25)},
                   "quarters");
    test_add_trial((test_trial){half_open, .want = TEST_ARRAY(TSR_INT8, TEST_SHAPE(4), 1, 0, 0, -1)}, "rounding down");
    test_add_trial((test_trial){closed, .want = TEST_ARRAY(TSR_FLOAT64, TEST_SHAPE(1), 0)}, "linspace of one");
    test_run_trials(5);
}

/* clang-format off */
CALL(odd_start, tsr_arange(out, tsr_number_int((1LL << 60) + 1), tsr_number_real(2)))
CALL(from_the_top, tsr_arange(out, tsr_number_uint(UINT64_MAX), tsr_number_real(-1)))
CALL(past_int64, tsr_arange(out, tsr_number_int(1LL << 62), tsr_number_int(1LL << 62)))
CALL(all_of_uint64, tsr_linspace(out, tsr_number_int(0), tsr_number_uint(UINT64_MAX), 1))
CALL(down_int64, tsr_linspace(out, tsr_number_int(INT64_MAX), tsr_number_int(INT64_MIN + 2), 0))
/* clang-format on */

static void large_integers_stay_exact(void **state)
{
    (void)state;
    const test_shape three = TEST_SHAPE(3);
    const struct {
        test_call *call;
        const test_array *want;
    } cases[] = {
        {odd_start, TEST_ARRAY(TSR_INT64, three, 0x1p60L + 1, 0x1p60L + 3, 0x1p60L + 5)},
        {from_the_top, TEST_ARRAY(TSR_UINT64, three, 0x1p64L - 1, 0x1p64L - 2, 0x1p64L - 3)},
        {past_int64, TEST_ARRAY(TSR_FLOAT64, three, 0x1p62L, 0x2p62L, 0x3p62L)},
        {all_of_uint64, TEST_ARRAY(TSR_UINT64, three, 0, 0x1p63L - 1, 0x1p64L - 1)},
        {down_int64, TEST_ARRAY(TSR_INT64, three, 0x1p63L - 1, 3074457345618258602, -3074457345618258602)},
    };
    for (int i = 0; i < TEST_COUNT(cases); i++)
        test_add_trial((test_trial){cases[i].call, .want = cases[i].want}, "case %d", i);
    test_run_trials(TEST_COUNT(cases));
    check_error(all_of_uint64(test_tensor(test_array_zeros(TSR_INT64, three)), NULL, NULL), TSR_ERR_DTYPE, "the stop");
    test_release_all();
}

static void random_values_depend_on_seed_and_position_alone(void **state)
{
    (void)state;
    test_random random = {5};
    tsr_tensor *spread = test_tensor_anywhere(test_array_zeros(TSR_FLOAT64, TEST_SHAPE(40, 50)), &random);
    check_ok(tsr_random(spread, 7));
    const test_array *values = test_fetch(spread);

    tsr_context *engine = NULL;
    tsr_tensor *serial = NULL;
    check_ok(tsr_context_create_engine(TSR_OPTIONS(tsr_context_options, .device = "native"), &engine));
    check_ok(tsr_tensor_create(engine, TSR_FLOAT64, TSR_SHAPE(40, 50), &serial));
    check_ok(tsr_random(serial, 7));
    test_expect(serial, values, 0, "on one rank");
    check_ok(tsr_random(serial, 8));
    const test_array *others = test_fetch(serial);
    tsr_tensor_release(serial);
    tsr_context_release(engine);

    double sum = 0;
    bool sound = true;
    for (int64_t i = 0; i < values->count; i++) {
        const double value = (double)creall(values->at[i]);
        sound = sound && value >= 0 && value < 1 && value != others->at[i];
        sum += value;
    }
    check_true(sound);
    check_close(sum / (double)values->count, 0.5, 0.05); /* That is four standard errors. */
    test_release_all();
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(slices_follow_python),
                                       cmocka_unit_test(views_reach_the_right_elements),
                                       cmocka_unit_test(bad_arguments_are_refused),
                                       cmocka_unit_test(elements_move_in_every_dtype),
                                       cmocka_unit_test(formulas_give_numpys_values),
                                       cmocka_unit_test(large_integers_stay_exact),
                                       cmocka_unit_test(random_values_depend_on_seed_and_position_alone)};
    return test_ranks_main("rearrange", tests, TEST_COUNT(tests));
}

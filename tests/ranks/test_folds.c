/* Every fold, in every dtype, against a serial reference. */
#include <math.h>

#include "tests/support/reference.h"
#include "tests/support/trial.h"

typedef enum kind { SUM, PROD, MAX, MIN, MEAN, VAR, STD, ANY, ALL, ARGMAX, ARGMIN, KIND_COUNT } kind;

static const struct {
    const char *name;
    tsr_status (*call)(tsr_tensor *, const tsr_tensor *, const tsr_fold_options *);
} folds[KIND_COUNT] = {{"sum", tsr_sum},   {"prod", tsr_prod},     {"max", tsr_max},      {"min", tsr_min},
                       {"mean", tsr_mean}, {"var", tsr_var},       {"std", tsr_std},      {"any", tsr_any},
                       {"all", tsr_all},   {"argmax", tsr_argmax}, {"argmin", tsr_argmin}};

typedef struct fold {
    kind kind;
    tsr_fold_options options;
} fold;

static test_value variance_of(const test_value *x, int64_t count, double ddof)
{
    test_value sum = 0;
    for (int64_t i = 0; i < count; i++) sum += x[i];
    long double squares = 0;
    for (int64_t i = 0; i < count; i++) squares += powl(cabsl(x[i] - sum / count), 2);
    return squares / fmaxl(count - ddof, 0);
}

static int64_t position_of(const test_value *x, int64_t count, bool greatest)
{
    int64_t best = 0;
    for (int64_t i = 1; i < count && !test_is_nan(x[best]); i++)
        if (test_is_nan(x[i]) || (greatest ? test_less(x[best], x[i]) : test_less(x[i], x[best]))) best = i;
    return best;
}

/* Fold one run of elements. The initial value, if any, is the last of them. */
static test_value fold_run(const fold *f, tsr_dtype dtype, const test_value *x, int64_t count)
{
    test_value sum = 0;
    test_value product = 1;
    int64_t nonzero = 0;
    for (int64_t i = 0; i < count; i++) {
        sum = test_add(dtype, sum, x[i]);
        product = test_multiply(dtype, product, x[i]);
        nonzero += x[i] != 0;
    }
    switch (f->kind) {
    case SUM: return sum;
    case PROD: return product;
    case MAX:
    case MIN: return x[position_of(x, count, f->kind == MAX)];
    case MEAN: return sum / count;
    case VAR: return variance_of(x, count, f->options.ddof);
    case STD: return sqrtl(creall(variance_of(x, count, f->options.ddof)));
    case ANY: return nonzero > 0;
    case ALL: return nonzero == count;
    default: return position_of(x, count, f->kind == ARGMAX);
    }
}

static tsr_dtype result_of(kind which, tsr_dtype dtype)
{
    if (which >= ANY) return which >= ARGMAX ? TSR_INT64 : TSR_BOOL;
    return which >= VAR ? test_real_dtype(dtype) : dtype;
}

static test_array *reference(const fold *f, const test_array *a)
{
    if (f->options.dtype) a = test_array_cast(f->options.dtype, a);
    const tsr_axes *axes = &f->options.axes;
    test_shape kept = a->shape;
    test_shape result = {0};
    for (int axis = 0; axis < a->shape.ndim; axis++) {
        bool folded = axes->count == 0;
        for (int i = 0; i < axes->count; i++) folded |= (axes->axis[i] + a->shape.ndim) % a->shape.ndim == axis;
        if (folded) kept.extent[axis] = 1;
        if (!folded || f->options.keepdims) result.extent[result.ndim++] = kept.extent[axis];
    }
    test_array *want = test_array_zeros(result_of(f->kind, a->dtype), result);
    const int64_t length = want->count ? a->count / want->count + 1 : 1;
    test_array *runs = test_array_zeros(a->dtype, TEST_SHAPE(want->count, length));
    int64_t *filled = test_allocate((size_t)want->count * sizeof *filled);
    for (int64_t i = 0; i < a->count; i++) {
        int64_t index[TSR_MAX_NDIM];
        test_unravel(&a->shape, i, index);
        for (int axis = 0; axis < kept.ndim; axis++) index[axis] %= kept.extent[axis];
        const int64_t run = test_ravel(&kept, index);
        runs->at[run * length + filled[run]++] = a->at[i];
    }
    for (int64_t run = 0; run < want->count; run++) {
        if (f->options.initial.kind) runs->at[run * length + filled[run]++] = f->options.initial.integer;
        want->at[run] = fold_run(f, a->dtype, &runs->at[run * length], filled[run]);
    }
    return want;
}

static tsr_status call_fold(tsr_tensor *out, const tsr_tensor *const *operands, const void *detail)
{
    const fold *f = detail;
    return folds[f->kind].call(out, operands[0], &f->options);
}

static void add_fold(kind which, const test_array *a, tsr_fold_options options)
{
    fold *f = test_allocate(sizeof *f);
    *f = (fold){which, options};
    f->options.size = sizeof options;
    const test_array *want = reference(f, a);
    const double tolerance = which == MAX || which == MIN ? 0 : test_tolerance(want->dtype);
    test_add_trial((test_trial){call_fold, f, {a}, .want = want, .tolerance = tolerance},
                   "%s of %d-d %s along %d axes from %d", folds[which].name, a->shape.ndim, tsr_dtype_name(a->dtype),
                   options.axes.count, options.axes.axis[0]);
}

static tsr_fold_options some_options(kind which, tsr_dtype dtype, test_random *random)
{
    const tsr_axes choices[] = {TSR_NO_AXES, TSR_AXES(0), TSR_AXES(1), TSR_AXES(-1), TSR_AXES(2, 0), TSR_AXES(1, 2)};
    tsr_fold_options options = {.axes = choices[test_random_int(random, 0, TEST_COUNT(choices) - 1)]};
    options.keepdims = (int)test_random_int(random, 0, 1);
    const bool inexact = test_tolerance(dtype) > 0;
    if (which <= MIN && test_random_int(random, 0, 1)) options.initial = tsr_number_int(dtype == TSR_BOOL ? 1 : 3);
    if (which <= MIN && !inexact && test_random_int(random, 0, 1)) options.dtype = TSR_INT64;
    if (which >= MEAN && which <= STD && !inexact) options.dtype = TSR_FLOAT64;
    if (which == VAR || which == STD) options.ddof = (double)test_random_int(random, 0, 1);
    return options;
}

static void folds_match_the_reference(void **state)
{
    (void)state;
    test_random random = {(uint64_t)test_ranks()};
    for (kind which = SUM; which < KIND_COUNT; which++)
        TEST_EACH_DTYPE (dtype) {
            const test_shape shape = test_random_int(&random, 0, 1) ? TEST_SHAPE(5, 2, 9) : TEST_SHAPE(3, 8, 2);
            const int bound = which == ANY || which == ALL ? 1 : 10;
            const test_array *a = test_array_random(dtype, shape, &random, which == ANY ? 0 : -bound, bound);
            add_fold(which, a, some_options(which, dtype, &random));
        }
    test_run_trials(KIND_COUNT);
}

static void nan_wins_and_ties_go_to_the_first(void **state)
{
    (void)state;
    test_random random = {2};
    for (tsr_dtype dtype = TSR_FLOAT16; dtype <= TSR_COMPLEX128; dtype++) {
        test_array *a = test_array_random(dtype, TEST_SHAPE(6, 7), &random, 0, 2);
        a->at[19] = a->at[20] = a->at[40] = NAN;
        const kind kinds[] = {MAX, MIN, ARGMAX, ARGMIN};
        for (int i = test_kind(dtype) == 'c' ? 2 : 0; i < TEST_COUNT(kinds); i++)
            for (int count = 0; count < 2; count++) add_fold(kinds[i], a, (tsr_fold_options){.axes = {count, {1}}});
    }
    test_run_trials(2);
}

static void empty_and_0d_tensors_fold(void **state)
{
    (void)state;
    test_random random = {3};
    const test_array *empty = test_array_zeros(TSR_FLOAT64, TEST_SHAPE(3, 0));
    const test_array *single = test_array_random(TSR_FLOAT64, TEST_SCALAR, &random, 1, 9);
    for (kind which = SUM; which < KIND_COUNT; which++) {
        add_fold(which, single, (tsr_fold_options){0});
        add_fold(which, empty, (tsr_fold_options){.axes = TSR_AXES(0)});
        if (which <= MIN) add_fold(which, empty, (tsr_fold_options){.axes = TSR_AXES(1), .initial = tsr_number_int(5)});
        if (which <= PROD || which == ANY || which == ALL || which == VAR)
            add_fold(which, empty, (tsr_fold_options){0});
    }
    test_run_trials(3);
}

static void narrow_floats_stay_accurate(void **state)
{
    (void)state;
    test_random random = {4};
    test_array *pressure = test_array_zeros(TSR_FLOAT32, TEST_SHAPE(50, 400));
    for (int64_t i = 0; i < pressure->count; i++) pressure->at[i] = (float)(101325 + 4 * test_random_real(&random));
    add_fold(VAR, pressure, (tsr_fold_options){0});
    add_fold(STD, pressure, (tsr_fold_options){.axes = TSR_AXES(0), .ddof = 1});
    /* In float16 this sum would stop growing at 2048, and overflow on the way to the mean. */
    test_array *ones = test_array_zeros(TSR_FLOAT16, TEST_SHAPE(40000, 2));
    for (int64_t i = 0; i < ones->count; i++) ones->at[i] = 1;
    add_fold(SUM, ones, (tsr_fold_options){.axes = TSR_AXES(0)});
    add_fold(MEAN, ones, (tsr_fold_options){0});
    test_run_trials(2);
}

static void bad_folds_are_refused(void **state)
{
    (void)state;
    const tsr_tensor *a = test_tensor(test_array_zeros(TSR_INT8, TEST_SHAPE(2, 3)));
    const tsr_tensor *empty = test_tensor(test_array_zeros(TSR_INT8, TEST_SHAPE(0)));
    tsr_tensor *out = test_tensor(test_array_zeros(TSR_INT8, TEST_SCALAR));
    check_error(tsr_sum(out, a, TSR_OPTIONS(tsr_fold_options, .axes = TSR_AXES(2))), TSR_ERR_SHAPE, "axis 2");
    check_error(tsr_sum(out, a, TSR_OPTIONS(tsr_fold_options, .axes = TSR_AXES(1, -1))), TSR_ERR_SHAPE, "repeated");
    check_error(tsr_sum(out, a, TSR_OPTIONS(tsr_fold_options, .axes = TSR_AXES(1))), TSR_ERR_SHAPE, "(2,)");
    check_error(tsr_sum(out, a, TSR_OPTIONS(tsr_fold_options, .dtype = TSR_INT64)), TSR_ERR_DTYPE, "int64");
    check_error(tsr_sum(out, a, TSR_OPTIONS(tsr_fold_options, .ddof = 1)), TSR_ERR_ARGUMENT, "ddof");
    check_error(tsr_sum(out, a, TSR_OPTIONS(tsr_fold_options, .initial = tsr_number_int(300))), TSR_ERR_DTYPE, "300");
    check_error(tsr_mean(out, a, NULL), TSR_ERR_DTYPE, "float");
    check_error(tsr_var(out, a, NULL), TSR_ERR_DTYPE, "float");
    check_error(tsr_max(out, empty, NULL), TSR_ERR_SHAPE, "no elements");
    check_error(tsr_argmin(out, empty, NULL), TSR_ERR_SHAPE, "no elements");
    test_release_all();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(folds_match_the_reference), cmocka_unit_test(nan_wins_and_ties_go_to_the_first),
        cmocka_unit_test(empty_and_0d_tensors_fold), cmocka_unit_test(narrow_floats_stay_accurate),
        cmocka_unit_test(bad_folds_are_refused)};
    return test_ranks_main("folds", tests, TEST_COUNT(tests));
}

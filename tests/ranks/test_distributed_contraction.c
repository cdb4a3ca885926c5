/* Contractions of views in any layouts, against a serial reference. Elements are small whole numbers, so any order of
 * summation gives the reference exactly. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/ranks.h"

enum { OPERANDS = 3, C = 2, MAX_INDICES = 6 };

/* As for einsum, with extents in the order of the letters from 'a'. */
typedef struct problem {
    const char *letters[OPERANDS];
    int64_t extent[MAX_INDICES];
} problem;

/* A stored tensor, a view of it, and a whole copy on the host. */
typedef struct operand {
    tsr_tensor *stored, *view;
    int64_t stride[MAX_INDICES], offset, count;
    double *values;
} operand;

static tsr_layout *random_layout(tsr_context *ctx, test_random *random, int ndim, const int64_t *shape)
{
    int parts[MAX_INDICES + 1];
    for (int axis = 0; axis < ndim; axis++) parts[axis] = test_random_int(random, 0, 2) ? TSR_SPLIT : TSR_WHOLE;
    if (test_ranks() > 2 && test_random_int(random, 0, 3) == 0)
        for (int axis = 0; axis < ndim; axis++) parts[axis] = axis == ndim - 1 ? 2 : 1;
    tsr_layout *layout = NULL;
    check_ok(tsr_layout_create(ctx, ndim, shape, parts, test_random_int(random, 0, 1), &layout));
    return layout;
}

/* The stored tensor has one more axis in front, from which the view takes index 1. */
static operand make_operand(tsr_context *ctx, test_random *random, const problem *p, int which)
{
    operand made = {.count = 1};
    const int ndim = (int)strlen(p->letters[which]) + 1;
    int64_t shape[MAX_INDICES + 1] = {test_random_int(random, 0, 3) == 0 || ndim == 1 ? 2 : 1};
    tsr_slice slices[MAX_INDICES];
    for (int axis = ndim - 1; axis > 0; axis--) {
        const int index = p->letters[which][axis - 1] - 'a';
        const int64_t oddity = test_random_int(random, 0, 9);
        const int64_t step = oddity == 0 ? -1 : 1 + (oddity == 1);
        shape[axis] = p->extent[index] * llabs(step) + (oddity == 2);
        const int64_t start = step < 0 ? shape[axis] - 1 : oddity == 2;
        slices[axis - 1] = TSR_STEP(start, TSR_OPEN, step);
        made.stride[index] = step * made.count;
        made.offset += start * made.count;
        made.count *= shape[axis];
    }
    made.offset += (shape[0] - 1) * made.count;
    made.count *= shape[0];
    made.values = calloc((size_t)made.count, sizeof(double));
    if (!made.values) abort();
    for (int64_t i = 0; i < made.count; i++) made.values[i] = (double)test_random_int(random, -3, 3);

    tsr_layout *layout = random_layout(ctx, random, ndim, shape);
    tsr_tensor *plane = NULL;
    check_ok(tsr_tensor_create_in(ctx, TSR_FLOAT64, layout, &made.stored));
    check_ok(tsr_tensor_select(made.stored, 0, shape[0] - 1, &plane));
    check_ok(tsr_tensor_slice(plane, ndim - 1, slices, &made.view));
    tsr_tensor_release(plane);
    tsr_layout_release(layout);
    return made;
}

/* Add `factor` times the products to c if `multiply`, or else scale c by it. */
static void walk(const problem *p, operand *t, int index, const int64_t *at, bool multiply, double factor)
{
    if (index == MAX_INDICES || p->extent[index] == 0) {
        double *c = &t[C].values[at[C]];
        if (multiply)
            *c += factor * t[0].values[at[0]] * t[1].values[at[1]];
        else
            *c = factor == 0 ? 0 : factor * *c;
        return;
    }
    const int64_t extent = multiply || strchr(p->letters[C], 'a' + index) ? p->extent[index] : 1;
    for (int64_t i = 0; i < extent; i++) {
        const int64_t next[] = {at[0] + i * t[0].stride[index], at[1] + i * t[1].stride[index],
                                at[C] + i * t[C].stride[index]};
        walk(p, t, index + 1, next, multiply, factor);
    }
}

static void try_problem(tsr_context *ctx, const problem *p, uint64_t seed)
{
    test_random random = {seed};
    operand t[OPERANDS];
    for (int which = 0; which < OPERANDS; which++) t[which] = make_operand(ctx, &random, p, which);
    const int64_t start[] = {t[0].offset, t[1].offset, t[C].offset};
    const double alpha = (double)test_random_int(&random, 1, 3);
    const double beta = test_random_int(&random, 0, 1) ? -2 : 0;
    if (beta == 0) walk(p, t, 0, start, false, NAN);
    for (int which = 0; which < OPERANDS; which++)
        check_ok(tsr_tensor_set(t[which].stored, TSR_ROW_MAJOR, t[which].values));

    char subscripts[32];
    snprintf(subscripts, sizeof subscripts, "%s,%s->%s", p->letters[0], p->letters[1], p->letters[C]);
    check_ok(
        tsr_einsum(t[C].view, subscripts, TSR_TENSORS(t[0].view, t[1].view),
                   TSR_OPTIONS(tsr_contract_options, .alpha = tsr_number_real(alpha), .beta = tsr_number_real(beta))));
    walk(p, t, 0, start, false, beta);
    walk(p, t, 0, start, true, alpha);

    double *got = calloc((size_t)t[C].count, sizeof *got);
    if (!got) abort();
    check_ok(tsr_tensor_get(t[C].stored, TSR_ROW_MAJOR, got));
    int64_t wrong = 0;
    for (int64_t i = 0; i < t[C].count; i++) wrong += got[i] != t[C].values[i];
    free(got);
    for (int which = 0; which < OPERANDS; which++) {
        tsr_tensor_release(t[which].view);
        tsr_tensor_release(t[which].stored);
        free(t[which].values);
    }
    check_that(wrong == 0, "%s with seed %d: %d elements are wrong", subscripts, (int)seed, (int)wrong);
}

static bool compiles_kernels(void)
{
    return strcmp(tsr_device_describe(tsr_context_device(test_context()))->kind, "native") != 0;
}

static void small_products_with_uneven_and_empty_blocks(void **state)
{
    (void)state;
    static const problem problems[] = {
        {{"ac", "cb", "ab"}, {5, 3, 9}},
        {{"a", "a", ""}, {23}},
        {{"a", "a", ""}, {2}},
        {{"ab", "b", "a"}, {11, 6}},
        {{"a", "b", "ba"}, {4, 9}},
        {{"", "ab", "ba"}, {3, 5}},
        {{"dac", "dbc", "adb"}, {2, 3, 4, 5}},
        {{"adc", "cbd", "ba"}, {6, 1, 3, 8}},
        {{"ab", "ab", "a"}, {13, 2}},
        {{"ebad", "cde", "cab"}, {3, 2, 5, 4, 2}},
    };
    const int rounds = test_is_full() ? 40 : compiles_kernels() ? 1 : 4;
    for (int i = 0; i < rounds * TEST_COUNT(problems); i++)
        try_problem(test_context(), &problems[i % TEST_COUNT(problems)], (uint64_t)i);
}

/* Large enough for panels of each kind, and for partial sums that are scattered. */
static void large_products_in_stages(void **state)
{
    (void)state;
    static const problem problems[] = {
        {{"ac", "cb", "ab"}, {70, 67, 601}},      {{"ac", "bc", "ba"}, {5, 3, 20011}},
        {{"ac", "cb", "ab"}, {3, 9001, 11}},      {{"ba", "b", "a"}, {5003, 19}},
        {{"dac", "dcb", "dab"}, {9, 7, 11, 901}}, {{"cad", "dbc", "ab"}, {4500, 2, 5, 7}},
    };
    const int rounds = test_is_full() ? 20 : compiles_kernels() ? 1 : 2;
    for (int i = 0; i < rounds * TEST_COUNT(problems); i++)
        try_problem(test_context(), &problems[i % TEST_COUNT(problems)], (uint64_t)i);
}

/* The limit leaves room for half of one more block, far less than a rank needs of the operands. */
static void panels_keep_within_the_memory_limit(void **state)
{
    (void)state;
    enum { SIDE = 420 };
    const uint64_t limit = SIDE * SIDE * sizeof(double) * 7 / 2 / (uint64_t)test_ranks();
    tsr_context *ctx = NULL;
    check_ok(tsr_context_create(MPI_COMM_WORLD, TSR_OPTIONS(tsr_context_options, .memory_limit = limit), &ctx));
    tsr_tensor *t[OPERANDS] = {NULL};
    for (int which = 0; which < OPERANDS; which++) {
        check_ok(tsr_tensor_create(ctx, TSR_FLOAT64, TSR_SHAPE(SIDE, SIDE), &t[which]));
        check_ok(tsr_fill(t[which], tsr_number_real(which + 2)));
    }
    check_ok(tsr_matmul(t[C], t[0], t[1], NULL));
    uint64_t peak = 0;
    check_ok(tsr_context_counter(ctx, TSR_COUNTER_PEAK_BYTES, &peak));
    check_true(peak <= limit);
    tsr_tensor *corner = NULL;
    double value = 0;
    check_ok(tsr_tensor_slice(t[C], TSR_SLICES(TSR_RANGE(SIDE - 1, SIDE), TSR_RANGE(0, 1)), &corner));
    check_ok(tsr_tensor_item(corner, TSR_FLOAT64, &value));
    check_close(value, 2 * 3 * SIDE, 0);
    tsr_tensor_release(corner);
    for (int which = 0; which < OPERANDS; which++) tsr_tensor_release(t[which]);
    tsr_context_release(ctx);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_products_with_uneven_and_empty_blocks),
        cmocka_unit_test(large_products_in_stages),
        cmocka_unit_test(panels_keep_within_the_memory_limit),
    };
    return test_ranks_main("distributed contraction", tests, TEST_COUNT(tests));
}

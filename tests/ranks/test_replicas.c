/* Folds whose bits could depend on the order of their operands: those over zeros of both signs, and over NaNs. */
#include <math.h>
#include <string.h>

#include "src/base/op.h"
#include "tests/support/trial.h"

typedef tsr_status fold_call(tsr_tensor *, const tsr_tensor *, const tsr_fold_options *);

static const tsr_dtype dtypes[] = {TSR_FLOAT32, TSR_FLOAT64, TSR_COMPLEX64, TSR_COMPLEX128};

/* Zeros of either sign. One part in `nan_period` is a NaN, of any sign and payload. */
static void *awkward_values(tsr_dtype dtype, int64_t count, int nan_period, test_random *random)
{
    const tsr_dtype part = test_real_dtype(dtype);
    const int64_t parts = part == dtype ? count : 2 * count;
    uint64_t *bits = test_allocate((size_t)parts * sizeof *bits);
    for (int64_t i = 0; i < parts; i++) {
        const bool is_nan = test_random_int(random, 1, nan_period) == 1;
        const uint64_t drawn = test_random_bits(random);
        bits[i] = is_nan ? drawn | UINT64_C(0x7ff8) << 48 : drawn & UINT64_C(1) << 63;
    }
    void *values = test_allocate((size_t)count * tsr_dtype_size(dtype));
    tsr_host_cast(part, TSR_FLOAT64, parts, values, bits);
    return values;
}

static void the_operation_that_mpi_is_given_commutes(void **state)
{
    (void)state;
    enum { COUNT = 1501 };
    const tsr_op ops[] = {TSR_OP_ADD, TSR_OP_MULTIPLY, TSR_OP_MAXIMUM, TSR_OP_MINIMUM};
    test_random random = {1};
    for (int i = 0; i < TEST_COUNT(dtypes) * TEST_COUNT(ops); i++) {
        const tsr_dtype dtype = dtypes[i / TEST_COUNT(ops)];
        const tsr_op op = ops[i % TEST_COUNT(ops)];
        const size_t bytes = COUNT * tsr_dtype_size(dtype);
        void *a = awkward_values(dtype, COUNT, 3, &random);
        void *b = awkward_values(dtype, COUNT, 3, &random);
        void *a_first = memcpy(test_allocate(bytes), a, bytes);
        tsr_host_combine(op, dtype, COUNT, a_first, b);
        tsr_host_combine(op, dtype, COUNT, b, a);
        check_that(memcmp(a_first, b, bytes) == 0, "operation %d on %s", (int)op, tsr_dtype_name(dtype));
    }
    test_free_all();
}

/* This rank's own copy of a fold of each column. The rows are split among the ranks, and the result is replicated. */
static void *fold_columns(tsr_context *ctx, fold_call *fold, tsr_dtype dtype, const int64_t *shape, const void *values)
{
    tsr_layout *by_rows = NULL, *replicated = NULL;
    tsr_tensor *a = NULL, *out = NULL;
    check_ok(tsr_layout_create(ctx, 2, shape, (const int[]){TSR_SPLIT, TSR_WHOLE}, TSR_ROW_MAJOR, &by_rows));
    check_ok(tsr_layout_create(ctx, 1, &shape[1], (const int[]){TSR_WHOLE}, TSR_ROW_MAJOR, &replicated));
    check_ok(tsr_tensor_create_in(ctx, dtype, by_rows, &a));
    check_ok(tsr_tensor_create_in(ctx, dtype, replicated, &out));
    check_ok(tsr_tensor_set(a, TSR_ROW_MAJOR, values));
    check_ok(fold(out, a, TSR_OPTIONS(tsr_fold_options, .axes = TSR_AXES(0))));
    const void *block = NULL;
    check_ok(tsr_shared_read(tsr_tensor_local(out), TSR_HOST, &block));
    const size_t bytes = (size_t)shape[1] * tsr_dtype_size(dtype);
    void *copy = memcpy(test_allocate(bytes), block, bytes);
    tsr_tensor_release(a);
    tsr_tensor_release(out);
    tsr_layout_release(by_rows);
    tsr_layout_release(replicated);
    return copy;
}

/* MPICH has each rank put its own operand first, where Open MPI keeps to the order of the ranks. */
static void replicas_hold_the_same_bits(void **state)
{
    (void)state;
    fold_call *const folds[] = {tsr_max, tsr_min, tsr_sum, tsr_prod};
    const int64_t widths[] = {8, 100, 3000}; /* in the agreement, in a record, and as an array */
    test_random random = {2};
    const int dtype_count = test_is_native() ? TEST_COUNT(dtypes) : 1;
    const int fold_count = test_is_native() ? TEST_COUNT(folds) : 1;
    for (int d = 0; d < dtype_count; d++)
        for (int i = 0; i < fold_count * TEST_COUNT(widths); i++) {
            const int64_t shape[] = {5, widths[i % TEST_COUNT(widths)]};
            const void *values = awkward_values(dtypes[d], shape[0] * shape[1], 8, &random);
            const void *own = fold_columns(test_context(), folds[i / TEST_COUNT(widths)], dtypes[d], shape, values);
            const size_t bytes = (size_t)shape[1] * tsr_dtype_size(dtypes[d]);
            void *first = memcpy(test_allocate(bytes), own, bytes);
            MPI_Bcast(first, (int)bytes, MPI_BYTE, 0, MPI_COMM_WORLD);
            check_that(memcmp(own, first, bytes) == 0, "case %d of %s", i, tsr_dtype_name(dtypes[d]));
        }
    test_free_all();
}

/* Check that all ranks that hold the whole of a result have the same bits, and say whether all do hold it. */
static bool is_everywhere_alike(tsr_context *ctx, const char *text)
{
    tsr_plan *plan = NULL;
    tsr_tensor *r = NULL;
    const void *own = NULL;
    check_ok(tsr_plan_create(ctx, text, &plan));
    check_ok(tsr_plan_run(plan));
    check_ok(tsr_plan_get(plan, "r", &r));
    int64_t count = 1;
    for (int axis = 0; axis < tsr_tensor_ndim(r); axis++) count *= tsr_tensor_shape(r)[axis];
    const size_t bytes = (size_t)count * sizeof(double);
    void *whole = test_allocate(bytes);
    check_ok(tsr_tensor_get(r, TSR_ROW_MAJOR, whole));
    MPI_Bcast(whole, (int)bytes, MPI_BYTE, 0, MPI_COMM_WORLD);
    check_ok(tsr_shared_read(tsr_tensor_local(r), TSR_HOST, &own));
    int is_whole = tsr_shared_count(tsr_tensor_local(r)) == count;
    check_that(!is_whole || memcmp(own, whole, bytes) == 0, "%s", text);
    MPI_Allreduce(MPI_IN_PLACE, &is_whole, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    tsr_tensor_release(r);
    tsr_plan_release(plan);
    return is_whole;
}

/* Work whose bits no threads change is repeated on every rank, with no message. The rest must not be. */
static void ranks_with_unequal_threads_keep_replicas_alike(void **state)
{
    (void)state;
    if (!test_is_native()) skip();
    const struct {
        const char *shape, *work;
        bool is_repeated;
    } cases[] = {{"600, 600", "a.sum(axis=0) + tanh(a).sum()", true},
                 {"600, 600", "cumsum(a, axis=1)", true},
                 {"120, 120", "linalg.inv(a)", true},
                 {"300, 300", "linalg.inv(a)", false},
                 {"8, 60000", "a @ (a + 1).T", false}};
    tsr_context *ctx = NULL;
    check_ok(tsr_context_create(MPI_COMM_WORLD, TSR_OPTIONS(tsr_context_options, .threads = 1 + test_is_last()), &ctx));
    for (int i = 0; i < TEST_COUNT(cases); i++) {
        char text[200];
        snprintf(text, sizeof text, "a = redistribute(random((%s), 1), (1, 1)); r = %s", cases[i].shape, cases[i].work);
        check_that(is_everywhere_alike(ctx, text) || !cases[i].is_repeated, "%s", text);
    }
    tsr_context_release(ctx);
    test_free_all();
}

static tsr_context *open_reproducible(MPI_Comm comm)
{
    tsr_context *ctx = NULL;
    check_ok(tsr_context_create(comm, TSR_OPTIONS(tsr_context_options, .reproducible = 1), &ctx));
    return ctx;
}

static void reproducible_extremes_do_not_depend_on_the_ranks(void **state)
{
    (void)state;
    tsr_context *together = open_reproducible(MPI_COMM_WORLD);
    tsr_context *alone = open_reproducible(MPI_COMM_SELF);
    const int64_t shape[] = {5, 200};
    test_random random = {3};
    for (int i = 0; i < 2 * TEST_COUNT(dtypes); i += test_is_native() ? 1 : 5) {
        const tsr_dtype dtype = dtypes[i / 2];
        fold_call *fold = i % 2 ? tsr_min : tsr_max;
        const void *values = awkward_values(dtype, shape[0] * shape[1], 8, &random);
        const void *got = fold_columns(together, fold, dtype, shape, values);
        const void *want = fold_columns(alone, fold, dtype, shape, values);
        check_that(memcmp(got, want, (size_t)shape[1] * tsr_dtype_size(dtype)) == 0, "case %d", i);
    }
    const double values[2][6] = {{0.0, -0.0, -0.0, 0.0, -1, 2}, {-0.0, 0.0, -0.0, 0.0, -0.0, NAN}};
    const double largest[] = {0.0, 0.0, -0.0, 0.0, -0.0, NAN}, least[] = {-0.0, -0.0, -0.0, 0.0, -1, NAN};
    const int64_t two_rows[] = {2, 6};
    const void *const wanted[] = {largest, least};
    for (int i = 0; i < 2; i++) {
        const void *got = fold_columns(together, i ? tsr_min : tsr_max, TSR_FLOAT64, two_rows, values);
        check_true(memcmp(got, wanted[i], sizeof largest) == 0);
    }
    tsr_context_release(alone);
    tsr_context_release(together);
    test_free_all();
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_operation_that_mpi_is_given_commutes),
                                       cmocka_unit_test(replicas_hold_the_same_bits),
                                       cmocka_unit_test(ranks_with_unequal_threads_keep_replicas_alike),
                                       cmocka_unit_test(reproducible_extremes_do_not_depend_on_the_ranks)};
    return test_ranks_main("replicas", tests, TEST_COUNT(tests));
}

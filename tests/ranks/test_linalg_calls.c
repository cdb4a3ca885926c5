/* The C calls of linear algebra, in any layout. tests/command/test_linalg*.py try the methods and the hard matrices. */
#include <math.h>
#include <string.h>

#include "tests/support/field.h"

static const double CLOSE = 1e-13;
static test_random seeded = {20};

/* Operands and destinations lie in random layouts and views. */
#define TENSOR(shape, ...) test_tensor_anywhere(TEST_ARRAY(TSR_FLOAT64, shape, __VA_ARGS__), &seeded)
#define EXPECT(tensor, shape, ...) test_expect(tensor, TEST_ARRAY(TSR_FLOAT64, shape, __VA_ARGS__), CLOSE, #tensor)
#define SQUARE TEST_SHAPE(2, 2)
#define PAIR TEST_SHAPE(2)

static tsr_tensor *room(tsr_dtype dtype, test_shape shape)
{
    return test_tensor_anywhere(test_array_zeros(dtype, shape), &seeded);
}

/* Each call has kernels of its own, which take a device seconds to build. */
static void skip_if_slow(void)
{
    if (!test_is_native() && !test_is_full()) skip();
}

static void systems_have_their_solutions(void **state)
{
    (void)state;
    skip_if_slow();
    tsr_tensor *a = TENSOR(SQUARE, 1, 2, 3, 4), *b = TENSOR(PAIR, 5, 11), *x = room(TSR_FLOAT64, PAIR);
    check_ok(tsr_solve(x, a, b));
    EXPECT(x, PAIR, 1, 2);
    check_ok(tsr_solve_triangular(x, a, b, NULL));
    EXPECT(x, PAIR, 5, -1);
    check_ok(tsr_solve_triangular(x, a, b, TSR_OPTIONS(tsr_linalg_options, .upper = 1, .adjoint = 1)));
    EXPECT(x, PAIR, 5, 0.25);
    check_ok(tsr_solve_tridiagonal(x, TENSOR(PAIR, 9, 3), TENSOR(PAIR, 1, 4), TENSOR(TEST_SHAPE(1), 2), b, 0));
    EXPECT(x, PAIR, 1, 2);
    check_ok(tsr_lstsq(x, TENSOR(TEST_SHAPE(3, 2), 1, 0, 1, 1, 1, 2), TENSOR(TEST_SHAPE(3), 1, 2, 6), NULL));
    EXPECT(x, PAIR, 0.5, 2.5);
    tsr_tensor *sign = room(TSR_FLOAT64, TEST_SCALAR), *size = room(TSR_FLOAT64, TEST_SCALAR);
    check_ok(tsr_slogdet(sign, size, a));
    EXPECT(sign, TEST_SCALAR, -1);
    EXPECT(size, TEST_SCALAR, log(2));
    check_ok(tsr_det(size, a));
    EXPECT(size, TEST_SCALAR, -2);
    check_ok(tsr_inv(a, a));
    EXPECT(a, SQUARE, -2, 1, 1.5, -0.5);
    check_ok(tsr_matrix_power(a, a, -2));
    EXPECT(a, SQUARE, 7, 10, 15, 22);
    test_release_all();
}

static void factors_follow_the_rule_of_signs(void **state)
{
    (void)state;
    skip_if_slow();
    tsr_tensor *first = room(TSR_FLOAT64, SQUARE), *second = room(TSR_FLOAT64, SQUARE),
               *values = room(TSR_FLOAT64, PAIR);
    check_ok(tsr_cholesky(first, TENSOR(SQUARE, 4, 2, 77, 10), TSR_OPTIONS(tsr_linalg_options, .upper = 1)));
    EXPECT(first, SQUARE, 2, 1, 0, 3);
    check_ok(tsr_qr(first, second, TENSOR(SQUARE, 3, 2, 4, 1)));
    EXPECT(first, SQUARE, 0.6L, 0.8L, 0.8L, -0.6L);
    EXPECT(second, SQUARE, 5, 2, 0, 1);
    check_ok(tsr_qr(NULL, first, TENSOR(TEST_SHAPE(3, 2), 3, 2, 0, 0, 4, 1)));
    EXPECT(first, SQUARE, 5, 2, 0, 1);
    tsr_tensor *symmetric = TENSOR(SQUARE, 34, 12, 12, 41);
    check_ok(tsr_eigh(values, first, symmetric, NULL));
    EXPECT(values, PAIR, 25, 50);
    EXPECT(first, SQUARE, 0.8L, 0.6L, -0.6L, 0.8L);
    check_ok(tsr_svd(first, values, second, symmetric));
    EXPECT(values, PAIR, 50, 25);
    EXPECT(first, SQUARE, 0.6L, 0.8L, 0.8L, -0.6L);
    EXPECT(second, SQUARE, 0.6L, 0.8L, 0.8L, -0.6L);
    test_release_all();
}

static void values_ranks_and_norms_are_found(void **state)
{
    (void)state;
    skip_if_slow();
    tsr_tensor *a = TENSOR(SQUARE, 34, 12, 12, 41), *values = room(TSR_FLOAT64, PAIR),
               *one = room(TSR_FLOAT64, TEST_SCALAR);
    check_ok(tsr_eigvalsh(values, a, NULL));
    EXPECT(values, PAIR, 25, 50);
    check_ok(tsr_svdvals(values, a));
    EXPECT(values, PAIR, 50, 25);
    tsr_tensor *roots = room(TSR_COMPLEX128, PAIR), *vectors = room(TSR_COMPLEX128, SQUARE);
    check_ok(tsr_eig(roots, vectors, TENSOR(SQUARE, 1, 3, 0, 5)));
    test_expect(vectors, TEST_ARRAY(TSR_COMPLEX128, SQUARE, 1, 0.6L, 0, 0.8L), CLOSE, "the eigenvectors");
    check_ok(tsr_eigvals(roots, TENSOR(SQUARE, 2, 3, 0, 7)));
    test_expect(roots, TEST_ARRAY(TSR_COMPLEX128, PAIR, 2, 7), CLOSE, "the eigenvalues");
    tsr_tensor *u = room(TSR_FLOAT64, TEST_SHAPE(2, 1)), *s = room(TSR_FLOAT64, TEST_SHAPE(1));
    check_ok(tsr_truncated_svd(u, s, room(TSR_FLOAT64, TEST_SHAPE(1, 2)), a, NULL));
    EXPECT(u, TEST_SHAPE(2, 1), 0.6L, 0.8L);
    const tsr_linalg_options *coarse = TSR_OPTIONS(tsr_linalg_options, .rtol = tsr_number_real(0.6));
    tsr_tensor *rank = room(TSR_INT64, TEST_SCALAR), *inverse = room(TSR_FLOAT64, SQUARE);
    check_ok(tsr_matrix_rank(rank, a, coarse));
    test_expect(rank, TEST_ARRAY(TSR_INT64, TEST_SCALAR, 1), 0, "the rank");
    check_ok(tsr_pinv(inverse, a, coarse));
    EXPECT(inverse, SQUARE, 0.0072L, 0.0096L, 0.0096L, 0.0128L);
    check_ok(tsr_vector_norm(values, a, tsr_number_real(INFINITY), TSR_AXES(0)));
    EXPECT(values, PAIR, 34, 41);
    check_ok(tsr_vector_norm(one, a, tsr_number_int(1), TSR_NO_AXES));
    EXPECT(one, TEST_SCALAR, 99);
    check_ok(tsr_matrix_norm(one, a, TSR_NORM_NUCLEAR));
    EXPECT(one, TEST_SCALAR, 75);
    test_release_all();
}

/* Only the last rank has the singular matrix. The plan then runs warm, fails, and runs again. */
static void a_failure_reaches_all_ranks_and_changes_nothing(void **state)
{
    (void)state;
    enum { COUNT = 2000 };
    test_array *matrices = test_array_zeros(TSR_FLOAT64, TEST_SHAPE(COUNT, 2, 2));
    for (int64_t i = 0; i < matrices->count; i++) matrices->at[i] = i % 4 == 0 || i % 4 == 3 ? 2 : 0;
    tsr_tensor *regular = test_tensor(matrices);
    test_array *inverses = test_array_cast(TSR_FLOAT64, matrices);
    for (int64_t i = 0; i < inverses->count; i++) inverses->at[i] /= 4;
    matrices->at[matrices->count - 1] = 0;
    tsr_tensor *singular = test_tensor(matrices), *a = test_tensor(matrices), *out = test_tensor(matrices);
    check_error(tsr_inv(a, a), TSR_ERR_LINALG, "the matrix at (1999,) is singular: the pivot in column 1 is 0");
    test_expect(a, matrices, 0, "the operand");
    tsr_plan *plan = NULL;
    check_ok(tsr_plan_begin(test_context(), &plan));
    check_ok(tsr_inv(out, a));
    check_ok(tsr_plan_end(plan));
    for (int run = 0; run < 5; run++) {
        check_ok(tsr_copy(a, run == 3 ? singular : regular));
        check_equal(tsr_plan_run(plan), run == 3 ? TSR_ERR_LINALG : TSR_OK);
        test_expect(out, inverses, 0, "the inverses");
    }
    tsr_plan_release(plan);
    test_release_all();
}

static void every_rank_has_the_same_bits_of_a_small_result(void **state)
{
    (void)state;
    skip_if_slow();
    enum { ORDER = 60 };
    double own[ORDER * ORDER], first[ORDER * ORDER];
    tsr_plan *plan = NULL;
    tsr_tensor *r = NULL;
    const void *block = NULL;
    check_ok(tsr_plan_create(test_context(), "r = linalg.inv(linalg.eigh(random((60, 60), 1))[1])", &plan));
    check_ok(tsr_plan_run(plan));
    check_ok(tsr_plan_get(plan, "r", &r));
    check_equal(tsr_shared_count(tsr_tensor_local(r)), ORDER * ORDER);
    check_ok(tsr_shared_read(tsr_tensor_local(r), TSR_HOST, &block));
    memcpy(own, block, sizeof own);
    memcpy(first, block, sizeof first);
    MPI_Bcast(first, ORDER * ORDER, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    int differences = 0;
    for (int i = 0; i < ORDER * ORDER; i++) differences += own[i] != first[i];
    check_equal(differences, 0);
    tsr_tensor_release(r);
    tsr_plan_release(plan);
}

static void bad_arguments_are_refused(void **state)
{
    (void)state;
    tsr_tensor *a = TENSOR(SQUARE, 2, 1, 1, 2), *v = TENSOR(PAIR, 1, 2);
    check_error(tsr_inv(v, a), TSR_ERR_SHAPE, "(2, 2)");
    check_error(tsr_inv(a, NULL), TSR_ERR_ARGUMENT, "NULL");
    check_error(tsr_eigh(v, NULL, a, NULL), TSR_ERR_ARGUMENT, "NULL");
    check_error(tsr_inv(a, room(TSR_INT32, SQUARE)), TSR_ERR_DTYPE, "int32");
    check_error(tsr_solve(v, a, room(TSR_FLOAT32, PAIR)), TSR_ERR_DTYPE, "float32");
    check_error(tsr_lstsq(v, a, room(TSR_FLOAT32, PAIR), NULL), TSR_ERR_DTYPE, "float32");
    check_error(tsr_eigvals(v, a), TSR_ERR_DTYPE, "complex128");
    check_error(tsr_matrix_norm(v, a, (tsr_norm)9), TSR_ERR_ARGUMENT, "no norm");
    if (test_ranks() > 1)
        check_error(tsr_solve_triangular(v, a, v, TSR_OPTIONS(tsr_linalg_options, .upper = test_is_last())),
                    TSR_ERR_MISMATCH, "upper");
    test_release_all();
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(systems_have_their_solutions),
                                       cmocka_unit_test(factors_follow_the_rule_of_signs),
                                       cmocka_unit_test(values_ranks_and_norms_are_found),
                                       cmocka_unit_test(a_failure_reaches_all_ranks_and_changes_nothing),
                                       cmocka_unit_test(every_rank_has_the_same_bits_of_a_small_result),
                                       cmocka_unit_test(bad_arguments_are_refused)};
    return test_ranks_main("linalg", tests, TEST_COUNT(tests));
}

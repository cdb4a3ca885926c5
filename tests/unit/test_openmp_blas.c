/* Products beside an OpenMP build of OpenBLAS. This program replaces calls of the installed one, to play both the
 * releases that overwrite OpenMP's thread count and those that heed nothing else. */
#include <cblas.h>
#include <dlfcn.h>
#include <omp.h>
#include <stdatomic.h>
#include <tessera/tessera.h>

#include "tests/support/check.h"

enum { BLAS_THREADS = 3, HOST_THREADS = 5, ORDER = 300 };
static int blas_threads = BLAS_THREADS;
static atomic_int products, threaded_products;

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int openblas_get_num_threads(void)
{
    return blas_threads;
}

void openblas_set_num_threads(int threads)
{
    blas_threads = threads;
    omp_set_num_threads(threads);
}

void cblas_dgemm(enum CBLAS_ORDER order, enum CBLAS_TRANSPOSE op_a, enum CBLAS_TRANSPOSE op_b, blasint m, blasint n,
                 blasint k, double alpha, const double *a, blasint lda, const double *b, blasint ldb, double beta,
                 double *c, blasint ldc)
{
    __typeof__(&cblas_dgemm) multiply = NULL;
    *(void **)&multiply = dlsym(RTLD_NEXT, __func__);
    products++;
    threaded_products += !omp_in_parallel() && omp_get_max_threads() > 1;
    multiply(order, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static void multiply_on(int threads)
{
    tsr_context *ctx = NULL;
    tsr_plan *plan = NULL;
    tsr_tensor *c = NULL;
    check_ok(tsr_context_create_engine(TSR_OPTIONS(tsr_context_options, .device = "native", .threads = threads), &ctx));
    check_ok(tsr_tensor_create(ctx, TSR_FLOAT64, TSR_SHAPE(ORDER, ORDER), &c));
    check_ok(tsr_plan_create(ctx, "c[...] = random(c.shape, 1) @ random(c.shape, 2)", &plan));
    check_ok(tsr_plan_bind(plan, "c", c));
    check_ok(tsr_plan_run(plan));
    tsr_plan_release(plan);
    tsr_tensor_release(c);
    tsr_context_release(ctx);
}

static void blas_starts_no_team_and_the_host_keeps_its_counts(void **state)
{
    (void)state;
    const int blas_counts[] = {BLAS_THREADS, 1};
    for (int i = 0; i < 2; i++)
        for (int threads = 1; threads <= 2; threads++) {
            blas_threads = blas_counts[i];
            omp_set_num_threads(HOST_THREADS);
            products = 0;
            multiply_on(threads);
            check_true(products > 0 && threaded_products == 0);
            check_equal(blas_threads, blas_counts[i]);
            check_equal(omp_get_max_threads(), HOST_THREADS);
        }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(blas_starts_no_team_and_the_host_keeps_its_counts)};
    return cmocka_run_group_tests_name("OpenMP builds of OpenBLAS", tests, NULL, NULL);
}

/* Block-cyclic copies, against ScaLAPACK's own idea of the layout. */
#include "tests/support/field.h"

/* ScaLAPACK has no header. */
void Cblacs_get(int context, int what, int *value);
void Cblacs_gridinit(int *context, const char *order, int rows, int columns);
void Cblacs_gridinfo(int context, int *rows, int *columns, int *row, int *column);
void Cblacs_gridexit(int context);
int numroc_(const int *n, const int *block, const int *place, const int *source, const int *places);
void descinit_(int *descriptor, const int *m, const int *n, const int *mb, const int *nb, const int *rsrc,
               const int *csrc, const int *context, const int *leading, int *info);
void pdelset_(double *a, const int *i, const int *j, const int *descriptor, const double *value);
void pdgemm_(const char *transa, const char *transb, const int *m, const int *n, const int *k, const double *alpha,
             const double *a, const int *ia, const int *ja, const int *desca, const double *b, const int *ib,
             const int *jb, const int *descb, const double *beta, double *c, const int *ic, const int *jc,
             const int *descc);

typedef struct grid {
    int context, rows, columns, row, column;
} grid;

typedef struct matrix {
    int descriptor[9];
    int64_t length;
    double *local;
} matrix;

#define ON(g) (g).rows, (g).columns, (g).row, (g).column

/* It may leave ranks out. */
static grid open_grid(test_random *random)
{
    grid g = {.rows = (int)test_random_int(random, 1, test_ranks() < 3 ? test_ranks() : 3)};
    Cblacs_get(-1, 0, &g.context);
    Cblacs_gridinit(&g.context, test_random_int(random, 0, 1) ? "Row" : "Col", g.rows, test_ranks() / g.rows);
    Cblacs_gridinfo(g.context, &g.rows, &g.columns, &g.row, &g.column);
    return g;
}

static matrix create_matrix(const grid *g, int m, int n, test_random *random)
{
    int drawn[4];
    for (int i = 0; i < 4; i++) drawn[i] = (int)test_random_int(random, 1, 8);
    matrix made = {.length = 0};
    int info = 0;
    if (g->row >= 0) {
        const int source[] = {drawn[2] % g->rows, drawn[3] % g->columns};
        const int leading = numroc_(&m, &drawn[0], &g->row, &source[0], &g->rows) + 1 + g->column;
        descinit_(made.descriptor, &m, &n, &drawn[0], &drawn[1], &source[0], &source[1], &g->context, &leading, &info);
        made.length = (int64_t)leading * numroc_(&n, &drawn[1], &g->column, &source[1], &g->columns);
    }
    check_equal(info, 0);
    made.local = test_allocate((size_t)(made.length + 1) * sizeof(double));
    return made;
}

static void elements_lie_where_scalapack_puts_them(void **state)
{
    (void)state;
    test_random random = {1};
    for (int trial = 0; trial < 12; trial++) {
        const grid g = open_grid(&random);
        const int m = (int)test_random_int(&random, 1, 40), n = (int)test_random_int(&random, 1, 40);
        const test_array *values = test_array_random(TSR_FLOAT64, TEST_SHAPE(m, n), &random, 1, 9999);
        const matrix theirs = create_matrix(&g, m, n, &random);
        for (int at = 0; g.row >= 0 && at < m * n; at++)
            pdelset_(theirs.local, &(int){at / n + 1}, &(int){at % n + 1}, theirs.descriptor,
                     &(double){(double)creall(values->at[at])});
        const test_block block = test_block_random(values->shape, &random);
        test_field *field = test_field_create(TSR_FLOAT64, &block, 1, TSR_ON_HOST, &random);
        check_ok(tsr_tensor_from_block_cyclic(field->tensor, theirs.descriptor, ON(g), theirs.local));
        check_true(test_tensor_holds(field->tensor, values));

        double *ours = test_allocate((size_t)(theirs.length + 1) * sizeof *ours);
        check_ok(tsr_tensor_to_block_cyclic(field->tensor, theirs.descriptor, ON(g), ours));
        bool is_same = true;
        for (int64_t i = 0; i <= theirs.length; i++) is_same &= ours[i] == theirs.local[i];
        check_that(is_same, "trial %d", trial);
        test_field_release(field);
        if (g.row >= 0) Cblacs_gridexit(g.context);
        test_free_all();
    }
}

/* The elements are small multiples of an eighth, so the product is exact. */
static void pdgemm_multiplies_what_tessera_hands_it(void **state)
{
    (void)state;
    test_random random = {2};
    const int m = 37, n = 29, k = 43, one = 1;
    const grid g = open_grid(&random);
    const test_array *a = test_array_random(TSR_FLOAT64, TEST_SHAPE(m, k), &random, -9, 9);
    const test_array *b = test_array_random(TSR_FLOAT64, TEST_SHAPE(n, k), &random, -9, 9);
    test_array *want = test_array_zeros(TSR_FLOAT64, TEST_SHAPE(m, n));
    for (int at = 0; at < m * n; at++)
        for (int i = 0; i < k; i++) want->at[at] += a->at[at / n * k + i] * b->at[at % n * k + i];

    tsr_tensor *left = NULL, *right = NULL, *transposed = NULL, *product = NULL;
    check_ok(
        tsr_tensor_from_array(test_context(), TSR_FLOAT64, TSR_SHAPE(m, k), TSR_ROW_MAJOR, test_array_pack(a), &left));
    check_ok(
        tsr_tensor_from_array(test_context(), TSR_FLOAT64, TSR_SHAPE(n, k), TSR_ROW_MAJOR, test_array_pack(b), &right));
    check_ok(tsr_tensor_transpose(right, TSR_NO_AXES, &transposed));
    check_ok(tsr_tensor_create(test_context(), TSR_FLOAT64, TSR_SHAPE(m, n), &product));
    const matrix x = create_matrix(&g, m, k, &random);
    const matrix y = create_matrix(&g, k, n, &random);
    const matrix z = create_matrix(&g, m, n, &random);
    check_ok(tsr_tensor_to_block_cyclic(left, x.descriptor, ON(g), x.local));
    check_ok(tsr_tensor_to_block_cyclic(transposed, y.descriptor, ON(g), y.local));
    if (g.row >= 0) {
        pdgemm_("N", "N", &m, &n, &k, &(double){1}, x.local, &one, &one, x.descriptor, y.local, &one, &one,
                y.descriptor, &(double){0}, z.local, &one, &one, z.descriptor);
        Cblacs_gridexit(g.context);
    }
    check_ok(tsr_tensor_from_block_cyclic(product, z.descriptor, ON(g), z.local));
    check_true(test_tensor_holds(product, want));
    tsr_tensor_release(product);
    tsr_tensor_release(transposed);
    tsr_tensor_release(right);
    tsr_tensor_release(left);
    test_free_all();
}

/* BLACS gives out its lowest free context, so one that Tessera had kept would change the number of the next. */
static int next_context(void)
{
    int context = 0;
    Cblacs_get(-1, 0, &context);
    Cblacs_gridinit(&context, "Row", 1, test_ranks());
    Cblacs_gridexit(context);
    return context;
}

/* Under this limit, the matrix is large. */
static void tesseras_own_contexts_are_freed_even_after_a_failure(void **state)
{
    (void)state;
    const int before = next_context();
    tsr_context *ctx = NULL;
    tsr_tensor *a = NULL;
    check_ok(tsr_context_create(MPI_COMM_WORLD, TSR_OPTIONS(tsr_context_options, .memory_limit = 4 << 20), &ctx));
    check_ok(tsr_tensor_create(ctx, TSR_FLOAT64, TSR_SHAPE(190, 190), &a));
    check_ok(tsr_eye(a, 0));
    check_ok(tsr_inv(a, a));
    check_ok(tsr_eye(a, 1));
    check_error(tsr_inv(a, a), TSR_ERR_LINALG, "singular");
    check_equal(next_context(), before);
    tsr_tensor_release(a);
    tsr_context_release(ctx);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(elements_lie_where_scalapack_puts_them),
                                       cmocka_unit_test(pdgemm_multiplies_what_tessera_hands_it),
                                       cmocka_unit_test(tesseras_own_contexts_are_freed_even_after_a_failure)};
    return test_ranks_main("scalapack", tests, TEST_COUNT(tests));
}

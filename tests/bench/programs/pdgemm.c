/* ScaLAPACK's pdgemm, at the best of several block sizes on a row and on a column of ranks. It takes a row-major matrix
 * for its column-major transpose, and so computes c' = b' a'. */
#include <math.h>
#include <stdlib.h>

#include "tests/bench/support/bench.h"

void Cblacs_get(int context, int what, int *value);
void Cblacs_gridinit(int *context, const char *order, int rows, int columns);
void Cblacs_gridexit(int context);
int numroc_(const int *n, const int *block, const int *process, const int *first, const int *processes);
void pdgemm_(const char *, const char *, const int *m, const int *n, const int *k, const double *alpha, const double *a,
             const int *, const int *, const int *a_form, const double *b, const int *, const int *, const int *b_form,
             const double *beta, double *c, const int *, const int *, const int *c_form);

enum { FORM_ROWS = 2, FORM_COLUMNS = 3, FORM_LEADING = 8, FORM_SIZE = 9 };

typedef struct matrix {
    const bench_array *array;
    int form[FORM_SIZE], rows, columns;
    double *data;
} matrix;

typedef struct product {
    int context, block, grid[2], place[2];
    matrix a, b, c;
} product;

static int64_t global_index(const product *p, int side, int local)
{
    return ((int64_t)local / p->block * p->grid[side] + p->place[side]) * p->block + local % p->block;
}

/* The elements of a local column from row `row` to the end of its block. */
static bench_block run_at(const product *p, const matrix *m, int row, int column)
{
    return (bench_block){m->array,
                         {global_index(p, 1, column), global_index(p, 0, row)},
                         {1, m->rows - row < p->block ? m->rows - row : p->block},
                         m->data + (ptrdiff_t)column * m->rows + row};
}

static matrix make_matrix(const product *p, const bench_array *array, int pattern)
{
    const int rows = (int)array->shape[1], columns = (int)array->shape[0], first = 0;
    matrix m = {array,
                {1, p->context, rows, columns, p->block, p->block},
                numroc_(&rows, &p->block, &p->place[0], &first, &p->grid[0]),
                numroc_(&columns, &p->block, &p->place[1], &first, &p->grid[1]),
                NULL};
    m.form[FORM_LEADING] = m.rows > 0 ? m.rows : 1;
    m.data = bench_allocate((size_t)m.rows * (size_t)m.columns * sizeof(double));
    for (int column = 0; column < m.columns && pattern >= 0; column++)
        for (int row = 0; row < m.rows; row += p->block) {
            const bench_block run = run_at(p, &m, row, column);
            bench_fill(&run, pattern);
        }
    return m;
}

static void multiply(void *state)
{
    const product *p = state;
    const int one = 1;
    pdgemm_("N", "N", &p->c.form[FORM_ROWS], &p->c.form[FORM_COLUMNS], &p->a.form[FORM_ROWS], &(double){1}, p->b.data,
            &one, &one, p->b.form, p->a.data, &one, &one, p->a.form, &(double){0}, p->c.data, &one, &one, p->c.form);
}

static void check(void *state, bench_checksum *part)
{
    const product *p = state;
    for (int column = 0; column < p->c.columns; column++)
        for (int row = 0; row < p->c.rows; row += p->block) {
            const bench_block run = run_at(p, &p->c, row, column);
            bench_add_checksum(&run, part);
        }
}

static void note(void *state, char *text, size_t size)
{
    const product *p = state;
    snprintf(text, size, "pdgemm is best with blocks of %d on %d x %d ranks", p->block, p->grid[0], p->grid[1]);
}

/* Setting s has blocks of 32 << s / 2, with the ranks along side s % 2. */
static product make_product(const bench_work *work, int setting)
{
    product p = {.block = 32 << setting / 2, .grid = {1, 1}};
    p.grid[setting % 2] = work->ranks;
    p.place[setting % 2] = work->rank;
    Cblacs_get(-1, 0, &p.context);
    Cblacs_gridinit(&p.context, "R", p.grid[0], p.grid[1]);
    p.a = make_matrix(&p, &work->inputs[0], 0);
    p.b = make_matrix(&p, &work->inputs[1], 1);
    p.c = make_matrix(&p, &work->outputs[0], -1);
    return p;
}

static void release_product(const product *p)
{
    free(p->a.data);
    free(p->b.data);
    free(p->c.data);
    Cblacs_gridexit(p->context);
}

int main(int argc, char **argv)
{
    enum { SETTINGS = 10 };
    const bench_work work = bench_start(argc, argv);
    product p;
    const bench_side side = {.name = "pdgemm", .state = &p, .run = multiply, .check = check, .note = note};
    int best = 0;
    double least = INFINITY;
    for (int setting = 0; setting < SETTINGS; setting++) {
        p = make_product(&work, setting);
        const double seconds = bench_sample(&side, 1);
        if (seconds < least) best = setting;
        least = fmin(least, seconds);
        release_product(&p);
    }
    p = make_product(&work, best);
    bench_race(&side, 1);
    release_product(&p);
    MPI_Finalize();
    return 0;
}

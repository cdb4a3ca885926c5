/* TSQR within a rank (Demmel, Grigori, Hoemmen and Langou, "Communication-optimal parallel and sequential QR and LU
 * factorizations"). Chunks that fit a cache are factored by Householder's method, and so is the stack of their R.
 *
 * A factored chunk stays where its rows of Q will be: the reflectors V below the diagonal, and on and above it the
 * triangle T for which Q = I - V T V^H. The chunks do not depend on the threads, and so neither do the bits.
 *
 * The Q of a stack of triangles is a stack of triangles, which halves the work of multiplying by it. So no chunk starts
 * within a square of its matrix. */
#include <string.h>

#include "backends/native/contract_blas.h"
#include "backends/native/lapack.h"
#include "backends/native/matrices.h"

/* One level of the tree. `stack` has a square for each chunk: its R, and later what its Q is multiplied by. */
typedef struct level {
    const tsr_native_state *state;
    const tsr_tall_qr *problem;
    int64_t rows, chunks;
    const char *a;
    char *q, *stack;
} level;

typedef struct chunk {
    const tsr_lapack *lapack;
    size_t size, offset;
    int rows, n;
    char *square;             /* This is the chunk's part of the stack. */
    char *t, *w, *reflectors; /* These are the thread's scratch. */
} chunk;

static size_t square_bytes(const tsr_tall_qr *problem)
{
    return (size_t)(problem->columns * problem->columns) * tsr_dtype_size(problem->dtype);
}

static int64_t first_row(const level *job, int64_t index)
{
    const int64_t columns = job->problem->columns;
    return index == job->chunks ? job->rows : tsr_native_share(job->rows / columns, index, job->chunks) * columns;
}

static chunk find_chunk(const level *job, int64_t index, int thread)
{
    const tsr_tall_qr *problem = job->problem;
    const size_t size = tsr_dtype_size(problem->dtype), row_bytes = (size_t)problem->columns * size;
    const size_t spacing = tsr_native_whole_lines(square_bytes(problem));
    const int64_t first = first_row(job, index), rows = first_row(job, index + 1) - first;
    char *scratch = job->state->own[thread].data;
    return (chunk){tsr_lapack_for(problem->dtype),
                   size,
                   .offset = (size_t)first * row_bytes,
                   .rows = (int)rows,
                   .n = (int)problem->columns,
                   .square = job->stack + (size_t)index * square_bytes(problem),
                   .t = scratch,
                   .w = scratch + spacing,
                   .reflectors = scratch + 2 * spacing};
}

static char *entry_of(const chunk *c, char *matrix, int rows, int row, int column)
{
    return matrix + ((size_t)column * (size_t)rows + (size_t)row) * c->size;
}

/* Write out the ones and the zeros that a square of reflectors implies. */
static void complete_reflectors(const chunk *c, char *square, int order)
{
    for (int j = 0; j < order; j++) {
        memset(entry_of(c, square, order, 0, j), 0, (size_t)j * c->size);
        memcpy(entry_of(c, square, order, j, j), c->lapack->one, c->size);
    }
}

/* Factor the chunk's columns from `first` to `end`, and find their part of T, by halves (Elmroth and Gustavson).
 * LAPACK's geqrt3 does the same, but halves down to single columns and at odd places, where gemm is slow. */
static void factor_columns(const chunk *c, int first, int end)
{
    enum { MOST_UNBLOCKED = 12, GRAIN = 4 };
    const tsr_lapack *lapack = c->lapack;
    const int *step = &c->rows, rows = c->rows - first, width = end - first;
    char *left = entry_of(c, c->reflectors, c->rows, first, first), *left_t = entry_of(c, c->t, c->n, first, first);
    if (width <= MOST_UNBLOCKED) {
        lapack->geqrt2(&rows, &width, left, step, left_t, &c->n, &(int){0});
        return;
    }
    const int n1 = (width / 2 + GRAIN - 1) / GRAIN * GRAIN, n2 = width - n1, middle = first + n1, rest = c->rows - end;
    char *right = entry_of(c, left, c->rows, 0, n1);
    factor_columns(c, first, middle);
    lapack->larfb("L", "C", "F", "C", &rows, &n2, &n1, left, step, left_t, &c->n, right, step, c->w, &n2, 1, 1, 1, 1);
    factor_columns(c, middle, end);

    /* The corner of T is -T1 V1^H V2 T2. */
    char *corner = entry_of(c, left_t, c->n, 0, n1), *right_t = entry_of(c, left_t, c->n, n1, n1);
    for (int j = 0; j < n2; j++)
        memcpy(entry_of(c, c->w, n2, 0, j), entry_of(c, right, c->rows, n1, j), (size_t)n2 * c->size);
    complete_reflectors(c, c->w, n2);
    lapack->gemm("C", "N", &n1, &n2, &n2, lapack->one, entry_of(c, left, c->rows, n1, 0), step, c->w, &n2, lapack->zero,
                 corner, &c->n, 1, 1);
    lapack->gemm("C", "N", &n1, &n2, &rest, lapack->one, entry_of(c, left, c->rows, width, 0), step,
                 entry_of(c, right, c->rows, width, 0), step, lapack->one, corner, &c->n, 1, 1);
    lapack->trmm("L", "U", "N", "N", &n1, &n2, lapack->minus_one, left_t, &c->n, corner, &c->n, 1, 1, 1, 1);
    lapack->trmm("R", "U", "N", "N", &n1, &n2, lapack->one, right_t, &c->n, corner, &c->n, 1, 1, 1, 1);
}

static void factor_chunks(void *argument, int thread, int threads)
{
    const level *job = argument;
    const int64_t end = tsr_native_share(job->chunks, thread + 1, threads);
    for (int64_t index = tsr_native_share(job->chunks, thread, threads); index < end; index++) {
        const chunk c = find_chunk(job, index, thread);
        tsr_transpose(c.size, c.rows, c.n, c.reflectors, c.rows, job->a + c.offset, c.n);
        factor_columns(&c, 0, c.n);
        tsr_take_triangle(c.size, c.n, c.square, c.reflectors, c.rows);
        if (!job->q) continue;
        for (int j = 0; j < c.n; j++)
            memcpy(entry_of(&c, c.reflectors, c.rows, 0, j), entry_of(&c, c.t, c.n, 0, j), (size_t)(j + 1) * c.size);
        tsr_transpose(c.size, c.n, c.rows, job->q + c.offset, c.n, c.reflectors, c.rows);
    }
}

/* With C as the chunk's square, its rows become [C; 0] - V W, where W = T V^H [C; 0]. Both C and W are triangles. */
static void expand_chunks(void *argument, int thread, int threads)
{
    const level *job = argument;
    const int64_t end = tsr_native_share(job->chunks, thread + 1, threads);
    for (int64_t index = tsr_native_share(job->chunks, thread, threads); index < end; index++) {
        const chunk c = find_chunk(job, index, thread);
        const tsr_lapack *lapack = c.lapack;
        const size_t top_bytes = square_bytes(job->problem);
        char *q = job->q + c.offset;
        tsr_transpose(c.size, c.n, c.n, c.t, c.n, q, c.n);
        tsr_transpose(c.size, c.n, c.n, c.w, c.n, c.square, c.n);
        lapack->trmm("L", "L", "C", "U", &c.n, &c.n, lapack->one, c.t, &c.n, c.w, &c.n, 1, 1, 1, 1);
        lapack->trmm("L", "U", "N", "N", &c.n, &c.n, lapack->one, c.t, &c.n, c.w, &c.n, 1, 1, 1, 1);
        complete_reflectors(&c, c.t, c.n);
        memcpy(q, c.square, top_bytes);
        lapack->gemm("T", "T", &c.n, &c.n, &c.n, lapack->minus_one, c.w, &c.n, c.t, &c.n, lapack->one, q, &c.n, 1, 1);
        const int rest = c.rows - c.n;
        lapack->trmm("L", "U", "T", "N", &c.n, &rest, lapack->minus_one, c.w, &c.n, q + top_bytes, &c.n, 1, 1, 1, 1);
    }
}

static level level_above(const level *below)
{
    level above = *below;
    above.rows = below->chunks * below->problem->columns;
    above.chunks = tsr_tall_qr_chunks(below->problem, above.rows);
    above.a = below->stack;
    above.q = below->q ? below->stack : NULL;
    above.stack = below->stack + (size_t)below->chunks * square_bytes(below->problem);
    return above;
}

static void run_level(level *job, tsr_native_work *work)
{
    const int threads = (int)tsr_min64(job->chunks, job->state->setup.threads);
    tsr_native_parallel(job->state, threads, work, job);
}

static void factor(level job, void *r)
{
    for (run_level(&job, factor_chunks); job.chunks > 1; run_level(&job, factor_chunks)) job = level_above(&job);
    memcpy(r, job.stack, square_bytes(job.problem));
}

static void expand(level job, const void *square)
{
    const tsr_tall_qr *problem = job.problem;
    const size_t size = tsr_dtype_size(problem->dtype);
    if (job.chunks > 1) {
        expand(level_above(&job), square);
    } else if (square) {
        memcpy(job.stack, square, square_bytes(problem));
    } else {
        memset(job.stack, 0, square_bytes(problem));
        for (int64_t i = 0; i < problem->columns; i++)
            memcpy(job.stack + (size_t)(i * (problem->columns + 1)) * size, tsr_lapack_for(problem->dtype)->one, size);
    }
    run_level(&job, expand_chunks);
}

static tsr_status prepare(void *state, const void *problem, void **prepared)
{
    const tsr_native_state *native = state;
    const tsr_tall_qr *tall = problem;
    const int64_t chunks = tsr_tall_qr_chunks(tall, tall->rows);
    int64_t most_rows = 0;
    for (int64_t rows = tall->rows, count = 2; count > 1; rows = count * tall->columns) {
        count = tsr_tall_qr_chunks(tall, rows);
        most_rows = tsr_max64(most_rows, rows / count + 2 * tall->columns);
    }
    const size_t chunk_bytes = (size_t)(most_rows * tall->columns) * tsr_dtype_size(tall->dtype);
    const size_t bytes = 2 * tsr_native_whole_lines(square_bytes(tall)) + chunk_bytes;
    const int threads = (int)tsr_min64(chunks, native->setup.threads);
    TSR_TRY(tsr_blas_prepare(threads));
    return tsr_native_workers_prepare(state, threads, bytes, prepared);
}

static char *address_at(const tsr_memory *buffers, int buffer, size_t offset)
{
    return buffer < 0 ? NULL : (char *)tsr_native_address(buffers, buffer) + offset;
}

static tsr_status run(void *state, const void *problem, void *prepared, const tsr_memory *buffers,
                      const tsr_element *scalars)
{
    (void)prepared, (void)scalars;
    const tsr_tall_qr *tall = problem;
    const size_t matrix_bytes = (size_t)(tall->rows * tall->columns) * tsr_dtype_size(tall->dtype);
    const tsr_memory tree = buffers[tall->tree];
    tsr_blas_enter(1);
    for (size_t i = 0; i < (size_t)tall->batch; i++) {
        const level lowest = {state,
                              tall,
                              tall->rows,
                              tsr_tall_qr_chunks(tall, tall->rows),
                              address_at(buffers, tall->a, i * matrix_bytes),
                              address_at(buffers, tall->q, i * matrix_bytes),
                              (char *)tree.base + tree.offset + i * tsr_tall_qr_tree_bytes(tall)};
        if (tall->is_second_half)
            expand(lowest, address_at(buffers, tall->factor, i * square_bytes(tall)));
        else
            factor(lowest, address_at(buffers, tall->r, i * square_bytes(tall)));
    }
    tsr_blas_leave();
    return TSR_OK;
}

const tsr_routine tsr_native_tall_qr = {TSR_ROUTINE_TALL_QR, prepare, run, tsr_native_workers_release,
                                        tsr_native_workers_bytes};

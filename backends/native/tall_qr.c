/* TSQR within a rank (Demmel, Grigori, Hoemmen and Langou, "Communication-optimal parallel and sequential QR and LU
 * factorizations"). Chunks that fit a cache are factored by Householder's method, and so is the stack of their R.
 *
 * A factored chunk stays where its rows of Q will be, by columns: the reflectors V below the diagonal, and on and above
 * it the triangle T for which Q = I - V T V^H. The chunks do not depend on the threads, and so neither do the bits. */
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
    size_t size, offset, bytes;
    int rows, n;
    char *square;             /* This is the chunk's part of the stack. */
    char *t, *w, *reflectors; /* These are the thread's scratch. */
} chunk;

static size_t square_bytes(const tsr_tall_qr *problem)
{
    return (size_t)(problem->columns * problem->columns) * tsr_dtype_size(problem->dtype);
}

static chunk find_chunk(const level *job, int64_t index, int thread)
{
    const tsr_tall_qr *problem = job->problem;
    const size_t size = tsr_dtype_size(problem->dtype), row_bytes = (size_t)problem->columns * size;
    const size_t spacing = tsr_native_whole_lines(square_bytes(problem));
    const int64_t first = tsr_native_share(job->rows, index, job->chunks);
    const int64_t rows = tsr_native_share(job->rows, index + 1, job->chunks) - first;
    char *scratch = job->state->own[thread].data;
    return (chunk){tsr_lapack_for(problem->dtype),
                   size,
                   .offset = (size_t)first * row_bytes,
                   .bytes = (size_t)rows * row_bytes,
                   .rows = (int)rows,
                   .n = (int)problem->columns,
                   .square = job->stack + (size_t)index * square_bytes(problem),
                   .t = scratch,
                   .w = scratch + spacing,
                   .reflectors = scratch + 2 * spacing};
}

static char *column_of(const chunk *c, char *matrix, int rows, int column)
{
    return matrix + (size_t)column * (size_t)rows * c->size;
}

static void factor_chunks(void *argument, int thread, int threads)
{
    const level *job = argument;
    const int64_t end = tsr_native_share(job->chunks, thread + 1, threads);
    for (int64_t index = tsr_native_share(job->chunks, thread, threads); index < end; index++) {
        const chunk c = find_chunk(job, index, thread);
        int info = 0;
        tsr_transpose(c.size, c.rows, c.n, c.reflectors, c.rows, job->a + c.offset, c.n);
        c.lapack->geqrt3(&c.rows, &c.n, c.reflectors, &c.rows, c.t, &c.n, &info);
        tsr_take_triangle(c.size, c.n, c.square, c.reflectors, c.rows);
        if (!job->q) continue;
        for (int j = 0; j < c.n; j++)
            memcpy(column_of(&c, c.reflectors, c.rows, j), column_of(&c, c.t, c.n, j), (size_t)(j + 1) * c.size);
        memcpy(job->q + c.offset, c.reflectors, c.bytes);
    }
}

/* With C as the chunk's square, its rows become [C; 0] - V W, where W = T V^H [C; 0]. */
static void expand_chunks(void *argument, int thread, int threads)
{
    const level *job = argument;
    const int64_t end = tsr_native_share(job->chunks, thread + 1, threads);
    for (int64_t index = tsr_native_share(job->chunks, thread, threads); index < end; index++) {
        const chunk c = find_chunk(job, index, thread);
        const tsr_lapack *lapack = c.lapack;
        const size_t top_bytes = square_bytes(job->problem);
        char *q = job->q + c.offset;
        memcpy(c.reflectors, q, c.bytes);
        tsr_transpose(c.size, c.n, c.n, c.w, c.n, c.square, c.n);
        lapack->trmm("L", "L", "C", "U", &c.n, &c.n, lapack->one, c.reflectors, &c.rows, c.w, &c.n, 1, 1, 1, 1);
        lapack->trmm("L", "U", "N", "N", &c.n, &c.n, lapack->one, c.reflectors, &c.rows, c.w, &c.n, 1, 1, 1, 1);
        for (int j = 0; j < c.n; j++) {
            char *column = column_of(&c, c.reflectors, c.rows, j);
            memset(column, 0, (size_t)j * c.size);
            memcpy(column + (size_t)j * c.size, lapack->one, c.size);
        }
        memcpy(q, c.square, top_bytes);
        memset(q + top_bytes, 0, c.bytes - top_bytes);
        lapack->gemm("T", "T", &c.n, &c.rows, &c.n, lapack->minus_one, c.w, &c.n, c.reflectors, &c.rows, lapack->one, q,
                     &c.n, 1, 1);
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
        most_rows = tsr_max64(most_rows, (rows + count - 1) / count);
    }
    const size_t chunk_bytes = (size_t)(most_rows * tall->columns) * tsr_dtype_size(tall->dtype);
    const size_t bytes = 2 * tsr_native_whole_lines(square_bytes(tall)) + chunk_bytes;
    return tsr_native_workers_prepare(state, (int)tsr_min64(chunks, native->setup.threads), bytes, prepared);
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

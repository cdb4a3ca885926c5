/* Batches of matrices by LAPACK. The threads share a batch, and OpenBLAS's own share a matrix that is alone. */
#include "backends/native/matrices.h"

#include <inttypes.h>
#include <string.h>

#include "backends/native/contract_blas.h"
#include "kernels/cpu/block.h"
#include "src/base/heap.h"

enum { WORK_PER_THREAD = 1 << 18, TILE = 64 };

tsr_native_matrices tsr_native_matrices_locate(const tsr_native_state *state, const tsr_matrices *problem,
                                               const tsr_memory *buffers)
{
    const int64_t column_bytes = problem->rows * (int64_t)tsr_dtype_size(problem->dtype);
    void *a = tsr_native_address(buffers, problem->a);
    tsr_native_matrices job = {state,
                               problem,
                               {a, a, {a, a, a}, tsr_native_address(buffers, problem->faults)},
                               .a_bytes = column_bytes * problem->columns};
    if (problem->b >= 0) {
        job.first.b = tsr_native_address(buffers, problem->b);
        job.b_bytes = column_bytes * problem->options.width;
    }
    for (int i = 0; i < tsr_matrix_result_count(&problem->options); i++) {
        job.first.results[i] = tsr_native_address(buffers, problem->results[i]);
        job.result_bytes[i] = (int64_t)tsr_matrix_result_bytes(problem, i);
    }
    return job;
}

tsr_status tsr_native_workers_prepare(tsr_native_state *state, int threads, size_t bytes, void **prepared)
{
    for (int thread = 0; thread < threads; thread++) TSR_TRY(tsr_native_reserve(&state->own[thread], bytes));
    tsr_native_workers *workers = tsr_allocate(sizeof *workers, "linear algebra");
    if (!workers) return TSR_ERR_MEMORY;
    *workers = (tsr_native_workers){threads, bytes};
    *prepared = workers;
    return TSR_OK;
}

void tsr_native_workers_release(void *state, void *prepared)
{
    (void)state;
    free(prepared);
}

size_t tsr_native_workers_bytes(const void *prepared)
{
    const tsr_native_workers *workers = prepared;
    return (size_t)workers->threads * workers->bytes;
}

void tsr_transpose(size_t size, int64_t rows, int64_t columns, void *to, int64_t to_step, const void *from,
                   int64_t from_step)
{
    const int64_t bytes = (int64_t)size;
    for (int64_t i = 0; i < rows; i += TILE)
        for (int64_t j = 0; j < columns; j += TILE) {
            const tsr_block target = {(char *)to + (j * to_step + i) * bytes, bytes, to_step * bytes};
            const tsr_block source = {(char *)from + (i * from_step + j) * bytes, from_step * bytes, bytes};
            tsr_block_copy(bytes, tsr_min64(TILE, rows - i), tsr_min64(TILE, columns - j), target, source, 0);
        }
}

void tsr_take_triangle(size_t size, int64_t order, void *to, const void *from, int64_t from_step)
{
    tsr_transpose(size, order, order, to, order, from, from_step);
    for (int64_t i = 1; i < order; i++) memset((char *)to + (size_t)(i * order) * size, 0, (size_t)i * size);
}

static bool threads_inside(const tsr_native_state *state, const tsr_matrices *problem)
{
    return problem->batch < state->setup.threads && problem->rows >= TSR_LEAST_THREADED_ORDER;
}

static tsr_status prepare(void *state, const void *problem, void **prepared)
{
    const tsr_native_state *native = state;
    const tsr_matrices *matrices = problem;
    const size_t bytes = tsr_lapack_scratch_bytes(matrices);
    if (bytes == 0)
        return tsr_fail(TSR_ERR_UNSUPPORTED,
                        "a matrix of %" PRId64 " x %" PRId64 " is too large for one rank's LAPACK; use more ranks",
                        matrices->rows, matrices->columns);
    const double work = (double)matrices->batch * (double)(matrices->rows * matrices->columns) *
                        (double)(matrices->columns + matrices->options.width);
    int threads = (int)tsr_min64(matrices->batch, native->setup.threads);
    if (work < (double)threads * WORK_PER_THREAD) threads = 1 + (int)(work / WORK_PER_THREAD);
    if (threads_inside(native, matrices)) threads = 1;
    TSR_TRY(tsr_blas_prepare(threads));
    return tsr_native_workers_prepare(state, threads, bytes, prepared);
}

static void share_batch(void *argument, int thread, int threads)
{
    const tsr_native_matrices *job = argument;
    const int64_t end = tsr_native_share(job->problem->batch, thread + 1, threads);
    for (int64_t i = tsr_native_share(job->problem->batch, thread, threads); i < end; i++) {
        const tsr_native_matrix one = tsr_native_matrix_at(job, i);
        *one.fault = tsr_lapack_task(job->problem, &one, job->state->own[thread].data);
    }
}

static tsr_status run(void *state, const void *problem, void *prepared, const tsr_memory *buffers,
                      const tsr_element *scalars)
{
    (void)scalars;
    tsr_native_matrices job = tsr_native_matrices_locate(state, problem, buffers);
    tsr_blas_enter(threads_inside(state, problem) ? job.state->setup.threads : 1);
    tsr_native_parallel(state, ((const tsr_native_workers *)prepared)->threads, share_batch, &job);
    tsr_blas_leave();
    return TSR_OK;
}

const tsr_routine tsr_native_lapack = {TSR_ROUTINE_MATRICES, prepare, run, tsr_native_workers_release,
                                       tsr_native_workers_bytes};
const tsr_routine tsr_native_eig = {TSR_ROUTINE_EIG, prepare, run, tsr_native_workers_release,
                                    tsr_native_workers_bytes};

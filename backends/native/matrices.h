/* What the host's routines of linear algebra share. */
#ifndef TSR_NATIVE_MATRICES_H
#define TSR_NATIVE_MATRICES_H

#include "backends/native/state.h"
#include "src/base/error.h"
#include "src/device/linalg.h"

extern const tsr_routine tsr_native_lapack, tsr_native_eig, tsr_native_tiny_matrices, tsr_native_tall_qr,
    tsr_native_tridiagonal;

/* The address of a buffer, or NULL for -1. */
static inline void *tsr_native_address(const tsr_memory *buffers, int buffer)
{
    return buffer < 0 ? NULL : (char *)buffers[buffer].base + buffers[buffer].offset;
}

/* The arrays of one matrix. */
typedef struct tsr_native_matrix {
    const void *a, *b;
    void *results[TSR_MATRIX_RESULTS];
    int32_t *fault;
} tsr_native_matrix;

/* One run of a problem. Each of its arrays has a matrix every so many bytes. */
typedef struct tsr_native_matrices {
    const tsr_native_state *state;
    const tsr_matrices *problem;
    tsr_native_matrix first;
    int64_t a_bytes, b_bytes, result_bytes[TSR_MATRIX_RESULTS];
} tsr_native_matrices;

tsr_native_matrices tsr_native_matrices_locate(const tsr_native_state *state, const tsr_matrices *problem,
                                               const tsr_memory *buffers);

static inline tsr_native_matrix tsr_native_matrix_at(const tsr_native_matrices *job, int64_t index)
{
    tsr_native_matrix one = {(const char *)job->first.a + index * job->a_bytes,
                             (const char *)job->first.b + index * job->b_bytes, .fault = job->first.fault + index};
    for (int i = 0; i < TSR_MATRIX_RESULTS; i++)
        one.results[i] = (char *)job->first.results[i] + index * job->result_bytes[i];
    return one;
}

/* What a routine prepares: the threads that share its work, each with `bytes` of its own scratch. The last two calls
 * are slots of a routine. */
typedef struct tsr_native_workers {
    int threads;
    size_t bytes;
} tsr_native_workers;
tsr_status tsr_native_workers_prepare(tsr_native_state *state, int threads, size_t bytes, void **prepared);
void tsr_native_workers_release(void *state, void *prepared);
size_t tsr_native_workers_bytes(const void *prepared);

/* Set to[j * to_step + i] to from[i * from_step + j], for i below `rows` and j below `columns`. */
void tsr_transpose(size_t size, int64_t rows, int64_t columns, void *to, int64_t to_step, const void *from,
                   int64_t from_step);
/* Set the dense row-major `to` to the upper triangle of a square of the column-major `from`, with zeros below. */
void tsr_take_triangle(size_t size, int64_t order, void *to, const void *from, int64_t from_step);

/* The scratch for one matrix by LAPACK. It is 0 if LAPACK's 32-bit integers cannot count that. */
size_t tsr_lapack_scratch_bytes(const tsr_matrices *problem);
/* Do the task on one matrix, and return its fault. */
int tsr_lapack_task(const tsr_matrices *problem, const tsr_native_matrix *matrix, void *scratch);

#endif

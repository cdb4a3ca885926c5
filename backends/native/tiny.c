/* Tiny matrices and tridiagonal systems on the host, by the code that GPUs run too. Threads change no bit. */
#include "backends/native/matrices.h"
#include "kernels/scalar/functions.h"

enum { MATRICES_PER_THREAD = 1024, ELEMENTS_PER_THREAD = 1 << 14, SYSTEM_ARRAYS = TSR_BANDS + 2 };
_Static_assert(TSR_MATRIX_SOLVE == 0 && TSR_MATRIX_QR == 4 && TSR_MATRIX_SVD == 6, "tiny.h numbers the tasks");

struct systems {
    const tsr_native_state *state;
    const tsr_tridiagonal *problem;
    void *arrays[SYSTEM_ARRAYS]; /* These are the bands, b and x. */
    int32_t *faults;
};

/* Neighbouring lines that are solved side by side, so that no division waits for the last. */
struct strip {
    int64_t line, offset, lane_step;
    int lanes;
};

#define TSR_GLOBAL
#define TINY(name) TSR_JOIN(T, _tiny_##name)
#define TINY_ORDER TSR_TINY_ORDER
#define TINY_LANES 16
#define TINY_FUNCTION static inline __attribute__((always_inline))
#define TINY_UNROLL
/* The compiler cannot tell that the part of an array that is read is the part that was set. */
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
/* NOLINTBEGIN(readability-duplicate-include) */
#define T tsr_float32
#include "backends/native/tiny_typed.h"
#define T tsr_float64
#include "backends/native/tiny_typed.h"
#define TINY_COMPLEX
#define T tsr_complex64
#include "backends/native/tiny_typed.h"
#define T tsr_complex128
#include "backends/native/tiny_typed.h"
#undef TINY_COMPLEX
#undef TINY
#undef TINY_ORDER
#undef TINY_UNROLL
#define TINY(name) TSR_JOIN(T, _unrolled_##name)
#define TINY_ORDER 4
#define TINY_UNROLL _Pragma("GCC unroll 4")
#define TINY_CONSTANT_ORDERS
#define T tsr_float32
#include "backends/native/tiny_typed.h"
#define T tsr_float64
#include "backends/native/tiny_typed.h"
/* NOLINTEND(readability-duplicate-include) */

#define BY_DTYPE(name)                                                                                                 \
    {                                                                                                                  \
        [TSR_FLOAT32] = tsr_float32_tiny_##name, [TSR_FLOAT64] = tsr_float64_tiny_##name,                              \
        [TSR_COMPLEX64] = tsr_complex64_tiny_##name, [TSR_COMPLEX128] = tsr_complex128_tiny_##name                     \
    }

typedef void matrix_loop(const tsr_native_matrices *job, int64_t from, int64_t to);

static matrix_loop *loop_for(const tsr_matrices *problem)
{
    static matrix_loop *const general[] = BY_DTYPE(matrices);
    const tsr_matrix_task task = problem->options.task;
    const bool is_common = (task == TSR_MATRIX_SOLVE || task == TSR_MATRIX_PIVOTS || task == TSR_MATRIX_CHOLESKY) &&
                           problem->rows > 1 && problem->rows <= TINY_ORDER;
    if (is_common && problem->dtype == TSR_FLOAT32) return tsr_float32_unrolled_matrices;
    return is_common && problem->dtype == TSR_FLOAT64 ? tsr_float64_unrolled_matrices : general[problem->dtype];
}

static void share_matrices(void *argument, int thread, int threads)
{
    const tsr_native_matrices *job = argument;
    const int64_t batch = job->problem->batch;
    loop_for(job->problem)(job, tsr_native_share(batch, thread, threads), tsr_native_share(batch, thread + 1, threads));
}

static tsr_status run_matrices(void *state, const void *problem, void *prepared, const tsr_memory *buffers,
                               const tsr_element *scalars)
{
    (void)prepared, (void)scalars;
    tsr_native_matrices job = tsr_native_matrices_locate(state, problem, buffers);
    const int64_t worthwhile = job.problem->batch / MATRICES_PER_THREAD;
    tsr_native_parallel(state, (int)tsr_min64(worthwhile, job.state->setup.threads), share_matrices, &job);
    return TSR_OK;
}

const tsr_routine tsr_native_tiny_matrices = {TSR_ROUTINE_TINY_MATRICES, .run = run_matrices};

/* Lines lie side by side along the inner axis, or if it has one index, along the outer one. */
static int64_t lines_in_a_row(const tsr_tridiagonal *problem)
{
    return problem->inner > 1 ? problem->inner : problem->outer;
}

static int64_t strips_in_a_row(const tsr_tridiagonal *problem)
{
    return (lines_in_a_row(problem) + TINY_LANES - 1) / TINY_LANES;
}

static int64_t count_strips(const tsr_tridiagonal *problem)
{
    return (problem->inner > 1 ? problem->outer : 1) * strips_in_a_row(problem);
}

static int count_threads(const tsr_native_state *state, const tsr_tridiagonal *problem)
{
    const int64_t worthwhile = problem->outer * problem->length * problem->inner / ELEMENTS_PER_THREAD;
    return (int)tsr_max64(1, tsr_min64(tsr_min64(worthwhile, count_strips(problem)), state->setup.threads));
}

static void share_systems(void *argument, int thread, int threads)
{
    static void (*const solvers[])(const struct systems *, const struct strip *, void *) = BY_DTYPE(strip);
    const struct systems *job = argument;
    const tsr_tridiagonal *problem = job->problem;
    const int64_t in_a_row = strips_in_a_row(problem),
                  end = tsr_native_share(count_strips(problem), thread + 1, threads);
    for (int64_t i = tsr_native_share(count_strips(problem), thread, threads); i < end; i++) {
        const int64_t row = i / in_a_row, first = i % in_a_row * TINY_LANES;
        struct strip strip = {.line = row * problem->inner + first,
                              .lane_step = problem->inner > 1 ? 1 : problem->length,
                              .lanes = (int)tsr_min64(TINY_LANES, lines_in_a_row(problem) - first)};
        strip.offset = row * problem->length * problem->inner + first * strip.lane_step;
        solvers[problem->dtype](job, &strip, job->state->own[thread].data);
    }
}

static tsr_status prepare_systems(void *state, const void *problem, void **prepared)
{
    const tsr_tridiagonal *systems = problem;
    if (systems->length > INT32_MAX)
        return tsr_fail(TSR_ERR_UNSUPPORTED, "a tridiagonal system may have at most %d rows", INT32_MAX);
    const int64_t lanes = tsr_min64(TINY_LANES, lines_in_a_row(systems));
    const size_t bytes = (size_t)(2 * systems->length * lanes) * tsr_dtype_size(systems->dtype);
    return tsr_native_workers_prepare(state, count_threads(state, systems), bytes, prepared);
}

static tsr_status run_systems(void *state, const void *problem, void *prepared, const tsr_memory *buffers,
                              const tsr_element *scalars)
{
    (void)scalars;
    const tsr_tridiagonal *systems = problem;
    struct systems job = {state, systems, .faults = tsr_native_address(buffers, systems->faults)};
    for (int i = 0; i < TSR_BANDS; i++) job.arrays[i] = tsr_native_address(buffers, systems->bands[i]);
    job.arrays[TSR_BANDS] = tsr_native_address(buffers, systems->b);
    job.arrays[TSR_BANDS + 1] = tsr_native_address(buffers, systems->x);
    tsr_native_parallel(state, ((const tsr_native_workers *)prepared)->threads, share_systems, &job);
    return TSR_OK;
}

const tsr_routine tsr_native_tridiagonal = {TSR_ROUTINE_TRIDIAGONAL, prepare_systems, run_systems,
                                            tsr_native_workers_release, tsr_native_workers_bytes};

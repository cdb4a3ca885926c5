/* Batches of matrices by cuSOLVER, one after another, or all at once by the batched calls where they are small. */
#include "backends/cuda/solver/session.h"

enum { MOST_BATCHED_ORDER = 512, MOST_BATCHED_SVD_ORDER = 32 };

typedef struct job {
    tsr_session *session;
    const tsr_matrix_options *options;
    int batch, m, n, width;
    int turns; /* A call for one matrix is made this often. A session that measures needs only one. */
    bool is_batched;
    size_t square_bytes;
    char *a, *b, *results[TSR_MATRIX_RESULTS];
    int *faults;
} job;

/* Transpose dense matrices, which are row-major with these extents in `from`, to ones `to_step` elements apart. */
static void transpose(const job *j, void *to, int64_t to_step, const void *from, int64_t rows, int64_t columns,
                      int flags)
{
    tsr_session_chore(j->session, (tsr_chore){TSR_CHORE_TRANSPOSE, flags, to, from, .batch = j->batch, .rows = rows,
                                              .columns = columns, .to_row_step = rows, .to_matrix_step = to_step,
                                              .from_row_step = columns, .from_matrix_step = rows * columns});
}

static void transpose_squares(const job *j, void *to, const void *from, int flags)
{
    transpose(j, to, (int64_t)j->n * j->n, from, j->n, j->n, flags);
}

static void *square_at(const job *j, void *squares, size_t index)
{
    return (char *)squares + index * j->square_bytes;
}

static char *take_squares(const job *j)
{
    return tsr_session_take(j->session, (size_t)j->batch * j->square_bytes);
}

/* The list of the addresses of matrices that lie `step` elements apart, which the batched calls take. */
static void *addresses_of(const job *j, const void *first, int64_t step)
{
    char *list = tsr_session_take(j->session, (size_t)j->batch * sizeof(void *));
    tsr_session_chore(j->session, (tsr_chore){TSR_CHORE_ADDRESSES, .to = list, .from = first, .batch = j->batch,
                                              .columns = 1, .from_matrix_step = step});
    return list;
}

static void on_diagonals(const job *j, tsr_chore_kind kind, void *to, const void *from, const void *pivots)
{
    tsr_session_chore(j->session,
                      (tsr_chore){kind, j->is_batched ? 0 : TSR_CHORE_WIDE_PIVOTS, to, from, pivots, j->batch, j->n,
                                  j->n, .from_row_step = j->n, .from_matrix_step = (int64_t)j->n * j->n});
}

typedef struct lu {
    char *factors;
    void *list, *pivots; /* The pivots are int32 in a batched call, and otherwise int64. */
} lu;

static lu factor_lu(const job *j)
{
    tsr_session *s = j->session;
    const int n = j->n;
    lu made = {take_squares(j), .pivots = tsr_session_take(s, (size_t)j->batch * (size_t)n * sizeof(int64_t))};
    transpose_squares(j, made.factors, j->a, 0);
    size_t device = 0, host = 0;
    int status = 0;
    if (j->is_batched) {
        made.list = addresses_of(j, made.factors, (int64_t)n * n);
        if (tsr_session_runs(s))
            status = s->calls->getrf_batched(s->blas, n, made.list, n, made.pivots, j->faults, j->batch);
    } else if (tsr_session_measures(s)) {
        status = s->calls->cusolverDnXgetrf_bufferSize(s->solver, s->parameters, n, n, s->type, made.factors, n,
                                                       s->type, &device, &host);
    }
    for (size_t i = 0; !j->is_batched && i < (size_t)j->batch && tsr_session_runs(s) && status == 0; i++)
        status = s->calls->cusolverDnXgetrf(s->solver, s->parameters, n, n, s->type, square_at(j, made.factors, i), n,
                                            (int64_t *)made.pivots + i * (size_t)n, s->type, TSR_SESSION_WORK(s),
                                            j->faults + i);
    tsr_session_check(s, status, "factor by elimination");
    tsr_session_need(s, device, host);
    return made;
}

static void solve(const job *j)
{
    tsr_session *s = j->session;
    const int n = j->n;
    const int64_t step = (int64_t)n * j->width;
    const lu made = factor_lu(j);
    char *x = tsr_session_take(s, (size_t)(j->batch * step) * s->size);
    int *unused = (int *)tsr_session_take(s, sizeof(int)), status = 0, info = 0;
    transpose(j, x, step, j->b, n, j->width, 0);
    if (j->is_batched) {
        void *list = addresses_of(j, x, step);
        if (tsr_session_runs(s))
            status = s->calls->getrs_batched(s->blas, CUBLAS_OP_N, n, j->width, made.list, n, made.pivots, list, n,
                                             &info, j->batch);
    }
    for (size_t i = 0; !j->is_batched && i < (size_t)j->batch && tsr_session_runs(s) && status == 0; i++)
        status = s->calls->cusolverDnXgetrs(s->solver, s->parameters, CUBLAS_OP_N, n, j->width, s->type,
                                            square_at(j, made.factors, i), n, (int64_t *)made.pivots + i * (size_t)n,
                                            s->type, x + i * (size_t)step * s->size, n, unused);
    tsr_session_check(s, status, "solve");
    transpose(j, j->results[0], step, x, j->width, n, 0);
}

/* cuBLAS sees both as their transposes, and so divides from the right. */
static void substitute(const job *j)
{
    tsr_session *s = j->session;
    const cublasFillMode_t triangle = j->options->is_upper ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER;
    const cublasDiagType_t diagonal = j->options->has_unit_diagonal ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT;
    const int64_t step = (int64_t)j->n * j->width;
    const void *one = &s->one;
    int status = 0;
    tsr_session_clear(s, j->faults, (size_t)j->batch * sizeof *j->faults);
    if (!j->options->has_unit_diagonal) on_diagonals(j, TSR_CHORE_FIND_ZERO, j->faults, j->a, NULL);
    tsr_session_copy(s, j->results[0], j->b, (size_t)(j->batch * step) * s->size);
    if (j->is_batched) {
        void *matrices = addresses_of(j, j->a, (int64_t)j->n * j->n), *sides = addresses_of(j, j->results[0], step);
        if (tsr_session_runs(s))
            status = s->calls->trsm_batched(s->blas, CUBLAS_SIDE_RIGHT, triangle, CUBLAS_OP_N, diagonal, j->width, j->n,
                                            one, matrices, j->n, sides, j->width, j->batch);
    }
    for (size_t i = 0; !j->is_batched && i < (size_t)j->batch && tsr_session_runs(s) && status == 0; i++)
        status =
            s->calls->trsm(s->blas, CUBLAS_SIDE_RIGHT, triangle, CUBLAS_OP_N, diagonal, j->width, j->n, one,
                           square_at(j, j->a, i), j->n, (void *)(j->results[0] + i * (size_t)step * s->size), j->width);
    tsr_session_check(s, status, "solve with a triangle");
}

static void find_pivots(const job *j)
{
    const lu made = factor_lu(j);
    on_diagonals(j, TSR_CHORE_PIVOTS, j->results[0], made.factors, made.pivots);
}

static void cholesky(const job *j)
{
    tsr_session *s = j->session;
    char *factors = take_squares(j);
    transpose_squares(j, factors, j->a, TSR_CHORE_KEEPS_UPPER);
    if (j->is_batched) {
        void *list = addresses_of(j, factors, (int64_t)j->n * j->n);
        if (tsr_session_runs(s))
            tsr_session_check(
                s, s->calls->potrf_batched(s->solver, CUBLAS_FILL_MODE_LOWER, j->n, list, j->n, j->faults, j->batch),
                "find Cholesky factors");
    }
    for (size_t i = 0; !j->is_batched && i < (size_t)j->turns; i++)
        tsr_session_cholesky(s, j->n, square_at(j, factors, i), j->faults + i);
    on_diagonals(j, TSR_CHORE_FIND_NAN, j->faults, factors, NULL);
    transpose_squares(j, j->results[0], factors, TSR_CHORE_KEEPS_LOWER);
}

static void qr(const job *j)
{
    tsr_session *s = j->session;
    const int m = j->m, n = j->n;
    const bool is_batched = j->batch > 1 && m <= TSR_CHORE_THREADS;
    const int64_t step = m * (is_batched ? n : tsr_max64(n, j->width)), q_step = (int64_t)m * j->width;
    const size_t bytes = (size_t)(j->batch * step) * s->size;
    char *a = tsr_session_take(s, bytes), *taus = tsr_session_take(s, (size_t)n * s->size);
    if (is_batched) {
        tsr_session_copy(s, a, j->a, bytes);
        tsr_session_chore(s, (tsr_chore){TSR_CHORE_QR, 0, j->results[1], a, j->results[0], j->batch, m, n, j->width,
                                         .to_matrix_step = q_step, .from_matrix_step = step});
        return;
    }
    transpose(j, a, step, j->a, m, n, 0);
    for (size_t i = 0; i < (size_t)j->turns; i++)
        tsr_session_householder(s, m, n, j->width, a + i * (size_t)step * s->size, taus, j->faults,
                                square_at(j, j->results[0], i), j->results[1] + i * (size_t)q_step * s->size);
}

static cusolverEigMode_t vector_mode(const job *j)
{
    return j->width > 0 ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
}

static void *values_at(const job *j, size_t index)
{
    return j->results[0] + index * (size_t)j->n * tsr_dtype_size(tsr_dtype_real(j->session->dtype));
}

/* cuSOLVER is given the conjugate matrix, whose eigenvectors as columns are the rows of V^H. */
static void eigh(const job *j)
{
    tsr_session *s = j->session;
    const cublasFillMode_t lower = CUBLAS_FILL_MODE_LOWER;
    const int n = j->n;
    char *a = j->width > 0 ? j->results[1] : take_squares(j);
    transpose_squares(j, a, j->a, TSR_CHORE_CONJUGATES);
    size_t device = 0, host = 0;
    int status = 0, turns = j->batch;
#if CUSOLVER_VERSION >= 11701
    if (j->is_batched && (int64_t)j->batch * n * n <= INT32_MAX) turns = 0;
    if (turns == 0 && tsr_session_measures(s))
        status = s->calls->cusolverDnXsyevBatched_bufferSize(s->solver, s->parameters, vector_mode(j), lower, n,
                                                             s->type, a, n, s->real_type, j->results[0], s->type,
                                                             &device, &host, j->batch);
    if (turns == 0 && tsr_session_runs(s))
        status = s->calls->cusolverDnXsyevBatched(s->solver, s->parameters, vector_mode(j), lower, n, s->type, a, n,
                                                  s->real_type, j->results[0], s->type, TSR_SESSION_WORK(s), j->faults,
                                                  j->batch);
#endif
    if (turns > 0 && tsr_session_measures(s))
        status = s->calls->cusolverDnXsyevd_bufferSize(s->solver, s->parameters, vector_mode(j), lower, n, s->type, a,
                                                       n, s->real_type, j->results[0], s->type, &device, &host);
    for (size_t i = 0; i < (size_t)turns && tsr_session_runs(s) && status == 0; i++)
        status =
            s->calls->cusolverDnXsyevd(s->solver, s->parameters, vector_mode(j), lower, n, s->type, square_at(j, a, i),
                                       n, s->real_type, values_at(j, i), s->type, TSR_SESSION_WORK(s), j->faults + i);
    tsr_session_check(s, status, "find eigenvalues");
    tsr_session_need(s, device, host);
    /* The batched call may leave a cluster out of order. */
    const tsr_chore sort = {TSR_CHORE_SORT,    .to = a,   .extra = j->results[0],
                            .batch = j->batch, .rows = n, .width = j->width};
    if (turns == 0) tsr_session_chore(s, sort);
}

/* Jacobi's method, as the QR iteration is slower and the polar method fails LAPACK's tests on singular matrices.
 * cuSOLVER sees the transpose, so its left vectors are the rows of V^H, and the adjoint of its right ones is U. */
static void svd(const job *j)
{
    tsr_session *s = j->session;
    const int n = j->n, room = tsr_session_room(s);
    const bool is_batched = n <= MOST_BATCHED_SVD_ORDER;
    void *work = s->cuda->queue.scratch.base, *values = j->results[0];
    void *a = take_squares(j), *right = take_squares(j), *left = j->width > 0 ? j->results[2] : take_squares(j);
    tsr_session_copy(s, a, j->a, (size_t)j->batch * j->square_bytes);
    int status = 0, length = 0;
    if (tsr_session_measures(s) && is_batched)
        status = s->calls->gesvdj_batched_size(s->solver, vector_mode(j), n, n, a, n, values, left, n, right, n,
                                               &length, s->jacobi, j->batch);
    else if (tsr_session_measures(s))
        status = s->calls->gesvdj_size(s->solver, vector_mode(j), 0, n, n, a, n, values, left, n, right, n, &length,
                                       s->jacobi);
    else if (tsr_session_runs(s) && is_batched)
        status = s->calls->gesvdj_batched(s->solver, vector_mode(j), n, n, a, n, values, left, n, right, n, work, room,
                                          j->faults, s->jacobi, j->batch);
    for (size_t i = 0; !is_batched && i < (size_t)j->batch && tsr_session_runs(s) && status == 0; i++)
        status =
            s->calls->gesvdj(s->solver, vector_mode(j), 0, n, n, square_at(j, a, i), n, values_at(j, i),
                             square_at(j, left, i), n, square_at(j, right, i), n, work, room, j->faults + i, s->jacobi);
    tsr_session_check(s, status, "find singular values");
    tsr_session_need(s, (size_t)length * s->size, 0);
    if (j->width > 0) transpose_squares(j, j->results[1], right, TSR_CHORE_CONJUGATES);
}

static void work(tsr_session *session, const void *problem)
{
    static void (*const tasks[])(const job *) = {solve, substitute, find_pivots, cholesky, qr, eigh, svd};
    const tsr_matrices *matrices = problem;
    /* The complex forms of cuBLAS's batched solves take a pivot whose square underflows for 0. */
    const bool is_unsafe = matrices->options.task <= TSR_MATRIX_PIVOTS && session->type != session->real_type;
    job made = {session,
                &matrices->options,
                (int)matrices->batch,
                (int)matrices->rows,
                (int)matrices->columns,
                (int)matrices->options.width,
                .turns = session->buffers ? (int)matrices->batch : 1,
                .is_batched = matrices->batch > 1 && matrices->rows <= MOST_BATCHED_ORDER && !is_unsafe,
                .square_bytes = (size_t)(matrices->columns * matrices->columns) * session->size,
                .a = tsr_session_buffer(session, matrices->a),
                .b = tsr_session_buffer(session, matrices->b),
                .faults = (int *)tsr_session_buffer(session, matrices->faults)};
    for (int i = 0; i < TSR_MATRIX_RESULTS; i++) made.results[i] = tsr_session_buffer(session, matrices->results[i]);
    tasks[matrices->options.task](&made);
}

static tsr_status prepare(void *state, const void *problem, void **prepared)
{
    const tsr_matrices *matrices = problem;
    if (tsr_max64(matrices->batch, tsr_max64(matrices->rows, matrices->options.width)) > INT32_MAX)
        return tsr_fail(TSR_ERR_UNSUPPORTED, "cuSOLVER cannot count the matrices or their sides; use more ranks");
    return tsr_session_prepare(state, matrices->dtype, work, problem, prepared);
}

static tsr_status run(void *state, const void *problem, void *prepared, const tsr_memory *buffers,
                      const tsr_element *scalars)
{
    (void)scalars;
    return tsr_session_run(state, ((const tsr_matrices *)problem)->dtype, work, problem, prepared, buffers);
}

const tsr_routine tsr_cuda_matrices = {TSR_ROUTINE_MATRICES, prepare, run, tsr_session_release,
                                       tsr_session_scratch_bytes};

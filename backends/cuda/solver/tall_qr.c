/* Tall QR on one GPU. It tries Cholesky QR twice over (Yamamoto, Nakatsukasa, Yanagisawa and Fukaya, "Roundoff error
 * analysis of the CholeskyQR2 algorithm", 2015), which is as accurate as Householder's method provided that the first
 * pass leaves columns that are nearly orthonormal. That is checked, and if it fails, Householder's method starts anew.
 *
 * cuBLAS sees each row-major array as its transpose, so R is a lower triangle L, and products go in reverse order.
 * Between the halves, Q is the product of `q` and the square in the tree. */
#include "backends/cuda/solver/session.h"

enum { FIRST_FAULT, SECOND_FAULT, DRIFT, FLAGS };

typedef struct job {
    tsr_session *session;
    int m, n;
    size_t bytes, square_bytes;
    char *copy, *squares[2]; /* These are scratch, and so are the flags. */
    int *flags;
} job;

/* Set c to a b, or to a b^H, where a has n rows and `inner` columns. */
static void multiply(const job *j, void *c, const void *a, const void *b, int columns, int inner,
                     cublasOperation_t form)
{
    tsr_session *s = j->session;
    if (!tsr_session_runs(s)) return;
    const int status = s->calls->gemm(s->blas, CUBLAS_OP_N, form, j->n, columns, inner, (const void *)&s->one, a, j->n,
                                      b, j->n, (const void *)&s->zero, c, j->n);
    tsr_session_check(s, status, "multiply");
}

static void divide(const job *j, const void *triangle, void *b, int columns)
{
    tsr_session *s = j->session;
    if (!tsr_session_runs(s)) return;
    const int status =
        s->calls->trsm(s->blas, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, CUBLAS_DIAG_NON_UNIT, j->n,
                       columns, (const void *)&s->one, triangle, j->n, b, j->n);
    tsr_session_check(s, status, "solve with a triangle");
}

static void on_square(const job *j, tsr_chore_kind kind, void *to, const void *from)
{
    tsr_session_chore(j->session, (tsr_chore){kind, .to = to, .from = from, .batch = 1, .rows = j->n, .columns = j->n,
                                              .to_row_step = j->n, .from_row_step = j->n});
}

/* Leave the first pass's Q in `q`, and both passes' triangles in the squares. Say whether they can be trusted. */
static bool try_cholesky(const job *j, const void *a, void *q)
{
    tsr_session *s = j->session;
    tsr_session_clear(s, j->flags, FLAGS * sizeof *j->flags);
    multiply(j, j->squares[0], a, a, j->n, j->m, CUBLAS_OP_C);
    tsr_session_cholesky(s, j->n, j->squares[0], &j->flags[FIRST_FAULT]);
    tsr_session_copy(s, q, a, j->bytes);
    divide(j, j->squares[0], q, j->m);
    multiply(j, j->squares[1], q, q, j->n, j->m, CUBLAS_OP_C);
    on_square(j, TSR_CHORE_FIND_DRIFT, &j->flags[DRIFT], j->squares[1]);
    tsr_session_cholesky(s, j->n, j->squares[1], &j->flags[SECOND_FAULT]);
    for (int i = 0; i < 2; i++) on_square(j, TSR_CHORE_CLEAR, j->squares[i], NULL);
    if (!tsr_session_runs(s)) return false;
    int flags[FLAGS] = {0};
    s->status = s->cuda->queue.backend->download(s->cuda, flags, (tsr_memory){j->flags, 0}, sizeof flags);
    return !flags[FIRST_FAULT] && !flags[SECOND_FAULT] && !flags[DRIFT];
}

/* `q` is NULL if only R is wanted. */
static void factor(const job *j, const void *a, void *r, void *q, void *tree)
{
    on_square(j, TSR_CHORE_IDENTITY, tree, NULL);
    if (try_cholesky(j, a, q ? q : j->copy)) {
        multiply(j, r, j->squares[0], j->squares[1], j->n, j->n, CUBLAS_OP_N);
        divide(j, j->squares[1], tree, j->n);
        return;
    }
    tsr_session_chore(j->session, (tsr_chore){TSR_CHORE_TRANSPOSE, .to = j->copy, .from = a, .batch = 1, .rows = j->m,
                                              .columns = j->n, .to_row_step = j->m, .from_row_step = j->n});
    tsr_session_householder(j->session, j->m, j->n, q ? j->n : 0, j->copy, j->squares[0], j->flags, r, q);
}

static void expand(const job *j, void *q, const void *tree, const void *square)
{
    if (square) multiply(j, j->squares[0], square, tree, j->n, j->n, CUBLAS_OP_N);
    multiply(j, j->copy, square ? j->squares[0] : tree, q, j->m, j->n, CUBLAS_OP_N);
    tsr_session_copy(j->session, q, j->copy, j->bytes);
}

static char *matrix_at(const tsr_session *session, int buffer, size_t offset)
{
    return buffer < 0 ? NULL : tsr_session_buffer(session, buffer) + offset;
}

static void work(tsr_session *s, const void *problem)
{
    const tsr_tall_qr *tall = problem;
    job j = {s, (int)tall->rows, (int)tall->columns, (size_t)(tall->rows * tall->columns) * s->size,
             .square_bytes = (size_t)(tall->columns * tall->columns) * s->size};
    j.copy = tsr_session_take(s, j.bytes);
    for (int i = 0; i < 2; i++) j.squares[i] = tsr_session_take(s, j.square_bytes);
    j.flags = (int *)tsr_session_take(s, FLAGS * sizeof *j.flags);
    for (size_t i = 0; i < (s->buffers ? (size_t)tall->batch : 1); i++) {
        char *q = matrix_at(s, tall->q, i * j.bytes),
             *tree = matrix_at(s, tall->tree, i * tsr_tall_qr_tree_bytes(tall));
        if (tall->is_second_half)
            expand(&j, q, tree, matrix_at(s, tall->factor, i * j.square_bytes));
        else
            factor(&j, matrix_at(s, tall->a, i * j.bytes), matrix_at(s, tall->r, i * j.square_bytes), q, tree);
    }
}

static tsr_status prepare(void *state, const void *problem, void **prepared)
{
    const tsr_tall_qr *tall = problem;
    if (tall->rows > INT32_MAX)
        return tsr_fail(TSR_ERR_UNSUPPORTED, "cuBLAS cannot count a rank's rows of the matrix; use more ranks");
    return tsr_session_prepare(state, tall->dtype, work, problem, prepared);
}

static tsr_status run(void *state, const void *problem, void *prepared, const tsr_memory *buffers,
                      const tsr_element *scalars)
{
    (void)scalars;
    return tsr_session_run(state, ((const tsr_tall_qr *)problem)->dtype, work, problem, prepared, buffers);
}

const tsr_routine tsr_cuda_tall_qr = {TSR_ROUTINE_TALL_QR, prepare, run, tsr_session_release,
                                      tsr_session_scratch_bytes};

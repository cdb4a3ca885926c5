/* Calls of cuSOLVER and cuBLAS on column-major matrices, in a form that serves both to prepare and to run.
 *
 * A routine is one function of a session. When the session measures, its calls only ask how much work memory they need.
 * After a failure they do nothing, and the session keeps the status. So that function has no error paths. */
#ifndef TSR_BACKENDS_CUDA_SOLVER_SESSION_H
#define TSR_BACKENDS_CUDA_SOLVER_SESSION_H

#include <cusolverDn.h>

#include "backends/cuda/driver.h"
#include "kernels/gpu/matrix_chores.h"
#include "src/device/linalg.h"

/* clang-format off */
#define TSR_SOLVER_CALLS(X) \
    X(cusolverDnCreate) X(cusolverDnDestroy) X(cusolverDnSetStream) X(cusolverDnCreateParams) \
    X(cusolverDnDestroyParams) X(cusolverDnCreateGesvdjInfo) X(cusolverDnDestroyGesvdjInfo) \
    X(cusolverDnXgetrf_bufferSize) X(cusolverDnXgetrf) X(cusolverDnXgetrs) \
    X(cusolverDnXpotrf_bufferSize) X(cusolverDnXpotrf) X(cusolverDnXgeqrf_bufferSize) X(cusolverDnXgeqrf) \
    X(cusolverDnXsyevd_bufferSize) X(cusolverDnXsyevd) TSR_NEWER_SOLVER_CALLS(X)
#if CUSOLVER_VERSION >= 11701
#define TSR_NEWER_SOLVER_CALLS(X) X(cusolverDnXsyevBatched_bufferSize) X(cusolverDnXsyevBatched)
#else
#define TSR_NEWER_SOLVER_CALLS(X)
#endif

/* These have a form for each dtype, which differ only in what their pointers point to. Each row has the member, and
 * the name's parts before and after the letter of the dtype, which for a complex one may have another ending. */
#define TSR_TYPED_SOLVER_CALLS(X) \
    X(orgqr_size, cusolverDn, orgqr_bufferSize, ungqr_bufferSize) X(orgqr, cusolverDn, orgqr, ungqr) \
    X(potrf_batched, cusolverDn, potrfBatched, potrfBatched) \
    X(gesvdj_size, cusolverDn, gesvdj_bufferSize, gesvdj_bufferSize) X(gesvdj, cusolverDn, gesvdj, gesvdj) \
    X(gesvdj_batched_size, cusolverDn, gesvdjBatched_bufferSize, gesvdjBatched_bufferSize) \
    X(gesvdj_batched, cusolverDn, gesvdjBatched, gesvdjBatched)
#define TSR_TYPED_BLAS_CALLS(X) \
    X(gemm, cublas, gemm_v2, gemm_v2) X(trsm, cublas, trsm_v2, trsm_v2) X(trsm_batched, cublas, trsmBatched, trsmBatched) \
    X(getrf_batched, cublas, getrfBatched, getrfBatched) X(getrs_batched, cublas, getrsBatched, getrsBatched)
/* clang-format on */

#define TSR_SOLVER_MEMBER(name) __typeof__(&(name)) name;
#define TSR_TYPED_MEMBER(member, library, real, complex) __typeof__(&library##D##real) member;
typedef struct tsr_solver_calls {
    TSR_SOLVER_CALLS(TSR_SOLVER_MEMBER)
    TSR_TYPED_SOLVER_CALLS(TSR_TYPED_MEMBER)
    TSR_TYPED_BLAS_CALLS(TSR_TYPED_MEMBER)
} tsr_solver_calls;
#undef TSR_SOLVER_MEMBER
#undef TSR_TYPED_MEMBER

/* What a routine prepares. The scratch is the work memory, and then the arrays that the routine takes. */
typedef struct tsr_solver_needs {
    tsr_queue_kernel *chores;
    size_t work_bytes, array_bytes, host_bytes;
    void *host_work;
} tsr_solver_needs;

typedef struct tsr_session {
    tsr_cuda_state *cuda;
    const tsr_solver_calls *calls;
    cusolverDnHandle_t solver;
    cusolverDnParams_t parameters;
    gesvdjInfo_t jacobi;
    cublasHandle_t blas;
    tsr_dtype dtype;
    cudaDataType type, real_type;
    size_t size;
    tsr_element one, zero;
    const tsr_memory *buffers; /* It is NULL if the session measures. */
    tsr_solver_needs *needs;
    size_t taken;
    tsr_status status;
} tsr_session;

typedef void tsr_session_work(tsr_session *session, const void *problem);

/* These do the work of a routine's slots. */
tsr_status tsr_session_prepare(tsr_cuda_state *cuda, tsr_dtype dtype, tsr_session_work *work, const void *problem,
                               void **prepared);
tsr_status tsr_session_run(tsr_cuda_state *cuda, tsr_dtype dtype, tsr_session_work *work, const void *problem,
                           void *prepared, const tsr_memory *buffers);
void tsr_session_release(void *state, void *prepared);
size_t tsr_session_scratch_bytes(const void *prepared);

static inline bool tsr_session_runs(const tsr_session *session)
{
    return session->buffers && session->status == TSR_OK;
}

static inline bool tsr_session_measures(const tsr_session *session)
{
    return !session->buffers && session->status == TSR_OK;
}

/* Keep the status of a call of cuSOLVER or cuBLAS, which was to do `action`. */
void tsr_session_check(tsr_session *session, int status, const char *action);
/* Have the work memory be at least this large. */
void tsr_session_need(tsr_session *session, size_t device_bytes, size_t host_bytes);
/* The work memory's size in elements, and the four arguments that give it to cuSOLVER's generic calls. */
int tsr_session_room(const tsr_session *session);
#define TSR_SESSION_WORK(session)                                                                                      \
    (session)->cuda->queue.scratch.base, (session)->needs->work_bytes, (session)->needs->host_work,                    \
        (session)->needs->host_bytes

/* The address of a buffer, and that of a new array in the scratch. When the session measures, they lead nowhere. */
char *tsr_session_buffer(const tsr_session *session, int buffer);
char *tsr_session_take(tsr_session *session, size_t bytes);

void tsr_session_chore(tsr_session *session, tsr_chore chore);
void tsr_session_copy(tsr_session *session, void *to, const void *from, size_t bytes);
void tsr_session_clear(tsr_session *session, void *to, size_t bytes);
/* Factor one matrix in place. Cholesky's takes the lower triangle. */
void tsr_session_cholesky(tsr_session *session, int n, void *a, int *fault);
/* Set the row-major `r`, and unless `width` is 0 `q`, from one matrix in `a`, which has room for that many columns. */
void tsr_session_householder(tsr_session *session, int m, int n, int width, void *a, void *taus, int *info, void *r,
                             void *q);

#endif

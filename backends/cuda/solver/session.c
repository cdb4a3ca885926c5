/* cuSOLVER is loaded by the first matrix that wants it. */
#include "backends/cuda/solver/session.h"

#include <pthread.h>

#include "src/base/heap.h"

enum { PRECISIONS = 4, ALIGNMENT = 256 };

struct tsr_cuda_solver {
    cusolverDnHandle_t handle;
    cusolverDnParams_t parameters;
    gesvdjInfo_t jacobi;
};

/* They are in the order S, D, C and Z. */
static tsr_solver_calls tables[PRECISIONS];
static bool is_loaded;

#define ENTRY(name) {#name, &tables[0].name},
#define TYPED_ENTRIES(member, library, real, complex)                                                                  \
    {#library "S" #real, &tables[0].member}, {#library "D" #real, &tables[1].member},                                  \
        {#library "C" #complex, &tables[2].member}, {#library "Z" #complex, &tables[3].member},

static void load(void)
{
    static const tsr_cuda_call generic[] = {TSR_SOLVER_CALLS(ENTRY){0}};
    static const tsr_cuda_call typed[] = {TSR_TYPED_SOLVER_CALLS(TYPED_ENTRIES){0}};
    static const tsr_cuda_call blas[] = {TSR_TYPED_BLAS_CALLS(TYPED_ENTRIES){0}};
    is_loaded = tsr_cuda_load_library("cusolver", CUSOLVER_VER_MAJOR, generic);
    for (int i = 1; i < PRECISIONS; i++) tables[i] = tables[0];
    is_loaded = is_loaded && tsr_cuda_load_library("cusolver", CUSOLVER_VER_MAJOR, typed) &&
                tsr_cuda_load_library("cublas", CUBLAS_VER_MAJOR, blas);
}

void tsr_session_check(tsr_session *session, int status, const char *action)
{
    if (status == 0 || session->status != TSR_OK) return;
    session->status = tsr_fail(TSR_ERR_DEVICE, "cuSOLVER or cuBLAS could not %s (status %d)", action, status);
}

static void destroy(struct tsr_cuda_solver *solver)
{
    if (solver->jacobi) tables->cusolverDnDestroyGesvdjInfo(solver->jacobi);
    if (solver->parameters) tables->cusolverDnDestroyParams(solver->parameters);
    if (solver->handle) tables->cusolverDnDestroy(solver->handle);
    free(solver);
}

static tsr_status open_solver(tsr_cuda_state *cuda)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (cuda->solver) return TSR_OK;
    pthread_once(&once, load);
    if (!is_loaded)
        return tsr_fail(TSR_ERR_UNSUPPORTED,
                        "linear algebra on CUDA needs libcusolver.so.%d and cuBLAS, which do not load",
                        CUSOLVER_VER_MAJOR);
    TSR_TRY(tsr_cuda_open_blas(cuda));
    TSR_TRY(tsr_cuda_enter(cuda));
    struct tsr_cuda_solver *solver = tsr_allocate_zeros(1, sizeof *solver, "cuSOLVER");
    tsr_session start = {.status = solver ? TSR_OK : TSR_ERR_MEMORY};
    if (solver) {
        tsr_session_check(&start, tables->cusolverDnCreate(&solver->handle), "start");
        tsr_session_check(&start, tables->cusolverDnSetStream(solver->handle, cuda->stream), "take the stream");
        tsr_session_check(&start, tables->cusolverDnCreateParams(&solver->parameters), "start");
        tsr_session_check(&start, tables->cusolverDnCreateGesvdjInfo(&solver->jacobi), "start");
        if (start.status == TSR_OK)
            cuda->solver = solver;
        else
            destroy(solver);
    }
    tsr_cuda_leave();
    return start.status;
}

void tsr_cuda_close_solver(tsr_cuda_state *cuda)
{
    if (!cuda->solver || tsr_cuda.cuCtxPushCurrent(cuda->context) != CUDA_SUCCESS) return;
    destroy(cuda->solver);
    cuda->solver = NULL;
    tsr_cuda_leave();
}

static size_t aligned(size_t bytes)
{
    return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

tsr_status tsr_session_run(tsr_cuda_state *cuda, tsr_dtype dtype, tsr_session_work *work, const void *problem,
                           void *prepared, const tsr_memory *buffers)
{
    static const cudaDataType types[PRECISIONS] = {CUDA_R_32F, CUDA_R_64F, CUDA_C_32F, CUDA_C_64F};
    const int precision = 2 * (tsr_dtype_kind(dtype) == TSR_KIND_COMPLEX) + (tsr_dtype_real(dtype) == TSR_FLOAT64);
    tsr_session session = {cuda,
                           &tables[precision],
                           cuda->solver->handle,
                           cuda->solver->parameters,
                           cuda->solver->jacobi,
                           cuda->blas,
                           dtype,
                           types[precision],
                           types[precision % 2],
                           tsr_dtype_size(dtype),
                           .one = tsr_number_cast(tsr_number_int(1), dtype),
                           .buffers = buffers,
                           .needs = prepared};
    TSR_TRY(tsr_cuda_enter(cuda));
    work(&session, problem);
    tsr_cuda_leave();
    if (!buffers) session.needs->array_bytes = session.taken;
    return session.status;
}

tsr_status tsr_session_prepare(tsr_cuda_state *cuda, tsr_dtype dtype, tsr_session_work *work, const void *problem,
                               void **prepared)
{
    TSR_TRY(open_solver(cuda));
    tsr_solver_needs *needs = *prepared = tsr_allocate_zeros(1, sizeof *needs, "cuSOLVER");
    if (!needs) return TSR_ERR_MEMORY;
    TSR_TRY(tsr_session_run(cuda, dtype, work, problem, needs, NULL));
    needs->host_work = tsr_allocate(needs->host_bytes + 1, "cuSOLVER");
    if (!needs->host_work) return TSR_ERR_MEMORY;
    TSR_TRY(tsr_queue_reserve(&cuda->queue, &cuda->queue.scratch, tsr_session_scratch_bytes(needs)));
    tsr_text source = {0};
    tsr_chore_source(&source, dtype);
    const tsr_status status = tsr_queue_request(&cuda->queue, &source, 1U << dtype, &needs->chores);
    tsr_text_free(&source);
    return status;
}

/* Queued work may still use the host's work memory. */
void tsr_session_release(void *state, void *prepared)
{
    const tsr_cuda_state *cuda = state;
    tsr_solver_needs *needs = prepared;
    if (needs->host_bytes > 0 && tsr_cuda.cuCtxPushCurrent(cuda->context) == CUDA_SUCCESS) {
        tsr_cuda.cuStreamSynchronize(cuda->stream);
        tsr_cuda_leave();
    }
    tsr_queue_release(state, needs->chores);
    free(needs->host_work);
    free(needs);
}

size_t tsr_session_scratch_bytes(const void *prepared)
{
    const tsr_solver_needs *needs = prepared;
    return needs->work_bytes + needs->array_bytes;
}

void tsr_session_need(tsr_session *session, size_t device_bytes, size_t host_bytes)
{
    tsr_solver_needs *needs = session->needs;
    if (aligned(device_bytes) > needs->work_bytes) needs->work_bytes = aligned(device_bytes);
    if (host_bytes > needs->host_bytes) needs->host_bytes = host_bytes;
}

int tsr_session_room(const tsr_session *session)
{
    return (int)tsr_min64(INT32_MAX, (int64_t)(session->needs->work_bytes / session->size));
}

static char *nowhere(void)
{
    static _Alignas(ALIGNMENT) char place;
    return &place;
}

char *tsr_session_buffer(const tsr_session *session, int buffer)
{
    if (!session->buffers || buffer < 0) return nowhere();
    return (char *)session->buffers[buffer].base + session->buffers[buffer].offset;
}

char *tsr_session_take(tsr_session *session, size_t bytes)
{
    const size_t offset = session->needs->work_bytes + session->taken;
    session->taken += aligned(bytes);
    return session->buffers ? (char *)session->cuda->queue.scratch.base + offset : nowhere();
}

void tsr_session_chore(tsr_session *session, tsr_chore chore)
{
    if (!tsr_session_runs(session)) return;
    void *none = NULL;
    const tsr_dispatch run = {tsr_chore_groups(&chore),   TSR_CHORE_THREADS, 0, &none, &chore,
                              .block_bytes = sizeof chore};
    session->status = tsr_queue_dispatch(&session->cuda->queue, session->needs->chores, &run);
}

void tsr_session_copy(tsr_session *session, void *to, const void *from, size_t bytes)
{
    if (!tsr_session_runs(session)) return;
    const CUresult result =
        tsr_cuda.cuMemcpyDtoDAsync((CUdeviceptr)to, (CUdeviceptr)from, bytes, session->cuda->stream);
    session->status = tsr_cuda_check(result, "copy a matrix");
}

void tsr_session_clear(tsr_session *session, void *to, size_t bytes)
{
    if (!tsr_session_runs(session)) return;
    const CUresult result = tsr_cuda.cuMemsetD8Async((CUdeviceptr)to, 0, bytes, session->cuda->stream);
    session->status = tsr_cuda_check(result, "clear memory");
}

void tsr_session_cholesky(tsr_session *s, int n, void *a, int *fault)
{
    size_t device = 0, host = 0;
    int status = 0;
    if (tsr_session_measures(s))
        status = s->calls->cusolverDnXpotrf_bufferSize(s->solver, s->parameters, CUBLAS_FILL_MODE_LOWER, n, s->type, a,
                                                       n, s->type, &device, &host);
    if (tsr_session_runs(s))
        status = s->calls->cusolverDnXpotrf(s->solver, s->parameters, CUBLAS_FILL_MODE_LOWER, n, s->type, a, n, s->type,
                                            TSR_SESSION_WORK(s), fault);
    tsr_session_check(s, status, "find a Cholesky factor");
    tsr_session_need(s, device, host);
}

void tsr_session_householder(tsr_session *s, int m, int n, int width, void *a, void *taus, int *info, void *r, void *q)
{
    size_t device = 0, host = 0;
    int status = 0, length = 0;
    if (tsr_session_measures(s))
        status = s->calls->cusolverDnXgeqrf_bufferSize(s->solver, s->parameters, m, n, s->type, a, m, s->type, taus,
                                                       s->type, &device, &host);
    if (tsr_session_runs(s))
        status = s->calls->cusolverDnXgeqrf(s->solver, s->parameters, m, n, s->type, a, m, s->type, taus, s->type,
                                            TSR_SESSION_WORK(s), info);
    tsr_session_check(s, status, "factor by reflections");
    tsr_session_need(s, device, host);
    tsr_session_chore(s, (tsr_chore){TSR_CHORE_TRANSPOSE, TSR_CHORE_KEEPS_UPPER, r, a, .batch = 1, .rows = n,
                                     .columns = n, .to_row_step = n, .from_row_step = m});
    if (width == 0) return;
    const int room = tsr_session_room(s);
    if (tsr_session_measures(s)) status = s->calls->orgqr_size(s->solver, m, width, n, a, m, taus, &length);
    if (tsr_session_runs(s))
        status = s->calls->orgqr(s->solver, m, width, n, a, m, taus, s->cuda->queue.scratch.base, room, info);
    tsr_session_check(s, status, "form Q");
    tsr_session_need(s, (size_t)length * s->size, 0);
    tsr_session_chore(s, (tsr_chore){TSR_CHORE_TRANSPOSE, .to = q, .from = a, .batch = 1, .rows = width, .columns = m,
                                     .to_row_step = width, .from_row_step = m});
}

/* Contractions by cuBLAS where the strides allow, and by generated kernels otherwise.
 * cuBLAS is loaded by the first product that wants it, since linking it costs every process time and memory. */
#include <cublas_v2.h>
#include <pthread.h>
#include <stdlib.h>

#include "backends/common/gemm.h"
#include "backends/common/packed.h"
#include "backends/cuda/driver.h"
#include "kernels/gpu/contraction.h"
#include "src/device/routine.h"

#define BLAS_CALLS(X)                                                                                                  \
    X(cublasCreate_v2) X(cublasDestroy_v2) X(cublasSetStream_v2) X(cublasGemmEx) X(cublasGemmStridedBatchedEx)
#define MEMBER(name) __typeof__(&(name)) name;
#define ENTRY(name) {#name, &blas.name},

static struct {
    BLAS_CALLS(MEMBER)
} blas;
static bool blas_is_loaded;

typedef struct prepared_contraction {
    void *generated;
    tsr_packed *packed; /* If this and `generated` are NULL, cuBLAS multiplies in place. */
    tsr_gemm gemm;
} prepared_contraction;

static void load_blas(void)
{
    static const tsr_cuda_call calls[] = {BLAS_CALLS(ENTRY){0}};
    blas_is_loaded = tsr_cuda_load_library("cublas", CUBLAS_VER_MAJOR, calls);
}

static bool has_blas(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_blas);
    return blas_is_loaded;
}

static tsr_status check(cublasStatus_t status, const char *action)
{
    if (status == CUBLAS_STATUS_SUCCESS) return TSR_OK;
    return tsr_fail(status == CUBLAS_STATUS_ALLOC_FAILED ? TSR_ERR_MEMORY : TSR_ERR_DEVICE,
                    "cuBLAS could not %s (status %d)", action, (int)status);
}

tsr_status tsr_cuda_open_blas(tsr_cuda_state *cuda)
{
    if (cuda->blas) return TSR_OK;
    if (!has_blas()) return tsr_fail(TSR_ERR_UNSUPPORTED, "cuBLAS does not load");
    TSR_TRY(tsr_cuda_enter(cuda));
    cublasHandle_t handle = NULL;
    tsr_status status = check(blas.cublasCreate_v2(&handle), "start");
    if (status == TSR_OK) {
        status = check(blas.cublasSetStream_v2(handle, cuda->stream), "take the stream");
        if (status == TSR_OK)
            cuda->blas = handle;
        else
            blas.cublasDestroy_v2(handle);
    }
    tsr_cuda_leave();
    return status;
}

void tsr_cuda_close_blas(tsr_cuda_state *cuda)
{
    if (!cuda->blas || tsr_cuda.cuCtxPushCurrent(cuda->context) != CUDA_SUCCESS) return;
    blas.cublasDestroy_v2(cuda->blas);
    cuda->blas = NULL;
    tsr_cuda_leave();
}

/* A generated kernel on the matrix units is near cuBLAS, which is ahead only in a plain product with no thin side. */
static bool prefers_blas(const tsr_queue *queue, const tsr_contraction *contraction, tsr_gemm *gemm)
{
    return tsr_gemm_find(contraction, gemm) &&
           (tsr_gemm_is_thick(gemm) || !tsr_contraction_suits_matrix_units(&queue->tuning, contraction));
}

/* Packing is only faster, so a device with no room for it goes without. */
static tsr_status try_packing(tsr_cuda_state *cuda, const tsr_contraction *contraction, tsr_packed **out)
{
    enum { LEAST_REUSE = 256, MOST_BYTES = 768 << 20, PART_OF_MEMORY = 64 };
    tsr_queue *queue = &cuda->queue;
    if (cuda->has_memory_limit || tsr_packed_reuse(contraction) < LEAST_REUSE || !has_blas()) return TSR_OK;
    const uint64_t part = queue->info.memory_bytes / PART_OF_MEMORY;
    size_t bytes = 0;
    TSR_TRY(tsr_packed_prepare(queue->backend, cuda, contraction, part < MOST_BYTES ? part : MOST_BYTES, out, &bytes));
    const tsr_status status = tsr_queue_reserve(queue, &cuda->packing, bytes);
    if (status == TSR_OK) return TSR_OK;
    tsr_packed_release(*out);
    *out = NULL;
    return status == TSR_ERR_MEMORY ? TSR_OK : status;
}

static void release(void *state, void *prepared)
{
    prepared_contraction *self = prepared;
    if (self->generated) tsr_queue_contraction.release(state, self->generated);
    tsr_packed_release(self->packed);
    free(self);
}

static tsr_status prepare(void *state, const void *problem, void **prepared)
{
    const tsr_contraction *contraction = problem;
    prepared_contraction *made = calloc(1, sizeof *made);
    if (!made) return tsr_fail(TSR_ERR_MEMORY, "out of host memory for a contraction on CUDA");
    tsr_status status = try_packing(state, contraction, &made->packed);
    if (status == TSR_OK && !made->packed)
        status = prefers_blas(state, contraction, &made->gemm) && has_blas()
                     ? tsr_cuda_open_blas(state)
                     : tsr_queue_contraction.prepare(state, contraction, &made->generated);
    if (status == TSR_OK)
        *prepared = made;
    else
        free(made);
    return status;
}

static cublasOperation_t form_of(const tsr_gemm *gemm, int tensor)
{
    if (gemm->conjugate[tensor]) return CUBLAS_OP_C;
    return gemm->transposed[tensor] ? CUBLAS_OP_T : CUBLAS_OP_N;
}

/* CUBLAS_COMPUTE_32F, in a handle's default mode, keeps all of float32's bits: it uses no TF32. */
static cublasStatus_t multiply(const tsr_cuda_state *cuda, const tsr_gemm *g, void *const *data, const void *alpha,
                               const void *beta)
{
    static const cudaDataType types[] = {[TSR_FLOAT32] = CUDA_R_32F,
                                         [TSR_FLOAT64] = CUDA_R_64F,
                                         [TSR_COMPLEX64] = CUDA_C_32F,
                                         [TSR_COMPLEX128] = CUDA_C_64F};
    const cudaDataType type = types[g->dtype];
    const cublasComputeType_t single = cuda->allows_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
    const cublasComputeType_t precision = tsr_dtype_real(g->dtype) == TSR_FLOAT32 ? single : CUBLAS_COMPUTE_64F;
    cublasHandle_t handle = cuda->blas;
    if (g->batch.extent == 1)
        return blas.cublasGemmEx(handle, form_of(g, TSR_A), form_of(g, TSR_B), g->rows, g->columns, g->inner, alpha,
                                 data[TSR_A], type, g->leading[TSR_A], data[TSR_B], type, g->leading[TSR_B], beta,
                                 data[TSR_C], type, g->leading[TSR_C], precision, CUBLAS_GEMM_DEFAULT);
    return blas.cublasGemmStridedBatchedEx(handle, form_of(g, TSR_A), form_of(g, TSR_B), g->rows, g->columns, g->inner,
                                           alpha, data[TSR_A], type, g->leading[TSR_A], g->batch.a, data[TSR_B], type,
                                           g->leading[TSR_B], g->batch.b, beta, data[TSR_C], type, g->leading[TSR_C],
                                           g->batch.c, (int)g->batch.extent, precision, CUBLAS_GEMM_DEFAULT);
}

static tsr_status run_prepared(void *state, const void *problem, void *prepared, const tsr_memory *buffers,
                               const tsr_element *scalars)
{
    const tsr_element *alpha = &scalars[TSR_ALPHA], *beta = &scalars[TSR_BETA];
    const tsr_cuda_state *cuda = state;
    const prepared_contraction *self = prepared;
    if (self->generated) return tsr_queue_contraction.run(state, problem, self->generated, buffers, scalars);
    if (self->packed) return tsr_packed_run(self->packed, buffers, cuda->packing.base, alpha, beta);
    const tsr_gemm *gemm = &self->gemm;
    const tsr_element one = tsr_op_identity(TSR_OP_MULTIPLY, gemm->dtype);
    const int64_t calls = tsr_indices_size(&gemm->outputs) * tsr_indices_size(&gemm->sums);
    TSR_TRY(tsr_cuda_enter(cuda));
    tsr_status status = TSR_OK;
    for (int64_t call = 0; call < calls && status == TSR_OK; call++) {
        const tsr_index at = tsr_gemm_call(gemm, call);
        const int64_t offset[] = {at.a, at.b, at.c};
        void *data[TSR_ROLES];
        for (int tensor = 0; tensor < TSR_ROLES; tensor++) {
            const tsr_memory memory = buffers[gemm->place[tensor].buffer];
            data[tensor] = (char *)memory.base + memory.offset +
                           (gemm->place[tensor].offset + offset[tensor]) * (int64_t)tsr_dtype_size(gemm->dtype);
        }
        status = check(multiply(cuda, gemm, data, alpha, at.extent == 0 ? beta : &one), "multiply");
    }
    tsr_cuda_leave();
    return status;
}

/* Permuted pieces are not counted, since they are not used under a memory limit. */
static size_t scratch_bytes(const void *prepared)
{
    const prepared_contraction *self = prepared;
    return self->generated ? tsr_queue_contraction.scratch_bytes(self->generated) : 0;
}

const tsr_routine tsr_cuda_contraction = {TSR_ROUTINE_CONTRACTION, prepare, run_prepared, release, scratch_bytes};

/* Fourier transforms by cuFFT, which is loaded by the first that is prepared. Its work area is the queue's scratch. */
#include "src/device/transform.h"

#include <cufftXt.h>
#include <pthread.h>
#include <stdlib.h>

#include "backends/cuda/driver.h"
#include "kernels/gpu/hermitian.h"

#define FFT_CALLS(X)                                                                                                   \
    X(cufftCreate)                                                                                                     \
    X(cufftDestroy)                                                                                                    \
    X(cufftSetAutoAllocation) X(cufftMakePlanMany64) X(cufftSetStream) X(cufftSetWorkArea) X(cufftXtExec)
#define MEMBER(name) __typeof__(&(name)) name;
#define ENTRY(name) {#name, &fft.name},

static struct {
    FFT_CALLS(MEMBER)
} fft;
static bool fft_is_loaded;

enum { MOST_JOINT_AXES = 3 };

/* One plan, for up to three neighbouring axes. It takes one batch axis, so a second is a loop of calls. */
struct pass {
    cufftHandle plan;
    int64_t calls;
    size_t work_bytes;
    size_t call_bytes; /* Each call starts this far after the one before. */
};

/* cuFFT does not scale, so a launch does that in place. */
struct scaling {
    tsr_code code[4];
    int64_t extent, stride;
    tsr_access access[2];
    tsr_cell cell;
    tsr_launch launch;
    tsr_element factor;
    void *prepared;
};

struct prepared {
    int pass_count;
    struct pass passes[TSR_MAX_NDIM]; /* They go from the last axes to the first. */
    size_t work_bytes;
    struct scaling scaling;
    /* cuFFT's real result is undefined unless the spectrum of the first pass is symmetric, so a kernel makes it so. */
    tsr_queue_kernel *symmetry;
    tsr_hermitian_block spectrum;
};

static void load_fft(void)
{
    static const tsr_cuda_call calls[] = {FFT_CALLS(ENTRY){0}};
    fft_is_loaded = tsr_cuda_load_library("cufft", CUFFT_VER_MAJOR, calls);
}

static tsr_status check(cufftResult result, const char *action)
{
    if (result == CUFFT_SUCCESS) return TSR_OK;
    return tsr_fail(result == CUFFT_ALLOC_FAILED ? TSR_ERR_MEMORY : TSR_ERR_DEVICE, "cuFFT could not %s (status %d)",
                    action, (int)result);
}

static cufftType type_of(tsr_transform_kind kind, tsr_dtype dtype)
{
    const bool is_double = dtype == TSR_COMPLEX128;
    if (kind == TSR_TRANSFORM_FROM_REAL) return is_double ? CUFFT_D2Z : CUFFT_R2C;
    if (kind == TSR_TRANSFORM_TO_REAL) return is_double ? CUFFT_Z2D : CUFFT_C2R;
    return is_double ? CUFFT_Z2Z : CUFFT_C2C;
}

/* Add the pass along the axes from `first` up to `end`. */
static tsr_status plan_pass(const tsr_cuda_state *cuda, const tsr_transform *transform, int first, int end,
                            struct prepared *self)
{
    const tsr_shape spectrum = tsr_transform_spectrum(transform->kind, transform->shape);
    const int64_t outer = tsr_extents_product(&spectrum, 0, first),
                  inner = tsr_extents_product(&spectrum, end, spectrum.ndim);
    const int64_t span = tsr_extents_product(&spectrum, first, spectrum.ndim);
    const bool loops_outer = outer < inner;
    long long lengths[MOST_JOINT_AXES];
    for (int axis = first; axis < end; axis++) lengths[axis - first] = transform->shape.extent[axis];
    long long *embedding = inner > 1 ? lengths : NULL;
    const int64_t distance = loops_outer ? 1 : span;
    const cufftType type = type_of(end == spectrum.ndim ? transform->kind : TSR_TRANSFORM_FORWARD, transform->dtype);

    if (self->pass_count == 0) {
        const int count = end - first;
        const int64_t length = lengths[count - 1];
        self->spectrum = (tsr_hermitian_block){
            0, outer, count > 2 ? lengths[0] : 1, count > 1 ? lengths[count - 2] : 1, length, 2 - length % 2};
    }
    struct pass *pass = &self->passes[self->pass_count];
    pass->calls = loops_outer ? outer : inner;
    pass->call_bytes = (size_t)(loops_outer ? span : 1) * tsr_dtype_size(transform->dtype);
    TSR_TRY(check(fft.cufftCreate(&pass->plan), "start"));
    self->pass_count++;
    TSR_TRY(check(fft.cufftSetAutoAllocation(pass->plan, 0), "do without its own work area"));
    TSR_TRY(check(fft.cufftMakePlanMany64(pass->plan, end - first, lengths, embedding, inner, distance, embedding,
                                          inner, distance, type, loops_outer ? inner : outer, &pass->work_bytes),
                  "plan a transform"));
    if (pass->work_bytes > self->work_bytes) self->work_bytes = pass->work_bytes;
    return check(fft.cufftSetStream(pass->plan, cuda->stream), "take the stream");
}

static tsr_status plan_passes(const tsr_cuda_state *cuda, const tsr_transform *transform, struct prepared *self)
{
    TSR_TRY(tsr_cuda_enter(cuda));
    tsr_status status = TSR_OK;
    for (int end = transform->shape.ndim; end > 0 && status == TSR_OK;) {
        int first = end;
        while (first > 0 && end - first < MOST_JOINT_AXES && transform->axes >> (first - 1) & 1) first--;
        if (first < end) status = plan_pass(cuda, transform, first, end, self);
        end = first < end ? first : end - 1;
    }
    tsr_cuda_leave();
    return status;
}

static tsr_status prepare_scaling(tsr_queue *queue, const tsr_transform *transform, struct scaling *self)
{
    const tsr_dtype real = tsr_dtype_real(transform->dtype);
    const tsr_shape spectrum = tsr_transform_spectrum(transform->kind, transform->shape);
    const bool ends_real = transform->kind == TSR_TRANSFORM_TO_REAL;
    *self = (struct scaling){.code = {{TSR_CODE_LOAD, .dtype = real},
                                      {TSR_CODE_SCALAR, .dtype = real},
                                      {TSR_CODE_APPLY, TSR_OP_MULTIPLY, real, .argument = {0, 1}},
                                      {TSR_CODE_STORE, .dtype = real, .slot = 1, .argument = {2}}},
                             .extent = ends_real ? tsr_shape_count(&transform->shape) : 2 * tsr_shape_count(&spectrum),
                             .stride = 1,
                             .access = {{transform->to, 0, &self->stride}, {transform->to, 0, &self->stride}},
                             .cell = {1, &self->extent, .access = self->access},
                             .launch = {{4, 2, 1, self->code}, 1, .cells = &self->cell}};
    TSR_TRY(tsr_number_fit(tsr_number_real(transform->scale), real, &self->factor));
    return tsr_queue_prepare_launch(queue, &self->launch, &self->prepared);
}

static tsr_status prepare_symmetry(tsr_queue *queue, tsr_dtype dtype, tsr_queue_kernel **out)
{
    tsr_text source = {0};
    tsr_hermitian_source(&source, dtype, queue->tuning.threads);
    const tsr_status status = tsr_queue_request(queue, &source, 1U << dtype, out);
    tsr_text_free(&source);
    return status;
}

static void release(void *state, void *prepared)
{
    const tsr_cuda_state *cuda = state;
    struct prepared *self = prepared;
    if (self->scaling.prepared) tsr_queue_release_launch(state, self->scaling.prepared);
    tsr_queue_release(state, self->symmetry);
    if (tsr_cuda.cuCtxPushCurrent(cuda->context) == CUDA_SUCCESS) {
        tsr_cuda.cuStreamSynchronize(cuda->stream); /* Queued work may still use a plan's tables. */
        for (int i = 0; i < self->pass_count; i++) fft.cufftDestroy(self->passes[i].plan);
        tsr_cuda_leave();
    }
    free(self);
}

static tsr_status prepare(void *state, const void *problem, void **prepared)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_fft);
    if (!fft_is_loaded)
        return tsr_fail(TSR_ERR_UNSUPPORTED, "Fourier transforms on CUDA need libcufft.so.%d, which does not load",
                        CUFFT_VER_MAJOR);
    tsr_cuda_state *cuda = state;
    const tsr_transform *transform = problem;
    struct prepared *self = calloc(1, sizeof *self);
    if (!self) return tsr_fail(TSR_ERR_MEMORY, "out of host memory for the plan of a Fourier transform");
    tsr_status status = plan_passes(cuda, transform, self);
    if (status == TSR_OK && transform->scale != 1) status = prepare_scaling(&cuda->queue, transform, &self->scaling);
    if (status == TSR_OK && transform->kind == TSR_TRANSFORM_TO_REAL)
        status = prepare_symmetry(&cuda->queue, transform->dtype, &self->symmetry);
    if (status == TSR_OK) status = tsr_queue_reserve(&cuda->queue, &cuda->queue.scratch, self->work_bytes);
    if (status == TSR_OK)
        *prepared = self;
    else
        release(state, self);
    return status;
}

static char *address_of(tsr_memory memory)
{
    return (char *)memory.base + memory.offset;
}

static tsr_status call_plan(const tsr_cuda_state *cuda, const struct pass *pass, int direction, char *from, char *to)
{
    if (pass->work_bytes > 0)
        TSR_TRY(check(fft.cufftSetWorkArea(pass->plan, cuda->queue.scratch.base), "take its work area"));
    for (size_t call = 0; call < (size_t)pass->calls; call++) {
        const size_t offset = call * pass->call_bytes;
        TSR_TRY(check(fft.cufftXtExec(pass->plan, from + offset, to + offset, direction), "transform"));
    }
    return TSR_OK;
}

/* Run the passes from `first` up to `end`. Those after the first work in place. */
static tsr_status run_passes(const tsr_cuda_state *cuda, const struct pass *first, const struct pass *end,
                             int direction, tsr_memory from, tsr_memory to)
{
    TSR_TRY(tsr_cuda_enter(cuda));
    tsr_status status = TSR_OK;
    for (const struct pass *pass = first; pass < end && status == TSR_OK; pass++)
        status = call_plan(cuda, pass, direction, address_of(pass == first ? from : to), address_of(to));
    tsr_cuda_leave();
    return status;
}

/* The real pass overwrites its input, so the spectrum reaches the spare buffer first: by the other passes, or a copy.
 */
static tsr_status run_to_real(tsr_cuda_state *cuda, const tsr_transform *transform, const struct prepared *self,
                              const tsr_memory *buffers)
{
    const tsr_memory from = buffers[transform->from], spare = buffers[transform->spare];
    TSR_TRY(run_passes(cuda, self->passes + 1, self->passes + self->pass_count, CUFFT_INVERSE, from, spare));
    if (self->pass_count == 1 && transform->from != transform->spare) {
        const tsr_shape spectrum = tsr_transform_spectrum(transform->kind, transform->shape);
        const size_t bytes = (size_t)tsr_shape_count(&spectrum) * tsr_dtype_size(transform->dtype);
        TSR_TRY(tsr_cuda_enter(cuda));
        TSR_TRY(tsr_cuda_leave_after(tsr_cuda.cuMemcpyDtoDAsync((CUdeviceptr)address_of(spare),
                                                                (CUdeviceptr)address_of(from), bytes, cuda->stream),
                                     "copy a spectrum"));
    }
    tsr_hermitian_block block = self->spectrum;
    block.offset = (int64_t)spare.offset;
    const int threads = cuda->queue.tuning.threads;
    const int64_t groups = (block.batch * block.rows * block.columns * block.planes + threads - 1) / threads;
    TSR_TRY(tsr_queue_dispatch(&cuda->queue, self->symmetry,
                               &(tsr_dispatch){groups, threads, 1, &spare.base, &block, .block_bytes = sizeof block}));
    return run_passes(cuda, self->passes, self->passes + 1, CUFFT_INVERSE, spare, buffers[transform->to]);
}

static tsr_status run(void *state, const void *problem, void *prepared, const tsr_memory *buffers,
                      const tsr_element *scalars)
{
    (void)scalars;
    const tsr_transform *transform = problem;
    const struct prepared *self = prepared;
    const int direction = transform->kind == TSR_TRANSFORM_BACKWARD ? CUFFT_INVERSE : CUFFT_FORWARD;
    if (transform->kind == TSR_TRANSFORM_TO_REAL)
        TSR_TRY(run_to_real(state, transform, self, buffers));
    else
        TSR_TRY(run_passes(state, self->passes, self->passes + self->pass_count, direction, buffers[transform->from],
                           buffers[transform->to]));
    return self->scaling.prepared ? tsr_queue_run_launch(state, self->scaling.prepared, buffers, &self->scaling.factor)
                                  : TSR_OK;
}

static size_t scratch_bytes(const void *prepared)
{
    return ((const struct prepared *)prepared)->work_bytes;
}

const tsr_routine tsr_cuda_transform = {TSR_ROUTINE_TRANSFORM, prepare, run, release, scratch_bytes};

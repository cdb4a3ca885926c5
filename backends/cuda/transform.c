/* Fourier transforms by cuFFT, which is loaded by the first that is prepared. Its work area is the queue's scratch. */
#include "src/device/transform.h"

#include <cufftXt.h>
#include <pthread.h>
#include <stdlib.h>

#include "backends/cuda/driver.h"

#define FFT_CALLS(X)                                                                                                   \
    X(cufftCreate)                                                                                                     \
    X(cufftDestroy) X(cufftSetAutoAllocation) X(cufftMakePlanMany64) X(cufftSetStream) X(cufftSetWorkArea)             \
        X(cufftXtExec)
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
    size_t call_bytes; /* Each call starts this far after the one before. */
};

/* A launch that multiplies evenly spaced reals in place, or sets them. */
struct touch_up {
    tsr_code code[4];
    int64_t extent, stride;
    tsr_access access[2];
    tsr_cell cell;
    tsr_launch launch;
    tsr_element scalar;
    void *prepared;
};

struct prepared {
    int pass_count;
    struct pass passes[TSR_MAX_NDIM];
    size_t work_bytes;
    struct touch_up zeroings[2], scaling;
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

    struct pass *pass = &self->passes[self->pass_count];
    pass->calls = loops_outer ? outer : inner;
    pass->call_bytes = (size_t)(loops_outer ? span : 1) * tsr_dtype_size(transform->dtype);
    TSR_TRY(check(fft.cufftCreate(&pass->plan), "start"));
    self->pass_count++;
    size_t work_bytes = 0;
    TSR_TRY(check(fft.cufftSetAutoAllocation(pass->plan, 0), "do without its own work area"));
    TSR_TRY(check(fft.cufftMakePlanMany64(pass->plan, end - first, lengths, embedding, inner, distance, embedding,
                                          inner, distance, type, loops_outer ? inner : outer, &work_bytes),
                  "plan a transform"));
    if (work_bytes > self->work_bytes) self->work_bytes = work_bytes;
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

/* With a `factor` of 0, the reals are set to zero whatever they were. */
static tsr_status prepare_touch_up(tsr_queue *queue, tsr_dtype real, tsr_access access, double factor,
                                   struct touch_up *self)
{
    int lines = 0;
    self->code[lines++] = (tsr_code){TSR_CODE_SCALAR, .dtype = real};
    if (factor != 0) {
        self->code[lines++] = (tsr_code){TSR_CODE_LOAD, .dtype = real, .slot = 0};
        self->code[lines++] = (tsr_code){TSR_CODE_APPLY, TSR_OP_MULTIPLY, real, .argument = {1, 0}};
    }
    const uint8_t store_slot = factor != 0;
    self->code[lines] =
        (tsr_code){TSR_CODE_STORE, .dtype = real, .slot = store_slot, .argument = {(uint8_t)(lines - 1)}};
    access.stride = &self->stride;
    self->access[0] = self->access[1] = access;
    self->cell = (tsr_cell){1, &self->extent, .access = self->access};
    self->launch = (tsr_launch){{lines + 1, store_slot + 1, 1, self->code}, 1, .cells = &self->cell};
    TSR_TRY(tsr_number_fit(tsr_number_real(factor), real, &self->scalar));
    return tsr_queue_prepare_launch(queue, &self->launch, &self->prepared);
}

/* cuFFT does not scale, and its result is undefined if the first or the middle element of a line is not real. */
static tsr_status prepare_touch_ups(tsr_queue *queue, const tsr_transform *transform, struct prepared *self)
{
    const tsr_dtype real = tsr_dtype_real(transform->dtype);
    const tsr_shape spectrum = tsr_transform_spectrum(transform->kind, transform->shape);
    const int last = spectrum.ndim - 1;
    const bool ends_real = transform->kind == TSR_TRANSFORM_TO_REAL;
    const int64_t length = transform->shape.extent[last];
    for (int i = 0; ends_real && i < 2 - length % 2; i++) {
        self->zeroings[i].extent = tsr_extents_product(&spectrum, 0, last);
        self->zeroings[i].stride = 2 * spectrum.extent[last];
        TSR_TRY(prepare_touch_up(queue, real, (tsr_access){transform->from, .offset = i * length + 1}, 0,
                                 &self->zeroings[i]));
    }
    if (transform->scale == 1) return TSR_OK;
    self->scaling.extent = ends_real ? tsr_shape_count(&transform->shape) : 2 * tsr_shape_count(&spectrum);
    self->scaling.stride = 1;
    return prepare_touch_up(queue, real, (tsr_access){.buffer = transform->to}, transform->scale, &self->scaling);
}

static void release(void *state, void *prepared)
{
    const tsr_cuda_state *cuda = state;
    struct prepared *self = prepared;
    void *const launches[] = {self->zeroings[0].prepared, self->zeroings[1].prepared, self->scaling.prepared};
    for (size_t i = 0; i < sizeof launches / sizeof *launches; i++)
        if (launches[i]) tsr_queue_release_launch(state, launches[i]);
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
    struct prepared *self = calloc(1, sizeof *self);
    if (!self) return tsr_fail(TSR_ERR_MEMORY, "out of host memory for the plan of a Fourier transform");
    tsr_status status = plan_passes(cuda, problem, self);
    if (status == TSR_OK) status = prepare_touch_ups(&cuda->queue, problem, self);
    if (status == TSR_OK) status = tsr_queue_reserve(&cuda->queue, &cuda->queue.scratch, self->work_bytes);
    if (status == TSR_OK)
        *prepared = self;
    else
        release(state, self);
    return status;
}

static tsr_status run_passes(const tsr_cuda_state *cuda, const tsr_transform *transform, const struct prepared *self,
                             char *from, char *to)
{
    const int direction =
        tsr_transform_direction(transform->kind) == TSR_TRANSFORM_FORWARD ? CUFFT_FORWARD : CUFFT_INVERSE;
    for (const struct pass *pass = self->passes; pass < self->passes + self->pass_count; pass++, from = to) {
        if (self->work_bytes > 0)
            TSR_TRY(check(fft.cufftSetWorkArea(pass->plan, cuda->queue.scratch.base), "take its work area"));
        for (size_t call = 0; call < (size_t)pass->calls; call++) {
            const size_t offset = call * pass->call_bytes;
            TSR_TRY(check(fft.cufftXtExec(pass->plan, from + offset, to + offset, direction), "transform"));
        }
    }
    return TSR_OK;
}

static tsr_status run_touch_up(void *state, const struct touch_up *self, const tsr_memory *buffers)
{
    return self->prepared ? tsr_queue_run_launch(state, self->prepared, buffers, &self->scalar) : TSR_OK;
}

static tsr_status run(void *state, const void *problem, void *prepared, const tsr_memory *buffers,
                      const tsr_element *scalars)
{
    (void)scalars;
    const tsr_transform *transform = problem;
    const struct prepared *self = prepared;
    const tsr_memory from = buffers[transform->from], to = buffers[transform->to];
    for (int i = 0; i < 2; i++) TSR_TRY(run_touch_up(state, &self->zeroings[i], buffers));
    TSR_TRY(tsr_cuda_enter(state));
    const tsr_status status =
        run_passes(state, transform, self, (char *)from.base + from.offset, (char *)to.base + to.offset);
    tsr_cuda_leave();
    return status == TSR_OK ? run_touch_up(state, &self->scaling, buffers) : status;
}

static size_t scratch_bytes(const void *prepared)
{
    return ((const struct prepared *)prepared)->work_bytes;
}

const tsr_routine tsr_cuda_transform = {TSR_ROUTINE_TRANSFORM, prepare, run, release, scratch_bytes};

/* The CUDA backend: one stream on the device's primary context, and plain device memory. */
#include <stdio.h>
#include <stdlib.h>

#include "backends/cuda/driver.h"

extern const tsr_backend tsr_backend_cuda;

static int attribute(CUdevice device, CUdevice_attribute which)
{
    int value = 0;
    tsr_cuda.cuDeviceGetAttribute(&value, which, device);
    return value;
}

static int architecture_of(CUdevice device)
{
    return 10 * attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
           attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

/* `*compiled_for` is the architecture whose instructions the device's kernels may use, or 0 if it has a problem. */
static tsr_status describe(int index, CUdevice *device, tsr_device_info *info, int *compiled_for)
{
    *info = (tsr_device_info){
        .kind = "cuda", .index = index, .blas = "cuBLAS and generated kernels", .is_gpu = 1, .has_float64 = 1};
    size_t memory = 0;
    int version = 0;
    CUuuid uuid;
    TSR_TRY(tsr_cuda_check(tsr_cuda.cuDeviceGet(device, index), "find the device"));
    TSR_TRY(tsr_cuda_check(tsr_cuda.cuDeviceGetName(info->name, sizeof info->name, *device), "name the device"));
    TSR_TRY(tsr_cuda_check(tsr_cuda.cuDeviceTotalMem(&memory, *device), "measure the device's memory"));
    TSR_TRY(tsr_cuda_check(tsr_cuda.cuDriverGetVersion(&version), "give its version"));
    info->memory_bytes = memory;
    *compiled_for =
        tsr_cuda_choose_architecture(architecture_of(*device), version, info->problem, sizeof info->problem);
    snprintf(info->platform, sizeof info->platform, "CUDA driver %d.%d", version / 1000, version % 1000 / 10);
    tsr_info_set_pci(info, attribute(*device, CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID),
                     attribute(*device, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID),
                     attribute(*device, CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID), 0);
    if (tsr_cuda.cuDeviceGetUuid(&uuid, *device) == CUDA_SUCCESS) tsr_info_set_uuid(info, (unsigned char *)uuid.bytes);
    return TSR_OK;
}

static tsr_status list(tsr_device_info *infos, int capacity, int *count)
{
    TSR_TRY(tsr_cuda_start());
    TSR_TRY(tsr_cuda_check(tsr_cuda.cuDeviceGetCount(count), "count its devices"));
    CUdevice device = 0;
    int compiled_for = 0;
    for (int i = 0; i < *count && i < capacity; i++) TSR_TRY(describe(i, &device, &infos[i], &compiled_for));
    return TSR_OK;
}

static tsr_status finish(void *state)
{
    const tsr_cuda_state *cuda = state;
    TSR_TRY(tsr_cuda_submit(state));
    TSR_TRY(tsr_cuda_enter(cuda));
    return tsr_cuda_leave_after(tsr_cuda.cuStreamSynchronize(cuda->stream), "finish its work");
}

/* It leaves the error message alone. */
static bool enter(void *state)
{
    return tsr_cuda.cuCtxPushCurrent(((tsr_cuda_state *)state)->context) == CUDA_SUCCESS;
}

/* Enter the context to free something, once no queued work can use it. */
static bool enter_idle(tsr_cuda_state *cuda)
{
    if (!enter(cuda)) return false;
    tsr_cuda.cuStreamSynchronize(cuda->stream);
    return true;
}

static tsr_status allocate(void *state, size_t bytes, void **base)
{
    char action[64];
    snprintf(action, sizeof action, "allocate %zu bytes on the device", bytes);
    CUdeviceptr address = 0;
    TSR_TRY(tsr_cuda_enter(state));
    TSR_TRY(tsr_cuda_leave_after(tsr_cuda.cuMemAlloc(&address, bytes), action));
    memcpy(base, &address, sizeof *base);
    return TSR_OK;
}

static void release(void *state, void *base, size_t bytes)
{
    (void)bytes;
    if (!enter_idle(state)) return;
    tsr_cuda.cuMemFree((CUdeviceptr)base);
    tsr_cuda_leave();
}

static tsr_status allocate_staging(void *state, size_t bytes, void **host)
{
    char action[64];
    snprintf(action, sizeof action, "pin %zu bytes of host memory", bytes);
    TSR_TRY(tsr_cuda_enter(state));
    return tsr_cuda_leave_after(tsr_cuda.cuMemHostAlloc(host, bytes, CU_MEMHOSTALLOC_PORTABLE), action);
}

static void release_staging(void *state, void *host, size_t bytes)
{
    (void)bytes;
    if (!enter_idle(state)) return;
    tsr_cuda.cuMemFreeHost(host);
    tsr_cuda_leave();
}

static tsr_status upload(void *state, tsr_memory to, const void *from, size_t bytes)
{
    const tsr_cuda_state *cuda = state;
    if (bytes == 0) return TSR_OK;
    TSR_TRY(tsr_cuda_enter(cuda));
    TSR_TRY(tsr_cuda_leave_after(
        tsr_cuda.cuMemcpyHtoDAsync((CUdeviceptr)to.base + to.offset, from, bytes, cuda->stream), "copy to the device"));
    return finish(state);
}

static tsr_status download(void *state, void *to, tsr_memory from, size_t bytes)
{
    const tsr_cuda_state *cuda = state;
    if (bytes == 0) return TSR_OK;
    TSR_TRY(tsr_cuda_enter(cuda));
    TSR_TRY(
        tsr_cuda_leave_after(tsr_cuda.cuMemcpyDtoHAsync(to, (CUdeviceptr)from.base + from.offset, bytes, cuda->stream),
                             "copy from the device"));
    return finish(state);
}

static tsr_status load(tsr_queue *queue, const void *binary, size_t bytes, void **program)
{
    (void)bytes;
    CUmodule module = NULL;
    TSR_TRY(tsr_cuda_enter((tsr_cuda_state *)queue));
    TSR_TRY(tsr_cuda_leave_after(tsr_cuda.cuModuleLoadData(&module, binary), "load a kernel"));
    *program = module;
    return TSR_OK;
}

static tsr_status compile(tsr_queue *queue, const char *source, void **program, void **binary, size_t *bytes)
{
    TSR_TRY(tsr_cuda_compile(source, ((tsr_cuda_state *)queue)->architecture, binary, bytes));
    return load(queue, *binary, *bytes, program);
}

static void unload(tsr_queue *queue, void *program)
{
    if (!enter_idle((tsr_cuda_state *)queue)) return;
    tsr_cuda.cuModuleUnload(program);
    tsr_cuda_leave();
}

static tsr_status find(tsr_queue *queue, void *program, const char *name, void **kernel)
{
    CUfunction function = NULL;
    TSR_TRY(tsr_cuda_enter((tsr_cuda_state *)queue));
    TSR_TRY(tsr_cuda_leave_after(tsr_cuda.cuModuleGetFunction(&function, program, name), "find a kernel"));
    *kernel = function;
    return TSR_OK;
}

static const tsr_driver driver = {
    .compile = compile, .load = load, .unload = unload, .find = find, .dispatch = tsr_cuda_dispatch};

static void close_device(void *state)
{
    tsr_cuda_state *cuda = state;
    tsr_queue_free(&cuda->queue, &cuda->packing);
    tsr_queue_clear(&cuda->queue);
#ifdef TSR_HAS_CUSOLVER
    tsr_cuda_close_solver(cuda);
#endif
    tsr_cuda_close_blas(cuda);
    if (cuda->stream && enter_idle(cuda)) {
        if (!cuda->borrows_stream) tsr_cuda.cuStreamDestroy(cuda->stream);
        tsr_cuda_leave();
    }
    if (cuda->context) tsr_cuda.cuDevicePrimaryCtxRelease(cuda->device);
    free(cuda);
}

/* A default stream, such as cudaStreamLegacy, is that of the caller's current device. */
static tsr_status locate_stream(void *stream, int *index)
{
    CUcontext context = NULL;
    TSR_TRY(tsr_cuda_start());
    TSR_TRY(tsr_cuda_check(tsr_cuda.cuStreamGetCtx(stream, &context), "find the stream's device"));
    TSR_TRY(tsr_cuda_check(tsr_cuda.cuCtxPushCurrent(context), "enter the stream's context"));
    CUdevice device = 0;
    TSR_TRY(tsr_cuda_leave_after(tsr_cuda.cuCtxGetDevice(&device), "find the stream's device"));
    *index = device;
    return TSR_OK;
}

static void *stream_in_use(void *state)
{
    return ((tsr_cuda_state *)state)->stream;
}

static tsr_status borrow_stream(tsr_cuda_state *cuda, CUstream stream)
{
    CUcontext context = NULL;
    TSR_TRY(tsr_cuda_check(tsr_cuda.cuStreamGetCtx(stream, &context), "find the stream's context"));
    if (context != cuda->context)
        return tsr_fail(TSR_ERR_DEVICE,
                        "the stream is not of the device's primary context, which the CUDA runtime uses");
    cuda->stream = stream;
    cuda->borrows_stream = true;
    return TSR_OK;
}

static tsr_status open_device(const tsr_backend_setup *setup, void **state)
{
    TSR_TRY(tsr_cuda_start());
    tsr_cuda_state *cuda = calloc(1, sizeof *cuda);
    if (!cuda) return tsr_fail(TSR_ERR_MEMORY, "out of host memory for CUDA device %d", setup->index);
    *state = cuda;
    cuda->queue = (tsr_queue){.backend = &tsr_backend_cuda, .driver = &driver, .counters = setup->counters};
    cuda->allows_tf32 = setup->allows_tf32;
    cuda->has_memory_limit = setup->memory_limit > 0;
    int compiled_for = 0;
    TSR_TRY(describe(setup->index, &cuda->device, &cuda->queue.info, &compiled_for));
    if (compiled_for == 0) return tsr_fail(TSR_ERR_DEVICE, "%s", cuda->queue.info.problem);
    cuda->architecture = architecture_of(cuda->device);
    cuda->queue.target = tsr_cuda_target(cuda->architecture);
    cuda->queue.tuning = tsr_tuning_default(attribute(cuda->device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
                                            attribute(cuda->device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK));
    cuda->queue.tuning.most_threads = attribute(cuda->device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    cuda->queue.tuning.warp = attribute(cuda->device, CU_DEVICE_ATTRIBUTE_WARP_SIZE);
    if (compiled_for >= 90)
        cuda->queue.tuning.matrix_bytes =
            attribute(cuda->device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    TSR_TRY(tsr_cuda_check(tsr_cuda.cuDevicePrimaryCtxRetain(&cuda->context, cuda->device), "open the device"));
    if (setup->queue) return borrow_stream(cuda, setup->queue);
    TSR_TRY(tsr_cuda_enter(cuda));
    return tsr_cuda_leave_after(tsr_cuda.cuStreamCreate(&cuda->stream, CU_STREAM_NON_BLOCKING), "create a stream");
}

const tsr_backend tsr_backend_cuda = {
    .kind = "cuda",
    .has_cuda_addresses = true,
    .list = list,
    .open = open_device,
    .close = close_device,
    .locate_queue = locate_stream,
    .queue = stream_in_use,
    .enter = enter,
    .leave = tsr_cuda_leave,
    .allocate = allocate,
    .free = release,
    .allocate_staging = allocate_staging,
    .free_staging = release_staging,
    .upload = upload,
    .download = download,
    .finish = finish,
    .prepare_launch = tsr_queue_prepare_launch,
    .build = tsr_queue_build,
    .run_launch = tsr_queue_run_launch,
    .hold = tsr_cuda_hold,
    .submit = tsr_cuda_submit,
    .forget = tsr_cuda_forget,
    .release_launch = tsr_queue_release_launch,
    .routines =
        (const tsr_routine *const[]){&tsr_cuda_contraction, &tsr_queue_scan, &tsr_queue_stencil, &tsr_queue_nest,
                                     &tsr_queue_exact_sum, &tsr_cuda_transform, &tsr_queue_sort, &tsr_queue_merge,
                                     &tsr_queue_bisect, &tsr_queue_gather, &tsr_queue_scatter, &tsr_queue_survey,
                                     &tsr_queue_compress, &tsr_queue_tiny_matrices, &tsr_queue_tridiagonal,
#ifdef TSR_HAS_CUSOLVER
                                     &tsr_cuda_matrices, &tsr_cuda_tall_qr,
#endif
                                     NULL},
};

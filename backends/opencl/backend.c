/* The OpenCL backend: a context and one in-order queue. What allocate() gives is a cl_mem. */
#include <stdlib.h>

#include "backends/opencl/state.h"

extern const tsr_backend tsr_backend_opencl;

/* A buffer that stays mapped, which is how OpenCL gives pinned host memory. */
typedef struct tsr_opencl_staging {
    struct tsr_opencl_staging *next;
    cl_mem buffer;
    void *host;
} staging;

static tsr_status finish(void *state)
{
    return tsr_opencl_check(clFinish(((tsr_opencl_state *)state)->commands), "finish its work");
}

static tsr_status create_buffer(const tsr_opencl_state *opencl, cl_mem_flags flags, size_t bytes, cl_mem *buffer)
{
    cl_int result = CL_SUCCESS;
    *buffer = clCreateBuffer(opencl->context, CL_MEM_READ_WRITE | flags, bytes, NULL, &result);
    return tsr_opencl_check(result, tsr_label_of("allocate %zu bytes for %s", bytes, opencl->queue.info.name).text);
}

static tsr_status allocate(void *state, size_t bytes, void **base)
{
    cl_mem buffer = NULL;
    TSR_TRY(create_buffer(state, 0, bytes, &buffer));
    *base = buffer;
    return TSR_OK;
}

static void release(void *state, void *base, size_t bytes)
{
    (void)state;
    (void)bytes;
    clReleaseMemObject(base);
}

static tsr_status map_staging(const tsr_opencl_state *opencl, size_t bytes, staging *made)
{
    TSR_TRY(create_buffer(opencl, CL_MEM_ALLOC_HOST_PTR, bytes, &made->buffer));
    cl_int result = CL_SUCCESS;
    made->host = clEnqueueMapBuffer(opencl->commands, made->buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0,
                                    NULL, NULL, &result);
    if (result != CL_SUCCESS) clReleaseMemObject(made->buffer);
    return tsr_opencl_check(result, "pin host memory");
}

static tsr_status allocate_staging(void *state, size_t bytes, void **host)
{
    tsr_opencl_state *opencl = state;
    staging *made = malloc(sizeof *made);
    if (!made) return tsr_fail(TSR_ERR_MEMORY, "out of host memory for a staging buffer");
    const tsr_status status = map_staging(opencl, bytes, made);
    if (status != TSR_OK) {
        free(made);
        return status;
    }
    made->next = opencl->staging;
    opencl->staging = made;
    *host = made->host;
    return TSR_OK;
}

static void release_staging(void *state, void *host, size_t bytes)
{
    (void)bytes;
    tsr_opencl_state *opencl = state;
    staging **link = &opencl->staging;
    while (*link && (*link)->host != host) link = &(*link)->next;
    staging *found = *link;
    if (!found) return;
    *link = found->next;
    clEnqueueUnmapMemObject(opencl->commands, found->buffer, host, 0, NULL, NULL);
    clReleaseMemObject(found->buffer);
    free(found);
}

static tsr_status upload(void *state, tsr_memory to, const void *from, size_t bytes)
{
    const tsr_opencl_state *opencl = state;
    if (bytes == 0) return TSR_OK;
    return tsr_opencl_check(
        clEnqueueWriteBuffer(opencl->commands, to.base, CL_TRUE, to.offset, bytes, from, 0, NULL, NULL),
        "copy to the device");
}

static tsr_status download(void *state, void *to, tsr_memory from, size_t bytes)
{
    const tsr_opencl_state *opencl = state;
    if (bytes == 0) return TSR_OK;
    return tsr_opencl_check(
        clEnqueueReadBuffer(opencl->commands, from.base, CL_TRUE, from.offset, bytes, to, 0, NULL, NULL),
        "copy from the device");
}

static void close_device(void *state)
{
    tsr_opencl_state *opencl = state;
    if (opencl->commands) clFinish(opencl->commands);
    tsr_queue_clear(&opencl->queue);
    if (opencl->commands) clReleaseCommandQueue(opencl->commands);
    if (opencl->context) clReleaseContext(opencl->context);
    free(opencl);
}

static tsr_status describe_buffer(cl_mem buffer, cl_mem_info what, size_t size, void *value)
{
    return tsr_opencl_check(clGetMemObjectInfo(buffer, what, size, value, NULL), "describe the buffer");
}

static tsr_status locate_buffer(void *state, void *buffer, tsr_buffer_place *place)
{
    cl_context context = NULL;
    cl_mem parent = NULL;
    void *host = NULL;
    size_t offset = 0, bytes = 0;
    TSR_TRY(describe_buffer(buffer, CL_MEM_CONTEXT, sizeof context, &context));
    if (context != ((tsr_opencl_state *)state)->context)
        return tsr_fail(TSR_ERR_ARGUMENT,
                        "the buffer is of another OpenCL context; create it in that of tsr_context_queue()");
    TSR_TRY(describe_buffer(buffer, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof parent, &parent));
    TSR_TRY(describe_buffer(buffer, CL_MEM_OFFSET, sizeof offset, &offset));
    TSR_TRY(describe_buffer(buffer, CL_MEM_SIZE, sizeof bytes, &bytes));
    cl_mem whole = parent ? parent : buffer;
    cl_mem_flags flags = 0;
    TSR_TRY(describe_buffer(whole, CL_MEM_FLAGS, sizeof flags, &flags));
    if (flags & CL_MEM_USE_HOST_PTR) TSR_TRY(describe_buffer(whole, CL_MEM_HOST_PTR, sizeof host, &host));
    *place = (tsr_buffer_place){host ? NULL : whole, (uintptr_t)host + offset, bytes};
    return TSR_OK;
}

static void *queue_in_use(void *state)
{
    return ((tsr_opencl_state *)state)->commands;
}

static tsr_status borrow_queue(tsr_opencl_state *opencl, cl_command_queue queue)
{
    cl_command_queue_properties properties = 0;
    cl_context context = NULL;
    TSR_TRY(tsr_opencl_check(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL),
                             "describe the queue"));
    if (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
        return tsr_fail(TSR_ERR_ARGUMENT, "the queue runs its work out of order; pass an in-order one");
    TSR_TRY(tsr_opencl_check(clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof context, &context, NULL),
                             "describe the queue"));
    clRetainContext(context);
    clRetainCommandQueue(queue);
    opencl->context = context;
    opencl->commands = queue;
    return TSR_OK;
}

static tsr_status open_device(const tsr_backend_setup *setup, void **state)
{
    tsr_opencl_state *opencl = calloc(1, sizeof *opencl);
    if (!opencl) return tsr_fail(TSR_ERR_MEMORY, "out of host memory for OpenCL device %d", setup->index);
    *state = opencl;
    opencl->queue =
        (tsr_queue){.backend = &tsr_backend_opencl, .driver = &tsr_opencl_driver, .counters = setup->counters};
    TSR_TRY(tsr_opencl_select(opencl, setup->index));
    if (setup->queue) return borrow_queue(opencl, setup->queue);
    cl_int result = CL_SUCCESS;
    opencl->context = clCreateContext(NULL, 1, &opencl->device, NULL, NULL, &result);
    TSR_TRY(tsr_opencl_check(result, "open the device"));
    opencl->commands = clCreateCommandQueue(opencl->context, opencl->device, 0, &result);
    return tsr_opencl_check(result, "create a queue");
}

const tsr_backend tsr_backend_opencl = {
    .kind = "opencl",
    .list = tsr_opencl_list,
    .open = open_device,
    .close = close_device,
    .locate_queue = tsr_opencl_locate_queue,
    .queue = queue_in_use,
    .allocate = allocate,
    .free = release,
    .locate_buffer = locate_buffer,
    .allocate_staging = allocate_staging,
    .free_staging = release_staging,
    .upload = upload,
    .download = download,
    .finish = finish,
    .prepare_launch = tsr_queue_prepare_launch,
    .build = tsr_queue_build,
    .run_launch = tsr_queue_run_launch,
    .release_launch = tsr_queue_release_launch,
    .routines =
        (const tsr_routine *const[]){&tsr_queue_contraction, &tsr_queue_scan, &tsr_queue_stencil, &tsr_queue_nest,
                                     &tsr_queue_exact_sum, &tsr_queue_sort, &tsr_queue_merge, &tsr_queue_bisect,
                                     &tsr_queue_gather, &tsr_queue_scatter, &tsr_queue_survey, &tsr_queue_compress,
                                     &tsr_queue_tiny_matrices, &tsr_queue_tridiagonal, NULL},
};

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "tests/embed/queue.h"

#define check_cl(call) check_equal(call, CL_SUCCESS)

const char host_device_kind[] = "opencl";
static cl_event gate;

static cl_context context_of(void *queue)
{
    cl_context context = NULL;
    check_cl(clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof context, &context, NULL));
    return context;
}

/* In a context of its own. NULL if the device has no such queues. */
static cl_command_queue create_queue(cl_command_queue_properties properties)
{
    cl_device_id device = NULL;
    cl_int result = CL_SUCCESS;
    check_cl(clGetCommandQueueInfo(tsr_context_queue(test_context()), CL_QUEUE_DEVICE, sizeof device, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &result);
    check_cl(result);
    cl_command_queue queue = clCreateCommandQueue(context, device, properties, NULL);
    clReleaseContext(context);
    return queue;
}

void *host_queue_create(void)
{
    cl_command_queue queue = create_queue(0);
    check_true(queue != NULL);
    return queue;
}

void host_queue_release(void *queue)
{
    check_cl(clReleaseCommandQueue(queue));
}

void host_queue_finish(void *queue)
{
    check_cl(clFinish(queue));
}

void host_queue_stall(void *queue)
{
    gate = clCreateUserEvent(context_of(queue), NULL);
    check_cl(clEnqueueBarrierWithWaitList(queue, 1, &gate, NULL));
}

void host_queue_resume(void)
{
    check_cl(clSetUserEventStatus(gate, CL_COMPLETE));
    clReleaseEvent(gate);
}

void *host_buffer_create(void *queue, size_t bytes)
{
    cl_int result = CL_SUCCESS;
    cl_mem buffer = clCreateBuffer(context_of(queue), CL_MEM_READ_WRITE, bytes, NULL, &result);
    check_cl(result);
    return buffer;
}

void host_buffer_release(void *buffer)
{
    check_cl(clReleaseMemObject(buffer));
}

void host_buffer_fill(void *queue, void *buffer, size_t first, size_t count, unsigned char byte)
{
    check_cl(clEnqueueFillBuffer(queue, buffer, &byte, 1, 4 * first, 4 * count, 0, NULL, NULL));
}

void host_buffer_read(void *queue, void *buffer, size_t bytes, void *to)
{
    check_cl(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, bytes, to, 0, NULL, NULL));
}

void host_specific_tests(void **state)
{
    (void)state;
    cl_command_queue queue = create_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    if (!queue) skip();
    tsr_context *ctx = NULL;
    check_error(
        tsr_context_create(MPI_COMM_WORLD, TSR_OPTIONS(tsr_context_options, .device = "opencl", .queue = queue), &ctx),
        TSR_ERR_ARGUMENT, "out of order");
    host_queue_release(queue);
}

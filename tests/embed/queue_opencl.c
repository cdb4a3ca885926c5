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

static tsr_status adopt_words(void *data, tsr_location location, int64_t start, int64_t count, tsr_tensor **out)
{
    return tsr_tensor_adopt(test_context(), TSR_INT32, 1, NULL, NULL, &count, data,
                            TSR_OPTIONS(tsr_adopt_options, .location = location, .start = start), out);
}

static void check_adopted_buffers(void)
{
    enum { WORDS = 1024 };
    enum { WHOLE, PART, OVER_HOST, ON_HOST, BESIDE_PART, TENSORS };
    static int32_t host[WORDS];
    void *queue = tsr_context_queue(test_context()), *foreign_queue = host_queue_create();
    cl_mem whole = host_buffer_create(queue, 2 * sizeof host), foreign = host_buffer_create(foreign_queue, sizeof host);
    cl_mem part =
        clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){sizeof host, sizeof host}, NULL);
    cl_mem over_host = clCreateBuffer(context_of(queue), CL_MEM_USE_HOST_PTR, sizeof host, host, NULL);
    tsr_tensor *tensors[TENSORS] = {NULL};
    check_error(adopt_words(part, TSR_ON_DEVICE, 1, WORDS, tensors), TSR_ERR_ARGUMENT, "needs a buffer of 1025");
    check_error(adopt_words(foreign, TSR_ON_DEVICE, 0, WORDS, tensors), TSR_ERR_ARGUMENT, "another OpenCL context");

    check_ok(adopt_words(whole, TSR_ON_DEVICE, 1, WORDS, &tensors[WHOLE]));
    check_ok(adopt_words(whole, TSR_ON_DEVICE, 0, WORDS, &tensors[BESIDE_PART]));
    check_ok(adopt_words(part, TSR_ON_DEVICE, 0, WORDS, &tensors[PART]));
    check_ok(adopt_words(over_host, TSR_ON_DEVICE, 0, WORDS, &tensors[OVER_HOST]));
    check_ok(adopt_words(host, TSR_ON_HOST, 0, WORDS, &tensors[ON_HOST]));
    check_error(tsr_copy(tensors[PART], tensors[WHOLE]), TSR_ERR_ARGUMENT, "overlaps in memory");
    check_error(tsr_copy(tensors[ON_HOST], tensors[OVER_HOST]), TSR_ERR_ARGUMENT, "overlaps in memory");
    check_ok(tsr_copy(tensors[PART], tensors[BESIDE_PART]));

    for (int i = 0; i < TENSORS; i++) tsr_tensor_release(tensors[i]);
    const cl_mem buffers[] = {part, whole, foreign, over_host};
    for (int i = 0; i < TEST_COUNT(buffers); i++) host_buffer_release(buffers[i]);
    host_queue_release(foreign_queue);
}

void host_specific_tests(void **state)
{
    (void)state;
    check_adopted_buffers();
    cl_command_queue queue = create_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    if (!queue) skip();
    tsr_context *ctx = NULL;
    check_error(
        tsr_context_create(MPI_COMM_WORLD, TSR_OPTIONS(tsr_context_options, .device = "opencl", .queue = queue), &ctx),
        TSR_ERR_ARGUMENT, "out of order");
    host_queue_release(queue);
}

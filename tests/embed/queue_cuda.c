#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

#include "tests/embed/queue.h"

#define check_cuda(call) check_equal(call, cudaSuccess)

const char host_device_kind[] = "cuda";
static sem_t gate;

void *host_queue_create(void)
{
    cudaStream_t stream = NULL;
    check_cuda(cudaSetDevice(tsr_device_describe(tsr_context_device(test_context()))->index));
    check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

void host_queue_release(void *queue)
{
    check_cuda(cudaStreamDestroy(queue));
}

void host_queue_finish(void *queue)
{
    check_cuda(cudaStreamSynchronize(queue));
}

static void wait_at_gate(void *argument)
{
    while (sem_wait(argument) != 0) continue;
}

void host_queue_stall(void *queue)
{
    sem_init(&gate, 0, 0);
    check_cuda(cudaLaunchHostFunc(queue, wait_at_gate, &gate));
}

void host_queue_resume(void)
{
    sem_post(&gate);
}

void *host_buffer_create(void *queue, size_t bytes)
{
    (void)queue;
    void *buffer = NULL;
    check_cuda(cudaMalloc(&buffer, bytes));
    return buffer;
}

void host_buffer_release(void *buffer)
{
    check_cuda(cudaFree(buffer));
}

void host_buffer_fill(void *queue, void *buffer, size_t first, size_t count, unsigned char byte)
{
    check_cuda(cudaMemsetAsync((char *)buffer + 4 * first, byte, 4 * count, queue));
}

void host_buffer_read(void *queue, void *buffer, size_t bytes, void *to)
{
    check_cuda(cudaMemcpyAsync(to, buffer, bytes, cudaMemcpyDeviceToHost, queue));
    host_queue_finish(queue);
}

/* The runtime's current device is the driver's current context. */
static void *current_context(void)
{
    int (*get)(void **) = NULL;
    void *context = NULL;
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (driver) *(void **)&get = dlsym(driver, "cuCtxGetCurrent");
    if (!get || get(&context) != 0) abort(); /* the suite is skipped where there is no driver */
    dlclose(driver);
    return context;
}

/* Kernels and cuBLAS in an engine. Gives its options back if the result is right and the current context never moved.
 */
static void *visit(void *options)
{
    const void *before = current_context();
    tsr_context *ctx = NULL;
    tsr_plan *plan = NULL;
    tsr_tensor *total = NULL;
    double value = 0;
    bool is_right = tsr_context_create_engine(options, &ctx) == TSR_OK && current_context() == before &&
                    tsr_plan_create(ctx, "a = ones((256, 256))\ntotal = sum(a @ a)", &plan) == TSR_OK &&
                    tsr_plan_run(plan) == TSR_OK && tsr_plan_get(plan, "total", &total) == TSR_OK &&
                    tsr_tensor_item(total, TSR_FLOAT64, &value) == TSR_OK && current_context() == before;
    tsr_tensor_release(total);
    tsr_plan_release(plan);
    tsr_context_release(ctx);
    is_right &= value == 256.0 * 256 * 256 && current_context() == before;
    return is_right ? options : NULL;
}

/* The current device stays as it was: none on a new thread, or the last one while Tessera works on the first. */
void host_specific_tests(void **state)
{
    (void)state;
    tsr_context_options options = {sizeof options, .device = "cuda:0"};
    pthread_t thread;
    void *outcome = NULL;
    check_equal(pthread_create(&thread, NULL, visit, &options), 0);
    pthread_join(thread, &outcome);
    check_true(outcome != NULL);

    int count = 0, current = -1;
    check_cuda(cudaGetDeviceCount(&count));
    check_cuda(cudaSetDevice(count - 1));
    check_cuda(cudaFree(NULL));
    check_true(visit(&options) != NULL);
    check_cuda(cudaGetDevice(&current));
    check_equal(current, count - 1);

    options = (tsr_context_options){sizeof options, .device = "cuda", .queue = cudaStreamLegacy};
    check_true(visit(&options) != NULL);
}

#include "backends/cuda/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

tsr_cuda_calls tsr_cuda;

static char start_failure[512];

static const char *explain(CUresult result)
{
    const char *text = NULL;
    return tsr_cuda.cuGetErrorString(result, &text) == CUDA_SUCCESS ? text : "unknown error";
}

static void find_call(void *library, const char *name, void *member)
{
    void *call = dlsym(library, name);
    memcpy(member, &call, sizeof call);
    if (!call) snprintf(start_failure, sizeof start_failure, "the CUDA driver lacks %s; install a newer one", name);
}

/* cuda.h renames many calls to their current versions, so a name is expanded before it is quoted. */
#define QUOTE(name) #name
#define FIND(name) find_call(library, QUOTE(name), &tsr_cuda.name);

static void start(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        snprintf(start_failure, sizeof start_failure, "no CUDA driver is installed (%s)", dlerror());
        return;
    }
    TSR_CUDA_CALLS(FIND)
    if (start_failure[0]) return;
    const CUresult result = tsr_cuda.cuInit(0);
    if (result != CUDA_SUCCESS)
        snprintf(start_failure, sizeof start_failure, "the CUDA driver did not start: %s", explain(result));
}

tsr_status tsr_cuda_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return start_failure[0] ? tsr_fail(TSR_ERR_DEVICE, "%s", start_failure) : TSR_OK;
}

tsr_status tsr_cuda_check(CUresult result, const char *action)
{
    if (result == CUDA_SUCCESS) return TSR_OK;
    return tsr_fail(result == CUDA_ERROR_OUT_OF_MEMORY ? TSR_ERR_MEMORY : TSR_ERR_DEVICE,
                    "CUDA could not %s: %s (error %d)", action, explain(result), (int)result);
}

tsr_status tsr_cuda_enter(const tsr_cuda_state *cuda)
{
    return tsr_cuda_check(tsr_cuda.cuCtxPushCurrent(cuda->context), "switch to the device");
}

void tsr_cuda_leave(void)
{
    CUcontext left = NULL;
    tsr_cuda.cuCtxPopCurrent(&left);
}

tsr_status tsr_cuda_leave_after(CUresult result, const char *action)
{
    tsr_cuda_leave();
    return tsr_cuda_check(result, action);
}

/* Preloaded, it gives every OpenCL device a largest buffer of 1 MiB. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>

enum { LARGEST = 1 << 20 };

/* The loader may have come in with a module, which RTLD_NEXT would not search. */
static void *real(const char *name)
{
    return dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), name);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
cl_int clGetDeviceInfo(cl_device_id device, cl_device_info what, size_t size, void *value, size_t *written)
{
    __typeof__(&clGetDeviceInfo) query = NULL;
    *(void **)&query = real(__func__);
    const cl_int result = query(device, what, size, value, written);
    if (what == CL_DEVICE_MAX_MEM_ALLOC_SIZE && value) *(cl_ulong *)value = LARGEST;
    return result;
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t bytes, void *host, cl_int *result)
{
    __typeof__(&clCreateBuffer) create = NULL;
    *(void **)&create = real(__func__);
    if (bytes <= LARGEST) return create(context, flags, bytes, host, result);
    *result = CL_INVALID_BUFFER_SIZE;
    return NULL;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

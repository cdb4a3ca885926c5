/* Building and running OpenCL kernels. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backends/opencl/state.h"

tsr_status tsr_opencl_check(cl_int result, const char *action)
{
    if (result == CL_SUCCESS) return TSR_OK;
    if (result == CL_MEM_OBJECT_ALLOCATION_FAILURE || result == CL_OUT_OF_HOST_MEMORY ||
        result == CL_INVALID_BUFFER_SIZE)
        return tsr_fail(TSR_ERR_MEMORY, "OpenCL could not %s: out of memory (error %d)", action, result);
    return tsr_fail(TSR_ERR_DEVICE, "OpenCL could not %s: error %d", action, result);
}

/* Releases the program if it fails. */
static tsr_status build(const tsr_opencl_state *opencl, cl_program program, const char *options)
{
    const cl_int result = clBuildProgram(program, 1, &opencl->device, options, NULL, NULL);
    if (result == CL_SUCCESS) return TSR_OK;
    size_t bytes = 0;
    clGetProgramBuildInfo(program, opencl->device, CL_PROGRAM_BUILD_LOG, 0, NULL, &bytes);
    char *log = calloc(bytes + 1, 1);
    if (log) clGetProgramBuildInfo(program, opencl->device, CL_PROGRAM_BUILD_LOG, bytes, log, NULL);
    tsr_error_set("OpenCL could not build a kernel for %s: error %d\n%s", opencl->queue.info.name, result,
                  log ? log : "");
    free(log);
    clReleaseProgram(program);
    return TSR_ERR_DEVICE;
}

/* NULL if there is none, which only costs a later compilation. */
static void *take_binary(cl_program program, size_t *bytes)
{
    if (clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof *bytes, bytes, NULL) != CL_SUCCESS) return NULL;
    void *binary = *bytes > 0 ? malloc(*bytes) : NULL;
    if (binary && clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL) == CL_SUCCESS)
        return binary;
    free(binary);
    return NULL;
}

/* Processes that build one source with the same options share an entry of PoCL's own cache, and remove each other's
 * files there. A build then fails, or gives a binary that aborts whoever loads it. So each thread marks its options. */
static tsr_status source_options(const tsr_opencl_state *opencl, char *options, size_t size)
{
    static _Thread_local uint64_t mark;
    if (strcmp(opencl->queue.info.platform, "Portable Computing Language") != 0)
        snprintf(options, size, "%s", opencl->options);
    else if (mark != 0 || getentropy(&mark, sizeof mark) == 0)
        snprintf(options, size, "%s -DTSR_BUILD_%" PRIx64, opencl->options, mark);
    else
        return tsr_fail(TSR_ERR_DEVICE, "the system gave no random bytes to mark an OpenCL build with");
    return TSR_OK;
}

static tsr_status compile(tsr_queue *queue, const char *source, void **program, void **binary, size_t *bytes)
{
    const tsr_opencl_state *opencl = (tsr_opencl_state *)queue;
    char options[128];
    TSR_TRY(source_options(opencl, options, sizeof options));
    cl_int result = CL_SUCCESS;
    cl_program made = clCreateProgramWithSource(opencl->context, 1, &source, NULL, &result);
    TSR_TRY(tsr_opencl_check(result, "take a kernel's source"));
    TSR_TRY(build(opencl, made, options));
    *program = made;
    *binary = take_binary(made, bytes);
    return TSR_OK;
}

static tsr_status load(tsr_queue *queue, const void *binary, size_t bytes, void **program)
{
    const tsr_opencl_state *opencl = (tsr_opencl_state *)queue;
    const unsigned char *code = binary;
    cl_int result = CL_SUCCESS;
    cl_program made = clCreateProgramWithBinary(opencl->context, 1, &opencl->device, &bytes, &code, NULL, &result);
    TSR_TRY(tsr_opencl_check(result, "load a kernel"));
    TSR_TRY(build(opencl, made, opencl->options));
    *program = made;
    return TSR_OK;
}

static void unload(tsr_queue *queue, void *program)
{
    (void)queue;
    clReleaseProgram(program);
}

static tsr_status find(tsr_queue *queue, void *program, const char *name, void **kernel)
{
    (void)queue;
    cl_int result = CL_SUCCESS;
    *kernel = clCreateKernel(program, name, &result);
    return tsr_opencl_check(result, "find a kernel");
}

static void drop(void *kernel)
{
    clReleaseKernel(kernel);
}

static tsr_status dispatch(tsr_queue *queue, void *kernel, const tsr_dispatch *run)
{
    const tsr_opencl_state *opencl = (tsr_opencl_state *)queue;
    cl_int result = clSetKernelArg(kernel, run->pointer_count, run->block_bytes, run->block);
    for (int i = 0; i < run->pointer_count && result == CL_SUCCESS; i++)
        result = clSetKernelArg(kernel, i, sizeof(cl_mem), &run->pointers[i]);
    TSR_TRY(tsr_opencl_check(result, "pass a kernel its arguments"));
    const size_t group = run->threads, all = group * run->groups;
    result = clEnqueueNDRangeKernel(opencl->commands, kernel, 1, NULL, &all, &group, 0, NULL, NULL);
    /* Without a flush, work may wait for the next blocking call instead of overlapping with messages. */
    return tsr_opencl_check(result == CL_SUCCESS ? clFlush(opencl->commands) : result, "start a kernel");
}

const tsr_driver tsr_opencl_driver = {
    .compile = compile, .load = load, .unload = unload, .find = find, .drop = drop, .dispatch = dispatch};

/* From source to machine code, through NVRTC. */
#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>

#include "backends/cuda/driver.h"

/* Division and square roots are correctly rounded, and subnormals kept, by default. */
static const char exact[] = "--fmad=false";

tsr_hash tsr_cuda_target(int architecture)
{
    int target[3] = {architecture, 0, 0};
    nvrtcVersion(&target[1], &target[2]);
    tsr_hash hash = {0, 0};
    tsr_hash_bytes(&hash, target, sizeof target);
    tsr_hash_bytes(&hash, exact, sizeof exact);
    return hash;
}

static tsr_status refuse(nvrtcProgram program, nvrtcResult result, int architecture)
{
    size_t bytes = 0;
    char *log = program && nvrtcGetProgramLogSize(program, &bytes) == NVRTC_SUCCESS ? calloc(bytes + 1, 1) : NULL;
    if (log) nvrtcGetProgramLog(program, log);
    tsr_error_set("NVRTC could not compile a kernel for sm_%d: %s\n%s", architecture, nvrtcGetErrorString(result),
                  log ? log : "");
    free(log);
    return result == NVRTC_ERROR_OUT_OF_MEMORY ? TSR_ERR_MEMORY : TSR_ERR_DEVICE;
}

static nvrtcResult take_binary(nvrtcProgram program, void **binary, size_t *bytes)
{
    nvrtcResult result = nvrtcGetCUBINSize(program, bytes);
    if (result != NVRTC_SUCCESS) return result;
    char *code = malloc(*bytes);
    result = code ? nvrtcGetCUBIN(program, code) : NVRTC_ERROR_OUT_OF_MEMORY;
    if (result == NVRTC_SUCCESS)
        *binary = code;
    else
        free(code);
    return result;
}

tsr_status tsr_cuda_compile(const char *source, int architecture, void **binary, size_t *bytes)
{
    char target[48];
    snprintf(target, sizeof target, "--gpu-architecture=sm_%d", architecture);
    const char *options[] = {target, exact, "--disable-warnings"};
    nvrtcProgram program = NULL;
    nvrtcResult result = nvrtcCreateProgram(&program, source, "tessera.cu", 0, NULL, NULL);
    if (result == NVRTC_SUCCESS) result = nvrtcCompileProgram(program, sizeof options / sizeof *options, options);
    if (result == NVRTC_SUCCESS) result = take_binary(program, binary, bytes);
    const tsr_status status = result == NVRTC_SUCCESS ? TSR_OK : refuse(program, result, architecture);
    if (program) nvrtcDestroyProgram(&program);
    return status;
}

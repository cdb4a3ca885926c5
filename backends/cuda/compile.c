/* From source to machine code or PTX, through NVRTC. */
#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>

#include "backends/cuda/driver.h"

/* Division and square roots are correctly rounded, and subnormals kept, by default. */
static const char exact[] = "--fmad=false";

/* The newest architecture up to `architecture` that NVRTC compiles for, or 0. */
static int newest_known(int architecture)
{
    enum { MOST_KNOWN = 256 };
    int known[MOST_KNOWN], count = 0, newest = 0;
    if (nvrtcGetNumSupportedArchs(&count) != NVRTC_SUCCESS || count > MOST_KNOWN) return 0;
    if (nvrtcGetSupportedArchs(known) != NVRTC_SUCCESS) return 0;
    for (int i = 0; i < count; i++)
        if (known[i] <= architecture && known[i] > newest) newest = known[i];
    return newest;
}

/* A driver loads the machine code of any toolkit of its major version, but only the PTX of one that is no newer. */
int tsr_cuda_choose_architecture(int architecture, int driver_version, char *problem, size_t size)
{
    int major = 0, minor = 0;
    nvrtcVersion(&major, &minor);
    const int chosen = newest_known(architecture);
    const int least_driver = 1000 * major + (chosen == architecture ? 0 : 10 * minor);
    if (chosen > 0 && driver_version >= least_driver) return chosen;
    if (chosen == 0)
        snprintf(problem, size, "CUDA %d.%d does not compile for sm_%d; build Tessera with an older toolkit", major,
                 minor, architecture);
    else
        snprintf(problem, size,
                 "the driver is too old for what CUDA %d.%d compiles for sm_%d; install a newer one, or build Tessera "
                 "with an older toolkit",
                 major, minor, architecture);
    return 0;
}

tsr_hash tsr_cuda_target(int architecture)
{
    int target[4] = {architecture, 0, 0, newest_known(architecture)};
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

static nvrtcResult take_binary(nvrtcProgram program, bool is_ptx, void **binary, size_t *bytes)
{
    nvrtcResult result = (is_ptx ? nvrtcGetPTXSize : nvrtcGetCUBINSize)(program, bytes);
    if (result != NVRTC_SUCCESS) return result;
    char *code = malloc(*bytes);
    result = code ? (is_ptx ? nvrtcGetPTX : nvrtcGetCUBIN)(program, code) : NVRTC_ERROR_OUT_OF_MEMORY;
    if (result == NVRTC_SUCCESS)
        *binary = code;
    else
        free(code);
    return result;
}

tsr_status tsr_cuda_compile(const char *source, int architecture, void **binary, size_t *bytes)
{
    const int chosen = newest_known(architecture);
    const bool is_ptx = chosen != architecture;
    char target[48];
    snprintf(target, sizeof target, "--gpu-architecture=%s_%d", is_ptx ? "compute" : "sm", chosen);
    const char *options[] = {target, exact, "--disable-warnings"};
    nvrtcProgram program = NULL;
    nvrtcResult result = nvrtcCreateProgram(&program, source, "tessera.cu", 0, NULL, NULL);
    if (result == NVRTC_SUCCESS) result = nvrtcCompileProgram(program, sizeof options / sizeof *options, options);
    if (result == NVRTC_SUCCESS) result = take_binary(program, is_ptx, binary, bytes);
    const tsr_status status = result == NVRTC_SUCCESS ? TSR_OK : refuse(program, result, architecture);
    if (program) nvrtcDestroyProgram(&program);
    return status;
}

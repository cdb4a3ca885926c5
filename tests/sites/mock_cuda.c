/* A preloaded CUDA driver, with an MPI that says it is CUDA-aware. Its memory is the host's, and its kernels do
 * nothing. It reports on standard error what it is given.
 *   MOCK_GPUS    the GPUs' architectures, such as "70,90"; they have the addresses in two-socket-four-gpu.xml
 *   MOCK_DRIVER  the driver's version, such as 12040
 *   MOCK_MPI     how MPI names itself */
#include <cuda.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 256 };
static _Alignas(ALIGNMENT) char memory[16 << 20];
static size_t used;
static _Thread_local int depth; /* It counts the contexts on the thread's stack. */
static bool mpi_has_device_address;

/* cuda.h renames many calls to their current versions, so a name is expanded before it is quoted. */
#define QUOTE(name) #name
#define IGNORE(name)                                                                                                   \
    CUresult ignored_##name(void) __asm__(QUOTE(name));                                                                \
    CUresult ignored_##name(void)                                                                                      \
    {                                                                                                                  \
        return CUDA_SUCCESS;                                                                                           \
    }
/* clang-format off */
IGNORE(cuInit) IGNORE(cuGetErrorString) IGNORE(cuDeviceGetName) IGNORE(cuDeviceTotalMem)
IGNORE(cuDevicePrimaryCtxRetain) IGNORE(cuDevicePrimaryCtxRelease) IGNORE(cuCtxGetDevice)
IGNORE(cuStreamCreate) IGNORE(cuStreamDestroy) IGNORE(cuStreamSynchronize) IGNORE(cuStreamGetCtx)
IGNORE(cuMemFree) IGNORE(cuMemcpyHtoDAsync) IGNORE(cuMemcpyDtoDAsync) IGNORE(cuMemsetD8Async)
IGNORE(cuModuleUnload) IGNORE(cuModuleGetFunction) IGNORE(cuFuncSetAttribute) IGNORE(cuLaunchKernel)
IGNORE(cuGraphCreate) IGNORE(cuGraphDestroy) IGNORE(cuGraphAddKernelNode) IGNORE(cuGraphInstantiateWithFlags)
IGNORE(cuGraphExecKernelNodeSetParams) IGNORE(cuGraphExecDestroy) IGNORE(cuGraphLaunch)

/* It is 0 past the last GPU. */
static int architecture_of(CUdevice device)
/* clang-format on */
{
    const char *item = getenv("MOCK_GPUS");
    for (int i = 0; i < device && item; i++) item = strchr(item + 1, ',');
    return item ? (int)strtol(item + (device > 0), NULL, 10) : 0;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): these have the makers' names */
CUresult cuDriverGetVersion(int *version)
{
    const char *given = getenv("MOCK_DRIVER");
    *version = given ? (int)strtol(given, NULL, 10) : CUDA_VERSION;
    return CUDA_SUCCESS;
}

/* NVRTC asks for the driver's private calls. */
CUresult cuGetExportTable(const void **table, const CUuuid *name)
{
    (void)name;
    *table = NULL;
    return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuDeviceGetCount(int *count)
{
    for (*count = 0; architecture_of(*count) > 0;) ++*count;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int index)
{
    *device = index;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device)
{
    memset(uuid, device + 1, sizeof *uuid);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice device)
{
    const int values[CU_DEVICE_ATTRIBUTE_MAX] = {
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = architecture_of(device) / 10,
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR] = architecture_of(device) % 10,
        [CU_DEVICE_ATTRIBUTE_PCI_BUS_ID] = 0x11 + device % 2 + device / 2 * 0x80,
        [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 8,
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = 1024,
        [CU_DEVICE_ATTRIBUTE_WARP_SIZE] = 32};
    *value = values[which];
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context)
{
    (void)context;
    depth++;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context)
{
    *context = NULL;
    depth--;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes)
{
    *address = (CUdeviceptr)(memory + used);
    used += (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    return used <= sizeof memory ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemHostAlloc(void **host, size_t bytes, unsigned flags)
{
    (void)flags;
    *host = malloc(bytes);
    return *host ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemFreeHost(void *host)
{
    free(host);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    (void)from, (void)stream;
    memset(to, 0, bytes);
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    *module = (CUmodule)memory;
    const bool is_cubin = memcmp(image, "\177ELF", 4) == 0;
    fprintf(stderr, "mock: loaded %s\n", is_cubin ? "machine code" : strstr(image, "\n.target ") ? "PTX" : "rubbish");
    return CUDA_SUCCESS;
}

int MPIX_Query_cuda_support(void)
{
    return 1;
}

int MPI_Get_library_version(char *version, int *length)
{
    const char *given = getenv("MOCK_MPI");
    *length = snprintf(version, MPI_MAX_LIBRARY_VERSION_STRING, "%s", given ? given : "MPICH Version: 4.2.0");
    return MPI_SUCCESS;
}

static void note_address(const void *data)
{
    if ((size_t)data - (size_t)memory >= sizeof memory) return;
    fputs("mock: MPI has a device address\n", stderr);
    mpi_has_device_address = true;
}

static void require_context(const char *call)
{
    if (mpi_has_device_address && depth == 0) fprintf(stderr, "mock: %s has no context\n", call);
}

int MPI_Send_init(const void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
                  MPI_Request *request)
{
    note_address(data);
    require_context(__func__);
    return PMPI_Send_init(data, count, type, peer, tag, comm, request);
}

int MPI_Isend(const void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Request *request)
{
    note_address(data);
    require_context(__func__);
    return PMPI_Isend(data, count, type, peer, tag, comm, request);
}

int MPI_Start(MPI_Request *request)
{
    require_context(__func__);
    return PMPI_Start(request);
}

int MPI_Wait(MPI_Request *request, MPI_Status *status)
{
    require_context(__func__);
    return PMPI_Wait(request, status);
}

int MPI_Waitall(int count, MPI_Request *requests, MPI_Status *statuses)
{
    require_context(__func__);
    return PMPI_Waitall(count, requests, statuses);
}

int MPI_Finalize(void)
{
    if (depth != 0) fputs("mock: the caller's context was not restored\n", stderr);
    return PMPI_Finalize();
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* The CUDA driver, loaded on demand, and the state of an open CUDA device. */
#ifndef TSR_BACKENDS_CUDA_DRIVER_H
#define TSR_BACKENDS_CUDA_DRIVER_H

#include <cuda.h>

#include "backends/common/queue.h"

/* clang-format off */
#define TSR_CUDA_CALLS(X) \
    X(cuInit) X(cuDriverGetVersion) X(cuGetErrorString) \
    X(cuDeviceGetCount) X(cuDeviceGet) X(cuDeviceGetName) X(cuDeviceGetAttribute) X(cuDeviceGetUuid) X(cuDeviceTotalMem) \
    X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxRelease) X(cuCtxPushCurrent) X(cuCtxPopCurrent) \
    X(cuStreamCreate) X(cuStreamDestroy) X(cuStreamSynchronize) X(cuStreamGetCtx) X(cuCtxGetDevice) \
    X(cuMemAlloc) X(cuMemFree) X(cuMemHostAlloc) X(cuMemFreeHost) X(cuMemcpyHtoDAsync) X(cuMemcpyDtoHAsync) \
    X(cuMemcpyDtoDAsync) X(cuMemsetD8Async) \
    X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) X(cuFuncSetAttribute) X(cuLaunchKernel) \
    X(cuGraphCreate) X(cuGraphDestroy) X(cuGraphAddKernelNode) X(cuGraphInstantiateWithFlags) \
    X(cuGraphExecKernelNodeSetParams) X(cuGraphExecDestroy) X(cuGraphLaunch)
/* clang-format on */

#define TSR_CUDA_MEMBER(name) __typeof__(&(name)) name;
typedef struct tsr_cuda_calls {
    TSR_CUDA_CALLS(TSR_CUDA_MEMBER)
} tsr_cuda_calls;
#undef TSR_CUDA_MEMBER

/* Usable once tsr_cuda_start() has succeeded. */
extern tsr_cuda_calls tsr_cuda;

typedef struct tsr_cuda_state {
    tsr_queue queue;
    CUdevice device;
    CUcontext context; /* This is the device's primary context, which the CUDA runtime uses too. */
    CUstream stream;
    bool borrows_stream;            /* The stream is the caller's. */
    int architecture;               /* Compute capability 9.0 is 90. */
    void *blas;                     /* This is a cuBLAS handle, or NULL until a product wants one. */
    struct tsr_cuda_solver *solver; /* These are cuSOLVER's handles, or NULL likewise. */
    bool allows_tf32, has_memory_limit;
    tsr_queue_scratch packing; /* It holds permuted pieces of contractions. */
    struct tsr_cuda_series *held;
} tsr_cuda_state;

/* Load and initialise the driver, once a process. */
tsr_status tsr_cuda_start(void);
/* TSR_OK, or a failure whose message says that CUDA could not do `action`, and why. */
tsr_status tsr_cuda_check(CUresult result, const char *action);

/* Make the device's context current, and then the caller's again. Leave only after entering succeeded. */
tsr_status tsr_cuda_enter(const tsr_cuda_state *cuda);
void tsr_cuda_leave(void);
/* Leave, and check the result of the driver call that was made inside. */
tsr_status tsr_cuda_leave_after(CUresult result, const char *action);

/* The slots of the driver and of the backend's table that start kernels. */
tsr_status tsr_cuda_dispatch(tsr_queue *queue, void *kernel, const tsr_dispatch *run);
void tsr_cuda_hold(void *state, void **memo);
tsr_status tsr_cuda_submit(void *state);
void tsr_cuda_forget(void *state, void *memo);

/* The newest architecture that NVRTC knows and a GPU of `architecture` can run. For any but its own, the driver
 * compiles PTX. Where there is none that a driver of this version loads, it gives 0 and writes why in `problem`. */
int tsr_cuda_choose_architecture(int architecture, int driver_version, char *problem, size_t size);
/* Compile for a GPU of `architecture` with NVRTC, which needs no driver. Free `*binary` with free(). */
tsr_status tsr_cuda_compile(const char *source, int architecture, void **binary, size_t *bytes);
/* A hash of the compiler and its options. */
tsr_hash tsr_cuda_target(int architecture);

/* A function of one of NVIDIA's libraries, and the pointer that receives it. */
typedef struct tsr_cuda_call {
    const char *name;
    void *pointer;
} tsr_cuda_call;
/* Load libNAME.so.VERSION, and say whether it has all the calls, whose list ends with zeros. */
bool tsr_cuda_load_library(const char *name, int version, const tsr_cuda_call *calls);

extern const tsr_routine tsr_cuda_contraction;
extern const tsr_routine tsr_cuda_transform;
/* Give the state a cuBLAS handle, unless it has one, and free that. */
tsr_status tsr_cuda_open_blas(tsr_cuda_state *cuda);
void tsr_cuda_close_blas(tsr_cuda_state *cuda);

/* These exist only in a build with cuSOLVER. */
extern const tsr_routine tsr_cuda_matrices, tsr_cuda_tall_qr;
void tsr_cuda_close_solver(tsr_cuda_state *cuda);

#endif

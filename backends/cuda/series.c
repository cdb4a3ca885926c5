/* Starting kernels: one by one, or a whole series as a CUDA graph.
 *
 * The first run of a series only measures it, so a program that runs once builds no graph. Later runs write their
 * calls down and compare them with those that a graph holds. So a new address or scalar changes one node, and a plan
 * that swaps two tensors at each run alternates between two graphs and changes nothing. */
#include <stdlib.h>

#include "backends/cuda/driver.h"

enum {
    FEWEST_CALLS = 4, /* From this many calls on, a series starts sooner as a CUDA graph. */
    GRAPHS = 2
};

/* Calls lie one after another, and take `bytes` each. Their padding is zero, so that they can be compared. */
typedef struct call {
    CUfunction kernel;
    unsigned groups, threads;
    int pointer_count, bytes;
    void *arguments[]; /* The pointers come first, and then the block. */
} call;

typedef struct graph {
    CUgraph source;
    CUgraphExec executable;
    CUgraphNode *nodes;
    char *calls; /* These are the calls as the executable graph has them. */
} graph;

typedef struct tsr_cuda_series {
    enum { MEASURING, MEASURED, RECORDING, DIRECT } mode;
    int count;
    size_t bytes, recorded;
    char *calls;
    graph graphs[GRAPHS];
    int last;
} series;

static size_t call_bytes(const tsr_dispatch *run)
{
    return sizeof(call) + (size_t)run->pointer_count * sizeof(void *) + (run->block_bytes + 15) / 16 * 16;
}

static void record(series *held, CUfunction kernel, const tsr_dispatch *run)
{
    call *added = (call *)(held->calls + held->recorded);
    const size_t bytes = call_bytes(run);
    memset(added, 0, bytes);
    *added = (call){kernel, (unsigned)run->groups, (unsigned)run->threads, run->pointer_count, (int)bytes};
    memcpy(added->arguments, run->pointers, (size_t)run->pointer_count * sizeof(void *));
    memcpy(added->arguments + run->pointer_count, run->block, run->block_bytes);
    held->recorded += bytes;
}

/* The result points into `arguments`. */
static CUDA_KERNEL_NODE_PARAMS parameters_of(call *made, void *arguments[static TSR_MAX_POINTERS + 1])
{
    for (int i = 0; i <= made->pointer_count; i++) arguments[i] = &made->arguments[i];
    return (CUDA_KERNEL_NODE_PARAMS){.func = made->kernel,
                                     .gridDimX = made->groups,
                                     .gridDimY = 1,
                                     .gridDimZ = 1,
                                     .blockDimX = made->threads,
                                     .blockDimY = 1,
                                     .blockDimZ = 1,
                                     .kernelParams = arguments};
}

static CUresult launch_each(const tsr_cuda_state *cuda, const series *held)
{
    CUresult result = CUDA_SUCCESS;
    for (size_t at = 0; at < held->recorded && result == CUDA_SUCCESS;) {
        call *made = (call *)(held->calls + at);
        void *arguments[TSR_MAX_POINTERS + 1];
        result = tsr_cuda.cuLaunchKernel(made->kernel, made->groups, 1, 1, made->threads, 1, 1, 0, cuda->stream,
                                         parameters_of(made, arguments).kernelParams, NULL);
        at += (size_t)made->bytes;
    }
    return result;
}

static bool build_graph(const series *held, graph *built)
{
    built->nodes = calloc((size_t)held->count, sizeof(CUgraphNode));
    built->calls = malloc(held->bytes);
    if (!built->nodes || !built->calls || tsr_cuda.cuGraphCreate(&built->source, 0) != CUDA_SUCCESS) return false;
    memcpy(built->calls, held->calls, held->bytes);
    size_t at = 0;
    for (int i = 0; i < held->count; i++) {
        call *made = (call *)(held->calls + at);
        void *arguments[TSR_MAX_POINTERS + 1];
        const CUDA_KERNEL_NODE_PARAMS parameters = parameters_of(made, arguments);
        const CUgraphNode *before = i > 0 ? &built->nodes[i - 1] : NULL;
        if (tsr_cuda.cuGraphAddKernelNode(&built->nodes[i], built->source, before, i > 0, &parameters) != CUDA_SUCCESS)
            return false;
        at += (size_t)made->bytes;
    }
    return tsr_cuda.cuGraphInstantiateWithFlags(&built->executable, built->source, 0) == CUDA_SUCCESS;
}

static bool update_graph(const series *held, graph *built)
{
    size_t at = 0;
    for (int i = 0; i < held->count; i++) {
        call *made = (call *)(held->calls + at);
        if (memcmp(built->calls + at, made, (size_t)made->bytes) != 0) {
            void *arguments[TSR_MAX_POINTERS + 1];
            const CUDA_KERNEL_NODE_PARAMS parameters = parameters_of(made, arguments);
            if (tsr_cuda.cuGraphExecKernelNodeSetParams(built->executable, built->nodes[i], &parameters) !=
                CUDA_SUCCESS)
                return false;
            memcpy(built->calls + at, made, (size_t)made->bytes);
        }
        at += (size_t)made->bytes;
    }
    return true;
}

/* A graph that holds the recorded calls, or NULL if none can be made. */
static const graph *find_graph(series *held)
{
    graph *found = &held->graphs[held->last];
    if (found->executable && memcmp(found->calls, held->calls, held->bytes) == 0) return found;
    held->last = (held->last + 1) % GRAPHS;
    found = &held->graphs[held->last];
    if (found->executable ? update_graph(held, found) : build_graph(held, found)) return found;
    held->mode = DIRECT;
    return NULL;
}

void tsr_cuda_hold(void *state, void **memo)
{
    if (!*memo) *memo = calloc(1, sizeof(series));
    series *held = *memo;
    if (!held) return;
    if (held->mode == MEASURED) {
        held->calls = held->count >= FEWEST_CALLS ? malloc(held->bytes) : NULL;
        held->mode = held->calls ? RECORDING : DIRECT;
    }
    held->recorded = 0;
    if (held->mode != DIRECT) ((tsr_cuda_state *)state)->held = held;
}

tsr_status tsr_cuda_submit(void *state)
{
    tsr_cuda_state *cuda = state;
    series *held = cuda->held;
    cuda->held = NULL;
    if (held && held->mode == MEASURING) held->mode = MEASURED;
    if (!held || held->recorded == 0) return TSR_OK;
    TSR_TRY(tsr_cuda_enter(cuda));
    const graph *whole = held->recorded == held->bytes ? find_graph(held) : NULL;
    const CUresult result = whole ? tsr_cuda.cuGraphLaunch(whole->executable, cuda->stream) : launch_each(cuda, held);
    return tsr_cuda_leave_after(result, "start a series of kernels");
}

void tsr_cuda_forget(void *state, void *memo)
{
    series *held = memo;
    const bool entered = held->calls && tsr_cuda.cuCtxPushCurrent(((tsr_cuda_state *)state)->context) == CUDA_SUCCESS;
    for (graph *built = held->graphs; built < held->graphs + GRAPHS; built++) {
        if (built->executable) tsr_cuda.cuGraphExecDestroy(built->executable);
        if (built->source) tsr_cuda.cuGraphDestroy(built->source);
        free(built->nodes);
        free(built->calls);
    }
    if (entered) tsr_cuda_leave();
    free(held->calls);
    free(held);
}

tsr_status tsr_cuda_dispatch(tsr_queue *queue, void *kernel, const tsr_dispatch *run)
{
    tsr_cuda_state *cuda = (tsr_cuda_state *)queue;
    series *held = cuda->held;
    if (held && held->mode == MEASURING) {
        held->count++;
        held->bytes += call_bytes(run);
    } else if (held && held->recorded + call_bytes(run) <= held->bytes) {
        record(held, kernel, run);
        return TSR_OK;
    } else {
        /* A series outgrows its measure if its first run was cut short. */
        TSR_TRY(tsr_cuda_submit(cuda));
    }
    void *arguments[TSR_MAX_POINTERS + 1];
    for (int i = 0; i < run->pointer_count; i++) arguments[i] = (void *)&run->pointers[i];
    arguments[run->pointer_count] = (void *)run->block;
    TSR_TRY(tsr_cuda_enter(cuda));
    const unsigned shared = (unsigned)run->shared_bytes;
    CUresult result = CUDA_SUCCESS;
    if (shared)
        result = tsr_cuda.cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, (int)shared);
    if (result == CUDA_SUCCESS)
        result = tsr_cuda.cuLaunchKernel(kernel, (unsigned)run->groups, 1, 1, (unsigned)run->threads, 1, 1, shared,
                                         cuda->stream, arguments, NULL);
    return tsr_cuda_leave_after(result, "start a kernel");
}

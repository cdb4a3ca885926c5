/* Contexts: a group of ranks, each with its device. For contexts on MPI, see communicator.h. */
#ifndef TESSERA_CONTEXT_H
#define TESSERA_CONTEXT_H

#include <stddef.h>
#include <stdio.h>
#include <tessera/device.h>
#include <tessera/status.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Every call that takes a context, or something made from one, is one of:
 *   Local                 Any rank may call it alone.
 *   Logically collective  All ranks call it, in the same order and with the same values. None waits for another.
 *   Collective            The same, and ranks wait for each other. All return the same status and message.
 * One thread at a time may use a context and what was made from it. */
typedef struct tsr_context tsr_context;

typedef struct tsr_context_options {
    size_t size;
    /** "auto", "native", "cuda" or "opencl", with ":INDEX" to name one device. It may differ between ranks.
     *  The default is the environment's TESSERA_DEVICE, or else "auto". */
    const char *device;
    int threads;           /**< Threads of this rank. The default is its share of the cores. */
    int bind_caller;       /**< Also bind the calling thread to this rank's share of the cores. */
    uint64_t memory_limit; /**< The most bytes of tensor and work memory for one rank. */
    int reproducible;      /**< Exact sums, whose bits no ranks, threads or device change. The same on all ranks. */
    /** The caller's cudaStream_t or in-order cl_command_queue, for all of this rank's work. `device` names its kind,
     *  and the device is the queue's. It must outlast the context. For CUDA's stream 0, pass cudaStreamLegacy. */
    void *queue;
    /** Let cuBLAS round float32 operands to TF32, which is faster and keeps 11 bits of 24. The same on all ranks. */
    int allow_tf32;
    /** Let warm plans, tsr_tensor_item() after them, and halo exchanges skip the small allreduce in which ranks compare
     *  their calls. Ranks that then differ can hang. The same on all ranks. TESSERA_CHECK=1 overrules it. */
    int trusts_ranks;
    /** In a model, so many consecutive ranks share a node. Elsewhere it divides each host's ranks into nodes of this
     *  size, such as sockets. The default is the environment's TESSERA_RANKS_PER_NODE, or else all of them. */
    int64_t ranks_per_node;
} tsr_context_options;

/** Make an engine: a context of this process alone, which never calls MPI. Local. */
tsr_status tsr_context_create_engine(const tsr_context_options *options, tsr_context **out);

/** Make a model of `ranks` ranks in this process. Its tensors hold no data, and its operations are planned and counted
 *  but not run, for tsr_context_explain(). It never calls MPI. Local. */
tsr_status tsr_context_create_model(int ranks, const tsr_context_options *options, tsr_context **out);

/** Release a context after its plans, tensors and layouts. NULL is allowed. Until all ranks have called it, the others'
 *  collective calls on the context fail with TSR_ERR_MISMATCH. Ranks release their contexts in one order.
 *  Collective. */
void tsr_context_release(tsr_context *ctx);

int tsr_context_rank(const tsr_context *ctx);
int tsr_context_ranks(const tsr_context *ctx);
int tsr_context_threads(const tsr_context *ctx);
/** This rank's device, borrowed from the context. Local. */
tsr_device *tsr_context_device(const tsr_context *ctx);
/** The cudaStream_t or cl_command_queue that this rank's work goes to, borrowed. NULL on a native device. Local. */
void *tsr_context_queue(const tsr_context *ctx);

/** Wait for this rank's device, and report the first failure inside a plan's run on any rank. Collective. */
tsr_status tsr_sync(tsr_context *ctx);

/** A counter's value on the rank where it is largest. TSR_COUNTER_BYTES_BETWEEN_NODES is first summed over each node.
 *  The call itself is not counted. Collective. */
tsr_status tsr_context_counter(tsr_context *ctx, tsr_counter counter, uint64_t *largest);
/** As tsr_device_reset_counters(), for this rank or for all the ranks of a model. Local. */
void tsr_context_reset_counters(tsr_context *ctx);

/** Print the layouts, steps, bytes and memory of what the context has planned. Local. */
tsr_status tsr_context_explain(const tsr_context *ctx, FILE *stream);

#ifdef __cplusplus
}
#endif
#endif

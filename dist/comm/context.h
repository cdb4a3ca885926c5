/* The members of a context. */
#ifndef TSR_DIST_COMM_CONTEXT_H
#define TSR_DIST_COMM_CONTEXT_H

#include <mpi.h>
#include <sys/queue.h>
#include <tessera/context.h>

#include "dist/layout/machine.h"
#include "src/base/error.h"
#include "src/base/heap.h"
#include "src/device/device.h"

/* A front end's way to wait for the other ranks, in which it can look for a deadlock. */
typedef struct tsr_watch {
    /* It is MPI_Wait(). An agreement waits several times, and `enters` marks the first. */
    int (*wait)(struct tsr_watch *watch, bool enters, MPI_Request *request);
} tsr_watch;

struct tsr_context {
    MPI_Comm comm; /* A duplicate whose errors return, or MPI_COMM_NULL in an engine or a model. */
    MPI_Datatype agreement_type;
    MPI_Op agreement_op;
    tsr_watch *watch; /* All ranks have one or none. With one, every run must agree before it begins. */
    int rank;
    tsr_machine machine;
    bool is_model;
    bool checks_every_run;       /* TESSERA_CHECK is set. */
    bool trusts_ranks;           /* The option is set and TESSERA_CHECK is not, or there are no peers. */
    bool mpi_takes_device;       /* MPI can be given addresses in this rank's device memory. */
    tsr_device *device;          /* A model has a native one, and uses only its counters. */
    const tsr_backend *modelled; /* In a model, this is the backend that it plans for. */
    bool shares_queue;           /* The device's work goes to the caller's own queue. */
    int threads;
    struct tsr_binding *binding;   /* This rank's CPUs, or NULL in a model. */
    struct tsr_runtime *runtime;   /* The schedules and their memory. */
    LIST_HEAD(, tsr_group) groups; /* The sub-communicators that schedules use. */

    /* This rank's first failure inside a run, which no other rank knows of yet. */
    tsr_status deferred;
    char deferred_message[TSR_MESSAGE_SIZE];

    /* These have the same values on all ranks. */
    bool unsettled;           /* Some rank may hold a deferred failure. */
    bool replicas_may_differ; /* A run once failed on some ranks only, or ranks gave a plan different inputs. */
    bool follows_plan;        /* The ranks have not agreed since a plan's run ended. */
    bool owes_agreement;      /* A plan's run has begun, and must agree before it communicates in any other way. */
    bool graphs_differed;     /* At the last agreement all ranks were about to run a graph, but not the same one. */
    uint64_t mismatches;      /* The number of agreements so far at which the ranks differed. */
    uint64_t plans, halos;    /* The numbers of plans and halos made so far. */

    /* Unless this is NULL, the next allreduce of the present run also serves as the agreement on it. */
    struct tsr_claim *pending_claim;

    /* A hash of the arguments of the local calls since the last agreement, their number of refusals, and the last. */
    uint64_t trusted;
    int64_t refusals;
    tsr_status refusal;
    char refusal_message[TSR_MESSAGE_SIZE];
};

/* Whether there are other ranks to talk to. */
static inline bool tsr_context_has_peers(const tsr_context *ctx)
{
    return ctx->machine.ranks > 1 && !ctx->is_model;
}

/* How to name the host to a shared tensor, so that a copy there comes from the device's pool if that is host memory. */
static inline tsr_device *tsr_context_host(const tsr_context *ctx)
{
    return ctx->device->backend->is_host ? ctx->device : NULL;
}

/* Make the device's work so far visible to the caller's kernels: wait for it, unless they go to the same queue. */
static inline tsr_status tsr_context_yield_device(const tsr_context *ctx)
{
    return ctx->shares_queue ? TSR_OK : ctx->device->backend->finish(ctx->device->state);
}

#endif

/* A context from the inside, and how its ranks agree on the outcome of a call. */
#ifndef TSR_DIST_COMM_CONTEXT_H
#define TSR_DIST_COMM_CONTEXT_H

#include <mpi.h>
#include <stdio.h>
#include <tessera/context.h>

#include "dist/comm/ballot.h"
#include "dist/layout/machine.h"
#include "src/base/error.h"
#include "src/device/device.h"

struct tsr_context {
    MPI_Comm comm;          /* a duplicate, whose errors return. MPI_COMM_NULL in an engine or a model. */
    tsr_ballot_box ballots; /* if there is a communicator */
    int rank;
    tsr_machine machine;
    bool is_model;
    bool checks_every_run; /* TESSERA_CHECK */
    bool trusts_ranks;     /* the option, unless TESSERA_CHECK overrules it. Also true with no peers. */
    bool mpi_takes_device; /* MPI can be given addresses in this rank's device memory */
    tsr_device *device;    /* native in a model, and there used for its counters alone */
    bool shares_queue;     /* the device's work goes to the caller's own queue */
    int threads;
    struct tsr_binding *binding; /* this rank's CPUs. NULL in a model. */
    struct tsr_runtime *runtime; /* plans and their memory */
    struct tsr_group *groups;    /* its sub-communicators */

    /* This rank's first failure inside a run, which no other rank knows of yet. */
    tsr_status deferred;
    char deferred_message[TSR_MESSAGE_SIZE];
    bool unsettled;           /* the same on all ranks: some rank may hold a deferred failure */
    bool all_know_of_failure; /* an allreduce of the present run has told all ranks that one failed */
    bool is_torn;             /* the same on all ranks: a run once failed on some, so replicas may differ */
    bool follows_plan;        /* the ranks have not agreed since a plan's run ended */
    uint64_t discords;        /* the same on all ranks: the agreements so far at which they differed */
    uint64_t plans, halos;    /* the same on all ranks: how many were made */
    bool owes_agreement;      /* a plan's run has begun, and must agree before it communicates in any other way */
    struct tsr_claim *riding; /* if not NULL, the next allreduce of the present run is that agreement */

    /* What calls that wait for no other rank have met since the ranks last agreed. */
    uint64_t trusted; /* a hash */
    int64_t refusals;
    tsr_status refusal; /* the last */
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

/* For a step whose allreduce has just told all ranks whether any of them has failed. */
static inline void tsr_context_hear(tsr_context *ctx, bool any_failed)
{
    ctx->all_know_of_failure |= any_failed;
    ctx->unsettled = any_failed || !ctx->machine.all_host;
}

/* Make the device's work so far visible to the caller's kernels: wait for it, unless they go to the same queue. */
static inline tsr_status tsr_context_yield_device(const tsr_context *ctx)
{
    return ctx->shares_queue ? TSR_OK : ctx->device->backend->finish(ctx->device->state);
}

/* TSR_OK for MPI_SUCCESS, or else TSR_ERR_MPI with MPI's own words. */
tsr_status tsr_mpi_check(int code, const char *call);

/* Whether the MPI library, which must be running, takes CUDA addresses. */
bool tsr_mpi_is_cuda_aware(void);

enum {
    TSR_FLAG_LOST_VALUE = 1,  /* a plan could not take one, for lack of memory */
    TSR_FLAG_SHRANK = 2,      /* the workspace may have */
    TSR_FLAG_NO_CARRIER = 4,  /* the steps do not start with an allreduce that can carry an agreement */
    TSR_FLAG_TORN = 8,        /* a failure was deferred */
    TSR_FLAG_CARRIED = 16,    /* the run is under way already */
    TSR_FLAG_FIRST_VOTE = 256 /* this and the higher flags are the bits of tsr_runtime_vote() */
};

/* What a rank says of its call. A call's first claim covers all that decides which messages it goes on to send. */
typedef struct tsr_claim {
    const char *call; /* its name, or what it is doing. This and the hash must be the same on all ranks. */
    uint64_t hash;    /* of the arguments */
    /* Go on from `call` with all that the hash covers, at any length. Called only when ranks differ. May be NULL. */
    void (*describe)(const void *subject, FILE *text);
    const void *subject;
    unsigned flags; /* those of any rank come back */
} tsr_claim;

/* Make one outcome of every rank's status and deferred failure, in one allreduce when all is well. All ranks return
 * the status and message of the lowest rank that failed, with its number unless every rank failed alike. If none did
 * but their claims differ, that is TSR_ERR_MISMATCH, and the message says how.
 * It needs no memory, and leaves the context settled. */
tsr_status tsr_agree(tsr_context *ctx, tsr_status status, tsr_claim *claim);
/* The same where there are no arguments to compare. */
static inline tsr_status tsr_agree_in(tsr_context *ctx, tsr_status status, const char *call)
{
    return tsr_agree(ctx, status, &(tsr_claim){.call = call});
}
/* Fail the calls of other ranks until all have come to release the context. The thread's message stays as it is. */
void tsr_agree_to_part(tsr_context *ctx);
/* The same on `ctx->riding`, which it clears, in place of the allreduce of some folds. */
tsr_status tsr_agree_carrying(tsr_context *ctx, tsr_cargo *cargo);
/* If the plan's run has not agreed yet, do so now. Otherwise return `status`. */
static inline tsr_status tsr_agree_if_owed(tsr_context *ctx, tsr_status status)
{
    return ctx->owes_agreement ? tsr_agree_in(ctx, status, "tsr_plan_run") : status;
}

/* Keep `status` and the thread's message for the next tsr_agree(), unless it is TSR_OK or one is kept already. */
void tsr_defer(tsr_context *ctx, tsr_status status);

/* Have the next tsr_agree() check that all ranks were given these bytes. */
void tsr_trust(tsr_context *ctx, const void *bytes, size_t count);
/* The same for a failure that the caller has been told of. If only some ranks met it, all then get its message. */
void tsr_trust_refusal(tsr_context *ctx, tsr_status status);

#endif

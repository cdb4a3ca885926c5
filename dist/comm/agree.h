/* Agreement: how the ranks of a context reach one outcome of a call, and check that they made the same call. Every
 * agreement is an allreduce of one datatype by one operation, so ranks that make different calls still meet in it.
 * A context with a watch makes that allreduce from single messages. */
#ifndef TSR_DIST_COMM_AGREE_H
#define TSR_DIST_COMM_AGREE_H

#include <stdio.h>

#include "dist/comm/collectives.h"
#include "src/device/executor.h"

enum {
    TSR_FLAG_LOST_VALUE = 1,       /* A plan lacked the memory to take a value that the caller set. */
    TSR_FLAG_WORKSPACE_SHRANK = 2, /* Each schedule must reserve its memory again before it next runs. */
    TSR_FLAG_CANNOT_MERGE = 4,     /* The steps do not start with an allreduce that can serve as an agreement. */
    TSR_FLAG_FAILURE_DEFERRED = 8, /* The rank failed in a run that the others went on with. */
    TSR_FLAG_MERGED = 16,          /* The agreement is the first allreduce of a run that has already begun. */
    TSR_FLAG_FAULT_IN_DATA = 32,   /* The failure lies in a tensor's elements, so its message names no rank. */
    TSR_FLAG_NO_GRAPH = 64,        /* The rank is not about to run a graph. */
    TSR_FLAG_VOTE = 128,           /* It is the vote of a dynamic step. */
    TSR_FLAG_REACHABLE = 256,      /* The caller can reach the tensor that the array layer asks about. */
    TSR_FLAG_FIRST_SIZE = 1 << 16  /* This and the higher flags tell the size of a new schedule. */
};

/* What a rank says of its call. A call's first claim covers all that decides which messages it goes on to send. */
typedef struct tsr_claim {
    const char *call; /* Ranks compare these words: the call's name or its work, and any short arguments. */
    uint64_t hash;    /* The hash of the other arguments. It too must be the same on all ranks. */
    /* Print all that the hash covers, as words that follow `call`. Called only when ranks differ. May be NULL. */
    void (*describe)(const void *subject, FILE *text);
    const void *subject;
    unsigned flags; /* The agreement replaces them by the union of all ranks'. */
    bool is_of_graph;
} tsr_claim;

enum { TSR_AGREEMENT_SLOTS = 8 };

/* The results of a few folds, which an agreement can combine as well. Each takes as many whole slots as it needs, in
 * order. The slots are not combined if ranks list different folds. */
typedef struct tsr_small_folds {
    struct tsr_small_fold {
        uint8_t op, dtype, count; /* A count of 0 ends the list. */
    } list[TSR_AGREEMENT_SLOTS];
    tsr_element slots[TSR_AGREEMENT_SLOTS];
} tsr_small_folds;

/* Make the datatype and the operation for the context's communicator. Release them even after a failure. Local. */
tsr_status tsr_agreement_create(tsr_context *ctx);
void tsr_agreement_release(tsr_context *ctx);

/* Make one outcome of every rank's status and deferred failure, in one allreduce when all is well. All ranks return
 * the status and message of the lowest rank that failed, with its number unless every rank failed alike. If none did
 * but their claims differ, that is TSR_ERR_MISMATCH, and the message says how.
 * It needs no memory, and afterwards no rank holds a deferred failure. */
tsr_status tsr_agree(tsr_context *ctx, tsr_status status, tsr_claim *claim);
/* Agree on a call that has nothing to compare but these words. */
static inline tsr_status tsr_agree_in(tsr_context *ctx, tsr_status status, const char *call)
{
    return tsr_agree(ctx, status, &(tsr_claim){.call = call});
}
/* Agree, and then give each rank the `bytes` of every rank's `row`. Free the table even after a failure. */
tsr_status tsr_agree_and_gather(tsr_context *ctx, tsr_status status, tsr_claim *claim, const void *row, size_t bytes,
                                void **table);
/* Fail the calls of other ranks until all have come to release the context. The thread's message stays as it is. */
void tsr_agree_to_release(tsr_context *ctx);
/* Agree from a step of a run, and abandon the run on all ranks if the outcome is a failure. If `folds` is not NULL, the
 * claim is `ctx->pending_claim`, which is then cleared, and the same allreduce combines the folds over all ranks. */
tsr_status tsr_agree_in_run(tsr_context *ctx, tsr_run *run, tsr_small_folds *folds);
/* If the plan's run has not agreed yet, do so now. Otherwise return `status`. */
static inline tsr_status tsr_agree_if_owed(tsr_context *ctx, tsr_status status)
{
    return ctx->owes_agreement ? tsr_agree_in(ctx, status, "tsr_plan_run") : status;
}

/* Keep `status` and the thread's message for the next tsr_agree(), unless it is TSR_OK or one is kept already. */
void tsr_defer(tsr_context *ctx, tsr_status status);

/* Have the next tsr_agree() check that all ranks were given these bytes. */
void tsr_trust(tsr_context *ctx, const void *bytes, size_t count);
/* Have it check that all ranks refused a local call. If only some did, all then get the refusal's message. */
void tsr_trust_refusal(tsr_context *ctx, tsr_status status);

#endif

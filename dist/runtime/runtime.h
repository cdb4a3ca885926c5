/* The part of a context that plans graphs, keeps the plans and their memory, and runs them. */
#ifndef TSR_DIST_RUNTIME_RUNTIME_H
#define TSR_DIST_RUNTIME_RUNTIME_H

#include "dist/runtime/schedules.h"
#include "dist/runtime/workspace.h"

typedef struct tsr_runtime {
    tsr_schedules cache;
    tsr_workspace workspace;
    tsr_arena scratch;       /* for planning */
    tsr_graph direct;        /* of the direct call in progress */
    struct tsr_model *model; /* NULL unless the context is one */
    struct tsr_recording *recording;
    tsr_store *spare_stores;
    int spare_count;
    int sure_spares;                     /* the same on all ranks, except during a call that fails; see store.h */
    uint64_t mismatches;                 /* the context's, when the runtime last made sure that ranks hold it alike */
    uint64_t constants;                  /* how many were made */
    struct tsr_backing *backings_in_use; /* adopted memory that the present call has reached */
    int backing_holds;
    int exchanges_under_way;  /* of halos */
    tsr_store *listed_stores; /* see overlap.h */
    uint64_t numbered_stores; /* the same on all ranks */
} tsr_runtime;

/* Local: it sets `ctx->runtime`, once the rest of the context is filled in. */
tsr_status tsr_runtime_create(tsr_context *ctx);
/* Collective, and allowed if there is no runtime. */
void tsr_runtime_release(tsr_context *ctx);

/* TSR_ERR_STATE while the context records a plan, of which `what` cannot be a part. Local. */
tsr_status tsr_check_not_recording(const tsr_context *ctx, const char *what);
/* The same at the start of a collective call, so that a refusal meets whatever call the other ranks are in. */
tsr_status tsr_refuse_recording(tsr_context *ctx, const char *call);

typedef struct tsr_task {
    const char *name; /* of the call, for the message when ranks differ */
    tsr_graph *graph;
    tsr_optimization level;
    bool agrees;           /* even if the graph was run before */
    tsr_status status;     /* a failure to report in place of the run. It needs `agrees`. */
    tsr_memory *addresses; /* NULL, or one a value, to be set to where each lay */
} tsr_task;

/* Run a graph. Each kept value that has no store gets one, with a reference that passes to the caller.
 * A graph's first run, or one that `agrees`, changes nothing unless all ranks can do it. Any other may fail on one rank
 * and still return TSR_OK: the failure is then deferred. Collective. */
tsr_status tsr_runtime_run(tsr_context *ctx, const tsr_task *task);

/* Take the place of a run with agreement, on a rank that has no graph to run. Collective. */
tsr_status tsr_runtime_agree(tsr_context *ctx, tsr_status status);
/* The same after no failure. Of the low 8 `bits`, those that any rank has set come back. */
tsr_status tsr_runtime_vote(tsr_context *ctx, unsigned *bits);

/* Have `record` fill the direct graph, under its arena, and run that with agreement. A `status` that is a failure is
 * reported instead. Messages start with `name`. Collective. */
tsr_status tsr_runtime_run_direct(tsr_context *ctx, const char *name, tsr_status status,
                                  void (*record)(tsr_graph *graph, const void *argument), const void *argument);

/* Give back the work memory. Each graph's next run takes what it needs. Logically collective. */
void tsr_runtime_trim(tsr_context *ctx);

#endif

/* The part of a context that plans graphs, keeps the plans and their memory, and runs them. */
#ifndef TSR_DIST_RUNTIME_RUNTIME_H
#define TSR_DIST_RUNTIME_RUNTIME_H

#include "dist/runtime/schedules.h"
#include "dist/runtime/workspace.h"

typedef struct tsr_runtime {
    tsr_schedules cache;
    tsr_workspace workspace;
    tsr_arena scratch;       /* The planner's work space. */
    char *short_path_memory; /* It is NULL until the short path is first taken. */
    tsr_graph direct;        /* The graph of the direct call in progress. */
    struct tsr_model *model; /* It is NULL unless the context is a model. */
    bool rehearses;          /* The model only places its first few graphs, and may move the caller's tensors. */
    int rehearsed_runs;
    struct tsr_recording *recording;
    struct tsr_handles *arrays; /* They stand behind the arrays of <tessera/array.h>. */
    bool batch_is_open;         /* A batch of calls on arrays has recorded work or has failed, and has not ended. */
    LIST_HEAD(, tsr_store) spare_stores;
    int spare_count;
    int sure_spares;                          /* The spare stores that every rank is known to have; see store.h. */
    uint64_t mismatches_seen;                 /* The context's `mismatches` when the runtime last recovered from one. */
    uint64_t constants;                       /* The number of constant tensors made so far. */
    LIST_HEAD(, tsr_backing) backings_in_use; /* The adopted memory that the present call has reached. */
    int backing_holds;
    int exchanges_under_way;              /* The halo exchanges that have begun and not ended. */
    LIST_HEAD(, tsr_store) listed_stores; /* The stores whose addresses the caller knows; see overlap.h. */
    uint64_t numbered_stores;             /* The last `number` given to a store, which is the same on all ranks. */
} tsr_runtime;

/* Set `ctx->runtime`, once the rest of the context is filled in. Local. */
tsr_status tsr_runtime_create(tsr_context *ctx);
/* Collective, and allowed if there is no runtime. */
void tsr_runtime_release(tsr_context *ctx);

/* This rank's counter, or in a model the largest of any rank. Local. */
uint64_t tsr_runtime_counter(const tsr_context *ctx, tsr_counter counter);

/* TSR_ERR_STATE while the context records a plan, of which `what` cannot be a part, and while a batch is open, whose
 * work `what` would overtake. Local. */
tsr_status tsr_check_not_recording(const tsr_context *ctx, const char *what);
/* Make that check at the start of a collective call. A refusal agrees with whatever call the other ranks are in. */
tsr_status tsr_refuse_recording(tsr_context *ctx, const char *call);

typedef struct tsr_task {
    const char *name; /* The call's name, for the message when ranks differ. */
    tsr_graph *graph;
    tsr_optimization level;
    bool agrees;           /* The ranks agree first, even if the graph was run before. */
    tsr_status status;     /* A failure is reported in place of the run. It needs `agrees`. */
    tsr_memory *addresses; /* Unless it is NULL, it receives the memory of each of the graph's values. */
    bool is_transfer;      /* It copies one slab to or from the host. */
} tsr_task;

/* Run a graph, and the further steps that it stands for. Each kept value that has no store gets one, with a reference
 * that passes to the caller.
 * A graph's first run, or one that `agrees`, changes nothing unless all ranks can do it. Any other may fail on one rank
 * and still return TSR_OK: the failure is then deferred. Collective. */
tsr_status tsr_runtime_run(tsr_context *ctx, const tsr_task *task);

/* The call that a rank claims when it agrees with no graph to run. */
#define TSR_WITHOUT_GRAPH "program text"

/* Run the direct graph with agreement, and clear it. A `status` that is a failure is reported instead. Messages start
 * with `name`. Collective. */
tsr_status tsr_runtime_run_direct(tsr_context *ctx, const char *name, bool is_transfer, tsr_status status);

/* Give back the work memory. Each graph's next run takes what it needs. Logically collective. */
void tsr_runtime_trim(tsr_context *ctx);

#endif

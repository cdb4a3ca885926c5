/* Schedules: one rank's steps and buffers. Planning makes one from a graph, for any stores with the same layouts, or
 * from routes. */
#ifndef TSR_DIST_RUNTIME_SCHEDULE_H
#define TSR_DIST_RUNTIME_SCHEDULE_H

#include <tessera/plan.h>

#include "dist/planner/routes.h"
#include "dist/runtime/windows.h"
#include "dist/runtime/workspace.h"

/* How a run uses the block of one of the graph's inputs or results. */
typedef struct tsr_port {
    int value;
    int home;           /* It is `value`, or for a result the dead input whose store it takes over. */
    int buffer;         /* It is -1 if this rank's steps do not touch the block. */
    bool reads, writes; /* `reads` means that the run uses what the block held before. */
    bool is_result, is_anchored;
    bool is_spare; /* It is a result that only the run itself needs. */
    tsr_dtype dtype;
    tsr_layout *layout;
    int window; /* It is 0, or 1 more than the number of the window of the input that the port stands for. */
} tsr_port;

typedef enum tsr_move_reason { TSR_MOVE_TO_ANCHOR, TSR_MOVE_FOR_SWEEP, TSR_MOVE_TO_SETTLE } tsr_move_reason;

/* An input of the graph, and the layout that it is to be given. */
typedef struct tsr_move {
    int value;
    tsr_layout *layout;
    tsr_move_reason reason;
} tsr_move;

enum { TSR_ACCEPTED_INPUTS = 8 };

typedef struct tsr_schedule {
    tsr_arena arena; /* It holds all that the schedule points to. */
    tsr_device *device;
    tsr_step *steps;
    TSR_LIST(tsr_port) ports;
    TSR_LIST(tsr_move) moves; /* If there are any, there are no steps: the graph is planned anew after the moves. */
    int result_count;
    int buffer_count;
    const tsr_buffer *buffers;
    tsr_memory *memory; /* Each buffer's memory, which is set for each run. */
    int *buffer_of;     /* The buffer of each of the graph's values, or -1. */
    TSR_LIST(tsr_note) notes;
    tsr_figures *figures; /* This rank's figures, or in a model those of every rank. */
    int sampled_ranks;    /* It is 0, unless a model has lowered only so many of its ranks. */

    bool is_short; /* It takes the short path. */
    size_t bytes;  /* It holds about this much of the host's memory, with what its steps prepare. */

    /* A schedule of routes runs in two halves. It has its own workspace, because graphs may run between them. */
    tsr_step *second_half;
    tsr_workspace workspace;

    /* The rest is for the cache, which holds the schedules of graphs. */
    struct tsr_schedule *older, *newer, *next_in_bucket;
    tsr_hash key;
    size_t weight;    /* No rank's `bytes` are more. */
    bool is_transfer; /* It copies a slab to or from the host. The cache keeps few of those. */
    uint64_t number, runs;
    uint64_t epoch;        /* The workspace's epoch when all ranks last found it large enough. */
    bool merges_agreement; /* On every rank, its first collective can also serve as an agreement. */
    /* Keys of the last sets of inputs that needed a check for overlaps and snapshots, and passed it on all ranks. */
    uint64_t accepted[TSR_ACCEPTED_INPUTS];
    uint64_t acceptances;
} tsr_schedule;

/* The way in which a graph is run, which is the same on all ranks. */
typedef struct tsr_approach {
    tsr_optimization level;
    bool is_short;
    tsr_windows windows;
    double expected_runs; /* It is 0 unless later steps of a loop are likely to have the same kernels. */
    tsr_hash key;         /* It covers all that the schedule depends on. */
} tsr_approach;

void tsr_approach_choose(const tsr_context *ctx, const tsr_graph *graph, tsr_optimization level, tsr_approach *out);
/* Plan a graph. Its steps are not yet prepared or connected. Local. */
tsr_status tsr_schedule_create(tsr_context *ctx, const tsr_graph *graph, const tsr_approach *approach,
                               tsr_schedule **out);
/* Plan routes between arrays on `device`, which is the context's or a native one and outlasts the schedule. It takes
 * its workspace and prepares its steps. Before each half, set `memory[i].base` to array number i. Local. */
tsr_status tsr_schedule_create_routes(tsr_context *ctx, tsr_device *device, const tsr_routing *routing,
                                      tsr_schedule **out);
/* NULL is allowed. Logically collective once it is connected. */
void tsr_schedule_release(tsr_schedule *schedule);

/* Point the work and staging buffers into a workspace that is large enough, and clear the others. */
void tsr_schedule_locate(tsr_schedule *schedule, const tsr_workspace *space);
/* Run half 0 or half 1 of a schedule of routes. After a `status` that is a failure it still sends and receives, but
 * touches no array, and returns that status. All ranks run both halves. */
tsr_status tsr_schedule_run_half(tsr_context *ctx, tsr_schedule *schedule, int half, tsr_status status);

#endif

/* Schedules: what planning makes of one graph, for any stores with the same layouts. */
#ifndef TSR_DIST_RUNTIME_SCHEDULE_H
#define TSR_DIST_RUNTIME_SCHEDULE_H

#include <tessera/plan.h>

#include "dist/planner/planner.h"
#include "dist/runtime/store.h"

/* How a run uses the block of one of the graph's inputs or results. */
typedef struct tsr_port {
    int value;
    int home;           /* itself, or for a result the dead input whose store it takes over */
    int buffer;         /* -1 if this rank's steps do not touch it */
    bool reads, writes; /* `reads` is of what it held before the run */
    bool is_result;
    tsr_dtype dtype;
    tsr_layout *layout;
} tsr_port;

enum { TSR_ACCEPTED_INPUTS = 8 };

typedef struct tsr_schedule {
    tsr_arena arena; /* of all that it points to */
    tsr_step *steps;
    TSR_LIST(tsr_port) ports;
    int result_count;
    int buffer_count;
    const tsr_buffer *buffers;
    tsr_memory *memory; /* one a buffer, set for each run */
    int *buffer_of;     /* one a value of the graph, or -1 */
    TSR_LIST(tsr_note) notes;
    tsr_figures *figures; /* this rank's, or in a model those of every rank */

    /* The cache's. */
    struct tsr_schedule *older;
    tsr_hash key;
    int weight;
    uint64_t number, runs;
    uint64_t epoch;        /* of the workspace, when all ranks last found it large enough */
    bool merges_agreement; /* on all ranks */
    /* Keys of the last sets of inputs that needed a check for overlaps and snapshots, and passed it on all ranks. */
    uint64_t accepted[TSR_ACCEPTED_INPUTS];
    uint64_t acceptances;
} tsr_schedule;

/* All that planning depends on. */
tsr_hash tsr_schedule_key(const tsr_graph *graph, tsr_optimization level);
/* Plan a graph, with `scratch` as work space. Its steps are not yet prepared or connected. Local. */
tsr_status tsr_schedule_create(tsr_context *ctx, const tsr_graph *graph, tsr_optimization level, tsr_arena *scratch,
                               tsr_schedule **out);
/* NULL is allowed. Logically collective once it is connected. */
void tsr_schedule_release(tsr_context *ctx, tsr_schedule *schedule);

#endif

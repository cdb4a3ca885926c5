/* Steps that communicate within a group: the ranks that hold the same block of a layout. A context makes one
 * sub-communicator for each way of grouping its ranks, and all its schedules share that. */
#ifndef TSR_DIST_COMM_GROUPS_H
#define TSR_DIST_COMM_GROUPS_H

#include "dist/comm/context.h"
#include "dist/layout/layout.h"
#include "src/device/executor.h"

/* The first member of such a step's own structure. */
typedef struct tsr_group_step {
    tsr_step step;
    tsr_context *ctx;
    bool has_peers; /* Some block is held by more than one rank. */
    bool spans_all; /* The one group is all the ranks. */
    tsr_hash key;
    int color;
    struct tsr_group *group; /* It stays NULL if no sub-communicator is needed. */
} tsr_group_step;

tsr_group_step tsr_group_step_make(const tsr_step_kind *kind, tsr_context *ctx, const tsr_layout *layout, int rank);

/* The step's kind has these as its slots, or calls them from its own. */
tsr_status tsr_group_step_prepare(tsr_step *step, tsr_device *device);
tsr_status tsr_group_step_connect(tsr_step *step, void *owner);
void tsr_group_step_release(tsr_step *step, tsr_device *device);

/* The communicator of this rank's group, for a step that has peers and is connected. */
MPI_Comm tsr_group_step_comm(const tsr_group_step *self);
/* Add up words in place over this rank's group. */
tsr_status tsr_group_step_sum(const tsr_group_step *self, int64_t *words, int count);
/* Call this after a collective has told the group whether any of its ranks has failed, and return its failure. If the
 * group is all the ranks, they agree on that failure at once and abandon the run. So no messages may be under way. */
tsr_status tsr_group_step_share_failure(const tsr_group_step *self, tsr_run *run, bool any_failed);

#endif

/* The memory that all of a context's schedules share for temporaries and messages. It is taken before ranks agree to
 * run, so a rank that fails later can still send and receive. All calls are local. */
#ifndef TSR_DIST_RUNTIME_WORKSPACE_H
#define TSR_DIST_RUNTIME_WORKSPACE_H

#include "dist/planner/planner.h"

/* All banks but the last are as large as the device's largest buffer. Those past the last are NULL. */
typedef struct tsr_banks {
    void *at[TSR_MOST_BANKS];
    size_t bytes;
} tsr_banks;

/* All zeros is empty. */
typedef struct tsr_workspace {
    tsr_banks work, staging;
    uint64_t epoch; /* It changes on all ranks when the workspace of any has shrunk. */
} tsr_workspace;

/* Grow to at least these sizes. A failure may leave it smaller than it was. */
tsr_status tsr_workspace_grow(tsr_workspace *space, tsr_device *device, size_t work_bytes, size_t staging_bytes);
void tsr_workspace_drop_work(tsr_workspace *space, tsr_device *device);
void tsr_workspace_free(tsr_workspace *space, tsr_device *device);

#endif

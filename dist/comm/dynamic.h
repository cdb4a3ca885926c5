/* Dynamic steps, whose memory, messages and outcome depend on the elements that they meet. Every rank has the step,
 * and its kind `communicates`, so it also runs after a failure on this rank alone.
 *
 * Such a step does local work, keeping failures in the run with tsr_run_fail(), and then calls tsr_dynamic_agree().
 * It may exchange data, or write to a tensor that the caller holds, only after that has succeeded. */
#ifndef TSR_DIST_COMM_DYNAMIC_H
#define TSR_DIST_COMM_DYNAMIC_H

#include "dist/comm/context.h"
#include "src/device/executor.h"

/* The first member of such a step's own structure. tsr_planner_add_dynamic() fills it. */
typedef struct tsr_dynamic_step {
    tsr_step step;
    tsr_context *ctx;
    int node;    /* It numbers the graph's node that a failure is laid to. */
    int staging; /* A host buffer of tsr_alltoall_staging_bytes(), or -1 if the step exchanges nothing through one. */
} tsr_dynamic_step;

/* Make one outcome of all ranks' runs so far, and of `fault`. That is TSR_OK, or a failure with the thread's message
 * that says what is wrong with this rank's elements. All ranks get the message of the lowest rank that failed, with its
 * number unless it is such a fault. After a failure no further step runs on any rank, and the step must return it at
 * once. With one rank it sends nothing. Collective. */
tsr_status tsr_dynamic_agree(const tsr_dynamic_step *self, tsr_run *run, tsr_status fault);
/* The same, and `*vote` becomes true on all ranks if it is on any. */
tsr_status tsr_dynamic_vote(const tsr_dynamic_step *self, tsr_run *run, tsr_status fault, bool *vote);

/* Memory of the device that a step takes as it runs. It counts toward the limit. All zeros is none. */
typedef struct tsr_lease {
    tsr_device *device;
    tsr_memory memory;
    size_t bytes;
} tsr_lease;

/* Have at least `count` items of `unit` bytes. The contents are lost if it grows. A failure is kept in the run, and
 * after any failure nothing is taken. Returns whether the run is still sound. Local. */
bool tsr_lease_take(tsr_lease *lease, tsr_run *run, int64_t count, size_t unit);
void tsr_lease_release(tsr_lease *lease);
/* Keep a lease from one run to the next, but let the pool take its memory back. It must not move meanwhile. */
void tsr_lease_park(tsr_lease *lease);
/* Use a parked lease again, and say whether it still has its contents. If not, it has no memory. */
bool tsr_lease_resume(tsr_lease *lease);
/* A local lease that is released at the end of its scope. */
#define TSR_LEASED __attribute__((cleanup(tsr_lease_release)))

/* One side of an all-to-all exchange. The items for or from rank r are those from starts[r] to starts[r + 1]. */
typedef struct tsr_parts {
    tsr_memory memory;
    const int64_t *starts;
    bool is_on_host; /* The memory is the host's, whatever the device. */
} tsr_parts;

size_t tsr_alltoall_staging_bytes(const tsr_machine *machine);
/* From the starts of what each rank sends, find those of what it receives, which begin at 0. Both arrays have one
 * entry more than there are ranks. It needs no memory, so a rank that has failed can take part with any starts.
 * Collective. */
tsr_status tsr_alltoall_starts(const tsr_dynamic_step *self, const int64_t *send_starts, int64_t *receive_starts);
/* Move items of `unit` bytes, this rank's own part included, in any amount. The two sides do not overlap, and there is
 * more than one rank. It needs no memory. A failure is kept in the run, and all the messages still travel. The bytes
 * from other ranks are counted. Collective. */
void tsr_alltoall(const tsr_dynamic_step *self, tsr_run *run, tsr_parts sends, tsr_parts receives, size_t unit);

#endif

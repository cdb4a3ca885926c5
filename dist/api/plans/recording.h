/* Plans that are recorded from calls. The calls add their nodes to a graph, just as they do when they run at once. A
 * recording only keeps that graph, and replays it with the tensors that its names stand for now. */
#ifndef TSR_DIST_API_PLANS_RECORDING_H
#define TSR_DIST_API_PLANS_RECORDING_H

#include <tessera/plan.h>

#include "dist/api/tensor.h"

/* All zeros, with a context, is an empty one. */
typedef struct tsr_recording {
    tsr_context *ctx;
    tsr_graph graph; /* Its arena also holds the lists below. */
    TSR_LIST(struct tsr_slot) slots;
    TSR_LIST(struct tsr_slot_name) names;
    TSR_LIST(int) operation_ends; /* They count the graph's nodes. */
    tsr_status refusal;           /* This is the first one, which all ranks share once the recording has ended. */
    char refusal_message[TSR_MESSAGE_SIZE];

    tsr_graph bound;       /* The replay has the same scalars, but the slots' present tensors. */
    bool is_bound;         /* `bound` is up to date, and is of the whole plan. */
    int bound_steps;       /* It holds the plan this many times. */
    tsr_ref *bindings;     /* They say what stands in `bound` for each recorded value. */
    tsr_memory *addresses; /* Each value of `bound` has one. */
    int next_operation;    /* tsr_plan_step() runs this one. */
} tsr_recording;

/* All are local, unless they say otherwise. */

void tsr_recording_free(tsr_recording *recording);

/* Keep a failure for tsr_plan_end(), since other ranks may not have met it, and return it. */
tsr_status tsr_recording_fail(tsr_recording *recording, tsr_status status);
/* Mark the end of a public operation's nodes. This and the next run under the graph's arena. */
void tsr_recording_end_operation(tsr_recording *recording);
/* As tsr_tensor_ref(), and the tensor becomes one that a name can replace. */
tsr_ref *tsr_recording_ref(tsr_recording *recording, const tsr_tensor *tensor);
/* Collective. */
tsr_status tsr_recording_end(tsr_recording *recording);

/* As the calls of <tessera/plan.h>, which name themselves in the messages. */
tsr_status tsr_recording_bind(tsr_recording *recording, const char *name, const tsr_tensor *tensor);
tsr_status tsr_recording_set(tsr_recording *recording, const char *name, tsr_number value);
tsr_status tsr_recording_swap(tsr_recording *recording, const char *first, const char *second);
/* `*out` is not a handle, and holds no reference. */
tsr_status tsr_recording_find(const tsr_recording *recording, const char *name, tsr_tensor *out);
tsr_status tsr_recording_address(const tsr_recording *recording, const tsr_tensor *tensor, tsr_memory *out);
/* Collective. A run does one step, or if it is a stencil up to `*steps`, and takes them off. */
tsr_status tsr_recording_run(tsr_recording *recording, tsr_optimization level, bool agrees, int64_t *steps);
tsr_status tsr_recording_step(tsr_recording *recording, tsr_status status, bool *more);

#endif

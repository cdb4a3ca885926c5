/* The executor: a list of steps, prepared once and run many times. A new kind of step is one more table. */
#ifndef TSR_SRC_DEVICE_EXECUTOR_H
#define TSR_SRC_DEVICE_EXECUTOR_H

#include "src/base/arena.h"
#include "src/device/device.h"

typedef struct tsr_step tsr_step;

/* One run of a list of steps on one rank. */
typedef struct tsr_run {
    tsr_device *device;
    const tsr_memory *buffers;
    const tsr_element *scalars; /* These are the graph's. */
    tsr_status status;          /* It keeps the first failure. */
    bool is_abandoned;          /* All ranks know of the failure, and run no more steps. */
    int failed_node;            /* It is 0, or 1 more than the number of the node whose operands were at fault. */
    char message[TSR_MESSAGE_SIZE];
} tsr_run;

/* Any slot but `run` may be NULL. `owner` is that of the layer that added the kind. */
typedef struct tsr_step_kind {
    /* Local work that is done once, such as compiling. */
    tsr_status (*prepare)(tsr_step *step, tsr_device *device);
    /* Work with other ranks that is done once, after all have prepared. */
    tsr_status (*connect)(tsr_step *step, void *owner);
    tsr_status (*run)(tsr_step *step, tsr_run *run);
    /* Also called on a step that was never prepared. */
    void (*release)(tsr_step *step, tsr_device *device);
    /* Other ranks wait for it, so it runs even after a failure. It then touches no buffer that holds a tensor. */
    bool communicates;
    tsr_activity activity;
} tsr_step_kind;

/* The first member of every kind's own structure. */
struct tsr_step {
    const tsr_step_kind *kind;
    tsr_step *next;
    const char *label; /* An observer is told the label, and the bytes that the step must move. */
    uint64_t bytes;
};

/* It leaves the message alone, which is large, and is read only after a failure. */
static inline void tsr_run_start(tsr_run *run, tsr_device *device, const tsr_memory *buffers,
                                 const tsr_element *scalars)
{
    run->device = device;
    run->buffers = buffers;
    run->scalars = scalars;
    run->status = TSR_OK;
    run->is_abandoned = false;
    run->failed_node = 0;
}

tsr_status tsr_steps_prepare(tsr_step *first, tsr_device *device);
/* Goes on after a failure, since other ranks do. */
tsr_status tsr_steps_connect(tsr_step *first, void *owner);
/* Returns the first failure, with its message, which may be one that `run` started with. */
tsr_status tsr_steps_run(tsr_step *first, tsr_run *run);
void tsr_steps_release(tsr_step *first, tsr_device *device);

/* Keep `status` and the thread's message, unless it is TSR_OK or the run has already failed. */
void tsr_run_fail(tsr_run *run, tsr_status status);

static inline const tsr_element *tsr_run_scalar(const tsr_run *run, const tsr_scalar *scalar)
{
    return scalar->argument < 0 ? &scalar->constant : &run->scalars[scalar->argument];
}

/* The bytes that a launch loads and stores. Loads of one buffer, as in a stencil, count once. */
uint64_t tsr_launch_bytes(const tsr_launch *launch);
/* A step that runs a launch. It and all that it points to are in `arena`; so must `launch`'s arrays be. */
tsr_step *tsr_step_launch(tsr_arena *arena, const tsr_launch *launch, const tsr_scalar *scalars);

#endif

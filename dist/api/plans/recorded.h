/* The state of a recording, which recording.c builds and rebind.c runs. */
#ifndef TSR_DIST_API_PLANS_RECORDED_H
#define TSR_DIST_API_PLANS_RECORDED_H

#include "dist/api/plans/recording.h"

/* A tensor or a constant that the recorded operations use. */
typedef struct tsr_slot {
    tsr_store *original; /* with a reference; NULL for a constant */
    uint64_t constant_id;
    tsr_tensor bound; /* what stands in its place now; holds a reference to its store */
    int value;        /* in the recorded graph, or -1 */
    bool is_written;
} tsr_slot;

struct tsr_slot_name {
    const char *text;
    int slot;
};

struct tsr_constant_use {
    int slot, scalar;
};

struct tsr_recording {
    tsr_context *ctx;
    tsr_graph graph; /* as recorded. Its arena also holds the lists below. */
    TSR_LIST(tsr_slot) slots;
    TSR_LIST(struct tsr_slot_name) names;
    TSR_LIST(struct tsr_constant_use) constants;
    TSR_LIST(int) operation_ends; /* in the graph's nodes */
    bool has_ended;
    tsr_status refusal; /* the first, which all ranks share once it has ended */
    char refusal_message[TSR_MESSAGE_SIZE];

    tsr_graph bound;       /* the graph with the slots' present tensors */
    bool is_bound;         /* `bound` is up to date, and of the whole plan */
    int *bound_values;     /* one a recorded value */
    tsr_memory *addresses; /* one a bound value */
    int next_operation;    /* that tsr_plan_step() runs */
};

#endif

/* Chains: consecutive kernels that all run on one tile of an axis before any goes on to the next, so that what one
 * leaves for another is still in the cache. Each uses only those rows of the others' results that are its own. */
#ifndef TSR_DIST_PLANNER_CHAIN_H
#define TSR_DIST_PLANNER_CHAIN_H

#include "dist/planner/planner.h"

enum { TSR_MOST_CHAINED = 16, TSR_MOST_CHAIN_VALUES = 48 };

/* How a chain uses a value, and those that share its memory. */
typedef struct tsr_chain_value {
    int home;
    int axis; /* This stored axis follows the chain's in every use, from `offset` on. It is -1 if there is none. */
    int64_t offset;
    int users, last_user; /* These count and number the chain's kernels. */
    bool is_written;
    bool is_unfinished;  /* It is a fold's result that is complete only after the last tile, or after an allreduce. */
    bool is_private;     /* Nothing outside the chain uses it, so only one tile of it is ever stored. */
    double bytes;        /* The chain moves through this much of it on the largest block. */
    double reused_bytes; /* Kernels use this much of it in slices that an earlier one has used. */
    uint64_t slices, earlier_slices; /* All kernels, and those before the last user, use these sets of slices. */
} tsr_chain_value;

typedef struct tsr_chain {
    int first, count; /* These are statements of the script. */
    int axis[TSR_MOST_CHAINED];
    int64_t rows; /* A tile has this many positions of the axis. */
    int value_count;
    tsr_chain_value values[TSR_MOST_CHAIN_VALUES];
} tsr_chain;

/* Add one rank's steps for all the kernels of a chain. */
void tsr_lower_chain(tsr_planner *planner, const tsr_chain *chain);

#endif

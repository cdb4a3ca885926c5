/* Sharing out the multiplications of a contraction among ranks. All of it is pure: it calls no MPI. */
#ifndef TSR_DIST_OPS_CONTRACTION_SPLIT_H
#define TSR_DIST_OPS_CONTRACTION_SPLIT_H

#include "dist/layout/layout.h"
#include "src/device/contraction.h"
#include "src/graph/graph.h"

enum { TSR_MAX_INDICES = 2 * TSR_MAX_NDIM + 1 };
/* A scattered merge has a load for each of up to so many partial sums. More are added by a fold. */
enum { TSR_MOST_SUMS_LOADED = 32 };

/* One tensor of a contraction. A 0-d one is given an axis of extent 1, so that a rank can hold none of it. */
typedef struct tsr_factor {
    tsr_shape shape;
    int index[TSR_MAX_NDIM];   /* It gives the index that each axis follows. */
    const tsr_layout *holders; /* NULL for a target that may have any layout */
} tsr_factor;

/* The indices of a contraction, group by group, and who holds its tensors. */
typedef struct tsr_index_space {
    int count;
    int first[TSR_GROUPS + 1];
    int64_t extent[TSR_MAX_INDICES];
    tsr_factor tensor[TSR_ROLES];
    int ranks;
    double element_bytes;
    double spare_bytes;     /* A rank may use this much beyond the tensors that have holders. It may be infinite. */
    const tsr_nodes *nodes; /* It is NULL for one node. */
} tsr_index_space;

/* A box of the index space: the multiplications that one rank does. */
typedef struct tsr_share {
    int64_t lo[TSR_MAX_INDICES], hi[TSR_MAX_INDICES];
} tsr_share;

/* How the ranks' partial results become the target. */
typedef enum tsr_merge {
    TSR_MERGE_NONE,      /* Each sum is made on one rank. */
    TSR_MERGE_ALLREDUCE, /* The ranks that share a block of the result all get its sum. */
    TSR_MERGE_SCATTER    /* Each owner of the target fetches and adds the partial sums of its block. */
} tsr_merge;

enum { TSR_FOLLOW_GRID = -1 };

typedef struct tsr_split {
    /* A tensor whose holders multiply what they hold, with replicas sharing out the indices that it lacks. */
    int follows;
    /* Or a grid: a rank's place along index i is rank / step[i] % parts[i]. Ranks past the grid are idle. */
    int parts[TSR_MAX_INDICES], step[TSR_MAX_INDICES];
    int grid_ranks;
    bool redundant; /* Every rank does all the work. */

    tsr_merge merge;
    bool everywhere;       /* All ranks get the whole result, idle ones too. */
    int depth;             /* At most this many ranks share one block of the result. */
    double bytes_received; /* It is an estimate for the rank that receives the most. */
    double result_bytes;   /* The result and its partial sums add about this much memory on the fullest rank. */
} tsr_split;

/* The space of a product of a and b, with no holders yet and no limit. No extent is 0. */
tsr_index_space tsr_index_space_make(tsr_product product, const tsr_shape *a, const tsr_shape *b, tsr_dtype dtype,
                                     int ranks);
/* The product of a group's extents. */
double tsr_group_size(const tsr_index_space *space, int group);
int tsr_group_of(const tsr_index_space *space, int index);

/* Set a rank's share, and say whether it has any work. */
bool tsr_split_share(const tsr_index_space *space, const tsr_split *split, int rank, tsr_share *share);
/* The box of a tensor that a share uses. */
tsr_box tsr_share_box(const tsr_index_space *space, const tsr_share *share, int tensor);
/* How many of the elements in `box` a rank holds. */
int64_t tsr_held_count(const tsr_layout *holders, int rank, const tsr_box *box);
/* The block of the result that each rank adds to, or NULL if memory is short. */
tsr_layout *tsr_split_outputs(const tsr_index_space *space, const tsr_split *split);

/* About how many of the bytes that a rank receives come from other nodes, on the busiest of a few nodes. */
double tsr_split_remote_bytes(const tsr_index_space *space, const tsr_split *split, const tsr_layout *outputs);

/* The split that moves the fewest bytes for a fair share of the work, among those that fit the spare memory. If none
 * does, the one that needs least. Needing every rank is no aim, so a prime number of them costs little. */
tsr_split tsr_split_choose(tsr_arena *arena, const tsr_index_space *space, bool rounds_alike);

/* The fewest bytes that some rank must receive if the work is shared evenly, given how much the ranks hold. */
double tsr_least_bytes_received(const tsr_index_space *space);

#endif

/* Which ranks share a node, and a way to deal a grid's blocks to the ranks so that neighbours share one. */
#ifndef TSR_DIST_LAYOUT_NODES_H
#define TSR_DIST_LAYOUT_NODES_H

#include <stdatomic.h>

#include "src/base/shape.h"

/* A rank's place is its number when the ranks are listed node by node. */
typedef struct tsr_nodes {
    atomic_int references; /* A mapped layout has one, since another context may keep it. */
    int count;
    int common_size;         /* It is the greatest common divisor of the nodes' sizes. */
    int *node_of, *place_of; /* These have an entry for each rank. */
    int *rank_at;            /* It has one for each place. */
    int *first_place;        /* It has one for each node, and then the number of ranks. */
    int64_t totals[];        /* This is room to add up a figure for each node. */
} tsr_nodes;

/* `leaders` gives each rank the lowest rank of its node. The result has one reference, or is NULL if memory is short.
 */
tsr_nodes *tsr_nodes_create(int ranks, const int *leaders);
/* NULL is allowed. */
void tsr_nodes_release(tsr_nodes *nodes);

/* NULL stands for one node. */
static inline bool tsr_nodes_differ(const tsr_nodes *nodes, int rank, int other)
{
    return nodes && nodes->node_of[rank] != nodes->node_of[other];
}

/* A process grid is divided into equal bricks, and each goes to ranks of one node. A block's slot is its row-major
 * number in the grid. With no `nodes`, each rank has the slot of its own number. */
typedef struct tsr_mapping {
    tsr_nodes *nodes;
    int ndim;
    int parts[TSR_MAX_NDIM], brick[TSR_MAX_NDIM];
} tsr_mapping;

/* The mapping whose bricks have the least surface, for a grid that has one block for each rank. */
tsr_mapping tsr_mapping_choose(tsr_nodes *nodes, const tsr_shape *shape, const int *parts);
int tsr_mapping_slot(const tsr_mapping *mapping, int rank);
int tsr_mapping_rank(const tsr_mapping *mapping, int slot);

#endif

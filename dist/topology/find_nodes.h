/* Learning which ranks of a context share a node. */
#ifndef TSR_DIST_TOPOLOGY_FIND_NODES_H
#define TSR_DIST_TOPOLOGY_FIND_NODES_H

#include "dist/comm/context.h"

/* Set the machine's `nodes`. `ranks_per_node` is the context's option. Collective. */
tsr_status tsr_find_nodes(tsr_context *ctx, int64_t ranks_per_node);

#endif

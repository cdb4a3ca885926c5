/* Time tiling needs several steps of a loop in one graph. These say which steps are worth recording together. */
#ifndef TSR_SRC_GRAPH_STEPS_H
#define TSR_SRC_GRAPH_STEPS_H

#include "src/graph/graph.h"

/* A graph of several steps stays within these. */
enum { TSR_MOST_STEPS = 64, TSR_MOST_STEP_NODES = 511 };

/* Whether a graph is all elementwise, and reads at a shift some value that has at least `least_bytes`. */
bool tsr_graph_is_stencil(const tsr_graph *graph, int64_t least_bytes);

#endif

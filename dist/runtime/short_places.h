/* Where the values that a graph makes lie in the short path's memory. */
#ifndef TSR_DIST_RUNTIME_SHORT_PLACES_H
#define TSR_DIST_RUNTIME_SHORT_PLACES_H

#include "src/graph/graph.h"

enum { TSR_SHORT_MOST_VALUES = 4096 };

/* Set the offset of each value that is no input, and give the bytes that they take. A temporary's memory may serve
 * again after the last node that refers to it. */
size_t tsr_short_place_values(const tsr_graph *graph, size_t *offsets);

#endif

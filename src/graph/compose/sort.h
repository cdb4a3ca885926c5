/* Stable sorts, and searches among sorted elements, in NumPy's order. See basic.h for the rules. NaN comes last, even
 * in a descending sort. A result may be a transposed view of a new value. */
#ifndef TSR_SRC_GRAPH_COMPOSE_SORT_H
#define TSR_SRC_GRAPH_COMPOSE_SORT_H

#include "src/graph/compose/basic.h"

/* The parameters of the operation "sort", which sorts along the last axis. Its results are the sorted elements, their
 * positions, or both in that order. With a second operand, which is int64, it gives that one's elements in place of
 * the positions. The first operand is not complex. */
typedef struct tsr_sorting {
    bool descending, gives_elements, gives_positions;
} tsr_sorting;

/* The operation "bisect" has a bool as its parameter, which is `counts_equal` below. It gives every rank all of the
 * sorted elements if they are at most this many, and otherwise at most a share of both operands. */
enum { TSR_MOST_BISECTED_BY_ALL = 1 << 16 };

typedef struct tsr_sorted {
    const tsr_ref *elements, *positions; /* One that was not asked for may be NULL. */
} tsr_sorted;

tsr_sorted tsr_compose_sort(tsr_graph *graph, const tsr_ref *a, int axis, tsr_sorting sorting);
/* The positions that sort by `key`, with its ties in the order of the positions `earlier`, which may be NULL. */
const tsr_ref *tsr_compose_sort_further(tsr_graph *graph, const tsr_ref *key, const tsr_ref *earlier, int axis);
/* Move each element of the int64 vector `a` to the place that the permutation `positions` names for it. */
const tsr_ref *tsr_compose_unsort(tsr_graph *graph, const tsr_ref *positions, const tsr_ref *a);
/* For each sought element, how many of an ascending vector of the same dtype are less, or with `counts_equal` not
 * greater. */
const tsr_ref *tsr_compose_searchsorted(tsr_graph *graph, const tsr_ref *sorted, const tsr_ref *sought,
                                        bool counts_equal);

#endif

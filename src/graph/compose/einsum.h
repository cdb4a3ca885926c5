/* The subscripts of an einsum, once they are read. */
#ifndef TSR_SRC_GRAPH_COMPOSE_EINSUM_H
#define TSR_SRC_GRAPH_COMPOSE_EINSUM_H

#include "src/graph/compose/network.h"

typedef struct tsr_einsum {
    tsr_network network;
    int label_count;
    int by_letter[TSR_MAX_LABELS]; /* These are all the labels, with those of the ellipsis first. */
} tsr_einsum;

/* It records nothing. */
tsr_einsum tsr_einsum_read(tsr_graph *graph, const char *subscripts, int count, const tsr_ref *const *operands);

#endif

/* A contraction as operands whose axes carry labels. Every kind of contraction is put in this form, and then lowered.
 */
#ifndef TSR_SRC_GRAPH_COMPOSE_NETWORK_H
#define TSR_SRC_GRAPH_COMPOSE_NETWORK_H

#include "src/graph/compose/contract.h"

/* So that a set of labels is the bits of a uint64_t. */
enum { TSR_MAX_LABELS = 64 };

typedef struct tsr_labels {
    int count;
    int at[TSR_MAX_NDIM];
} tsr_labels;

static inline uint64_t tsr_label_set(const tsr_labels *labels)
{
    uint64_t set = 0;
    for (int i = 0; i < labels->count; i++) set |= UINT64_C(1) << labels->at[i];
    return set;
}

/* The product of the operands, summed over the labels that the output lacks. An axis has the extent of its label, or
 * extent 1 and is broadcast. A label may repeat in an operand, for a diagonal, but not in the output. */
typedef struct tsr_network {
    int count;
    const tsr_ref *const *operands;
    const tsr_labels *labels; /* Each operand has one list. */
    tsr_labels output;
    int64_t extent[TSR_MAX_LABELS];
} tsr_network;

const tsr_ref *tsr_network_contract(tsr_graph *graph, const tsr_network *network, const tsr_contract_setup *setup);

#endif

/* The exchange planner: the boxes that ranks need, intersected with the boxes that others hold, are the messages.
 * It serves halos, broadcasts, redistribution and gathers alike. */
#ifndef TSR_DIST_PLANNER_EXCHANGE_H
#define TSR_DIST_PLANNER_EXCHANGE_H

#include "dist/planner/planner.h"

/* Positions of a need whose elements lie at one address: in this rank's block, or in a message. */
typedef struct tsr_fragment {
    tsr_box box;
    tsr_address address;
    bool is_remote;
} tsr_fragment;

/* Each rank needs `load` at its box in `where`. The fragments, which tile this rank's box, are the answer. */
typedef struct tsr_need {
    const tsr_layout *where;
    const tsr_term *load;
    TSR_LIST(tsr_fragment) fragments;
} tsr_need;

/* Find the fragments, and add the steps that pack and start this rank's messages: one to and from each peer,
 * and those of any trees. It returns what tsr_messages_wait() takes before a remote fragment is read. */
struct tsr_messages *tsr_exchange_begin(tsr_planner *planner, int count, tsr_need *needs);

#endif

/* Cutting each rank's share of a contraction into stages, so that it holds only a panel of each operand at a time. */
#ifndef TSR_DIST_OPS_CONTRACTION_PANELS_H
#define TSR_DIST_OPS_CONTRACTION_PANELS_H

#include "dist/ops/contraction/split.h"

typedef struct tsr_panels {
    int index;     /* Shares are cut along this index, or are not cut if it is -1. */
    int64_t width; /* The widest panel has this width. */
    int stages;    /* No rank has more stages. */
} tsr_panels;

tsr_panels tsr_panels_choose(const tsr_index_space *space, const tsr_split *split);

/* Set the part of its share that a rank multiplies in a stage, and say whether there is one. A rank is busy from
 * stage 0 until it is done. */
bool tsr_panel_share(const tsr_index_space *space, const tsr_split *split, const tsr_panels *panels, int rank,
                     int stage, tsr_share *share);

/* Whether the stages use different parts of a tensor. */
bool tsr_panels_cut(const tsr_index_space *space, const tsr_panels *panels, int tensor);

#endif

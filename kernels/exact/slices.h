/* The fastest way to add a block of terms exactly, if their sizes do not range too widely. */
#ifndef TSR_KERNELS_EXACT_SLICES_H
#define TSR_KERNELS_EXACT_SLICES_H

#include "kernels/cpu/cut.h"

/* So many slices of bits, from place `top` down. With no slices, it holds only zeros. */
typedef struct tsr_grid {
    int top, slices;
} tsr_grid;

typedef struct tsr_slicer {
    tsr_accumulator *sum, *doubt; /* as in tsr_accumulator_add() */
    bool is_rough;
    int most_slices;
    /* Zeros at first. */
    tsr_grid last, rough; /* for the next block, and for a rough sum of the last that no grid held */
    bool has_left_out;    /* the sum is in doubt already, so it may as well be fast */
} tsr_slicer;

/* Add at most TSR_BLOCK_TERMS terms. False, with nothing added, if no grid holds them. */
bool tsr_slices_add(tsr_slicer *to, tsr_float_format f, int count, const void *terms);
/* For terms that were added in another way, add the doubt that a rough sum is likely to have left. */
void tsr_slices_estimate(tsr_slicer *to, int count);

#endif

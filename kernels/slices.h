/* The fastest way to add a block of terms exactly, if their sizes do not range too widely. */
#ifndef TSR_KERNELS_SLICES_H
#define TSR_KERNELS_SLICES_H

#include "kernels/cut.h"

/* So many slices of bits, from place `top` down. With no slices, it holds only zeros. */
typedef struct tsr_grid {
    int top, slices;
} tsr_grid;

typedef struct tsr_slicer {
    tsr_accumulator *sum, *doubt; /* as in tsr_accumulator_add() */
    int most_slices;
    tsr_grid last; /* zeros at first */
} tsr_slicer;

/* Add at most TSR_BLOCK_TERMS terms. False, with nothing added, if no grid holds them. */
bool tsr_slices_add(tsr_slicer *to, tsr_float_format f, int count, const void *terms);

#endif

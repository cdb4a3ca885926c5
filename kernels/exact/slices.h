/* The fastest way to add a block of terms exactly, if their sizes do not range too widely. */
#ifndef TSR_KERNELS_EXACT_SLICES_H
#define TSR_KERNELS_EXACT_SLICES_H

#include "kernels/exact/digits.h"

/* Slices of TSR_SLICE_BITS each, from place `top` down. With no slices, the grid holds only zeros. */
typedef struct tsr_slice_grid {
    int top, slices;
} tsr_slice_grid;

/* Add at most TSR_BLOCK_TERMS terms. Returns false, with nothing added, if no grid of `most_slices` holds them.
 * `grid` starts as zeros, and carries a guess from one block to the next. */
bool tsr_slices_add(tsr_accumulator *sum, tsr_slice_grid *grid, int most_slices, tsr_float_format f, int count,
                    const void *terms);

#endif

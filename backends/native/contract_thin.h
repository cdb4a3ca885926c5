/* Float and complex products in which one index is long and the others are short, so that memory sets their speed. */
#ifndef TSR_NATIVE_CONTRACT_THIN_H
#define TSR_NATIVE_CONTRACT_THIN_H

#include "kernels/cpu/products.h"
#include "src/device/contraction.h"

/* The long group of a simplified contraction that the vector loops run faster than BLAS does, or else -1. Each group
 * but the batch then has one index at most. */
int tsr_thin_long_group(const tsr_contraction *contraction);

/* For any strides and extents. */
void tsr_multiply_thin(const tsr_matrix_product *product);

#endif

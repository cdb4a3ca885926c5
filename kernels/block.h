/* Copying a small two-dimensional block of elements between any strides. */
#ifndef TSR_KERNELS_BLOCK_H
#define TSR_KERNELS_BLOCK_H

#include <stddef.h>
#include <stdint.h>

/* Strides count bytes, and may be negative or 0. */
typedef struct tsr_block {
    char *data;
    int64_t along, across; /* within a row, and from one row to the next */
} tsr_block;

/* `size` is that of some dtype. The blocks do not overlap. */
void tsr_block_copy(int64_t size, int64_t width, int64_t rows, tsr_block to, tsr_block from);

#endif

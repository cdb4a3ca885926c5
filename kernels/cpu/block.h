/* Copying a small two-dimensional block of elements between any strides. */
#ifndef TSR_KERNELS_CPU_BLOCK_H
#define TSR_KERNELS_CPU_BLOCK_H

#include <stddef.h>
#include <stdint.h>

/* Strides count bytes, and may be negative or 0. */
typedef struct tsr_block {
    char *data;
    int64_t along, across; /* `along` steps within a row, and `across` from one row to the next. */
} tsr_block;

/* `size` is that of some dtype. The blocks do not overlap. Unless `ahead` is 0, the next copy is expected to read that
 * many bytes further on, and that is prefetched. */
void tsr_block_copy(int64_t size, int64_t width, int64_t rows, tsr_block to, tsr_block from, int64_t ahead);
/* The same, but the whole cache lines of rows that are unbroken in `to` go round the cache: see `stream` in loops.h.
 * A line that a row only partly fills must be read first, so it prefetches those at the ends of the block that lies
 * `ahead` bytes after `to`, unless that is 0. */
void tsr_block_stream(int64_t size, int64_t width, int64_t rows, tsr_block to, tsr_block from, int64_t ahead);

#endif

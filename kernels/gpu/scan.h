/* The kernels for scans. The lines of a row-major [outer, length, inner] array are cut into chunks, and one thread
 * scans each chunk in order. If `inner` is 1, a group scans a tile instead, which is one chunk or some whole lines.
 * The buffers are the terms, the sums, and the chunks' totals, which are [outer, chunks, inner]. */
#ifndef TSR_KERNELS_GPU_SCAN_H
#define TSR_KERNELS_GPU_SCAN_H

#include "kernels/gpu/generate.h"

enum { TSR_SCAN_TERMS, TSR_SCAN_SUMS, TSR_SCAN_TOTALS, TSR_SCAN_BUFFERS };

/* The kernel's block of words. */
typedef struct tsr_scan_block {
    int64_t offset[TSR_SCAN_BUFFERS]; /* These count bytes. */
    int64_t outer, length, inner;
    int64_t chunk_length, chunks;
    /* If it is 0, the kernel writes only the totals. Otherwise they must have been scanned, and it writes the sums. */
    int64_t writes_sums;
    int64_t padding;
} tsr_scan_block;

/* The number of elements in a tile. */
int tsr_scan_tile(tsr_dtype dtype, int threads);
void tsr_scan_source(tsr_text *text, tsr_op op, tsr_dtype dtype, bool has_tiles, int threads);

#endif

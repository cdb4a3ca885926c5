/* The kernels of the routines of src/device/indexing.h. */
#ifndef TSR_KERNELS_GPU_INDEXING_H
#define TSR_KERNELS_GPU_INDEXING_H

#include "kernels/gpu/generate.h"
#include "src/device/indexing.h"

/* These kernels take the routine's buffers, and then two int64 flags, which they set to 1 on finding a bad key and a
 * key that differs. A thread takes TSR_INDEXING_UNROLL positions, except in the phases that combine. */
enum { TSR_INDEXING_UNROLL = 4, TSR_INDEXING_POINTERS = TSR_INDEXING_BUFFERS + 1 };

/* A scatter with repeated keys sorts them, so that one thread can combine each run of equal keys in a fixed order.
 * The terms are the items in sorted order. Level l of the totals follows level l - 1, with the terms as level 0, and
 * has one for each aligned span of 2^(l * TSR_SPAN_BITS) terms that lies within one run. */
enum { TSR_SPAN_BITS = 5 };
typedef enum tsr_scatter_phase {
    TSR_PHASE_NUMBER, /* Give each key's cell, for the sort. */
    TSR_PHASE_ORDER,  /* Give the terms. */
    TSR_PHASE_TOTAL,  /* Give one level of the totals. */
    TSR_PHASE_APPLY   /* Combine each run into its cell. */
} tsr_scatter_phase;

/* The block of words. A kernel takes only the loops that its problem has. */
typedef struct tsr_indexing_block {
    int64_t offset[TSR_INDEXING_BUFFERS]; /* These count bytes. */
    int64_t positions, count, cells, table_offset, item_stride, item_elements, inner_elements;
    int64_t phase, level, key_bytes;
    tsr_index_loop loops[TSR_MAX_NDIM];
} tsr_indexing_block;

void tsr_survey_source(tsr_text *text, int threads);
void tsr_gather_source(tsr_text *text, const tsr_indexing *problem, int threads);
void tsr_distinct_scatter_source(tsr_text *text, const tsr_indexing *problem, int threads);
/* The cells are sorted as `key_dtype`. The spare buffer has them, the sorted ones, their positions and the terms. */
void tsr_sorted_scatter_source(tsr_text *text, const tsr_indexing *problem, tsr_dtype key_dtype, int threads);

/* Each group takes one part of the mask. The kernel takes the routine's buffers, and then an int64 for each group. */
typedef struct tsr_compression_block {
    int64_t offset[TSR_COMPRESSION_BUFFERS];
    int64_t length, part_length, first, room;
    int64_t copies; /* If it is 0, the groups count their parts. Otherwise they have done so, and now copy. */
} tsr_compression_block;

void tsr_compress_source(tsr_text *text, const tsr_compression *problem, int threads);

#endif

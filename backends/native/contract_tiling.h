/* How a contraction is cut into tiles that are matrix products.
 *
 * A tile is a box of the indices. Each tensor's part of it is either a matrix where it lies, or is permuted into one
 * in a little scratch memory: the idea of GETT and TBLIS (arXiv 1607.00145 and 1607.00291). A plain matrix
 * product is the case of one tile with nothing permuted. */
#ifndef TSR_NATIVE_CONTRACT_TILING_H
#define TSR_NATIVE_CONTRACT_TILING_H

#include "src/device/contraction.h"

typedef struct tsr_tiled_index {
    int64_t extent, tile;
    int64_t stride[TSR_ROLES];
} tsr_tiled_index;

/* Within a tile, the first index varies fastest along the matrices' side. */
typedef struct tsr_tiled_group {
    int count;
    tsr_tiled_index at[TSR_MAX_NDIM];
} tsr_tiled_group;

typedef struct tsr_product_tiling {
    tsr_tiled_group group[TSR_GROUPS];
    bool permuted[TSR_ROLES];
    bool plain_loops;   /* Integers and thin products skip BLAS. Only then may a tile span the batch. */
    bool columns_first; /* Consecutive tiles differ in their columns rather than their rows, and so share a's tile. */
    bool splits_inner;  /* Threads share out the sum, and c is one permuted tile. */
    bool is_symmetric;  /* In each tile, b is the transpose of a. */
    int parts;          /* So many threads share each tile, which is 1 unless it is symmetric. */
    int threads;
} tsr_product_tiling;

/* The tiling of a simplified contraction that a cost model finds fastest, on at most `threads` threads. Each
 * needs at most 128 MiB of scratch. Under a `memory_limit` that is not 0 it is 6 MiB, and 1/32 of the limit in all. */
tsr_product_tiling tsr_product_tiling_choose(const tsr_contraction *contraction, int threads, uint64_t memory_limit);

int64_t tsr_tiles_along(const tsr_tiled_group *group);
/* The scratch that one thread needs for a tensor's tile, in whole cache lines. */
size_t tsr_tile_bytes(const tsr_product_tiling *tiling, int tensor, size_t element_bytes);
/* A tensor's stride along a group within a tile, if it has just one. */
int64_t tsr_tile_stride(const tsr_tiled_group *group, int tensor);

#endif

/* How the groups of threads of a device cover a large cell. A pure function of the cell and the tuning. */
#ifndef TSR_KERNELS_GPU_TILING_H
#define TSR_KERNELS_GPU_TILING_H

#include "src/device/kernel.h"

typedef struct tsr_tuning {
    int threads;         /* in a group; a power of two */
    int units;           /* multiprocessors */
    int matrix_bytes;    /* shared memory that a group may have, if there are float64 matrix units; otherwise 0 */
    int groups;          /* enough to keep the device busy */
    int64_t small_cell;  /* the most positions that are not worth a kernel of their own */
    int map_bytes;       /* that a thread loads before it uses any, without folds */
    int fold_bytes;      /* and with them */
    int stencil_width;   /* threads along a stencil's innermost loop */
    int stencil_depth;   /* planes that a stencil's thread computes */
    int transpose_bytes; /* in the runs that a transposed tile reads and writes */
} tsr_tuning;

/* For a device with `units` multiprocessors, whose groups have at most `max_threads`. */
tsr_tuning tsr_tuning_default(int units, int max_threads);

/* Along each loop, a tile is `threads` positions side by side, repeated `unroll` times. A group takes one tile of the
 * kept loops, and every `splits`th tile of the folded ones. Only folded loops are unrolled in a kernel with folds. */
typedef struct tsr_device_tiling {
    int group_threads, points; /* the products of `threads` and of `unroll` */
    int threads[TSR_MAX_LOOPS], unroll[TSR_MAX_LOOPS];
    int64_t tiles[TSR_MAX_LOOPS];
    int shift; /* the innermost loop's tiles start this far before it, so that stores fill whole cache lines */
    int64_t kept_tiles, folded_tiles, splits;
    uint64_t staged; /* bit i: slot i is read in its own order, into the group's shared memory */
} tsr_device_tiling;

void tsr_device_tiling_choose(const tsr_tuning *tuning, const tsr_kernel *kernel, const tsr_cell *cell,
                              tsr_device_tiling *out);

/* The line that each slot belongs to. */
void tsr_slot_lines(const tsr_kernel *kernel, const tsr_code **lines);
/* The first slot that differs from `slot` only by its offset. */
int tsr_slot_leader(const tsr_code *const *lines, const tsr_cell *cell, int slot);
/* The loops by the size of `slot`'s strides, smallest first, and those with stride 0 last. */
void tsr_slot_order(const tsr_cell *cell, int slot, int *order);
int tsr_kernel_folds(const tsr_kernel *kernel);

#endif

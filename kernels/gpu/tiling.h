/* How the groups of threads of a device cover a large cell. A pure function of the cell and the tuning. */
#ifndef TSR_KERNELS_GPU_TILING_H
#define TSR_KERNELS_GPU_TILING_H

#include "src/device/kernel.h"

/* The quotient of two positive numbers, rounded up. */
static inline int64_t tsr_divide_up(int64_t a, int64_t b)
{
    return (a - 1) / b + 1;
}

typedef struct tsr_tuning {
    int threads;        /* A group has this many threads, which is a power of two. */
    int most_threads;   /* A group that holds a long row may have this many, whatever registers its code needs. */
    int warp;           /* This many threads can read each other's registers. It is 1 if the language cannot say so. */
    int units;          /* The device has this many multiprocessors. */
    int matrix_bytes;   /* A group may have this much shared memory. It is 0 without float64 matrix units. */
    int groups;         /* This many groups keep the device busy. */
    int64_t small_cell; /* A cell of up to this many positions is not worth a kernel of its own. */
} tsr_tuning;

/* For a device with `units` multiprocessors, whose groups have at most `max_threads`. */
tsr_tuning tsr_tuning_default(int units, int max_threads);

/* Along each loop, a tile is `threads` positions side by side, repeated `unroll` times. A group takes one tile of the
 * kept loops, and every `splits`th tile of the folded ones. Only folded loops are unrolled in a kernel with folds. */
typedef struct tsr_device_tiling {
    int group_threads, points; /* These are the products of `threads` and of `unroll`. */
    int threads[TSR_MAX_LOOPS], unroll[TSR_MAX_LOOPS];
    int64_t tiles[TSR_MAX_LOOPS];
    int shift; /* The innermost loop's tiles start this far before it, so that stores fill whole cache lines. */
    int64_t kept_tiles, folded_tiles, splits;
    uint64_t staged; /* Bit i is set if slot i is read in its own order, into the group's shared memory. */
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

/* Making the cells of a launch. */
#ifndef TSR_SRC_DEVICE_CELL_H
#define TSR_SRC_DEVICE_CELL_H

#include "src/base/arena.h"
#include "src/device/kernel.h"

/* A slot's element at position p is number offset + sum of p * stride in its buffer. */
typedef struct tsr_address {
    int buffer;
    int64_t offset;
    int64_t stride[TSR_MAX_LOOPS];
} tsr_address;

/* The cell of the positions lo <= p < hi, which are not empty, simplified as tsr_cell promises.
 * There is one address for each of the kernel's slots. */
tsr_cell tsr_cell_make(tsr_arena *arena, const tsr_kernel *kernel, int ndim, const int64_t *lo, const int64_t *hi,
                       uint32_t folded, const tsr_address *const *addresses);

/* The kernel that copies slot 0 to slot 1. If it `adds`, slots 1 and 2 both address the destination. */
tsr_kernel tsr_kernel_copy(tsr_arena *arena, tsr_dtype dtype, bool adds);

#endif

/* The kernel of a stencil. A group sweeps one tile. Each thread has a few positions of the tile's plane, and keeps the
 * last planes of every field there in registers. Values that other threads read pass through shared memory. */
#ifndef TSR_KERNELS_GPU_STENCIL_H
#define TSR_KERNELS_GPU_STENCIL_H

#include "kernels/gpu/generate.h"
#include "src/device/stencil.h"

/* One plane of a field, as it was when a turn began. */
typedef struct tsr_shared_plane {
    int field, age;
} tsr_shared_plane;

typedef struct tsr_stencil_groups {
    int axis; /* The sweep goes along it. */
    /* A thread has `points` neighbouring positions along each other axis, and a tile has `extent` without margins. */
    int threads[TSR_GRID_NDIM], points[TSR_GRID_NDIM];
    int64_t extent[TSR_GRID_NDIM], tiles[TSR_GRID_NDIM];
    int resident; /* A multiprocessor should have registers for this many groups. */
    int unroll;   /* Unrolled turns pass values on without moving them, but need more registers. */
    tsr_sweep sweep;
    int plane_count;
    tsr_shared_plane planes[TSR_DEVICE_SHARED_BYTES / TSR_DEVICE_ROW];

    int buffer_count;
    int buffers[TSR_DEVICE_MOST_BUFFERS]; /* The kernel takes these, from the run's table. */
    tsr_code scalars[TSR_MAX_SCALARS];
    unsigned dtypes;
} tsr_stencil_groups;

/* The stencil is within the limits that src/device/stencil.h gives for devices. */
void tsr_stencil_groups_choose(const tsr_tuning *tuning, const tsr_stencil *stencil, tsr_stencil_groups *out);
void tsr_device_stencil(tsr_text *text, const tsr_stencil *stencil, const tsr_stencil_groups *groups);

/* A kernel of just the stencil's scalars, which describes its block of words. */
static inline tsr_kernel tsr_stencil_scalars(const tsr_stencil *stencil, const tsr_stencil_groups *groups)
{
    return (tsr_kernel){stencil->scalar_count, 0, stencil->scalar_count, groups->scalars};
}

/* The number of a buffer among the kernel's, or of a plane among the shared ones. It is their count if there is none.
 */
int tsr_stencil_buffer(const tsr_stencil_groups *groups, int buffer);
int tsr_stencil_plane(const tsr_stencil_groups *groups, int field, int age);

#endif

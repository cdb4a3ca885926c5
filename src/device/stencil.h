/* The problem of the routine "stencil": kernels that read each other's results at short shifts, as the steps of a time
 * loop do. All of them run on one tile of a grid, in memory of the tile's own, before they run on the next. A tile also
 * computes the margin round it that its later stages read, so no tile waits for another.
 *
 * Nothing wraps round here. Where an axis is periodic, the planner repeats inputs and stages beyond its ends. */
#ifndef TSR_SRC_DEVICE_STENCIL_H
#define TSR_SRC_DEVICE_STENCIL_H

#include "src/base/shape.h"
#include "src/device/kernel.h"

#define TSR_ROUTINE_STENCIL "stencil"

/* A grid of fewer axes starts with some of extent 1. Its last axis is the one that is dense in memory. */
enum { TSR_GRID_NDIM = 3, TSR_MOST_FIELDS = 64, TSR_MOST_STAGES = 512 };
/* Off the host, a tile's plane has a fixed size, margins included: a square in a grid of three axes, and else a row.
 * Each stage counts one plane of shared memory for each plane of a field that it reads at a shift across the sweep. */
enum { TSR_DEVICE_SIDE = 32, TSR_DEVICE_ROW = 256, TSR_DEVICE_SHARED_BYTES = 32768, TSR_DEVICE_MOST_BUFFERS = 24 };
/* A thread keeps a window of each field in registers. With a light one, more threads fit on a multiprocessor. */
enum { TSR_DEVICE_THREADS = 256, TSR_DEVICE_LIGHT_WINDOW = 144, TSR_DEVICE_WINDOW = 256 };

/* The positions lo <= p < hi of a grid. As a margin, it is added to the two corners of a tile. */
typedef struct tsr_region {
    int64_t lo[TSR_GRID_NDIM], hi[TSR_GRID_NDIM];
} tsr_region;

/* Within `box`, position p has element number offset + sum of p * stride in a buffer of the run's table. */
typedef struct tsr_patch {
    tsr_region box;
    int buffer;
    int64_t offset, stride[TSR_GRID_NDIM];
} tsr_patch;

/* An array that a tile keeps. It is filled from its inputs before the first stage, and copied to its outputs after the
 * last. No output shares memory with an input of any field. */
typedef struct tsr_field {
    tsr_dtype dtype;
    tsr_region margin; /* The stages read its inputs this far round a tile. */
    int input_count, output_count;
    const tsr_patch *inputs, *outputs;
} tsr_field;

/* What a slot addresses: a field at a shift from the stage's position, which is 0 for a store. If `field` is -1, it is
 * instead one element of a buffer, which nothing writes. */
typedef struct tsr_field_access {
    int field;
    int shift[TSR_GRID_NDIM];
    int buffer;
    int64_t offset;
} tsr_field_access;

/* A kernel of loads and stores, on the positions of `box` that lie within `margin` of a tile. */
typedef struct tsr_stage {
    tsr_kernel kernel;
    int first_scalar; /* Its scalars start here among the routine's. */
    tsr_region box, margin;
    const tsr_field_access *slots;
} tsr_stage;

typedef struct tsr_stencil {
    tsr_region domain; /* The tiles cover it, and it holds all the outputs. */
    tsr_region margin; /* It holds the margins of all the fields and stages. */
    int ndim;          /* The grid has this many axes of its own. */
    int field_count, stage_count, scalar_count;
    const tsr_field *fields;
    const tsr_stage *stages;
    double expected_runs; /* It is as in tsr_launch. */
} tsr_stencil;

/* A tile may be swept along an axis, and then holds only a few planes of each field. Turn t of the sweep takes in plane
 * t of the inputs, runs each stage on plane t - lag, and gives out plane t - output_lag of each field. */
typedef struct tsr_sweep {
    int lag[TSR_MOST_STAGES], output_lag[TSR_MOST_FIELDS];
    int newest[TSR_MOST_FIELDS], oldest[TSR_MOST_FIELDS]; /* A turn uses a field from plane t - oldest to t - newest. */
    int longest_lag;
} tsr_sweep;

/* If `turns_apart`, inputs and whatever is read at a shift across the sweep are used only in a later turn than the one
 * that wrote them, so that threads need to meet only once a turn. Field i uses the memory of field `owner[i]`, and
 * only the owners' entries are set. Fields that share memory are in use one after another. */
void tsr_sweep_plan(const tsr_stencil *stencil, const int *owner, int axis, bool turns_apart, tsr_sweep *out);

/* Whether an access is shifted along any axis but `axis`, which may be -1. */
bool tsr_shifts_across(const tsr_field_access *access, int axis);
/* Whether some of a stage's loads, which are its first slots, read at a shift a field that it stores. */
bool tsr_shifts_own_field(const tsr_field_access *slots, int load_count, int slot_count);

static inline int64_t tsr_region_extent(const tsr_region *region, int axis)
{
    return region->hi[axis] - region->lo[axis];
}

/* Narrow `region` to what it shares with `other`, and say whether that has positions. */
static inline bool tsr_region_intersect(tsr_region *region, const tsr_region *other)
{
    bool has_positions = true;
    for (int axis = 0; axis < TSR_GRID_NDIM; axis++) {
        region->lo[axis] = tsr_max64(region->lo[axis], other->lo[axis]);
        region->hi[axis] = tsr_min64(region->hi[axis], other->hi[axis]);
        has_positions &= region->lo[axis] < region->hi[axis];
    }
    return has_positions;
}

static inline bool tsr_regions_meet(tsr_region region, const tsr_region *other)
{
    return tsr_region_intersect(&region, other);
}

static inline tsr_region tsr_region_widened(tsr_region region, const tsr_region *margin)
{
    for (int axis = 0; axis < TSR_GRID_NDIM; axis++) {
        region.lo[axis] += margin->lo[axis];
        region.hi[axis] += margin->hi[axis];
    }
    return region;
}

/* Grow `region` until it holds `other` too. */
static inline void tsr_region_include(tsr_region *region, const tsr_region *other)
{
    for (int axis = 0; axis < TSR_GRID_NDIM; axis++) {
        region->lo[axis] = tsr_min64(region->lo[axis], other->lo[axis]);
        region->hi[axis] = tsr_max64(region->hi[axis], other->hi[axis]);
    }
}

static inline double tsr_region_count(const tsr_region *region)
{
    double count = 1;
    for (int axis = 0; axis < TSR_GRID_NDIM; axis++) count *= (double)tsr_region_extent(region, axis);
    return count;
}

/* Stores come last in a kernel, and so do their slots. */
static inline int tsr_stage_load_count(const tsr_stage *stage)
{
    int stores = 0;
    while (stage->kernel.code[stage->kernel.code_count - 1 - stores].kind == TSR_CODE_STORE) stores++;
    return stage->kernel.slot_count - stores;
}

#endif

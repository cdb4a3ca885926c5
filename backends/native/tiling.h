/* Cutting a cell into tiles that stay in the first-level cache, and the order in which they are walked. */
#ifndef TSR_NATIVE_TILING_H
#define TSR_NATIVE_TILING_H

#include "src/device/kernel.h"

/* One side of a tile: `span` positions of a loop, or fewer at the loop's end. */
typedef struct tsr_tile_side {
    int loop; /* It is -1 for none, which acts as a loop of extent 1 that is not folded. */
    int axis; /* This is an axis of the walk, or -1 if one tile covers the loop. */
    int64_t span, extent;
    bool folded;
} tsr_tile_side;

/* A tile is some rows of the innermost loop. The walk is an odometer, fastest axis first, and its folded axes are the
 * fastest: so each of `units` tiles of output is finished in `steps` consecutive tiles. */
typedef struct tsr_tiling {
    tsr_tile_side along, across;
    int axis_count;
    struct tsr_walk_axis {
        int loop;
        int64_t span, count;
    } axis[TSR_MAX_LOOPS];
    int64_t units, steps;
} tsr_tiling;

/* Tiles for code that keeps values in scratch memory. They depend on neither the threads nor the instruction set. */
void tsr_tiling_choose(const tsr_kernel *kernel, const tsr_cell *cell, tsr_tiling *out);

/* Tiles of many rows, for generated code that works on every slot in place. False if the cell does not allow that. */
bool tsr_tiling_sweep(const tsr_kernel *kernel, const tsr_cell *cell, tsr_tiling *out);

/* Whether generated code should take the rows of a folding kernel's tiles where they lie, and not from copies. */
bool tsr_tiling_has_rows_in_place(const tsr_kernel *kernel, const tsr_cell *cell, const tsr_tiling *tiling);

/* A slot's stride in elements on one side of the tile: 0 if that side is one position long. */
static inline int64_t tsr_tile_stride(const tsr_tile_side *side, const tsr_access *access)
{
    return side->span > 1 ? access->stride[side->loop] : 0;
}

/* Whether each run of a store along the innermost loop is whole cache lines, in a buffer that starts on one. */
bool tsr_tiling_fills_lines(const tsr_cell *cell, const tsr_code *store);

/* Whether a slot's elements in every tile follow one another, row after row. */
bool tsr_tiling_is_contiguous(const tsr_tiling *tiling, const tsr_access *access);
/* Whether the kernel only moves elements. Its tiles need no register, so their rows may lie apart at no cost. */
bool tsr_tiling_is_copy(const tsr_kernel *kernel);

#endif

/* The tiles of a stencil, and where one keeps its fields. A tile is swept plane by plane, and each plane in bands of
 * rows, so that a stage finds what the one before has written in the first cache. */
#ifndef TSR_NATIVE_STENCIL_TILES_H
#define TSR_NATIVE_STENCIL_TILES_H

#include "backends/native/state.h"
#include "src/device/stencil.h"

/* A field's planes take turns in a ring. */
typedef struct tsr_ring {
    size_t offset, plane_bytes; /* The offset is from the start of a thread's part of the shared scratch. */
    int64_t planes, size;
} tsr_ring;

typedef struct tsr_stencil_tiles {
    int64_t count[TSR_GRID_NDIM], extent[TSR_GRID_NDIM]; /* The last tile along an axis may be shorter. */
    int64_t line;                                        /* This many elements of any field are whole cache lines. */
    int64_t pitch;                                       /* A row of any field has room for this many elements. */
    int64_t indent;                                      /* A tile's first element is this far into its row. */
    size_t bytes;                                        /* Each thread needs this much. */
    tsr_sweep planes, rows;
    int64_t band; /* The sweep of a plane takes this many rows in each turn. */
    int owner[TSR_MOST_FIELDS];
    tsr_ring rings[TSR_MOST_FIELDS];
} tsr_stencil_tiles;

void tsr_stencil_tiles_choose(const tsr_native_state *state, const tsr_stencil *stencil, tsr_stencil_tiles *out);

#endif

/* One thread's walk over some of a cell's tiles. */
#ifndef TSR_NATIVE_WALK_H
#define TSR_NATIVE_WALK_H

#include "backends/native/program.h"

typedef struct tsr_native_walk {
    const tsr_tile_program *program;
    const tsr_loops *loops;
    char *scratch;
    int64_t width, rows; /* These are the sizes of the current tile. */
    const int64_t *jump; /* Each slot moves this many bytes to the next tile. */
    int64_t counter[TSR_MAX_LOOPS];
    tsr_fused_place place[TSR_MAX_PLACES];
} tsr_native_walk;

/* Set the walk on a tile, counted in the order of the tiling. */
void tsr_walk_start(tsr_native_walk *walk, const tsr_tile_program *program, const tsr_memory *buffers,
                    const tsr_element *scalars, char *scratch, int64_t tile);
/* Compute what is the same for all tiles. */
void tsr_walk_run_once(tsr_native_walk *walk);
/* Run the instructions on the current tile. Folds are left to the caller. */
void tsr_walk_run_tile(tsr_native_walk *walk);
/* The same for up to `most` tiles, of generated code that folds into its places, and stay on the last of them.
 * Returns how many it ran. */
int64_t tsr_walk_run_tiles(tsr_native_walk *walk, int64_t most);
/* There must be a next tile. */
void tsr_walk_advance(tsr_native_walk *walk);

/* Do all that tsr_native_run_rows() asks. */
void tsr_walk_rows(const tsr_tile_program *program, const tsr_element *scalars, char *scratch, int64_t width,
                   int64_t first_row, int64_t end_row, char *const *addresses);

#endif

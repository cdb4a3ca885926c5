/* Moves: the routines of src/device/indexing.h as a dynamic step runs them, with counts that may change from run to
 * run. All calls are local. */
#ifndef TSR_DIST_OPS_INDEXING_MOVES_H
#define TSR_DIST_OPS_INDEXING_MOVES_H

#include "dist/comm/dynamic.h"
#include "src/device/indexing.h"
#include "src/graph/compose/index.h"

/* With a `count` of 0, as in all zeros, it does nothing. */
typedef struct tsr_move {
    const char *name;
    tsr_indexing problem;
    const tsr_routine *routine;
    void *prepared;
    int64_t prepared_count, prepared_cells;
} tsr_move;

/* How one array lies, by the axes of a table. A list has its `item` stride in place of those of the indexed axes. */
typedef struct tsr_spacing {
    int64_t stride[TSR_MAX_NDIM], item;
} tsr_spacing;

/* A move of `count` items, to or from a table of this shape. */
tsr_move tsr_move_make(const char *name, tsr_dtype dtype, const tsr_lookup *lookup, const tsr_shape *shape,
                       const tsr_spacing *table, const tsr_spacing *list, int64_t count);
tsr_move tsr_move_survey(int64_t count, int64_t cells);

tsr_status tsr_move_prepare(tsr_move *move, tsr_device *device);
void tsr_move_release(tsr_move *move, tsr_device *device);

/* The rest do nothing in a run that has failed, and keep their failures in the run. */

/* Change the counts, and prepare again if they have outgrown what was prepared. */
void tsr_move_resize(tsr_move *move, tsr_run *run, int64_t count, int64_t cells);
/* Have enough spare memory for a scatter. */
void tsr_move_take_spare(const tsr_move *move, tsr_run *run, tsr_lease *spare);
/* `findings` may be NULL. */
void tsr_move_run(const tsr_move *move, tsr_run *run, const tsr_memory *buffers, tsr_findings *findings);
/* TSR_OK, or if a bad key was found, the fault that gives the first of `count` keys that is bad. */
tsr_status tsr_keys_fault(tsr_run *run, const tsr_findings *findings, const tsr_lookup *lookup, tsr_memory keys,
                          int64_t count);

#endif

/* Routes between a matrix in any layout and ScaLAPACK's block-cyclic one. */
#ifndef TSR_DIST_PLANNER_CYCLIC_H
#define TSR_DIST_PLANNER_CYCLIC_H

#include "dist/planner/routes.h"

/* A rank's place in a grid, by axis. `position` is -1 outside the grid. */
typedef struct tsr_cyclic_member {
    int64_t position[2];
    struct {
        int64_t ranks[2], block[2], source[2];
    } grid;
} tsr_cyclic_member;

/* How many of `extent` indices along an axis belong to a member of the grid. */
int64_t tsr_cyclic_extent(const tsr_cyclic_member *of, int axis, int64_t extent);

typedef struct tsr_cyclic_copy {
    tsr_dtype dtype;
    bool into_tensor;
    const tsr_layout *layout; /* The matrix is `view` of a value with this layout. */
    const tsr_view *view;
    const tsr_cyclic_member *members; /* There is one for each rank. */
    const tsr_cyclic_member *first;   /* This is the lowest rank that is in the grid. */
    int matrix_array, local_array;
    tsr_storage matrix, local; /* They go by the positions of the view, and by the indices of the rank's own part. */
} tsr_cyclic_copy;

/* Add the routes of a tsr_cyclic_copy. It has the form that a tsr_routing takes. */
void tsr_route_cycles(tsr_routes *routes, const void *copy);

#endif

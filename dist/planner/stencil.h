/* Time tiling. A stencil chain is some consecutive kernels that use their arrays at short shifts on one grid. It takes
 * their place in the script, as one statement that has one exchange and makes one pass over memory.
 * src/device/stencil.h says how it runs. */
#ifndef TSR_DIST_PLANNER_STENCIL_H
#define TSR_DIST_PLANNER_STENCIL_H

#include "dist/planner/planner.h"
#include "src/device/stencil.h"

/* A region has these bounds along an axis on which it has no end. */
#define TSR_ENDLESS (INT64_C(1) << 60)

/* The regions of a list share no position. */
typedef TSR_LIST(tsr_region) tsr_regions;

/* A value as the chain sees it. */
typedef struct tsr_grid_array {
    int value;
    tsr_view view;    /* It gives the element at each position of the grid. Its extents mean nothing. */
    tsr_region box;   /* The view holds here. */
    bool is_constant; /* It is a view that is only read, such as a broadcast. Otherwise it is the whole value. */
    /* The first field takes its inputs, and the second has its latest elements. They differ once a copy from a
     * temporary has been replaced by taking over the temporary's field. */
    int first_field, field;
    tsr_regions untouched, inputs, written; /* `inputs` may be read before it is written. */
    tsr_regions outputs;                    /* These parts of `written` are needed after the chain. */
} tsr_grid_array;

/* A stage before it has a rank. The `buffer` of an access that has no field is a value. */
typedef struct tsr_chain_stage {
    const tsr_statement *kernel; /* It is NULL for a copy. */
    int load_count, slot_count;
    tsr_field_access *slots;
    tsr_region box, margin;
    double work; /* This is the cost of one position. */
} tsr_chain_stage;

typedef struct tsr_stencil_chain {
    tsr_planner *planner;
    const tsr_layout *layout; /* The value that gave the grid its shape has this layout. */
    tsr_region grid;
    tsr_shape block; /* The largest block has these extents on the grid. */
    bool is_periodic[TSR_GRID_NDIM];
    TSR_LIST(const tsr_statement *) kernels;
    TSR_LIST(tsr_grid_array) arrays; /* Array i makes field i. */
    TSR_LIST(tsr_chain_stage) stages;
    int scalar_count;

    /* tsr_stencil_close() sets these. */
    tsr_region margin, field_margins[TSR_MOST_FIELDS];

    /* Each rank needs its box in `halos` of the inputs. That layout's indices count from the corner of `frame`. */
    tsr_region frame;
    const tsr_layout *halos;
} tsr_stencil_chain;

/* stencil_regions.c */

tsr_region tsr_region_moved(tsr_region region, int axis, int64_t distance);
/* Take `removed` out of a list. */
void tsr_regions_remove(tsr_arena *arena, tsr_regions *regions, const tsr_region *removed);
bool tsr_regions_touch(const tsr_regions *regions, const tsr_region *other);
/* The positions at which an array that is no constant has some of its elements, or those that a view reaches. */
tsr_region tsr_array_region(const tsr_grid_array *array, const tsr_box *elements);
tsr_region tsr_array_region_of_view(const tsr_grid_array *array, const tsr_view *view);
/* The view of an array over a region, whose positions count from that region's corner. */
tsr_view tsr_array_view(const tsr_grid_array *array, const tsr_region *region);

/* stencil_stages.c */

/* Start a chain on the grid of a kernel, and say whether it has one. */
bool tsr_stencil_start(tsr_stencil_chain *chain, tsr_planner *planner, const tsr_statement *kernel);
/* Make a kernel the chain's next. `dying` is a temporary that it is the last to use, or -1. A failure spoils the chain.
 */
bool tsr_stencil_append(tsr_stencil_chain *chain, const tsr_statement *kernel, int dying);

/* stencil_estimate.c */

/* Find the margins of a chain whose outputs are known, and say whether all ranks' devices can run it. */
bool tsr_stencil_close(tsr_stencil_chain *chain);
/* The cost of a closed chain, over that of its kernels one by one. */
double tsr_stencil_relative_cost(const tsr_stencil_chain *chain);

/* stencil_lower.c */

/* The statement that does the work of a closed chain, which it keeps. */
tsr_statement *tsr_stencil_statement(tsr_stencil_chain *chain);

#endif

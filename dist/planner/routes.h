/* Routes: copies that no statement of a graph can express, because their boxes overlap or their axes are not those of a
 * view. Halo exchanges and block-cyclic copies are made of them. The exchange planner finds their messages. */
#ifndef TSR_DIST_PLANNER_ROUTES_H
#define TSR_DIST_PLANNER_ROUTES_H

#include "dist/planner/exchange.h"

/* The source or destination of a route: one box a rank, and where this rank's lies in one of the arrays. Boxes may
 * overlap and leave gaps, but ranks with identical boxes at a source count as replicas. */
typedef struct tsr_endpoint {
    int array;
    const tsr_layout *boxes;
    tsr_storage storage;
} tsr_endpoint;

/* Within `box`, index i of the destination stands for index i + `shift` of the source, which is inside its shape. */
typedef struct tsr_image {
    tsr_box box;
    int64_t shift[TSR_MAX_NDIM];
} tsr_image;

typedef struct tsr_routes {
    tsr_planner *planner;
    TSR_LIST(tsr_need) needs;
    TSR_LIST(tsr_address) destinations; /* Each need has one. */
} tsr_routes;

/* Give each index in a rank's box of `to` the value from every box of `from` that holds it.
 * With NULL `images`, the two have one shape and an index stands for itself. */
void tsr_routes_add(tsr_routes *routes, tsr_dtype dtype, const tsr_endpoint *to, const tsr_endpoint *from,
                    int image_count, const tsr_image *images);

/* Among the steps of a graph, add those that make these copies. The arrays are any of the planner's buffers. */
void tsr_routes_lower(tsr_routes *routes);

typedef struct tsr_routing {
    int array_count; /* The arrays are the planner's first buffers. */
    bool adds;       /* Values are added to their destinations. Otherwise each destination has one source. */
    /* Call tsr_routes_add() for each route, in the same order on all ranks. */
    void (*add_routes)(tsr_routes *routes, const void *argument);
    const void *argument;
} tsr_routing;

/* Lower the routes to two lists of steps. The planner is left with the first, which starts the messages and makes the
 * local copies. The second is returned: it waits for the messages, and makes the other copies and all the additions. */
tsr_step *tsr_lower_routes(tsr_planner *planner, const tsr_routing *routing);

#endif

/* Movements: exchanges that are no statement of a graph, because their boxes overlap or their memory is no tensor's.
 * The exchange planner finds their messages, and the executor runs their steps. Each has work memory of its own, so
 * plans may run while its messages travel. */
#ifndef TSR_DIST_API_EMBEDDING_MOVEMENT_H
#define TSR_DIST_API_EMBEDDING_MOVEMENT_H

#include "dist/api/tensor.h"
#include "dist/runtime/backing.h"

typedef struct tsr_movement tsr_movement;
/* A movement while it is described. Calls on it raise their errors on its arena. */
typedef struct tsr_mover tsr_mover;

/* One box a rank, and where this rank's lies in one of the movement's arrays. Boxes may overlap and leave gaps, but
 * ranks with identical boxes at a source count as replicas. */
typedef struct tsr_terminal {
    int array;
    const tsr_layout *boxes;
    tsr_storage storage;
} tsr_terminal;

/* Within `box`, index i of the destination stands for index i + `shift` of the source, which is inside its shape. */
typedef struct tsr_image {
    tsr_box box;
    int64_t shift[TSR_MAX_NDIM];
} tsr_image;

tsr_arena *tsr_mover_arena(tsr_mover *mover);
/* Take over a layout from one of the makers in dist/layout/layout.h, and raise if it is NULL. */
const tsr_layout *tsr_mover_boxes(tsr_mover *mover, tsr_layout *layout);
/* Give each index in a rank's box of `to` the value from every box of `from` that holds it.
 * With NULL `images`, the two have one shape and an index stands for itself. */
void tsr_mover_route(tsr_mover *mover, tsr_dtype dtype, const tsr_terminal *to, const tsr_terminal *from,
                     int image_count, const tsr_image *images);

/* Add the routes, in the same order on all ranks. */
typedef void tsr_router(tsr_mover *mover, const void *argument);

typedef struct tsr_movement_setup {
    tsr_device *device; /* the context's, or a native one. It holds the arrays and outlasts the movement. */
    int array_count;
    bool adds; /* values are added to their destinations, in tsr_movement_end(). Otherwise each has one source. */
    tsr_router *router;
    const void *argument;
} tsr_movement_setup;

/* Plan a movement and take its memory. Local. */
tsr_status tsr_movement_create(tsr_context *ctx, const tsr_movement_setup *setup, tsr_movement **out);
/* NULL is allowed. Local. */
void tsr_movement_release(tsr_movement *movement);

/* Where to put an array's memory before each of the next two calls. */
void **tsr_movement_array(tsr_movement *movement, int array);
/* Begin reads the sources, unless the movement adds, and starts the messages. End waits for them. After a `status` that
 * is a failure they still send and receive, but touch no array, and return it. All ranks call both. */
tsr_status tsr_movement_begin(tsr_movement *movement, tsr_status status);
tsr_status tsr_movement_end(tsr_movement *movement, tsr_status status);

#endif

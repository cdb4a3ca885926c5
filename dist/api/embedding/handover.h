/* One movement between a tensor and an array of the caller's on the host, planned, run and released. */
#ifndef TSR_DIST_API_EMBEDDING_HANDOVER_H
#define TSR_DIST_API_EMBEDDING_HANDOVER_H

#include "dist/api/embedding/movement.h"

typedef struct tsr_handover tsr_handover;

/* Add the routes, by tsr_handover_route(). `tensor` has the view's positions, and `array` only its storage set. */
typedef void tsr_handover_router(const tsr_handover *handover, tsr_mover *mover, const tsr_terminal *tensor,
                                 const tsr_terminal *array);

struct tsr_handover {
    const tsr_tensor *tensor; /* has passed tsr_tensor_check_blocks() */
    bool into_tensor;
    const tsr_box *box; /* the indices of this rank's array, all of which take part; NULL if it has none */
    void *data;
    tsr_adopt_options options;
    tsr_handover_router *router;
    const void *argument;
};

/* A route in the handover's direction. */
void tsr_handover_route(const tsr_handover *handover, tsr_mover *mover, const tsr_terminal *tensor,
                        const tsr_terminal *array);

/* Nothing changes unless all ranks can do it. Collective. */
tsr_status tsr_handover_run(const tsr_handover *handover);

#endif

/* The geometry of a halo exchange: which ghosts stand for which owned elements. */
#ifndef TSR_DIST_API_EMBEDDING_GHOST_ROUTES_H
#define TSR_DIST_API_EMBEDDING_GHOST_ROUTES_H

#include <tessera/halo.h>

#include "dist/planner/routes.h"
#include "dist/runtime/backing.h"

/* One tensor of a halo. */
typedef struct tsr_ghosts {
    tsr_store *store;
    int64_t width[2][TSR_MAX_NDIM]; /* The layers to exchange before and after the block. */
} tsr_ghosts;

/* Set the widths from the options, and check that this rank's block has those layers. The store has a backing. */
tsr_status tsr_ghosts_measure(tsr_ghosts *ghosts, const tsr_halo_options *options);
/* Route owners to ghosts, or for TSR_HALO_ADD ghosts to owners. The block at `location` is array number `array`. */
void tsr_ghosts_route(tsr_routes *routes, const tsr_ghosts *ghosts, const tsr_halo_options *options, tsr_halo_mode mode,
                      int array, tsr_location location);

#endif

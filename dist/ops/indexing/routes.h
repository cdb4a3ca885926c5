/* The routes of a gather or a scatter: which cells each rank asks of each other, and which item goes with each.
 * They are found on the host, and then lie on the device. */
#ifndef TSR_DIST_OPS_INDEXING_ROUTES_H
#define TSR_DIST_OPS_INDEXING_ROUTES_H

#include "dist/comm/dynamic.h"
#include "dist/ops/indexing/placement.h"

/* The edges of all blocks cut the cells into patches. The owner of one numbers its cells by their indices. */
typedef struct tsr_patch {
    int owner;
    int64_t offset, *stride;
} tsr_patch;

typedef struct tsr_key_routes {
    /* These never change. */
    int axes;
    struct tsr_cut_axis {
        int64_t extent, *starts;
        int cuts;
    } cut[TSR_MAX_NDIM];
    tsr_patch *patches;
    int64_t count, cells;
    bool merges; /* Equal keys may share a request. */

    /* The requests that this rank makes, and those that it serves, lie in the order of the other ranks. */
    int64_t *asked, *served; /* These are their starts. */
    tsr_lease slots;         /* For each key, this has the number of its request. */
    tsr_lease requests;      /* For each request that is served, this has the number of a cell of this rank's block. */
} tsr_key_routes;

/* Set up the routes of `count` keys, for the planner's rank. */
void tsr_key_routes_plan(tsr_planner *planner, const tsr_lookup_plan *plan, int64_t count, tsr_key_routes *routes);
/* Find the routes of keys that are all good. It returns what tsr_dynamic_agree() does. Collective. */
tsr_status tsr_key_routes_find(const tsr_dynamic_step *step, tsr_run *run, tsr_memory keys, tsr_key_routes *routes);

#endif

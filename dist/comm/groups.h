/* Sub-communicators of the ranks that hold the same block, shared by all the plans that need them. */
#ifndef TSR_DIST_COMM_GROUPS_H
#define TSR_DIST_COMM_GROUPS_H

#include "dist/comm/collectives.h"
#include "dist/layout/layout.h"

typedef struct tsr_group {
    struct tsr_group *next;
    tsr_hash key;
    int references;
    MPI_Comm comm;
    bool is_connected;
} tsr_group;

/* Equal for two layouts just when they group the ranks alike. */
tsr_hash tsr_group_key(const tsr_layout *layout);
/* The group of this key in a list, which is added if there is none. Local. */
tsr_status tsr_group_find(tsr_group **list, tsr_hash key, tsr_group **out);
/* Make its communicator, unless it has one. `color` is the same for the ranks of a block. Collective. */
tsr_status tsr_group_connect(tsr_context *ctx, tsr_group *group, int color);
/* Logically collective. */
void tsr_group_release(tsr_group **list, tsr_group *group);

#endif

#include "dist/comm/groups.h"

#include <stdlib.h>

tsr_hash tsr_group_key(const tsr_layout *layout)
{
    tsr_hash key = {0};
    for (int rank = 0; rank < layout->ranks; rank++)
        tsr_hash_word(&key, (uint64_t)tsr_layout_replica(layout, rank).first);
    return key;
}

tsr_status tsr_group_find(tsr_group **list, tsr_hash key, tsr_group **out)
{
    tsr_group *group = *list;
    while (group && !tsr_hash_equal(group->key, key)) group = group->next;
    if (!group) {
        group = malloc(sizeof *group);
        if (!group) return tsr_fail(TSR_ERR_MEMORY, "out of memory: could not allocate a group of ranks");
        *group = (tsr_group){.next = *list, .key = key, .comm = MPI_COMM_NULL};
        *list = group;
    }
    group->references++;
    *out = group;
    return TSR_OK;
}

tsr_status tsr_group_connect(tsr_context *ctx, tsr_group *group, int color)
{
    if (group->is_connected) return TSR_OK;
    group->is_connected = true;
    return tsr_mpi_check(MPI_Comm_split(ctx->comm, color, ctx->rank, &group->comm), "MPI_Comm_split");
}

void tsr_group_release(tsr_group **list, tsr_group *group)
{
    if (!group || --group->references > 0) return;
    while (*list != group) list = &(*list)->next;
    *list = group->next;
    if (group->comm != MPI_COMM_NULL) MPI_Comm_free(&group->comm);
    free(group);
}

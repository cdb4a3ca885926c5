#include "dist/topology/find_nodes.h"

#include <limits.h>
#include <stdlib.h>

#include "dist/comm/agree.h"
#include "dist/comm/collectives.h"
#include "dist/layout/nodes.h"

static tsr_status read_size(int64_t given, int *size)
{
    const char *text = getenv("TESSERA_RANKS_PER_NODE");
    if (given == 0 && text && text[0]) {
        char *end = NULL;
        given = strtoll(text, &end, 10);
        if (*end || given < 1)
            return tsr_fail(TSR_ERR_ARGUMENT, "TESSERA_RANKS_PER_NODE must be a whole number from 1, not '%.40s'",
                            text);
    }
    if (given < 0) return tsr_fail(TSR_ERR_ARGUMENT, "ranks_per_node is negative; use 0 for all the ranks of a host");
    *size = given == 0 || given > INT_MAX ? INT_MAX : (int)given;
    return TSR_OK;
}

/* The lowest rank of this one's node, where each `size` ranks of a host make a node. */
static tsr_status find_leader(const tsr_context *ctx, int size, int *leader)
{
    MPI_Comm host = MPI_COMM_NULL, node = MPI_COMM_NULL;
    TSR_TRY(tsr_mpi_check(MPI_Comm_split_type(ctx->comm, MPI_COMM_TYPE_SHARED, ctx->rank, MPI_INFO_NULL, &host),
                          "MPI_Comm_split_type"));
    int rank_on_host = 0;
    MPI_Comm_rank(host, &rank_on_host);
    const int split = MPI_Comm_split(host, rank_on_host / size, rank_on_host, &node);
    MPI_Comm_free(&host);
    TSR_TRY(tsr_mpi_check(split, "MPI_Comm_split"));
    *leader = ctx->rank;
    const int broadcast = MPI_Bcast(leader, 1, MPI_INT, 0, node);
    MPI_Comm_free(&node);
    return tsr_mpi_check(broadcast, "MPI_Bcast");
}

static tsr_status list_nodes(tsr_context *ctx, int size, int *leaders)
{
    const int ranks = ctx->machine.ranks;
    for (int rank = 0; rank < ranks; rank++) leaders[rank] = rank - rank % size;
    if (tsr_context_has_peers(ctx)) {
        TSR_TRY(find_leader(ctx, size, &leaders[ctx->rank]));
        TSR_TRY(tsr_comm_allgather(ctx, leaders, sizeof *leaders));
    }
    bool has_several = false;
    for (int rank = 0; rank < ranks; rank++) has_several |= leaders[rank] != 0;
    if (!has_several) return TSR_OK;
    ctx->machine.nodes = tsr_nodes_create(ranks, leaders);
    return ctx->machine.nodes ? TSR_OK : tsr_fail(TSR_ERR_MEMORY, "out of memory for a context");
}

tsr_status tsr_find_nodes(tsr_context *ctx, int64_t ranks_per_node)
{
    int size = INT_MAX;
    int *leaders = calloc((size_t)ctx->machine.ranks, sizeof *leaders);
    tsr_status status =
        leaders ? read_size(ranks_per_node, &size) : tsr_fail(TSR_ERR_MEMORY, "out of memory for a context");
    status = tsr_agree_in(ctx, status, "tsr_context_create");
    if (status == TSR_OK && leaders) status = tsr_agree_in(ctx, list_nodes(ctx, size, leaders), "tsr_context_create");
    free(leaders);
    return status;
}

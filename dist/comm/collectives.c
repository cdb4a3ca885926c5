#include "dist/comm/collectives.h"

enum { MOST_BYTES = 1 << 30 };

tsr_status tsr_mpi_check(int code, const char *call)
{
    if (code == MPI_SUCCESS) return TSR_OK;
    char words[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    MPI_Error_string(code, words, &length);
    return tsr_fail(TSR_ERR_MPI, "%s failed: %s", call, words);
}

tsr_status tsr_comm_barrier(const tsr_context *ctx)
{
    return tsr_context_has_peers(ctx) ? tsr_mpi_check(MPI_Barrier(ctx->comm), "MPI_Barrier") : TSR_OK;
}

tsr_status tsr_comm_broadcast(const tsr_context *ctx, void *data, size_t bytes, int root)
{
    for (size_t done = 0; done < bytes && tsr_context_has_peers(ctx); done += MOST_BYTES) {
        const int count = bytes - done < MOST_BYTES ? (int)(bytes - done) : MOST_BYTES;
        TSR_TRY(tsr_mpi_check(MPI_Bcast((char *)data + done, count, MPI_BYTE, root, ctx->comm), "MPI_Bcast"));
    }
    return TSR_OK;
}

tsr_status tsr_comm_allgather(const tsr_context *ctx, void *table, size_t row_bytes)
{
    if (!tsr_context_has_peers(ctx)) return TSR_OK;
    tsr_comm_count(ctx, 1);
    const int code = MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, table, (int)row_bytes, MPI_BYTE, ctx->comm);
    return tsr_mpi_check(code, "MPI_Allgather");
}

static tsr_status allreduce(const tsr_context *ctx, void *words, int count, MPI_Datatype type, MPI_Op op)
{
    if (!tsr_context_has_peers(ctx)) return TSR_OK;
    return tsr_mpi_check(MPI_Allreduce(MPI_IN_PLACE, words, count, type, op, ctx->comm), "MPI_Allreduce");
}

tsr_status tsr_comm_max(const tsr_context *ctx, int64_t *words, int count)
{
    return allreduce(ctx, words, count, MPI_INT64_T, MPI_MAX);
}

tsr_status tsr_comm_min(const tsr_context *ctx, int64_t *words, int count)
{
    return allreduce(ctx, words, count, MPI_INT64_T, MPI_MIN);
}

tsr_status tsr_comm_sum(const tsr_context *ctx, int64_t *words, int count)
{
    return allreduce(ctx, words, count, MPI_UINT64_T, MPI_SUM);
}

tsr_status tsr_comm_sum_before(const tsr_context *ctx, int64_t *words, int count)
{
    tsr_comm_count(ctx, 1);
    const int code = tsr_context_has_peers(ctx)
                         ? MPI_Exscan(MPI_IN_PLACE, words, count, MPI_INT64_T, MPI_SUM, ctx->comm)
                         : MPI_SUCCESS;
    for (int i = 0; i < count && ctx->rank == 0; i++) words[i] = 0;
    return tsr_mpi_check(code, "MPI_Exscan");
}

tsr_status tsr_comm_or(const tsr_context *ctx, void *data, size_t bytes)
{
    return allreduce(ctx, data, (int)(bytes / sizeof(uint32_t)), MPI_UINT32_T, MPI_BOR);
}

void tsr_comm_count(const tsr_context *ctx, int collectives)
{
    if (tsr_context_has_peers(ctx)) ctx->device->counters[TSR_COUNTER_COLLECTIVES] += (uint64_t)collectives;
}

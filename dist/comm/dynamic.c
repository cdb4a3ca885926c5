#include "dist/comm/dynamic.h"

#include "dist/comm/agree.h"
#include "dist/layout/nodes.h"

enum { TAG = 2, PEERS_AT_ONCE = 16, HOST_CHUNK_BYTES = 1 << 30, DEVICE_CHUNK_BYTES = 2 << 20 };

tsr_status tsr_dynamic_vote(const tsr_dynamic_step *self, tsr_run *run, tsr_status fault, bool *vote)
{
    tsr_context *ctx = self->ctx;
    const bool has_fault = fault != TSR_OK && run->status == TSR_OK;
    tsr_claim claim = {"a step of a run", .flags = has_fault ? TSR_FLAG_FAULT_IN_DATA : 0};
    if (*vote) claim.flags |= TSR_FLAG_VOTE;
    const tsr_status own = run->status == TSR_OK ? fault : tsr_fail(run->status, "%s", run->message);
    const tsr_status status = tsr_agree(ctx, own, &claim);
    run->status = TSR_OK; /* The step returns the outcome, which then replaces this rank's own failure. */
    run->is_abandoned = status != TSR_OK;
    ctx->unsettled = !ctx->machine.all_host; /* A device may yet fail in the steps that follow. */
    if (status != TSR_OK && claim.flags & TSR_FLAG_FAULT_IN_DATA) run->failed_node = self->node + 1;
    *vote = (claim.flags & TSR_FLAG_VOTE) != 0;
    return status;
}

tsr_status tsr_dynamic_agree(const tsr_dynamic_step *self, tsr_run *run, tsr_status fault)
{
    return tsr_dynamic_vote(self, run, fault, &(bool){false});
}

/* The pool reuses buffers of equal size, so sizes are rounded up, by at most a sixteenth. */
static size_t size_class(size_t bytes)
{
    size_t grain = 256;
    while (bytes / grain >= 32) grain *= 2;
    return (bytes + grain - 1) / grain * grain;
}

bool tsr_lease_take(tsr_lease *lease, tsr_run *run, int64_t count, size_t unit)
{
    if (run->status != TSR_OK) return false;
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, unit, &bytes) || bytes > SIZE_MAX / 2) bytes = SIZE_MAX / 2;
    if (bytes <= lease->bytes) return true;
    tsr_lease_release(lease);
    bytes = size_class(bytes);
    void *base = NULL;
    tsr_run_fail(run, tsr_buffer_acquire(run->device, bytes, &base));
    if (run->status == TSR_OK) *lease = (tsr_lease){run->device, {base, 0}, bytes};
    return run->status == TSR_OK;
}

void tsr_lease_release(tsr_lease *lease)
{
    if (lease->bytes == 0) return;
    tsr_buffer_unpark(lease->device, &lease->memory.base);
    tsr_buffer_release(lease->device, lease->memory.base, lease->bytes);
    *lease = (tsr_lease){0};
}

void tsr_lease_park(tsr_lease *lease)
{
    if (lease->bytes > 0) tsr_buffer_park(lease->device, &lease->memory.base, lease->bytes);
}

bool tsr_lease_resume(tsr_lease *lease)
{
    if (lease->bytes == 0) return true;
    tsr_buffer_unpark(lease->device, &lease->memory.base);
    if (!lease->memory.base) *lease = (tsr_lease){0};
    return lease->bytes > 0;
}

size_t tsr_alltoall_staging_bytes(const tsr_machine *machine)
{
    return 2 * (size_t)tsr_min64(machine->ranks, PEERS_AT_ONCE) * DEVICE_CHUNK_BYTES;
}

tsr_status tsr_alltoall_starts(const tsr_dynamic_step *self, const int64_t *send_starts, int64_t *receive_starts)
{
    const tsr_context *ctx = self->ctx;
    const int ranks = ctx->machine.ranks;
    receive_starts[0] = 0;
    for (int rank = 0; rank < ranks; rank++) receive_starts[rank + 1] = send_starts[rank + 1] - send_starts[rank];
    if (!tsr_context_has_peers(ctx)) return TSR_OK;
    tsr_comm_count(ctx, 1);
    const int code = MPI_Alltoall(MPI_IN_PLACE, 0, MPI_INT64_T, receive_starts + 1, 1, MPI_INT64_T, ctx->comm);
    for (int rank = 0; rank < ranks; rank++) receive_starts[rank + 1] += receive_starts[rank];
    return tsr_mpi_check(code, "MPI_Alltoall");
}

typedef struct exchange {
    tsr_context *ctx;
    tsr_run *run;
    tsr_parts sends, receives;
    size_t unit, chunk_bytes;
    char *staging;
} exchange;

/* One message. MPI is given `address`, which lies in the staging memory if it cannot reach `memory`. */
typedef struct chunk {
    tsr_memory memory;
    char *address;
    size_t bytes;
    bool is_staged;
} chunk;

static chunk find_chunk(const exchange *job, const tsr_parts *side, int peer, size_t done, int slot)
{
    const size_t bytes = (size_t)(side->starts[peer + 1] - side->starts[peer]) * job->unit;
    if (bytes <= done) return (chunk){0};
    const size_t offset = side->memory.offset + (size_t)side->starts[peer] * job->unit + done;
    const bool is_staged = !side->is_on_host && !job->ctx->mpi_takes_device;
    char *address = is_staged ? job->staging + (size_t)slot * job->chunk_bytes : (char *)side->memory.base + offset;
    const size_t left = bytes - done;
    return (chunk){{side->memory.base, offset}, address, left < job->chunk_bytes ? left : job->chunk_bytes, is_staged};
}

/* Move the chunk that starts after `done` bytes, to and from the ranks at `count` distances. Say if there was any. */
static bool move_chunks(const exchange *job, int first_distance, int count, size_t done)
{
    const tsr_context *ctx = job->ctx;
    tsr_run *run = job->run;
    const int ranks = ctx->machine.ranks;
    MPI_Request requests[2 * PEERS_AT_ONCE];
    chunk received[PEERS_AT_ONCE];
    int started = 0;
    for (int i = 0; i < 2 * count; i++) requests[i] = MPI_REQUEST_NULL;
    for (int i = 0; i < count; i++) {
        const int peer = (ctx->rank + ranks - first_distance - i) % ranks;
        const chunk in = received[i] = find_chunk(job, &job->receives, peer, done, 2 * i);
        if (in.bytes == 0) continue;
        const int code = MPI_Irecv(in.address, (int)in.bytes, MPI_BYTE, peer, TAG, ctx->comm, &requests[started++]);
        tsr_run_fail(run, tsr_mpi_check(code, "MPI_Irecv"));
        if (peer != ctx->rank) run->device->counters[TSR_COUNTER_BYTES_RECEIVED] += in.bytes;
        if (tsr_nodes_differ(ctx->machine.nodes, ctx->rank, peer))
            run->device->counters[TSR_COUNTER_BYTES_BETWEEN_NODES] += in.bytes;
    }
    for (int i = 0; i < count; i++) {
        const int peer = (ctx->rank + first_distance + i) % ranks;
        const chunk out = find_chunk(job, &job->sends, peer, done, 2 * i + 1);
        if (out.bytes == 0) continue;
        if (peer != ctx->rank) run->device->counters[TSR_COUNTER_BYTES_SENT] += out.bytes;
        if (out.is_staged && run->status == TSR_OK)
            tsr_run_fail(run, tsr_device_get(run->device, out.address, out.memory, out.bytes));
        const int code = MPI_Isend(out.address, (int)out.bytes, MPI_BYTE, peer, TAG, ctx->comm, &requests[started++]);
        tsr_run_fail(run, tsr_mpi_check(code, "MPI_Isend"));
    }
    tsr_run_fail(run, tsr_mpi_check(MPI_Waitall(started, requests, MPI_STATUSES_IGNORE), "MPI_Waitall"));
    for (const chunk *in = received; in < received + count; in++)
        if (in->is_staged && run->status == TSR_OK)
            tsr_run_fail(run, tsr_device_put(run->device, in->memory, in->address, in->bytes));
    return started > 0;
}

/* A sender and its receiver come to a chunk in the same round, since both count by distance and then by bytes. */
void tsr_alltoall(const tsr_dynamic_step *self, tsr_run *run, tsr_parts sends, tsr_parts receives, size_t unit)
{
    tsr_context *ctx = self->ctx;
    exchange job = {ctx,      run,  sends,
                    receives, unit, .chunk_bytes = ctx->machine.all_host ? HOST_CHUNK_BYTES : DEVICE_CHUNK_BYTES};
    if (self->staging >= 0) job.staging = (char *)run->buffers[self->staging].base + run->buffers[self->staging].offset;
    /* MPI knows nothing of the device's queue, which may still be filling or using the memory. */
    if (ctx->mpi_takes_device) tsr_run_fail(run, run->device->backend->finish(run->device->state));
    for (int distance = 0; distance < ctx->machine.ranks; distance += PEERS_AT_ONCE) {
        const int count = (int)tsr_min64(PEERS_AT_ONCE, ctx->machine.ranks - distance);
        size_t done = 0;
        while (move_chunks(&job, distance, count, done)) done += job.chunk_bytes;
    }
}

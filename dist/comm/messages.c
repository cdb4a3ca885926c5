/* Messages go through persistent requests, straight from work memory where MPI can reach it. Otherwise they pass
 * through staging memory in chunks, so that one chunk travels while the next is copied. */
#include "dist/comm/messages.h"

#include "dist/comm/collectives.h"

/* Messages that are passed on start only at the wait, so they have a tag of their own. They go in small chunks, so that
 * all the levels of a tree work at once. */
enum { TAG = 1, TAG_PASSED_ON = 3, TREE_CHUNK_BYTES = 1 << 20 };

struct direction {
    TSR_LIST(tsr_message) chunks;
    MPI_Request *requests;
    int buffer, staging; /* `staging` is -1 if MPI takes the buffer itself. */
    char *bound;         /* The address that the requests were made for. */
};

struct traffic {
    tsr_messages steps;
    tsr_context *ctx;
    struct direction sends, receives;
    struct direction onward; /* It sends from the memory of the receives, and in their order. */
};

static void free_requests(struct direction *direction)
{
    for (int i = 0; i < direction->chunks.count; i++)
        if (direction->requests[i] != MPI_REQUEST_NULL) MPI_Request_free(&direction->requests[i]);
    direction->bound = NULL;
}

/* Make the requests, unless those of the last run still point at the right memory. */
static tsr_status bind_requests(struct traffic *self, struct direction *direction, const tsr_run *run)
{
    if (direction->chunks.count == 0) return TSR_OK;
    const tsr_memory *memory = &run->buffers[direction->staging >= 0 ? direction->staging : direction->buffer];
    char *address = (char *)memory->base + memory->offset;
    if (address == direction->bound) return TSR_OK;
    free_requests(direction);
    for (int i = 0; i < direction->chunks.count; i++) {
        const tsr_message *chunk = &direction->chunks.at[i];
        char *data = address + chunk->offset;
        const int bytes = (int)chunk->bytes;
        MPI_Request *request = &direction->requests[i];
        const int tag = chunk->relay.is_passed_on ? TAG_PASSED_ON : TAG;
        const int code = direction == &self->receives
                             ? MPI_Recv_init(data, bytes, MPI_BYTE, chunk->peer, tag, self->ctx->comm, request)
                             : MPI_Send_init(data, bytes, MPI_BYTE, chunk->peer, tag, self->ctx->comm, request);
        TSR_TRY(tsr_mpi_check(code, "making a persistent request"));
    }
    direction->bound = address;
    return TSR_OK;
}

static tsr_memory on_device(const struct direction *direction, const tsr_message *chunk, const tsr_run *run)
{
    const tsr_memory *memory = &run->buffers[direction->buffer];
    return (tsr_memory){memory->base, memory->offset + chunk->offset};
}

/* Messages match in the order of their starts, which MPI_Startall leaves open, so the requests start one by one. */
static tsr_status start(tsr_step *step, tsr_run *run)
{
    struct traffic *self = (struct traffic *)step;
    struct direction *sends = &self->sends;
    TSR_TRY(bind_requests(self, &self->receives, run));
    TSR_TRY(bind_requests(self, sends, run));
    TSR_TRY(bind_requests(self, &self->onward, run));
    /* MPI knows nothing of the device's queue, which may still be packing, or using the memory that is to be filled. */
    if (sends->staging < 0 && self->receives.staging < 0)
        tsr_run_fail(run, run->device->backend->finish(run->device->state));
    for (int i = 0; i < self->receives.chunks.count; i++)
        TSR_TRY(tsr_mpi_check(MPI_Start(&self->receives.requests[i]), "MPI_Start"));
    size_t staged = 0;
    for (int i = 0; i < sends->chunks.count; i++) {
        const tsr_message *chunk = &sends->chunks.at[i];
        const bool is_new = chunk->offset >= staged;
        if (is_new) staged = chunk->offset + chunk->bytes;
        if (sends->staging >= 0 && is_new && run->status == TSR_OK)
            tsr_run_fail(run, tsr_device_get(run->device, sends->bound + chunk->offset, on_device(sends, chunk, run),
                                             chunk->bytes));
        TSR_TRY(tsr_mpi_check(MPI_Start(&sends->requests[i]), "MPI_Start"));
    }
    return TSR_OK;
}

static tsr_status wait_for_all(struct direction *direction)
{
    if (direction->chunks.count == 0) return TSR_OK;
    return tsr_mpi_check(MPI_Waitall(direction->chunks.count, direction->requests, MPI_STATUSES_IGNORE), "MPI_Waitall");
}

static tsr_status wait(tsr_step *step, tsr_run *run)
{
    struct traffic *self = (struct traffic *)((char *)step - offsetof(tsr_messages, wait));
    struct direction *receives = &self->receives;
    for (int i = 0, onward = 0; i < receives->chunks.count; i++) {
        const tsr_message *chunk = &receives->chunks.at[i];
        tsr_run_fail(run, tsr_mpi_check(MPI_Wait(&receives->requests[i], MPI_STATUS_IGNORE), "MPI_Wait"));
        for (int child = 0; child < chunk->relay.child_count; child++)
            tsr_run_fail(run, tsr_mpi_check(MPI_Start(&self->onward.requests[onward++]), "MPI_Start"));
        if (receives->staging >= 0 && run->status == TSR_OK)
            tsr_run_fail(run, tsr_device_put(run->device, on_device(receives, chunk, run),
                                             receives->bound + chunk->offset, chunk->bytes));
    }
    tsr_run_fail(run, wait_for_all(&self->onward));
    return wait_for_all(&self->sends);
}

static void release(tsr_step *step, tsr_device *device)
{
    (void)device;
    struct traffic *self = (struct traffic *)step;
    free_requests(&self->sends);
    free_requests(&self->receives);
    free_requests(&self->onward);
}

static void add_requests(tsr_arena *arena, struct direction *direction)
{
    direction->requests = TSR_NEW(arena, MPI_Request, direction->chunks.count);
    for (int i = 0; i < direction->chunks.count; i++) direction->requests[i] = MPI_REQUEST_NULL;
}

static struct direction direction_of(tsr_arena *arena, const tsr_post *post, int staging, size_t chunk_bytes)
{
    struct direction direction = {.buffer = post->buffer, .staging = staging};
    for (int i = 0; i < post->messages.count; i++) {
        const tsr_message *message = &post->messages.at[i];
        const size_t most = message->relay.is_in_tree ? TREE_CHUNK_BYTES : chunk_bytes;
        for (size_t done = 0; done < message->bytes; done += most) {
            const size_t bytes = message->bytes - done < most ? message->bytes - done : most;
            (void)TSR_PUSH(arena, direction.chunks,
                           (tsr_message){message->peer, message->offset + done, bytes, message->relay});
        }
    }
    add_requests(arena, &direction);
    return direction;
}

static struct direction onward_from(tsr_arena *arena, const struct direction *receives)
{
    struct direction onward = {.buffer = receives->buffer, .staging = receives->staging};
    for (int i = 0; i < receives->chunks.count; i++) {
        const tsr_message *chunk = &receives->chunks.at[i];
        for (int child = 0; child < chunk->relay.child_count; child++) {
            const tsr_message copy = {
                chunk->relay.children[child], chunk->offset, chunk->bytes, {.is_passed_on = true}};
            (void)TSR_PUSH(arena, onward.chunks, copy);
        }
    }
    add_requests(arena, &onward);
    return onward;
}

tsr_messages *tsr_messages_create(tsr_arena *arena, tsr_context *ctx, const tsr_post *sends, const tsr_post *receives,
                                  const int staging[2], size_t chunk_bytes)
{
    static const tsr_step_kind start_kind = {
        .run = start, .release = release, .communicates = true, .activity = TSR_ACTIVITY_MESSAGES};
    static const tsr_step_kind wait_kind = {.run = wait, .communicates = true, .activity = TSR_ACTIVITY_WAIT};
    struct traffic *self = TSR_NEW(arena, struct traffic, 1);
    self->steps = (tsr_messages){.start.kind = &start_kind,
                                 .wait.kind = &wait_kind,
                                 .buffers = {sends->buffer, receives->buffer, staging[0], staging[1]}};
    self->ctx = ctx;
    self->sends = direction_of(arena, sends, staging[0], chunk_bytes);
    self->receives = direction_of(arena, receives, staging[1], chunk_bytes);
    self->onward = onward_from(arena, &self->receives);
    return &self->steps;
}

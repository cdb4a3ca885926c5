/* Messages go through persistent requests, straight from work memory where MPI can reach it. Otherwise they pass
 * through staging memory in chunks, so that one chunk travels while the next is copied. */
#include "dist/comm/messages.h"

#include "dist/comm/context.h"

/* Both ends must cut a message alike, so the size depends only on what all ranks know. */
enum { HOST_CHUNK = 1 << 30, DEVICE_CHUNK = 8 << 20, TAG = 1 };

struct chunk {
    int peer, bytes;
    size_t offset;
};

struct direction {
    TSR_LIST(struct chunk) chunks;
    MPI_Request *requests;
    int buffer, staging; /* `staging` is -1 if MPI takes the buffer itself */
    char *bound;         /* the address that the requests were made for */
};

struct tsr_messages {
    tsr_step start, wait;
    tsr_context *ctx;
    struct direction sends, receives;
};

static void free_requests(struct direction *direction)
{
    for (int i = 0; i < direction->chunks.count; i++)
        if (direction->requests[i] != MPI_REQUEST_NULL) MPI_Request_free(&direction->requests[i]);
    direction->bound = NULL;
}

/* Make the requests, unless those of the last run still point at the right memory. */
static tsr_status bind_requests(tsr_messages *self, struct direction *direction, const tsr_run *run)
{
    if (direction->chunks.count == 0) return TSR_OK;
    const tsr_memory *memory = &run->buffers[direction->staging >= 0 ? direction->staging : direction->buffer];
    char *address = (char *)memory->base + memory->offset;
    if (address == direction->bound) return TSR_OK;
    free_requests(direction);
    for (int i = 0; i < direction->chunks.count; i++) {
        const struct chunk *chunk = &direction->chunks.at[i];
        char *data = address + chunk->offset;
        MPI_Request *request = &direction->requests[i];
        const int code = direction == &self->sends
                             ? MPI_Send_init(data, chunk->bytes, MPI_BYTE, chunk->peer, TAG, self->ctx->comm, request)
                             : MPI_Recv_init(data, chunk->bytes, MPI_BYTE, chunk->peer, TAG, self->ctx->comm, request);
        TSR_TRY(tsr_mpi_check(code, "making a persistent request"));
    }
    direction->bound = address;
    return TSR_OK;
}

static tsr_memory on_device(const struct direction *direction, const struct chunk *chunk, const tsr_run *run)
{
    const tsr_memory *memory = &run->buffers[direction->buffer];
    return (tsr_memory){memory->base, memory->offset + chunk->offset};
}

/* Requests start one by one: messages between two ranks match in the order of starting, which MPI_Startall leaves open.
 */
static tsr_status start(tsr_step *step, tsr_run *run)
{
    tsr_messages *self = (tsr_messages *)step;
    struct direction *sends = &self->sends;
    TSR_TRY(bind_requests(self, &self->receives, run));
    TSR_TRY(bind_requests(self, sends, run));
    /* MPI knows nothing of the device's queue, which may still be packing, or using the memory that is to be filled. */
    if (sends->staging < 0 && self->receives.staging < 0)
        tsr_run_fail(run, run->device->backend->finish(run->device->state));
    for (int i = 0; i < self->receives.chunks.count; i++)
        TSR_TRY(tsr_mpi_check(MPI_Start(&self->receives.requests[i]), "MPI_Start"));
    for (int i = 0; i < sends->chunks.count; i++) {
        const struct chunk *chunk = &sends->chunks.at[i];
        if (sends->staging >= 0 && run->status == TSR_OK)
            tsr_run_fail(run, tsr_device_get(run->device, sends->bound + chunk->offset, on_device(sends, chunk, run),
                                             (size_t)chunk->bytes));
        TSR_TRY(tsr_mpi_check(MPI_Start(&sends->requests[i]), "MPI_Start"));
    }
    return TSR_OK;
}

static tsr_status wait(tsr_step *step, tsr_run *run)
{
    tsr_messages *self = (tsr_messages *)((char *)step - offsetof(tsr_messages, wait));
    struct direction *receives = &self->receives;
    for (int i = 0; i < receives->chunks.count; i++) {
        const struct chunk *chunk = &receives->chunks.at[i];
        tsr_run_fail(run, tsr_mpi_check(MPI_Wait(&receives->requests[i], MPI_STATUS_IGNORE), "MPI_Wait"));
        if (receives->staging >= 0 && run->status == TSR_OK)
            tsr_run_fail(run, tsr_device_put(run->device, on_device(receives, chunk, run),
                                             receives->bound + chunk->offset, (size_t)chunk->bytes));
    }
    return tsr_mpi_check(MPI_Waitall(self->sends.chunks.count, self->sends.requests, MPI_STATUSES_IGNORE),
                         "MPI_Waitall");
}

static void release(tsr_step *step, tsr_device *device)
{
    (void)device;
    tsr_messages *self = (tsr_messages *)step;
    free_requests(&self->sends);
    free_requests(&self->receives);
}

static struct direction direction_of(tsr_planner *planner, const tsr_post *post)
{
    struct direction direction = {.buffer = post->buffer, .staging = -1};
    const size_t most = planner->machine->all_host ? HOST_CHUNK : DEVICE_CHUNK;
    for (int i = 0; i < post->messages.count; i++) {
        const tsr_message *message = &post->messages.at[i];
        for (size_t done = 0; done < message->bytes; done += most) {
            const size_t bytes = message->bytes - done < most ? message->bytes - done : most;
            (void)TSR_PUSH(planner->keep, direction.chunks,
                           (struct chunk){message->peer, (int)bytes, message->offset + done});
        }
    }
    direction.requests = TSR_NEW(planner->keep, MPI_Request, direction.chunks.count);
    for (int i = 0; i < direction.chunks.count; i++) direction.requests[i] = MPI_REQUEST_NULL;
    if (planner->stages_messages && post->bytes > 0)
        direction.staging = tsr_planner_buffer(planner, TSR_SPACE_STAGING, post->bytes);
    return direction;
}

static void add_step(tsr_planner *planner, const tsr_messages *self, tsr_step *step)
{
    const int buffers[] = {self->sends.buffer, self->sends.staging, self->receives.buffer, self->receives.staging};
    for (size_t i = 0; i < sizeof buffers / sizeof *buffers; i++) tsr_planner_use(planner, buffers[i]);
    tsr_planner_add(planner, step);
}

tsr_messages *tsr_messages_start(tsr_planner *planner, const tsr_post *sends, const tsr_post *receives)
{
    static const tsr_step_kind start_kind = {
        .run = start, .release = release, .communicates = true, .activity = TSR_ACTIVITY_MESSAGES};
    static const tsr_step_kind wait_kind = {.run = wait, .communicates = true, .activity = TSR_ACTIVITY_WAIT};
    if (sends->messages.count == 0 && receives->messages.count == 0) return NULL;
    tsr_messages *self = TSR_NEW(planner->keep, tsr_messages, 1);
    self->start.kind = &start_kind;
    self->wait.kind = &wait_kind;
    self->ctx = planner->ctx;
    self->sends = direction_of(planner, sends);
    self->receives = direction_of(planner, receives);
    for (int i = 0; i < receives->messages.count; i++) self->wait.bytes += receives->messages.at[i].bytes;
    tsr_planner_receive(planner, self->wait.bytes);
    add_step(planner, self, &self->start);
    return self;
}

void tsr_messages_wait(tsr_planner *planner, tsr_messages *messages)
{
    if (messages) add_step(planner, messages, &messages->wait);
}

/* Planning the steps that carry an exchange's messages. */
#include "dist/comm/dynamic.h"
#include "dist/planner/planner.h"

enum { HOST_CHUNK_BYTES = 1 << 30, DEVICE_CHUNK_BYTES = 8 << 20 };

static int staging_for(tsr_planner *planner, const tsr_post *post)
{
    const bool is_staged = planner->stages_messages && post->bytes > 0;
    return is_staged ? tsr_planner_buffer(planner, TSR_SPACE_STAGING, post->bytes) : -1;
}

static void add_step(tsr_planner *planner, const tsr_messages *messages, tsr_step *step)
{
    for (size_t i = 0; i < sizeof messages->buffers / sizeof(int); i++) tsr_planner_use(planner, messages->buffers[i]);
    tsr_planner_add(planner, step);
}

/* Add the messages to the figures, and give the bytes received. */
static uint64_t count_bytes(tsr_planner *planner, const tsr_post *sends, const tsr_post *receives)
{
    uint64_t received = 0, sent = 0;
    for (int i = 0; i < sends->messages.count; i++) sent += sends->messages.at[i].bytes;
    for (int i = 0; i < receives->messages.count; i++) {
        const tsr_message *message = &receives->messages.at[i];
        received += message->bytes;
        sent += message->bytes * (size_t)message->relay.child_count;
        if (tsr_nodes_differ(planner->machine->nodes, planner->rank, message->peer))
            planner->figures.bytes_between_nodes += message->bytes;
    }
    tsr_planner_count_bytes(planner, received, sent);
    return received;
}

tsr_messages *tsr_messages_start(tsr_planner *planner, const tsr_post *sends, const tsr_post *receives)
{
    if (sends->messages.count == 0 && receives->messages.count == 0) return NULL;
    int staging[2];
    staging[0] = staging_for(planner, sends);
    staging[1] = staging_for(planner, receives);
    const size_t chunk_bytes = planner->machine->all_host ? HOST_CHUNK_BYTES : DEVICE_CHUNK_BYTES;
    tsr_messages *messages = tsr_messages_create(planner->keep, planner->ctx, sends, receives, staging, chunk_bytes);
    messages->wait.bytes = count_bytes(planner, sends, receives);
    add_step(planner, messages, &messages->start);
    return messages;
}

void tsr_messages_wait(tsr_planner *planner, tsr_messages *messages)
{
    if (messages) add_step(planner, messages, &messages->wait);
}

void tsr_planner_add_dynamic(tsr_planner *planner, const tsr_statement *statement, tsr_dynamic_step *step,
                             const tsr_step_kind *kind, bool exchanges)
{
    const bool is_staged = exchanges && planner->stages_messages && planner->machine->ranks > 1;
    const size_t staging_bytes = tsr_alltoall_staging_bytes(planner->machine);
    step->step.kind = kind;
    step->ctx = planner->ctx;
    step->node = statement->node->number;
    step->staging = is_staged ? tsr_planner_buffer(planner, TSR_SPACE_STAGING, staging_bytes) : -1;
    tsr_planner_use(planner, step->staging);
    tsr_planner_add(planner, &step->step);
}

void tsr_planner_estimate(tsr_planner *planner, uint64_t bytes_received, int collectives)
{
    if (planner->ctx || planner->machine->ranks == 1) return;
    tsr_planner_count_bytes(planner, bytes_received, bytes_received);
    const tsr_nodes *nodes = planner->machine->nodes;
    if (nodes) planner->figures.bytes_between_nodes += bytes_received - bytes_received / (uint64_t)nodes->count;
    planner->figures.collectives += (uint64_t)collectives;
}

void tsr_planner_estimate_leases(tsr_planner *planner, uint64_t bytes)
{
    if (bytes > planner->figures.leased_bytes) planner->figures.leased_bytes = bytes;
}

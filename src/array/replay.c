/* Replay skips recording. A run that reads only what the caller gave it, and that only records one graph, would record
 * the same one next time. Until the caller gives or gets something, that graph is run again as it is. */
#include "src/array/tracer.h"

void tsr_replay_cancel(tsr_tracer *tracer)
{
    tracer->replay.state = TSR_REPLAY_NONE;
    tracer->loops.is_plain = false;
}

void tsr_replay_keep(tsr_tracer *tracer)
{
    tsr_replay *replay = &tracer->replay;
    if (replay->state != TSR_REPLAY_POSSIBLE) return;
    *replay = (tsr_replay){.state = TSR_REPLAY_READY, .graph = tracer->graph};
    for (tsr_array_buffer *buffer = tracer->changed; buffer; buffer = buffer->next) {
        if (buffer->store || buffer->value < 0 || !tracer->graph.values.at[buffer->value].kept) continue;
        buffer->replayed_value = buffer->value;
        buffer->next_result = replay->results;
        replay->results = buffer;
    }
}

bool tsr_replay_run(tsr_tracer *tracer)
{
    tsr_replay *replay = &tracer->replay;
    if (replay->state != TSR_REPLAY_READY) return false;
    tsr_value *values = replay->graph.values.at;
    for (tsr_array_buffer *result = replay->results; result; result = result->next_result) {
        tracer->runner.release(result->store);
        result->store = values[result->replayed_value].store = NULL;
    }
    const tsr_status status = tracer->runner.run(tracer->runner.self, &replay->graph, false);
    const tsr_node *culprit = status == TSR_OK ? NULL : tsr_graph_failed_node(&replay->graph);
    if (culprit) tsr_trace_blame(tracer, culprit->position, status);
    tsr_require_runner(tracer, status);
    for (tsr_array_buffer *result = replay->results; result; result = result->next_result)
        result->store = values[result->replayed_value].store;
    return true;
}

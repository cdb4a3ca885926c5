/* A run that reads only what the caller gave it, and that only records one graph, would record the same one next time.
 * Until the caller gives or gets something, that graph is run again as it is. */
#include "src/language/machine.h"

static bool reads_last_run(const tsr_code *code)
{
    const tsr_loop *whole = &code->loops.at[0];
    for (int i = 0; i < whole->mentions.count; i++)
        if (whole->mentions.at[i].carried && code->names.at[whole->mentions.at[i].name].assigned) return true;
    return false;
}

void tsr_replay_begin(tsr_program *program)
{
    program->replay.state = reads_last_run(&program->code) ? TSR_REPLAY_NONE : TSR_REPLAY_POSSIBLE;
}

void tsr_replay_cancel(tsr_program *program)
{
    program->replay.state = TSR_REPLAY_NONE;
}

void tsr_replay_keep(tsr_program *program)
{
    tsr_replay *replay = &program->replay;
    if (replay->state != TSR_REPLAY_POSSIBLE) return;
    *replay = (tsr_replay){.state = TSR_REPLAY_READY, .graph = program->graph};
    for (tsr_buffer *buffer = program->changed; buffer; buffer = buffer->next) {
        if (buffer->store || buffer->value < 0 || !program->graph.values.at[buffer->value].kept) continue;
        buffer->replayed_value = buffer->value;
        buffer->next_result = replay->results;
        replay->results = buffer;
    }
}

bool tsr_replay_run(tsr_program *program)
{
    tsr_replay *replay = &program->replay;
    if (replay->state != TSR_REPLAY_READY) return false;
    tsr_value *values = replay->graph.values.at;
    for (tsr_buffer *result = replay->results; result; result = result->next_result) {
        program->runner.release(result->store);
        result->store = values[result->replayed_value].store = NULL;
    }
    tsr_require_runner(program, program->runner.run(program->runner.self, &replay->graph, false));
    for (tsr_buffer *result = replay->results; result; result = result->next_result)
        result->store = values[result->replayed_value].store;
    return true;
}

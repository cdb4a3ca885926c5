/* Catching what an operation raises, and bringing all ranks back to one state afterwards. */
#include <stdlib.h>

#include "src/array/tracer.h"

tsr_status tsr_tracer_attempt(tsr_tracer *tracer, tsr_arena *own, void (*work)(void *), void *argument)
{
    tracer->position = -1;
    tracer->graph.position = &tracer->position;
    tracer->function_name = NULL;
    tracer->runner_failed = false;
    tracer->attempts++;
    tsr_arena *const arenas[] = {&tracer->scratch, &tracer->graph.arena, own, NULL};
    const tsr_status status = tsr_arenas_try(arenas, work, argument);
    tracer->height = tracer->loops.depth = 0;
    tracer->held = NULL;
    tsr_arena_reset(&tracer->scratch);
    if (status != TSR_OK) tsr_variables_recover(tracer);
    tsr_mutables_free_unheld(tracer);
    if (status == TSR_OK) return status;
    const char *name = tracer->runner_failed ? NULL : tracer->function_name;
    if (name && strncmp(tsr_error_message(), name, strlen(name)) != 0)
        tsr_error_set("%s: %s", name, tsr_error_message());
    return status;
}

tsr_status tsr_tracer_try(tsr_tracer *tracer, tsr_arena *own, void (*work)(void *), void *argument)
{
    const tsr_status status = tsr_tracer_attempt(tracer, own, work, argument);
    if (status != TSR_OK) tsr_trace_discard(tracer);
    return status;
}

bool tsr_tracer_has_grown(const tsr_tracer *tracer)
{
    return tracer->grew || tracer->graph.arena.grew || tracer->scratch.grew;
}

static void free_spare_memory(tsr_tracer *tracer)
{
    tsr_replay_cancel(tracer);
    tsr_mutables_free_unheld(tracer);
    tsr_trace_discard(tracer);
    tsr_graph_free(&tracer->graph);
    tsr_arena_free(&tracer->scratch);
    tracer->records_owed = 0;
    while (tracer->free_records) free(tsr_trace_take_record(tracer));
}

void tsr_tracer_recover(tsr_tracer *tracer, tsr_survivors survivors)
{
    tsr_variables_recover(tracer);
    for (int i = 0; survivors == TSR_KEEP_NOTHING && i < tracer->variables.count; i++)
        tracer->variables.at[i].given = false;
    if (survivors != TSR_KEEP_COMPUTED) tsr_variables_drop_assigned(tracer);
    tsr_variables_trim(tracer);
    free_spare_memory(tracer);
    tracer->grew = true;
}

void tsr_tracer_free(tsr_tracer *tracer)
{
    tsr_variables_free(tracer);
    free_spare_memory(tracer);
}

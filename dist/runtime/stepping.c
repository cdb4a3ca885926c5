#include "dist/runtime/stepping.h"

static void drift(tsr_loop_step *loop)
{
    for (int i = 0; i < loop->drift_count; i++) *loop->drifts[i].number += loop->drifts[i].change;
    loop->further_steps--;
}

void tsr_step_advance(tsr_graph *graph)
{
    for (int i = 0; i < graph->loop.carry_count; i++) {
        const tsr_carry *carry = &graph->loop.carries[i];
        tsr_value *result = &graph->values.at[carry->result];
        tsr_value *input = carry->input < 0 ? result : &graph->values.at[carry->input];
        tsr_store_release(input->store);
        input->store = result->store;
        result->store = NULL;
    }
    drift(&graph->loop);
}

/* Whether each result lies as its input does, and shares memory with no input but its own. */
static bool results_match_inputs(const tsr_schedule *schedule, const tsr_graph *graph)
{
    for (int i = 0; i < graph->loop.carry_count; i++) {
        const tsr_carry *carry = &graph->loop.carries[i];
        if (carry->input < 0) return false;
        const tsr_layout *input = graph->values.at[carry->input].store->layout;
        for (const tsr_port *port = schedule->ports.at; port < schedule->ports.at + schedule->ports.count; port++) {
            if (port->window && port->value == carry->input) return false;
            if (port->value != carry->result) continue;
            if (port->home != port->value && port->home != carry->input) return false;
            if (!tsr_layout_same_boxes(port->layout, input) || port->layout->order != input->order) return false;
        }
    }
    return true;
}

/* The views of such an input may drift into its ghosts. */
static bool has_backed_input(const tsr_graph *graph)
{
    for (int i = 0; i < graph->inputs.count; i++)
        if (graph->values.at[graph->inputs.at[i]].store->backing) return true;
    return false;
}

/* A carried input was made by the step before, so nothing else refers to it. On the host it also has only one copy,
 * and so may be written although the run has reached it for reading. */
bool tsr_step_can_stay(const tsr_context *ctx, const tsr_schedule *schedule, const tsr_graph *graph)
{
    const tsr_loop_step *loop = &graph->loop;
    if (ctx->checks_every_run || schedule->result_count != loop->carry_count) return false;
    if (loop->drift_count > 0 && (!schedule->is_short || loop->extents_drift || has_backed_input(graph))) return false;
    return loop->carry_count == 0 || (ctx->machine.all_host && results_match_inputs(schedule, graph));
}

void tsr_step_advance_in_place(tsr_schedule *schedule, tsr_graph *graph)
{
    for (int i = 0; i < graph->loop.carry_count; i++) {
        const tsr_carry *carry = &graph->loop.carries[i];
        const int read = schedule->buffer_of[carry->input], written = schedule->buffer_of[carry->result];
        if (read < 0 || written < 0) continue; /* On this rank, no step sees what the one before has left. */
        const tsr_memory memory = schedule->memory[read];
        schedule->memory[read] = schedule->memory[written];
        schedule->memory[written] = memory;
        tsr_store *store = graph->values.at[carry->input].store;
        graph->values.at[carry->input].store = graph->values.at[carry->result].store;
        graph->values.at[carry->result].store = store;
    }
    schedule->runs++;
    drift(&graph->loop);
}

#include "dist/runtime/moves.h"

#include "dist/planner/phases.h"

void tsr_anchors_hash(const tsr_graph *graph, tsr_hash *key)
{
    bool has_anchor = false;
    for (int i = 0; i < graph->inputs.count; i++)
        has_anchor |= graph->values.at[graph->inputs.at[i]].store->is_anchored;
    for (int i = 0; i < graph->nodes.count; i++) has_anchor |= graph->nodes.at[i].operation->anchors;
    for (int i = 0; has_anchor && i < graph->inputs.count; i++) {
        const tsr_store *store = graph->values.at[graph->inputs.at[i]].store;
        tsr_hash_word(key, 2 * (uint64_t)store->is_anchored + tsr_store_may_move(store));
    }
}

void tsr_moves_add(tsr_planner *planner, tsr_schedule *schedule, int value, const tsr_layout *layout, bool anchors)
{
    const int at = TSR_PUSH(&schedule->arena, schedule->moves, (tsr_move){.value = value, .anchors = anchors});
    schedule->moves.at[at].layout = tsr_layout_retain(layout);
    tsr_planner_note(planner, "move the input v%d, once, to %s", value, tsr_layout_text(layout).text);
}

struct move {
    tsr_graph graph;
    tsr_store *from, *to;
};

static void record_copy(void *argument)
{
    struct move *move = argument;
    const tsr_ref *from = tsr_graph_input(&move->graph, move->from, move->from->dtype, &move->from->shape);
    const tsr_ref *to = tsr_graph_input(&move->graph, move->to, move->from->dtype, &move->from->shape);
    tsr_graph_map(&move->graph, TSR_OP_CAST, to, from, NULL, NULL);
}

/* The store keeps its identity, and trades its layout and its block for those of a copy. */
static tsr_status move_store(tsr_context *ctx, const char *name, tsr_store *store, const tsr_move *wanted)
{
    struct move move = {.from = store};
    tsr_status status = tsr_store_create(ctx, store->dtype, &store->shape, &move.to);
    if (status == TSR_OK) {
        tsr_store_lay_out(move.to, wanted->layout);
        status = tsr_arena_try(&move.graph.arena, record_copy, &move);
    }
    status = tsr_runtime_run(ctx, &(tsr_task){name, &move.graph, .agrees = true, .status = status});
    if (status == TSR_OK) status = tsr_agree_in(ctx, TSR_OK, name); /* A device's fault must not cost the only copy. */
    if (status == TSR_OK) {
        const tsr_store old = *store;
        store->layout = move.to->layout;
        store->local = move.to->local;
        store->is_anchored = wanted->anchors;
        move.to->layout = old.layout;
        move.to->local = old.local;
    }
    tsr_store_release(move.to);
    tsr_graph_free(&move.graph);
    return status;
}

tsr_status tsr_move_inputs(tsr_context *ctx, const tsr_task *task, const tsr_schedule *schedule)
{
    /* The copies have schedules too, for which the cache may drop this one. */
    enum { AT_ONCE = 16 };
    tsr_move moves[AT_ONCE];
    const int count = (int)tsr_min64(schedule->moves.count, AT_ONCE);
    for (int i = 0; i < count; i++) {
        moves[i] = schedule->moves.at[i];
        tsr_layout_retain(moves[i].layout);
    }
    tsr_status status = TSR_OK;
    for (int i = 0; i < count; i++) {
        if (status == TSR_OK)
            status = move_store(ctx, task->name, task->graph->values.at[moves[i].value].store, &moves[i]);
        tsr_layout_release(moves[i].layout);
    }
    return status;
}

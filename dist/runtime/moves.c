#include "dist/runtime/moves.h"

#include "dist/comm/collectives.h"
#include "dist/planner/phases.h"

/* A tensor with fewer elements is sent again in less time than its move and the further plans would take. */
enum { LEAST_LOOSE_ELEMENTS = 1 << 20 };
enum { MOVES_AT_ONCE = 16 };

/* A move holds a tensor twice for a moment, which a memory limit may not allow. */
void tsr_store_loosen(tsr_store *store)
{
    const tsr_machine *machine = &store->ctx->machine;
    if (machine->ranks > 1 && machine->memory_limit == 0 && tsr_shape_count(&store->shape) >= LEAST_LOOSE_ELEMENTS)
        store->loaded_in = tsr_layout_retain(store->layout);
}

static void settle(tsr_store *store)
{
    tsr_layout_release(store->loaded_in);
    store->loaded_in = NULL;
}

static tsr_store *input_store(const tsr_graph *graph, int index)
{
    return graph->values.at[graph->inputs.at[index]].store;
}

static bool must_settle(const tsr_graph *graph, const tsr_store *store)
{
    for (int i = 0; store->loaded_in && store->exposed && i < graph->inputs.count; i++) {
        const tsr_store *other = input_store(graph, i);
        if (!tsr_store_may_move(other) && tsr_layout_same_boxes(other->layout, store->loaded_in)) return true;
    }
    return false;
}

void tsr_moves_hash(const tsr_graph *graph, tsr_hash *key)
{
    bool matters = false;
    for (int i = 0; i < graph->inputs.count; i++)
        matters |= input_store(graph, i)->is_anchored || input_store(graph, i)->loaded_in;
    for (int i = 0; i < graph->nodes.count; i++) matters |= graph->nodes.at[i].operation->anchors;
    for (int i = 0; matters && i < graph->inputs.count; i++) {
        const tsr_store *store = input_store(graph, i);
        const int64_t traits[] = {store->is_anchored, tsr_store_may_move(store), store->loaded_in != NULL,
                                  must_settle(graph, store)};
        tsr_hash_numbers(key, sizeof traits / sizeof *traits, traits);
    }
}

void tsr_moves_add(tsr_planner *planner, tsr_schedule *schedule, int value, const tsr_layout *layout,
                   tsr_move_reason reason)
{
    const int at = TSR_PUSH(&schedule->arena, schedule->moves, (tsr_move){.value = value, .reason = reason});
    schedule->moves.at[at].layout = tsr_layout_retain(layout);
    tsr_planner_note(planner,
                     reason == TSR_MOVE_TO_SETTLE ? "settle the input v%d in %s" : "move the input v%d, once, to %s",
                     value, tsr_layout_text(layout).text);
}

void tsr_moves_list_settling(tsr_planner *planner, const tsr_graph *graph, tsr_schedule *schedule)
{
    for (int i = 0; i < graph->inputs.count; i++) {
        const tsr_store *store = input_store(graph, i);
        if (must_settle(graph, store))
            tsr_moves_add(planner, schedule, graph->inputs.at[i], store->loaded_in, TSR_MOVE_TO_SETTLE);
    }
}

/* A loaded tensor keeps the storage order of its file. */
void tsr_moves_list_placed(tsr_planner *planner, const tsr_graph *graph, tsr_schedule *schedule)
{
    for (int value = 0; value < graph->values.count; value++) {
        if (!planner->placed.at[value].may_move) continue;
        const tsr_store *store = graph->values.at[value].store;
        const tsr_layout *layout = planner->placed.at[value].layout;
        if (tsr_layout_same_boxes(layout, store->layout)) continue;
        if (store->loaded_in && layout->order != store->layout->order) {
            const tsr_view whole = tsr_view_whole(&store->shape);
            layout = tsr_planner_layout(planner, tsr_layout_through(layout, &whole, store->layout->order));
        }
        tsr_moves_add(planner, schedule, value, layout, TSR_MOVE_TO_ANCHOR);
    }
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

/* The store keeps its identity, and trades its layout and its block for those of a copy. Meanwhile it is neither
 * anchored nor loose, so that the copy causes no move itself. */
static tsr_status move_store(tsr_context *ctx, const char *name, tsr_store *store, const tsr_layout *layout)
{
    struct move move = {.from = store};
    const tsr_store old = *store;
    store->is_anchored = false;
    store->loaded_in = NULL;
    tsr_status status = tsr_store_create(ctx, store->dtype, &store->shape, &move.to);
    if (status == TSR_OK) {
        tsr_store_lay_out(move.to, layout);
        status = tsr_arena_try(&move.graph.arena, record_copy, &move);
    }
    status = tsr_runtime_run(ctx, &(tsr_task){name, &move.graph, .agrees = true, .status = status});
    if (status == TSR_OK) status = tsr_agree_in(ctx, TSR_OK, name); /* A device's fault must not cost the only copy. */
    if (status == TSR_OK) {
        store->layout = move.to->layout;
        store->local = move.to->local;
        move.to->layout = old.layout;
        move.to->local = old.local;
    }
    store->is_anchored = old.is_anchored;
    store->loaded_in = old.loaded_in;
    tsr_store_release(move.to);
    tsr_graph_free(&move.graph);
    return status;
}

static tsr_status make_move(tsr_context *ctx, const char *name, tsr_store *store, const tsr_move *move)
{
    if (!tsr_layout_same_boxes(store->layout, move->layout)) TSR_TRY(move_store(ctx, name, store, move->layout));
    store->is_anchored = move->reason == TSR_MOVE_TO_ANCHOR;
    if (move->reason == TSR_MOVE_TO_SETTLE) settle(store);
    return TSR_OK;
}

/* Settle those of some stores that are loose and that any rank has observed, and say whether there were any. Only here
 * do the ranks learn of that, so no key or plan may depend on it. The caller of a rehearsal asks for moves. */
static tsr_status settle_observed(tsr_context *ctx, int count, tsr_store *const *stores, bool *found)
{
    int64_t is_observed[MOVES_AT_ONCE];
    bool has_loose = false;
    for (int i = 0; i < count; i++) {
        has_loose |= stores[i]->loaded_in != NULL;
        is_observed[i] = stores[i]->loaded_in && stores[i]->is_observed;
    }
    if (!has_loose || ctx->runtime->rehearses) return TSR_OK;
    tsr_comm_count(ctx, 1);
    TSR_TRY(tsr_comm_max(ctx, is_observed, count));
    for (int i = 0; i < count; i++) {
        if (is_observed[i]) settle(stores[i]);
        *found |= is_observed[i] != 0;
    }
    return TSR_OK;
}

tsr_status tsr_move_inputs(tsr_context *ctx, const tsr_task *task, const tsr_schedule *schedule)
{
    /* The copies have schedules too, for which the cache may drop this one. */
    tsr_move moves[MOVES_AT_ONCE];
    tsr_store *stores[MOVES_AT_ONCE];
    const int count = (int)tsr_min64(schedule->moves.count, MOVES_AT_ONCE);
    for (int i = 0; i < count; i++) {
        moves[i] = schedule->moves.at[i];
        stores[i] = task->graph->values.at[moves[i].value].store;
        tsr_layout_retain(moves[i].layout);
    }
    bool is_outdated = false;
    tsr_status status = settle_observed(ctx, count, stores, &is_outdated);
    for (int i = 0; i < count; i++) {
        if (status == TSR_OK && !is_outdated) status = make_move(ctx, task->name, stores[i], &moves[i]);
        tsr_layout_release(moves[i].layout);
    }
    return status;
}

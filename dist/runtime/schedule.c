#include "dist/runtime/schedule.h"

#include <stdlib.h>

#include "dist/planner/phases.h"
#include "dist/runtime/backing.h"
#include "dist/runtime/moves.h"
#include "dist/runtime/sample.h"
#include "dist/runtime/short_path.h"
#include "dist/runtime/sweeps.h"
#include "src/fusion/passes.h"

/* A backend keeps about this much for each cell of a launch. */
enum { BYTES_OF_A_CELL = 2048 };

typedef struct planning {
    tsr_context *ctx;
    const tsr_graph *graph; /* It is NULL when routes are planned. */
    tsr_optimization level;
    const tsr_approach *approach;
    tsr_graph windowed; /* If there are windows, this takes the place of the graph. */
    const tsr_routing *routing;
    tsr_schedule *schedule;
    tsr_planner planner;
    tsr_arena trial; /* It takes the steps of a model, which never run. */
} planning;

/* The window that a value of the planned graph stands for, or NULL. */
static const tsr_window *window_at(const tsr_graph *graph, const tsr_windows *windows, int value)
{
    const int first = graph->values.count - windows->count;
    return value >= first && value < graph->values.count ? &windows->at[value - first] : NULL;
}

static tsr_placed place_whole(tsr_planner *planner, int value)
{
    const tsr_store *store = planner->script.values.at[value].store;
    const tsr_layout *layout = store ? tsr_planner_layout(planner, tsr_layout_retain(store->layout)) : NULL;
    return (tsr_placed){.layout = layout,
                        .storage = tsr_store_special_storage(store),
                        .is_anchored = store && store->is_anchored,
                        .may_move = store && tsr_store_may_move(store),
                        .is_free = store && tsr_store_is_free(store)};
}

static void place(tsr_planner *planner, const tsr_graph *graph, const tsr_windows *windows, tsr_optimization level,
                  tsr_wishes *wishes)
{
    tsr_script *script = &planner->script;
    *script = (tsr_script){.arena = script->arena};
    planner->placed.count = 0;
    tsr_script_translate(script, graph);
    if (level == TSR_OPTIMIZE_ALL) {
        tsr_expand_operations(planner);
        tsr_script_inline(script);
    }
    tsr_script_separate(script);
    for (int value = 0; value < script->values.count; value++) {
        const tsr_window *window = window_at(graph, windows, value);
        tsr_placed placed = window ? tsr_window_place(planner, window) : place_whole(planner, value);
        placed.home = value;
        if (wishes->layouts && wishes->layouts[value]) {
            placed.layout = wishes->layouts[value];
            placed.is_anchored = true;
        }
        (void)TSR_PUSH(script->arena, planner->placed, placed);
    }
    wishes->count = script->values.count;
    tsr_place_statements(planner);
}

/* Each placement may anchor more values, which others then follow in the next. */
static void place_by_wishes(planning *job)
{
    enum { MOST_PLACEMENTS = 5 };
    tsr_planner *planner = &job->planner;
    tsr_wishes wishes = {0};
    int placements = 0;
    do place(planner, job->graph, &job->approach->windows, job->level, &wishes);
    while (++placements < MOST_PLACEMENTS && tsr_find_wishes(planner, &wishes));
    tsr_moves_list_placed(planner, job->graph, job->schedule);
}

static void optimize(tsr_planner *planner, const tsr_graph *graph, tsr_optimization level)
{
    if (level == TSR_OPTIMIZE_ALL) tsr_fuse_placed_statements(planner);
    const bool may_tile =
        level == TSR_OPTIMIZE_ALL && !graph->loop.moves && !(planner->machine->mechanisms_off & TSR_TILING);
    if (may_tile) tsr_tile_time_steps(planner);
    if (level != TSR_OPTIMIZE_NONE) tsr_reuse_in_place(planner);
    if (may_tile && planner->has_steps) tsr_alternate_states(planner, graph->values.count);
    if (level == TSR_OPTIMIZE_ALL) {
        tsr_nest_kernels(planner);
        tsr_find_chains(planner);
        tsr_find_scatters(planner);
    }
}

struct value_use {
    bool reads, writes;
};

/* How the statements use each home. One whose first write leaves some elements alone counts as read. */
static const struct value_use *find_uses(const tsr_planner *planner)
{
    const tsr_script *script = &planner->script;
    struct value_use *uses = TSR_NEW(script->arena, struct value_use, script->values.count);
    for (int i = 0; i < script->statements.count; i++) {
        const tsr_statement *statement = script->statements.at[i];
        TSR_EACH_PIECE (piece, statement) {
            struct value_use *use = &uses[planner->placed.at[piece->value].home];
            use->reads |= !use->writes;
        }
        for (int e = 0; e < statement->effects.count; e++) {
            const tsr_effect *effect = &statement->effects.at[e];
            struct value_use *use = &uses[planner->placed.at[effect->value].home];
            use->reads |= !use->writes && !tsr_view_covers(&effect->view, &script->values.at[effect->value].shape);
            use->writes = true;
        }
    }
    return uses;
}

static void list_ports(planning *job)
{
    tsr_schedule *schedule = job->schedule;
    const struct value_use *uses = find_uses(&job->planner);
    for (int value = 0; value < job->graph->values.count; value++) {
        const tsr_value *stored = &job->planner.script.values.at[value];
        if (!stored->store && !stored->kept) continue;
        const tsr_placed *placed = &job->planner.placed.at[value];
        const tsr_port port = {.value = value,
                               .home = placed->home,
                               .buffer = -1,
                               .reads = stored->store && uses[value].reads,
                               .writes = !stored->store || uses[value].writes,
                               .is_result = !stored->store,
                               .is_anchored = placed->is_anchored,
                               .is_spare = stored->kept && !job->graph->values.at[value].kept,
                               .dtype = stored->dtype};
        const int at = TSR_PUSH(&schedule->arena, schedule->ports, port);
        schedule->ports.at[at].layout = tsr_layout_retain(placed->layout);
        schedule->result_count += port.is_result;
    }
}

static void keep_steps(tsr_schedule *schedule, const tsr_planner *planner)
{
    tsr_arena *arena = &schedule->arena;
    schedule->steps = planner->first_step;
    schedule->figures = tsr_arena_copy(arena, &planner->figures, sizeof planner->figures);
    schedule->notes.at = planner->notes.at;
    schedule->notes.count = planner->notes.count;
    schedule->buffer_count = planner->buffers.count;
    schedule->buffers = tsr_arena_copy(arena, planner->buffers.at, (size_t)planner->buffers.count * sizeof(tsr_buffer));
    schedule->memory = TSR_NEW(arena, tsr_memory, planner->buffers.count);
}

static void lower_own_rank(planning *job)
{
    tsr_planner *planner = &job->planner;
    tsr_schedule *schedule = job->schedule;
    tsr_lower_statements(planner);
    tsr_assign_offsets(planner, job->level != TSR_OPTIMIZE_NONE);
    keep_steps(schedule, planner);
    schedule->buffer_of = TSR_NEW(&schedule->arena, int, job->graph->values.count);
    for (int value = 0; value < job->graph->values.count; value++)
        schedule->buffer_of[value] = planner->placed.at[planner->placed.at[value].home].buffer - 1;
    for (int i = 0; i < schedule->ports.count; i++)
        schedule->ports.at[i].buffer = schedule->buffer_of[schedule->ports.at[i].value];
}

static tsr_status check_block(const tsr_context *ctx, const tsr_layout *layout, tsr_dtype dtype)
{
    const int64_t size = (int64_t)tsr_dtype_size(dtype), addressable = (int64_t)1 << 48;
    if (!ctx->is_model) return tsr_buffer_check(ctx->device, (size_t)(tsr_layout_count(layout, ctx->rank) * size));
    for (int rank = 0; rank < layout->ranks && tsr_shape_count(&layout->shape) > addressable / size; rank++) {
        const int64_t bytes = tsr_layout_count(layout, rank) * size;
        if (bytes > addressable)
            return tsr_fail(TSR_ERR_MEMORY, "out of memory: rank %d would need %s, but a process can address %s", rank,
                            tsr_bytes_text((double)bytes).text, tsr_bytes_text((double)addressable).text);
    }
    return TSR_OK;
}

/* The steps for a block take time and memory in step with its size, so one that could never fit is refused first. */
static void check_new_blocks(const planning *job)
{
    const tsr_script *script = &job->planner.script;
    for (int i = 0; i < script->statements.count; i++)
        for (int e = 0; e < script->statements.at[i]->effects.count; e++) {
            const int value = script->statements.at[i]->effects.at[e].value;
            const tsr_store *store = script->values.at[job->planner.placed.at[value].home].store;
            if (store && store->backing) continue; /* It may be the caller's memory, which has no limit. */
            const tsr_status status =
                check_block(job->ctx, job->planner.placed.at[value].layout, script->values.at[value].dtype);
            if (status != TSR_OK) tsr_reraise(script->arena, status);
        }
}

/* A run reaches a window through its whole input, whose other elements must stay as they are. */
static void attach_windows(planning *job)
{
    const tsr_windows *windows = &job->approach->windows;
    for (int i = 0; i < job->schedule->ports.count; i++) {
        tsr_port *port = &job->schedule->ports.at[i];
        const tsr_window *window = window_at(job->graph, windows, port->value);
        if (!window) continue;
        port->window = (int)(window - windows->at) + 1;
        port->value = port->home = window->value;
        port->reads |= port->writes;
    }
}

static void plan_graph(void *argument)
{
    planning *job = argument;
    const tsr_windows *windows = &job->approach->windows;
    if (job->approach->is_short) {
        tsr_short_path_plan(job->ctx, job->graph, job->schedule);
        return;
    }
    job->planner.expected_runs = job->approach->expected_runs;
    job->planner.will_repeat = job->approach->expected_runs > 1 && windows->are_enough;
    tsr_moves_list_settling(&job->planner, job->graph, job->schedule);
    if (job->schedule->moves.count == 0) tsr_sweep_list_moves(&job->planner, job->graph, job->schedule);
    if (windows->count > 0) {
        tsr_windows_apply(job->graph, windows, &job->windowed);
        job->graph = &job->windowed;
    }
    if (job->schedule->moves.count == 0) place_by_wishes(job);
    if (job->schedule->moves.count > 0) {
        keep_steps(job->schedule, &job->planner);
        if (job->ctx->is_model)
            job->schedule->figures = TSR_NEW(&job->schedule->arena, tsr_figures, job->ctx->machine.ranks);
        return;
    }
    optimize(&job->planner, job->graph, job->level);
    check_new_blocks(job);
    list_ports(job);
    if (job->ctx->runtime->rehearses)
        job->schedule->figures = TSR_NEW(&job->schedule->arena, tsr_figures, job->ctx->machine.ranks);
    else if (job->ctx->is_model)
        tsr_lower_model(&job->planner, &job->trial, job->level != TSR_OPTIMIZE_NONE, job->schedule);
    else
        lower_own_rank(job);
    attach_windows(job);
}

static void plan_routes(void *argument)
{
    planning *job = argument;
    job->schedule->second_half = tsr_lower_routes(&job->planner, job->routing);
    tsr_assign_offsets(&job->planner, true);
    keep_steps(job->schedule, &job->planner);
}

static tsr_status equip_routes(tsr_schedule *schedule)
{
    const tsr_figures *figures = schedule->figures;
    TSR_TRY(tsr_workspace_grow(&schedule->workspace, schedule->device, figures->work_bytes, figures->staging_bytes));
    tsr_schedule_locate(schedule, &schedule->workspace);
    TSR_TRY(tsr_steps_prepare(schedule->steps, schedule->device));
    return tsr_steps_prepare(schedule->second_half, schedule->device);
}

/* Planning may take PLANNING_BYTES beside the memory limit, and whatever the tensors leave of the limit. */
enum { PLANNING_BYTES = 12 << 20 };

static size_t planning_allowance(const tsr_context *ctx)
{
    const uint64_t limit = ctx->machine.memory_limit;
    if (limit == 0 || limit > SIZE_MAX / 2 || ctx->is_model) return SIZE_MAX;
    const uint64_t held = ctx->device->counters[TSR_COUNTER_BYTES_IN_USE] - ctx->runtime->workspace.work.bytes;
    return PLANNING_BYTES - tsr_arena_bytes(&ctx->runtime->scratch) + (held < limit ? limit - held : 0);
}

static tsr_status create(planning *job, tsr_device *device, tsr_schedule **out)
{
    tsr_context *ctx = job->ctx;
    tsr_arena *scratch = &ctx->runtime->scratch;
    tsr_schedule *schedule = job->schedule = calloc(1, sizeof *schedule);
    if (!schedule) return tsr_fail(TSR_ERR_MEMORY, "out of memory for a plan");
    schedule->device = device;
    job->planner = (tsr_planner){.script.arena = scratch,
                                 .machine = &ctx->machine,
                                 .rank = ctx->rank,
                                 .backend = ctx->is_model ? ctx->modelled : device->backend,
                                 .device = &device->info,
                                 .stages_messages = device == ctx->device && !ctx->mpi_takes_device,
                                 .writes_notes = true,
                                 .keep = &schedule->arena,
                                 .ctx = ctx->is_model ? NULL : ctx};
    size_t allowance = planning_allowance(ctx);
    scratch->allowance = schedule->arena.allowance = &allowance;
    tsr_arena *const arenas[] = {scratch, &schedule->arena, &job->trial, &job->windowed.arena, NULL};
    tsr_status status = tsr_arenas_try(arenas, job->graph ? plan_graph : plan_routes, job);
    scratch->allowance = schedule->arena.allowance = NULL;
    tsr_planner_release_layouts(&job->planner, 0);
    tsr_arena_free(&job->trial);
    tsr_graph_free(&job->windowed);
    schedule->bytes = tsr_arena_bytes(&schedule->arena) + job->planner.cell_count * BYTES_OF_A_CELL;
    tsr_arena_reset(scratch);
    if (tsr_arena_bytes(scratch) > PLANNING_BYTES) tsr_arena_free(scratch);
    if (status == TSR_OK && job->routing) status = equip_routes(schedule);
    if (status == TSR_OK)
        *out = schedule;
    else
        tsr_schedule_release(schedule);
    return status;
}

tsr_status tsr_schedule_create(tsr_context *ctx, const tsr_graph *graph, const tsr_approach *approach,
                               tsr_schedule **out)
{
    TSR_TRY(tsr_graph_check_ghosts(graph));
    return create(&(planning){ctx, graph, approach->level, .approach = approach}, ctx->device, out);
}

tsr_status tsr_schedule_create_routes(tsr_context *ctx, tsr_device *device, const tsr_routing *routing,
                                      tsr_schedule **out)
{
    return create(&(planning){ctx, .routing = routing}, device, out);
}

void tsr_schedule_release(tsr_schedule *schedule)
{
    if (!schedule) return;
    tsr_steps_release(schedule->steps, schedule->device);
    tsr_steps_release(schedule->second_half, schedule->device);
    tsr_workspace_free(&schedule->workspace, schedule->device);
    for (int i = 0; i < schedule->ports.count; i++) tsr_layout_release(schedule->ports.at[i].layout);
    for (int i = 0; i < schedule->moves.count; i++) tsr_layout_release(schedule->moves.at[i].layout);
    tsr_arena_free(&schedule->arena);
    free(schedule);
}

/* Running schedules. A graph's run either does all that can fail first and then agrees, or is warm and waits for no
 * rank before it starts. */
#include "dist/comm/allreduce.h"
#include "dist/runtime/backing.h"
#include "dist/runtime/describe.h"
#include "dist/runtime/model.h"
#include "dist/runtime/moves.h"
#include "dist/runtime/overlap.h"
#include "dist/runtime/short_path.h"
#include "dist/runtime/stepping.h"

#define EACH_PORT(port, schedule)                                                                                      \
    for (const tsr_port *port = (schedule)->ports.at; /* NOLINT(bugprone-macro-parentheses) */                         \
         (port) && (port) < (schedule)->ports.at + (schedule)->ports.count; (port)++)

/* After a run that succeeded, only the spare results go. */
static void release_results(const tsr_schedule *schedule, tsr_graph *graph, tsr_status status)
{
    EACH_PORT(port, schedule)
    {
        if (!(status == TSR_OK ? port->is_spare : port->is_result)) continue;
        tsr_store_release(graph->values.at[port->value].store);
        graph->values.at[port->value].store = NULL;
    }
}

static void create_results(tsr_context *ctx, const tsr_schedule *schedule, tsr_graph *graph)
{
    EACH_PORT(port, schedule)
    {
        tsr_value *value = &graph->values.at[port->value];
        if (!port->is_result) continue;
        if (port->home != port->value) {
            value->store = graph->values.at[port->home].store;
            tsr_store_retain(value->store);
        } else {
            value->store = tsr_store_create_result(ctx, value->dtype, &value->shape);
            tsr_store_lay_out(value->store, port->layout);
        }
        value->store->is_anchored = port->is_anchored;
    }
}

/* Reserve stores for the results of this run, and for those of two more runs while these are still held. */
static tsr_status set_stores_aside(tsr_context *ctx, const tsr_schedule *schedule)
{
    const int wanted = (int)tsr_max64(ctx->runtime->sure_spares, 3 * (int64_t)schedule->result_count);
    TSR_TRY(tsr_store_reserve(ctx, wanted));
    ctx->runtime->sure_spares = wanted;
    return TSR_OK;
}

static tsr_use use_of(const tsr_port *port)
{
    return (tsr_use){TSR_ON_DEVICE, port->reads, port->writes};
}

/* Take all the memory of a run and bring its operands to the device, with no change to any tensor's values. */
static tsr_status reserve_memory(tsr_context *ctx, const tsr_schedule *schedule, const tsr_graph *graph)
{
    const tsr_figures *figures = schedule->figures;
    EACH_PORT(port, schedule)
    {
        TSR_TRY(tsr_store_prepare(graph->values.at[port->value].store, use_of(port)));
    }
    return tsr_workspace_grow(&ctx->runtime->workspace, ctx->device, figures->work_bytes, figures->staging_bytes);
}

/* Take what a run needs. `*flags` says whether the workspace may now be too small for other schedules. */
static tsr_status reserve(tsr_context *ctx, const tsr_schedule *schedule, tsr_graph *graph, unsigned *flags)
{
    tsr_runtime *runtime = ctx->runtime;
    TSR_TRY(set_stores_aside(ctx, schedule));
    create_results(ctx, schedule, graph);
    if (ctx->is_model) return tsr_model_run(runtime->model, schedule->figures);
    const tsr_status status = reserve_memory(ctx, schedule, graph);
    if (status != TSR_OK) *flags |= TSR_FLAG_WORKSPACE_SHRANK;
    if (status != TSR_ERR_MEMORY || runtime->workspace.work.bytes <= schedule->figures->work_bytes) return status;
    tsr_workspace_drop_work(&runtime->workspace, ctx->device);
    return reserve_memory(ctx, schedule, graph);
}

void tsr_schedule_locate(tsr_schedule *schedule, const tsr_workspace *space)
{
    for (int i = 0; i < schedule->buffer_count; i++) {
        const tsr_buffer *buffer = &schedule->buffers[i];
        const tsr_banks *banks = buffer->space == TSR_SPACE_WORK ? &space->work : &space->staging;
        const bool is_shared = buffer->space != TSR_SPACE_TENSOR && buffer->bytes > 0;
        schedule->memory[i] = is_shared ? (tsr_memory){banks->at[buffer->bank], buffer->offset} : (tsr_memory){0};
    }
}

static void locate_buffers(tsr_context *ctx, tsr_schedule *schedule, const tsr_graph *graph, const tsr_windows *windows,
                           tsr_run *run)
{
    tsr_schedule_locate(schedule, &ctx->runtime->workspace);
    EACH_PORT(port, schedule)
    {
        if (port->home != port->value || run->status != TSR_OK) continue;
        tsr_store *store = graph->values.at[port->value].store;
        void *data = NULL;
        tsr_run_fail(run, tsr_store_reach(store, use_of(port), &data));
        const size_t shift = port->window ? tsr_window_shift(store, &windows->at[port->window - 1]) : 0;
        if (port->buffer >= 0) schedule->memory[port->buffer] = (tsr_memory){data, shift};
    }
}

static void report_addresses(const tsr_schedule *schedule, const tsr_task *task)
{
    for (int value = 0; task->addresses && value < task->graph->values.count; value++) {
        const int buffer = schedule->buffer_of[value];
        task->addresses[value] = buffer >= 0 ? schedule->memory[buffer] : (tsr_memory){0};
    }
}

static tsr_status execute(tsr_context *ctx, tsr_schedule *schedule, const tsr_task *task, const tsr_windows *windows)
{
    tsr_run run;
    tsr_run_start(&run, ctx->device, schedule->memory, task->graph->scalars.at);
    if (ctx->deferred != TSR_OK) tsr_run_fail(&run, tsr_fail(ctx->deferred, "%s", ctx->deferred_message));
    locate_buffers(ctx, schedule, task->graph, windows, &run);
    const bool stays = task->graph->loop.further_steps > 0 && tsr_step_can_stay(ctx, schedule, task->graph);
    for (;;) {
        const tsr_status status = tsr_steps_run(schedule->steps, &run);
        task->graph->failed_node = run.failed_node;
        if (run.is_abandoned) return status;
        tsr_defer(ctx, status);
        tsr_figures_count(schedule->figures, ctx->device->counters);
        const bool ends_now = status != TSR_OK && !tsr_context_has_peers(ctx);
        if (!stays || ends_now || task->graph->loop.further_steps == 0) break;
        tsr_step_advance_in_place(schedule, task->graph);
        ctx->unsettled = true;
    }
    report_addresses(schedule, task);
    return tsr_context_has_peers(ctx) ? TSR_OK : tsr_agree_in(ctx, TSR_OK, "the end of a run");
}

tsr_status tsr_schedule_run_half(tsr_context *ctx, tsr_schedule *schedule, int half, tsr_status status)
{
    tsr_run run;
    tsr_run_start(&run, schedule->device, schedule->memory, NULL);
    tsr_run_fail(&run, status);
    if (half == 1) tsr_figures_count(schedule->figures, ctx->device->counters);
    return tsr_steps_run(half == 0 ? schedule->steps : schedule->second_half, &run);
}

/* Inputs that overlap may be unfit for a schedule that others of the same layouts ran. Ranks must agree on that once
 * for each set of them. */
typedef struct input_check {
    bool is_needed;
    bool is_lasting; /* The key tells these inputs from all others that they could overlap. */
    uint64_t key;    /* It is the same on all ranks, and 0 if no check is needed. */
} input_check;

static input_check choose_input_check(const tsr_graph *graph)
{
    input_check check = {.is_lasting = true};
    for (int i = 0; i < graph->inputs.count; i++) {
        const tsr_store *store = graph->values.at[graph->inputs.at[i]].store;
        check.is_needed |= store->overlap != TSR_OVERLAP_NONE;
        check.is_lasting &= store->overlap != TSR_OVERLAP_BORROWED;
    }
    tsr_hash hash = {0};
    for (int i = 0; check.is_needed && i < graph->inputs.count; i++)
        tsr_hash_word(&hash, graph->values.at[graph->inputs.at[i]].store->number);
    check.key = hash.low;
    return check;
}

static bool has_accepted(const tsr_schedule *schedule, const input_check *check)
{
    for (int i = 0; check->is_needed && check->is_lasting && i < TSR_ACCEPTED_INPUTS; i++)
        if (schedule->accepted[i] == check->key) return true;
    return !check->is_needed;
}

/* The key of a short path or of windows leaves out offsets, extents or operations, in which ranks must agree too. */
static tsr_claim claim_of(const tsr_context *ctx, const tsr_task *task, const tsr_approach *approach)
{
    tsr_hash key = approach->key;
    const bool serves_many_graphs = approach->is_short || approach->windows.count > 0;
    if (serves_many_graphs && tsr_context_has_peers(ctx)) tsr_graph_hash(task->graph, &key);
    return tsr_task_claim(task, key);
}

static tsr_status run_once(tsr_context *ctx, const tsr_task *task);

static tsr_status run_with_agreement(tsr_context *ctx, const tsr_task *task, const tsr_approach *approach,
                                     tsr_schedule *known, const input_check *check)
{
    tsr_runtime *runtime = ctx->runtime;
    tsr_schedule *made = NULL;
    const double start = tsr_observer_now(ctx->device->observer);
    tsr_status status = known ? TSR_OK : tsr_schedule_create(ctx, task->graph, approach, &made);
    if (!known) tsr_observe(ctx->device->observer, TSR_ACTIVITY_PLANNING, "fusing, placing and lowering", 0, start);
    tsr_schedule *schedule = known ? known : made;
    ctx->device->counters[TSR_COUNTER_PLANS] += !known;
    tsr_claim claim = claim_of(ctx, task, approach);
    claim.hash += check->key;
    if (made) claim.flags |= tsr_schedules_size_flags(made);
    if (made && made->is_short) tsr_short_path_aim(made, task->graph);
    if (schedule) status = reserve(ctx, schedule, task->graph, &claim.flags);
    if (schedule && status == TSR_OK && check->is_needed) status = tsr_overlap_check(schedule, task->graph);
    if (schedule && !tsr_steps_merge_agreement(schedule->steps)) claim.flags |= TSR_FLAG_CANNOT_MERGE;
    if (status == TSR_OK && made && made->steps) status = tsr_steps_prepare(made->steps, ctx->device);
    status = tsr_agree(ctx, status, &claim);
    runtime->workspace.epoch += (claim.flags & TSR_FLAG_WORKSPACE_SHRANK) != 0;
    if (status == TSR_OK && made) status = tsr_steps_connect(made->steps, ctx);
    if (status != TSR_OK || !schedule) {
        if (schedule) release_results(schedule, task->graph, status);
        tsr_schedule_release(made);
        return status;
    }
    if (made) made->is_transfer = task->is_transfer;
    if (made) tsr_schedules_add(&runtime->cache, approach->key, claim.flags, made);
    tsr_schedules_use(&runtime->cache, schedule);
    schedule->epoch = runtime->workspace.epoch;
    schedule->merges_agreement = !(claim.flags & TSR_FLAG_CANNOT_MERGE);
    if (!has_accepted(schedule, check)) schedule->accepted[schedule->acceptances++ % TSR_ACCEPTED_INPUTS] = check->key;
    if (schedule->moves.count > 0) {
        TSR_TRY(tsr_move_inputs(ctx, task, schedule));
        return run_once(ctx, task);
    }
    if (!ctx->is_model) {
        ctx->unsettled = !ctx->machine.all_host; /* A run on the host cannot fail once it has its memory. */
        status = execute(ctx, schedule, task, &approach->windows);
    }
    release_results(schedule, task->graph, status);
    return status;
}

static tsr_status run_warm(tsr_context *ctx, const tsr_task *task, const tsr_approach *approach, tsr_schedule *schedule)
{
    tsr_claim claim;
    if (ctx->owes_agreement) {
        claim = claim_of(ctx, task, approach);
        ctx->pending_claim = &claim;
    }
    create_results(ctx, schedule, task->graph);
    ctx->unsettled = true;
    const tsr_status status = execute(ctx, schedule, task, &approach->windows);
    ctx->pending_claim = NULL;
    if (status == TSR_OK) tsr_schedules_use(&ctx->runtime->cache, schedule);
    release_results(schedule, task->graph, status);
    return status;
}

/* Ranks that made different calls have taken different memory, so each schedule is agreed on again. */
static void recover_from_mismatch(tsr_context *ctx)
{
    tsr_runtime *runtime = ctx->runtime;
    if (runtime->mismatches_seen == ctx->mismatches) return;
    runtime->mismatches_seen = ctx->mismatches;
    runtime->sure_spares = 0;
    runtime->workspace.epoch++;
}

static bool is_warm(const tsr_context *ctx, const tsr_task *task, const tsr_schedule *known)
{
    if (!known || known->moves.count > 0 || task->agrees || ctx->checks_every_run || ctx->is_model) return false;
    return known->epoch == ctx->runtime->workspace.epoch && known->result_count <= ctx->runtime->sure_spares &&
           (!ctx->owes_agreement || known->merges_agreement);
}

static tsr_status run_once(tsr_context *ctx, const tsr_task *task)
{
    if (task->status != TSR_OK) return tsr_agree_in(ctx, task->status, TSR_WITHOUT_GRAPH);
    enum { MOST_REHEARSED_RUNS = 32 };
    if (ctx->runtime->rehearses && ++ctx->runtime->rehearsed_runs > MOST_REHEARSED_RUNS)
        return tsr_fail(TSR_ERR_STATE, "the model's rehearsal is over");
    tsr_graph *graph = task->graph;
    /* A known schedule's ghosts were checked when it was planned, but a halo may be filling them now. */
    const tsr_status ghosts = ctx->runtime->exchanges_under_way > 0 ? tsr_graph_check_ghosts(graph) : TSR_OK;
    if (ghosts != TSR_OK) return tsr_agree_in(ctx, ghosts, TSR_WITHOUT_GRAPH);
    for (int i = 0; i < graph->inputs.count; i++) {
        tsr_value *input = &graph->values.at[graph->inputs.at[i]];
        input->kept |= input->store->exposed;
    }
    tsr_approach approach;
    tsr_approach_choose(ctx, graph, task->level, &approach);
    tsr_schedule *known = tsr_schedules_find(&ctx->runtime->cache, approach.key);
    if (known && known->is_short) tsr_short_path_aim(known, graph);
    recover_from_mismatch(ctx);
    tsr_backings_hold(ctx);
    tsr_overlap_settle_mirrors(ctx, graph);
    const input_check check = choose_input_check(graph);
    if (!is_warm(ctx, task, known) || !has_accepted(known, &check))
        return tsr_backings_settle(ctx, run_with_agreement(ctx, task, &approach, known, &check));
    return tsr_backings_settle(ctx, run_warm(ctx, task, &approach, known));
}

tsr_status tsr_runtime_run(tsr_context *ctx, const tsr_task *task)
{
    TSR_TRY(run_once(ctx, task));
    while (task->graph->loop.further_steps > 0) {
        tsr_step_advance(task->graph);
        TSR_TRY(run_once(ctx, &(tsr_task){task->name, task->graph, .level = task->level}));
    }
    return TSR_OK;
}

tsr_status tsr_runtime_run_direct(tsr_context *ctx, const char *name, bool is_transfer, tsr_status status)
{
    tsr_graph *graph = &ctx->runtime->direct;
    status =
        tsr_runtime_run(ctx, &(tsr_task){name, graph, .agrees = true, .is_transfer = is_transfer, .status = status});
    tsr_graph_clear(graph);
    return tsr_error_name(status, name);
}

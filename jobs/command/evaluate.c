#include "evaluate.h"

#include <stdlib.h>
#include <string.h>

#include "inputs.h"
#include "outcome.h"
#include "outputs.h"
#include "source.h"
#include "stats.h"

static bool study_text(MPI_Comm comm, tsr_context *ctx, const options *all, const char *text, size_t length,
                       tsr_plan **plan)
{
    if (!call_ok(comm, tsr_plan_parse(ctx, text, length, all->program_text ? "-e" : all->program_file, plan)))
        return false;
    inputs_choose_layouts(comm, tsr_context_ranks(ctx), all, text, length);
    return true;
}

static bool parse_program(MPI_Comm comm, tsr_context *ctx, const options *all, tsr_plan **plan)
{
    if (all->program_text) return study_text(comm, ctx, all, all->program_text, strlen(all->program_text), plan);
    char *text;
    size_t length;
    const bool ok =
        source_read(comm, all->program_file, &text, &length) && study_text(comm, ctx, all, text, length, plan);
    free(text);
    return ok;
}

static bool bind_input(MPI_Comm comm, tsr_context *ctx, tsr_plan *plan, const binding *input)
{
    tsr_tensor *tensor = NULL;
    const bool ok =
        call_ok(comm, inputs_load(ctx, input, &tensor)) && call_ok(comm, tsr_plan_bind(plan, input->name, tensor));
    tsr_tensor_release(tensor); /* the plan alone holds it now, and frees it once the program has no use for it */
    return ok;
}

static bool keep_output(MPI_Comm comm, tsr_plan *plan, const binding *output)
{
    const tsr_status status = tsr_plan_keep(plan, output->name);
    return all_ok(comm, status == TSR_OK, "-o %s: %s", output->name, tsr_error_message());
}

/* Outputs are kept last, as they may name an input. */
static bool apply_bindings(MPI_Comm comm, tsr_context *ctx, const options *all, tsr_plan *plan)
{
    const binding *end = all->bindings + all->binding_count;
    for (const binding *each = all->bindings; each < end; each++) {
        if (each->kind == BINDING_INPUT && !bind_input(comm, ctx, plan, each)) return false;
        if (each->kind == BINDING_NUMBER && !call_ok(comm, tsr_plan_set(plan, each->name, each->number))) return false;
    }
    for (const binding *each = all->bindings; each < end; each++)
        if (each->kind == BINDING_OUTPUT && !keep_output(comm, plan, each)) return false;
    return true;
}

/* The counters are those of the last run, taken before the wait that ends it. */
static tsr_status run_measured(tsr_context *ctx, tsr_plan *plan, int repeat, stats *figures)
{
    tsr_status status = tsr_sync(ctx);
    for (int run = 0; run < repeat && status == TSR_OK; run++) {
        tsr_context_reset_counters(ctx);
        const double start = MPI_Wtime();
        status = tsr_plan_run(plan);
        if (status == TSR_OK) status = stats_count(ctx, figures);
        if (status == TSR_OK) status = tsr_sync(ctx);
        if (figures->seconds) figures->seconds[run] = MPI_Wtime() - start;
    }
    return status == TSR_OK ? stats_count_nodes(ctx, figures) : status;
}

static tsr_status run_plain(tsr_context *ctx, tsr_plan *plan, int repeat)
{
    tsr_status status = TSR_OK;
    for (int run = 0; run < repeat && status == TSR_OK; run++) status = tsr_plan_run(plan);
    return status == TSR_OK ? tsr_sync(ctx) : status;
}

int evaluate(MPI_Comm comm, tsr_context *ctx, const options *all)
{
    const int refusal = outputs_check(comm, ctx, all);
    if (refusal != EXIT_SUCCESS) return refusal;
    const bool runs = all->action == ACTION_EVAL;
    tsr_plan *plan = NULL;
    stats figures = {0};
    bool ok = !all->stats_file || stats_prepare(comm, all->stats_file, runs ? all->repeat : 0, &figures);
    ok = ok && parse_program(comm, ctx, all, &plan) && apply_bindings(comm, ctx, all, plan);
    ok = ok && call_ok(comm, all->stats_file ? run_measured(ctx, plan, all->repeat, &figures)
                                             : run_plain(ctx, plan, all->repeat));
    ok = ok && (runs || call_ok(comm, tsr_context_explain(ctx, stdout))) && printed_ok(comm);
    ok = ok && (!runs || outputs_save(comm, ctx, all, &plan));
    ok = ok && (!all->stats_file || stats_write(comm, all->stats_file, ctx, &figures));
    tsr_plan_release(plan);
    free(figures.seconds);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* Choosing how a graph is run. The choice rests on the graph alone, never on what has run before, since the order of a
 * fold's terms may depend on it. */
#include "dist/runtime/backing.h"
#include "dist/runtime/moves.h"
#include "dist/runtime/short_path.h"
#include "dist/runtime/sweeps.h"

/* Inputs that may share memory are checked once for each schedule, at the offsets that it was planned for. */
static bool inputs_are_apart(const tsr_graph *graph)
{
    for (int i = 0; i < graph->inputs.count; i++) {
        const tsr_store *store = graph->values.at[graph->inputs.at[i]].store;
        if (store->overlap != TSR_OVERLAP_NONE) return false;
    }
    return true;
}

static tsr_hash planned_key(const tsr_context *ctx, const tsr_graph *graph, const tsr_approach *approach)
{
    tsr_hash key = {0};
    tsr_hash_word(&key, approach->level);
    if (approach->windows.count > 0)
        tsr_windows_hash(graph, &approach->windows, &key);
    else
        tsr_graph_hash(graph, &key);
    for (int i = 0; i < graph->inputs.count; i++)
        tsr_store_hash_blocks(graph->values.at[graph->inputs.at[i]].store, &key);
    tsr_moves_hash(graph, &key);
    tsr_sweep_hash(&ctx->machine, graph, &key);
    return key;
}

void tsr_approach_choose(const tsr_context *ctx, const tsr_graph *graph, tsr_optimization level, tsr_approach *out)
{
    out->level = level;
    out->is_short = false;
    out->windows.count = 0;
    out->windows.are_enough = !graph->loop.moves;
    if (graph->loop.moves && inputs_are_apart(graph)) {
        const unsigned off = ctx->machine.mechanisms_off;
        const bool may_be_short = level == TSR_OPTIMIZE_ALL && !(off & TSR_SHORT_PATH);
        const tsr_short_fit fit = may_be_short ? tsr_short_path_fit(ctx, graph) : TSR_SHORT_UNFIT;
        if (fit != TSR_SHORT_BEST && !(off & TSR_LOOP_WINDOWS)) tsr_windows_find(graph, &out->windows);
        out->is_short = fit == TSR_SHORT_BEST || (fit == TSR_SHORT_POSSIBLE && !out->windows.are_enough);
        /* On a device the short path fetches whole slices in any layout, so no move would help it. */
        if (out->is_short && ctx->machine.all_host && tsr_sweep_needs_moves(&ctx->machine, graph))
            out->is_short = false;
    }
    if (out->is_short) out->windows.count = 0;
    out->expected_runs = graph->loop.changes_arguments ? 0 : graph->loop.expected_runs;
    out->key = out->is_short ? tsr_short_path_key(graph) : planned_key(ctx, graph, out);
}

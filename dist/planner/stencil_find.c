/* Finding the stencil chains of a script. From each kernel on, the length that costs least is taken. */
#include "dist/planner/phases.h"
#include "dist/planner/stencil.h"
#include "src/fusion/terms.h"

enum {
    MOST_KERNELS = 96,
    LOOK_AHEAD = 32, /* What is not overwritten within so many statements counts as needed. */
    MOST_PARTS = 32
};
static const double least_gain = 0.85;

struct finder {
    tsr_planner *planner;
    int *last_use; /* For each value, this is the last statement that uses it. */
    tsr_stencil_chain chain;
    TSR_LIST(tsr_statement *) moved; /* These statements of no axes go before the chain. */
    bool repeats;                    /* Two of the chain's kernels are the same stencil. */
    uint64_t signatures[MOST_KERNELS];
};

static int *find_last_uses(const tsr_script *script)
{
    int *last_use = TSR_NEW(script->arena, int, script->values.count);
    for (int at = 0; at < script->statements.count; at++) {
        const tsr_statement *statement = script->statements.at[at];
        TSR_EACH_PIECE (piece, statement) last_use[piece->value] = at;
        for (int e = 0; e < statement->effects.count; e++) last_use[statement->effects.at[e].value] = at;
    }
    return last_use;
}

/* Whether anything from statement `next` on, or after the run, sees what an array has in a region. */
static bool is_needed(const struct finder *finder, const tsr_grid_array *array, tsr_region region, int next)
{
    const tsr_script *script = &finder->planner->script;
    tsr_regions left = {&region, 1, 1};
    for (int at = next; at <= finder->last_use[array->value] && left.count > 0; at++) {
        const tsr_statement *statement = script->statements.at[at];
        if (!tsr_statement_is_kernel(statement) || at == next + LOOK_AHEAD || left.count > MOST_PARTS) return true;
        TSR_EACH_PIECE (piece, statement) {
            if (piece->value != array->value) continue;
            const tsr_view view = tsr_piece_within(piece, &piece->box);
            const tsr_region read = tsr_array_region_of_view(array, &view);
            if (tsr_regions_touch(&left, &read)) return true;
        }
        for (const tsr_effect *store = statement->effects.at; store < statement->effects.at + statement->effects.count;
             store++) {
            if (store->value != array->value || store->folds) continue;
            const tsr_region written = tsr_array_region_of_view(array, &store->view);
            if (tsr_region_count(&written) == (double)tsr_shape_count(&store->view.shape))
                tsr_regions_remove(script->arena, &left, &written);
        }
    }
    return left.count > 0 && script->values.at[array->value].kept;
}

/* End the chain before statement `next`, and say whether it can run. */
static bool close_before(struct finder *finder, int next)
{
    tsr_stencil_chain *chain = &finder->chain;
    for (tsr_grid_array *array = chain->arrays.at; array < chain->arrays.at + chain->arrays.count; array++) {
        array->outputs.count = 0;
        for (int i = 0; i < array->written.count; i++)
            if (is_needed(finder, array, array->written.at[i], next))
                (void)TSR_PUSH(finder->planner->script.arena, array->outputs, array->written.at[i]);
    }
    return tsr_stencil_close(chain);
}

static bool can_move_before(const tsr_stencil_chain *chain, const tsr_statement *statement)
{
    for (int i = 0; i < chain->kernels.count; i++)
        if (tsr_statements_conflict(chain->kernels.at[i], statement)) return false;
    return true;
}

static bool has_shifts(const tsr_stencil_chain *chain, int first_stage)
{
    for (int at = first_stage; at < chain->stages.count; at++)
        for (int load = 0; load < chain->stages.at[at].load_count; load++)
            if (tsr_shifts_across(&chain->stages.at[at].slots[load], -1)) return true;
    return false;
}

static bool writes_ghosts(const tsr_script *script, const tsr_statement *kernel)
{
    for (const tsr_effect *store = kernel->effects.at; store < kernel->effects.at + kernel->effects.count; store++)
        for (int j = 0; j < store->view.stored_ndim; j++) {
            int64_t lo, hi;
            tsr_view_stored_range(&store->view, j, &lo, &hi);
            if (lo < 0 || hi > script->values.at[store->value].shape.extent[j]) return true;
        }
    return false;
}

static bool add_statement(struct finder *finder, int at)
{
    const tsr_script *script = &finder->planner->script;
    tsr_stencil_chain *chain = &finder->chain;
    tsr_statement *statement = script->statements.at[at];
    const int number = chain->kernels.count, first_stage = chain->stages.count;
    if (!tsr_statement_is_kernel(statement) || number == MOST_KERNELS || writes_ghosts(script, statement)) return false;
    if (script->values.at[statement->effects.at[0].value].shape.ndim == 0) {
        (void)TSR_PUSH(script->arena, finder->moved, statement);
        return can_move_before(chain, statement);
    }
    const tsr_piece *source = statement->terms.at[0]->pieces;
    const bool dies = source && finder->last_use[source->value] == at && !script->values.at[source->value].kept;
    if (!tsr_stencil_append(chain, statement, dies ? source->value : -1)) return false;
    finder->signatures[number] = has_shifts(chain, first_stage) ? tsr_kernel_signature(statement) : 0;
    for (int i = 0; i < number && finder->signatures[number]; i++)
        finder->repeats |= finder->signatures[i] == finder->signatures[number];
    return true;
}

static bool start_chain(struct finder *finder, int first)
{
    const tsr_statement *kernel = finder->planner->script.statements.at[first];
    finder->moved = (struct finder){0}.moved;
    finder->repeats = false;
    return tsr_statement_is_kernel(kernel) && tsr_stencil_start(&finder->chain, finder->planner, kernel);
}

/* Where the best chain from statement `first` ends, or 0 if none gains. `*tried` is where the longest one does. */
static int find_best_end(struct finder *finder, int first, int *tried)
{
    const tsr_script *script = &finder->planner->script;
    const tsr_arena mark = *script->arena;
    double least = least_gain;
    int best = 0, next = first;
    const bool has_started = start_chain(finder, first);
    while (has_started && next < script->statements.count && add_statement(finder, next)) {
        next++;
        if (!finder->repeats || !close_before(finder, next)) continue;
        const double cost = tsr_stencil_relative_cost(&finder->chain);
        if (cost > least) continue;
        least = cost;
        best = next;
    }
    tsr_arena_rewind(script->arena, &mark);
    *tried = next;
    return best;
}

/* Put the chain's statement and those that go before it at `*count`, over statements that have been passed. */
static void adopt(struct finder *finder, int first, int end, int *count)
{
    tsr_script *script = &finder->planner->script;
    start_chain(finder, first);
    for (int at = first; at < end; at++) add_statement(finder, at);
    close_before(finder, end);
    for (int i = 0; i < finder->moved.count; i++) script->statements.at[(*count)++] = finder->moved.at[i];
    tsr_stencil_chain *chain = tsr_arena_copy(script->arena, &finder->chain, sizeof finder->chain);
    script->statements.at[(*count)++] = tsr_stencil_statement(chain);
}

void tsr_tile_time_steps(tsr_planner *planner)
{
    tsr_script *script = &planner->script;
    if (script->statements.count < 2) return;
    struct finder finder = {planner, .last_use = find_last_uses(script)};
    int count = 0;
    for (int first = 0; first < script->statements.count;) {
        int tried;
        const int end = find_best_end(&finder, first, &tried);
        if (end > 0) {
            adopt(&finder, first, end, &count);
            first = end;
            continue;
        }
        /* A chain that starts a little later would gain no more, and trying each would take quadratic time. */
        const int next = first + 1 + (tried - first) / 2;
        while (first < next) script->statements.at[count++] = script->statements.at[first++];
    }
    script->statements.count = count;
}

/* Recomputing: a temporary that is read several times, at offsets or broadcast, is computed again at each read if that
 * costs less than a trip through memory. Its values are the same bits either way. */
#include "dist/planner/cost.h"
#include "dist/planner/phases.h"
#include "src/fusion/passes.h"
#include "src/fusion/terms.h"

/* The first is the least block that is worth the analysis. The others keep it linear in the program's length. */
enum { LEAST_POSITIONS = 1024, MOST_READERS = 32, FURTHEST_READER = 256, LOOK_BACK = 12 };

/* Kernels that merging is likely to make one, so that a term which they share is computed once. */
struct group {
    const tsr_layout *placement;
    uint32_t folded;
    int depth; /* This many results, one after another, must be complete before it can start. */
    TSR_LIST(tsr_statement *) members;
};

struct value_use {
    int writes;
    int writer;            /* This is the latest statement that writes it. */
    TSR_LIST(int) readers; /* It may list a statement twice, or one that no longer reads the value. */
};

struct recomputer {
    tsr_planner *planner;
    tsr_term_table table;
    struct value_use *uses;
    TSR_LIST(struct group) groups;
    int *group_of, *depth_of; /* Each statement has one. Only kernels have a group. */
    tsr_statement joined;     /* This is room for the effects of one group. */
};

/* One try at doing without a temporary. */
struct trial {
    struct recomputer *recomputer;
    int at, value;
    tsr_statement *definition;
    int count, readers[MOST_READERS];
    tsr_term *terms[MOST_READERS]; /* These are the readers' other terms: the new ones, or after a swap the old. */
};

static tsr_statement *statement_at(const struct recomputer *recomputer, int at)
{
    return recomputer->planner->script.statements.at[at];
}

/* The one kernel that a group's members would be. It lasts until the next call. */
static const tsr_statement *join(struct recomputer *recomputer, const struct group *group)
{
    tsr_script *script = &recomputer->planner->script;
    tsr_statement *joined = &recomputer->joined;
    joined->shape = group->placement->shape;
    joined->placement = group->placement;
    joined->effects.count = 0;
    for (int i = 0; i < group->members.count; i++)
        if (group->members.at[i]->effects.count > 0)
            (void)TSR_PUSH(script->arena, joined->effects, group->members.at[i]->effects.at[0]);
    tsr_statement_refresh(script, joined);
    return joined;
}

static bool is_temporary(const struct recomputer *recomputer, const tsr_statement *writer)
{
    if (!tsr_statement_is_kernel(writer) || writer->folded) return false;
    const tsr_effect *store = &writer->effects.at[0];
    const tsr_value *value = &recomputer->planner->script.values.at[store->value];
    if (recomputer->planner->placed.at[store->value].is_state) return false;
    return recomputer->uses[store->value].writes == 1 && !value->store && !value->kept &&
           tsr_view_is_whole(&store->view, &value->shape) && !tsr_statement_reads(writer, store->value) &&
           tsr_shape_count(&writer->placement->largest) >= LEAST_POSITIONS;
}

/* A temporary does not add to the depth of its readers, in the hope that they will compute it. */
static int depth_after_writers(const struct recomputer *recomputer, const tsr_statement *reader)
{
    int depth = 0;
    TSR_EACH_PIECE (piece, reader) {
        const int at = recomputer->uses[piece->value].writer;
        if (at < 0) continue;
        const tsr_statement *writer = statement_at(recomputer, at);
        const bool is_pointwise = tsr_statement_is_kernel(writer) && !writer->folded &&
                                  tsr_view_equal(&piece->view, &writer->effects.at[0].view);
        const bool waits = !is_pointwise && !is_temporary(recomputer, writer);
        depth = (int)tsr_max64(depth, recomputer->depth_of[at] + waits);
    }
    return depth;
}

static int find_group(struct recomputer *recomputer, tsr_statement *kernel, int depth)
{
    tsr_arena *arena = recomputer->planner->script.arena;
    for (int i = recomputer->groups.count - 1; i >= 0 && i >= recomputer->groups.count - LOOK_BACK; i--) {
        struct group *group = &recomputer->groups.at[i];
        if (group->placement != kernel->placement || group->depth != depth) continue;
        if (group->folded && kernel->folded && group->folded != kernel->folded) continue;
        (void)TSR_PUSH(arena, group->members, kernel);
        if (!tsr_kernel_fits(&recomputer->planner->script, join(recomputer, group))) {
            group->members.count--;
            break;
        }
        group->folded |= kernel->folded;
        return i;
    }
    struct group group = {kernel->placement, kernel->folded, .depth = depth};
    (void)TSR_PUSH(arena, group.members, kernel);
    return TSR_PUSH(arena, recomputer->groups, group);
}

static void list_reader(struct recomputer *recomputer, const tsr_statement *loads, int reader)
{
    TSR_EACH_PIECE (piece, loads) {
        struct value_use *use = &recomputer->uses[piece->value];
        if (use->readers.count == 0 || use->readers.at[use->readers.count - 1] != reader)
            (void)TSR_PUSH(recomputer->planner->script.arena, use->readers, reader);
    }
}

static void form_groups(struct recomputer *recomputer)
{
    tsr_script *script = &recomputer->planner->script;
    for (int value = 0; value < script->values.count; value++) recomputer->uses[value].writer = -1;
    for (int at = 0; at < script->statements.count; at++) {
        tsr_statement *statement = script->statements.at[at];
        recomputer->depth_of[at] = depth_after_writers(recomputer, statement);
        if (tsr_statement_is_kernel(statement)) {
            statement->effects.at[0].term = tsr_term_of_kernel(&recomputer->table, statement);
            tsr_statement_refresh(script, statement);
            recomputer->group_of[at] = find_group(recomputer, statement, recomputer->depth_of[at]);
        }
        list_reader(recomputer, statement, at);
        for (int e = 0; e < statement->effects.count; e++) recomputer->uses[statement->effects.at[e].value].writer = at;
    }
}

/* List the statements that still read the temporary, and say whether all of them could compute it. */
static bool find_readers(struct trial *trial)
{
    const struct value_use *use = &trial->recomputer->uses[trial->value];
    for (int i = 0; i < use->readers.count; i++) {
        const int at = use->readers.at[i];
        const tsr_statement *reader = statement_at(trial->recomputer, at);
        bool is_wanted = reader->effects.count > 0 && tsr_statement_reads(reader, trial->value);
        for (int known = 0; known < trial->count; known++) is_wanted &= trial->readers[known] != at;
        if (!is_wanted) continue;
        const bool is_near = at > trial->at && at <= trial->at + FURTHEST_READER;
        if (!is_near || !tsr_statement_is_kernel(reader) || trial->count == MOST_READERS) return false;
        trial->readers[trial->count++] = at;
    }
    return trial->count > 0;
}

/* Whether merging will pass the temporary to all its readers in a register anyway. */
static bool stays_in_registers(const struct trial *trial)
{
    const struct recomputer *recomputer = trial->recomputer;
    const tsr_view *whole = &trial->definition->effects.at[0].view;
    for (int i = 0; i < trial->count; i++) {
        if (recomputer->group_of[trial->readers[i]] != recomputer->group_of[trial->at]) return false;
        TSR_EACH_PIECE (piece, statement_at(recomputer, trial->readers[i]))
            if (piece->value == trial->value && !tsr_view_equal(&piece->view, whole)) return false;
    }
    return true;
}

/* Whether the temporary's operands still hold the same values when its last reader runs. */
static bool operands_last(const struct trial *trial)
{
    int last = trial->at;
    for (int i = 0; i < trial->count; i++) last = (int)tsr_max64(last, trial->readers[i]);
    const tsr_statement *definition = trial->definition;
    for (int at = trial->at + 1; at < last; at++) {
        const tsr_statement *between = statement_at(trial->recomputer, at);
        for (int e = 0; e < between->effects.count; e++)
            for (int i = 0; i < definition->terms.count; i++)
                if (tsr_term_may_read(definition->terms.at[i], between->effects.at[e].value,
                                      &between->effects.at[e].view))
                    return false;
    }
    return true;
}

/* Whether a kernel's loads, or those of one value, need only a thin part from other ranks. Recomputing would repeat any
 * larger exchange. All ranks judge by rank 0's block, and so agree. */
static bool are_nearly_local(const tsr_planner *planner, const tsr_statement *kernel, int only_value)
{
    tsr_box block;
    if (!tsr_layout_box(kernel->placement, 0, &block)) return false;
    for (int i = 0; i < kernel->terms.count; i++) {
        const tsr_term *term = kernel->terms.at[i];
        int64_t remote = 0;
        for (int p = 0; p < term->piece_count; p++) {
            const tsr_piece *piece = &term->pieces[p];
            tsr_box box = block;
            const bool counts = only_value >= 0 ? piece->value == only_value : !tsr_view_repeats(&piece->view);
            if (!counts || !tsr_box_intersect(&box, &piece->box)) continue;
            remote += tsr_box_count(&box);
            if (tsr_layout_preimage(planner->placed.at[piece->value].layout, &piece->view, 0, &box))
                remote -= tsr_box_count(&box);
        }
        if (remote > tsr_box_count(&block) / 8) return false;
    }
    return true;
}

static tsr_term *compute_in_place_of_load(tsr_term_table *table, const tsr_term *leaf, const void *context)
{
    const struct trial *trial = context;
    int reading = 0;
    for (int p = 0; p < leaf->piece_count; p++) reading += leaf->pieces[p].value == trial->value;
    if (reading == 0) return tsr_term_share(table, leaf);
    return reading == leaf->piece_count ? tsr_term_through(table, trial->definition, reading, leaf->pieces) : NULL;
}

/* Exchange the readers' terms with the other set, and drop or restore the definition. */
static void swap_terms(struct trial *trial)
{
    for (int i = 0; i < trial->count; i++) {
        tsr_statement *reader = statement_at(trial->recomputer, trial->readers[i]);
        tsr_term *other = reader->effects.at[0].term;
        reader->effects.at[0].term = trial->terms[i];
        trial->terms[i] = other;
        tsr_statement_refresh(&trial->recomputer->planner->script, reader);
    }
    trial->definition->effects.count = !trial->definition->effects.count;
}

/* The cost of the groups of the definition and its readers, which is infinite if one of them is too large. */
static double cost_of_groups(const struct trial *trial)
{
    struct recomputer *recomputer = trial->recomputer;
    int seen[MOST_READERS + 1];
    double cost = 0;
    for (int i = 0; i <= trial->count; i++) {
        seen[i] = recomputer->group_of[i < trial->count ? trial->readers[i] : trial->at];
        int first = 0;
        while (seen[first] != seen[i]) first++;
        if (first < i) continue;
        const tsr_statement *kernel = join(recomputer, &recomputer->groups.at[seen[i]]);
        cost += tsr_kernel_fits(&recomputer->planner->script, kernel) ? tsr_kernel_cost(recomputer->planner, kernel)
                                                                      : INFINITY;
    }
    return cost;
}

static bool readers_clash(const struct trial *trial)
{
    for (int i = 0; i < trial->count; i++) {
        const tsr_statement *reader = statement_at(trial->recomputer, trial->readers[i]);
        for (int line = 0; line < reader->terms.count; line++)
            if (tsr_term_clashes(reader->terms.at[line], &reader->effects.at[0])) return true;
    }
    return false;
}

static void try_without(struct recomputer *recomputer, int at)
{
    tsr_statement *definition = statement_at(recomputer, at);
    struct trial trial = {recomputer, at, definition->effects.at[0].value, .definition = definition};
    if (!find_readers(&trial) || (trial.count > 1 && stays_in_registers(&trial))) return;
    if (!operands_last(&trial) || !are_nearly_local(recomputer->planner, definition, -1)) return;
    for (int i = 0; i < trial.count; i++) {
        const tsr_statement *reader = statement_at(recomputer, trial.readers[i]);
        if (!are_nearly_local(recomputer->planner, reader, trial.value)) return;
        trial.terms[i] = tsr_term_rewrite(&recomputer->table, reader, compute_in_place_of_load, &trial);
        if (!trial.terms[i]) return;
    }
    const double cost_with = cost_of_groups(&trial);
    swap_terms(&trial);
    if (readers_clash(&trial) || cost_of_groups(&trial) >= cost_with) {
        swap_terms(&trial);
        return;
    }
    for (int i = 0; i < trial.count; i++) list_reader(recomputer, definition, trial.readers[i]);
}

void tsr_recompute_temporaries(tsr_planner *planner)
{
    tsr_script *script = &planner->script;
    const int count = script->statements.count;
    struct recomputer recomputer = {planner, .table.script = script,
                                    .uses = TSR_NEW(script->arena, struct value_use, script->values.count)};
    for (int at = 0; at < count; at++)
        for (int e = 0; e < script->statements.at[at]->effects.count; e++)
            recomputer.uses[script->statements.at[at]->effects.at[e].value].writes++;
    bool has_temporaries = false;
    for (int at = 0; at < count; at++) has_temporaries |= is_temporary(&recomputer, script->statements.at[at]);
    if (!has_temporaries) return;
    recomputer.group_of = TSR_NEW(script->arena, int, count);
    recomputer.depth_of = TSR_NEW(script->arena, int, count);
    form_groups(&recomputer);
    for (int at = count - 1; at >= 0; at--)
        if (is_temporary(&recomputer, script->statements.at[at])) try_without(&recomputer, at);
    tsr_script_prune(script);
}

/* A script may hold several steps of a time loop, and nothing marks where they end. The state between two steps is
 * known by its arithmetic, which is that of a later statement whose result outlasts the run, itself or in a copy. */
#include "dist/planner/phases.h"
#include "src/fusion/terms.h"

enum {
    MOST_STATES = 32,
    LEAST_SHARED_BYTES = 1 << 20 /* A smaller state may as well lie in work memory. */
};

/* An accumulator is read, position by position, by a kernel like the one that wrote it. */
static void mark_accumulators(tsr_planner *planner)
{
    const tsr_script *script = &planner->script;
    uint64_t *written_by = TSR_NEW(script->arena, uint64_t, script->values.count);
    for (int at = 0; at < script->statements.count; at++) {
        const tsr_statement *statement = script->statements.at[at];
        if (!tsr_statement_is_kernel(statement) || statement->folded) continue;
        const uint64_t signature = tsr_kernel_signature(statement);
        TSR_EACH_PIECE (piece, statement)
            if (written_by[piece->value] == signature &&
                tsr_view_is_whole(&piece->view, &script->values.at[piece->value].shape))
                planner->placed.at[piece->value].is_state = true;
        written_by[statement->effects.at[0].value] = signature;
    }
}

bool tsr_mark_states(tsr_planner *planner)
{
    mark_accumulators(planner);
    const tsr_script *script = &planner->script;
    uint64_t lasting[MOST_STATES];
    int count = 0, last_states[MOST_STATES];
    bool has_states = false;
    bool *is_copied_out = TSR_NEW(script->arena, bool, script->values.count);
    for (int at = script->statements.count - 1; at >= 0; at--) {
        const tsr_statement *statement = script->statements.at[at];
        if (!tsr_statement_is_kernel(statement) || statement->folded) continue;
        const int value = statement->effects.at[0].value;
        const uint64_t signature = tsr_kernel_signature(statement);
        const bool is_kept = script->values.at[value].kept;
        const tsr_term *stored = statement->effects.at[0].term;
        for (int p = 0; is_kept && p < stored->piece_count; p++) is_copied_out[stored->pieces[p].value] = true;
        int known = 0;
        while (known < count && lasting[known] != signature) known++;
        if (known == count && count < MOST_STATES && (is_kept || is_copied_out[value])) {
            last_states[count] = value;
            lasting[count++] = signature;
        } else if (known < count && (is_kept || !is_copied_out[value])) {
            has_states = planner->placed.at[value].is_state = planner->placed.at[last_states[known]].is_state = true;
        }
    }
    return has_states;
}

/* The statements, counted from 1, in which a home is in use. */
struct lifetime {
    int first, last;
    bool holds_state;
};

static void extend(const tsr_planner *planner, struct lifetime *lifetimes, int value, int number)
{
    const tsr_placed *placed = &planner->placed.at[value];
    struct lifetime *lifetime = &lifetimes[placed->home];
    if (!lifetime->first) lifetime->first = number;
    if (lifetime->last < number) lifetime->last = number;
    if (planner->script.values.at[value].kept) lifetime->last = INT32_MAX;
    lifetime->holds_state |= placed->is_state;
}

static bool can_share(const tsr_planner *planner, int home, int other)
{
    const tsr_placed *placed = planner->placed.at;
    const tsr_value *values = planner->script.values.at;
    return placed[home].layout == placed[other].layout && values[home].dtype == values[other].dtype &&
           !placed[other].storage;
}

static void move_home(tsr_planner *planner, int from, int to)
{
    for (int value = 0; value < planner->placed.count; value++)
        if (planner->placed.at[value].home == from) planner->placed.at[value].home = to;
}

/* Give a home that statement `number` is the first to use the memory of one that is no longer needed. */
static void take_turn(tsr_planner *planner, struct lifetime *lifetimes, int home, int number)
{
    const tsr_value *values = planner->script.values.at;
    const size_t size = tsr_dtype_size(values[home].dtype);
    if (values[home].store || !(lifetimes[home].holds_state || values[home].kept)) return;
    if (tsr_shape_count(&planner->placed.at[home].layout->largest) * (int64_t)size < LEAST_SHARED_BYTES) return;
    for (int other = 0; other < planner->placed.count; other++) {
        const bool is_free = lifetimes[other].first && lifetimes[other].last < number;
        if (!is_free || !(values[other].store || lifetimes[other].holds_state) || !can_share(planner, home, other))
            continue;
        const bool becomes_result = values[home].kept && !values[other].store;
        const int stays = becomes_result ? home : other, goes = becomes_result ? other : home;
        move_home(planner, goes, stays);
        lifetimes[stays] = (struct lifetime){lifetimes[other].first, lifetimes[home].last, true};
        lifetimes[goes] = (struct lifetime){0};
        return;
    }
}

void tsr_alternate_states(tsr_planner *planner, int graph_values)
{
    const tsr_script *script = &planner->script;
    for (int value = 0; value < script->values.count; value++)
        if (planner->placed.at[value].may_borrow) return; /* It would outlast the memory that it borrows. */
    struct lifetime *lifetimes = TSR_NEW(script->arena, struct lifetime, script->values.count);
    for (int at = 0; at < script->statements.count; at++) {
        const tsr_statement *statement = script->statements.at[at];
        TSR_EACH_PIECE (piece, statement) extend(planner, lifetimes, piece->value, at + 1);
        for (int e = 0; e < statement->effects.count; e++)
            extend(planner, lifetimes, statement->effects.at[e].value, at + 1);
    }
    for (int value = 0; value < script->values.count; value++) /* A dropped copy may have been its only use. */
        if (script->values.at[value].kept) lifetimes[planner->placed.at[value].home].last = INT32_MAX;
    for (int at = 0; at < script->statements.count; at++) {
        const tsr_statement *statement = script->statements.at[at];
        for (int e = 0; e < statement->effects.count; e++) {
            const int home = planner->placed.at[statement->effects.at[e].value].home;
            if (lifetimes[home].first == at + 1) take_turn(planner, lifetimes, home, at + 1);
        }
    }
    for (int home = 0; home < graph_values; home++) {
        tsr_value *value = &script->values.at[home];
        const int64_t size = (int64_t)tsr_dtype_size(value->dtype);
        if (!lifetimes[home].holds_state || value->store || value->kept) continue;
        value->kept = tsr_shape_count(&planner->placed.at[home].layout->largest) * size >= LEAST_SHARED_BYTES;
    }
}

/* Placement: the owner of a result computes it, and a new value lies where its operands or its destination do. */
#include <stdlib.h>

#include "dist/planner/fold_parts.h"
#include "dist/planner/phases.h"

/* The store into which a temporary flows, position by position, or NULL. */
typedef const tsr_effect *sink;

const tsr_layout *tsr_planner_grid(tsr_planner *planner, const tsr_shape *shape)
{
    return tsr_planner_layout(planner, tsr_layout_on_nodes(planner->machine, shape, NULL, TSR_ROW_MAJOR));
}

const tsr_layout *tsr_planner_replicated(tsr_planner *planner, const tsr_shape *shape)
{
    return tsr_planner_layout(planner, tsr_layout_replicated(planner->machine->ranks, shape, TSR_ROW_MAJOR));
}

const tsr_layout *tsr_planner_ranges(tsr_planner *planner, const tsr_shape *shape)
{
    return tsr_planner_layout(planner, tsr_layout_ranges(planner->machine->ranks, shape, TSR_ROW_MAJOR));
}

static int compare_indices(const void *left, const void *right)
{
    const int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

int tsr_block_starts(tsr_arena *arena, const tsr_layout *layout, int axis, int64_t **starts)
{
    int64_t *found = *starts = TSR_NEW(arena, int64_t, layout->ranks + 1);
    int count = 0, different = 0;
    tsr_box block;
    for (int rank = 0; rank < layout->ranks; rank++)
        if (tsr_layout_box(layout, rank, &block)) found[count++] = block.lo[axis];
    qsort(found, (size_t)count, sizeof *found, compare_indices);
    for (int i = 0; i < count; i++)
        if (i == 0 || found[i] != found[different - 1]) found[different++] = found[i];
    found[different] = layout->shape.extent[axis];
    return different;
}

static const tsr_layout *layout_of(tsr_planner *planner, int value)
{
    if (!planner->placed.at[value].layout)
        planner->placed.at[value].layout = tsr_planner_grid(planner, &planner->script.values.at[value].shape);
    return planner->placed.at[value].layout;
}

static sink *find_sinks(tsr_planner *planner)
{
    const tsr_script *script = &planner->script;
    sink *sinks = TSR_NEW(script->arena, sink, script->values.count);
    for (int i = script->statements.count - 1; i >= 0; i--) {
        const tsr_statement *statement = script->statements.at[i];
        const tsr_effect *effect = &statement->effects.at[0];
        if (!tsr_statement_is_kernel(statement) || effect->folds) continue;
        const bool is_whole = tsr_view_is_whole(&effect->view, &script->values.at[effect->value].shape);
        sink destination = script->values.at[effect->value].store || !is_whole ? effect : sinks[effect->value];
        TSR_EACH_PIECE (piece, statement)
            if (destination && tsr_view_is_whole(&piece->view, &script->values.at[piece->value].shape))
                sinks[piece->value] = destination;
    }
    return sinks;
}

/* Whether all of a load's pieces come from one value of the statement's shape, axis for axis, as in a roll. */
static bool is_rolled(const tsr_planner *planner, const tsr_term *load)
{
    const int value = load->pieces[0].value;
    if (!tsr_shape_equal(&load->pieces[0].view.shape, &planner->script.values.at[value].shape)) return false;
    for (int i = 0; i < load->piece_count; i++) {
        const tsr_piece *piece = &load->pieces[i];
        if (piece->value != value) return false;
        for (int j = 0; j < piece->view.stored_ndim; j++)
            if (piece->view.axis[j] >= 0 && (piece->view.axis[j] != j || piece->view.step[j] != 1)) return false;
    }
    return true;
}

/* How far a load is from the other loads of its value. The middle of a stencil is nearest. */
static double distance_to_others(const tsr_statement *statement, const tsr_piece *load)
{
    double distance = 0;
    TSR_EACH_PIECE (piece, statement)
        for (int j = 0; piece->value == load->value && j < load->view.stored_ndim; j++)
            distance += (double)llabs(piece->view.offset[j] - load->view.offset[j]);
    return distance;
}

/* The load whose holders should compute the statement: a full-size one with the fewest replicas, and an anchored one
 * before others. */
static const tsr_term *leading_load(tsr_planner *planner, const tsr_statement *statement)
{
    const tsr_term *best = NULL;
    int fewest = 0;
    double nearest = 0;
    bool best_is_anchored = false;
    for (int i = 0; i < statement->terms.count; i++) {
        const tsr_term *term = statement->terms.at[i];
        if (term->kind != TSR_CODE_LOAD) continue;
        if (term->piece_count == 1 ? tsr_view_repeats(&term->pieces[0].view) : !is_rolled(planner, term)) continue;
        const int copies = layout_of(planner, term->pieces[0].value)->copies;
        const double distance = distance_to_others(statement, &term->pieces[0]);
        const bool is_anchored = planner->placed.at[term->pieces[0].value].is_anchored;
        const bool wins_tie = is_anchored == best_is_anchored ? distance < nearest : is_anchored;
        if (!best || copies < fewest || (copies == fewest && wins_tie)) {
            best_is_anchored = is_anchored;
            best = term;
            fewest = copies;
            nearest = distance;
        }
    }
    return best;
}

static bool reads_only_replicas(tsr_planner *planner, const tsr_statement *statement)
{
    bool any = false;
    TSR_EACH_PIECE (piece, statement) {
        if (!tsr_layout_is_replicated(layout_of(planner, piece->value))) return false;
        any = any || piece->view.stored_ndim > 0;
    }
    return any;
}

const tsr_layout *tsr_planner_follow(tsr_planner *planner, int value, const tsr_view *view)
{
    const tsr_layout *stored = planner->placed.at[value].layout;
    if (tsr_view_is_whole(view, &stored->shape)) return stored;
    bool keeps_order = stored->order == TSR_COLUMN_MAJOR;
    for (int j = 0, last = -1; j < view->stored_ndim; j++) {
        keeps_order &= view->axis[j] < 0 || view->axis[j] > last;
        if (view->axis[j] >= 0) last = view->axis[j];
    }
    return keeps_order ? tsr_planner_layout(planner, tsr_layout_through(stored, view, TSR_COLUMN_MAJOR))
                       : tsr_planner_holders(planner, value, view);
}

/* The layout for a new value of the statement's shape. It keeps the storage order of an operand that is read whole. */
static const tsr_layout *follow_operands(tsr_planner *planner, const tsr_statement *statement)
{
    if (statement->shape.ndim == 0) return tsr_planner_replicated(planner, &statement->shape);
    const tsr_term *load = leading_load(planner, statement);
    if (load) {
        const tsr_piece *piece = &load->pieces[0];
        const tsr_layout *stored = layout_of(planner, piece->value);
        return load->piece_count > 1 ? stored : tsr_planner_follow(planner, piece->value, &piece->view);
    }
    if (tsr_shape_count(&statement->shape) <= TSR_MOST_REPLICATED && reads_only_replicas(planner, statement))
        return tsr_planner_replicated(planner, &statement->shape);
    return tsr_planner_grid(planner, &statement->shape);
}

/* A value that takes its layout from an anchored one is anchored too. */
static bool follows_anchor(tsr_planner *planner, const tsr_statement *statement, sink destination)
{
    if (statement->shape.ndim == 0) return false;
    const tsr_placed *placed = planner->placed.at;
    if (destination && placed[destination->value].layout) return placed[destination->value].is_anchored;
    const tsr_term *load = leading_load(planner, statement);
    return load && placed[load->pieces[0].value].is_anchored;
}

static const tsr_layout *follow_sink(tsr_planner *planner, const tsr_statement *statement, sink destination)
{
    const tsr_layout *stored = destination ? planner->placed.at[destination->value].layout : NULL;
    if (!stored || statement->shape.ndim == 0) return follow_operands(planner, statement);
    return tsr_planner_follow(planner, destination->value, &destination->view);
}

static void place_store(tsr_planner *planner, tsr_statement *statement, const sink *sinks)
{
    const tsr_effect *store = &statement->effects.at[0];
    if (!planner->placed.at[store->value].layout &&
        tsr_view_is_whole(&store->view, &planner->script.values.at[store->value].shape)) {
        const tsr_layout *layout = follow_sink(planner, statement, sinks[store->value]);
        planner->placed.at[store->value].is_anchored = follows_anchor(planner, statement, sinks[store->value]);
        planner->placed.at[store->value].layout = layout;
    }
    layout_of(planner, store->value);
    statement->placement = tsr_planner_holders(planner, store->value, &store->view);
}

static void place_fold(tsr_planner *planner, tsr_statement *statement)
{
    const int value = statement->effects.at[0].value;
    const tsr_layout *placement = follow_operands(planner, statement);
    if (placement->order != TSR_ROW_MAJOR) {
        const tsr_view whole = tsr_view_whole(&placement->shape);
        placement = tsr_planner_layout(planner, tsr_layout_through(placement, &whole, TSR_ROW_MAJOR));
    }
    const tsr_layout *layout = tsr_planner_layout(planner, tsr_layout_project(placement, statement->folded));
    if (layout->uncovered != 0) { /* The blocks of the result overlap in part, which cannot happen on one grid. */
        placement = tsr_planner_grid(planner, &statement->shape);
        layout = tsr_planner_layout(planner, tsr_layout_project(placement, statement->folded));
    }
    statement->placement = placement;
    planner->placed.at[value].layout = layout;
}

void tsr_planner_require(tsr_planner *planner, tsr_statement *statement, int operand, const tsr_layout *layout)
{
    tsr_script *script = &planner->script;
    tsr_term *term = statement->terms.at[operand];
    const tsr_placed *placed = term->pieces ? &planner->placed.at[term->pieces->value] : NULL;
    if (placed && placed->layout == layout && !placed->storage &&
        tsr_view_is_whole(&term->pieces->view, &layout->shape))
        return;
    const tsr_view whole = tsr_view_whole(&layout->shape);
    const int value = tsr_planner_value(planner, term->dtype, layout);
    statement->terms.at[operand] = tsr_term_load(script, value, &whole);
    if (tsr_shape_count(&layout->shape) == 0) return;
    tsr_statement *copy = tsr_statement_store(script, value, &whole, term);
    copy->placement = tsr_planner_holders(planner, value, &whole);
    (void)TSR_PUSH(script->arena, script->statements, copy);
}

static void place_operation(tsr_planner *planner, tsr_statement *statement)
{
    const tsr_operation *operation = statement->node->operation;
    operation->place(planner, statement);
    for (int i = 0; i < statement->effects.count; i++) {
        tsr_placed *result = &planner->placed.at[statement->effects.at[i].value];
        if (!result->layout)
            tsr_raise(planner->script.arena, TSR_ERR_STATE, "the operation %s gave result %d no layout",
                      operation->name, i);
        result->is_anchored |= operation->anchors && planner->machine->ranks > 1;
    }
}

void tsr_place_statements(tsr_planner *planner)
{
    tsr_script *script = &planner->script;
    const sink *sinks = find_sinks(planner);
    const bool *is_broadcast = tsr_find_broadcasts(script);
    /* The list is made anew, since tsr_planner_require() puts copies before the statement that is being placed. */
    const tsr_script before = *script;
    script->statements = (tsr_script){0}.statements;
    for (int i = 0; i < before.statements.count; i++) {
        tsr_statement *statement = before.statements.at[i];
        /* A recorded plan may read a temporary that it never wrote. */
        TSR_EACH_PIECE (piece, statement) layout_of(planner, piece->value);
        if (!tsr_statement_is_kernel(statement))
            place_operation(planner, statement);
        else if (statement->folded)
            place_fold(planner, statement);
        else
            place_store(planner, statement, sinks);
        (void)TSR_PUSH(script->arena, script->statements, statement);
        const bool may_divide = statement->folded && !is_broadcast[statement->effects.at[0].value];
        tsr_statement *copy = may_divide ? tsr_divide_fold(planner, statement) : NULL;
        if (copy) (void)TSR_PUSH(script->arena, script->statements, copy);
    }
    for (int value = 0; value < script->values.count; value++)
        if (script->values.at[value].kept) layout_of(planner, value);
}

/* Placement: the owner of a result computes it, and a new value lies where its operands or its destination do. */
#include <stdlib.h>

#include "dist/ops/contraction/contraction.h"
#include "dist/planner/phases.h"

/* Results of replicated operands stay replicated up to this many elements, even if they are broadcast. */
enum { SMALL_COUNT = 4096 };

/* The store that a temporary is on its way to, position by position. */
typedef const tsr_effect *wish;

static const tsr_layout *default_layout(tsr_planner *planner, const tsr_shape *shape)
{
    return tsr_planner_layout(planner, tsr_layout_grid(planner->machine->ranks, shape, NULL, TSR_ROW_MAJOR));
}

static const tsr_layout *replicated_layout(tsr_planner *planner, const tsr_shape *shape)
{
    return tsr_planner_layout(planner, tsr_layout_replicated(planner->machine->ranks, shape, TSR_ROW_MAJOR));
}

static const tsr_layout *layout_of(tsr_planner *planner, int value)
{
    if (!planner->placed.at[value].layout)
        planner->placed.at[value].layout = default_layout(planner, &planner->script.values.at[value].shape);
    return planner->placed.at[value].layout;
}

static wish *find_wishes(tsr_planner *planner)
{
    const tsr_script *script = &planner->script;
    wish *wishes = TSR_NEW(script->arena, wish, script->values.count);
    for (int i = script->statements.count - 1; i >= 0; i--) {
        const tsr_statement *statement = script->statements.at[i];
        const tsr_effect *effect = &statement->effects.at[0];
        if (statement->kind != TSR_STATEMENT_KERNEL || effect->folds) continue;
        const bool is_whole = tsr_view_is_whole(&effect->view, &script->values.at[effect->value].shape);
        wish destination = script->values.at[effect->value].store || !is_whole ? effect : wishes[effect->value];
        TSR_EACH_PIECE (piece, statement)
            if (destination && tsr_view_is_whole(&piece->view, &script->values.at[piece->value].shape))
                wishes[piece->value] = destination;
    }
    return wishes;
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

/* The load whose holders should compute the statement: a full-size one, with the fewest replicas. */
static const tsr_term *leading_load(tsr_planner *planner, const tsr_statement *statement)
{
    const tsr_term *best = NULL;
    int fewest = 0;
    double nearest = 0;
    for (int i = 0; i < statement->terms.count; i++) {
        const tsr_term *term = statement->terms.at[i];
        if (term->kind != TSR_CODE_LOAD) continue;
        if (term->piece_count == 1 ? tsr_view_repeats(&term->pieces[0].view) : !is_rolled(planner, term)) continue;
        const int copies = layout_of(planner, term->pieces[0].value)->copies;
        const double distance = distance_to_others(statement, &term->pieces[0]);
        if (!best || copies < fewest || (copies == fewest && distance < nearest)) {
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

/* The layout for a new value that lies with a view. A slice of a column-major value passes that order on. */
static const tsr_layout *follow_view(tsr_planner *planner, int value, const tsr_view *view)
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
    if (statement->shape.ndim == 0) return replicated_layout(planner, &statement->shape);
    const tsr_term *load = leading_load(planner, statement);
    if (load) {
        const tsr_piece *piece = &load->pieces[0];
        const tsr_layout *stored = layout_of(planner, piece->value);
        return load->piece_count > 1 ? stored : follow_view(planner, piece->value, &piece->view);
    }
    if (tsr_shape_count(&statement->shape) <= SMALL_COUNT && reads_only_replicas(planner, statement))
        return replicated_layout(planner, &statement->shape);
    return default_layout(planner, &statement->shape);
}

static const tsr_layout *follow_wish(tsr_planner *planner, const tsr_statement *statement, wish destination)
{
    const tsr_layout *stored = destination ? planner->placed.at[destination->value].layout : NULL;
    if (!stored || statement->shape.ndim == 0) return follow_operands(planner, statement);
    return follow_view(planner, destination->value, &destination->view);
}

static void place_store(tsr_planner *planner, tsr_statement *statement, const wish *wishes)
{
    const tsr_effect *store = &statement->effects.at[0];
    if (!planner->placed.at[store->value].layout &&
        tsr_view_is_whole(&store->view, &planner->script.values.at[store->value].shape)) {
        const tsr_layout *layout = follow_wish(planner, statement, wishes[store->value]);
        planner->placed.at[store->value].layout = layout;
    }
    layout_of(planner, store->value);
    statement->placement = tsr_planner_holders(planner, store->value, &store->view);
}

struct projection {
    const tsr_layout *placement;
    uint32_t folded;
};

static void projected_box(const void *rule, int rank, tsr_box *box)
{
    const struct projection *projection = rule;
    tsr_box positions;
    box->ndim = tsr_layout_box(projection->placement, rank, &positions) ? 0 : -1;
    for (int axis = 0; axis < positions.ndim && box->ndim >= 0; axis++)
        if (!(projection->folded >> axis & 1)) {
            box->lo[box->ndim] = positions.lo[axis];
            box->hi[box->ndim++] = positions.hi[axis];
        }
}

/* The layout of a fold's result: each rank holds the outputs that its positions add to, and one that is not split is
 * on every rank. NULL if the boxes overlap in part, which cannot happen on a grid. */
static const tsr_layout *project(tsr_planner *planner, const tsr_layout *placement, uint32_t folded,
                                 const tsr_shape *result)
{
    const struct projection rule = {placement, folded};
    const tsr_layout *layout = tsr_planner_layout(
        planner, tsr_layout_from_rule(placement->ranks, result, TSR_ROW_MAJOR, projected_box, &rule));
    int64_t left = tsr_shape_count(result);
    int blocks = 0;
    for (int rank = 0; rank < layout->ranks && left >= 0; rank++) {
        const int64_t count = tsr_layout_replica(layout, rank).index == 0 ? tsr_layout_count(layout, rank) : 0;
        left -= count;
        blocks += count > 0;
    }
    if (left != 0) return NULL;
    return blocks == 1 ? replicated_layout(planner, result) : layout;
}

static void place_fold(tsr_planner *planner, tsr_statement *statement)
{
    const int value = statement->effects.at[0].value;
    const tsr_shape result = planner->script.values.at[value].shape;
    const tsr_layout *placement = follow_operands(planner, statement);
    if (placement->order != TSR_ROW_MAJOR) {
        const tsr_view whole = tsr_view_whole(&placement->shape);
        placement = tsr_planner_layout(planner, tsr_layout_through(placement, &whole, TSR_ROW_MAJOR));
    }
    const tsr_layout *layout = project(planner, placement, statement->folded, &result);
    if (!layout) {
        placement = default_layout(planner, &statement->shape);
        layout = project(planner, placement, statement->folded, &result);
    }
    statement->placement = placement;
    planner->placed.at[value].layout = layout;
}

static void place_reshape(tsr_planner *planner, const tsr_statement *statement)
{
    const tsr_effect *effect = &statement->effects.at[0];
    const tsr_shape *shape = &effect->view.shape;
    const tsr_piece *source = &effect->term->pieces[0];
    const bool replicates = tsr_layout_is_replicated(layout_of(planner, source->value)) &&
                            (!tsr_view_repeats(&source->view) || tsr_shape_count(shape) <= SMALL_COUNT);
    planner->placed.at[effect->value].layout =
        replicates ? replicated_layout(planner, shape)
                   : tsr_planner_layout(planner, tsr_layout_ranges(planner->machine->ranks, shape, TSR_ROW_MAJOR));
}

void tsr_place_statements(tsr_planner *planner)
{
    const wish *wishes = find_wishes(planner);
    for (int i = 0; i < planner->script.statements.count; i++) {
        tsr_statement *statement = planner->script.statements.at[i];
        const tsr_effect *effect = &statement->effects.at[0];
        TSR_EACH_PIECE (piece, statement)
            layout_of(planner, piece->value); /* a recorded plan may read a temporary that it never wrote */
        if (statement->kind == TSR_STATEMENT_CONTRACT)
            tsr_contraction_place(planner, statement);
        else if (statement->kind == TSR_STATEMENT_LITERAL)
            planner->placed.at[effect->value].layout = replicated_layout(planner, &statement->shape);
        else if (statement->kind == TSR_STATEMENT_RESHAPE)
            place_reshape(planner, statement);
        else if (effect->folds)
            place_fold(planner, statement);
        else
            place_store(planner, statement, wishes);
    }
    for (int value = 0; value < planner->script.values.count; value++)
        if (planner->script.values.at[value].kept) layout_of(planner, value);
}

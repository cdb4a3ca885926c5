/* Following anchors. An anchored value stays where an operation such as a transform left it. Going backwards through a
 * placed script, each value that meets an anchored one in a kernel gets a wish for the layout that would spare that
 * kernel its messages, and passes the wish on to what it is computed from. A value that is only a formula,
 * of its indices or of inputs that are free to move, also gets the layout that an operation on it prefers. */
#include "dist/planner/phases.h"

/* What it costs to have a value in another layout. */
enum freedom {
    FREE,    /* It is a formula of its indices, of free inputs, and of small or broadcast operands. */
    MOVABLE, /* It comes from anchored values, and from inputs that can be moved once and for all. */
    FIXED
};

struct follower {
    tsr_planner *planner;
    tsr_wishes *wishes;
    const enum freedom *freedom;
    bool has_news;
};

static bool is_small(const tsr_shape *shape)
{
    return tsr_shape_count(shape) <= TSR_MOST_REPLICATED;
}

static bool repeats(const tsr_piece *piece)
{
    const tsr_view read = tsr_piece_within(piece, &piece->box);
    return tsr_view_repeats(&read);
}

static const enum freedom *find_freedom(const tsr_planner *planner, bool moves_inputs)
{
    const tsr_script *script = &planner->script;
    enum freedom *freedom = TSR_NEW(script->arena, enum freedom, script->values.count);
    for (int value = 0; value < script->values.count; value++)
        if (script->values.at[value].store && !planner->placed.at[value].is_free)
            freedom[value] = moves_inputs && planner->placed.at[value].may_move ? MOVABLE : FIXED;
    for (int i = 0; i < script->statements.count; i++) {
        const tsr_statement *statement = script->statements.at[i];
        enum freedom least = tsr_statement_is_kernel(statement) && !statement->folded ? FREE : FIXED;
        TSR_EACH_PIECE (piece, statement) {
            const tsr_placed *placed = &planner->placed.at[piece->value];
            const enum freedom own =
                placed->is_anchored && freedom[piece->value] == FIXED ? MOVABLE : freedom[piece->value];
            if (own > least && !repeats(piece) && !tsr_layout_is_replicated(placed->layout)) least = own;
        }
        for (int e = 0; e < statement->effects.count; e++)
            if (least > freedom[statement->effects.at[e].value]) freedom[statement->effects.at[e].value] = least;
    }
    return freedom;
}

/* The layout that a value has or should have, if others are to follow it, or NULL. */
static const tsr_layout *anchor_of(const struct follower *follower, int value)
{
    if (value < follower->wishes->count && follower->wishes->layouts[value]) return follower->wishes->layouts[value];
    const tsr_placed *placed = &follower->planner->placed.at[value];
    return placed->is_anchored ? placed->layout : NULL;
}

static bool can_follow(const struct follower *follower, int value, enum freedom needed)
{
    return value < follower->wishes->count && follower->freedom[value] <= needed && !anchor_of(follower, value) &&
           follower->planner->script.values.at[value].shape.ndim > 0;
}

/* No wish is granted that would pile a value up on a few ranks. */
static void wish(struct follower *follower, int value, const tsr_layout *layout)
{
    const tsr_layout *present = follower->planner->placed.at[value].layout;
    if (!layout || !present) return;
    if (!is_small(&layout->largest) && tsr_shape_count(&layout->largest) > 2 * tsr_shape_count(&present->largest))
        return;
    const bool is_there = tsr_layout_same_boxes(layout, present);
    follower->wishes->layouts[value] = is_there ? present : layout;
    follower->has_news |= !is_there;
}

/* The layout of a value in which each rank holds what a view reads at its block of `where`, or NULL if there is none.
 * Axes of the value that the view does not walk from end to end are whole. */
static const tsr_layout *layout_beneath(tsr_planner *planner, const tsr_layout *where, const tsr_view *view,
                                        const tsr_shape *stored)
{
    tsr_view inverse = {.shape = *stored};
    uint32_t dropped = 0;
    for (int axis = 0; axis < view->shape.ndim; axis++) {
        int match = -1;
        for (int j = 0; j < stored->ndim; j++)
            if (view->axis[j] == axis && view->step[j] == 1 && stored->extent[j] == view->shape.extent[axis] &&
                view->offset[j] == 0)
                match = j;
        if (match >= 0) {
            inverse.axis[inverse.stored_ndim] = match;
            inverse.step[inverse.stored_ndim++] = 1;
            continue;
        }
        const bool is_split = where->least.extent[axis] < where->shape.extent[axis];
        if (is_split && !(tsr_view_broadcast_axes(view) >> axis & 1)) return NULL;
        dropped |= 1U << axis;
    }
    if (dropped) where = tsr_planner_layout(planner, tsr_layout_project(where, dropped));
    return where->uncovered ? NULL : tsr_planner_layout(planner, tsr_layout_through(where, &inverse, TSR_ROW_MAJOR));
}

/* An anchored value, and the view by which a kernel reads or writes it. */
struct leader {
    const tsr_layout *stored, *where;
    const tsr_view *view;
};

static struct leader lead_by(const struct follower *follower, int value, const tsr_view *view)
{
    const tsr_layout *stored = anchor_of(follower, value);
    if (!stored) return (struct leader){0};
    tsr_planner *planner = follower->planner;
    return (struct leader){stored, tsr_planner_layout(planner, tsr_layout_through(stored, view, TSR_ROW_MAJOR)), view};
}

/* A part of a roll or a stack stands for the whole kernel, unless the parts are joined along an axis that is split. */
static bool stands_for_kernel(const tsr_piece *piece, const struct leader *leader)
{
    const tsr_layout *where = leader->where;
    if (tsr_shape_equal(&leader->stored->shape, &where->shape)) return true;
    for (int axis = 0; axis < where->shape.ndim; axis++)
        if (piece->box.hi[axis] - piece->box.lo[axis] < where->shape.extent[axis] &&
            where->least.extent[axis] < where->shape.extent[axis])
            return false;
    return true;
}

static struct leader find_leader(const struct follower *follower, const tsr_statement *kernel)
{
    const tsr_effect *effect = &kernel->effects.at[0];
    if (!effect->folds && anchor_of(follower, effect->value)) return lead_by(follower, effect->value, &effect->view);
    TSR_EACH_PIECE (piece, kernel) {
        if (repeats(piece) || tsr_shape_count(&kernel->shape) == 1) continue;
        const struct leader leader = lead_by(follower, piece->value, &piece->view);
        if (leader.stored && leader.stored->copies == 1 && stands_for_kernel(piece, &leader)) return leader;
    }
    return (struct leader){0};
}

/* Whether a view walks a value as the leader's does, up to a shift, as in a stencil. */
static bool walks_alike(const struct leader *leader, const tsr_view *view, const tsr_shape *stored)
{
    if (!tsr_shape_equal(stored, &leader->stored->shape)) return false;
    for (int j = 0; j < stored->ndim; j++)
        if (view->axis[j] != leader->view->axis[j] || view->step[j] != leader->view->step[j]) return false;
    return true;
}

static void follow(struct follower *follower, const struct leader *leader, int value, const tsr_view *view,
                   bool is_broadcast)
{
    if (!can_follow(follower, value, MOVABLE)) return;
    tsr_planner *planner = follower->planner;
    const tsr_shape shape = planner->script.values.at[value].shape;
    if (is_broadcast && is_small(&shape))
        wish(follower, value, tsr_planner_replicated(planner, &shape));
    else if (walks_alike(leader, view, &shape))
        wish(follower, value, leader->stored);
    else
        wish(follower, value, layout_beneath(planner, leader->where, view, &shape));
}

static void follow_kernel(struct follower *follower, const tsr_statement *kernel)
{
    const struct leader leader = find_leader(follower, kernel);
    if (!leader.stored) return;
    const tsr_effect *effect = &kernel->effects.at[0];
    if (!effect->folds) follow(follower, &leader, effect->value, &effect->view, false);
    TSR_EACH_PIECE (piece, kernel) {
        const tsr_value *read = &follower->planner->script.values.at[piece->value];
        const bool is_last_use = read->store && !read->kept;
        if (!is_last_use) follow(follower, &leader, piece->value, &piece->view, repeats(piece));
    }
}

bool tsr_find_wishes(tsr_planner *planner, tsr_wishes *wishes)
{
    const tsr_script *script = &planner->script;
    bool has_anchor = false, has_preference = false;
    for (int value = 0; value < script->values.count; value++) {
        has_anchor |= planner->placed.at[value].is_anchored;
        has_preference |= planner->placed.at[value].preferred != NULL;
    }
    if (!has_anchor && !has_preference) return false;
    if (!wishes->layouts) {
        wishes->layouts = TSR_NEW(script->arena, const tsr_layout *, wishes->count);
        wishes->moves_inputs = has_anchor;
    }
    struct follower follower = {planner, wishes, .freedom = find_freedom(planner, wishes->moves_inputs)};
    for (int i = script->statements.count - 1; i >= 0; i--) {
        const tsr_statement *statement = script->statements.at[i];
        if (tsr_statement_is_kernel(statement)) {
            follow_kernel(&follower, statement);
            continue;
        }
        TSR_EACH_PIECE (piece, statement)
            if (can_follow(&follower, piece->value, FREE))
                wish(&follower, piece->value, planner->placed.at[piece->value].preferred);
    }
    return follower.has_news;
}

/* Unrolling: a short axis, such as that of a vector's components, becomes lines of a kernel's code. The kernel then
 * walks only the long axes, and can go on to use a short fold's result without storing it. */
#include "dist/planner/phases.h"
#include "src/fusion/terms.h"

enum {
    LEAST_POSITIONS = 1024, /* A block needs this many on its long axes to repay the longer code. */
    MOST_UNROLLED = 16,
    MOST_INTERLEAVED =
        4 /* Unrolling the axis along which memory is dense makes strided accesses, so it is kept short. */
};

/* How the statements after the current one use a value. */
struct later_use {
    bool is_read;
    uint32_t walked_axes; /* These axes of the value are read other than at one fixed index by a kernel. */
};

struct unroller {
    tsr_planner *planner;
    tsr_term_table table;
    const bool *is_computed; /* A kernel of this script writes the value. */
    struct later_use *uses;
    TSR_LIST(tsr_statement *) reversed;
};

/* The view of a shape that fixes some axes, at position `number` of their row-major order. */
static tsr_view fix_axes(const tsr_shape *shape, uint32_t axes, int64_t number)
{
    tsr_view view = tsr_view_whole(shape);
    for (int axis = shape->ndim - 1; axis >= 0; axis--) {
        if (!(axes >> axis & 1)) continue;
        tsr_view_select(&view, axis, number % shape->extent[axis]);
        number /= shape->extent[axis];
    }
    return view;
}

static tsr_term *term_at(struct unroller *unroller, const tsr_statement *kernel, const tsr_view *view)
{
    const tsr_piece piece = {tsr_box_whole(&view->shape), .view = *view};
    return tsr_term_through(&unroller->table, kernel, 1, &piece);
}

/* Whether a load reads a different element at each position, and neighbours along the last of its stored axes differ
 * in one of `axes`. */
static bool is_interleaved(const tsr_planner *planner, int value, const tsr_view *view, uint32_t axes)
{
    if (view->stored_ndim == 0 || tsr_view_repeats(view)) return false;
    const bool is_row_major = planner->placed.at[value].layout->order == TSR_ROW_MAJOR;
    const int dense = view->axis[is_row_major ? view->stored_ndim - 1 : 0];
    return dense >= 0 && axes >> dense & 1;
}

/* How many positions the axes have together, or 0 if they are not to be unrolled. */
static int unrolled_count(const tsr_planner *planner, const tsr_statement *kernel, uint32_t axes)
{
    const tsr_layout *placement = kernel->placement;
    int64_t count = 1;
    for (int axis = 0; axis < kernel->shape.ndim; axis++) {
        if (!(axes >> axis & 1)) continue;
        if (placement->least.extent[axis] < kernel->shape.extent[axis]) return 0;
        count *= kernel->shape.extent[axis];
    }
    if (count > MOST_UNROLLED || tsr_shape_count(&placement->largest) < count * LEAST_POSITIONS) return 0;
    const tsr_effect *effect = &kernel->effects.at[0];
    bool interleaves = !effect->folds && is_interleaved(planner, effect->value, &effect->view, axes);
    TSR_EACH_PIECE (piece, kernel) interleaves |= is_interleaved(planner, piece->value, &piece->view, axes);
    return interleaves && count > MOST_INTERLEAVED ? 0 : (int)count;
}

static tsr_term *combine(struct unroller *unroller, const tsr_effect *fold, tsr_term *a, tsr_term *b)
{
    return tsr_term_share(&unroller->table, &(tsr_term){TSR_CODE_APPLY, a->dtype, fold->op, .argument = {a, b}});
}

/* Replace a short fold by the store of its terms, combined in pairs. */
static tsr_statement *unroll_fold(struct unroller *unroller, tsr_statement *kernel)
{
    tsr_planner *planner = unroller->planner;
    const tsr_effect *fold = &kernel->effects.at[0];
    const tsr_dtype dtype = fold->term->dtype;
    const bool is_float_sum = fold->op == TSR_OP_ADD && tsr_dtype_kind(dtype) & TSR_KINDS_INEXACT;
    const tsr_layout *result = planner->placed.at[fold->value].layout;
    if ((is_float_sum && planner->machine->reproducible) || result->holders != kernel->placement->holders)
        return kernel;
    const int count = unrolled_count(planner, kernel, kernel->folded);
    if (count == 0) return kernel;
    tsr_term *terms[MOST_UNROLLED];
    for (int i = 0; i < count; i++) {
        const tsr_view view = fix_axes(&kernel->shape, kernel->folded, i);
        terms[i] = term_at(unroller, kernel, &view);
        if (!terms[i]) return kernel;
    }
    for (int gap = 1; gap < count; gap *= 2)
        for (int i = 0; i + gap < count; i += 2 * gap) terms[i] = combine(unroller, fold, terms[i], terms[i + gap]);
    if (is_float_sum) { /* A sum starts from 0, so that of negative zeros is not negative. */
        const tsr_term zero = {TSR_CODE_SCALAR, dtype, .scalar.argument = -1};
        terms[0] = combine(unroller, fold, tsr_term_share(&unroller->table, &zero), terms[0]);
    }
    tsr_statement *store = tsr_statement_store(&planner->script, fold->value, &fold->view, terms[0]);
    store->placement = result;
    return tsr_kernel_fits(store) ? store : kernel;
}

/* A kept axis along which the kernel repeats a value that it could otherwise take from a register, or -1. */
static int axis_to_unroll(const struct unroller *unroller, const tsr_statement *kernel)
{
    TSR_EACH_PIECE (piece, kernel) {
        const uint32_t repeated = tsr_view_broadcast_axes(&piece->view);
        if (!unroller->is_computed[piece->value] || __builtin_popcount(repeated) != 1 || repeated & kernel->folded)
            continue;
        const int axis = __builtin_ctz(repeated);
        const int count = unrolled_count(unroller->planner, kernel, repeated);
        const bool spans_axis = piece->box.hi[axis] - piece->box.lo[axis] == count;
        if (spans_axis && (!kernel->folded || count <= TSR_MAX_FOLDS)) return axis;
    }
    return -1;
}

/* Whether the kernel's result is only read one index of the axis at a time. Its readers can then compute it. */
static bool is_taken_apart(const struct unroller *unroller, const tsr_statement *kernel, int axis)
{
    const tsr_effect *effect = &kernel->effects.at[0];
    const tsr_value *value = &unroller->planner->script.values.at[effect->value];
    const struct later_use *use = &unroller->uses[effect->value];
    return !effect->folds && !value->kept && !value->store && tsr_view_is_whole(&effect->view, &value->shape) &&
           use->is_read && !(use->walked_axes >> axis & 1);
}

static void emit(struct unroller *unroller, tsr_statement *statement)
{
    (void)TSR_PUSH(unroller->planner->script.arena, unroller->reversed, statement);
    for (int i = 0; i < statement->terms.count; i++) {
        const tsr_term *term = statement->terms.at[i];
        const bool can_compute = tsr_statement_is_kernel(statement) && term->piece_count == 1;
        for (int p = 0; p < term->piece_count; p++) {
            const tsr_piece *piece = &term->pieces[p];
            struct later_use *use = &unroller->uses[piece->value];
            use->is_read = true;
            for (int j = 0; j < piece->view.stored_ndim; j++)
                if (!can_compute || piece->view.axis[j] >= 0) use->walked_axes |= 1U << j;
        }
    }
}

/* The bits of `axes` after `removed` is taken out of the shape. */
static uint32_t without_axis(uint32_t axes, int removed)
{
    const uint32_t earlier = (1U << removed) - 1;
    return (axes & earlier) | (axes >> 1 & ~earlier);
}

/* A fold needs a whole value of its own, so each part gets one, and a copy stacks them into the result. */
static tsr_statement *stack_folds(tsr_planner *planner, const tsr_statement *kernel, int axis, tsr_statement **parts)
{
    tsr_script *script = &planner->script;
    const tsr_effect *fold = &kernel->effects.at[0];
    const int count = (int)kernel->shape.extent[axis];
    const int stacked = axis - __builtin_popcount(kernel->folded & ((1U << axis) - 1));
    const uint32_t folded = without_axis(kernel->folded, axis);
    const tsr_layout *layout = tsr_planner_layout(planner, tsr_layout_project(parts[0]->placement, folded));
    tsr_piece *pieces = TSR_NEW(script->arena, tsr_piece, count);
    for (int i = 0; i < count; i++) {
        tsr_effect *part = &parts[i]->effects.at[0];
        parts[i]->folded = folded;
        part->value = tsr_planner_value(planner, fold->term->dtype, layout);
        part->view = tsr_view_whole(&layout->shape);
        pieces[i] = (tsr_piece){tsr_box_whole(&fold->view.shape), part->value, part->view};
        pieces[i].box.lo[stacked] = i;
        pieces[i].box.hi[stacked] = i + 1;
        tsr_view_insert(&pieces[i].view, stacked, count);
    }
    tsr_statement *copy = tsr_statement_store(script, fold->value, &fold->view, tsr_term_pieces(script, count, pieces));
    copy->placement = planner->placed.at[fold->value].layout;
    return copy;
}

/* Emit one statement for each index of a kept axis, and say whether that could be done. */
static bool unroll_kept_axis(struct unroller *unroller, const tsr_statement *kernel, int axis)
{
    tsr_planner *planner = unroller->planner;
    const tsr_effect *effect = &kernel->effects.at[0];
    const int count = (int)kernel->shape.extent[axis];
    tsr_statement *parts[MOST_UNROLLED] = {0};
    const tsr_view first = fix_axes(&kernel->shape, 1U << axis, 0);
    const tsr_layout *placement =
        tsr_planner_layout(planner, tsr_layout_through(kernel->placement, &first, TSR_ROW_MAJOR));
    for (int i = 0; i < count; i++) {
        const tsr_view view = fix_axes(&kernel->shape, 1U << axis, i);
        tsr_term *term = term_at(unroller, kernel, &view);
        if (!term) return false;
        parts[i] = tsr_statement_store(&planner->script, effect->value, &view, term);
        parts[i]->placement = placement;
        tsr_effect *part = &parts[i]->effects.at[0];
        *part = *effect;
        part->term = term;
        if (!effect->folds) part->view = tsr_view_compose(&view, &effect->view);
    }
    if (effect->folds)
        (void)TSR_PUSH(planner->script.arena, unroller->reversed, stack_folds(planner, kernel, axis, parts));
    for (int i = count - 1; i >= 0; i--) emit(unroller, parts[i]);
    return true;
}

static const bool *find_computed(const tsr_script *script)
{
    bool *is_computed = TSR_NEW(script->arena, bool, script->values.count);
    for (int i = 0; i < script->statements.count; i++) {
        const tsr_statement *statement = script->statements.at[i];
        if (tsr_statement_is_kernel(statement) && !statement->folded)
            is_computed[statement->effects.at[0].value] = true;
    }
    return is_computed;
}

void tsr_unroll_short_axes(tsr_planner *planner)
{
    tsr_script *script = &planner->script;
    struct unroller unroller = {planner, .table.script = script};
    for (int i = 0; i < script->statements.count; i++)
        if (script->statements.at[i]->folded)
            script->statements.at[i] = unroll_fold(&unroller, script->statements.at[i]);
    unroller.is_computed = find_computed(script);
    unroller.uses = TSR_NEW(script->arena, struct later_use, script->values.count);
    for (int i = script->statements.count - 1; i >= 0; i--) {
        tsr_statement *statement = script->statements.at[i];
        const int axis = tsr_statement_is_kernel(statement) ? axis_to_unroll(&unroller, statement) : -1;
        if (axis < 0 || is_taken_apart(&unroller, statement, axis) || !unroll_kept_axis(&unroller, statement, axis))
            emit(&unroller, statement);
    }
    script->statements.count = 0;
    for (int i = unroller.reversed.count - 1; i >= 0; i--)
        (void)TSR_PUSH(script->arena, script->statements, unroller.reversed.at[i]);
}

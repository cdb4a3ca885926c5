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

struct value_use {
    bool is_computed; /* A kernel of this script stores it. */
    bool is_outer;    /* It is a temporary made of broadcast operands alone, like an outer product. */
    /* The rest is of the statements after the current one. */
    bool is_read;
    uint32_t walked_axes; /* These axes are read in some other way than by a kernel at one fixed index. */
};

struct unroller {
    tsr_planner *planner;
    tsr_term_table table;
    struct value_use *uses;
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

/* The most positions that may be unrolled for the sake of one access. If it walks a value's dense axis in `axes`, it
 * becomes several strided ones. A CPU loses by those, unless the value need never be stored. */
static int most_for_access(const struct unroller *unroller, int value, const tsr_view *view, uint32_t axes)
{
    const tsr_planner *planner = unroller->planner;
    if (view->stored_ndim == 0 || tsr_view_repeats(view)) return MOST_UNROLLED;
    const bool is_row_major = planner->placed.at[value].layout->order == TSR_ROW_MAJOR;
    const int dense = view->axis[is_row_major ? view->stored_ndim - 1 : 0];
    if (dense < 0 || !(axes >> dense & 1) || unroller->uses[value].is_outer) return MOST_UNROLLED;
    return planner->machine->all_host ? 0 : MOST_INTERLEAVED;
}

/* How many positions the axes have together, or 0 if they are not to be unrolled. */
static int unrolled_count(const struct unroller *unroller, const tsr_statement *kernel, uint32_t axes)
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
    if (!effect->folds && count > most_for_access(unroller, effect->value, &effect->view, axes)) return 0;
    TSR_EACH_PIECE (piece, kernel)
        if (count > most_for_access(unroller, piece->value, &piece->view, axes)) return 0;
    return (int)count;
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
    const int count = unrolled_count(unroller, kernel, kernel->folded);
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
    return tsr_kernel_fits(&planner->script, store) ? store : kernel;
}

/* A kept axis along which the kernel repeats a value that it could otherwise take from a register, or -1. */
static int axis_to_unroll(const struct unroller *unroller, const tsr_statement *kernel)
{
    TSR_EACH_PIECE (piece, kernel) {
        const uint32_t repeated = tsr_view_broadcast_axes(&piece->view);
        if (!unroller->uses[piece->value].is_computed || __builtin_popcount(repeated) != 1 || repeated & kernel->folded)
            continue;
        const int axis = __builtin_ctz(repeated);
        const int count = unrolled_count(unroller, kernel, repeated);
        const bool is_whole = count > 0 && tsr_box_count(&piece->box) == tsr_shape_count(&kernel->shape);
        if (is_whole && (!kernel->folded || count <= TSR_MAX_FOLDS)) return axis;
    }
    return -1;
}

/* Whether the kernel's result is only read one index of the axis at a time. Its readers can then compute it. */
static bool is_taken_apart(const struct unroller *unroller, const tsr_statement *kernel, int axis)
{
    const tsr_effect *effect = &kernel->effects.at[0];
    const tsr_value *value = &unroller->planner->script.values.at[effect->value];
    const struct value_use *use = &unroller->uses[effect->value];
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
            struct value_use *use = &unroller->uses[piece->value];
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
static tsr_statement *stack_folds(tsr_planner *planner, const tsr_statement *kernel, int axis, int count,
                                  tsr_statement **parts)
{
    tsr_script *script = &planner->script;
    const tsr_effect *fold = &kernel->effects.at[0];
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
    tsr_statement **parts = TSR_NEW(planner->script.arena, tsr_statement *, count);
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
        (void)TSR_PUSH(planner->script.arena, unroller->reversed, stack_folds(planner, kernel, axis, count, parts));
    for (int i = count - 1; i >= 0; i--) emit(unroller, parts[i]);
    return true;
}

/* Unroll a statement if it is a short fold, and give the kept axis that it should unroll too, or -1. */
static int study(struct unroller *unroller, tsr_statement **statement)
{
    if (!tsr_statement_is_kernel(*statement)) return -1;
    if ((*statement)->folded) *statement = unroll_fold(unroller, *statement);
    const tsr_effect *effect = &(*statement)->effects.at[0];
    const tsr_value *value = &unroller->planner->script.values.at[effect->value];
    struct value_use *use = &unroller->uses[effect->value];
    use->is_outer = !effect->folds && !value->kept && !value->store;
    TSR_EACH_PIECE (piece, *statement)
        use->is_outer &= tsr_view_repeats(&piece->view) || unroller->uses[piece->value].is_outer;
    const int axis = axis_to_unroll(unroller, *statement);
    use->is_computed = !effect->folds;
    return axis;
}

void tsr_unroll_short_axes(tsr_planner *planner)
{
    tsr_script *script = &planner->script;
    struct unroller unroller = {planner, .table.script = script,
                                .uses = TSR_NEW(script->arena, struct value_use, script->values.count)};
    int *axes = TSR_NEW(script->arena, int, script->statements.count);
    for (int i = 0; i < script->statements.count; i++) axes[i] = study(&unroller, &script->statements.at[i]);
    for (int i = script->statements.count - 1; i >= 0; i--) {
        tsr_statement *statement = script->statements.at[i];
        const int axis = axes[i];
        if (axis < 0 || is_taken_apart(&unroller, statement, axis) || !unroll_kept_axis(&unroller, statement, axis))
            emit(&unroller, statement);
    }
    script->statements.count = 0;
    for (int i = unroller.reversed.count - 1; i >= 0; i--)
        (void)TSR_PUSH(script->arena, script->statements, unroller.reversed.at[i]);
}

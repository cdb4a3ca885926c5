/* Finding the chains of a script. They need no message, and all ranks find the same ones. */
#include "dist/planner/chain.h"
#include "dist/planner/cost.h"
#include "dist/planner/phases.h"
#include "src/fusion/terms.h"

enum {
    TILE_BYTES = 256 << 10,   /* All that a tile touches should stay in a core's second cache. */
    MOST_ROW_BYTES = 1 << 20, /* A tile of one row may be this large. */
    LEAST_SAVED_BYTES = 1 << 21,
    LEAST_TILES = 16,           /* Threads share the tiles. */
    MOST_PARTIAL_BYTES = 16384, /* A fold along the chain's axis keeps a result of up to this size for each tile. */
    LEAST_RUN = 256,            /* A tile takes at least this many elements at a time from memory. */
    ROW_MULTIPLE = 16,          /* Long tiles of vectors are whole cache lines. */
    MOST_MOVED = 8,             /* This many small statements may be moved from within a chain to before it. */
    SMALL_POSITIONS = 4096
};

struct candidate {
    tsr_planner *planner;
    tsr_chain chain;
    tsr_statement *members[TSR_MOST_CHAINED], *moved[MOST_MOVED];
    int moved_count, scalars;
    double saved_bytes;
};

static int home_of(const tsr_planner *planner, int value)
{
    return planner->placed.at[value].home;
}

static tsr_chain_value *find_value(struct candidate *candidate, int value)
{
    tsr_chain *chain = &candidate->chain;
    for (int i = 0; i < chain->value_count; i++)
        if (chain->values[i].home == home_of(candidate->planner, value)) return &chain->values[i];
    return NULL;
}

/* The one stored axis that moves in step with an axis of the view, or -1. */
static int stored_axis_of(const tsr_view *view, int axis)
{
    int found = -1;
    for (int j = 0; j < view->stored_ndim; j++) {
        if (view->axis[j] != axis) continue;
        if (found >= 0 || view->step[j] != 1) return -1;
        found = j;
    }
    return found;
}

/* A set with one bit for the view's fixed indices, or with all bits if it has none. */
static uint64_t slices_of(const tsr_view *view)
{
    uint64_t number = 0;
    bool is_slice = false;
    for (int j = 0; j < view->stored_ndim; j++) {
        if (view->axis[j] >= 0) continue;
        number = 7 * number + (uint64_t)view->offset[j];
        is_slice = true;
    }
    return is_slice ? UINT64_C(1) << number % 64 : UINT64_MAX;
}

/* Note a use of a value by the next member, and say whether the tiles still depend on nothing but themselves. */
static bool add_use(struct candidate *candidate, int value, const tsr_view *view, bool writes)
{
    tsr_chain *chain = &candidate->chain;
    const int axis = chain->axis[chain->count];
    const int stored = stored_axis_of(view, axis);
    const int64_t offset = stored < 0 ? 0 : view->offset[stored];
    tsr_chain_value *use = find_value(candidate, value);
    if (!use) {
        if (chain->value_count == TSR_MOST_CHAIN_VALUES) return false;
        use = &chain->values[chain->value_count++];
        *use = (tsr_chain_value){home_of(candidate->planner, value), stored, offset, .last_user = -1};
    }
    if (use->axis != stored || use->offset != offset) use->axis = -1;
    if (use->last_user != chain->count) use->earlier_slices = use->slices;
    use->slices |= slices_of(view);
    use->users += use->last_user != chain->count;
    use->last_user = chain->count;
    use->is_written |= writes;
    if (!(tsr_view_broadcast_axes(view) >> axis & 1)) {
        const tsr_planner *planner = candidate->planner;
        const double size = (double)tsr_dtype_size(planner->script.values.at[value].dtype);
        const double block = (double)tsr_shape_count(&planner->placed.at[value].layout->largest);
        const double read = tsr_view_footprint(view, &candidate->members[chain->count]->placement->largest);
        use->bytes = fmin(use->bytes + read * size, block * size);
        if (use->earlier_slices & slices_of(view)) use->reused_bytes += read * size;
    }
    return !use->is_unfinished && (!use->is_written || use->axis >= 0);
}

static bool add_loads(struct candidate *candidate, const tsr_statement *kernel, int axis)
{
    tsr_planner *planner = candidate->planner;
    for (int i = 0; i < kernel->terms.count; i++) {
        const tsr_term *term = kernel->terms.at[i];
        if (term->kind == TSR_CODE_INDEX && term->stride[axis] != 0) return false;
        if (term->piece_count > 1 && kernel->folded) return false;
        for (int p = 0; p < term->piece_count; p++) {
            const tsr_piece *piece = &term->pieces[p];
            if (piece->box.hi[axis] - piece->box.lo[axis] < kernel->shape.extent[axis]) return false;
            if (!add_use(candidate, piece->value, &piece->view, false)) return false;
        }
        if (term->kind == TSR_CODE_LOAD && !tsr_load_is_local(planner, term, kernel->placement)) return false;
    }
    return true;
}

static bool add_effect(struct candidate *candidate, const tsr_statement *kernel, const tsr_effect *effect, int axis)
{
    const tsr_planner *planner = candidate->planner;
    const tsr_view view = tsr_effect_view(kernel, effect);
    const bool folds_tiles = effect->folds && kernel->folded >> axis & 1;
    if (effect->folds && find_value(candidate, effect->value)) return false;
    if (!add_use(candidate, effect->value, &view, !folds_tiles)) return false;
    if (!effect->folds) return true;
    const tsr_layout *result = planner->placed.at[effect->value].layout;
    tsr_chain_value *use = find_value(candidate, effect->value);
    use->is_written = true;
    use->is_unfinished = folds_tiles || tsr_fold_needs_allreduce(planner, kernel, result);
    const int64_t bytes = tsr_shape_count(&result->largest) * (int64_t)tsr_dtype_size(effect->term->dtype);
    return !folds_tiles || bytes <= MOST_PARTIAL_BYTES;
}

/* How the ranks share one axis of a kernel. */
static const tsr_layout *split_of_axis(tsr_planner *planner, const tsr_statement *kernel, int axis)
{
    const uint32_t others = ((1U << kernel->shape.ndim) - 1) & ~(1U << axis);
    return tsr_planner_layout(planner, tsr_layout_project(kernel->placement, others));
}

/* Make a kernel the next member. After a failure the candidate is spoilt. */
static bool add_member(struct candidate *candidate, tsr_statement *kernel, int axis)
{
    tsr_planner *planner = candidate->planner;
    tsr_chain *chain = &candidate->chain;
    if (chain->count == TSR_MOST_CHAINED || tsr_operation_for_kernel(planner->script.arena, planner, kernel))
        return false;
    candidate->scalars += tsr_kernel_measure(kernel).scalars;
    candidate->members[chain->count] = kernel;
    chain->axis[chain->count] = axis;
    if (candidate->scalars > TSR_MAX_SCALARS || !add_loads(candidate, kernel, axis)) return false;
    for (int e = 0; e < kernel->effects.count; e++)
        if (!add_effect(candidate, kernel, &kernel->effects.at[e], axis)) return false;
    chain->count++;
    return chain->count == 1 ||
           split_of_axis(planner, kernel, axis) == split_of_axis(planner, candidate->members[0], chain->axis[0]);
}

/* The axis of a kernel that walks the rows of one of the chain's values, or -1. */
static int shared_axis(struct candidate *candidate, const tsr_statement *kernel)
{
    if (!tsr_statement_is_kernel(kernel)) return -1;
    TSR_EACH_PIECE (piece, kernel) {
        const tsr_chain_value *use = find_value(candidate, piece->value);
        if (use && use->axis >= 0 && piece->view.axis[use->axis] >= 0) return piece->view.axis[use->axis];
    }
    return -1;
}

static bool can_move_before(struct candidate *candidate, const tsr_statement *statement)
{
    if (!tsr_statement_is_kernel(statement) || tsr_shape_count(&statement->shape) > SMALL_POSITIONS) return false;
    TSR_EACH_PIECE (piece, statement) {
        const tsr_chain_value *use = find_value(candidate, piece->value);
        if (use && use->is_written) return false;
    }
    for (int e = 0; e < statement->effects.count; e++)
        if (find_value(candidate, statement->effects.at[e].value)) return false;
    return candidate->moved_count < MOST_MOVED;
}

/* Choose the rows of a tile, and say whether the chain is worth running so. */
static bool choose_tile(struct candidate *candidate)
{
    tsr_chain *chain = &candidate->chain;
    double bytes = 0;
    candidate->saved_bytes = 0;
    for (const tsr_chain_value *use = chain->values; use < chain->values + chain->value_count; use++) {
        bytes += use->bytes;
        if (use->axis >= 0) candidate->saved_bytes += fmin(use->bytes * (use->users - 1), use->reused_bytes);
    }
    const int64_t extent = candidate->members[0]->placement->largest.extent[chain->axis[0]];
    const double row_bytes = bytes / (double)extent;
    if (candidate->saved_bytes < fmax(LEAST_SAVED_BYTES, bytes / 8) || row_bytes > MOST_ROW_BYTES) return false;
    chain->rows = tsr_min64(extent / LEAST_TILES, (int64_t)fmax(1, TILE_BYTES / row_bytes));
    if (chain->rows > ROW_MULTIPLE) chain->rows -= chain->rows % ROW_MULTIPLE;
    return chain->rows > 0;
}

/* A tile across the dense axis of a matrix would take a few bytes from each of its rows. */
static bool cuts_rows(const struct candidate *candidate)
{
    const tsr_chain *chain = &candidate->chain;
    for (const tsr_chain_value *use = chain->values; use < chain->values + chain->value_count; use++) {
        const tsr_layout *layout = candidate->planner->placed.at[use->home].layout;
        int64_t stride[TSR_MAX_NDIM];
        tsr_shape_strides(&layout->largest, layout->order, stride);
        const int64_t run = use->axis < 0 ? 0 : stride[use->axis] * chain->rows;
        const bool has_many_runs =
            use->axis >= 0 && stride[use->axis] * layout->largest.extent[use->axis] < tsr_shape_count(&layout->largest);
        if (has_many_runs && run < LEAST_RUN) return true;
    }
    return false;
}

/* Set `best` to the chain from statement `first` along an axis, if that saves more than it does. */
static void grow(tsr_planner *planner, int first, int axis, struct candidate *best)
{
    const tsr_script *script = &planner->script;
    struct candidate candidate = {planner, .chain.first = first};
    if (!add_member(&candidate, script->statements.at[first], axis)) return;
    for (int at = first + 1; at < script->statements.count; at++) {
        tsr_statement *statement = script->statements.at[at];
        const int shared = shared_axis(&candidate, statement);
        if (shared < 0 && can_move_before(&candidate, statement)) {
            candidate.moved[candidate.moved_count++] = statement;
            continue;
        }
        if (shared < 0 || !add_member(&candidate, statement, shared)) return;
        if (choose_tile(&candidate) && !cuts_rows(&candidate) && candidate.saved_bytes > best->saved_bytes)
            *best = candidate;
    }
}

static void adopt(struct candidate *best, const int *users)
{
    tsr_planner *planner = best->planner;
    tsr_script *script = &planner->script;
    tsr_chain *chain = &best->chain;
    for (int i = 0; i < best->moved_count; i++) script->statements.at[chain->first++] = best->moved[i];
    for (int i = 0; i < chain->count; i++) script->statements.at[chain->first + i] = best->members[i];
    for (tsr_chain_value *use = chain->values; use < chain->values + chain->value_count; use++) {
        const tsr_value *value = &script->values.at[use->home];
        use->is_private =
            use->is_written && !use->is_unfinished && !value->store && !value->kept && use->users == users[use->home];
    }
    (void)TSR_PUSH(script->arena, planner->chains, *chain);
}

void tsr_find_chains(tsr_planner *planner)
{
    const tsr_script *script = &planner->script;
    if (!planner->machine->all_host || planner->machine->mechanisms_off & TSR_CHAINS) return;
    const int *users = NULL;
    for (int first = 0; first + 1 < script->statements.count; first++) {
        const tsr_statement *kernel = script->statements.at[first];
        if (!tsr_statement_is_kernel(kernel) || tsr_shape_count(&kernel->placement->largest) <= SMALL_POSITIONS)
            continue;
        struct candidate best = {0};
        for (int axis = 0; axis < kernel->shape.ndim; axis++)
            if (kernel->placement->largest.extent[axis] >= LEAST_TILES) grow(planner, first, axis, &best);
        if (best.chain.count == 0) continue;
        if (!users) users = tsr_count_users(planner, true);
        adopt(&best, users);
        first = best.chain.first + best.chain.count - 1;
    }
}

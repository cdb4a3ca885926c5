/* Exact sums. In reproducible mode, this operation takes over each kernel that has a float sum, and takes the sum out.
 * Stored terms are summed where they lie, if they lie in the right order. Others are first stored in that order. */
#include "dist/ops/exact_sum/step.h"

static bool is_float_sum(const tsr_effect *effect)
{
    return effect->folds && effect->op == TSR_OP_ADD && tsr_dtype_kind(effect->term->dtype) & TSR_KINDS_INEXACT;
}

/* This rank's terms for each output. Of the ranks that hold the same positions, only the first contributes. */
static int64_t count_terms(const tsr_planner *planner, const tsr_statement *statement, tsr_box *box)
{
    const tsr_layout *placement = statement->placement;
    if (!tsr_layout_box(placement, planner->rank, box) || tsr_layout_replica(placement, planner->rank).index > 0)
        return 0;
    int64_t count = 1;
    for (int axis = 0; axis < box->ndim; axis++)
        if (statement->folded >> axis & 1) count *= box->hi[axis] - box->lo[axis];
    return count;
}

/* Whether a view of a value, none of whose elements repeat, has this rank's terms as tsr_exact_step() takes them. */
static bool find_terms(tsr_planner *planner, const tsr_statement *statement, int value, const tsr_view *view,
                       tsr_terms *terms)
{
    tsr_box box;
    *terms = (tsr_terms){.buffer = -1, .count = count_terms(planner, statement, &box), .on_all_ranks = 1};
    for (int axis = 0; axis < statement->shape.ndim; axis++)
        if (statement->folded >> axis & 1) terms->on_all_ranks *= statement->shape.extent[axis];
    if (terms->count == 0) return true;
    const tsr_address address = tsr_planner_address(planner, value, view);
    terms->buffer = address.buffer;
    terms->offset = address.offset;
    int64_t span = 1, next_stride = terms->count;
    for (int axis = box.ndim - 1; axis >= 0; axis--) {
        const int64_t extent = box.hi[axis] - box.lo[axis], stride = address.stride[axis];
        terms->offset += box.lo[axis] * stride;
        if (extent == 1) continue;
        if (statement->folded >> axis & 1 ? stride < 0 : stride != next_stride) return false;
        if (statement->folded >> axis & 1)
            span += (extent - 1) * stride;
        else
            next_stride *= extent;
    }
    return span == terms->count;
}

/* An effect that stores a term to a new value whose blocks have the folded axes last. */
static tsr_effect store_in_order(tsr_planner *planner, const tsr_statement *statement, tsr_term *term)
{
    tsr_shape ordered = {0};
    int to[TSR_MAX_NDIM], from[TSR_MAX_NDIM];
    for (uint32_t folded = 0; folded < 2; folded++)
        for (int axis = 0; axis < statement->shape.ndim; axis++) {
            if ((statement->folded >> axis & 1) != folded) continue;
            to[axis] = ordered.ndim;
            from[ordered.ndim] = axis;
            ordered.extent[ordered.ndim++] = statement->shape.extent[axis];
        }
    tsr_view forth = tsr_view_whole(&statement->shape), back = tsr_view_whole(&ordered);
    tsr_view_rearrange(&forth, &ordered, to);
    tsr_view_rearrange(&back, &statement->shape, from);
    const tsr_layout *layout =
        tsr_planner_layout(planner, tsr_layout_through(statement->placement, &forth, TSR_ROW_MAJOR));
    return (tsr_effect){.term = term, .value = tsr_planner_value(planner, term->dtype, layout), .view = back};
}

static void sum_stored(tsr_planner *planner, const tsr_statement *statement, const tsr_effect *store,
                       const tsr_effect *sum)
{
    tsr_terms terms;
    find_terms(planner, statement, store->value, &store->view, &terms);
    tsr_exact_step(planner, sum, terms);
}

/* Whether the term is a load for which no rank needs a message. All ranks answer alike. */
static bool is_local_load(tsr_planner *planner, const tsr_statement *statement, const tsr_term *term)
{
    const tsr_piece *piece = term->pieces;
    return term->piece_count == 1 && !tsr_view_repeats(&piece->view) &&
           tsr_layout_same_boxes(tsr_planner_holders(planner, piece->value, &piece->view), statement->placement);
}

static void sum_local_load(tsr_planner *planner, const tsr_statement *statement, const tsr_effect *sum)
{
    tsr_terms terms;
    planner->figures.kernels++;
    if (find_terms(planner, statement, sum->term->pieces->value, &sum->term->pieces->view, &terms)) {
        tsr_exact_step(planner, sum, terms);
        return;
    }
    const tsr_effect store = store_in_order(planner, statement, sum->term);
    tsr_statement *copy = tsr_statement_store(&planner->script, store.value, &store.view, store.term);
    copy->placement = statement->placement;
    tsr_lower_end(planner, tsr_lower_begin(planner, copy));
    sum_stored(planner, statement, &store, sum);
}

static bool takes_over(const tsr_planner *planner, const tsr_statement *kernel)
{
    for (int i = 0; i < kernel->effects.count && planner->machine->reproducible; i++)
        if (is_float_sum(&kernel->effects.at[i])) return true;
    return false;
}

static void lower(tsr_planner *planner, const tsr_statement *statement)
{
    tsr_arena *arena = planner->script.arena;
    tsr_statement *rest = TSR_NEW(arena, tsr_statement, 1);
    *rest = (tsr_statement){.shape = statement->shape, .placement = statement->placement};
    /* For each effect of `rest`, the sum whose terms it stores, or NULL. */
    const tsr_effect **sums = TSR_NEW(arena, const tsr_effect *, statement->effects.count);
    for (int i = 0; i < statement->effects.count; i++) {
        tsr_effect effect = statement->effects.at[i];
        if (is_float_sum(&effect) && is_local_load(planner, statement, effect.term)) {
            sum_local_load(planner, statement, &effect); /* Other effects may overwrite its terms later. */
            continue;
        }
        if (is_float_sum(&effect)) {
            sums[rest->effects.count] = &statement->effects.at[i];
            effect = store_in_order(planner, statement, effect.term);
        }
        if (effect.folds) rest->folded = statement->folded;
        (void)TSR_PUSH(arena, rest->effects, effect);
    }
    if (rest->effects.count == 0) return;
    tsr_statement_refresh(&planner->script, rest);
    tsr_lower_kernel(planner, rest);
    for (int i = 0; i < rest->effects.count; i++)
        if (sums[i]) sum_stored(planner, statement, &rest->effects.at[i], sums[i]);
}

static tsr_operation exact_sum = {"exact sum", .takes_over = takes_over, .lower = lower};
TSR_REGISTER_OPERATION(exact_sum);

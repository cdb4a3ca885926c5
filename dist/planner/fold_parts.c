#include "dist/planner/fold_parts.h"

#include "dist/planner/phases.h"

/* A smaller block costs little as replicas, which spare a later broadcast its messages. */
enum { LEAST_BLOCK_BYTES = 1 << 20, LEAST_PART_BYTES = 256 };

const bool *tsr_find_broadcasts(const tsr_script *script)
{
    bool *is_broadcast = TSR_NEW(script->arena, bool, script->values.count);
    for (int i = script->statements.count - 1; i >= 0; i--) {
        const tsr_statement *statement = script->statements.at[i];
        const bool feeds_broadcast =
            tsr_statement_is_kernel(statement) && !statement->folded && is_broadcast[statement->effects.at[0].value];
        TSR_EACH_PIECE (piece, statement)
            is_broadcast[piece->value] |= feeds_broadcast || tsr_view_repeats(&piece->view);
    }
    return is_broadcast;
}

/* The holders of a block take row-major ranges of it, in the order of their ranks. */
static void part_box(const void *partials, int rank, tsr_box *box)
{
    tsr_box block;
    if (!tsr_layout_box(partials, rank, &block)) return;
    const tsr_shape shape = tsr_box_shape(&block);
    const tsr_replica holder = tsr_layout_replica(partials, rank);
    if (tsr_range_box(holder.count, &shape, TSR_ROW_MAJOR, holder.index, box))
        tsr_box_shift(box, &block);
    else
        box->ndim = -1;
}

tsr_statement *tsr_divide_fold(tsr_planner *planner, tsr_statement *fold)
{
    tsr_script *script = &planner->script;
    const int result = fold->effects.at[0].value;
    const tsr_dtype dtype = script->values.at[result].dtype;
    const tsr_layout *partials = planner->placed.at[result].layout;
    const int64_t least_bytes = tsr_max64(LEAST_BLOCK_BYTES, (int64_t)partials->copies * LEAST_PART_BYTES);
    if (tsr_shape_count(&partials->largest) < least_bytes / (int64_t)tsr_dtype_size(dtype)) return NULL;
    if (!tsr_fold_needs_allreduce(planner, fold, partials)) return NULL;

    const tsr_layout *parts = tsr_planner_layout(
        planner, tsr_layout_tabulate(partials->ranks, &partials->shape, TSR_ROW_MAJOR, part_box, partials));
    const int temporary = fold->effects.at[0].value = tsr_planner_value(planner, dtype, partials);
    planner->placed.at[temporary].parts = planner->placed.at[result].layout = parts;
    const tsr_view whole = tsr_view_whole(&parts->shape);
    tsr_statement *copy = tsr_statement_store(script, result, &whole, tsr_term_load(script, temporary, &whole));
    copy->placement = parts;
    return copy;
}

/* Fusion may have given the copy's load to statements that lie elsewhere. */
const tsr_layout *tsr_parts_read(const tsr_planner *planner, int value)
{
    const tsr_layout *parts = planner->placed.at[value].parts;
    for (int i = 0; parts && i < planner->script.statements.count; i++) {
        const tsr_statement *statement = planner->script.statements.at[i];
        const bool lies_in_parts = tsr_statement_is_kernel(statement) && statement->placement == parts;
        TSR_EACH_PIECE (piece, statement)
            if (piece->value == value && !(lies_in_parts && tsr_view_is_whole(&piece->view, &parts->shape)))
                return NULL;
    }
    return parts;
}

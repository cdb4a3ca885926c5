/* Placing a contraction: its split, the layout of a new target, and the temporaries and copies that all ranks share. */
#include <math.h>

#include "dist/ops/contraction/choice.h"

static tsr_operand operand_of(int value, const tsr_view *view)
{
    tsr_operand operand = {value, *view};
    if (view->shape.ndim == 0) tsr_view_insert(&operand.view, 0, 1);
    return operand;
}

static void find_holders(tsr_planner *planner, tsr_choice *choice, int tensor)
{
    const tsr_operand *operand = &choice->tensor[tensor];
    if (planner->placed.at[operand->value].layout)
        choice->space.tensor[tensor].holders = tsr_planner_holders(planner, operand->value, &operand->view);
}

/* The limit, less the scratch and the blocks of the tensors that are certain to be alive: the graph's own, and this
 * statement's. */
static double spare_bytes(const tsr_planner *planner, const tsr_choice *choice)
{
    if (planner->machine->memory_limit == 0) return INFINITY;
    double spare = (double)planner->machine->memory_limit * (1 - 1.0 / TSR_SCRATCH_DIVISOR);
    for (int value = 0; value < planner->script.values.count; value++) {
        const tsr_value *about = &planner->script.values.at[value];
        bool alive = about->store || about->kept;
        for (int tensor = 0; tensor < TSR_ROLES; tensor++) alive |= value == choice->tensor[tensor].value;
        if (!alive || !planner->placed.at[value].layout) continue;
        const int64_t largest = tsr_shape_count(&planner->placed.at[value].layout->largest);
        spare -= (double)largest * (double)tsr_dtype_size(about->dtype);
    }
    return spare;
}

/* Narrow the block that `depth` ranks add to, to one's part. Cutting an early axis keeps the part in one piece. */
static void scatter_box(tsr_box *box, int depth, int part)
{
    int cut = 0;
    for (int axis = 1; axis < box->ndim && box->hi[cut] - box->lo[cut] < 8 * depth; axis++)
        if (box->hi[axis] - box->lo[axis] > box->hi[cut] - box->lo[cut]) cut = axis;
    const int64_t lo = box->lo[cut], length = box->hi[cut] - lo;
    if (length > 1 && length < depth) { /* Each index goes to a team, which cuts another axis. */
        const int team = (int)(depth / length);
        box->lo[cut] = lo + tsr_min64(part / team, length);
        box->hi[cut] = lo + tsr_min64(part / team + 1, length);
        scatter_box(box, team, part % team);
        return;
    }
    tsr_split_range(length, depth, part, &box->lo[cut], &box->hi[cut]);
    box->lo[cut] += lo;
    box->hi[cut] += lo;
}

/* A new target lies where it is computed. Its view reaches every element once. */
static void target_box(const void *rule, int rank, tsr_box *stored)
{
    const tsr_choice *choice = rule;
    const tsr_view *view = &choice->tensor[TSR_C].view;
    tsr_box box;
    if (!tsr_layout_box(choice->outputs, rank, &box)) return;
    if (choice->split.merge == TSR_MERGE_SCATTER)
        scatter_box(&box, choice->split.depth, tsr_layout_replica(choice->outputs, rank).index);
    if (tsr_box_count(&box) == 0) return;
    for (int j = 0; j < view->stored_ndim; j++) {
        const int axis = view->axis[j];
        const int64_t first = view->offset[j] + (axis < 0 ? 0 : view->step[j] * box.lo[axis]);
        const int64_t last = view->offset[j] + (axis < 0 ? 0 : view->step[j] * (box.hi[axis] - 1));
        stored->lo[j] = tsr_min64(first, last);
        stored->hi[j] = tsr_max64(first, last) + 1;
    }
}

static void set_target_layout(tsr_planner *planner, tsr_choice *choice, tsr_layout *made)
{
    const tsr_layout *layout = tsr_planner_layout(planner, made);
    planner->placed.at[choice->tensor[TSR_C].value].layout = layout;
    find_holders(planner, choice, TSR_C);
}

static void choose_split(tsr_planner *planner, tsr_choice *choice)
{
    const tsr_operand *target = &choice->tensor[TSR_C];
    const tsr_shape stored = planner->script.values.at[target->value].shape;
    const int ranks = choice->space.ranks;
    const tsr_factor *result = &choice->space.tensor[TSR_C];
    for (int tensor = 0; tensor < TSR_ROLES; tensor++) find_holders(planner, choice, tensor);
    if (!result->holders && (stored.ndim == 0 || !tsr_view_covers(&target->view, &stored)))
        set_target_layout(planner, choice, tsr_layout_on_nodes(planner->machine, &stored, NULL, TSR_ROW_MAJOR));
    choice->space.nodes = planner->machine->nodes;
    choice->space.spare_bytes = spare_bytes(planner, choice);
    const tsr_machine *machine = planner->machine;
    const bool rounds_alike = machine->all_host ? machine->like_blas : machine->like_devices;
    choice->split = tsr_split_choose(planner->script.arena, &choice->space, rounds_alike);
    choice->panels = tsr_panels_choose(&choice->space, &choice->split);
    choice->outputs = tsr_planner_layout(planner, tsr_split_outputs(&choice->space, &choice->split));
    if (!result->holders)
        set_target_layout(planner, choice, tsr_layout_tabulate(ranks, &stored, TSR_ROW_MAJOR, target_box, choice));
}

struct panel {
    const tsr_choice *choice;
    int stage, tensor;
};

static void panel_box(const void *rule, int rank, tsr_box *box)
{
    const struct panel *panel = rule;
    const tsr_choice *choice = panel->choice;
    tsr_share share;
    if (!tsr_panel_share(&choice->space, &choice->split, &choice->panels, rank, panel->stage, &share)) return;
    const tsr_box needed = tsr_share_box(&choice->space, &share, panel->tensor);
    if (tsr_held_count(choice->space.tensor[panel->tensor].holders, rank, &needed) < tsr_box_count(&needed))
        *box = needed;
}

/* A panel's boxes need not cover its shape, and may overlap. That is sound because each is only read where it lies. */
static const tsr_statement *plan_fetch(tsr_planner *planner, const tsr_choice *choice, int stage, int tensor)
{
    if (stage > 0 && !tsr_panels_cut(&choice->space, &choice->panels, tensor)) return NULL;
    const tsr_operand *operand = &choice->tensor[tensor];
    const tsr_layout *layout =
        tsr_planner_layout(planner, tsr_layout_tabulate(choice->space.ranks, &operand->view.shape, TSR_ROW_MAJOR,
                                                        panel_box, &(struct panel){choice, stage, tensor}));
    if (layout->holders == 0) return NULL;
    tsr_term *load = tsr_term_load(&planner->script, operand->value, &operand->view);
    const tsr_view whole = tsr_view_whole(&operand->view.shape);
    const int panel = tsr_planner_value(planner, load->dtype, layout);
    tsr_statement *copy = tsr_statement_store(&planner->script, panel, &whole, load);
    copy->placement = layout;
    return copy;
}

static void stacked_box(const void *rule, int rank, tsr_box *box)
{
    const tsr_layout *outputs = rule;
    tsr_box block;
    if (!tsr_layout_box(outputs, rank, &block)) return;
    box->lo[0] = tsr_layout_replica(outputs, rank).index;
    box->hi[0] = box->lo[0] + 1;
    for (int axis = 0; axis < block.ndim; axis++) {
        box->lo[axis + 1] = block.lo[axis];
        box->hi[axis + 1] = block.hi[axis];
    }
}

static const tsr_layout *layout_of_sums(tsr_planner *planner, const tsr_choice *choice)
{
    if (choice->split.merge != TSR_MERGE_SCATTER) return choice->outputs;
    tsr_view stacked = tsr_view_whole(&choice->outputs->shape);
    tsr_view_insert(&stacked, 0, choice->split.depth);
    return tsr_planner_layout(
        planner, tsr_layout_tabulate(choice->space.ranks, &stacked.shape, TSR_ROW_MAJOR, stacked_box, choice->outputs));
}

static tsr_term *combine(tsr_script *script, tsr_op op, tsr_term *x, tsr_term *y)
{
    return tsr_term_apply(script, op, x->dtype, (tsr_term *[TSR_MAX_ARITY]){x, y});
}

/* The total of `count` of the stacked sums, added pairwise. */
static tsr_term *total(tsr_script *script, const tsr_operand *sums, int first, int count)
{
    if (count > 1) {
        tsr_term *lower = total(script, sums, first, count / 2);
        return combine(script, TSR_OP_ADD, lower, total(script, sums, first + count / 2, count - count / 2));
    }
    tsr_view view = sums->view;
    tsr_view_select(&view, 0, first);
    return tsr_term_load(script, sums->value, &view);
}

/* Plan the fold by which each owner of the target adds up the stacked sums of its block, and give its result. */
static tsr_term *fold_sums(tsr_planner *planner, tsr_choice *choice)
{
    tsr_script *script = &planner->script;
    const tsr_layout *owners = choice->space.tensor[TSR_C].holders;
    const tsr_view whole = tsr_view_whole(&owners->shape);
    tsr_view stacked = whole;
    tsr_view_insert(&stacked, 0, choice->split.depth);
    tsr_term *sums = tsr_term_load(script, choice->sums.value, &choice->sums.view);
    const tsr_effect effect = {sums, tsr_planner_value(planner, sums->dtype, owners), .view = whole, .folds = true,
                               .op = TSR_OP_ADD};
    tsr_statement *fold = TSR_NEW(script->arena, tsr_statement, 1);
    *fold =
        (tsr_statement){.shape = stacked.shape,
                        .folded = 1,
                        .placement = tsr_planner_layout(planner, tsr_layout_through(owners, &stacked, TSR_ROW_MAJOR))};
    (void)TSR_PUSH(script->arena, fold->effects, effect);
    tsr_statement_refresh(script, fold);
    choice->fold = fold;
    return tsr_term_load(script, effect.value, &whole);
}

static tsr_term *merged_sums(tsr_planner *planner, tsr_choice *choice)
{
    if (choice->split.merge != TSR_MERGE_SCATTER)
        return tsr_term_load(&planner->script, choice->sums.value, &choice->sums.view);
    if (choice->split.depth > TSR_MOST_SUMS_LOADED) return fold_sums(planner, choice);
    return total(&planner->script, &choice->sums, 0, choice->split.depth);
}

/* Whether the ranks can add straight into the target. An allreduce takes whole blocks, and would repeat beta's term. */
static bool sums_in_target(const tsr_planner *planner, const tsr_choice *choice, const tsr_statement *statement)
{
    const tsr_operand *target = &choice->tensor[TSR_C];
    if (!tsr_layout_same_boxes(choice->outputs, choice->space.tensor[TSR_C].holders)) return false;
    if (choice->split.merge == TSR_MERGE_NONE) return true;
    return choice->split.merge == TSR_MERGE_ALLREDUCE && !tsr_product_of(statement)->accumulates &&
           !planner->placed.at[target->value].storage &&
           tsr_view_covers(&target->view, &planner->script.values.at[target->value].shape);
}

static void plan_sums(tsr_planner *planner, tsr_choice *choice, const tsr_statement *statement)
{
    tsr_script *script = &planner->script;
    const tsr_operand *target = &choice->tensor[TSR_C];
    choice->sums = *target;
    if (sums_in_target(planner, choice, statement)) return;
    const tsr_dtype dtype = script->values.at[target->value].dtype;
    const tsr_layout *layout = layout_of_sums(planner, choice);
    choice->sums = (tsr_operand){tsr_planner_value(planner, dtype, layout), tsr_view_whole(&layout->shape)};
    tsr_term *term = merged_sums(planner, choice);
    if (tsr_product_of(statement)->accumulates) {
        tsr_term *beta = statement->terms.at[TSR_PRODUCT_BETA];
        tsr_term *old = tsr_term_load(script, target->value, &target->view);
        term = combine(script, TSR_OP_ADD, term, combine(script, TSR_OP_MULTIPLY, beta, old));
    }
    tsr_statement *store = tsr_statement_store(script, target->value, &target->view, term);
    store->placement = choice->space.tensor[TSR_C].holders;
    choice->store = store;
}

/* Into how many parts the split cuts a group. It is exact where the parts ascend with the ranks, as in a grid. */
static double parts_of_group(const tsr_choice *choice, int group)
{
    const tsr_index_space *space = &choice->space;
    double parts = 1;
    for (int index = space->first[group]; index < space->first[group + 1]; index++) {
        int64_t starts = 0;
        int64_t reached = 0;
        for (int rank = 0; rank < space->ranks; rank++) {
            tsr_share share;
            if (!tsr_split_share(space, &choice->split, rank, &share) || share.lo[index] < reached) continue;
            reached = share.hi[index];
            starts++;
        }
        parts *= (double)starts;
    }
    return parts;
}

static const char *describe(tsr_arena *arena, const tsr_choice *choice)
{
    static const char *const merges[] = {"", ", then an allreduce", ", then a reduce-scatter"};
    const tsr_index_space *space = &choice->space;
    const char *work = tsr_arena_format(arena, "contract %.0f x %.0f x %.0f x %.0f (batch x rows x columns x inner)",
                                        tsr_group_size(space, TSR_BATCH), tsr_group_size(space, TSR_ROWS),
                                        tsr_group_size(space, TSR_COLUMNS), tsr_group_size(space, TSR_INNER));
    if (choice->split.redundant) return space->ranks == 1 ? work : tsr_arena_format(arena, "%s on every rank", work);
    return tsr_arena_format(arena, "%s on a %.0f x %.0f x %.0f x %.0f grid in %d stage%s%s; lower bound %s received",
                            work, parts_of_group(choice, TSR_BATCH), parts_of_group(choice, TSR_ROWS),
                            parts_of_group(choice, TSR_COLUMNS), parts_of_group(choice, TSR_INNER),
                            choice->panels.stages, choice->panels.stages == 1 ? "" : "s", merges[choice->split.merge],
                            tsr_bytes_text(tsr_least_bytes_received(space)).text);
}

void tsr_contraction_place(tsr_planner *planner, tsr_statement *statement)
{
    tsr_arena *arena = planner->script.arena;
    const tsr_piece *a = statement->terms.at[0]->pieces;
    const tsr_piece *b = statement->terms.at[1]->pieces;
    const tsr_effect *target = &statement->effects.at[0];
    tsr_choice *choice = TSR_NEW(arena, tsr_choice, 1);
    choice->tensor[TSR_A] = operand_of(a->value, &a->view);
    choice->tensor[TSR_B] = operand_of(b->value, &b->view);
    choice->tensor[TSR_C] = operand_of(target->value, &target->view);
    choice->space = tsr_index_space_make(*tsr_product_of(statement), &a->view.shape, &b->view.shape,
                                         statement->terms.at[0]->dtype, planner->machine->ranks);
    choose_split(planner, choice);
    choice->fetch = tsr_arena_alloc(arena, (size_t)choice->panels.stages, sizeof *choice->fetch);
    for (int stage = 0; stage < choice->panels.stages; stage++)
        for (int tensor = TSR_A; tensor <= TSR_B; tensor++)
            choice->fetch[stage][tensor] = plan_fetch(planner, choice, stage, tensor);
    plan_sums(planner, choice, statement);
    choice->note = describe(arena, choice);
    statement->choice = choice;
}

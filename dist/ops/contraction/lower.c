/* Lowering a placed contraction into one rank's steps. */
#include "dist/ops/contraction/choice.h"
#include "src/device/routine.h"

/* An operand in this rank's panel, if it was sent one, or else in its own block. */
static tsr_address locate_operand(tsr_planner *planner, const tsr_choice *choice, int stage, int tensor)
{
    const tsr_statement *fetch =
        choice->fetch[tsr_panels_cut(&choice->space, &choice->panels, tensor) ? stage : 0][tensor];
    if (fetch && tsr_layout_count(fetch->placement, planner->rank) > 0)
        return tsr_planner_address(planner, fetch->effects.at[0].value, &fetch->effects.at[0].view);
    return tsr_planner_address(planner, choice->tensor[tensor].value, &choice->tensor[tensor].view);
}

static tsr_address locate_sums(tsr_planner *planner, const tsr_choice *choice)
{
    tsr_view view = choice->sums.view;
    if (choice->split.merge == TSR_MERGE_SCATTER)
        tsr_view_select(&view, 0, tsr_layout_replica(choice->outputs, planner->rank).index);
    return tsr_planner_address(planner, choice->sums.value, &view);
}

static void set_geometry(tsr_contraction *out, const tsr_index_space *space, const tsr_share *share,
                         const tsr_address *address)
{
    struct tsr_place *places[] = {&out->a, &out->b, &out->c};
    tsr_indices *groups[] = {&out->rows, &out->columns, &out->inner, &out->batch};
    int64_t stride[TSR_MAX_INDICES][TSR_ROLES] = {{0}};
    for (int tensor = 0; tensor < TSR_ROLES; tensor++) {
        *places[tensor] = (struct tsr_place){address[tensor].buffer, address[tensor].offset};
        for (int axis = 0; axis < space->tensor[tensor].shape.ndim; axis++) {
            const int index = space->tensor[tensor].index[axis];
            stride[index][tensor] = address[tensor].stride[axis];
            places[tensor]->offset += share->lo[index] * stride[index][tensor];
        }
    }
    for (int index = 0; index < space->count; index++) {
        const int64_t extent = share->hi[index] - share->lo[index];
        tsr_indices *group = groups[tsr_group_of(space, index)];
        if (extent > 1)
            group->at[group->count++] =
                (tsr_index){extent, stride[index][TSR_A], stride[index][TSR_B], stride[index][TSR_C]};
    }
}

static tsr_scalar beta_of_stage(const tsr_statement *statement, int stage, tsr_dtype dtype)
{
    const tsr_choice *choice = statement->choice;
    if (stage > 0 && !tsr_panels_cut(&choice->space, &choice->panels, TSR_C))
        return (tsr_scalar){-1, tsr_op_identity(TSR_OP_MULTIPLY, dtype)};
    if (!tsr_product_of(statement)->accumulates || choice->store) return (tsr_scalar){.argument = -1};
    return statement->terms.at[TSR_PRODUCT_BETA]->scalar;
}

static void multiply(tsr_planner *planner, const tsr_statement *statement, int stage)
{
    const tsr_choice *choice = statement->choice;
    tsr_share share;
    if (!tsr_panel_share(&choice->space, &choice->split, &choice->panels, planner->rank, stage, &share)) return;
    const tsr_address address[] = {locate_operand(planner, choice, stage, TSR_A),
                                   locate_operand(planner, choice, stage, TSR_B), locate_sums(planner, choice)};
    const tsr_product *product = tsr_product_of(statement);
    tsr_contraction local = {statement->terms.at[0]->dtype, .conjugate_a = product->conjugate_a,
                             .conjugate_b = product->conjugate_b};
    set_geometry(&local, &choice->space, &share, address);
    const tsr_scalar scalars[] = {statement->terms.at[TSR_PRODUCT_ALPHA]->scalar,
                                  beta_of_stage(statement, stage, local.dtype)};
    tsr_step *step = tsr_step_routine(planner->keep, TSR_ROUTINE_CONTRACTION, &local, sizeof local, 2, scalars);
    step->bytes = tsr_contraction_bytes(&local);
    for (int tensor = 0; tensor < TSR_ROLES; tensor++) tsr_planner_use(planner, address[tensor].buffer);
    tsr_planner_add(planner, step);
}

static void begin_fetch(tsr_planner *planner, const tsr_choice *choice, int stage, tsr_lowering **pending)
{
    for (int tensor = TSR_A; tensor <= TSR_B; tensor++) {
        const tsr_statement *fetch = stage < choice->panels.stages ? choice->fetch[stage][tensor] : NULL;
        pending[tensor] = fetch ? tsr_lower_begin(planner, fetch) : NULL;
    }
}

static void merge(tsr_planner *planner, const tsr_choice *choice)
{
    tsr_share share;
    if (choice->split.everywhere && !tsr_split_share(&choice->space, &choice->split, planner->rank, &share))
        tsr_lower_fill(planner, choice->sums.value, (tsr_element){{0}});
    if (choice->split.merge == TSR_MERGE_ALLREDUCE) tsr_lower_allreduce(planner, choice->sums.value, TSR_OP_ADD);
    if (!choice->store) return;
    if (choice->split.merge == TSR_MERGE_ALLREDUCE) tsr_lower_finish_allreduces(planner);
    if (choice->fold) tsr_lower_end(planner, tsr_lower_begin(planner, choice->fold));
    tsr_lower_end(planner, tsr_lower_begin(planner, choice->store));
}

void tsr_contraction_lower(tsr_planner *planner, const tsr_statement *statement)
{
    const tsr_choice *choice = statement->choice;
    tsr_planner_note(planner, "%s", choice->note);
    planner->figures.kernels++;
    tsr_lowering *pending[2];
    begin_fetch(planner, choice, 0, pending);
    for (int stage = 0; stage < choice->panels.stages; stage++) {
        for (int tensor = TSR_A; tensor <= TSR_B; tensor++)
            if (pending[tensor]) tsr_lower_end(planner, pending[tensor]);
        begin_fetch(planner, choice, stage + 1, pending);
        multiply(planner, statement, stage);
    }
    merge(planner, choice);
}

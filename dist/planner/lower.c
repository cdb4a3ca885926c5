/* Lowering: a statement becomes an exchange, a launch over the cells that need no message, and one over the rest. */
#include "dist/planner/chain.h"
#include "dist/planner/phases.h"
#include "dist/planner/scatter.h"

struct tsr_lowering {
    const tsr_statement *statement;
    tsr_kernel kernel;
    tsr_scalar scalars[TSR_MAX_SCALARS];
    const tsr_address *addresses[TSR_MAX_SLOTS]; /* The addresses of loads change from cell to cell. */
    int load_count;
    const tsr_term *loads[TSR_MAX_SLOTS];
    int load_slots[TSR_MAX_SLOTS];
    TSR_LIST(tsr_cell) cells[2]; /* The first list has the local cells, and the second those that need messages. */
    tsr_messages *messages;
};

static tsr_code code_of_term(tsr_planner *planner, tsr_lowering *lowering, const tsr_term *term)
{
    tsr_kernel *kernel = &lowering->kernel;
    tsr_code code = {term->kind, term->op, term->dtype, 0, {0}};
    for (int i = 0; i < TSR_MAX_ARITY && term->argument[i]; i++)
        code.argument[i] = (uint8_t)tsr_statement_line(lowering->statement, term->argument[i]);
    if (term->kind == TSR_CODE_SCALAR) {
        code.slot = (uint8_t)kernel->scalar_count++;
        lowering->scalars[code.slot] = term->scalar;
    } else if (term->kind == TSR_CODE_INDEX) {
        code.slot = (uint8_t)kernel->slot_count++;
        tsr_address address = {-1, .offset = term->offset};
        memcpy(address.stride, term->stride, TSR_MAX_NDIM * sizeof *term->stride);
        lowering->addresses[code.slot] = tsr_arena_copy(planner->script.arena, &address, sizeof address);
    } else if (term->kind == TSR_CODE_LOAD) {
        code.slot = (uint8_t)kernel->slot_count++;
        lowering->loads[lowering->load_count] = term;
        lowering->load_slots[lowering->load_count++] = code.slot;
    }
    return code;
}

static tsr_address effect_address(tsr_planner *planner, const tsr_statement *statement, const tsr_effect *effect)
{
    const tsr_view view = tsr_effect_view(statement, effect);
    return tsr_planner_address(planner, effect->value, &view);
}

/* If `to` is not NULL, it stands for the address of the one effect. */
static tsr_lowering *encode(tsr_planner *planner, const tsr_statement *statement, const tsr_address *to)
{
    tsr_lowering *lowering = TSR_NEW(planner->script.arena, tsr_lowering, 1);
    tsr_kernel *kernel = &lowering->kernel;
    tsr_code *code = TSR_NEW(planner->keep, tsr_code, statement->terms.count + statement->effects.count);
    lowering->statement = statement;
    kernel->code = code;
    for (int i = 0; i < statement->terms.count; i++)
        code[kernel->code_count++] = code_of_term(planner, lowering, statement->terms.at[i]);
    for (int i = 0; i < statement->effects.count; i++) {
        const tsr_effect *effect = &statement->effects.at[i];
        const tsr_address address = to ? *to : effect_address(planner, statement, effect);
        lowering->addresses[kernel->slot_count] = tsr_arena_copy(planner->script.arena, &address, sizeof address);
        code[kernel->code_count++] = (tsr_code){effect->folds ? TSR_CODE_FOLD : TSR_CODE_STORE,
                                                effect->op,
                                                effect->term->dtype,
                                                (uint8_t)kernel->slot_count++,
                                                {(uint8_t)tsr_statement_line(statement, effect->term)}};
    }
    return lowering;
}

/* Cut a box by the fragments of each load from `load` on, until every load has one address in each part. */
static void cut(tsr_planner *planner, tsr_lowering *lowering, const tsr_need *needs, int load, const tsr_box *box,
                bool is_remote)
{
    if (load == lowering->load_count) {
        const tsr_cell cell = tsr_cell_make(planner->keep, &lowering->kernel, box->ndim, box->lo, box->hi,
                                            lowering->statement->folded, lowering->addresses);
        (void)TSR_PUSH(planner->keep, lowering->cells[is_remote], cell);
        return;
    }
    for (int i = 0; i < needs[load].fragments.count; i++) {
        const tsr_fragment *fragment = &needs[load].fragments.at[i];
        tsr_box part = *box;
        if (!tsr_box_intersect(&part, &fragment->box)) continue;
        lowering->addresses[lowering->load_slots[load]] = &fragment->address;
        cut(planner, lowering, needs, load + 1, &part, is_remote || fragment->is_remote);
    }
}

static void launch_cells(tsr_planner *planner, const tsr_lowering *lowering, bool is_remote)
{
    const bool alone = lowering->cells[0].count + lowering->cells[1].count == 1;
    const double earlier = is_remote ? tsr_cells_positions(lowering->cells[0].count, lowering->cells[0].at) : 0;
    const tsr_launch launch = {lowering->kernel, lowering->cells[is_remote].count, lowering->cells[is_remote].at,
                               alone && lowering->statement->folded, .earlier_positions = earlier};
    tsr_planner_launch(planner, &launch, lowering->scalars);
}

void tsr_reset_folds(tsr_planner *planner, const tsr_statement *statement)
{
    for (int i = 0; i < statement->effects.count; i++) {
        const tsr_effect *effect = &statement->effects.at[i];
        if (effect->folds) tsr_lower_fill(planner, effect->value, tsr_op_identity(effect->op, effect->term->dtype));
    }
}

/* A scattered store has fragments, as a load has, so it is listed after the loads. */
static void scatter_stores(tsr_planner *planner, tsr_lowering *lowering, const tsr_box *box, tsr_need *needs)
{
    const tsr_statement *statement = lowering->statement;
    for (int e = 0; e < statement->effects.count; e++) {
        const tsr_effect *effect = &statement->effects.at[e];
        if (effect->value < 0 || !planner->placed.at[effect->value].scattered_by) continue;
        tsr_scatter_fragments(planner, effect, box, &needs[lowering->load_count]);
        lowering->load_slots[lowering->load_count++] = lowering->kernel.slot_count - statement->effects.count + e;
    }
}

/* Each rank computes its box in each of the parts. */
static tsr_lowering *begin_parts(tsr_planner *planner, tsr_lowering *lowering, int part_count,
                                 const tsr_layout *const *parts)
{
    const int loads = lowering->load_count;
    tsr_need *needs = TSR_NEW(planner->script.arena, tsr_need, part_count * loads + lowering->statement->effects.count);
    for (int i = 0; i < part_count * loads; i++)
        needs[i] = (tsr_need){parts[i / loads], .load = lowering->loads[i % loads]};
    lowering->messages = tsr_exchange_begin(planner, part_count * loads, needs);
    for (int part = 0; part < part_count; part++) {
        tsr_box box;
        if (!tsr_layout_box(parts[part], planner->rank, &box)) continue;
        if (part_count == 1) scatter_stores(planner, lowering, &box, needs);
        cut(planner, lowering, &needs[(ptrdiff_t)part * loads], 0, &box, false);
    }
    if (lowering->cells[0].count + lowering->cells[1].count != 1) tsr_reset_folds(planner, lowering->statement);
    launch_cells(planner, lowering, false);
    return lowering;
}

tsr_lowering *tsr_lower_begin(tsr_planner *planner, const tsr_statement *statement)
{
    const tsr_effect *effect = &statement->effects.at[0];
    const tsr_layout *placement = statement->placement;
    if (!placement) placement = tsr_planner_holders(planner, effect->value, &effect->view);
    return begin_parts(planner, encode(planner, statement, NULL), 1, &placement);
}

void tsr_lower_end(tsr_planner *planner, tsr_lowering *lowering)
{
    tsr_messages_wait(planner, lowering->messages);
    launch_cells(planner, lowering, true);
}

void tsr_lower_gather(tsr_planner *planner, tsr_term *load, int count, const tsr_layout *const *parts,
                      const tsr_address *to)
{
    const tsr_statement *copy = tsr_statement_store(&planner->script, -1, &load->pieces[0].view, load);
    tsr_lower_end(planner, begin_parts(planner, encode(planner, copy, to), count, parts));
}

tsr_launch tsr_lower_box(tsr_planner *planner, const tsr_statement *kernel, const tsr_box *box,
                         tsr_readdressing *readdress, void *context, tsr_scalar *scalars)
{
    tsr_arena *arena = planner->script.arena;
    tsr_lowering *lowering = encode(planner, kernel, NULL);
    for (int e = 0, slot = lowering->kernel.slot_count - kernel->effects.count; e < kernel->effects.count;
         e++, slot++) {
        tsr_address *address = tsr_arena_copy(arena, lowering->addresses[slot], sizeof *address);
        readdress(context, kernel->effects.at[e].term->dtype, address);
        lowering->addresses[slot] = address;
    }
    tsr_need *needs = TSR_NEW(arena, tsr_need, lowering->load_count);
    for (int i = 0; i < lowering->load_count; i++) {
        const tsr_term *load = lowering->loads[i];
        for (const tsr_piece *piece = load->pieces; piece < load->pieces + load->piece_count; piece++) {
            tsr_fragment fragment = {piece->box, .address = tsr_planner_address(planner, piece->value, &piece->view)};
            readdress(context, load->dtype, &fragment.address);
            (void)TSR_PUSH(arena, needs[i].fragments, fragment);
        }
    }
    cut(planner, lowering, needs, 0, box, false);
    memcpy(scalars, lowering->scalars, (size_t)lowering->kernel.scalar_count * sizeof *scalars);
    return (tsr_launch){lowering->kernel, lowering->cells[0].count, lowering->cells[0].at,
                        .folds_overwrite = kernel->folded != 0};
}

tsr_kernel tsr_lower_code(tsr_planner *planner, const tsr_statement *kernel, tsr_scalar *scalars)
{
    const tsr_lowering *lowering = encode(planner, kernel, &(tsr_address){0});
    memcpy(scalars, lowering->scalars, (size_t)lowering->kernel.scalar_count * sizeof *scalars);
    return lowering->kernel;
}

void tsr_lower_fill(tsr_planner *planner, int value, tsr_element constant)
{
    tsr_script *script = &planner->script;
    const tsr_view whole = tsr_view_whole(&script->values.at[value].shape);
    tsr_term *term = tsr_term_scalar(script, script->values.at[value].dtype, (tsr_scalar){-1, constant});
    tsr_statement *fill = tsr_statement_store(script, value, &whole, term);
    fill->placement = planner->placed.at[value].layout;
    tsr_lower_end(planner, tsr_lower_begin(planner, fill));
}

bool tsr_fold_needs_allreduce(const tsr_planner *planner, const tsr_statement *statement, const tsr_layout *result)
{
    if (result->copies == 1) return false;
    const tsr_layout *placement = statement->placement;
    if (!planner->machine->like_devices || result->holders > placement->holders) return true;
    for (int axis = 0; axis < statement->shape.ndim; axis++)
        if (statement->folded >> axis & 1 && placement->least.extent[axis] < statement->shape.extent[axis]) return true;
    return false;
}

void tsr_combine_folds(tsr_planner *planner, const tsr_statement *statement)
{
    for (int i = 0; i < statement->effects.count; i++) {
        const tsr_effect *effect = &statement->effects.at[i];
        if (!effect->folds || !tsr_fold_needs_allreduce(planner, statement, planner->placed.at[effect->value].layout))
            continue;
        /* Of the ranks that folded the same positions, only the first contributes. */
        if (tsr_layout_replica(statement->placement, planner->rank).index > 0 &&
            tsr_layout_count(statement->placement, planner->rank) > 0)
            tsr_lower_fill(planner, effect->value, tsr_op_identity(effect->op, effect->term->dtype));
        tsr_lower_allreduce(planner, effect->value, effect->op);
    }
}

void tsr_lower_kernel(tsr_planner *planner, const tsr_statement *kernel)
{
    tsr_lowering *lowering = tsr_lower_begin(planner, kernel);
    tsr_lower_end(planner, lowering);
    planner->figures.kernels += lowering->cells[0].count + lowering->cells[1].count > 0;
    tsr_combine_folds(planner, kernel);
}

void tsr_lower_statements(tsr_planner *planner)
{
    for (int i = 0, chains = 0; i < planner->script.statements.count; i++) {
        if (chains < planner->chains.count && planner->chains.at[chains].first == i) {
            tsr_lower_chain(planner, &planner->chains.at[chains]);
            i += planner->chains.at[chains++].count - 1;
            continue;
        }
        const tsr_statement *statement = planner->script.statements.at[i];
        if (tsr_uses_partial(planner, statement)) tsr_lower_finish_allreduces(planner);
        tsr_note_statement(planner, statement);
        const tsr_operation *operation = tsr_statement_is_kernel(statement)
                                             ? tsr_operation_for_kernel(planner->script.arena, planner, statement)
                                             : statement->node->operation;
        if (operation)
            operation->lower(planner, statement);
        else
            tsr_lower_kernel(planner, statement);
    }
    tsr_lower_finish_allreduces(planner);
}

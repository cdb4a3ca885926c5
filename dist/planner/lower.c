/* Lowering: a statement becomes an exchange, a launch over the cells that need no message, and one over the rest. */
#include "dist/ops/contraction/contraction.h"
#include "dist/ops/exact_sum/exact.h"
#include "dist/planner/exchange.h"
#include "dist/planner/messages.h"
#include "dist/planner/phases.h"

struct tsr_lowering {
    const tsr_statement *statement;
    tsr_kernel kernel;
    tsr_scalar scalars[TSR_MAX_SCALARS];
    const tsr_address *addresses[TSR_MAX_SLOTS]; /* those of the loads change from cell to cell */
    int load_count;
    const tsr_term *loads[TSR_MAX_SLOTS];
    int load_slots[TSR_MAX_SLOTS];
    TSR_LIST(tsr_cell) cells[2]; /* local, then remote */
    tsr_messages *messages;
};

static int line_of(const tsr_statement *statement, const tsr_term *term)
{
    int line = 0;
    while (statement->terms.at[line] != term) line++;
    return line;
}

static tsr_code code_of_term(tsr_planner *planner, tsr_lowering *lowering, const tsr_term *term)
{
    tsr_kernel *kernel = &lowering->kernel;
    tsr_code code = {term->kind, term->op, term->dtype, 0, {0}};
    for (int i = 0; i < TSR_MAX_ARITY && term->argument[i]; i++)
        code.argument[i] = (uint8_t)line_of(lowering->statement, term->argument[i]);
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

/* A reshape's block is an unbroken range of its row-major elements. This is the number of the first. */
static int64_t first_element(const tsr_layout *layout, int rank)
{
    tsr_box box;
    int64_t stride[TSR_MAX_NDIM];
    tsr_layout_box(layout, rank, &box);
    tsr_shape_strides(&layout->shape, TSR_ROW_MAJOR, stride);
    int64_t first = 0;
    for (int axis = 0; axis < box.ndim; axis++) first += box.lo[axis] * stride[axis];
    return first;
}

static tsr_address effect_address(tsr_planner *planner, const tsr_statement *statement, const tsr_effect *effect)
{
    if (statement->kind == TSR_STATEMENT_RESHAPE) {
        tsr_address address = {tsr_planner_buffer_of(planner, effect->value),
                               .offset = -first_element(planner->placed.at[effect->value].layout, planner->rank)};
        tsr_shape_strides(&statement->shape, TSR_ROW_MAJOR, address.stride);
        return address;
    }
    tsr_view view = effect->view;
    for (int axis = 0; effect->folds && axis < statement->shape.ndim; axis++)
        if (statement->folded >> axis & 1) tsr_view_insert(&view, axis, statement->shape.extent[axis]);
    return tsr_planner_address(planner, effect->value, &view);
}

static tsr_lowering *encode(tsr_planner *planner, const tsr_statement *statement)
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
        const tsr_address address = effect_address(planner, statement, effect);
        lowering->addresses[kernel->slot_count] = tsr_arena_copy(planner->script.arena, &address, sizeof address);
        code[kernel->code_count++] = (tsr_code){effect->folds ? TSR_CODE_FOLD : TSR_CODE_STORE,
                                                effect->op,
                                                effect->term->dtype,
                                                (uint8_t)kernel->slot_count++,
                                                {(uint8_t)line_of(statement, effect->term)}};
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

/* One of the at most 2 * ndim - 1 boxes that make up a rank's row-major range of `shape`. */
struct range_part {
    const tsr_layout *result;
    const tsr_shape *shape;
    int part;
};

/* The range climbs from its start to ever longer whole rows, one axis a part, and then descends to its end. */
static void range_part_box(const void *rule, int rank, tsr_box *box)
{
    const struct range_part *range = rule;
    const int ndim = box->ndim;
    int64_t stride[TSR_MAX_NDIM];
    tsr_shape_strides(range->shape, TSR_ROW_MAJOR, stride);
    int64_t at = first_element(range->result, rank);
    const int64_t end = at + tsr_layout_count(range->result, rank);
    *box = tsr_box_whole(range->shape);
    for (int part = 0; part <= range->part && ndim > 0; part++) {
        const int axis = part < ndim ? ndim - 1 - part : part - ndim + 1;
        const int64_t index = at / stride[axis] % range->shape->extent[axis];
        int64_t count = at % stride[axis] == 0 ? (end - at) / stride[axis] : 0;
        if (part < ndim - 1) count = index == 0 ? 0 : tsr_min64(count, range->shape->extent[axis] - index);
        for (int outer = 0; part == range->part && outer <= axis; outer++) {
            box->lo[outer] = at / stride[outer] % range->shape->extent[outer];
            box->hi[outer] = box->lo[outer] + (outer < axis ? 1 : count);
        }
        at += count * stride[axis];
    }
    if (ndim == 0 && at == end) box->ndim = -1;
}

/* The boxes that each rank computes: one, or for a reshape several. Returns how many. */
static int find_parts(tsr_planner *planner, const tsr_statement *statement, const tsr_layout **parts)
{
    const tsr_effect *effect = &statement->effects.at[0];
    if (statement->kind != TSR_STATEMENT_RESHAPE) {
        parts[0] =
            statement->placement ? statement->placement : tsr_planner_holders(planner, effect->value, &effect->view);
        return 1;
    }
    const int count = statement->shape.ndim ? 2 * statement->shape.ndim - 1 : 1;
    for (int part = 0; part < count; part++) {
        const struct range_part rule = {planner->placed.at[effect->value].layout, &statement->shape, part};
        parts[part] = tsr_planner_layout(planner, tsr_layout_from_rule(planner->machine->ranks, &statement->shape,
                                                                       TSR_ROW_MAJOR, range_part_box, &rule));
    }
    return count;
}

static void launch_cells(tsr_planner *planner, const tsr_lowering *lowering, bool is_remote)
{
    const bool alone = lowering->cells[0].count + lowering->cells[1].count == 1;
    const double earlier = is_remote ? tsr_cells_positions(lowering->cells[0].count, lowering->cells[0].at) : 0;
    const tsr_launch launch = {lowering->kernel, lowering->cells[is_remote].count, lowering->cells[is_remote].at,
                               alone && lowering->statement->folded, earlier};
    tsr_planner_launch(planner, &launch, lowering->scalars);
}

static void reset_folds(tsr_planner *planner, const tsr_statement *statement)
{
    for (int i = 0; i < statement->effects.count; i++) {
        const tsr_effect *effect = &statement->effects.at[i];
        if (effect->folds) tsr_lower_fill(planner, effect->value, tsr_op_identity(effect->op, effect->term->dtype));
    }
}

tsr_lowering *tsr_lower_begin(tsr_planner *planner, const tsr_statement *statement)
{
    tsr_lowering *lowering = encode(planner, statement);
    const tsr_layout *parts[2 * TSR_MAX_NDIM];
    const int part_count = find_parts(planner, statement, parts);
    const int loads = lowering->load_count;
    tsr_need *needs = TSR_NEW(planner->script.arena, tsr_need, part_count * loads);
    for (int i = 0; i < part_count * loads; i++)
        needs[i] = (tsr_need){parts[i / loads], .load = lowering->loads[i % loads]};
    lowering->messages = tsr_exchange_begin(planner, part_count * loads, needs);
    for (int part = 0; part < part_count; part++) {
        tsr_box box;
        if (tsr_layout_box(parts[part], planner->rank, &box))
            cut(planner, lowering, &needs[(ptrdiff_t)part * loads], 0, &box, false);
    }
    if (lowering->cells[0].count + lowering->cells[1].count != 1) reset_folds(planner, statement);
    launch_cells(planner, lowering, false);
    return lowering;
}

void tsr_lower_end(tsr_planner *planner, tsr_lowering *lowering)
{
    tsr_messages_wait(planner, lowering->messages);
    launch_cells(planner, lowering, true);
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

/* Whether some rank holds a block of a fold's result that it cannot compute alone, with the same bits as its replicas.
 */
static bool needs_allreduce(const tsr_planner *planner, const tsr_statement *statement, const tsr_layout *result)
{
    if (result->copies == 1) return false;
    if (!planner->machine->uniform) return true;
    for (int rank = 0; rank < result->ranks; rank++) {
        tsr_box box;
        if (tsr_layout_count(result, rank) == 0) continue;
        if (!tsr_layout_box(statement->placement, rank, &box)) return true;
        for (int axis = 0; axis < box.ndim; axis++)
            if (statement->folded >> axis & 1 && box.hi[axis] - box.lo[axis] < statement->shape.extent[axis])
                return true;
    }
    return false;
}

static void combine_folds(tsr_planner *planner, const tsr_statement *statement)
{
    for (int i = 0; i < statement->effects.count; i++) {
        const tsr_effect *effect = &statement->effects.at[i];
        if (!effect->folds || !needs_allreduce(planner, statement, planner->placed.at[effect->value].layout)) continue;
        /* Of the ranks that folded the same positions, one speaks for all. */
        if (tsr_layout_replica(statement->placement, planner->rank).index > 0 &&
            tsr_layout_count(statement->placement, planner->rank) > 0)
            tsr_lower_fill(planner, effect->value, tsr_op_identity(effect->op, effect->term->dtype));
        tsr_lower_allreduce(planner, effect->value, effect->op);
    }
}

static void lower_literal(tsr_planner *planner, const tsr_statement *statement)
{
    const int buffer = tsr_planner_buffer_of(planner, statement->effects.at[0].value);
    tsr_planner_use(planner, buffer);
    tsr_planner_add(planner, tsr_step_literal(planner->keep, buffer, statement->node->first_scalar,
                                              planner->buffers.at[buffer].bytes));
}

static void lower_kernel(tsr_planner *planner, const tsr_statement *statement)
{
    tsr_lowering *lowering = tsr_lower_begin(planner, statement);
    tsr_lower_end(planner, lowering);
    planner->figures.kernels += lowering->cells[0].count + lowering->cells[1].count > 0;
    combine_folds(planner, statement);
}

static void lower_statement(tsr_planner *planner, const tsr_statement *statement)
{
    if (statement->kind == TSR_STATEMENT_CONTRACT) {
        tsr_contraction_lower(planner, statement);
    } else if (statement->kind == TSR_STATEMENT_LITERAL) {
        lower_literal(planner, statement);
    } else if (planner->machine->reproducible) {
        tsr_exact_lower(planner, statement, lower_kernel);
    } else {
        lower_kernel(planner, statement);
    }
}

void tsr_lower_statements(tsr_planner *planner)
{
    for (int i = 0; i < planner->script.statements.count; i++) {
        const tsr_statement *statement = planner->script.statements.at[i];
        if (tsr_uses_partial(planner, statement)) tsr_lower_finish_allreduces(planner);
        tsr_note_statement(planner, statement);
        lower_statement(planner, statement);
    }
    tsr_lower_finish_allreduces(planner);
}

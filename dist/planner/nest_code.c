/* Joining the kernels of a nest into one piece of code, and lowering that. A load of what an earlier kernel wrote or
 * loaded becomes the line that already holds it. */
#include "dist/planner/nest.h"
#include "dist/planner/phases.h"

static const tsr_shape *shape_of(const tsr_nest_code *nest)
{
    return &nest->members.at[0]->shape;
}

static int add_line(tsr_planner *planner, tsr_nest_code *nest, tsr_code line)
{
    return TSR_PUSH(planner->script.arena, nest->lines, line);
}

static uint8_t add_slot(tsr_planner *planner, tsr_nest_code *nest, const tsr_nest_use *use)
{
    tsr_arena *arena = planner->script.arena;
    const tsr_nest_slot slot = {use->value, .view = tsr_arena_copy(arena, &use->view, sizeof use->view)};
    return (uint8_t)TSR_PUSH(arena, nest->slots, slot);
}

/* The use of these elements, which has no line if it is new. It is NULL if memory that is written would be used through
 * two views, or a fold before its last row. */
static tsr_nest_use *find_use(tsr_planner *planner, tsr_nest_code *nest, int value, tsr_view view, const int *to,
                              bool writes)
{
    tsr_view_rearrange(&view, shape_of(nest), to);
    tsr_nest_use *found = NULL;
    for (tsr_nest_use *use = nest->uses.at; use < nest->uses.at + nest->uses.count; use++) {
        if (planner->placed.at[use->value].home != planner->placed.at[value].home) continue;
        const bool is_same = tsr_view_equal(&use->view, &view);
        if (use->is_unfinished || (!is_same && (writes || use->effect))) return NULL;
        if (is_same) found = use;
    }
    if (found) return found;
    const int at = TSR_PUSH(planner->script.arena, nest->uses, (tsr_nest_use){value, view, .line = -1});
    return &nest->uses.at[at];
}

static int add_load(tsr_planner *planner, tsr_nest_code *nest, tsr_term *load, const int *to)
{
    if (load->piece_count != 1) return -1;
    tsr_nest_use *use = find_use(planner, nest, load->pieces->value, load->pieces->view, to, false);
    if (!use) return -1;
    if (use->line >= 0) return use->line;
    (void)TSR_PUSH(planner->script.arena, nest->loads, load);
    const tsr_code line = {TSR_CODE_LOAD, .dtype = load->dtype, .slot = add_slot(planner, nest, use)};
    return use->line = add_line(planner, nest, line);
}

/* The line of a term whose arguments are at `lines`, or -1. */
static int add_term(tsr_planner *planner, tsr_nest_code *nest, const tsr_statement *kernel, tsr_term *term,
                    const int *to, const int *lines)
{
    tsr_arena *arena = planner->script.arena;
    tsr_code line = {term->kind, term->op, term->dtype, 0, {0}};
    switch (term->kind) {
    case TSR_CODE_LOAD: return add_load(planner, nest, term, to);
    case TSR_CODE_APPLY:
        for (int i = 0; i < TSR_MAX_ARITY && term->argument[i]; i++)
            line.argument[i] = (uint8_t)lines[tsr_statement_line(kernel, term->argument[i])];
        return add_line(planner, nest, line);
    case TSR_CODE_SCALAR:
        line.slot = (uint8_t)TSR_PUSH(arena, nest->scalars, term->scalar);
        return add_line(planner, nest, line);
    case TSR_CODE_INDEX: {
        tsr_address *index = tsr_arena_copy(arena, &(tsr_address){-1, .offset = term->offset}, sizeof *index);
        for (int axis = 0; axis < kernel->shape.ndim; axis++)
            if (to[axis] >= 0) index->stride[to[axis]] = term->stride[axis];
        line.slot = (uint8_t)TSR_PUSH(arena, nest->slots, (tsr_nest_slot){-1, .index = index});
        return add_line(planner, nest, line);
    }
    default: return -1;
    }
}

/* A fold of everything folds each row first. */
static bool add_effect(tsr_planner *planner, tsr_nest_code *nest, const tsr_statement *kernel, const tsr_effect *effect,
                       const int *to, int line)
{
    uint32_t folded = 0;
    for (int axis = 0; axis < kernel->shape.ndim; axis++)
        if (effect->folds && kernel->folded >> axis & 1 && to[axis] >= 0) folded |= 1U << to[axis];
    const uint32_t along = folded & nest->inner_axes, across = folded & nest->row_axes;
    if ((effect->folds && !folded) || (along && along != nest->inner_axes) || (across && across != nest->row_axes))
        return false;
    if (along) {
        if (!across && tsr_fold_needs_allreduce(planner, kernel, planner->placed.at[effect->value].layout))
            return false;
        line = add_line(planner, nest,
                        (tsr_code){TSR_CODE_APPLY, effect->op, effect->term->dtype, .argument = {(uint8_t)line}});
        nest->folds_row[line] = true;
    }
    tsr_nest_use *use = find_use(planner, nest, effect->value, tsr_effect_view(kernel, effect), to, true);
    if (!use || (across && use->line >= 0)) return false;
    use->line = line;
    use->effect = effect;
    use->is_unfinished = across != 0;
    return true;
}

/* Whether the code stays within a kernel's limits if all that is written is stored. */
static bool has_room(const tsr_nest_code *nest, const tsr_statement *kernel)
{
    int results = kernel->effects.count, slots = nest->slots.count, scalars = nest->scalars.count;
    for (int i = 0; i < nest->uses.count; i++) results += nest->uses.at[i].effect != NULL;
    for (int i = 0; i < kernel->terms.count; i++) {
        slots += kernel->terms.at[i]->kind == TSR_CODE_LOAD || kernel->terms.at[i]->kind == TSR_CODE_INDEX;
        scalars += kernel->terms.at[i]->kind == TSR_CODE_SCALAR;
    }
    const int lines = nest->lines.count + kernel->terms.count + kernel->effects.count + results;
    return nest->members.count < TSR_MOST_NESTED && lines <= TSR_MAX_CODE && slots + results <= TSR_MAX_SLOTS &&
           scalars <= TSR_MAX_SCALARS;
}

bool tsr_nest_add(tsr_planner *planner, tsr_nest_code *nest, const tsr_statement *kernel, const int *to)
{
    if (!has_room(nest, kernel)) return false;
    (void)TSR_PUSH(planner->script.arena, nest->members, kernel);
    int lines[TSR_MAX_CODE];
    for (int i = 0; i < kernel->terms.count; i++) {
        lines[i] = add_term(planner, nest, kernel, kernel->terms.at[i], to, lines);
        if (lines[i] < 0) return false;
    }
    for (const tsr_effect *effect = kernel->effects.at; effect < kernel->effects.at + kernel->effects.count; effect++)
        if (!add_effect(planner, nest, kernel, effect, to, lines[tsr_statement_line(kernel, effect->term)]))
            return false;
    return true;
}

static bool outlasts(const tsr_planner *planner, const tsr_nest_code *nest, int value, const int *users)
{
    int members = 0;
    for (int i = 0; i < nest->members.count; i++)
        members += tsr_statement_reads(nest->members.at[i], value) || tsr_statement_writes(nest->members.at[i], value);
    const tsr_value *stored = &planner->script.values.at[value];
    return stored->store || stored->kept || planner->placed.at[value].has_twin || members < users[value];
}

static void mark_needed(const tsr_planner *planner, tsr_nest_code *nest, const int *users)
{
    for (int i = 0; i < nest->members.count; i++)
        for (int e = 0; e < nest->members.at[i]->effects.count; e++) {
            const int value = nest->members.at[i]->effects.at[e].value;
            if (i + 1 < nest->members.count && !outlasts(planner, nest, value, users)) continue;
            for (tsr_nest_use *use = nest->uses.at; use < nest->uses.at + nest->uses.count; use++)
                use->is_needed |= planner->placed.at[use->value].home == planner->placed.at[value].home;
        }
}

static bool is_stored(const tsr_nest_use *use)
{
    return use->is_needed || use->is_unfinished;
}

static const char *note_nest(tsr_planner *planner, const tsr_nest_code *nest)
{
    const char *unstored = "";
    for (int i = 0; i < nest->members.count && planner->writes_notes; i++)
        for (int e = 0; e < nest->members.at[i]->effects.count; e++) {
            const tsr_effect *effect = &nest->members.at[i]->effects.at[e];
            bool reaches_memory = false;
            for (int u = 0; u < nest->uses.count; u++)
                reaches_memory |= nest->uses.at[u].effect == effect && is_stored(&nest->uses.at[u]);
            if (!reaches_memory)
                unstored = tsr_arena_format(planner->script.arena, "%s%s v%d", unstored,
                                            *unstored ? "," : ", without storing", effect->value);
        }
    tsr_planner_note(planner, "the next %d kernels run as one over the rows of %s%s", nest->members.count,
                     tsr_shape_text(shape_of(nest)).text, unstored);
    const char *label = planner->notes.at[planner->notes.count - 1].text;
    for (int i = 0; i < nest->members.count; i++) tsr_note_statement(planner, nest->members.at[i]);
    return label;
}

static void add_step(tsr_planner *planner, const tsr_nest_code *nest, const tsr_box *box, const char *label)
{
    const tsr_code *code = tsr_arena_copy(planner->keep, nest->lines.at, (size_t)nest->lines.count * sizeof *code);
    tsr_nest problem = {.kernel = {nest->lines.count, nest->slots.count, nest->scalars.count, code}};
    memcpy(problem.folds_row, nest->folds_row, sizeof problem.folds_row);
    const tsr_address *addresses[TSR_MAX_SLOTS];
    for (int i = 0; i < nest->slots.count; i++) {
        const tsr_nest_slot *slot = &nest->slots.at[i];
        addresses[i] = slot->index;
        if (slot->value < 0) continue;
        const tsr_address address = tsr_planner_address(planner, slot->value, slot->view);
        addresses[i] = tsr_arena_copy(planner->script.arena, &address, sizeof address);
        tsr_planner_use(planner, address.buffer);
    }
    /* A store of one element a row says nothing about the order in which the loops should go. */
    tsr_kernel ordering = problem.kernel;
    for (int i = ordering.code_count - 1; i >= 0; i--)
        if (code[i].kind == TSR_CODE_STORE && !(tsr_moving_axes(nest->slots.at[code[i].slot].view) & nest->inner_axes))
            ordering.code_count = i;
    problem.cell = tsr_cell_make(planner->keep, &ordering, box->ndim, box->lo, box->hi, nest->inner_axes, addresses);
    tsr_step *step = tsr_step_routine(planner->keep, TSR_ROUTINE_NEST, &problem, sizeof problem, nest->scalars.count,
                                      nest->scalars.at);
    step->bytes = tsr_launch_bytes(&(tsr_launch){problem.kernel, 1, .cells = &problem.cell});
    tsr_planner_add(planner, step);
    step->label = label;
    planner->cell_count++;
    planner->figures.kernels++;
}

static void lower(tsr_planner *planner, const tsr_statement *statement)
{
    const tsr_nest_code *nest = statement->choice;
    const char *label = note_nest(planner, nest);
    tsr_box box;
    const bool has_rows = tsr_layout_box(statement->placement, planner->rank, &box);
    if (has_rows) add_step(planner, nest, &box, label);
    for (int i = 0; i < nest->members.count; i++) {
        if (!has_rows) tsr_reset_folds(planner, nest->members.at[i]);
        tsr_combine_folds(planner, nest->members.at[i]);
    }
}

tsr_statement *tsr_nest_finish(tsr_planner *planner, tsr_nest_code *nest, const int *users)
{
    static const tsr_operation operation = {"nest", .lower = lower};
    static const tsr_node node = {.operation = &operation};
    tsr_arena *arena = planner->script.arena;
    tsr_statement *statement = TSR_NEW(arena, tsr_statement, 1);
    *statement = (tsr_statement){&node, *shape_of(nest), .placement = nest->members.at[0]->placement, .choice = nest};
    for (int i = 0; i < nest->loads.count; i++) (void)TSR_PUSH(arena, statement->terms, nest->loads.at[i]);
    mark_needed(planner, nest, users);
    for (int wide = 1; wide >= 0; wide--)
        for (const tsr_nest_use *use = nest->uses.at; use < nest->uses.at + nest->uses.count; use++) {
            if (!is_stored(use) || ((tsr_moving_axes(&use->view) & nest->inner_axes) != 0) != wide) continue;
            const tsr_code line = {use->is_unfinished ? TSR_CODE_FOLD : TSR_CODE_STORE,
                                   use->is_unfinished ? use->effect->op : 0,
                                   use->effect->term->dtype,
                                   add_slot(planner, nest, use),
                                   {(uint8_t)use->line}};
            add_line(planner, nest, line);
            (void)TSR_PUSH(arena, statement->effects, *use->effect);
        }
    return statement;
}

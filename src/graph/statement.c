#include "src/graph/statement.h"

#include "src/graph/operation.h"

int tsr_script_value(tsr_script *script, tsr_dtype dtype, const tsr_shape *shape)
{
    return TSR_PUSH(script->arena, script->values, (tsr_value){.dtype = dtype, .shape = *shape});
}

static tsr_term *new_term(tsr_script *script, tsr_term term)
{
    term.cost.code++;
    return tsr_arena_copy(script->arena, &term, sizeof term);
}

tsr_term *tsr_term_pieces(tsr_script *script, int count, const tsr_piece *pieces)
{
    return new_term(script, (tsr_term){TSR_CODE_LOAD, script->values.at[pieces[0].value].dtype, .piece_count = count,
                                       .pieces = pieces, .cost.slots = 1});
}

tsr_term *tsr_term_load(tsr_script *script, int value, const tsr_view *view)
{
    const tsr_piece piece = {tsr_box_whole(&view->shape), value, *view};
    return tsr_term_pieces(script, 1, tsr_arena_copy(script->arena, &piece, sizeof piece));
}

tsr_term *tsr_term_of_ref(tsr_script *script, const tsr_ref *ref)
{
    if (ref->value >= 0) return tsr_term_load(script, ref->value, &ref->view);
    return tsr_term_scalar(script, ref->dtype, (tsr_scalar){.argument = ref->scalar});
}

tsr_term *tsr_term_index(tsr_script *script, int64_t offset, const int64_t *stride)
{
    stride = tsr_arena_copy(script->arena, stride, TSR_MAX_NDIM * sizeof *stride);
    return new_term(script, (tsr_term){TSR_CODE_INDEX, TSR_INT64, .offset = offset, .stride = stride, .cost.slots = 1});
}

tsr_term *tsr_term_scalar(tsr_script *script, tsr_dtype dtype, tsr_scalar scalar)
{
    return new_term(script, (tsr_term){TSR_CODE_SCALAR, dtype, .scalar = scalar, .cost.scalars = 1});
}

tsr_term *tsr_term_apply(tsr_script *script, tsr_op op, tsr_dtype dtype, tsr_term *const *arguments)
{
    if (op == TSR_OP_CAST && arguments[0]->dtype == dtype) return arguments[0];
    tsr_term term = {TSR_CODE_APPLY, dtype, .op = op};
    for (int i = 0; i < tsr_op_arity(op); i++) {
        term.argument[i] = arguments[i];
        term.cost.code += arguments[i]->cost.code;
        term.cost.slots += arguments[i]->cost.slots;
        term.cost.scalars += arguments[i]->cost.scalars;
    }
    return new_term(script, term);
}

bool tsr_term_loads_through(const tsr_term *term, const tsr_view *view)
{
    return term->piece_count == 1 && tsr_view_equal(&term->pieces[0].view, view);
}

bool tsr_term_may_read(const tsr_term *term, int value, const tsr_view *view)
{
    for (int i = 0; i < term->piece_count; i++) {
        if (term->pieces[i].value != value) continue;
        tsr_view read = term->pieces[i].view;
        tsr_view_crop(&read, &term->pieces[i].box);
        if (tsr_view_may_overlap(&read, view)) return true;
    }
    return false;
}

bool tsr_term_clashes(const tsr_term *term, const tsr_effect *store)
{
    return tsr_term_may_read(term, store->value, &store->view) && !tsr_term_loads_through(term, &store->view);
}

tsr_statement *tsr_statement_store(tsr_script *script, int value, const tsr_view *view, tsr_term *term)
{
    tsr_statement *statement = TSR_NEW(script->arena, tsr_statement, 1);
    statement->shape = view->shape;
    const tsr_effect store = {.term = term, .value = value, .view = *view};
    statement->effects.at = tsr_arena_copy(script->arena, &store, sizeof store);
    statement->effects.count = statement->effects.capacity = 1;
    if (term) tsr_statement_refresh(script, statement);
    return statement;
}

static void list_term(tsr_script *script, tsr_statement *statement, tsr_term *term)
{
    if (!term || term->listed) return;
    for (int i = 0; i < TSR_MAX_ARITY; i++) list_term(script, statement, term->argument[i]);
    (void)TSR_PUSH(script->arena, statement->terms, term);
    term->listed = true;
}

void tsr_statement_refresh(tsr_script *script, tsr_statement *statement)
{
    statement->terms.count = 0;
    for (int i = 0; i < statement->effects.count; i++) list_term(script, statement, statement->effects.at[i].term);
    for (int i = 0; i < statement->terms.count; i++) statement->terms.at[i]->listed = false;
}

tsr_view tsr_effect_view(const tsr_statement *kernel, const tsr_effect *effect)
{
    tsr_view view = effect->view;
    for (int axis = 0; effect->folds && axis < kernel->shape.ndim; axis++)
        if (kernel->folded >> axis & 1) tsr_view_insert(&view, axis, kernel->shape.extent[axis]);
    return view;
}

int tsr_statement_line(const tsr_statement *kernel, const tsr_term *term)
{
    int line = 0;
    while (kernel->terms.at[line] != term) line++;
    return line;
}

bool tsr_statement_reads(const tsr_statement *statement, int value)
{
    TSR_EACH_PIECE (piece, statement)
        if (piece->value == value) return true;
    return false;
}

bool tsr_statement_writes(const tsr_statement *statement, int value)
{
    for (int i = 0; i < statement->effects.count; i++)
        if (statement->effects.at[i].value == value) return true;
    return false;
}

static bool uses_results_of(const tsr_statement *user, const tsr_statement *writer)
{
    for (int i = 0; i < writer->effects.count; i++) {
        const int value = writer->effects.at[i].value;
        if (tsr_statement_reads(user, value) || tsr_statement_writes(user, value)) return true;
    }
    return false;
}

bool tsr_statement_may_fail(const tsr_statement *statement)
{
    return statement->node && statement->node->operation->may_fail;
}

bool tsr_statements_conflict(const tsr_statement *a, const tsr_statement *b)
{
    return tsr_statement_may_fail(a) || tsr_statement_may_fail(b) || uses_results_of(a, b) || uses_results_of(b, a);
}

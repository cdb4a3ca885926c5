/* Inlining: a reader takes over the expression of a temporary, seen through the view by which it read it.
 * A temporary whose readers have all done so is then pruned. */
#include "src/fusion/passes.h"
#include "src/fusion/terms.h"

/* Past this many pieces, storing a copy is cheaper than cutting every reader into cells. */
enum { MOST_PIECES = 64 };

struct usage {
    int reads, writes;
    int last_write;            /* It is the number, plus 1, of the latest statement so far that writes the value. */
    tsr_statement *definition; /* It is the only writer of this temporary, once that has been passed. */
    int passes;                /* It comes after this many passes over memory that cannot be one kernel. */
    uint64_t signature;        /* It is that of the latest writer, if this is a new value with several uses. */
    int superseded_at;         /* It is like `last_write`, for the writers of later states of a time loop. */
};

struct inliner {
    tsr_script *script;
    struct usage *usage;
    const tsr_effect *store; /* This is the reader's store, or NULL if it writes a new value. */
    struct tsr_cost budget;
    TSR_LIST(tsr_term *) cutters; /* These are the loads of several pieces that the reader has taken in. */
};

/* Whether putting off statement `number` would hold the state of an earlier time step. Inlined, `s = s + u[0]` would
 * hold the `u` of every step until the last. A whole copy takes as much memory as the state that it would free. */
static bool holds_old_state(const struct inliner *inliner, const tsr_statement *kernel, int number)
{
    const bool is_copy = kernel->effects.at[0].term->piece_count == 1;
    TSR_EACH_PIECE (piece, kernel) {
        const int64_t held = tsr_shape_count(&inliner->script->values.at[piece->value].shape);
        if (inliner->usage[piece->value].superseded_at > number &&
            !(is_copy && tsr_shape_count(&kernel->shape) >= held))
            return true;
    }
    return false;
}

/* The expression of a temporary, if it would still give the same values now. */
static tsr_term *expression_of(const struct inliner *inliner, int value)
{
    const struct usage *usage = &inliner->usage[value];
    const tsr_statement *definition = usage->definition;
    if (!definition || !tsr_statement_is_kernel(definition) || definition->folded) return NULL;
    if (!tsr_view_is_whole(&definition->effects.at[0].view, &inliner->script->values.at[value].shape)) return NULL;
    TSR_EACH_PIECE (piece, definition)
        if (inliner->usage[piece->value].last_write > usage->last_write) return NULL;
    return holds_old_state(inliner, definition, usage->last_write) ? NULL : definition->effects.at[0].term;
}

/* Add the parts of `load`, which defines the value that `outer` reads, to `pieces`. Returns how many there are. */
static int compose_pieces(const tsr_piece *outer, const tsr_term *load, tsr_piece *pieces)
{
    int count = 0;
    for (int i = 0; i < load->piece_count; i++) {
        const tsr_piece *inner = &load->pieces[i];
        tsr_box box = outer->box;
        if (tsr_view_preimage(&outer->view, &inner->box, &box))
            pieces[count++] = (tsr_piece){box, inner->value, tsr_view_compose(&outer->view, &inner->view)};
    }
    return count;
}

static tsr_term *compose(tsr_script *script, const tsr_piece *outer, tsr_term *term)
{
    if (term->kind == TSR_CODE_LOAD) {
        tsr_piece *pieces = TSR_NEW(script->arena, tsr_piece, term->piece_count);
        return tsr_term_pieces(script, compose_pieces(outer, term, pieces), pieces);
    }
    if (term->kind == TSR_CODE_INDEX) {
        int64_t offset = term->offset;
        int64_t stride[TSR_MAX_NDIM] = {0};
        tsr_view_address(&outer->view, term->stride, &offset, stride);
        return tsr_term_index(script, offset, stride);
    }
    if (term->kind == TSR_CODE_SCALAR) return term;
    tsr_term *arguments[TSR_MAX_ARITY] = {0};
    for (int i = 0; i < tsr_op_arity(term->op); i++) arguments[i] = compose(script, outer, term->argument[i]);
    return tsr_term_apply(script, term->op, term->dtype, arguments);
}

static bool clashes(const tsr_term *term, const tsr_effect *store)
{
    if (!term) return false;
    for (int i = 0; i < TSR_MAX_ARITY; i++)
        if (clashes(term->argument[i], store)) return true;
    return tsr_term_clashes(term, store);
}

static void list_cutters(struct inliner *inliner, tsr_term *term)
{
    if (term->piece_count > 1) (void)TSR_PUSH(inliner->script->arena, inliner->cutters, term);
    for (int i = 0; i < TSR_MAX_ARITY && term->argument[i]; i++) list_cutters(inliner, term->argument[i]);
}

/* Give `replacement` if the reader can take it in place of `load`, and else `load`. */
static tsr_term *accept(struct inliner *inliner, tsr_term *load, tsr_term *replacement)
{
    const struct tsr_cost left = {inliner->budget.code - replacement->cost.code + load->cost.code,
                                  inliner->budget.slots - replacement->cost.slots + load->cost.slots,
                                  inliner->budget.scalars - replacement->cost.scalars};
    if (left.code < 0 || left.slots < 0 || left.scalars < 0) return load;
    if (inliner->store && clashes(replacement, inliner->store)) return load;
    const int earlier = inliner->cutters.count;
    list_cutters(inliner, replacement);
    if (!tsr_cells_are_few(inliner->script, &load->pieces->view.shape, inliner->cutters.count, inliner->cutters.at)) {
        inliner->cutters.count = earlier;
        return load;
    }
    inliner->budget = left;
    return replacement;
}

/* The load of which a piece reads a copy, or NULL if it should read its own value. A broadcast keeps its copy of a part
 * of a larger value, since reading that value instead would stop it from being updated in place. */
static const tsr_term *copied_load(const struct inliner *inliner, const tsr_piece *piece)
{
    const tsr_value *values = inliner->script->values.at;
    const tsr_term *source = expression_of(inliner, piece->value);
    if (!source || source->kind != TSR_CODE_LOAD) return NULL;
    const tsr_view read = tsr_piece_within(piece, &piece->box);
    if (!tsr_view_repeats(&read)) return source;
    for (int i = 0; i < source->piece_count; i++)
        if (tsr_shape_count(&values[source->pieces[i].value].shape) > tsr_shape_count(&values[piece->value].shape))
            return NULL;
    return source;
}

/* Read through the pieces that are themselves only copies. */
static tsr_term *flatten(struct inliner *inliner, tsr_term *load)
{
    int most = 0;
    bool any = false;
    for (int i = 0; i < load->piece_count; i++) {
        const tsr_term *source = copied_load(inliner, &load->pieces[i]);
        any = any || source;
        most += source ? source->piece_count : 1;
    }
    if (!any || (most > MOST_PIECES && most > load->piece_count)) return load;
    tsr_piece *pieces = TSR_NEW(inliner->script->arena, tsr_piece, most);
    int count = 0;
    for (int i = 0; i < load->piece_count; i++) {
        const tsr_term *source = copied_load(inliner, &load->pieces[i]);
        if (source)
            count += compose_pieces(&load->pieces[i], source, pieces + count);
        else
            pieces[count++] = load->pieces[i];
    }
    return accept(inliner, load, tsr_term_pieces(inliner->script, count, pieces));
}

static tsr_term *inline_load(struct inliner *inliner, tsr_term *load)
{
    const tsr_piece *piece = &load->pieces[0];
    tsr_term *source = load->piece_count == 1 ? expression_of(inliner, piece->value) : NULL;
    if (!source || source->kind == TSR_CODE_LOAD) return flatten(inliner, load);
    const bool is_free = source->kind != TSR_CODE_APPLY;
    if (!is_free &&
        (inliner->usage[piece->value].reads > 1 || (source->cost.slots > 0 && tsr_view_repeats(&piece->view))))
        return load;
    const bool as_it_is = tsr_view_is_whole(&piece->view, &inliner->script->values.at[piece->value].shape);
    return accept(inliner, load, as_it_is ? source : compose(inliner->script, piece, source));
}

/* A statement starts as one operation on leaves, or as a leaf. */
static void inline_kernel(struct inliner *inliner, tsr_statement *statement)
{
    tsr_effect *effect = &statement->effects.at[0];
    tsr_term *term = effect->term;
    inliner->store = effect->folds ? NULL : effect;
    inliner->cutters.count = 0;
    inliner->budget = (struct tsr_cost){TSR_MAX_CODE - 1 - term->cost.code, TSR_MAX_SLOTS - 1 - term->cost.slots,
                                        TSR_MAX_SCALARS - term->cost.scalars};
    if (term->kind == TSR_CODE_LOAD) effect->term = inline_load(inliner, term);
    if (term->kind == TSR_CODE_APPLY) {
        tsr_term *arguments[TSR_MAX_ARITY] = {0};
        for (int i = 0; i < tsr_op_arity(term->op); i++)
            arguments[i] =
                term->argument[i]->kind == TSR_CODE_LOAD ? inline_load(inliner, term->argument[i]) : term->argument[i];
        effect->term = tsr_term_apply(inliner->script, term->op, term->dtype, arguments);
    }
    tsr_statement_refresh(inliner->script, statement);
}

/* A standalone operation reads stored elements through one view, so it can read through a copy but not an expression.
 */
static void forward_operands(struct inliner *inliner, tsr_statement *statement)
{
    inliner->store = NULL;
    inliner->budget = (struct tsr_cost){0};
    for (int i = 0; i < statement->terms.count; i++) {
        inliner->cutters.count = 0;
        tsr_term *source = flatten(inliner, statement->terms.at[i]);
        bool is_usable = source->piece_count == 1;
        for (int e = 0; e < statement->effects.count; e++)
            is_usable &= !tsr_term_may_read(source, statement->effects.at[e].value, &statement->effects.at[e].view);
        if (is_usable) statement->terms.at[i] = source;
    }
}

/* Have a standalone operation write its one result straight to where the next statement would copy it. */
static bool forward_result(struct inliner *inliner, tsr_statement *writer, const tsr_statement *copy)
{
    tsr_effect *result = &writer->effects.at[0];
    const struct usage *usage = &inliner->usage[result->value];
    const tsr_effect *store = &copy->effects.at[0];
    if (tsr_statement_is_kernel(writer) || !writer->node->operation->writes_views) return false;
    if (writer->effects.count > 1 || usage->definition != writer || usage->reads != 1) return false;
    if (!tsr_statement_is_kernel(copy) || store->folds || store->term->piece_count != 1) return false;
    const tsr_piece *read = &store->term->pieces[0];
    const tsr_shape *shape = &inliner->script->values.at[result->value].shape;
    if (read->value != result->value || !tsr_view_is_whole(&read->view, shape)) return false;
    if (!tsr_view_covers(&result->view, shape) || tsr_statement_reads(writer, store->value)) return false;
    result->view = tsr_view_compose(&result->view, &store->view);
    result->value = store->value;
    return true;
}

static struct usage *count_uses(tsr_script *script)
{
    struct usage *usage = TSR_NEW(script->arena, struct usage, script->values.count);
    for (int i = 0; i < script->statements.count; i++) {
        const tsr_statement *statement = script->statements.at[i];
        for (int e = 0; e < statement->effects.count; e++) usage[statement->effects.at[e].value].writes++;
        TSR_EACH_PIECE (piece, statement) usage[piece->value].reads++;
    }
    return usage;
}

static int count_passes(const struct inliner *inliner, const tsr_statement *statement)
{
    int most = 0;
    TSR_EACH_PIECE (piece, statement) {
        const bool is_whole = tsr_view_is_whole(&piece->view, &inliner->script->values.at[piece->value].shape);
        const int passes = inliner->usage[piece->value].passes + (!is_whole || !tsr_statement_is_kernel(statement));
        if (passes > most) most = passes;
    }
    return most;
}

/* Nothing marks the steps of a time loop. A state is superseded when its arithmetic recurs in a later pass. */
static void note_state(struct inliner *inliner, int value, uint64_t signature)
{
    struct usage *usage = inliner->usage;
    for (int other = 0; other < inliner->script->values.count; other++)
        if (usage[other].signature == signature && usage[other].passes < usage[value].passes)
            usage[other].superseded_at = usage[value].last_write;
    usage[value].signature = signature;
}

static void record_writes(struct inliner *inliner, tsr_statement *statement, int number)
{
    const int passes = count_passes(inliner, statement);
    for (int e = 0; e < statement->effects.count; e++) {
        const int written = statement->effects.at[e].value;
        const tsr_value *value = &inliner->script->values.at[written];
        struct usage *usage = &inliner->usage[written];
        usage->last_write = number;
        if (passes > usage->passes) usage->passes = passes;
        if (usage->reads + value->kept > 1 && !value->store && tsr_statement_is_kernel(statement))
            note_state(inliner, written, tsr_kernel_signature(statement));
        if (usage->writes == 1 && !value->store && !value->kept && !tsr_statement_reads(statement, written))
            usage->definition = statement;
    }
}

void tsr_script_inline(tsr_script *script)
{
    struct inliner inliner = {script, .usage = count_uses(script)};
    int count = 0;
    for (int i = 0; i < script->statements.count; i++) {
        tsr_statement *statement = script->statements.at[i];
        if (tsr_statement_is_kernel(statement))
            inline_kernel(&inliner, statement);
        else
            forward_operands(&inliner, statement);
        if (count > 0 && forward_result(&inliner, script->statements.at[count - 1], statement))
            statement = script->statements.at[count - 1];
        else
            script->statements.at[count++] = statement;
        record_writes(&inliner, statement, count);
    }
    script->statements.count = count;
    tsr_script_prune(script);
}

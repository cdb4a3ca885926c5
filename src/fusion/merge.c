/* Merging: a statement joins an earlier kernel, and takes what that kernel stores straight from its registers.
 * Equal terms become one on the way, so each element is loaded once. */
#include "src/fusion/passes.h"
#include "src/fusion/terms.h"

/* How many kernels a statement may move up past. The bound keeps planning linear in the program's length. */
enum { LOOK_BACK = 12 };

/* A load of what the kernel stores at the same position is the stored term. */
static tsr_term *forward_store(tsr_term_table *table, const tsr_term *leaf, const void *context)
{
    const tsr_statement *kernel = context;
    for (int i = 0; i < kernel->effects.count && leaf->kind == TSR_CODE_LOAD; i++) {
        const tsr_effect *store = &kernel->effects.at[i];
        if (store->value == leaf->pieces[0].value && tsr_term_loads_through(leaf, &store->view)) return store->term;
    }
    return tsr_term_share(table, leaf);
}

/* Add the one effect of `statement` to `kernel`, if it is the first or fits. It replaces an earlier store to the same
 * elements. */
static bool append(tsr_term_table *table, tsr_statement *kernel, const tsr_statement *statement)
{
    tsr_script *script = table->script;
    tsr_effect effect = statement->effects.at[0];
    effect.term = tsr_term_rewrite(table, statement, forward_store, kernel);
    (void)TSR_PUSH(script->arena, kernel->effects, effect);
    tsr_statement_refresh(script, kernel);
    const bool fits = kernel->effects.count == 1 || tsr_kernel_fits(script, kernel);
    int at = 0;
    while (kernel->effects.at[at].value != effect.value || !tsr_view_equal(&kernel->effects.at[at].view, &effect.view))
        at++;
    if (fits) {
        kernel->folded |= statement->folded;
        kernel->effects.at[at] = effect;
    }
    if (!fits || at < kernel->effects.count - 1) {
        kernel->effects.count--;
        tsr_statement_refresh(script, kernel);
    }
    return fits;
}

/* Whether each position of `statement` depends only on the same position of `kernel`. */
static bool is_pointwise(const tsr_statement *kernel, const tsr_statement *statement)
{
    const tsr_effect *added = &statement->effects.at[0];
    for (int e = 0; e < kernel->effects.count; e++) {
        const tsr_effect *effect = &kernel->effects.at[e];
        if (effect->folds && (effect->value == added->value || tsr_statement_reads(statement, effect->value)))
            return false;
        if (effect->value == added->value && tsr_view_may_overlap(&effect->view, &added->view) &&
            (added->folds || !tsr_view_equal(&effect->view, &added->view)))
            return false;
        for (int i = 0; i < statement->terms.count; i++)
            if (tsr_term_clashes(statement->terms.at[i], effect)) return false;
    }
    for (int i = 0; i < kernel->terms.count; i++)
        if (tsr_term_clashes(kernel->terms.at[i], added)) return false;
    return true;
}

/* Merging pays if it saves a pass over some data, or the launch of a kernel that does next to nothing. */
static bool is_worth_it(const tsr_statement *kernel, const tsr_statement *statement)
{
    if (statement->shape.ndim == 0) return true;
    /* A mere copy of pieces runs at full speed alone, and would cut the rows of another kernel short. */
    if (!statement->folded && statement->effects.at[0].term->piece_count > 1) return false;
    TSR_EACH_PIECE (piece, statement)
        if (piece->view.stored_ndim > 0 &&
            (tsr_statement_reads(kernel, piece->value) || tsr_statement_writes(kernel, piece->value)))
            return true;
    return false;
}

static bool can_join(const tsr_statement *kernel, const tsr_statement *statement)
{
    return tsr_statement_is_kernel(kernel) && kernel->placement == statement->placement &&
           (!kernel->folded || !statement->folded || kernel->folded == statement->folded) &&
           is_worth_it(kernel, statement) && is_pointwise(kernel, statement);
}

static bool join_earlier(tsr_term_table *table, int count, const tsr_statement *statement)
{
    for (int i = count - 1; i >= 0 && i >= count - LOOK_BACK; i--) {
        tsr_statement *kernel = table->script->statements.at[i];
        if (can_join(kernel, statement) && append(table, kernel, statement)) return true;
        if (tsr_statements_conflict(kernel, statement)) break;
    }
    return false;
}

/* The same statement with its equal terms made one. */
static tsr_statement *start_kernel(tsr_term_table *table, const tsr_statement *statement)
{
    tsr_statement *kernel = TSR_NEW(table->script->arena, tsr_statement, 1);
    kernel->shape = statement->shape;
    kernel->placement = statement->placement;
    append(table, kernel, statement);
    return kernel;
}

void tsr_script_merge(tsr_script *script)
{
    tsr_term_table table = {.script = script};
    int count = 0;
    for (int i = 0; i < script->statements.count; i++) {
        tsr_statement *statement = script->statements.at[i];
        if (!tsr_statement_is_kernel(statement))
            script->statements.at[count++] = statement;
        else if (!join_earlier(&table, count, statement))
            script->statements.at[count++] = start_kernel(&table, statement);
    }
    script->statements.count = count;
    tsr_script_prune(script);
}

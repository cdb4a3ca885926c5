/* Merging: a statement joins an earlier kernel, and takes what that kernel stores straight from its registers.
 * Equal terms become one on the way, so each element is loaded once. */
#include <string.h>

#include "src/fusion/passes.h"

/* How many kernels a statement may move up past. The bound keeps planning linear in the program's length. */
enum { LOOK_BACK = 12 };

static bool same_pieces(const tsr_term *a, const tsr_term *b)
{
    if (a->piece_count != b->piece_count) return false;
    for (int i = 0; i < a->piece_count; i++)
        if (a->pieces[i].value != b->pieces[i].value || !tsr_view_equal(&a->pieces[i].view, &b->pieces[i].view) ||
            !tsr_box_equal(&a->pieces[i].box, &b->pieces[i].box))
            return false;
    return true;
}

static bool same_term(const tsr_term *a, const tsr_term *b, int ndim)
{
    if (a->kind != b->kind || a->dtype != b->dtype) return false;
    switch (a->kind) {
    case TSR_CODE_LOAD: return same_pieces(a, b);
    case TSR_CODE_INDEX:
        return a->offset == b->offset && memcmp(a->stride, b->stride, (size_t)ndim * sizeof *a->stride) == 0;
    case TSR_CODE_SCALAR: return a->scalar.argument >= 0 && a->scalar.argument == b->scalar.argument;
    default: return a->op == b->op && memcmp(a->argument, b->argument, sizeof a->argument) == 0;
    }
}

/* The term of `kernel` that means what `term` does after the kernel has run. It is added if there is none. */
static tsr_term *intern(tsr_script *script, tsr_statement *kernel, tsr_term *term)
{
    for (int i = 0; i < kernel->effects.count && term->kind == TSR_CODE_LOAD; i++) {
        const tsr_effect *store = &kernel->effects.at[i];
        if (store->value == term->pieces[0].value && tsr_term_loads_through(term, &store->view)) return store->term;
    }
    tsr_term candidate = *term;
    for (int i = 0; i < TSR_MAX_ARITY && term->argument[i]; i++)
        candidate.argument[i] = intern(script, kernel, term->argument[i]);
    for (int i = 0; i < kernel->terms.count; i++)
        if (same_term(kernel->terms.at[i], &candidate, kernel->shape.ndim)) return kernel->terms.at[i];
    term = tsr_arena_copy(script->arena, &candidate, sizeof candidate);
    (void)TSR_PUSH(script->arena, kernel->terms, term);
    return term;
}

/* Whether the kernel can take one more effect. */
static bool has_room(const tsr_statement *kernel)
{
    int slots = kernel->effects.count + 1;
    int scalars = 0;
    int folds = 1;
    for (int i = 0; i < kernel->terms.count; i++) {
        const tsr_code_kind kind = kernel->terms.at[i]->kind;
        slots += kind == TSR_CODE_LOAD || kind == TSR_CODE_INDEX;
        scalars += kind == TSR_CODE_SCALAR;
    }
    for (int i = 0; i < kernel->effects.count; i++) folds += kernel->effects.at[i].folds;
    return kernel->terms.count + kernel->effects.count < TSR_MAX_CODE && slots <= TSR_MAX_SLOTS &&
           scalars <= TSR_MAX_SCALARS && folds <= TSR_MAX_FOLDS;
}

/* Add the one effect of `statement` to `kernel`, if it fits. */
static bool append(tsr_script *script, tsr_statement *kernel, const tsr_statement *statement)
{
    const int terms = kernel->terms.count;
    tsr_effect effect = statement->effects.at[0];
    effect.term = intern(script, kernel, effect.term);
    if (!has_room(kernel)) {
        kernel->terms.count = terms;
        return false;
    }
    kernel->folded |= statement->folded;
    for (int i = 0; i < kernel->effects.count; i++)
        if (kernel->effects.at[i].value == effect.value && tsr_view_equal(&kernel->effects.at[i].view, &effect.view)) {
            kernel->effects.at[i] = effect;
            tsr_statement_refresh(script, kernel);
            return true;
        }
    (void)TSR_PUSH(script->arena, kernel->effects, effect);
    return true;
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

static bool join_earlier(tsr_script *script, int count, const tsr_statement *statement)
{
    for (int i = count - 1; i >= 0 && i >= count - LOOK_BACK; i--) {
        tsr_statement *kernel = script->statements.at[i];
        if (can_join(kernel, statement) && append(script, kernel, statement)) return true;
        if (tsr_statements_conflict(kernel, statement)) break;
    }
    return false;
}

/* The same statement with its equal terms made one. */
static tsr_statement *start_kernel(tsr_script *script, const tsr_statement *statement)
{
    tsr_statement *kernel = TSR_NEW(script->arena, tsr_statement, 1);
    kernel->shape = statement->shape;
    kernel->placement = statement->placement;
    append(script, kernel, statement);
    return kernel;
}

void tsr_script_merge(tsr_script *script)
{
    int count = 0;
    for (int i = 0; i < script->statements.count; i++) {
        tsr_statement *statement = script->statements.at[i];
        if (!tsr_statement_is_kernel(statement))
            script->statements.at[count++] = statement;
        else if (!join_earlier(script, count, statement))
            script->statements.at[count++] = start_kernel(script, statement);
    }
    script->statements.count = count;
    tsr_script_prune(script);
}

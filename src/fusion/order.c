/* The passes that keep, or make use of, the order of reads and writes. */
#include "src/fusion/passes.h"

/* Store `term` in a new temporary, by a statement at the script's end, and give a load of that. */
static tsr_term *store_temporary(tsr_script *script, tsr_term *term, const tsr_shape *shape)
{
    const int value = tsr_script_value(script, term->dtype, shape);
    const tsr_view whole = tsr_view_whole(shape);
    (void)TSR_PUSH(script->arena, script->statements, tsr_statement_store(script, value, &whole, term));
    return tsr_term_load(script, value, &whole);
}

static void separate_kernel(tsr_script *script, tsr_statement *statement)
{
    tsr_effect *effect = &statement->effects.at[0];
    for (int i = 0; i < statement->terms.count; i++)
        if (tsr_term_clashes(statement->terms.at[i], effect)) {
            effect->term = store_temporary(script, effect->term, &statement->shape);
            tsr_statement_refresh(script, statement);
            return;
        }
}

static bool spoils_operand(const tsr_statement *statement, int operand)
{
    const tsr_node *node = statement->node;
    const tsr_term *load = statement->terms.at[operand];
    for (int i = 0; i < statement->effects.count && load->kind == TSR_CODE_LOAD; i++) {
        const tsr_effect *result = &statement->effects.at[i];
        if (result->value != load->pieces[0].value) continue;
        if (!node->operation->may_overlap(node, operand) || !tsr_term_loads_through(load, &result->view)) return true;
    }
    return false;
}

static void separate_operands(tsr_script *script, tsr_statement *statement)
{
    for (int i = 0; i < statement->terms.count; i++) {
        if (!spoils_operand(statement, i)) continue;
        const tsr_piece *operand = statement->terms.at[i]->pieces;
        const tsr_view view = operand->view;
        tsr_view once = view; /* A broadcast operand is copied as it is stored. */
        uint32_t followed = 0;
        for (int j = 0; j < view.stored_ndim; j++) followed |= view.axis[j] < 0 ? 0 : 1U << view.axis[j];
        for (int axis = 0; axis < view.shape.ndim; axis++)
            if (!(followed >> axis & 1)) once.shape.extent[axis] = 1;
        const tsr_piece *copy =
            store_temporary(script, tsr_term_load(script, operand->value, &once), &once.shape)->pieces;
        once = copy->view;
        once.shape = view.shape;
        statement->terms.at[i] = tsr_term_load(script, copy->value, &once);
    }
}

void tsr_script_separate(tsr_script *script)
{
    const tsr_script before = *script;
    script->statements = (tsr_script){0}.statements;
    for (int i = 0; i < before.statements.count; i++) {
        tsr_statement *statement = before.statements.at[i];
        if (tsr_statement_is_kernel(statement))
            separate_kernel(script, statement);
        else
            separate_operands(script, statement);
        (void)TSR_PUSH(script->arena, script->statements, statement);
    }
}

/* Deferring a statement keeps its operands alive for longer, so only a few small ones are deferred. */
enum { MOST_DEFERRED = 32, SMALL_COUNT = 4096 };

struct queue {
    tsr_statement *at[MOST_DEFERRED];
    int count;
};

static bool awaits_fold(const struct queue *folds, const tsr_statement *statement)
{
    for (int i = 0; i < folds->count; i++)
        for (int e = 0; e < folds->at[i]->effects.count; e++) {
            const tsr_effect *effect = &folds->at[i]->effects.at[e];
            if (effect->folds && tsr_statement_reads(statement, effect->value)) return true;
        }
    return false;
}

static bool conflicts(const struct queue *queue, const tsr_statement *statement)
{
    for (int i = 0; i < queue->count; i++)
        if (tsr_statements_conflict(queue->at[i], statement)) return true;
    return false;
}

void tsr_script_gather_folds(tsr_script *script)
{
    struct queue folds = {0};
    struct queue deferred = {0};
    int count = 0;
    for (int i = 0; i < script->statements.count; i++) {
        tsr_statement *statement = script->statements.at[i];
        const bool waits = awaits_fold(&folds, statement) || conflicts(&deferred, statement);
        const bool is_small = tsr_statement_is_kernel(statement) && tsr_shape_count(&statement->shape) <= SMALL_COUNT;
        if (waits && is_small && !statement->folded && deferred.count < MOST_DEFERRED) {
            deferred.at[deferred.count++] = statement;
            continue;
        }
        if (waits || folds.count == MOST_DEFERRED) {
            for (int j = 0; j < deferred.count; j++) script->statements.at[count++] = deferred.at[j];
            folds.count = deferred.count = 0;
        }
        script->statements.at[count++] = statement;
        if (statement->folded) folds.at[folds.count++] = statement;
    }
    for (int j = 0; j < deferred.count; j++) script->statements.at[count++] = deferred.at[j];
}

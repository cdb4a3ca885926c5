/* From a graph's nodes to statements, and the removal of those that nothing wants. */
#include "src/fusion/passes.h"

static tsr_statement *statement_of(tsr_script *script, const tsr_node *node)
{
    tsr_statement *statement = tsr_statement_store(script, node->results[0].value, &node->results[0].view, NULL);
    if (node->operation->express) {
        node->operation->express(script, node, statement);
        tsr_statement_refresh(script, statement);
        return statement;
    }
    statement->node = node;
    for (const tsr_ref *result = node->results + 1; result < node->results + node->result_count; result++)
        (void)TSR_PUSH(script->arena, statement->effects, (tsr_effect){.value = result->value, .view = result->view});
    for (int i = 0; i < node->operand_count; i++)
        (void)TSR_PUSH(script->arena, statement->terms, tsr_term_of_ref(script, node->operands[i]));
    return statement;
}

static bool writes_elements(const tsr_node *node)
{
    for (int i = 0; i < node->result_count; i++)
        if (tsr_shape_count(&node->results[i].view.shape) > 0) return true;
    return false;
}

void tsr_script_translate(tsr_script *script, const tsr_graph *graph)
{
    for (int i = 0; i < graph->values.count; i++) (void)TSR_PUSH(script->arena, script->values, graph->values.at[i]);
    for (int i = 0; i < graph->nodes.count; i++) {
        const tsr_node *node = &graph->nodes.at[i];
        if (writes_elements(node)) (void)TSR_PUSH(script->arena, script->statements, statement_of(script, node));
    }
    tsr_script_prune(script);
}

/* Keep the effects whose values are wanted after the statement, and update `wanted` to before it. A standalone
 * operation keeps all its results or none. */
static void prune_statement(tsr_script *script, tsr_statement *statement, bool *wanted)
{
    const int count = statement->effects.count;
    bool is_wanted = tsr_statement_may_fail(statement);
    for (int i = 0; i < count; i++) is_wanted |= wanted[statement->effects.at[i].value];
    const bool keeps_all = is_wanted && !tsr_statement_is_kernel(statement);
    int kept = 0;
    for (int i = 0; i < count; i++)
        if (keeps_all || wanted[statement->effects.at[i].value])
            statement->effects.at[kept++] = statement->effects.at[i];
    statement->effects.count = kept;
    if (kept < count) tsr_statement_refresh(script, statement);
    bool folds = false;
    for (int i = 0; i < kept; i++) {
        const tsr_effect *effect = &statement->effects.at[i];
        folds = folds || effect->folds;
        if (tsr_view_covers(&effect->view, &script->values.at[effect->value].shape)) wanted[effect->value] = false;
    }
    if (!folds) statement->folded = 0;
    TSR_EACH_PIECE (piece, statement) wanted[piece->value] = true;
}

void tsr_script_prune(tsr_script *script)
{
    bool *wanted = TSR_NEW(script->arena, bool, script->values.count);
    for (int i = 0; i < script->values.count; i++) wanted[i] = script->values.at[i].kept;
    for (int i = script->statements.count - 1; i >= 0; i--) prune_statement(script, script->statements.at[i], wanted);
    int kept = 0;
    for (int i = 0; i < script->statements.count; i++)
        if (script->statements.at[i]->effects.count > 0) script->statements.at[kept++] = script->statements.at[i];
    script->statements.count = kept;
}

/* From a graph's nodes to statements, and the removal of those that nothing wants. */
#include "src/fusion/passes.h"

static tsr_term *term_of(tsr_script *script, const tsr_ref *ref)
{
    if (ref->value >= 0) return tsr_term_load(script, ref->value, &ref->view);
    return tsr_term_scalar(script, ref->dtype, (tsr_scalar){.argument = ref->scalar});
}

static tsr_term *pieces_of(tsr_script *script, const tsr_node *node)
{
    tsr_piece *pieces = TSR_NEW(script->arena, tsr_piece, node->operand_count);
    for (int i = 0; i < node->operand_count; i++) {
        tsr_piece *piece = &pieces[i];
        *piece = (tsr_piece){node->boxes[i], node->operands[i]->value, node->operands[i]->view};
        piece->view.shape = node->target->view.shape;
        for (int j = 0; j < piece->view.stored_ndim; j++)
            if (piece->view.axis[j] >= 0)
                piece->view.offset[j] -= piece->view.step[j] * piece->box.lo[piece->view.axis[j]];
    }
    return tsr_term_pieces(script, node->operand_count, pieces);
}

static tsr_term *result_of(tsr_script *script, const tsr_node *node)
{
    tsr_term *arguments[TSR_MAX_ARITY] = {0};
    int64_t stride[TSR_MAX_NDIM] = {0};
    switch (node->kind) {
    case TSR_NODE_MAP:
        for (int i = 0; i < node->operand_count; i++) arguments[i] = term_of(script, node->operands[i]);
        return tsr_term_apply(script, node->op, node->target->dtype, arguments);
    case TSR_NODE_PIECES: return pieces_of(script, node);
    case TSR_NODE_INDEX:
        tsr_shape_strides(&node->target->view.shape, TSR_ROW_MAJOR, stride);
        return tsr_term_index(script, 0, stride);
    case TSR_NODE_FOLD:
    case TSR_NODE_RESHAPE: return term_of(script, node->operands[0]);
    default: return NULL;
    }
}

static tsr_statement *statement_of(tsr_script *script, const tsr_node *node)
{
    tsr_statement *statement =
        tsr_statement_store(script, node->target->value, &node->target->view, result_of(script, node));
    statement->node = node;
    if (node->kind == TSR_NODE_FOLD || node->kind == TSR_NODE_RESHAPE) statement->shape = node->operands[0]->view.shape;
    if (node->kind == TSR_NODE_FOLD) {
        statement->folded = node->axes;
        statement->effects.at[0].folds = true;
        statement->effects.at[0].averages = node->averages;
        statement->effects.at[0].op = node->op;
    }
    if (node->kind == TSR_NODE_RESHAPE) statement->kind = TSR_STATEMENT_RESHAPE;
    if (node->kind == TSR_NODE_LITERAL) statement->kind = TSR_STATEMENT_LITERAL;
    if (node->kind == TSR_NODE_CONTRACT) {
        statement->kind = TSR_STATEMENT_CONTRACT;
        const tsr_ref *read[] = {node->operands[0], node->operands[1], node->target};
        for (int i = 0; i < 2 + node->product.accumulates; i++)
            (void)TSR_PUSH(script->arena, statement->terms, term_of(script, read[i]));
    }
    return statement;
}

void tsr_script_translate(tsr_script *script, const tsr_graph *graph)
{
    for (int i = 0; i < graph->values.count; i++) (void)TSR_PUSH(script->arena, script->values, graph->values.at[i]);
    for (int i = 0; i < graph->nodes.count; i++) {
        const tsr_node *node = &graph->nodes.at[i];
        if (tsr_shape_count(&node->target->view.shape) > 0)
            (void)TSR_PUSH(script->arena, script->statements, statement_of(script, node));
    }
    tsr_script_prune(script);
}

/* Keep the effects whose values are wanted after the statement, and update `wanted` to before it. */
static void prune_statement(tsr_script *script, tsr_statement *statement, bool *wanted)
{
    int kept = 0;
    for (int i = 0; i < statement->effects.count; i++)
        if (wanted[statement->effects.at[i].value]) statement->effects.at[kept++] = statement->effects.at[i];
    const bool shrank = kept < statement->effects.count;
    statement->effects.count = kept;
    if (shrank) tsr_statement_refresh(script, statement);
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

/* Statements and layouts in words, for the explanation of a plan. */
#include <stdio.h>

#include "dist/planner/phases.h"

static void append(tsr_label *label, const char *format, ...) TSR_PRINTF(2);

static void append(tsr_label *label, const char *format, ...)
{
    const size_t used = strlen(label->text);
    va_list arguments;
    va_start(arguments, format);
    const int wanted = vsnprintf(label->text + used, sizeof label->text - used, format, arguments);
    va_end(arguments);
    if ((size_t)wanted >= sizeof label->text - used)
        memcpy(label->text + sizeof label->text - sizeof "...", "...", sizeof "...");
}

tsr_label tsr_layout_text(const tsr_layout *layout)
{
    const int blocks = layout->blocks;
    tsr_label label = tsr_shape_text(&layout->shape);
    if (tsr_layout_is_replicated(layout))
        append(&label, layout->ranks > 1 ? " on every rank" : " in one block");
    else
        append(&label, " in %d block%s of up to %s", blocks, blocks == 1 ? "" : "s",
               tsr_shape_text(&layout->largest).text);
    if (layout->copies > 1 && !tsr_layout_is_replicated(layout)) append(&label, ", %d copies", layout->copies);
    if (layout->order == TSR_COLUMN_MAJOR) append(&label, ", column-major");
    return label;
}

static void append_value(tsr_label *label, const tsr_script *script, int value, const tsr_view *view)
{
    append(label, "v%d%s", value, tsr_view_is_whole(view, &script->values.at[value].shape) ? "" : "[view]");
}

static void append_term(tsr_label *label, const tsr_script *script, const tsr_term *term)
{
    if (strlen(label->text) + 1 == sizeof label->text) return; /* Shared terms could take exponential time. */
    if (term->kind == TSR_CODE_SCALAR) append(label, "scalar");
    if (term->kind == TSR_CODE_INDEX) append(label, "index");
    if (term->piece_count == 1) append_value(label, script, term->pieces[0].value, &term->pieces[0].view);
    if (term->piece_count > 1) append(label, "v%d[%d pieces]", term->pieces[0].value, term->piece_count);
    if (term->kind != TSR_CODE_APPLY) return;
    append(label, "%s(", term->op == TSR_OP_CAST ? tsr_dtype_name(term->dtype) : tsr_op_name(term->op));
    for (int i = 0; i < tsr_op_arity(term->op); i++) {
        append_term(label, script, term->argument[i]);
        append(label, i + 1 < tsr_op_arity(term->op) ? ", " : ")");
    }
}

static tsr_label kernel_text(const tsr_script *script, const tsr_statement *kernel)
{
    tsr_label label = {""};
    for (int i = 0; i < kernel->effects.count; i++) {
        const tsr_effect *effect = &kernel->effects.at[i];
        if (i > 0) append(&label, "; ");
        append_value(&label, script, effect->value, &effect->view);
        append(&label, " = ");
        if (effect->folds) append(&label, "fold by %s of ", effect->averages ? "mean" : tsr_op_name(effect->op));
        append_term(&label, script, effect->term);
    }
    return label;
}

/* It names the results, and then the other values that are read. */
static tsr_label operation_text(const tsr_script *script, const tsr_statement *statement)
{
    tsr_label label = {""};
    for (int i = 0; i < statement->effects.count; i++) {
        if (i > 0) append(&label, ", ");
        append_value(&label, script, statement->effects.at[i].value, &statement->effects.at[i].view);
    }
    int listed = 0;
    TSR_EACH_PIECE (piece, statement) {
        if (tsr_statement_writes(statement, piece->value)) continue;
        append(&label, listed++ ? " by " : " = ");
        append_value(&label, script, piece->value, &piece->view);
    }
    return label;
}

void tsr_note_statement(tsr_planner *planner, const tsr_statement *statement)
{
    const tsr_script *script = &planner->script;
    if (!planner->writes_notes) {
        tsr_planner_note(planner, "%s", "");
    } else if (tsr_statement_is_kernel(statement)) {
        tsr_planner_note(planner, "kernel over %s: %s", tsr_layout_text(statement->placement).text,
                         kernel_text(script, statement).text);
    } else {
        const tsr_layout *layout = planner->placed.at[statement->effects.at[0].value].layout;
        tsr_planner_note(planner, "%s over %s: %s", statement->node->operation->name, tsr_layout_text(layout).text,
                         operation_text(script, statement).text);
    }
}

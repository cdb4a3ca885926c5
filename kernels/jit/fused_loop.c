/* The innermost loop of generated code. */
#include "kernels/cpu/prefetch.h"
#include "kernels/jit/fused_parts.h"
#include "kernels/scalar/source.h"

/* Define the variables of the lines before `end`, except for stores and folds. */
static void write_values(tsr_text *text, const tsr_fused_code *code, int end)
{
    const tsr_kernel kernel = kernel_of(code);
    bool is_canonical[TSR_MAX_CODE];
    tsr_fused_find_canonical(code, is_canonical);
    for (int i = 0; i < end; i++) {
        const tsr_code *line = &code->code[i];
        if (line->kind == TSR_CODE_STORE || line->kind == TSR_CODE_FOLD) continue;
        tsr_text_add(text, "const tsr_%s v%d = ", tsr_dtype_name(line->dtype), i);
        if (code->joins_lines && code->operand[i].skew) {
            tsr_text_add(text, "joined%d.at[j];\n", i);
            continue;
        }
        if (line->kind != TSR_CODE_APPLY) {
            tsr_text_add(text, line->kind == TSR_CODE_SCALAR ? "s%d;\n" : "p%d[i];\n", i);
            continue;
        }
        if (is_canonical[i]) tsr_text_add(text, "tsr_%s_canonical", tsr_dtype_name(line->dtype));
        tsr_text_add(text, "(");
        tsr_source_application(text, &kernel, line);
        tsr_text_add(text, ");\n");
    }
}

void tsr_fused_row_addresses(tsr_text *text, const tsr_fused_code *code, const char *row)
{
    for (int i = 0; i < code->count; i++) {
        if (!has_address(code, i)) continue;
        const char *dtype = tsr_dtype_name(code->code[i].dtype);
        tsr_text_add(text, "tsr_%s *const p%d = (tsr_%s *)(base%d", dtype, i, dtype, i);
        const bool has_step = code->has_rows && code->operand[i].in_slot;
        if (has_step) tsr_text_add(text, " + (%s) * step%d", row, i);
        tsr_text_add(text, ") + %d", code->operand[i].shift);
        const bool is_in_lanes = code->folding == TSR_FOLDS_IN_LANES;
        if (!has_step && (is_in_lanes || code->folding == TSR_FOLDS_STORED))
            tsr_text_add(text, " + r * %s", is_in_lanes && code->code[i].kind == TSR_CODE_FOLD ? "kept" : "width");
        tsr_text_add(text, ";\n");
        if (code->code[i].kind == TSR_CODE_SCALAR) tsr_text_add(text, "const tsr_%s s%d = *p%d;\n", dtype, i, i);
    }
}

static void write_fold(tsr_text *text, const tsr_fused_code *code, int at, bool is_rest)
{
    const tsr_code *line = &code->code[at];
    const int value = line->argument[0];
    if (code->folding == TSR_FOLDS_INTO) {
        tsr_text_add(text, "p%d[i] = %s(p%d[i], v%d);\n", at, tsr_source_function(line->op, line->dtype).text, at,
                     value);
    } else if (code->folding == TSR_FOLDS_STORED) {
        tsr_text_add(text, "p%d[i] = v%d;\n", at, value);
    } else if (is_rest) {
        tsr_text_add(text, "p%d[j + (start ? %d : 0)] = v%d;\n", at, code->lanes, value);
    } else {
        tsr_text_add(text, "lane0_%d[j] = %s(lane0_%d[j], v%d);\n", at, tsr_source_function(line->op, line->dtype).text,
                     at, value);
    }
}

void tsr_fused_open_loop(tsr_text *text, const tsr_fused_code *code, bool is_rest)
{
    tsr_text_add(text,
                 "#ifdef __clang__\n#pragma clang loop vectorize(assume_safety)\n#else\n#pragma GCC ivdep\n#endif\n");
    /* gcc would unroll so short a loop before it could vectorise it. */
    if (!is_rest && code->stores_lines) tsr_text_add(text, "#ifndef __clang__\n#pragma GCC unroll 1\n#endif\n");
    if (is_rest)
        tsr_text_add(text, "for (int64_t j = 0; j < width - start; j++) {\n");
    else
        tsr_text_add(text, "for (int64_t j = 0; j < %d; j++) {\n", code->lanes);
    tsr_text_add(text, "const int64_t i = start + j;\n");
}

void tsr_fused_loop(tsr_text *text, const tsr_fused_code *code, bool is_rest)
{
    tsr_fused_open_loop(text, code, is_rest);
    write_values(text, code, code->count);
    for (int i = 0; i < code->count; i++) {
        const int value = code->code[i].argument[0];
        if (code->code[i].kind == TSR_CODE_STORE && code->stores_lines && !is_rest)
            tsr_text_add(text, "line.at[j] = v%d;\n", value);
        else if (code->code[i].kind == TSR_CODE_STORE)
            tsr_text_add(text, "p%d[i] = v%d;\n", i, value);
        if (code->code[i].kind == TSR_CODE_FOLD) write_fold(text, code, i, is_rest);
    }
    tsr_text_add(text, "}\n");
}

/* All the earlier lines are written, and the compiler drops those that the operands do not need. */
void tsr_fused_library_call(tsr_text *text, const tsr_fused_code *code, const tsr_fused_call *call)
{
    const tsr_code *operation = &call->operation;
    const char *dtype = tsr_dtype_name(operation->dtype);
    tsr_text_add(text, "tsr_%s *const second%d = (tsr_%s *)place[%d].data;\n", dtype, call->line, dtype, call->second);
    tsr_fused_open_loop(text, code, true);
    write_values(text, code, call->line);
    tsr_text_add(text, "p%d[i] = v%d;\n", call->line, operation->argument[0]);
    if (tsr_op_arity(operation->op) > 1) tsr_text_add(text, "second%d[i] = v%d;\n", call->line, operation->argument[1]);
    tsr_text_add(text,
                 "}\n((void (*const *)(int64_t, void *, const void *, const void *, const void *))place[%d].data)[%d]"
                 "(width, p%d, p%d, second%d, 0);\n",
                 code->loops, operation->dtype * TSR_OP_COUNT + operation->op, call->line, call->line, call->line);
}

void tsr_fused_prefetches(tsr_text *text, const tsr_fused_code *code, bool each_line)
{
    const int step = each_line ? TSR_CACHE_LINE : TSR_PREFETCH_STRIDE, ahead = TSR_STREAM_AHEAD / (each_line ? 2 : 1);
    for (int i = 0; i < code->count; i++) {
        const tsr_fused_operand *operand = &code->operand[i];
        if (code->code[i].kind != TSR_CODE_LOAD || !operand->leads) continue;
        for (int at = 0; at < code->lanes * (int)tsr_dtype_size(code->code[i].dtype); at += step)
            tsr_text_add(text, "__builtin_prefetch((char *)(p%d + start) + %d, 0, 2);\n", i, ahead + at);
    }
}

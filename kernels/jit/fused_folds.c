/* Generated code that folds, along rows or across them. */
#include "kernels/jit/fused_parts.h"
#include "kernels/scalar/source.h"

#define EACH_FOLD(at, code)                                                                                            \
    for (int at = 0; (at) < (code)->count; (at)++) /* NOLINT(bugprone-macro-parentheses) */                            \
        if ((code)->code[at].kind == TSR_CODE_FOLD)

/* The compiler must not see that an identity is 0. It would clear lanes with memset, and then keep them in memory. */
void tsr_fused_fold_constants(tsr_text *text, const tsr_fused_code *code)
{
    if (code->folding == TSR_FOLDS_STORED) return;
    EACH_FOLD (i, code) {
        const char *dtype = tsr_dtype_name(code->code[i].dtype);
        tsr_text_add(text, "const volatile tsr_%s hidden%d = %s;\nconst tsr_%s identity%d = hidden%d;\n", dtype, i,
                     tsr_source_identity(code->code[i].op, code->code[i].dtype).text, dtype, i, i);
        if (code->folding == TSR_FOLDS_INTO)
            tsr_text_add(text, "tsr_%s *const leaf%d = (tsr_%s *)place[%d].data;\n", dtype, i, dtype,
                         code->operand[i].leaf);
    }
    if (code->folding == TSR_FOLDS_INTO) tsr_text_add(text, "const uint64_t taken = place[%d].number;\n", code->taken);
    if (code->folding == TSR_FOLDS_IN_LANES)
        tsr_text_add(text, "const int64_t kept = width < %d ? width : %d + width %% %d;\n", code->lanes, code->lanes,
                     code->lanes);
}

static void write_opening(tsr_text *text, const char *row)
{
    tsr_text_add(text, "const int opens = %s > 0 && (taken + %s) %% %d == 0;\n", row, row, TSR_ROW_RUN);
}

/* A run is closed piece by piece, as the next one's first row is read. A pass of its own would stop the loads for long
 * enough that the processor's prefetching had to start again. */
static void write_closing(tsr_text *text, const tsr_fused_code *code, bool is_rest)
{
    tsr_text_add(text, "if (opens) {\n");
    tsr_fused_open_loop(text, code, is_rest);
    EACH_FOLD (i, code) {
        tsr_text_add(text, "leaf%d[i] = %s(leaf%d[i], p%d[i]);\np%d[i] = identity%d;\n", i,
                     tsr_source_function(code->code[i].op, code->code[i].dtype).text, i, i, i, i);
    }
    tsr_text_add(text, "}\n}\n");
}

void tsr_fused_row_groups(tsr_text *text, const tsr_fused_code *code)
{
    tsr_text_add(text, "for (; r + %d <= rows; r += %d) {\nint64_t start = 0;\n", TSR_ROW_GROUP, TSR_ROW_GROUP);
    for (int is_rest = 0; is_rest < 2; is_rest++) {
        if (!is_rest) tsr_text_add(text, "for (; start + %d <= width; start += %d)\n", code->lanes, code->lanes);
        tsr_text_add(text, "for (int64_t row = 0; row < %d; row++) {\n", TSR_ROW_GROUP);
        tsr_fused_row_addresses(text, code, "r + row");
        write_opening(text, "r + row");
        write_closing(text, code, is_rest);
        if (!is_rest) tsr_fused_prefetches(text, code, true);
        tsr_fused_loop(text, code, is_rest);
        tsr_text_add(text, "}\n");
    }
    tsr_text_add(text, "}\n");
}

void tsr_fused_row_into(tsr_text *text, const tsr_fused_code *code)
{
    write_opening(text, "r");
    tsr_text_add(text, "#pragma GCC unroll 1\nfor (; start + %d <= width; start += %d) {\n", code->lanes, code->lanes);
    write_closing(text, code, false);
    tsr_fused_prefetches(text, code, false);
    tsr_fused_loop(text, code, false);
    tsr_text_add(text, "}\n");
    write_closing(text, code, true);
}

/* Open a loop that takes whole sets, up to `span` elements. It runs at least once, which keeps lanes in registers. */
static void open_level(tsr_text *text, const tsr_fused_code *code, int level, int span)
{
    EACH_FOLD (i, code)
        tsr_text_add(text, "tsr_%s lane%d_%d[%d];\nfor (int j = 0; j < %d; j++) lane%d_%d[j] = identity%d;\n",
                     tsr_dtype_name(code->code[i].dtype), level, i, code->lanes, code->lanes, level, i, i);
    if (span)
        tsr_text_add(text, "const int64_t end%d = width - start < %d ? width : start + %d;\n", level, span, span);
    else
        tsr_text_add(text, "const int64_t end%d = width;\n", level);
    tsr_text_add(text, "#pragma GCC unroll 1\ndo {\n");
}

void tsr_fused_lanes(tsr_text *text, const tsr_fused_code *code)
{
    tsr_text_add(text, "if (width >= %d) {\n", code->lanes);
    open_level(text, code, 2, 0);
    open_level(text, code, 1, TSR_LANE_RUN * TSR_LANE_RUN * code->lanes);
    open_level(text, code, 0, TSR_LANE_RUN * code->lanes);
    tsr_fused_prefetches(text, code, false);
    tsr_fused_loop(text, code, false);
    tsr_text_add(text, "start += %d;\n", code->lanes);
    for (int level = 0; level <= 2; level++) {
        tsr_text_add(text, "} while (start + %d <= end%d);\n", code->lanes, level);
        EACH_FOLD (i, code) {
            tsr_text_add(text, "for (int j = 0; j < %d; j++) ", code->lanes);
            if (level == 2) {
                tsr_text_add(text, "p%d[j] = lane2_%d[j];\n", i, i);
                continue;
            }
            tsr_text_add(text, "lane%d_%d[j] = %s(lane%d_%d[j], lane%d_%d[j]);\n", level + 1, i,
                         tsr_source_function(code->code[i].op, code->code[i].dtype).text, level + 1, i, level, i);
        }
    }
    tsr_text_add(text, "}\n");
}

#include "kernels/fused.h"

#include "kernels/prefetch.h"
#include "kernels/source.h"

static tsr_kernel kernel_of(const tsr_fused_code *code)
{
    return (tsr_kernel){.code_count = code->count, .code = code->code};
}

int tsr_fused_operations(const tsr_fused_code *code)
{
    int count = 0;
    for (int i = 0; i < code->count; i++) {
        const tsr_code *line = &code->code[i];
        if (line->kind == TSR_CODE_FOLD) count += code->folding == TSR_FOLDS_INTO ? 2 : 1;
        if (line->kind != TSR_CODE_APPLY) continue;
        if (tsr_loops_use_library(line->op, line->dtype)) return 0;
        count++;
    }
    return count;
}

/* AVX-512 brings fused multiply-adds with it: see dtypes.h. */
tsr_isa tsr_fused_isa(const tsr_fused_code *code, tsr_isa limit)
{
    const tsr_kernel kernel = kernel_of(code);
    const bool has_complex = tsr_source_dtypes(&kernel) & (1U << TSR_COMPLEX64 | 1U << TSR_COMPLEX128);
    return has_complex && limit > TSR_ISA_AVX2 ? TSR_ISA_AVX2 : limit;
}

static void write_input(tsr_text *text, const tsr_code *line, const void *context)
{
    const int at = (int)(line - ((const tsr_fused_code *)context)->code);
    tsr_text_add(text, line->kind == TSR_CODE_SCALAR ? "s%d" : "p%d[i]", at);
}

static void write_scalars(tsr_text *text, const tsr_fused_code *code)
{
    for (int i = 0; i < code->count; i++) {
        const char *dtype = tsr_dtype_name(code->code[i].dtype);
        if (code->code[i].kind == TSR_CODE_SCALAR)
            tsr_text_add(text, "const tsr_%s s%d = *(const tsr_%s *)place[%d].data;\n", dtype, i, dtype,
                         code->operand[i].place);
    }
}

static bool has_address(const tsr_code *line)
{
    return line->kind != TSR_CODE_SCALAR && line->kind != TSR_CODE_APPLY;
}

/* Read once, since for all the compiler knows a store could change the tables. */
static void write_places(tsr_text *text, const tsr_fused_code *code)
{
    for (int i = 0; i < code->count; i++) {
        if (!has_address(&code->code[i])) continue;
        const tsr_fused_operand *operand = &code->operand[i];
        tsr_text_add(text, "char *const base%d = place[%d].data;\n", i, operand->place);
        if (code->has_rows && operand->in_slot)
            tsr_text_add(text, "const int64_t step%d = row_bytes[%d];\n", i, operand->step);
    }
}

static void write_row_addresses(tsr_text *text, const tsr_fused_code *code, const char *row)
{
    for (int i = 0; i < code->count; i++) {
        if (!has_address(&code->code[i])) continue;
        const char *dtype = tsr_dtype_name(code->code[i].dtype);
        tsr_text_add(text, "tsr_%s *const p%d = (tsr_%s *)(base%d", dtype, i, dtype, i);
        if (code->has_rows && code->operand[i].in_slot) tsr_text_add(text, " + (%s) * step%d", row, i);
        tsr_text_add(text, ") + %d", code->operand[i].shift);
        if (code->folding == TSR_FOLDS_IN_LANES)
            tsr_text_add(text, " + r * %s", code->code[i].kind == TSR_CODE_FOLD ? "kept" : "width");
        tsr_text_add(text, ";\n");
    }
}

static void write_fold(tsr_text *text, const tsr_fused_code *code, int at, bool is_rest)
{
    const tsr_code *line = &code->code[at];
    const int value = line->argument[0];
    if (code->folding == TSR_FOLDS_INTO) {
        tsr_text_add(text, "p%d[i] = ", at);
        tsr_source_function(text, line->op, line->dtype);
        tsr_text_add(text, "(p%d[i], v%d);\n", at, value);
    } else if (code->folding == TSR_FOLDS_STORED) {
        tsr_text_add(text, "p%d[i] = v%d;\n", at, value);
    } else if (is_rest) {
        tsr_text_add(text, "p%d[j + (start ? %d : 0)] = v%d;\n", at, code->lanes, value);
    } else {
        tsr_text_add(text, "lane0_%d[j] = ", at);
        tsr_source_function(text, line->op, line->dtype);
        tsr_text_add(text, "(lane0_%d[j], v%d);\n", at, value);
    }
}

/* Open a loop over the rest of the row from `start`, or else over one set of lanes. */
static void open_loop(tsr_text *text, const tsr_fused_code *code, bool is_rest)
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

static void write_loop(tsr_text *text, const tsr_fused_code *code, bool is_rest)
{
    const tsr_kernel kernel = kernel_of(code);
    open_loop(text, code, is_rest);
    tsr_source_values(text, &kernel, write_input, code);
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

#define EACH_FOLD(at, code)                                                                                            \
    for (int at = 0; (at) < (code)->count; (at)++) /* NOLINT(bugprone-macro-parentheses) */                            \
        if ((code)->code[at].kind == TSR_CODE_FOLD)

/* The compiler must not see that an identity is 0. It would clear lanes with memset, and then keep them in memory. */
static void write_fold_constants(tsr_text *text, const tsr_fused_code *code)
{
    if (code->folding == TSR_FOLDS_STORED) return;
    EACH_FOLD (i, code) {
        const char *dtype = tsr_dtype_name(code->code[i].dtype);
        tsr_text_add(text, "const volatile tsr_%s hidden%d = ", dtype, i);
        tsr_source_identity(text, code->code[i].op, code->code[i].dtype);
        tsr_text_add(text, ";\nconst tsr_%s identity%d = hidden%d;\n", dtype, i, i);
        if (code->folding == TSR_FOLDS_INTO)
            tsr_text_add(text, "tsr_%s *const leaf%d = (tsr_%s *)place[%d].data;\n", dtype, i, dtype,
                         code->operand[i].leaf);
    }
    if (code->folding == TSR_FOLDS_INTO) tsr_text_add(text, "const uint64_t taken = place[%d].number;\n", code->taken);
    if (code->folding == TSR_FOLDS_IN_LANES)
        tsr_text_add(text, "const int64_t kept = width < %d ? width : %d + width %% %d;\n", code->lanes, code->lanes,
                     code->lanes);
}

static void write_prefetches(tsr_text *text, const tsr_fused_code *code, bool is_grouped)
{
    const int step = is_grouped ? TSR_CACHE_LINE : TSR_NUDGE_BYTES, ahead = TSR_STREAM_AHEAD / (is_grouped ? 2 : 1);
    for (int i = 0; i < code->count; i++) {
        const tsr_fused_operand *operand = &code->operand[i];
        if (code->code[i].kind != TSR_CODE_LOAD || !operand->leads) continue;
        for (int at = 0; at < code->lanes * (int)tsr_dtype_size(code->code[i].dtype); at += step)
            tsr_text_add(text, "__builtin_prefetch((char *)(p%d + start) + %d, 0, 2);\n", i, ahead + at);
    }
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
    open_loop(text, code, is_rest);
    EACH_FOLD (i, code) {
        tsr_text_add(text, "leaf%d[i] = ", i);
        tsr_source_function(text, code->code[i].op, code->code[i].dtype);
        tsr_text_add(text, "(leaf%d[i], p%d[i]);\np%d[i] = identity%d;\n", i, i, i, i);
    }
    tsr_text_add(text, "}\n}\n");
}

/* Some rows take turns at each set of lanes, while its results are in the first cache. It leaves `r` after them. */
static void write_row_groups(tsr_text *text, const tsr_fused_code *code)
{
    tsr_text_add(text, "for (; r + %d <= rows; r += %d) {\nint64_t start = 0;\n", TSR_ROW_GROUP, TSR_ROW_GROUP);
    for (int is_rest = 0; is_rest < 2; is_rest++) {
        if (!is_rest) tsr_text_add(text, "for (; start + %d <= width; start += %d)\n", code->lanes, code->lanes);
        tsr_text_add(text, "for (int64_t row = 0; row < %d; row++) {\n", TSR_ROW_GROUP);
        write_row_addresses(text, code, "r + row");
        write_opening(text, "r + row");
        write_closing(text, code, is_rest);
        if (!is_rest) write_prefetches(text, code, true);
        write_loop(text, code, is_rest);
        tsr_text_add(text, "}\n");
    }
    tsr_text_add(text, "}\n");
}

/* It leaves `start` after the whole sets. */
static void write_row_into(tsr_text *text, const tsr_fused_code *code)
{
    write_opening(text, "r");
    tsr_text_add(text, "#pragma GCC unroll 1\nfor (; start + %d <= width; start += %d) {\n", code->lanes, code->lanes);
    write_closing(text, code, false);
    write_prefetches(text, code, false);
    write_loop(text, code, false);
    tsr_text_add(text, "}\n");
    write_closing(text, code, true);
}

/* Open a loop that takes whole sets, up to `span` elements. It runs at least once, which keeps lanes in registers. */
static void open_level(tsr_text *text, const tsr_fused_code *code, int level, int64_t span)
{
    EACH_FOLD (i, code)
        tsr_text_add(text, "tsr_%s lane%d_%d[%d];\nfor (int j = 0; j < %d; j++) lane%d_%d[j] = identity%d;\n",
                     tsr_dtype_name(code->code[i].dtype), level, i, code->lanes, code->lanes, level, i, i);
    if (span)
        tsr_text_add(text, "const int64_t end%d = width - start < %d ? width : start + %d;\n", level, (int)span,
                     (int)span);
    else
        tsr_text_add(text, "const int64_t end%d = width;\n", level);
    tsr_text_add(text, "#pragma GCC unroll 1\ndo {\n");
}

static void write_lanes(tsr_text *text, const tsr_fused_code *code)
{
    tsr_text_add(text, "if (width >= %d) {\n", code->lanes);
    open_level(text, code, 2, 0);
    open_level(text, code, 1, TSR_LANE_RUN * TSR_LANE_RUN * code->lanes);
    open_level(text, code, 0, TSR_LANE_RUN * code->lanes);
    write_prefetches(text, code, false);
    write_loop(text, code, false);
    tsr_text_add(text, "start += %d;\n", code->lanes);
    for (int level = 0; level <= 2; level++) {
        tsr_text_add(text, "} while (start + %d <= end%d);\n", code->lanes, level);
        EACH_FOLD (i, code) {
            tsr_text_add(text, "for (int j = 0; j < %d; j++) ", code->lanes);
            if (level == 2) {
                tsr_text_add(text, "p%d[j] = lane2_%d[j];\n", i, i);
                continue;
            }
            tsr_text_add(text, "lane%d_%d[j] = ", level + 1, i);
            tsr_source_function(text, code->code[i].op, code->code[i].dtype);
            tsr_text_add(text, "(lane%d_%d[j], lane%d_%d[j]);\n", level + 1, i, level, i);
        }
    }
    tsr_text_add(text, "}\n");
}

static void write_line_type(tsr_text *text)
{
    tsr_text_add(
        text,
        "#if defined __AVX512F__\n#define PIECE 64\n#elif defined __AVX__\n#define PIECE 32\n"
        "#else\n#define PIECE 16\n#endif\n"
        "typedef long long tsr_piece __attribute__((vector_size(PIECE)));\n"
        "#define STORE(to, from) (to) = (from)\n#if defined __AVX__\n#define STREAM(to, from) __asm__(\"vmovntdq %%1, "
        "%%0\" : \"=m\"(to) : \"v\"(from))\n"
        "#elif defined __x86_64__\n#define STREAM(to, from) __asm__(\"movntdq %%1, %%0\" : \"=m\"(to) : \"x\"(from))\n"
        "#else\n#define STREAM STORE\n#endif\n");
}

/* At either end of a row a whole line's worth is computed, from inside the row, and only the end's own part stored. */
static void write_row_end(tsr_text *text, const tsr_fused_code *code)
{
    tsr_text_add(text,
                 "const int64_t from = side ? last : 0, to = side ? width : first;\nif (from < to) {\n"
                 "start = side ? width - %d : 0;\n",
                 code->lanes);
    write_loop(text, code, false);
    open_loop(text, code, false);
    tsr_text_add(text, "if (i >= from && i < to) p%d[i] = line.at[j];\n}\n}\n", code->count - 1);
}

static void write_whole_lines(tsr_text *text, const tsr_fused_code *code)
{
    tsr_text_add(text, "#pragma GCC unroll 1\nfor (start = first; start < last; start += %d) {\n", code->lanes);
    write_prefetches(text, code, true);
    write_loop(text, code, false);
    tsr_text_add(
        text,
        "for (int k = 0; k < %d / PIECE; k++) %s(((tsr_piece *)(p%d + start))[k], ((tsr_piece *)line.at)[k]);\n}\n",
        TSR_CACHE_LINE, code->streams ? "STREAM" : "STORE", code->count - 1);
}

/* The row is cut where the output's cache lines are. It leaves `start` at the end, unless the row is shorter than a
 * line or its elements straddle lines. */
static void write_lines(tsr_text *text, const tsr_fused_code *code)
{
    const int out = code->count - 1, lanes = code->lanes;
    tsr_text_add(text, "if (width >= %d && (uint64_t)p%d %% sizeof *p%d == 0) {\n", lanes, out, out);
    tsr_text_add(
        text,
        "const int64_t first = -(uint64_t)p%d / sizeof *p%d %% %d, last = width - (uint64_t)(width - first) %% %d;\n",
        out, out, lanes, lanes);
    tsr_text_add(text, "struct { _Alignas(%d) tsr_%s at[%d]; } line;\n", TSR_CACHE_LINE,
                 tsr_dtype_name(code->code[out].dtype), lanes);
    tsr_text_add(text, "#pragma GCC unroll 1\nfor (int side = 0; side < 2; side++) {\n");
    write_row_end(text, code);
    if (code->streams) /* the ends are read before they are written, and the stream no longer brings them */
        tsr_text_add(text, "if (from < to) __builtin_prefetch((char *)(p%d + from) + 2 * step%d, 1);\n", out, out);
    tsr_text_add(text, "if (side) break;\n");
    write_whole_lines(text, code);
    tsr_text_add(text, "}\nstart = width;\n}\n");
}

void tsr_fused_write(tsr_text *text, const tsr_fused_code *code)
{
    const tsr_kernel kernel = kernel_of(code);
    tsr_source_prelude(text, tsr_source_dtypes(&kernel));
    if (code->stores_lines) write_line_type(text);
    tsr_text_add(text, "typedef union tsr_address { char *data; uint64_t number; } tsr_address;\n"
                       "__attribute__((flatten)) void " TSR_FUSED_NAME
                       "(int64_t width, int64_t rows, const tsr_address *place, const int64_t *row_bytes)\n{\n");
    if (code->is_column) tsr_text_add(text, "width = 1;\n");
    write_scalars(text, code);
    write_places(text, code);
    write_fold_constants(text, code);
    tsr_text_add(text, "int64_t r = 0;\n");
    if (code->groups_rows) write_row_groups(text, code);
    tsr_text_add(text, "%s{\n", code->has_rows || code->folding == TSR_FOLDS_IN_LANES ? "for (; r < rows; r++) " : "");
    write_row_addresses(text, code, "r");
    tsr_text_add(text, "int64_t start = 0;\n");
    if (code->stores_lines) write_lines(text, code);
    if (code->folding == TSR_FOLDS_IN_LANES) write_lanes(text, code);
    if (code->folding == TSR_FOLDS_INTO) write_row_into(text, code);
    write_loop(text, code, true);
    tsr_text_add(text, "}\n}\n");
}

#include "kernels/jit/fused.h"

#include "kernels/jit/fused_parts.h"
#include "kernels/scalar/source.h"

int tsr_fused_operations(const tsr_fused_code *code)
{
    int count = 0;
    for (int i = 0; i < code->count; i++) {
        const tsr_code *line = &code->code[i];
        if (line->kind == TSR_CODE_FOLD) count += code->folding == TSR_FOLDS_INTO ? 2 : 1;
        if (line->kind != TSR_CODE_APPLY) continue;
        if (tsr_op_uses_library(line->op, line->dtype)) return 0;
        count++;
    }
    return code->call_count > 0 && count <= 2 * code->call_count ? 0 : count;
}

/* Code that computes complex numbers avoids AVX-512, with which gcc would fuse the multiply-adds of their products. */
tsr_isa tsr_fused_isa(const tsr_fused_code *code, tsr_isa limit)
{
    for (const tsr_code *line = code->code; line < code->code + code->count; line++) {
        const bool computes = line->kind == TSR_CODE_APPLY || line->kind == TSR_CODE_FOLD;
        if (computes && tsr_dtype_kind(line->dtype) == TSR_KIND_COMPLEX && limit > TSR_ISA_AVX2) return TSR_ISA_AVX2;
    }
    return limit;
}

static void write_scalars(tsr_text *text, const tsr_fused_code *code)
{
    for (int i = 0; i < code->count; i++) {
        const char *dtype = tsr_dtype_name(code->code[i].dtype);
        if (code->code[i].kind == TSR_CODE_SCALAR && !has_address(code, i))
            tsr_text_add(text, "const tsr_%s s%d = *(const tsr_%s *)place[%d].data;\n", dtype, i, dtype,
                         code->operand[i].place);
    }
}

/* The tables are read once into variables, since the compiler must assume that a store could change them. */
static void write_places(tsr_text *text, const tsr_fused_code *code)
{
    for (int i = 0; i < code->count; i++) {
        if (!has_address(code, i)) continue;
        const tsr_fused_operand *operand = &code->operand[i];
        tsr_text_add(text, "char *const base%d = place[%d].data;\n", i, operand->place);
        if (code->has_rows && operand->in_slot)
            tsr_text_add(text, "const int64_t step%d = row_bytes[%d];\n", i, operand->step);
    }
}

static void write_function(tsr_text *text, const tsr_fused_code *code)
{
    tsr_text_add(text, "typedef union tsr_fused_place { char *data; uint64_t number; } tsr_fused_place;\n"
                       "__attribute__((flatten)) void " TSR_FUSED_NAME
                       "(int64_t width, int64_t rows, const tsr_fused_place *place, const int64_t *row_bytes)\n{\n");
    if (code->is_column) tsr_text_add(text, "width = 1;\n");
    write_scalars(text, code);
    write_places(text, code);
    tsr_fused_fold_constants(text, code);
    tsr_text_add(text, "int64_t r = 0;\n");
    if (code->groups_rows) tsr_fused_row_groups(text, code);
    tsr_text_add(text, "%s{\n", code->has_rows || code->folding == TSR_FOLDS_IN_LANES ? "for (; r < rows; r++) " : "");
    tsr_fused_row_addresses(text, code, "r");
    tsr_text_add(text, "int64_t start = 0;\n");
    for (int i = 0; i < code->call_count; i++) tsr_fused_library_call(text, code, &code->calls[i]);
    if (code->stores_lines) tsr_fused_lines(text, code);
    if (code->folding == TSR_FOLDS_IN_LANES) tsr_fused_lanes(text, code);
    if (code->folding == TSR_FOLDS_INTO) tsr_fused_row_into(text, code);
    tsr_fused_loop(text, code, true);
    tsr_text_add(text, "}\n}\n");
}

void tsr_fused_write(tsr_text *text, const tsr_fused_code *code)
{
    const tsr_kernel kernel = kernel_of(code);
    tsr_source_prelude(text, tsr_source_dtypes(&kernel));
    if (code->stores_lines) tsr_fused_line_macros(text);
    write_function(text, code);
}

bool tsr_fused_hash(const tsr_fused_code *code, tsr_hash *hash)
{
    const tsr_kernel kernel = kernel_of(code);
    tsr_text text = {0};
    write_function(&text, code);
    const bool is_written = !text.failed;
    tsr_hash_word(hash, tsr_source_dtypes(&kernel));
    tsr_hash_bytes(hash, text.data, text.length);
    tsr_text_free(&text);
    return is_written;
}

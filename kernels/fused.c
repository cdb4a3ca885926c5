#include "kernels/fused.h"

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

static void write_row_addresses(tsr_text *text, const tsr_fused_code *code)
{
    for (int i = 0; i < code->count; i++) {
        if (code->code[i].kind != TSR_CODE_LOAD && code->code[i].kind != TSR_CODE_STORE) continue;
        const char *dtype = tsr_dtype_name(code->code[i].dtype);
        const tsr_fused_operand *operand = &code->operand[i];
        tsr_text_add(text, "tsr_%s *const p%d = (tsr_%s *)(place[%d].data", dtype, i, dtype, operand->place);
        if (code->has_rows) tsr_text_add(text, " + r * row_bytes[%d]", operand->place);
        tsr_text_add(text, ") + %d;\n", operand->shift);
    }
}

void tsr_fused_write(tsr_text *text, const tsr_fused_code *code)
{
    const tsr_kernel kernel = kernel_of(code);
    tsr_source_prelude(text, tsr_source_dtypes(&kernel));
    tsr_text_add(text, "typedef union tsr_address { char *data; uint64_t number; } tsr_address;\n"
                       "__attribute__((flatten)) void " TSR_FUSED_NAME
                       "(int64_t width, int64_t rows, const tsr_address *place, const int64_t *row_bytes)\n{\n");
    write_scalars(text, code);
    tsr_text_add(text, "%s{\n", code->has_rows ? "for (int64_t r = 0; r < rows; r++) " : "");
    write_row_addresses(text, code);
    tsr_text_add(text,
                 "#ifdef __clang__\n#pragma clang loop vectorize(assume_safety)\n#else\n#pragma GCC ivdep\n#endif\n"
                 "for (int64_t i = 0; i < width; i++) {\n");
    tsr_source_values(text, &kernel, write_input, code);
    for (int i = 0; i < code->count; i++)
        if (code->code[i].kind == TSR_CODE_STORE) tsr_text_add(text, "p%d[i] = v%d;\n", i, code->code[i].argument[0]);
    tsr_text_add(text, "}\n}\n}\n");
}

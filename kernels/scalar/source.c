#include "kernels/scalar/source.h"

/* The text of table.h and of the files in scalar/, which the build writes. */
#include "scalar_text.h"

unsigned tsr_source_dtypes(const tsr_kernel *kernel)
{
    unsigned dtypes = 0;
    for (int i = 0; i < kernel->code_count; i++) dtypes |= 1U << kernel->code[i].dtype;
    return dtypes;
}

static void add_dtype(tsr_text *text, tsr_dtype dtype)
{
    const int kind = tsr_dtype_kind(dtype);
    const char *functions = text_integer;
    if (kind == TSR_KIND_FLOAT) functions = dtype == TSR_FLOAT16 ? text_half : text_float;
    if (kind == TSR_KIND_COMPLEX) functions = text_complex;
    if (kind == TSR_KIND_BOOL) tsr_text_add(text, "#define TSR_IS_BOOL\n");
    tsr_text_add(text, "#define T tsr_%s\n%s", tsr_dtype_name(dtype), functions);
}

void tsr_source_prelude(tsr_text *text, unsigned dtypes)
{
    const unsigned half = dtypes & (1U << TSR_FLOAT16);
    if (half) dtypes = (dtypes ^ half) | (1U << TSR_FLOAT32);
    if (dtypes & (1U << TSR_COMPLEX64)) dtypes |= 1U << TSR_FLOAT32;
    if (dtypes & (1U << TSR_COMPLEX128)) dtypes |= 1U << TSR_FLOAT64;
    tsr_text_add(text, "%s%s", text_base, text_table);
    for (int dtype = 0; dtype < TSR_DTYPE_COUNT; dtype++)
        if (dtypes & (1U << dtype)) add_dtype(text, (tsr_dtype)dtype);
    if (half) add_dtype(text, TSR_FLOAT16);
    tsr_text_add(text, "%s", text_end);
}

const char *tsr_source_tiny(void)
{
    return text_tiny;
}

tsr_label tsr_source_function(tsr_op op, tsr_dtype operands)
{
    return tsr_label_of("tsr_%s_%s", tsr_dtype_name(operands), tsr_op_name(op));
}

tsr_label tsr_source_identity(tsr_op op, tsr_dtype dtype)
{
    return tsr_label_of("tsr_%s_identity_%s()", tsr_dtype_name(dtype), tsr_op_name(op));
}

void tsr_source_application(tsr_text *text, const tsr_kernel *kernel, const tsr_code *line)
{
    const int arity = tsr_op_arity(line->op);
    const tsr_dtype operands = kernel->code[line->argument[arity - 1]].dtype;
    if (line->op == TSR_OP_CAST) {
        tsr_text_add(text, "tsr_%s_to(tsr_%s, v%d)", tsr_dtype_name(operands), tsr_dtype_name(line->dtype),
                     line->argument[0]);
        return;
    }
    tsr_text_add(text, "%s", tsr_source_function(line->op, operands).text);
    for (int i = 0; i < arity; i++) tsr_text_add(text, "%sv%d", i ? ", " : "(", line->argument[i]);
    tsr_text_add(text, ")");
}

void tsr_source_value(tsr_text *text, const tsr_kernel *kernel, int number, tsr_source_input *input,
                      const void *context)
{
    const tsr_code *line = &kernel->code[number];
    tsr_text_add(text, "const tsr_%s v%d = ", tsr_dtype_name(line->dtype), number);
    if (line->kind == TSR_CODE_APPLY)
        tsr_source_application(text, kernel, line);
    else
        input(text, line, context);
    tsr_text_add(text, ";\n");
}

void tsr_source_values(tsr_text *text, const tsr_kernel *kernel, tsr_source_input *input, const void *context)
{
    for (int i = 0; i < kernel->code_count; i++)
        if (kernel->code[i].kind != TSR_CODE_STORE && kernel->code[i].kind != TSR_CODE_FOLD)
            tsr_source_value(text, kernel, i, input, context);
}

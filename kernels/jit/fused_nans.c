/* Finding the lines of generated code whose NaNs must be made canonical. Most need not be, since arithmetic and
 * comparisons treat all NaNs alike. */
#include "kernels/cpu/nan.h"
#include "kernels/jit/fused_parts.h"

/* Whether the sign or payload of a NaN operand can be told from the kernel's outputs. */
static bool shows_operands(const tsr_code *line, tsr_dtype operands, bool is_shown)
{
    if (tsr_op_is_arithmetic(line->op)) return false;
    switch (line->op) {
    case TSR_OP_LESS:
    case TSR_OP_LESS_EQUAL:
    case TSR_OP_GREATER:
    case TSR_OP_GREATER_EQUAL:
    case TSR_OP_EQUAL:
    case TSR_OP_NOT_EQUAL: return false;
    case TSR_OP_CAST:
    case TSR_OP_NEGATIVE:
    case TSR_OP_ABS:
    case TSR_OP_CONJ:
    case TSR_OP_REAL:
    case TSR_OP_IMAG:
    case TSR_OP_RELU:
    case TSR_OP_MAXIMUM:
    case TSR_OP_MINIMUM:
    case TSR_OP_WHERE: return is_shown;
    case TSR_OP_SQRT: return is_shown || tsr_dtype_kind(operands) == TSR_KIND_COMPLEX;
    default: return true;
    }
}

static void show_operands(const tsr_code *line, bool *is_shown)
{
    for (int k = 0; k < tsr_op_arity(line->op); k++) is_shown[line->argument[k]] = true;
}

void tsr_fused_find_canonical(const tsr_fused_code *code, bool *is_canonical)
{
    bool is_shown[TSR_MAX_CODE] = {false};
    for (int i = 0; i < code->call_count; i++) show_operands(&code->calls[i].operation, is_shown);
    for (int i = code->count - 1; i >= 0; i--) {
        const tsr_code *line = &code->code[i];
        /* The built-in loops finish a sum. */
        if (line->kind == TSR_CODE_STORE || (line->kind == TSR_CODE_FOLD && line->op != TSR_OP_ADD))
            is_shown[line->argument[0]] = true;
        const bool applies = line->kind == TSR_CODE_APPLY;
        if (applies && shows_operands(line, code->code[line->argument[0]].dtype, is_shown[i]))
            show_operands(line, is_shown);
        is_canonical[i] = applies && is_shown[i] && tsr_op_is_arithmetic(line->op);
    }
}

#include "src/base/op.h"

enum result { RESULT_SAME, RESULT_BOOL, RESULT_REAL, RESULT_FLOAT64, RESULT_ANY };

static const struct {
    const char *name;
    int arity, kinds;
    enum result result;
} operations[TSR_OP_COUNT] = {
#define ROW(id, name, arity, kinds, result, ...) {#name, arity, kinds, RESULT_##result},
    TSR_OPERATIONS(ROW)
#undef ROW
};

const char *tsr_op_name(tsr_op op)
{
    return operations[op].name;
}

int tsr_op_arity(tsr_op op)
{
    return operations[op].arity;
}

bool tsr_op_takes(tsr_op op, tsr_dtype operands)
{
    return operations[op].kinds & tsr_dtype_kind(operands);
}

tsr_dtype tsr_op_result(tsr_op op, tsr_dtype operands)
{
    switch (operations[op].result) {
    case RESULT_BOOL: return TSR_BOOL;
    case RESULT_REAL: return tsr_dtype_real(operands);
    case RESULT_FLOAT64: return TSR_FLOAT64;
    default: return operands;
    }
}

bool tsr_op_is_approximate(tsr_op op, tsr_dtype operands)
{
    switch (op) {
    case TSR_OP_EXP:
    case TSR_OP_EXPM1:
    case TSR_OP_LOG:
    case TSR_OP_LOG1P:
    case TSR_OP_SIN:
    case TSR_OP_COS:
    case TSR_OP_TAN:
    case TSR_OP_TANH:
    case TSR_OP_SINH:
    case TSR_OP_COSH:
    case TSR_OP_ARCSIN:
    case TSR_OP_ARCCOS:
    case TSR_OP_ARCTAN:
    case TSR_OP_ARCSINH:
    case TSR_OP_ARCCOSH:
    case TSR_OP_ARCTANH:
    case TSR_OP_EXP2:
    case TSR_OP_LOG2:
    case TSR_OP_LOG10:
    case TSR_OP_CBRT:
    case TSR_OP_ERF:
    case TSR_OP_ERFC:
    case TSR_OP_LOGADDEXP:
    case TSR_OP_POWER:
    case TSR_OP_ARCTAN2: return tsr_dtype_kind(operands) & TSR_KINDS_INEXACT;
    default: return false;
    }
}

bool tsr_op_uses_library(tsr_op op, tsr_dtype operands)
{
    switch (op) {
    case TSR_OP_FLOOR_DIVIDE:
    case TSR_OP_REMAINDER:
    case TSR_OP_FMOD:
    case TSR_OP_NEXTAFTER:
    case TSR_OP_LDEXP: return true;
    default: return tsr_op_is_approximate(op, operands);
    }
}

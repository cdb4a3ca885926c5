/* Where Python's numbers came from, and which of the caller's numbers decide the path that a run takes. */
#include "src/language/machine.h"

uint8_t tsr_origin_of_name(int name)
{
    return (uint8_t)(1U << name % 7);
}

int tsr_operand_count(const tsr_stack_instruction *instruction)
{
    static const int fixed[TSR_DO_END_STATEMENT + 1] = {
        [TSR_DO_UNARY] = 1,  [TSR_DO_NOT] = 1,    [TSR_DO_SKIP] = 1,  [TSR_DO_BRANCH] = 1,
        [TSR_DO_BINARY] = 2, [TSR_DO_UPDATE] = 2, [TSR_DO_INDEX] = 2, [TSR_DO_PEEK_INDEX] = 2,
    };
    const tsr_opcode opcode = instruction->opcode;
    if (opcode == TSR_DO_CALL) return instruction->count + 1;
    return opcode == TSR_DO_COLLECT || opcode == TSR_DO_LOOP ? instruction->count : fixed[opcode];
}

/* The origins that could make an operator raise, as a divisor of 0 does between Python's numbers. */
static uint8_t steering_operator(int op, const tsr_object *operands, bool has_tensor)
{
    if (op == TSR_IN) return operands[0].origin | operands[1].origin;
    if (op == TSR_OP_POWER) return operands[1].origin | (has_tensor ? 0 : operands[0].origin);
    const bool divides = op == TSR_OP_DIVIDE || op == TSR_OP_FLOOR_DIVIDE || op == TSR_OP_REMAINDER;
    return divides && !has_tensor ? operands[1].origin : 0;
}

uint8_t tsr_origin_follow(tsr_program *program, const tsr_stack_instruction *instruction)
{
    const int count = tsr_operand_count(instruction);
    const tsr_object *operands = program->tracer.stack + program->tracer.height - count;
    uint8_t origin = 0;
    bool has_tensor = false;
    for (int i = 0; i < count; i++) {
        origin |= operands[i].origin;
        has_tensor |= operands[i].kind == TSR_OBJECT_TENSOR;
    }
    switch (instruction->opcode) {
    case TSR_DO_UNARY:
    case TSR_DO_COLLECT: return origin;
    case TSR_DO_BINARY:
    case TSR_DO_UPDATE: program->steering |= steering_operator(instruction->operand, operands, has_tensor); break;
    case TSR_DO_CALL: program->steering |= has_tensor ? 0 : origin; break;
    default: program->steering |= origin;
    }
    return origin;
}

/* Following the values that change from step to step of a loop, to tell which steps are plain; see src/array/loops.h.
 */
#include "src/language/machine.h"

/* A remainder by less starts again before any step could be skipped. */
enum { SHORTEST_PERIOD = 8 };

/* Any multiplier that spreads small marks will do. */
static unsigned pace_of_mark(int mark)
{
    return ((unsigned)mark + 1) * 2654435761U;
}

void tsr_motion_start(const tsr_tracer *tracer, int mark, tsr_object *number)
{
    number->loop_depth = (uint8_t)tracer->loops.depth;
    number->pace = pace_of_mark(mark);
}

void tsr_motion_forget(tsr_object *object)
{
    object->loop_depth = 0;
    if (object->kind == TSR_OBJECT_NUMBER || object->kind == TSR_OBJECT_TENSOR) object->pace = 0;
    for (int i = 0; tsr_has_items(object) && i < object->count; i++) tsr_motion_forget((tsr_object *)&object->items[i]);
}

static bool is_python_integer(const tsr_object *object)
{
    return object->kind == TSR_OBJECT_NUMBER && object->weak && object->dtype == TSR_INT64;
}

/* Later steps are like this one only while `a` stays below, at or above `b`. */
static void note_order(tsr_loops_state *loops, tsr_integer a, tsr_integer b)
{
    loops->is_plain &= tsr_integer_fits(a, TSR_INT64) && tsr_integer_fits(b, TSR_INT64);
    if (!loops->is_plain) return;
    tsr_step_note_sign(loops, a - b);
    tsr_step_note_sign(loops, a - b - 1);
}

/* Within one period, a remainder is linear and a quotient is constant. */
static bool note_period(tsr_loops_state *loops, const tsr_object *a, const tsr_object *period)
{
    if (tsr_changes_with_step(loops, period) || period->integer < SHORTEST_PERIOD) return false;
    if (!tsr_integer_fits(a->integer, TSR_INT64) || !tsr_integer_fits(period->integer, TSR_INT64)) return false;
    const tsr_integer remainder = (a->integer % period->integer + period->integer) % period->integer;
    tsr_step_note_fixed(loops, (int64_t)((a->integer - remainder) / period->integer));
    tsr_step_note_sign(loops, remainder);
    tsr_step_note_sign(loops, period->integer - 1 - remainder);
    return true;
}

/* Say whether `a op b` is linear in the step if both are, within the margins that it notes, and if so set its pace.
 * With one operand, `b` is `a`. */
static bool is_linear(tsr_loops_state *loops, int op, const tsr_object *a, const tsr_object *b, unsigned *pace)
{
    if (!is_python_integer(a) || !is_python_integer(b)) return false;
    switch (op) {
    case TSR_OP_NEGATIVE: *pace = -a->pace; return true;
    case TSR_OP_ADD: *pace = a->pace + b->pace; return true;
    case TSR_OP_SUBTRACT: *pace = a->pace - b->pace; return true;
    case TSR_OP_MULTIPLY:
        *pace = a->pace * (unsigned)b->integer + b->pace * (unsigned)a->integer;
        return !tsr_changes_with_step(loops, a) || !tsr_changes_with_step(loops, b);
    case TSR_OP_REMAINDER:
    case TSR_OP_FLOOR_DIVIDE: return tsr_changes_with_step(loops, a) && note_period(loops, a, b);
    default:
        if (!tsr_is_comparison(op)) return false;
        if (tsr_changes_with_step(loops, a) || tsr_changes_with_step(loops, b))
            note_order(loops, a->integer, b->integer);
        return true;
    }
}

/* In a plain step, a bool that changes is the outcome of a comparison whose margins have been noted. */
static bool has_steady_truth(tsr_loops_state *loops, const tsr_object *condition)
{
    if (is_python_integer(condition) && tsr_changes_with_step(loops, condition))
        note_order(loops, condition->integer, 0);
    return is_python_integer(condition) || (condition->kind == TSR_OBJECT_NUMBER && condition->dtype == TSR_BOOL);
}

/* Whether an operand other than a tensor changes with the step. */
static bool host_value_changes(const tsr_loops_state *loops, int count, const tsr_object *operands)
{
    for (int i = 0; i < count; i++)
        if (operands[i].kind != TSR_OBJECT_TENSOR && tsr_changes_with_step(loops, &operands[i])) return true;
    return false;
}

/* Whether the step can stay plain. The tracer itself watches the subscripts of tensors. */
static bool stays_plain(tsr_loops_state *loops, const tsr_stack_instruction *instruction, int count,
                        const tsr_object *operands, unsigned *pace)
{
    switch (instruction->opcode) {
    case TSR_DO_COLLECT: return true;
    case TSR_DO_STORE_INDEX: return !host_value_changes(loops, 1, &operands[0]);
    case TSR_DO_PUT_BACK: return !host_value_changes(loops, 1, &operands[2]);
    case TSR_DO_INDEX:
    case TSR_DO_PEEK_INDEX:
        if (operands[0].kind == TSR_OBJECT_TENSOR) return true;
        break;
    case TSR_DO_NOT:
    case TSR_DO_SKIP:
    case TSR_DO_BRANCH:
        if (has_steady_truth(loops, &operands[0])) return true;
        break;
    case TSR_DO_UNARY:
    case TSR_DO_BINARY:
    case TSR_DO_UPDATE:
        if (is_linear(loops, instruction->operand, &operands[0], &operands[count - 1], pace)) return true;
        break;
    default: break;
    }
    return !host_value_changes(loops, count, operands);
}

static bool stores_item(const tsr_stack_instruction *instruction)
{
    return instruction->opcode == TSR_DO_STORE_INDEX || instruction->opcode == TSR_DO_PUT_BACK;
}

tsr_motion tsr_motion_before(tsr_tracer *tracer, const tsr_stack_instruction *instruction)
{
    const int count = stores_item(instruction) ? 3 : tsr_operand_count(instruction);
    const tsr_object *operands = tracer->stack + tracer->height - count;
    tsr_motion motion = {.pace = pace_of_mark(instruction->at), .scalars = tracer->graph.scalars.count};
    for (const tsr_object *operand = operands; operand < operands + count; operand++) {
        if (operand->loop_depth > motion.loop_depth) motion.loop_depth = operand->loop_depth;
        if (operand->kind == TSR_OBJECT_TENSOR && operand->loop_depth > motion.tensor_depth)
            motion.tensor_depth = operand->loop_depth;
        if (operand->kind == TSR_OBJECT_FUNCTION) motion.function = operand->function;
    }
    if (motion.loop_depth > 0 && !stays_plain(&tracer->loops, instruction, count, operands, &motion.pace))
        tracer->loops.is_plain = false;
    return motion;
}

/* Whether a call has recorded the same for any extents of its operands from 2 on. A mean, for one, adds their count. */
static bool ignores_extents(const tsr_tracer *tracer, const tsr_motion *motion)
{
    if (tsr_function_is_in(tsr_elementwise_functions, motion->function)) return true;
    const bool is_fold = tsr_function_is_in(tsr_fold_functions, motion->function);
    const bool adds_scalars = tracer->graph.scalars.count != motion->scalars;
    return !adds_scalars && (is_fold || tsr_function_is_in(tsr_contraction_functions, motion->function));
}

void tsr_motion_after(tsr_tracer *tracer, const tsr_stack_instruction *instruction, const tsr_motion *motion)
{
    const tsr_opcode opcode = instruction->opcode;
    tsr_loops_state *loops = &tracer->loops;
    tsr_object *result = &tracer->stack[tracer->height - 1];
    const bool is_tensor = result->kind == TSR_OBJECT_TENSOR;
    if (opcode == TSR_DO_CALL && loops->is_plain && motion->tensor_depth >= loops->depth) {
        loops->is_plain = is_tensor;
        loops->needs_fixed_lengths |= !ignores_extents(tracer, motion);
    }
    if (opcode == TSR_DO_CALL && is_tensor && motion->loop_depth > motion->tensor_depth)
        tracer->graph.loop.changes_arguments |= !tsr_function_is_in(tsr_elementwise_functions, motion->function);
    /* A tensor takes its shape from other tensors, and only in a call also from numbers. */
    uint8_t depth = is_tensor && opcode != TSR_DO_CALL ? motion->tensor_depth : motion->loop_depth;
    if (is_tensor && result->view->shape.ndim == 0) depth = 0;
    if (depth > result->loop_depth) result->loop_depth = depth;
    if (result->kind == TSR_OBJECT_NUMBER) result->pace = motion->pace;
}

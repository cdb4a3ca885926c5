/* The interpreter. It works out Python's values at once, and records the work on tensors until something needs it. */
#include "src/language/bare.h"
#include "src/language/function.h"
#include "src/language/operations.h"

/* Long code is planned in pieces, so that planning takes time in step with its length. */
enum { FLUSH_AFTER_STATEMENT = 512, FLUSH_WITHIN_STATEMENT = 2048 };
/* A model takes a `break` that depends on data after so many rounds. */
enum { MOST_GUESSES = 1000 };

/* The object that has `above` others on top of it. Operands stay on the stack during an operation, to outlast a flush.
 */
static tsr_object *peek(tsr_program *program, int above)
{
    return &program->stack[program->height - 1 - above];
}

static void replace(tsr_program *program, int count, tsr_object result)
{
    program->height -= count;
    program->stack[program->height++] = result;
}

void tsr_interpret_unknown(tsr_program *program, int name)
{
    const tsr_code *code = &program->code;
    tsr_suggestion suggestion = {.name = code->names.at[name].text};
    for (int i = 0; i < code->names.count; i++)
        if (code->names.at[i].assigned || code->names.at[i].bound)
            tsr_suggestion_consider(&suggestion, code->names.at[i].text);
    tsr_builtin_suggest(&suggestion);
    if (code->names.at[name].bound)
        tsr_refuse(program, TSR_ERR_NAME, "'%.100s' lost its value in a failed run; bind it again", suggestion.name);
    tsr_refuse(program, TSR_ERR_NAME, "name '%.100s' is not defined%s", suggestion.name,
               tsr_suggestion_text(&suggestion, "; assign it first, or pass it as an input or a parameter"));
}

static void load(tsr_program *program, const tsr_instruction *instruction)
{
    const tsr_object *value = &program->variables.at[instruction->operand].slot.object;
    if (value->kind == TSR_OBJECT_UNSET) value = &program->code.names.at[instruction->operand].builtin;
    if (value->kind == TSR_OBJECT_UNSET) tsr_interpret_unknown(program, instruction->operand);
    replace(program, 0, *value);
    if (instruction->last) tsr_variable_forget(program, instruction->operand);
}

static void store(tsr_program *program, const tsr_instruction *instruction)
{
    if (instruction->last)
        tsr_variable_forget(program, instruction->operand);
    else
        tsr_variable_assign(program, instruction->operand, peek(program, 0));
    program->height--;
}

static void unpack(tsr_program *program, int count)
{
    const tsr_object *top = peek(program, 0);
    const bool has_rows = top->kind == TSR_OBJECT_TENSOR && top->view->shape.ndim > 0;
    const int64_t found = has_rows ? top->view->shape.extent[0] : tsr_sequence_of(program, top).count;
    if (found != count)
        tsr_refuse(program, TSR_ERR_PROGRAM, "cannot unpack %lld values into %d targets", (long long)found, count);
    const tsr_object sequence = has_rows ? tsr_sequence_of(program, top) : tsr_object_detach(program, top);
    program->height--;
    for (int i = count - 1; i >= 0; i--) replace(program, 0, sequence.items[i]);
}

static void call(tsr_program *program, const tsr_instruction *instruction)
{
    const tsr_call_site *site = &program->code.call_sites.at[instruction->operand];
    tsr_object *callee = peek(program, instruction->count);
    if (site->method) {
        const tsr_object receiver = callee[0];
        callee[0] = callee[1];
        callee[1] = receiver;
    }
    const int count = instruction->count;
    const tsr_object result = tsr_is_bare(callee) ? tsr_bare_call(program, callee, site, count, callee + 1)
                                                  : tsr_function_call(program, callee, site, count, callee + 1);
    replace(program, count + 1, result);
}

static void forget_dead(tsr_program *program, const tsr_loop *loop, bool inside)
{
    for (int i = 0; i < loop->mentions.count; i++) {
        const tsr_mention *mention = &loop->mentions.at[i];
        if (!(inside ? mention->live_inside : mention->live_after)) tsr_variable_forget(program, mention->name);
    }
}

/* Go to the start of the body, or past its end. Either way the graph is flushed, so every iteration records the same
 * one. Returns the next instruction. */
static int branch(tsr_program *program, const tsr_loop *loop, bool inside)
{
    forget_dead(program, loop, inside);
    tsr_trace_flush(program);
    return inside ? loop->first : loop->end;
}

static bool has_more(const tsr_range_state *range)
{
    return range->step > 0 ? range->value < range->stop : range->value > range->stop;
}

static int start_loop(tsr_program *program, const tsr_loop *loop, int count)
{
    int64_t bounds[3] = {0, 0, 1};
    for (int i = 0; i < count; i++)
        bounds[count == 1 ? 1 : i] = tsr_to_int64(program, peek(program, count - 1 - i), "an argument of range");
    if (bounds[2] == 0) tsr_refuse(program, TSR_ERR_PROGRAM, "the step of range cannot be zero");
    program->height -= count;
    program->ranges[loop->depth] = (tsr_range_state){bounds[0], bounds[1], bounds[2], 0};
    return branch(program, loop, has_more(&program->ranges[loop->depth]));
}

static int control_loop(tsr_program *program, const tsr_instruction *instruction, int next)
{
    const tsr_loop *loop = &program->code.loops.at[instruction->operand];
    tsr_range_state *range = &program->ranges[loop->depth];
    switch (instruction->opcode) {
    case TSR_DO_LOOP: return start_loop(program, loop, instruction->count);
    case TSR_DO_COUNTER: replace(program, 0, tsr_object_int(range->value)); return next;
    case TSR_DO_NEXT: range->value += range->step; return branch(program, loop, has_more(range));
    default: break;
    }
    bool leaves = tsr_to_truth(program, peek(program, 0));
    if (program->guessed || peek(program, 0)->origin & TSR_ORIGIN_GUESS) leaves = ++range->guesses >= MOST_GUESSES;
    program->height--;
    return leaves ? branch(program, loop, false) : next;
}

static void operate(tsr_program *program, const tsr_instruction *instruction)
{
    const tsr_object *top = peek(program, 0);
    const int op = instruction->operand;
    switch (instruction->opcode) {
    case TSR_DO_UNARY: replace(program, 1, tsr_operator_unary(program, (tsr_op)op, top)); break;
    case TSR_DO_BINARY: replace(program, 2, tsr_operator_binary(program, op, top - 1, top)); break;
    case TSR_DO_UPDATE: replace(program, 2, tsr_operator_update(program, op, top - 1, top)); break;
    case TSR_DO_NOT: replace(program, 1, tsr_object_bool(!tsr_to_truth(program, top))); break;
    case TSR_DO_INDEX: replace(program, 2, tsr_index_get(program, top - 1, top)); break;
    case TSR_DO_PEEK_INDEX: replace(program, 0, tsr_index_get(program, top - 1, top)); break;
    case TSR_DO_STORE_INDEX:
        tsr_index_set(program, top - 1, top, top - 2);
        program->height -= 3;
        break;
    default: tsr_index_set(program, top - 2, top - 1, top); program->height -= 3;
    }
}

/* Returns the next instruction. */
static int execute(tsr_program *program, const tsr_instruction *instruction, int next)
{
    const int count = instruction->count;
    switch (instruction->opcode) {
    case TSR_DO_CONSTANT: replace(program, 0, program->code.literals.at[instruction->operand]); break;
    case TSR_DO_LOAD: load(program, instruction); break;
    case TSR_DO_STORE: store(program, instruction); break;
    case TSR_DO_UNPACK: unpack(program, count); break;
    case TSR_DO_CALL: call(program, instruction); break;
    case TSR_DO_DUPLICATE:
        replace(program, 1, tsr_object_detach(program, peek(program, 0)));
        replace(program, 0, *peek(program, 0));
        break;
    case TSR_DO_COLLECT:
        replace(program, count,
                tsr_sequence_make(program, (tsr_object_kind)instruction->operand, count, peek(program, count - 1)));
        break;
    case TSR_DO_SKIP:
        if (tsr_to_truth(program, peek(program, 0)) == count) return instruction->operand;
        program->height--;
        break;
    case TSR_DO_LOOP:
    case TSR_DO_COUNTER:
    case TSR_DO_BREAK:
    case TSR_DO_NEXT: return control_loop(program, instruction, next);
    case TSR_DO_END_STATEMENT:
        program->height = 0;
        tsr_arena_reset(&program->scratch);
        if (program->graph.nodes.count >= FLUSH_AFTER_STATEMENT) tsr_trace_flush(program);
        break;
    default: operate(program, instruction);
    }
    return next;
}

/* The same, and the result takes on the origins of the operands. */
static int execute_and_follow(tsr_program *program, const tsr_instruction *instruction, int next)
{
    const uint8_t origin = tsr_origin_follow(program, instruction);
    program->guessed = false;
    next = execute(program, instruction, next);
    if ((origin || program->guessed) && program->height > 0 && peek(program, 0)->kind != TSR_OBJECT_TENSOR)
        peek(program, 0)->origin |= origin | (program->guessed ? TSR_ORIGIN_GUESS : 0);
    return next;
}

void tsr_interpret(tsr_program *program)
{
    const tsr_code *code = &program->code;
    forget_dead(program, &code->loops.at[0], true);
    for (int next = 0; next < code->instructions.count;) {
        const tsr_instruction *instruction = &code->instructions.at[next];
        program->at = instruction->at;
        next = execute_and_follow(program, instruction, next + 1);
        if (program->graph.nodes.count >= FLUSH_WITHIN_STATEMENT) tsr_trace_flush(program);
    }
    program->at = -1;
}

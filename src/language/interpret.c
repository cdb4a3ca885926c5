/* The interpreter. It works out Python's values at once, and records the work on tensors until something needs it. */
#include "src/language/bare.h"

/* A flush waits for the end of a statement, unless the graph has this many nodes. */
enum { FLUSH_WITHIN_STATEMENT = 4 * TSR_FLUSH_NODES };
/* A model takes a `break` that depends on data after so many rounds. */
enum { MOST_GUESSES = 1000 };

/* The object with `above` others on top of it. Operands stay on the stack during an operation, to outlast a flush. */
static tsr_object *peek(tsr_tracer *tracer, int above)
{
    return &tracer->stack[tracer->height - 1 - above];
}

static void replace(tsr_tracer *tracer, int count, tsr_object result)
{
    tracer->height -= count;
    tracer->stack[tracer->height++] = result;
}

void tsr_interpret_unknown(tsr_program *program, int name)
{
    const tsr_bytecode *code = &program->code;
    tsr_suggestion suggestion = {.name = code->names.at[name].text};
    for (int i = 0; i < code->names.count; i++)
        if (code->names.at[i].assigned || code->names.at[i].bound)
            tsr_suggestion_consider(&suggestion, code->names.at[i].text);
    tsr_builtin_suggest(&suggestion);
    if (code->names.at[name].bound)
        tsr_refuse(&program->tracer, TSR_ERR_NAME, "'%.100s' lost its value in a failed run; bind it again",
                   suggestion.name);
    tsr_refuse(&program->tracer, TSR_ERR_NAME, "name '%.100s' is not defined%s", suggestion.name,
               tsr_suggestion_text(&suggestion, "; assign it first, or pass it as an input or a parameter"));
}

static void load(tsr_program *program, const tsr_stack_instruction *instruction)
{
    const tsr_object *value = &program->tracer.variables.at[instruction->operand].slot.object;
    if (value->kind == TSR_OBJECT_UNSET) value = &program->code.names.at[instruction->operand].builtin;
    if (value->kind == TSR_OBJECT_UNSET) tsr_interpret_unknown(program, instruction->operand);
    replace(&program->tracer, 0, *value);
    if (instruction->last) tsr_variable_forget(&program->tracer, instruction->operand);
}

static void store(tsr_tracer *tracer, const tsr_stack_instruction *instruction)
{
    if (instruction->last)
        tsr_variable_forget(tracer, instruction->operand);
    else
        tsr_variable_assign(tracer, instruction->operand, peek(tracer, 0));
    tracer->height--;
}

static void unpack(tsr_tracer *tracer, int count)
{
    const tsr_object *top = peek(tracer, 0);
    const bool has_rows = top->kind == TSR_OBJECT_TENSOR && top->view->shape.ndim > 0;
    const int64_t found = has_rows ? top->view->shape.extent[0] : tsr_sequence_of(tracer, top).count;
    if (found != count)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "cannot unpack %lld values into %d targets", (long long)found, count);
    const tsr_object sequence = has_rows ? tsr_sequence_of(tracer, top) : tsr_object_detach(tracer, top);
    tracer->height--;
    for (int i = count - 1; i >= 0; i--) replace(tracer, 0, sequence.items[i]);
}

static void call(tsr_program *program, const tsr_stack_instruction *instruction)
{
    const tsr_call_site *site = &program->code.call_sites.at[instruction->operand];
    tsr_object *callee = peek(&program->tracer, instruction->count);
    if (site->method) {
        const tsr_object receiver = callee[0];
        callee[0] = callee[1];
        callee[1] = receiver;
    }
    const int count = instruction->count;
    const tsr_object result = tsr_is_bare(callee)
                                  ? tsr_bare_call(program, callee, site, count, callee + 1)
                                  : tsr_function_call(&program->tracer, callee, site, count, callee + 1);
    replace(&program->tracer, count + 1, result);
}

static void forget_dead(tsr_program *program, const tsr_loop *loop, bool inside)
{
    for (int i = 0; i < loop->mentions.count; i++) {
        const tsr_mention *mention = &loop->mentions.at[i];
        if (!(inside ? mention->live_inside : mention->live_after))
            tsr_variable_forget(&program->tracer, mention->name);
    }
}

/* Go to the start of the body, or past its end. Either way the graph is flushed, so every iteration records the same
 * one. Returns the next instruction. */
static int branch(tsr_program *program, const tsr_loop *loop, bool inside)
{
    forget_dead(program, loop, inside);
    tsr_trace_flush(&program->tracer);
    return inside ? loop->first : loop->end;
}

static bool has_more(const tsr_range_state *range)
{
    return range->step > 0 ? range->value < range->stop : range->value > range->stop;
}

static int start_loop(tsr_program *program, const tsr_loop *loop, int count)
{
    tsr_tracer *tracer = &program->tracer;
    int64_t bounds[3] = {0, 0, 1};
    for (int i = 0; i < count; i++)
        bounds[count == 1 ? 1 : i] = tsr_to_int64(tracer, peek(tracer, count - 1 - i), "an argument of range");
    if (bounds[2] == 0) tsr_refuse(tracer, TSR_ERR_PROGRAM, "the step of range cannot be zero");
    tracer->height -= count;
    program->ranges[loop->depth] = (tsr_range_state){bounds[0], bounds[1], bounds[2], 0};
    return branch(program, loop, has_more(&program->ranges[loop->depth]));
}

static int control_loop(tsr_program *program, const tsr_stack_instruction *instruction, int next)
{
    tsr_tracer *tracer = &program->tracer;
    const tsr_loop *loop = &program->code.loops.at[instruction->operand];
    tsr_range_state *range = &program->ranges[loop->depth];
    switch (instruction->opcode) {
    case TSR_DO_LOOP: return start_loop(program, loop, instruction->count);
    case TSR_DO_COUNTER: replace(tracer, 0, tsr_object_int(range->value)); return next;
    case TSR_DO_NEXT: range->value += range->step; return branch(program, loop, has_more(range));
    default: break;
    }
    bool leaves = tsr_to_truth(tracer, peek(tracer, 0));
    if (tracer->guessed || peek(tracer, 0)->origin & TSR_ORIGIN_GUESS) leaves = ++range->guesses >= MOST_GUESSES;
    tracer->height--;
    return leaves ? branch(program, loop, false) : next;
}

static void operate(tsr_tracer *tracer, const tsr_stack_instruction *instruction)
{
    const tsr_object *top = peek(tracer, 0);
    const int op = instruction->operand;
    switch (instruction->opcode) {
    case TSR_DO_UNARY: replace(tracer, 1, tsr_operator_unary(tracer, (tsr_op)op, top)); break;
    case TSR_DO_BINARY: replace(tracer, 2, tsr_operator_binary(tracer, op, top - 1, top)); break;
    case TSR_DO_UPDATE: replace(tracer, 2, tsr_operator_update(tracer, op, top - 1, top)); break;
    case TSR_DO_NOT: replace(tracer, 1, tsr_object_bool(!tsr_to_truth(tracer, top))); break;
    case TSR_DO_INDEX: replace(tracer, 2, tsr_index_get(tracer, top - 1, top)); break;
    case TSR_DO_PEEK_INDEX: replace(tracer, 0, tsr_index_get(tracer, top - 1, top)); break;
    case TSR_DO_STORE_INDEX:
        tsr_index_set(tracer, top - 1, top, top - 2);
        tracer->height -= 3;
        break;
    default: tsr_index_set(tracer, top - 2, top - 1, top); tracer->height -= 3;
    }
}

/* Do one instruction, and return the number of the next. */
static int execute(tsr_program *program, const tsr_stack_instruction *instruction, int next)
{
    tsr_tracer *tracer = &program->tracer;
    const int count = instruction->count;
    switch (instruction->opcode) {
    case TSR_DO_CONSTANT: replace(tracer, 0, program->code.literals.at[instruction->operand]); break;
    case TSR_DO_LOAD: load(program, instruction); break;
    case TSR_DO_STORE: store(tracer, instruction); break;
    case TSR_DO_UNPACK: unpack(tracer, count); break;
    case TSR_DO_CALL: call(program, instruction); break;
    case TSR_DO_DUPLICATE:
        replace(tracer, 1, tsr_object_detach(tracer, peek(tracer, 0)));
        replace(tracer, 0, *peek(tracer, 0));
        break;
    case TSR_DO_COLLECT:
        replace(tracer, count,
                tsr_sequence_make(tracer, (tsr_object_kind)instruction->operand, count, peek(tracer, count - 1)));
        break;
    case TSR_DO_SKIP:
        if (tsr_to_truth(tracer, peek(tracer, 0)) == count) return instruction->operand;
        tracer->height--;
        break;
    case TSR_DO_LOOP:
    case TSR_DO_COUNTER:
    case TSR_DO_BREAK:
    case TSR_DO_NEXT: return control_loop(program, instruction, next);
    case TSR_DO_END_STATEMENT:
        tracer->height = 0;
        tsr_arena_reset(&tracer->scratch);
        if (tracer->graph.nodes.count >= TSR_FLUSH_NODES) tsr_trace_flush(tracer);
        break;
    default: operate(tracer, instruction);
    }
    return next;
}

/* As execute(), and the result takes on the origins of the operands. */
static int execute_and_follow(tsr_program *program, const tsr_stack_instruction *instruction, int next)
{
    tsr_tracer *tracer = &program->tracer;
    const uint8_t origin = tsr_origin_follow(program, instruction);
    tracer->guessed = false;
    next = execute(program, instruction, next);
    if ((origin || tracer->guessed) && tracer->height > 0 && peek(tracer, 0)->kind != TSR_OBJECT_TENSOR)
        peek(tracer, 0)->origin |= origin | (tracer->guessed ? TSR_ORIGIN_GUESS : 0);
    return next;
}

void tsr_interpret(tsr_program *program)
{
    tsr_tracer *tracer = &program->tracer;
    const tsr_bytecode *code = &program->code;
    forget_dead(program, &code->loops.at[0], true);
    for (int next = 0; next < code->instructions.count;) {
        const tsr_stack_instruction *instruction = &code->instructions.at[next];
        tracer->position = instruction->at;
        next = execute_and_follow(program, instruction, next + 1);
        if (tracer->graph.nodes.count >= FLUSH_WITHIN_STATEMENT) tsr_trace_flush(tracer);
    }
    tracer->position = -1;
}

/* The interpreter. It works out Python's values at once, and records the work on tensors until something needs it. */
#include "src/language/bare.h"

/* A flush waits for the end of a statement, unless the graph has this many nodes. */
enum { FLUSH_WITHIN_STATEMENT = 4 * TSR_FLUSH_NODES };
/* A model takes a `break` that depends on data after so many rounds. */
enum { MOST_GUESSES = 1000 };
/* A shorter loop has no step to skip between its first two and its last. After a step that is not plain, only so often
 * is one watched again. */
enum { FEWEST_WATCHED = 4, STEPS_BETWEEN_TRIES = 8 };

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

static tsr_integer steps_left(const tsr_range_state *range)
{
    const tsr_integer distance = range->step > 0 ? range->stop - range->value : range->value - range->stop;
    const tsr_integer stride = range->step > 0 ? range->step : -range->step;
    if (distance <= 0) return 0;
    return stride == 1 ? distance : (distance - 1) / stride + 1;
}

/* Mark the numbers that the loop carries from step to step, and if it `shows` them, show the tracer all its state. */
static void carry_variables(tsr_tracer *tracer, const tsr_loop *loop, bool shows)
{
    for (int i = 0; i < loop->mentions.count; i++) {
        const tsr_mention *mention = &loop->mentions.at[i];
        tsr_object *value = &tracer->variables.at[mention->name].slot.object;
        if (mention->assigned && value->kind == TSR_OBJECT_NUMBER) tsr_motion_start(tracer, mention->name, value);
        if (shows) tsr_step_carry(tracer, value);
    }
}

/* The graph is flushed on both sides of a step, so that every step records the same one. The run's own flush serves
 * where nothing follows. Returns the next instruction. */
static int leave_loop(tsr_program *program, const tsr_loop *loop)
{
    forget_dead(program, loop, false);
    if (loop->end < program->code.instructions.count) tsr_trace_flush(&program->tracer);
    tsr_loops_set(&program->tracer, loop->depth - 1, program->ranges[loop->depth - 1].expected_runs);
    return loop->end;
}

static int start_loop(tsr_program *program, const tsr_loop *loop, int count)
{
    tsr_tracer *tracer = &program->tracer;
    int64_t bounds[3] = {0, 0, 1};
    for (int i = 0; i < count; i++)
        bounds[count == 1 ? 1 : i] = tsr_to_int64(tracer, peek(tracer, count - 1 - i), "an argument of range");
    if (bounds[2] == 0) tsr_refuse(tracer, TSR_ERR_PROGRAM, "the step of range cannot be zero");
    tracer->height -= count;
    tsr_range_state *range = &program->ranges[loop->depth];
    *range = (tsr_range_state){bounds[0], bounds[1], .step = bounds[2]};
    const tsr_integer steps = steps_left(range);
    if (steps == 0) return leave_loop(program, loop);
    range->expected_runs = (double)steps * (loop->depth > 1 ? range[-1].expected_runs : 1);
    forget_dead(program, loop, true);
    if (tsr_trace_has_work(tracer)) tsr_replay_cancel(tracer);
    tsr_trace_finish(tracer);
    tsr_loops_set(tracer, loop->depth, range->expected_runs);
    carry_variables(tracer, loop, steps >= FEWEST_WATCHED);
    tsr_step_begin(tracer, steps >= FEWEST_WATCHED);
    return loop->first;
}

/* The last step is always interpreted, because it gives the variables their values for what follows the loop. */
static int next_step(tsr_program *program, const tsr_loop *loop)
{
    tsr_tracer *tracer = &program->tracer;
    tsr_range_state *range = &program->ranges[loop->depth];
    range->value += range->step;
    const tsr_integer left = steps_left(range);
    if (left == 0) return leave_loop(program, loop);
    forget_dead(program, loop, true);
    const bool watches = left > 1 && (tracer->loops.is_plain || left % STEPS_BETWEEN_TRIES == 0);
    carry_variables(tracer, loop, watches);
    range->value += range->step * tsr_step_end(tracer, left > INT64_MAX ? INT64_MAX : (int64_t)left - 1);
    tsr_step_begin(tracer, watches);
    return loop->first;
}

static tsr_object counter_of(const tsr_tracer *tracer, const tsr_stack_instruction *instruction, tsr_integer value)
{
    tsr_object counter = tsr_object_int(value);
    tsr_motion_start(tracer, -2 - instruction->operand, &counter);
    return counter;
}

static int control_loop(tsr_program *program, const tsr_stack_instruction *instruction, int next)
{
    tsr_tracer *tracer = &program->tracer;
    const tsr_loop *loop = &program->code.loops.at[instruction->operand];
    tsr_range_state *range = &program->ranges[loop->depth];
    switch (instruction->opcode) {
    case TSR_DO_LOOP: return start_loop(program, loop, instruction->count);
    case TSR_DO_COUNTER: replace(tracer, 0, counter_of(tracer, instruction, range->value)); return next;
    case TSR_DO_NEXT: return next_step(program, loop);
    default: break;
    }
    bool leaves = tsr_to_truth(tracer, peek(tracer, 0));
    if (tracer->guessed || peek(tracer, 0)->origin & TSR_ORIGIN_GUESS) leaves = ++range->guesses >= MOST_GUESSES;
    tracer->height--;
    return leaves ? leave_loop(program, loop) : next;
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

/* As execute(), and the result takes on the origins and the motion of the operands. */
static int execute_and_follow(tsr_program *program, const tsr_stack_instruction *instruction, int next)
{
    tsr_tracer *tracer = &program->tracer;
    const uint8_t origin = tsr_origin_follow(program, instruction);
    tracer->guessed = false;
    const tsr_motion motion = tracer->loops.depth > 0 ? tsr_motion_before(tracer, instruction) : (tsr_motion){0};
    next = execute(program, instruction, next);
    if (motion.loop_depth > 0) tsr_motion_after(tracer, instruction, &motion);
    if ((origin || tracer->guessed) && tracer->height > 0 && peek(tracer, 0)->kind != TSR_OBJECT_TENSOR)
        peek(tracer, 0)->origin |= origin | (tracer->guessed ? TSR_ORIGIN_GUESS : 0);
    return next;
}

void tsr_interpret(tsr_program *program)
{
    tsr_tracer *tracer = &program->tracer;
    const tsr_bytecode *code = &program->code;
    forget_dead(program, &code->loops.at[0], true);
    tsr_motion_forget(tracer);
    for (int next = 0; next < code->instructions.count;) {
        const tsr_stack_instruction *instruction = &code->instructions.at[next];
        tracer->position = instruction->at;
        next = execute_and_follow(program, instruction, next + 1);
        if (tracer->graph.nodes.count >= FLUSH_WITHIN_STATEMENT) tsr_trace_flush(tracer);
    }
    tracer->position = -1;
}

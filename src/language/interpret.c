/* The interpreter. It works out Python's values at once, and records the work on tensors until something needs it. */
#include "src/language/bare.h"

/* A flush waits for the end of a statement, unless the graph has this many nodes. */
enum { FLUSH_WITHIN_STATEMENT = 4 * TSR_FLUSH_NODES };

void tsr_interpret_unknown(tsr_program *program, int name)
{
    const tsr_bytecode *code = &program->code;
    tsr_suggestion suggestion = {.name = code->names.at[name].text};
    if (code->names.at[name].owner > 0)
        tsr_refuse(&program->tracer, TSR_ERR_NAME,
                   "the local variable '%.100s' has no value here; to assign a global one, declare it with 'global'",
                   suggestion.name);
    for (int i = 0; i < code->names.count; i++)
        if ((code->names.at[i].assigned && i != name) || code->names.at[i].bound)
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
    tsr_stack_replace(&program->tracer, 0, *value);
    if (instruction->last) tsr_variable_forget(&program->tracer, instruction->operand);
}

static void store(tsr_program *program, const tsr_stack_instruction *instruction)
{
    tsr_tracer *tracer = &program->tracer;
    tsr_object *value = tsr_stack_peek(tracer, 0);
    if (instruction->count == 0) tsr_refuse_iterator(tracer, value);
    if (instruction->last) {
        tsr_variable_forget(tracer, instruction->operand);
    } else {
        if (program->code.appends) *value = tsr_lists_share(tracer, value);
        tsr_variable_assign(tracer, instruction->operand, value);
    }
    tracer->height--;
}

static void duplicate(tsr_program *program)
{
    tsr_tracer *tracer = &program->tracer;
    tsr_object *top = tsr_stack_peek(tracer, 0);
    *top = tsr_object_detach(tracer, top);
    if (program->code.appends) *top = tsr_lists_share(tracer, top);
    tsr_stack_replace(tracer, 0, *top);
}

static void unpack(tsr_tracer *tracer, int count)
{
    const tsr_object *top = tsr_stack_peek(tracer, 0);
    const tsr_integer found = tsr_iterable_length(tracer, top);
    if (found != count)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "cannot unpack %s values into %d targets", tsr_integer_text(found).text,
                   count);
    const tsr_object items = tsr_iterable_collect(tracer, top, TSR_OBJECT_TUPLE);
    const tsr_object sequence = tsr_object_detach(tracer, &items);
    const uint8_t origin = top->origin;
    tracer->height--;
    for (int i = count - 1; i >= 0; i--) {
        tsr_stack_replace(tracer, 0, sequence.items[i]);
        if (sequence.items[i].kind != TSR_OBJECT_TENSOR) tsr_stack_peek(tracer, 0)->origin |= origin;
    }
}

static tsr_object collect(tsr_tracer *tracer, tsr_object_kind kind, int count)
{
    const tsr_object *items = tracer->stack + tracer->height - count;
    for (int i = 0; i < count; i++) tsr_refuse_iterator(tracer, &items[i]);
    return tsr_sequence_make(tracer, kind, count, items);
}

static tsr_object call(tsr_program *program, const tsr_stack_instruction *instruction)
{
    tsr_tracer *tracer = &program->tracer;
    const tsr_call_site *site = &program->code.calls.at[instruction->operand].site;
    const int count = instruction->count;
    tsr_object *callee = tsr_stack_peek(tracer, count);
    const bool takes_ranges = callee->kind == TSR_OBJECT_FUNCTION && callee->function->forms & TSR_FORM_PYTHON;
    for (int i = 1; !takes_ranges && i <= count; i++) tsr_expand_ranges(tracer, &callee[i]);
    if (tsr_is_bare(callee)) return tsr_bare_call(program, callee, site, count, callee + 1);
    return tsr_function_call(tracer, callee, site, count, callee + 1);
}

/* In `x[mask] += y`, the items are left unread, so that the update can fuse. Their place on the stack is then unset.
 * That is not done if `y` may call one of the program's own functions, which could change them. */
static tsr_object peek_items(tsr_program *program, const tsr_stack_instruction *instruction, const tsr_object *operands)
{
    bool can_wait = tsr_index_has_mask(&operands[0], &operands[1]);
    for (; can_wait && program->code.definitions.count > 0 && instruction->opcode != TSR_DO_UPDATE; instruction++)
        can_wait = instruction->opcode != TSR_DO_CALL;
    return can_wait ? (tsr_object){.kind = TSR_OBJECT_UNSET}
                    : tsr_index_get(&program->tracer, &operands[0], &operands[1]);
}

static tsr_object update(tsr_tracer *tracer, int op, const tsr_object *a, const tsr_object *b)
{
    if (a->kind == TSR_OBJECT_UNSET) {
        tsr_index_update(tracer, op, a - 2, a - 1, b);
        return *a;
    }
    return (a->kind == TSR_OBJECT_STRING ? tsr_python_binary : tsr_operator_update)(tracer, op, a, b);
}

static tsr_object item_of_step(tsr_program *program, const tsr_stack_instruction *instruction)
{
    tsr_tracer *tracer = &program->tracer;
    tsr_object position = tsr_object_int(program->open_loops[tracer->loops.depth].step);
    tsr_motion_start(tracer, -2 - instruction->operand, &position);
    return tsr_iterable_item(tracer, tsr_stack_peek(tracer, 0), &position);
}

/* The result of an instruction that makes one from its operands. */
static tsr_object evaluate(tsr_program *program, const tsr_stack_instruction *instruction)
{
    tsr_tracer *tracer = &program->tracer;
    const tsr_object *end = tracer->stack + tracer->height;
    const int op = instruction->operand;
    switch (instruction->opcode) {
    case TSR_DO_COLLECT: return collect(tracer, (tsr_object_kind)op, instruction->count);
    case TSR_DO_UNARY: return tsr_operator_unary(tracer, (tsr_op)op, end - 1);
    case TSR_DO_BINARY: return tsr_python_binary(tracer, op, end - 2, end - 1);
    case TSR_DO_UPDATE: return update(tracer, op, end - 2, end - 1);
    case TSR_DO_PEEK_INDEX: return peek_items(program, instruction, end - 2);
    case TSR_DO_NOT: return tsr_object_bool(!tsr_python_truth(tracer, end - 1));
    case TSR_DO_CALL: return call(program, instruction);
    default: return tsr_index_get(tracer, end - 2, end - 1);
    }
}

/* Before an instruction that reads its operands: have them plain, and note how they came about. */
static tsr_motion observe(tsr_program *program, const tsr_stack_instruction *instruction, uint8_t *origin)
{
    tsr_tracer *tracer = &program->tracer;
    tracer->guessed = false;
    if (program->code.appends) tsr_lists_prepare(tracer, instruction);
    const tsr_opcode opcode = instruction->opcode;
    if (opcode == TSR_DO_INDEX || opcode == TSR_DO_PEEK_INDEX || opcode == TSR_DO_STORE_INDEX)
        tsr_expand_ranges(tracer, tsr_stack_peek(tracer, 0));
    *origin = tsr_origin_follow(program, instruction);
    return tracer->loops.depth > 0 ? tsr_motion_before(tracer, instruction) : (tsr_motion){0};
}

/* The result takes on the origins and the motion of the operands. */
static void operate(tsr_program *program, const tsr_stack_instruction *instruction)
{
    tsr_tracer *tracer = &program->tracer;
    uint8_t origin;
    const tsr_motion motion = observe(program, instruction, &origin);
    tsr_object result = evaluate(program, instruction);
    if (result.kind != TSR_OBJECT_TENSOR) result.origin |= origin | (tracer->guessed ? TSR_ORIGIN_GUESS : 0);
    tsr_stack_replace(tracer, instruction->opcode == TSR_DO_PEEK_INDEX ? 0 : tsr_operand_count(instruction), result);
    if (motion.loop_depth > 0) tsr_motion_after(tracer, instruction, &motion);
}

/* Do an instruction that reads its operands and gives no result, and return the number of the next. */
static int consume(tsr_program *program, tsr_stack_instruction *instruction, int next)
{
    tsr_tracer *tracer = &program->tracer;
    uint8_t origin;
    observe(program, instruction, &origin);
    const tsr_object *end = tracer->stack + tracer->height;
    switch (instruction->opcode) {
    case TSR_DO_BRANCH: return tsr_control_branch(program, instruction, next);
    case TSR_DO_LOOP: return tsr_control_start_loop(program, &program->code.loops.at[instruction->operand]);
    case TSR_DO_SKIP:
        if (tsr_python_truth(tracer, end - 1) == instruction->count) return instruction->operand;
        tracer->height--;
        return next;
    case TSR_DO_STORE_INDEX: tsr_index_set(tracer, end - 2, end - 1, end - 3); break;
    default:
        if (end[-1].kind != TSR_OBJECT_UNSET) tsr_index_set(tracer, end - 3, end - 2, end - 1);
    }
    tracer->height -= 3;
    return next;
}

/* The text has a method's function after its object, and the call wants it before. */
static int start_call(tsr_program *program, const tsr_stack_instruction *instruction, int next)
{
    const tsr_call_site *site = &program->code.calls.at[instruction->operand].site;
    tsr_object *callee = tsr_stack_peek(&program->tracer, instruction->count);
    if (site->method) {
        const tsr_object receiver = callee[0];
        callee[0] = callee[1];
        callee[1] = receiver;
    }
    if (callee->kind == TSR_OBJECT_DEFINED) return tsr_frames_call(program, site, instruction->count, next);
    operate(program, instruction);
    return next;
}

static int next_step(tsr_program *program, const tsr_stack_instruction *instruction)
{
    program->tracer.guessed = false;
    program->steering |= tsr_stack_peek(&program->tracer, 0)->origin;
    return tsr_control_next_step(program, &program->code.loops.at[instruction->operand]);
}

static void end_statement(tsr_tracer *tracer)
{
    tracer->height = 0;
    tsr_arena_reset(&tracer->scratch);
    if (tracer->unheld) tsr_mutables_free_unheld(tracer);
    if (tracer->graph.nodes.count >= TSR_FLUSH_NODES) tsr_trace_flush(tracer);
}

static void tuck(tsr_tracer *tracer)
{
    const tsr_object a = *tsr_stack_peek(tracer, 1), b = *tsr_stack_peek(tracer, 0);
    tsr_stack_replace(tracer, 2, b);
    tsr_stack_replace(tracer, 0, a);
    tsr_stack_replace(tracer, 0, b);
}

/* Do one instruction, and return the number of the next. */
static int execute(tsr_program *program, tsr_stack_instruction *instruction, int next)
{
    tsr_tracer *tracer = &program->tracer;
    const int operand = instruction->operand, count = instruction->count;
    switch (instruction->opcode) {
    case TSR_DO_CONSTANT: tsr_stack_replace(tracer, 0, program->code.literals.at[operand]); break;
    case TSR_DO_LOAD: load(program, instruction); break;
    case TSR_DO_STORE: store(program, instruction); break;
    case TSR_DO_DUPLICATE: duplicate(program); break;
    case TSR_DO_TUCK: tuck(tracer); break;
    case TSR_DO_NIP: tsr_stack_replace(tracer, 2, *tsr_stack_peek(tracer, 0)); break;
    case TSR_DO_UNPACK: unpack(tracer, count); break;
    case TSR_DO_DEFINE: tsr_stack_replace(tracer, count, tsr_frames_define(program, operand, count)); break;
    case TSR_DO_ITEM: tsr_stack_replace(tracer, 1, item_of_step(program, instruction)); break;
    case TSR_DO_END_STATEMENT: end_statement(tracer); break;
    case TSR_DO_CALL: return start_call(program, instruction, next);
    case TSR_DO_RETURN: return tsr_frames_return(program);
    case TSR_DO_JUMP: return operand;
    case TSR_DO_NEXT: return next_step(program, instruction);
    case TSR_DO_BREAK: return tsr_control_leave_loop(program, &program->code.loops.at[operand]);
    case TSR_DO_STORE_INDEX:
    case TSR_DO_PUT_BACK:
    case TSR_DO_SKIP:
    case TSR_DO_BRANCH:
    case TSR_DO_LOOP: return consume(program, instruction, next);
    default: operate(program, instruction);
    }
    return next;
}

void tsr_forget_dead(tsr_program *program, int instruction)
{
    const tsr_stack_instruction *at = &program->code.instructions.at[instruction];
    for (int i = 0; i < at->dead_count; i++)
        tsr_variable_forget(&program->tracer, program->code.dead.at[at->first_dead + i]);
}

/* The marks of earlier runs' loops would choose this run's paths, and so its last bits. A run that failed may also
 * have left calls open. */
static void forget_last_run(tsr_program *program)
{
    tsr_bytecode *code = &program->code;
    for (int i = 0; i < code->names.count; i++) {
        if (!code->names.at[i].outlasts_runs) tsr_variable_forget(&program->tracer, i);
        tsr_motion_forget(&program->tracer.variables.at[i].slot.object);
    }
    for (int i = 0; i < code->definitions.count; i++) code->definitions.at[i].activation = 0;
    program->call_depth = 0;
}

void tsr_interpret(tsr_program *program)
{
    tsr_tracer *tracer = &program->tracer;
    const tsr_bytecode *code = &program->code;
    forget_last_run(program);
    for (int next = 0; next < code->instructions.count;) {
        tsr_stack_instruction *instruction = &code->instructions.at[next];
        if (instruction->dead_count > 0) tsr_forget_dead(program, next);
        tracer->position = instruction->at;
        next = execute(program, instruction, next + 1);
        if (tracer->graph.nodes.count >= FLUSH_WITHIN_STATEMENT) tsr_trace_flush(tracer);
    }
    tracer->position = -1;
}

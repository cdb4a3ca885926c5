/* Branches and loops. A condition on a tensor is read with the same bits on every rank, so all take the same way. */
#include "src/language/machine.h"

/* A model leaves a loop whose end depends on data after so many rounds. */
enum { MOST_GUESSES_IN_FOR = 1000, MOST_GUESSES_IN_WHILE = 10 };
/* A `while` is expected to have so many steps. A model that has guessed in it never goes on for longer. */
enum { STEPS_OF_WHILE = 1000 };
/* A shorter loop has no step to skip between its first two and its last. After two steps that are not plain, only so
 * often is one watched again. */
enum { FEWEST_WATCHED = 4, STEPS_BETWEEN_TRIES = 8 };

static tsr_open_loop *innermost(tsr_program *program)
{
    return &program->open_loops[program->tracer.loops.depth];
}

/* Pop a condition and give its truth. In a model, `*is_guessed` says that it is not known. */
static bool pop_condition(tsr_program *program, bool *is_guessed)
{
    tsr_tracer *tracer = &program->tracer;
    const tsr_object *condition = tsr_stack_peek(tracer, 0);
    const bool truth = tsr_python_truth(tracer, condition);
    *is_guessed = tracer->guessed || condition->origin & TSR_ORIGIN_GUESS;
    program->guesses += *is_guessed;
    tracer->height--;
    return truth;
}

static bool guess_to_leave(tsr_open_loop *open)
{
    return ++open->guesses >= (open->loop->is_while ? MOST_GUESSES_IN_WHILE : MOST_GUESSES_IN_FOR);
}

/* A model stays in a loop for a while. Elsewhere it takes the arms in turn, first one that does not return. */
static bool guess_branch(tsr_program *program, tsr_stack_instruction *branch)
{
    const int loops_of_caller = program->call_depth > 0 ? program->frames[program->call_depth - 1].loop_depth : 0;
    const bool stays_if = branch->count != TSR_EXITS_IF_TRUE;
    if (branch->count != TSR_EXITS_NEVER && program->tracer.loops.depth > loops_of_caller)
        return stays_if != guess_to_leave(innermost(program));
    const bool truth = stays_if != branch->guess_is_flipped;
    branch->guess_is_flipped = !branch->guess_is_flipped;
    return truth;
}

int tsr_control_branch(tsr_program *program, tsr_stack_instruction *instruction, int next)
{
    bool is_guessed;
    bool truth = pop_condition(program, &is_guessed);
    if (is_guessed) truth = guess_branch(program, instruction);
    return truth ? next : instruction->operand;
}

static void carry_variable(tsr_tracer *tracer, int name, bool is_assigned, bool shows)
{
    tsr_object *value = &tracer->variables.at[name].slot.object;
    if (is_assigned && value->kind == TSR_OBJECT_NUMBER) tsr_motion_start(tracer, name, value);
    if (shows) tsr_step_carry(tracer, value);
}

/* Mark the numbers that the loop carries from step to step, and if it `shows` them, show the tracer all its state. */
static void carry_variables(tsr_program *program, const tsr_loop *loop, bool shows)
{
    const tsr_bytecode *code = &program->code;
    for (int i = 0; i < loop->mentions.count; i++)
        carry_variable(&program->tracer, loop->mentions.at[i].name, loop->mentions.at[i].assigned, shows);
    for (int i = 0; loop->calls && i < code->captured.count; i++) {
        const int name = code->captured.at[i];
        carry_variable(&program->tracer, name, code->names.at[name].assigned_by_calls, shows);
    }
}

static void set_depth(tsr_program *program, int depth)
{
    tsr_loops_set(&program->tracer, depth, program->open_loops[depth].expected_runs);
}

void tsr_control_close_loops(tsr_program *program, int depth)
{
    tsr_trace_flush(&program->tracer);
    set_depth(program, depth);
}

/* The graph is flushed on both sides of a step, so that every step records the same one. The run's own flush serves
 * where nothing follows. */
static int go_past(tsr_program *program, const tsr_loop *loop, int depth)
{
    tsr_forget_dead(program, loop->end);
    if (loop->end < program->code.instructions.count - 1) tsr_trace_flush(&program->tracer);
    set_depth(program, depth);
    return loop->end;
}

int tsr_control_leave_loop(tsr_program *program, const tsr_loop *loop)
{
    return go_past(program, loop, program->tracer.loops.depth - 1);
}

static tsr_integer pop_length(tsr_tracer *tracer)
{
    const tsr_integer length = tsr_iterable_length(tracer, tsr_stack_peek(tracer, 0));
    tracer->height--;
    return length;
}

int tsr_control_start_loop(tsr_program *program, const tsr_loop *loop)
{
    tsr_tracer *tracer = &program->tracer;
    const int depth = tracer->loops.depth + 1;
    if (depth > TSR_MAX_OPEN_LOOPS)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "with those of the callers, loops are nested deeper than the limit of %d",
                   TSR_MAX_OPEN_LOOPS);
    const tsr_integer steps = loop->is_while ? STEPS_OF_WHILE : pop_length(tracer);
    if (steps == 0) return go_past(program, loop, depth - 1);
    tsr_open_loop *open = &program->open_loops[depth];
    const double runs = (double)steps * (depth > 1 ? open[-1].expected_runs : 1);
    *open = (tsr_open_loop){loop, 0, steps, runs, .was_plain = true, .first_guess = program->guesses};
    tsr_forget_dead(program, loop->start + 1);
    if (tsr_trace_has_work(tracer)) tsr_replay_cancel(tracer);
    tsr_trace_finish(tracer);
    set_depth(program, depth);
    const bool watches = !loop->is_while && steps >= FEWEST_WATCHED;
    carry_variables(program, loop, watches);
    tsr_step_begin(tracer, watches);
    return loop->start + 1;
}

/* No step of a `while` is watched: one that left the variables as they were would repeat for ever. */
static int next_step_of_while(tsr_program *program, const tsr_loop *loop)
{
    tsr_open_loop *open = innermost(program);
    bool is_guessed;
    bool goes_on = pop_condition(program, &is_guessed);
    if (is_guessed) goes_on = !guess_to_leave(open);
    if (++open->step > STEPS_OF_WHILE && program->guesses > open->first_guess) goes_on = false;
    if (!goes_on) return tsr_control_leave_loop(program, loop);
    tsr_forget_dead(program, loop->first);
    carry_variables(program, loop, false);
    if (tsr_step_postpone(&program->tracer)) return loop->first;
    tsr_trace_flush(&program->tracer);
    tsr_step_begin(&program->tracer, false);
    return loop->first;
}

/* The last step is always interpreted, because it gives the variables their values for what follows the loop. */
int tsr_control_next_step(tsr_program *program, const tsr_loop *loop)
{
    if (loop->is_while) return next_step_of_while(program, loop);
    tsr_tracer *tracer = &program->tracer;
    tsr_open_loop *open = innermost(program);
    if (program->code.appends) open->steps = tsr_iterable_length(tracer, tsr_stack_peek(tracer, 0));
    tracer->height--;
    const tsr_integer left = open->steps - ++open->step;
    if (left <= 0) return tsr_control_leave_loop(program, loop);
    tsr_forget_dead(program, loop->first);
    if (tsr_step_postpone(tracer)) {
        carry_variables(program, loop, false);
        return loop->first;
    }
    const bool watches = left > 1 && (tracer->loops.is_plain || open->was_plain || left % STEPS_BETWEEN_TRIES == 0);
    open->was_plain = tracer->loops.is_plain;
    carry_variables(program, loop, watches);
    open->step += tsr_step_end(tracer, left > INT64_MAX ? INT64_MAX : (int64_t)left - 1);
    tsr_step_begin(tracer, watches);
    return loop->first;
}

/* The calls of program.h: each sets up the machine, and cleans up after whatever was raised. */
#include <math.h>
#include <stdlib.h>

#include "src/language/machine.h"

/* A call's arguments and results. */
typedef struct request {
    tsr_program *program;
    void (*work)(void *job);
    const char *text, *name;
    size_t length;
    const tsr_stored *tensor;
    tsr_number number;
    tsr_fetched fetched;
    int64_t *steps;
} request;

static tsr_status perform(request *job)
{
    tsr_program *program = job->program;
    const locale_t locale = uselocale(program->locale);
    const tsr_status status = tsr_tracer_try(&program->tracer, &program->code.arena, job->work, job);
    uselocale(locale);
    tsr_variables_commit(&program->tracer);
    tsr_trace_discard(&program->tracer);
    return status;
}

bool tsr_program_has_grown(const tsr_program *program)
{
    return tsr_tracer_has_grown(&program->tracer);
}

void tsr_program_recover(tsr_program *program, tsr_status failure, bool lost_a_value)
{
    const tsr_survivors survivors = failure == TSR_ERR_MEMORY ? TSR_KEEP_GIVEN : TSR_KEEP_COMPUTED;
    tsr_tracer_recover(&program->tracer, lost_a_value ? TSR_KEEP_NOTHING : survivors);
    program->analyzed = false;
}

/* As perform(), for work that ends with a flush, and whose failure all ranks must learn of. */
static tsr_status perform_together(request *job)
{
    tsr_tracer *tracer = &job->program->tracer;
    tsr_status status = perform(job);
    if (status == TSR_OK) return status;
    if (!tracer->runner_failed) {
        if (tracer->position >= 0) tsr_source_blame(&job->program->code.source, tracer->position);
        status = tracer->runner.agree(tracer->runner.self, status);
    }
    tsr_program_recover(job->program, status, false);
    return status;
}

static void add_variables(tsr_program *program)
{
    tsr_variables_extend(&program->tracer, program->code.names.count);
}

static void parse(void *argument)
{
    request *job = argument;
    tsr_bytecode *code = &job->program->code;
    code->source = tsr_source_copy(&code->arena, job->text, job->length, job->name);
    tsr_bytecode_parse(code);
    job->program->tracer.stack = TSR_NEW(&code->arena, tsr_object, code->stack_size + 2);
    add_variables(job->program);
}

tsr_status tsr_program_parse(const char *text, size_t length, const char *name, const tsr_runner *runner,
                             tsr_program **out)
{
    tsr_program *program = calloc(1, sizeof *program);
    if (program) program->locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!program || !program->locale) {
        free(program);
        return tsr_fail(TSR_ERR_MEMORY, "out of memory while parsing a program");
    }
    program->tracer.runner = *runner;
    const tsr_status status = perform(&(request){program, parse, .text = text, .name = name, .length = length});
    if (status == TSR_OK)
        *out = program;
    else
        tsr_program_release(program);
    return status;
}

void tsr_program_release(tsr_program *program)
{
    if (!program) return;
    tsr_tracer_free(&program->tracer);
    tsr_arena_free(&program->code.arena);
    freelocale(program->locale);
    free(program);
}

static tsr_object given_value(const request *job)
{
    tsr_program *program = job->program;
    if (!job->tensor && (job->number.kind < TSR_NUMBER_BOOL || job->number.kind > TSR_NUMBER_COMPLEX))
        tsr_refuse(&program->tracer, TSR_ERR_ARGUMENT,
                   "the value for '%.100s' is no number; make one with tsr_number_real()", job->name);
    if (!job->tensor) return tsr_object_python(job->number);
    tsr_object tensor = tsr_trace_adopt(&program->tracer, job->tensor);
    for (int i = 0; i < program->bound.count; i++)
        tsr_trace_share(&tensor, &program->tracer.variables.at[program->bound.at[i]].slot.object);
    return tensor;
}

static void give(void *argument)
{
    const request *job = argument;
    tsr_program *program = job->program;
    const char *text = job->name;
    const tsr_object value = given_value(job);
    if (!tsr_is_identifier(text) || strcmp(text, "np") == 0)
        tsr_refuse(&program->tracer, TSR_ERR_NAME,
                   "'%.100s' cannot name a variable; use letters, digits and underscores, with no digit first", text);
    tsr_replay_cancel(&program->tracer);
    const int known = tsr_bytecode_find_name(&program->code, text);
    program->tracer.grew |= known < 0 || !program->code.names.at[known].bound; /* The code's arena may grow. */
    const int name = tsr_bytecode_add_name(&program->code, text, strlen(text));
    add_variables(program);
    tsr_variable_assign(&program->tracer, name, &value);
    program->tracer.variables.at[name].given = true;
    if (value.kind == TSR_OBJECT_NUMBER)
        program->tracer.variables.at[name].slot.object.origin = tsr_origin_of_name(name);
    if (program->code.names.at[name].bound) return;
    TSR_PUSH(&program->code.arena, program->bound, name);
    program->code.names.at[name].bound = true;
    program->analyzed = false;
}

tsr_status tsr_program_give(tsr_program *program, const char *name, const tsr_stored *tensor, tsr_number number)
{
    return perform(&(request){program, give, .name = name, .tensor = tensor, .number = number});
}

/* The value of a name that the caller has bound, or NULL for any other. */
static const tsr_object *bound_value(const tsr_program *program, int name)
{
    return name >= 0 && program->code.names.at[name].bound ? &program->tracer.variables.at[name].slot.object : NULL;
}

static tsr_status find_bound_tensor(const tsr_program *program, const char *text, int *out)
{
    *out = tsr_bytecode_find_name(&program->code, text);
    const tsr_object *value = bound_value(program, *out);
    if (value && value->kind == TSR_OBJECT_TENSOR) return TSR_OK;
    return tsr_fail(TSR_ERR_NAME, "'%.100s' is not bound to a tensor; give it one with tsr_plan_bind()", text);
}

tsr_status tsr_program_swap(tsr_program *program, const char *first, const char *second)
{
    int names[2];
    TSR_TRY(find_bound_tensor(program, first, &names[0]));
    TSR_TRY(find_bound_tensor(program, second, &names[1]));
    tsr_replay_cancel(&program->tracer);
    tsr_variables_swap(&program->tracer, names[0], names[1]);
    return TSR_OK;
}

bool tsr_program_given(const tsr_program *program, int index, tsr_given *out)
{
    const tsr_name *names = program->code.names.at;
    if (index >= program->code.names.count) return false;
    *out = (tsr_given){.name = names[index].text, .is_kept = names[index].kept};
    const tsr_object *value = bound_value(program, index);
    if (value && value->kind == TSR_OBJECT_NUMBER) out->number = tsr_object_number(value);
    if (!value || value->kind != TSR_OBJECT_TENSOR) return true;
    out->tensor = tsr_trace_stored(value);
    for (int i = 0; i < index && !out->alias; i++) {
        const tsr_object *other = &program->tracer.variables.at[i].slot.object;
        if (other->kind == TSR_OBJECT_TENSOR && other->buffer->store == out->tensor.store) out->alias = names[i].text;
    }
    return true;
}

bool tsr_program_steers_by(const tsr_program *program, const char *name)
{
    const int known = tsr_bytecode_find_name(&program->code, name);
    /* Any number may have gone into a tensor whose value was read. */
    return known >= 0 && (program->tracer.has_read_number || program->steering & tsr_origin_of_name(known));
}

static tsr_status find_variable(const tsr_program *program, const char *text, int *out)
{
    const tsr_name *names = program->code.names.at;
    *out = tsr_bytecode_find_name(&program->code, text);
    if (*out >= 0 && (names[*out].assigned || names[*out].bound)) return TSR_OK;
    tsr_suggestion suggestion = {.name = text};
    for (int i = 0; i < program->code.names.count; i++)
        if (names[i].owner == 0 && (names[i].assigned || names[i].bound))
            tsr_suggestion_consider(&suggestion, names[i].text);
    return tsr_fail(TSR_ERR_NAME, "%.300s: the program never assigns the name '%.100s', and it is no input%s",
                    program->code.source.name, text, tsr_suggestion_text(&suggestion, ""));
}

tsr_status tsr_program_keep(tsr_program *program, const char *name)
{
    int index = 0;
    TSR_TRY(find_variable(program, name, &index));
    program->analyzed &= program->code.names.at[index].kept;
    program->code.names.at[index].kept = true;
    return TSR_OK;
}

/* A name that nothing could give a value is refused before any work is done. */
static void analyze(tsr_program *program)
{
    add_variables(program);      /* A name may have been added just before memory ran out. */
    program->tracer.grew = true; /* The code's arena may grow, and after a failure is not alike on all ranks. */
    for (int i = 0; i < program->code.names.count; i++) {
        const tsr_name *name = &program->code.names.at[i];
        program->tracer.position = name->first_read;
        if (name->first_read >= 0 && !name->assigned && !name->bound && name->builtin.kind == TSR_OBJECT_UNSET)
            tsr_interpret_unknown(program, i);
    }
    program->tracer.position = -1;
    for (int i = 0; i < program->bound.count; i++) tsr_variable_reserve(&program->tracer, program->bound.at[i]);
    tsr_bytecode_find_liveness(&program->code, &program->tracer.scratch);
    program->analyzed = true;
}

static void run(void *argument)
{
    tsr_program *program = ((request *)argument)->program;
    int64_t *steps = ((request *)argument)->steps;
    --*steps;
    if (program->analyzed && tsr_replay_run(&program->tracer)) return;
    program->tracer.outside_changes++;
    if (!program->analyzed) analyze(program);
    program->tracer.replay.state = program->code.reads_last_run ? TSR_REPLAY_NONE : TSR_REPLAY_POSSIBLE;
    tsr_step_begin(&program->tracer, false);
    tsr_interpret(program);
    for (; *steps > 0 && tsr_step_postpone(&program->tracer); --*steps) {
        tsr_replay_cancel(&program->tracer);
        program->tracer.graph.loop.expected_runs = fmax(program->tracer.graph.loop.expected_runs, (double)*steps);
        tsr_interpret(program);
    }
    tsr_trace_finish(&program->tracer);
}

void tsr_program_record_again(tsr_program *program)
{
    tsr_replay_cancel(&program->tracer);
}

tsr_status tsr_program_run(tsr_program *program, int64_t *steps)
{
    return perform_together(&(request){program, run, .steps = steps});
}

/* A NumPy scalar or a sequence is first stored as a tensor, which the program holds until the next such request. */
static void get(void *argument)
{
    request *job = argument;
    tsr_program *program = job->program;
    program->tracer.outside_changes++;
    int name = 0;
    tsr_require(&program->tracer, find_variable(program, job->name, &name));
    tsr_object value = program->tracer.variables.at[name].slot.object;
    if (value.kind == TSR_OBJECT_UNSET)
        tsr_refuse(&program->tracer, TSR_ERR_NAME,
                   "'%.100s' has no value now; keep the name, and run code that assigns it", job->name);
    program->tracer.function_name = program->code.names.at[name].text;
    if (value.kind == TSR_OBJECT_NUMBER && value.weak) {
        value = tsr_to_strong(&program->tracer, &value);
        job->fetched.number = tsr_object_number(&value);
        tsr_trace_flush(&program->tracer);
        return;
    }
    if (value.kind != TSR_OBJECT_TENSOR) {
        value = tsr_lists_unshare(&program->tracer, &value);
        value = tsr_to_tensor(&program->tracer, &value);
        program->tracer.grew = true; /* The code's arena may grow. */
        const int holder = tsr_bytecode_add_name(&program->code, "", 0);
        add_variables(program);
        tsr_variable_assign(&program->tracer, holder, &value);
    }
    job->fetched.tensor = tsr_trace_expose(&program->tracer, &value);
}

tsr_status tsr_program_get(tsr_program *program, const char *name, tsr_fetched *out)
{
    request job = {program, get, .name = name};
    TSR_TRY(perform_together(&job));
    *out = job.fetched;
    return TSR_OK;
}

/* The calls of program.h: each sets up the machine, and cleans up after whatever was raised. */
#include <stdlib.h>

#include "src/language/operations.h"

/* A call's arguments and results. */
typedef struct request {
    tsr_program *program;
    void (*work)(struct request *);
    tsr_status status;
    const char *text, *name;
    size_t length;
    tsr_stored tensor;
    tsr_number number;
    tsr_fetched fetched;
} request;

static void do_work(void *argument)
{
    request *job = argument;
    job->work(job);
}

static void under_graph(void *argument)
{
    request *job = argument;
    job->status = tsr_arena_try(&job->program->graph.arena, do_work, job);
}

static void under_scratch(void *argument)
{
    request *job = argument;
    const tsr_status status = tsr_arena_try(&job->program->scratch, under_graph, job);
    if (status != TSR_OK) job->status = status;
}

/* Do the work, which may raise on any of the program's three arenas. */
static tsr_status perform(request *job)
{
    tsr_program *program = job->program;
    program->at = -1;
    program->inside = NULL;
    program->runner_failed = false;
    const locale_t locale = uselocale(program->locale);
    tsr_status status = tsr_arena_try(&program->code.arena, under_scratch, job);
    uselocale(locale);
    if (status == TSR_OK) status = job->status;
    if (status != TSR_OK) tsr_variables_recover(program);
    program->height = 0;
    tsr_variables_commit(program);
    tsr_trace_discard(program);
    tsr_arena_reset(&program->scratch);
    return status;
}

static tsr_status report(tsr_program *program, tsr_status status)
{
    const size_t length = program->inside ? strlen(program->inside) : 0;
    if (length && strncmp(tsr_error_message(), program->inside, length) != 0)
        tsr_error_set("%s: %s", program->inside, tsr_error_message());
    if (program->at >= 0) tsr_source_blame(&program->code.source, program->at);
    return program->runner.agree(program->runner.self, status);
}

bool tsr_program_has_grown(const tsr_program *program)
{
    return program->grew || program->graph.arena.grew || program->scratch.grew;
}

void tsr_program_recover(tsr_program *program, tsr_status failure, bool lost_a_value)
{
    for (int i = 0; lost_a_value && i < program->variables.count; i++) program->variables.at[i].given = false;
    if (failure == TSR_ERR_MEMORY || lost_a_value) tsr_variables_drop_assigned(program);
    tsr_variables_trim(program);
    tsr_trace_free(program);
    program->listings++; /* ranks may have counted differently, so they compare their buffers again */
    program->analyzed = false;
    program->grew = true;
}

/* As perform(), for work that ends with a flush, and whose failure all ranks must learn of. */
static tsr_status perform_together(request *job)
{
    tsr_program *program = job->program;
    tsr_status status = perform(job);
    tsr_sharing_end_call(program);
    if (status == TSR_OK) return status;
    if (!program->runner_failed) status = report(program, status);
    tsr_program_recover(program, status, false);
    return status;
}

static void add_variables(tsr_program *program)
{
    while (program->variables.count < program->code.names.count)
        TSR_PUSH(&program->code.arena, program->variables, (tsr_variable){.given = false});
}

static void parse(request *job)
{
    tsr_code *code = &job->program->code;
    code->source = tsr_source_copy(&code->arena, job->text, job->length, job->name);
    tsr_code_parse(code);
    job->program->stack = TSR_NEW(&code->arena, tsr_object, code->stack_size + 2);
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
    program->runner = *runner;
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
    tsr_variables_free(program);
    tsr_trace_free(program);
    tsr_arena_free(&program->code.arena);
    freelocale(program->locale);
    free(program);
}

static void give(tsr_program *program, const char *text, tsr_object value)
{
    if (!tsr_is_identifier(text) || strcmp(text, "np") == 0)
        tsr_refuse(program, TSR_ERR_NAME,
                   "'%.100s' cannot name a variable; use letters, digits and underscores, with no digit first", text);
    tsr_replay_cancel(program);
    const int known = tsr_code_find_name(&program->code, text);
    program->grew |= known < 0 || !program->code.names.at[known].bound; /* as in analyze() */
    const int name = tsr_code_add_name(&program->code, text, strlen(text));
    add_variables(program);
    tsr_variable_assign(program, name, &value);
    program->variables.at[name].given = true;
    if (value.kind == TSR_OBJECT_NUMBER) program->variables.at[name].slot.object.origin = tsr_origin_of_name(name);
    if (program->code.names.at[name].bound) return;
    TSR_PUSH(&program->code.arena, program->bound, name);
    program->code.names.at[name].bound = true;
    program->analyzed = false;
}

static void bind_tensor(request *job)
{
    tsr_program *program = job->program;
    tsr_object tensor = tsr_trace_adopt(program, &job->tensor);
    tensor.read_only = tsr_view_repeats(tensor.view);
    /* Names that are bound to one store share a buffer, so that a write through one is known to reach the other. */
    for (int i = 0; i < program->bound.count; i++) {
        const tsr_object *other = &program->variables.at[program->bound.at[i]].slot.object;
        if (other->kind == TSR_OBJECT_TENSOR && other->buffer->store == job->tensor.store)
            tensor.buffer = other->buffer;
    }
    give(program, job->name, tensor);
}

tsr_status tsr_program_bind(tsr_program *program, const char *name, const tsr_stored *tensor)
{
    return perform(&(request){program, bind_tensor, .name = name, .tensor = *tensor});
}

static void bind_number(request *job)
{
    if (job->number.kind < TSR_NUMBER_BOOL || job->number.kind > TSR_NUMBER_COMPLEX)
        tsr_refuse(job->program, TSR_ERR_ARGUMENT,
                   "the value for '%.100s' is no number; make one with tsr_number_real()", job->name);
    give(job->program, job->name, tsr_object_python(job->number));
}

tsr_status tsr_program_set(tsr_program *program, const char *name, tsr_number value)
{
    return perform(&(request){program, bind_number, .name = name, .number = value});
}

/* NULL unless the name is bound. */
static const tsr_object *bound_value(const tsr_program *program, int name)
{
    return name >= 0 && program->code.names.at[name].bound ? &program->variables.at[name].slot.object : NULL;
}

static tsr_status find_bound_tensor(const tsr_program *program, const char *text, int *out)
{
    *out = tsr_code_find_name(&program->code, text);
    const tsr_object *value = bound_value(program, *out);
    if (value && value->kind == TSR_OBJECT_TENSOR) return TSR_OK;
    return tsr_fail(TSR_ERR_NAME, "'%.100s' is not bound to a tensor; give it one with tsr_plan_bind()", text);
}

tsr_status tsr_program_swap(tsr_program *program, const char *first, const char *second)
{
    int names[2];
    TSR_TRY(find_bound_tensor(program, first, &names[0]));
    TSR_TRY(find_bound_tensor(program, second, &names[1]));
    tsr_replay_cancel(program);
    tsr_variables_swap(program, names[0], names[1]);
    return TSR_OK;
}

static tsr_stored stored_of(const tsr_object *tensor)
{
    const tsr_buffer *buffer = tensor->buffer;
    tsr_stored stored = {buffer->store, tensor->dtype, buffer->shape, *tensor->view,
                         .strides_unknown = buffer->strides_unknown};
    memcpy(stored.stride, buffer->stride, sizeof stored.stride);
    return stored;
}

bool tsr_program_given(const tsr_program *program, int index, tsr_given *out)
{
    const tsr_name *names = program->code.names.at;
    if (index >= program->code.names.count) return false;
    *out = (tsr_given){.name = names[index].text, .is_kept = names[index].kept};
    const tsr_object *value = bound_value(program, index);
    if (value && value->kind == TSR_OBJECT_NUMBER) out->number = tsr_object_number(value);
    if (!value || value->kind != TSR_OBJECT_TENSOR) return true;
    out->tensor = stored_of(value);
    for (int i = 0; i < index && !out->alias; i++) {
        const tsr_object *other = &program->variables.at[i].slot.object;
        if (other->kind == TSR_OBJECT_TENSOR && other->buffer->store == out->tensor.store) out->alias = names[i].text;
    }
    return true;
}

bool tsr_program_steers_by(const tsr_program *program, const char *name)
{
    const int known = tsr_code_find_name(&program->code, name);
    return known >= 0 && (program->steering & tsr_origin_of_name(known));
}

static tsr_status find_variable(const tsr_program *program, const char *text, int *out)
{
    const tsr_name *names = program->code.names.at;
    *out = tsr_code_find_name(&program->code, text);
    if (*out >= 0 && (names[*out].assigned || names[*out].bound)) return TSR_OK;
    tsr_suggestion suggestion = {.name = text};
    for (int i = 0; i < program->code.names.count; i++)
        if (names[i].assigned || names[i].bound) tsr_suggestion_consider(&suggestion, names[i].text);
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
    add_variables(program); /* if a name was added when memory ran out */
    program->grew = true;   /* the code's arena may, and after a failure is not alike on all ranks */
    for (int i = 0; i < program->code.names.count; i++) {
        const tsr_name *name = &program->code.names.at[i];
        program->at = name->first_read;
        if (name->first_read >= 0 && !name->assigned && !name->bound && name->builtin.kind == TSR_OBJECT_UNSET)
            tsr_interpret_unknown(program, i);
    }
    program->at = -1;
    for (int i = 0; i < program->bound.count; i++) tsr_variable_reserve(program, program->bound.at[i]);
    tsr_code_find_liveness(&program->code, &program->scratch);
    program->analyzed = true;
}

static void check_outputs(tsr_program *program)
{
    const tsr_code *code = &program->code;
    for (int i = 0; i < code->names.count; i++) {
        const tsr_object *value = &program->variables.at[i].slot.object;
        if (value->kind != TSR_OBJECT_TENSOR || !code->names.at[i].kept) continue;
        program->at = code->names.at[i].first_read;
        program->inside = code->names.at[i].text;
        tsr_sharing_check_output(program, value->buffer);
    }
    program->at = -1;
    program->inside = NULL;
}

static void run(request *job)
{
    tsr_program *program = job->program;
    if (program->analyzed && tsr_replay_run(program)) return;
    tsr_sharing_begin_call(program, true);
    if (!program->analyzed) analyze(program);
    tsr_replay_begin(program);
    tsr_interpret(program);
    check_outputs(program);
    tsr_trace_finish(program);
}

tsr_status tsr_program_run(tsr_program *program)
{
    return perform_together(&(request){program, run, .status = TSR_OK});
}

/* A NumPy scalar or a sequence is first stored as a tensor, which the program holds until the next such request. */
static void get(request *job)
{
    tsr_program *program = job->program;
    tsr_sharing_begin_call(program, false);
    int name = 0;
    tsr_require(program, find_variable(program, job->name, &name));
    tsr_object value = program->variables.at[name].slot.object;
    if (value.kind == TSR_OBJECT_UNSET)
        tsr_refuse(program, TSR_ERR_NAME, "'%.100s' has no value now; keep the name, and run code that assigns it",
                   job->name);
    program->inside = program->code.names.at[name].text;
    if (value.kind == TSR_OBJECT_NUMBER && value.weak) {
        value = tsr_to_strong(program, &value);
        job->fetched.number = tsr_object_number(&value);
        tsr_trace_flush(program);
        return;
    }
    if (value.kind != TSR_OBJECT_TENSOR) {
        value = tsr_to_tensor(program, &value);
        program->grew = true; /* as in analyze() */
        const int holder = tsr_code_add_name(&program->code, "", 0);
        add_variables(program);
        tsr_variable_assign(program, holder, &value);
    }
    tsr_trace_flush(program);
    job->fetched.is_snapshot = tsr_sharing_expose(program, value.buffer, &job->fetched.original);
    job->fetched.tensor = stored_of(&value);
}

tsr_status tsr_program_get(tsr_program *program, const char *name, tsr_fetched *out)
{
    request job = {program, get, .name = name};
    TSR_TRY(perform_together(&job));
    *out = job.fetched;
    return TSR_OK;
}

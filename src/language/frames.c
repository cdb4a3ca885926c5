/* Calls of the functions that the text defines. A function has one set of variables. While it runs, a variable of the
 * call's depth holds the caller's stack, after the function's earlier values if the call is recursive. So each body
 * starts with an empty stack, as the program does, and no flush or loop needs to know of calls. */
#include "src/language/machine.h"

/* These are the items of a function. The second numbers the call of the enclosing function that made it. */
enum { DEFINITION, MADE_IN, FIRST_DEFAULT };

tsr_object tsr_frames_define(tsr_program *program, int definition, int defaults)
{
    tsr_tracer *tracer = &program->tracer;
    const tsr_definition *definitions = program->code.definitions.at;
    tsr_object *items = TSR_NEW(&tracer->scratch, tsr_object, FIRST_DEFAULT + defaults);
    items[DEFINITION] = tsr_object_int(definition);
    items[MADE_IN] = tsr_object_int(definitions[definitions[definition].parent].activation);
    for (int i = 0; i < defaults; i++) items[FIRST_DEFAULT + i] = *tsr_stack_peek(tracer, defaults - 1 - i);
    return tsr_sequence_make(tracer, TSR_OBJECT_DEFINED, FIRST_DEFAULT + defaults, items);
}

/* The variables of the functions round a closure must still be those of the calls that made it. */
static void check_closure(tsr_program *program, const tsr_definition *definition, uint64_t made_in)
{
    const tsr_definition *definitions = program->code.definitions.at;
    bool is_current = definitions[definition->parent].activation == made_in;
    for (int outer = definition->parent; outer > 0; outer = definitions[outer].parent)
        is_current &= definitions[outer].activation <= made_in;
    if (is_current) return;
    tsr_refuse(&program->tracer, TSR_ERR_PROGRAM,
               "it uses variables of a call of '%.100s' that has returned or has called itself; pass them as defaults",
               definitions[definition->parent].name);
}

static int find_parameter(tsr_tracer *tracer, const tsr_definition *definition, const char *keyword)
{
    tsr_suggestion suggestion = {.name = keyword};
    for (int i = 0; i < definition->parameters.count; i++)
        if (strcmp(definition->parameters.at[i], keyword) == 0) return i;
    for (int i = 0; i < definition->parameters.count; i++)
        tsr_suggestion_consider(&suggestion, definition->parameters.at[i]);
    tsr_refuse(tracer, TSR_ERR_PROGRAM, "there is no parameter '%.100s'%s", keyword,
               tsr_suggestion_text(&suggestion, ""));
}

/* An argument for each parameter, none of which lies in a variable's memory. The given ones follow `function`. */
static const tsr_object *bind_arguments(tsr_tracer *tracer, const tsr_definition *definition,
                                        const tsr_object *function, const tsr_call_site *site, int count)
{
    const int wanted = definition->parameters.count, positional = count - site->keywords.count;
    if (positional > wanted)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "%d arguments are too many; it takes at most %d", positional, wanted);
    tsr_object *arguments = TSR_NEW(&tracer->scratch, tsr_object, wanted);
    for (int i = 0; i < count; i++) {
        const int place = i < positional ? i : find_parameter(tracer, definition, site->keywords.at[i - positional]);
        if (arguments[place].kind != TSR_OBJECT_UNSET)
            tsr_refuse(tracer, TSR_ERR_PROGRAM, "the argument '%.100s' is given twice",
                       definition->parameters.at[place]);
        arguments[place] = function[1 + i];
    }
    const int required = wanted - (function->count - FIRST_DEFAULT);
    for (int i = 0; i < wanted; i++) {
        const bool is_given = arguments[i].kind != TSR_OBJECT_UNSET;
        if (!is_given && i < required)
            tsr_refuse(tracer, TSR_ERR_PROGRAM, "the argument '%.100s' is missing", definition->parameters.at[i]);
        arguments[i] =
            tsr_object_detach(tracer, is_given ? &arguments[i] : &function->items[FIRST_DEFAULT + i - required]);
    }
    return arguments;
}

static void forget_locals(tsr_tracer *tracer, const tsr_definition *definition)
{
    for (int i = 0; i < definition->local_count; i++) tsr_variable_forget(tracer, definition->first_local + i);
}

static void save_caller(tsr_program *program, const tsr_definition *definition)
{
    tsr_tracer *tracer = &program->tracer;
    const int locals = definition->activation ? definition->local_count : 0;
    tsr_object *items = TSR_NEW(&tracer->scratch, tsr_object, locals + tracer->height);
    for (int i = 0; i < locals; i++) items[i] = tracer->variables.at[definition->first_local + i].slot.object;
    memcpy(items + locals, tracer->stack, (size_t)tracer->height * sizeof *items);
    const tsr_object saved = {.kind = TSR_OBJECT_TUPLE, .count = locals + tracer->height, .items = items};
    tsr_variable_assign(tracer, program->code.first_frame + program->call_depth, &saved);
    forget_locals(tracer, definition);
    tracer->height = 0;
}

static void restore_caller(tsr_program *program, const tsr_definition *definition)
{
    tsr_tracer *tracer = &program->tracer;
    const int holder = program->code.first_frame + program->call_depth;
    const tsr_object saved = tsr_object_detach(tracer, &tracer->variables.at[holder].slot.object);
    const int locals = definition->activation ? definition->local_count : 0;
    forget_locals(tracer, definition);
    for (int i = 0; i < locals; i++) tsr_variable_assign(tracer, definition->first_local + i, &saved.items[i]);
    tracer->height = 0;
    for (int i = locals; i < saved.count; i++) tsr_stack_replace(tracer, 0, saved.items[i]);
    tsr_variable_forget(tracer, holder);
}

int tsr_frames_call(tsr_program *program, const tsr_call_site *site, int count, int next)
{
    tsr_tracer *tracer = &program->tracer;
    const tsr_object *function = tsr_stack_peek(tracer, count);
    const int number = (int)function->items[DEFINITION].integer;
    tsr_definition *definition = &program->code.definitions.at[number];
    tracer->function_name = definition->name;
    if (program->call_depth == TSR_MAX_CALL_DEPTH)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "calls are nested deeper than the limit of %d; use a loop",
                   TSR_MAX_CALL_DEPTH);
    if (definition->is_closure) check_closure(program, definition, (uint64_t)function->items[MADE_IN].integer);
    const tsr_object *arguments = bind_arguments(tracer, definition, function, site, count);
    tracer->function_name = NULL;
    tracer->height -= count + 1;
    save_caller(program, definition);
    program->frames[program->call_depth++] = (tsr_frame){number, next, tracer->loops.depth, definition->activation};
    definition->activation = ++program->activations;
    for (int i = 0; i < definition->parameters.count; i++) tsr_stack_replace(tracer, 0, arguments[i]);
    return definition->first;
}

int tsr_frames_return(tsr_program *program)
{
    tsr_tracer *tracer = &program->tracer;
    const tsr_frame frame = program->frames[--program->call_depth];
    tsr_definition *definition = &program->code.definitions.at[frame.definition];
    tsr_object result = tsr_object_detach(tracer, tsr_stack_peek(tracer, 0));
    definition->activation = frame.activation;
    restore_caller(program, definition);
    result.is_temporary = result.kind == TSR_OBJECT_TENSOR && result.buffer->holders == 0 &&
                          tsr_view_is_whole(result.view, &result.buffer->shape);
    tsr_stack_replace(tracer, 0, result);
    if (tracer->loops.depth > frame.loop_depth) tsr_control_close_loops(program, frame.loop_depth);
    return frame.resume;
}

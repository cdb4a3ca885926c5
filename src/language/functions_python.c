/* Python's own functions. */
#include "src/language/machine.h"

static tsr_object call_len(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *object = arguments->at[0];
    if (tsr_is_sequence(object)) return tsr_object_int(object->count);
    if (tsr_object_shape(object)->ndim == 0)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "%s has no length", tsr_object_describe(object).text);
    return tsr_object_int(object->view->shape.extent[0]);
}

static const char *text_or(tsr_tracer *tracer, const tsr_object *object, const char *otherwise)
{
    if (!tsr_is_given(object)) return otherwise;
    if (object->kind != TSR_OBJECT_STRING) tsr_refuse(tracer, TSR_ERR_PROGRAM, "sep and end must be strings");
    return object->text;
}

static tsr_object call_print(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *values = arguments->at[0];
    const char *separator = text_or(tracer, arguments->at[1], " ");
    const char *end = text_or(tracer, arguments->at[2], "\n");
    /* A failure of the work before must not cut a line in two. */
    for (int i = 0; i < values->count; i++)
        if (values->items[i].kind == TSR_OBJECT_TENSOR) tsr_trace_flush(tracer);
    tsr_replay_cancel(tracer);
    FILE *file = tracer->runner.has_data ? tracer->runner.output : NULL;
    for (int i = 0; i < values->count; i++) {
        if (file && i > 0) fputs(separator, file);
        tsr_print_object(tracer, file, &values->items[i]);
    }
    if (file) {
        fputs(end, file);
        fflush(file);
    }
    return (tsr_object){.kind = TSR_OBJECT_NONE};
}

static const tsr_function python_functions[] = {
    {"len", TSR_FORM_FUNCTION | TSR_FORM_PYTHON, TSR_SENDS_NOTHING, call_len, 0, 1, {"object"}},
    {"print",
     TSR_FORM_FUNCTION | TSR_FORM_PYTHON,
     "The elements that are shown.",
     call_print,
     0,
     0,
     {"*", "sep", "end", "flush"}},
    {0},
};
TSR_REGISTER_FUNCTIONS(python_functions);

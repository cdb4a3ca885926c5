/* Strings, and Python's functions that make and print them. */
#include "src/language/text.h"

#include "src/language/source.h"

void tsr_string_add_bytes(tsr_string *text, const char *bytes, size_t count)
{
    if (text->length + count >= text->capacity) {
        text->capacity = 2 * (text->length + count + 1);
        char *moved = TSR_NEW(&text->tracer->scratch, char, text->capacity);
        text->at = text->at ? memcpy(moved, text->at, text->length) : moved;
    }
    memcpy(text->at + text->length, bytes, count);
    text->length += count;
}

void tsr_string_add(tsr_string *text, const char *string)
{
    tsr_string_add_bytes(text, string, strlen(string));
}

void tsr_string_repeat(tsr_string *text, const char *string, int times)
{
    for (int i = 0; i < times; i++) tsr_string_add(text, string);
}

static void check_length(const tsr_string *text)
{
    if (text->length > TSR_MAX_STRING_BYTES)
        tsr_refuse(text->tracer, TSR_ERR_PROGRAM, "a string has more bytes than the limit of %d", TSR_MAX_STRING_BYTES);
}

tsr_object tsr_string_finish(tsr_string *text)
{
    tsr_string_add(text, "");
    check_length(text);
    return (tsr_object){.kind = TSR_OBJECT_STRING, .count = (int)text->length + 1, .text = text->at};
}

tsr_object tsr_string_join(tsr_tracer *tracer, int count, const tsr_object *strings)
{
    tsr_string text = {.tracer = tracer};
    for (int i = 0; i < count; i++) {
        tsr_string_add(&text, strings[i].text);
        check_length(&text);
    }
    return tsr_string_finish(&text);
}

static tsr_object call_join(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    return tsr_string_join(tracer, arguments->at[0]->count, arguments->at[0]->items);
}

static tsr_object call_field(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const char conversion = *arguments->at[2]->text;
    const tsr_object specification = tsr_string_join(tracer, arguments->at[3]->count, arguments->at[3]->items);
    tsr_object value = *arguments->at[0];
    if (conversion) {
        tsr_string converted = {.tracer = tracer};
        (conversion == 'r' ? tsr_string_add_repr : tsr_string_add_str)(&converted, &value);
        value = tsr_string_finish(&converted);
    }
    tsr_string text = {.tracer = tracer};
    tsr_string_add(&text, arguments->at[1]->text);
    tsr_string_add_formatted(&text, &value, specification.text);
    return tsr_string_finish(&text);
}

const tsr_function tsr_field_function = {
    "f-string", TSR_FORM_PYTHON, TSR_SENDS_VALUE, call_field, 0, 3, {"value", "label", "conversion", "*"}};
const tsr_function tsr_join_function = {"f-string", TSR_FORM_PYTHON, TSR_SENDS_NOTHING, call_join, 0, 0, {"*"}};

static tsr_object call_str(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    tsr_string text = {.tracer = tracer};
    if (arguments->at[0]) tsr_string_add_str(&text, arguments->at[0]);
    return tsr_string_finish(&text);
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
    tsr_replay_cancel(tracer);
    tsr_string line = {.tracer = tracer};
    for (int i = 0; i < values->count; i++) {
        if (i > 0) tsr_string_add(&line, separator);
        tsr_string_add_str(&line, &values->items[i]);
    }
    tsr_string_add(&line, end);
    if (tracer->runner.has_data && tracer->runner.output) {
        fputs(line.at, tracer->runner.output);
        fflush(tracer->runner.output);
    }
    return TSR_NONE;
}

enum { BUILT_IN = TSR_FORM_FUNCTION | TSR_FORM_PYTHON };
#define SENDS_SHOWN "The elements that are shown."

static const tsr_function text_functions[] = {
    {"print", BUILT_IN, SENDS_SHOWN, call_print, 0, 0, {"*", "sep", "end", "flush"}},
    {"str", BUILT_IN, SENDS_SHOWN, call_str, 0, 0, {"object"}},
    {0},
};
TSR_REGISTER_FUNCTIONS(text_functions);

/* Objects as text, for print and f-strings. Every rank makes the same text, in the tracer's scratch arena. */
#ifndef TSR_SRC_LANGUAGE_TEXT_H
#define TSR_SRC_LANGUAGE_TEXT_H

#include "src/array/function.h"

/* A growing string. All zeros, with a tracer, is an empty one. */
typedef struct tsr_string {
    tsr_tracer *tracer;
    char *at; /* It is NULL until something is added, and then always ends with a NUL. */
    size_t length, capacity;
} tsr_string;

void tsr_string_add_bytes(tsr_string *text, const char *bytes, size_t count);
void tsr_string_add(tsr_string *text, const char *string);
/* Nothing is added unless `times` is positive. */
void tsr_string_repeat(tsr_string *text, const char *string, int times);
/* The text as a string object. */
tsr_object tsr_string_finish(tsr_string *text);
/* All the objects are strings. */
tsr_object tsr_string_join(tsr_tracer *tracer, int count, const tsr_object *strings);

/* As Python's str(), repr() and format(). The stack must hold the object. */
void tsr_string_add_str(tsr_string *text, const tsr_object *object);
void tsr_string_add_repr(tsr_string *text, const tsr_object *object);
void tsr_string_add_formatted(tsr_string *text, const tsr_object *object, const char *format);

/* An f-string calls these. The first takes a value, the text before it, a conversion, and the pieces of its
 * specification. The second joins strings. */
extern const tsr_function tsr_field_function, tsr_join_function;

#endif

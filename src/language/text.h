/* Objects as text, for print and f-strings. Every rank makes the same text, in the tracer's scratch arena. */
#ifndef TSR_SRC_LANGUAGE_TEXT_H
#define TSR_SRC_LANGUAGE_TEXT_H

#include "src/array/function.h"

/* A growing string. All zeros, with a tracer, is an empty one. */
typedef struct tsr_text {
    tsr_tracer *tracer;
    char *at; /* It is NULL until something is added, and then always ends with a NUL. */
    size_t length, capacity;
} tsr_text;

void tsr_text_add_bytes(tsr_text *text, const char *bytes, size_t count);
void tsr_text_add(tsr_text *text, const char *string);
/* Nothing is added unless `times` is positive. */
void tsr_text_repeat(tsr_text *text, const char *string, int times);
/* The text as a string object. */
tsr_object tsr_text_finish(tsr_text *text);
/* All the objects are strings. */
tsr_object tsr_text_join(tsr_tracer *tracer, int count, const tsr_object *strings);

/* As Python's str(), repr() and format(). The stack must hold the object. */
void tsr_text_add_str(tsr_text *text, const tsr_object *object);
void tsr_text_add_repr(tsr_text *text, const tsr_object *object);
void tsr_text_add_formatted(tsr_text *text, const tsr_object *object, const char *format);

/* An f-string calls these. The first takes a value, the text before it, a conversion, and the pieces of its
 * specification. The second joins strings. */
extern const tsr_function tsr_field_function, tsr_join_function;

#endif

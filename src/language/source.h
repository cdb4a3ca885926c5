/* Program text, and messages that point into it. */
#ifndef TSR_SRC_LANGUAGE_SOURCE_H
#define TSR_SRC_LANGUAGE_SOURCE_H

#include "src/base/arena.h"

/* The limits that docs/language.md states. */
enum {
    TSR_MAX_PROGRAM_BYTES = 16 << 20,
    TSR_MAX_NESTING = 200, /* of expressions, and of tuples and lists */
    TSR_MAX_LOOP_DEPTH = 32,
    TSR_MAX_ITEMS = 1 << 20 /* of a tuple or list, at all levels together */
};

typedef struct tsr_source {
    const char *name;
    const char *text; /* NUL-terminated, with no byte-order mark, and with "\n" for every line ending */
    int length;
} tsr_source;

/* `name` may be NULL. */
tsr_source tsr_source_copy(tsr_arena *arena, const char *text, size_t length, const char *name);
/* Add the file, line and column of byte `at` to the thread's message, and the line itself with a caret. */
void tsr_source_blame(const tsr_source *source, int at);
_Noreturn void tsr_source_raise(tsr_arena *arena, const tsr_source *source, int at, const char *format, ...)
    TSR_PRINTF(4);

/* The search for what a misspelt name was meant to be. Start it as {.name = name}. */
typedef struct tsr_suggestion {
    const char *name, *best;
    int distance;
    char text[128];
} tsr_suggestion;

void tsr_suggestion_consider(tsr_suggestion *suggestion, const char *candidate);
/* "; did you mean 'x'?", or `otherwise` if nothing is near. */
const char *tsr_suggestion_text(tsr_suggestion *suggestion, const char *otherwise);

#endif

/* Program text, and messages that point into it. */
#ifndef TSR_SRC_LANGUAGE_SOURCE_H
#define TSR_SRC_LANGUAGE_SOURCE_H

#include "src/base/arena.h"

/* The limits that docs/language.md states. */
enum {
    TSR_MAX_PROGRAM_BYTES = 16 << 20,
    TSR_MAX_STRING_BYTES = 16 << 20,
    TSR_MAX_INDENTS = 100,
    TSR_MAX_LOOP_DEPTH = 32,  /* It holds for the loops of one function. */
    TSR_MAX_OPEN_LOOPS = 250, /* It holds for those of a function and its callers together. */
    TSR_MAX_CALL_DEPTH = 200,
    TSR_MAX_DEFINED_PARAMETERS = 255
};

typedef struct tsr_source_text {
    const char *name;
    const char *text; /* NUL-terminated, with no byte-order mark, and with "\n" for every line ending */
    int length;
} tsr_source_text;

/* `name` may be NULL. */
tsr_source_text tsr_source_copy(tsr_arena *arena, const char *text, size_t length, const char *name);
/* Add the file, line and column of byte `at` to the thread's message, and the line itself with a caret. */
void tsr_source_blame(const tsr_source_text *source, int at);
_Noreturn void tsr_source_raise(tsr_arena *arena, const tsr_source_text *source, int at, const char *format, ...)
    TSR_PRINTF(4);

#endif

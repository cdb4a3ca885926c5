#include "src/language/source.h"

#include <stdbool.h>
#include <string.h>

#include "src/base/shape.h"

enum { QUOTED_BEFORE = 100, QUOTED_AFTER = 60 };

tsr_source_text tsr_source_copy(tsr_arena *arena, const char *text, size_t length, const char *name)
{
    if (!name) name = "<program>";
    if (length > TSR_MAX_PROGRAM_BYTES)
        tsr_raise(arena, TSR_ERR_PROGRAM, "%.200s: the program is %zu bytes long, over the limit of %d; use loops",
                  name, length, TSR_MAX_PROGRAM_BYTES);
    char *copy = TSR_NEW(arena, char, length + 1);
    int used = 0;
    for (size_t i = length >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0; i < length; i++) {
        if (text[i] == '\r' && i + 1 < length && text[i + 1] == '\n') continue;
        copy[used++] = text[i] == '\r' ? '\n' : text[i];
    }
    const tsr_source_text source = {tsr_arena_copy(arena, name, strlen(name) + 1), copy, used};
    const int before_nul = (int)strlen(copy);
    if (before_nul < used)
        tsr_source_raise(arena, &source, before_nul, "the program holds a NUL byte; save it as UTF-8 text");
    return source;
}

static bool continues_character(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

static int count_characters(const char *from, const char *to)
{
    int count = 0;
    for (; from < to; from++) count += !continues_character(*from);
    return count;
}

void tsr_source_blame(const tsr_source_text *source, int at)
{
    const char *const place = source->text + at;
    const char *start = source->text;
    int line = 1;
    for (const char *c = source->text; c < place; c++)
        if (*c == '\n') {
            line++;
            start = c + 1;
        }
    const char *first = place - start > QUOTED_BEFORE ? place - QUOTED_BEFORE : start;
    while (first < place && continues_character(*first)) first++;
    const char *end = place + tsr_min64((int64_t)strcspn(place, "\n"), QUOTED_AFTER);
    while (end > place && continues_character(*end)) end--;

    char quoted[QUOTED_BEFORE + QUOTED_AFTER + 1] = "";
    for (const char *c = first; c < end; c++) quoted[c - first] = (unsigned char)*c < ' ' || *c == 0x7F ? ' ' : *c;
    const char *const cut = first > start ? "..." : "";
    tsr_error_set("%.300s:%d:%d: error on line %d: %.1200s\n    %s%s%s\n    %*s^", source->name, line,
                  count_characters(start, place) + 1, line, tsr_error_message(), cut, quoted,
                  *end && *end != '\n' ? "..." : "", (int)strlen(cut) + count_characters(first, place), "");
}

void tsr_source_raise(tsr_arena *arena, const tsr_source_text *source, int at, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    tsr_error_set_list(format, arguments);
    va_end(arguments);
    tsr_source_blame(source, at);
    tsr_reraise(arena, TSR_ERR_PROGRAM);
}

#include "src/language/source.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "src/base/shape.h"

enum { QUOTED_BEFORE = 100, QUOTED_AFTER = 60, LONGEST_COMPARED = 64 };

tsr_source tsr_source_copy(tsr_arena *arena, const char *text, size_t length, const char *name)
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
    const tsr_source source = {tsr_arena_copy(arena, name, strlen(name) + 1), copy, used};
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

void tsr_source_blame(const tsr_source *source, int at)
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

void tsr_source_raise(tsr_arena *arena, const tsr_source *source, int at, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    tsr_error_set_list(format, arguments);
    va_end(arguments);
    tsr_source_blame(source, at);
    tsr_reraise(arena, TSR_ERR_PROGRAM);
}

/* The fewest insertions, deletions, replacements and swaps of neighbours that turn `a` into `b`. */
static int edit_distance(const char *a, int a_length, const char *b, int b_length)
{
    int rows[3][LONGEST_COMPARED + 1] = {{0}};
    for (int j = 0; j <= b_length; j++) rows[0][j] = j;
    for (int i = 1; i <= a_length; i++) {
        int *row = rows[i % 3];
        const int *above = rows[(i + 2) % 3];
        row[0] = i;
        for (int j = 1; j <= b_length; j++) {
            int64_t best = tsr_min64(tsr_min64(above[j], row[j - 1]) + 1, above[j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = tsr_min64(best, rows[(i + 1) % 3][j - 2] + 1);
            row[j] = (int)best;
        }
    }
    return rows[a_length % 3][b_length];
}

void tsr_suggestion_consider(tsr_suggestion *suggestion, const char *candidate)
{
    const int length = (int)strlen(suggestion->name);
    const int candidate_length = (int)strlen(candidate);
    if (length > LONGEST_COMPARED || candidate_length > LONGEST_COMPARED) return;
    const int distance = edit_distance(suggestion->name, length, candidate, candidate_length);
    if (distance == 0 || distance > length / 3 || (suggestion->best && distance >= suggestion->distance)) return;
    suggestion->best = candidate;
    suggestion->distance = distance;
}

const char *tsr_suggestion_text(tsr_suggestion *suggestion, const char *otherwise)
{
    if (!suggestion->best) return otherwise;
    snprintf(suggestion->text, sizeof suggestion->text, "; did you mean '%s'?", suggestion->best);
    return suggestion->text;
}

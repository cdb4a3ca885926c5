#include "kernels/scalar/text.h"

#include <stdio.h>
#include <stdlib.h>

/* A piece of up to this many bytes is formatted only once. */
enum { USUAL_PIECE = 4096 };

static bool reserve(tsr_text *text, size_t bytes)
{
    if (text->capacity - text->length >= bytes) return true;
    const size_t capacity = 2 * text->capacity + bytes;
    char *data = realloc(text->data, capacity);
    if (!data) return false;
    text->data = data;
    text->capacity = capacity;
    return true;
}

void tsr_text_add(tsr_text *text, const char *format, ...)
{
    for (size_t needed = USUAL_PIECE; !text->failed;) {
        text->failed = !reserve(text, needed);
        if (text->failed) return;
        const size_t room = text->capacity - text->length;
        va_list arguments;
        va_start(arguments, format);
        const int length = vsnprintf(text->data + text->length, room, format, arguments);
        va_end(arguments);
        text->failed = length < 0;
        needed = (size_t)length + 1;
        if (text->failed || needed > room) continue;
        text->length += (size_t)length;
        return;
    }
}

tsr_status tsr_text_status(const tsr_text *text)
{
    return text->failed ? tsr_fail(TSR_ERR_MEMORY, "out of memory while writing a kernel's source") : TSR_OK;
}

void tsr_text_free(tsr_text *text)
{
    free(text->data);
    *text = (tsr_text){0};
}

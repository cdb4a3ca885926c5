#include "kernels/scalar/text.h"

#include <stdio.h>
#include <stdlib.h>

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
    if (text->failed) return;
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    text->failed = length < 0 || !reserve(text, (size_t)length + 1);
    if (text->failed) return;
    va_start(arguments, format);
    text->length += (size_t)vsnprintf(text->data + text->length, (size_t)length + 1, format, arguments);
    va_end(arguments);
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

#include "src/base/error.h"

#include <stdio.h>
#include <string.h>

static _Thread_local char message[TSR_MESSAGE_SIZE];

const char *tsr_error_message(void)
{
    return message;
}

const char *tsr_version(void)
{
    return TSR_VERSION;
}

void tsr_error_set_list(const char *format, va_list arguments)
{
    char text[TSR_MESSAGE_SIZE];
    vsnprintf(text, sizeof text, format, arguments);
    memcpy(message, text, strlen(text) + 1);
}

void tsr_error_set(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    tsr_error_set_list(format, arguments);
    va_end(arguments);
}

tsr_status tsr_options_read(const void *given, void *out, size_t size)
{
    memset(out, 0, size);
    if (!given) return TSR_OK;
    const size_t given_size = *(const size_t *)given;
    if (given_size < sizeof(size_t) || given_size > 4096)
        return tsr_fail(TSR_ERR_ARGUMENT, "the options' size member is %zu; set it to their sizeof", given_size);
    for (size_t i = size; i < given_size; i++)
        if (((const char *)given)[i])
            return tsr_fail(TSR_ERR_UNSUPPORTED, "an option is set that Tessera %s does not have", TSR_VERSION);
    memcpy(out, given, given_size < size ? given_size : size);
    return TSR_OK;
}

tsr_status tsr_error_name(tsr_status status, const char *name)
{
    if (status == TSR_OK) return status;
    /* The message may start with the operation's own name, which is the function's without its prefix. */
    const char *text = tsr_error_message();
    const char *operation = name + strlen("tsr_");
    const size_t length = strlen(operation);
    if (strncmp(text, operation, length) == 0 && (text[length] == ':' || text[length] == ' '))
        return tsr_fail(status, "%s%s", name, text + length);
    return tsr_fail(status, "%s: %s", name, text);
}

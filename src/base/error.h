/* Setting the thread's error message, and reading options from callers. */
#ifndef TSR_SRC_BASE_ERROR_H
#define TSR_SRC_BASE_ERROR_H

#include <stdarg.h>
#include <stddef.h>
#include <tessera/status.h>

#define TSR_MESSAGE_SIZE 2048
#define TSR_PRINTF(at) __attribute__((format(printf, at, (at) + 1)))

/* Set the message. The arguments may include tsr_error_message(), to add to it. */
void tsr_error_set(const char *format, ...) TSR_PRINTF(1);
void tsr_error_set_list(const char *format, va_list arguments);

/* Set the message and give `status`. It is a macro so that static analysis sees which status comes back. */
#define tsr_fail(status, ...) (tsr_error_set(__VA_ARGS__), (status))

/* Give `status`, and if it is a failure, start its message with the name of the public function. */
tsr_status tsr_error_name(tsr_status status, const char *name);

/* Return from the caller if `call` fails. Never use it between the collectives of one public call. */
#define TSR_TRY(call)                                                                                                  \
    do {                                                                                                               \
        const tsr_status tried_ = (call);                                                                              \
        if (tried_ != TSR_OK) return tried_;                                                                           \
    } while (0)

/* Copy a caller's options, which may be NULL or from another release, to `out`. Members that they lack become 0. */
tsr_status tsr_options_read(const void *given, void *out, size_t size);

#endif

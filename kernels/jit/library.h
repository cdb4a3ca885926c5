/* Loading a shared library from bytes in memory. The process gets a copy, so files may change or go. */
#ifndef TSR_KERNELS_JIT_LIBRARY_H
#define TSR_KERNELS_JIT_LIBRARY_H

#include <stdbool.h>
#include <stddef.h>

/* All zeros means that no library is loaded. */
typedef struct tsr_library {
    void *handle;
    void (*function)(void);
    size_t bytes;
} tsr_library;

/* Load the function `name`. False, with `out` left alone, if the bytes are not a whole library that has it. */
bool tsr_library_load(const void *image, size_t bytes, const char *name, tsr_library *out);
void tsr_library_close(tsr_library *library);

#endif

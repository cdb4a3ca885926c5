/* Small files that are read and written at once. */
#ifndef TSR_KERNELS_JIT_WHOLE_FILE_H
#define TSR_KERNELS_JIT_WHOLE_FILE_H

#include <stddef.h>

enum { TSR_MOST_FILE_BYTES = 64 << 20 };

/* Both give a file's bytes, which the caller frees; or NULL if it is empty, too large or unreadable. */
void *tsr_read_whole(int file, size_t *bytes);
void *tsr_read_file(const char *path, size_t *bytes);

/* The descriptor of a new file in memory with these bytes, or -1. */
int tsr_memory_file(const void *data, size_t bytes);

#endif

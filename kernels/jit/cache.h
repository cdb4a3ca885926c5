/* The cache of compiled kernels on disk, for every backend.
 *
 * It is only ever a help: where it is missing, full, read-only or damaged, a read misses and a write does nothing. Any
 * number of threads, ranks and jobs may use it at once. Other files in its folder are never touched. No call sets the
 * error message. */
#ifndef TSR_KERNELS_JIT_CACHE_H
#define TSR_KERNELS_JIT_CACHE_H

#include <limits.h>

#include "src/base/hash.h"

/* A key must cover all that shapes the result: the source, the options, the compiler and the device. */

/* The bytes that were stored under the key, which the caller frees; or NULL. */
void *tsr_cache_read(tsr_hash key, size_t *bytes);
void tsr_cache_write(tsr_hash key, const void *data, size_t bytes);

/* Name the cache's folder, and say whether it exists and can be trusted. */
bool tsr_cache_folder(bool create, char path[static PATH_MAX]);
/* Name the file that holds a key's entry once it is written, and say the same of the folders that lead to it. */
bool tsr_cache_entry(tsr_hash key, bool create, char path[static PATH_MAX]);

#endif

/* Turning generated C into a loaded function, with the system's compiler and through the cache on disk. */
#ifndef TSR_KERNELS_JIT_COMPILER_H
#define TSR_KERNELS_JIT_COMPILER_H

#include "kernels/cpu/loops.h"
#include "kernels/jit/library.h"
#include "kernels/scalar/text.h"

/* Each loads the function `name`, or returns false and leaves `out` alone. Neither sets the error message. */

/* From the cache. */
bool tsr_library_find(const tsr_text *source, tsr_isa isa, const char *name, tsr_library *out);
/* By running the compiler and waiting for it. The result goes into the cache once it has loaded. */
bool tsr_library_compile(const tsr_text *source, tsr_isa isa, const char *name, tsr_library *out);

#endif

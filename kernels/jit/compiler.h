/* Turning generated C into a loaded function, with the system's compiler and through the cache on disk. */
#ifndef TSR_KERNELS_JIT_COMPILER_H
#define TSR_KERNELS_JIT_COMPILER_H

#include "kernels/cpu/loops.h"
#include "kernels/jit/library.h"
#include "kernels/scalar/text.h"

/* Load the function `name` from the cache, or return false and leave `out` alone. It sets no error message. */
bool tsr_library_find(const tsr_text *source, tsr_isa isa, const char *name, tsr_library *out);
/* Do as tsr_library_find(), but by running the compiler. The library goes into the cache once it has loaded. */
bool tsr_library_compile(const tsr_text *source, tsr_isa isa, const char *name, tsr_library *out);

#endif

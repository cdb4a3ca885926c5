/* Turning generated C into a loaded function, with the system's compiler and through the cache on disk.
 * No call sets the error message. */
#ifndef TSR_KERNELS_JIT_COMPILER_H
#define TSR_KERNELS_JIT_COMPILER_H

#include <sys/types.h>

#include "kernels/cpu/loops.h"
#include "kernels/jit/library.h"
#include "kernels/jit/request.h"
#include "kernels/scalar/text.h"

/* Load the function `name` from the cache, or return false and leave `out` alone. */
bool tsr_library_find(const tsr_text *source, tsr_isa isa, const char *name, tsr_library *out);

/* The work of a process that is not this one's child, and that fills the cache even if this one has gone. */
typedef struct tsr_compilation {
    const char *name;
    bool is_awaited;
    int file, answer; /* The library arrives in the descriptor `file`, and the outcome on `answer`. */
    pid_t group;
} tsr_compilation;

/* Start to compile `source`. False, with nothing to end, if no worker can be started. `name` is borrowed to the end. */
bool tsr_compilation_start(const tsr_text *source, tsr_isa isa, const char *name, bool is_awaited,
                           tsr_compilation *out);
/* Return the outcome, after waiting for it if the compilation is awaited. Any but TSR_COMPILE_RUNNING ends the
 * compilation, and TSR_COMPILE_DONE loads the function into `out`. */
tsr_compile_outcome tsr_compilation_collect(const tsr_compilation *compilation, tsr_library *out);
/* End a compilation without its outcome. The worker goes on. */
void tsr_compilation_leave(const tsr_compilation *compilation);

#endif

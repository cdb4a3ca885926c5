/* Private temporary folders for the compiler. Those of killed processes are removed when the next one is made. */
#ifndef TSR_KERNELS_JIT_SCRATCH_H
#define TSR_KERNELS_JIT_SCRATCH_H

#include <limits.h>
#include <stdbool.h>

typedef struct tsr_scratch {
    char path[PATH_MAX - NAME_MAX - 1]; /* any file's name can be joined to it */
    int lock;
} tsr_scratch;

/* Make a folder in `parent`. False, with nothing to remove, if that cannot be done. */
bool tsr_scratch_make(const char *parent, tsr_scratch *scratch);
/* Remove it and its files. */
void tsr_scratch_remove(tsr_scratch *scratch);

#endif

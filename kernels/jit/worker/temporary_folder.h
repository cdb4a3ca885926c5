/* Private temporary folders for the compiler. Those of killed processes are removed when the next one is made. */
#ifndef TSR_KERNELS_JIT_WORKER_TEMPORARY_FOLDER_H
#define TSR_KERNELS_JIT_WORKER_TEMPORARY_FOLDER_H

#include <limits.h>
#include <stdbool.h>

typedef struct tsr_temporary_folder {
    char path[PATH_MAX - NAME_MAX - 1]; /* It leaves room for the name of any file in the folder. */
    int lock;
} tsr_temporary_folder;

/* Make a folder in `parent`. False, with nothing to remove, if that cannot be done. */
bool tsr_temporary_folder_make(const char *parent, tsr_temporary_folder *temporary);
/* Remove the folder and its files. */
void tsr_temporary_folder_remove(tsr_temporary_folder *temporary);

#endif

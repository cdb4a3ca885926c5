/* What ranks compare before they run a graph together. */
#ifndef TSR_DIST_RUNTIME_DESCRIBE_H
#define TSR_DIST_RUNTIME_DESCRIBE_H

#include "dist/runtime/runtime.h"

/* The claim of a task whose graph has this key. It borrows the task. */
tsr_claim tsr_task_claim(const tsr_task *task, tsr_hash key);

#endif

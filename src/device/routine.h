/* Library routines: rank-local work that is no fused kernel, and that each backend does in its own way. */
#ifndef TSR_SRC_DEVICE_ROUTINE_H
#define TSR_SRC_DEVICE_ROUTINE_H

#include "src/device/executor.h"

/* The problem of the routine "contraction" is a tsr_contraction of any dtype but float16. It takes two scalars. */
#define TSR_ROUTINE_CONTRACTION "contraction"
enum { TSR_ALPHA, TSR_BETA };

/* The problem of the routine "scan", which gives running sums along the middle axis of a row-major array. Each sum is
 * the same on every run, with any number of threads. Integers wrap, and bools use `or`. */
#define TSR_ROUTINE_SCAN "scan"
typedef struct tsr_scan {
    tsr_dtype dtype;              /* It is not float16. */
    int64_t outer, length, inner; /* These are the extents, and none is 0. */
    int from, to;                 /* These buffers of the run's table start with the arrays. They may be the same. */
} tsr_scan;

/* A step that runs the routine `name` on a problem and some scalars, which it copies. If the device's backend has no
 * such routine, preparing the step gives TSR_ERR_UNSUPPORTED. */
tsr_step *tsr_step_routine(tsr_arena *arena, const char *name, const void *problem, size_t problem_bytes,
                           int scalar_count, const tsr_scalar *scalars);

#endif

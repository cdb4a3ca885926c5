/* The array layer's link to a context's tensors and runtime, for program text and for the calls on arrays. */
#ifndef TSR_DIST_API_PLANS_RUNNER_H
#define TSR_DIST_API_PLANS_RUNNER_H

#include <tessera/plan.h>

#include "dist/api/tensor.h"
#include "src/array/runner.h"

typedef struct tsr_front_end {
    tsr_context *ctx;
    const char *call; /* Messages name this public call, which is in progress. */
    const char *work; /* If ranks differ, the message calls the graph by this word. */
    tsr_optimization level;
    bool may_differ;      /* The ranks have compared no text, so only their graphs tell whether they do the same. */
    double tracing_since; /* This is 0 unless the device is observed and the array layer is at work. */
} tsr_front_end;

/* An observer is told of the time between these two as tracing, less its runs, reads and agreements. Local. */
void tsr_tracing_begin(tsr_front_end *front_end);
/* Returns whether it had begun. */
bool tsr_tracing_end(tsr_front_end *front_end);

/* It borrows `front_end`. Local. */
tsr_runner tsr_runner_of(tsr_front_end *front_end);
/* A tensor that has a store, as the array layer takes it. Local. */
tsr_stored tsr_tensor_stored(const tsr_tensor *tensor);
/* A new handle to a tensor that the array layer gives. All ranks call it, and then agree. */
tsr_status tsr_tensor_of_stored(const tsr_stored *stored, tsr_tensor **out);

#endif

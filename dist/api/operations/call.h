/* The one path of every operation in the C API. */
#ifndef TSR_DIST_API_OPERATIONS_CALL_H
#define TSR_DIST_API_OPERATIONS_CALL_H

#include "dist/api/tensor.h"

/* One operation on its way into a graph. */
typedef struct tsr_call {
    tsr_context *ctx;
    tsr_graph *graph;
    const void *arguments;
} tsr_call;

/* Have `record` add an operation to a graph, and run that, or keep it if the context is recording a plan. `record` runs
 * under the graph's arena, and raises for bad arguments. Messages start with `name`, the public function's.
 * The context is that of the first tensor in `tensors` that is not NULL. Collective, or logically so while recording.
 */
tsr_status tsr_call_run(const char *name, int count, const tsr_tensor *const *tensors, void (*record)(tsr_call *call),
                        const void *arguments);

/* A tensor as an operand or a target in the call's graph. Raises if it is NULL or of another context, calling it
 * `role`, such as "the destination". */
const tsr_ref *tsr_call_ref(tsr_call *call, const tsr_tensor *tensor, const char *role);

#endif

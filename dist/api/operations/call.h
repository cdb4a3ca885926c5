/* The one path of every operation in the C API, from its arguments to a graph. */
#ifndef TSR_DIST_API_OPERATIONS_CALL_H
#define TSR_DIST_API_OPERATIONS_CALL_H

#include "dist/api/tensor.h"
#include "src/graph/compose/basic.h"

/* One operation on its way into a graph. */
typedef struct tsr_call {
    tsr_context *ctx;
    tsr_graph *graph;
    void (*record)(struct tsr_call *call);
    const void *arguments;
} tsr_call;

/* Have `record` add an operation to a graph, and run that, or keep it if the context is recording a plan. `record` runs
 * under the graph's arena, and raises for bad arguments. Messages start with `name`, the public function's. The context
 * is that of `out`, or else of the first operand that is not NULL. Collective, or logically so while recording. */
tsr_status tsr_call_run(const char *name, const tsr_tensor *out, int count, const tsr_tensor *const *operands,
                        void (*record)(tsr_call *call), const void *arguments);

/* The rest are for `record`, and raise if an argument is unfit. A message calls the argument `role`. */

const tsr_ref *tsr_call_ref(tsr_call *call, const tsr_tensor *tensor, const char *role);
const tsr_ref *tsr_call_target(tsr_call *call, const tsr_tensor *out);
/* A list of at least one tensor. */
const tsr_ref *const *tsr_call_refs(tsr_call *call, int count, const tsr_tensor *const *tensors);
/* A 0-d scalar, which `dtype` must be able to hold. */
const tsr_ref *tsr_call_number(tsr_call *call, tsr_dtype dtype, tsr_number number, const char *role);
void tsr_call_require_pointer(tsr_call *call, const void *pointer, const char *role);

#endif

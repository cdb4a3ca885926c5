/* Reading the arguments of a public operation into its graph. These raise if an argument is unfit. */
#ifndef TSR_DIST_API_OPERATIONS_ARGUMENTS_H
#define TSR_DIST_API_OPERATIONS_ARGUMENTS_H

#include "dist/api/operations/call.h"
#include "src/graph/compose/basic.h"

const tsr_ref *tsr_call_target(tsr_call *call, const tsr_tensor *out);
/* A list of at least one tensor. */
const tsr_ref *const *tsr_call_refs(tsr_call *call, int count, const tsr_tensor *const *tensors);
/* A 0-d scalar, which `dtype` must be able to hold. */
const tsr_ref *tsr_call_number(tsr_call *call, tsr_dtype dtype, tsr_number number, const char *role);
void tsr_call_require_pointer(tsr_call *call, const void *pointer, const char *role);

/* As tsr_call_run(), for an operation on a destination and a list of operands, either of which may be at fault. */
tsr_status tsr_call_run_list(const char *name, const tsr_tensor *out, int count, const tsr_tensor *const *operands,
                             void (*record)(tsr_call *call), const void *arguments);

#endif

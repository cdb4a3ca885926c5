/* Passing tensors between the C calls and a context's tracer, under which these run. */
#ifndef TSR_DIST_PYTHON_EXTENSION_TENSORS_H
#define TSR_DIST_PYTHON_EXTENSION_TENSORS_H

#include "dist/python/extension/context.h"

/* Make a collective C call while other threads go on, and raise its failure. */
#define PY_COLLECTIVE(context, call)                                                                                   \
    do {                                                                                                               \
        PyThreadState *const thread = PyEval_SaveThread();                                                             \
        const tsr_status outcome = (call);                                                                             \
        PyEval_RestoreThread(thread);                                                                                  \
        tsr_require_runner(&(context)->tracer, outcome);                                                               \
    } while (0)

/* An array of a tensor that the caller goes on holding, or whose memory it can reach. */
tsr_object py_tensor_share(py_context *context, const tsr_tensor *tensor);
/* Take over the only handle to a new tensor, whose memory plans may then reuse once it is dead. */
tsr_object py_tensor_take(py_context *context, tsr_tensor *tensor);
/* Flush, and give tensors that borrow the stores of some arrays or numbers until the call ends. */
tsr_tensor **py_tensors_of(py_context *context, int count, const tsr_object *arrays);

#endif

/* The runner of a Python context. Python frees arrays at different moments on different ranks, so here the ranks agree
 * at every run and read, and never because they needed memory. Other threads go on during both. */
#ifndef TSR_DIST_PYTHON_EXTENSION_RUNNER_H
#define TSR_DIST_PYTHON_EXTENSION_RUNNER_H

#include "dist/python/extension/context.h"

void py_runner_install(py_context *context);
/* Whether an array that shares storage is alive decides what is recorded for the others. So this holds a copy and its
 * sources until all ranks have let go of them. It is false if memory is short. */
bool py_runner_watch(py_context *context, tsr_array_buffer *copy);
/* Let go of them, as the context closes. */
void py_runner_release(py_context *context);

#endif

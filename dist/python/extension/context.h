/* Python's contexts, each with the tracer that records the calls on its arrays. */
#ifndef TSR_DIST_PYTHON_EXTENSION_CONTEXT_H
#define TSR_DIST_PYTHON_EXTENSION_CONTEXT_H

#include <Python.h>

#include "dist/api/plans/runner.h"
#include "dist/python/extension/batch.h"
#include "src/array/function.h"

typedef struct py_context {
    PyObject ob_base;
    tsr_context *ctx; /* It is NULL once the context is closed. */
    tsr_front_end front_end;
    tsr_runner library; /* The tracer's own runner calls this one. */
    tsr_tracer tracer;
    py_batch batch;
    LIST_HEAD(, py_array) arrays; /* These hold a buffer. */
    LIST_HEAD(, py_array) dying;  /* Python freed these during a call, which lets go of their buffers as it ends. */
    LIST_HEAD(, py_loan) loans;
    TSR_LIST(tsr_array_buffer *) watched; /* See py_runner_watch(). The list's memory is from realloc. */
    bool shares_memory;                   /* It has adopted memory or lent a block. */
    int deferrals;                        /* This many blocks of `with deferred():` are open. */
    PyObject *await_device; /* Unless it is NULL, it waits for the kernels that Python has started on shared memory. */
    unsigned long user;     /* This thread is in a call on the context. It is 0 if none is. */
    unsigned turns_given, turns_ended; /* Threads begin their calls in the order in which they asked. */
    uint64_t bytes_gathered;
    TAILQ_ENTRY(py_context) open;
} py_context;

extern PyTypeObject *py_context_type;

/* The context of calls that take no array, borrowed. The default one is made on first use. */
py_context *py_context_current(void);
/* Wait until no other thread is in a call on the context, and begin one. It is false, with an exception, if the context
 * is closed. */
bool py_context_enter(py_context *context);
void py_context_leave(py_context *context);
/* Call `await_device`, unless work is deferred. It is false if that raised. */
bool py_context_await_device(const py_context *context);

bool py_contexts_add_to(PyObject *module);

#endif

/* What Python holds of the C calls' objects: adopted memory, borrowed blocks and halos. Each lasts as long as Python or
 * the library needs it. */
#ifndef TSR_DIST_PYTHON_EXTENSION_LOANS_H
#define TSR_DIST_PYTHON_EXTENSION_LOANS_H

#include <tessera/halo.h>

#include "dist/python/extension/context.h"

typedef struct py_loan {
    tsr_tensor *tensor;
    tsr_halo *halo;
    PyObject *memory; /* It owns the memory that the tensor adopted, or is NULL. */
    bool is_wanted;   /* Python holds its token. */
    LIST_ENTRY(py_loan) listed;
} py_loan;

/* An empty loan of the context's. It raises on the tracer. */
py_loan *py_loan_create(py_context *context);
/* An object that keeps the loan, or NULL with an exception. */
PyObject *py_loan_token(py_loan *loan);
/* The loan of a token, or NULL with an exception. */
py_loan *py_loan_of(PyObject *token);
/* End the loans that nothing needs. It may run Python code, so the context must be in no call. */
void py_loans_review(py_context *context);
/* End the loans as the context closes. A block that Python can still reach stays in memory. */
void py_loans_end(py_context *context);

#endif

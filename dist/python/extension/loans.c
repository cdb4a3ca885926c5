#include "dist/python/extension/loans.h"

static const char token_name[] = "tessera.loan";

py_loan *py_loan_create(py_context *context)
{
    py_loan *loan = tsr_trace_allocate(&context->tracer, sizeof *loan);
    *loan = (py_loan){0};
    LIST_INSERT_HEAD(&context->loans, loan, listed);
    return loan;
}

py_loan *py_loan_of(PyObject *token)
{
    return PyCapsule_GetPointer(token, token_name);
}

static void give_back(PyObject *token)
{
    py_loan_of(token)->is_wanted = false;
}

PyObject *py_loan_token(py_loan *loan)
{
    PyObject *token = PyCapsule_New(loan, token_name, give_back);
    loan->is_wanted = token != NULL;
    return token;
}

static bool is_needed(const py_loan *loan)
{
    return loan->is_wanted || (loan->memory && loan->tensor && loan->tensor->store->references > 1);
}

/* Python's code runs last, since it may come back to the list. */
void py_loans_review(py_context *context)
{
    LIST_HEAD(, py_loan) ended = LIST_HEAD_INITIALIZER(ended);
    for (py_loan *loan = LIST_FIRST(&context->loans), *next = NULL; loan; loan = next) {
        next = LIST_NEXT(loan, listed);
        if (is_needed(loan)) continue;
        tsr_halo_release(loan->halo);
        tsr_tensor_release(loan->tensor);
        LIST_REMOVE(loan, listed);
        LIST_INSERT_HEAD(&ended, loan, listed);
    }
    for (py_loan *loan = LIST_FIRST(&ended), *next = NULL; loan; loan = next) {
        next = LIST_NEXT(loan, listed);
        Py_XDECREF(loan->memory);
        free(loan);
    }
}

void py_loans_end(py_context *context)
{
    for (py_loan *loan = LIST_FIRST(&context->loans); loan; loan = LIST_NEXT(loan, listed)) {
        tsr_halo_release(loan->halo);
        if (!loan->is_wanted) tsr_tensor_release(loan->tensor);
        loan->halo = NULL;
        loan->tensor = NULL;
    }
}

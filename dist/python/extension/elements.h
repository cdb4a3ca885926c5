/* Shortcuts for code that works element by element, on tensors that this rank holds whole in host memory. Each gives
 * what the array layer would, or says that it has done nothing and leaves the case to that. None raises. */
#ifndef TSR_DIST_PYTHON_EXTENSION_ELEMENTS_H
#define TSR_DIST_PYTHON_EXTENSION_ELEMENTS_H

#include "dist/python/extension/array.h"

bool py_element_get(py_array *array, PyObject *index, tsr_object *out);
bool py_element_set(py_array *array, PyObject *index, PyObject *value);
/* Turn a scalar that has been computed into its number. */
void py_scalar_settle(py_array *scalar);
/* Arithmetic and comparisons of numbers that have one real dtype. `*out` is a new reference, or NULL with an exception.
 */
bool py_scalars_operate(int op, PyObject *a, PyObject *b, PyObject **out);

#endif

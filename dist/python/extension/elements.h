/* Elements that every rank has on its host, and that no waiting work changes, are read and written at once, with no
 * graph and no message. Each call here declines, with false or NULL and no exception, what it cannot do that simply. */
#ifndef TSR_DIST_PYTHON_EXTENSION_ELEMENTS_H
#define TSR_DIST_PYTHON_EXTENSION_ELEMENTS_H

#include "dist/python/extension/array.h"

/* The address of the element at `position` of a view of a tensor's buffer, or of its first if that is NULL. Unless
 * `stride` is NULL, it gets the bytes from one element to the next along the first axis. */
char *py_elements_locate(const py_array *array, const tsr_view *view, const int64_t *position, bool writes,
                         int64_t *stride);
/* Ranks that wrote different values learn of that at their next agreement. */
void py_elements_note_write(const py_array *array, const tsr_view *view, const void *values, size_t bytes);

/* `*out` is a new reference, or NULL with an exception. */
bool py_element_get(py_array *array, PyObject *index, PyObject **out);
bool py_element_set(py_array *array, PyObject *index, PyObject *value);
/* Turn a tensor that stands for a scalar into a number, if its element is at hand. */
void py_scalar_settle(py_array *scalar);

/* These convert as the array layer does. The first declines where there is a question of range or kind. */
bool py_number_to_element(const tsr_object *number, tsr_dtype dtype, tsr_element *out);
void py_element_to_number(tsr_dtype dtype, const void *element, tsr_object *out);
/* A new scalar, or NULL with an exception. */
PyObject *py_element_wrap(py_context *context, tsr_dtype dtype, const void *element);

#endif

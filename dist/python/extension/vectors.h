/* Scalars and short vectors of one dtype are computed at once, since recording them would cost more than fusing saves.
 * That needs their elements at hand, and for vectors no waiting work. The loops are those of a plan, and so are the
 * bits of an elementwise result. Each call declines with false what it leaves to the array layer, errors included, and
 * otherwise sets `*out` to its result, or to NULL with an exception. */
#ifndef TSR_DIST_PYTHON_EXTENSION_VECTORS_H
#define TSR_DIST_PYTHON_EXTENSION_VECTORS_H

#include "dist/python/extension/array.h"

/* `op` is a row of the elementwise table, or TSR_MATMUL. `b` is NULL if it has one operand. */
bool py_vectors_apply(int op, PyObject *a, PyObject *b, PyObject **out);
/* The same for `a op= b`. */
bool py_vectors_update(int op, PyObject *a, PyObject *b, PyObject **out);
/* `table[keys]`, for two vectors. */
bool py_vectors_gather(py_array *table, PyObject *keys, PyObject **out);
/* A tiny vector of float64, each of whose `length` elements is `value`. */
bool py_vectors_fill(py_context *context, PyObject *length, double value, PyObject **out);
/* The same of a list or tuple of float64 numbers. */
bool py_vectors_collect(py_context *context, PyObject *items, PyObject **out);
/* Write a vector or a number to a view of the array's buffer. */
bool py_vectors_assign(py_array *array, const tsr_view *view, PyObject *value);

#endif

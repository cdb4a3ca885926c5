/* For simulations: adopted memory, borrowed blocks, halos and layouts. */
#ifndef TSR_DIST_PYTHON_EXTENSION_EMBEDDING_H
#define TSR_DIST_PYTHON_EXTENSION_EMBEDDING_H

#include <Python.h>
#include <stdbool.h>

bool py_embedding_add_to(PyObject *module);

#endif

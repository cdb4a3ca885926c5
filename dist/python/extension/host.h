/* Copies between Tessera's arrays and whole arrays in host memory, which Python's buffer protocol reaches. */
#ifndef TSR_DIST_PYTHON_EXTENSION_HOST_H
#define TSR_DIST_PYTHON_EXTENSION_HOST_H

#include <Python.h>
#include <stdbool.h>

bool py_host_add_to(PyObject *module);

#endif

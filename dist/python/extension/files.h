/* Files and checkpoints. */
#ifndef TSR_DIST_PYTHON_EXTENSION_FILES_H
#define TSR_DIST_PYTHON_EXTENSION_FILES_H

#include <Python.h>
#include <stdbool.h>

bool py_files_add_to(PyObject *module);

#endif

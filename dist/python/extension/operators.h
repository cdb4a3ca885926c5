/* Python's operators, subscripts and conversions, on arrays. */
#ifndef TSR_DIST_PYTHON_EXTENSION_OPERATORS_H
#define TSR_DIST_PYTHON_EXTENSION_OPERATORS_H

#include <Python.h>

enum { PY_OPERATOR_SLOTS = 37 };
extern const PyType_Slot py_operator_slots[PY_OPERATOR_SLOTS];

#endif

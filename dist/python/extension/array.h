/* The objects that hold the array layer's tensors and NumPy scalars, and their lifetime. */
#ifndef TSR_DIST_PYTHON_EXTENSION_ARRAY_H
#define TSR_DIST_PYTHON_EXTENSION_ARRAY_H

#include "dist/python/extension/context.h"

typedef struct py_array {
    PyObject ob_base;
    tsr_object value; /* A tensor's buffer is NULL once the context is closed. */
    py_context *context;
    PyObject *weak_references;
    LIST_ENTRY(py_array) listed;
    bool was_collected;
    uint8_t size_class;
    char *elements; /* Unless it is NULL, this is a vector that was computed at once, and it has no buffer yet. */
    tsr_view view;  /* An array that is made as a number has no room for this. */
} py_array;

/* The first is the base of the other two, and has all their attributes. Scripts tell arrays from scalars by type. */
extern PyTypeObject *py_operand_type, *py_array_type, *py_scalar_type;

static inline bool py_is_array(PyObject *object)
{
    return Py_IS_TYPE(object, py_array_type) || Py_IS_TYPE(object, py_scalar_type);
}

/* Whether a tensor's elements were to come from a run that failed. */
static inline bool py_array_is_lost(const py_array *array)
{
    const tsr_array_buffer *root = tsr_sharing_root(array->value.buffer);
    return (!root->store && root->value < 0) || root->is_stale || array->value.buffer->is_stale;
}

/* A new array of a tensor or a number, or NULL with an exception. */
PyObject *py_array_wrap(py_context *context, const tsr_object *value);
/* A new scalar whose `value` the caller sets to a number, or NULL with an exception. */
py_array *py_array_make_number(py_context *context);
/* A new vector whose `elements` the caller fills, or NULL with an exception. */
py_array *py_array_make_vector(py_context *context, tsr_dtype dtype, int64_t count);
/* Record the `elements` of a vector as a literal, whose buffer takes their place. It runs under the tracer. */
void py_array_record_vector(py_array *array);
/* Let go of a tensor's buffer, in a call or while the context is in none. */
void py_array_drop_buffer(py_array *array);
/* Free the context's dying arrays. */
void py_arrays_bury(py_context *context);
/* Let go of the buffers of all the context's arrays, as it closes. */
void py_arrays_abandon(py_context *context);

bool py_arrays_add_to(PyObject *module);

#endif

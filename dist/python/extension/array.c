#include "dist/python/extension/array.h"

#include <structmember.h>

#include "dist/python/extension/operators.h"
#include "dist/python/extension/package.h"
#include "dist/python/extension/runner.h"

PyTypeObject *py_operand_type, *py_array_type, *py_scalar_type;

/* Loops make and free a few arrays in each step, so some freed ones of each common size are kept. */
enum { NUMBER, TENSOR, SHORT_VECTOR, SIZE_CLASSES, MOST_SPARES = 32 };
static const size_t class_bytes[] = {offsetof(py_array, view), sizeof(py_array), sizeof(py_array) + 1024};
static struct {
    int count;
    py_array *at[MOST_SPARES];
} spares[SIZE_CLASSES];

static void take_tensor(py_array *array, const tsr_object *tensor)
{
    array->value = *tensor;
    array->view = *tensor->view;
    array->value.view = &array->view;
    tsr_trace_hold(&array->context->tracer, tensor, 1);
    LIST_INSERT_HEAD(&array->context->arrays, array, listed);
}

static py_array *allocate(py_context *context, PyTypeObject *type, size_t bytes)
{
    int size_class = NUMBER;
    while (size_class < SIZE_CLASSES && class_bytes[size_class] < bytes) size_class++;
    const bool has_class = size_class < SIZE_CLASSES;
    py_array *array = has_class && spares[size_class].count > 0
                          ? spares[size_class].at[--spares[size_class].count]
                          : PyObject_Malloc(has_class ? class_bytes[size_class] : bytes);
    if (!array) return (py_array *)PyErr_NoMemory();
    PyObject_Init((PyObject *)array, type);
    array->context = (py_context *)Py_NewRef(context);
    array->weak_references = NULL;
    array->was_collected = false;
    array->size_class = (uint8_t)size_class;
    array->elements = NULL;
    return array;
}

py_array *py_array_make_number(py_context *context)
{
    return allocate(context, py_scalar_type, offsetof(py_array, view));
}

PyObject *py_array_wrap(py_context *context, const tsr_object *value)
{
    const bool is_tensor = value->kind == TSR_OBJECT_TENSOR;
    if (is_tensor && value->buffer->sharing.alias && !py_runner_watch(context, value->buffer)) return PyErr_NoMemory();
    PyTypeObject *type = value->scalar ? py_scalar_type : py_array_type;
    py_array *array = is_tensor ? allocate(context, type, sizeof *array) : py_array_make_number(context);
    if (!array) return NULL;
    if (is_tensor)
        take_tensor(array, value);
    else
        array->value = *value;
    return (PyObject *)array;
}

py_array *py_array_make_vector(py_context *context, tsr_dtype dtype, int64_t count)
{
    py_array *array = allocate(context, py_array_type, sizeof *array + (size_t)count * tsr_dtype_size(dtype));
    if (!array) return NULL;
    array->elements = (char *)(array + 1);
    array->value = (tsr_object){TSR_OBJECT_TENSOR, dtype, .view = &array->view};
    array->view.shape.ndim = 1;
    array->view.shape.extent[0] = count;
    tsr_view_set_whole(&array->view, &array->view.shape);
    return array;
}

void py_array_record_vector(py_array *array)
{
    tsr_tracer *tracer = &array->context->tracer;
    const tsr_object tensor = tsr_trace_result(
        tracer, tsr_graph_literal(&tracer->graph, array->value.dtype, &array->view.shape, array->elements));
    take_tensor(array, &tensor);
    array->elements = NULL;
}

void py_array_drop_buffer(py_array *array)
{
    array->value.buffer->is_pinned |= array->was_collected;
    tsr_trace_hold(&array->context->tracer, &array->value, -1);
    array->value.buffer = NULL;
    LIST_REMOVE(array, listed);
}

static bool holds_buffer(const py_array *array)
{
    return array->value.kind == TSR_OBJECT_TENSOR && array->value.buffer;
}

/* The memory of an array that no waiting work reads is given back at once. */
static void free_array(py_array *array)
{
    py_context *context = array->context;
    PyTypeObject *type = Py_TYPE(array);
    if (holds_buffer(array)) {
        py_array_drop_buffer(array);
        if (context->tracer.changed && !tsr_trace_has_work(&context->tracer)) tsr_trace_discard(&context->tracer);
    }
    if (array->size_class < SIZE_CLASSES && spares[array->size_class].count < MOST_SPARES)
        spares[array->size_class].at[spares[array->size_class].count++] = array;
    else
        PyObject_Free(array);
    Py_DECREF(context);
    Py_DECREF(type);
}

static void array_dealloc(py_array *array)
{
    if (array->weak_references) PyObject_ClearWeakRefs((PyObject *)array);
    array->was_collected = py_package.is_collecting;
    if (!holds_buffer(array) || !array->context->user) {
        free_array(array);
        return;
    }
    LIST_REMOVE(array, listed);
    LIST_INSERT_HEAD(&array->context->dying, array, listed);
}

void py_arrays_bury(py_context *context)
{
    py_array *next = LIST_FIRST(&context->dying);
    while (next) {
        py_array *array = next;
        next = LIST_NEXT(array, listed);
        free_array(array);
    }
}

static void drop_buffers(py_array *first)
{
    for (py_array *array = first, *next = NULL; array; array = next) {
        next = LIST_NEXT(array, listed);
        py_array_drop_buffer(array);
    }
}

void py_arrays_abandon(py_context *context)
{
    drop_buffers(LIST_FIRST(&context->arrays));
    drop_buffers(LIST_FIRST(&context->dying));
}

static PyObject *get_shape(py_array *array, void *unused)
{
    (void)unused;
    const tsr_shape *shape = tsr_object_shape(&array->value);
    PyObject *extents = PyTuple_New(shape->ndim);
    for (int axis = 0; extents && axis < shape->ndim; axis++) {
        PyObject *extent = PyLong_FromLongLong(shape->extent[axis]);
        PyTuple_SET_ITEM(extents, axis, extent);
        if (!extent) Py_CLEAR(extents);
    }
    return extents;
}

/* `x.shape = shape` puts x's reshape in its place. */
static int set_shape(py_array *array, PyObject *shape, void *unused)
{
    (void)unused;
    if (!shape || array->value.scalar) {
        PyErr_SetString(PyExc_AttributeError, "a shape cannot be deleted, nor can a scalar's be set");
        return -1;
    }
    py_array *reshaped = (py_array *)PyObject_CallMethod((PyObject *)array, "_reshaped_view", "(O)", shape);
    const bool is_set = reshaped && py_context_enter(array->context);
    if (is_set && reshaped != array) {
        py_array_drop_buffer(array);
        take_tensor(array, &reshaped->value);
    }
    if (is_set) py_context_leave(array->context);
    Py_XDECREF(reshaped);
    return is_set ? 0 : -1;
}

static PyObject *get_ndim(py_array *array, void *unused)
{
    (void)unused;
    return PyLong_FromLong(tsr_object_shape(&array->value)->ndim);
}

static PyObject *get_size(py_array *array, void *unused)
{
    (void)unused;
    return PyLong_FromLongLong(tsr_shape_count(tsr_object_shape(&array->value)));
}

static PyObject *get_dtype(py_array *array, void *unused)
{
    (void)unused;
    return Py_NewRef(PyTuple_GET_ITEM(py_package.dtypes, array->value.dtype));
}

/* isinstance() asks for this too. Scripts tell numbers from arrays by it, and NumPy's float64 is a float. */
static PyObject *get_class(py_array *array, void *unused)
{
    (void)unused;
    return Py_NewRef(PyTuple_GET_ITEM(py_package.scalar_types, array->value.dtype));
}

static Py_ssize_t array_length(py_array *array)
{
    const tsr_shape *shape = tsr_object_shape(&array->value);
    if (shape->ndim > 0) return (Py_ssize_t)shape->extent[0];
    PyErr_SetString(PyExc_TypeError, "len() of unsized object");
    return -1;
}

static PyTypeObject *add_type(PyObject *module, const char *name, PyTypeObject *base, PyType_Slot *slots)
{
    const unsigned flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION | (base ? 0 : Py_TPFLAGS_BASETYPE);
    PyType_Spec spec = {name, offsetof(py_array, view), 0, flags, slots};
    PyTypeObject *type = (PyTypeObject *)PyType_FromSpecWithBases(&spec, (PyObject *)base);
    return type && PyModule_AddType(module, type) == 0 ? type : NULL;
}

bool py_arrays_add_to(PyObject *module)
{
    static PyGetSetDef attributes[] = {
        {"shape", (getter)get_shape, (setter)set_shape, "The extents of the whole array.", NULL},
        {"ndim", (getter)get_ndim, NULL, "The number of axes.", NULL},
        {"size", (getter)get_size, NULL, "The number of elements, on all ranks together.", NULL},
        {"dtype", (getter)get_dtype, NULL, "NumPy's dtype of the elements.", NULL},
        {0}};
    static PyMemberDef members[] = {
        {"device", T_OBJECT_EX, offsetof(py_array, context), READONLY, "The context that holds the array."},
        {"__weaklistoffset__", T_PYSSIZET, offsetof(py_array, weak_references), READONLY, NULL},
        {0}};
    PyType_Slot shared[PY_OPERATOR_SLOTS + 4] = {
        {Py_tp_dealloc, array_dealloc}, {Py_tp_getset, attributes}, {Py_tp_members, members}};
    memcpy(&shared[3], py_operator_slots, sizeof py_operator_slots);
    static PyType_Slot of_arrays[] = {
        {Py_tp_dealloc, array_dealloc},
        {Py_mp_length, array_length},
        {Py_tp_doc,
         "An array whose blocks lie on the ranks of a context. Operations on it run when a value is needed."},
        {0}};
    static PyGetSetDef disguise[] = {{"__class__", (getter)get_class, NULL, "The type of NumPy's scalar.", NULL}, {0}};
    static PyType_Slot of_scalars[] = {
        {Py_tp_dealloc, array_dealloc},
        {Py_tp_getset, disguise},
        {Py_tp_doc, "A number that acts as NumPy's scalar, and is computed when needed."},
        {0}};
    py_operand_type = add_type(module, "tessera._core.operand", NULL, shared);
    py_array_type = py_operand_type ? add_type(module, "tessera.ndarray", py_operand_type, of_arrays) : NULL;
    py_scalar_type = py_array_type ? add_type(module, "tessera._core.scalar", py_operand_type, of_scalars) : NULL;
    return py_scalar_type != NULL;
}

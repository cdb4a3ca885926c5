#include "dist/python/extension/objects.h"

#include "dist/python/extension/array.h"
#include "dist/python/extension/elements.h"
#include "dist/python/extension/function.h"
#include "dist/python/extension/package.h"
#include "src/graph/compose/rearrange.h"

static const char generator_name[] = "tessera.generator";

tsr_mutable *py_generator_of(PyObject *object)
{
    return PyCapsule_IsValid(object, generator_name) ? PyCapsule_GetPointer(object, generator_name) : NULL;
}

static void free_generator(PyObject *capsule)
{
    PyMem_Free(py_generator_of(capsule));
}

/* The capsule is the copy's one holder, so no tracer ever frees it. */
static PyObject *from_generator(const tsr_mutable *generator)
{
    tsr_mutable *copy = PyMem_Malloc(sizeof *copy);
    if (!copy) return PyErr_NoMemory();
    *copy = (tsr_mutable){.holders = 1, .generator.now = generator->generator.now};
    PyObject *capsule = PyCapsule_New(copy, generator_name, free_generator);
    if (!capsule) PyMem_Free(copy);
    return capsule;
}

static bool is_sequence(PyObject *object)
{
    return PyTuple_Check(object) || PyList_Check(object);
}

static py_context *find_within(Py_ssize_t count, PyObject *const *objects, int depth)
{
    for (Py_ssize_t i = 0; i < count && depth < TSR_MAX_NDIM; i++) {
        PyObject *object = objects[i];
        if (py_is_array(object)) return ((py_array *)object)->context;
        if (!is_sequence(object)) continue;
        py_context *found = find_within(PySequence_Fast_GET_SIZE(object), PySequence_Fast_ITEMS(object), depth + 1);
        if (found) return found;
    }
    return NULL;
}

py_context *py_find_context(Py_ssize_t count, PyObject *const *objects)
{
    return find_within(count, objects, 0);
}

static void to_integer(PyObject *object, tsr_object *out)
{
    int overflow = 0;
    const long long small = PyLong_AsLongLongAndOverflow(object, &overflow);
    *out = (tsr_object){TSR_PYTHON_NUMBER(TSR_INT64), .integer = small};
    if (!overflow) return;
    PyObject *width = PyLong_FromLong(64);
    PyObject *high = width ? PyLong_Type.tp_as_number->nb_rshift(object, width) : NULL;
    const long long upper = high ? PyLong_AsLongLongAndOverflow(high, &overflow) : 0;
    Py_XDECREF(width);
    Py_XDECREF(high);
    out->integer = upper * ((tsr_integer)1 << 64) + PyLong_AsUnsignedLongLongMask(object);
    const double nearest = overflow ? PyLong_AsDouble(object) : 0;
    if (overflow) *out = tsr_object_vast(nearest == -1 ? overflow * HUGE_VAL : nearest);
    PyErr_Clear();
}

/* The dtype that a key of the package's table stands for, or -1. */
static int dtype_number(PyObject *key)
{
    PyObject *number = PyDict_GetItem(py_package.dtype_numbers, key);
    return number ? (int)PyLong_AsLong(number) : -1;
}

static bool to_scalar(PyObject *object, tsr_object *out)
{
    if (!PyObject_CheckBuffer(object)) return false;
    const int dtype = dtype_number((PyObject *)Py_TYPE(object));
    Py_buffer memory;
    if (dtype < 0 || PyObject_GetBuffer(object, &memory, PyBUF_SIMPLE) < 0) {
        PyErr_Clear();
        return false;
    }
    py_element_to_number((tsr_dtype)dtype, memory.buf, out);
    PyBuffer_Release(&memory);
    return true;
}

bool py_to_number(PyObject *object, tsr_object *out)
{
    if (py_is_array(object)) {
        py_array *array = (py_array *)object;
        if (array->value.kind == TSR_OBJECT_TENSOR && array->value.scalar) py_scalar_settle(array);
        *out = array->value;
        return out->kind == TSR_OBJECT_NUMBER;
    }
    if (PyLong_CheckExact(object))
        to_integer(object, out);
    else if (PyFloat_CheckExact(object))
        *out = (tsr_object){TSR_PYTHON_NUMBER(TSR_FLOAT64), .real = PyFloat_AS_DOUBLE(object)};
    else if (PyBool_Check(object))
        *out = tsr_object_bool(object == Py_True);
    else if (PyComplex_CheckExact(object))
        *out = tsr_object_complex(PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object));
    else
        return to_scalar(object, out);
    return true;
}

bool py_to_index(PyObject *object, int64_t *out)
{
    if (PyLong_CheckExact(object)) {
        int overflow = 0;
        *out = PyLong_AsLongLongAndOverflow(object, &overflow);
        return !overflow && *out != INT64_MIN;
    }
    tsr_object number;
    if (PySlice_Check(object) || !py_to_number(object, &number) || !tsr_is_kind(number.dtype, TSR_KINDS_INTEGER))
        return false;
    *out = (int64_t)number.integer;
    return *out == number.integer && *out != INT64_MIN;
}

static const tsr_object *tensor_of(py_context *context, py_array *array)
{
    tsr_tracer *tracer = &context->tracer;
    if (array->context != context) tsr_refuse(tracer, TSR_ERR_ARGUMENT, "the arrays belong to different contexts");
    if (array->elements) py_array_record_vector(array);
    if (py_array_is_lost(array))
        tsr_refuse(tracer, TSR_ERR_STATE, "an array has no values, since the work that was to make them failed");
    return &array->value;
}

static bool convert(py_context *context, PyObject *object, int depth, tsr_object *out);

static bool convert_items(py_context *context, tsr_object_kind kind, Py_ssize_t count, PyObject *const *objects,
                          int depth, tsr_object *out)
{
    tsr_tracer *tracer = &context->tracer;
    if (count > TSR_MAX_ITEMS) return false;
    if (depth == TSR_MAX_NESTING) tsr_refuse(tracer, TSR_ERR_SHAPE, "tuples or lists are nested too deeply");
    tsr_object *items = TSR_NEW(&tracer->scratch, tsr_object, count);
    Py_ssize_t weight = count;
    for (Py_ssize_t i = 0; i < count; i++) {
        if (!convert(context, objects[i], depth + 1, &items[i])) return false;
        if (tsr_has_items(&items[i])) weight += items[i].weight;
        const bool is_unread_scalar = items[i].kind == TSR_OBJECT_TENSOR && items[i].scalar;
        if (weight > TSR_MAX_ITEMS || (is_unread_scalar && count > TSR_MAX_PARTS)) return false;
    }
    *out = tsr_sequence_make(tracer, kind, (int)count, items);
    return true;
}

static bool to_dtype(PyObject *object, tsr_object *out)
{
    const bool is_weak = object == (PyObject *)&PyLong_Type || object == (PyObject *)&PyFloat_Type ||
                         object == (PyObject *)&PyComplex_Type;
    int dtype = PyType_Check(object) ? dtype_number(object) : -1;
    for (int i = 0; dtype < 0 && i < TSR_DTYPE_COUNT; i++)
        if (object == PyTuple_GET_ITEM(py_package.dtypes, i)) dtype = i;
    *out = (tsr_object){TSR_OBJECT_DTYPE, (tsr_dtype)dtype, .weak = is_weak};
    return dtype >= 0;
}

static bool convert(py_context *context, PyObject *object, int depth, tsr_object *out)
{
    if (py_to_number(object, out)) return true;
    if (py_is_array(object)) {
        *out = *tensor_of(context, (py_array *)object);
    } else if (object == Py_None || object == Py_Ellipsis) {
        *out = (tsr_object){.kind = object == Py_None ? TSR_OBJECT_NONE : TSR_OBJECT_ELLIPSIS};
    } else if (PySlice_Check(object)) {
        const PySliceObject *slice = (PySliceObject *)object;
        return convert_items(context, TSR_OBJECT_SLICE, 3, (PyObject *[]){slice->start, slice->stop, slice->step},
                             depth, out);
    } else if (is_sequence(object)) {
        return convert_items(context, PyList_Check(object) ? TSR_OBJECT_LIST : TSR_OBJECT_TUPLE,
                             PySequence_Fast_GET_SIZE(object), PySequence_Fast_ITEMS(object), depth, out);
    } else if (PyUnicode_Check(object)) {
        Py_ssize_t length = 0;
        *out = TSR_STRING(PyUnicode_AsUTF8AndSize(object, &length));
        PyErr_Clear();
        return out->text && strlen(out->text) == (size_t)length;
    } else if (Py_IS_TYPE(object, py_function_type)) {
        *out = (tsr_object){.kind = TSR_OBJECT_FUNCTION, .function = ((py_function *)object)->row};
    } else if (py_generator_of(object)) {
        *out = (tsr_object){.kind = TSR_OBJECT_GENERATOR, .mutable = py_generator_of(object)};
    } else {
        return to_dtype(object, out);
    }
    return true;
}

bool py_to_object(py_context *context, PyObject *object, tsr_object *out)
{
    return convert(context, object, 0, out);
}

PyObject *py_from_number(const tsr_object *number)
{
    switch (tsr_dtype_kind(number->dtype)) {
    case TSR_KIND_BOOL: return PyBool_FromLong(number->integer != 0);
    case TSR_KIND_FLOAT: return PyFloat_FromDouble(number->real);
    case TSR_KIND_COMPLEX: return PyComplex_FromDoubles(number->real, number->imag);
    default: break;
    }
    if (number->integer == (long long)number->integer) return PyLong_FromLongLong((long long)number->integer);
    return PyLong_FromString(tsr_integer_text(number->integer).text, NULL, 10);
}

static PyObject *from_items(py_context *context, const tsr_object *sequence)
{
    PyObject *result = sequence->kind == TSR_OBJECT_LIST ? PyList_New(sequence->count) : PyTuple_New(sequence->count);
    for (int i = 0; result && i < sequence->count; i++) {
        PyObject *item = py_from_object(context, &sequence->items[i]);
        PySequence_Fast_ITEMS(result)[i] = item;
        if (!item) Py_CLEAR(result);
    }
    return result;
}

PyObject *py_from_object(py_context *context, const tsr_object *object)
{
    switch (object->kind) {
    case TSR_OBJECT_NONE: Py_RETURN_NONE;
    case TSR_OBJECT_STRING: return PyUnicode_FromString(object->text);
    case TSR_OBJECT_DTYPE: return Py_NewRef(PyTuple_GET_ITEM(py_package.dtypes, object->dtype));
    case TSR_OBJECT_NUMBER: return object->weak ? py_from_number(object) : py_array_wrap(context, object);
    case TSR_OBJECT_TENSOR: return py_array_wrap(context, object);
    case TSR_OBJECT_GENERATOR: return from_generator(object->mutable);
    case TSR_OBJECT_TUPLE:
    case TSR_OBJECT_LIST: return from_items(context, object);
    default: return PyErr_Format(PyExc_TypeError, "%s has no form in Python", tsr_object_describe(object).text);
    }
}

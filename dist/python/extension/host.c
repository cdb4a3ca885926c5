#include "dist/python/extension/host.h"

#include "dist/python/extension/array.h"
#include "dist/python/extension/calls.h"
#include "dist/python/extension/tensors.h"

static tsr_object copy_in(const py_call *call, const tsr_object *dtype)
{
    py_context *context = call->context;
    tsr_tracer *tracer = &context->tracer;
    const Py_buffer *memory = call->subject;
    int64_t shape[TSR_MAX_NDIM];
    if (memory->ndim > TSR_MAX_NDIM)
        tsr_refuse(tracer, TSR_ERR_SHAPE, "the array has %d axes, over the limit of %d", memory->ndim, TSR_MAX_NDIM);
    for (int axis = 0; axis < memory->ndim; axis++) shape[axis] = memory->shape[axis];
    const tsr_order order = PyBuffer_IsContiguous(memory, 'C') ? TSR_ROW_MAJOR : TSR_COLUMN_MAJOR;
    const tsr_dtype type = tsr_to_dtype(tracer, dtype, TSR_BOOL);
    tsr_tensor *tensor = NULL;
    if (tsr_context_has_peers(context->ctx)) tsr_trust(context->ctx, memory->buf, (size_t)memory->len);
    PY_COLLECTIVE(context, tsr_tensor_from_array(context->ctx, type, memory->ndim, shape, order, memory->buf, &tensor));
    return py_tensor_take(context, tensor);
}

static PyObject *from_host(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *context = NULL, *source = NULL, *dtype = NULL;
    Py_buffer memory;
    if (!PyArg_ParseTuple(arguments, "O!OO", py_context_type, &context, &source, &dtype) ||
        PyObject_GetBuffer(source, &memory, PyBUF_ANY_CONTIGUOUS) < 0)
        return NULL;
    PyObject *result = py_perform(&(py_call){"asarray", copy_in, 1, &dtype, (py_context *)context, .subject = &memory});
    PyBuffer_Release(&memory);
    return result;
}

static tsr_object copy_out(const py_call *call, const tsr_object *array)
{
    py_context *context = call->context;
    const Py_buffer *memory = call->subject;
    const int64_t count = tsr_shape_count(tsr_object_shape(array));
    if (memory->len != count * (int64_t)tsr_dtype_size(array->dtype))
        tsr_refuse(&context->tracer, TSR_ERR_SHAPE, "the destination has the wrong size");
    if (array->kind == TSR_OBJECT_NUMBER) {
        const tsr_element element = tsr_to_element(&context->tracer, array, array->dtype);
        memcpy(memory->buf, &element, (size_t)memory->len);
    } else if (count > 0) {
        tsr_trace_fetch(&context->tracer, array, array->view, memory->buf);
    }
    if (call->variant) context->bytes_gathered += (uint64_t)memory->len;
    return TSR_NONE;
}

static PyObject *to_host(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *array = NULL;
    Py_buffer memory;
    int is_counted = 0;
    if (!PyArg_ParseTuple(arguments, "O!w*p", py_operand_type, &array, &memory, &is_counted)) return NULL;
    PyObject *none = py_perform(&(py_call){"gather", copy_out, 1, &array, .subject = &memory, .variant = is_counted});
    PyBuffer_Release(&memory);
    return none;
}

bool py_host_add_to(PyObject *module)
{
    static PyMethodDef functions[] = {
        {"from_host", from_host, METH_VARARGS, "(context, contiguous array that all ranks hold, its dtype) -> a copy"},
        {"to_host", to_host, METH_VARARGS, "(array, row-major destination, whether it counts as gathered) -> None"},
        {0}};
    return PyModule_AddFunctions(module, functions) == 0;
}

#include "dist/python/extension/subscripts.h"

#include "dist/python/extension/elements.h"
#include "dist/python/extension/objects.h"
#include "dist/python/extension/vectors.h"
#include "src/graph/compose/views.h"

static bool read_bound(PyObject *part, int64_t *bound)
{
    return part == Py_None || py_to_index(part, bound);
}

static bool apply_slice(tsr_view *view, int axis, const PySliceObject *given)
{
    tsr_slice slice = {TSR_OPEN, TSR_OPEN, 1};
    return read_bound(given->start, &slice.start) && read_bound(given->stop, &slice.stop) &&
           read_bound(given->step, &slice.step) && tsr_compose_slice(view, axis, slice) == TSR_OK;
}

/* Set `view` to what integers and slices select, unless that is one element. */
static bool select_view(const py_array *array, PyObject *index, tsr_view *view)
{
    const py_context *context = array->context;
    if (array->value.kind != TSR_OBJECT_TENSOR || !context->ctx || context->user) return false;
    const bool is_tuple = PyTuple_CheckExact(index);
    const Py_ssize_t count = is_tuple ? PyTuple_GET_SIZE(index) : 1;
    if (count > array->view.shape.ndim || (!array->elements && py_array_is_lost(array))) return false;
    *view = array->view;
    for (int i = 0, axis = 0; i < count; i++) {
        PyObject *item = is_tuple ? PyTuple_GET_ITEM(index, i) : index;
        int64_t position = 0;
        const bool is_applied =
            PySlice_Check(item) ? apply_slice(view, axis++, (PySliceObject *)item)
                                : py_to_index(item, &position) && tsr_compose_select(view, axis, position) == TSR_OK;
        if (!is_applied) return false;
    }
    return view->shape.ndim > 0;
}

bool py_subscript_get(py_array *array, PyObject *index, PyObject **out)
{
    tsr_view view;
    if (py_element_get(array, index, out)) return true;
    if (array->elements || !select_view(array, index, &view)) return py_vectors_gather(array, index, out);
    tsr_object result = array->value;
    result.view = &view;
    *out = py_array_wrap(array->context, &result);
    return true;
}

/* `a[i] += b` ends by assigning a view to itself. */
static bool is_same(const py_array *array, const tsr_view *view, const py_array *value)
{
    return value->value.kind == TSR_OBJECT_TENSOR && array->value.buffer &&
           value->value.buffer == array->value.buffer && !array->value.read_only && tsr_view_equal(view, &value->view);
}

bool py_subscript_set(py_array *array, PyObject *index, PyObject *value)
{
    tsr_view view;
    if (py_element_set(array, index, value)) return true;
    if (!select_view(array, index, &view)) return false;
    return (py_is_array(value) && is_same(array, &view, (py_array *)value)) || py_vectors_assign(array, &view, value);
}

#include "dist/python/extension/elements.h"

#include "dist/python/extension/objects.h"
#include "dist/runtime/backing.h"

static bool is_at_hand(const py_array *array, bool writes)
{
    const py_context *context = array->context;
    if (array->value.kind != TSR_OBJECT_TENSOR || !context->ctx || context->user) return false;
    const tsr_array_buffer *buffer = array->value.buffer;
    const tsr_context *ctx = context->ctx;
    if (!buffer->store || buffer->store->backing || buffer->sharing.alias || buffer->sharing.is_in_doubt) return false;
    if (writes && !LIST_EMPTY(&buffer->sharing.copies)) return false;
    if (!context->library.has_host_maths || ctx->replicas_may_differ || ctx->unsettled) return false;
    if (buffer->value >= 0 && (writes || buffer->is_written)) return false;
    return tsr_layout_is_replicated(buffer->store->layout);
}

/* The number in its block of the element at `position`. */
static int64_t address_of(const py_array *array, const int64_t *position)
{
    const tsr_view *view = &array->view;
    const tsr_store *store = array->value.buffer->store;
    const bool is_row_major = store->layout->order == TSR_ROW_MAJOR;
    int64_t address = 0;
    for (int k = 0; k < view->stored_ndim; k++) {
        const int j = is_row_major ? k : view->stored_ndim - 1 - k;
        const int64_t index = view->offset[j] + (view->axis[j] < 0 ? 0 : view->step[j] * position[view->axis[j]]);
        address = address * store->shape.extent[j] + index;
    }
    return address;
}

static char *reach(const py_array *array, int64_t address, bool writes)
{
    void *block = NULL;
    if (tsr_store_reach(array->value.buffer->store, (tsr_use){TSR_ON_DEVICE, true, writes}, &block) != TSR_OK)
        return NULL;
    return (char *)block + address * (int64_t)tsr_dtype_size(array->value.dtype);
}

/* The address of the element that integers within bounds select, or -1 for any other index. */
static int64_t find_element(const py_array *array, PyObject *index)
{
    const tsr_shape *shape = &array->view.shape;
    const bool is_tuple = PyTuple_CheckExact(index);
    if ((is_tuple ? PyTuple_GET_SIZE(index) : 1) != shape->ndim) return -1;
    int64_t position[TSR_MAX_NDIM];
    for (int axis = 0; axis < shape->ndim; axis++) {
        PyObject *item = is_tuple ? PyTuple_GET_ITEM(index, axis) : index;
        tsr_object number;
        if (PySlice_Check(item) || !py_to_number(item, &number) || !tsr_is_kind(number.dtype, TSR_KINDS_INTEGER))
            return -1;
        if (number.integer < -shape->extent[axis] || number.integer >= shape->extent[axis]) return -1;
        position[axis] = (int64_t)number.integer + (number.integer < 0 ? shape->extent[axis] : 0);
    }
    return address_of(array, position);
}

static bool load(const py_array *array, int64_t address, tsr_object *out)
{
    const char *element = address < 0 ? NULL : reach(array, address, false);
    if (element) *out = tsr_object_scalar(array->value.dtype, element);
    return element != NULL;
}

bool py_element_get(py_array *array, PyObject *index, tsr_object *out)
{
    return !array->value.scalar && is_at_hand(array, false) && load(array, find_element(array, index), out);
}

void py_scalar_settle(py_array *scalar)
{
    tsr_object number;
    if (!is_at_hand(scalar, false) || !load(scalar, address_of(scalar, NULL), &number)) return;
    py_array_drop_buffer(scalar);
    scalar->value = number;
}

/* Say whether a number converts to `dtype` with no question of range or kind, and give its element. */
static bool to_element(const tsr_object *number, tsr_dtype dtype, tsr_element *out)
{
    const bool is_integer = tsr_is_kind(number->dtype, TSR_KINDS_INTEGER);
    const bool fits = tsr_is_kind(dtype, TSR_KINDS_INTEGER) ? is_integer && tsr_integer_fits(number->integer, dtype)
                      : dtype == TSR_BOOL                   ? number->dtype == TSR_BOOL
                                          : !tsr_is_kind(number->dtype, TSR_KIND_COMPLEX) || number->dtype == dtype;
    if (fits) *out = tsr_number_cast(tsr_object_number(number), dtype);
    return fits;
}

/* Ranks that write different values here learn of that at their next agreement. */
bool py_element_set(py_array *array, PyObject *index, PyObject *value)
{
    tsr_object number;
    tsr_element element;
    if (array->value.scalar || array->value.read_only || !is_at_hand(array, true)) return false;
    const int64_t address = find_element(array, index);
    if (address < 0 || !py_to_number(value, &number) || !to_element(&number, array->value.dtype, &element))
        return false;
    char *place = reach(array, address, true);
    if (!place) return false;
    const size_t size = tsr_dtype_size(array->value.dtype);
    memcpy(place, &element, size);
    tsr_context *ctx = array->context->ctx;
    if (!tsr_context_has_peers(ctx)) return true;
    tsr_trust(ctx, &address, sizeof address);
    tsr_trust(ctx, place, size);
    return true;
}

static bool is_simple(int op, tsr_dtype dtype)
{
    if (!tsr_is_kind(dtype, TSR_KINDS_INTEGER | TSR_KIND_FLOAT)) return false;
    return op == TSR_OP_ADD || op == TSR_OP_SUBTRACT || op == TSR_OP_MULTIPLY || tsr_is_comparison(op) ||
           (op == TSR_OP_DIVIDE && tsr_is_kind(dtype, TSR_KIND_FLOAT));
}

bool py_scalars_operate(int op, PyObject *a, PyObject *b, PyObject **out)
{
    const py_array *array = (py_array *)(py_is_array(a) ? a : b);
    tsr_object operands[2];
    if (!array->value.scalar || !py_to_number(a, &operands[0]) || !py_to_number(b, &operands[1])) return false;
    const tsr_dtype dtype = array->value.dtype;
    tsr_element elements[2], result;
    for (int i = 0; i < 2; i++)
        if ((!operands[i].weak && operands[i].dtype != dtype) || !to_element(&operands[i], dtype, &elements[i]))
            return false;
    if (!is_simple(op, dtype)) return false;
    tsr_host_apply((tsr_op)op, dtype, 1, &result, &elements[0], &elements[1]);
    const tsr_object number = tsr_object_scalar(tsr_op_result((tsr_op)op, dtype), &result);
    *out = py_array_wrap(array->context, &number);
    return true;
}

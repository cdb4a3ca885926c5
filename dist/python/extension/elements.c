#include "dist/python/extension/elements.h"

#include "dist/python/extension/objects.h"
#include "dist/runtime/backing.h"

static bool is_at_hand(const py_array *array, bool writes)
{
    const py_context *context = array->context;
    const tsr_context *ctx = context->ctx;
    if (array->value.kind != TSR_OBJECT_TENSOR || !ctx || context->user) return false;
    if (writes && (array->value.scalar || array->value.read_only)) return false;
    if (array->elements) return true;
    const tsr_array_buffer *buffer = array->value.buffer;
    if (!buffer->store || buffer->store->backing || buffer->sharing.alias) return false;
    if (buffer->is_stale || (writes && !LIST_EMPTY(&buffer->sharing.copies))) return false;
    if (!context->library.has_host_maths || ctx->replicas_may_differ || ctx->unsettled) return false;
    if (buffer->value >= 0 && (writes || buffer->is_written)) return false;
    return ctx->machine.ranks == 1 || tsr_layout_is_replicated(buffer->store->layout);
}

char *py_elements_locate(const py_array *array, const tsr_view *view, const int64_t *position, bool writes,
                         int64_t *stride)
{
    if (!is_at_hand(array, writes)) return NULL;
    tsr_store *store = array->elements ? NULL : array->value.buffer->store;
    void *block = array->elements;
    if (store && tsr_store_reach(store, (tsr_use){TSR_ON_DEVICE, true, writes}, &block) != TSR_OK) return NULL;
    const bool is_row_major = !store || store->layout->order == TSR_ROW_MAJOR;
    int64_t offset = 0, along = 0, bytes = (int64_t)tsr_dtype_size(array->value.dtype);
    for (int k = 0; k < view->stored_ndim; k++) {
        const int j = is_row_major ? view->stored_ndim - 1 - k : k;
        offset += view->offset[j] * bytes;
        if (position && view->axis[j] >= 0) offset += view->step[j] * position[view->axis[j]] * bytes;
        if (view->axis[j] == 0) along += view->step[j] * bytes;
        if (store) bytes *= store->shape.extent[j];
    }
    if (stride) *stride = along;
    return block ? (char *)block + offset : NULL;
}

void py_elements_note_write(const py_array *array, const tsr_view *view, const void *values, size_t bytes)
{
    tsr_context *ctx = array->context->ctx;
    if (!tsr_context_has_peers(ctx)) return;
    tsr_trust(ctx, view->offset, (size_t)view->stored_ndim * sizeof *view->offset);
    tsr_trust(ctx, values, bytes);
}

/* The commonest dtypes need no call. */
void py_element_to_number(tsr_dtype dtype, const void *element, tsr_object *out)
{
    *out = (tsr_object){TSR_OBJECT_NUMBER, dtype, .scalar = true};
    switch (dtype) {
    case TSR_FLOAT64: out->real = *(const double *)element; break;
    case TSR_FLOAT32: out->real = *(const float *)element; break;
    case TSR_INT64: out->integer = *(const int64_t *)element; break;
    case TSR_INT32: out->integer = *(const int32_t *)element; break;
    case TSR_UINT8: out->integer = *(const uint8_t *)element; break;
    case TSR_BOOL: out->integer = *(const uint8_t *)element != 0; break;
    default: *out = tsr_object_scalar(dtype, element);
    }
}

PyObject *py_element_wrap(py_context *context, tsr_dtype dtype, const void *element)
{
    py_array *scalar = py_array_make_number(context);
    if (scalar) py_element_to_number(dtype, element, &scalar->value);
    return (PyObject *)scalar;
}

static bool is_integer(tsr_dtype dtype)
{
    return dtype >= TSR_INT8 && dtype <= TSR_UINT64;
}

static void store_integer(tsr_dtype dtype, uint64_t bits, tsr_element *out)
{
    switch (dtype) {
    case TSR_INT64: memcpy(out, &bits, sizeof bits); break;
    case TSR_INT32: memcpy(out, &(uint32_t){(uint32_t)bits}, sizeof(uint32_t)); break;
    case TSR_UINT8: out->bytes[0] = (uint8_t)bits; break;
    default: tsr_host_cast(dtype, TSR_UINT64, 1, out, &bits);
    }
}

bool py_number_to_element(const tsr_object *number, tsr_dtype dtype, tsr_element *out)
{
    if (dtype == TSR_FLOAT64 && number->dtype == dtype) {
        memcpy(out, &number->real, sizeof number->real);
        return true;
    }
    if (is_integer(dtype)) {
        const bool is_own = number->dtype == dtype && !number->weak;
        if (!is_own && !(is_integer(number->dtype) && tsr_integer_fits(number->integer, dtype))) return false;
        store_integer(dtype, (uint64_t)number->integer, out);
        return true;
    }
    const int given = tsr_dtype_kind(number->dtype);
    if (given == TSR_KIND_SIGNED && number->integer != (int64_t)number->integer) return false;
    if (number->dtype != dtype && (dtype == TSR_BOOL || given == TSR_KIND_COMPLEX)) return false;
    *out = tsr_number_cast(tsr_object_number(number), dtype);
    return true;
}

/* The element that integers within bounds select. */
static char *find_element(const py_array *array, PyObject *index, bool writes, int64_t *position)
{
    const tsr_shape *shape = &array->view.shape;
    const bool is_tuple = PyTuple_CheckExact(index);
    if (array->value.kind != TSR_OBJECT_TENSOR || array->value.scalar ||
        (is_tuple ? PyTuple_GET_SIZE(index) : 1) != shape->ndim)
        return NULL;
    for (int axis = 0; axis < shape->ndim; axis++) {
        int64_t given = 0;
        if (!py_to_index(is_tuple ? PyTuple_GET_ITEM(index, axis) : index, &given)) return NULL;
        if (given < -shape->extent[axis] || given >= shape->extent[axis]) return NULL;
        position[axis] = given < 0 ? given + shape->extent[axis] : given;
    }
    return py_elements_locate(array, &array->view, position, writes, NULL);
}

bool py_element_get(py_array *array, PyObject *index, PyObject **out)
{
    int64_t position[TSR_MAX_NDIM];
    const char *element = find_element(array, index, false, position);
    if (element) *out = py_element_wrap(array->context, array->value.dtype, element);
    return element != NULL;
}

void py_scalar_settle(py_array *scalar)
{
    const char *element = py_elements_locate(scalar, &scalar->view, NULL, false, NULL);
    if (!element) return;
    tsr_object number;
    py_element_to_number(scalar->value.dtype, element, &number);
    py_array_drop_buffer(scalar);
    scalar->value = number;
}

bool py_element_set(py_array *array, PyObject *index, PyObject *value)
{
    tsr_object number;
    tsr_element element;
    int64_t position[TSR_MAX_NDIM];
    char *place = find_element(array, index, true, position);
    if (!place || !py_to_number(value, &number) || !py_number_to_element(&number, array->value.dtype, &element))
        return false;
    const size_t size = tsr_dtype_size(array->value.dtype);
    memcpy(place, &element, size);
    py_elements_note_write(array, &array->view, place, size);
    tsr_context *ctx = array->context->ctx;
    if (tsr_context_has_peers(ctx)) tsr_trust(ctx, position, (size_t)array->view.shape.ndim * sizeof *position);
    return true;
}

#include "dist/python/extension/vectors.h"

#include "dist/python/extension/elements.h"
#include "dist/python/extension/objects.h"
#include "kernels/cpu/block.h"
#include "kernels/cpu/dense.h"

typedef struct vector {
    char *data;
    int64_t count, size, stride; /* The last two count bytes. */
    tsr_element element;         /* A number is repeated from here. */
} vector;

/* Two operands and a result. The interpreter's lock guards them. */
static _Alignas(64) char scratch[3][PY_LONGEST_VECTOR * sizeof(tsr_element)];

static py_array *as_vector(PyObject *object)
{
    py_array *array = object && py_is_array(object) ? (py_array *)object : NULL;
    return array && array->value.kind == TSR_OBJECT_TENSOR && array->view.shape.ndim == 1 ? array : NULL;
}

static bool is_idle(const py_context *context)
{
    return context->ctx && !context->user && !tsr_trace_has_work(&context->tracer);
}

static bool locate(const py_array *array, const tsr_view *view, bool writes, vector *out)
{
    if (view->shape.ndim != 1 || !is_idle(array->context)) return false;
    out->count = view->shape.extent[0];
    out->size = (int64_t)tsr_dtype_size(array->value.dtype);
    out->data = py_elements_locate(array, view, NULL, writes, &out->stride);
    return out->data != NULL;
}

/* A number that yields to `dtype`, or has it. */
static bool to_element(PyObject *object, tsr_dtype dtype, tsr_element *out)
{
    tsr_object number;
    return py_to_number(object, &number) && (number.weak || number.dtype == dtype) &&
           py_number_to_element(&number, dtype, out);
}

/* An operand that has the context and the dtype of `like`, and `count` elements unless it is a number. */
static bool read_operand(PyObject *object, const py_array *like, int64_t count, vector *out)
{
    const py_array *array = as_vector(object);
    const tsr_dtype dtype = like->value.dtype;
    if (count > PY_LONGEST_VECTOR) return false;
    if (array)
        return array->context == like->context && array->value.dtype == dtype && array->view.shape.extent[0] == count &&
               locate(array, &array->view, false, out);
    out->data = (char *)&out->element;
    out->count = count;
    out->size = (int64_t)tsr_dtype_size(dtype);
    out->stride = 0;
    return to_element(object, dtype, &out->element);
}

static bool is_dense(const vector *v)
{
    return v->stride == v->size || v->count <= 1;
}

static char *copy_out(const vector *from, char *to)
{
    if (from->count > 0)
        tsr_block_copy(from->size, from->count, 1, (tsr_block){to, from->size, 0},
                       (tsr_block){from->data, from->stride, 0}, 0);
    return to;
}

static char *dense(const vector *v, char *room)
{
    return is_dense(v) ? v->data : copy_out(v, room);
}

static void store(const py_array *array, const tsr_view *view, const vector *to, char *from)
{
    if (to->count > 0 && from != to->data)
        tsr_block_copy(to->size, to->count, 1, (tsr_block){to->data, to->stride, 0}, (tsr_block){from, to->size, 0}, 0);
    py_elements_note_write(array, view, from, (size_t)(to->count * to->size));
}

/* Powers have special cases, and bools their own promotion. */
static bool is_plain(int op, const py_array *like)
{
    const tsr_dtype dtype = like->value.dtype;
    if (op == TSR_MATMUL || op == TSR_OP_POWER || op == TSR_OP_CAST || dtype == TSR_BOOL) return false;
    if (!tsr_op_takes((tsr_op)op, dtype)) return false;
    return like->context->library.has_host_maths || !tsr_op_is_approximate((tsr_op)op, dtype);
}

static bool apply_to_scalars(int op, PyObject *a, PyObject *b, PyObject **out)
{
    const py_array *like = (py_array *)(py_is_array(a) || !b ? a : b);
    if (!py_is_array((PyObject *)like) || !like->value.scalar) return false;
    const tsr_dtype dtype = like->value.dtype;
    tsr_element x, y, result;
    if (dtype == TSR_COMPLEX64 || dtype == TSR_COMPLEX128 || !is_plain(op, like)) return false;
    if (!to_element(a, dtype, &x) || (b && !to_element(b, dtype, &y))) return false;
    tsr_host_apply((tsr_op)op, dtype, 1, &result, &x, &y);
    *out = py_element_wrap(like->context, tsr_op_result((tsr_op)op, dtype), &result);
    return true;
}

static bool multiply_and_sum(PyObject *a, PyObject *b, PyObject **out)
{
    const py_array *like = as_vector(a);
    if (!like || !as_vector(b) || !is_plain(TSR_OP_MULTIPLY, like)) return false;
    const tsr_dtype dtype = like->value.dtype;
    const int64_t count = like->view.shape.extent[0];
    if (dtype == TSR_FLOAT16 || like->context->library.sums_exactly || !tsr_dense_can_fold_row(dtype, count))
        return false;
    vector x, y;
    if (!read_operand(a, like, count, &x) || !read_operand(b, like, count, &y)) return false;
    tsr_element sum = {{0}};
    if (count > 0) {
        tsr_host_apply(TSR_OP_MULTIPLY, dtype, count, scratch[2], dense(&x, scratch[0]), dense(&y, scratch[1]));
        tsr_dense_fold(&(tsr_dense_folding){TSR_OP_ADD, dtype, 1, count, true}, (char *)&sum, scratch[2], scratch[0]);
    }
    *out = py_element_wrap(like->context, dtype, &sum);
    return true;
}

bool py_vectors_apply(int op, PyObject *a, PyObject *b, PyObject **out)
{
    if (op == TSR_MATMUL) return multiply_and_sum(a, b, out);
    const py_array *like = as_vector(a) ? as_vector(a) : as_vector(b);
    if (!like) return apply_to_scalars(op, a, b, out);
    const tsr_dtype dtype = like->value.dtype;
    const int64_t count = like->view.shape.extent[0];
    vector x, y;
    if (!read_operand(a, like, count, &x) || (b && !read_operand(b, like, count, &y)) || !is_plain(op, like))
        return false;
    py_array *result = py_array_make_vector(like->context, tsr_op_result((tsr_op)op, dtype), count);
    if (result)
        tsr_host_apply((tsr_op)op, dtype, count, result->elements, dense(&x, scratch[0]),
                       b ? dense(&y, scratch[1]) : NULL);
    *out = (PyObject *)result;
    return true;
}

static bool may_overlap(const py_array *array, PyObject *other)
{
    const py_array *source = as_vector(other);
    return source && (source == array || (array->value.buffer && source->value.buffer == array->value.buffer));
}

bool py_vectors_update(int op, PyObject *a, PyObject *b, PyObject **out)
{
    const py_array *target = as_vector(a);
    if (!target) return py_vectors_apply(op, a, b, out);
    const tsr_dtype dtype = target->value.dtype;
    vector x, y;
    if (!is_plain(op, target) || tsr_op_result((tsr_op)op, dtype) != dtype) return false;
    if (!locate(target, &target->view, true, &x) || !read_operand(b, target, x.count, &y)) return false;
    char *values = dense(&x, scratch[0]);
    const char *other = may_overlap(target, b) ? copy_out(&y, scratch[1]) : dense(&y, scratch[1]);
    tsr_host_apply((tsr_op)op, dtype, x.count, values, values, other);
    store(target, &target->view, &x, values);
    *out = Py_NewRef(a);
    return true;
}

bool py_vectors_assign(py_array *array, const tsr_view *view, PyObject *value)
{
    vector to, from;
    if (!locate(array, view, true, &to) || !read_operand(value, array, to.count, &from)) return false;
    store(array, view, &to, may_overlap(array, value) ? copy_out(&from, scratch[0]) : dense(&from, scratch[0]));
    return true;
}

bool py_vectors_gather(py_array *table, PyObject *keys, PyObject **out)
{
    const py_array *given = as_vector(keys);
    if (!given || !as_vector((PyObject *)table) || given->context != table->context) return false;
    const tsr_dtype dtype = given->value.dtype;
    const int64_t count = given->view.shape.extent[0];
    vector cells, indices;
    if (!tsr_is_kind(dtype, TSR_KINDS_INTEGER) || !locate(table, &table->view, false, &cells) ||
        !read_operand(keys, given, count, &indices))
        return false;
    int64_t *numbers = (void *)scratch[1];
    tsr_host_cast(TSR_INT64, dtype, count, numbers, dense(&indices, scratch[0]));
    for (int64_t i = 0; i < count; i++) {
        if (numbers[i] < 0 && dtype != TSR_UINT64) numbers[i] += cells.count;
        if (numbers[i] < 0 || numbers[i] >= cells.count) return false;
    }
    py_array *result = py_array_make_vector(table->context, table->value.dtype, count);
    for (int64_t i = 0; result && i < count; i++)
        memcpy(result->elements + i * cells.size, cells.data + numbers[i] * cells.stride, (size_t)cells.size);
    *out = (PyObject *)result;
    return true;
}

/* A longer one is better left to be fused. */
enum { LONGEST_MADE = 64 };

static bool can_make(const py_context *context, int64_t count)
{
    return is_idle(context) && context->library.has_host_maths && count >= 0 && count <= LONGEST_MADE;
}

bool py_vectors_collect(py_context *context, PyObject *items, PyObject **out)
{
    if (!PyList_CheckExact(items) && !PyTuple_CheckExact(items)) return false;
    const Py_ssize_t count = PySequence_Fast_GET_SIZE(items);
    if (!can_make(context, count)) return false;
    double values[LONGEST_MADE];
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *item = PySequence_Fast_GET_ITEM(items, i);
        const bool is_own = py_is_array(item) ? ((py_array *)item)->context == context : PyFloat_CheckExact(item);
        tsr_object number;
        if (!is_own || !py_to_number(item, &number) || number.dtype != TSR_FLOAT64) return false;
        values[i] = number.real;
    }
    py_array *result = py_array_make_vector(context, TSR_FLOAT64, count);
    if (result) memcpy(result->elements, values, (size_t)count * sizeof *values);
    *out = (PyObject *)result;
    return true;
}

bool py_vectors_fill(py_context *context, PyObject *length, double value, PyObject **out)
{
    int64_t count = 0;
    if (!PyLong_CheckExact(length) || !py_to_index(length, &count) || !can_make(context, count)) return false;
    py_array *result = py_array_make_vector(context, TSR_FLOAT64, count);
    for (int64_t i = 0; result && i < count; i++)
        memcpy(result->elements + (size_t)i * sizeof value, &value, sizeof value);
    *out = (PyObject *)result;
    return true;
}

#include "dist/python/extension/operators.h"

#include "dist/python/extension/array.h"
#include "dist/python/extension/calls.h"
#include "dist/python/extension/objects.h"
#include "dist/python/extension/package.h"
#include "dist/python/extension/subscripts.h"
#include "dist/python/extension/vectors.h"

static tsr_object apply_unary(const py_call *call, const tsr_object *operand)
{
    tsr_tracer *tracer = &call->context->tracer;
    const tsr_op op = (tsr_op)call->variant;
    return op == TSR_OP_ABS ? tsr_ufunc(tracer, op, operand, NULL) : tsr_operator_unary(tracer, op, operand);
}

/* From Python 3.14 on, the interpreter may borrow its reference from a variable. */
static bool has_no_name(PyObject *array)
{
#if PY_VERSION_HEX >= 0x030E0000
    return PyUnstable_Object_IsUniqueReferencedTemporary(array);
#else
    return Py_REFCNT(array) == 1;
#endif
}

/* The subject says which operands had no name before the call took references of its own. */
static tsr_object apply_binary(const py_call *call, const tsr_object *given)
{
    const bool *is_unnamed = call->subject;
    tsr_object operands[] = {given[0], given[1]};
    for (int i = 0; i < 2; i++)
        operands[i].is_temporary = given[i].is_temporary && given[i].buffer->holders == 1 && is_unnamed[i];
    return tsr_operator_binary(&call->context->tracer, call->variant, &operands[0], &operands[1]);
}

static tsr_object apply_update(const py_call *call, const tsr_object *operands)
{
    return tsr_operator_update(&call->context->tracer, call->variant, &operands[0], &operands[1]);
}

static bool apply_at_once(const py_call *call, PyObject **result)
{
    return py_vectors_apply(call->variant, call->arguments[0], call->count == 2 ? call->arguments[1] : NULL, result);
}

static bool update_at_once(const py_call *call, PyObject **result)
{
    return py_vectors_update(call->variant, call->arguments[0], call->arguments[1], result);
}

/* An operand of another library's type, such as xarray's, gets its turn at the operator. */
static bool is_operand(PyObject *object)
{
    if (py_is_array(object) || PyFloat_Check(object) || PyLong_Check(object)) return true;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(py_package.foreign_types); i++)
        if (PyObject_TypeCheck(object, (PyTypeObject *)PyTuple_GET_ITEM(py_package.foreign_types, i))) return true;
    return false;
}

/* Python repeats a list or tuple itself, whatever its items are. */
static bool repeats(PyObject *count, PyObject *sequence)
{
    return (PyList_Check(sequence) || PyTuple_Check(sequence)) && ((py_array *)count)->value.scalar;
}

static PyObject *operate(int op, bool updates, PyObject *a, PyObject *b)
{
    if (!is_operand(a) || !is_operand(b) || (op == TSR_OP_MULTIPLY && (repeats(a, b) || repeats(b, a))))
        Py_RETURN_NOTIMPLEMENTED;
    bool is_unnamed[] = {has_no_name(a), has_no_name(b)};
    return py_perform(&(py_call){"operator", updates ? apply_update : apply_binary, 2, (PyObject *[]){a, b},
                                 .variant = op, .subject = is_unnamed,
                                 .at_once = updates ? update_at_once : apply_at_once});
}

#define UNARY(X) X(negative, TSR_OP_NEGATIVE) X(positive, TSR_OP_CAST) X(absolute, TSR_OP_ABS) X(invert, TSR_OP_INVERT)
/* clang-format off */
#define BINARY(X) \
    X(add, TSR_OP_ADD) X(subtract, TSR_OP_SUBTRACT) X(multiply, TSR_OP_MULTIPLY) X(true_divide, TSR_OP_DIVIDE) \
    X(floor_divide, TSR_OP_FLOOR_DIVIDE) X(remainder, TSR_OP_REMAINDER) X(matrix_multiply, TSR_MATMUL) \
    X(and, TSR_OP_BITWISE_AND) X(or, TSR_OP_BITWISE_OR) X(xor, TSR_OP_BITWISE_XOR) X(lshift, TSR_OP_LEFT_SHIFT) \
    X(rshift, TSR_OP_RIGHT_SHIFT)
/* clang-format on */

#define DEFINE_UNARY(name, op)                                                                                         \
    static PyObject *array_##name(PyObject *a)                                                                         \
    {                                                                                                                  \
        return py_perform(&(py_call){"operator", apply_unary, 1, &a, .variant = (op), .at_once = apply_at_once});      \
    }
#define DEFINE_BINARY(name, op)                                                                                        \
    static PyObject *array_##name(PyObject *a, PyObject *b)                                                            \
    {                                                                                                                  \
        return operate(op, false, a, b);                                                                               \
    }                                                                                                                  \
    static PyObject *array_inplace_##name(PyObject *a, PyObject *b)                                                    \
    {                                                                                                                  \
        return operate(op, true, a, b);                                                                                \
    }
UNARY(DEFINE_UNARY)
BINARY(DEFINE_BINARY)

static PyObject *array_power(PyObject *a, PyObject *b, PyObject *modulus)
{
    if (modulus != Py_None) Py_RETURN_NOTIMPLEMENTED;
    return operate(TSR_OP_POWER, false, a, b);
}

static PyObject *array_inplace_power(PyObject *a, PyObject *b, PyObject *modulus)
{
    (void)modulus;
    return operate(TSR_OP_POWER, true, a, b);
}

static PyObject *array_compare(PyObject *a, PyObject *b, int comparison)
{
    static const tsr_op ops[] = {
        [Py_LT] = TSR_OP_LESS,      [Py_LE] = TSR_OP_LESS_EQUAL, [Py_EQ] = TSR_OP_EQUAL,
        [Py_NE] = TSR_OP_NOT_EQUAL, [Py_GT] = TSR_OP_GREATER,    [Py_GE] = TSR_OP_GREATER_EQUAL};
    return operate((int)ops[comparison], false, a, b);
}

static tsr_object get_item(const py_call *call, const tsr_object *arguments)
{
    return tsr_index_get(&call->context->tracer, &arguments[0], &arguments[1]);
}

/* The Array API has 0-d arrays where NumPy has scalars, and its users assign to them. The scalar gets a new number. */
static tsr_object set_item(const py_call *call, const tsr_object *arguments)
{
    tsr_tracer *tracer = &call->context->tracer;
    const tsr_object target = arguments[0].scalar ? TSR_CALL(tracer, "array", arguments[0]) : arguments[0];
    tsr_index_set(tracer, &target, &arguments[1], &arguments[2]);
    if (!arguments[0].scalar) return TSR_NONE;
    const tsr_object number = tsr_to_single(tracer, &target);
    py_array *scalar = (py_array *)call->arguments[0];
    if (scalar->value.kind == TSR_OBJECT_TENSOR) py_array_drop_buffer(scalar);
    scalar->value = number;
    return TSR_NONE;
}

static bool get_at_once(const py_call *call, PyObject **result)
{
    return py_subscript_get((py_array *)call->arguments[0], call->arguments[1], result);
}

static bool set_at_once(const py_call *call, PyObject **result)
{
    if (!py_subscript_set((py_array *)call->arguments[0], call->arguments[1], call->arguments[2])) return false;
    *result = Py_NewRef(Py_None);
    return true;
}

static PyObject *array_subscript(PyObject *array, PyObject *index)
{
    return py_perform(&(py_call){"getitem", get_item, 2, (PyObject *[]){array, index}, .at_once = get_at_once});
}

static int array_assign(PyObject *array, PyObject *index, PyObject *value)
{
    if (!value) {
        PyErr_SetString(PyExc_ValueError, "cannot delete array elements");
        return -1;
    }
    PyObject *none = py_perform(
        &(py_call){"setitem", set_item, 3, .arguments = (PyObject *[]){array, index, value}, .at_once = set_at_once});
    Py_XDECREF(none);
    return none ? 0 : -1;
}

static tsr_object read_number(const py_call *call, const tsr_object *array)
{
    tsr_tracer *tracer = &call->context->tracer;
    tsr_object number = call->variant ? tsr_object_bool(tsr_to_truth(tracer, array))
                                      : tsr_to_number(tracer, array, "an array that is converted to a number");
    number.weak = true;
    return number;
}

/* The array as one of Python's own numbers. */
static PyObject *number_of(PyObject *array, bool is_truth)
{
    tsr_object number;
    if (py_to_number(array, &number)) return py_from_number(&number);
    return py_perform(&(py_call){is_truth ? "bool" : "number", read_number, 1, &array, .variant = is_truth});
}

static PyObject *convert(PyObject *array, PyObject *(*conversion)(PyObject *))
{
    PyObject *number = number_of(array, false);
    PyObject *result = number ? conversion(number) : NULL;
    Py_XDECREF(number);
    return result;
}

static int array_bool(PyObject *array)
{
    const tsr_object *value = &((py_array *)array)->value;
    if (value->kind == TSR_OBJECT_NUMBER && value->dtype <= TSR_UINT64) return value->integer != 0;
    PyObject *number = number_of(array, true);
    const int truth = number ? PyObject_IsTrue(number) : -1;
    Py_XDECREF(number);
    return truth;
}

static PyObject *array_int(PyObject *array)
{
    return convert(array, PyNumber_Long);
}

static PyObject *array_float(PyObject *array)
{
    return convert(array, PyNumber_Float);
}

static PyObject *array_index(PyObject *array)
{
    const tsr_object *value = &((py_array *)array)->value;
    if (tsr_is_kind(value->dtype, TSR_KINDS_INTEGER) && tsr_object_shape(value)->ndim == 0)
        return number_of(array, false);
    return PyErr_Format(PyExc_TypeError, "only integer scalar arrays can be converted to a scalar index");
}

#define UNARY_SLOT(name, op) {Py_nb_##name, array_##name},
#define BINARY_SLOTS(name, op) {Py_nb_##name, array_##name}, {Py_nb_inplace_##name, array_inplace_##name},
const PyType_Slot py_operator_slots[PY_OPERATOR_SLOTS] = {{Py_tp_richcompare, array_compare},
                                                          {Py_mp_subscript, array_subscript},
                                                          {Py_mp_ass_subscript, array_assign},
                                                          {Py_nb_bool, array_bool},
                                                          {Py_nb_int, array_int},
                                                          {Py_nb_float, array_float},
                                                          {Py_nb_index, array_index},
                                                          UNARY(UNARY_SLOT) BINARY(BINARY_SLOTS)
                                                              BINARY_SLOTS(power, TSR_OP_POWER)};

/* NumPy 2's promotion of dtypes, and the conversions that it calls for. */
#include <math.h>

#include "src/array/operations.h"

/* Bool, integer, float and complex, in that order. */
static int category(tsr_dtype dtype)
{
    return (dtype > TSR_BOOL) + (dtype >= TSR_FLOAT16) + (dtype >= TSR_COMPLEX64);
}

/* The bytes of the smallest float that stands for the dtype's values, or for their parts. */
static size_t float_bytes(tsr_dtype dtype)
{
    const size_t size = tsr_dtype_size(tsr_dtype_real(dtype));
    return category(dtype) >= 2 || size == 8 ? size : 2 * size;
}

static tsr_dtype promote_integers(tsr_dtype signed_one, tsr_dtype unsigned_one)
{
    if (unsigned_one == TSR_UINT64) return TSR_FLOAT64;
    const tsr_dtype holds_unsigned = (tsr_dtype)(TSR_INT16 + (unsigned_one - TSR_UINT8));
    return signed_one > holds_unsigned ? signed_one : holds_unsigned;
}

tsr_dtype tsr_promote(tsr_dtype a, tsr_dtype b)
{
    const tsr_dtype low = a < b ? a : b;
    const tsr_dtype high = a < b ? b : a;
    if (low == high || low == TSR_BOOL || tsr_dtype_kind(low) == tsr_dtype_kind(high)) return high;
    if (category(high) == 1) return promote_integers(low, high);
    const size_t bytes = float_bytes(low) > float_bytes(high) ? float_bytes(low) : float_bytes(high);
    if (category(high) == 3) return bytes == 8 ? TSR_COMPLEX128 : TSR_COMPLEX64;
    if (bytes == 2) return TSR_FLOAT16;
    return bytes == 4 ? TSR_FLOAT32 : TSR_FLOAT64;
}

tsr_dtype tsr_result_type(int count, const tsr_object *operands)
{
    tsr_dtype strong = TSR_BOOL;
    tsr_dtype weak = TSR_BOOL;
    for (int i = 0; i < count; i++) {
        tsr_dtype *highest = operands[i].weak ? &weak : &strong;
        if (operands[i].dtype > *highest) *highest = operands[i].dtype;
    }
    /* Promotion is not associative: int8, uint8 and float16 give float16 only if the float comes first. */
    for (int i = 0; i < count; i++)
        if (!operands[i].weak) strong = tsr_promote(strong, operands[i].dtype);
    if (category(weak) <= category(strong)) return strong;
    return category(strong) == 2 ? tsr_promote(strong, TSR_COMPLEX64) : weak;
}

bool tsr_casts_in_kind(tsr_dtype from, tsr_dtype to)
{
    if (tsr_is_kind(from, TSR_KIND_SIGNED) && tsr_is_kind(to, TSR_KIND_UNSIGNED)) return false;
    return category(from) <= category(to);
}

static void check_python_number(tsr_tracer *tracer, const tsr_object *number, tsr_dtype dtype)
{
    if (number->dtype == TSR_COMPLEX128 && tsr_is_kind(dtype, TSR_KINDS_REAL))
        tsr_refuse(tracer, TSR_ERR_DTYPE, "a Python complex cannot be converted to %s; take its real part",
                   tsr_dtype_name(dtype));
    if (number->is_vast && (category(dtype) == 1 || (dtype != TSR_BOOL && isinf(tsr_object_real(number)))))
        tsr_refuse(tracer, TSR_ERR_DTYPE, "overflow: a Python integer of over 127 bits does not fit in %s",
                   tsr_dtype_name(dtype));
    if (category(dtype) != 1) return;
    if (number->dtype == TSR_INT64 && !tsr_integer_fits(number->integer, dtype))
        tsr_refuse(tracer, TSR_ERR_DTYPE,
                   "overflow: the Python integer %s is out of bounds for %s; convert to a dtype that holds it",
                   tsr_integer_text(number->integer).text, tsr_dtype_name(dtype));
    if (number->dtype == TSR_FLOAT64 &&
        !(fabs(number->real) < 0x1p65 && tsr_integer_fits((tsr_integer)number->real, dtype)))
        tsr_refuse(tracer, TSR_ERR_DTYPE, "overflow: the Python float %g is out of bounds for %s", number->real,
                   tsr_dtype_name(dtype));
}

tsr_element tsr_to_element(tsr_tracer *tracer, const tsr_object *number, tsr_dtype dtype)
{
    if (number->weak) check_python_number(tracer, number, dtype);
    /* NumPy takes a Python integer to a narrower float by way of float64. */
    const bool becomes_float = number->weak && number->dtype == TSR_INT64 && tsr_is_kind(dtype, TSR_KINDS_INEXACT);
    return tsr_number_cast(becomes_float ? tsr_number_real(tsr_object_real(number)) : tsr_object_number(number), dtype);
}

tsr_object tsr_to_operand(tsr_tracer *tracer, const tsr_object *object)
{
    if (tsr_is_sequence(object)) return tsr_tensor_of_nested(tracer, object, NULL);
    if (!tsr_is_numeric(object))
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "expected a tensor or a number, not %s", tsr_object_describe(object).text);
    return *object;
}

tsr_object tsr_to_strong(tsr_tracer *tracer, const tsr_object *object)
{
    tsr_object operand = tsr_to_operand(tracer, object);
    if (operand.weak && operand.dtype == TSR_INT64) {
        if (operand.integer > INT64_MAX) operand.dtype = TSR_UINT64;
        check_python_number(tracer, object, operand.dtype);
    }
    operand.weak = false;
    return operand;
}

tsr_object tsr_to_tensor(tsr_tracer *tracer, const tsr_object *object)
{
    const tsr_object operand = tsr_to_strong(tracer, object);
    if (operand.kind == TSR_OBJECT_TENSOR) return operand;
    return tsr_trace_scalar_result(tracer, tsr_to_ref(tracer, &operand, operand.dtype, NULL));
}

const tsr_ref *tsr_to_ref(tsr_tracer *tracer, const tsr_object *operand, tsr_dtype dtype, const tsr_shape *shape)
{
    tsr_graph *graph = &tracer->graph;
    if (operand->kind == TSR_OBJECT_NUMBER)
        return tsr_graph_scalar(graph, dtype, tsr_to_element(tracer, operand, dtype), shape);
    const tsr_ref *ref = tsr_compose_convert(graph, dtype, tsr_trace_read(tracer, operand));
    return !shape || tsr_shape_equal(shape, &ref->view.shape) ? ref : tsr_compose_broadcast(graph, ref, shape);
}

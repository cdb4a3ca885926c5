#include "src/array/object.h"

#include <math.h>
#include <string.h>

tsr_object tsr_object_bool(bool value)
{
    return (tsr_object){TSR_PYTHON_NUMBER(TSR_BOOL), .integer = value};
}

tsr_object tsr_object_int(tsr_integer value)
{
    return (tsr_object){TSR_PYTHON_NUMBER(TSR_INT64), .integer = value};
}

/* The float's bits are kept as the low half of the magnitude. */
tsr_object tsr_object_vast(double nearest)
{
    const double size = fabs(nearest);
    uint64_t bits = 0;
    memcpy(&bits, &size, sizeof bits);
    const tsr_integer magnitude = ((tsr_integer)INT64_MAX << 64) + bits;
    return (tsr_object){TSR_PYTHON_NUMBER(TSR_INT64), .is_vast = true, .integer = nearest < 0 ? -magnitude : magnitude};
}

static double nearest_to_vast(tsr_integer integer)
{
    const uint64_t bits = (uint64_t)(integer < 0 ? -integer : integer);
    double size = 0;
    memcpy(&size, &bits, sizeof size);
    return integer < 0 ? -size : size;
}

tsr_object tsr_object_float(double value)
{
    return (tsr_object){TSR_PYTHON_NUMBER(TSR_FLOAT64), .real = value};
}

tsr_object tsr_object_complex(double real, double imag)
{
    return (tsr_object){TSR_PYTHON_NUMBER(TSR_COMPLEX128), .real = real, .imag = imag};
}

tsr_object tsr_object_python(tsr_number number)
{
    switch (number.kind) {
    case TSR_NUMBER_BOOL: return tsr_object_bool(number.integer != 0);
    case TSR_NUMBER_INT: return tsr_object_int(number.integer);
    case TSR_NUMBER_UINT: return tsr_object_int((uint64_t)number.integer);
    case TSR_NUMBER_REAL: return tsr_object_float(number.real);
    default: return tsr_object_complex(number.real, number.imag);
    }
}

tsr_object tsr_object_scalar(tsr_dtype dtype, const void *element)
{
    tsr_object object = tsr_object_python(tsr_number_from(dtype, element));
    object.dtype = dtype;
    object.weak = false;
    return object;
}

tsr_number tsr_object_number(const tsr_object *number)
{
    switch (tsr_dtype_kind(number->dtype)) {
    case TSR_KIND_BOOL: return tsr_number_bool(number->integer != 0);
    case TSR_KIND_FLOAT: return tsr_number_real(number->real);
    case TSR_KIND_COMPLEX: return tsr_number_complex(number->real, number->imag);
    default: break;
    }
    if (tsr_integer_fits(number->integer, TSR_INT64)) return tsr_number_int((int64_t)number->integer);
    if (tsr_integer_fits(number->integer, TSR_UINT64)) return tsr_number_uint((uint64_t)number->integer);
    return tsr_number_real(tsr_object_real(number));
}

double tsr_object_real(const tsr_object *number)
{
    if (number->is_vast) return nearest_to_vast(number->integer);
    return tsr_is_kind(number->dtype, TSR_KINDS_BITS) ? (double)number->integer : number->real;
}

double tsr_object_imag(const tsr_object *number)
{
    return tsr_is_kind(number->dtype, TSR_KIND_COMPLEX) ? number->imag : 0;
}

bool tsr_integer_fits(tsr_integer value, tsr_dtype dtype)
{
    const tsr_integer span = (tsr_integer)1 << (8 * tsr_dtype_size(dtype));
    const tsr_integer lowest = tsr_is_kind(dtype, TSR_KIND_SIGNED) ? -(span >> 1) : 0;
    return value >= lowest && value < lowest + span;
}

tsr_label tsr_integer_text(tsr_integer value)
{
    if (tsr_integer_fits(value, TSR_INT64)) return tsr_label_of("%lld", (long long)value);
    const int last_digit = (int)(value % 10);
    return tsr_label_of("%s%d", tsr_integer_text(value / 10).text, value < 0 ? -last_digit : last_digit);
}

const tsr_shape *tsr_object_shape(const tsr_object *numeric)
{
    static const tsr_shape no_axes = {0};
    return numeric->kind == TSR_OBJECT_TENSOR ? &numeric->view->shape : &no_axes;
}

tsr_label tsr_object_describe(const tsr_object *object)
{
    static const char *const names[] = {
        [TSR_OBJECT_UNSET] = "nothing",      [TSR_OBJECT_NONE] = "None",
        [TSR_OBJECT_ELLIPSIS] = "'...'",     [TSR_OBJECT_STRING] = "a string",
        [TSR_OBJECT_DTYPE] = "a dtype",      [TSR_OBJECT_FUNCTION] = "a function",
        [TSR_OBJECT_TUPLE] = "a tuple",      [TSR_OBJECT_LIST] = "a list",
        [TSR_OBJECT_SLICE] = "a slice",      [TSR_OBJECT_GENERATOR] = "a generator",
        [TSR_OBJECT_DEFINED] = "a function", [TSR_OBJECT_ITERATOR] = "a range or an iterator",
        [TSR_OBJECT_SHARED_LIST] = "a list",
    };
    static const char *const python_types[] = {
        [TSR_BOOL] = "bool", [TSR_INT64] = "int", [TSR_FLOAT64] = "float", [TSR_COMPLEX128] = "complex"};
    if (!tsr_is_numeric(object)) return tsr_label_of("%s", names[object->kind]);
    if (object->weak) return tsr_label_of("a Python %s", python_types[object->dtype]);
    const char *dtype = tsr_dtype_name(object->dtype);
    if (object->scalar) return tsr_label_of("a scalar of %s", dtype);
    return tsr_label_of("a tensor of %s with shape %s", dtype, tsr_shape_text(&object->view->shape).text);
}

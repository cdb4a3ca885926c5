/* Reading objects as the integers, shapes, axes and dtypes that operations take. */
#include <limits.h>

#include "src/array/function.h"

tsr_object tsr_to_single(tsr_tracer *tracer, const tsr_object *tensor)
{
    if (tensor->kind == TSR_OBJECT_NUMBER) return *tensor;
    tsr_element element = {0};
    tracer->stack[tracer->height++] = *tensor;
    tsr_trace_fetch(tracer, tensor, tensor->view, &element);
    tracer->height--;
    tracer->has_read_number = true;
    /* A model's guess of a float is one that can be divided by. */
    if (!tracer->runner.has_data && tsr_is_kind(tensor->dtype, TSR_KINDS_INEXACT))
        element = tsr_number_cast(tsr_number_real(1), tensor->dtype);
    return tsr_object_scalar(tensor->dtype, &element);
}

tsr_object tsr_to_number(tsr_tracer *tracer, const tsr_object *object, const char *what)
{
    if (!tsr_is_numeric(object) || tsr_object_shape(object)->ndim > 0)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "%s must be a number, not %s", what, tsr_object_describe(object).text);
    return tsr_to_single(tracer, object);
}

tsr_integer tsr_to_integer(tsr_tracer *tracer, const tsr_object *object, const char *what)
{
    if (object->kind == TSR_OBJECT_NUMBER && object->dtype == TSR_INT64) return object->integer;
    if (!tsr_is_numeric(object) || tsr_object_shape(object)->ndim > 0 ||
        !tsr_is_kind(object->dtype, object->weak ? TSR_KINDS_BITS : TSR_KINDS_INTEGER))
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "%s must be an integer, not %s", what, tsr_object_describe(object).text);
    return tsr_to_number(tracer, object, what).integer;
}

int64_t tsr_to_int64(tsr_tracer *tracer, const tsr_object *object, const char *what)
{
    const tsr_integer value = tsr_to_integer(tracer, object, what);
    if (value <= INT64_MIN || value > INT64_MAX)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "%s is too large: %s does not fit 64 bits", what,
                   object->is_vast ? "it" : tsr_integer_text(value).text);
    return (int64_t)value;
}

bool tsr_to_truth(tsr_tracer *tracer, const tsr_object *object)
{
    if (!tsr_is_numeric(object) || tsr_shape_count(tsr_object_shape(object)) != 1)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "a condition must be one value, not %s; use any() or all()",
                   tsr_object_describe(object).text);
    const tsr_object number = tsr_to_single(tracer, object);
    return tsr_object_real(&number) != 0 || tsr_object_imag(&number) != 0;
}

static int narrow_axis(tsr_tracer *tracer, int64_t axis)
{
    if (axis < INT_MIN || axis > INT_MAX)
        tsr_refuse(tracer, TSR_ERR_SHAPE, "axis %lld is out of range", (long long)axis);
    return (int)axis;
}

int tsr_to_axis(tsr_tracer *tracer, const tsr_object *object)
{
    return narrow_axis(tracer, tsr_to_int64(tracer, object, "an axis"));
}

tsr_shape tsr_to_integers(tsr_tracer *tracer, const tsr_object *object, const char *what)
{
    const bool is_vector = object->kind == TSR_OBJECT_TENSOR && object->view->shape.ndim == 1;
    if (!is_vector && !tsr_is_sequence(object)) return (tsr_shape){1, {tsr_to_int64(tracer, object, what)}};
    const int64_t count = is_vector ? object->view->shape.extent[0] : object->count;
    if (count > TSR_MAX_NDIM)
        tsr_refuse(tracer, TSR_ERR_SHAPE, "%lld axes are too many; a tensor has at most %d", (long long)count,
                   TSR_MAX_NDIM);
    tsr_shape integers = {.ndim = (int)count};
    for (int i = 0; i < count; i++) {
        const tsr_object position = tsr_object_int(i);
        const tsr_object item = is_vector ? tsr_index_get(tracer, object, &position) : object->items[i];
        integers.extent[i] = tsr_to_int64(tracer, &item, what);
    }
    return integers;
}

tsr_shape tsr_to_shape(tsr_tracer *tracer, const tsr_object *object)
{
    const tsr_shape given = tsr_to_integers(tracer, object, "an extent");
    tsr_shape shape;
    tsr_require(tracer, tsr_shape_read(given.ndim, given.extent, &shape));
    return shape;
}

tsr_axes tsr_to_axes(tsr_tracer *tracer, const tsr_object *object)
{
    const tsr_shape given = tsr_to_integers(tracer, object, "an axis");
    tsr_axes axes = {.count = given.ndim};
    for (int i = 0; i < given.ndim; i++) axes.axis[i] = narrow_axis(tracer, given.extent[i]);
    return axes;
}

/* A dtype by its name, by NumPy's letter for it, or by its kind and size as in "<f8". It is unset for other text. */
static tsr_object dtype_of_text(const char *text)
{
    static const char letters[] = "?bhilBHILefdFD";
    static const char *const codes[] = {"b1", "i1", "i2", "i4", "i8", "u1", "u2",
                                        "u4", "u8", "f2", "f4", "f8", "c8", "c16"};
    const char *code = text + (*text == '<' || *text == '=' || *text == '|');
    for (tsr_dtype dtype = TSR_BOOL; dtype <= TSR_COMPLEX128; dtype++)
        if (strcmp(code, codes[dtype]) == 0 || (code[0] == letters[dtype] && !code[1])) return TSR_DTYPE(dtype);
    return tsr_builtin_find(text);
}

tsr_dtype tsr_to_dtype(tsr_tracer *tracer, const tsr_object *object, tsr_dtype otherwise)
{
    if (!tsr_is_given(object)) return otherwise;
    const tsr_object type = object->kind == TSR_OBJECT_STRING ? dtype_of_text(object->text) : *object;
    if (type.kind == TSR_OBJECT_DTYPE) return type.dtype;
    if (object->kind == TSR_OBJECT_STRING)
        tsr_refuse(tracer, TSR_ERR_DTYPE, "'%.100s' is not a dtype; write one like float64", object->text);
    tsr_refuse(tracer, TSR_ERR_DTYPE, "expected a dtype such as float64, not %s", tsr_object_describe(object).text);
}

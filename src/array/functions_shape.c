/* The functions and attributes that concern shapes. */
#include "src/array/function.h"
#include "src/graph/compose/rearrange.h"

enum attribute { SHAPE, NDIM, SIZE, DTYPE };

static tsr_object call_attribute(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_shape *shape = tsr_object_shape(arguments->at[0]);
    if (arguments->variant == NDIM) return tsr_object_int(shape->ndim);
    if (arguments->variant == SIZE) return tsr_object_int(tsr_shape_count(shape));
    if (arguments->variant == DTYPE) return (tsr_object){.kind = TSR_OBJECT_DTYPE, .dtype = arguments->at[0]->dtype};
    return tsr_sequence_of_integers(tracer, shape->ndim, shape->extent);
}

/* A tensor whose views may be written to: a scalar is copied to a 0-d array first. */
static tsr_object to_array(tsr_tracer *tracer, const tsr_object *object)
{
    return object->kind == TSR_OBJECT_TENSOR && !object->scalar ? *object : tsr_tensor_of_nested(tracer, object, NULL);
}

static bool is_numpy_scalar(const tsr_object *object)
{
    return tsr_is_numeric(object) && object->scalar && !object->weak;
}

static tsr_object call_reshape(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_shape shape = tsr_to_integers(tracer, arguments->at[1], "an extent");
    if (shape.ndim == 0 && is_numpy_scalar(arguments->at[0])) return *arguments->at[0];
    const tsr_object a = to_array(tracer, arguments->at[0]);
    const tsr_ref *ref = tsr_trace_read(tracer, &a);
    const tsr_ref *reshaped = tsr_compose_reshape(&tracer->graph, ref, shape.ndim, shape.extent);
    if (reshaped->value == ref->value) return tsr_trace_view(tracer, &a, &reshaped->view);
    tsr_object copy = tsr_trace_result(tracer, reshaped);
    if (tsr_strides_reshape(&copy, &a)) tsr_sharing_join(tracer, &a, &copy);
    return copy;
}

static tsr_object call_transpose(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const bool has_axes = tsr_is_given(arguments->at[1]);
    const tsr_axes axes = has_axes ? tsr_to_axes(tracer, arguments->at[1]) : TSR_NO_AXES;
    if (axes.count == 0 && is_numpy_scalar(arguments->at[0])) return *arguments->at[0];
    const tsr_object a = to_array(tracer, arguments->at[0]);
    tsr_view view = *a.view;
    tsr_require(tracer, tsr_compose_transpose(&view, has_axes ? &axes : NULL));
    return tsr_trace_view(tracer, &a, &view);
}

static tsr_object call_broadcast_to(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_shape shape = tsr_to_shape(tracer, arguments->at[1]);
    const tsr_object a = tsr_to_tensor(tracer, arguments->at[0]);
    tsr_view view = *a.view;
    tsr_require(tracer, tsr_compose_broadcast_to(&view, &shape));
    tsr_object result = tsr_trace_view(tracer, &a, &view);
    result.scalar = false;
    result.read_only = true;
    return result;
}

/* Shifts and axes broadcast against each other, and the shifts of one axis add up. */
static tsr_object call_roll(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const bool has_axes = tsr_is_given(arguments->at[2]);
    tsr_shape shifts = tsr_to_integers(tracer, arguments->at[1], "a shift");
    tsr_axes axes = has_axes ? tsr_to_axes(tracer, arguments->at[2]) : TSR_AXES(0);
    const int count = shifts.ndim == 1 ? axes.count : shifts.ndim;
    if (axes.count != 1 && axes.count != count)
        tsr_refuse(tracer, TSR_ERR_SHAPE, "%d shifts do not match %d axes", shifts.ndim, axes.count);
    for (int i = shifts.ndim; i < count; i++) shifts.extent[i] = shifts.extent[0];
    for (int i = axes.count; i < count; i++) axes.axis[i] = axes.axis[0];
    axes.count = count;
    const tsr_object a = tsr_to_tensor(tracer, arguments->at[0]);
    if (!has_axes) {
        tsr_integer total = 0;
        for (int i = 0; i < count; i++) total += shifts.extent[i];
        shifts.extent[0] = (int64_t)(total % tsr_max64(tsr_shape_count(&a.view->shape), 1));
    }
    const tsr_ref *rolled =
        tsr_compose_roll(&tracer->graph, tsr_trace_read(tracer, &a), has_axes ? &axes : NULL, shifts.extent);
    const tsr_object result = tsr_trace_result(tracer, rolled);
    return has_axes ? tsr_strides_like(result, &a) : result;
}

enum join { CONCATENATE, STACK };

static tsr_object call_join(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    tsr_graph *graph = &tracer->graph;
    const bool stacks = arguments->variant == STACK;
    const bool flattens = !stacks && arguments->at[1] && !tsr_is_given(arguments->at[1]);
    const int axis = arguments->at[1] && !flattens ? tsr_to_axis(tracer, arguments->at[1]) : 0;
    const tsr_object given = tsr_sequence_of(tracer, arguments->at[0]);
    if (given.count == 0) tsr_refuse(tracer, TSR_ERR_PROGRAM, "the sequence is empty; at least one tensor is needed");
    tsr_check_parts(tracer, &given);
    tsr_object *operands = TSR_NEW(&tracer->scratch, tsr_object, given.count);
    for (int i = 0; i < given.count; i++)
        operands[i] = (stacks ? tsr_to_strong : tsr_to_operand)(tracer, &given.items[i]);
    const tsr_dtype dtype = tsr_to_dtype(tracer, arguments->at[3], tsr_result_type(given.count, operands));
    const tsr_ref **parts = TSR_NEW(&tracer->scratch, const tsr_ref *, given.count);
    for (int i = 0; i < given.count; i++) {
        if (!operands[i].weak && !tsr_casts_in_kind(operands[i].dtype, dtype))
            tsr_refuse(tracer, TSR_ERR_DTYPE, "cannot cast the dtype %s to %s; convert with astype first",
                       tsr_dtype_name(operands[i].dtype), tsr_dtype_name(dtype));
        parts[i] = tsr_to_ref(tracer, &operands[i], dtype, NULL);
        if (flattens) parts[i] = tsr_compose_reshape(graph, parts[i], TSR_SHAPE(-1));
    }
    const tsr_ref *joined = (stacks ? tsr_compose_stack : tsr_compose_concatenate)(graph, given.count, parts, axis);
    const int ndim = joined->view.shape.ndim;
    const int new_axis = stacks ? (axis + ndim) % ndim : -1;
    return tsr_strides_joined(tsr_trace_result(tracer, joined), given.count, operands, new_axis);
}

static const tsr_object *broadcast_item(tsr_tracer *tracer, const tsr_object *object, int position, int count)
{
    if (!tsr_is_sequence(object)) return object;
    if (object->count != 1 && object->count != count)
        tsr_refuse(tracer, TSR_ERR_SHAPE,
                   "found %d items where 1 or %d belong; give one value, (before, after), or such a pair for each axis",
                   object->count, count);
    return &object->items[object->count == 1 ? 0 : position];
}

/* An entry of something that broadcasts to the shape (ndim, 2). */
static const tsr_object *pad_entry(tsr_tracer *tracer, const tsr_object *object, int ndim, int axis, int side)
{
    if (tsr_is_sequence(object) && object->count > 0 && tsr_is_sequence(object->items))
        object = broadcast_item(tracer, object, axis, ndim);
    return broadcast_item(tracer, object, side, 2);
}

static const tsr_ref *pad_value(tsr_tracer *tracer, const tsr_object *value, tsr_dtype dtype)
{
    if (!tsr_is_numeric(value) || tsr_object_shape(value)->ndim > 0)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "a constant must be a number, not %s", tsr_object_describe(value).text);
    /* NumPy makes an array of an integer constant and casts that, so it wraps, or is rounded only once. */
    const bool is_cast = value->kind == TSR_OBJECT_NUMBER && value->dtype == TSR_INT64 &&
                         !tsr_is_kind(dtype, TSR_KIND_SIGNED) && tsr_object_number(value).kind != TSR_NUMBER_REAL;
    const tsr_object fill = is_cast ? tsr_to_strong(tracer, value) : *value;
    return tsr_to_ref(tracer, &fill, dtype, NULL);
}

static tsr_object call_pad(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *mode = arguments->at[2];
    if (mode && (mode->kind != TSR_OBJECT_STRING || strcmp(mode->text, "constant") != 0))
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "the only mode that is supported is 'constant'");
    const tsr_object a = tsr_to_tensor(tracer, arguments->at[0]);
    const int ndim = a.view->shape.ndim;
    int64_t widths[2][TSR_MAX_NDIM] = {{0}};
    tracer->stack[tracer->height++] = a; /* Reading a width may flush, and only what is on the stack outlasts that. */
    for (int i = 0; i < 2 * ndim; i++)
        widths[i % 2][i / 2] = tsr_to_int64(tracer, pad_entry(tracer, arguments->at[1], ndim, i / 2, i % 2), "a width");
    tracer->height--;

    const tsr_object zero = tsr_object_int(0);
    const tsr_object *values = arguments->at[3] ? arguments->at[3] : &zero;
    const tsr_ref *ref = tsr_trace_read(tracer, &a);
    if (!tsr_is_sequence(values))
        ref = tsr_compose_pad(&tracer->graph, ref, widths[0], widths[1], pad_value(tracer, values, a.dtype));
    /* With a constant for each side, the corners take that of the later axis. */
    for (int i = 0; tsr_is_sequence(values) && i < 2 * ndim; i++) {
        int64_t one[2][TSR_MAX_NDIM] = {{0}};
        one[i % 2][i / 2] = widths[i % 2][i / 2];
        const tsr_ref *fill = pad_value(tracer, pad_entry(tracer, values, ndim, i / 2, i % 2), a.dtype);
        ref = tsr_compose_pad(&tracer->graph, ref, one[0], one[1], fill);
    }
    return tsr_strides_fortran_if(tsr_trace_result(tracer, ref), &a);
}

const tsr_function tsr_shape_functions[] = {
    {"shape", TSR_FORM_ATTRIBUTE, TSR_SENDS_NOTHING, call_attribute, SHAPE, 1, {"a"}},
    {"ndim", TSR_FORM_ATTRIBUTE, TSR_SENDS_NOTHING, call_attribute, NDIM, 1, {"a"}},
    {"size", TSR_FORM_ATTRIBUTE, TSR_SENDS_NOTHING, call_attribute, SIZE, 1, {"a"}},
    {"dtype", TSR_FORM_ATTRIBUTE, TSR_SENDS_NOTHING, call_attribute, DTYPE, 1, {"a"}},
    {"T", TSR_FORM_ATTRIBUTE, TSR_SENDS_NOTHING, call_transpose, 0, 1, {"a"}},
    {"reshape", TSR_FORM_BOTH | TSR_FORM_GATHERS, TSR_SENDS_MOVED, call_reshape, 0, 2, {"a", "shape"}},
    {"transpose", TSR_FORM_BOTH | TSR_FORM_GATHERS, TSR_SENDS_NOTHING, call_transpose, 0, 1, {"a", "axes"}},
    {"broadcast_to", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_broadcast_to, 0, 2, {"array", "shape"}},
    {"roll", TSR_FORM_FUNCTION, TSR_SENDS_MOVED, call_roll, 0, 2, {"a", "shift", "axis"}},
    {"concatenate", TSR_FORM_FUNCTION, TSR_SENDS_MOVED, call_join, CONCATENATE, 1, {"arrays", "axis", "out", "dtype"}},
    {"stack", TSR_FORM_FUNCTION, TSR_SENDS_MOVED, call_join, STACK, 1, {"arrays", "axis", "out", "dtype"}},
    {"pad", TSR_FORM_FUNCTION, TSR_SENDS_MOVED, call_pad, 0, 2, {"array", "pad_width", "mode", "constant_values"}},
    {0},
};

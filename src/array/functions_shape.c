/* The functions and attributes that concern shapes. */
#include "src/array/building.h"
#include "src/graph/compose/rearrange.h"

enum attribute { SHAPE, NDIM, SIZE, DTYPE };

static tsr_object call_attribute(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object a = tsr_to_operand(tracer, arguments->at[0]);
    const tsr_shape *shape = tsr_object_shape(&a);
    if (tsr_is_given(arguments->at[1]))
        return tsr_object_int(shape->extent[tsr_axis_or(tracer, arguments->at[1], shape->ndim, 0)]);
    if (arguments->variant == NDIM) return tsr_object_int(shape->ndim);
    if (arguments->variant == SIZE) return tsr_object_int(tsr_shape_count(shape));
    if (arguments->variant == DTYPE) return (tsr_object){.kind = TSR_OBJECT_DTYPE, .dtype = arguments->at[0]->dtype};
    return tsr_sequence_of_integers(tracer, shape->ndim, shape->extent);
}

static bool is_numpy_scalar(const tsr_object *object)
{
    return tsr_is_numeric(object) && object->scalar && !object->weak;
}

static tsr_object call_reshape(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_shape shape = tsr_to_integers(tracer, arguments->at[1], "an extent");
    if (shape.ndim == 0 && is_numpy_scalar(arguments->at[0])) return *arguments->at[0];
    const tsr_object a = tsr_as_array(tracer, arguments->at[0]);
    const tsr_ref *ref = tsr_trace_read(tracer, &a);
    const tsr_ref *reshaped = tsr_compose_reshape(&tracer->graph, ref, shape.ndim, shape.extent);
    if (reshaped->value == ref->value) return tsr_trace_view(tracer, &a, &reshaped->view);
    tsr_object copy = tsr_trace_result(tracer, reshaped);
    copy.is_temporary = false;
    if (tsr_strides_reshape(&copy, &a)) tsr_sharing_join(tracer, &a, TSR_OP_CAST, &copy);
    return copy;
}

/* NumPy's reshape with all its arguments. In column-major order, it is that of the transposes. */
static tsr_object call_ordered_reshape(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *copy = tsr_argument(arguments, "copy");
    if (!copy && !tsr_is_given(arguments->at[2])) return call_reshape(tracer, arguments);
    const bool must_copy = tsr_flag_or(tracer, copy, false);
    const tsr_shape shape = tsr_to_integers(tracer, arguments->at[1], "an extent");
    tsr_object a = tsr_as_array(tracer, arguments->at[0]);
    const bool is_fortran = tsr_reads_by_columns(tracer, &a, arguments->at[2]);
    int64_t extent[TSR_MAX_NDIM];
    for (int i = 0; i < shape.ndim; i++) extent[i] = shape.extent[is_fortran ? shape.ndim - 1 - i : i];
    if (is_fortran) a = TSR_CALL(tracer, "transpose", a);
    if (copy) {
        tsr_object copied = tsr_trace_result(
            tracer, tsr_compose_reshape(&tracer->graph, tsr_trace_read(tracer, &a), shape.ndim, extent));
        copied.is_temporary = false;
        if (must_copy) return is_fortran ? TSR_CALL(tracer, "transpose", copied) : copied;
        if (!tsr_strides_reshape(&copied, &a))
            tsr_refuse(tracer, TSR_ERR_PROGRAM, "copy=False, but a copy cannot be avoided");
    }
    const tsr_object reshaped = TSR_CALL(tracer, "reshape", a, tsr_sequence_of_integers(tracer, shape.ndim, extent));
    return is_fortran ? TSR_CALL(tracer, "transpose", reshaped) : reshaped;
}

static tsr_object call_transpose(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const bool has_axes = tsr_is_given(arguments->at[1]);
    const tsr_axes axes = has_axes ? tsr_to_axes(tracer, arguments->at[1]) : TSR_NO_AXES;
    if (axes.count == 0 && is_numpy_scalar(arguments->at[0])) return *arguments->at[0];
    const tsr_object a = tsr_as_array(tracer, arguments->at[0]);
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
    tsr_object result = tsr_trace_result(tracer, rolled);
    result.is_temporary = has_axes;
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
        if (!operands[i].weak) tsr_check_cast(tracer, operands[i].dtype, dtype, arguments->at[4]);
        parts[i] = tsr_to_ref(tracer, &operands[i], dtype, NULL);
        if (flattens) parts[i] = tsr_compose_reshape(graph, parts[i], TSR_SHAPE(-1));
    }
    const tsr_ref *joined = (stacks ? tsr_compose_stack : tsr_compose_concatenate)(graph, given.count, parts, axis);
    const int ndim = joined->view.shape.ndim;
    const int new_axis = stacks ? (axis + ndim) % ndim : -1;
    return tsr_strides_joined(tsr_trace_result(tracer, joined), given.count, operands, new_axis);
}

const tsr_function tsr_shape_functions[] = {
    {"shape", TSR_FORM_FUNCTION | TSR_FORM_ATTRIBUTE, TSR_SENDS_NOTHING, call_attribute, SHAPE, 1, {"a"}},
    {"ndim", TSR_FORM_FUNCTION | TSR_FORM_ATTRIBUTE, TSR_SENDS_NOTHING, call_attribute, NDIM, 1, {"a"}},
    {"size", TSR_FORM_FUNCTION | TSR_FORM_ATTRIBUTE, TSR_SENDS_NOTHING, call_attribute, SIZE, 1, {"a", "axis"}},
    {"dtype", TSR_FORM_ATTRIBUTE, TSR_SENDS_NOTHING, call_attribute, DTYPE, 1, {"a"}},
    {"T", TSR_FORM_ATTRIBUTE, TSR_SENDS_NOTHING, call_transpose, 0, 1, {"a"}},
    {"reshape",
     TSR_FORM_BOTH | TSR_FORM_GATHERS,
     "Nothing if each rank's block is a box of the new shape too, and otherwise the ranges that change owner.",
     call_ordered_reshape,
     0,
     2,
     {"a", "shape", "order", "copy"}},
    {"transpose", TSR_FORM_BOTH | TSR_FORM_GATHERS, TSR_SENDS_NOTHING, call_transpose, 0, 1, {"a", "axes"}},
    {"permute_dims", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_transpose, 0, 1, {"a", "axes"}},
    {"concat",
     TSR_FORM_FUNCTION,
     TSR_SENDS_MOVED,
     call_join,
     CONCATENATE,
     1,
     {"arrays", "axis", "out", "dtype", "casting"}},
    {"broadcast_to", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_broadcast_to, 0, 2, {"array", "shape"}},
    {"roll", TSR_FORM_FUNCTION, TSR_SENDS_MOVED, call_roll, 0, 2, {"a", "shift", "axis"}},
    {"concatenate",
     TSR_FORM_FUNCTION,
     TSR_SENDS_MOVED,
     call_join,
     CONCATENATE,
     1,
     {"arrays", "axis", "out", "dtype", "casting"}},
    {"stack", TSR_FORM_FUNCTION, TSR_SENDS_MOVED, call_join, STACK, 1, {"arrays", "axis", "out", "dtype", "casting"}},
    {0},
};

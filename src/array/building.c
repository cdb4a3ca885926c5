#include "src/array/building.h"

#include <ctype.h>

#include "src/graph/compose/rearrange.h"

bool tsr_flag_or(tsr_tracer *tracer, const tsr_object *argument, bool otherwise)
{
    return tsr_is_given(argument) ? tsr_to_truth(tracer, argument) : otherwise;
}

int64_t tsr_int64_or(tsr_tracer *tracer, const tsr_object *argument, const char *what, int64_t otherwise)
{
    return tsr_is_given(argument) ? tsr_to_int64(tracer, argument, what) : otherwise;
}

int tsr_axis_or(tsr_tracer *tracer, const tsr_object *argument, int ndim, int otherwise)
{
    int axis = tsr_is_given(argument) ? tsr_to_axis(tracer, argument) : otherwise;
    tsr_require(tracer, tsr_compose_axis(axis, ndim, &axis));
    return axis;
}

int tsr_word_among(tsr_tracer *tracer, const tsr_object *argument, const char *what, const char *const *words)
{
    if (!tsr_is_given(argument)) return 0;
    for (int i = 0; argument->kind == TSR_OBJECT_STRING && words[i]; i++)
        if (strcmp(argument->text, words[i]) == 0) return i;
    tsr_label choices = tsr_label_of("'%s'", words[0]);
    for (int i = 1; words[i]; i++)
        choices = tsr_label_of("%s%s'%s'", choices.text, words[i + 1] ? ", " : " or ", words[i]);
    tsr_refuse(tracer, TSR_ERR_PROGRAM, "%s must be %s", what, choices.text);
}

tsr_axes tsr_axes_or_all(tsr_tracer *tracer, const tsr_object *argument, int ndim)
{
    tsr_axes axes = {.count = ndim};
    for (int i = 0; i < ndim; i++) axes.axis[i] = i;
    if (!tsr_is_given(argument)) return axes;
    const tsr_axes given = tsr_to_axes(tracer, argument);
    tsr_require(tracer, tsr_compose_axes(&given, ndim, &axes, NULL));
    return axes;
}

tsr_object tsr_as_array(tsr_tracer *tracer, const tsr_object *object)
{
    if (object->kind == TSR_OBJECT_TENSOR && !object->scalar) return *object;
    return tsr_trace_keep(tracer, tsr_tensor_of_nested(tracer, object, NULL));
}

tsr_object tsr_as_array_of(tsr_tracer *tracer, const tsr_object *object, int least, int most)
{
    const tsr_object array = tsr_as_array(tracer, object);
    const int ndim = tsr_ndim_of(array);
    if (ndim >= least && ndim <= most) return array;
    const int bound = ndim < least ? least : most;
    const char *side = ndim < least ? "at least " : "at most ";
    tsr_refuse(tracer, TSR_ERR_SHAPE, "expected %s%d %s, not the shape %s", least == most ? "" : side, bound,
               bound == 1 ? "axis" : "axes", tsr_shape_text(&array.view->shape).text);
}

static tsr_object list_elements(tsr_tracer *tracer, const tsr_object *tensor, int axis, const char **elements)
{
    if (axis == tensor->view->shape.ndim) {
        tsr_element element = {0};
        memcpy(&element, *elements, tsr_dtype_size(tensor->dtype));
        *elements += tsr_dtype_size(tensor->dtype);
        return tsr_object_python(tsr_number_from(tensor->dtype, &element));
    }
    const int count = (int)tensor->view->shape.extent[axis];
    tsr_object *items = TSR_NEW(&tracer->scratch, tsr_object, count);
    for (int i = 0; i < count; i++) items[i] = list_elements(tracer, tensor, axis + 1, elements);
    return tsr_sequence_make(tracer, TSR_OBJECT_LIST, count, items);
}

tsr_object tsr_as_lists(tsr_tracer *tracer, const tsr_object *object)
{
    if (!tsr_is_numeric(object)) return *object;
    if (tsr_ndim_of(*object) == 0) {
        const tsr_object number = tsr_to_single(tracer, object);
        return tsr_object_python(tsr_object_number(&number));
    }
    const tsr_shape *shape = &object->view->shape;
    double items = 1;
    for (int axis = 0; axis < shape->ndim; axis++) {
        items *= (double)shape->extent[axis];
        if (items > TSR_MAX_ITEMS)
            tsr_refuse(tracer, TSR_ERR_PROGRAM, "the shape %s is too large for a list, which has at most %d items",
                       tsr_shape_text(shape).text, TSR_MAX_ITEMS);
    }
    char *elements = tsr_arena_alloc(&tracer->scratch, (size_t)items, tsr_dtype_size(object->dtype));
    tsr_trace_keep(tracer, *object);
    if (items > 0) tsr_trace_fetch(tracer, object, object->view, elements);
    tracer->has_read_number = true;
    const char *next = elements;
    return list_elements(tracer, object, 0, &next);
}

tsr_object tsr_unary(tsr_tracer *tracer, tsr_op op, tsr_object a)
{
    return tsr_trace_keep(tracer, tsr_ufunc(tracer, op, &a, NULL));
}

tsr_object tsr_binary(tsr_tracer *tracer, tsr_op op, tsr_object a, tsr_object b)
{
    return tsr_trace_keep(tracer, tsr_ufunc(tracer, op, &a, &b));
}

tsr_object tsr_either(tsr_tracer *tracer, tsr_object condition, tsr_object a, tsr_object b)
{
    tsr_object chosen = TSR_CALL(tracer, "where", condition, a, b);
    chosen.scalar = tsr_ndim_of(chosen) == 0;
    return chosen;
}

tsr_object tsr_converted(tsr_tracer *tracer, tsr_object a, tsr_dtype dtype)
{
    a = tsr_to_operand(tracer, &a);
    return tsr_trace_keep(tracer, a.dtype == dtype && !a.weak ? a : tsr_object_astype(tracer, &a, dtype));
}

tsr_dtype tsr_inexact_or_float64(tsr_dtype dtype)
{
    return tsr_is_kind(dtype, TSR_KINDS_INEXACT) ? dtype : TSR_FLOAT64;
}

tsr_object tsr_complex_of(tsr_tracer *tracer, tsr_object real, tsr_object imag)
{
    const tsr_dtype dtype = tsr_promote(real.dtype, TSR_COMPLEX64);
    real = tsr_converted(tracer, real, dtype);
    return tsr_binary(tracer, TSR_OP_FROM_PARTS, real, tsr_converted(tracer, imag, dtype));
}

tsr_object tsr_carried(tsr_tracer *tracer, const tsr_held *held, tsr_object state)
{
    tracer->held = held;
    tsr_trace_keep(tracer, state);
    if (tracer->graph.nodes.count >= TSR_FLUSH_NODES) tsr_trace_flush(tracer);
    return state;
}

static tsr_object sliced(tsr_tracer *tracer, const tsr_object *a, int axis, tsr_slice slice)
{
    tsr_view view = *a->view;
    tsr_require(tracer, tsr_compose_slice(&view, axis, slice));
    return tsr_trace_view(tracer, a, &view);
}

tsr_object tsr_sliced(tsr_tracer *tracer, tsr_object a, int axis, int64_t start, int64_t stop)
{
    return sliced(tracer, &a, axis, (tsr_slice){start, stop, 1});
}

tsr_object tsr_flipped(tsr_tracer *tracer, tsr_object a, int axis)
{
    return sliced(tracer, &a, axis, (tsr_slice){TSR_OPEN, TSR_OPEN, -1});
}

tsr_object tsr_padded_with_axes(tsr_tracer *tracer, tsr_object a, int before, int after)
{
    if (before <= 0 && after <= 0) return a;
    a = tsr_as_array(tracer, &a);
    tsr_view view = *a.view;
    for (int i = 0; i < before; i++) tsr_require(tracer, tsr_compose_new_axis(&view, 0));
    for (int i = 0; i < after; i++) tsr_require(tracer, tsr_compose_new_axis(&view, -1));
    return tsr_trace_view(tracer, &a, &view);
}

tsr_object tsr_joined(tsr_tracer *tracer, int axis, int count, const tsr_object *parts)
{
    const tsr_ref **refs = TSR_NEW(&tracer->scratch, const tsr_ref *, count);
    for (int i = 0; i < count; i++) refs[i] = tsr_trace_read(tracer, &parts[i]);
    return tsr_trace_keep(tracer, tsr_trace_result(tracer, tsr_compose_concatenate(&tracer->graph, count, refs, axis)));
}

tsr_object tsr_counting(tsr_tracer *tracer, int64_t count)
{
    tsr_shape shape;
    tsr_require(tracer, tsr_shape_read(1, &count, &shape));
    return tsr_trace_keep(tracer, tsr_trace_result(tracer, tsr_graph_index(&tracer->graph, &shape)));
}

tsr_object tsr_flat(tsr_tracer *tracer, tsr_object a)
{
    a = tsr_as_array(tracer, &a);
    tsr_view view = *a.view;
    const tsr_shape shape = {1, {tsr_shape_count(&view.shape)}};
    if (tsr_compose_reshape_view(&view, &shape)) return tsr_trace_view(tracer, &a, &view);
    return tsr_trace_keep(
        tracer, tsr_trace_result(tracer, tsr_graph_reshape(&tracer->graph, tsr_trace_read(tracer, &a), &shape)));
}

char tsr_order_among(tsr_tracer *tracer, const tsr_object *order, const char *const *letters)
{
    const bool is_letter = order && order->kind == TSR_OBJECT_STRING && strlen(order->text) == 1;
    const char upper[] = {(char)(is_letter ? toupper((unsigned char)*order->text) : 0), '\0'};
    return *letters[tsr_word_among(tracer, is_letter ? &TSR_STRING(upper) : order, "order", letters)];
}

tsr_object tsr_with_order(tsr_tracer *tracer, tsr_object result, const tsr_object *order, const tsr_object *like)
{
    const char chosen = tsr_order_among(tracer, order, like ? TSR_WORDS("C", "F", "A", "K") : TSR_WORDS("C", "F"));
    if (!tsr_is_given(order) || result.kind != TSR_OBJECT_TENSOR) return result;
    tsr_strides_row_major(result);
    if (chosen == 'F') return tsr_strides_column_major(result);
    if (chosen == 'A') return tsr_strides_fortran_if(result, like);
    return chosen == 'K' ? tsr_strides_like(result, like) : result;
}

bool tsr_reads_by_columns(tsr_tracer *tracer, const tsr_object *a, const tsr_object *order)
{
    const char chosen = tsr_order_among(tracer, order, TSR_WORDS("C", "F", "A"));
    if (chosen != 'A') return chosen == 'F';
    return !tsr_strides_are_dense(a, TSR_ROW_MAJOR) && tsr_strides_are_dense(a, TSR_COLUMN_MAJOR);
}

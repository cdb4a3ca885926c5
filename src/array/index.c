/* Subscripts: NumPy's basic indexing, and assignment through it. */
#include "src/array/function.h"

typedef struct selection {
    tsr_object tensor;
    bool element; /* Every axis has an integer index, so NumPy gives a scalar. */
    bool copies;  /* An index is a 0-d array, so NumPy gives a copy. */
} selection;

static int64_t slice_part(tsr_tracer *tracer, const tsr_object *part, int64_t otherwise)
{
    if (!tsr_is_given(part)) return otherwise;
    const tsr_integer value = tsr_to_integer(tracer, part, "a slice's bound or step");
    if (value > INT64_MAX) return INT64_MAX;
    return value < -INT64_MAX ? -INT64_MAX : (int64_t)value;
}

tsr_slice tsr_to_slice(tsr_tracer *tracer, const tsr_object *slice)
{
    const int64_t start = slice_part(tracer, &slice->items[0], TSR_OPEN);
    const int64_t stop = slice_part(tracer, &slice->items[1], TSR_OPEN);
    return (tsr_slice){start, stop, slice_part(tracer, &slice->items[2], 1)};
}

/* How many of the tensor's axes the indices leave for `...`. */
static int count_skipped(tsr_tracer *tracer, const tsr_object *tensor, int count, const tsr_object *indices)
{
    int used = 0;
    int ellipses = 0;
    for (int i = 0; i < count; i++) {
        const tsr_object *index = &indices[i];
        if (tsr_is_sequence(index) || tsr_object_shape(index)->ndim > 0 ||
            (tsr_is_numeric(index) && index->dtype == TSR_BOOL))
            tsr_refuse(tracer, TSR_ERR_PROGRAM,
                       "indexing with %s is not supported; an index is an integer, a slice, None or '...', and where() "
                       "applies a mask",
                       tsr_object_describe(index).text);
        ellipses += index->kind == TSR_OBJECT_ELLIPSIS;
        used += index->kind != TSR_OBJECT_ELLIPSIS && index->kind != TSR_OBJECT_NONE;
    }
    if (ellipses > 1) tsr_refuse(tracer, TSR_ERR_PROGRAM, "an index can hold only one ellipsis ('...')");
    if (used > tensor->view->shape.ndim)
        tsr_refuse(tracer, TSR_ERR_SHAPE, "too many indices: %d for %s", used, tsr_object_describe(tensor).text);
    return tensor->view->shape.ndim - used;
}

static selection select_view(tsr_tracer *tracer, const tsr_object *tensor, const tsr_object *index)
{
    const int count = index->kind == TSR_OBJECT_TUPLE ? index->count : 1;
    const tsr_object *indices = index->kind == TSR_OBJECT_TUPLE ? index->items : index;
    const int skipped = count_skipped(tracer, tensor, count, indices);
    tsr_view *view = tsr_arena_copy(&tracer->scratch, tensor->view, sizeof *view);
    selection found = {*tensor, .element = skipped == 0};
    found.tensor.view = view;
    /* New axes go in last, so that the view never has more axes than at its start or its end. */
    int new_axes[TSR_MAX_NDIM + 1];
    int new_count = 0;
    for (int i = 0, axis = 0; i < count; i++) {
        const tsr_object *item = &indices[i];
        found.element &= tsr_is_numeric(item);
        found.copies |= item->kind == TSR_OBJECT_TENSOR && !item->scalar;
        if (item->kind == TSR_OBJECT_ELLIPSIS) {
            axis += skipped;
        } else if (item->kind == TSR_OBJECT_SLICE) {
            const tsr_slice slice = tsr_to_slice(tracer, item);
            tsr_step_note_slice(tracer, &found.tensor, axis, item, slice);
            tsr_require(tracer, tsr_compose_slice(view, axis++, slice));
        } else if (item->kind != TSR_OBJECT_NONE) {
            const int64_t position = tsr_to_int64(tracer, item, "an index");
            tsr_step_note_index(tracer, &found.tensor, axis, item, position);
            tsr_require(tracer, tsr_compose_select(view, axis, position));
        } else if (new_count <= TSR_MAX_NDIM) {
            new_axes[new_count] = axis + new_count;
            new_count++;
        }
    }
    for (int i = 0; i < new_count; i++) tsr_require(tracer, tsr_compose_new_axis(view, new_axes[i]));
    found.tensor.scalar = false;
    return found;
}

tsr_object tsr_index_get(tsr_tracer *tracer, const tsr_object *object, const tsr_object *index)
{
    if (tsr_is_sequence(object)) return tsr_sequence_index(tracer, object, index);
    if (object->kind == TSR_OBJECT_FUNCTION && object->function->forms & TSR_FORM_SUBSCRIPT)
        return tsr_function_call(tracer, object, &(tsr_call_site){.method = false}, 1, index);
    if (!tsr_is_numeric(object) || object->weak)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "%s cannot be indexed", tsr_object_describe(object).text);
    /* The indices of a scalar hold no tensor, so nothing flushes this one away. */
    const tsr_object tensor = tsr_to_tensor(tracer, object);
    const selection found = select_view(tracer, &tensor, index);
    if (!found.element && !found.copies && !object->scalar) return found.tensor;
    tsr_object copy = tsr_trace_result(tracer, tsr_trace_read(tracer, &found.tensor));
    copy.scalar = found.element;
    return tsr_strides_like(copy, &found.tensor);
}

/* NumPy drops a value's leading axes of extent 1 before it broadcasts. */
static const tsr_ref *fit_value(tsr_tracer *tracer, const tsr_object *value, const selection *target)
{
    const tsr_shape *shape = &target->tensor.view->shape;
    if (value->kind == TSR_OBJECT_NUMBER) return tsr_to_ref(tracer, value, target->tensor.dtype, shape);
    tsr_ref *ref = tsr_trace_read(tracer, value);
    while (!target->element && ref->view.shape.ndim > shape->ndim && ref->view.shape.extent[0] == 1)
        tsr_view_select(&ref->view, 0, 0);
    if (tsr_compose_broadcast_to(&ref->view, shape) != TSR_OK)
        tsr_refuse(tracer, TSR_ERR_SHAPE, "cannot broadcast a value of shape %s into a destination of shape %s",
                   tsr_shape_text(&value->view->shape).text, tsr_shape_text(shape).text);
    return ref;
}

void tsr_index_set(tsr_tracer *tracer, const tsr_object *object, const tsr_object *index, const tsr_object *value)
{
    if (object->kind != TSR_OBJECT_TENSOR || object->scalar)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "cannot assign to an item of %s; only tensors can be changed",
                   tsr_object_describe(object).text);
    const selection target = select_view(tracer, object, index);
    const tsr_object source =
        tsr_is_sequence(value) ? tsr_tensor_of_nested(tracer, value, &object->dtype) : tsr_to_operand(tracer, value);
    /* `a[i] += b` ends by assigning a view to itself. */
    if (source.kind == TSR_OBJECT_TENSOR && source.buffer == object->buffer && !object->read_only &&
        tsr_view_equal(source.view, target.tensor.view))
        return;
    tsr_trace_write(tracer, &target.tensor, fit_value(tracer, &source, &target));
}

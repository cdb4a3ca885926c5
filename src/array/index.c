/* Subscripts: NumPy's indexing, and assignment through it. */
#include "src/array/indexing.h"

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

typedef struct subscript {
    int count;
    const tsr_object *items;
} subscript;

static subscript items_of(const tsr_object *index)
{
    return index->kind == TSR_OBJECT_TUPLE ? (subscript){index->count, index->items} : (subscript){1, index};
}

static bool is_mask(const tsr_object *item)
{
    return tsr_is_numeric(item) && item->dtype == TSR_BOOL;
}

/* A single bool is a mask of no axes, but a 0-d integer is read as a number. */
static bool is_array(const tsr_object *item)
{
    return tsr_is_sequence(item) || is_mask(item) || (item->kind == TSR_OBJECT_TENSOR && item->view->shape.ndim > 0);
}

tsr_object tsr_to_indices(tsr_tracer *tracer, const tsr_object *object)
{
    tsr_object array = tsr_to_tensor(tracer, object);
    if (tsr_is_sequence(object) && tsr_shape_count(&array.view->shape) == 0)
        array = tsr_object_astype(tracer, &array, TSR_INT64);
    if (!tsr_is_kind(array.dtype, TSR_KINDS_BITS))
        tsr_refuse(tracer, TSR_ERR_DTYPE, "indices must be integers or bools, not %s; convert with astype",
                   tsr_dtype_name(array.dtype));
    return tsr_trace_keep(tracer, array);
}

/* Make each array a tensor. */
static subscript with_tensors(tsr_tracer *tracer, subscript given)
{
    tsr_object *items = NULL;
    for (int i = 0; i < given.count; i++) {
        if (!is_array(&given.items[i])) continue;
        if (!items) items = tsr_arena_copy(&tracer->scratch, given.items, (size_t)given.count * sizeof *items);
        items[i] = tsr_to_indices(tracer, &given.items[i]);
    }
    return items ? (subscript){given.count, items} : given;
}

static int axes_indexed_by(const tsr_object *item)
{
    if (is_mask(item)) return item->view->shape.ndim;
    return item->kind != TSR_OBJECT_ELLIPSIS && item->kind != TSR_OBJECT_NONE;
}

/* How many of the tensor's axes the indices leave for `...`. */
static int count_skipped(tsr_tracer *tracer, const tsr_object *tensor, subscript index)
{
    int used = 0;
    int ellipses = 0;
    for (int i = 0; i < index.count; i++) {
        ellipses += index.items[i].kind == TSR_OBJECT_ELLIPSIS;
        used += axes_indexed_by(&index.items[i]);
    }
    if (ellipses > 1) tsr_refuse(tracer, TSR_ERR_PROGRAM, "an index can hold only one ellipsis ('...')");
    if (used > tensor->view->shape.ndim)
        tsr_refuse(tracer, TSR_ERR_SHAPE, "too many indices: %d for %s", used, tsr_object_describe(tensor).text);
    return tensor->view->shape.ndim - used;
}

/* A subscript while its items are applied. */
typedef struct walk {
    tsr_selection found;
    tsr_view *view;
    int axis, named_axis; /* They number the next axis in the view, and in the tensor as it was given. */
    /* New axes go in last, so that the view never has more axes than at its start or its end. */
    int new_count, new_axes[TSR_MAX_NDIM + 1];
    tsr_index_array *arrays;
} walk;

static void add_new_axis(walk *at)
{
    if (at->new_count > TSR_MAX_NDIM) return;
    at->new_axes[at->new_count] = at->axis + at->new_count;
    at->new_count++;
}

/* As in NumPy, an empty axis of a mask fits any axis, of which it selects nothing. */
static void fit_mask(tsr_tracer *tracer, walk *at, const tsr_shape *mask)
{
    for (int i = 0; i < mask->ndim; i++)
        if (mask->extent[i] == 0)
            tsr_view_slice(at->view, at->axis + i, 0, 1, 0);
        else if (mask->extent[i] != at->view->shape.extent[at->axis + i])
            tsr_refuse(tracer, TSR_ERR_SHAPE, "a mask of shape %s does not match axis %d, which has size %lld",
                       tsr_shape_text(mask).text, at->named_axis + i, (long long)at->view->shape.extent[at->axis + i]);
}

static void add_array(tsr_tracer *tracer, walk *at, const tsr_object *array)
{
    if (at->found.array_count == TSR_MAX_NDIM)
        tsr_refuse(tracer, TSR_ERR_SHAPE, "too many indices: a subscript takes at most %d arrays", TSR_MAX_NDIM);
    if (!at->arrays) at->found.arrays = at->arrays = TSR_NEW(&tracer->scratch, tsr_index_array, TSR_MAX_NDIM);
    tsr_index_array *index = &at->arrays[at->found.array_count++];
    *index = (tsr_index_array){*array, at->axis + at->new_count, axes_indexed_by(array), at->named_axis};
    if (is_mask(array)) fit_mask(tracer, at, &array->view->shape);
    at->axis += index->axes;
    if (index->axes > 0) return;
    /* A single bool selects all or nothing of a new axis. */
    tsr_view one = *array->view;
    tsr_view_insert(&one, 0, 1);
    index->array = tsr_trace_view(tracer, array, &one);
    index->axes = 1;
    add_new_axis(at);
}

static void apply_item(tsr_tracer *tracer, walk *at, const tsr_object *item)
{
    if (item->kind == TSR_OBJECT_SLICE) {
        const tsr_slice slice = tsr_to_slice(tracer, item);
        tsr_step_note_slice(tracer, &at->found.tensor, at->axis, item, slice);
        tsr_require(tracer, tsr_compose_slice(at->view, at->axis++, slice));
    } else if (item->kind == TSR_OBJECT_NONE) {
        add_new_axis(at);
    } else if (is_array(item)) {
        add_array(tracer, at, item);
    } else {
        const int64_t position = tsr_to_int64(tracer, item, "an index");
        tsr_step_note_index(tracer, &at->found.tensor, at->axis, item, position);
        tsr_require(tracer, tsr_compose_select(at->view, at->axis, position));
    }
}

/* The caller holds the tensor and the index, and then what this adds to the held objects. */
static tsr_selection select_view(tsr_tracer *tracer, const tsr_object *tensor, const tsr_object *given)
{
    const subscript index = with_tensors(tracer, items_of(given));
    const int skipped = count_skipped(tracer, tensor, index);
    walk at = {{*tensor, .element = skipped == 0},
               .view = tsr_arena_copy(&tracer->scratch, tensor->view, sizeof *at.view)};
    at.found.tensor.view = at.view;
    for (int i = 0, last_numeric = -1; i < index.count; i++) {
        const tsr_object *item = &index.items[i];
        at.found.element &= tsr_is_numeric(item);
        at.found.copies |= item->kind == TSR_OBJECT_TENSOR && !item->scalar;
        at.found.is_apart |= tsr_is_numeric(item) && last_numeric >= 0 && last_numeric < i - 1;
        if (tsr_is_numeric(item)) last_numeric = i;
        if (item->kind == TSR_OBJECT_ELLIPSIS)
            at.axis += skipped;
        else
            apply_item(tracer, &at, item);
        at.named_axis += item->kind == TSR_OBJECT_ELLIPSIS ? skipped : axes_indexed_by(item);
    }
    for (int i = 0; i < at.new_count; i++) tsr_require(tracer, tsr_compose_new_axis(at.view, at.new_axes[i]));
    at.found.tensor.scalar = at.found.tensor.is_temporary = false;
    return at.found;
}

static tsr_object get_selection(tsr_tracer *tracer, const tsr_selection *found, bool is_of_scalar)
{
    if (found->array_count > 0) return tsr_selection_get(tracer, found);
    if (!found->element && !found->copies && !is_of_scalar) return found->tensor;
    tsr_object copy = tsr_trace_result(tracer, tsr_trace_read(tracer, &found->tensor));
    copy.scalar = found->element;
    return tsr_strides_like(copy, &found->tensor);
}

tsr_object tsr_index_get(tsr_tracer *tracer, const tsr_object *object, const tsr_object *index)
{
    if (tsr_is_sequence(object)) return tsr_sequence_index(tracer, object, index);
    if (object->kind == TSR_OBJECT_FUNCTION && object->function->forms & TSR_FORM_SUBSCRIPT)
        return tsr_function_call(tracer, object, &(tsr_call_site){.method = false}, 1, index);
    if (!tsr_is_numeric(object) || object->weak)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "%s cannot be indexed", tsr_object_describe(object).text);
    const tsr_object operands[] = {tsr_to_tensor(tracer, object), *index};
    const tsr_held held = {2, operands, tracer->held};
    tracer->held = &held;
    const tsr_selection found = select_view(tracer, operands, index);
    const tsr_object result = get_selection(tracer, &found, object->scalar);
    tracer->held = held.next;
    return result;
}

static void set_selection(tsr_tracer *tracer, const tsr_selection *target, int op, const tsr_object *value)
{
    (void)op;
    const tsr_object *tensor = &target->tensor;
    const tsr_object source =
        tsr_is_sequence(value) ? tsr_tensor_of_nested(tracer, value, &tensor->dtype) : tsr_to_operand(tracer, value);
    if (tsr_selection_is_masked_fill(target, &source)) {
        tsr_selection_fill(tracer, target, &source);
    } else if (target->array_count > 0) {
        tsr_trace_keep(tracer, source);
        tsr_selection_set(tracer, target, TSR_OP_CAST, &source);
    } else if (source.kind != TSR_OBJECT_TENSOR || source.buffer != tensor->buffer || tensor->read_only ||
               !tsr_view_equal(source.view, tensor->view)) { /* `a[i] += b` ends by assigning a view to itself. */
        const tsr_shape *shape = &tensor->view->shape;
        tsr_trace_write(tracer, tensor, tsr_fit_value(tracer, &source, tensor->dtype, shape, !target->element));
    }
}

static void update_selection(tsr_tracer *tracer, const tsr_selection *target, int op, const tsr_object *value)
{
    if (op != TSR_MATMUL && tsr_selection_is_masked_fill(target, value)) {
        const tsr_object all = tsr_operator_binary(tracer, op, &target->tensor, value);
        if (tsr_casts_in_kind(all.dtype, target->tensor.dtype)) {
            tsr_selection_fill(tracer, target, &all);
            return;
        }
    }
    const tsr_object old = tsr_trace_keep(tracer, get_selection(tracer, target, false));
    const tsr_object updated = tsr_operator_update(tracer, op, &old, value);
    set_selection(tracer, target, op, &updated);
}

static void apply_to_selection(tsr_tracer *tracer, const tsr_selection *target, int op, const tsr_object *value)
{
    if (target->array_count > 0) {
        tsr_selection_set(tracer, target, (tsr_op)op, value);
        return;
    }
    const tsr_object *tensor = &target->tensor;
    const tsr_object result = tsr_ufunc(tracer, (tsr_op)op, tensor, value);
    tsr_trace_write(tracer, tensor, tsr_fit_value(tracer, &result, tensor->dtype, &tensor->view->shape, false));
}

typedef void changer(tsr_tracer *tracer, const tsr_selection *target, int op, const tsr_object *value);

static void change_items(tsr_tracer *tracer, changer *change, int op, const tsr_object *object, const tsr_object *index,
                         const tsr_object *value)
{
    if (object->kind != TSR_OBJECT_TENSOR || object->scalar)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "cannot assign to an item of %s; only tensors can be changed",
                   tsr_object_describe(object).text);
    const tsr_object operands[] = {*object, *index, *value};
    const tsr_held held = {3, operands, tracer->held};
    tracer->held = &held;
    const tsr_selection target = select_view(tracer, object, index);
    change(tracer, &target, op, value);
    tracer->held = held.next;
}

void tsr_index_set(tsr_tracer *tracer, const tsr_object *object, const tsr_object *index, const tsr_object *value)
{
    change_items(tracer, set_selection, TSR_OP_CAST, object, index, value);
}

bool tsr_index_has_mask(const tsr_object *object, const tsr_object *index)
{
    const subscript given = items_of(index);
    for (int i = 0; object->kind == TSR_OBJECT_TENSOR && i < given.count; i++)
        if (is_mask(&given.items[i])) return true;
    return false;
}

void tsr_index_update(tsr_tracer *tracer, int op, const tsr_object *object, const tsr_object *index,
                      const tsr_object *value)
{
    change_items(tracer, update_selection, op, object, index, value);
}

void tsr_index_apply(tsr_tracer *tracer, tsr_op op, const tsr_object *tensor, const tsr_object *index,
                     const tsr_object *value)
{
    change_items(tracer, apply_to_selection, (int)op, tensor, index, value);
}

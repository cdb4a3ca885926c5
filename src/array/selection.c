/* Reading and writing what index arrays and masks select. */
#include "src/array/indexing.h"
#include "src/graph/compose/fold.h"

static bool is_mask(const tsr_index_array *index)
{
    return index->array.dtype == TSR_BOOL;
}

/* A model cannot count, and takes `guess`. */
static int64_t count_true(tsr_tracer *tracer, const tsr_object *mask, int64_t guess)
{
    if (tsr_shape_count(&mask->view->shape) == 0) return 0;
    const tsr_reduction sum = {.kind = TSR_REDUCE_SUM, .dtype = TSR_INT64};
    const tsr_object total =
        tsr_trace_result(tracer, tsr_compose_fold(&tracer->graph, &sum, tsr_trace_read(tracer, mask)));
    const int64_t count = tsr_to_int64(tracer, &total, "a count");
    return tracer->runner.has_data ? count : guess;
}

/* The elements of `from`, or with NULL the positions. */
static tsr_object compress(tsr_tracer *tracer, const tsr_object *mask, const tsr_object *from, int64_t guess)
{
    const int64_t count = count_true(tracer, mask, guess);
    const tsr_ref *elements = from ? tsr_trace_read(tracer, from) : NULL;
    const tsr_ref *selected = tsr_compose_compress(&tracer->graph, tsr_trace_read(tracer, mask), elements, count);
    return tsr_trace_keep(tracer, tsr_trace_result(tracer, selected));
}

tsr_object tsr_flat_nonzero(tsr_tracer *tracer, const tsr_object *tensor)
{
    tsr_object mask = tsr_to_tensor(tracer, tensor);
    if (mask.dtype != TSR_BOOL) mask = tsr_trace_result(tracer, tsr_to_ref(tracer, &mask, TSR_BOOL, NULL));
    mask = tsr_trace_keep(tracer, mask);
    return compress(tracer, &mask, NULL, tsr_shape_count(&mask.view->shape));
}

const tsr_ref *tsr_fit_value(tsr_tracer *tracer, const tsr_object *value, tsr_dtype dtype, const tsr_shape *shape,
                             bool may_drop)
{
    if (value->kind == TSR_OBJECT_NUMBER) return tsr_to_ref(tracer, value, dtype, shape);
    tsr_ref *ref = tsr_graph_ref(&tracer->graph, tsr_to_ref(tracer, value, dtype, NULL));
    while (may_drop && ref->view.shape.ndim > shape->ndim && ref->view.shape.extent[0] == 1)
        tsr_view_select(&ref->view, 0, 0);
    if (tsr_compose_broadcast_to(&ref->view, shape) != TSR_OK)
        tsr_refuse(tracer, TSR_ERR_SHAPE, "cannot broadcast a value of shape %s into a destination of shape %s",
                   tsr_shape_text(&value->view->shape).text, tsr_shape_text(shape).text);
    return ref;
}

/* The selection's tensor, with the indexed axes side by side. */
static tsr_object table_of(tsr_tracer *tracer, const tsr_selection *selection)
{
    if (!selection->is_apart) return selection->tensor;
    tsr_view view = *selection->tensor.view;
    tsr_axes order = {.count = 0};
    uint32_t indexed = 0;
    for (const tsr_index_array *index = selection->arrays; index < selection->arrays + selection->array_count; index++)
        indexed |= ((1U << index->axes) - 1) << index->axis;
    for (int pass = 0; pass < 2; pass++)
        for (int axis = 0; axis < view.shape.ndim; axis++)
            if ((indexed >> axis & 1) == (pass == 0)) order.axis[order.count++] = axis;
    tsr_require(tracer, tsr_compose_transpose(&view, &order));
    return tsr_trace_view(tracer, &selection->tensor, &view);
}

/* How many elements a model takes a mask to select: as many as the other indices or the values imply, or else all. */
static int64_t guess_count(const tsr_selection *selection, const tsr_index_array *mask, const tsr_object *value)
{
    int64_t guess = tsr_shape_count(&mask->array.view->shape);
    for (const tsr_index_array *index = selection->arrays; index < selection->arrays + selection->array_count;
         index++) {
        const tsr_shape *shape = &index->array.view->shape;
        const int64_t length =
            is_mask(index) || shape->ndim == 0 ? tsr_shape_count(shape) : shape->extent[shape->ndim - 1];
        if (length > 1) guess = tsr_min64(guess, length);
    }
    if (!value || selection->array_count > 1) return guess;
    const int ndim = selection->tensor.view->shape.ndim;
    const int axis = tsr_object_shape(value)->ndim - 1 - (ndim - mask->axes - (selection->is_apart ? 0 : mask->axis));
    return axis >= 0 && value->view->shape.extent[axis] > 1 ? tsr_min64(guess, value->view->shape.extent[axis]) : guess;
}

/* Masks flush, so all become positions before any reference is made. `value` may be NULL. */
static tsr_keys keys_of(tsr_tracer *tracer, const tsr_selection *selection, const tsr_object *table,
                        const tsr_object *value)
{
    tsr_object arrays[TSR_MAX_NDIM];
    tsr_subscript subscripts[TSR_MAX_NDIM];
    for (int i = 0; i < selection->array_count; i++) {
        const tsr_index_array *index = &selection->arrays[i];
        arrays[i] =
            is_mask(index) ? compress(tracer, &index->array, NULL, guess_count(selection, index, value)) : index->array;
        subscripts[i] = (tsr_subscript){NULL, index->axes, is_mask(index) ? TSR_KEYS_ARE_GOOD : index->named_axis};
    }
    for (int i = 0; i < selection->array_count; i++) subscripts[i].keys = tsr_trace_read(tracer, &arrays[i]);
    const int first = selection->is_apart ? 0 : selection->arrays->axis;
    return tsr_compose_keys(&tracer->graph, &table->view->shape, first, selection->array_count, subscripts);
}

/* A mask's positions are a vector, and so have no say in the order. */
static tsr_object with_numpys_strides(tsr_object list, const tsr_selection *selection, tsr_object table,
                                      const tsr_lookup *lookup)
{
    tsr_object arrays[TSR_MAX_NDIM];
    int count = 0;
    for (int i = 0; i < selection->array_count; i++)
        if (!is_mask(&selection->arrays[i])) arrays[count++] = selection->arrays[i].array;
    tsr_view item = *table.view;
    for (int i = 0; i < lookup->count; i++) tsr_view_select(&item, lookup->first, 0);
    table.view = &item;
    return tsr_strides_gathered(list, &table, lookup->first, count, arrays);
}

tsr_object tsr_selection_get(tsr_tracer *tracer, const tsr_selection *selection)
{
    const tsr_index_array *index = selection->arrays;
    const tsr_view *view = selection->tensor.view;
    if (is_mask(index) && index->axes == view->shape.ndim)
        return compress(tracer, &index->array, &selection->tensor, tsr_shape_count(&view->shape));
    const tsr_object table = table_of(tracer, selection);
    const tsr_keys keys = keys_of(tracer, selection, &table, NULL);
    const tsr_ref *list = tsr_compose_gather(&tracer->graph, tsr_trace_read(tracer, &table), &keys);
    return with_numpys_strides(tsr_trace_scalar_result(tracer, list), selection, table, &keys.lookup);
}

bool tsr_selection_is_masked_fill(const tsr_selection *selection, const tsr_object *value)
{
    const tsr_index_array *mask = selection->arrays;
    if (selection->array_count != 1 || !is_mask(mask) || !tsr_is_numeric(value)) return false;
    const tsr_shape *shape = tsr_object_shape(value);
    const int later_axes = selection->tensor.view->shape.ndim - mask->axis - mask->axes;
    return shape->ndim <= later_axes || (shape->ndim <= 1 && tsr_shape_count(shape) == 1);
}

void tsr_selection_fill(tsr_tracer *tracer, const tsr_selection *selection, const tsr_object *value)
{
    const tsr_object *tensor = &selection->tensor;
    const tsr_shape *shape = &tensor->view->shape;
    tsr_ref *mask = tsr_trace_read(tracer, &selection->arrays->array);
    int to[TSR_MAX_NDIM];
    for (int axis = 0; axis < mask->view.shape.ndim; axis++) to[axis] = selection->arrays->axis + axis;
    tsr_view_rearrange(&mask->view, shape, to);
    const tsr_ref *chosen = tsr_fit_value(tracer, value, tensor->dtype, shape, false);
    const tsr_ref *old = tsr_trace_read(tracer, tensor);
    tsr_trace_write(tracer, tensor, tsr_graph_map(&tracer->graph, TSR_OP_WHERE, NULL, mask, chosen, old));
}

typedef struct scattering {
    tsr_op op;
    tsr_keys keys;
    const tsr_ref *list;
} scattering;

static void record_scatter(tsr_graph *graph, const tsr_ref *table, const void *argument)
{
    const scattering *job = argument;
    tsr_compose_scatter(graph, job->op, table, &job->keys, job->list);
}

void tsr_selection_set(tsr_tracer *tracer, const tsr_selection *selection, tsr_op op, const tsr_object *value)
{
    const tsr_object table = table_of(tracer, selection);
    scattering job = {op, .keys = keys_of(tracer, selection, &table, value)};
    job.list = tsr_fit_value(tracer, value, table.dtype, &job.keys.list, op == TSR_OP_CAST);
    tsr_trace_change(tracer, &table, record_scatter, &job);
}

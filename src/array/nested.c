/* Tensors made of nested sequences. */
#include "src/array/operations.h"
#include "src/graph/compose/rearrange.h"

typedef struct survey {
    tsr_tracer *tracer;
    tsr_shape shape;
    bool finds_dtype, has_items, has_tensors;
    tsr_dtype dtype;
} survey;

tsr_shape tsr_nested_shape(tsr_tracer *tracer, const tsr_object *object)
{
    int64_t extent[TSR_MAX_NESTING + TSR_MAX_NDIM];
    int ndim = 0;
    for (; tsr_is_sequence(object); object = object->items) {
        extent[ndim++] = object->count;
        if (object->count == 0) break;
    }
    const tsr_shape *rest = tsr_object_shape(object);
    for (int i = 0; i < rest->ndim; i++) extent[ndim++] = rest->extent[i];
    tsr_shape shape;
    tsr_require(tracer, tsr_shape_read(ndim, extent, &shape));
    return shape;
}

static void inspect(survey *found, const tsr_object *object, int axis)
{
    const tsr_shape *shape = &found->shape;
    bool fits = true;
    if (tsr_is_sequence(object)) {
        fits = axis < shape->ndim && object->count == shape->extent[axis] &&
               (object->count > 0 || axis + 1 == shape->ndim);
        for (int i = 0; fits && i < object->count; i++) inspect(found, &object->items[i], axis + 1);
    } else {
        const tsr_object item = (found->finds_dtype ? tsr_to_strong : tsr_to_operand)(found->tracer, object);
        const tsr_shape *own = tsr_object_shape(&item);
        fits = axis + own->ndim == shape->ndim;
        for (int i = 0; fits && i < own->ndim; i++) fits = own->extent[i] == shape->extent[axis + i];
        if (found->finds_dtype) found->dtype = found->has_items ? tsr_promote(found->dtype, item.dtype) : item.dtype;
        found->has_items = true;
        found->has_tensors |= item.kind == TSR_OBJECT_TENSOR;
    }
    if (!fits)
        tsr_refuse(found->tracer, TSR_ERR_SHAPE, "the nested lists are ragged: not all fit the shape %s of the first",
                   tsr_shape_text(shape).text);
}

/* Write the numbers in row-major order, and return where the next element goes. */
static char *pack(const survey *found, const tsr_object *object, char *elements)
{
    if (!tsr_is_sequence(object)) {
        const tsr_element element = tsr_to_element(found->tracer, object, found->dtype);
        return mempcpy(elements, &element, tsr_dtype_size(found->dtype));
    }
    for (int i = 0; i < object->count; i++) elements = pack(found, &object->items[i], elements);
    return elements;
}

static const tsr_ref *stack_items(const survey *found, const tsr_object *object)
{
    tsr_graph *graph = &found->tracer->graph;
    if (!tsr_is_sequence(object)) return tsr_to_ref(found->tracer, object, found->dtype, NULL);
    if (object->count == 0) return tsr_compose_number(graph, found->dtype, tsr_number_int(0), &(tsr_shape){.ndim = 1});
    const tsr_ref **parts = TSR_NEW(&graph->arena, const tsr_ref *, object->count);
    for (int i = 0; i < object->count; i++) parts[i] = stack_items(found, &object->items[i]);
    return tsr_compose_stack(graph, object->count, parts, 0);
}

static bool holds_tensor(const tsr_object *object)
{
    for (int i = 0; tsr_is_sequence(object) && i < object->count; i++)
        if (holds_tensor(&object->items[i])) return true;
    return object->kind == TSR_OBJECT_TENSOR;
}

static void check_part_count(tsr_tracer *tracer, int count)
{
    if (count > TSR_MAX_PARTS)
        tsr_refuse(tracer, TSR_ERR_PROGRAM,
                   "one tensor would be joined from %d parts, over the limit of %d; assign them to slices in a loop",
                   count, TSR_MAX_PARTS);
}

void tsr_check_parts(tsr_tracer *tracer, const tsr_object *sequence)
{
    int count = sequence->count;
    for (const tsr_object *item = sequence->items; item < sequence->items + sequence->count; item++)
        if (tsr_is_sequence(item) && holds_tensor(item)) count += item->weight;
    check_part_count(tracer, count);
}

tsr_object tsr_tensor_of_nested(tsr_tracer *tracer, const tsr_object *object, const tsr_dtype *dtype)
{
    survey found = {tracer, tsr_nested_shape(tracer, object), .finds_dtype = !dtype,
                    .dtype = dtype ? *dtype : TSR_FLOAT64};
    inspect(&found, object, 0);
    if (found.has_tensors && tsr_is_sequence(object)) check_part_count(tracer, object->weight);
    if (found.has_tensors || found.shape.ndim == 0) return tsr_trace_result(tracer, stack_items(&found, object));
    char *elements =
        tsr_arena_alloc(&tracer->scratch, (size_t)tsr_shape_count(&found.shape), tsr_dtype_size(found.dtype));
    pack(&found, object, elements);
    return tsr_trace_result(tracer, tsr_graph_literal(&tracer->graph, found.dtype, &found.shape, elements));
}

/* Tuples and lists. Neither can be changed, so they differ only in how they print and index tensors. */
#include "src/array/operations.h"

void tsr_check_weight(tsr_tracer *tracer, tsr_integer weight)
{
    if (weight > TSR_MAX_ITEMS)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "a tuple or list has more items than the limit of %d; use a tensor",
                   TSR_MAX_ITEMS);
}

void tsr_check_depth(tsr_tracer *tracer, int depth)
{
    if (depth >= TSR_MAX_NESTING)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "tuples or lists are nested deeper than the limit of %d", TSR_MAX_NESTING);
}

static tsr_object *new_items(tsr_tracer *tracer, tsr_integer count)
{
    tsr_check_weight(tracer, count);
    return TSR_NEW(&tracer->scratch, tsr_object, count);
}

/* Make a sequence of these very items, which are not copied. */
static tsr_object enclose(tsr_tracer *tracer, tsr_object_kind kind, int count, const tsr_object *items)
{
    int64_t weight = count;
    int depth = 0;
    for (int i = 0; i < count; i++) {
        if (!tsr_has_items(&items[i])) continue;
        weight += items[i].weight;
        if (items[i].depth > depth) depth = items[i].depth;
    }
    tsr_check_weight(tracer, weight);
    tsr_check_depth(tracer, depth);
    return (tsr_object){.kind = kind, .count = count, .items = items, .weight = (int)weight, .depth = depth + 1};
}

tsr_object tsr_sequence_make(tsr_tracer *tracer, tsr_object_kind kind, int count, const tsr_object *items)
{
    return enclose(tracer, kind, count, tsr_arena_copy(&tracer->scratch, items, (size_t)count * sizeof *items));
}

tsr_object tsr_sequence_of_integers(tsr_tracer *tracer, int count, const int64_t *values)
{
    tsr_object *items = new_items(tracer, count);
    for (int i = 0; i < count; i++) items[i] = tsr_object_int(values[i]);
    return enclose(tracer, TSR_OBJECT_TUPLE, count, items);
}

tsr_object tsr_sequence_of(tsr_tracer *tracer, const tsr_object *object)
{
    if (tsr_is_sequence(object)) return *object;
    if (tsr_object_shape(object)->ndim == 0)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "expected a sequence, not %s", tsr_object_describe(object).text);
    const int64_t count = object->view->shape.extent[0];
    tsr_object *rows = new_items(tracer, count);
    for (int i = 0; i < count; i++) {
        const tsr_object position = tsr_object_int(i);
        rows[i] = tsr_index_get(tracer, object, &position);
    }
    return tsr_trace_keep(tracer, enclose(tracer, TSR_OBJECT_TUPLE, (int)count, rows));
}

tsr_object tsr_sequence_index(tsr_tracer *tracer, const tsr_object *sequence, const tsr_object *index)
{
    if (index->kind != TSR_OBJECT_SLICE) {
        const int64_t position = tsr_to_int64(tracer, index, "the index of a tuple or list");
        if (position < -sequence->count || position >= sequence->count)
            tsr_refuse(tracer, TSR_ERR_SHAPE, "index %lld is out of range for %s of %d items", (long long)position,
                       tsr_object_describe(sequence).text, sequence->count);
        return sequence->items[position < 0 ? position + sequence->count : position];
    }
    tsr_view view = tsr_view_whole(&(tsr_shape){1, {sequence->count}});
    tsr_require(tracer, tsr_compose_slice(&view, 0, tsr_to_slice(tracer, index)));
    const int count = (int)view.shape.extent[0];
    tsr_object *items = new_items(tracer, count);
    for (int i = 0; i < count; i++) items[i] = sequence->items[view.offset[0] + i * view.step[0]];
    return enclose(tracer, sequence->kind, count, items);
}

static tsr_object repeat(tsr_tracer *tracer, const tsr_object *sequence, const tsr_object *times)
{
    const int64_t repeats = tsr_max64(tsr_to_int64(tracer, times, "what multiplies a tuple or list"), 0);
    tsr_object *items = new_items(tracer, (tsr_integer)sequence->count * repeats);
    const int count = (int)(sequence->count * repeats);
    for (int i = 0; i < count; i++) items[i] = sequence->items[i % sequence->count];
    return enclose(tracer, sequence->kind, count, items);
}

tsr_object tsr_sequence_arithmetic(tsr_tracer *tracer, int op, const tsr_object *a, const tsr_object *b)
{
    if (op == TSR_OP_MULTIPLY) return tsr_is_sequence(a) ? repeat(tracer, a, b) : repeat(tracer, b, a);
    if (op != TSR_OP_ADD || a->kind != b->kind)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "the operator %s does not take %s and %s; make an array() first",
                   tsr_operator_text(op), tsr_object_describe(a).text, tsr_object_describe(b).text);
    const int count = a->count + b->count;
    tsr_object *items = new_items(tracer, count);
    for (int i = 0; i < count; i++) items[i] = i < a->count ? a->items[i] : b->items[i - a->count];
    return enclose(tracer, a->kind, count, items);
}

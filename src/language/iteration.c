/* What a `for` goes through. An iterator only describes its items, so any of them can be made from its position. */
#include "src/language/machine.h"

/* An iterator's first item is one of these, and its arguments follow. */
enum iterator { RANGE, ENUMERATE, ZIP, REVERSED };
enum { RANGE_START = 1, RANGE_STEP, RANGE_LENGTH };
enum { ENUMERATED = 1, ENUMERATE_START };

static enum iterator kind_of(const tsr_object *iterator)
{
    return (enum iterator)iterator->items[0].integer;
}

bool tsr_is_range(const tsr_object *object)
{
    return object->kind == TSR_OBJECT_ITERATOR && kind_of(object) == RANGE;
}

void tsr_refuse_iterator(tsr_tracer *tracer, const tsr_object *object)
{
    if (object->kind == TSR_OBJECT_ITERATOR && !tsr_is_range(object))
        tsr_refuse(tracer, TSR_ERR_PROGRAM,
                   "what enumerate, zip or reversed gives cannot be kept; loop over it, or make a list() of it");
}

tsr_integer tsr_iterable_length(tsr_tracer *tracer, const tsr_object *iterable)
{
    const tsr_object plain = tsr_list_items(iterable);
    if (tsr_is_sequence(&plain)) return plain.count;
    if (tsr_object_shape(&plain)->ndim > 0) return plain.view->shape.extent[0];
    if (plain.kind != TSR_OBJECT_ITERATOR)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "%s has no items to go through", tsr_object_describe(&plain).text);
    if (kind_of(&plain) == RANGE) return plain.items[RANGE_LENGTH].integer;
    if (kind_of(&plain) == REVERSED) return plain.items[2].integer;
    tsr_integer shortest = plain.count > 1 ? tsr_iterable_length(tracer, &plain.items[1]) : 0;
    for (int i = 2; kind_of(&plain) == ZIP && i < plain.count; i++) {
        const tsr_integer length = tsr_iterable_length(tracer, &plain.items[i]);
        if (length < shortest) shortest = length;
    }
    return shortest;
}

/* start + step * position, which moves with the position. */
static tsr_object scaled(const tsr_object *position, tsr_integer start, tsr_integer step)
{
    tsr_object number = *position;
    number.integer = start + step * position->integer;
    number.pace *= (unsigned)step;
    return number;
}

static tsr_object item_of_sequence(tsr_tracer *tracer, const tsr_object *sequence, const tsr_object *position)
{
    tsr_object item = sequence->items[position->integer];
    if (position->loop_depth == 0) return item;
    tracer->loops.is_plain = false;
    if (item.kind != TSR_OBJECT_TENSOR) item.loop_depth = position->loop_depth;
    if (item.kind == TSR_OBJECT_NUMBER) item.pace = position->pace + 1;
    return item;
}

static tsr_object item_of_zip(tsr_tracer *tracer, const tsr_object *iterator, const tsr_object *position)
{
    const int count = iterator->count - 1;
    tsr_object *items = TSR_NEW(&tracer->scratch, tsr_object, count);
    const bool enumerates = kind_of(iterator) == ENUMERATE;
    if (enumerates) {
        items[0] = scaled(position, iterator->items[ENUMERATE_START].integer, 1);
        items[1] = tsr_iterable_item(tracer, &iterator->items[ENUMERATED], position);
    }
    for (int i = 0; !enumerates && i < count; i++)
        items[i] = tsr_iterable_item(tracer, &iterator->items[1 + i], position);
    tsr_object tuple = tsr_sequence_make(tracer, TSR_OBJECT_TUPLE, count, items);
    tuple.loop_depth = position->loop_depth;
    return tuple;
}

tsr_object tsr_iterable_item(tsr_tracer *tracer, const tsr_object *iterable, const tsr_object *position)
{
    const tsr_object plain = tsr_list_items(iterable);
    if (tsr_is_sequence(&plain)) return item_of_sequence(tracer, &plain, position);
    if (plain.kind == TSR_OBJECT_TENSOR) return tsr_index_get(tracer, &plain, position);
    if (kind_of(&plain) == RANGE)
        return scaled(position, plain.items[RANGE_START].integer, plain.items[RANGE_STEP].integer);
    if (kind_of(&plain) != REVERSED) return item_of_zip(tracer, &plain, position);
    const tsr_object from_end = scaled(position, plain.items[2].integer - 1, -1);
    return tsr_iterable_item(tracer, &plain.items[1], &from_end);
}

tsr_object tsr_iterable_collect(tsr_tracer *tracer, const tsr_object *iterable, tsr_object_kind kind)
{
    const tsr_integer length = tsr_iterable_length(tracer, iterable);
    tsr_check_weight(tracer, length);
    tsr_object *items = TSR_NEW(&tracer->scratch, tsr_object, length);
    tsr_integer weight = length;
    for (int i = 0; i < length; i++) {
        const tsr_object position = tsr_object_int(i);
        items[i] = tsr_iterable_item(tracer, iterable, &position);
        weight += tsr_has_items(&items[i]) ? items[i].weight : 0;
        tsr_check_weight(tracer, weight);
    }
    return tsr_sequence_make(tracer, kind, (int)length, items);
}

void tsr_expand_ranges(tsr_tracer *tracer, tsr_object *object)
{
    if (tsr_is_range(object)) {
        const uint8_t loop_depth = object->loop_depth, origin = object->origin;
        *object = tsr_iterable_collect(tracer, object, TSR_OBJECT_LIST);
        object->loop_depth = loop_depth;
        object->origin = origin;
        return;
    }
    bool has_range = false;
    for (int i = 0; object->kind == TSR_OBJECT_TUPLE && i < object->count; i++)
        has_range |= tsr_is_range(&object->items[i]);
    if (!has_range) return;
    tsr_object *items = tsr_arena_copy(&tracer->scratch, object->items, (size_t)object->count * sizeof *items);
    for (int i = 0; i < object->count; i++) {
        tsr_expand_ranges(tracer, &items[i]);
        tsr_check_weight(tracer, object->weight += tsr_has_items(&items[i]) ? items[i].weight : 0);
    }
    object->items = items;
}

#define ITERATOR(tracer, kind, ...)                                                                                    \
    tsr_sequence_make(tracer, TSR_OBJECT_ITERATOR, TSR_OBJECTS(tsr_object_int(kind), __VA_ARGS__))

static tsr_object call_range(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    int64_t bounds[3] = {0, 0, 1};
    for (int i = 0; i < 3; i++)
        if (arguments->at[i])
            bounds[i == 0 && !arguments->at[1] ? 1 : i] =
                tsr_to_int64(tracer, arguments->at[i], "an argument of range");
    const tsr_integer start = bounds[0], stop = bounds[1], step = bounds[2];
    if (step == 0) tsr_refuse(tracer, TSR_ERR_PROGRAM, "the step of range cannot be zero");
    const tsr_integer distance = step > 0 ? stop - start : start - stop, stride = step > 0 ? step : -step;
    const tsr_integer length = distance > 0 ? (distance - 1) / stride + 1 : 0;
    return ITERATOR(tracer, RANGE, tsr_object_int(start), tsr_object_int(step), tsr_object_int(length));
}

static tsr_object call_enumerate(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const int64_t start = arguments->at[1] ? tsr_to_int64(tracer, arguments->at[1], "start") : 0;
    tsr_iterable_length(tracer, arguments->at[0]);
    return ITERATOR(tracer, ENUMERATE, *arguments->at[0], tsr_object_int(start));
}

static tsr_object call_reversed(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *sequence = arguments->at[0];
    tsr_refuse_iterator(tracer, sequence);
    return ITERATOR(tracer, REVERSED, *sequence, tsr_object_int(tsr_iterable_length(tracer, sequence)));
}

static tsr_object call_zip(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *given = arguments->at[0];
    const bool is_strict = arguments->at[1] && tsr_python_truth(tracer, arguments->at[1]);
    tsr_object *items = TSR_NEW(&tracer->scratch, tsr_object, given->count + 1);
    items[0] = tsr_object_int(ZIP);
    for (int i = 0; i < given->count; i++) {
        const tsr_integer length = tsr_iterable_length(tracer, &given->items[i]);
        const tsr_integer first = tsr_iterable_length(tracer, given->items);
        if (is_strict && length != first)
            tsr_refuse(tracer, TSR_ERR_SHAPE, "argument %d has %s items, but the first has %s", i + 1,
                       tsr_integer_text(length).text, tsr_integer_text(first).text);
        items[1 + i] = given->items[i];
    }
    return tsr_sequence_make(tracer, TSR_OBJECT_ITERATOR, given->count + 1, items);
}

static tsr_object call_len(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object object = tsr_list_items(arguments->at[0]);
    if (!tsr_is_sequence(&object) && !tsr_is_range(&object) && tsr_object_shape(&object)->ndim == 0)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "%s has no length", tsr_object_describe(&object).text);
    return tsr_object_int(tsr_iterable_length(tracer, &object));
}

/* The variant is the kind of the result. */
static tsr_object call_collect(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object nothing = {.kind = TSR_OBJECT_TUPLE};
    return tsr_iterable_collect(tracer, arguments->at[0] ? arguments->at[0] : &nothing,
                                (tsr_object_kind)arguments->variant);
}

enum { BUILT_IN = TSR_FORM_FUNCTION | TSR_FORM_PYTHON };

const tsr_function tsr_iteration_functions[] = {
    {"range", BUILT_IN, TSR_SENDS_NOTHING, call_range, 0, 1, {"start", "stop", "step"}},
    {"enumerate", BUILT_IN, TSR_SENDS_NOTHING, call_enumerate, 0, 1, {"iterable", "start"}},
    {"zip", BUILT_IN, TSR_SENDS_NOTHING, call_zip, 0, 0, {"*", "strict"}},
    {"reversed", BUILT_IN, TSR_SENDS_NOTHING, call_reversed, 0, 1, {"sequence"}},
    {"len", BUILT_IN, TSR_SENDS_NOTHING, call_len, 0, 1, {"object"}},
    {"list", BUILT_IN, TSR_SENDS_NOTHING, call_collect, TSR_OBJECT_LIST, 0, {"iterable"}},
    {"tuple", BUILT_IN, TSR_SENDS_NOTHING, call_collect, TSR_OBJECT_TUPLE, 0, {"iterable"}},
    {0},
};
TSR_REGISTER_FUNCTIONS(tsr_iteration_functions);

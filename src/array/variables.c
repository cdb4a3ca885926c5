/* Variables. Each owns a flat copy of its value, in memory that later assignments use again. */
#include <stdlib.h>

#include "src/array/tracer.h"

#define ALIGNED(bytes) (((bytes) + _Alignof(tsr_object) - 1) / _Alignof(tsr_object) * _Alignof(tsr_object))
enum { VIEW_BYTES = ALIGNED(sizeof(tsr_view)) };

size_t tsr_object_bytes(const tsr_object *object)
{
    if (object->kind == TSR_OBJECT_STRING) return ALIGNED((size_t)object->count);
    size_t bytes = object->kind == TSR_OBJECT_TENSOR ? VIEW_BYTES : 0;
    for (int i = 0; tsr_has_items(object) && i < object->count; i++)
        bytes += sizeof *object + tsr_object_bytes(&object->items[i]);
    return bytes;
}

tsr_object tsr_object_flatten(const tsr_object *object, char **memory)
{
    tsr_object copy = *object;
    if (object->kind == TSR_OBJECT_TENSOR) {
        copy.view = memcpy(*memory, object->view, sizeof *object->view);
        copy.is_temporary = false;
        *memory += VIEW_BYTES;
    } else if (object->kind == TSR_OBJECT_STRING && object->count > 0) {
        copy.text = memcpy(*memory, object->text, (size_t)object->count);
        *memory += tsr_object_bytes(object);
    } else if (tsr_has_items(object) && object->count > 0) {
        tsr_object *items = (void *)*memory;
        *memory += (size_t)object->count * sizeof *items;
        for (int i = 0; i < object->count; i++) items[i] = tsr_object_flatten(&object->items[i], memory);
        copy.items = items;
    }
    return copy;
}

tsr_object tsr_object_detach(tsr_tracer *tracer, const tsr_object *object)
{
    char *memory = tsr_arena_alloc(&tracer->scratch, tsr_object_bytes(object), 1);
    return tsr_object_flatten(object, &memory);
}

void tsr_variables_extend(tsr_tracer *tracer, int count)
{
    if (count > tracer->variables.capacity) {
        tsr_variable *moved = tsr_trace_allocate(tracer, 2 * (size_t)count * sizeof *moved);
        for (int i = 0; i < tracer->variables.count; i++) moved[i] = tracer->variables.at[i];
        free(tracer->variables.at);
        tracer->variables.at = moved;
        tracer->variables.capacity = 2 * count;
    }
    while (tracer->variables.count < count) tracer->variables.at[tracer->variables.count++] = (tsr_variable){0};
}

static void swap_slots(tsr_owned_object *a, tsr_owned_object *b)
{
    const tsr_owned_object first = *a;
    *a = *b;
    *b = first;
}

static void empty_slot(tsr_tracer *tracer, tsr_owned_object *slot)
{
    tsr_trace_hold(tracer, &slot->object, -1);
    slot->object.kind = TSR_OBJECT_UNSET;
}

void tsr_variable_forget(tsr_tracer *tracer, int name)
{
    tsr_variable *variable = &tracer->variables.at[name];
    if (!variable->given) {
        empty_slot(tracer, &variable->slot);
        return;
    }
    variable->given = false;
    swap_slots(&variable->slot, &variable->displaced);
    variable->next_displaced = tracer->first_displaced;
    tracer->first_displaced = name + 1;
}

void tsr_variables_swap(tsr_tracer *tracer, int first, int second)
{
    tsr_variable *variables = tracer->variables.at;
    const tsr_variable held = variables[first];
    variables[first] = variables[second];
    variables[second] = held;
}

static void make_room(tsr_tracer *tracer, tsr_owned_object *slot, size_t bytes)
{
    if (slot->memory && bytes <= slot->capacity) return;
    const size_t capacity = bytes > VIEW_BYTES ? bytes : VIEW_BYTES;
    char *memory = tsr_trace_allocate(tracer, capacity);
    free(slot->memory);
    *slot = (tsr_owned_object){.memory = memory, .capacity = capacity};
}

void tsr_variable_reserve(tsr_tracer *tracer, int name)
{
    make_room(tracer, &tracer->variables.at[name].displaced, 0);
    make_room(tracer, &tracer->spare, 0);
}

void tsr_variable_assign(tsr_tracer *tracer, int name, const tsr_object *value)
{
    /* The value may lie in the variable's own memory, so it goes to the spare slot first. */
    tsr_owned_object *spare = &tracer->spare;
    tsr_variable *variable = &tracer->variables.at[name];
    make_room(tracer, spare, tsr_object_bytes(value));
    make_room(tracer, variable->given ? &variable->displaced : &variable->slot, 0); /* It becomes the next spare. */
    char *next = spare->memory;
    spare->object = tsr_object_flatten(value, &next);
    tsr_trace_hold(tracer, &spare->object, 1);
    tsr_variable_forget(tracer, name);
    swap_slots(&variable->slot, spare);
}

void tsr_variables_commit(tsr_tracer *tracer)
{
    while (tracer->first_displaced) {
        tsr_variable *variable = &tracer->variables.at[tracer->first_displaced - 1];
        tracer->first_displaced = variable->next_displaced;
        empty_slot(tracer, &variable->displaced);
    }
}

/* Say whether an object outlasts a failure. Ranks may have appended different items to a list, so that does not. */
static bool recover_object(tsr_tracer *tracer, const tsr_object *object)
{
    bool survives = object->kind != TSR_OBJECT_SHARED_LIST;
    for (int i = 0; tsr_has_items(object) && i < object->count; i++)
        survives &= recover_object(tracer, &object->items[i]);
    if (object->kind == TSR_OBJECT_GENERATOR) tsr_generator_recover(tracer, &object->mutable->generator);
    return survives && (object->kind != TSR_OBJECT_TENSOR || tsr_sharing_recover(tracer, object->buffer));
}

void tsr_variables_recover(tsr_tracer *tracer)
{
    for (int i = 0; i < tracer->variables.count; i++) {
        tsr_variable *variable = &tracer->variables.at[i];
        const bool restores = variable->displaced.object.kind != TSR_OBJECT_UNSET;
        if (restores || !recover_object(tracer, &variable->slot.object)) empty_slot(tracer, &variable->slot);
        if (!restores) continue;
        swap_slots(&variable->slot, &variable->displaced);
        variable->given = true;
    }
    tracer->first_displaced = 0;
    tsr_generator_recover(tracer, &tracer->generator);
}

void tsr_variables_drop_assigned(tsr_tracer *tracer)
{
    for (int i = 0; i < tracer->variables.count; i++)
        if (!tracer->variables.at[i].given) empty_slot(tracer, &tracer->variables.at[i].slot);
}

static void trim_slot(tsr_owned_object *slot)
{
    if (slot->object.kind == TSR_OBJECT_UNSET) {
        free(slot->memory);
        *slot = (tsr_owned_object){0};
    } else {
        const size_t bytes = tsr_object_bytes(&slot->object);
        slot->capacity = bytes > VIEW_BYTES ? bytes : VIEW_BYTES;
    }
}

void tsr_variables_trim(tsr_tracer *tracer)
{
    for (int i = 0; i < tracer->variables.count; i++) {
        trim_slot(&tracer->variables.at[i].slot);
        trim_slot(&tracer->variables.at[i].displaced);
    }
    trim_slot(&tracer->spare);
}

void tsr_variables_free(tsr_tracer *tracer)
{
    for (int i = 0; i < tracer->variables.count; i++) {
        tsr_variable *variable = &tracer->variables.at[i];
        empty_slot(tracer, &variable->slot);
        empty_slot(tracer, &variable->displaced);
        free(variable->slot.memory);
        free(variable->displaced.memory);
    }
    free(tracer->spare.memory);
    free(tracer->variables.at);
}

/* Variables. Each owns a flat copy of its value, in memory that later assignments use again. */
#include <stdlib.h>

#include "src/language/machine.h"

enum { VIEW_BYTES = (sizeof(tsr_view) + _Alignof(tsr_object) - 1) / _Alignof(tsr_object) * _Alignof(tsr_object) };

static size_t measure(const tsr_object *object)
{
    size_t bytes = object->kind == TSR_OBJECT_TENSOR ? VIEW_BYTES : 0;
    for (int i = 0; tsr_has_items(object) && i < object->count; i++)
        bytes += sizeof *object + measure(&object->items[i]);
    return bytes;
}

/* Copy what `object` points to into `*memory`, which moves on. */
static tsr_object flatten(const tsr_object *object, char **memory)
{
    tsr_object copy = *object;
    if (object->kind == TSR_OBJECT_TENSOR) {
        copy.view = memcpy(*memory, object->view, sizeof *object->view);
        *memory += VIEW_BYTES;
    } else if (tsr_has_items(object) && object->count > 0) {
        tsr_object *items = (void *)*memory;
        *memory += (size_t)object->count * sizeof *items;
        for (int i = 0; i < object->count; i++) items[i] = flatten(&object->items[i], memory);
        copy.items = items;
    }
    return copy;
}

tsr_object tsr_object_detach(tsr_program *program, const tsr_object *object)
{
    char *memory = tsr_arena_alloc(&program->scratch, measure(object), 1);
    return flatten(object, &memory);
}

static void swap_slots(tsr_slot *a, tsr_slot *b)
{
    const tsr_slot first = *a;
    *a = *b;
    *b = first;
}

static void empty_slot(tsr_program *program, tsr_slot *slot)
{
    tsr_trace_hold(program, &slot->object, -1);
    slot->object.kind = TSR_OBJECT_UNSET;
}

void tsr_variable_forget(tsr_program *program, int name)
{
    tsr_variable *variable = &program->variables.at[name];
    if (!variable->given) {
        empty_slot(program, &variable->slot);
        return;
    }
    variable->given = false;
    swap_slots(&variable->slot, &variable->displaced);
    variable->next_displaced = program->first_displaced;
    program->first_displaced = name + 1;
}

void tsr_variables_swap(tsr_program *program, int first, int second)
{
    tsr_variable *variables = program->variables.at;
    const tsr_variable held = variables[first];
    variables[first] = variables[second];
    variables[second] = held;
}

static void make_room(tsr_program *program, tsr_slot *slot, size_t bytes)
{
    if (slot->memory && bytes <= slot->capacity) return;
    const size_t capacity = bytes > VIEW_BYTES ? bytes : VIEW_BYTES;
    char *memory = tsr_trace_allocate(program, capacity);
    free(slot->memory);
    *slot = (tsr_slot){.memory = memory, .capacity = capacity};
}

void tsr_variable_reserve(tsr_program *program, int name)
{
    make_room(program, &program->variables.at[name].displaced, 0);
    make_room(program, &program->spare, 0);
}

void tsr_variable_assign(tsr_program *program, int name, const tsr_object *value)
{
    /* The value may lie in the variable's own memory, so it goes to the spare slot first. */
    tsr_slot *spare = &program->spare;
    tsr_variable *variable = &program->variables.at[name];
    make_room(program, spare, measure(value));
    make_room(program, variable->given ? &variable->displaced : &variable->slot, 0); /* which becomes the next spare */
    char *next = spare->memory;
    spare->object = flatten(value, &next);
    tsr_trace_hold(program, &spare->object, 1);
    tsr_variable_forget(program, name);
    swap_slots(&variable->slot, spare);
}

void tsr_variables_commit(tsr_program *program)
{
    while (program->first_displaced) {
        tsr_variable *variable = &program->variables.at[program->first_displaced - 1];
        program->first_displaced = variable->next_displaced;
        empty_slot(program, &variable->displaced);
    }
}

static bool is_computed(const tsr_object *object)
{
    for (int i = 0; tsr_has_items(object) && i < object->count; i++)
        if (!is_computed(&object->items[i])) return false;
    return object->kind != TSR_OBJECT_TENSOR || object->buffer->store;
}

void tsr_variables_recover(tsr_program *program)
{
    for (int i = 0; i < program->variables.count; i++) {
        tsr_variable *variable = &program->variables.at[i];
        const bool restores = variable->displaced.object.kind != TSR_OBJECT_UNSET;
        if (restores || !is_computed(&variable->slot.object)) empty_slot(program, &variable->slot);
        if (!restores) continue;
        swap_slots(&variable->slot, &variable->displaced);
        variable->given = true;
    }
    program->first_displaced = 0;
}

void tsr_variables_drop_assigned(tsr_program *program)
{
    for (int i = 0; i < program->variables.count; i++) {
        tsr_variable *variable = &program->variables.at[i];
        if (!variable->given) empty_slot(program, &variable->slot);
        if (variable->slot.object.kind == TSR_OBJECT_TENSOR) tsr_sharing_leave(program, variable->slot.object.buffer);
    }
}

static void trim_slot(tsr_slot *slot)
{
    if (slot->object.kind == TSR_OBJECT_UNSET) {
        free(slot->memory);
        *slot = (tsr_slot){0};
    } else {
        const size_t bytes = measure(&slot->object);
        slot->capacity = bytes > VIEW_BYTES ? bytes : VIEW_BYTES;
    }
}

void tsr_variables_trim(tsr_program *program)
{
    for (int i = 0; i < program->variables.count; i++) {
        trim_slot(&program->variables.at[i].slot);
        trim_slot(&program->variables.at[i].displaced);
    }
    trim_slot(&program->spare);
}

void tsr_variables_free(tsr_program *program)
{
    for (int i = 0; i < program->variables.count; i++) {
        tsr_variable *variable = &program->variables.at[i];
        empty_slot(program, &variable->slot);
        empty_slot(program, &variable->displaced);
        free(variable->slot.memory);
        free(variable->displaced.memory);
    }
    free(program->spare.memory);
}

/* An id has the handle's generation in its upper half, and its variable's number plus 1 in the lower. */
#include "src/array/handles.h"

#include <stdlib.h>

/* None holds nothing, so it needs no variable and no release. */
#define NONE_ID UINT64_MAX

static uint64_t id_of(const tsr_handles *handles, int variable)
{
    return (uint64_t)handles->at[variable].generation << 32 | (uint32_t)(variable + 1);
}

static void add_free_handle(tsr_handles *handles)
{
    tsr_tracer *tracer = &handles->tracer;
    const int count = tracer->variables.count;
    tracer->grew = true;
    tsr_handle *moved = realloc(handles->at, ((size_t)count + 1) * sizeof *moved);
    if (!moved) tsr_refuse(tracer, TSR_ERR_MEMORY, "out of memory for a handle");
    handles->at = moved;
    handles->at[count] = (tsr_handle){0};
    tsr_variables_extend(tracer, count + 1);
    handles->first_free = count + 1;
}

uint64_t tsr_handle_create(tsr_handles *handles, const tsr_object *value, tsr_handle flags)
{
    if (value->kind == TSR_OBJECT_NONE) return NONE_ID;
    if (!handles->first_free) add_free_handle(handles);
    const int variable = handles->first_free - 1;
    tsr_variable_assign(&handles->tracer, variable, value);
    tsr_handle *handle = &handles->at[variable];
    handles->first_free = handle->next_free;
    flags.generation = handle->generation;
    flags.batch = handles->batch + 1;
    *handle = flags;
    return id_of(handles, variable);
}

const tsr_handle *tsr_handle_find(const tsr_handles *handles, uint64_t id)
{
    const uint32_t variable = (uint32_t)id - 1;
    if (variable >= (uint32_t)handles->tracer.variables.count) return NULL;
    return handles->at[variable].generation == id >> 32 ? &handles->at[variable] : NULL;
}

tsr_object tsr_handle_value(const tsr_handles *handles, uint64_t id)
{
    const tsr_handle *handle = tsr_handle_find(handles, id);
    if (handle) return handles->tracer.variables.at[handle - handles->at].slot.object;
    return (tsr_object){.kind = id == NONE_ID ? TSR_OBJECT_NONE : TSR_OBJECT_UNSET};
}

void tsr_handle_release(tsr_handles *handles, uint64_t id)
{
    const tsr_handle *handle = tsr_handle_find(handles, id);
    if (!handle) return;
    const int variable = (int)(handle - handles->at);
    tsr_variable_forget(&handles->tracer, variable);
    handles->at[variable] = (tsr_handle){handle->generation + 1, .next_free = handles->first_free};
    handles->first_free = variable + 1;
}

void tsr_handles_drop_batch(tsr_handles *handles)
{
    for (int i = 0; i < handles->tracer.variables.count; i++)
        if (handles->at[i].batch > handles->batch) tsr_handle_release(handles, id_of(handles, i));
    tsr_trace_discard(&handles->tracer);
}

void tsr_handles_release(tsr_handles *handles)
{
    if (!handles) return;
    tsr_tracer_free(&handles->tracer);
    free(handles->at);
    free(handles);
}

#include "src/device/routine.h"

#include <string.h>

struct routine_step {
    tsr_step step;
    const char *name;
    const void *problem;
    int scalar_count;
    const tsr_scalar *scalars;
    const tsr_routine *routine;
    void *prepared;
};

const tsr_routine *tsr_backend_routine(const tsr_backend *backend, const char *name)
{
    const tsr_routine *const *routine = backend->routines;
    while (*routine && strcmp((*routine)->name, name) != 0) routine++;
    return *routine;
}

/* A routine's scratch and its library's memory come from outside the pool, whose idle buffers may be in their way. */
static tsr_status prepare_routine(struct routine_step *self, tsr_device *device)
{
    const tsr_status status = self->routine->prepare(device->state, self->problem, &self->prepared);
    if (status != TSR_ERR_MEMORY || self->prepared) return status;
    tsr_buffer_trim(device);
    return self->routine->prepare(device->state, self->problem, &self->prepared);
}

static tsr_status prepare_step(tsr_step *step, tsr_device *device)
{
    struct routine_step *self = (struct routine_step *)step;
    self->routine = tsr_backend_routine(device->backend, self->name);
    if (!self->routine)
        return tsr_fail(TSR_ERR_UNSUPPORTED, "the %s backend has no routine for %s; use another device",
                        device->backend->kind, self->name);
    if (self->routine->prepare) TSR_TRY(prepare_routine(self, device));
    return self->routine->scratch_bytes ? tsr_device_count_scratch(device, self->routine->scratch_bytes(self->prepared))
                                        : TSR_OK;
}

static tsr_status run_step(tsr_step *step, tsr_run *run)
{
    const struct routine_step *self = (struct routine_step *)step;
    tsr_element scalars[TSR_MAX_SCALARS];
    for (int i = 0; i < self->scalar_count; i++) scalars[i] = *tsr_run_scalar(run, &self->scalars[i]);
    return self->routine->run(run->device->state, self->problem, self->prepared, run->buffers, scalars);
}

void tsr_step_routine_run(const tsr_step *step, tsr_run *run, const void *problem, const tsr_memory *buffers)
{
    const struct routine_step *self = (const struct routine_step *)step;
    if (run->status == TSR_OK)
        tsr_run_fail(run, self->routine->run(run->device->state, problem, self->prepared, buffers, NULL));
}

static void release_step(tsr_step *step, tsr_device *device)
{
    const struct routine_step *self = (struct routine_step *)step;
    if (self->prepared) self->routine->release(device->state, self->prepared);
}

tsr_step *tsr_step_routine(tsr_arena *arena, const char *name, const void *problem, size_t problem_bytes,
                           int scalar_count, const tsr_scalar *scalars)
{
    static const tsr_step_kind kind = {.prepare = prepare_step, .run = run_step, .release = release_step};
    struct routine_step *self = TSR_NEW(arena, struct routine_step, 1);
    *self = (struct routine_step){
        {.kind = &kind}, name, tsr_arena_copy(arena, problem, problem_bytes), .scalar_count = scalar_count};
    if (scalar_count > 0) self->scalars = tsr_arena_copy(arena, scalars, (size_t)scalar_count * sizeof *scalars);
    return &self->step;
}

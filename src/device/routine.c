#include "src/device/routine.h"

#include <string.h>

struct routine_step {
    tsr_step step;
    const char *name;
    const void *problem;
    const tsr_routine *routine;
    void *prepared;
};

static tsr_status prepare_step(tsr_step *step, tsr_device *device)
{
    struct routine_step *self = (struct routine_step *)step;
    const tsr_routine *const *routine = device->backend->routines;
    while (*routine && strcmp((*routine)->name, self->name) != 0) routine++;
    if (!*routine)
        return tsr_fail(TSR_ERR_UNSUPPORTED, "the %s backend has no routine for %s; use another device",
                        device->backend->kind, self->name);
    self->routine = *routine;
    return self->routine->prepare ? self->routine->prepare(device->state, self->problem, &self->prepared) : TSR_OK;
}

static tsr_status run_step(tsr_step *step, tsr_run *run)
{
    const struct routine_step *self = (struct routine_step *)step;
    return self->routine->run(run->device->state, self->problem, self->prepared, run->buffers);
}

static void release_step(tsr_step *step, tsr_device *device)
{
    const struct routine_step *self = (struct routine_step *)step;
    if (self->prepared) self->routine->release(device->state, self->prepared);
}

tsr_step *tsr_step_routine(tsr_arena *arena, const char *name, const void *problem, size_t problem_bytes)
{
    static const tsr_step_kind kind = {.prepare = prepare_step, .run = run_step, .release = release_step};
    struct routine_step *self = TSR_NEW(arena, struct routine_step, 1);
    *self = (struct routine_step){{.kind = &kind}, name, .problem = tsr_arena_copy(arena, problem, problem_bytes)};
    return &self->step;
}

#include "src/device/executor.h"

#include <stdio.h>

tsr_status tsr_steps_prepare(tsr_step *first, tsr_device *device)
{
    const double start = tsr_observer_now(device->observer);
    for (tsr_step *step = first; step; step = step->next)
        if (step->kind->prepare) TSR_TRY(step->kind->prepare(step, device));
    if (device->backend->build) TSR_TRY(device->backend->build(device->state));
    tsr_observe(device->observer, TSR_ACTIVITY_COMPILING, "generating, loading and waiting for kernels", 0, start);
    return TSR_OK;
}

tsr_status tsr_steps_connect(tsr_step *first, void *owner)
{
    tsr_status status = TSR_OK;
    for (tsr_step *step = first; step; step = step->next) {
        const tsr_status connected = step->kind->connect ? step->kind->connect(step, owner) : TSR_OK;
        if (connected != TSR_OK) status = connected;
    }
    return status;
}

void tsr_run_fail(tsr_run *run, tsr_status status)
{
    if (status == TSR_OK || run->status != TSR_OK) return;
    run->status = status;
    snprintf(run->message, sizeof run->message, "%s", tsr_error_message());
}

/* A device may only have queued the work, so this waits for it. */
static tsr_status run_observed(tsr_step *step, tsr_run *run)
{
    tsr_device *device = run->device;
    const double start = tsr_observer_now(device->observer);
    TSR_TRY(step->kind->run(step, run));
    TSR_TRY(device->backend->finish(device->state));
    tsr_observe(device->observer, step->kind->activity, step->label, step->bytes, start);
    return TSR_OK;
}

tsr_status tsr_steps_run(tsr_step *first, tsr_run *run)
{
    TSR_WHILE_CURRENT(run->device);
    for (tsr_step *step = first; step && !run->is_abandoned; step = step->next)
        if (run->status == TSR_OK || step->kind->communicates)
            tsr_run_fail(run, run->device->observer ? run_observed(step, run) : step->kind->run(step, run));
    return run->status == TSR_OK ? TSR_OK : tsr_fail(run->status, "%s", run->message);
}

void tsr_steps_release(tsr_step *first, tsr_device *device)
{
    for (tsr_step *step = first; step; step = step->next)
        if (step->kind->release) step->kind->release(step, device);
}

struct launch_step {
    tsr_step step;
    tsr_launch launch;
    const tsr_scalar *scalars;
    void *prepared;
    bool continues; /* The step before it is a launch too. */
    void *memo;     /* The backend keeps here what it knows of the series of launches that this one starts. */
};

static struct launch_step *next_launch(const tsr_step *step)
{
    return step->next && step->next->kind == step->kind ? (struct launch_step *)step->next : NULL;
}

static tsr_status prepare_launch(tsr_step *step, tsr_device *device)
{
    struct launch_step *self = (struct launch_step *)step;
    if (next_launch(step)) next_launch(step)->continues = true;
    return device->backend->prepare_launch(device->state, &self->launch, &self->prepared);
}

static tsr_status run_launch(tsr_step *step, tsr_run *run)
{
    struct launch_step *self = (struct launch_step *)step;
    const tsr_backend *backend = run->device->backend;
    tsr_element scalars[TSR_MAX_SCALARS];
    for (int i = 0; i < self->launch.kernel.scalar_count; i++) scalars[i] = *tsr_run_scalar(run, &self->scalars[i]);
    if (backend->hold && !self->continues) backend->hold(run->device->state, &self->memo);
    const tsr_status status = backend->run_launch(run->device->state, self->prepared, run->buffers, scalars);
    if (!backend->submit || (status == TSR_OK && next_launch(step))) return status;
    const tsr_status submitted = backend->submit(run->device->state);
    return status == TSR_OK ? submitted : status;
}

static void release_launch(tsr_step *step, tsr_device *device)
{
    const struct launch_step *self = (struct launch_step *)step;
    if (self->memo) device->backend->forget(device->state, self->memo);
    if (self->prepared) device->backend->release_launch(device->state, self->prepared);
}

uint64_t tsr_launch_bytes(const tsr_launch *launch)
{
    const tsr_code *code = launch->kernel.code;
    uint64_t total = 0;
    for (const tsr_cell *cell = launch->cells; cell < launch->cells + launch->cell_count; cell++)
        for (const tsr_code *line = code; line < code + launch->kernel.code_count; line++) {
            if (line->kind != TSR_CODE_LOAD && line->kind != TSR_CODE_STORE) continue;
            const tsr_access *access = &cell->access[line->slot];
            const tsr_code *first = code;
            while (first->kind != line->kind || cell->access[first->slot].buffer != access->buffer) first++;
            uint64_t bytes = first == line ? tsr_dtype_size(line->dtype) : 0;
            for (int loop = 0; loop < cell->loop_count; loop++)
                bytes *= access->stride[loop] ? (uint64_t)cell->extent[loop] : 1;
            total += bytes;
        }
    return total;
}

tsr_step *tsr_step_launch(tsr_arena *arena, const tsr_launch *launch, const tsr_scalar *scalars)
{
    static const tsr_step_kind kind = {.prepare = prepare_launch, .run = run_launch, .release = release_launch};
    struct launch_step *self = TSR_NEW(arena, struct launch_step, 1);
    self->step.kind = &kind;
    self->step.bytes = tsr_launch_bytes(launch);
    self->launch = *launch;
    self->scalars = tsr_arena_copy(arena, scalars, (size_t)launch->kernel.scalar_count * sizeof *scalars);
    return &self->step;
}

#include "dist/planner/library.h"

#include "src/device/routine.h"

static const char HOST_REMARK[] = ", on the host";

struct staged_buffer {
    tsr_buffer_use use;
    int staging;
    size_t bytes;
};

/* It runs another step on a native device, with copies of that step's buffers. */
struct host_step {
    tsr_step step;
    tsr_step *inner;
    tsr_device *host;
    TSR_LIST(struct staged_buffer) buffers;
    tsr_memory *table; /* The inner step sees this as its run's table. */
};

static tsr_status prepare(tsr_step *step, tsr_device *device)
{
    struct host_step *self = (struct host_step *)step;
    TSR_TRY(tsr_device_host(device, &self->host));
    return tsr_steps_prepare(self->inner, self->host);
}

static tsr_status connect(tsr_step *step, void *owner)
{
    return tsr_steps_connect(((struct host_step *)step)->inner, owner);
}

static char *address_of(tsr_memory memory)
{
    return (char *)memory.base + memory.offset;
}

/* A step that communicates runs even after a failure, and then nothing is copied. */
static tsr_status run_on_host(tsr_step *step, tsr_run *run)
{
    const struct host_step *self = (struct host_step *)step;
    tsr_device *device = run->device;
    const tsr_memory *on_device = run->buffers;
    const struct staged_buffer *first = self->buffers.at, *end = first + self->buffers.count;
    for (const struct staged_buffer *staged = first; staged < end; staged++) {
        const tsr_memory copy = self->table[staged->use.buffer] = on_device[staged->staging];
        if (staged->use.reads && run->status == TSR_OK)
            tsr_run_fail(run, tsr_device_get(device, address_of(copy), on_device[staged->use.buffer], staged->bytes));
    }
    run->device = self->host;
    run->buffers = self->table;
    if (run->status == TSR_OK || step->kind->communicates) tsr_run_fail(run, self->inner->kind->run(self->inner, run));
    run->device = device;
    run->buffers = on_device;
    for (const struct staged_buffer *staged = first; staged < end && run->status == TSR_OK; staged++)
        if (staged->use.writes)
            TSR_TRY(tsr_device_put(device, on_device[staged->use.buffer], address_of(on_device[staged->staging]),
                                   staged->bytes));
    return TSR_OK;
}

static void release(tsr_step *step, tsr_device *device)
{
    const struct host_step *self = (struct host_step *)step;
    tsr_steps_release(self->inner, self->host ? self->host : device);
}

/* Two values may share a buffer, which then has one copy. */
static void stage(tsr_planner *planner, struct host_step *self, tsr_buffer_use use)
{
    for (int i = 0; i < self->buffers.count; i++) {
        tsr_buffer_use *known = &self->buffers.at[i].use;
        if (known->buffer != use.buffer) continue;
        known->reads |= use.reads;
        known->writes |= use.writes;
        return;
    }
    const size_t bytes = planner->buffers.at[use.buffer].bytes;
    const struct staged_buffer staged = {use, tsr_planner_buffer(planner, TSR_SPACE_STAGING, bytes), bytes};
    tsr_planner_use(planner, staged.staging);
    if (use.reads || use.writes) tsr_planner_use(planner, use.buffer);
    (void)TSR_PUSH(planner->keep, self->buffers, staged);
}

static void remark_on_host(tsr_planner *planner)
{
    if (planner->notes.count == 0) return;
    tsr_note *note = &planner->notes.at[planner->notes.count - 1];
    if (!strstr(note->text, HOST_REMARK)) note->text = tsr_arena_format(planner->keep, "%s%s", note->text, HOST_REMARK);
}

static void add_directly(tsr_planner *planner, tsr_step *step, int count, const tsr_buffer_use *uses)
{
    for (int i = 0; i < count; i++) tsr_planner_use(planner, uses[i].buffer);
    tsr_planner_add(planner, step);
}

void tsr_planner_add_on_host(tsr_planner *planner, tsr_step *step, int count, const tsr_buffer_use *uses)
{
    if (planner->backend->is_host) {
        add_directly(planner, step, count, uses);
        return;
    }
    const tsr_step_kind kind = {prepare, connect, run_on_host, release, step->kind->communicates, step->kind->activity};
    struct host_step *self = TSR_NEW(planner->keep, struct host_step, 1);
    self->step = (tsr_step){tsr_arena_copy(planner->keep, &kind, sizeof kind), .bytes = step->bytes};
    self->inner = step;
    self->table = TSR_NEW(planner->keep, tsr_memory, planner->buffers.count);
    for (int i = 0; i < count; i++)
        if (uses[i].buffer >= 0) stage(planner, self, uses[i]);
    remark_on_host(planner);
    tsr_planner_add(planner, &self->step);
}

bool tsr_planner_has_routine(const tsr_planner *planner, const char *name)
{
    return tsr_backend_routine(planner->backend, name) != NULL;
}

void tsr_planner_routine(tsr_planner *planner, const char *name, const void *problem, size_t problem_bytes, int count,
                         const tsr_buffer_use *uses)
{
    tsr_step *step = tsr_step_routine(planner->keep, name, problem, problem_bytes, 0, NULL);
    for (int i = 0; i < count; i++)
        if (uses[i].buffer >= 0)
            step->bytes += (uint64_t)(uses[i].reads + uses[i].writes) * planner->buffers.at[uses[i].buffer].bytes;
    if (tsr_planner_has_routine(planner, name))
        add_directly(planner, step, count, uses);
    else
        tsr_planner_add_on_host(planner, step, count, uses);
    planner->figures.kernels++;
}

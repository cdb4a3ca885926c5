#include "dist/runtime/workspace.h"

#include "src/base/error.h"

void tsr_workspace_drop_work(tsr_workspace *space, tsr_device *device)
{
    tsr_buffer_release(device, space->work, space->work_bytes);
    space->work = NULL;
    space->work_bytes = 0;
}

static void drop_staging(tsr_workspace *space, tsr_device *device)
{
    if (space->staging) device->backend->free_staging(device->state, space->staging, space->staging_bytes);
    space->staging = NULL;
    space->staging_bytes = 0;
}

tsr_status tsr_workspace_grow(tsr_workspace *space, tsr_device *device, size_t work_bytes, size_t staging_bytes)
{
    void *memory = NULL;
    if (work_bytes > space->work_bytes) {
        tsr_workspace_drop_work(space, device);
        TSR_TRY(tsr_buffer_acquire(device, work_bytes, &memory));
        space->work = memory;
        space->work_bytes = work_bytes;
    }
    if (staging_bytes > space->staging_bytes) {
        drop_staging(space, device);
        TSR_TRY(device->backend->allocate_staging(device->state, staging_bytes, &memory));
        space->staging = memory;
        space->staging_bytes = staging_bytes;
    }
    return TSR_OK;
}

void tsr_workspace_free(tsr_workspace *space, tsr_device *device)
{
    tsr_workspace_drop_work(space, device);
    drop_staging(space, device);
}

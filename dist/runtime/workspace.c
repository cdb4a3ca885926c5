#include "dist/runtime/workspace.h"

#include "src/base/error.h"

static size_t bank_bytes(const tsr_banks *banks, const tsr_device *device, int bank)
{
    const size_t largest = device->info.largest_buffer_bytes;
    const size_t rest = banks->bytes - (size_t)bank * largest;
    return largest > 0 && largest < rest ? largest : rest;
}

static void drop(tsr_banks *banks, tsr_device *device, bool is_staging)
{
    for (int bank = 0; bank < TSR_MOST_BANKS && banks->at[bank]; bank++) {
        const size_t bytes = bank_bytes(banks, device, bank);
        if (is_staging)
            device->backend->free_staging(device->state, banks->at[bank], bytes);
        else
            tsr_buffer_release(device, banks->at[bank], bytes);
        banks->at[bank] = NULL;
    }
    banks->bytes = 0;
}

static tsr_status grow(tsr_banks *banks, tsr_device *device, bool is_staging, size_t wanted)
{
    if (wanted <= banks->bytes) return TSR_OK;
    drop(banks, device, is_staging);
    banks->bytes = wanted;
    for (int bank = 0; wanted > 0; bank++) {
        const size_t bytes = bank_bytes(banks, device, bank);
        void *memory = NULL;
        const tsr_status status = is_staging ? device->backend->allocate_staging(device->state, bytes, &memory)
                                             : tsr_buffer_acquire(device, bytes, &memory);
        if (status != TSR_OK) {
            drop(banks, device, is_staging);
            return status;
        }
        banks->at[bank] = memory;
        wanted -= bytes;
    }
    return TSR_OK;
}

tsr_status tsr_workspace_grow(tsr_workspace *space, tsr_device *device, size_t work_bytes, size_t staging_bytes)
{
    TSR_TRY(grow(&space->work, device, false, work_bytes));
    return grow(&space->staging, device, true, staging_bytes);
}

void tsr_workspace_drop_work(tsr_workspace *space, tsr_device *device)
{
    drop(&space->work, device, false);
}

void tsr_workspace_free(tsr_workspace *space, tsr_device *device)
{
    drop(&space->work, device, false);
    drop(&space->staging, device, true);
}

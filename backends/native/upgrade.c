#include "backends/native/upgrade.h"

#include <stdlib.h>

#include "backends/native/launch.h"
#include "backends/native/module.h"
#include "src/base/error.h"

typedef struct upgradable {
    const tsr_launch *launch;
    void *prepared;
    tsr_native_hold *holds;
    bool is_tile;
    bool is_final; /* Memory ran out during an upgrade, so the launch stays as it is. */
} upgradable;

static void clear(tsr_native_state *state, const upgradable *self)
{
    tsr_native_release_launch(state, self->prepared);
    tsr_native_drop_holds(self->holds);
}

/* Prepare the launch with the code that there is now. Failure leaves it as it was. */
static tsr_status renew(tsr_native_state *state, upgradable *self)
{
    upgradable renewed = {.launch = self->launch, .is_tile = self->is_tile};
    state->holds = &renewed.holds;
    const tsr_status status = tsr_native_prepare_launch(state, self->launch, self->is_tile, &renewed.prepared);
    state->holds = NULL;
    clear(state, status == TSR_OK ? self : &renewed);
    if (status == TSR_OK) *self = renewed;
    return status;
}

static tsr_status prepare(tsr_native_state *state, const tsr_launch *launch, bool is_tile, void **prepared)
{
    upgradable *self = malloc(sizeof *self);
    if (!self) return tsr_fail(TSR_ERR_MEMORY, "out of memory while preparing a kernel");
    *self = (upgradable){.launch = launch, .is_tile = is_tile};
    const tsr_status status = renew(state, self);
    if (status == TSR_OK)
        *prepared = self;
    else
        free(self);
    return status;
}

tsr_status tsr_native_prepare_upgradable(void *state, const tsr_launch *launch, void **prepared)
{
    return prepare(state, launch, false, prepared);
}

tsr_status tsr_native_prepare_upgradable_tile(void *state, const tsr_launch *launch, void **prepared)
{
    return prepare(state, launch, true, prepared);
}

void *tsr_native_upgrade(void *state, void *prepared)
{
    upgradable *self = prepared;
    const bool can_upgrade = self->holds && !self->is_final && tsr_native_code_has_come(state, self->holds);
    if (can_upgrade && renew(state, self) != TSR_OK) self->is_final = true;
    return self->prepared;
}

tsr_status tsr_native_run_upgradable(void *state, void *prepared, const tsr_memory *buffers, const tsr_element *scalars)
{
    return tsr_native_run_launch(state, tsr_native_upgrade(state, prepared), buffers, scalars);
}

void tsr_native_release_upgradable(void *state, void *prepared)
{
    if (prepared) clear(state, prepared);
    free(prepared);
}

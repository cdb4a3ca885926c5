#include "backends/native/upgrade.h"

#include <stdlib.h>

#include "backends/native/launch.h"
#include "backends/native/module.h"
#include "src/base/error.h"

typedef struct upgradable {
    const tsr_launch *launch;
    void *prepared;
    tsr_native_hold *holds;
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
    upgradable renewed = {.launch = self->launch};
    state->holds = &renewed.holds;
    const tsr_status status = tsr_native_prepare_launch(state, self->launch, &renewed.prepared);
    state->holds = NULL;
    clear(state, status == TSR_OK ? self : &renewed);
    if (status == TSR_OK) *self = renewed;
    return status;
}

tsr_status tsr_native_prepare_upgradable(void *state, const tsr_launch *launch, void **prepared)
{
    upgradable *self = malloc(sizeof *self);
    if (!self) return tsr_fail(TSR_ERR_MEMORY, "out of memory while preparing a kernel");
    *self = (upgradable){.launch = launch};
    const tsr_status status = renew(state, self);
    if (status == TSR_OK)
        *prepared = self;
    else
        free(self);
    return status;
}

tsr_status tsr_native_run_upgradable(void *state, void *prepared, const tsr_memory *buffers, const tsr_element *scalars)
{
    upgradable *self = prepared;
    const bool can_upgrade = self->holds && !self->is_final && tsr_native_code_has_come(state, self->holds);
    if (can_upgrade && renew(state, self) != TSR_OK) self->is_final = true;
    return tsr_native_run_launch(state, self->prepared, buffers, scalars);
}

void tsr_native_release_upgradable(void *state, void *prepared)
{
    if (prepared) clear(state, prepared);
    free(prepared);
}

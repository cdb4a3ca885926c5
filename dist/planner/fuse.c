/* The passes that fuse placed statements, in order. */
#include <stdlib.h>

#include "dist/planner/phases.h"
#include "src/fusion/passes.h"

unsigned tsr_mechanisms_switched_off(void)
{
    static const char *const names[] = {"unrolling", "recomputing", "chains"};
    const char *setting = getenv("TESSERA_WITHOUT");
    unsigned mechanisms = 0;
    for (size_t i = 0; setting && i < sizeof names / sizeof *names; i++)
        if (strstr(setting, names[i])) mechanisms |= 1U << i;
    return mechanisms;
}

void tsr_fuse_placed_statements(tsr_planner *planner)
{
    const unsigned off = planner->machine->mechanisms_off;
    if (!(off & TSR_UNROLLING)) tsr_unroll_short_axes(planner);
    if (!(off & TSR_RECOMPUTING)) tsr_recompute_temporaries(planner);
    tsr_script_merge(&planner->script);
    if (!(off & TSR_UNROLLING)) tsr_pack_repeated_operands(planner);
    tsr_script_gather_folds(&planner->script);
}

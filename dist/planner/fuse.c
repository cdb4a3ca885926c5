/* The planner's own passes that fuse statements, and the setting that switches them off. */
#include <stdlib.h>

#include "dist/planner/phases.h"
#include "src/fusion/passes.h"

unsigned tsr_mechanisms_switched_off(void)
{
    static const char *const names[] = {"unrolling", "recomputing", "chains",  "scattering", "products",
                                        "nests",     "short_path",  "windows", "scalapack",  "tiling"};
    const char *setting = getenv("TESSERA_WITHOUT");
    unsigned mechanisms = 0;
    for (size_t i = 0; setting && i < sizeof names / sizeof *names; i++)
        if (strstr(setting, names[i])) mechanisms |= 1U << i;
    return mechanisms;
}

void tsr_expand_operations(tsr_planner *planner)
{
    tsr_script *script = &planner->script;
    const tsr_script before = *script;
    script->statements = (tsr_script){0}.statements;
    for (int at = 0; at < before.statements.count; at++) {
        tsr_statement *statement = before.statements.at[at];
        const tsr_operation *operation = statement->node ? statement->node->operation : NULL;
        if (!operation || !operation->expand || !operation->expand(planner, &before, at))
            (void)TSR_PUSH(script->arena, script->statements, statement);
    }
}

void tsr_fuse_placed_statements(tsr_planner *planner)
{
    const unsigned off = planner->machine->mechanisms_off;
    if (!(off & TSR_UNROLLING)) tsr_unroll_short_axes(planner);
    planner->has_steps = tsr_mark_states(planner);
    if (!(off & TSR_RECOMPUTING)) tsr_recompute_temporaries(planner);
    tsr_script_merge(&planner->script);
    if (!(off & TSR_UNROLLING)) tsr_pack_repeated_operands(planner);
    tsr_script_gather_folds(&planner->script);
}

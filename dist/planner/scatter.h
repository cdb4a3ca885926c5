/* Scattering: a kernel stores a temporary straight to where a later roll, stack or concatenation would copy it. Only
 * the elements that go to other ranks are still stored in the temporary, and only those are copied. */
#ifndef TSR_DIST_PLANNER_SCATTER_H
#define TSR_DIST_PLANNER_SCATTER_H

#include "dist/planner/exchange.h"

/* Set the fragments of `stores` to where this rank puts a scattered effect. They tile `block`, its box of the kernel.
 */
void tsr_scatter_fragments(tsr_planner *planner, const tsr_effect *effect, const tsr_box *block, tsr_need *stores);

#endif

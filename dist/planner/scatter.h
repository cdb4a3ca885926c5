/* Scattering: a kernel stores a temporary straight to where a later roll, stack or concatenation would copy it. Only
 * the elements that go to other ranks are still stored, as spills, and only those are copied. */
#ifndef TSR_DIST_PLANNER_SCATTER_H
#define TSR_DIST_PLANNER_SCATTER_H

#include "dist/planner/exchange.h"

/* Set the fragments of `stores` to where this rank puts a scattered effect. They tile `block`, its box of the kernel.
 */
void tsr_scatter_fragments(tsr_planner *planner, const tsr_effect *effect, const tsr_box *block, tsr_need *stores);
/* Where a spill's elements lie, by the positions of a view of its value. */
tsr_address tsr_spill_address(const tsr_planner *planner, const tsr_spill *spill, const tsr_view *view);

#endif

/* What a kernel is expected to cost. It counts work and bytes, never seconds, so all ranks and runs choose alike. */
#ifndef TSR_DIST_PLANNER_COST_H
#define TSR_DIST_PLANNER_COST_H

#include <math.h>

#include "dist/planner/planner.h"

/* The cost of a placed kernel on its largest block, in additions of two float64. */
double tsr_kernel_cost(const tsr_planner *planner, const tsr_statement *kernel);
/* The part of that which is the arithmetic and the loads of one position. */
double tsr_position_cost(const tsr_statement *kernel);
/* How many of a block's positions read different elements through a view. */
double tsr_view_footprint(const tsr_view *view, const tsr_shape *block);

#endif

/* Reproducible mode: the float sums of a kernel are taken out of it, and summed exactly. */
#ifndef TSR_DIST_OPS_EXACT_SUM_EXACT_H
#define TSR_DIST_OPS_EXACT_SUM_EXACT_H

#include "dist/planner/planner.h"

typedef void tsr_kernel_lowerer(tsr_planner *planner, const tsr_statement *kernel);

/* Lower a kernel statement, with `lower` for all of it but those sums. */
void tsr_exact_lower(tsr_planner *planner, const tsr_statement *statement, tsr_kernel_lowerer *lower);

#endif

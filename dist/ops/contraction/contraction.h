/* Contractions across ranks, as the planner calls them. */
#ifndef TSR_DIST_OPS_CONTRACTION_CONTRACTION_H
#define TSR_DIST_OPS_CONTRACTION_CONTRACTION_H

#include "dist/planner/planner.h"

/* In a TSR_STATEMENT_CONTRACT, the views of a and b are the one piece of terms 0 and 1, the target's is effect 0, and
 * `node` has the product and the scalars alpha and beta (operands 2 and 3). No extent is 0, and the target overlaps
 * neither operand. */

/* Choose how to split the work, and leave that in `statement->choice`. The operands are placed. If the target's value
 * has no layout yet, give it one. */
void tsr_contraction_place(tsr_planner *planner, tsr_statement *statement);

/* Add this rank's steps and the notes, and count the kernels. */
void tsr_contraction_lower(tsr_planner *planner, const tsr_statement *statement);

#endif

/* The passes that turn a graph into fused statements, in the order in which they run. */
#ifndef TSR_SRC_FUSION_PASSES_H
#define TSR_SRC_FUSION_PASSES_H

#include "src/graph/operation.h"

/* One statement for each operation whose result is wanted. `script` has only its arena set. */
void tsr_script_translate(tsr_script *script, const tsr_graph *graph);
/* Compute a value that is read once where it is read, and read through copies, rolls and concatenations. */
void tsr_script_inline(tsr_script *script);
/* Give a temporary to each statement that would overwrite what it has yet to read. */
void tsr_script_separate(tsr_script *script);
/* Make one kernel of statements with one shape and placement that use the same data position by position. */
void tsr_script_merge(tsr_script *script);
/* Move small users of folds' results past later folds, so that those can share an allreduce. */
void tsr_script_gather_folds(tsr_script *script);

/* Whether the loads among `terms`, whose arguments are not looked at, cut a kernel into few enough cells to be fused.
 * As many as one load has pieces are always allowed. */
bool tsr_cells_are_few(tsr_script *script, const tsr_shape *shape, int count, tsr_term *const *terms);

/* Drop the effects and statements that nothing wants. */
void tsr_script_prune(tsr_script *script);

#endif

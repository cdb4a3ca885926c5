/* Sweeps: loops that read and write a tensor one slice after another. If the ranks divide the swept axis, most are idle
 * in each step, so the swept tensors first move to layouts in which that axis is whole. */
#ifndef TSR_DIST_RUNTIME_SWEEPS_H
#define TSR_DIST_RUNTIME_SWEEPS_H

#include "dist/runtime/schedule.h"

/* Whether some of a graph's inputs must move before it runs. */
bool tsr_sweep_needs_moves(const tsr_machine *machine, const tsr_graph *graph);
/* Add to a graph's key which inputs must move. It adds nothing if none must. */
void tsr_sweep_hash(const tsr_machine *machine, const tsr_graph *graph, tsr_hash *key);
/* Add those moves to a schedule. */
void tsr_sweep_list_moves(tsr_planner *planner, const tsr_graph *graph, tsr_schedule *schedule);

#endif

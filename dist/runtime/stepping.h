/* Going from one step of a loop to the next, in a graph that stands for further steps. All calls are local. */
#ifndef TSR_DIST_RUNTIME_STEPPING_H
#define TSR_DIST_RUNTIME_STEPPING_H

#include "dist/runtime/schedule.h"

/* Turn a graph that has run into that of the next step, which is then run like any other. */
void tsr_step_advance(tsr_graph *graph);

/* Whether all the further steps can stay in the present run, with its schedule and its stores, and with no agreement.
 * It gives the same on all ranks. */
bool tsr_step_can_stay(const tsr_context *ctx, const tsr_schedule *schedule, const tsr_graph *graph);
/* As tsr_step_advance(), within such a run. Each carried result trades its memory for that of its input. */
void tsr_step_advance_in_place(tsr_schedule *schedule, tsr_graph *graph);

#endif

/* A model's figures. It lowers every rank if that is quick, and otherwise a sample: whole nodes from all over the
 * machine, and the ranks that hold and need most. */
#ifndef TSR_DIST_RUNTIME_SAMPLE_H
#define TSR_DIST_RUNTIME_SAMPLE_H

#include "dist/runtime/schedule.h"

/* Set the schedule's figures and notes from an analysed script. A rank that is left out gets the largest figures of the
 * others, but no bytes between nodes. The steps go to `trial`. With `reuse`, buffers share memory. */
void tsr_lower_model(tsr_planner *planner, tsr_arena *trial, bool reuse, tsr_schedule *schedule);

#endif

/* What the runtime asks of the allreduce that ends a fold. The calls that plan one are in planner.h. */
#ifndef TSR_DIST_COMM_ALLREDUCE_H
#define TSR_DIST_COMM_ALLREDUCE_H

#include "src/device/executor.h"

/* Whether the first of this rank's steps that communicates is an allreduce that can take the context's `riding`. */
bool tsr_steps_carry_agreement(const tsr_step *first);

#endif

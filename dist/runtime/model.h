/* A model's counters: the memory that each of its ranks would hold, and the work that it would have done. */
#ifndef TSR_DIST_RUNTIME_MODEL_H
#define TSR_DIST_RUNTIME_MODEL_H

#include "dist/planner/planner.h"

typedef struct tsr_model tsr_model;

/* NULL if memory is short. Release it with free(). */
tsr_model *tsr_model_create(const tsr_machine *machine);
/* Count a tensor's blocks as taken, for a `change` of 1, or as given back, for -1. */
void tsr_model_hold(tsr_model *model, const tsr_layout *layout, tsr_dtype dtype, int change);
/* Count a run with these figures, one a rank. TSR_ERR_MEMORY if it would pass the memory limit. */
tsr_status tsr_model_run(tsr_model *model, const tsr_figures *figures);
void tsr_model_drop_work(tsr_model *model);

/* A counter's value as tsr_context_counter() gives it. */
uint64_t tsr_model_counter(const tsr_model *model, tsr_counter counter);
void tsr_model_reset_counters(tsr_model *model);

#endif

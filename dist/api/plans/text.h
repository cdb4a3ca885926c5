/* Plans that are made from program text. */
#ifndef TSR_DIST_API_PLANS_TEXT_H
#define TSR_DIST_API_PLANS_TEXT_H

#include "dist/api/plans/runner.h"
#include "src/language/program.h"

typedef struct tsr_text_plan {
    tsr_front_end front_end;
    tsr_program *program;
    bool lost_a_value; /* This rank had no memory to bind or set a name, and has not yet told the others. */
} tsr_text_plan;

/* Parse the text into a plan that stays where it is, and agree on it. A `status` that is a failure is reported instead,
 * and `plan` may then be NULL. Collective. */
tsr_status tsr_text_plan_parse(tsr_context *ctx, tsr_status status, const char *text, size_t length, const char *name,
                               tsr_text_plan *plan);

/* Whether ranks that differ in this number could take different paths through the text. `name` may be NULL. */
bool tsr_text_plan_steers_by(const tsr_text_plan *plan, const char *name, tsr_number value);

/* As tsr_plan_bind(), or with no `tensor` as tsr_plan_set(). */
tsr_status tsr_text_plan_give(tsr_text_plan *plan, const char *name, const tsr_tensor *tensor, tsr_number number);
/* As the calls of <tessera/plan.h>, whose arguments are not NULL here. */
tsr_status tsr_text_plan_get(tsr_text_plan *plan, const char *name, tsr_tensor **out);
tsr_status tsr_text_plan_run(tsr_text_plan *plan, tsr_optimization level, bool agrees, int64_t *steps);

#endif

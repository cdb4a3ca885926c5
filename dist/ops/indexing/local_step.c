/* The step of a rank that holds all the cells that its keys could name. The ranks only agree that no key was bad. */
#include "dist/ops/indexing/steps.h"

struct local_step {
    tsr_dynamic_step base;
    tsr_lookup lookup;
    int buffers[TSR_INDEXING_SPARE];
    tsr_move before, after; /* The first looks for bad keys, and the second runs once the ranks have agreed. */
};

static tsr_status prepare(tsr_step *step, tsr_device *device)
{
    struct local_step *self = (struct local_step *)step;
    TSR_TRY(tsr_move_prepare(&self->before, device));
    return tsr_move_prepare(&self->after, device);
}

static tsr_status run_step(tsr_step *step, tsr_run *run)
{
    const struct local_step *self = (struct local_step *)step;
    TSR_LEASED tsr_lease spare = {0};
    tsr_memory buffers[TSR_INDEXING_BUFFERS];
    tsr_locate_share(self->buffers, run, buffers);
    tsr_move_take_spare(&self->before, run, &spare);
    buffers[TSR_INDEXING_SPARE] = spare.memory;
    tsr_findings findings = {0};
    tsr_move_run(&self->before, run, buffers, self->lookup.named_axis == TSR_KEYS_ARE_GOOD ? NULL : &findings);
    tsr_move_take_spare(&self->after, run, &spare);
    const tsr_status fault =
        tsr_keys_fault(run, &findings, &self->lookup, buffers[TSR_INDEXING_KEYS], self->before.problem.count);
    TSR_TRY(tsr_dynamic_agree(&self->base, run, fault));
    buffers[TSR_INDEXING_SPARE] = spare.memory;
    tsr_move_run(&self->after, run, buffers, NULL);
    return TSR_OK;
}

static void release(tsr_step *step, tsr_device *device)
{
    struct local_step *self = (struct local_step *)step;
    tsr_move_release(&self->before, device);
    tsr_move_release(&self->after, device);
}

void tsr_add_local_step(tsr_planner *planner, const tsr_statement *statement, const tsr_lookup_share *share)
{
    static const tsr_step_kind kind = {.prepare = prepare, .run = run_step, .release = release, .communicates = true};
    const tsr_lookup_plan *plan = statement->choice;
    struct local_step *self = TSR_NEW(planner->keep, struct local_step, 1);
    self->lookup = *plan->lookup;
    memcpy(self->buffers, share->buffers, sizeof self->buffers);
    if (self->lookup.named_axis != TSR_KEYS_ARE_GOOD) self->before = tsr_move_survey(share->count, self->lookup.cells);
    if (share->has_cells) {
        tsr_move *move = share->scatters && plan->way == TSR_IN_PLACE ? &self->after : &self->before;
        *move = tsr_move_of_block(share, plan->lookup, &share->list, share->count);
        const uint64_t item_bytes = (uint64_t)tsr_item_elements(&move->problem) * tsr_dtype_size(share->dtype);
        self->base.step.bytes = (uint64_t)share->count * (sizeof(int64_t) + 2 * item_bytes);
    }
    tsr_planner_estimate(planner, 0, 1);
    tsr_planner_add_dynamic(planner, statement, &self->base, &kind, false);
}

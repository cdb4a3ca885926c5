#include "dist/ops/linalg/batches.h"

#include <inttypes.h>
#include <stdio.h>

#include "dist/comm/dynamic.h"
#include "src/device/linalg.h"

const tsr_layout *tsr_cut_layout(tsr_planner *planner, const tsr_shape *shape, int axis, int parts, int rank_step)
{
    tsr_grid grid = {.box = tsr_box_whole(shape)};
    if (parts > 1) tsr_grid_cut(&grid, axis, parts, rank_step);
    return tsr_planner_layout(planner, tsr_layout_from_grids(planner->machine->ranks, shape, TSR_ROW_MAJOR, 1, &grid));
}

const tsr_layout *tsr_small_layout(tsr_planner *planner, const tsr_shape *shape)
{
    return planner->machine->like_devices ? tsr_planner_replicated(planner, shape)
                                          : tsr_cut_layout(planner, shape, 0, 1, 1);
}

/* The batch's layout if the holders of an operand can keep their problems, and otherwise NULL. */
static const tsr_layout *present_layout(tsr_planner *planner, const tsr_term *operand, uint32_t axes)
{
    tsr_view view = operand->pieces->view;
    if (tsr_view_repeats(&view)) return NULL;
    const tsr_layout *holders = tsr_planner_holders(planner, operand->pieces->value, &view);
    if (holders->copies > 1) return NULL;
    for (int axis = view.shape.ndim - 1; axis >= 0; axis--) {
        if (!(axes >> axis & 1)) continue;
        if (holders->least.extent[axis] < view.shape.extent[axis]) return NULL;
        tsr_view_select(&view, axis, 0);
    }
    return tsr_planner_holders(planner, operand->pieces->value, &view);
}

/* Whether ranks that each work on all of an operand's matrices get the same bits, if their devices are alike. */
static bool threads_round_alike(const tsr_machine *machine, const tsr_shape *shape, uint32_t axes)
{
    for (int axis = 0; axis < shape->ndim; axis++)
        if (axes >> axis & 1 && shape->extent[axis] >= TSR_LEAST_THREADED_ORDER) return machine->like_blas;
    return true;
}

const tsr_layout *tsr_batch_layout(tsr_planner *planner, const tsr_term *operand, uint32_t axes)
{
    const tsr_shape *shape = &operand->pieces->view.shape;
    tsr_box box = tsr_box_whole(shape);
    tsr_box_project(&box, axes);
    const tsr_shape batch = tsr_box_shape(&box);
    const bool is_shareable =
        tsr_shape_count(shape) * (int64_t)tsr_dtype_size(operand->dtype) <= TSR_MOST_SHARED_BYTES &&
        threads_round_alike(planner->machine, shape, axes);
    if (tsr_shape_count(&batch) == 1)
        return is_shareable ? tsr_small_layout(planner, &batch) : tsr_cut_layout(planner, &batch, 0, 1, 1);
    const bool is_small = tsr_shape_count(shape) <= TSR_MOST_REPLICATED;
    const tsr_layout *present = present_layout(planner, operand, axes);
    const int64_t could_work = tsr_min64(planner->machine->ranks, tsr_shape_count(&batch));
    if (present && (is_small || 2 * (int64_t)present->holders > could_work)) return present;
    if (is_small && is_shareable) return tsr_small_layout(planner, &batch);
    return tsr_planner_ranges(planner, &batch);
}

const tsr_layout *tsr_batch_spread(tsr_planner *planner, const tsr_layout *batch, const tsr_shape *shape, uint32_t axes)
{
    tsr_view view = tsr_view_whole(&batch->shape);
    for (int axis = 0; axis < shape->ndim; axis++)
        if (axes >> axis & 1) tsr_view_insert(&view, axis, shape->extent[axis]);
    return tsr_planner_layout(planner, tsr_layout_through(batch, &view, TSR_ROW_MAJOR));
}

tsr_status tsr_fault_report(tsr_fault_kind kind, const tsr_box *batch, int64_t index, int code)
{
    tsr_shape place = {.ndim = batch->ndim};
    for (int axis = batch->ndim - 1; axis >= 0; axis--) {
        const int64_t extent = batch->hi[axis] - batch->lo[axis];
        place.extent[axis] = batch->lo[axis] + index % extent;
        index /= extent;
    }
    const tsr_label matrix =
        place.ndim == 0 ? tsr_label_of("the matrix") : tsr_label_of("the matrix at %s", tsr_shape_text(&place).text);
    switch (kind) {
    case TSR_FAULT_SINGULAR:
        return tsr_fail(TSR_ERR_LINALG, "%s is singular: the pivot in column %d is 0", matrix.text, code - 1);
    case TSR_FAULT_INDEFINITE:
        return tsr_fail(TSR_ERR_LINALG, "%s is not positive definite: the pivot in column %d is not above 0",
                        matrix.text, code - 1);
    case TSR_FAULT_UNCONVERGED: return tsr_fail(TSR_ERR_LINALG, "the iteration on %s did not converge", matrix.text);
    default:
        return tsr_fail(TSR_ERR_LINALG, "%s has a NaN or an infinity, so no iteration on it converges", matrix.text);
    }
}

struct check {
    tsr_dynamic_step base;
    tsr_fault_kind kind;
    tsr_box batch;
    int64_t count;
    int faults, staging; /* A device's faults come to the host through the staging buffer, which is otherwise -1. */
};

static tsr_status find_fault(const struct check *self, tsr_run *run)
{
    const tsr_memory memory = run->buffers[self->staging >= 0 ? self->staging : self->faults];
    int32_t *faults = (int32_t *)((char *)memory.base + memory.offset);
    const size_t bytes = (size_t)self->count * sizeof *faults;
    if (self->staging >= 0) tsr_run_fail(run, tsr_device_get(run->device, faults, run->buffers[self->faults], bytes));
    if (run->status != TSR_OK) return TSR_OK;
    int32_t any = 0;
    for (int64_t i = 0; i < self->count; i++) any |= faults[i];
    if (any == 0) return TSR_OK;
    int64_t first = 0;
    while (faults[first] == 0) first++;
    return tsr_fault_report(self->kind, &self->batch, first, faults[first]);
}

static tsr_status run_check(tsr_step *step, tsr_run *run)
{
    const struct check *self = (struct check *)step;
    const tsr_status fault = run->status == TSR_OK && self->count > 0 ? find_fault(self, run) : TSR_OK;
    return tsr_dynamic_agree(&self->base, run, fault);
}

void tsr_faults_check(tsr_planner *planner, const tsr_statement *statement, tsr_fault_kind kind, const tsr_box *batch,
                      int faults)
{
    static const tsr_step_kind step_kind = {
        .run = run_check, .communicates = true, .activity = TSR_ACTIVITY_COLLECTIVE};
    struct check *self = TSR_NEW(planner->keep, struct check, 1);
    *self = (struct check){.kind = kind, .faults = faults, .staging = -1};
    if (batch) {
        self->batch = *batch;
        self->count = tsr_box_count(batch);
        if (!planner->backend->is_host)
            self->staging = tsr_planner_buffer(planner, TSR_SPACE_STAGING, (size_t)self->count * sizeof(int32_t));
        tsr_planner_use(planner, faults);
        tsr_planner_use(planner, self->staging);
    }
    tsr_planner_add_dynamic(planner, statement, &self->base, &step_kind, false);
    tsr_planner_estimate(planner, 0, 1);
}

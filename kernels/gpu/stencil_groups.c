/* How the groups of threads of a device cover a stencil's domain. */
#include "kernels/gpu/parts.h"
#include "kernels/gpu/stencil.h"

/* A sweep is cut to give the device enough groups, but stays this many times longer than what it spends on starting. */
enum { LEAST_SWEEP = 4 };

int tsr_stencil_buffer(const tsr_stencil_groups *groups, int buffer)
{
    int number = 0;
    while (number < groups->buffer_count && groups->buffers[number] != buffer) number++;
    return number;
}

int tsr_stencil_plane(const tsr_stencil_groups *groups, int field, int age)
{
    int number = 0;
    while (number < groups->plane_count && (groups->planes[number].field != field || groups->planes[number].age != age))
        number++;
    return number;
}

static void add_buffer(tsr_stencil_groups *groups, int buffer)
{
    if (tsr_stencil_buffer(groups, buffer) == groups->buffer_count) groups->buffers[groups->buffer_count++] = buffer;
}

static void study_stage(tsr_stencil_groups *groups, const tsr_stage *stage, int lag)
{
    groups->dtypes |= tsr_source_dtypes(&stage->kernel);
    TSR_EACH_LINE(line, &stage->kernel, TSR_CODE_SCALAR)
    {
        const int number = stage->first_scalar + line->slot;
        groups->scalars[number] = (tsr_code){TSR_CODE_SCALAR, .dtype = line->dtype, .slot = (uint8_t)number};
    }
    for (const tsr_field_access *slot = stage->slots; slot < stage->slots + stage->kernel.slot_count; slot++) {
        const int age = lag - slot->shift[groups->axis];
        if (slot->field < 0) add_buffer(groups, slot->buffer);
        if (tsr_shifts_across(slot, groups->axis) && tsr_stencil_plane(groups, slot->field, age) == groups->plane_count)
            groups->planes[groups->plane_count++] = (tsr_shared_plane){slot->field, age};
    }
}

/* What a point keeps from one turn to the next. */
static int count_window_bytes(const tsr_stencil *stencil, const tsr_sweep *sweep)
{
    int bytes = 0;
    for (int i = 0; i < stencil->field_count; i++)
        bytes += (sweep->oldest[i] - sweep->newest[i]) * (int)tsr_dtype_size(stencil->fields[i].dtype);
    return bytes;
}

void tsr_stencil_groups_choose(const tsr_tuning *tuning, const tsr_stencil *stencil, tsr_stencil_groups *out)
{
    const int axis = stencil->ndim == 2 ? 1 : 0;
    *out = (tsr_stencil_groups){axis, .threads = {1, 1, 1}, .points = {1, 1, 1}};
    int owner[TSR_MOST_FIELDS];
    for (int i = 0; i < stencil->field_count; i++) {
        const tsr_field *field = &stencil->fields[i];
        owner[i] = i;
        out->dtypes |= 1U << field->dtype;
        for (int input = 0; input < field->input_count; input++) add_buffer(out, field->inputs[input].buffer);
        for (int output = 0; output < field->output_count; output++) add_buffer(out, field->outputs[output].buffer);
    }
    tsr_sweep_plan(stencil, owner, axis, true, &out->sweep);
    for (int i = 0; i < stencil->stage_count; i++) study_stage(out, &stencil->stages[i], out->sweep.lag[i]);

    const int plane[TSR_GRID_NDIM] = {1, stencil->ndim == 3 ? TSR_DEVICE_SIDE : 1,
                                      stencil->ndim == 3 ? TSR_DEVICE_SIDE : TSR_DEVICE_ROW};
    int threads_left = tuning->threads;
    for (int across = TSR_GRID_NDIM - 1; across >= 0; across--) {
        if (across == axis) continue;
        out->threads[across] = (int)tsr_min64(plane[across], threads_left);
        out->points[across] = plane[across] / out->threads[across];
        threads_left /= out->threads[across];
        out->extent[across] = plane[across] - tsr_region_extent(&stencil->margin, across);
        out->tiles[across] = tsr_divide_up(tsr_region_extent(&stencil->domain, across), out->extent[across]);
    }
    const bool is_light = stencil->ndim == 2 && count_window_bytes(stencil, &out->sweep) <= TSR_DEVICE_LIGHT_WINDOW;
    out->resident = is_light ? 3 : 2;
    out->unroll = is_light && tuning->warp > 1 ? 3 : 1;
    const int64_t length = tsr_region_extent(&stencil->domain, axis), side_by_side = out->tiles[!axis] * out->tiles[2];
    const int64_t start = out->sweep.longest_lag - stencil->margin.lo[axis];
    const int64_t wanted = tsr_divide_up(tuning->groups, side_by_side);
    const int64_t cuts = tsr_max64(tsr_min64(wanted, length / (LEAST_SWEEP * start)), 1);
    out->extent[axis] = tsr_divide_up(length, cuts);
    out->tiles[axis] = tsr_divide_up(length, out->extent[axis]);
}

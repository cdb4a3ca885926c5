/* Sets of a grid's positions, and the elements of arrays that lie at them. */
#include "dist/planner/stencil.h"

tsr_region tsr_region_moved(tsr_region region, int axis, int64_t distance)
{
    region.lo[axis] += distance;
    region.hi[axis] += distance;
    return region;
}

void tsr_regions_remove(tsr_arena *arena, tsr_regions *regions, const tsr_region *removed)
{
    for (int i = regions->count - 1; i >= 0; i--) {
        tsr_region around = regions->at[i], common = around;
        if (!tsr_region_intersect(&common, removed)) continue;
        regions->at[i] = regions->at[--regions->count];
        for (int axis = 0; axis < TSR_GRID_NDIM; axis++) {
            tsr_region below = around, above = around;
            below.hi[axis] = around.lo[axis] = common.lo[axis];
            above.lo[axis] = around.hi[axis] = common.hi[axis];
            if (tsr_region_extent(&below, axis) > 0) (void)TSR_PUSH(arena, *regions, below);
            if (tsr_region_extent(&above, axis) > 0) (void)TSR_PUSH(arena, *regions, above);
        }
    }
}

bool tsr_regions_touch(const tsr_regions *regions, const tsr_region *other)
{
    for (int i = 0; i < regions->count; i++)
        if (tsr_regions_meet(regions->at[i], other)) return true;
    return false;
}

tsr_region tsr_array_region(const tsr_grid_array *array, const tsr_box *elements)
{
    tsr_region region = array->box;
    for (int j = 0; j < elements->ndim; j++) {
        region.lo[array->view.axis[j]] = elements->lo[j] - array->view.offset[j];
        region.hi[array->view.axis[j]] = elements->hi[j] - array->view.offset[j];
    }
    return region;
}

tsr_region tsr_array_region_of_view(const tsr_grid_array *array, const tsr_view *view)
{
    tsr_box elements;
    elements.ndim = view->stored_ndim;
    for (int j = 0; j < view->stored_ndim; j++) tsr_view_stored_range(view, j, &elements.lo[j], &elements.hi[j]);
    return tsr_array_region(array, &elements);
}

tsr_view tsr_array_view(const tsr_grid_array *array, const tsr_region *region)
{
    tsr_view view = array->view;
    for (int axis = 0; axis < TSR_GRID_NDIM; axis++) view.shape.extent[axis] = 2;
    for (int axis = 0; axis < TSR_GRID_NDIM; axis++)
        tsr_view_slice(&view, axis, region->lo[axis], 1, tsr_region_extent(region, axis));
    return view;
}

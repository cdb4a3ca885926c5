#include "dist/layout/slabs.h"

/* A slab is whole along the last axes, cut along the one before, and one element thick along the rest. */
tsr_slabs tsr_slabs_cut(const tsr_box *box, int64_t most)
{
    tsr_slabs slabs = {.box = *box, .count = tsr_box_count(box) > 0};
    for (int axis = box->ndim - 1; axis >= 0 && slabs.count > 0; axis--) {
        const int64_t extent = box->hi[axis] - box->lo[axis];
        slabs.thickness[axis] = tsr_max64(1, tsr_min64(most, extent));
        slabs.across[axis] = (extent + slabs.thickness[axis] - 1) / slabs.thickness[axis];
        most /= slabs.thickness[axis];
        slabs.count *= slabs.across[axis];
    }
    return slabs;
}

tsr_slabs tsr_slabs_cut_chunks(const tsr_box *box, const int64_t *chunk, int64_t most)
{
    tsr_box grid = {.ndim = box->ndim};
    for (int axis = 0; axis < box->ndim; axis++) {
        const int64_t extent = tsr_max64(1, chunk[axis]);
        grid.hi[axis] = (box->hi[axis] - box->lo[axis] + extent - 1) / extent;
        most /= extent;
    }
    tsr_slabs slabs = tsr_slabs_cut(&grid, most);
    slabs.box = *box;
    for (int axis = 0; axis < box->ndim; axis++) slabs.thickness[axis] *= tsr_max64(1, chunk[axis]);
    return slabs;
}

tsr_box tsr_slabs_get(const tsr_slabs *slabs, int64_t index)
{
    tsr_box slab = slabs->box;
    for (int axis = slab.ndim - 1; axis >= 0; index /= slabs->across[axis--]) {
        slab.lo[axis] += index % slabs->across[axis] * slabs->thickness[axis];
        slab.hi[axis] = tsr_min64(slab.lo[axis] + slabs->thickness[axis], slab.hi[axis]);
    }
    return slab;
}

#include "src/graph/compose/views.h"

#include <inttypes.h>

#include "src/base/error.h"

tsr_status tsr_compose_axis(int axis, int ndim, int *out)
{
    if (ndim == 0) return tsr_fail(TSR_ERR_SHAPE, "axis %d is out of range: a 0-d tensor has no axes", axis);
    if (axis < -ndim || axis >= ndim)
        return tsr_fail(TSR_ERR_SHAPE, "axis %d is out of range for a %d-d tensor; use %d to %d", axis, ndim, -ndim,
                        ndim - 1);
    *out = axis < 0 ? axis + ndim : axis;
    return TSR_OK;
}

tsr_status tsr_compose_axes(const tsr_axes *axes, int ndim, tsr_axes *out, uint32_t *bits)
{
    if (axes->count < 0 || axes->count > TSR_MAX_NDIM)
        return tsr_fail(TSR_ERR_ARGUMENT, "a list has %d axes; it can have 0 to %d", axes->count, TSR_MAX_NDIM);
    tsr_axes list = {.count = axes->count};
    uint32_t seen = 0;
    for (int i = 0; i < axes->count; i++) {
        TSR_TRY(tsr_compose_axis(axes->axis[i], ndim, &list.axis[i]));
        if (seen >> list.axis[i] & 1) return tsr_fail(TSR_ERR_SHAPE, "axis %d is repeated; name it once", list.axis[i]);
        seen |= 1U << list.axis[i];
    }
    if (out) *out = list;
    if (bits) *bits = seen;
    return TSR_OK;
}

static int64_t slice_bound(int64_t bound, int64_t extent, int64_t lowest, int64_t open)
{
    if (bound == TSR_OPEN) return open;
    return tsr_min64(tsr_max64(bound < 0 ? bound + extent : bound, lowest), lowest + extent);
}

tsr_status tsr_compose_slice(tsr_view *view, int axis, tsr_slice slice)
{
    TSR_TRY(tsr_compose_axis(axis, view->shape.ndim, &axis));
    if (slice.step == 0) return tsr_fail(TSR_ERR_ARGUMENT, "the step of a slice cannot be zero, as on axis %d", axis);
    const int64_t extent = view->shape.extent[axis];
    const bool forward = slice.step > 0;
    const int64_t lowest = forward ? 0 : -1;
    const int64_t start = slice_bound(slice.start, extent, lowest, forward ? 0 : extent - 1);
    const int64_t stop = slice_bound(slice.stop, extent, lowest, forward ? extent : -1);
    const bool any = forward ? start < stop : start > stop;
    const int64_t count = any ? (stop - start + (forward ? -1 : 1)) / slice.step + 1 : 0;
    tsr_view_slice(view, axis, any ? start : 0, slice.step, count);
    return TSR_OK;
}

tsr_status tsr_compose_select(tsr_view *view, int axis, int64_t index)
{
    TSR_TRY(tsr_compose_axis(axis, view->shape.ndim, &axis));
    const int64_t extent = view->shape.extent[axis];
    if (index < -extent || index >= extent)
        return tsr_fail(TSR_ERR_SHAPE, "index %" PRId64 " is out of bounds for an axis of extent %" PRId64, index,
                        extent);
    tsr_view_select(view, axis, index < 0 ? index + extent : index);
    return TSR_OK;
}

tsr_status tsr_compose_new_axis(tsr_view *view, int axis)
{
    if (view->shape.ndim == TSR_MAX_NDIM)
        return tsr_fail(TSR_ERR_SHAPE, "cannot add an axis to shape %s: tensors have at most %d axes",
                        tsr_shape_text(&view->shape).text, TSR_MAX_NDIM);
    TSR_TRY(tsr_compose_axis(axis, view->shape.ndim + 1, &axis));
    tsr_view_insert(view, axis, 1);
    return TSR_OK;
}

tsr_status tsr_compose_transpose(tsr_view *view, const tsr_axes *axes)
{
    const int ndim = view->shape.ndim;
    tsr_axes from = {.count = ndim};
    for (int i = 0; i < ndim; i++) from.axis[i] = ndim - 1 - i;
    if (axes) TSR_TRY(tsr_compose_axes(axes, ndim, &from, NULL));
    if (from.count != ndim)
        return tsr_fail(TSR_ERR_SHAPE, "a transpose of shape %s must name all %d axes, not %d",
                        tsr_shape_text(&view->shape).text, ndim, from.count);
    tsr_shape shape = {.ndim = ndim};
    int to[TSR_MAX_NDIM];
    for (int i = 0; i < ndim; i++) {
        shape.extent[i] = view->shape.extent[from.axis[i]];
        to[from.axis[i]] = i;
    }
    tsr_view_rearrange(view, &shape, to);
    return TSR_OK;
}

tsr_status tsr_compose_broadcast_to(tsr_view *view, const tsr_shape *shape)
{
    tsr_shape checked;
    TSR_TRY(tsr_shape_read(shape->ndim, shape->extent, &checked));
    int to[TSR_MAX_NDIM];
    for (int axis = 0; axis < view->shape.ndim; axis++) {
        to[axis] = axis + checked.ndim - view->shape.ndim;
        const int64_t extent = view->shape.extent[axis];
        if (to[axis] < 0 || (extent != 1 && extent != checked.extent[to[axis]]))
            return tsr_fail(TSR_ERR_SHAPE,
                            "cannot broadcast shape %s to %s: from the last axis back, each extent must match or be 1",
                            tsr_shape_text(&view->shape).text, tsr_shape_text(&checked).text);
    }
    tsr_view_rearrange(view, &checked, to);
    return TSR_OK;
}

tsr_status tsr_compose_diagonal(tsr_view *view, int64_t offset, int axis1, int axis2)
{
    tsr_axes pair = {2, {axis1, axis2}};
    uint32_t paired = 0;
    TSR_TRY(tsr_compose_axes(&pair, view->shape.ndim, &pair, &paired));
    const int64_t rows = view->shape.extent[pair.axis[0]];
    const int64_t columns = view->shape.extent[pair.axis[1]];
    const int64_t first_row = offset < 0 ? -tsr_max64(offset, -rows) : 0;
    const int64_t first_column = offset > 0 ? tsr_min64(offset, columns) : 0;
    const int64_t length = tsr_min64(rows - first_row, columns - first_column);
    tsr_view_slice(view, pair.axis[0], first_row, 1, length);
    tsr_view_slice(view, pair.axis[1], first_column, 1, length);

    tsr_shape shape = {.ndim = view->shape.ndim - 1};
    int to[TSR_MAX_NDIM];
    for (int axis = 0, next = 0; axis < view->shape.ndim; axis++) {
        to[axis] = paired >> axis & 1 ? shape.ndim - 1 : next++;
        shape.extent[to[axis]] = view->shape.extent[axis];
    }
    tsr_view_rearrange(view, &shape, to);
    return TSR_OK;
}

tsr_status tsr_compose_common_shape(const tsr_shape *a, const tsr_shape *b, tsr_shape *out)
{
    const tsr_shape *shorter = a->ndim < b->ndim ? a : b;
    tsr_shape common = a->ndim < b->ndim ? *b : *a;
    for (int axis = 0; axis < shorter->ndim; axis++) {
        int64_t *extent = &common.extent[axis + common.ndim - shorter->ndim];
        if (*extent == 1) *extent = shorter->extent[axis];
        if (shorter->extent[axis] != 1 && shorter->extent[axis] != *extent)
            return tsr_fail(TSR_ERR_SHAPE,
                            "cannot broadcast shapes %s and %s: from the last axis back, extents must match or be 1",
                            tsr_shape_text(a).text, tsr_shape_text(b).text);
    }
    return tsr_shape_read(common.ndim, common.extent, out);
}

static int skip_unit_axes(const tsr_shape *shape, int axis)
{
    while (axis < shape->ndim && shape->extent[axis] == 1) axis++;
    return axis;
}

bool tsr_compose_reshape_view(tsr_view *view, const tsr_shape *shape)
{
    int to[TSR_MAX_NDIM];
    int next = skip_unit_axes(shape, 0);
    for (int axis = 0; axis < view->shape.ndim; axis++) {
        to[axis] = -1;
        if (view->shape.extent[axis] == 1) continue;
        if (next == shape->ndim || shape->extent[next] != view->shape.extent[axis]) return false;
        to[axis] = next;
        next = skip_unit_axes(shape, next + 1);
    }
    if (next != shape->ndim) return false;
    tsr_view_rearrange(view, shape, to);
    return true;
}

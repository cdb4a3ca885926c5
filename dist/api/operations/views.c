#include <tessera/view.h>

#include "dist/api/tensor.h"
#include "src/graph/compose/views.h"

/* Start a view from the tensor's own. */
static tsr_status begin(const char *name, const tsr_tensor *a, tsr_tensor **out, tsr_view *view)
{
    if (!a || !out) return tsr_fail(TSR_ERR_ARGUMENT, "%s: %s is NULL", name, a ? "out" : "the tensor");
    *view = a->view;
    return TSR_OK;
}

static tsr_status finish(const char *name, tsr_status status, const tsr_tensor *a, const tsr_view *view,
                         tsr_tensor **out)
{
    if (status == TSR_OK) status = tsr_tensor_with_view(a, view, out);
    return tsr_error_name(status, name);
}

static tsr_status slice_axes(tsr_view *view, int count, const tsr_slice *slices)
{
    if (count < 0 || count > view->shape.ndim)
        return tsr_fail(TSR_ERR_SHAPE, "got %d slices for shape %s; pass one an axis at most", count,
                        tsr_shape_text(&view->shape).text);
    if (count > 0 && !slices) return tsr_fail(TSR_ERR_ARGUMENT, "the slices are NULL");
    for (int axis = 0; axis < count; axis++) TSR_TRY(tsr_compose_slice(view, axis, slices[axis]));
    return TSR_OK;
}

tsr_status tsr_tensor_slice(const tsr_tensor *a, int count, const tsr_slice *slices, tsr_tensor **out)
{
    tsr_view view;
    TSR_TRY(begin(__func__, a, out, &view));
    return finish(__func__, slice_axes(&view, count, slices), a, &view, out);
}

tsr_status tsr_tensor_select(const tsr_tensor *a, int axis, int64_t index, tsr_tensor **out)
{
    tsr_view view;
    TSR_TRY(begin(__func__, a, out, &view));
    return finish(__func__, tsr_compose_select(&view, axis, index), a, &view, out);
}

tsr_status tsr_tensor_expand_dims(const tsr_tensor *a, int axis, tsr_tensor **out)
{
    tsr_view view;
    TSR_TRY(begin(__func__, a, out, &view));
    return finish(__func__, tsr_compose_new_axis(&view, axis), a, &view, out);
}

tsr_status tsr_tensor_transpose(const tsr_tensor *a, tsr_axes axes, tsr_tensor **out)
{
    tsr_view view;
    TSR_TRY(begin(__func__, a, out, &view));
    return finish(__func__, tsr_compose_transpose(&view, axes.count ? &axes : NULL), a, &view, out);
}

tsr_status tsr_tensor_broadcast_to(const tsr_tensor *a, int ndim, const int64_t *shape, tsr_tensor **out)
{
    tsr_view view;
    tsr_shape wanted;
    TSR_TRY(begin(__func__, a, out, &view));
    TSR_TRY(tsr_error_name(tsr_shape_read(ndim, shape, &wanted), __func__));
    return finish(__func__, tsr_compose_broadcast_to(&view, &wanted), a, &view, out);
}

tsr_status tsr_tensor_diagonal(const tsr_tensor *a, int64_t offset, int axis1, int axis2, tsr_tensor **out)
{
    tsr_view view;
    TSR_TRY(begin(__func__, a, out, &view));
    return finish(__func__, tsr_compose_diagonal(&view, offset, axis1, axis2), a, &view, out);
}

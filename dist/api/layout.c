/* The public call that makes a layout for the ranks of a context. */
#include "dist/layout/layout.h"

#include "dist/comm/context.h"

tsr_status tsr_layout_create(tsr_context *ctx, int ndim, const int64_t *shape, const int *parts, tsr_order order,
                             tsr_layout **out)
{
    if (!ctx || !out) return tsr_fail(TSR_ERR_ARGUMENT, "%s: ctx or out is NULL", __func__);
    tsr_shape checked;
    tsr_status status = tsr_shape_read(ndim, shape, &checked);
    if (status == TSR_OK) status = tsr_order_check(order);
    if (status == TSR_OK) status = tsr_layout_check_parts(ctx->machine.ranks, ndim, parts);
    TSR_TRY(tsr_error_name(status, __func__));
    tsr_layout *layout = tsr_layout_grid(ctx->machine.ranks, &checked, parts, order);
    if (!layout) return TSR_ERR_MEMORY;
    *out = layout;
    return TSR_OK;
}

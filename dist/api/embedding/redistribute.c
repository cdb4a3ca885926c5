/* Layouts from the caller's blocks, and copies into another layout. */
#include <tessera/redistribute.h>

#include "dist/api/embedding/blocks.h"
#include "dist/api/transfer.h"
#include "dist/runtime/runtime.h"

tsr_status tsr_layout_from_blocks(tsr_context *ctx, int ndim, const int64_t *shape, const int64_t *offset,
                                  const int64_t *extent, tsr_order order, tsr_layout **out)
{
    if (!ctx) return tsr_fail(TSR_ERR_ARGUMENT, "%s: ctx is NULL", __func__);
    TSR_TRY(tsr_require_data(ctx, __func__));
    const tsr_status status = out ? TSR_OK : tsr_fail(TSR_ERR_ARGUMENT, "out is NULL");
    const tsr_declared_block block = {ndim, shape, offset, extent, order, "a layout"};
    return tsr_error_name(tsr_blocks_agree(ctx, status, &block, out), __func__);
}

static tsr_status create_destination(const tsr_tensor *tensor, const tsr_layout *layout, tsr_tensor **out)
{
    TSR_TRY(tsr_tensor_check_stored(tensor));
    TSR_TRY(tsr_layout_check(layout, tensor->ctx->machine.ranks));
    if (!tsr_shape_equal(&layout->shape, &tensor->view.shape))
        return tsr_fail(TSR_ERR_SHAPE, "shape mismatch: the tensor has shape %s, but the layout has %s",
                        tsr_shape_text(&tensor->view.shape).text, tsr_shape_text(&layout->shape).text);
    return tsr_tensor_create_blank(tensor->ctx, tensor->dtype, layout, out);
}

tsr_status tsr_tensor_redistribute(const tsr_tensor *tensor, const tsr_layout *layout, tsr_tensor **out)
{
    if (!tensor) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the tensor is NULL", __func__);
    TSR_TRY(tsr_refuse_recording(tensor->ctx, __func__));
    tsr_tensor *copy = NULL;
    tsr_status status = out ? create_destination(tensor, layout, &copy) : tsr_fail(TSR_ERR_ARGUMENT, "out is NULL");
    status = tsr_transfer_copy(__func__, status, copy, tensor, tensor->ctx);
    /* A device's fault during the copy would otherwise come out later, and leave the caller a tensor with no values. */
    if (status == TSR_OK) status = tsr_error_name(tsr_agree_in(tensor->ctx, TSR_OK, __func__), __func__);
    return tsr_tensor_hand_over(status, copy, out);
}

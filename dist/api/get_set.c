/* The public calls that copy a tensor to and from a whole array that every rank has. */
#include "dist/api/transfer.h"
#include "dist/api/user_array.h"
#include "dist/runtime/runtime.h"

tsr_status tsr_tensor_set(tsr_tensor *tensor, tsr_order order, const void *values)
{
    if (!tensor) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the tensor is NULL", __func__);
    TSR_TRY(tsr_refuse_recording(tensor->ctx, __func__));
    tsr_tensor *source = NULL;
    tsr_status status = tsr_order_check(order);
    if (status == TSR_OK) status = tsr_tensor_check_stored(tensor);
    if (status == TSR_OK)
        status = tsr_tensor_create_with(tensor->ctx, tensor->dtype, tsr_tensor_holders(tensor, order), &source);
    status = tsr_transfer_in(tensor->ctx, __func__, status, source, values);
    if (status == TSR_OK) status = tsr_transfer_copy(__func__, TSR_OK, tensor, source, tensor->ctx);
    tsr_tensor_release(source);
    return status;
}

static tsr_status check_readable(const tsr_tensor *tensor, const void *values)
{
    TSR_TRY(tsr_transfer_check_array(tensor, values));
    if (tensor->ctx->is_model) return tsr_fail(TSR_ERR_UNSUPPORTED, "a model's tensors hold no data");
    return tsr_tensor_check_stored(tensor);
}

static tsr_status agree_to_read(const char *name, tsr_status status, const tsr_tensor *tensor, tsr_dtype as)
{
    const bool converts = status == TSR_OK && as != tensor->dtype;
    tsr_label with_dtype;
    if (converts) with_dtype = tsr_label_of("%s as %s", name, tsr_dtype_name(as));
    tsr_claim claim = tsr_tensor_claim(converts ? with_dtype.text : name, tensor);
    return tsr_error_name(tsr_agree(tensor->ctx, status, &claim), name);
}

tsr_status tsr_tensor_get(const tsr_tensor *tensor, tsr_order order, void *values)
{
    if (!tensor) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the tensor is NULL", __func__);
    TSR_TRY(tsr_refuse_recording(tensor->ctx, __func__));
    tsr_status status = tsr_order_check(order);
    if (status == TSR_OK) status = check_readable(tensor, values);
    const tsr_tensor ordered = tsr_tensor_in_order(tensor, order);
    const tsr_box whole = tsr_box_whole(&ordered.view.shape);
    tsr_user_array array = {tensor, .given = values, .box = whole, .storage = tsr_storage_dense(&whole, TSR_ROW_MAJOR)};
    if (status == TSR_OK) status = tsr_user_array_open(&array);
    status = agree_to_read(__func__, status, &ordered, ordered.dtype);
    if (status == TSR_OK) status = tsr_transfer_out(__func__, &ordered, array.data);
    return tsr_user_array_close(&array, status);
}

tsr_status tsr_tensor_item(const tsr_tensor *tensor, tsr_dtype dtype, void *value)
{
    if (!tensor) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the tensor is NULL", __func__);
    TSR_TRY(tsr_refuse_recording(tensor->ctx, __func__));
    tsr_element element = {0};
    tsr_status status = check_readable(tensor, &element);
    if (status == TSR_OK && tsr_shape_count(&tensor->view.shape) != 1)
        status = tsr_fail(TSR_ERR_SHAPE, "the tensor has shape %s, but must have one element; use tsr_tensor_get()",
                          tsr_shape_text(&tensor->view.shape).text);
    if (status == TSR_OK) status = value ? tsr_dtype_check(dtype) : tsr_fail(TSR_ERR_ARGUMENT, "value is NULL");
    /* Straight after a plan's run it is part of the fast path, on which trusted ranks' arguments are not compared. */
    const tsr_context *ctx = tensor->ctx;
    if (status != TSR_OK || !ctx->follows_plan || !ctx->trusts_ranks)
        TSR_TRY(agree_to_read(__func__, status, tensor, dtype));
    if (status != TSR_OK) return status;
    TSR_TRY(tsr_transfer_out(__func__, tensor, &element));
    element = tsr_number_cast(tsr_number_from(tensor->dtype, &element), dtype);
    memcpy(value, &element, tsr_dtype_size(dtype));
    return TSR_OK;
}

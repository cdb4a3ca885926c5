#include "dist/files/access.h"

#include "dist/runtime/describe.h"

tsr_status tsr_file_access_begin(tsr_file_access *access, tsr_context *ctx, const char *call, const char *doing,
                                 const char *path)
{
    *access = (tsr_file_access){.ctx = ctx, .call = call, .doing = doing, .path = path ? path : ""};
    TSR_TRY(tsr_check_not_recording(ctx, "using a file"));
    return tsr_array_path_parse(path, &access->at);
}

tsr_status tsr_file_access_agree(const tsr_file_access *access, tsr_status status)
{
    if (status != TSR_OK) tsr_error_set("%s '%.1000s': %s", access->doing, access->path, tsr_error_message());
    const tsr_header *header = &access->header;
    char words[PATH_MAX + 3 * sizeof(tsr_label)];
    const int used = snprintf(words, sizeof words, "%s of '%.*s'", access->call, PATH_MAX, access->path);
    /* The box has the shape of the tensor, or else that of the header, so its corner says the rest. */
    if (access->has_header)
        snprintf(words + used, sizeof words - (size_t)used, ", %s of shape %s%s, from %s%s",
                 tsr_dtype_name(header->dtype), tsr_shape_text(&header->shape).text,
                 header->order == TSR_ROW_MAJOR ? "" : " in Fortran order",
                 tsr_list_text(access->box.ndim, access->box.lo).text, access->tensor ? ", with a tensor" : "");
    tsr_claim claim = access->tensor ? tsr_tensor_claim(words, access->tensor) : (tsr_claim){.call = words};
    return tsr_agree(access->ctx, status, &claim);
}

tsr_status tsr_file_access_create(const tsr_file_access *access, tsr_dtype dtype, const tsr_shape *shape,
                                  tsr_order order, tsr_tensor **out)
{
    const tsr_named_layout *named = &access->named;
    if (named->parts && named->count != shape->ndim)
        return tsr_fail(TSR_ERR_SHAPE, "it has shape %s, but the layout has parts for %d axes",
                        tsr_shape_text(shape).text, named->count);
    if (named->layout && !tsr_shape_equal(&named->layout->shape, shape))
        return tsr_fail(TSR_ERR_SHAPE, "it has shape %s, but the layout has %s", tsr_shape_text(shape).text,
                        tsr_shape_text(&named->layout->shape).text);
    const tsr_view whole = tsr_view_whole(shape);
    tsr_layout *layout = named->layout ? tsr_layout_through(named->layout, &whole, order)
                                       : tsr_layout_on_nodes(&access->ctx->machine, shape, named->parts, order);
    return tsr_tensor_create_with(access->ctx, dtype, layout, out);
}

#include "dist/files/access.h"

#include <stdio.h>

#include "dist/runtime/runtime.h"

tsr_status tsr_file_access_begin(tsr_file_access *access, tsr_context *ctx, const char *call, const char *doing,
                                 const char *path)
{
    *access = (tsr_file_access){.ctx = ctx, .call = call, .doing = doing, .path = path ? path : ""};
    TSR_TRY(tsr_check_not_recording(ctx, "using a file"));
    return tsr_array_path_parse(path, &access->at);
}

static void describe(const void *subject, FILE *text)
{
    const tsr_file_access *access = subject;
    const tsr_header *header = &access->header;
    tsr_shape start = {.ndim = access->box.ndim};
    memcpy(start.extent, access->box.lo, sizeof start.extent);
    fprintf(text, " of '%s'", access->path);
    if (!access->has_header) return;
    fprintf(text, ", %s of shape %s%s, from %s", tsr_dtype_name(header->dtype), tsr_shape_text(&header->shape).text,
            header->order == TSR_ROW_MAJOR ? "" : " in Fortran order", tsr_shape_text(&start).text);
    if (!access->tensor) return;
    fputs(", with the tensor ", text);
    tsr_print_tensor(text, access->tensor);
}

tsr_status tsr_file_access_agree(const tsr_file_access *access, tsr_status status)
{
    if (status != TSR_OK) tsr_error_set("%s '%.1000s': %s", access->doing, access->path, tsr_error_message());
    const tsr_header *header = &access->header;
    tsr_hash hash = access->tensor ? tsr_tensor_key(access->tensor) : (tsr_hash){0};
    tsr_hash_bytes(&hash, access->path, strlen(access->path));
    tsr_hash_word(&hash, header->dtype);
    tsr_hash_word(&hash, header->order);
    tsr_hash_bytes(&hash, header->shape.extent, (size_t)header->shape.ndim * sizeof(int64_t));
    tsr_hash_bytes(&hash, access->box.lo, (size_t)access->box.ndim * sizeof(int64_t));
    tsr_hash_bytes(&hash, access->box.hi, (size_t)access->box.ndim * sizeof(int64_t));
    tsr_claim claim = {access->call, hash.low, describe, .subject = access};
    return tsr_agree(access->ctx, status, &claim);
}

tsr_status tsr_file_wait_for_removal(const tsr_context *ctx, tsr_status status)
{
    if (status != TSR_OK && status != TSR_ERR_MPI) TSR_TRY(tsr_comm_barrier(ctx));
    return status;
}

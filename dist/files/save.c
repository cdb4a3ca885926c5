/* Saving: rank 0 lays out a draft, every rank fills in its own part, and rank 0 gives the draft its name. */
#include "dist/files/save.h"

#include <fcntl.h>
#include <stdlib.h>
#include <tessera/file.h>
#include <unistd.h>

#include "dist/files/access.h"
#include "dist/files/draft.h"
#include "dist/files/raw.h"

enum {
    LONG_RUN_BYTES = 8 << 10, /* shorter writes cost more than an exchange would... */
    FEW_RUNS = 256            /* ...unless they are few */
};

typedef struct saving {
    tsr_file_access access;
    tsr_draft draft;
    int descriptor;
    uint64_t *checksum; /* NULL unless the file is a checkpoint's */
} saving;

static tsr_status write_piece(void *argument, const tsr_box *piece, const void *elements)
{
    const saving *save = argument;
    return elements ? tsr_raw_write_box(save->descriptor, &save->access.header, piece, elements, save->checksum)
                    : TSR_OK;
}

/* Write a block that the host has no copy of, without making one. */
static tsr_status write_from_device(saving *save, const tsr_tensor *tensor, const tsr_box *box)
{
    tsr_device *device = tensor->ctx->device;
    const void *block;
    TSR_TRY(tsr_shared_read(tensor->store->local, device, &block));
    const size_t size = tsr_dtype_size(tensor->dtype);
    const int64_t most = tsr_min64(tsr_slab_share(tensor), tsr_box_count(box));
    void *buffer = malloc((size_t)most * size);
    if (!buffer) return tsr_fail(TSR_ERR_MEMORY, "out of memory for a buffer of %zu bytes", (size_t)most * size);
    const tsr_slabs slabs = tsr_slabs_cut(box, most);
    tsr_memory from = {(void *)block, 0};
    tsr_status status = TSR_OK;
    for (int64_t index = 0; index < slabs.count && status == TSR_OK; index++) {
        const tsr_box slab = tsr_slabs_get(&slabs, index);
        const size_t bytes = (size_t)tsr_box_count(&slab) * size;
        status = tsr_device_get(device, buffer, from, bytes);
        if (status == TSR_OK) status = write_piece(save, &slab, buffer);
        from.offset += bytes;
    }
    free(buffer);
    return status;
}

/* Write this rank's block of a stored, row-major tensor. One replica does it. */
static tsr_status write_block(saving *save, const tsr_tensor *tensor)
{
    const tsr_store *store = tensor->store;
    const int rank = tensor->ctx->rank;
    tsr_box box;
    if (!tsr_layout_box(store->layout, rank, &box) || store->layout->replica[rank].index > 0) return TSR_OK;
    if (!tsr_shared_is_current(store->local, TSR_HOST)) return write_from_device(save, tensor, &box);
    const void *block;
    TSR_TRY(tsr_shared_read(store->local, TSR_HOST, &block));
    return write_piece(save, &box, block);
}

static bool suits_the_file(const tsr_tensor *tensor)
{
    const tsr_layout *layout = tsr_tensor_layout(tensor);
    if (!tsr_tensor_local(tensor) || layout->order != TSR_ROW_MAJOR) return false;
    const int64_t long_run = LONG_RUN_BYTES / (int64_t)tsr_dtype_size(tensor->dtype);
    for (int rank = 0; rank < layout->ranks; rank++) {
        tsr_box box;
        if (!tsr_layout_box(layout, rank, &box)) continue;
        const int64_t length = tsr_raw_run_length(&layout->shape, &box);
        if (length < long_run && tsr_box_count(&box) / length > FEW_RUNS) return false;
    }
    return true;
}

/* Tell all ranks of the draft, and have them open it. Collective. */
static tsr_status open_draft(saving *save)
{
    tsr_context *ctx = save->access.ctx;
    tsr_status status = TSR_OK;
    if (tsr_context_has_peers(ctx))
        status = tsr_mpi_check(MPI_Bcast(&save->draft, sizeof save->draft, MPI_BYTE, 0, ctx->comm), "MPI_Bcast");
    save->access.header.offset = save->draft.offset;
    save->descriptor = status == TSR_OK ? open(save->draft.name, O_RDWR | O_CLOEXEC) : -1;
    if (status == TSR_OK && save->descriptor < 0)
        status = tsr_fail_errno("open the file that rank 0 made, so the folder may not be shared by all ranks");
    status = tsr_file_access_agree(&save->access, status);
    if (status != TSR_OK && save->descriptor >= 0) close(save->descriptor);
    return status;
}

static tsr_status fill_draft(saving *save, const tsr_tensor *tensor)
{
    const tsr_context *ctx = save->access.ctx;
    TSR_TRY(open_draft(save));
    tsr_status status = suits_the_file(tensor) ? write_block(save, tensor) : tsr_slabs_visit(tensor, write_piece, save);
    if (status == TSR_OK && save->checksum && ctx->rank == 0)
        status = tsr_raw_checksum(save->descriptor, 0, save->draft.offset, save->checksum);
    /* An earlier file is given up only for one that would outlast a power cut. */
    if (status == TSR_OK && (save->draft.replaces || save->checksum) && fdatasync(save->descriptor) != 0)
        status = tsr_fail_errno("write it");
    return tsr_file_access_agree(&save->access, tsr_raw_close(save->descriptor, status));
}

static bool leads(const tsr_context *ctx)
{
    return ctx->rank == 0 && !ctx->is_model;
}

static tsr_status begin_draft(saving *save)
{
    const tsr_location *at = &save->access.at;
    if (!leads(save->access.ctx)) return TSR_OK;
    TSR_TRY(at->format->check_save(at));
    return tsr_draft_create(at->file, &save->draft);
}

tsr_status tsr_file_check_writable(tsr_context *ctx, const char *path)
{
    if (!ctx) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the context is NULL", __func__);
    saving save = {0};
    tsr_status status = tsr_file_access_begin(&save.access, ctx, __func__, "saving", path);
    TSR_TRY(tsr_file_access_agree(&save.access, status));
    if (ctx->is_model) return TSR_OK;
    status = tsr_file_access_agree(&save.access, begin_draft(&save));
    if (status == TSR_OK) status = open_draft(&save);
    if (status == TSR_OK) close(save.descriptor);
    if (leads(ctx)) tsr_draft_discard(&save.draft);
    return status == TSR_OK ? tsr_file_access_agree(&save.access, status) : tsr_file_wait_for_removal(ctx, status);
}

static tsr_status save_tensor(const tsr_tensor *tensor, const char *path, tsr_entry *entry)
{
    tsr_context *ctx = tensor->ctx;
    saving save = {.checksum = entry ? &entry->checksum : NULL};
    tsr_file_access *access = &save.access;
    tsr_status status = tsr_file_access_begin(access, ctx, "tsr_tensor_save", "saving", path);
    access->has_header = true;
    access->header = (tsr_header){.dtype = tensor->dtype, .shape = tensor->view.shape, .order = TSR_ROW_MAJOR};
    access->box = tsr_box_whole(&tensor->view.shape);
    access->tensor = tensor;
    TSR_TRY(tsr_file_access_agree(access, status));
    status = begin_draft(&save);
    if (status == TSR_OK && leads(ctx))
        status = access->at.format->lay_out(&access->at, save.draft.name, &access->header);
    save.draft.offset = access->header.offset;
    status = tsr_file_access_agree(access, status);
    if (status == TSR_OK && !ctx->is_model) status = fill_draft(&save, tensor);
    if (status == TSR_OK) status = tsr_file_access_agree(access, leads(ctx) ? tsr_draft_publish(&save.draft) : TSR_OK);
    if (leads(ctx)) tsr_draft_discard(&save.draft);
    if (entry) entry->bytes = save.draft.offset + tsr_box_count(&access->box) * (int64_t)tsr_dtype_size(tensor->dtype);
    return tsr_file_wait_for_removal(ctx, status);
}

tsr_status tsr_tensor_save(const tsr_tensor *tensor, const char *path)
{
    if (!tensor) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the tensor is NULL", __func__);
    return save_tensor(tensor, path, NULL);
}

tsr_status tsr_save_entry(const tsr_tensor *tensor, const char *path, tsr_entry *entry)
{
    return save_tensor(tensor, path, entry);
}

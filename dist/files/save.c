/* Saving: rank 0 lays out a draft, every rank fills in its own part, and rank 0 gives the draft its name. */
#include <fcntl.h>
#include <tessera/file.h>
#include <tessera/ops.h>
#include <unistd.h>

#include "dist/files/access.h"
#include "dist/files/draft.h"
#include "dist/files/raw.h"

enum {
    SLAB_BYTES = 8 << 20,     /* a rank's share of a slab */
    LONG_RUN_BYTES = 8 << 10, /* shorter writes cost more than an exchange would... */
    FEW_RUNS = 256            /* ...unless they are few */
};

typedef struct saving {
    tsr_file_access access;
    tsr_draft draft;
    int descriptor;
} saving;

/* Write this rank's block of a stored, row-major tensor that stands for the box `place`. One replica does it. */
static tsr_status write_block(const saving *save, const tsr_tensor *tensor, const tsr_box *place)
{
    const tsr_layout *layout = tensor->store->layout;
    const int rank = save->access.ctx->rank;
    tsr_box box;
    if (!tsr_layout_box(layout, rank, &box) || layout->replica[rank].index > 0) return TSR_OK;
    tsr_box_shift(&box, place);
    const void *block;
    TSR_TRY(tsr_shared_read(tensor->store->local, TSR_HOST, &block));
    return tsr_raw_write_box(save->descriptor, &save->access.header, &box, block);
}

static bool suits_the_file(const tsr_tensor *tensor)
{
    const tsr_layout *layout = tsr_tensor_layout(tensor);
    if (!layout || layout->order != TSR_ROW_MAJOR) return false;
    const int64_t long_run = LONG_RUN_BYTES / (int64_t)tsr_dtype_size(tensor->dtype);
    for (int rank = 0; rank < layout->ranks; rank++) {
        tsr_box box;
        if (!tsr_layout_box(layout, rank, &box)) continue;
        const int64_t length = tsr_raw_run_length(&layout->shape, &box);
        if (length < long_run && tsr_box_count(&box) / length > FEW_RUNS) return false;
    }
    return true;
}

/* Copy a box that is one piece of the file so that each rank has one piece of that, and write it. Collective. */
static tsr_status write_slab(const saving *save, const tsr_tensor *tensor, const tsr_box *slab)
{
    const tsr_file_access *access = &save->access;
    tsr_view view = tensor->view;
    tsr_view_crop(&view, slab);
    tsr_tensor *source = NULL, *copy = NULL;
    tsr_status status = tsr_tensor_with_view(tensor, &view, &source);
    if (status == TSR_OK)
        status = tsr_file_access_create(
            access, tsr_layout_ranges(access->ctx->machine.ranks, &view.shape, TSR_ROW_MAJOR), &copy);
    status = tsr_file_access_agree(access, status);
    if (status == TSR_OK) {
        status = tsr_copy(copy, source);
        status = tsr_file_access_agree(access, status == TSR_OK ? write_block(save, copy, slab) : status);
    }
    tsr_tensor_release(copy);
    tsr_tensor_release(source);
    return status;
}

/* Write a tensor with elements through buffers of bounded size. Collective. */
static tsr_status write_in_slabs(const saving *save, const tsr_tensor *tensor)
{
    const tsr_machine *machine = &save->access.ctx->machine;
    const tsr_shape *shape = &tensor->view.shape;
    int64_t share = SLAB_BYTES;
    if (machine->memory_limit) share = tsr_min64(share, (int64_t)(machine->memory_limit / 32));
    const int64_t most = tsr_max64(1, share / (int64_t)tsr_dtype_size(tensor->dtype)) * machine->ranks;

    /* A slab is whole along the last axes, cut along the one before, and one element thick along the rest. */
    int64_t thickness[TSR_MAX_NDIM], across[TSR_MAX_NDIM], room = most, slabs = 1;
    for (int axis = shape->ndim - 1; axis >= 0; axis--) {
        thickness[axis] = tsr_min64(room, shape->extent[axis]);
        across[axis] = (shape->extent[axis] + thickness[axis] - 1) / thickness[axis];
        room /= thickness[axis];
        slabs *= across[axis];
    }
    for (int64_t index = 0; index < slabs; index++) {
        tsr_box slab = {.ndim = shape->ndim};
        int64_t rest = index;
        for (int axis = shape->ndim - 1; axis >= 0; rest /= across[axis--]) {
            slab.lo[axis] = rest % across[axis] * thickness[axis];
            slab.hi[axis] = tsr_min64(slab.lo[axis] + thickness[axis], shape->extent[axis]);
        }
        TSR_TRY(write_slab(save, tensor, &slab));
    }
    return TSR_OK;
}

/* Collective. */
static tsr_status write_elements(const saving *save, const tsr_tensor *tensor)
{
    if (tsr_shape_count(&tensor->view.shape) == 0) return TSR_OK;
    if (!suits_the_file(tensor)) return write_in_slabs(save, tensor);
    return tsr_file_access_agree(&save->access, write_block(save, tensor, &save->access.box));
}

/* Tell all ranks of the draft, and have them fill it. Collective. */
static tsr_status fill_draft(saving *save, const tsr_tensor *tensor)
{
    tsr_context *ctx = save->access.ctx;
    tsr_status status = TSR_OK;
    if (tsr_context_has_peers(ctx))
        status = tsr_mpi_check(MPI_Bcast(&save->draft, sizeof save->draft, MPI_BYTE, 0, ctx->comm), "MPI_Bcast");
    save->access.header.offset = save->draft.offset;
    save->descriptor = status == TSR_OK ? open(save->draft.name, O_WRONLY | O_CLOEXEC) : -1;
    if (status == TSR_OK && save->descriptor < 0)
        status = tsr_fail_errno("open the file that rank 0 made, so the folder may not be shared by all ranks");
    status = tsr_file_access_agree(&save->access, status);
    if (status == TSR_OK) status = write_elements(save, tensor);
    if (status != TSR_OK) {
        if (save->descriptor >= 0) close(save->descriptor);
        return status;
    }
    /* An earlier file is given up only for one that would outlast a power cut. */
    if (save->draft.replaces && fdatasync(save->descriptor) != 0) status = tsr_fail_errno("write it");
    return tsr_file_access_agree(&save->access, tsr_raw_close(save->descriptor, status));
}

static bool leads(const tsr_context *ctx)
{
    return ctx->rank == 0 && !ctx->is_model;
}

static tsr_status begin_draft(saving *save, tsr_context *ctx, const char *path)
{
    TSR_TRY(tsr_file_access_begin(&save->access, ctx, "saving", path));
    const tsr_location *at = &save->access.at;
    if (!leads(ctx)) return TSR_OK;
    TSR_TRY(at->format->check_save(at));
    return tsr_draft_create(at->file, &save->draft);
}

tsr_status tsr_file_check_writable(tsr_context *ctx, const char *path)
{
    if (!ctx) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the context is NULL", __func__);
    saving save = {0};
    const tsr_status status = begin_draft(&save, ctx, path);
    tsr_draft_discard(&save.draft);
    return tsr_file_access_agree(&save.access, status);
}

tsr_status tsr_tensor_save(const tsr_tensor *tensor, const char *path)
{
    if (!tensor) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the tensor is NULL", __func__);
    tsr_context *ctx = tensor->ctx;
    saving save = {0};
    tsr_file_access *access = &save.access;
    tsr_status status = begin_draft(&save, ctx, path);
    access->header = (tsr_header){.dtype = tensor->dtype, .shape = tensor->view.shape, .order = TSR_ROW_MAJOR};
    access->box = tsr_box_whole(&tensor->view.shape);
    tsr_file_access_involve(access, tensor);
    if (status == TSR_OK && leads(ctx))
        status = access->at.format->lay_out(&access->at, save.draft.name, &access->header);
    save.draft.offset = access->header.offset;
    status = tsr_file_access_agree(access, status);
    if (status == TSR_OK && !ctx->is_model) status = fill_draft(&save, tensor);
    if (status == TSR_OK) status = tsr_file_access_agree(access, leads(ctx) ? tsr_draft_publish(&save.draft) : TSR_OK);
    if (leads(ctx)) tsr_draft_discard(&save.draft);
    return status;
}

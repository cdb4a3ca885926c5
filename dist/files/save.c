/* Saving: rank 0 lays out a draft of each file, every rank fills in its own part, and rank 0 renames the draft. */
#include "dist/files/save.h"

#include <fcntl.h>
#include <tessera/file.h>
#include <unistd.h>

#include "dist/files/draft.h"
#include "dist/files/elements.h"
#include "dist/files/outputs.h"

/* One file on its way to the disk. */
typedef struct saving {
    tsr_output *outputs;
    const tsr_file_format *format; /* Only rank 0 has the format and the descriptors. */
    int descriptor, original;
    struct {
        char name[PATH_MAX];
        bool replaces;
    } shared;
} saving;

static bool leads(const saving *save)
{
    return save->outputs->access.ctx->rank == 0;
}

static void start_sinks(const saving *save)
{
    for (tsr_output *output = save->outputs; output; output = output->next)
        output->sink = (tsr_sink){.path = &output->access.at,
                                  .draft = save->shared.name,
                                  .descriptor = save->descriptor,
                                  .original = save->original,
                                  .dtype = output->access.header.dtype,
                                  .shape = output->access.header.shape,
                                  .next = output->next ? &output->next->sink : NULL};
}

/* Have rank 0 make room for an output, and write its elements now if only a library can. */
static tsr_status prepare_output(const saving *save, tsr_output *output)
{
    const tsr_file_access *access = &output->access;
    const tsr_file_format *format = save->format;
    tsr_sink *sink = &output->sink;
    tsr_status status = TSR_OK;
    if (leads(save)) status = tsr_file_format_leave(format, tsr_file_format_enter(format)->prepare(sink));
    status = tsr_file_access_agree(access, status);
    const bool is_agreed_failure = status != TSR_OK;
    if (status == TSR_OK) status = tsr_comm_broadcast(access->ctx, &sink->header, sizeof sink->header, 0);
    if (status == TSR_OK) status = tsr_comm_broadcast(access->ctx, sink->chunk, sizeof sink->chunk, 0);
    if (status == TSR_OK && !sink->header.offset) status = tsr_elements_stream(access->tensor, format, sink);
    if (leads(save) && format->finish)
        status = tsr_file_format_leave(format, tsr_file_format_enter(format)->finish(sink, status));
    return is_agreed_failure ? status : tsr_file_access_agree(access, status);
}

/* The ranks write only after the libraries have closed the file, whose cached pages could otherwise cover theirs. */
static tsr_status write_outputs(const saving *save, bool flushes, uint64_t *checksum)
{
    const tsr_file_access *access = &save->outputs->access;
    const int64_t header_bytes = save->outputs->sink.header.offset;
    tsr_raw_writer writer = {.checksum = checksum};
    tsr_status status = tsr_raw_writer_open(save->shared.name, tsr_context_has_peers(access->ctx), &writer);
    status = tsr_file_access_agree(access, status);
    for (const tsr_output *output = save->outputs; output && status == TSR_OK; output = output->next)
        if (output->sink.header.offset)
            status = tsr_file_access_agree(&output->access,
                                           tsr_elements_write(output->access.tensor, &output->sink.header, &writer));
    if (status != TSR_OK) {
        if (writer.descriptor >= 0) close(writer.descriptor);
        return status;
    }
    if (checksum && access->ctx->rank == 0) status = tsr_raw_checksum(writer.descriptor, 0, header_bytes, checksum);
    if (status == TSR_OK && flushes && fdatasync(writer.descriptor) != 0) status = tsr_fail_errno("write it");
    return tsr_file_access_agree(access, tsr_raw_close(writer.descriptor, status));
}

static tsr_status begin_draft(saving *save, tsr_draft *draft)
{
    const tsr_file_access *access = &save->outputs->access;
    TSR_TRY(tsr_draft_begin(access->at.file, draft));
    bool keeps_original;
    TSR_TRY(tsr_output_format(&access->at, draft->original, &save->format, &keeps_original));
    save->descriptor = draft->descriptor;
    save->original = draft->original;
    save->shared.replaces = draft->original >= 0;
    memcpy(save->shared.name, draft->lock.draft, sizeof save->shared.name);
    if (keeps_original) TSR_TRY(tsr_draft_check_no_writer(draft));
    if (!access->tensor) return TSR_OK;

    if (keeps_original) TSR_TRY(tsr_draft_copy_original(draft));
    start_sinks(save);
    if (!save->format->begin) return TSR_OK;
    return tsr_file_format_leave(save->format, tsr_file_format_enter(save->format)->begin(&save->outputs->sink));
}

static tsr_status fill_draft(saving *save, tsr_draft *draft)
{
    const tsr_file_access *access = &save->outputs->access;
    TSR_TRY(tsr_file_access_agree(access, leads(save) ? begin_draft(save, draft) : TSR_OK));
    TSR_TRY(tsr_comm_broadcast(access->ctx, &save->shared, sizeof save->shared, 0));
    const bool may_have_it_open = save->shared.replaces && !leads(save);
    TSR_TRY(tsr_file_access_agree(access, may_have_it_open ? tsr_check_not_open(access->at.file) : TSR_OK));
    if (!access->tensor) return write_outputs(save, false, NULL);

    for (tsr_output *output = save->outputs; output; output = output->next) TSR_TRY(prepare_output(save, output));
    /* An earlier file is given up only for one that would outlast a power cut. */
    return write_outputs(save, save->shared.replaces, NULL);
}

/* No rank returns before the draft is gone: a caller that aborted sooner would leave it on a disk that may be full. */
static tsr_status save_file(tsr_output *outputs)
{
    const tsr_file_access *access = &outputs->access;
    saving save = {.outputs = outputs};
    tsr_draft draft = {.descriptor = -1, .original = -1};
    const tsr_status filled = fill_draft(&save, &draft);
    const tsr_status published =
        filled == TSR_OK && leads(&save) && access->tensor ? tsr_draft_publish(&draft) : TSR_OK;
    tsr_draft_end(&draft);
    if (filled == TSR_OK) return tsr_file_access_agree(access, published);
    if (filled != TSR_ERR_MPI) TSR_TRY(tsr_comm_barrier(access->ctx));
    return filled;
}

static void describe_tensor(tsr_file_access *access, const tsr_tensor *tensor)
{
    access->has_header = true;
    access->header = (tsr_header){.dtype = tensor->dtype, .shape = tensor->view.shape, .order = TSR_ROW_MAJOR};
    access->box = tsr_box_whole(&tensor->view.shape);
    access->tensor = tensor;
}

typedef struct request {
    const char *call;
    int count;
    const char *const *paths;
    const tsr_tensor *const *tensors;
    bool saves; /* If it is false, the paths are only checked. */
} request;

static tsr_status agree_on_output(tsr_context *ctx, const request *all, int index, tsr_file_access *access)
{
    tsr_status status = tsr_file_access_begin(access, ctx, all->call, "saving", all->paths ? all->paths[index] : NULL);
    const tsr_tensor *tensor = all->tensors ? all->tensors[index] : NULL;
    if (tensor && tensor->ctx == ctx)
        describe_tensor(access, tensor);
    else if (all->saves)
        status = tsr_fail(TSR_ERR_ARGUMENT, "the tensor is NULL, or belongs to another context");
    if (status == TSR_OK && tensor) status = tsr_tensor_check_stored(tensor);
    return tsr_file_access_agree(access, status);
}

static tsr_status save_all(tsr_context *ctx, request all)
{
    if (!ctx) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the context is NULL", all.call);
    const tsr_label call = tsr_label_of("%s of %d paths", all.call, all.count);
    if (all.count < 0)
        return tsr_agree_in(ctx, tsr_fail(TSR_ERR_ARGUMENT, "%s: the count is %d", all.call, all.count), call.text);
    TSR_FREED tsr_output *outputs = tsr_allocate_zeros((size_t)all.count + 1, sizeof *outputs, "the outputs of a save");
    if (!outputs) return tsr_agree_in(ctx, TSR_ERR_MEMORY, call.text);
    TSR_TRY(tsr_agree_in(ctx, TSR_OK, call.text));

    for (int i = 0; i < all.count; i++) TSR_TRY(agree_on_output(ctx, &all, i, &outputs[i].access));
    if (all.count == 0 || ctx->is_model) return TSR_OK;
    TSR_TRY(tsr_outputs_group(ctx, all.count, outputs));
    for (int i = 0; i < all.count; i++)
        if (!outputs[i].follows_another) TSR_TRY(save_file(&outputs[i]));
    return TSR_OK;
}

tsr_status tsr_file_save_all(tsr_context *ctx, int count, const char *const *paths, const tsr_tensor *const *tensors)
{
    return save_all(ctx, (request){__func__, count, paths, tensors, .saves = true});
}

tsr_status tsr_tensor_save(const tsr_tensor *tensor, const char *path)
{
    if (!tensor) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the tensor is NULL", __func__);
    return save_all(tensor->ctx, (request){__func__, 1, &path, &tensor, .saves = true});
}

tsr_status tsr_file_check_all_writable(tsr_context *ctx, int count, const char *const *paths)
{
    return save_all(ctx, (request){__func__, count, .paths = paths});
}

tsr_status tsr_file_check_writable(tsr_context *ctx, const char *path)
{
    return save_all(ctx, (request){__func__, 1, .paths = &path});
}

tsr_status tsr_save_entry(const tsr_tensor *tensor, const char *path, tsr_entry *entry)
{
    tsr_output output = {.access = {tensor->ctx, "tsr_checkpoint_save", "saving", .path = path}};
    describe_tensor(&output.access, tensor);
    saving save = {&output, &tsr_file_format_npy, .descriptor = -1, .original = -1};
    snprintf(save.shared.name, sizeof save.shared.name, "%s", path);
    tsr_status status = tsr_tensor_check_stored(tensor);
    if (status == TSR_OK && leads(&save)) {
        save.descriptor = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (save.descriptor < 0) status = tsr_fail_errno("create it");
    }
    status = tsr_file_access_agree(&output.access, status);
    start_sinks(&save);
    if (status == TSR_OK) status = prepare_output(&save, &output);
    if (status == TSR_OK) status = write_outputs(&save, true, &entry->checksum);
    if (save.descriptor >= 0) close(save.descriptor);
    entry->bytes =
        output.sink.header.offset + tsr_box_count(&output.access.box) * (int64_t)tsr_dtype_size(tensor->dtype);
    return status;
}

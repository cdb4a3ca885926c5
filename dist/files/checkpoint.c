/* Checkpoints: the collective steps of saving, verifying and loading them. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <tessera/checkpoint.h>
#include <tessera/file.h>
#include <unistd.h>

#include "dist/files/generations.h"
#include "dist/files/raw.h"
#include "dist/files/save.h"
#include "dist/runtime/runtime.h"

struct tsr_checkpoint {
    tsr_context *ctx;
    tsr_path folder;
    tsr_manifest manifest;
};

static void describe(const void *subject, FILE *text)
{
    const tsr_checkpoint *checkpoint = subject;
    const tsr_manifest *manifest = &checkpoint->manifest;
    fprintf(text, " in '%s'", checkpoint->folder.text);
    if (manifest->step == 0 && manifest->generation == 0 && manifest->count == 0) return;
    fprintf(text, ", at step %" PRId64 " of save %" PRIu64 " with %d tensors", manifest->step, manifest->generation,
            manifest->count);
    for (int i = 0; i < manifest->count; i++) fprintf(text, "%s%s", i ? ", " : ": ", manifest->entries[i].name);
}

/* Agree on the checkpoint, and on the name of one of its tensors, which may be empty. */
static tsr_status agree(const tsr_checkpoint *checkpoint, const char *doing, const char *name, tsr_status status)
{
    const tsr_manifest *manifest = &checkpoint->manifest;
    if (status != TSR_OK) tsr_error_set("%s '%.1000s': %s", doing, checkpoint->folder.text, tsr_error_message());
    tsr_hash hash = {0};
    tsr_hash_bytes(&hash, checkpoint->folder.text, strlen(checkpoint->folder.text));
    tsr_hash_word(&hash, (uint64_t)manifest->step);
    tsr_hash_word(&hash, manifest->generation);
    for (int i = 0; i < manifest->count; i++)
        tsr_hash_bytes(&hash, manifest->entries[i].name, sizeof manifest->entries[i].name);
    const tsr_label call = tsr_label_of("%s%s%s", doing, name[0] ? " for " : "", name);
    return tsr_agree(checkpoint->ctx, status, &(tsr_claim){call.text, hash.low, describe, .subject = checkpoint});
}

/* Agree while only rank 0 knows the manifest. */
static tsr_status agree_on_outcome(const tsr_checkpoint *checkpoint, const char *doing, tsr_status status)
{
    return agree(&(tsr_checkpoint){.ctx = checkpoint->ctx, .folder = checkpoint->folder}, doing, "", status);
}

/* One rank reads the manifest for all. Others could find a later one, or NFS's memory that there was none. */
static bool reads_manifest(const tsr_context *ctx)
{
    return ctx->rank == 0 || !tsr_context_has_peers(ctx);
}

static tsr_status begin(tsr_checkpoint *checkpoint, tsr_context *ctx, const char *path)
{
    *checkpoint = (tsr_checkpoint){.ctx = ctx};
    snprintf(checkpoint->folder.text, sizeof checkpoint->folder.text, "%s", path ? path : "");
    TSR_TRY(tsr_check_not_recording(ctx, "using a checkpoint"));
    return tsr_checkpoint_folder_check(path);
}

static tsr_status list_tensors(tsr_checkpoint *checkpoint, int count, const char *const *names,
                               const tsr_tensor *const *tensors)
{
    if (count < 0) return tsr_fail(TSR_ERR_ARGUMENT, "the count of tensors is %d", count);
    for (int i = 0; i < count; i++) {
        if (!names || !names[i] || !tensors || !tensors[i])
            return tsr_fail(TSR_ERR_ARGUMENT, "tensor %d or its name is NULL", i);
        TSR_TRY(tsr_manifest_add(&checkpoint->manifest, names[i]));
        if (tensors[i]->ctx != checkpoint->ctx)
            return tsr_fail(TSR_ERR_ARGUMENT, "'%s' belongs to another context", names[i]);
    }
    return TSR_OK;
}

static const char saving[] = "saving the checkpoint", loading[] = "loading the checkpoint";

static tsr_status fill_generation(tsr_checkpoint *checkpoint, const tsr_tensor *const *tensors,
                                  tsr_generation *generation)
{
    tsr_context *ctx = checkpoint->ctx;
    tsr_manifest *manifest = &checkpoint->manifest;
    const char *folder = checkpoint->folder.text;
    const tsr_status status = ctx->rank == 0 ? tsr_generation_begin(folder, manifest, generation) : TSR_OK;
    TSR_TRY(agree_on_outcome(checkpoint, saving, status));
    TSR_TRY(tsr_comm_broadcast(ctx, &manifest->generation, sizeof manifest->generation, 0));
    for (int i = 0; i < manifest->count; i++) {
        TSR_TRY(tsr_save_entry(tensors[i], tsr_entry_path(folder, manifest, i).text, &manifest->entries[i]));
        TSR_TRY(tsr_comm_sum(ctx, (int64_t *)&manifest->entries[i].checksum, 1));
    }
    return agree_on_outcome(checkpoint, saving, ctx->rank == 0 ? tsr_generation_publish(generation) : TSR_OK);
}

/* After a failure, ranks wait until rank 0 has removed what was written, and learn if another job was the cause. */
static tsr_status end_generation(const tsr_checkpoint *checkpoint, tsr_generation *generation, tsr_status status)
{
    const tsr_status cancelled = tsr_generation_end(generation);
    if (status == TSR_OK || status == TSR_ERR_MPI) return status;
    TSR_TRY(agree_on_outcome(checkpoint, saving, cancelled));
    return status;
}

tsr_status tsr_checkpoint_save(tsr_context *ctx, const char *path, int64_t step, int count, const char *const *names,
                               const tsr_tensor *const *tensors)
{
    if (!ctx) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the context is NULL", __func__);
    tsr_checkpoint checkpoint;
    tsr_generation generation = {0};
    tsr_status status = begin(&checkpoint, ctx, path);
    checkpoint.manifest.step = step;
    if (status == TSR_OK) status = list_tensors(&checkpoint, count, names, tensors);
    status = agree(&checkpoint, saving, "", status);
    if (status == TSR_OK && !ctx->is_model) {
        status = fill_generation(&checkpoint, tensors, &generation);
        status = end_generation(&checkpoint, &generation, status);
    }
    free(checkpoint.manifest.entries);
    return status;
}

tsr_status tsr_checkpoint_exists(tsr_context *ctx, const char *path, int *exists)
{
    if (!ctx) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the context is NULL", __func__);
    tsr_checkpoint checkpoint;
    bool is_there = false;
    tsr_status status = begin(&checkpoint, ctx, path);
    if (!exists) status = tsr_fail(TSR_ERR_ARGUMENT, "exists is NULL");
    if (status == TSR_OK && reads_manifest(ctx)) status = tsr_manifest_exists(path, &is_there);
    TSR_TRY(agree_on_outcome(&checkpoint, "looking for the checkpoint", status));
    TSR_TRY(tsr_comm_broadcast(ctx, &is_there, sizeof is_there, 0));
    if (exists) *exists = is_there;
    return TSR_OK;
}

static const char opening[] = "opening the checkpoint";

/* Give all ranks the manifest that rank 0 has read. Collective. */
static tsr_status share_manifest(tsr_checkpoint *checkpoint)
{
    const tsr_context *ctx = checkpoint->ctx;
    tsr_manifest *manifest = &checkpoint->manifest;
    tsr_entry *own_entries = manifest->entries;
    tsr_status status = tsr_comm_broadcast(ctx, manifest, sizeof *manifest, 0);
    manifest->entries = own_entries;
    if (status != TSR_OK || manifest->count == 0) return status;
    const size_t bytes = (size_t)manifest->count * sizeof *manifest->entries;
    if (!reads_manifest(ctx)) manifest->entries = malloc(bytes);
    if (!manifest->entries) status = tsr_fail(TSR_ERR_MEMORY, "out of memory for its manifest");
    TSR_TRY(agree_on_outcome(checkpoint, opening, status));
    return tsr_comm_broadcast(ctx, manifest->entries, bytes, 0);
}

tsr_status tsr_checkpoint_open(tsr_context *ctx, const char *path, tsr_checkpoint **out)
{
    if (!ctx) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the context is NULL", __func__);
    tsr_checkpoint *opened = tsr_allocate(sizeof *opened, "a checkpoint's handle");
    if (!opened) return tsr_agree_in(ctx, TSR_ERR_MEMORY, opening);
    tsr_status status = begin(opened, ctx, path);
    if (!out) status = tsr_fail(TSR_ERR_ARGUMENT, "out is NULL");
    if (status == TSR_OK && reads_manifest(ctx)) status = tsr_manifest_read(path, &opened->manifest);
    status = agree_on_outcome(opened, opening, status);
    if (status == TSR_OK) status = share_manifest(opened);
    if (status == TSR_OK && out)
        *out = opened;
    else
        tsr_checkpoint_release(opened);
    return status;
}

void tsr_checkpoint_release(tsr_checkpoint *checkpoint)
{
    if (checkpoint) free(checkpoint->manifest.entries);
    free(checkpoint);
}

int64_t tsr_checkpoint_step(const tsr_checkpoint *checkpoint)
{
    return checkpoint ? checkpoint->manifest.step : 0;
}

int tsr_checkpoint_count(const tsr_checkpoint *checkpoint)
{
    return checkpoint ? checkpoint->manifest.count : 0;
}

const char *tsr_checkpoint_name(const tsr_checkpoint *checkpoint, int index)
{
    return index >= 0 && index < tsr_checkpoint_count(checkpoint) ? checkpoint->manifest.entries[index].name : NULL;
}

/* Each rank takes an equal range of the file's bytes, whatever the layout will be. */
static tsr_status sum_own_range(const tsr_context *ctx, const tsr_entry *entry, const char *file, uint64_t *checksum)
{
    int descriptor;
    int64_t bytes, from, to;
    if (tsr_raw_open(file, &descriptor, &bytes) != TSR_OK)
        return tsr_fail(TSR_ERR_FILE, "%s.npy: %s; if it was saved to since it was opened, open it again", entry->name,
                        tsr_error_message());
    tsr_split_range(bytes, ctx->machine.ranks, ctx->rank, &from, &to);
    const tsr_status status =
        bytes == entry->bytes ? tsr_raw_checksum(descriptor, from, to, checksum)
                              : tsr_fail(TSR_ERR_FILE, "%s.npy is damaged: it has %" PRId64 " bytes, but had %" PRId64,
                                         entry->name, bytes, entry->bytes);
    close(descriptor);
    return status;
}

static tsr_status check_load(const tsr_checkpoint *checkpoint, const char *name, const void *destination)
{
    TSR_TRY(tsr_check_not_recording(checkpoint->ctx, "using a checkpoint"));
    if (!name || !destination) return tsr_fail(TSR_ERR_ARGUMENT, "the %s is NULL", name ? "destination" : "name");
    if (tsr_manifest_find(&checkpoint->manifest, name) >= 0) return TSR_OK;
    return tsr_fail(TSR_ERR_NAME, "it has no tensor '%.100s'; tsr_checkpoint_name() gives those it has", name);
}

/* Set `file` to that of a tensor, if it is as it was saved. A `status` that is a failure is reported. Collective. */
static tsr_status verify(const tsr_checkpoint *checkpoint, const char *name, tsr_status status, tsr_path *file)
{
    TSR_TRY(agree(checkpoint, loading, name ? name : "", status));
    const int index = tsr_manifest_find(&checkpoint->manifest, name);
    *file = tsr_entry_path(checkpoint->folder.text, &checkpoint->manifest, index);
    if (checkpoint->ctx->is_model) return TSR_OK;
    const tsr_entry *entry = &checkpoint->manifest.entries[index];
    uint64_t checksum = 0;
    status = sum_own_range(checkpoint->ctx, entry, file->text, &checksum);
    TSR_TRY(agree(checkpoint, loading, entry->name, status));
    TSR_TRY(tsr_comm_sum(checkpoint->ctx, (int64_t *)&checksum, 1));
    if (checksum == entry->checksum) return TSR_OK;
    return tsr_fail(TSR_ERR_FILE,
                    "%s '%.1000s': %s.npy is damaged: its checksum is %016" PRIx64 ", but was %016" PRIx64, loading,
                    checkpoint->folder.text, entry->name, checksum, entry->checksum);
}

tsr_status tsr_checkpoint_load(const tsr_checkpoint *checkpoint, const char *name, tsr_tensor **out)
{
    if (!checkpoint) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the checkpoint is NULL", __func__);
    tsr_path file;
    TSR_TRY(verify(checkpoint, name, check_load(checkpoint, name, out), &file));
    return tsr_tensor_load(checkpoint->ctx, file.text, out);
}

tsr_status tsr_checkpoint_load_into(const tsr_checkpoint *checkpoint, const char *name, tsr_tensor *destination)
{
    if (!checkpoint) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the checkpoint is NULL", __func__);
    tsr_path file;
    tsr_status status = check_load(checkpoint, name, destination);
    if (status == TSR_OK && destination->ctx != checkpoint->ctx)
        status = tsr_fail(TSR_ERR_ARGUMENT, "the destination belongs to another context");
    TSR_TRY(verify(checkpoint, name, status, &file));
    return tsr_tensor_load_into(destination, file.text, NULL);
}

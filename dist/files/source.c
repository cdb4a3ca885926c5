#include "dist/files/source.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "dist/files/raw.h"

enum { MOST_ATTEMPTS = 8 };

tsr_status tsr_source_open_here(const tsr_array_path *path, tsr_source *source)
{
    *source = (tsr_source){.path = *path, .descriptor = -1};
    int64_t bytes;
    TSR_TRY(tsr_raw_open(path->file, &source->descriptor, &bytes));
    if (fstat(source->descriptor, &source->about) != 0) return tsr_fail_errno("read it");
    TSR_TRY(tsr_file_format_choose(path, source->descriptor, &source->format));
    return tsr_file_format_leave(source->format, tsr_file_format_enter(source->format)->open(source));
}

int64_t tsr_source_version(const tsr_source *source)
{
    const struct stat *about = &source->about;
    const int64_t facts[] = {about->st_size, about->st_mtim.tv_sec, about->st_mtim.tv_nsec};
    tsr_hash hash = {0};
    tsr_hash_bytes(&hash, facts, sizeof facts);
    return (int64_t)(hash.low >> 1);
}

static tsr_status look_again(const char *name, const struct stat *earlier, bool *has_changed)
{
    struct stat now;
    const bool exists = stat(name, &now) == 0;
    *has_changed = !exists || !tsr_stat_same_version(&now, earlier);
    return exists || errno == ENOENT || errno == ESTALE ? TSR_OK : tsr_fail_errno("read it");
}

/* If every rank's file still has its name after the barrier, all had that name during it, and so they are one file.
 * An NFS client may remember a name for too long, so the ranks also compare the size and the time of the last write.
 * `*status` is this rank's outcome so far. */
static tsr_status compare_versions(const tsr_context *ctx, const tsr_source *source, tsr_status *status,
                                   bool *any_failed, bool *differ)
{
    TSR_TRY(tsr_comm_barrier(ctx));
    const struct stat *about = &source->about;
    bool was_replaced = false;
    const tsr_status looked = about->st_mode ? look_again(source->path.file, about, &was_replaced) : TSR_OK;
    if (looked != TSR_OK) *status = looked;

    const int64_t stamp = tsr_source_version(source);
    enum { FAILED, REPLACED, STAMP, NEGATED_STAMP, COUNT };
    int64_t most[COUNT] = {*status != TSR_OK, was_replaced, stamp, -stamp};
    TSR_TRY(tsr_comm_max(ctx, most, COUNT));
    *any_failed = most[FAILED];
    *differ = most[REPLACED] || most[STAMP] != -most[NEGATED_STAMP];
    return TSR_OK;
}

tsr_status tsr_source_open(const tsr_file_access *access, tsr_source *source)
{
    for (int attempt = 1;; attempt++) {
        tsr_status status = tsr_source_open_here(&access->at, source);
        bool any_failed, differ;
        TSR_TRY(compare_versions(access->ctx, source, &status, &any_failed, &differ));
        if (!differ || (any_failed && attempt == MOST_ATTEMPTS)) return status;
        if (attempt == MOST_ATTEMPTS)
            return tsr_fail(TSR_ERR_FILE, "the ranks do not see one version of it: another job keeps replacing it, or "
                                          "the nodes have copies that were written at different times");
        tsr_source_close(source);
    }
}

tsr_status tsr_source_read(tsr_source *source, const tsr_box *box, tsr_dtype dtype, void *block, bool *lacks_nan)
{
    const tsr_header *header = &source->header;
    const tsr_box stored = tsr_box_in_order(box, header->order);
    const int64_t count = tsr_box_count(box);
    TSR_TRY(tsr_file_format_leave(source->format, tsr_file_format_enter(source->format)->read(source, &stored, block)));
    if (header->swapped) tsr_swap_bytes(header->dtype, count, block);
    if (dtype == TSR_BOOL) /* Other writers may store true as any byte but 0. */
        for (unsigned char *byte = block, *end = byte + count; byte < end; byte++) *byte = *byte != 0;
    return tsr_decode(&header->encoding, header->dtype, dtype, count, block, lacks_nan);
}

tsr_status tsr_source_fill_block(const tsr_tensor *blank, tsr_block_reader *read, void *argument)
{
    const tsr_context *ctx = blank->ctx;
    tsr_shared *local = blank->store->local;
    tsr_box box;
    if (ctx->is_model || !tsr_layout_box(blank->store->layout, ctx->rank, &box)) return TSR_OK;
    void *block;
    TSR_TRY(tsr_shared_write(local, tsr_context_host(ctx), &block));
    TSR_TRY(read(argument, &box, block));

    const void *on_device;
    TSR_TRY(tsr_shared_read(local, ctx->device, &on_device));
    return on_device == block ? TSR_OK : tsr_shared_dealloc(local, TSR_HOST);
}

tsr_status tsr_source_check_unchanged(const tsr_source *source)
{
    struct stat now;
    /* An NFS server forgets a file once another node has replaced it, and by then all of it has been read. */
    const bool is_known = fstat(source->descriptor, &now) == 0;
    if (!is_known && errno != ESTALE) return tsr_fail_errno("read it");
    if (is_known && !tsr_stat_same_version(&now, &source->about))
        return tsr_fail(TSR_ERR_FILE, "another program wrote to it while it was being read; load it again");
    for (const tsr_linked_file *file = source->linked; file && file < source->linked + source->linked_count; file++) {
        bool has_changed;
        TSR_TRY(look_again(file->name, &file->about, &has_changed));
        if (has_changed)
            return tsr_fail(TSR_ERR_FILE,
                            "the file '%.1000s', which holds its elements, changed while it was being read",
                            file->name);
    }
    return TSR_OK;
}

void tsr_source_close(tsr_source *source)
{
    if (source->format && source->format->close) {
        tsr_file_format_enter(source->format)->close(source);
        (void)tsr_file_format_leave(source->format, TSR_OK);
    }
    if (source->descriptor >= 0) close(source->descriptor);
    free(source->linked);
    *source = (tsr_source){.descriptor = -1};
}

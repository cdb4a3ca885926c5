#include "dist/files/outputs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "dist/files/draft.h"
#include "dist/files/raw.h"

/* What an output overwrites, however its path is spelled. */
typedef struct identity {
    int index;
    tsr_hash file;
    char key[PATH_MAX];
} identity;

tsr_status tsr_output_format(const tsr_array_path *path, int original, const tsr_file_format **format,
                             bool *keeps_original)
{
    struct stat about = {0};
    if (original >= 0 && fstat(original, &about) != 0) return tsr_fail_errno("replace it");
    *keeps_original = path->name[0] && S_ISREG(about.st_mode) && about.st_size > 0;
    return tsr_file_format_choose(path, *keeps_original ? original : -1, format);
}

static tsr_status identify(const tsr_array_path *path, identity *out)
{
    tsr_target target;
    TSR_TRY(tsr_target_find(path->file, &target));
    TSR_TRY(tsr_check_not_open(path->file));
    out->file = target.key;
    const int original = open(path->file, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (original < 0 && errno != ENOENT) return tsr_fail_errno("replace it");
    const tsr_file_format *format = NULL;
    bool exists = false;
    const tsr_status status = tsr_output_format(path, original, &format, &exists);
    if (original >= 0) close(original);
    if (status != TSR_OK || !format) return status;
    return tsr_file_format_leave(format, tsr_file_format_enter(format)->identify(path, exists, out->key));
}

static int by_file_and_key(const void *left, const void *right)
{
    const identity *a = left, *b = right;
    const int files = memcmp(&a->file, &b->file, sizeof a->file);
    return files ? files : strcmp(a->key, b->key);
}

static int by_file_and_index(const void *left, const void *right)
{
    const identity *a = left, *b = right;
    const int files = memcmp(&a->file, &b->file, sizeof a->file);
    return files ? files : a->index - b->index;
}

/* Set each entry of `next` to the index of the next output in the same file, or leave it 0. */
static tsr_status find_chains(int count, const tsr_output *outputs, int *next)
{
    TSR_FREED identity *all = tsr_allocate_zeros((size_t)count, sizeof *all, "the list of outputs");
    if (!all) return TSR_ERR_MEMORY;
    for (int i = 0; i < count; i++) {
        all[i].index = i;
        const tsr_status status = identify(&outputs[i].access.at, &all[i]);
        if (status != TSR_OK)
            return tsr_fail(status, "saving '%.1000s': %s", outputs[i].access.path, tsr_error_message());
    }
    qsort(all, (size_t)count, sizeof *all, by_file_and_key);
    for (const identity *a = all, *b = all + 1; b < all + count; a++, b++)
        if (tsr_hash_equal(a->file, b->file) && strncmp(a->key, b->key, strlen(a->key)) == 0)
            return tsr_fail(TSR_ERR_ARGUMENT, "two outputs go to one place: '%.800s' and '%.800s'",
                            outputs[a->index].access.path, outputs[b->index].access.path);
    qsort(all, (size_t)count, sizeof *all, by_file_and_index);
    for (const identity *a = all, *b = all + 1; b < all + count; a++, b++)
        if (tsr_hash_equal(a->file, b->file)) next[a->index] = b->index;
    return TSR_OK;
}

tsr_status tsr_outputs_group(tsr_context *ctx, int count, tsr_output *outputs)
{
    static const char call[] = "comparing the outputs of a save";
    TSR_FREED int *next = tsr_allocate_zeros((size_t)count, sizeof *next, "the list of outputs");
    if (!next) return tsr_agree_in(ctx, TSR_ERR_MEMORY, call);
    TSR_TRY(tsr_agree_in(ctx, ctx->rank == 0 ? find_chains(count, outputs, next) : TSR_OK, call));
    TSR_TRY(tsr_comm_broadcast(ctx, next, (size_t)count * sizeof *next, 0));
    for (int i = 0; i < count; i++) {
        if (next[i] == 0) continue;
        outputs[i].next = &outputs[next[i]];
        outputs[i].next->follows_another = true;
    }
    return TSR_OK;
}

#include "dist/files/draft.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "dist/files/raw.h"
#include "src/base/error.h"

tsr_status tsr_check_not_open(const char *file)
{
    struct stat target, opened;
    DIR *descriptors = stat(file, &target) == 0 ? opendir("/proc/self/fd") : NULL;
    if (!descriptors) return TSR_OK;
    bool is_open = false;
    for (const struct dirent *entry; !is_open && (entry = readdir(descriptors));) {
        const int descriptor = (int)strtol(entry->d_name, NULL, 10);
        is_open = entry->d_name[0] != '.' && (fcntl(descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY &&
                  fstat(descriptor, &opened) == 0 && tsr_stat_same_file(&opened, &target);
    }
    closedir(descriptors);
    if (!is_open) return TSR_OK;
    return tsr_fail(TSR_ERR_FILE, "this program has it open for writing, and what it writes later would be lost; close "
                                  "it first, or save to another file");
}

static tsr_status open_original(tsr_draft *draft)
{
    const char *file = draft->target.file;
    draft->original = open(file, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (draft->original < 0) return errno == ENOENT ? TSR_OK : tsr_fail_errno("replace it");
    /* HDF5 holds an exclusive lock on a file that it writes, so a shared one finds such a writer and keeps it out. */
    const bool has_writer = flock(draft->original, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (fstat(draft->original, &draft->about_original) != 0 || access(file, W_OK) != 0)
        return tsr_fail_errno("replace it");
    if (!S_ISREG(draft->about_original.st_mode))
        return tsr_fail(TSR_ERR_FILE, "it is a directory, pipe or device, not a regular file");
    TSR_TRY(tsr_check_not_open(file));
    if (has_writer)
        return tsr_fail(TSR_ERR_FILE,
                        "another program has it open for writing; close it there, or save to another file");
    if (draft->about_original.st_nlink > 1)
        return tsr_fail(TSR_ERR_FILE, "it has other names (hard links), which would keep the earlier values; replace "
                                      "it with a copy first, or save to another file");
    return TSR_OK;
}

tsr_status tsr_draft_begin(const char *file, tsr_draft *draft)
{
    *draft = (tsr_draft){.descriptor = -1, .original = -1};
    TSR_TRY(tsr_target_find(file, &draft->target));
    TSR_TRY(tsr_save_lock_take(&draft->target, &draft->lock));
    TSR_TRY(open_original(draft));
    draft->descriptor =
        open(draft->lock.draft, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, draft->original >= 0 ? 0600 : 0666);
    return draft->descriptor >= 0 ? TSR_OK : tsr_fail_errno("write in its folder");
}

tsr_status tsr_draft_copy_original(const tsr_draft *draft)
{
    for (off_t done = 0; done < draft->about_original.st_size;)
        if (sendfile(draft->descriptor, draft->original, &done, (size_t)(draft->about_original.st_size - done)) <= 0)
            return tsr_fail_errno("copy its other datasets");
    return TSR_OK;
}

/* Whether a call failed only because this user, or this file system, cannot do it. */
static bool is_beyond_rights(void)
{
    return errno == EPERM || errno == EACCES || errno == ENOTSUP || errno == ENODATA || errno == EINVAL;
}

/* Access control lists are among these. One that the draft took from its folder is removed first. */
static tsr_status copy_extended_attributes(const tsr_draft *draft)
{
    fremovexattr(draft->descriptor, "system.posix_acl_access");
    char *names = malloc(XATTR_LIST_MAX + XATTR_SIZE_MAX);
    if (!names) return tsr_fail(TSR_ERR_MEMORY, "out of memory for its extended attributes");
    char *value = names + XATTR_LIST_MAX;
    const ssize_t length = flistxattr(draft->original, names, XATTR_LIST_MAX);
    bool is_kept = length >= 0 || is_beyond_rights();
    for (const char *name = names; is_kept && name - names < length; name += strlen(name) + 1) {
        const ssize_t bytes = fgetxattr(draft->original, name, value, XATTR_SIZE_MAX);
        is_kept =
            (bytes >= 0 && fsetxattr(draft->descriptor, name, value, (size_t)bytes, 0) == 0) || is_beyond_rights();
    }
    const tsr_status status = is_kept ? TSR_OK : tsr_fail_errno("keep its extended attributes");
    free(names);
    return status;
}

static tsr_status copy_properties(const tsr_draft *draft)
{
    const struct stat *original = &draft->about_original;
    mode_t mode = original->st_mode & ALLPERMS;
    if (fchown(draft->descriptor, original->st_uid, original->st_gid) != 0) {
        mode &= ~(mode_t)S_ISUID;
        /* If the group cannot be kept either, the user's own group gets no more than everyone had. */
        if (fchown(draft->descriptor, (uid_t)-1, original->st_gid) != 0)
            mode &= ~(mode_t)(S_ISGID | S_IRWXG) | (mode & S_IRWXO) << 3;
    }
    TSR_TRY(copy_extended_attributes(draft));
    return fchmod(draft->descriptor, mode) == 0 || is_beyond_rights() ? TSR_OK : tsr_fail_errno("keep its permissions");
}

/* A program that takes no lock may have written the target meanwhile. */
static tsr_status check_original(const tsr_draft *draft)
{
    struct stat now;
    const bool exists = stat(draft->target.file, &now) == 0;
    if (!exists && errno != ENOENT) return tsr_fail_errno("replace it");
    if (!exists || (draft->original >= 0 && tsr_stat_same_version(&now, &draft->about_original))) return TSR_OK;
    return tsr_fail(TSR_ERR_FILE, "another program wrote it during the save, and that would be lost; save again");
}

tsr_status tsr_draft_publish(tsr_draft *draft)
{
    if (draft->original >= 0) TSR_TRY(copy_properties(draft));
    const int descriptor = draft->descriptor;
    draft->descriptor = -1;
    TSR_TRY(tsr_raw_close(descriptor, TSR_OK));
    TSR_TRY(tsr_save_lock_check(&draft->lock));
    TSR_TRY(check_original(draft));
    return rename(draft->lock.draft, draft->target.file) == 0 ? TSR_OK : tsr_fail_errno("give the new file its name");
}

void tsr_draft_end(tsr_draft *draft)
{
    if (draft->descriptor >= 0) close(draft->descriptor);
    if (draft->original >= 0) close(draft->original);
    tsr_save_lock_release(&draft->lock);
}

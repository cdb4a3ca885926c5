#include "dist/files/draft.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "dist/files/properties.h"
#include "dist/files/raw.h"

/* Each link in a process's folder of descriptors has the mode that its file was opened with. Reading the links touches
 * no other file system, which might hang. */
static bool is_written_by(const char *process, const char *real_name)
{
    char path[PATH_MAX];
    DIR *descriptors = opendir(tsr_label_of("/proc/%s/fd", process).text);
    if (!descriptors) return false;
    bool is_written = false;
    for (const struct dirent *entry; !is_written && (entry = readdir(descriptors));) {
        const ssize_t length = readlinkat(dirfd(descriptors), entry->d_name, path, sizeof path);
        struct stat link;
        is_written = length == (ssize_t)strlen(real_name) && memcmp(path, real_name, (size_t)length) == 0 &&
                     fstatat(dirfd(descriptors), entry->d_name, &link, AT_SYMLINK_NOFOLLOW) == 0 &&
                     link.st_mode & S_IWUSR;
    }
    closedir(descriptors);
    return is_written;
}

tsr_status tsr_check_not_open(const char *file)
{
    char real_name[PATH_MAX];
    if (!realpath(file, real_name) || !is_written_by("self", real_name)) return TSR_OK;
    return tsr_fail(TSR_ERR_FILE, "this program has it open for writing, and what it writes later would be lost; close "
                                  "it first, or save to another file");
}

static tsr_status refuse_other_writer(void)
{
    return tsr_fail(TSR_ERR_FILE, "another program has it open for writing; close it there, or save to another file");
}

tsr_status tsr_draft_check_no_writer(const tsr_draft *draft)
{
    char real_name[PATH_MAX];
    DIR *processes = realpath(draft->target.file, real_name) ? opendir("/proc") : NULL;
    if (!processes) return TSR_OK;
    bool is_written = false;
    for (const struct dirent *entry; !is_written && (entry = readdir(processes));)
        is_written = isdigit((unsigned char)entry->d_name[0]) && is_written_by(entry->d_name, real_name);
    closedir(processes);
    return is_written ? refuse_other_writer() : TSR_OK;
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
    if (has_writer) return refuse_other_writer();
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

/* Holes stay holes. */
tsr_status tsr_draft_copy_original(const tsr_draft *draft)
{
    const char *const action = "copy its other datasets";
    if (ftruncate(draft->descriptor, draft->about_original.st_size) != 0) return tsr_fail_errno(action);
    for (off_t at = 0; (at = lseek(draft->original, at, SEEK_DATA)) >= 0;) {
        const off_t end = lseek(draft->original, at, SEEK_HOLE);
        if (end < 0 || lseek(draft->descriptor, at, SEEK_SET) < 0) return tsr_fail_errno(action);
        while (at < end)
            if (sendfile(draft->descriptor, draft->original, &at, (size_t)(end - at)) <= 0)
                return tsr_fail_errno(action);
    }
    return errno == ENXIO ? TSR_OK : tsr_fail_errno(action);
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
    const int descriptor = draft->descriptor;
    draft->descriptor = -1;
    TSR_TRY(tsr_raw_close(descriptor, TSR_OK));
    TSR_TRY(tsr_save_lock_check(&draft->lock));
    TSR_TRY(check_original(draft));
    TSR_TRY(tsr_properties_copy(draft->target.file, draft->lock.draft));
    return rename(draft->lock.draft, draft->target.file) == 0 ? TSR_OK : tsr_fail_errno("give the new file its name");
}

void tsr_draft_end(tsr_draft *draft)
{
    if (draft->descriptor >= 0) close(draft->descriptor);
    if (draft->original >= 0) close(draft->original);
    tsr_save_lock_release(&draft->lock);
}

#include "kernels/jit/worker/temporary_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "kernels/jit/checked_name.h"

#define PREFIX "tessera-"
enum { ABANDONED_AFTER_SECONDS = 24 * 60 * 60, FOLDER_FLAGS = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC };

/* Returns whether the folder had any files. */
static bool remove_files(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder) return false;
    bool had_files = false;
    for (const struct dirent *file; (file = readdir(folder));)
        if (unlinkat(dirfd(folder), file->d_name, 0) == 0) had_files = true;
    closedir(folder);
    return had_files;
}

/* A process locks its folder before it puts files there, so an empty one may be in use although it is not locked.
 * Only age shows that such a folder is abandoned, or one on a file system without locks. */
static void remove_if_abandoned(const char *path)
{
    const int folder = open(path, FOLDER_FLAGS);
    if (folder < 0) return;
    struct stat status;
    if (fstat(folder, &status) == 0 && status.st_uid == geteuid()) {
        const bool is_old = time(NULL) - status.st_mtime > ABANDONED_AFTER_SECONDS;
        const bool had_files = (is_old || flock(folder, LOCK_EX | LOCK_NB) == 0) && remove_files(path);
        if (is_old || had_files) rmdir(path);
    }
    close(folder);
}

static void remove_abandoned(const char *parent)
{
    DIR *folder = opendir(parent);
    if (!folder) return;
    for (const struct dirent *file; (file = readdir(folder));) {
        if (strncmp(file->d_name, PREFIX, strlen(PREFIX)) != 0) continue;
        const char *rest = tsr_checked_name_skip(file->d_name + strlen(PREFIX));
        char path[PATH_MAX];
        if (rest && !*rest && snprintf(path, sizeof path, "%s/%s", parent, file->d_name) < PATH_MAX)
            remove_if_abandoned(path);
    }
    closedir(folder);
}

bool tsr_temporary_folder_make(const char *parent, tsr_temporary_folder *temporary)
{
    remove_abandoned(parent);
    tsr_checked_name name;
    if (!tsr_checked_name_random(&name)) return false;
    const int length = snprintf(temporary->path, sizeof temporary->path, "%s/" PREFIX "%s", parent, name.text);
    if (length >= (int)sizeof temporary->path || mkdir(temporary->path, S_IRWXU) != 0) return false;
    temporary->lock = open(temporary->path, FOLDER_FLAGS);
    if (temporary->lock < 0) {
        rmdir(temporary->path);
        return false;
    }
    flock(temporary->lock, LOCK_EX); /* Another process holds it only to see that the folder is empty. */
    return true;
}

void tsr_temporary_folder_remove(tsr_temporary_folder *temporary)
{
    remove_files(temporary->path);
    rmdir(temporary->path);
    close(temporary->lock);
}

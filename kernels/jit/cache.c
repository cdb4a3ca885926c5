#include "kernels/jit/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "kernels/jit/checked_name.h"
#include "kernels/jit/whole_file.h"

/* An entry lives in one of 256 folders, by its key. Bounding each of those bounds the cache, and a write looks at few
 * files. An entry has the checked name of its key. Until it is whole it is a draft, with a dot and a random checked
 * name after that. */
enum { FOLDER_BYTES = 2 << 20, FOLDER_ENTRIES = 64 };
enum { ROOM_BELOW_ROOT = 128, DRAFT_ABANDONED_AFTER_SECONDS = 60 * 60 };

static const char *variable(const char *name)
{
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

static bool name_root(char path[static PATH_MAX])
{
    const char *chosen = variable("TESSERA_CACHE_DIR");
    const char *caches = variable("XDG_CACHE_HOME");
    const char *home = variable("HOME");
    int length = -1;
    if (chosen)
        length = snprintf(path, PATH_MAX, "%s", chosen);
    else if (caches)
        length = snprintf(path, PATH_MAX, "%s/tessera", caches);
    else if (home)
        length = snprintf(path, PATH_MAX, "%s/.cache/tessera", home);
    return length > 0 && length < PATH_MAX - ROOM_BELOW_ROOT;
}

static void make_folders(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
    mkdir(path, S_IRWXU);
}

/* What is in the cache gets run, so nobody else may be able to put it there. */
static bool is_private(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH));
}

bool tsr_cache_folder(bool create, char path[static PATH_MAX])
{
    if (!name_root(path)) return false;
    if (create) make_folders(path);
    return is_private(path);
}

bool tsr_cache_entry(tsr_hash key, bool create, char path[static PATH_MAX])
{
    if (!tsr_cache_folder(create, path)) return false;
    char *end = path + strlen(path);
    end += snprintf(end, sizeof "/00", "/%02x", (unsigned)(key.high >> 56));
    if (create) mkdir(path, S_IRWXU);
    if (!is_private(path)) return false;
    snprintf(end, TSR_CHECKED_NAME_DIGITS + 2, "/%s", tsr_checked_name_of(key).text);
    return true;
}

/* The trailer of an entry ties its bytes to its key. */
static tsr_hash seal(tsr_hash key, const void *data, size_t bytes)
{
    tsr_hash_bytes(&key, data, bytes);
    return key;
}

void *tsr_cache_read(tsr_hash key, size_t *bytes)
{
    char path[PATH_MAX];
    size_t length = 0;
    char *data = tsr_cache_entry(key, false, path) && is_private(path) ? tsr_read_file(path, &length) : NULL;
    if (data && length >= sizeof(tsr_hash)) {
        length -= sizeof(tsr_hash);
        const tsr_hash expected = seal(key, data, length);
        if (memcmp(data + length, &expected, sizeof expected) == 0) {
            *bytes = length;
            return data;
        }
    }
    free(data);
    return NULL;
}

static bool is_older(const struct timespec *a, const struct timespec *b)
{
    return a->tv_sec != b->tv_sec ? a->tv_sec < b->tv_sec : a->tv_nsec < b->tv_nsec;
}

static bool is_entry(const char *name)
{
    const char *rest = tsr_checked_name_skip(name);
    return rest && !*rest;
}

static bool is_draft(const char *name)
{
    const char *rest = tsr_checked_name_skip(name);
    return rest && *rest == '.' && is_entry(rest + 1);
}

/* Remove the drafts of killed writers: those that are old, and those of the entry `written`, which nobody needs now. */
static void remove_drafts(DIR *folder, const char *written)
{
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder)) {
        struct stat status;
        if (!is_draft(entry->d_name) || fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        const bool is_old = time(NULL) - status.st_mtime > DRAFT_ABANDONED_AFTER_SECONDS;
        if (is_old || strncmp(entry->d_name, written, strlen(written)) == 0) unlinkat(dirfd(folder), entry->d_name, 0);
    }
}

/* Remove the oldest entry but `newest` if the folder is over its bounds, and say whether one went. */
static bool remove_oldest(DIR *folder, const char *newest)
{
    char oldest[NAME_MAX + 1] = "";
    struct timespec oldest_time = {0};
    int64_t bytes = 0;
    int entries = 0;
    rewinddir(folder);
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder)) {
        struct stat status;
        if (!is_entry(entry->d_name)) continue;
        if (fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) continue;
        bytes += status.st_size;
        entries++;
        if (strcmp(entry->d_name, newest) == 0 || (*oldest && !is_older(&status.st_mtim, &oldest_time))) continue;
        snprintf(oldest, sizeof oldest, "%s", entry->d_name);
        oldest_time = status.st_mtim;
    }
    return (bytes > FOLDER_BYTES || entries > FOLDER_ENTRIES) && *oldest && unlinkat(dirfd(folder), oldest, 0) == 0;
}

static void trim_beside(char *path)
{
    char *slash = strrchr(path, '/');
    *slash = '\0';
    DIR *folder = opendir(path);
    if (!folder) return;
    remove_drafts(folder, slash + 1);
    while (remove_oldest(folder, slash + 1)) continue;
    closedir(folder);
}

void tsr_cache_write(tsr_hash key, const void *data, size_t bytes)
{
    char path[PATH_MAX];
    tsr_checked_name mark;
    if (bytes > TSR_MOST_FILE_BYTES - sizeof key || !tsr_cache_entry(key, true, path) ||
        !tsr_checked_name_random(&mark))
        return;
    char draft[PATH_MAX + sizeof mark.text];
    snprintf(draft, sizeof draft, "%s.%s", path, mark.text);
    const int file = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0) return;
    const tsr_hash trailer = seal(key, data, bytes);
    const bool whole =
        write(file, data, bytes) == (ssize_t)bytes && write(file, &trailer, sizeof trailer) == sizeof trailer;
    /* Renaming is atomic, so a reader sees a whole entry or none. */
    if (close(file) == 0 && whole && rename(draft, path) == 0)
        trim_beside(path);
    else
        unlink(draft);
}

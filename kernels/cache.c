#include "kernels/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* An entry lives in one of 256 folders, by its key. Bounding each of those bounds the cache, and a write looks at few
 * files. */
enum { FOLDER_BYTES = 2 << 20, FOLDER_ENTRIES = 64, MOST_ENTRY_BYTES = 64 << 20, NAME_DIGITS = 32 };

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
    return length > 0 && length < PATH_MAX - 4 * NAME_DIGITS;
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

static bool name_entry(tsr_hash key, bool create, char path[static PATH_MAX])
{
    if (!name_root(path)) return false;
    if (create) make_folders(path);
    if (!is_private(path)) return false;
    char *end = path + strlen(path);
    end += snprintf(end, NAME_DIGITS, "/%02x", (unsigned)(key.high >> 56));
    if (create) mkdir(path, S_IRWXU);
    if (!is_private(path)) return false;
    snprintf(end, NAME_DIGITS + 2, "/%016" PRIx64 "%016" PRIx64, key.high, key.low);
    return true;
}

/* The trailer of an entry ties its bytes to its key. */
static tsr_hash seal(tsr_hash key, const void *data, size_t bytes)
{
    tsr_hash_bytes(&key, data, bytes);
    return key;
}

void *tsr_cache_read_file(const char *path, size_t *bytes)
{
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) return NULL;
    struct stat status;
    void *data = NULL;
    if (fstat(file, &status) == 0 && status.st_size > 0 && status.st_size <= MOST_ENTRY_BYTES) {
        *bytes = (size_t)status.st_size;
        data = malloc(*bytes);
        if (data && read(file, data, *bytes) != status.st_size) {
            free(data);
            data = NULL;
        }
    }
    close(file);
    return data;
}

static void *read_entry(tsr_hash key, char path[static PATH_MAX], size_t *bytes)
{
    size_t length = 0;
    char *data = name_entry(key, false, path) && is_private(path) ? tsr_cache_read_file(path, &length) : NULL;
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

void *tsr_cache_read(tsr_hash key, size_t *bytes)
{
    char path[PATH_MAX];
    return read_entry(key, path, bytes);
}

bool tsr_cache_find(tsr_hash key, char path[static PATH_MAX])
{
    size_t bytes = 0;
    void *data = read_entry(key, path, &bytes);
    const bool found = data != NULL;
    free(data);
    return found;
}

static bool is_older(const struct timespec *a, const struct timespec *b)
{
    return a->tv_sec != b->tv_sec ? a->tv_sec < b->tv_sec : a->tv_nsec < b->tv_nsec;
}

/* Remove the oldest entry but `newest` if the folder is over its bounds, and say whether one went. Files that killed
 * writers left count as entries. Others, which are not the cache's, are left alone. */
static bool remove_oldest(DIR *folder, const char *newest)
{
    char oldest[NAME_MAX + 1] = "";
    struct timespec oldest_time = {0};
    int64_t bytes = 0;
    int entries = 0;
    rewinddir(folder);
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder)) {
        struct stat status;
        if (strspn(entry->d_name, "0123456789abcdef") != NAME_DIGITS) continue;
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
    while (remove_oldest(folder, slash + 1)) continue;
    closedir(folder);
}

void tsr_cache_write(tsr_hash key, const void *data, size_t bytes)
{
    char path[PATH_MAX];
    char draft[PATH_MAX + 8];
    if (bytes > MOST_ENTRY_BYTES - sizeof key || !name_entry(key, true, path)) return;
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    const int file = mkostemp(draft, O_CLOEXEC);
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
